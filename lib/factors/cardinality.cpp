#include "factorloom/factors/cardinality.hpp"

#include <algorithm>

#include "binary_view.hpp"
#include "factorloom/error.hpp"
#include "factorloom/kernels/count_distribution.hpp"

namespace factorloom {
namespace {

void compute_parity_messages(const Cardinality& parity, Semiring semiring, const Tile& tile) {
  constexpr Index block = 64;  // lanes per block, so that the rows stay in the cache
  const Index max_lanes = std::min(block, tile.lanes());
  std::vector<double> costs(2 * max_lanes);
  std::vector<double> in(2 * max_lanes * tile.arity());
  std::vector<double> out(in.size());
  for (Index first = 0; first < tile.lanes(); first += block) {
    const Index lanes = std::min(block, tile.lanes() - first);
    for (Index n = 0; n < lanes; ++n) {
      costs[n] = tile.weights[first + n] * parity.cost(0);
      costs[lanes + n] = tile.weights[first + n] * parity.cost(1);
    }
    for (Index p = 0; p < tile.arity(); ++p) {
      for (Index n = 0; n < lanes; ++n) {
        const OffOn energies = read_energies(tile, p, first + n, parity.label(), semiring);
        in[2 * p * lanes + n] = energies.off;
        in[(2 * p + 1) * lanes + n] = energies.on;
      }
    }
    parity_messages(semiring, lanes, costs, std::span(in).first(2 * lanes * tile.arity()), out);
    for (Index p = 0; p < tile.arity(); ++p) {
      for (Index n = 0; n < lanes; ++n) {
        write_row(tile, p, first + n, parity.label(), {out[2 * p * lanes + n], out[(2 * p + 1) * lanes + n]});
      }
    }
  }
}

/// Sets the variables that are on in the best labeling, by evaluating every count.
void choose_by_rank(const Cardinality& factor, double weight, std::span<const OffOn> costs,
                    std::span<Label> best) {
  std::vector<Ranked> order;
  rank_by_difference(costs, order);
  const Index unconstrained_count =
      std::ranges::lower_bound(order, 0.0, {}, &Ranked::difference) - order.begin();
  std::pair best_count(weight * factor.cost(unconstrained_count), unconstrained_count);
  // On each side of `unconstrained_count`, the differences have one sign and cannot cancel.
  double extra = 0;
  for (Index count = unconstrained_count + 1; count <= std::ssize(order); ++count) {
    extra += order[count - 1].difference;
    best_count = std::min(best_count, {weight * factor.cost(count) + extra, count});
  }
  extra = 0;
  for (Index count = unconstrained_count - 1; count >= 0; --count) {
    extra -= order[count].difference;
    best_count = std::min(best_count, {weight * factor.cost(count) + extra, count});
  }
  for (Index r = 0; r < best_count.second; ++r) best[order[r].position] = factor.label();
}

/// Gives each variable its better state, and flips the one of minimum margin if that lowers the total energy.
void choose_parity(const Cardinality& parity, double weight, std::span<const OffOn> costs,
                   std::span<Label> best) {
  Index count = 0;
  Ranked min_margin{infinity, -1};
  for (Index p = 0; p < std::ssize(costs); ++p) {
    count += costs[p].difference() < 0;
    min_margin = std::min(min_margin, {std::abs(costs[p].difference()), p});
  }
  const bool change = min_margin.difference + weight * parity.cost(count + 1) < weight * parity.cost(count);
  for (Index p = 0; p < std::ssize(costs); ++p) {
    if ((costs[p].difference() < 0) != (change && p == min_margin.position)) best[p] = parity.label();
  }
}

/// Returns the breakpoints of finite `costs` with both ends, or none unless they are concave up to rounding.
std::vector<Index> find_breakpoints(std::span<const double> costs) {
  const auto [low, high] = std::ranges::minmax(costs);
  const double tolerance = 4 * std::numeric_limits<double>::epsilon() * std::max(-low, high);
  const auto above_chord = [&](Index a, Index c, Index b) {
    return costs[c] - costs[a] - (costs[b] - costs[a]) * (c - a) / (b - a);
  };
  std::vector<Index> breakpoints;
  for (Index c = 0; c < std::ssize(costs); ++c) {
    while (breakpoints.size() > 1 && above_chord(breakpoints.end()[-2], breakpoints.back(), c) <= tolerance)
      breakpoints.pop_back();
    breakpoints.push_back(c);
  }
  for (Index i = 1; i < std::ssize(breakpoints); ++i) {
    for (Index c = breakpoints[i - 1] + 1; c < breakpoints[i]; ++c) {
      if (std::abs(above_chord(breakpoints[i - 1], c, breakpoints[i])) > 4 * tolerance) return {};
    }
  }
  return breakpoints;
}

/// Encodes the limit of concave costs in which only the two uniform labelings are allowed.
bool encode_all_equal(std::span<const double> costs, CutTerms& terms) {
  const int arity = static_cast<int>(costs.size()) - 1;
  if (costs[0] == infinity || costs[arity] == infinity || std::ranges::count(costs, infinity) != arity - 1)
    return false;
  terms.constant = costs[0];
  terms.cost_of_one.resize(arity);
  terms.cost_of_one[0] = costs[arity] - costs[0];
  for (int p = 0; p < arity; ++p) terms.edges.push_back({p, (p + 1) % arity, infinity});
  return true;
}

}  // namespace

Cardinality::Cardinality(Kind kind, Label label, double violation_cost)
    : kind_(kind), label_(label), violation_cost_(violation_cost), may_forbid_(violation_cost == infinity) {
  require(label >= 0, "cardinality factor: label = {}; expected a nonnegative integer", label);
  require(violation_cost > -infinity,
          "cardinality factor: violation_cost = {}; expected a finite number or infinity", violation_cost);
}

Cardinality cardinality(std::vector<double> costs, Label label) {
  require(!costs.empty(), "cardinality factor: costs is empty; expected one cost for each count");
  require_energies(Array::borrow(costs), "the cardinality costs");
  Cardinality result(Cardinality::Kind::table, label, 0);
  result.may_forbid_ = std::ranges::max(costs) == infinity;
  result.costs_ = std::move(costs);
  return result;
}

Cardinality count_between(Index at_least, Index at_most, Label label, double violation_cost) {
  require(at_least >= 0 && at_least <= at_most,
          "count_between: at_least = {} and at_most = {}; expected 0 <= at_least <= at_most", at_least,
          at_most);
  Cardinality result(Cardinality::Kind::range, label, violation_cost);
  result.at_least_ = at_least;
  result.at_most_ = at_most;
  return result;
}

Cardinality parity(bool odd, Label label, double violation_cost) {
  Cardinality result(Cardinality::Kind::parity, label, violation_cost);
  result.odd_ = odd;
  return result;
}

double Cardinality::cost(Index count) const {
  if (kind_ == Kind::table) return costs_[count];
  const bool is_satisfied =
      kind_ == Kind::range ? count >= at_least_ && count <= at_most_ : (count % 2 == 1) == odd_;
  return is_satisfied ? 0 : violation_cost_;
}

std::vector<double> Cardinality::weighted_costs(double weight, Index arity) const {
  std::vector<double> result(arity + 1);
  for (Index count = 0; count <= arity; ++count) result[count] = weighted(weight, cost(count));
  return result;
}

std::string Cardinality::name() const {
  return kind_ == Kind::table ? "cardinality" : kind_ == Kind::range ? "count range" : "parity";
}

double Cardinality::energy(Index /*factor*/, Labels labels) const {
  return cost(std::ranges::count(labels, label_));
}

void Cardinality::validate(const Model& model, const Scopes& scopes) const {
  require_label(model, scopes, label_, name());
  if (kind_ != Kind::table) return;
  scopes.for_each_representative([&](Index, Scope scope) {
    require(costs_.size() == scope.size() + 1, "a cardinality factor on {} variables needs {} costs, not {}",
            scope.size(), scope.size() + 1, costs_.size());
  });
}

void Cardinality::messages(Semiring semiring, const Tile& tile) const {
  if (kind_ == Kind::parity) return compute_parity_messages(*this, semiring, tile);
  const auto is_requested = [](const double* row) { return row != nullptr; };
  const bool is_single_output = std::ranges::count_if(tile.out, is_requested) == 1;
  const Index first = std::ranges::find_if(tile.out, is_requested) - tile.out.begin();
  compute_binary_messages(tile, label_, semiring, [&](double weight, auto in, auto out) {
    const std::vector<double> costs = weighted_costs(weight, tile.arity());
    if (!is_single_output) return count_messages(semiring, costs, in, out);
    out[first] = count_message(semiring, costs, in, first);
  });
}

void Cardinality::expected_energy(const Tile& tile) const {
  const Index size = tile.arity();
  if (size == 0) return;
  std::vector<double> finite_costs(size + 1);
  std::vector<Index> forbidden_below(size + 2);
  for (Index count = 0; count <= size; ++count) {
    finite_costs[count] = cost(count) == infinity ? 0 : cost(count);
    forbidden_below[count + 1] = forbidden_below[count] + (cost(count) == infinity);
  }
  std::vector<double> if_off(size);
  std::vector<double> if_on(size);
  for (Index lane = 0; lane < tile.lanes(); ++lane) {
    const std::vector<OffOn> in = read_probabilities(tile, lane, label_);
    const CountDistribution counts(in);
    counts.expect_without_each(std::span(finite_costs).first(size), if_off);
    counts.expect_without_each(std::span(finite_costs).last(size), if_on);
    // Every count in [min_count, max_count] has a positive probability.
    const Index min_count = std::ranges::count(in, 0.0, &OffOn::off);
    const Index max_count = size - std::ranges::count(in, 0.0, &OffOn::on);
    for (Index p = 0; p < size; ++p) {
      const auto expected = [&](Index state, double finite_expectation) {
        const Index low = min_count - (in[p].off == 0) + state;
        const Index high = max_count - (in[p].on != 0) + state;
        return forbidden_below[high + 1] > forbidden_below[low] ? infinity
                                                                : tile.weights[lane] * finite_expectation;
      };
      write_row(tile, p, lane, label_, {expected(0, if_off[p]), expected(1, if_on[p])});
    }
  }
}

double Cardinality::minimise(const CostedFactor& problem, std::span<Label> best) const {
  const Buffer<OffOn> costs = read_costs(problem, label_, best);
  (kind_ == Kind::parity ? choose_parity : choose_by_rank)(*this, problem.weight, costs, best);
  return compute_costed_energy(*this, problem, best);
}

// A concave function is linear plus, for each breakpoint c, a multiple of min(count, c). That is the minimum
// over one auxiliary node z of c * z + (1 - z) * count (Kohli, Ladicky and Torr, 2009).
bool Cardinality::encode_cut(Index /*factor*/, double weight, Index arity, CutTerms& terms) const {
  if (arity == 0) return false;
  std::vector<double> count_costs = weighted_costs(weight, arity);
  if (label_ == 0) std::ranges::reverse(count_costs);
  if (std::ranges::max(count_costs) == infinity) return encode_all_equal(count_costs, terms);
  const std::vector<Index> breakpoints = find_breakpoints(count_costs);
  const Index pieces = std::ssize(breakpoints) - 1;
  if (pieces < 1 || (pieces - 1) * arity > max_cut_edges) return false;

  const auto slope = [&](Index i) {
    return (count_costs[breakpoints[i + 1]] - count_costs[breakpoints[i]]) /
           (breakpoints[i + 1] - breakpoints[i]);
  };
  terms.constant = count_costs[0];
  terms.cost_of_one.assign(arity, slope(pieces - 1));
  for (Index i = 1; i < pieces; ++i) {
    const double slope_change = std::max(0.0, slope(i - 1) - slope(i));
    const auto node = static_cast<int>(terms.cost_of_one.size());
    terms.cost_of_one.push_back(slope_change * breakpoints[i]);
    for (int p = 0; p < arity; ++p) terms.edges.push_back({node, p, slope_change});
  }
  return true;
}

}  // namespace factorloom
