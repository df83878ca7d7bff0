#pragma once

#include <atomic>
#include <optional>

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

/// Why a solver stopped.
enum class Stop : std::uint8_t { finished, converged, iterations, time, cancelled };

/// Thrown out of work that has no partial result. If it leaves a solver, the result is `unknown`.
struct Interrupted {
  Stop cause = Stop::cancelled;
};

/// Returns the seconds of a monotonic clock since an arbitrary origin.
double get_monotonic_seconds();

/// A time limit that starts on construction, and a cancellation flag. All methods are thread-safe.
class Deadline {
 public:
  /// `cancel` may be null, and must otherwise outlive this object.
  explicit Deadline(double time_limit = infinity, const std::atomic<bool>* cancel = nullptr)
      : time_limit_(time_limit), cancel_(cancel) {}

  double seconds() const { return get_monotonic_seconds() - start_; }
  double seconds_left() const { return has_time_limit() ? time_limit_ - seconds() : infinity; }
  bool has_time_limit() const { return time_limit_ < infinity; }
  /// Returns why the work must stop now, if it must. It reads the clock, which takes about 30 ns.
  std::optional<Stop> interrupted() const {
    if (cancel_ != nullptr && cancel_->load(std::memory_order_relaxed)) return Stop::cancelled;
    return seconds_left() <= 0 ? std::optional(Stop::time) : std::nullopt;
  }

 private:
  double start_ = get_monotonic_seconds();
  double time_limit_;
  const std::atomic<bool>* cancel_;
};

inline void throw_if_interrupted(const Deadline& deadline) {
  if (const auto stop = deadline.interrupted()) throw Interrupted{*stop};
}

/// For shared code that does not know the run, such as tabulation and model analysis. Inside `Solver::plan`
/// it throws `Interrupted` on cancellation or 10 ms after the time limit. Anywhere else it does nothing, so
/// that an engine can still decode its best labeling after the deadline.
void check_planning_deadline();

}  // namespace factorloom
