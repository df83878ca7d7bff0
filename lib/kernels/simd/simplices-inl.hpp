#include "simplices.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {
namespace {

using Doubles = hn::Vec<RowTag<double>>;
using KeyTag = hn::RebindToUnsigned<RowTag<double>>;
constexpr Index batch_pitch = PointSets::batch;

// Beyond this range a coordinate would lose its fraction. Wrapping preserves small distances, and large ones
// with high probability.
constexpr double coordinate_period = 1.2345678912345e12;

HWY_INLINE Doubles wrap_coordinates(double* coordinates) {
  const RowTag<double> d;
  if (!hn::AllTrue(d, hn::Lt(hn::Abs(hn::Load(d, coordinates)), hn::Set(d, coordinate_period))))
      [[unlikely]] {
    for (std::size_t i = 0; i < hn::Lanes(d); ++i)
      coordinates[i] = std::fmod(coordinates[i], coordinate_period);
  }
  return hn::Load(d, coordinates);
}

// Adams, Baek and Davis 2010, section 3.1, for one point per lane and in units of d + 1.
template <Index capacity, class Count>
HWY_INLINE void locate(Count corners, const std::uint64_t* directions, const double* scales, Index lane,
                       SimplexBatch& batch) {
  const RowTag<double> d;
  const KeyTag keys;
  const Doubles one = hn::Set(d, 1);
  Doubles residual[capacity];  // the point in the zero-sum hyperplane, later minus `nearest`
  Doubles sum = hn::Zero(d);
  for (Index j = corners - 1; j > 0; --j) {
    const Doubles x =
        hn::Mul(wrap_coordinates(batch.coordinates + (j - 1) * batch_pitch + lane), hn::Set(d, scales[j]));
    residual[j] = hn::NegMulAdd(hn::Set(d, j), x, sum);
    sum = hn::Add(sum, x);
  }
  residual[0] = sum;

  Doubles nearest[capacity];
  Doubles coordinate_sum = hn::Zero(d);
  for (Index j = 0; j < corners; ++j) {
    nearest[j] = hn::Round(residual[j]);
    residual[j] = hn::Sub(residual[j], nearest[j]);
    coordinate_sum = hn::Add(coordinate_sum, nearest[j]);
  }
  Doubles rank[capacity];
  for (Index j = 0; j < corners; ++j) {
    rank[j] = hn::Add(coordinate_sum, hn::Set(d, j));
    for (Index i = 0; i < j; ++i) {
      const Doubles is_larger = hn::IfThenElseZero(hn::Lt(residual[i], residual[j]), one);
      rank[i] = hn::Add(rank[i], is_larger);
      rank[j] = hn::Sub(rank[j], is_larger);
    }
  }
  auto key = hn::Zero(keys);
  const Doubles count = hn::Set(d, corners);
  const Doubles integer_bits = hn::Set(d, 0x1.8p52);  // adds a constant to every key, which cancels
  for (Index j = 0; j < corners; ++j) {
    const Doubles correction = hn::Sub(hn::IfThenElseZero(hn::Lt(rank[j], hn::Zero(d)), one),
                                       hn::IfThenElseZero(hn::Ge(rank[j], count), one));
    rank[j] = hn::MulAdd(correction, count, rank[j]);
    residual[j] = hn::Sub(residual[j], correction);
    const auto steps = hn::BitCast(keys, hn::Add(hn::Add(nearest[j], correction), integer_bits));
    key = hn::Sub(key, hn::Mul(steps, hn::Set(keys, directions[j])));
  }

  // Corner k follows the direction with the k-th smallest residual.
  Doubles min_residual = hn::Zero(d);
  Doubles previous = hn::Zero(d);
  for (Index k = 0; k < corners; ++k) {
    hn::Store(key, keys, batch.keys + k * batch_pitch + lane);
    Doubles sorted = hn::Zero(d);
    Doubles direction = hn::Zero(d);
    for (Index j = 0; j < corners; ++j) {
      const auto chosen = hn::Eq(rank[j], hn::Set(d, corners - 1 - k));
      sorted = hn::IfThenElse(chosen, residual[j], sorted);
      direction = hn::IfThenElse(chosen, hn::BitCast(d, hn::Set(keys, directions[j])), direction);
    }
    key = hn::Add(key, hn::BitCast(keys, direction));
    if (k == 0) min_residual = sorted;
    if (k > 0) hn::Store(hn::Sub(sorted, previous), d, batch.weights + k * batch_pitch + lane);
    previous = sorted;
  }
  hn::Store(hn::Sub(hn::Add(one, min_residual), previous), d, batch.weights + lane);
}

template <Index capacity, class Count>
HWY_INLINE void locate_all(Count corners, const std::uint64_t* directions, Index count, SimplexBatch& batch) {
  double scales[capacity] = {};
  for (Index j = 1; j < corners; ++j) scales[j] = std::sqrt(2.0 / (3 * j * (j + 1)));
  for (Index lane = 0; lane < count; lane += hn::MaxLanes(RowTag<double>())) {
    locate<capacity>(corners, directions, scales, lane, batch);
  }
}

}  // namespace

void locate_batch(std::span<const std::uint64_t> directions, Index count, SimplexBatch& batch) {
  if (directions.size() == 6) return locate_all<6>(Constant<6>(), directions.data(), count, batch);
  locate_all<PointSets::max_dimensions + 1>(std::ssize(directions), directions.data(), count, batch);
}

}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
