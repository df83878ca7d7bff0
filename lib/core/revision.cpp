#include "factorloom/revision.hpp"

#include <atomic>
#include <chrono>

namespace factorloom {

std::uint64_t make_unique_id() {
  // A plugin that links this library statically has a second counter. Each counter starts from the clock, far
  // beyond any value that an older one can reach.
  static std::atomic<std::uint64_t> next_id =
      static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count()) << 20;
  return ++next_id;
}

std::shared_ptr<const void> RevisionCache::find(std::type_index type, const Revision& revision,
                                                Dependency dependency) {
  const std::scoped_lock lock(mutex_);
  const auto entry = entries_.find(type);
  if (entry == entries_.end()) return nullptr;
  if (entry->second.revision.matches(revision, dependency)) return entry->second.value;
  entries_.erase(entry);
  return nullptr;
}

void RevisionCache::store(std::type_index type, const Revision& revision, std::shared_ptr<const void> value) {
  const std::scoped_lock lock(mutex_);
  entries_[type] = {revision, std::move(value)};
}

}  // namespace factorloom
