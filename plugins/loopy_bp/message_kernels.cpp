#include "message_kernels.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "message_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "factorloom/kernels/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {

// Calls `visit(at, belief)` with the index of each entry of the rows and of its belief.
template <class Visit>
HWY_INLINE void for_each_entry(const RowLayout& rows, const Visit& visit) {
  const Index lanes = rows.lanes;
  const Index* offsets = rows.belief_offsets;
  Index row = 0;
  for (const Label labels : rows.label_counts) {
    if (labels == 2) {
      for (Index n = 0; n < lanes; ++n) {
        const Index offset = offsets[n];
        visit(row + n, offset);
        visit(row + lanes + n, offset + 1);
      }
    } else {
      for (Index n = 0; n < lanes; ++n) {
        for (Index l = 0, offset = offsets[n]; l < labels; ++l) visit(row + l * lanes + n, offset + l);
      }
    }
    row += labels * lanes;
    offsets += lanes;
  }
}

void read_rows(const RowLayout& rows, const double* HWY_RESTRICT beliefs, const double* messages,
               double* HWY_RESTRICT in) {
  for_each_entry(rows, [&](Index at, Index belief) FACTORLOOM_VECTOR_LAMBDA { in[at] = beliefs[belief]; });
  Index size = 0;
  for (const Label labels : rows.label_counts) size += labels * rows.lanes;
  for_each_vector<double>(size, [&](auto d, Index i) FACTORLOOM_VECTOR_LAMBDA {
    const auto belief = hn::LoadU(d, in + i);
    hn::StoreU(
        hn::IfThenElse(hn::Lt(belief, infinite(d)), hn::Sub(belief, hn::LoadU(d, messages + i)), belief), d,
        in + i);
  });
}

void write_rows(const RowLayout& rows, const double* in, const double* messages,
                double* HWY_RESTRICT beliefs) {
  if (in != nullptr) {
    for_each_entry(rows, [&](Index at, Index belief)
                             FACTORLOOM_VECTOR_LAMBDA { beliefs[belief] = in[at] + messages[at]; });
  } else {
    for_each_entry(rows,
                   [&](Index at, Index belief) FACTORLOOM_VECTOR_LAMBDA { beliefs[belief] += messages[at]; });
  }
}

// Updates the lanes in [first, end), whose count is a multiple of the vector length.
template <class D>
RowChange update_lanes(D d, const RowLayout& rows, Index first, Index end, const double* new_messages,
                       double damping, double cap, double* messages) {
  const Index lanes = rows.lanes;
  auto residual = hn::Zero(d);
  auto largest = hn::Zero(d);
  Index row = 0;
  for (const Label labels : rows.label_counts) {
    for (Index n = row + first; n < row + end; n += hn::Lanes(d)) {
      auto minimum = infinite(d);
      for (Index l = 0; l < labels; ++l)
        minimum = hn::Min(minimum, hn::LoadU(d, new_messages + n + l * lanes));
      for (Index l = 0, at = n; l < labels; ++l, at += lanes) {
        const auto old = hn::LoadU(d, messages + at);
        const auto raw = hn::LoadU(d, new_messages + at);
        const auto was_allowed = hn::Lt(old, infinite(d));
        const auto allowed = hn::And(was_allowed, hn::Lt(raw, infinite(d)));
        const auto value = hn::IfThenElseZero(allowed, hn::Min(hn::Sub(raw, minimum), hn::Set(d, cap)));
        const auto step = hn::Sub(old, value);
        const auto change = hn::IfThenElse(allowed, hn::Abs(step), hn::Set(d, 1));
        residual = hn::Max(residual, hn::IfThenElseZero(was_allowed, change));
        largest = hn::Max(largest, value);
        hn::StoreU(hn::IfThenElse(allowed, hn::MulAdd(hn::Set(d, damping), step, value), infinite(d)), d,
                   messages + at);
      }
    }
    row += labels * lanes;
  }
  return {hn::GetLane(hn::MaxOfLanes(d, residual)), hn::GetLane(hn::MaxOfLanes(d, largest))};
}

RowChange update_rows(const RowLayout& rows, const double* new_messages, double damping, double cap,
                      double* messages) {
  const hn::ScalableTag<double> d;
  const Index vector_lanes = rows.lanes - rows.lanes % static_cast<Index>(hn::Lanes(d));
  const RowChange a = update_lanes(d, rows, 0, vector_lanes, new_messages, damping, cap, messages);
  const RowChange b = update_lanes(hn::CappedTag<double, 1>(), rows, vector_lanes, rows.lanes, new_messages,
                                   damping, cap, messages);
  return {std::max(a.residual, b.residual), std::max(a.largest, b.largest)};
}

double sum_free_energies(const double* a, const double* b, Index labels, Index lanes) {
  double total = 0;
  for_each_vector<double>(lanes, [&](auto d, Index n) FACTORLOOM_VECTOR_LAMBDA {
    const auto energy = [&](Index l) FACTORLOOM_VECTOR_LAMBDA {
      return hn::Add(hn::LoadU(d, a + l * lanes + n), hn::LoadU(d, b + l * lanes + n));
    };
    auto minimum = infinite(d);
    for (Index l = 0; l < labels; ++l) minimum = hn::Min(minimum, energy(l));
    auto sum = hn::Zero(d);
    for (Index l = 0; l < labels; ++l) sum = hn::Add(sum, safe_exp(d, hn::Sub(minimum, energy(l))));
    total += hn::GetLane(hn::SumOfLanes(d, hn::Sub(minimum, safe_log(d, sum))));
  });
  return total;
}

}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace factorloom {

HWY_EXPORT(read_rows);
HWY_EXPORT(write_rows);
HWY_EXPORT(update_rows);
HWY_EXPORT(sum_free_energies);

void read_incoming(const RowLayout& rows, const double* beliefs, const double* messages, double* in) {
  HWY_DYNAMIC_DISPATCH(read_rows)(rows, beliefs, messages, in);
}

RowChange update_messages(const RowLayout& rows, const double* new_messages, double damping, double cap,
                          double* messages) {
  return HWY_DYNAMIC_DISPATCH(update_rows)(rows, new_messages, damping, cap, messages);
}

void write_beliefs(const RowLayout& rows, const double* in, const double* messages, double* beliefs) {
  HWY_DYNAMIC_DISPATCH(write_rows)(rows, in, messages, beliefs);
}

double total_free_energy(const double* a, const double* b, Index labels, Index lanes) {
  return HWY_DYNAMIC_DISPATCH(sum_free_energies)(a, b, labels, lanes);
}

}  // namespace factorloom
#endif
