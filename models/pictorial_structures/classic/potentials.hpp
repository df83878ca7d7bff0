// The potentials of the classic model.
#pragma once

#include <optional>

#include "factorloom/factors/deformation.hpp"
#include "factorloom/factors/drawn_reply.hpp"
#include "factorloom/solvers/best_pairs.hpp"
#include "spring.hpp"

namespace factorloom::parts {

/// A potential on two variables with many labels, whose messages are computed one factor at a time.
class LargePairwisePotential
    : public Offering<MinMessages, SumMessages, BestReply, DrawnReply, SortedLabels> {
 public:
  bool varies_by_factor() const override { return false; }
  std::optional<std::uint64_t> refresh() const override { return 0; }
  void min_messages(const Tile& tile) const override { compute_messages(Semiring::min, tile); }
  void sum_messages(const Tile& tile) const override { compute_messages(Semiring::sum, tile); }
  Label best_reply(const Question& question) const override;
  Label drawn_reply(const Question& question, double uniform) const override;
  Enumerator make_label_enumerator(Index /*factor*/) const override { return {}; }

 protected:
  struct Candidates {
    std::vector<Label> labels;
    std::vector<double> totals;  ///< weight * energy + cost
  };

 private:
  void compute_messages(Semiring semiring, const Tile& tile) const;
  /// Computes the message to position `to`, which is 0 or 1.
  virtual void compute_message(Semiring semiring, double weight, int to, std::span<const double> in,
                               std::span<double> out) const = 0;
  /// Returns a superset of the labels that contribute to the minimum or the sum.
  virtual Candidates find_candidates(Semiring semiring, const Question& question) const = 0;
};

/// The potential of a link. With a diagonal covariance, its messages are those of a `Deformation`.
class SpringPotential final : public LargePairwisePotential {
 public:
  explicit SpringPotential(Spring spring)
      : spring_(std::move(spring)), deformation_(spring_.to_deformation()) {}

  std::string name() const override { return "spring"; }
  double energy(Index factor, Labels labels) const override;
  Enumerator make_label_enumerator(Index factor) const override;

 private:
  void compute_message(Semiring semiring, double weight, int to, std::span<const double> in,
                       std::span<double> out) const override;
  Candidates find_candidates(Semiring semiring, const Question& question) const override;

  Spring spring_;
  std::optional<Deformation> deformation_;
};

/// Forces the second label to be `table[first label]`.
class Lookup final : public LargePairwisePotential {
 public:
  explicit Lookup(std::vector<Label> table) : table_(std::move(table)) {}

  std::string name() const override { return "lookup"; }
  double energy(Index /*factor*/, Labels labels) const override {
    return table_[labels[0]] == labels[1] ? 0 : infinity;
  }

 private:
  void compute_message(Semiring semiring, double weight, int to, std::span<const double> in,
                       std::span<double> out) const override;
  Candidates find_candidates(Semiring semiring, const Question& question) const override;

  std::vector<Label> table_;
};

}  // namespace factorloom::parts
