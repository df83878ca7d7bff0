// Exact sums over all assignments, by dynamic programming over subsets of the smaller side, whose members are
// bits. Each member of the larger side, an item, adds at most one bit to a subset.
#include <algorithm>
#include <numeric>

#include "factorloom/assignment/messages.hpp"
#include "factorloom/error.hpp"

namespace factorloom {
namespace assignment {
namespace {

// A weight in the linear domain, which is fast but can underflow.
struct LinearWeight {
  double value = 0;

  static LinearWeight from_energy(double energy) { return {std::exp(-energy)}; }
  double energy() const { return value > 1e-200 ? -std::log(value) : infinity; }
  LinearWeight operator+(LinearWeight other) const { return {value + other.value}; }
  LinearWeight operator*(LinearWeight other) const { return {value * other.value}; }
};

struct LogWeight {
  double value = infinity;

  static LogWeight from_energy(double energy) { return {energy}; }
  double energy() const { return value; }
  LogWeight operator+(LogWeight other) const {
    const bool is_negligible = std::abs(value - other.value) > 40;
    return {is_negligible ? std::min(value, other.value) : combine(Semiring::sum, value, other.value)};
  }
  LogWeight operator*(LogWeight other) const { return {value + other.value}; }
};

// Updates the weights of all subsets of `bits` bits for one more item, which is unmatched or adds a bit.
template <int bits, class Weight>
inline void add_item_unrolled(Weight* sets, const Weight* with_bit, Weight unmatched_weight) {
  if constexpr (bits == 0) {
    *sets = *sets * unmatched_weight;
  } else {
    constexpr int half = 1 << (bits - 1);
    add_item_unrolled<bits - 1>(sets + half, with_bit, unmatched_weight);
    for (int s = 0; s < half; ++s) sets[half + s] = sets[half + s] + sets[s] * with_bit[bits - 1];
    add_item_unrolled<bits - 1>(sets, with_bit, unmatched_weight);
  }
}

template <class Weight>
void add_item(Weight* sets, int bits, const Weight* with_bit, Weight unmatched_weight) {
  if (bits == 4) return add_item_unrolled<4>(sets, with_bit, unmatched_weight);
  if (bits == 0) return add_item_unrolled<0>(sets, with_bit, unmatched_weight);
  const Index half = Index{1} << (bits - 1);
  const Weight weight = with_bit[bits - 1];
  add_item(sets + half, bits - 1, with_bit, unmatched_weight);
  if (weight.value != Weight().value) {
    for (Index s = 0; s < half; ++s) sets[half + s] = sets[half + s] + sets[s] * weight;
  }
  add_item(sets, bits - 1, with_bit, unmatched_weight);
}

template <class Weight>
class SubsetSums {
 public:
  // Weights are scaled by the duals, so that the optimum has weight 1 and no pair has more.
  SubsetSums(const AssignmentProblem& problem, const Assignment& scale, WorkCounter& counter)
      : problem_(problem),
        scale_(scale),
        counter_(counter),
        rows_are_bits_(problem.rows < problem.columns),
        bit_count_(std::min(problem.rows, problem.columns)),
        item_count_(std::max(problem.rows, problem.columns)),
        pairs_(Index{item_count_} * bit_count_),
        unmatched_weights_(item_count_),
        complement_weights_(Index{1} << bit_count_) {
    for (int row = 0; row < problem.rows; ++row) {
      problem.for_each_entry(row, [&](Index entry, int column) {
        pairs_[get_pair_index(row, column)] =
            Weight::from_energy(problem.costs[entry] - scale.column_duals[column] - scale.row_duals[row]);
      });
    }
    for (int item = 0; item < item_count_; ++item)
      unmatched_weights_[item] = get_unmatched_weight(!rows_are_bits_, item);
    complement_weights_[0] = Weight::from_energy(0);
    for (int bit = 0; bit < bit_count_; ++bit) {
      const Index half = Index{1} << bit;
      const Weight missing = get_unmatched_weight(rows_are_bits_, bit);
      for (Index s = 0; s < half; ++s)
        complement_weights_[s] = (complement_weights_[half + s] = complement_weights_[s]) * missing;
    }
  }

  AssignmentMessages compute_messages() {
    pair_sums_.resize(pairs_.size());
    row_sums_.resize(problem_.rows);
    LargeVector<Weight> sets(complement_weights_.size());
    sets[0] = Weight::from_energy(0);
    if (item_count_ > 0) leave_each_out(0, item_count_, sets);

    const double total = std::reduce(scale_.row_duals.begin(), scale_.row_duals.end()) +
                         std::reduce(scale_.column_duals.begin(), scale_.column_duals.end());
    AssignmentMessages result(problem_);
    for (int row = 0; row < problem_.rows; ++row) {
      const double row_offset = total - scale_.row_duals[row];
      result.unmatched[row] = row_offset + row_sums_[row].energy();
      problem_.for_each_entry(row, [&](Index entry, int column) {
        result.entries[entry] =
            row_offset - scale_.column_duals[column] + pair_sums_[get_pair_index(row, column)].energy();
      });
    }
    return result;
  }

 private:
  Index get_pair_index(int row, int column) const {
    return rows_are_bits_ ? Index{column} * bit_count_ + row : Index{row} * bit_count_ + column;
  }
  Weight get_unmatched_weight(bool is_row, int i) const {
    return Weight::from_energy(is_row ? problem_.unmatched_row[i] - scale_.row_duals[i]
                                      : problem_.unmatched_column[i] - scale_.column_duals[i]);
  }

  void add_items(int begin, int end, LargeVector<Weight>& sets) {
    for (int item = begin; item < end && !counter_.must_stop(1.0 * completed_count_ / item_count_); ++item) {
      add_item(sets.data(), bit_count_, pairs_.data() + Index{item} * bit_count_, unmatched_weights_[item]);
      counter_.count_work(std::ssize(sets));
    }
  }

  // `sets` includes all items outside the range, and is overwritten. Bisection needs no division and few
  // copies.
  void leave_each_out(int begin, int end, LargeVector<Weight>& sets) {
    if (counter_.is_stopped()) return;
    if (end - begin == 1) return sum_without_item(begin, sets);
    const int middle = std::midpoint(begin, end);
    {
      LargeVector<Weight> copy = sets;
      add_items(middle, end, copy);
      leave_each_out(begin, middle, copy);
    }
    add_items(begin, middle, sets);
    leave_each_out(middle, end, sets);
  }

  void sum_without_item(int item, LargeVector<Weight>& sets) {
    for (int bit = 0; bit < bit_count_; ++bit)
      pair_sums_[Index{item} * bit_count_ + bit] = sum_without_bit(Index{1} << bit, sets);
    ++completed_count_;
    if (!rows_are_bits_) {
      row_sums_[item] = sum_without_bit(0, sets);
    } else if (item == 0) {
      add_items(0, 1, sets);
      for (int bit = 0; bit < bit_count_; ++bit) row_sums_[bit] = sum_without_bit(Index{1} << bit, sets);
    }
  }

  // Sums over the subsets without the bit `taken`, which counts as matched elsewhere.
  Weight sum_without_bit(Index taken, const LargeVector<Weight>& sets) const {
    const Index run_length = taken > 0 ? taken : std::ssize(sets);
    Weight sum;
    for (Index first = 0; first < std::ssize(sets); first += 2 * run_length) {
      for (Index s = first; s < first + run_length; ++s) sum = sum + sets[s] * complement_weights_[s + taken];
    }
    return sum;
  }

  const AssignmentProblem& problem_;
  const Assignment& scale_;
  WorkCounter& counter_;
  bool rows_are_bits_;
  int bit_count_;
  int item_count_;
  int completed_count_ = 0;
  LargeVector<Weight> pairs_;               // by item, then bit
  LargeVector<Weight> unmatched_weights_;   // by item
  LargeVector<Weight> complement_weights_;  // by subset: the weight of leaving the other bits unmatched
  LargeVector<Weight> pair_sums_;
  LargeVector<Weight> row_sums_;
};

// A sum of zero is correct only if the min-sum message is infinite too.
bool has_underflow(const SolvedProblem& solved, const AssignmentMessages& sums, const Interrupt& interrupt) {
  const auto count_infinite = [](const AssignmentMessages& messages) {
    return std::ranges::count(messages.entries, infinity) + std::ranges::count(messages.unmatched, infinity);
  };
  const Index zero_count = count_infinite(sums);
  if (zero_count == 0) return false;
  const std::optional<AssignmentMessages> minima = min_messages(solved, interrupt);
  return !minima || zero_count != count_infinite(*minima);
}

}  // namespace
}  // namespace assignment

bool can_sum_exactly(int rows, int columns) {
  const auto [bits, items] = std::minmax(rows, columns);
  return bits <= 20 && (Index{items} << bits) <= (Index{1} << 26);
}

std::optional<AssignmentMessages> exact_sum_messages(const SolvedProblem& solved,
                                                     const Interrupt& interrupt) {
  using namespace assignment;
  const AssignmentProblem& problem = solved.problem();
  if (!can_sum_exactly(problem.rows, problem.columns)) {
    throw Refusal(
        fmt::format("exact sums over the assignments of {} rows to {} columns are unsupported; expected k <= "
                    "20 on the smaller side and at most 2^26 / 2^k on the larger",
                    problem.rows, problem.columns));
  }
  WorkCounter counter = interrupt.make_counter();
  std::optional<AssignmentMessages> sums;
  if (solved.optimum().outcome == Assignment::Outcome::optimal)
    sums = SubsetSums<LinearWeight>(problem, solved.optimum(), counter).compute_messages();
  if (!sums || (!counter.is_stopped() && has_underflow(solved, *sums, interrupt))) {
    const Assignment unscaled{.row_duals = std::vector<double>(problem.rows),
                              .column_duals = std::vector<double>(problem.columns)};
    sums = SubsetSums<LogWeight>(problem, unscaled, counter).compute_messages();
  }
  if (counter.is_stopped()) return std::nullopt;
  return sums;
}

}  // namespace factorloom
