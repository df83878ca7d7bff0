#pragma once

#include <functional>
#include <string_view>

#include "factorloom/runtime/deadline.hpp"
#include "factorloom/runtime/energy_scale.hpp"

namespace factorloom {

/// The state of a running solver, as passed to `Control::progress`.
struct Progress {
  std::string_view solver;
  double seconds = 0;
  Index iteration = 0;
  double energy = infinity;        ///< the minimum so far
  double lower_bound = -infinity;  ///< the maximum so far
  double residual = infinity;      ///< the last change in messages or marginals
  double fraction_done = 0;        ///< 0 if the total amount of work is unknown
};

/// The part of a `Run` that does not depend on the model type: its deadline, progress callback and energy
/// scale. The default has no limit and no callback.
class RunContext : public Deadline {
 public:
  using Callback = std::function<void(const Progress&)>;

  RunContext() = default;
  /// `progress` may be null, and must otherwise outlive this object.
  RunContext(const Deadline& deadline, const Callback* progress) : Deadline(deadline), progress_(progress) {}

  /// The scale for all thresholds on energies. A nested run has that of its parent.
  const EnergyScale& scale() const { return scale_; }
  /// Passes `progress` to the callback, with the elapsed time filled in. Call it from one thread at a time.
  void report(Progress progress) const {
    if (progress_ == nullptr || !*progress_) return;
    progress.seconds = seconds();
    (*progress_)(progress);
  }

 protected:
  void set_scale(const EnergyScale& scale) { scale_ = scale; }

 private:
  const Callback* progress_ = nullptr;
  EnergyScale scale_;
};

}  // namespace factorloom
