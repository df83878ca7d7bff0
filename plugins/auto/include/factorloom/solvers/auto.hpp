#pragma once

#include "factorloom/registry.hpp"

namespace factorloom {

struct AutoOptions {
  /// Without a time limit, the maximum work that an exact solver may need, in estimated seconds on one core.
  double exact_seconds = 60;

  void read(OptionReader& reader);
};

/// Chooses among the solvers of a registry by their traits and verdicts: an exact one if it fits the limits,
/// else one for each connected component, else the best approximation. `Result::solver` tells what ran.
class Auto final : public Solver {
 public:
  /// The registry must outlive this solver.
  explicit Auto(const Registry& registry, const AutoOptions& options = {});
  std::string name() const override { return "auto"; }

 private:
  Verdict plan(const Run& run) const override;
  const Registry& registry_;
  AutoOptions options_;
};

void register_auto(Registry& registry);

}  // namespace factorloom
