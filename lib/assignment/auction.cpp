#include "auction.hpp"

#include <algorithm>

#include "ties.hpp"

namespace factorloom::assignment {
namespace {

constexpr double epsilon_factor = 4;
constexpr double min_epsilon_in_quanta = 0x1p-4;
constexpr double max_increment = 64;     // in epsilons, so that very large costs do not inflate the duals
constexpr Index bids_before_growth = 4;  // per row, as is the next
constexpr Index bids_before_stall = 100;

// Invariant: the duals of a pair sum to at most its cost plus epsilon, and to exactly its cost if it is
// matched.
class Auction {
 public:
  Auction(Side& rows, double step, const std::function<void()>& attach_columns)
      : rows_(rows),
        columns_(rows.other()),
        attach_columns_(attach_columns),
        epsilon_(std::exp2(std::floor(std::log2(step)))),
        max_active_count_(2 + rows.size() / 500) {}

  void run() {
    for (bool is_first_phase = true; !rows_.counter().is_stopped(); is_first_phase = false) {
      run_phase(rows_, is_first_phase);
      const Index active_row_count = std::ssize(active_rows_);
      columns_.find_active(active_rows_);
      if (std::ssize(active_rows_) > active_row_count + max_active_count_) {
        attach_columns_();
        columns_.refresh_all();
        run_phase(columns_, false);
        rows_.refresh_all();
      }
      if (!start_next_phase()) break;
    }
    if (rows_.counter().is_stopped()) return;
    if (const double quantum = find_matched_quantum(rows_); quantum > 0) round_duals(rows_, quantum);
    measure_slack();
    unmatch_above(0);
  }

 private:
  // Returns the row that must bid next, or -1.
  int place_bid(Side& rows, int row) {
    Side& columns = rows.other();
    const double unmatched = rows.unmatched[row];
    const Choice best = rows.choose(row, unmatched);
    if (best.column < 0 || best.value + epsilon_ > unmatched) {
      if (unmatched < infinity) rows.dual[row] = unmatched;
      return -1;
    }
    // A bid that only closes the gap to the second choice keeps the duals exactly feasible.
    const double gap = std::min(best.second, unmatched) - best.value;
    const double increment =
        std::min(unmatched - best.value, std::clamp(gap, epsilon_, max_increment * epsilon_));
    max_cost_ = std::max(max_cost_, best.value + columns.dual[best.column]);
    min_cost_ = std::min(min_cost_, best.value + columns.dual[best.column]);
    rows.dual[row] = std::min(best.value + increment, unmatched);
    columns.dual[best.column] -= increment;
    const int displaced = rows.match(row, best.column);
    return displaced >= 0 && rows.is_active(displaced) ? displaced : -1;
  }

  // The last few active rows would take most of the bids, so they are left to the path search. In the first
  // phase, a large bid count shows that the initial epsilon was too small.
  void run_phase(Side& rows, bool may_grow) {
    rows.find_active(active_rows_);
    Index bid_count = 0;
    while (std::ssize(active_rows_) > max_active_count_ &&
           !rows.counter().must_stop(1 - 1.0 * std::ssize(active_rows_) / rows.size())) {
      bid_count += std::ssize(active_rows_);
      std::size_t kept_count = 0;
      for (const int row : active_rows_) {
        const int displaced = place_bid(rows, row);
        if (displaced >= 0) active_rows_[kept_count++] = displaced;
      }
      active_rows_.resize(kept_count);
      if (may_grow && bid_count > bids_before_growth * rows.size() && epsilon_ < max_cost_ - min_cost_) {
        epsilon_ *= epsilon_factor;
        bid_count = 0;
      }
      if (bid_count > bids_before_stall * rows.size())
        max_active_count_ = std::max<Index>(max_active_count_, kept_count + kept_count / 4);
    }
  }

  // Computes how far each row's dual exceeds its best value, beyond rounding. Returns the count of such rows.
  Index measure_slack() {
    slack_.resize(rows_.size());
    for (int row = 0; row < rows_.size(); ++row) slack_[row] = get_dual_magnitude(row);
    std::nth_element(slack_.begin(), slack_.begin() + rows_.size() / 2, slack_.end());
    noise_ = relative_noise * slack_[rows_.size() / 2];
    for (int row = 0; row < rows_.size(); ++row) {
      const double upper_bound = std::min(rows_.dual[row], rows_.unmatched[row]);
      const double slack = rows_.dual[row] - std::min(rows_.choose(row, upper_bound).value, upper_bound);
      slack_[row] = slack > 2 * noise_ + relative_noise * get_dual_magnitude(row) ? slack : 0;
    }
    return rows_.size() - std::ranges::count(slack_, 0.0);
  }

  double get_dual_magnitude(int row) const {
    return std::abs(rows_.dual[row]) +
           (rows_.partner[row] < 0 ? 0 : std::abs(columns_.dual[rows_.partner[row]]));
  }

  void unmatch_above(double slack) {
    for (int row = 0; row < rows_.size(); ++row) {
      if (slack_[row] <= slack) continue;
      if (rows_.partner[row] >= 0) rows_.unmatch(row);
      rows_.dual[row] -= slack_[row];
    }
  }

  bool start_next_phase() {
    if (epsilon_ <= min_epsilon_in_quanta && epsilon_ <= min_epsilon_in_quanta * find_matched_quantum(rows_))
      return false;
    Index slack_count = measure_slack();
    if (slack_count > rows_.size() / 10 && has_frequent_ties(rows_, slack_)) {
      align_duals(rows_, 2 * noise_);
      slack_count = measure_slack();
    }
    if (slack_count <= max_active_count_ + rows_.size() / 50 || epsilon_ <= noise_) return false;
    epsilon_ /= epsilon_factor;
    unmatch_above(epsilon_);
    return true;
  }

  Side& rows_;
  Side& columns_;
  const std::function<void()>& attach_columns_;
  double epsilon_;              // a power of two, so that sums with quantized costs are exact
  Index max_active_count_;      // the number of rows that may stay active after a phase
  double min_cost_ = infinity;  // of the pairs that received bids
  double max_cost_ = -infinity;
  double noise_ = 0;  // the rounding error of a typical dual
  std::vector<int> active_rows_;
  std::vector<double> slack_;
};

}  // namespace

void run_auction(Side& rows, double step, const std::function<void()>& attach_columns) {
  Auction(rows, step, attach_columns).run();
}

}  // namespace factorloom::assignment
