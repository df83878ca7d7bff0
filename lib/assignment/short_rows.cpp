#include "short_rows.hpp"

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "short_rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "factorloom/kernels/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {
namespace {

using assignment::max_short_row_length;
using assignment::Side;

constexpr int word_bits = 64;
static_assert(max_short_row_length % word_bits == 0);

class ShortRows {
 public:
  explicit ShortRows(Side& rows)
      : rows_(rows), columns_(rows.other()), width_((columns_.size() + lanes() - 1) / lanes() * lanes()) {
    thread_local Buffer<double> padded;
    costs_ = padded.at_least(Index{rows.size()} * width_);
    for (int row = 0; row < rows.size(); ++row) {
      hn::Store(hn::Zero(Tag()), Tag(), costs_ + (row + 1) * width_ - lanes());
      std::ranges::copy(rows.problem().row_costs(row), costs_ + row * width_);
    }
    std::fill(std::ranges::copy(columns_.dual, duals_).out, duals_ + width_, -infinity);
  }

  bool solve() {
    for (int root = 0; root < rows_.size(); ++root) {
      if (!augment(root)) return false;
    }
    std::copy_n(duals_, columns_.size(), columns_.dual.begin());
    return true;
  }

 private:
  using Tag = hn::CappedTag<double, 8>;
  struct Nearest {
    double distance;
    int column;
  };

  static int lanes() { return static_cast<int>(hn::Lanes(Tag())); }

  // Closes the column that led to this row, relaxes the others, and finds the nearest, preferring a free one.
  template <bool is_root>
  HWY_INLINE Nearest visit(int row, double base, int closed) {
    const Tag d;
    auto min_distance = infinite(d);
    for (int j = 0; j < width_; j += lanes()) {
      const auto closes = hn::Eq(hn::Iota(d, j), hn::Set(d, closed));
      const auto dual = is_root ? hn::Load(d, duals_ + j)
                                : hn::IfThenElse(closes, hn::Neg(infinite(d)), hn::Load(d, open_duals_ + j));
      const auto previous =
          is_root ? infinite(d) : hn::IfThenElse(closes, infinite(d), hn::Load(d, distances_ + j));
      const auto candidate = hn::Add(hn::Set(d, base), hn::Sub(hn::Load(d, costs_ + row * width_ + j), dual));
      const auto predecessor = is_root ? hn::Set(d, row)
                                       : hn::IfThenElse(hn::Lt(candidate, previous), hn::Set(d, row),
                                                        hn::Load(d, reached_from_ + j));
      const auto distance = hn::Min(candidate, previous);
      hn::Store(dual, d, open_duals_ + j);
      hn::Store(predecessor, d, reached_from_ + j);
      hn::Store(distance, d, distances_ + j);
      min_distance = hn::Min(min_distance, distance);
    }
    min_distance = hn::MinOfLanes(d, min_distance);
    int nearest = 2 * max_short_row_length;  // matched columns are offset by `max_short_row_length`
    for (int first = 0; first < width_; first += word_bits) {
      std::uint64_t ties = 0;
      for (int j = std::min(first + word_bits, width_) - lanes(); j >= first; j -= lanes()) {
        std::uint8_t bits[8] = {};
        hn::StoreMaskBits(d, hn::Eq(hn::Load(d, distances_ + j), min_distance), bits);
        ties = ties << lanes() | bits[0];
      }
      const std::uint64_t free_ties = ties & ~matched_bits_[first / word_bits];
      const int position = first + std::countr_zero(free_ties != 0 ? free_ties : ties);
      nearest = std::min(nearest, position + max_short_row_length * ((free_ties == 0) + (ties == 0)));
    }
    return {hn::GetLane(min_distance), nearest & (max_short_row_length - 1)};
  }

  bool augment(int root) {
    int closed_count = 0;
    int last_row = root;  // the row that is cheapest to leave unmatched
    double length = rows_.unmatched[root];
    Nearest next = visit<true>(root, 0, -1);
    while (next.distance < length && columns_.partner[next.column] >= 0) {
      closed_[closed_count++] = next;
      const int row = columns_.partner[next.column];
      const double base = next.distance - rows_.dual[row];
      if (base + rows_.unmatched[row] < length) {
        length = base + rows_.unmatched[row];
        last_row = row;
      }
      next = visit<false>(row, base, next.column);
    }
    int column = -1;
    if (next.distance < length) {
      length = next.distance;
      column = next.column;
      last_row = static_cast<int>(reached_from_[column]);
      matched_bits_[column / word_bits] |= std::uint64_t{1} << (column % word_bits);
    }
    if (length == infinity) return false;

    rows_.dual[root] = length;
    for (int k = 0; k < closed_count; ++k) {
      const double change = std::max(length - closed_[k].distance, 0.0);
      duals_[closed_[k].column] -= change;
      rows_.dual[columns_.partner[closed_[k].column]] += change;
    }
    rows_.augment_path(root, last_row, column, reached_from_);
    return true;
  }

  Side& rows_;
  Side& columns_;
  int width_;
  double* costs_ = nullptr;
  std::uint64_t matched_bits_[max_short_row_length / word_bits] = {};
  Nearest closed_[max_short_row_length];
  HWY_ALIGN double duals_[max_short_row_length];
  HWY_ALIGN double open_duals_[max_short_row_length];  // minus infinity for closed columns, and for padding
  HWY_ALIGN double distances_[max_short_row_length];   // infinite for those
  HWY_ALIGN double reached_from_[max_short_row_length];
};

bool augment_short_rows(Side& rows) { return ShortRows(rows).solve(); }

}  // namespace
}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace factorloom {

HWY_EXPORT(augment_short_rows);

bool assignment::augment_short_rows(Side& rows) { return HWY_DYNAMIC_DISPATCH(augment_short_rows)(rows); }

}  // namespace factorloom
#endif
