#include "paths.hpp"

namespace factorloom::assignment {

void PathSearch::match_free_column(Side& rows, int row) {
  const Side& columns = rows.other();
  const Choice best = rows.choose(row, rows.unmatched[row]);
  rows.dual[row] = std::min(best.value, rows.unmatched[row]);
  if (best.value == infinity) rows.dual[row] = rows.unmatched[row] < infinity ? rows.unmatched[row] : 0;
  if (best.value == infinity || best.value > rows.unmatched[row]) return;
  if (columns.partner[best.column] < 0) {
    rows.match(row, best.column);
  } else if (best.second == best.value) {
    const Edges list = rows.get_edges(row);
    for (Index k = 0; k < list.size && rows.partner[row] < 0; ++k) {
      const int column = list.columns[k];
      if (list.costs[k] - columns.dual[column] == best.value && columns.partner[column] < 0) {
        rows.match(row, column);
      }
    }
  }
}

void PathSearch::start(const Side& rows) {
  const Side& columns = rows.other();
  free_columns_.clear();
  for (int column = 0; column < columns.size(); ++column) {
    if (columns.partner[column] < 0) free_columns_.push_back(column);
  }
}

double PathSearch::augment(Side& rows, int root) {
  rows_ = &rows;
  columns_ = &rows.other();
  root_ = root;
  if (std::ssize(distances_) < columns_->size()) {
    distances_.resize(columns_->size(), infinity);
    reached_from_.resize(columns_->size());
    closer_columns_.resize(columns_->size());
  }
  heap_.reserve(columns_->size() + Index{2} * rows.size());

  current_distance_ = 0;
  length_ = infinity;
  search();
  if (length_ < infinity) {
    update_duals();
    rows.augment_path(root, last_row_, last_column_, reached_from_.data());
  }
  for (const int column : reached_) distances_[column] = infinity;
  reached_.clear();
  ready_.clear();
  heap_.clear();
  return length_;
}

void PathSearch::search() {
  visit(root_, 0);
  for (std::size_t next = 0; current_distance_ < length_;) {
    if (next < ready_.size()) {
      visit(columns_->partner[ready_[next++]], current_distance_);
      continue;
    }
    if (heap_.empty() || heap_.top().key >= length_) return;
    const auto [key, node] = heap_.pop();
    if (node < columns_->size()) {
      if (key == distances_[node]) visit(columns_->partner[node], current_distance_ = key);
    } else {
      current_distance_ = key;
      const int event = node - columns_->size();
      relax_unlisted(event / 2, event % 2 == 1);
    }
  }
}

// Rounding can make a reduced cost slightly negative, so no distance is allowed below `now_`.
inline void PathSearch::relax(int row, int column, double distance) {
  distance = std::max(distance, current_distance_);
  if (distance >= std::min(length_, distances_[column])) return;
  if (columns_->partner[column] < 0) {
    length_ = distance;
    last_row_ = row;
    last_column_ = column;
    return;
  }
  if (distances_[column] == infinity) reached_.push_back(column);
  distances_[column] = distance;
  reached_from_[column] = row;
  distance == current_distance_ ? ready_.push_back(column) : heap_.push(column, distance);
}

void PathSearch::visit(int row, double distance) {
  const double base = distance - rows_->dual[row];
  if (base + rows_->unmatched[row] < length_) {
    length_ = std::max(base + rows_->unmatched[row], current_distance_);
    last_row_ = row;
    last_column_ = -1;
  }
  relax_listed(row, base);
  const double unlisted_bound = base + rows_->get_edges(row).unlisted_bound;
  if (unlisted_bound <= current_distance_ && current_distance_ < length_) relax_free(row, base);
  if (unlisted_bound < length_)
    heap_.push(columns_->size() + 2 * row, std::max(unlisted_bound, current_distance_));
}

void PathSearch::relax_listed(int row, double base) {
  const Edges list = rows_->get_edges(row);
  const double* duals = columns_->dual.data();
  for (Index k = 0; k < list.size; ++k) {
    relax(row, list.columns[k], base + (list.costs[k] - duals[list.columns[k]]));
  }
  rows_->counter().count_work(3 * (list.size + 1));
}

// If more columns tie than a candidate list holds, a free one among them avoids a scan of the entire row.
void PathSearch::relax_free(int row, double base) {
  const std::span<const double> costs = rows_->problem().row_costs(row);
  const double* duals = columns_->dual.data();
  Index k = std::ssize(free_columns_) - 1;
  for (; k >= 0 && current_distance_ < length_; --k) {
    const int column = free_columns_[k];
    const double distance = base + (costs[column] - duals[column]);
    if (columns_->partner[column] >= 0) {
      free_columns_[k] = free_columns_.back();
      free_columns_.pop_back();
    } else if (distance < length_) {
      relax(row, column, distance);
    }
  }
  rows_->counter().count_work(0.5 * static_cast<double>(std::ssize(free_columns_) - k));
}

// The search has reached the bound of the row's candidate list. It tries a new list first, then the entire
// row.
void PathSearch::relax_unlisted(int row, bool scans_entire_row) {
  const double base = (row == root_ ? 0 : distances_[rows_->partner[row]]) - rows_->dual[row];
  if (!scans_entire_row) {
    if (row == root_) relax_free(row, base);
    if (current_distance_ >= length_) return;
    rows_->refresh(row);
    relax_listed(row, base);
    const double unlisted_bound = base + rows_->get_edges(row).unlisted_bound;
    if (unlisted_bound < length_)
      heap_.push(columns_->size() + 2 * row + 1, std::max(unlisted_bound, current_distance_));
    return;
  }
  const std::span<const double> costs = rows_->problem().row_costs(row);
  const double* duals = columns_->dual.data();
  const int count =
      find_closer_columns(costs, duals, base, distances_.data(), length_, closer_columns_.data());
  for (int k = 0; k < count; ++k)
    relax(row, closer_columns_[k], base + (costs[closer_columns_[k]] - duals[closer_columns_[k]]));
  rows_->counter().count_work(rows_->get_scan_work() + Index{3} * count);
}

void PathSearch::update_duals() {
  rows_->dual[root_] += length_;
  for (const int column : reached_) {
    const double change = std::max(length_ - distances_[column], 0.0);
    columns_->dual[column] -= change;
    rows_->dual[columns_->partner[column]] += change;
  }
}

}  // namespace factorloom::assignment
