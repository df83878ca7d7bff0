#include "factorloom/capabilities.hpp"
#include "factorloom/testing/conformance.hpp"
#include "factorloom/toolkit/operations.hpp"
#include "factorloom/toolkit/unaries.hpp"
#include "tolerance.hpp"

namespace factorloom::testing {
namespace {

using Rows = std::vector<std::vector<double>>;

// One random tile. Each check throws an `Error` that describes the mismatch.
class RandomTestCase {
 public:
  RandomTestCase(const Potential& potential, const std::vector<Label>& counts, Index factors, Random random)
      : potential_(potential), counts_(counts), random_(random) {
    lanes_ = random_.chance(0.5) ? 1 : random_.between(2, 19);
    const bool unit_weights = random_.chance(0.4);
    const bool signed_weights = !potential.may_forbid() && random_.chance(0.3);
    for (Index n = 0; n < lanes_; ++n) {
      factors_.push_back(random_.below(factors));
      weights_.push_back((unit_weights ? 1 : random_.uniform(0.1, 3)) *
                         (signed_weights && random_.chance(0.5) ? -1 : 1));
    }
    EnergySource source(random_);
    for (const Label count : counts) costs_.push_back(source.energies(count * lanes_));
    for (const auto& row : costs_) {
      for (const double cost : row)
        tolerance_.magnitude += cost < infinity ? std::abs(cost) / static_cast<double>(lanes_) : 0;
    }
  }

  void check_declarations() const {
    for_each_labeling(0, [&](Labels labels, double energy) {
      require(energy > -infinity, "an energy is {}", energy);
      require(energy < infinity || potential_.may_forbid(), "it forbids a labeling, but may_forbid is false");
      require(potential_.varies_by_factor() ||
                  potential_.energy(factors_[0], labels) == potential_.energy(0, labels),
              "its energy depends on the factor, but varies_by_factor is false");
    });
  }

  void check_messages(Semiring semiring) {
    const Operations operations(potential_);
    if (!operations.offers(semiring)) return;
    if (semiring == Semiring::sum && !potential_.as<SumMessages>()->sum_messages_are_exact(counts_)) return;
    const auto add = [&](double& message, Labels labels, double energy, Index n, Index p) {
      for (Index q = 0; q < std::ssize(labels); ++q) energy += q == p ? 0 : costs_[q][labels[q] * lanes_ + n];
      message = combine(semiring, message, energy);
    };
    compare(
        costs_, expected_rows(infinity, add), [&](const Tile& tile) { operations.messages(semiring, tile); },
        semiring == Semiring::min ? "a min message" : "a sum message");
  }

  void check_expected_energy() {
    const auto* capability = potential_.as<ExpectedEnergy>();
    if (capability == nullptr) return;
    Rows distributions = costs_;
    for (Index p = 0; p < std::ssize(counts_); ++p) {
      for (Index n = 0; n < lanes_; ++n) {
        std::vector<double> row(counts_[p]);
        for (double& energy : row) energy = random_.chance(0.3) ? infinity : random_.normal();
        row[random_.below(counts_[p])] = 0;
        to_probabilities(row);
        for (Label l = 0; l < counts_[p]; ++l) distributions[p][l * lanes_ + n] = row[l];
      }
    }
    const auto add = [&](double& expectation, Labels labels, double energy, Index n, Index p) {
      double probability = 1;
      for (Index q = 0; q < std::ssize(labels); ++q)
        probability *= q == p ? 1 : distributions[q][labels[q] * lanes_ + n];
      expectation += weighted(probability, energy);
    };
    compare(
        distributions, expected_rows(0, add), [&](const Tile& tile) { capability->expected_energy(tile); },
        "an expected energy");
  }

  void check_oracle() const {
    const auto* oracle = potential_.as<MapOracle>();
    if (oracle == nullptr) return;
    std::vector<const double*> rows;
    for (const auto& row : costs_) rows.push_back(row.data());
    const auto total = [&](Labels labels, double energy) {
      for (Index p = 0; p < std::ssize(labels); ++p) energy += rows[p][labels[p]];
      return energy;
    };
    double min_energy = infinity;
    for_each_labeling(
        0, [&](Labels labels, double energy) { min_energy = std::min(min_energy, total(labels, energy)); });
    std::vector<Label> best(counts_.size(), -1);
    tolerance_.require_equal(oracle->minimise({factors_[0], weights_[0], counts_, rows}, best), min_energy,
                             "the oracle's minimum");
    for (Index p = 0; p < std::ssize(best); ++p)
      require(best[p] >= 0 && best[p] < counts_[p], "the oracle returned the label {}, which is out of range",
              best[p]);
    tolerance_.require_equal(total(best, weights_[0] * potential_.energy(factors_[0], best)), min_energy,
                             "the total of the oracle's labels");
  }

  void check_cut() const {
    constexpr Index max_nodes = 20;
    const auto* encoding = potential_.as<CutEncoding>();
    const Index arity = std::ssize(counts_);
    CutTerms terms;
    if (encoding == nullptr || std::ranges::count(counts_, 2) != arity) return;
    if (!encoding->encode_cut(factors_[0], weights_[0], arity, terms)) return;
    const Index nodes = std::ssize(terms.cost_of_one);
    require(nodes >= arity && nodes <= max_nodes, "a cut encoding of {} nodes cannot be checked", nodes);
    for (const CutTerms::Edge& edge : terms.edges) {
      require(edge.cost >= 0 && std::min(edge.from, edge.to) >= 0 && std::max(edge.from, edge.to) < nodes,
              "a cut edge from {} to {} costs {}", edge.from, edge.to, edge.cost);
    }
    Tolerance tolerance;  // the terms of a cut may be far larger than their sum
    for (const double cost : terms.cost_of_one) tolerance.magnitude += std::abs(cost);
    const std::vector<Label> binary(nodes - arity, 2);
    for_each_labeling(0, [&](Labels labels, double energy) {
      std::vector<Label> x(labels.begin(), labels.end());
      x.resize(nodes);
      double min_energy = infinity;
      do {
        double cut = terms.constant;
        for (Index node = 0; node < nodes; ++node) cut += x[node] * terms.cost_of_one[node];
        for (const CutTerms::Edge& edge : terms.edges) cut += x[edge.from] < x[edge.to] ? edge.cost : 0;
        min_energy = std::min(min_energy, cut);
      } while (next_labeling(std::span(x).subspan(arity), binary));
      tolerance.require_equal(min_energy, energy, "a cut");
    });
  }

 private:
  template <class Visit>
  void for_each_labeling(Index lane, const Visit& visit) const {
    std::vector<Label> labels(counts_.size());
    do {
      visit(Labels(labels), weights_[lane] * potential_.energy(factors_[lane], labels));
    } while (next_labeling(labels, counts_));
  }

  Rows filled_rows(double value) const {
    Rows rows;
    for (const Label count : counts_) rows.emplace_back(count * lanes_, value);
    return rows;
  }

  template <class Add>
  Rows expected_rows(double start, const Add& add) const {
    Rows rows = filled_rows(start);
    for (Index n = 0; n < lanes_; ++n) {
      for_each_labeling(n, [&](Labels labels, double energy) {
        for (Index p = 0; p < std::ssize(labels); ++p)
          add(rows[p][labels[p] * lanes_ + n], labels, energy, n, p);
      });
    }
    return rows;
  }

  // Requests all positions, then one position without its input, then a random subset.
  template <class Operation>
  void compare(const Rows& inputs, const Rows& expected, const Operation& operation, std::string_view name) {
    const Index single = random_.below(std::ssize(counts_));
    for (const double probability : {1.0, 0.0, 0.5}) {
      Rows actual = filled_rows(NAN);
      std::vector<const double*> in;
      std::vector<double*> out;
      for (Index p = 0; p < std::ssize(counts_); ++p) {
        in.push_back(p == single && probability == 0 ? nullptr : inputs[p].data());
        out.push_back(p == single || random_.chance(probability) ? actual[p].data() : nullptr);
      }
      operation(Tile{factors_, weights_, counts_, in, out});
      for (Index p = 0; p < std::ssize(counts_); ++p) {
        if (out[p] != nullptr)
          tolerance_.require_equal(actual[p], expected[p], fmt::format("{} to position {}", name, p));
      }
    }
  }

  const Potential& potential_;
  const std::vector<Label>& counts_;
  Random random_;
  Index lanes_;
  std::vector<Index> factors_;
  std::vector<double> weights_;
  Rows costs_;
  Tolerance tolerance_;
};

}  // namespace

std::vector<std::string> check_factor(const Potential& potential, const std::vector<Label>& label_counts,
                                      const FactorCheck& options) {
  require(table_size(label_counts) <= most_enumerated, "the scope is too large to enumerate");
  std::vector<std::string> failures;
  for (Index index = 0; index < options.trials; ++index) {
    try {
      RandomTestCase test_case(potential, label_counts, options.factors, Random(options.seed, index));
      test_case.check_declarations();
      test_case.check_messages(Semiring::min);
      test_case.check_messages(Semiring::sum);
      test_case.check_expected_energy();
      test_case.check_oracle();
      test_case.check_cut();
    } catch (const Error& error) {
      failures.push_back(fmt::format("{} factor, seed {}, trial {}: {}", potential.name(), options.seed,
                                     index, error.what()));
    }
  }
  return failures;
}

}  // namespace factorloom::testing
