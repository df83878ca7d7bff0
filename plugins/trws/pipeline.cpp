#include "pipeline.hpp"

#include <sched.h>

#include "factorloom/kernels/parallel.hpp"
#include "factorloom/runtime/deadline.hpp"

namespace factorloom::trws {

Pipeline::Pipeline(Index strips, Index batches, Index lead, int threads, bool forward)
    : strips_(strips),
      batches_(batches),
      lead_(lead),
      threads_(threads),
      forward_(forward),
      done_(strips),
      next_strip_(threads) {}

bool Pipeline::run(const Work& work) {
  parallel_tasks(threads_, [&](Index) {
    const int thread = started_thread_count_++;
    try {
      thread == 0 ? run_first_thread(work) : run_other_thread(thread, work);
    } catch (...) {
      is_aborted_ = true;  // releases the waiting threads
      throw;
    }
  });
  return !is_aborted_;
}

void Pipeline::run_first_thread(const Work& work) {
  // A spinning worker starts in less time than moving its data to this core's cache would take.
  const Deadline start_timeout(20e-6);
  while (started_thread_count_ < threads_ && !start_timeout.interrupted()) {
  }
  for (Index strip_index = 0; strip_index < strips_ && !is_aborted_; ++strip_index) {
    for (int i = 0; i < threads_; ++i) {
      const int range = forward_ ? i : threads_ - 1 - i;
      if (range > 0 && range < started_thread_count_) continue;
      Index expected = strip_index;
      if (next_strip_[range].value.compare_exchange_strong(expected, strip_index + 1))
        process_range(0, range, strip_index, work);
    }
  }
}

void Pipeline::run_other_thread(int thread, const Work& work) {
  for (Index strip_index = 0; !is_aborted_ && (strip_index = next_strip_[thread].value++) < strips_;)
    process_range(thread, thread, strip_index, work);
}

void Pipeline::process_range(int thread, int range, Index strip_index, const Work& work) {
  const Index low = get_range_start(batches_, range, threads_);
  const Index high = get_range_start(batches_, range + 1, threads_);
  const Index first = forward_ ? low : batches_ - high;
  wait_for_batches(strip_index, first);
  Index done_above = strip_index == 0 ? batches_ : 0;  // cached, because each load is a cache miss
  for (Index i = first; i < first + high - low; ++i) {
    const Index needed = std::min(i + 1 + lead_, batches_);
    if (done_above < needed) done_above = wait_for_batches(strip_index - 1, needed);
    if (is_aborted_) return;
    if (!(forward_ ? work(thread, strip_index, i)
                   : work(thread, strips_ - 1 - strip_index, batches_ - 1 - i)))
      is_aborted_ = true;
    // A store to a line that another core polls is slow, so only progress that unblocks an adjacent range is
    // published.
    if (i + 1 == first + lead_ || i + 1 == first + high - low)
      done_[strip_index].value.store(i + 1, std::memory_order_release);
  }
}

Index Pipeline::wait_for_batches(Index strip_index, Index batches) const {
  constexpr int max_spin_count = 10000;
  // Most waits are shorter than a call to the scheduler, so it spins first.
  for (int spin_count = 0;; spin_count = std::min(spin_count + 1, max_spin_count)) {
    if (spin_count == max_spin_count) sched_yield();
    const Index done = done_[strip_index].value.load(std::memory_order_acquire);
    if (done >= batches || is_aborted_) return done;
  }
}

}  // namespace factorloom::trws
