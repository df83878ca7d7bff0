#include "correlated.hpp"

#include <algorithm>
#include <numbers>

#include "factorloom/kernels/label_rows.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/kernels/plane_sums.hpp"
#include "factorloom/kernels/rows.hpp"
#include "factorloom/runtime/buffer.hpp"

namespace factorloom::parts {
namespace {

// Consecutive rows of one pose of a message.
struct Band {
  static constexpr Index max_rows = PlaneArea::tile_rows;

  Index top = 0;
  Index rows = 0;
  Index width = 0;
  std::span<double> energies;
};

// Computes a message by one transform along x per contributing slice, in either semiring and for any range of
// energies.
class RowTransforms {
 public:
  RowTransforms(Semiring semiring, double curvature, const Shape& grid, std::span<const double> in)
      : semiring_(semiring), curvature_(curvature), height_(grid[2]), width_(grid[3]), in_(in) {
    for (Index offset = 0; offset < std::ssize(in); offset += width_)
      row_minima_.push_back(extremes(in.subspan(offset, width_)).lowest);
    min_input_ = std::ranges::min(row_minima_);
  }

  // `slices` must be sorted by ascending `min_energy`.
  void fill(std::span<const Slice> slices, const Band& band) const {
    const double margin = get_energy_cutoff(semiring_, std::ssize(in_));
    std::vector<double> transformed(band.energies.size());
    std::ranges::fill(band.energies, infinity);
    double highest = infinity;
    for (const Slice& slice : slices) {
      if (slice.min_energy + min_input_ >= highest + margin) break;
      const Index first = std::max(band.top, -slice.row_offset);
      const Index rows = std::min(band.top + band.rows, height_ - slice.row_offset) - first;
      if (rows <= 0) continue;
      const Index source_row = slice.pose * height_ + first + slice.row_offset;
      if (slice.min_energy + std::ranges::min(std::span(row_minima_).subspan(source_row, rows)) >=
          highest + margin)
        continue;
      transform_axis(semiring_, {.weight = curvature_, .shift = slice.shift},
                     {.outer = rows, .inputs = width_, .outputs = band.width}, &in_[source_row * width_],
                     transformed.data());
      combine_rows(semiring_, transformed.data(), slice.min_energy,
                   band.energies.subspan((first - band.top) * band.width, rows * band.width));
      highest = extremes(band.energies).highest;
    }
  }

 private:
  Semiring semiring_;
  double curvature_;
  Index height_;
  Index width_;
  std::span<const double> in_;
  std::vector<double> row_minima_;
  double min_input_;
};

// Computes a sum message in the probability domain, where a term costs one multiplication.
//
// A wide Gaussian in x is factored into a blur that all slices share and a narrow Gaussian. On a grid, the
// relative error of that is 2 exp(-pi^2 / the sum of their curvatures), which is kept below the rounding
// error.
class LikelihoodSums {
 public:
  LikelihoodSums(double curvature, const Shape& grid, std::span<const double> in, Index target_width)
      : curvature_(curvature), height_(grid[2]), width_(grid[3]) {
    constexpr double total_curvature = 0.26;
    const Index rows = std::ssize(in) / width_;
    Buffer<double> blurred;
    if (curvature <= total_curvature / 4 &&
        std::sqrt(max_exponent / curvature) <= 4.0 * static_cast<double>(width_)) {
      curvature_ = (total_curvature + std::sqrt(total_curvature * (total_curvature - 4 * curvature))) / 2;
      const double blur = curvature * total_curvature / curvature_;
      padding_ = std::llround(std::sqrt(max_exponent / blur)) + 1;
      width_ += 2 * padding_;
      blurred = Buffer<double>(rows * width_);
      transform_axis(Semiring::sum, {.weight = blur, .shift = -static_cast<double>(padding_)},
                     {.outer = rows, .inputs = grid[3], .outputs = width_}, in.data(), blurred.data());
      in = blurred;
      energy_offset_ = std::log(std::numbers::pi / total_curvature) / 2;
    }
    const double lowest = extremes(in).lowest;
    energy_offset_ += lowest;
    margin_ = get_energy_cutoff(Semiring::sum, std::ssize(in));
    const Index columns = round_up(target_width, PlaneArea::tile_columns);
    area_ = {Band::max_rows, columns, round_up(width_ + columns, 16) + 8, columns};
    likelihoods_ = Buffer<double>(get_row_offset(rows / height_, 0), 0);
    parallel_for(rows, 64, [&](Index begin, Index end) {
      for (Index row = begin; row < end; ++row) {
        const std::span likelihoods(&likelihoods_[get_row_offset(row / height_, row % height_)], width_);
        std::ranges::transform(in.subspan(row * width_, width_), likelihoods.begin(), [&](double energy) {
          return energy - lowest < max_exponent ? energy : infinity;
        });
        exponentiate_row(likelihoods, lowest);
      }
    });
  }

  // `slices` must be sorted by ascending `min_energy`. Returns false if a sum is too small to be accurate.
  bool fill(std::span<const Slice> slices, const Band& band) const {
    Buffer<double> sums(area_.rows * area_.columns);
    const auto row = [&](Index r) { return std::span<const double>(&sums[r * area_.columns], band.width); };
    for (double cutoff = margin_ + 8;;) {
      get_plane_kernels<double>().sum(get_terms_below(cutoff, slices, band), area_, nullptr, sums.data());
      double min_sum = infinity;
      for (Index r = 0; r < band.rows; ++r) min_sum = std::min(min_sum, extremes(row(r)).lowest);
      const double required_cutoff = margin_ - std::log(min_sum);
      if (required_cutoff <= cutoff) break;
      if (cutoff == max_exponent) return false;
      cutoff = std::min({required_cutoff + 1, 2 * cutoff, max_exponent});
    }
    for (Index r = 0; r < band.rows; ++r)
      std::ranges::transform(row(r), &band.energies[r * band.width],
                             [&](double sum) { return energy_offset_ - std::log(sum); });
    return true;
  }

 private:
  // Factors below exp(-max_exponent) are dropped, so that no product is subnormal.
  static constexpr double max_exponent = 345;

  // Each pose is padded with zero rows, as many as a band can extend beyond it.
  Index get_row_offset(Index pose, Index y) const {
    return (pose * (height_ + Band::max_rows) + Band::max_rows + y) * area_.in_pitch;
  }

  std::vector<PlaneTerm<double>> get_terms_below(double cutoff, std::span<const Slice> slices,
                                                 const Band& band) const {
    const auto clamp_column = [&](double x) {
      return static_cast<Index>(std::clamp<double>(std::ceil(x), 1 - band.width, width_));
    };
    std::vector<PlaneTerm<double>> terms;
    for (const Slice& slice : slices) {
      if (slice.min_energy >= cutoff) break;
      const Index y = band.top + slice.row_offset;
      if (y + band.rows <= 0 || y >= height_) continue;
      const double center = slice.shift + static_cast<double>(padding_);
      const double radius = std::sqrt((cutoff - slice.min_energy) / curvature_);
      for (Index x = clamp_column(center - radius), end = clamp_column(center + radius); x < end; ++x) {
        const double displacement = static_cast<double>(x) - center;
        terms.push_back({&likelihoods_[get_row_offset(slice.pose, y) + x],
                         std::exp(-slice.min_energy - curvature_ * displacement * displacement)});
      }
    }
    return terms;
  }

  double curvature_;  // of the narrow Gaussian
  Index height_;
  Index width_;
  Index padding_ = 0;         // the columns that the blur adds on each side
  double energy_offset_ = 0;  // the energy of a sum of one
  double margin_ = 0;
  PlaneArea area_;
  Buffer<double> likelihoods_;  // at most one
};

}  // namespace

std::vector<Slice> get_slices(const Spring& spring, double weight, int to, Index target_pose, Index top,
                              Index bottom) {
  const Spring::End& source = spring.ends[1 - to];
  const Vector4& x_row = spring.precision[0];
  std::vector<Slice> slices;
  for (Index pose = 0; pose < std::ssize(source.joints); ++pose) {
    const Vector4 aligned =
        to == 0 ? spring.displacement(target_pose, pose, 0, 0) : spring.displacement(pose, target_pose, 0, 0);
    for (Index row_offset = 1 - bottom; row_offset < source.grid[2] - top; ++row_offset) {
      Vector4 displacement = aligned;
      displacement[1] += static_cast<double>(to == 0 ? row_offset : -row_offset);
      displacement[0] =
          -(x_row[1] * displacement[1] + x_row[2] * displacement[2] + x_row[3] * displacement[3]) / x_row[0];
      const double step = displacement[0] - aligned[0];
      slices.push_back({weight * spring.energy(displacement), to == 0 ? step : -step, pose, row_offset});
    }
  }
  return slices;
}

double get_energy_cutoff(Semiring semiring, Index terms) {
  return semiring == Semiring::min ? 0 : 37 + std::log(static_cast<double>(terms));
}

void compute_correlated_message(Semiring semiring, const Spring& spring, double weight, int to,
                                std::span<const double> in, std::span<double> out) {
  const Shape& source = spring.ends[1 - to].grid;
  const Index height = spring.ends[to].grid[2];
  const Index width = spring.ends[to].grid[3];
  const double curvature = weight * spring.precision[0][0] / 2;
  const RowTransforms transforms(semiring, curvature, source, in);
  std::optional<LikelihoodSums> sums;
  if (semiring == Semiring::sum && extremes(in).lowest < infinity) sums.emplace(curvature, source, in, width);
  for (Index pose = 0; pose < std::ssize(spring.ends[to].joints); ++pose) {
    std::vector<Slice> slices = get_slices(spring, weight, to, pose, 0, height);
    std::ranges::stable_sort(slices, {}, &Slice::min_energy);
    parallel_for(height, Band::max_rows, [&](Index top, Index bottom) {
      const Band band{top, bottom - top, width,
                      out.subspan((pose * height + top) * width, (bottom - top) * width)};
      if (!sums || !sums->fill(slices, band)) transforms.fill(slices, band);
    });
  }
}

}  // namespace factorloom::parts
