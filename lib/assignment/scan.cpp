#include "scan.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/kernels/extremes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "scan.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "factorloom/kernels/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {
namespace {

using Tag = hn::CappedTag<double, assignment::max_candidate_count / 4>;
using Vector = hn::Vec<Tag>;

// Tracks the two smallest values of each lane and the index of the smallest, without branches.
HWY_INLINE void update_minima(Vector value, Vector index, Vector& minima, Vector& second, Vector& argmin) {
  second = hn::Min(second, hn::Max(minima, value));
  argmin = hn::IfThenElse(hn::Lt(value, minima), index, argmin);
  minima = hn::Min(minima, value);
}

// Appends the minimum of each lane, if it does not exceed the second-smallest value of any lane.
HWY_INLINE void append_lane_minima(Vector minima, Vector argmin, int offset, int* columns,
                                   assignment::CandidateList& list) {
  const Tag d;
  HWY_ALIGN double indices[assignment::max_candidate_count / 4];
  const auto kept = hn::And(hn::Le(minima, hn::Set(d, list.unlisted_bound)), hn::Lt(minima, infinite(d)));
  hn::Store(hn::Add(argmin, hn::Iota(d, offset)), d, indices);
  std::uint8_t bits[8] = {};
  hn::StoreMaskBits(d, kept, bits);
  for (std::size_t lane = 0; lane < hn::Lanes(d); ++lane) {
    columns[list.size] = static_cast<int>(indices[lane]);
    list.size += (bits[0] >> lane) & 1;
  }
}

assignment::CandidateList make_candidate_list(std::span<const double> costs, const double* duals,
                                              unsigned rotation, int* listed_columns, double* listed_costs) {
  const Tag d;
  const int lanes = static_cast<int>(hn::Lanes(d));
  const int block = 4 * lanes;
  const int size = static_cast<int>(costs.size());
  const int block_end = size - size % block;
  const Vector infinite_value = infinite(d);
  Vector min0 = infinite_value, min1 = infinite_value, min2 = infinite_value, min3 = infinite_value,
         second0 = infinite_value, second1 = infinite_value;
  Vector argmin0 = hn::Zero(d), argmin1 = argmin0, argmin2 = argmin0, argmin3 = argmin0;
  auto valid = hn::Eq(infinite_value, infinite_value);

  const auto value = [&](int j) FACTORLOOM_VECTOR_LAMBDA {
    const Vector cost = hn::LoadU(d, costs.data() + j);
    valid = hn::And(valid, hn::Ge(cost, hn::Set(d, assignment::min_cost)));
    return hn::Sub(cost, hn::LoadU(d, duals + j));
  };
  const auto scan_block = [&](int j, const auto& value_at) FACTORLOOM_VECTOR_LAMBDA {
    const Vector index = hn::Set(d, j);
    update_minima(value_at(j), index, min0, second0, argmin0);
    update_minima(value_at(j + lanes), index, min1, second1, argmin1);
    update_minima(value_at(j + 2 * lanes), index, min2, second0, argmin2);
    update_minima(value_at(j + 3 * lanes), index, min3, second1, argmin3);
  };
  // The last block overlaps the one before it.
  const auto value_in_tail = [&](int j) FACTORLOOM_VECTOR_LAMBDA {
    return hn::IfThenElse(hn::Lt(hn::Iota(d, j), hn::Set(d, block_end)), infinite_value, value(j));
  };
  const int start = static_cast<int>((std::uint64_t{rotation} * size) >> 32) / block * block;
  for (int j = start; j < block_end; j += block) scan_block(j, value);
  if (block_end < size) scan_block(size - block, value_in_tail);
  for (int j = 0; j < start; j += block) scan_block(j, value);
  if (!hn::AllTrue(d, valid)) assignment::require_costs(costs);

  assignment::CandidateList list{.unlisted_bound = hn::GetLane(hn::MinOfLanes(d, hn::Min(second0, second1)))};
  append_lane_minima(min0, argmin0, 0, listed_columns, list);
  append_lane_minima(min1, argmin1, lanes, listed_columns, list);
  append_lane_minima(min2, argmin2, 2 * lanes, listed_columns, list);
  append_lane_minima(min3, argmin3, 3 * lanes, listed_columns, list);
  for (int k = 0; k < list.size; ++k) listed_costs[k] = costs[listed_columns[k]];
  return list;
}

int find_closer_columns(std::span<const double> costs, const double* duals, double base,
                        const double* distances, double limit, int* columns) {
  int count = 0;
  for_each_vector<double>(std::ssize(costs), [&](auto d, Index j) FACTORLOOM_VECTOR_LAMBDA {
    const auto value = hn::Sub(hn::LoadU(d, costs.data() + j), hn::LoadU(d, duals + j));
    const auto closer =
        hn::Lt(hn::Add(hn::Set(d, base), value), hn::Min(hn::LoadU(d, distances + j), hn::Set(d, limit)));
    if (hn::AllFalse(d, closer)) return;
    std::uint8_t bits[8] = {};
    hn::StoreMaskBits(d, closer, bits);
    for (std::size_t lane = 0; lane < hn::Lanes(d); ++lane) {
      columns[count] = static_cast<int>(j + lane);
      count += (bits[lane / 8] >> (lane % 8)) & 1;
    }
  });
  return count;
}

void update_column_minima(std::span<const double> costs, double offset, double* minima) {
  for_each_vector<double>(std::ssize(costs), [&](auto d, Index j) FACTORLOOM_VECTOR_LAMBDA {
    const auto cost = hn::Add(hn::LoadU(d, costs.data() + j), hn::Set(d, offset));
    hn::StoreU(hn::Min(cost, hn::LoadU(d, minima + j)), d, minima + j);
  });
}

void update_column_argmin(std::span<const double> costs, double row, double* minima, double* argmin) {
  for_each_vector<double>(std::ssize(costs), [&](auto d, Index j) FACTORLOOM_VECTOR_LAMBDA {
    const auto cost = hn::LoadU(d, costs.data() + j);
    const auto previous = hn::LoadU(d, minima + j);
    hn::StoreU(hn::IfThenElse(hn::Le(cost, previous), hn::Set(d, row), hn::LoadU(d, argmin + j)), d,
               argmin + j);
    hn::StoreU(hn::Min(cost, previous), d, minima + j);
  });
}

}  // namespace
}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace factorloom {

HWY_EXPORT(make_candidate_list);
HWY_EXPORT(find_closer_columns);
HWY_EXPORT(update_column_minima);
HWY_EXPORT(update_column_argmin);

assignment::CandidateList assignment::make_candidate_list(std::span<const double> costs, const double* duals,
                                                          unsigned rotation, int* listed_columns,
                                                          double* listed_costs) {
  return HWY_DYNAMIC_DISPATCH(make_candidate_list)(costs, duals, rotation, listed_columns, listed_costs);
}

int assignment::find_closer_columns(std::span<const double> costs, const double* duals, double base,
                                    const double* distances, double limit, int* columns) {
  return HWY_DYNAMIC_DISPATCH(find_closer_columns)(costs, duals, base, distances, limit, columns);
}

void assignment::update_column_minima(std::span<const double> costs, double offset, double* minima) {
  HWY_DYNAMIC_DISPATCH(update_column_minima)(costs, offset, minima);
}

void assignment::update_column_argmin(std::span<const double> costs, double row, double* minima,
                                      double* argmin) {
  HWY_DYNAMIC_DISPATCH(update_column_argmin)(costs, row, minima, argmin);
}

void assignment::require_costs(std::span<const double> costs) {
  const Extremes range = extremes(costs);
  require(!range.has_nan, "a cost is NaN; write inf to forbid a pair");
  require(range.lowest >= min_cost, "a cost is {}; expected a number >= {}", range.lowest, min_cost);
}

}  // namespace factorloom
#endif
