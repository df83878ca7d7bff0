#include "side.hpp"

#include <numeric>

#include "factorloom/kernels/parallel.hpp"
#include "factorloom/kernels/random.hpp"

namespace factorloom::assignment {

void Side::reset(int count, const UnmatchedCosts& unmatched_costs, WorkCounter& counter) {
  partner.assign(count, -1);
  dual.assign(count, -infinity);
  unmatched.resize(count);
  for (int i = 0; i < count; ++i) unmatched[i] = unmatched_costs[i];
  problem_ = nullptr;
  has_candidate_lists_ = false;
  counter_ = &counter;
}

void Side::attach(const AssignmentProblem& problem, Side& other) {
  problem_ = &problem;
  other_ = &other;
  has_candidate_lists_ = problem.is_dense() && problem.columns > max_short_row_length;
  if (has_candidate_lists_) {
    lists_.assign(size(), {});
    listed_columns_.at_least(Index{size()} * max_candidate_count + 1);
    listed_costs_.at_least(Index{size()} * max_candidate_count + 1);
  } else if (problem.is_dense()) {
    int* columns = listed_columns_.at_least(max_short_row_length);
    std::iota(columns, columns + problem.columns, 0);
    if (problem.stride == problem.columns) return require_costs(problem.costs.first(size() * problem.stride));
    for (int row = 0; row < size(); ++row) require_costs(problem_->row_costs(row));
  }
}

void Side::find_active(std::vector<int>& rows) const {
  rows.clear();
  for (int row = 0; row < size(); ++row) {
    if (is_active(row)) rows.push_back(row);
  }
}

void Side::rescan(int row, Index seed) {
  const Index first = Index{row} * max_candidate_count;
  lists_[row] = make_candidate_list(problem_->row_costs(row), other_->dual.data(), Random(seed).next(),
                                    &listed_columns_[first], &listed_costs_[first]);
}

void Side::refresh(int row) {
  rescan(row, static_cast<Index>(counter_->work_done()));
  counter_->count_work(get_scan_work());
}

void Side::refresh_all() {
  if (!has_candidate_lists_) return;
  parallel_for(size(), 1 + entries_per_task / problem_->columns, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) rescan(static_cast<int>(row), row);
  });
  counter_->count_work(size() * get_scan_work());
}

void Side::lower_unlisted_bounds(double increase) {
  if (!has_candidate_lists_) return;
  for (CandidateList& list : lists_) list.unlisted_bound -= list.unlisted_bound < infinity ? increase : 0;
}

}  // namespace factorloom::assignment
