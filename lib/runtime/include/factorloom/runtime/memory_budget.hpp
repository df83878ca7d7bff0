#pragma once

#include <atomic>
#include <memory>
#include <new>

#include "factorloom/runtime/deadline.hpp"

namespace factorloom {

/// Thrown by an allocation that would exceed the memory limit. If it leaves a solver, it becomes a `Refusal`.
struct MemoryLimitExceeded : std::bad_alloc {
  explicit MemoryLimitExceeded(double bytes) : required_bytes(bytes) {}
  const char* what() const noexcept override { return "the memory limit is exceeded"; }

  double required_bytes;  ///< those in use plus the request
};

/// The memory limit of a solve, which its planning and its nested solvers share. Every large `Buffer` and
/// `LargeVector` is charged to the budget of the thread that allocates it. It is thread-safe.
class MemoryBudget {
 public:
  explicit MemoryBudget(double limit_bytes) : limit_bytes_(limit_bytes) {}

  /// Throws `MemoryLimitExceeded`, and charges nothing, if `bytes` do not fit.
  void charge(Index bytes) {
    const auto required = static_cast<double>(used_bytes_ += bytes);
    if (required <= limit_bytes_) return;
    release(bytes);
    throw MemoryLimitExceeded(required);
  }
  void release(Index bytes) { used_bytes_ -= bytes; }

 private:
  double limit_bytes_;
  std::atomic<Index> used_bytes_ = 0;
};

/// The limits of the work on one thread. The tasks of a parallel loop inherit those of the thread that starts
/// it.
struct ThreadResources {
  std::shared_ptr<MemoryBudget> memory;         ///< null for no limit
  const Deadline* planning_deadline = nullptr;  ///< for `check_planning_deadline`
};

/// Installs resources on this thread for its lifetime. The argument must outlive it.
class ResourceScope {
 public:
  explicit ResourceScope(const ThreadResources& resources);
  ~ResourceScope();
  ResourceScope(const ResourceScope&) = delete;
  ResourceScope& operator=(const ResourceScope&) = delete;

  /// Returns the resources of this thread, which are empty outside any scope.
  static const ThreadResources& get_current();

 private:
  const ThreadResources* previous_;
};

}  // namespace factorloom
