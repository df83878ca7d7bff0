// Roof duality (Hammer, Hansen and Simeone, 1984; Boros and Hammer, 2002) for any binary model, and the
// fusion of two labelings of any model. A factor without a `CutEncoding` may have up to ten variables that
// are free to change; all of these throw `Refusal` beyond that.
#pragma once

#include "factorloom/registry.hpp"

namespace factorloom {

struct Persistency {
  /// A label, or -1, for each variable. Some optimum has all these labels, and writing them into any labeling
  /// never raises its energy.
  std::vector<Label> labels;
  /// `infinity` if the model is proven infeasible. After a timeout or cancellation there are no labels and no
  /// bound.
  double lower_bound = -infinity;
};

/// Returns the persistent labels of a model whose variables have at most two labels.
Persistency persistent_labels(const Model& model, const Evidence& evidence = {}, const Control& control = {});

/// Takes each variable's label from one of two labelings, so that the energy is no higher than that of either
/// (Lempitsky, Rother, Roth and Blake, 2010). Where the choice is a submodular problem, it is the best one.
std::vector<Label> fuse(const Model& model, Labels first, Labels second, const Control& control = {});

struct QpboOptions {
  /// The search over the variables without a persistent label stops after this many consecutive non-improving
  /// fusions.
  Index patience = 12;
  Index max_iterations = 200;

  void read(OptionReader& reader);
};

/// MAP with a lower bound for binary models: the persistent labels, and for the other variables
/// `Query::start` improved by fusions with random proposals.
class Qpbo final : public Solver {
 public:
  explicit Qpbo(const QpboOptions& options = {});
  std::string name() const override { return "qpbo"; }

 private:
  Verdict plan(const Run& run) const override;

  QpboOptions options_;
};

}  // namespace factorloom
