#include "planar_joint.hpp"

#include "factorloom/kernels/parallel.hpp"
#include "factorloom/kernels/plane_transform.hpp"
#include "factorloom/runtime/buffer.hpp"
#include "joint_geometry.hpp"

namespace factorloom {
namespace {

bool has_one_spring_per_type(const Joint& joint, int end) {
  for (Index type = 0; type < get_part(joint, end).types; ++type) {
    const Joint::Spring& first = get_spring(joint, end, type, 0);
    for (Index other = 1; other < get_part(joint, 1 - end).types; ++other) {
      const Joint::Spring& spring = get_spring(joint, end, type, other);
      if (spring.weights != first.weights || spring.rest != first.rest) return false;
    }
  }
  return true;
}

// Returns the cost of (the position of part `end`) - (the position of the other part).
Parabola get_parabola(const Joint::Spring& spring, double weight, int end, int axis) {
  return {weight * spring.weights[axis], end == 1 ? spring.rest[axis] : -spring.rest[axis]};
}

// Transforms one plane for each type of part `owner`, from part `from` to the other.
void transform_planes(const Joint& joint, double weight, int owner, int from, const double* in, double* out) {
  constexpr Index cells_per_task = 1 << 15;
  const Index height = joint.first.axes[0];
  const Index width = joint.first.axes[1];
  const Index cells = height * width;
  parallel_for(get_part(joint, owner).types, cells_per_task / cells + 1, [&](Index begin, Index end) {
    for (Index type = begin; type < end; ++type) {
      const Parabola down = get_parabola(get_spring(joint, owner, type, 0), weight, from, 0);
      const Parabola across = get_parabola(get_spring(joint, owner, type, 0), weight, from, 1);
      double* plane = out + type * cells;
      if (transform_plane(down, across, height, width, in + type * cells, plane)) continue;
      transform_axis(Semiring::min, {Norm::quadratic, down.weight, down.shift}, {1, height, height, width},
                     in + type * cells, plane);
      transform_axis(Semiring::min, {Norm::quadratic, across.weight, across.shift}, {height, width, width, 1},
                     plane, plane);
    }
  });
}

// Returns the range of positions that cost at most `max_cost`, widened by at most one at each end.
std::pair<Index, Index> find_positions_within(Parabola cost, Index other, Index size, double max_cost) {
  const double radius =
      cost.weight > 0 && max_cost < infinity ? std::sqrt(std::max(0.0, max_cost) / cost.weight) : infinity;
  const double rest = static_cast<double>(other) + cost.shift;
  const auto clamp_to_axis = [&](double position) {
    return static_cast<Index>(std::clamp<double>(position, 0, size));
  };
  return {clamp_to_axis(rest - radius), clamp_to_axis(rest + radius + 2)};
}

}  // namespace

bool is_planar(const Joint& joint) {
  return joint.first.axes.rank() == 2 && joint.first.axes == joint.second.axes &&
         joint.norm == Norm::quadratic && joint.first.offsets.empty() && joint.second.offsets.empty() &&
         !joint.periodic[0] && !joint.periodic[1] && joint.truncations[0] == infinity &&
         joint.truncations[1] == infinity;
}

bool compute_planar_message(const Joint& joint, double weight, int to, const double* in, double* out) {
  const int from = 1 - to;
  const int owner = has_one_spring_per_type(joint, from) ? from : to;
  if (owner == to && !has_one_spring_per_type(joint, to)) return false;
  const Index sources = get_part(joint, from).types;
  const Index cells = joint.first.axes.size();
  std::vector<double> biases;
  for (Index type = 0; type < get_part(joint, to).types; ++type) {
    for (Index source = 0; source < sources; ++source)
      biases.push_back(weight * get_spring(joint, to, type, source).bias);
  }
  thread_local Buffer<double> scratch;
  double* planes = scratch.at_least(get_part(joint, owner).types * cells);
  if (owner == from) {
    transform_planes(joint, weight, owner, from, in, planes);
    mix_rows(biases, sources, cells, planes, out);
  } else {
    mix_rows(biases, sources, cells, in, planes);
    transform_planes(joint, weight, owner, from, planes, out);
  }
  return true;
}

Label find_planar_reply(const Joint& joint, const BestReply::Question& question) {
  const int end = question.position;
  const Index height = joint.first.axes[0];
  const Index width = joint.first.axes[1];
  const auto [other_type, other_cell] = std::div(Index{question.other}, height * width);
  const auto [other_y, other_x] = std::div(other_cell, width);
  double min_energy = infinity;
  Index best = 0;
  // The first pass evaluates only the labels at the rest position, for an upper bound that prunes the second.
  for (const bool at_rest : {true, false}) {
    for (Index type = 0; type < get_part(joint, end).types; ++type) {
      const Joint::Spring& spring = get_spring(joint, end, type, other_type);
      const double bias = question.weight * spring.bias;
      if (bias == infinity) continue;
      const Parabola down = get_parabola(spring, question.weight, end, 0);
      const Parabola across = get_parabola(spring, question.weight, end, 1);
      const auto max_cost = [&](double partial_cost) {
        return at_rest ? 0 : min_energy - partial_cost - question.floor;
      };
      const auto [top, bottom] = find_positions_within(down, other_y, height, max_cost(bias));
      for (Index y = top; y < bottom; ++y) {
        const double base = bias + down(y - other_y);
        const Index row = (type * height + y) * width;
        const auto [left, right] = find_positions_within(across, other_x, width, max_cost(base));
        for (Index x = left; x < right; ++x) {
          const double total = question.costs[row + x] + base + across(x - other_x);
          if (total < min_energy) std::tie(min_energy, best) = std::pair(total, row + x);
        }
      }
    }
  }
  return static_cast<Label>(best);
}

}  // namespace factorloom
