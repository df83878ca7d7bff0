// A submodular function of three binary variables as a cut with one more node (Kolmogorov and Zabih, 2004).
#include <algorithm>
#include <bit>

#include "quadratic.hpp"

namespace factorloom::cuts {
namespace {

constexpr double rounding = 8 * std::numeric_limits<double>::epsilon();

// An unevaluated sum of two doubles. The doubled precision preserves small entries in differences of large
// ones.
struct DoubleDouble {
  double high = 0;
  double low = 0;

  static DoubleDouble sum(double a, double b) {
    const double high = a + b;
    const double from_b = high - a;
    return {high, (a - (high - from_b)) + (b - from_b)};
  }
  DoubleDouble operator+(const DoubleDouble& other) const {
    const DoubleDouble highs = sum(high, other.high);
    return sum(highs.high, highs.low + (low + other.low));
  }
  DoubleDouble operator-() const { return {-high, -low}; }
  DoubleDouble operator-(const DoubleDouble& other) const { return *this + -other; }
  bool operator<(const DoubleDouble& other) const {
    return high != other.high ? high < other.high : low < other.low;
  }
};

// Bit i of an index is the value of literal i.
using TripleTable = std::array<double, 8>;
using DoubleDoubleTable = std::array<DoubleDouble, 8>;
using Literals = std::array<Literal, 3>;

template <class Entries>
void negate(unsigned which, Entries& table, Literals& literals) {
  const Entries before = table;
  for (unsigned x = 0; x < 8; ++x) table[x] = before[x ^ which];
  for (int i = 0; i < 3; ++i) literals[i] ^= static_cast<Literal>(which >> i & 1);
}

bool is_submodular(const TripleTable& f) {
  for (unsigned x = 1; x < 7; ++x) {
    for (unsigned y = 1; y < x; ++y) {
      const double tolerance = rounding * std::max({std::abs(f[x]), std::abs(f[y]), std::abs(f[x & y])});
      if (f[x & y] + f[x | y] == infinity ? f[x] + f[y] < infinity
                                          : f[x & y] + f[x | y] > f[x] + f[y] + tolerance) {
        return false;
      }
    }
  }
  return true;
}

// The allowed labelings are closed under "and" and "or", so forced values and implications describe them.
// Adds those, and returns a finite submodular function that agrees with f on them: f at the nearest allowed
// labeling above, plus a penalty for each step there.
DoubleDoubleTable add_constraints(Quadratic& function, const Literals& literals, const TripleTable& f) {
  unsigned in_all = 7;
  unsigned in_some = 0;
  unsigned implied[3] = {7, 7, 7};
  double penalty = 0;
  for (unsigned x = 0; x < 8; ++x) {
    if (f[x] == infinity) continue;
    in_all &= x;
    in_some |= x;
    for (int i = 0; i < 3; ++i) implied[i] &= (x >> i & 1) != 0 ? x : 7;
    penalty = std::max(penalty, 2 * std::abs(f[x]));
  }
  const unsigned free = in_some & ~in_all;
  for (int i = 0; i < 3; ++i) {
    if ((free >> i & 1) == 0) function.add(literals[i] ^ static_cast<Literal>(in_all >> i & 1), infinity);
    for (int j = 0; j < 3; ++j) {
      if ((free >> i & (free & implied[i]) >> j & 1) != 0)
        function.add_edge(literals[j], literals[i], infinity);
    }
  }
  DoubleDoubleTable extended;
  for (unsigned x = 0; x < 8; ++x) {
    const unsigned values = (x & free) | in_all;
    unsigned above = values;
    for (int i = 0; i < 3; ++i) above |= (values >> i & 1) != 0 ? implied[i] : 0;
    extended[x] = DoubleDouble::sum(f[above], penalty * std::popcount(above ^ values));
  }
  return extended;
}

// Three nodes for the literals, and one for their product.
struct Gadget {
  DoubleDouble supply[4];  // the cost of the value 1
  DoubleDouble capacity[4][4];

  bool augment(std::span<const int> path) {
    DoubleDouble flow = std::min(supply[path.front()], -supply[path.back()]);
    for (std::size_t i = 1; i < path.size(); ++i) flow = std::min(flow, capacity[path[i - 1]][path[i]]);
    if (!(flow.high > 0)) return false;
    supply[path.front()] = supply[path.front()] - flow;
    supply[path.back()] = supply[path.back()] + flow;
    for (std::size_t i = 1; i < path.size(); ++i) {
      capacity[path[i - 1]][path[i]] = capacity[path[i - 1]][path[i]] - flow;
      capacity[path[i]][path[i - 1]] = capacity[path[i]][path[i - 1]] + flow;
    }
    return true;
  }

  // After a maximum flow, the function is its minimum plus non-negative terms. Each can then be rounded
  // separately, because none exceeds a table entry that it contributes to.
  void saturate() {
    for (std::size_t length = 2; length <= 4;) {
      bool moved = false;
      std::array path = {0, 1, 2, 3};
      do {
        moved |= supply[path[0]].high > 0 && augment(std::span(path).first(length));
      } while (std::ranges::next_permutation(path).found);
      length = moved ? 2 : length + 1;
    }
  }
};

DoubleDouble get_cubic_coefficient(const DoubleDoubleTable& f) {
  return (f[7] - f[6] - f[5] + f[4]) - (f[3] - f[2] - f[1] + f[0]);
}

// Returns the threshold below which a coefficient is rounding noise, which must not constrain the flips.
double estimate_noise(const TripleTable& f) {
  double min_entry = infinity;
  double max_entry = 0;
  for (const double energy : f) {
    if (energy == 0 || energy == infinity) continue;
    min_entry = std::min(min_entry, std::abs(energy));
    max_entry = std::max(max_entry, std::abs(energy));
  }
  return std::min(1e-11 * min_entry, rounding * max_entry);
}

// No coefficient is positive, up to rounding. Omitted coefficients are added to `rounding_error`.
Gadget make_gadget(const DoubleDoubleTable& f, double noise, double& rounding_error) {
  const auto keep_significant = [&](const DoubleDouble& coefficient) {
    if (coefficient.high < -noise) return coefficient;
    rounding_error += std::abs(coefficient.high);
    return DoubleDouble{};
  };
  Gadget gadget;
  gadget.supply[3] = keep_significant(get_cubic_coefficient(f));
  for (int i = 0; i < 3; ++i) {
    gadget.supply[i] = f[1 << i] - f[0];
    gadget.capacity[i][3] = -gadget.supply[3];
    for (int j = 0; j < i; ++j) {
      gadget.capacity[j][i] = -keep_significant(f[1 << i | 1 << j] - f[1 << i] - f[1 << j] + f[0]);
      gadget.supply[i] = gadget.supply[i] - gadget.capacity[j][i];
    }
  }
  return gadget;
}

}  // namespace

bool add_submodular_triple(Quadratic& function, Literals literals, std::span<const double> table) {
  TripleTable f;
  std::ranges::copy(table, f.begin());
  std::ranges::reverse(literals);
  // Negating all three changes nothing, so these steps visit every case.
  for (const unsigned which : {1, 2, 1}) {
    if (!is_submodular(f)) negate(which, f, literals);
  }
  if (!is_submodular(f)) return false;
  const double minimum = std::ranges::min(f);
  function.constant += minimum;
  if (minimum == infinity) return true;

  DoubleDoubleTable finite = add_constraints(function, literals, f);
  if (get_cubic_coefficient(finite).high > 0) negate(7, finite, literals);
  Gadget gadget = make_gadget(finite, estimate_noise(f), function.rounding_error);
  const Literal nodes[4] = {literals[0], literals[1], literals[2],
                            gadget.supply[3].high < 0 ? function.add_node() : never};
  gadget.saturate();
  for (int i = 0; i < 4; ++i) {
    const double supply = gadget.supply[i].high;
    function.add(supply > 0 ? nodes[i] : nodes[i] ^ 1, std::abs(supply));
    for (int j = 0; j < i; ++j)
      function.add_edge(nodes[j], nodes[i], gadget.capacity[j][i].high, gadget.capacity[i][j].high);
  }
  return true;
}

}  // namespace factorloom::cuts
