#include "grid_backend.hpp"

#include <numeric>
#include <utility>

#include "factorloom/kernels/parallel.hpp"
#include "factorloom/toolkit/unaries.hpp"
#include "halo_buffers.hpp"
#include "pipeline.hpp"

namespace factorloom::trws {
namespace {

// Strips are processed and synchronized in batches of this many cells.
constexpr Index batch_cells = 8;
// A cell requires the previous strip to be 15 cells ahead.
constexpr Index lead_batches = cell_lanes / batch_cells;

template <class S>
class GridBackend final : public Backend {
 public:
  explicit GridBackend(CellGrid grid)
      : grid_(std::move(grid)),
        headers_((grid_.cell_count() + 2 * lookahead_) * cost_.header_size()),
        packed_((grid_.cell_count() + 2 * lookahead_) * cost_.unaries_size()),
        messages_((grid_.cell_count() + 2 * lookahead_) * cost_.messages_size()) {
    for (int range = 0; range < threads_; ++range) {
      const Index end = Pipeline::get_range_start(batches_, range + 1, threads_);
      const Index first = std::ssize(range_by_batch_) * batch_cells;
      ranges_.push_back({first, std::min(end * batch_cells, grid_.cells_per_strip()) - first});
      range_by_batch_.resize(end, range);
    }
  }

  std::optional<UnaryBound> load(const Run& run, std::span<Label> labels) override {
    unaries_ = block_unaries(run.model(), grid_.block(), run.query().evidence);
    std::vector<PackedTotals> totals(grid_.strip_count());
    const ThreadLimit limit(std::min(threads_, thread_count()));
    parallel_tasks(grid_.strip_count(), [&](Index strip) { pack_strip(run, strip, labels, totals[strip]); });
    if (run.interrupted()) return std::nullopt;
    has_messages_ = true;
    UnaryBound unary_bound;
    magnitude_ = 0;
    for (const PackedTotals& strip : totals) {
      unary_bound.minimum += strip.minimum;

      magnitude_ += strip.magnitude;
    }
    minimum_ = unary_bound.minimum;
    unary_bound.bound = minimum_ == infinity ? infinity : minimum_ - get_rounding_bound(magnitude_);
    return unary_bound;
  }

  std::optional<double> sweep(const Run& run, std::span<Label> decoded, bool exact_bound) override {
    const std::optional<double> total =
        exact_bound ? pass(run, decoded, exact_halos_) : pass(run, decoded, halos_);
    if (!total) return std::nullopt;
    forward_ = !forward_;
    return exact_bound ? *total - get_rounding_bound(magnitude_) : *total + minimum_;
  }

  double get_exact_pass_cost() const override { return cost_.norm == Norm::linear ? 9 : 3; }
  double estimate_merge_cost(Index differing_count) const override {
    return 12 * static_cast<double>(differing_count) / static_cast<double>(grid_.cell_count() * cost_.labels);
  }
  CrossoverResult merge(std::span<Label> best, Labels other) const override {
    return cross_over(*this, best, other);
  }

  double unary(Variable site, Label label) const { return unaries_[Index{site} * cost_.labels + label]; }
  template <class Visit>
  void for_each_neighbor(Variable site, const Visit& visit) const {
    grid_.for_each_neighbor(site, visit);
  }

 private:
  int choose_thread_count() const {
    const Index max_useful_threads = 1 + grid_.cell_count() * cost_.labels / 8192;
    return static_cast<int>(std::min<Index>(
        {thread_count(), grid_.strip_count(), std::max<Index>(1, batches_ / 4), max_useful_threads}));
  }
  // The cells of each thread are contiguous, so that prefetching causes no false sharing.
  Index get_cell_index(Index strip, Index cell) const {
    const CellRange& range = ranges_[range_by_batch_[cell / batch_cells]];
    return range.first * grid_.strip_count() + strip * range.length + cell - range.first;
  }
  float* get_header(Index at) { return headers_.data() + (lookahead_ + at) * cost_.header_size(); }
  S* get_packed_unaries(Index at) { return packed_.data() + (lookahead_ + at) * cost_.unaries_size(); }
  S* get_messages(Index at) { return messages_.data() + (lookahead_ + at) * cost_.messages_size(); }

  void pack_strip(const Run& run, Index strip, std::span<Label> labels, PackedTotals& totals) {
    Buffer<double> header(cost_.header_size());
    Buffer<double> rows(cost_.unaries_size());
    double best[cell_lanes];
    for (Index cell = 0; cell < grid_.cells_per_strip(); ++cell) {
      if (cell % batch_cells == 0 && run.interrupted()) return;
      const Index at = get_cell_index(strip, cell);
      grid_.read_cell(unaries_, strip, cell, header.data(), rows.data());
      pack_cell(cost_, Packing<S>{header.data(), rows.data(), get_header(at), get_packed_unaries(at), best},
                totals);
      grid_.write_labels(strip, cell, best, labels);
      if (!has_messages_) std::fill_n(get_messages(at), cost_.messages_size(), 0);
    }
  }

  // Per-thread scratch memory. `header` and `unaries` are for exact passes, which read the model again.
  template <class T>
  struct Scratch {
    explicit Scratch(const GridCost& cost)
        : rows(cache_padding + cost.messages_size() + cost.unaries_size() + cache_padding),
          decoded(batch_cells * cell_lanes),
          header(cost.header_size()),
          unaries(cost.unaries_size()) {}
    Buffer<T> rows, decoded, header, unaries;
  };

  template <class T>
  std::optional<double> pass(const Run& run, std::span<Label> decoded,
                             std::optional<HaloBuffers<T>>& cached) {
    // The buffers can be reused only after a complete pass.
    HaloBuffers<T> halos = cached ? *std::exchange(cached, std::nullopt) : HaloBuffers<T>(grid_, ranges_);
    std::vector<Scratch<T>> scratch;
    for (int thread = 0; thread < threads_; ++thread) scratch.emplace_back(cost_);
    std::vector<double> totals(grid_.strip_count() * batches_);
    const auto work = [&](int thread, Index strip, Index index) {
      const Index first = index * batch_cells;
      exchange_halos(index, false, halos);
      const Index count = std::min(batch_cells, grid_.cells_per_strip() - first);
      totals[index * grid_.strip_count() + strip] =
          sweep_batch(strip, first, count, halos, scratch[thread], decoded);
      exchange_halos(index, true, halos);
      return index % (1 + 1024 / cost_.labels) > 0 || !run.interrupted();
    };
    if (!Pipeline(grid_.strip_count(), batches_, lead_batches, threads_, forward_).run(work))
      return std::nullopt;
    cached = std::move(halos);
    return std::reduce(totals.begin(), totals.end());
  }

  // A range receives before the first batch that uses the columns of a border, and sends after the last.
  template <class T>
  void exchange_halos(Index index, bool is_sending, HaloBuffers<T>& halos) const {
    using enum Border;
    const int range_index = range_by_batch_[index];
    const auto use = [&](Border side, Index from_border) {
      const bool with_cell = (side == right) == (forward_ == is_sending);
      if (from_border != (with_cell ? 0 : lead_batches - 1)) return;
      is_sending ? halos.send(range_index, side, with_cell) : halos.receive(range_index, side, with_cell);
    };
    if (range_index > 0) use(left, index - ranges_[range_index].first / batch_cells);
    if (range_index + 1 < threads_) use(right, ranges_[range_index + 1].first / batch_cells - 1 - index);
  }

  template <class T>
  double sweep_batch(Index strip, Index first, Index count, HaloBuffers<T>& halos, Scratch<T>& scratch,
                     std::span<Label> decoded) {
    const auto sweep_from = [&]<class U>(Index cell, Index cells, const T* headers, const U* unaries,
                                         Index lookahead) {
      return sweep_cells(
          cost_,
          Cells<T, U, S>{.count = cells,
                         .forward = forward_,
                         .headers = headers,
                         .unaries = unaries,
                         .messages = get_messages(get_cell_index(strip, cell)),
                         .pending = halos.get_pending(range_by_batch_[cell / batch_cells], strip, cell),
                         .scratch = scratch.rows.data() + cache_padding,
                         .decoded = decoded.empty() ? nullptr : &scratch.decoded[(cell - first) * cell_lanes],
                         .lookahead = lookahead});
    };
    double total = 0;
    if constexpr (std::is_same_v<T, float>) {
      const Index at = get_cell_index(strip, first);
      total = sweep_from(first, count, get_header(at), get_packed_unaries(at),
                         forward_ ? lookahead_ : -lookahead_);
    } else {
      for (Index i = 0; i < count; ++i) {
        const Index cell = first + (forward_ ? i : count - 1 - i);
        grid_.read_cell(unaries_, strip, cell, scratch.header.data(), scratch.unaries.data());
        total += sweep_from(cell, 1, scratch.header.data(), scratch.unaries.data(), 0);
      }
    }
    for (Index i = 0; i < count && !decoded.empty(); ++i) {
      grid_.write_labels(strip, first + i, &scratch.decoded[i * cell_lanes], decoded);
    }
    return total;
  }

  const CellGrid grid_;
  const GridCost cost_ = grid_.cost();
  const Index batches_ = (grid_.cells_per_strip() + batch_cells - 1) / batch_cells;
  const Index lookahead_ = 1 + 64 / cost_.labels;  // in cells; also the padding at each end of the arrays
  const int threads_ = choose_thread_count();
  std::vector<CellRange> ranges_;
  std::vector<int> range_by_batch_;  // by batch
  Buffer<float> headers_;
  Buffer<S> packed_;
  Buffer<S> messages_;
  std::optional<HaloBuffers<float>> halos_;
  std::optional<HaloBuffers<double>> exact_halos_;
  Array unaries_;
  double minimum_ = 0;  // the sum that packing subtracted from the unaries
  double magnitude_ = 0;
  bool has_messages_ = false;
  bool forward_ = true;
};

}  // namespace

std::unique_ptr<Backend> make_grid_backend(const CellGrid& grid, bool fixed_point) {
  if (fixed_point) return std::make_unique<GridBackend<std::uint16_t>>(grid);
  return std::make_unique<GridBackend<float>>(grid);
}

double estimate_grid_bytes(const CellGrid& grid, bool fixed_point) {
  const GridCost& cost = grid.cost();
  const Index cell =
      (cost.unaries_size() + cost.messages_size()) * (fixed_point ? 2 : 4) + cost.header_size() * 4;
  return static_cast<double>(grid.cell_count() * cell + HaloBuffers<float>::estimate_value_count(grid) * 12 +
                             grid.block().size() * 12);
}

}  // namespace factorloom::trws
