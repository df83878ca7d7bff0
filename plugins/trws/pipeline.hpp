#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "factorloom/runtime/basics.hpp"

namespace factorloom::trws {

/// Runs one pass over a grid as a wavefront on several threads, with the same result as on one.
///
/// The work is `strips` rows of `batches` each. A batch depends on the previous one in its strip, and
/// requires the previous strip to be `lead` batches ahead; the last `lead` batches of a range wait for the
/// first `lead` of the next. Each thread processes the same range of every strip in every pass, so that
/// little data moves between cores. Until a thread has started, thread 0 processes its range too.
class Pipeline {
 public:
  /// Receives the thread index, the strip and the batch. Returning false aborts the pass.
  using Work = std::function<bool(int, Index, Index)>;

  Pipeline(Index strips, Index batches, Index lead, int threads, bool forward);

  /// The first batch of a thread's range; `threads` gives the end.
  static Index get_range_start(Index batches, int range, int threads) { return batches * range / threads; }

  /// Returns false if the pass was aborted. Each range processes one strip at a time.
  bool run(const Work& work);

 private:
  struct alignas(64) Counter {
    std::atomic<Index> value = 0;
  };

  void run_first_thread(const Work& work);
  void run_other_thread(int thread, const Work& work);
  void process_range(int thread, int range, Index strip_index, const Work& work);
  Index wait_for_batches(Index strip_index, Index batches) const;

  Index strips_;
  Index batches_;
  Index lead_;
  int threads_;
  bool forward_;
  std::vector<Counter> done_;        // batches of each strip, in the order of the pass
  std::vector<Counter> next_strip_;  // the first strip in which each range is unclaimed
  std::atomic<int> started_thread_count_ = 0;
  std::atomic<bool> is_aborted_ = false;
};

}  // namespace factorloom::trws
