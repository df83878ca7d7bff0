#include "lattice.hpp"

#include <atomic>
#include <bit>
#include <new>
#include <numeric>

#include "factorloom/kernels/random.hpp"
#include "factorloom/runtime/deadline.hpp"
#include "simplices.hpp"

namespace factorloom {
namespace {

// A hash table that indexes keys in insertion order. The keys are random, so their top bits are the hash.
class KeyIndex {
 public:
  explicit KeyIndex(Index expected) { rehash(expected); }

  const LargeVector<std::uint64_t>& keys() const { return keys_; }
  /// Returns the index of `key`, or -1 if it is absent.
  std::int32_t find(std::uint64_t key) const { return slots_[find_slot(key)]; }

  std::int32_t insert(std::uint64_t key) {
    const Index slot = find_slot(key);
    return slots_[slot] >= 0 ? slots_[slot] : add(key, slot);
  }

 private:
  Index find_slot(std::uint64_t key) const {
    auto offset = static_cast<Index>(key >> shift_);
    while (slots_[offset] >= 0 && keys_[slots_[offset]] != key) [[unlikely]] {
      offset = (offset + 1) & (slots_.size() - 1);
    }
    return offset;
  }

  [[gnu::noinline]] std::int32_t add(std::uint64_t key, Index slot) {
    const auto index = static_cast<std::int32_t>(keys_.size());
    slots_[slot] = index;
    keys_.push_back(key);
    if (count_slots(index + 1) > slots_.size()) rehash(2 * index);
    return index;
  }

  // Collisions cause branch mispredictions, so the load factor stays low while the table fits the cache.
  static Index count_slots(Index keys) {
    return std::max(2 * keys, std::min<Index>(8 * keys, (1 << 18) - 2)) + 2;
  }

  void rehash(Index keys) {
    const std::size_t size = std::bit_ceil<std::size_t>(count_slots(keys));
    slots_ = {};
    slots_ = Buffer<std::int32_t>(size, -1);
    shift_ = 64 - std::countr_zero(size);
    for (std::int32_t n = 0; n < std::ssize(keys_); ++n) slots_[find_slot(keys_[n])] = n;
  }

  Buffer<std::int32_t> slots_;
  int shift_ = 0;
  LargeVector<std::uint64_t> keys_;
};

struct LatticeBuilder {
  const PointSets& points;
  const std::function<void(Index)>& progress_callback;
  std::vector<std::uint64_t> directions = make_direction_keys(points.dimensions);
  std::atomic<Index> copies = 0;

  void report_progress(Index new_copies) {
    check_planning_deadline();
    const Index total = copies += new_copies;
    if (progress_callback) progress_callback(total);
    if (total > std::numeric_limits<std::int32_t>::max() / 2) throw std::bad_alloc();
  }

  // Fills in the corners of a strip, and returns the keys of its vertices.
  LargeVector<std::uint64_t> build_strip(int side, Index strip, Corner* corners) {
    const Tiling& tiling = points.tilings[side];
    const Index corner_count = std::ssize(directions);
    const Index end = tiling.first_column(strip + 1);
    const auto batch = std::make_unique<SimplexBatch>();
    KeyIndex key_index(std::min<Index>(tiling.sites() / 4, 8000));
    Index reported_count = 0;
    Index batches = 0;
    for (Index row = 0; row < tiling.rows(); ++row) {
      for (Index column = tiling.first_column(strip); column < end; column += PointSets::batch) {
        const Index first = row * tiling.columns() + column;
        const Index count = std::min(PointSets::batch, end - column);
        points.read(side, first, count, batch->coordinates);
        find_simplices(directions, count, *batch);
        for (Index k = 0; k < corner_count; ++k) {
          for (Index i = 0; i < count; ++i) {
            const Index offset = k * PointSets::batch + i;
            corners[(first + i) * corner_count + k] = {key_index.insert(batch->keys[offset]),
                                                       static_cast<float>(batch->weights[offset])};
          }
        }
        if (++batches % 32 == 0)
          report_progress(std::ssize(key_index.keys()) -
                          std::exchange(reported_count, std::ssize(key_index.keys())));
      }
    }
    report_progress(std::ssize(key_index.keys()) - reported_count);
    return key_index.keys();
  }
};

void sort_copies(Lattice::Side& side, Index vertex_count) {
  // A counting sort, during which each entry of `copy_ends` advances from the start to the end of its vertex.
  side.copy_ends.assign(vertex_count + 2, 0);
  for (const std::int32_t vertex : side.vertex_of_copy) ++side.copy_ends[vertex + 2];
  std::partial_sum(side.copy_ends.begin(), side.copy_ends.end(), side.copy_ends.begin());
  side.copies.resize(side.vertex_of_copy.size());
  for (std::int32_t copy = 0; copy < std::ssize(side.copies); ++copy) {
    side.copies[side.copy_ends[side.vertex_of_copy[copy] + 1]++] = copy;
  }
}

LargeVector<std::uint32_t> find_lines(std::uint64_t direction, const KeyIndex& vertices) {
  const auto count = static_cast<std::int32_t>(vertices.keys().size());
  LargeVector<std::int32_t> next(count);
  LargeVector<char> has_predecessor(count + 1);
  for (std::int32_t v = 0; v < count; ++v) {
    next[v] = vertices.find(vertices.keys()[v] + direction);
    has_predecessor[next[v] + 1] = 1;
  }
  LargeVector<std::uint32_t> entries;
  for (std::int32_t start = 0; start < count; ++start) {
    if (has_predecessor[start + 1] != 0 || next[start] < 0) continue;
    for (std::int32_t v = start; v >= 0; v = next[v]) entries.push_back(2 * v + (v != start ? 1 : 0));
  }
  entries.push_back(0);
  entries.shrink_to_fit();
  return entries;
}

// The impulse response of the blur between the corners of a simplex. The blur takes at most one step along
// each direction in order, which halves the value; a missing vertex ends the path. The directions sum to
// zero, so two corners are connected by the steps between them, and backward along all other directions.
class CornerResponses {
 public:
  explicit CornerResponses(const Lattice& lattice)
      : corners_(lattice.corner_count),
        missing_vertex_(lattice.vertex_count),
        next_((missing_vertex_ + 1) * corners_, missing_vertex_) {
    for (Index j = 0; j < corners_; ++j) {
      const LargeVector<std::uint32_t>& entries = lattice.lines[j];
      for (Index e = 1; e < std::ssize(entries); ++e) {
        if (entries[e] % 2 == 1) next_[entries[e - 1] / 2 * corners_ + j] = entries[e] / 2;
      }
    }
  }

  // Fills the matrix whose quadratic form in the barycentric weights of a point is its self weight.
  void fill(const std::int32_t* simplex, float* matrix) const {
    int step_after[PointSets::max_dimensions + 1] = {};
    for (Index k = 0; k < corners_; ++k) {
      for (int j = 0; j < corners_; ++j) {
        if (next_[simplex[k] * corners_ + j] == simplex[(k + 1) % corners_]) step_after[k] = j;
      }
    }
    for (Index a = 0; a < corners_; ++a) {
      std::uint64_t steps = 0;
      float weight = 1;
      for (Index k = a, length = 1; length <= corners_; ++length) {
        steps |= std::uint64_t{1} << step_after[k];
        weight /= 2;
        k = k + 1 == corners_ ? 0 : k + 1;
        matrix[a * corners_ + k] = weight * count_paths(simplex[a], steps) + (k == a ? 1 : 0);
      }
    }
  }

 private:
  // The steps in descending order represent the reverse path, which takes their negatives in ascending order.
  int count_paths(Index from, std::uint64_t steps) const {
    Index up = from;
    Index down = from;
    for (std::uint64_t low = steps, high = steps; low != 0; low &= low - 1, high ^= std::bit_floor(high)) {
      up = next_[up * corners_ + std::countr_zero(low)];
      down = next_[down * corners_ + std::bit_width(high) - 1];
    }
    return (up != missing_vertex_ ? 1 : 0) + (down != missing_vertex_ ? 1 : 0);
  }

  Index corners_;
  Index missing_vertex_;
  LargeVector<std::int32_t> next_;  // by vertex and direction
};

}  // namespace

double get_direction_step(Index direction, Index coordinate) {
  const Index j = coordinate + 1;
  return direction > j ? 0 : (direction == j ? j : -1) * std::sqrt(1.5 / (j * (j + 1)));
}

std::vector<std::uint64_t> make_direction_keys(int dimensions) {
  Random random(1);
  std::vector<std::uint64_t> keys(dimensions + 1);
  for (int j = 0; j < dimensions; ++j) {
    keys[j] = random.next();
    keys.back() -= keys[j];
  }
  return keys;
}

Lattice::Lattice(const PointSets& points, const std::function<void(Index)>& progress_callback)
    : corner_count(points.dimensions + 1), sides(points.tilings.size()), lines(corner_count) {
  LatticeBuilder builder{points, progress_callback};
  std::vector<LargeVector<std::uint64_t>> strip_keys[2];
  for (int s = 0; s < std::ssize(sides); ++s) {
    sides[s].corners = Buffer<Corner>(points.tilings[s].sites() * corner_count);
    strip_keys[s].resize(points.tilings[s].strips());
    parallel_tasks(points.tilings[s].strips(), [&](Index strip) {
      strip_keys[s][strip] = builder.build_strip(s, strip, sides[s].corners.data());
    });
  }
  KeyIndex vertices(builder.copies);
  for (int s = 0; s < std::ssize(sides); ++s) {
    sides[s].first_copy = {0};
    for (LargeVector<std::uint64_t>& keys : strip_keys[s]) {
      for (const std::uint64_t key : std::exchange(keys, {}))
        sides[s].vertex_of_copy.push_back(vertices.insert(key));
      sides[s].first_copy.push_back(std::ssize(sides[s].vertex_of_copy));
      builder.report_progress(0);
    }
  }
  vertex_count = std::ssize(vertices.keys());
  parallel_for(corner_count + std::ssize(sides), vertex_count < 1000 ? 64 : 1, [&](Index begin, Index end) {
    for (Index task = begin; task < end; ++task) {
      builder.report_progress(0);
      if (task < corner_count) lines[task] = find_lines(builder.directions[task], vertices);
      if (task >= corner_count) sort_copies(sides[task - corner_count], vertex_count);
    }
  });
}

Buffer<float> Lattice::self_weights(const Tiling& tiling) const {
  constexpr Index cache_size = 1024;  // adjacent points usually share a simplex
  const CornerResponses responses(*this);
  const Side& side = sides[0];
  const Index n = corner_count;
  Buffer<float> weights(tiling.sites());
  parallel_tasks(tiling.strips(), [&](Index strip) {
    std::vector<std::uint64_t> cached(cache_size);
    Buffer<float> matrices(cache_size * n * n);
    for (Index row = 0; row < tiling.sites(); row += tiling.columns()) {
      for (Index site = row + tiling.first_column(strip); site < row + tiling.first_column(strip + 1);
           ++site) {
        if (site % 4096 == 0) check_planning_deadline();
        const Corner* corners = &side.corners[site * n];
        std::uint64_t hash = 1;
        for (Index k = 0; k < n; ++k) hash = (hash + corners[k].vertex) * 0x9e3779b97f4a7c15;
        const Index entry = hash >> (64 - std::countr_zero<std::size_t>(cache_size));
        float* matrix = &matrices[entry * n * n];
        if (std::exchange(cached[entry], hash | 1) != (hash | 1)) {
          std::int32_t simplex[PointSets::max_dimensions + 1];
          for (Index k = 0; k < n; ++k)
            simplex[k] = side.vertex_of_copy[side.first_copy[strip] + corners[k].vertex];
          responses.fill(simplex, matrix);
        }
        float sum = 0;
        for (Index a = 0; a < n; ++a) {
          float response = 0;
          for (Index b = 0; b < n; ++b) response += matrix[a * n + b] * corners[b].weight;
          sum += corners[a].weight * response;
        }
        weights[site] = sum;
      }
    }
  });
  return weights;
}

}  // namespace factorloom
