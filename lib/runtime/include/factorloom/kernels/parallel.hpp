#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

/// While it lives, parallel loops started on this thread use at most `threads` (0: keep the present limit).
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads);
  ~ThreadLimit();
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;

 private:
  int previous_;
};

/// How many threads a parallel loop started here may use.
int thread_count();

/// Calls `task(i)` for every i below `count`, on several threads where the limit allows.
void parallel_tasks(Index count, const std::function<void(Index)>& task);

/// Calls `body(begin, end)` on consecutive chunks of `grain` indices that cover [0, count). The chunks do
/// not depend on the thread count, so results kept per chunk (at index begin / grain) are reproducible.
template <class Body>
void parallel_for(Index count, Index grain, Body&& body) {
  if (count <= grain) {
    if (count > 0) body(Index{0}, count);
    return;
  }
  parallel_tasks((count + grain - 1) / grain,
                 [&](Index chunk) { body(chunk * grain, std::min(count, (chunk + 1) * grain)); });
}

/// The sum of `part(begin, end)` over those chunks, added in an order that does not depend on the threads.
template <class Part>
auto parallel_sum(Index count, Index grain, Part&& part) {
  using Sum = decltype(part(count, count));
  if (count <= grain) return count > 0 ? part(Index{0}, count) : Sum();
  std::vector<Sum> parts((count + grain - 1) / grain);
  parallel_for(count, grain, [&](Index begin, Index end) { parts[begin / grain] = part(begin, end); });
  Sum total = Sum();
  for (const Sum& partial_sum : parts) total += partial_sum;
  return total;
}

}  // namespace factorloom
