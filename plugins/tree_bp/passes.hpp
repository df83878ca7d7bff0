#pragma once

#include <algorithm>
#include <numeric>

#include "factorloom/error.hpp"
#include "factorloom/factors/drawn_reply.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/runtime/buffer.hpp"
#include "factorloom/runtime/work_counter.hpp"
#include "factorloom/toolkit/factor_marginals.hpp"
#include "factorloom/toolkit/single_factor.hpp"
#include "factorloom/toolkit/unaries.hpp"
#include "forest.hpp"

namespace factorloom::tree_bp {

using Edge = FactorGraph::Edge;

inline bool needs_outward_pass(Task task) { return task == Task::marginals || task == Task::min_marginals; }

inline void add_row(std::span<double> sum, const double* row) {
  for (Index l = 0; l < std::ssize(sum); ++l) sum[l] += row[l];
}

inline double get_minimum(std::span<const double> row) {
  constexpr std::size_t min_simd_size = 32;
  return row.size() < min_simd_size ? std::ranges::min(row) : extremes(row).lowest;
}

// Shifts a row so that its minimum is zero, and returns the shift.
inline double normalize(std::span<double> row) {
  const double minimum = get_minimum(row);
  if (minimum == infinity) return minimum;
  for (double& value : row) value -= minimum;
  return minimum;
}

// Converts energies to cumulative probabilities.
inline void accumulate_probabilities(std::span<double> row) {
  to_probabilities(row);
  std::partial_sum(row.begin(), row.end(), row.begin());
}

inline Label draw_cumulative(std::span<const double> row, double uniform) {
  return static_cast<Label>(std::ranges::upper_bound(row, uniform * row.back()) - row.begin());
}

/// The message passes for one query. Messages are added and never subtracted, so infinite energies are safe.
class Passes {
 public:
  Passes(const Run& run, const Forest& forest, const FactorGraph& graph, double values)
      : run_(run),
        forest_(forest),
        graph_(graph),
        task_(run.query().task),
        semiring_(get_semiring(task_)),
        factor_(graph_),
        counter_(run, "tree_bp",
                 values * (task_ == Task::log_z ? 1 : 1 + static_cast<double>(run.query().count))),
        inward_(gather_unaries(run.model(), run.query().evidence)) {}

  Result solve() {
    if (needs_outward_pass(task_)) outward_ = inward_;
    const double total = pass_inward();
    if (total == infinity) return {.status = Status::infeasible};
    Result result{.status = Status::exact};
    if (semiring_ == Semiring::min) {
      result.labels = backtrack(nullptr);
    } else {
      result.log_z = -total;
    }
    if (task_ == Task::samples) {
      Random random(run_.control().seed);
      for (const Variable root : forest_.roots) accumulate_probabilities(inward_[root]);
      for (Index i = 0; i < run_.query().count; ++i) result.labelings.push_back({backtrack(&random)});
    }
    if (needs_outward_pass(task_)) pass_outward();
    if (task_ == Task::min_marginals) {
      for (Variable v = 0; v < outward_.size(); ++v) normalize(outward_[v]);
      for (double& value : outward_.flat()) value += total;
      result.min_marginals = std::move(outward_);
    }
    if (task_ == Task::marginals) {
      for (Variable v = 0; v < outward_.size(); ++v) to_probabilities(outward_[v]);
      result.marginals = std::move(outward_);
      if (run_.query().factor_marginals) result.factor_marginals = factor_marginals(result.marginals);
    }
    return result;
  }

  // Runs only the inward pass, and returns the minimum energy for each label of variable 0.
  std::vector<double> compute_first_min_marginals() {
    const double total = pass_inward();
    std::vector<double> energies(inward_[0].begin(), inward_[0].end());
    normalize(energies);
    for (double& energy : energies) energy += total;
    return energies;
  }
  std::vector<Label> decode_given(Label first) { return backtrack(nullptr, first); }

 private:
  Label get_label_count(Edge e) const { return graph_.layout().label_count(graph_.variable_of(e)); }

  // Selects the factor below a parent edge, with its children's inward messages. Returns the parent's
  // position.
  Index select(Edge to_parent) {
    const FactorGraph::Factor f = graph_.factor_of(to_parent);
    const Scope scope = graph_.scope(f);
    factor_.select(f);
    Index values = 0;
    for (Index p = 0; p < std::ssize(scope); ++p) {
      factor_.in[p] = inward_[scope[p]].data();
      values += std::ssize(inward_[scope[p]]);
    }
    counter_.add_work(static_cast<double>(values));
    return to_parent - graph_.first_edge(f);
  }

  // Sends messages from the leaves to the roots. Returns the minimum energy or -log Z.
  double pass_inward() {
    Index row_offset = 0;
    for (const Edge e : forest_.order)
      row_offset = needs_outward_pass(task_) ? row_offset + get_label_count(e)
                                             : std::max<Index>(row_offset, get_label_count(e));
    parent_rows_ = Buffer<double>(row_offset);
    long double total = constant_energy(run_.model());
    for (auto e = forest_.order.rbegin(); e != forest_.order.rend(); ++e) {
      if (needs_outward_pass(task_)) row_offset -= get_label_count(*e);
      const std::span message(parent_rows_.data() + (needs_outward_pass(task_) ? row_offset : 0),
                              get_label_count(*e));
      const Index parent = select(*e);
      factor_.out[parent] = message.data();
      factor_.messages(semiring_);
      const double minimum = get_minimum(message);
      if (minimum == infinity) return infinity;
      total += minimum;
      const std::span<double> sum = inward_[graph_.variable_of(*e)];
      for (Index l = 0; l < std::ssize(sum); ++l) sum[l] += message[l] -= minimum;
    }
    for (const Variable root : forest_.roots) total += combine(semiring_, inward_[root]);
    return static_cast<double>(total);
  }

  // Sends messages from the roots to the leaves, and leaves each variable's belief in `outward_`.
  void pass_outward() {
    const auto& order = forest_.order;
    std::vector<double> suffix_sums;  // for each sibling, the sum of the messages of those after it
    double* rows = parent_rows_.data();
    for (Index first = 0, end = 0; first < std::ssize(order); first = end) {
      const Variable parent = graph_.variable_of(order[first]);
      while (end < std::ssize(order) && graph_.variable_of(order[end]) == parent) ++end;
      const std::span<double> belief = outward_[parent];
      const Index labels = std::ssize(belief);
      suffix_sums.assign((end - first) * labels, 0);
      for (Index i = std::ssize(suffix_sums) - labels - 1; i >= 0; --i)
        suffix_sums[i] = suffix_sums[i + labels] + rows[i + labels];
      for (Index sibling = 0; sibling < end - first; ++sibling, rows += labels) {
        for (Index l = 0; l < labels; ++l) {
          const double message = std::exchange(rows[l], belief[l] + suffix_sums[sibling * labels + l]);
          belief[l] += message;
        }
        send_to_children(order[first + sibling], rows);
      }
    }
  }

  void send_to_children(Edge to_parent, const double* from_parent) {
    const Index parent = select(to_parent);
    factor_.in[parent] = from_parent;
    const Scope scope = graph_.scope(graph_.factor_of(to_parent));
    Index size = 0;
    for (const Variable v : scope) size += graph_.layout().label_count(v);
    double* row = scratch_.at_least(size);
    for (Index p = 0; p < std::ssize(scope); row += graph_.layout().label_count(scope[p++])) {
      if (p != parent) factor_.out[p] = row;
    }
    factor_.messages(semiring_);
    for (Index p = 0; p < std::ssize(scope); ++p) {
      if (p == parent) continue;
      normalize({factor_.out[p], outward_[scope[p]].size()});
      add_row(outward_[scope[p]], factor_.out[p]);
    }
  }

  // Assigns the roots, and then each factor's children given its parent. It takes the best labels or, if
  // `random` is not null, samples them; the roots' rows must then be cumulative probabilities. If `first` is
  // not negative, it is the label of variable 0.
  std::vector<Label> backtrack(Random* random, Label first = -1) {
    std::vector<Label> labels(graph_.variable_count());
    for (const Variable root : forest_.roots) {
      if (root == 0 && (labels[0] = first) >= 0) continue;
      labels[root] =
          random != nullptr ? draw_cumulative(inward_[root], random->uniform()) : best_label(inward_[root]);
    }
    for (const Edge e : forest_.order) {
      if (decode_child(e, random, labels)) continue;
      double* clamp = scratch_.at_least(get_label_count(e));
      std::fill_n(clamp, get_label_count(e), infinity);
      clamp[labels[graph_.variable_of(e)]] = 0;
      const Index parent = select(e);
      factor_.in[parent] = clamp;
      const Labels chosen = factor_.choose(random);
      const Scope scope = graph_.scope(graph_.factor_of(e));
      for (Index p = 0; p < std::ssize(scope); ++p) labels[scope[p]] = chosen[p];
    }
    return labels;
  }

  // Chooses the child's label below a parent edge, if the factor offers `BestReply` or, for a sample,
  // `DrawnReply`.
  bool decode_child(Edge to_parent, Random* random, std::vector<Label>& labels) {
    const FactorGraph::Factor f = graph_.factor_of(to_parent);
    const Potential& potential = graph_.operations(f).potential();
    const auto* best = random == nullptr ? potential.as<BestReply>() : nullptr;
    const auto* drawn = random != nullptr ? potential.as<DrawnReply>() : nullptr;
    if ((best == nullptr && drawn == nullptr) || graph_.scope(f).size() != 2) return false;
    const int position = to_parent == graph_.first_edge(f) ? 1 : 0;
    const Variable child = graph_.scope(f)[position];
    row_minima_.resize(graph_.variable_count(), -infinity);
    if (row_minima_[child] == -infinity) row_minima_[child] = get_minimum(inward_[child]);
    const BestReply::Question request{
        graph_.number(f),      graph_.weight(f),  position, labels[graph_.variable_of(to_parent)],
        inward_[child].data(), row_minima_[child]};
    if (drawn != nullptr)
      counter_.add_work(static_cast<double>(get_label_count(to_parent) + std::ssize(inward_[child])));
    labels[child] =
        drawn != nullptr ? drawn->drawn_reply(request, random->uniform()) : best->best_reply(request);
    return true;
  }

  std::vector<std::vector<double>> factor_marginals(const LabelTable& marginals) const {
    std::vector<const double*> from_parent(graph_.edge_count());
    const double* row = parent_rows_.data();
    for (const Edge e : forest_.order) from_parent[e] = std::exchange(row, row + get_label_count(e));
    return factor_marginals_from_messages(run_.model(), graph_, marginals, [&](Edge e, Label label) {
      return from_parent[e] != nullptr ? from_parent[e][label] : inward_[graph_.variable_of(e)][label];
    });
  }

  const Run& run_;
  const Forest& forest_;
  const FactorGraph& graph_;
  Task task_;
  Semiring semiring_;
  SingleFactor factor_;
  WorkCounter counter_;
  LabelTable inward_;           // unaries plus the messages from below
  LabelTable outward_;          // unaries plus the message from above, and finally all messages
  Buffer<double> parent_rows_;  // per factor, in order: its message to its parent, later its parent's to it
  Buffer<double> scratch_;
  std::vector<double> row_minima_;  // the minimum of each row of `inward_`, computed lazily
};

}  // namespace factorloom::tree_bp
