#pragma once

#include "factorloom/runtime/memory_budget.hpp"

namespace factorloom {

/// For the setup of an engine, which has no partial result. During the lifetime of this object, shared code
/// such as `tabulate` and the `FactorGraph` constructor polls `deadline` as it does during planning, and may
/// throw `Interrupted`.
class InterruptibleScope {
 public:
  explicit InterruptibleScope(const Deadline& deadline)
      : resources_{ResourceScope::get_current().memory, &deadline}, scope_(resources_) {}

 private:
  ThreadResources resources_;
  ResourceScope scope_;
};

}  // namespace factorloom
