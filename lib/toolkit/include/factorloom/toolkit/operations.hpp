#pragma once

#include <memory>

#include "factorloom/capabilities.hpp"
#include "factorloom/kernels/random.hpp"
#include "factorloom/kernels/table_messages.hpp"
#include "factorloom/model.hpp"

namespace factorloom {

/// The maximum number of labelings that are enumerated for a factor that is not a table and lacks an
/// operation.
inline constexpr double most_enumerated = 1 << 24;

/// Writes weight * energy for every labeling of one factor, in table order, `stride` apart. Throws `Error` if
/// the potential returns NaN or minus infinity. Calls `check_planning_deadline` on large tables.
void tabulate(const Potential& potential, Index factor, double weight, std::span<const Label> label_counts,
              double* out, Index stride = 1);

/// Returns the label counts of a group of several factors with equal label counts and energies. For any other
/// group the result is empty.
std::vector<Label> common_label_counts(const Model& model, const Group& group);

/// Provides every operation for any potential, by its capability if it has one and otherwise by enumeration.
/// The methods are thread-safe.
class Operations {
 public:
  /// The potential must outlive this object. If all factors have the same label counts, pass them as
  /// `shared_counts`, so that a shared table is tabulated once.
  explicit Operations(const Potential& potential, std::span<const Label> shared_counts = {});
  Operations(const Model& model, const Group& group);

  const Potential& potential() const { return *potential_; }
  bool offers(Semiring semiring) const {
    return semiring == Semiring::min ? min_ != nullptr : sum_ != nullptr;
  }
  bool offers_oracle() const { return oracle_ != nullptr; }

  /// Computes messages as `MinMessages` or `SumMessages` does.
  void messages(Semiring semiring, const Tile& tile) const;
  /// Returns packed tables for `table_messages`, which replace repeated calls of `messages` on this tile, or
  /// null if they would not be faster. The tile's rows are not read.
  std::unique_ptr<PackedTables> prepare(Semiring semiring, const Tile& tile) const;
  bool gains_from_tables(Semiring semiring, std::span<const Label> label_counts) const;
  /// Minimizes as `MapOracle` does. Only labels of finite cost are enumerated, so clamped positions are
  /// cheap.
  double minimise(const CostedFactor& problem, std::span<Label> best) const;
  /// Draws labels in proportion to exp(-(weight * energy + costs)). Some labeling must be allowed.
  void sample(const CostedFactor& problem, Random& random, std::span<Label> drawn) const;

 private:
  void pack_tables(const Tile& tile, PackedTables& tables) const;
  bool uses_shared_table(const Tile& tile) const;
  double choose(const CostedFactor& problem, Random* random, std::span<Label> labels) const;
  double choose_by_messages(const CostedFactor& problem, Random* random, std::span<Label> labels) const;

  const Potential* potential_;
  const MinMessages* min_;
  const SumMessages* sum_;
  const MapOracle* oracle_;
  std::shared_ptr<const PackedTables> shared_table_;
};

/// The cost of the messages of all factors of a model.
struct MessageCost {
  double work = 0;     ///< nanoseconds for one message to each position of each factor
  double values = 0;   ///< the number of entries in those messages
  double entries = 0;  ///< of all the tables that `Operations::prepare` could keep
  double scratch = 0;  ///< bytes for enumerating the largest factor
  bool exact = true;   ///< false if some factor only approximates its sum messages
};

/// Throws `Refusal`, naming the factor, if one has no such messages and is too large to enumerate.
MessageCost message_cost(const Model& model, Semiring semiring);

}  // namespace factorloom
