#include "factorloom/factors/deformation.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/model.hpp"
#include "joint_geometry.hpp"
#include "planar_joint.hpp"

namespace factorloom {
namespace {

template <class T>
void apply_default(std::vector<T>& values, Index size, T fallback, std::string_view name) {
  if (values.empty()) values.assign(size, fallback);
  require(std::ssize(values) == size, "deformation: {1} has {2} values; expected {0}", size, name,
          values.size());
}

void complete_and_validate_spring(Joint::Spring& spring, int rank) {
  require(!spring.weights.empty(),
          "deformation: Spring::weights is empty; expected one value, or one per axis");
  if (spring.weights.size() == 1) spring.weights.resize(rank, double{spring.weights[0]});
  apply_default(spring.weights, rank, 0.0, "Spring::weights");
  apply_default(spring.rest, rank, 0.0, "Spring::rest");
  for (const double weight : spring.weights)
    require(weight >= 0 && weight < infinity,
            "deformation: Spring::weights contains {}; expected finite nonnegative values", weight);
  for (const double rest : spring.rest)
    require(std::isfinite(rest), "deformation: Spring::rest contains {}; expected finite values", rest);
  require(spring.bias > -infinity, "deformation: Spring::bias = {}; expected a finite number or infinity",
          spring.bias);
}

void validate_part(const Joint& joint, const Joint::Part& part) {
  constexpr Index max_cells = std::numeric_limits<Label>::max();
  require(part.types > 0 && part.axes.size() > 0 && part.labels().size() <= max_cells,
          "deformation: Part::types = {} and Part::axes = {}; expected 1 to 2^31 - 1 labels", part.types,
          part.axes.text());
  if (part.offsets.empty()) return;
  const Index expected = part.types * Shape(part.axes.extents().first(joint.pose_axes)).size() *
                         (part.axes.rank() - joint.pose_axes);
  require(std::ssize(part.offsets) == expected, "deformation: Part::offsets has {1} values; expected {0}",
          expected, part.offsets.size());
  for (Index type = 0; type < part.types; ++type) {
    require(JointFrame(joint, part, type).shape.size() <= max_cells,
            "deformation: the bounding box of Part::offsets exceeds {} cells", max_cells);
  }
}

// Returns the best label of part `end` under `costs`, if the other part has the label `other`.
Label find_best_label(const Joint& joint, double weight, int end, const double* costs, Label other) {
  const Joint::Part& part = get_part(joint, end);
  const Joint::Part& fixed = get_part(joint, 1 - end);
  const Index other_type = other / fixed.axes.size();
  const Shape::Point anchor = get_joint_position(joint, fixed, other_type, other % fixed.axes.size());
  const int last = part.axes.rank() - 1;
  double min_energy = infinity;
  Index best = 0;
  for (Index row = 0; row < part.types * part.axes.size(); row += part.axes[last]) {
    const Index type = row / part.axes.size();
    const Joint::Spring& spring = get_spring(joint, end, type, other_type);
    const Shape::Point position = get_joint_position(joint, part, type, row % part.axes.size());
    double base = spring.bias;
    for (int axis = 0; axis < last; ++axis) {
      base += get_axis_cost(joint, spring, end, axis)(static_cast<double>(position[axis] - anchor[axis]),
                                                      part.axes[axis]);
    }
    const AxisCost cost = get_axis_cost(joint, spring, end, last);
    for (Index x = 0; x < part.axes[last]; ++x) {
      if (costs[row + x] + weight * base >= min_energy) continue;
      const double total =
          costs[row + x] +
          weight * (base + cost(static_cast<double>(position[last] + x - anchor[last]), part.axes[last]));
      if (total < min_energy) std::tie(min_energy, best) = std::pair(total, row + x);
    }
  }
  return static_cast<Label>(best);
}

}  // namespace

Deformation::Deformation(Joint joint) : joint_(std::move(joint)) {
  const int rank = joint_.first.axes.rank();
  require(rank > 0 && joint_.second.axes.rank() == rank,
          "deformation: the parts have the axes {} and {}; expected equal positive ranks",
          joint_.first.axes.text(), joint_.second.axes.text());
  require(joint_.pose_axes >= 0 && joint_.pose_axes < rank,
          "deformation: Joint::pose_axes = {1}; expected a value in [0, {0})", rank, joint_.pose_axes);
  apply_default(joint_.periodic, rank, false, "Joint::periodic");
  apply_default(joint_.truncations, rank, infinity, "Joint::truncations");
  for (int axis = 0; axis < rank; ++axis) {
    require(joint_.truncations[axis] >= 0,
            "deformation: Joint::truncations contains {}; expected nonnegative values",
            joint_.truncations[axis]);
    require(!joint_.periodic[axis] || joint_.first.axes[axis] == joint_.second.axes[axis],
            "deformation: periodic axis {} must have the same extent in both parts", axis);
  }
  validate_part(joint_, joint_.first);
  validate_part(joint_, joint_.second);
  constexpr Index max_type_pairs = 1 << 22;
  const Index pairs = joint_.first.types * joint_.second.types;
  require(pairs <= max_type_pairs, "deformation: the parts have {1} pairs of types; expected at most {0}",
          max_type_pairs, pairs);
  for (Joint::Spring& spring : joint_.springs) complete_and_validate_spring(spring, rank);
  if (joint_.springs.size() == 1) joint_.springs.resize(pairs, Joint::Spring(joint_.springs[0]));
  require(std::ssize(joint_.springs) == pairs,
          "deformation: Joint::springs has {1} entries; expected 1, or {0} for the pairs of types", pairs,
          joint_.springs.size());
}

Deformation::Deformation(const Shape& axes, double weight, Norm norm)
    : Deformation(
          Joint{.first = {axes}, .second = {axes}, .springs = {{.weights = {weight}}}, .norm = norm}) {}

void Deformation::validate(const Model& model, const Scopes& scopes) const {
  scopes.for_each_representative([&](Index, Scope scope) {
    require(scope.size() == 2, "a deformation joins two variables, not {}", scope.size());
    for (int end = 0; end < 2; ++end) {
      const Joint::Part& part = get_part(joint_, end);
      const Shape actual = model.label_space(scope[end]);
      if (actual == part.labels() || actual == Shape(part.labels().size()) ||
          actual == Shape(part.types) * part.axes)
        continue;
      fail("a deformation needs variable {} to have labels of shape {}, not {}", model.name(scope[end]),
           part.labels().text(), actual.text());
    }
  });
}

double Deformation::energy(Index /*factor*/, Labels labels) const {
  const auto [first_type, first_cell] = std::div(Index{labels[0]}, joint_.first.axes.size());
  const auto [second_type, second_cell] = std::div(Index{labels[1]}, joint_.second.axes.size());
  const Shape::Point a = get_joint_position(joint_, joint_.first, first_type, first_cell);
  const Shape::Point b = get_joint_position(joint_, joint_.second, second_type, second_cell);
  const Joint::Spring& spring = get_spring(joint_, 0, first_type, second_type);
  double total = spring.bias;
  for (int axis = 0; axis < joint_.first.axes.rank(); ++axis) {
    total += get_axis_cost(joint_, spring, 1, axis)(static_cast<double>(b[axis] - a[axis]),
                                                    joint_.first.axes[axis]);
  }
  return total;
}

void Deformation::messages(Semiring semiring, const Tile& tile) const {
  const Index lanes = tile.lanes();
  std::vector<double> in;
  std::vector<double> out;
  for (int to = 0; to < 2; ++to) {
    if (tile.out[to] == nullptr) continue;
    if (lanes == 1) {
      compute_joint_message(semiring, joint_, tile.weights[0], to, tile.in[1 - to], tile.out[to]);
      continue;
    }
    in.resize(tile.label_counts[1 - to]);
    out.resize(tile.label_counts[to]);
    for (Index n = 0; n < lanes; ++n) {
      for (Index l = 0; l < std::ssize(in); ++l) in[l] = tile.in[1 - to][l * lanes + n];
      compute_joint_message(semiring, joint_, tile.weights[n], to, in.data(), out.data());
      for (Index l = 0; l < std::ssize(out); ++l) tile.out[to][l * lanes + n] = out[l];
    }
  }
}

Label Deformation::best_reply(const Question& question) const {
  return is_planar(joint_)
             ? find_planar_reply(joint_, question)
             : find_best_label(joint_, question.weight, question.position, question.costs, question.other);
}

double Deformation::minimise(const CostedFactor& problem, std::span<Label> best) const {
  const auto row = [&](int end) { return std::span(problem.costs[end], problem.label_counts[end]); };
  const auto is_clamped = [&](int end) {
    return std::ranges::count(row(end), infinity) + 1 == std::ssize(row(end));
  };
  const int first = is_clamped(1) ? 1 : 0;
  if (is_clamped(first)) {
    best[first] = static_cast<Label>(std::ranges::min_element(row(first)) - row(first).begin());
  } else {
    std::vector<double> totals(row(first).size());
    compute_joint_message(Semiring::min, joint_, problem.weight, first, problem.costs[1 - first],
                          totals.data());
    std::ranges::transform(totals, row(first), totals.begin(), std::plus());
    best[first] = static_cast<Label>(std::ranges::min_element(totals) - totals.begin());
  }
  best[1 - first] = best_reply({0, problem.weight, 1 - first, best[first], problem.costs[1 - first]});
  return problem.weight * energy(0, best) + row(0)[best[0]] + row(1)[best[1]];
}

}  // namespace factorloom
