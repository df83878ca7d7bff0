#pragma once

#include <algorithm>

#include "factorloom/runtime/run_context.hpp"

namespace factorloom {

/// Counts the deterministic time of one task, in estimated nanoseconds. Schedules depend on this count and
/// not on the clock, which makes results reproducible. The deadline is polled at fixed intervals of the
/// count.
class WorkCounter {
 public:
  /// With a `solver` name, each poll also reports the fraction of `total_work` that is done; only one thread
  /// of a run may then count. The context and the name must outlive the counter.
  explicit WorkCounter(const RunContext& context, std::string_view solver = {}, double total_work = infinity)
      : context_(&context), solver_(solver), total_work_(total_work) {}

  const RunContext& context() const { return *context_; }
  double work_done() const { return work_done_; }

  /// Adds work, and throws `Interrupted` if a poll finds that the run must stop.
  void add_work(double work) {
    work_done_ += work;
    if (work_done_ >= next_poll_ && poll(work_done_ / total_work_)) [[unlikely]]
      throw Interrupted{*stop_};
  }

  /// For code that returns a partial result and does not throw: adds work without polling.
  void count_work(double work) { work_done_ += work; }
  /// Polls if that is due, and returns whether the run must stop. Once true, it stays true.
  bool must_stop(double fraction_done = 0) {
    return work_done_ >= next_poll_ ? poll(fraction_done) : is_stopped();
  }
  bool is_stopped() const { return stop_.has_value(); }

  /// Delays the next poll until this much more work is done, so that small problems finish under any limit.
  void defer_poll(double work) { next_poll_ = work_done_ + work; }

 private:
  static constexpr double poll_interval = 1e5;

  bool poll(double fraction_done) {
    defer_poll(poll_interval);
    if (!stop_) stop_ = context_->interrupted();
    if (!stop_ && !solver_.empty())
      context_->report({.solver = solver_, .fraction_done = std::min(1.0, fraction_done)});
    return is_stopped();
  }

  const RunContext* context_;
  std::string_view solver_;
  double total_work_;
  double work_done_ = 0;
  double next_poll_ = poll_interval;
  std::optional<Stop> stop_;
};

}  // namespace factorloom
