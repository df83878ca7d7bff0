#include "factorloom/kernels/parallel.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <atomic>
#include <chrono>
#include <map>
#include <thread>
#include <utility>

#include "factorloom/runtime/memory_budget.hpp"
#include "factorloom/runtime/system_limits.hpp"

namespace factorloom {
namespace {

thread_local int thread_limit = 0;  // 0: the default thread count
thread_local int arena_limit = -1;  // the limit of the arena whose task this thread is running

// Arenas are made on first use, so that small problems never start the thread pool.
tbb::task_arena& get_arena(int threads) {
  thread_local std::map<int, tbb::task_arena> arenas;
  return arenas.try_emplace(threads, threads).first->second;
}

// Passes the limit of a loop to the thread that runs one of its tasks.
class TaskScope {
 public:
  explicit TaskScope(int threads) : limit_(threads), previous_(std::exchange(arena_limit, threads)) {}
  ~TaskScope() { arena_limit = previous_; }

 private:
  ThreadLimit limit_;
  int previous_;
};

std::atomic<unsigned> loops_started = 0;

// An idle thread soon sleeps, and waking it takes as long as a short task. It therefore spins for up to 0.5
// ms while the last tasks of its loop run, unless another loop starts.
void spin_until_finished(const std::atomic<Index>& unfinished, unsigned loops_before) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(500);
  while (unfinished > 0 && loops_started == loops_before && std::chrono::steady_clock::now() < end)
    std::this_thread::yield();
}

}  // namespace

ThreadLimit::ThreadLimit(int threads) : previous_(thread_limit) {
  if (threads > 0) thread_limit = threads;
}

ThreadLimit::~ThreadLimit() { thread_limit = previous_; }

int thread_count() {
  if (thread_limit == 1) return 1;
  const int cores = tbb::this_task_arena::max_concurrency();
  return thread_limit == 0 ? std::min(cores, get_cpu_quota()) : std::min(thread_limit, cores);
}

void parallel_tasks(Index count, const std::function<void(Index)>& task) {
  const int threads = count > 1 ? thread_count() : 1;
  if (threads == 1) {
    for (Index i = 0; i < count; ++i) task(i);
    return;
  }
  const unsigned loop_index = ++loops_started;
  std::atomic<Index> pending = count;
  std::atomic<Index> unfinished = count;
  const ThreadResources& resources = ResourceScope::get_current();
  const auto loop = [&] {
    // Isolation keeps a waiting thread from starting an outer task that shares its scratch memory.
    tbb::this_task_arena::isolate([&] {
      tbb::parallel_for(tbb::blocked_range<Index>(0, count), [&](const tbb::blocked_range<Index>& range) {
        const TaskScope scope(threads);
        const ResourceScope inherited(resources);
        pending -= std::ssize(range);
        for (Index i = range.begin(); i < range.end(); ++i) task(i);
        unfinished -= std::ssize(range);
        if (pending == 0) spin_until_finished(unfinished, loop_index);
      });
    });
  };
  if (arena_limit == threads) {
    loop();
  } else {
    get_arena(threads).execute(loop);
  }
}

}  // namespace factorloom
