#include "vertex_couplings.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "factorloom/runtime/deadline.hpp"
#include "simplices.hpp"

namespace factorloom {
namespace {

// Calls `visit(site, corners, vertices)` for each site, with the global vertex indices of its corners.
template <class Visit>
void for_each_simplex(const Lattice& lattice, int s, const Tiling& tiling, const Visit& visit) {
  const Lattice::Side& side = lattice.sides[s];
  std::int32_t vertices[PointSets::max_dimensions + 1];
  for (Index strip = 0; strip < tiling.strips(); ++strip) {
    for (Index row = 0; row < tiling.sites(); row += tiling.columns()) {
      for (Index site = row + tiling.first_column(strip); site < row + tiling.first_column(strip + 1);
           ++site) {
        const Corner* corners = &side.corners[site * lattice.corner_count];
        for (Index k = 0; k < lattice.corner_count; ++k)
          vertices[k] = side.vertex_of_copy[side.first_copy[strip] + corners[k].vertex];
        visit(site, corners, std::span(vertices, lattice.corner_count));
      }
    }
  }
}

// A point is the barycentric mean of its corners, and the steps between them are known, so any point of a
// simplex determines the positions of its vertices.
std::vector<double> compute_vertex_positions(const PointSets& points, const Lattice& lattice) {
  std::vector<double> positions(points.dimensions * lattice.vertex_count);
  std::vector<char> is_computed(lattice.vertex_count);
  const std::vector<std::uint64_t> directions = make_direction_keys(points.dimensions);
  const auto batch = std::make_unique<SimplexBatch>();
  for (int s = 0; s < std::ssize(lattice.sides); ++s) {
    for_each_simplex(lattice, s, points.tilings[s], [&](Index site, const Corner* corners, auto vertices) {
      if (std::ranges::all_of(vertices, [&](Index v) { return is_computed[v] != 0; })) return;
      points.read(s, site, 1, batch->coordinates);
      find_simplices(directions, 1, *batch);
      for (int c = 0; c < points.dimensions; ++c) {
        double from_first[PointSets::max_dimensions + 1] = {};
        double first = batch->coordinates[c * PointSets::batch];
        for (Index k = 1; k < lattice.corner_count; ++k) {
          const std::uint64_t step =
              batch->keys[k * PointSets::batch] - batch->keys[(k - 1) * PointSets::batch];
          from_first[k] = from_first[k - 1] +
                          get_direction_step(std::ranges::find(directions, step) - directions.begin(), c);
          first -= corners[k].weight * from_first[k];
        }
        for (Index k = 0; k < lattice.corner_count; ++k)
          positions[Index{vertices[k]} * points.dimensions + c] = first + from_first[k];
      }
      for (const Index v : vertices) is_computed[v] = 1;
    });
  }
  return positions;
}

}  // namespace

VertexCouplings::VertexCouplings(const PointSets& points, const Lattice& lattice)
    : dimensions_(points.dimensions), positions_(compute_vertex_positions(points, lattice)) {
  for (double& value : positions_) value /= std::sqrt(variance);
  std::vector<std::int32_t> vertices(lattice.vertex_count);
  std::iota(vertices.begin(), vertices.end(), 0);
  groups_ = vertices;
  form_groups(groups_);
  while (groups_.size() % group_size != 0) groups_.push_back(groups_.back());
  find_neighbors(std::move(vertices));
}

int VertexCouplings::find_widest_coordinate(std::span<const std::int32_t> vertices) const {
  std::pair<double, int> widest;
  for (int c = 0; c < dimensions_; ++c) {
    double low = infinity;
    double high = -infinity;
    for (const Index v : vertices)
      std::tie(low, high) = std::pair(std::min(low, position(v, c)), std::max(high, position(v, c)));
    widest = std::max(widest, {high - low, c});
  }
  return widest.second;
}

// Orders `vertices` so that the groups are the leaves of a k-d tree.
void VertexCouplings::form_groups(std::span<std::int32_t> vertices) const {
  if (std::ssize(vertices) <= group_size) return;
  const Index half = round_up(std::ssize(vertices) / 2, group_size);
  const int widest = find_widest_coordinate(vertices);
  std::ranges::nth_element(vertices, vertices.begin() + half, {},
                           [&](Index v) { return position(v, widest); });
  form_groups(vertices.first(half));
  form_groups(vertices.subspan(half));
}

// After sorting along one coordinate, the vertices within the radius of a group lie in one interval.
void VertexCouplings::find_neighbors(std::vector<std::int32_t> vertices) {
  // The radius that contains a fixed fraction of a Gaussian's mass grows with the dimension.
  const double radius = std::sqrt(13.8 + 2 * std::max(0, dimensions_ - 5));
  const auto min_weight = static_cast<float>(std::exp(-radius * radius / 2));
  const auto key = [&, widest = find_widest_coordinate(vertices)](Index v) { return position(v, widest); };
  std::ranges::sort(vertices, {}, key);
  const Index count = std::ssize(vertices);
  const Index pitch = count + row_padding;
  std::vector<double> sorted(dimensions_ * pitch);
  for (Index i = 0; i < count; ++i) {
    for (int c = 0; c < dimensions_; ++c) sorted[c * pitch + i] = position(vertices[i], c);
  }
  std::vector<float> weights(group_size * pitch);
  std::vector<Index> candidates(count);
  neighbors_.reserve(std::ssize(groups_) / group_size * std::min<Index>(count, 400));
  for (Index first = 0; first < std::ssize(groups_); first += group_size) {
    check_planning_deadline();
    const std::span group = std::span(groups_).subspan(first, group_size);
    const auto [low, high] = std::ranges::minmax(group, {}, key);
    const Index begin =
        std::ranges::lower_bound(vertices, key(low) - 1.01 * radius, {}, key) - vertices.begin();
    const Index end =
        std::ranges::upper_bound(vertices, key(high) + 1.01 * radius, {}, key) - vertices.begin();
    for (Index k = 0; k < group_size; ++k) {
      get_filter_kernels<float>().gaussians(
          std::span(positions_).subspan(Index{group[k]} * dimensions_, dimensions_), &sorted[begin], pitch,
          &weights[k * pitch + begin], end - begin);
    }
    for (Index k = 0; k < group_size; ++k) {
      for (float& weight : std::span(weights).subspan(k * pitch + begin, end - begin))
        weight = weight >= min_weight ? weight : 0;
    }
    Index candidate_count = 0;
    for (Index i = begin; i < end; ++i) {
      float sum = weights[i];
      for (Index k = 1; k < group_size; ++k) sum += weights[k * pitch + i];
      candidates[candidate_count] = i;
      candidate_count += static_cast<Index>(sum > 0);
    }
    for (const Index i : std::span(candidates).first(candidate_count)) {
      Neighbor& neighbor = neighbors_.emplace_back();
      neighbor.vertex = vertices[i];
      for (Index k = 0; k < group_size; ++k) neighbor.weights[k] = weights[k * pitch + i];
    }
    first_neighbor_.push_back(std::ssize(neighbors_));
  }
}

template <class T>
void VertexCouplings::blur(const T* in, T* out, Index channels) const {
  const FilterKernels<T>& kernels = get_filter_kernels<T>();
  parallel_for(std::ssize(groups_) / group_size, 256, [&](Index begin, Index end) {
    for (Index g = begin; g < end; ++g) {
      kernels.gather({neighbors_.data() + first_neighbor_[g], neighbors_.data() + first_neighbor_[g + 1]},
                     &groups_[g * group_size], in, channels, out);
    }
  });
}

template void VertexCouplings::blur(const float*, float*, Index) const;
template void VertexCouplings::blur(const double*, double*, Index) const;

Buffer<float> VertexCouplings::self_weights(const Lattice& lattice, const Tiling& tiling) const {
  Buffer<float> weights(tiling.sites(), 0);
  for_each_simplex(lattice, 0, tiling, [&](Index site, const Corner* corners, auto vertices) {
    for (Index a = 0; a < lattice.corner_count; ++a) {
      weights[site] += corners[a].weight * corners[a].weight;
      for (Index b = 0; b < a; ++b) {
        double square = 0;
        for (int c = 0; c < dimensions_; ++c) {
          const double step = position(vertices[a], c) - position(vertices[b], c);
          square += step * step;
        }
        weights[site] +=
            2 * corners[a].weight * corners[b].weight * std::exp(static_cast<float>(-square / 2));
      }
    }
  });
  return weights;
}

}  // namespace factorloom
