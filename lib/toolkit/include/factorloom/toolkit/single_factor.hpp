#pragma once

#include "factorloom/toolkit/factor_graph.hpp"

namespace factorloom {

/// Applies operations to the factors of a graph one at a time: `select` one, set its rows, and call.
class SingleFactor {
 public:
  explicit SingleFactor(const FactorGraph& graph) : graph_(graph) {}

  /// Selects a factor, and sets every row to null.
  void select(FactorGraph::Factor f) {
    operations_ = &graph_.operations(f);
    number_ = graph_.number(f);
    weight_ = graph_.weight(f);
    counts_.clear();
    for (const Variable v : graph_.scope(f)) counts_.push_back(graph_.layout().label_count(v));
    in.assign(counts_.size(), nullptr);
    out.assign(counts_.size(), nullptr);
  }

  void messages(Semiring semiring) const {
    operations_->messages(semiring, {{&number_, 1}, {&weight_, 1}, counts_, in, out});
  }
  /// Returns the best labels given the rows `in`, or a sample if `random` is not null. The result is valid
  /// until the next call.
  Labels choose(Random* random = nullptr) {
    labels_.resize(counts_.size());
    const CostedFactor problem{number_, weight_, counts_, in};
    if (random != nullptr) {
      operations_->sample(problem, *random, labels_);
    } else {
      operations_->minimise(problem, labels_);
    }
    return labels_;
  }

  std::vector<const double*> in;  ///< by position
  std::vector<double*> out;

 private:
  const FactorGraph& graph_;
  const Operations* operations_ = nullptr;
  Index number_ = 0;
  double weight_ = 1;
  std::vector<Label> counts_;
  std::vector<Label> labels_;
};

}  // namespace factorloom
