// The types by which caches and plans detect that a model has changed.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <typeindex>

namespace factorloom {

/// The part of a model that a derived value depends on. Each includes the ones before it.
enum class Dependency : std::uint8_t {
  structure,  ///< the variables and the scopes of the groups
  factors,    ///< also the potentials, tables and weights
  values,     ///< also the unaries
};

/// The state of one model at one time. Copying, moving or assigning a model gives it a new identity.
struct Revision {
  std::uint64_t identity = 0;  ///< unique in the process; 0 is no model
  std::uint64_t structure = 0;
  std::uint64_t factors = 0;
  std::uint64_t values = 0;

  /// Returns whether both revisions are of one model, and that part of it did not change between them.
  bool matches(const Revision& other, Dependency dependency) const {
    return identity == other.identity && structure == other.structure &&
           (dependency < Dependency::factors || factors == other.factors) &&
           (dependency < Dependency::values || values == other.values);
  }
  void advance(Dependency changed) {
    ++(changed == Dependency::structure ? structure : changed == Dependency::factors ? factors : values);
  }
};

/// Returns a number that no earlier call has returned, and never 0. It is thread-safe.
std::uint64_t make_unique_id();

/// Holds one value of each type, with the revision that it was derived from. It is thread-safe.
class RevisionCache {
 public:
  /// Returns the stored `T` if it is valid at `revision`, and otherwise stores and returns `build()`. No lock
  /// is held during `build`, so it may use this cache, and two threads may both call it.
  template <class T, class Build>
  std::shared_ptr<const T> get(const Revision& revision, Dependency dependency, Build&& build) {
    if (auto stored = find(typeid(T), revision, dependency)) return std::static_pointer_cast<const T>(stored);
    auto value = std::make_shared<const T>(build());
    store(typeid(T), revision, value);
    return value;
  }

 private:
  struct Entry {
    Revision revision;
    std::shared_ptr<const void> value;
  };

  std::shared_ptr<const void> find(std::type_index type, const Revision& revision, Dependency dependency);
  void store(std::type_index type, const Revision& revision, std::shared_ptr<const void> value);

  std::mutex mutex_;
  std::map<std::type_index, Entry> entries_;
};

/// A member that lets others detect the destruction of its enclosing object. It belongs to that object, so
/// copying and assignment do not transfer it.
class LifetimeToken {
 public:
  LifetimeToken() = default;
  LifetimeToken(const LifetimeToken& /*other*/) noexcept {}
  LifetimeToken& operator=(const LifetimeToken& /*other*/) noexcept { return *this; }

  /// Returns a pointer that expires with the enclosing object.
  std::weak_ptr<const void> observe() const { return token_; }

 private:
  std::shared_ptr<const void> token_ = std::make_shared<char>();
};

}  // namespace factorloom
