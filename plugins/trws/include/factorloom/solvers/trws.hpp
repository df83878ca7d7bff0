#pragma once

#include "factorloom/registry.hpp"

namespace factorloom {

struct TrwsOptions {
  /// How messages are stored. `float32` needs one distance cost on all edges, and `fixed16` a 2-D or 3-D grid
  /// too. Whichever it is, the reported bound is computed in double from the model's own costs.
  enum class Messages : std::uint8_t { automatic, fixed16, float32, float64 };

  /// The maximum number of iterations, each a forward and a backward pass.
  Index iterations = 1000;
  /// Stops once ten iterations have closed less than this fraction of the gap between energy and bound. Zero
  /// disables this criterion.
  double tolerance = 0.01;
  /// Stops, as `finished`, once the gap is below this fraction of the energy above the sum of the minimum
  /// unaries.
  double relative_gap = 0;
  Messages messages = Messages::automatic;

  void read(OptionReader& reader);
};

/// Sequential tree-reweighted message passing (Kolmogorov, PAMI 2006): a MAP labeling and a lower bound for
/// factors on at most two variables. A `Prepared` solve continues from the messages of the previous one.
class Trws final : public Solver {
 public:
  /// Throws `Error` if an option is out of range.
  explicit Trws(const TrwsOptions& options = {});
  std::string name() const override { return "trws"; }

 private:
  Verdict plan(const Run& run) const override;

  TrwsOptions options_;
};

void register_trws(Registry& registry);

}  // namespace factorloom
