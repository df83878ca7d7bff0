#include "sparse_terms.hpp"

#include <algorithm>
#include <numeric>

#include "factorloom/factors/distance.hpp"
#include "factorloom/kernels/parallel.hpp"

namespace factorloom::mean_field {
namespace {

// Returns the label counts of a group's pairs if they share one finite matrix that is small enough to store.
std::vector<Label> shared_pair_counts(const Model& model, const Group& group) {
  if (!is_sparse(group) || group.potential->varies_by_factor() || group.potential->may_forbid()) return {};
  std::vector<Label> counts = common_label_counts(model, group);
  const double limit = group.potential->as<ExpectedEnergy>() != nullptr ? 1024 : most_enumerated;
  if (counts.size() != 2 || table_size(counts) > limit) counts.clear();
  return counts;
}

template <class T>
std::vector<CompatibilityTransform<T>> make_transforms(const Potential& potential,
                                                       const std::vector<Label>& counts) {
  const DistanceCost* distance = potential.as<DistanceCost>();
  if (distance != nullptr && distance->is_potts() && counts[0] == counts[1])
    return {{counts[0], 0.0, (*distance)(0, 1)}};
  std::vector<double> matrix(Index{counts[0]} * counts[1]);
  std::vector<double> transposed(matrix.size());
  tabulate(potential, 0, 1, counts, matrix.data());
  for (Index e = 0; e < std::ssize(matrix); ++e)
    transposed[e % counts[1] * counts[0] + e / counts[1]] = matrix[e];
  std::vector<CompatibilityTransform<T>> transforms = {{counts[1], counts[0], transposed}};
  if (counts[0] != counts[1] || matrix != transposed) transforms.emplace_back(counts[0], counts[1], matrix);
  return transforms;
}

}  // namespace

template <class T>
SparseTerms<T>::SparseTerms(const Model& model, const Structure& structure, const Deadline& deadline)
    : structure_(structure), graph_(*structure.graph), deadline_(deadline) {
  bool may_forbid = false;
  for (const Group& group : model.groups()) {
    may_forbid |= is_sparse(group) && group.potential->may_forbid();
    const std::vector<Label> counts = shared_pair_counts(model, group);
    shared_.emplace_back();
    if (counts.empty()) continue;
    shared_.back() = {{counts[0], counts[1]}, make_transforms<T>(*group.potential, counts)};
    has_shared_ = true;
  }
  if (may_forbid) conflicts_ = Buffer<std::int32_t>(structure.layout.size(), 0);
  for (Factor f = 0; f < graph_.factor_count(); ++f) {
    if (f % 16384 == 16383) check_planning_deadline();
    if (shared_[graph_.group(f)]) continue;
    tiled_.push_back(f);
    if (structure.schedule == MeanFieldOptions::Schedule::convergent &&
        is_high_arity_count(graph_.operations(f).potential(), graph_.scope(f))) {
      counts_.try_emplace(f, structure, f);
    }
  }
  tiled_by_stage_ = CsrGraph<Factor>(std::ssize(structure.stages), [&](const auto& add) {
    std::vector<Factor> last_added(structure.stages.size(), -1);
    for (const Factor f : tiled_) {
      if (f % 16384 == 16383) check_planning_deadline();
      if (counts_.contains(f)) continue;
      for (const Variable v : graph_.scope(f)) {
        if (std::exchange(last_added[structure.variable_stages[v]], f) != f)
          add(structure.variable_stages[v], f);
      }
    }
  });
}

template <class T>
void SparseTerms<T>::add_shared(std::span<const Variable> variables, const T* values, T* out) const {
  if (!has_shared_) return;
  parallel_for(std::ssize(variables), 1024, [&](Index begin, Index end) {
    for (; begin < end && !deadline_.interrupted(); begin += 128) {
      add_shared_chunk(variables.subspan(begin, std::min<Index>(128, end - begin)), values, out);
    }
  });
}

template <class T>
void SparseTerms<T>::add_shared_chunk(std::span<const Variable> variables, const T* values, T* out) const {
  struct Sums {  // of the neighbors' marginals, for one matrix and direction
    const CompatibilityTransform<T>* transform;
    Index inputs;
    Index outputs;
    std::vector<Variable> targets;
    std::vector<T> rows;
  };
  std::vector<Sums> all;
  const LabelRowKernels<T>& row_kernels = get_label_row_kernels<T>();
  const LabelLayout& layout = graph_.layout();
  for (const Variable v : variables) {
    for (const auto edge : graph_.edges_of(v)) {
      const Factor f = graph_.factor_of(edge);
      const std::optional<SharedMatrix>& shared = shared_[graph_.group(f)];
      if (!shared) continue;
      const int position = edge - graph_.first_edge(f);
      const CompatibilityTransform<T>* transform =
          position == 0 ? &shared->toward.front() : &shared->toward.back();
      auto sums = std::ranges::find(all, transform, &Sums::transform);
      if (sums == all.end())
        sums = all.insert(sums, {transform, shared->labels[1 - position], shared->labels[position]});
      if (sums->targets.empty() || sums->targets.back() != v) {
        sums->targets.push_back(v);
        sums->rows.resize(sums->targets.size() * sums->inputs + row_padding);
      }
      row_kernels.add(values + layout.offset(graph_.scope(f)[1 - position]), graph_.weight(f),
                      &sums->rows[(sums->targets.size() - 1) * sums->inputs], sums->inputs);
    }
  }
  for (const Sums& sums : all) {
    const Index count = std::ssize(sums.targets);
    Buffer<T> mixed(count * sums.outputs + row_padding);
    sums.transform->apply({sums.rows.data(), sums.inputs}, {mixed.data(), sums.outputs}, count);
    for (Index i = 0; i < count; ++i)
      row_kernels.add(&mixed[i * sums.outputs], 1, out + layout.offset(sums.targets[i]), sums.outputs);
  }
}

template <class T>
void SparseTerms<T>::add_counts(Variable variable, const T* marginals, T* field) {
  const Index offset = graph_.layout().offset(variable);
  for (const auto edge : graph_.edges_of(variable)) {
    const auto found = counts_.find(graph_.factor_of(edge));
    if (found == counts_.end()) continue;
    CountTerm& count = found->second;
    count.begin_update(variable, marginals);
    const CountTerm::Message messages[] = {count.message(false), count.message(true)};
    for (Label l = 0; l < graph_.layout().label_count(variable); ++l) {
      const CountTerm::Message& message = messages[l == count.label() ? 1 : 0];
      field[offset + l] += static_cast<T>(message.energy);
      if (message.conflicts > 0) conflicts_[offset + l] += message.conflicts;
    }
  }
}

// Calls `visit(expectation, factors)` on consecutive tiles, loaded but not computed.
template <class T>
template <class Visit>
void SparseTerms<T>::for_each_tile(std::span<const Factor> factors, const T* marginals,
                                   const Visit& visit) const {
  Expectation expectation(graph_, deadline_);
  while (!factors.empty() && !deadline_.interrupted()) {
    // Enumeration is not vectorized, and would compute positions that only other lanes request.
    const bool offered = graph_.operations(factors[0]).potential().template as<ExpectedEnergy>() != nullptr;
    const Index limit = offered ? std::min(Expectation::max_lanes, std::ssize(factors)) : 1;
    Index lanes = 1;
    while (lanes < limit && expectation.fits(factors[0], factors[lanes])) ++lanes;
    expectation.load(factors.first(lanes), marginals);
    visit(expectation, factors.first(lanes));
    factors = factors.subspan(lanes);
  }
}

template <class T>
void SparseTerms<T>::add_field(Index stage, const T* marginals, T* field) {
  const LabelLayout& layout = graph_.layout();
  const std::vector<Variable>& variables = structure_.stages[stage].connected;
  add_shared(variables, marginals, field);
  for (Index i = 0; conflicts() != nullptr && i < std::ssize(variables); ++i) {
    std::fill_n(&conflicts_[layout.offset(variables[i])], layout.label_count(variables[i]), 0);
  }
  for (Index i = 0; !counts_.empty() && i < std::ssize(variables); ++i)
    add_counts(variables[i], marginals, field);
  for_each_tile(tiled_by_stage_[stage], marginals,
                [&](Expectation& expectation, std::span<const Factor> factors) {
                  const auto for_each_requested = [&](const auto& visit) {
                    for (Index lane = 0; lane < std::ssize(factors); ++lane) {
                      const Scope scope = graph_.scope(factors[lane]);
                      for (Index p = 0; p < std::ssize(scope); ++p) {
                        if (structure_.variable_stages[scope[p]] == stage) visit(lane, p, scope[p]);
                      }
                    }
                  };
                  for_each_requested([&](Index, Index p, Variable) { expectation.request_message(p); });
                  expectation.compute();
                  for_each_requested([&](Index lane, Index p, Variable v) {
                    for (Label l = 0; l < layout.label_count(v); ++l) {
                      const double message = expectation.message(lane, p, l);
                      if (message == infinity && conflicts() != nullptr) {
                        ++conflicts_[layout.offset(v) + l];
                      } else {
                        field[layout.offset(v) + l] += static_cast<T>(message);
                      }
                    }
                  });
                });
}

template <class T>
double SparseTerms<T>::energy(const T* marginals, T* scratch) const {
  const LabelLayout& layout = graph_.layout();
  double total = 0;
  if (has_shared_) {
    std::fill_n(scratch, layout.size(), 0);
    for (const Stage& stage : structure_.stages) add_shared(stage.connected, marginals, scratch);
    total = get_label_row_kernels<T>().dot(marginals, scratch, layout.size()) / 2;
  }
  for_each_tile(tiled_, marginals, [&](Expectation& expectation, std::span<const Factor> factors) {
    expectation.request_message(0);
    expectation.compute();
    for (Index lane = 0; lane < std::ssize(factors); ++lane) {
      for (Label l = 0; l < layout.label_count(graph_.scope(factors[lane])[0]); ++l) {
        total += weighted(expectation.probability(lane, 0, l), expectation.message(lane, 0, l));
      }
    }
  });
  return total;
}

template <class T>
void SparseTerms<T>::add_gradient(Index stage, const T* marginals, const T* field_gradient,
                                  T* marginal_gradient) const {
  if (structure_.stages[stage].connected.empty()) return;
  for (const Stage& other : structure_.stages) add_shared(other.connected, field_gradient, marginal_gradient);
  Expectation expectation(graph_, deadline_);
  for (const Factor& f : tiled_by_stage_[stage]) {
    for (Index p = 0; p < std::ssize(graph_.scope(f)); ++p) {
      if (structure_.variable_stages[graph_.scope(f)[p]] != stage) continue;
      expectation.load(std::span(&f, 1), marginals);
      add_tile_gradient(expectation, f, p, field_gradient, marginal_gradient);
    }
  }
}

// An expected energy is linear in each position's distribution, so the gradient can replace that
// distribution. Potentials require true distributions, so its positive and negative parts are passed
// separately.
template <class T>
void SparseTerms<T>::add_tile_gradient(Expectation& expectation, Factor factor, Index position,
                                       const T* field_gradient, T* marginal_gradient) const {
  const LabelLayout& layout = graph_.layout();
  const Scope scope = graph_.scope(factor);
  const std::span<const T> derivatives(field_gradient + layout.offset(scope[position]),
                                       layout.label_count(scope[position]));
  for (Index p = 0; p < std::ssize(scope); ++p) {
    if (p != position) expectation.request_message(p);
  }
  for (const double sign : {1, -1}) {
    double mass = 0;
    for (const T derivative : derivatives) mass += std::max(0.0, sign * derivative);
    if (mass == 0) continue;
    for (Label l = 0; l < std::ssize(derivatives); ++l) {
      expectation.probability(0, position, l) = std::max(0.0, sign * derivatives[l]) / mass;
    }
    expectation.compute();
    for (Index p = 0; p < std::ssize(scope); ++p) {
      for (Label l = 0; p != position && l < layout.label_count(scope[p]); ++l) {
        marginal_gradient[layout.offset(scope[p]) + l] +=
            static_cast<T>(sign * mass * expectation.message(0, p, l));
      }
    }
  }
}

template class SparseTerms<float>;
template class SparseTerms<double>;

}  // namespace factorloom::mean_field
