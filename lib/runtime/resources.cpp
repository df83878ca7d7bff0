#include <chrono>
#include <utility>

#include "factorloom/runtime/memory_budget.hpp"

namespace factorloom {
namespace {

constinit const ThreadResources no_resources;
constinit thread_local const ThreadResources* current_resources = &no_resources;

}  // namespace

ResourceScope::ResourceScope(const ThreadResources& resources)
    : previous_(std::exchange(current_resources, &resources)) {}

ResourceScope::~ResourceScope() { current_resources = previous_; }

const ThreadResources& ResourceScope::get_current() { return *current_resources; }

double get_monotonic_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void check_planning_deadline() {
  constexpr double grace_seconds = 0.01;  // small models are planned under any limit
  const Deadline* deadline = current_resources->planning_deadline;
  if (deadline == nullptr) return;
  const std::optional<Stop> stop = deadline->interrupted();
  if (stop && (deadline->seconds() > grace_seconds) &&
      (stop == Stop::cancelled || deadline->seconds_left() < -grace_seconds))
    throw Interrupted{*stop};
}

}  // namespace factorloom
