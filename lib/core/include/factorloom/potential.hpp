#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "factorloom/array.hpp"
#include "factorloom/scopes.hpp"

namespace factorloom {

class Model;
struct Group;

/// A label for each variable of a scope or of a model.
using Labels = std::span<const Label>;

/// The energy function that the factors of a group share. It must not change during a solve, and may be
/// called from several threads at once.
///
/// Only `name` and `energy` are needed. Anything more is a capability: derive from `Offering` to add some.
class Potential {
 public:
  virtual ~Potential() = default;

  /// For messages, such as "truncated linear".
  virtual std::string name() const = 0;
  /// The energy of the factor with this index, before its weight: finite, or `infinity` if forbidden.
  virtual double energy(Index factor, Labels labels) const = 0;

  /// Throws unless the potential fits the arities and label spaces of these scopes.
  virtual void validate(const Model& /*model*/, const Scopes& /*scopes*/) const {}
  /// False promises that every energy is finite, which allows negative weights.
  virtual bool may_forbid() const { return true; }
  /// False promises that the energy ignores the factor's index, so that one table can serve them all.
  virtual bool varies_by_factor() const { return true; }
  /// The weighted energy of an entire group under a labeling of the model. Override it only for speed.
  virtual double total_energy(const Group& group, Labels labeling) const;

  /// Called before each solve. Returns a number that differs whenever the energies do, after updating
  /// whatever is derived from mutable data. The default returns nothing, so a `Prepared` plans again for
  /// every solve. A potential whose energies never change should return 0.
  virtual std::optional<std::uint64_t> refresh() const { return std::nullopt; }

  /// The capability, or null if it is not offered. Capabilities are identified by their `id` string, so that
  /// plugins can define their own.
  template <class Capability>
  const Capability* as() const {
    return static_cast<const Capability*>(find(Capability::id));
  }

 protected:
  virtual const void* find(std::string_view /*id*/) const { return nullptr; }
};

/// A potential that derives from each of these capabilities and offers it.
template <class... Capabilities>
class Offering : public Potential, public Capabilities... {
 protected:
  const void* find(std::string_view requested_id) const override {
    const void* found = nullptr;
    ((requested_id == Capabilities::id ? found = static_cast<const Capabilities*>(this) : found), ...);
    return found;
  }
};

/// A weight of zero disables a factor, even where it forbids.
inline double weighted(double weight, double energy) { return weight == 0 ? 0 : weight * energy; }

/// Identifies a group in the model that it was added to, and in copies of that model.
enum class GroupId : std::uint64_t {};

/// Identifies one factor. It stays valid when other factors are added or removed.
struct FactorId {
  GroupId group{};
  Index index = 0;
};

/// Many factors with one potential: factor f has the energy weight(f) * potential->energy(f, labels).
struct Group {
  Scopes scopes;
  std::shared_ptr<const Potential> potential;
  Array weights;  ///< by factor index; empty if all are 1
  GroupId id{};
  /// The range of the weights when the model was last synchronized.
  mutable double min_weight = 1;
  mutable double max_weight = 1;
  /// Bookkeeping of the model: what it last saw of mutable values, and whether it allocated the table.
  mutable std::uint64_t weight_checksum = 0;
  mutable std::optional<std::uint64_t> potential_version = 0;
  bool owns_table = false;

  double weight(Index factor) const { return weights.empty() ? 1 : weights[factor]; }
  double energy(Index factor, Labels labels) const {
    return weighted(weight(factor), potential->energy(factor, labels));
  }
};

}  // namespace factorloom
