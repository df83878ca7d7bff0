#pragma once

#include "factorloom/registry.hpp"

namespace factorloom {

struct LoopyBpOptions {
  enum class Schedule : std::uint8_t {
    sequential,  ///< each factor reads the latest messages; factors that share no variable run together
    parallel,    ///< each factor reads the messages of the previous iteration
  };
  Schedule schedule = Schedule::sequential;
  /// The weight of the previous message in each update, in [0, 1).
  double damping = 0;
  /// If the residual stalls, raises the damping to 0.5, and stops if it stalls again.
  bool adaptive = true;
  /// The solver has converged when no message changes by more than this energy. For MAP and min-marginals it
  /// is relative to the model's energy scale.
  double tolerance = 1e-9;
  /// The maximum number of sweeps. 0 allows between 10 and 1000, within about 30 s of estimated work.
  Index iterations = 0;

  void read(OptionReader& reader);
};

/// Loopy belief propagation on any graph: sum-product for marginals and the Bethe estimate of log Z, and
/// max-product for MAP and min-marginals. It is approximate, and `stopped_by` shows whether the messages
/// converged.
class LoopyBp final : public Solver {
 public:
  explicit LoopyBp(const LoopyBpOptions& options = {});
  std::string name() const override { return "loopy_bp"; }

 private:
  Verdict plan(const Run& run) const override;
  LoopyBpOptions options_;
};

void register_loopy_bp(Registry& registry);

}  // namespace factorloom
