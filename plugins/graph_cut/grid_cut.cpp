#include "grid_cut.hpp"

#include <algorithm>

#include "factorloom/analysis/model_analysis.hpp"
#include "factorloom/kernels/extremes.hpp"
#include "reduction.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "grid_cut.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "factorloom/kernels/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {
namespace {

// Adds `factor` * `values`, clamped to [-limit, limit], and returns whether T represents them exactly.
template <class T>
bool add_scaled(std::span<const double> values, double factor, double limit, T* out) {
  bool exact = true;
  for_each_vector<double>(std::ssize(values), [&](auto d, Index i) FACTORLOOM_VECTOR_LAMBDA {
    const auto product = hn::Mul(hn::LoadU(d, values.data() + i), hn::Set(d, factor));
    const auto amount = hn::Min(hn::Max(product, hn::Set(d, -limit)), hn::Set(d, limit));
    if constexpr (std::is_integral_v<T>) {
      const hn::Rebind<T, decltype(d)> narrow;
      const auto integers = hn::DemoteTo(narrow, amount);
      exact &= hn::AllTrue(d, hn::Eq(hn::PromoteTo(d, integers), amount));
      hn::StoreU(hn::Add(hn::LoadU(narrow, out + i), integers), narrow, out + i);
    } else {
      hn::StoreU(hn::Add(hn::LoadU(d, out + i), amount), d, out + i);
    }
  });
  return exact;
}

constexpr auto& add_to_integers = add_scaled<std::int32_t>;
constexpr auto& add_to_reals = add_scaled<double>;

}  // namespace
}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace factorloom {
namespace {

HWY_EXPORT(add_to_integers);
HWY_EXPORT(add_to_reals);

// Costs are scaled by a power of two that brings `max_influence` below 2^28. A unary of twice that decides
// its site for any labels of the neighbors, so larger ones are clamped to it, and all sums stay below 2^30.
constexpr int influence_bits = 28;
constexpr double dominant_cost = 2 << influence_bits;

bool add(std::span<const double> values, double factor, std::int32_t* out) {
  return factor == 0 || HWY_DYNAMIC_DISPATCH(add_to_integers)(values, factor, dominant_cost, out);
}

bool add(std::span<const double> values, double factor, double* out) {
  return factor == 0 || HWY_DYNAMIC_DISPATCH(add_to_reals)(values, factor, dominant_cost, out);
}

}  // namespace

namespace cuts {

std::optional<GridTerms> find_grid_terms(const Model& model) {
  std::optional<GridView> view =
      model.common_label_count() == 2 ? ModelAnalysis(model).get_grid() : std::nullopt;
  if (!view) return {};
  GridTerms grid{*std::move(view)};
  for (const Group* group : grid.view.groups) {
    const std::optional<PairTerms> terms = get_shared_pair_terms(*group);
    if (!terms || terms->repels) return {};
    const double edge_influence = terms->edge[0] + terms->edge[1] +
                                  std::abs(terms->first[1] - terms->first[0]) +
                                  std::abs(terms->second[1] - terms->second[0]);
    if (!(edge_influence < 1e200)) return {};
    grid.max_influence +=
        edge_influence * group->max_weight * static_cast<double>(group->scopes.stencil()->steps.size());
    grid.terms.push_back(*terms);
  }
  if (!(grid.max_influence > 1e-100 && grid.max_influence < 1e200)) return {};
  return grid;
}

template <class Amount>
GridCut<Amount>::GridCut(const GridTerms& grid)
    : grid_(grid),
      scale_(std::ldexp(1.0, influence_bits - 1 - std::ilogb(grid.max_influence))),
      network_(grid.view.block.size(), grid.view.distances) {}

template <class Amount>
auto GridCut<Amount>::load_unaries(const Array& unaries) -> LoadStatus {
  constexpr Index chunk = 512;
  double costs[2 * chunk];
  double differences[chunk];
  for (Index first = 0; first < network_.node_count(); first += chunk) {
    const Index count = std::min(chunk, network_.node_count() - first);
    unaries.read(2 * first, std::span(costs, 2 * count));
    for (Index i = 0; i < count; ++i) differences[i] = costs[2 * i + 1] - costs[2 * i];
    const std::span<const double> row(differences, count);
    if (extremes(row).has_nan) return LoadStatus::infeasible;
    std::fill_n(network_.excess() + first, count, 0);
    if (!add(row, scale_, network_.excess() + first)) return LoadStatus::inexact;
  }
  return LoadStatus::loaded;
}

template <class Amount>
bool GridCut<Amount>::load_row(const GridView::Row& row, std::span<const double> weights) {
  PairTerms terms = grid_.terms[row.group];
  if (row.reversed) {
    std::swap(terms.first, terms.second);
    std::swap(terms.edge[0], terms.edge[1]);
  }
  Amount* tail_excess = network_.excess() + row.first_edge;
  Amount* head_excess = tail_excess + network_.distance(row.step);
  Amount* forward = network_.forward(row.step) + row.first_edge;
  if (has_flow_) {
    // The flow along an edge is its initial capacity minus its residual capacity.
    for (Index i = 0; i < row.length; ++i) tail_excess[i] += forward[i];
    add(weights, -scale_ * terms.edge[0], tail_excess);
    for (Index i = 0; i < row.length; ++i) head_excess[i] -= forward[i];
    add(weights, scale_ * terms.edge[0], head_excess);
  } else if (!add(weights, scale_ * terms.edge[0], forward) ||
             !add(weights, scale_ * terms.edge[1], network_.backward(row.step) + row.first_edge)) {
    return false;
  }
  return add(weights, scale_ * (terms.first[1] - terms.first[0]), tail_excess) &&
         add(weights, scale_ * (terms.second[1] - terms.second[0]), head_excess);
}

template <class Amount>
auto GridCut<Amount>::load(const Array& unaries) -> LoadStatus {
  if (const LoadStatus loaded = load_unaries(unaries); loaded != LoadStatus::loaded) return loaded;
  bool exact = true;
  std::vector<double> weights;
  grid_.view.for_each_row([&](const GridView::Row& row) {
    if (!exact) return;
    weights.assign(row.length, 1);
    const Array& values = grid_.view.groups[row.group]->weights;
    if (!values.empty()) values.read(row.first_factor, weights);
    exact = load_row(row, weights);
  });
  has_flow_ = true;
  return exact ? LoadStatus::loaded : LoadStatus::inexact;
}

template <class Amount>
bool GridCut<Amount>::solve(FlowStart start, const std::function<bool()>& interrupted,
                            std::vector<Label>& labels) {
  const bool finished = flow_.solve(network_, start, interrupted);
  labels.assign(flow_.sides(), flow_.sides() + network_.node_count());
  for (Label& label : labels) label = label > 0 ? 1 : 0;
  return finished;
}

template class GridCut<std::int32_t>;
template class GridCut<double>;

}  // namespace cuts
}  // namespace factorloom
#endif
