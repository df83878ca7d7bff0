#pragma once

#include <functional>
#include <vector>

#include "factorloom/potential.hpp"

namespace factorloom {

/// An explicit table of energies, with the last variable of the scope changing fastest. Solvers that call
/// `as<Table>()` read them in place.
class Table final : public Potential {
 public:
  static constexpr std::string_view id = "factorloom.table";

  /// One table that all the group's factors share or, if `energies` holds several, one for each factor.
  Table(std::vector<Label> label_counts, std::vector<double> energies);

  /// Before the factor's weight.
  std::span<const double> energies(Index factor) const;
  std::span<const Label> label_counts(Index factor) const;
  bool is_shared() const { return pooled_.empty() && std::ssize(energies_) == table_size_; }
  Index table_count() const {
    return pooled_.empty() ? entry_count() / table_size_ : std::ssize(pooled_) - 1;
  }
  Index entry_count() const { return std::ssize(energies_); }
  /// Summarizes the entries of all tables. It takes constant time unless a table was replaced or removed.
  ValueSummary get_summary() const { return summary_ ? *summary_ : summarize_values(energies_); }
  /// Returns a copy in which `edit` has changed each table. Throws if that makes an entry NaN or -infinity.
  Table transform(const std::function<void(std::span<double>)>& edit) const;

  std::string name() const override { return "table"; }
  double energy(Index factor, Labels labels) const override;
  void validate(const Model& model, const Scopes& scopes) const override;
  bool may_forbid() const override { return forbidden_count_ > 0; }
  std::optional<std::uint64_t> refresh() const override { return 0; }
  bool varies_by_factor() const override { return !is_shared(); }
  double total_energy(const Group& group, Labels labeling) const override;

 private:
  friend class Model;
  struct Start {
    Index energy = 0;
    Index label_count = 0;
  };

  /// An empty pool of tables with different shapes.
  Table() : pooled_(1) {}
  void append(std::span<const Label> label_counts, std::span<const double> energies);
  void replace(Index factor, std::span<const double> energies);
  void erase(Index factor);
  void require_factor(Index factor) const;
  void add_statistics(std::span<const double> energies);
  void remove_statistics(std::span<const double> energies);
  std::span<double> get_writable_energies(Index factor);
  const void* find(std::string_view requested_id) const override {
    return requested_id == id ? this : nullptr;
  }

  std::vector<Label> label_counts_;
  std::vector<double> energies_;
  std::vector<Start> pooled_;  // of each table and of the end; empty if the tables have one shape
  Index table_size_ = 0;
  Index forbidden_count_ = 0;
  std::optional<ValueSummary> summary_ = ValueSummary();
};

/// -ln of each value. Throws on a negative, infinite or NaN one.
std::vector<double> from_probabilities(std::vector<double> values);
/// Minus each value: scores to maximise, with -infinity for forbidden.
std::vector<double> from_scores(std::vector<double> values);

/// The product of the label counts. It is a double because it can overflow an integer.
double table_size(std::span<const Label> label_counts);

/// Steps to the next labeling in table order. After the last it returns false, with all labels back at zero.
inline bool next_labeling(std::span<Label> labels, std::span<const Label> label_counts) {
  for (Index p = std::ssize(labels) - 1; p >= 0; --p) {
    if (++labels[p] < label_counts[p]) return true;
    labels[p] = 0;
  }
  return false;
}

}  // namespace factorloom
