#include "metric_grid.hpp"

#include "factorloom/analysis/model_analysis.hpp"
#include "factorloom/kernels/random.hpp"

namespace factorloom::moves {
namespace {

// Returns the median of the positive finite values among 200 calls of `draw`, or infinity if there are none.
template <class Draw>
double sample_median(const Draw& draw) {
  std::vector<double> sample;
  for (int i = 0; i < 200; ++i) {
    if (const double value = draw(); value > 0 && value < infinity) sample.push_back(value);
  }
  std::ranges::sort(sample);
  return sample.empty() ? infinity : sample[sample.size() / 2];
}

}  // namespace

std::optional<MetricGrid> find_metric_grid(const Model& model) {
  const Label label_count = model.common_label_count();
  std::optional<GridView> steps = label_count < 1 << 24 ? ModelAnalysis(model).get_grid() : std::nullopt;
  if (!steps) return {};
  MetricGrid grid{*std::move(steps)};
  double max_site_cost = 0;
  for (const Group* group : grid.view.groups) {
    const std::optional<OffsetDistance> found = find_distance(*group->potential, label_count);
    if (!found || !is_metric(found->cost, label_count) || group->min_weight < 0) return {};
    grid.costs.push_back(found->cost);
    max_site_cost += 2 * found->cost(0, label_count - 1) * group->max_weight *
                     static_cast<double>(group->scopes.stencil()->steps.size());
  }
  if (!(max_site_cost > 1e-100 && max_site_cost < 1e100)) return {};
  grid.scale = std::ldexp(1.0, 26 - std::ilogb(max_site_cost));
  return grid;
}

bool MetricGrid::is_resolved_by_integers(const Run& run) const {
  const Model& model = run.model();
  Random random(0);
  const Index labels = view.block.label_count();
  double unary = sample_median([&] {
    if (model.unaries().empty()) return 0.0;
    const auto& [block, energies] = model.unaries()[random.below(std::ssize(model.unaries()))];
    const Index row = random.below(block.size()) * labels;
    const double first = energies[row + random.below(labels)];
    return std::abs(first - energies[row + random.below(labels)]);
  });
  if (unary == infinity && model.groups().size() > view.groups.size())
    unary = run.scale().resolution;  // of unary factors
  const double pair = sample_median([&] {
    const int g = random.below(std::ssize(costs));
    const Group& group = *view.groups[g];
    return costs[g](0, 1) *
           group.weight(static_cast<Index>(random.next() % group.scopes.factor_index_bound()));
  });
  return std::min(unary, pair) * scale >= 1000;
}

}  // namespace factorloom::moves
