// Splatting maps the first axis to its nodes, and slicing maps it back. In between, each node has a row of
// values, which the blur filters along the other axes.
#include <algorithm>
#include <numeric>

#include "filter_kernels.hpp"
#include "separable_axes.hpp"

namespace factorloom {
namespace {

static_assert(Band::rows == Tiling::patch_rows);

// Treats a one-dimensional grid as a single row.
std::vector<GridAxis> with_row_axis(std::vector<GridAxis> axes) {
  while (axes.size() < 2) axes.insert(axes.begin(), GridAxis{});
  return axes;
}

std::vector<Tiling> make_tilings(const std::vector<GridAxis>& axes, bool two_sides) {
  std::vector<Tiling> tilings;
  for (int side = 0; side <= static_cast<int>(two_sides); ++side) {
    std::vector<Index> shape;
    for (const GridAxis& axis : axes) shape.push_back(axis.extents[side]);
    tilings.emplace_back(shape);
  }
  return tilings;
}

// Returns the maximum number of sites in a row during its conversion from one side's shape to the other's.
Index get_max_row_size(const std::vector<GridAxis>& axes) {
  Index sites = 1;
  for (const GridAxis& axis : std::span(axes).subspan(1)) sites *= std::max(axis.extents[0], axis.extents[1]);
  return sites;
}

class SeparableFilter final : public FilterBase<SeparableFilter> {
 public:
  template <class T>
  class Pass;

  SeparableFilter(const std::vector<GridAxis>& axes, bool two_sides, bool normalize)
      : FilterBase(make_tilings(axes, two_sides)), max_row_size_(get_max_row_size(axes)) {
    for (const GridAxis& axis : axes) axes_.emplace_back(axis, normalize);
    for (int side = 0; side < 2; ++side) rows_[side] = axes_[0].make_interpolation(side);
    for (int from = 0; from < sides(); ++from) {
      for (const AxisWeights& axis : std::span(axes_).subspan(1))
        steps_[from].push_back(axis.make_steps(from));
    }
    for (Index b = 0; !two_sides && b < std::ssize(rows_[0].bands()); ++b) {
      shift_ = std::max(shift_, rows_[0].bands()[b].end - rows_[1].bands()[b].begin);
    }
  }

  double scale(int side, Index site) const override {
    double product = 1;
    for (auto axis = axes_.rbegin(); axis != axes_.rend(); site /= axis++->extent(side)) {
      product *= axis->scale(side, site % axis->extent(side));
    }
    return product;
  }

  Buffer<float> self_weights() const override {
    Buffer<float> weights(tiling(0).sites());
    weights[0] = 1;
    Index filled = 1;
    for (auto axis = axes_.rbegin(); axis != axes_.rend(); filled *= axis++->extent(0)) {
      const std::vector<double> diagonal = axis->diagonal();
      for (Index position = axis->extent(0) - 1; position >= 0; --position) {
        for (Index i = 0; i < filled; ++i) weights[position * filled + i] = weights[i] * diagonal[position];
      }
    }
    return weights;
  }

  double count_pass_values(Index channels) const override {
    return static_cast<double>(nodes().count() + shift_ + 3 * thread_count()) * max_row_size_ * channels;
  }

 private:
  const AxisNodes& nodes() const { return axes_[0].nodes(); }

  Index max_row_size_;
  std::vector<AxisWeights> axes_;
  BandedMatrix rows_[2];                             // by side, for the first axis
  std::vector<std::vector<BandedMatrix>> steps_[2];  // by source side, then by axis from the second on
  Index shift_ = 0;  // the ring offset between the rows being sliced and those being splatted
};

// The rows of the nodes form a ring buffer. Splatting overwrites rows that were just sliced for the last time
// and are still in the cache, so the start of the ring moves back with every blur.
template <class T>
class SeparableFilter::Pass final : public FilterPass<T> {
 public:
  Pass(const SeparableFilter& filter, const PassSettings& settings)
      : filter_(filter),
        channels_(settings.channels),
        from_(settings.from),
        slots_(std::max<Index>(1, filter.nodes().count() + filter.shift_)),
        pitch_(round_up(filter.max_row_size_ * channels_ + row_padding, 2 * row_padding) + row_padding),
        ring_(slots_ * pitch_) {}

  void splat(const Patch<T>& patch) override {
    const Banded<T> matrix = filter_.rows_[from_].template as<T>();
    const Index b = patch.row / Band::rows;
    const Band& band = matrix.bands[b];
    const Index width = patch.columns * channels_;
    const auto splat_on = [&](Index begin, Index end, bool add) {
      for_each_run(begin, end, -filter_.shift_, patch, [&](Index node, Index count, T* rows) {
        kernels_.multiply({.rows = count,
                           .depth = patch.rows,
                           .width = width,
                           .left = matrix.weights + band.weights + node - band.begin,
                           .left_pitch = 1,
                           .left_step = band.end - band.begin,
                           .right = patch.values,
                           .right_pitch = patch.pitch,
                           .out = rows,
                           .out_pitch = pitch_,
                           .add = add});
      });
    };
    const auto clear = [&](Index begin, Index end) {
      for (Index node = begin; node < end; ++node)
        std::fill_n(get_row(node - filter_.shift_) + patch.column * channels_, width, 0);
    };
    const Index first_new_node = b == 0 ? 0 : matrix.bands[b - 1].end;
    clear(first_new_node, band.begin);
    splat_on(band.begin, first_new_node, true);
    splat_on(std::max(first_new_node, band.begin), band.end, false);
    if (b + 1 == std::ssize(matrix.bands)) clear(band.end, filter_.nodes().count());
  }

  double blur(const CompatibilityTransform<T>* transform, bool compute_product) override {
    start_ = slot(-filter_.shift_);
    if (!compute_product) return for_each_row(transform, true, [](Index, const T*) { return 0; });
    const Index length = filter_.tiling(0).columns() * channels_;
    const AxisNodes& nodes = filter_.nodes();
    // Where slicing is the transpose of splatting, the product is that of each row before and after.
    if (nodes.is_sampled()) {
      return for_each_row(transform, false, [&](Index node, const T* blurred) {
        const double product = kernels_.dot(get_row(node), blurred, length);
        std::copy_n(blurred, length, get_row(node));
        return product;
      });
    }
    const double product = for_each_row(transform, false, [&](Index node, const T* blurred) {
      double sum = 0;
      for (auto [other, end] = nodes.support(1, node); other < end; ++other) {
        sum += nodes.weight(1, node, other) * kernels_.dot(get_row(other), blurred, length);
      }
      return sum;
    });
    for_each_row(transform, true, [](Index, const T*) { return 0; });
    return product;
  }

  void slice(Patch<T>& patch) const override {
    const Banded<T> matrix = filter_.rows_[1 - from_].template as<T>();
    const Band& band = matrix.bands[patch.row / Band::rows];
    for_each_run(band.begin, band.end, 0, patch, [&](Index node, Index count, const T* rows) {
      kernels_.multiply({.rows = patch.rows,
                         .depth = count,
                         .width = patch.columns * channels_,
                         .left = matrix.weights + band.weights + node - band.begin,
                         .left_pitch = band.end - band.begin,
                         .right = rows,
                         .right_pitch = pitch_,
                         .out = patch.values,
                         .out_pitch = patch.pitch,
                         .add = true,
                         .prefetch_address = get_row(band.end) + patch.column * channels_});
    });
  }

 private:
  Index slot(Index node) const { return (start_ + node + slots_) % slots_; }
  T* get_row(Index node) const { return ring_.data() + slot(node) * pitch_; }

  // Calls `visit(first node, count, values)` on at most two runs that are contiguous in the ring buffer.
  template <class Visit>
  void for_each_run(Index begin, Index end, Index shift, const Patch<T>& patch, const Visit& visit) const {
    while (begin < end) {
      const Index count = std::min(end - begin, slots_ - slot(begin + shift));
      visit(begin, count, get_row(begin + shift) + patch.column * channels_);
      begin += count;
    }
  }

  // Blurs each row, and returns the sum of `visit(node, blurred row)`.
  double for_each_row(const CompatibilityTransform<T>* transform, bool in_place,
                      const std::function<double(Index, const T*)>& visit) {
    const Index count = filter_.nodes().count();
    const Index strips = filter_.tiling(from_).strips();
    std::vector<double> results(count);
    parallel_for(count, strips == 1 ? count : count / (2 * strips) + 1, [&](Index begin, Index end) {
      Buffer<T> scratch(3 * pitch_);
      for (Index node = begin; node < end; ++node) {
        T* const out = in_place ? get_row(node) : &scratch[2 * pitch_];
        blur_row(get_row(node), out, transform, scratch.data());
        results[node] = visit(node, out);
      }
    });
    return std::accumulate(results.begin(), results.end(), 0.0);
  }

  void blur_row(const T* row, T* out, const CompatibilityTransform<T>* transform, T* scratch) const {
    const std::optional<T> factor = transform != nullptr ? transform->as_factor() : 1;
    const auto& axes = filter_.steps_[from_];
    const T* in = row;
    Index lines = 1;
    Index width = filter_.tiling(from_).columns() * channels_;
    for (Index a = 0; a < std::ssize(axes); ++a) {
      Index extent = filter_.axes_[a + 1].extent(from_);
      width /= extent;
      for (const BandedMatrix& step : axes[a]) {
        const Banded<T> matrix = step.as<T>();
        const bool is_last = &step == &axes.back().back();
        T* const next = is_last && factor && in != out ? out : in == scratch ? scratch + pitch_ : scratch;
        for (Index line = 0; line < lines; ++line) {
          kernels_.multiply_banded(matrix, is_last ? factor.value_or(1) : 1, in + line * extent * width,
                                   next + line * matrix.rows * width, width);
        }
        in = next;
        extent = matrix.rows;
      }
      lines *= extent;
    }
    if (!factor) return transform->apply({in, channels_}, {out, channels_}, lines);
    if (in != out) std::copy_n(in, lines * channels_, out);
  }

  const LabelRowKernels<T>& kernels_ = get_label_row_kernels<T>();
  const SeparableFilter& filter_;
  Index channels_;
  int from_;
  Index slots_;
  Index pitch_;  // an odd number of cache lines, so that the rows of a band fall into different sets
  Index start_ = 0;
  mutable Buffer<T> ring_;
};

}  // namespace

std::unique_ptr<GaussianFilter> make_separable_filter(std::vector<GridAxis> axes, bool two_sides,
                                                      bool normalize) {
  return std::make_unique<SeparableFilter>(with_row_axis(std::move(axes)), two_sides, normalize);
}

SeparableCost estimate_separable_cost(std::vector<GridAxis> axes) {
  axes = with_row_axis(std::move(axes));
  const double row = get_max_row_size(axes);
  const double nodes = AxisNodes(axes[0]).count();
  SeparableCost cost{.size = (nodes + std::min(nodes, 12.0) + 3 * thread_count()) * row};
  for (const GridAxis& axis : axes) {
    const double weights =
        (AxisNodes(axis).max_support_size() + Band::rows) * (axis.extents[0] + axis.extents[1]);
    cost.bytes += 2 * weights * (sizeof(float) + sizeof(double));
    cost.steps +=
        weights * (&axis == &axes[0] ? row : nodes * row / std::max(axis.extents[0], axis.extents[1]));
  }
  return cost;
}

}  // namespace factorloom
