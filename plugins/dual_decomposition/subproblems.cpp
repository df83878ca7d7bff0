#include "subproblems.hpp"

#include "cut_oracle.hpp"
#include "factorloom/error.hpp"
#include "factorloom/factors/cardinality.hpp"
#include "factorloom/kernels/extremes.hpp"
#include "factorloom/runtime/work_counter.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom::dual {
namespace {

constexpr Index max_small_arity = 12;
constexpr double max_merged_entries = 4096;

/// Returns whether to tabulate a pairwise factor that is not a table.
bool should_tabulate(const Potential& potential, double entries) {
  if (potential.as<MinMessages>() != nullptr) return entries <= (potential.varies_by_factor() ? 16 : 1024);
  return potential.as<MapOracle>() == nullptr;
}

}  // namespace

double Subproblems::estimate_memory_bytes(const Model& model) {
  if (model.total_label_count() > std::numeric_limits<int>::max())
    throw Refusal(fmt::format("the model has {} labels, above the limit of 2^31", model.total_label_count()));
  double bytes =
      FactorGraph::memory(model) + 48.0 * model.total_label_count() + 80.0 * model.variable_count();
  for (const Group& group : model.groups()) {
    const Potential& potential = *group.potential;
    const bool is_table = potential.as<Table>() != nullptr;
    const bool enumerated =
        !is_table && potential.as<MinMessages>() == nullptr && potential.as<MapOracle>() == nullptr;
    const bool is_matching = potential.as<AllDifferent>() != nullptr;
    const bool varies = potential.varies_by_factor();
    const double copies = group.scopes.represented_count();
    double scratch = 0;
    group.scopes.for_each_representative([&](Index factor, Scope scope) {
      if (scope.size() < 2) return;
      double entries = 1;
      double labels = 0;
      for (const Variable v : scope) {
        entries *= model.label_count(v);
        labels += model.label_count(v);
      }
      if (enumerated && entries > most_enumerated) {
        if (prefers_cut_oracle(potential, factor, group.weight(factor), model.label_counts(scope)))
          return void(bytes += 200 * labels);
        throw Refusal(
            fmt::format("{} offers no min messages, MAP oracle or cut encoding, and its {:.3g} labelings are "
                        "too many to enumerate",
                        model.describe(group, factor, scope), entries));
      }
      const bool has_private_table =
          scope.size() == 2 && !is_table && varies && should_tabulate(potential, entries);
      bytes += copies * (200 + 48.0 * scope.size() + (is_matching ? 80 : 40) * labels +
                         (has_private_table ? 8 * entries : 0));
      if (enumerated) scratch = std::max(scratch, 16 * entries);
    });
    bytes += scratch;
  }
  return bytes;
}

Subproblems::Subproblems(const Run& run, CostRestriction restriction)
    : graph(run.model(), max_merged_entries),
      unaries(gather_unaries(run.model(), run.query().evidence)),
      constant(constant_energy(run.model())),
      restriction_(restriction),
      edge_labels_(graph.edge_count()),
      may_forbid_(graph.factor_count()),
      pairs_(graph.factor_count()) {
  for (Edge e = 0; e < graph.edge_count(); ++e)
    edge_labels_[e] = graph.layout().label_count(graph.variable_of(e));
  std::vector<Factor> last_tabulated(run.model().groups().size() + 1, -1);
  WorkCounter counter(run);
  for (Factor f = 0; f < graph.factor_count(); ++f) {
    counter.add_work(100 + std::min(table_size(label_counts(f)), 1e4));
    may_forbid_[f] = static_cast<char>(graph.operations(f).potential().may_forbid());
    roles_.push_back(choose_role(f));
    if (role(f) == Role::small && graph.scope(f).size() == 2) find_pair_table(f, last_tabulated);
    if (role(f) == Role::large || role(f) == Role::oracle) high_arity_factors.push_back(f);
    const auto* convexity = graph.operations(f).potential().as<Convexity>();
    if (convexity != nullptr && convexity->length_costs().empty()) {
      single_runs_.resize(graph.factor_count());
      single_runs_[f] = convexity;
    }
  }
  if (members.empty()) return;
  by_label_ = CsrGraph<int>(graph.layout().size(), [&](const auto& add) {
    for (int m = 0; m < std::ssize(members); ++m)
      add(graph.layout().offset(members[m].variable) + members[m].label, m);
  });
}

Role Subproblems::choose_role(Factor f) {
  const Operations& operations = graph.operations(f);
  if (const auto* different = operations.potential().as<AllDifferent>()) {
    add_columns(f, *different);
    return Role::counted;
  }
  if (add_cardinality(f)) return Role::counted;
  if (operations.offers_oracle() && !operations.offers(Semiring::min)) return Role::oracle;
  if (prefers_cut_oracle(operations.potential(), graph.number(f), graph.weight(f), label_counts(f)))
    return Role::oracle;
  return std::ssize(graph.scope(f)) <= max_small_arity ? Role::small : Role::large;
}

bool Subproblems::add_cardinality(Factor f) {
  const auto* potential = graph.operations(f).potential().as<Cardinality>();
  const Scope scope = graph.scope(f);
  if (potential == nullptr || scope.size() == 2) return false;
  auto cost =
      graph.group(f) == restriction_.group
          ? *restriction_.cost
          : ConvexCost::create_if_convex(potential->weighted_costs(graph.weight(f), std::ssize(scope)));
  if (!cost) return false;
  may_forbid_[f] = 0;
  counts.push_back({std::ssize(members), std::ssize(scope), std::move(*cost)});
  for (const Variable v : scope)
    members.push_back({v, potential->label(), static_cast<int>(counts.size()) - 1});
  return true;
}

void Subproblems::add_columns(Factor f, const AllDifferent& potential) {
  const Scope scope = graph.scope(f);
  std::vector<std::vector<Member>> columns(potential.column_count());
  for (Index row = 0; row < std::ssize(scope); ++row) {
    const std::span<double> costs = unaries[scope[row]];
    for (Label l = 0; l < std::ssize(costs); ++l) {
      costs[l] += graph.weight(f) * potential.own_cost(row, l);
      const int column = potential.column_of(row, l);
      if (column >= 0 && costs[l] < infinity) columns[column].push_back({scope[row], l});
    }
  }
  for (int column = 0; column < std::ssize(columns); ++column) {
    const double unmatched = graph.weight(f) * potential.unmatched_cost(column);
    if (columns[column].empty()) {
      constant += unmatched;
      continue;
    }
    counts.push_back({std::ssize(members), std::ssize(columns[column]),
                      *ConvexCost::create_if_convex(std::array{unmatched, 0.0})});
    for (Member member : columns[column]) {
      member.count = static_cast<int>(counts.size()) - 1;
      members.push_back(member);
    }
  }
}

void Subproblems::find_pair_table(Factor f, std::vector<Factor>& last_tabulated) {
  const Potential& potential = graph.operations(f).potential();
  Factor& last = last_tabulated[graph.group(f)];
  pairs_[f].weight = graph.weight(f);
  if (last >= 0 && !potential.varies_by_factor() && std::ranges::equal(label_counts(f), label_counts(last))) {
    pairs_[f].energies = pairs_[last].energies;
  } else if (const auto* table = potential.as<Table>()) {
    pairs_[f].energies = table->energies(graph.number(f)).data();
  } else if (const double entries = table_size(label_counts(f)); should_tabulate(potential, entries)) {
    std::vector<double>& energies = tabulated_.emplace_back(static_cast<Index>(entries));
    tabulate(potential, graph.number(f), 1, label_counts(f), energies.data());
    pairs_[f].energies = energies.data();
    last = f;
  }
  if (may_forbid(f) && pairs_[f].energies != nullptr && potential.varies_by_factor()) {
    const std::span energies(pairs_[f].energies, static_cast<Index>(table_size(label_counts(f))));
    may_forbid_[f] = static_cast<char>(extremes(energies).highest == infinity);
  }
}

void Subproblems::compute_local_costs(Labels labeling, Variable v, std::span<double> costs) const {
  std::ranges::copy(unaries[v], costs.begin());
  std::array<Label, max_small_arity> labels{};
  for (const Edge e : graph.edges_of(v)) {
    const Factor f = graph.factor_of(e);
    if (role(f) != Role::small) continue;
    const Scope scope = graph.scope(f);
    std::ranges::transform(scope, labels.begin(), [&](Variable other) { return labeling[other]; });
    for (Label& l = labels[e - graph.first_edge(f)] = 0; l < std::ssize(costs); ++l) {
      if (costs[l] < infinity) costs[l] += energy(f, Labels(labels).first(scope.size()));
    }
  }
}

void Subproblems::compute_messages(Factor f, Rows in, std::span<double* const> out) const {
  if (pairs_[f].energies != nullptr) {
    for (const Index position : {0, 1}) compute_message(f, in, position, out[position]);
    return;
  }
  const Index number = graph.number(f);
  const double weight = graph.weight(f);
  graph.operations(f).messages(Semiring::min, {{&number, 1}, {&weight, 1}, label_counts(f), in, out});
}

void Subproblems::compute_message(Factor f, Rows in, Index position, double* out) const {
  if (const WeightedTable& pair = pairs_[f]; pair.energies != nullptr) {
    const Label* sizes = &edge_labels_[graph.first_edge(f)];
    return position == 0 ? pair.compute_first_message(sizes[0], sizes[1], in[1], out)
                         : pair.compute_second_message(sizes[0], sizes[1], in[0], out);
  }
  std::array<double*, max_small_arity> outputs{};
  outputs[position] = out;
  compute_messages(f, in, std::span(outputs).first(in.size()));
}

double Subproblems::minimise(Factor f, Rows costs, std::span<Label> best) const {
  const std::span<const Label> sizes = label_counts(f);
  if (sizes.size() != 2 || role(f) != Role::small) {
    const Operations& operations = graph.operations(f);
    const CostedFactor problem{graph.number(f), graph.weight(f), sizes, costs};
    const bool by_cut = role(f) == Role::oracle && !operations.offers_oracle();
    return by_cut ? minimize_by_cut(operations.potential(), problem, best)
                  : operations.minimise(problem, best);
  }
  thread_local std::vector<double> scratch;
  if (std::ssize(scratch) < sizes[1]) scratch.resize(sizes[1]);
  double* incoming = scratch.data();
  compute_message(f, costs, 1, incoming);
  const auto find_minimum = [](Label count, auto total) {
    std::pair<double, Label> minimum(infinity, 0);
    for (Label l = 0; l < count; ++l) {
      if (const double value = total(l); value < minimum.first) minimum = {value, l};
    }
    return minimum;
  };
  const auto [minimum, second] = find_minimum(sizes[1], [&](Label l) { return incoming[l] + costs[1][l]; });
  best[1] = second;
  best[0] =
      find_minimum(sizes[0], [&](Label l) { return energy(f, std::array{l, best[1]}) + costs[0][l]; }).second;
  return minimum;
}

}  // namespace factorloom::dual
