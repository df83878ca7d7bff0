#pragma once

#include "factorloom/options.hpp"
#include "factorloom/registry.hpp"

namespace factorloom {

struct MeanFieldOptions {
  enum class Schedule : std::uint8_t {
    /// Never increases the free energy, and converges to a stationary point. Variables that share a sparse
    /// factor are updated sequentially, as are blocks that share a kernel. A step within a dense block is
    /// halved until it decreases the free energy.
    convergent,
    /// Updates all variables simultaneously, as in DenseCRF. It may oscillate.
    parallel,
    /// Updates one block at a time, in the model's order. A variable outside any block counts as a block.
    blocks,
  };
  /// `automatic` is float32 for models with an approximate filter or large float unaries, else float64.
  enum class Precision : std::uint8_t { automatic, float32, float64 };

  Schedule schedule = Schedule::convergent;
  Index iterations = 100;
  /// Stops when no probability changes by more than this in an iteration. Zero runs all iterations.
  double tolerance = 1e-5;
  /// Includes the i = j term of the kernels within a block, as DenseCRF does. That term is not part of the
  /// energy, so the free energy is then not a bound.
  bool self_messages = false;
  Precision precision = Precision::automatic;

  /// The option schema.
  void read(OptionReader& reader);
};

/// Approximates the model by independent marginals q that minimize the free energy E_q[energy] - entropy(q),
/// starting from the unaries. It computes marginals, log Z, and MAP as the most probable label of each
/// variable.
///
/// `Result::log_z` is minus the free energy. It is also `log_z_lower` if all sums were exact and in double.
/// Gaussian factors are filtered. Other factors use `ExpectedEnergy` or are enumerated.
class MeanField final : public Solver {
 public:
  explicit MeanField(const MeanFieldOptions& options = {});
  std::string name() const override { return "mean_field"; }

 private:
  Verdict plan(const Run& run) const override;

  MeanFieldOptions options_;
};

class Registry;
void register_mean_field(Registry& registry);

}  // namespace factorloom
