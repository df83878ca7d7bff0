#include "reduction.hpp"

#include <algorithm>

#include "factorloom/analysis/model_analysis.hpp"
#include "factorloom/capabilities.hpp"
#include "factorloom/error.hpp"
#include "factorloom/kernels/random.hpp"
#include "factorloom/toolkit/operations.hpp"

namespace factorloom::cuts {
namespace {

struct Factor {
  const Group* group = nullptr;
  Index index = 0;
  Scope scope;
};

bool is_pairwise(const Scopes& scopes) {
  const ScopeList* list = scopes.list();
  return scopes.size() > 0 && (list == nullptr || (list->ends.empty() && list->arity == 2));
}

bool encode(const Factor& factor, CutTerms& terms) {
  const auto* encoding = factor.group->potential->as<CutEncoding>();
  terms = {};
  return encoding != nullptr && encoding->encode_cut(factor.index, factor.group->weight(factor.index),
                                                     std::ssize(factor.scope), terms);
}

[[noreturn]] void reject_large_factor(const Model& model, const Factor& factor, Index limit) {
  throw Refusal(fmt::format("{} has no cut encoding, and more than {} free variables",
                            model.describe(*factor.group, factor.index, factor.scope), limit));
}

class Reducer {
 public:
  Reducer(Quadratic& function, const Run& run, const BinaryChoice& choice, Accept accept)
      : function_(function),
        model_(run.model()),
        choice_(choice),
        accept_(accept),
        max_exact_cost_(1e6 * run.scale().resolution) {}

  void add(const Factor& factor) {
    if (factor.group->weight(factor.index) == 0) return;
    positions_.clear();
    for (Index p = 0; p < std::ssize(factor.scope); ++p) {
      if (get_literal(factor, p) != never) positions_.push_back(p);
    }
    const Index free_count = std::ssize(positions_);
    if (free_count > 3 && add_encoding(factor)) return;
    if (const Index limit = accept_ == Accept::anything ? max_enumerated_arity : 3; free_count > limit) {
      reject_large_factor(model_, factor, limit);
    }
    std::ranges::sort(positions_, {}, [&](Index p) { return factor.scope[p]; });
    fill_table(factor);
    const auto get_node = [&](int i) { return get_literal(factor, positions_[i]); };
    if (free_count == 0) {
      function_.constant += table_[0];
    } else if (free_count == 1) {
      function_.add(get_node(0) ^ 1, table_[0]);
      function_.add(get_node(0), table_[1]);
    } else if (free_count == 2) {
      function_.add_pair(get_node(0), get_node(1), PairTerms({table_[0], table_[1], table_[2], table_[3]}));
    } else if (free_count == 3) {
      triples_.push_back({{get_node(0), get_node(1), get_node(2)}, {}, factor});
      std::ranges::copy(table_, triples_.back().table.begin());
    } else {
      high_order_terms_.push_back({{}, table_});
      for (int i = 0; i < free_count; ++i) high_order_terms_.back().literals.push_back(get_node(i));
    }
  }

  void finish() {
    add_triples();
    if (high_order_terms_.empty()) return;
    double magnitude = function_.compute_magnitude();
    for (const HighOrderTerm& term : high_order_terms_) {
      for (const double energy : term.table) magnitude += energy < infinity ? std::abs(energy) : 0;
    }
    for (HighOrderTerm& term : high_order_terms_) {
      add_polynomial(function_, term.literals, std::move(term.table), magnitude > 0 ? 2 * magnitude : 1);
    }
  }

 private:
  // Only a `ScopeList` has scopes of arity 3, and it owns them, so `factor` stays valid.
  struct Triple {
    std::array<Literal, 3> literals;
    std::array<double, 8> table;
    Factor factor;
  };
  struct HighOrderTerm {
    std::vector<Literal> literals;
    std::vector<double> table;
  };

  Literal get_literal(const Factor& factor, Index position) const {
    return choice_.literals[factor.scope[position]];
  }

  void fill_table(const Factor& factor) {
    labels_.clear();
    for (const Variable v : factor.scope) labels_.push_back(choice_.labels[0][v]);
    const Index free_count = std::ssize(positions_);
    table_.resize(Index{1} << free_count);
    for (Index x = 0; x < std::ssize(table_); ++x) {
      for (Index i = 0; i < free_count; ++i) {
        labels_[positions_[i]] = choice_.labels[x >> (free_count - 1 - i) & 1][factor.scope[positions_[i]]];
      }
      table_[x] = factor.group->energy(factor.index, labels_);
      if (!(table_[x] > -infinity)) {
        fail("{} gave an energy of {}", model_.describe(*factor.group, factor.index, factor.scope),
             table_[x]);
      }
    }
  }

  bool add_encoding(const Factor& factor) {
    const auto is_binary = [&](Variable v) { return model_.label_count(v) <= 2; };
    if (!std::ranges::all_of(factor.scope, is_binary) || !encode(factor, terms_)) return false;
    std::vector<Literal> nodes;
    for (const Variable v : factor.scope) nodes.push_back(choice_.literals[v] ^ choice_.labels[0][v]);
    while (nodes.size() < terms_.cost_of_one.size()) nodes.push_back(function_.add_node());
    function_.constant += terms_.constant;
    for (std::size_t i = 0; i < terms_.cost_of_one.size(); ++i) {
      function_.add(nodes[i], terms_.cost_of_one[i]);
      // These costs cancel each other, but adding a very large one rounds off the low digits of a unary.
      if (const double size = std::abs(terms_.cost_of_one[i]); size > max_exact_cost_)
        function_.rounding_error += std::numeric_limits<double>::epsilon() * size;
    }
    for (const CutTerms::Edge& edge : terms_.edges)
      function_.add_edge(nodes[edge.from], nodes[edge.to], edge.cost);
    return true;
  }

  // Factors on the same three variables need only be submodular together.
  void add_triples() {
    std::ranges::stable_sort(triples_, {}, &Triple::literals);
    for (auto next = triples_.begin(); next != triples_.end();) {
      Triple sum = *next;
      for (++next; next != triples_.end() && next->literals == sum.literals; ++next) {
        std::ranges::transform(sum.table, next->table, sum.table.begin(), std::plus());
      }
      if (add_submodular_triple(function_, sum.literals, sum.table)) continue;
      if (accept_ == Accept::submodular) {
        throw Refusal(model_.describe(*sum.factor.group, sum.factor.index, sum.factor.scope) +
                      " is not submodular, whichever labels are flipped");
      }
      high_order_terms_.push_back(
          {{sum.literals.begin(), sum.literals.end()}, {sum.table.begin(), sum.table.end()}});
    }
  }

  Quadratic& function_;
  const Model& model_;
  const BinaryChoice& choice_;
  Accept accept_;
  double max_exact_cost_;
  std::vector<Triple> triples_;
  std::vector<HighOrderTerm> high_order_terms_;
  std::vector<Index> positions_;  // of the free variables in the scope
  std::vector<Label> labels_;
  std::vector<double> table_;
  CutTerms terms_;
};

// Requires that node indices equal variable indices.
void add_shared_pairs(Quadratic& function, const Group& group, const PairTerms& terms) {
  const auto is_zero = [](const double (&costs)[2]) { return costs[0] == 0 && costs[1] == 0; };
  const bool is_plain_edge =
      is_zero(terms.first) && is_zero(terms.second) && !is_zero(terms.edge) && !terms.repels;
  group.scopes.for_each([&](Index index, Scope scope) {
    const double weight = group.weight(index);
    if (weight == 0) return;
    if (!is_plain_edge) return function.add_pair(2 * scope[0], 2 * scope[1], terms, weight);
    function.edges.push_back(
        {{2 * scope[0], 2 * scope[1]}, {weight * terms.edge[0], weight * terms.edge[1]}});
  });
}

// Calls `visit(factor)` for the factors of a group. For a sample, it skips those with fewer than two free
// variables.
template <class Visit>
void for_each_factor(const Group& group, const BinaryChoice& choice, const Visit& visit) {
  const AllPairs* pairs = group.scopes.pairs();
  if (choice.sample.empty() || pairs == nullptr) {
    const auto is_free = [&](Variable v) { return choice.literals[v] != never; };
    return group.scopes.for_each([&](Index index, Scope scope) {
      if (choice.sample.empty() || std::ranges::count_if(scope, is_free) > 1)
        visit(Factor{&group, index, scope});
    });
  }
  for (const Variable a : choice.sample) {
    if (!pairs->first.contains(a)) continue;
    for (const Variable b : choice.sample) {
      if (!pairs->second.contains(b) || (pairs->within_one_block() && b <= a)) continue;
      visit(Factor{&group, (a - pairs->first.first) * pairs->second.size() + b - pairs->second.first,
                   std::array{a, b}});
    }
  }
}

std::vector<Label> get_last_labels(const Model& model) {
  std::vector<Label> labels = model.label_counts();
  for (Label& label : labels) --label;
  return labels;
}

}  // namespace

BinaryChoice::BinaryChoice(std::vector<Label> first, std::vector<Label> second)
    : labels{std::move(first), std::move(second)}, literals(labels[0].size(), never) {
  if (2 * std::ssize(literals) > SparseNetwork::max_size) throw Refusal("its graph has more than 2^30 nodes");
  for (std::size_t v = 0; v < literals.size(); ++v) {
    if (labels[0][v] != labels[1][v]) literals[v] = static_cast<Literal>(2 * node_count++);
  }
}

BinaryChoice::BinaryChoice(const Model& model)
    : BinaryChoice(std::vector<Label>(model.variable_count()), get_last_labels(model)) {}

std::optional<BinaryChoice> sample_dense_variables(const Model& model) {
  std::vector<Variable> sample;
  Index factor_count = 0;
  for (const Group& group : model.groups()) {
    const AllPairs* pairs = group.scopes.pairs();
    if (pairs == nullptr || group.scopes.size() == 0 || !is_structured(group) ||
        !group.potential->varies_by_factor())
      continue;
    factor_count += group.scopes.size();
    for (const Block* block : {&pairs->first, &pairs->second}) {
      // Kernels are largest between nearby sites, so half of the sites are consecutive.
      Random random(0);
      const Index center = random.below(block->size());
      for (Index i = 0; i < 6; ++i)
        sample.insert(sample.end(),
                      {(*block)[(center + i) % block->size()], (*block)[random.below(block->size())]});
    }
  }
  if (4 * factor_count <= ModelAnalysis::max_examined_entries) return {};
  std::ranges::sort(sample);
  sample.erase(std::ranges::unique(sample).begin(), sample.end());
  std::vector<Label> second(model.variable_count());
  for (const Variable v : sample) second[v] = model.label_count(v) - 1;
  BinaryChoice choice(std::vector<Label>(model.variable_count()), std::move(second));
  choice.sample = std::move(sample);
  return choice;
}

void require_binary_map(const Run& run) {
  if (run.query().task != Task::map) throw Refusal("it only finds MAP labelings");
  const Model& model = run.model();
  if (model.common_label_count() == 2) return;
  for (Variable v = 0; v < model.variable_count(); ++v) {
    if (const Label count = model.label_count(v); count > 2) {
      throw Refusal(fmt::format("variable {} has {} labels; expected at most 2", model.name(v), count));
    }
  }
}

double estimate_edge_count(const Model& model) {
  double edges = 0;
  CutTerms terms;
  for (const Group& group : model.groups()) {
    if (is_pairwise(group.scopes)) {
      edges += static_cast<double>(group.scopes.size());
      continue;
    }
    group.scopes.for_each([&](Index index, Scope scope) {
      if (group.weight(index) == 0) return;
      const Index free_count =
          std::ranges::count_if(scope, [&](Variable v) { return model.label_count(v) > 1; });
      if (free_count > 3 && encode({&group, index, scope}, terms)) {
        edges += static_cast<double>(terms.edges.size());
      } else if (free_count > max_enumerated_arity) {
        reject_large_factor(model, {&group, index, scope}, max_enumerated_arity);
      } else if (free_count > 1) {
        edges += static_cast<double>(free_count == 2 ? 1 : free_count << (free_count - 1));
      }
    });
  }
  return edges;
}

std::optional<PairTerms> get_shared_pair_terms(const Group& group) {
  if (!is_pairwise(group.scopes) || group.potential->varies_by_factor() || group.min_weight < 0) return {};
  std::array<double, 4> table;
  tabulate(*group.potential, 0, 1, std::array{2, 2}, table.data());
  return PairTerms(table);
}

bool may_have_parallel_edges(const Model& model) {
  std::optional<GridView> grid = ModelAnalysis(model).get_grid();
  if (!grid) return true;
  std::ranges::sort(grid->distances);
  return std::ranges::adjacent_find(grid->distances) != grid->distances.end();
}

void add_unaries(Quadratic& function, const Model& model, const BinaryChoice& choice,
                 const Evidence& evidence) {
  for (const auto& [block, energies] : model.unaries()) {
    for (Index site = 0; site < block.size(); ++site) {
      const Index v = block.first + site;
      function.add(choice.literals[v] ^ 1, energies[site * block.label_count() + choice.labels[0][v]]);
      function.add(choice.literals[v], energies[site * block.label_count() + choice.labels[1][v]]);
    }
  }
  for (const auto [v, label] : evidence) {
    if (choice.labels[0][v] != label) function.add(choice.literals[v] ^ 1, infinity);
    if (choice.labels[1][v] != label) function.add(choice.literals[v], infinity);
  }
}

void add_factors(Quadratic& function, const Run& run, const BinaryChoice& choice, Accept accept,
                 const Deadline& deadline) {
  const Model& model = run.model();
  if (choice.sample.empty()) function.edges.reserve(model.factor_count());
  const bool is_identity = std::ranges::all_of(choice.labels[0], [](Label label) { return label == 0; }) &&
                           model.common_label_count() == 2 && choice.node_count == model.variable_count();
  Reducer reducer(function, run, choice, accept);
  Index factor_count = 0;
  for (const Group& group : model.groups()) {
    if (const auto terms = is_identity ? get_shared_pair_terms(group) : std::nullopt) {
      add_shared_pairs(function, group, *terms);
      continue;
    }
    for_each_factor(group, choice, [&](const Factor& factor) {
      reducer.add(factor);
      if (++factor_count % 4096 != 0) return;
      check_planning_deadline();
      throw_if_interrupted(deadline);
    });
  }
  reducer.finish();
}

std::string describe_conflict(const Run& run, const BinaryChoice& choice, std::array<std::int32_t, 2> nodes) {
  std::string name;
  Index best_match = std::min(nodes[0], nodes[1]) < choice.node_count ? 0 : -1;
  Quadratic single_factor(choice.node_count);
  for (const Group& group : run.model().groups()) {
    for_each_factor(group, choice, [&](const Factor& factor) {
      const Index match = std::ranges::count_if(factor.scope, [&](Variable v) {
        return choice.literals[v] == 2 * nodes[0] || choice.literals[v] == 2 * nodes[1];
      });
      if (match <= best_match || factor.scope.size() < 2) return;
      single_factor.edges.clear();
      Reducer reducer(single_factor, run, choice, Accept::anything);
      reducer.add(factor);
      reducer.finish();
      if (std::ranges::none_of(single_factor.edges, repels)) return;
      best_match = match;
      name = run.model().describe(group, factor.index, factor.scope);
    });
  }
  return name;
}

}  // namespace factorloom::cuts
