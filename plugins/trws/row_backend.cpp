#include "row_backend.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "factorloom/kernels/parallel.hpp"
#include "factorloom/toolkit/unary_rows.hpp"
#include "row_kernel.hpp"

namespace factorloom::trws {
namespace {

using Node = DistanceGraph::Node;

constexpr Index values_per_task = 1 << 17;

template <class From, class To>
void convert(const Buffer<From>& from, Buffer<To>& to) {
  parallel_for(from.size(), values_per_task,
               [&](Index begin, Index end) { std::copy(&from[begin], from.data() + end, &to[begin]); });
}

template <class T>
class RowBackend final : public Backend {
 public:
  RowBackend(const Model& model, const CommonDistance& common)
      : graph_(model, common), cost_(common.unit, common.label_count) {
    parallel_for(messages_.size(), values_per_task,
                 [&](Index begin, Index end) { std::fill(&messages_[begin], messages_.data() + end, 0); });
  }

  std::optional<UnaryBound> load(const Run& run, std::span<Label> labels) override {
    unaries_ = UnaryRows(run.model(), run.query().evidence).values();
    const Totals totals = pack(packed_, labels);
    minimum_ = totals.minimum;
    rounding_bound_ = get_rounding_bound(totals.magnitude);
    if (run.interrupted()) return std::nullopt;
    return UnaryBound{.minimum = minimum_,
                      .bound = minimum_ == infinity ? infinity : minimum_ - rounding_bound_};
  }

  std::optional<double> sweep(const Run& run, std::span<Label> decoded, bool exact_bound) override {
    const std::optional<double> total = exact_bound && is_narrow
                                            ? pass_in_double(run, !decoded.empty())
                                            : pass(run, packed_, messages_, !decoded.empty());
    if (!total) return std::nullopt;
    forward_ = !forward_;
    for (Variable v = 0; v < std::ssize(decoded); ++v) decoded[v] = decoded_[graph_.nodes[v]];
    return *total + minimum_ - rounding_bound_;
  }

  double get_exact_pass_cost() const override { return is_narrow ? 8 : 0; }
  double estimate_merge_cost(Index differing_count) const override {
    return 100 * static_cast<double>(differing_count) / graph_.node_count() /
           static_cast<double>(16 + cost_.labels);
  }
  CrossoverResult merge(std::span<Label> best, Labels other) const override {
    return cross_over(*this, best, other);
  }

  double unary(Variable v, Label label) const { return unaries_[Index{v} * cost_.labels + label]; }
  template <class Visit>
  void for_each_neighbor(Variable v, const Visit& visit) const {
    graph_.for_each_neighbor(graph_.nodes[v], [&](Node other, double weight) {
      visit(graph_.variables[other],
            [&](Label label, Label neighbor_label) { return weight * cost_.unit(label, neighbor_label); });
    });
  }

 private:
  static constexpr bool is_narrow = std::is_same_v<T, float>;

  struct Totals {
    double minimum = 0;
    double magnitude = 0;

    void operator+=(const Totals& more) { *this = {minimum + more.minimum, magnitude + more.magnitude}; }
  };

  // Shifts each row of unaries to a minimum of zero, and clips it as on a grid. `labels` may be empty.
  template <class U>
  Totals pack(Buffer<U>& packed, std::span<Label> labels) const {
    return parallel_sum(graph_.node_count(), nodes_per_task_, [&](Index begin, Index end) {
      std::vector<double> row(cost_.labels);
      Totals totals;
      for (auto v = static_cast<Node>(begin); v < end; ++v) {
        double max_site_cost = 0;
        graph_.for_each_neighbor(
            v, [&](Node, double weight) { max_site_cost += weight * cost_.unit.truncation; });
        unaries_.read(Index{graph_.variables[v]} * cost_.labels, row);
        const double minimum = extremes(row).lowest;
        if (!labels.empty())
          labels[graph_.variables[v]] = static_cast<Label>(std::ranges::find(row, minimum) - row.begin());
        totals += {minimum, std::abs(minimum) + max_site_cost};
        U* out = &packed[v * cost_.row_size];
        for (const double unary : row)
          *out++ = static_cast<U>(std::min(2 * max_site_cost + 1e-25, unary - minimum));
        std::fill_n(out, cost_.row_size - cost_.labels, infinity);
      }
      return totals;
    });
  }

  std::optional<double> pass_in_double(const Run& run, bool decoding) {
    Buffer<double> unaries(packed_.size());
    Buffer<double> messages(messages_.size());
    pack(unaries, {});
    convert(messages_, messages);
    const std::optional<double> total = pass(run, unaries, messages, decoding);
    convert(messages, messages_);
    return total;
  }

  // A forward pass ends with the vertex separator, and a backward pass begins with it.
  template <class U>
  std::optional<double> pass(const Run& run, const Buffer<U>& unaries, Buffer<U>& messages, bool decoding) {
    const Index partition_count = std::ssize(graph_.partition_starts) - 1;
    std::vector<double> totals(partition_count + 1);
    std::atomic<bool> is_interrupted = false;
    const auto sweep_partition = [&](Index partition) {
      const Index begin = graph_.partition_starts[partition];
      const Index end =
          partition < partition_count ? graph_.partition_starts[partition + 1] : graph_.node_count();
      for (Index done = 0; done < end - begin && !is_interrupted; done += nodes_per_task_) {
        const Index count = std::min(nodes_per_task_, end - begin - done);
        const Index first = forward_ ? begin + done : end - done - count;
        totals[partition] += sweep_rows(
            cost_, Rows<U>{&graph_, static_cast<Node>(first), static_cast<Node>(first + count), forward_,
                           unaries.data(), messages.data(), decoding ? decoded_.data() : nullptr});
        if (run.interrupted()) is_interrupted = true;
      }
    };
    if (!forward_) sweep_partition(partition_count);
    parallel_tasks(partition_count, sweep_partition);
    if (forward_) sweep_partition(partition_count);
    return is_interrupted ? std::nullopt : std::optional(std::reduce(totals.begin(), totals.end()));
  }

  const DistanceGraph graph_;
  const RowCost cost_;
  const Index nodes_per_task_ = std::clamp<Index>(values_per_task / cost_.row_size, 16, 2048);
  Buffer<T> packed_{graph_.node_count() * cost_.row_size};
  Buffer<T> messages_{graph_.edge_count() * cost_.row_size};
  Buffer<Label> decoded_{graph_.node_count()};
  Array unaries_;
  double minimum_ = 0;  // the sum that packing subtracted from the unaries
  double rounding_bound_ = 0;
  bool forward_ = true;
};

}  // namespace

std::unique_ptr<Backend> make_row_backend(const Model& model, const CommonDistance& common, bool narrow) {
  if (narrow) return std::make_unique<RowBackend<float>>(model, common);
  return std::make_unique<RowBackend<double>>(model, common);
}

double estimate_row_bytes(const Run& run, const CommonDistance& common, bool narrow) {
  const Model& model = run.model();
  const auto rows = static_cast<double>(model.variable_count() + model.factor_count());
  const auto row_size = static_cast<double>(RowCost(common.unit, common.label_count).row_size);
  return DistanceGraph::estimate_memory_bytes(model) + UnaryRows::bytes(model, run.query().evidence) +
         rows * row_size * (narrow ? 12 : 8);
}

}  // namespace factorloom::trws
