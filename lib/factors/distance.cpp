#include "factorloom/factors/distance.hpp"

#include <algorithm>
#include <array>

#include "factorloom/error.hpp"
#include "factorloom/model.hpp"

namespace factorloom {
namespace {

// One lane of a tile's message, from `inputs` labels to `outputs`.
struct Lane {
  const double* in;
  double* out;
  Index stride;
  Label inputs;
  Label outputs;
};

// Combines the lower and the higher labels separately, which is valid for either sign of `cost`.
void compute_potts_message(Semiring semiring, double cost, const Lane& lane) {
  const auto in = [&](Label l) { return l < lane.inputs ? lane.in[l * lane.stride] : infinity; };
  const Label labels = std::max(lane.inputs, lane.outputs);
  double below = infinity;
  for (Label l = 0; l < lane.outputs; ++l) {
    lane.out[l * lane.stride] = below;
    below = combine(semiring, below, in(l));
  }
  double above = infinity;
  for (Label l = labels - 1; l >= 0; --l) {
    if (l < lane.outputs) {
      double& out = lane.out[l * lane.stride];
      out = combine(semiring, in(l), cost + combine(semiring, out, above));
    }
    above = combine(semiring, above, in(l));
  }
}

void enumerate_message(Semiring semiring, const DistanceCost& cost, const Lane& lane) {
  for (Label to = 0; to < lane.outputs; ++to) {
    double total = infinity;
    for (Label from = 0; from < lane.inputs; ++from) {
      total = combine(semiring, total, lane.in[from * lane.stride] + cost(from, to));
    }
    lane.out[to * lane.stride] = total;
  }
}

}  // namespace

Distance::Distance(const DistanceCost& cost) {
  require(std::isfinite(cost.weight), "the weight of a distance must be finite, not {}", cost.weight);
  require(cost.truncation >= 0, "distance: truncation = {}; expected a nonnegative number", cost.truncation);
  static_cast<DistanceCost&>(*this) = cost;
}

std::string Distance::name() const {
  if (is_potts()) return "Potts";
  return fmt::format("{}{}", truncation < infinity ? "truncated " : "",
                     norm == Norm::linear ? "linear" : "quadratic");
}

void Distance::validate(const Model& model, const Scopes& scopes) const {
  const auto has_shaped_labels = [](const Block& block) { return block.labels.rank() > 1; };
  const bool check_shapes = !is_potts() && std::ranges::any_of(model.blocks(), has_shaped_labels);
  scopes.for_each_representative([&](Index, Scope scope) {
    if (scope.size() != 2) fail("a {} factor joins two variables, not {}", name(), scope.size());
    if (check_shapes && (model.label_space(scope[0]).rank() > 1 || model.label_space(scope[1]).rank() > 1)) {
      fail("a {} factor needs labels with one axis; use a Deformation for shaped labels", name());
    }
  });
}

double Distance::total_energy(const Group& group, Labels labeling) const {
  double total = 0;
  // Equal labels come in runs on a grid, but in a list the branch that skips them would be mispredicted.
  if (const ScopeList* list = group.scopes.list(); list != nullptr && list->numbers.empty()) {
    constexpr Index chunk = 256;
    std::array<double, chunk> weights;
    weights.fill(1);
    const DistanceCost cost = *this;
    for (Index first = 0; first < list->size(); first += chunk) {
      const Index count = std::min(chunk, list->size() - first);
      if (!group.weights.empty()) group.weights.read(first, std::span(weights.data(), count));
      const Variable* ends = &list->variables[2 * first];
      for (Index i = 0; i < count; ++i)
        total += weights[i] * cost(labeling[ends[2 * i]], labeling[ends[2 * i + 1]]);
    }
    return total;
  }
  group.scopes.for_each([&](Index factor, Scope scope) {
    const Label a = labeling[scope[0]];
    const Label b = labeling[scope[1]];
    if (a != b) total += group.weight(factor) * (*this)(a, b);
  });
  return total;
}

void Distance::messages(Semiring semiring, const Tile& tile) const {
  const Index lanes = tile.lanes();
  const bool attractive = std::ranges::all_of(tile.weights, [&](double w) { return w * weight >= 0; });
  for (int to = 0; to < 2; ++to) {
    if (tile.out[to] == nullptr) continue;
    const Label inputs = tile.label_counts[1 - to];
    const Label outputs = tile.label_counts[to];
    // The setup of the transform takes as long as a few dozen pairs of labels.
    const Index min_transform_pairs = semiring == Semiring::min ? 100 : 12;
    if (attractive && Index{inputs} * outputs * lanes >= min_transform_pairs) {
      transform_axis(semiring, {.norm = norm, .weight = weight, .truncation = truncation},
                     {.inputs = inputs, .outputs = outputs, .inner = lanes, .inner_weights = tile.weights},
                     tile.in[1 - to], tile.out[to]);
      continue;
    }
    for (Index n = 0; n < lanes; ++n) {
      const DistanceCost cost{norm, weight * tile.weights[n], truncation};
      const Lane lane{tile.in[1 - to] + n, tile.out[to] + n, lanes, inputs, outputs};
      is_potts() && inputs > 3 ? compute_potts_message(semiring, cost(0, 1), lane)
                               : enumerate_message(semiring, cost, lane);
    }
  }
}

Distance potts(double weight) { return linear(weight, 1); }
Distance linear(double weight, double truncation) { return Distance({Norm::linear, weight, truncation}); }
Distance quadratic(double weight, double truncation) {
  return Distance({Norm::quadratic, weight, truncation});
}

}  // namespace factorloom
