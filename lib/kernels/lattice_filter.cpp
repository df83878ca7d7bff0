#include <algorithm>
#include <numbers>

#include "factorloom/runtime/deadline.hpp"
#include "vertex_couplings.hpp"

namespace factorloom {
namespace {

class LatticeFilter final : public FilterBase<LatticeFilter> {
 public:
  template <class T>
  class Pass;

  LatticeFilter(const PointSets& points, bool normalize, const std::function<void(Index)>& progress_callback,
                Index max_coupled_vertices)
      : FilterBase(points.tilings), lattice_(points, progress_callback), gain_(gain(points.dimensions)) {
    if (lattice_.vertex_count <= max_coupled_vertices) {
      couplings_.emplace(points, lattice_);
      gain_ = VertexCouplings::gain(points.dimensions);
    }
    if (!normalize) return;
    const std::unique_ptr<FilterPass<float>> passes[2] = {blur_ones(1),
                                                          has_two_sides() ? blur_ones(0) : nullptr};
    for (int side = 0; side < sides(); ++side) normalize_side(side, *passes[side]);
  }

  // The barycentric weights sum to 1 before normalization, so their sum is the scale.
  double scale(int side, Index site) const override {
    const Corner* corners = &lattice_.sides[stored(side)].corners[site * lattice_.corner_count];
    double sum = 0;
    for (Index k = 0; k < lattice_.corner_count; ++k) sum += corners[k].weight;
    return sum;
  }

  Buffer<float> self_weights() const override {
    Buffer<float> weights =
        couplings_ ? couplings_->self_weights(lattice_, tiling(0)) : lattice_.self_weights(tiling(0));
    for (float& weight : weights) weight *= gain_;
    return weights;
  }

  double count_pass_values(Index channels) const override {
    const Index copies = std::max(lattice_.sides.front().copies.size(), lattice_.sides.back().copies.size());
    return (2.0 * lattice_.vertex_count + copies) * padded_stride<float>(channels);
  }

 private:
  // Each of the d + 1 blurs doubles the total. Without that, evenly spread points would give their number
  // in one cell of the lattice, of volume (3/2)^(d/2) / sqrt(d + 1), where the Gaussian has (2 pi)^(d/2).
  static double gain(int d) { return std::pow(std::numbers::pi / 3, d / 2.0) * std::sqrt(d + 1) / 2; }

  std::unique_ptr<FilterPass<float>> blur_ones(int from) const {
    check_planning_deadline();
    auto pass = start<float>({.from = from});
    tiling(from).for_each_patch<float>(1, [&](const Patch<float>& patch) {
      patch.fill(1);
      pass->splat(patch);
    });
    pass->blur(nullptr, false);
    return pass;
  }

  void normalize_side(int side, const FilterPass<float>& sums) {
    check_planning_deadline();
    const Index n = lattice_.corner_count;
    tiling(side).for_each_patch<float>(1, [&](Patch<float>& patch) {
      patch.fill(0);
      sums.slice(patch);
      for (Index r = 0; r < patch.rows; ++r) {
        Corner* corners = &lattice_.sides[side].corners[patch.site(r) * n];
        for (Index i = 0; i < patch.columns; ++i) {
          const auto scale = compute_normalization(patch[r][i]);
          for (Index k = 0; k < n; ++k) corners[i * n + k].weight *= scale;
        }
      }
    });
  }

  Lattice lattice_;
  std::optional<VertexCouplings> couplings_;
  double gain_;
};

template <class T>
class LatticeFilter::Pass final : public FilterPass<T> {
 public:
  Pass(const LatticeFilter& filter, const PassSettings& settings)
      : lattice_(filter.lattice_),
        couplings_(filter.couplings_),
        source_(lattice_.sides[filter.stored(settings.from)]),
        target_(lattice_.sides[filter.stored(1 - settings.from)]),
        source_tiling_(filter.tiling(settings.from)),
        gain_(filter.gain_),
        channels_(settings.channels),
        stride_(padded_stride<T>(channels_)),
        order_(couplings_ ? BlurOrder::forward : settings.order),
        vertex_values_(round_up(lattice_.vertex_count * stride_, row_padding) + row_padding),
        memory_((order_ == BlurOrder::both || couplings_ ? 2 : 1) * vertex_values_ +
                std::ssize(source_.copies) * stride_),
        values_(memory_.data()),
        splatted_(memory_.end() - std::ssize(source_.copies) * stride_) {}

  void splat(const Patch<T>& patch) override {
    T* const vertices = splatted_ + source_.first_copy[patch.strip] * stride_;
    if (patch.row == 0 && patch.column == source_tiling_.first_column(patch.strip)) {
      std::fill(vertices, splatted_ + source_.first_copy[patch.strip + 1] * stride_, 0);
    }
    for (Index r = 0; r < patch.rows; ++r) kernels_.splat(get_run(source_, patch, r), patch[r], vertices);
  }

  double blur(const CompatibilityTransform<T>* transform, bool compute_product) override {
    // Below 2 MB, one core blurs faster than several that exchange the values for each direction.
    const ThreadLimit threads(vertex_values_ * sizeof(T) < 2 << 20 && !couplings_ ? 1 : 0);
    const std::optional<T> factor = transform != nullptr ? transform->as_factor() : 1;
    const Index orders = order_ == BlurOrder::both ? 2 : 1;
    const Index count = lattice_.vertex_count;
    const Index grain = std::max<Index>(1, chunk_values / stride_);
    T* const merged = couplings_ ? values_ + vertex_values_ : values_;
    parallel_for(count, grain, [&](Index begin, Index end) {
      merge(begin, end, factor.value_or(1) * gain_ / orders, &merged[begin * stride_]);
      if (orders == 2)
        std::copy_n(&values_[begin * stride_], (end - begin) * stride_,
                    &values_[vertex_values_ + begin * stride_]);
    });
    if (couplings_) couplings_->blur(merged, values_, channels_);
    for (Index step = 0; !couplings_ && step < lattice_.corner_count; ++step) {
      blur_along(order_ == BlurOrder::backward ? lattice_.corner_count - 1 - step : step, values_);
    }
    for (Index j = lattice_.corner_count - 1; orders == 2 && j >= 0; --j)
      blur_along(j, values_ + vertex_values_);
    if (orders == 1 && factor && !compute_product) return 0;
    return parallel_sum(count, grain, [&](Index begin, Index end) {
      return finish(begin, end, factor ? nullptr : transform, compute_product);
    });
  }

  void slice(Patch<T>& patch) const override {
    const std::int32_t* vertex_of_copy = &target_.vertex_of_copy[target_.first_copy[patch.strip]];
    Index swap_count = 0;
    for (Index r = 0; r < patch.rows; ++r) {
      swap_count = kernels_.slice(
          get_run(target_, patch, r), values_, vertex_of_copy, patch[r], patch.get_back_buffer_row(r),
          patch.prefetch_address != nullptr ? patch.prefetch_address + patch.get_prefetch_site(r) * channels_
                                            : patch[r]);
    }
    if (swap_count % 2 == 1) std::swap(patch.values, patch.spare);
  }

 private:
  static constexpr Index chunk_values = 16384;

  SimplexRun get_run(const Lattice::Side& side, const Patch<T>& patch, Index r) const {
    const Index n = lattice_.corner_count;
    return {&side.corners[patch.site(r) * n], n, patch.columns, channels_,
            &side.corners[patch.get_prefetch_site(r) * n]};
  }

  void merge(Index begin, Index end, T scale, T* out) const {
    kernels_.merge(splatted_, source_.copies.data(), &source_.copy_ends[begin + 1], end - begin, channels_,
                   scale, out);
  }

  void blur_along(Index direction, T* values) const {
    const std::span entries(lattice_.lines[direction]);
    const Index count = std::ssize(entries) - 1;
    // A task takes the lines that start in its range.
    const auto find_line_start = [&](Index entry) {
      while (entries[entry] % 2 == 1) ++entry;
      return entry;
    };
    parallel_for(count, 2 * chunk_values / stride_ + 1, [&](Index begin, Index end) {
      kernels_.blur_lines(
          entries.subspan(find_line_start(begin), find_line_start(end) - find_line_start(begin) + 1), values,
          channels_);
    });
  }

  // Adds the backward blur and applies `transform` to the vertices in [begin, end). Returns their part of the
  // dot product if `compute_product` is set.
  double finish(Index begin, Index end, const CompatibilityTransform<T>* transform, bool compute_product) {
    T* const values = &values_[begin * stride_];
    const Index count = (end - begin) * stride_;
    if (order_ == BlurOrder::both) get_label_row_kernels<T>().add(values + vertex_values_, 1, values, count);
    thread_local Buffer<T> memory;
    T* const scratch = memory.at_least(count + row_padding);
    if (transform != nullptr) {
      transform->apply({values, stride_}, {scratch, stride_}, end - begin);
      std::copy_n(scratch, count, values);
    }
    if (!compute_product) return 0;
    merge(begin, end, 1, scratch);
    for (Index first = 0; first < count; first += stride_) {
      for (T* rows : {scratch, values}) std::fill(rows + first + channels_, rows + first + stride_, 0);
    }
    return get_label_row_kernels<T>().dot(scratch, values, count);
  }

  const FilterKernels<T>& kernels_ = get_filter_kernels<T>();
  const Lattice& lattice_;
  const std::optional<VertexCouplings>& couplings_;
  const Lattice::Side& source_;
  const Lattice::Side& target_;
  const Tiling& source_tiling_;
  T gain_;
  Index channels_;
  Index stride_;
  BlurOrder order_;
  Index vertex_values_;
  Buffer<T> memory_;
  T* values_;    // by vertex, for each order
  T* splatted_;  // by copy
};

}  // namespace

std::unique_ptr<GaussianFilter> make_lattice_filter(const PointSets& points, bool normalize,
                                                    const std::function<void(Index)>& progress_callback,
                                                    Index max_coupled_vertices) {
  return std::make_unique<LatticeFilter>(points, normalize, progress_callback, max_coupled_vertices);
}

}  // namespace factorloom
