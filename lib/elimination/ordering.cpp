#include "factorloom/elimination/ordering.hpp"

#include <algorithm>
#include <queue>

#include "elimination_graph.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/kernels/random.hpp"
#include "width_bound.hpp"

namespace factorloom {
namespace {

// Orders with more entries are discarded. One within this limit may be unusable, but can lead to a better
// one.
constexpr double max_usable_entries = 1e16;
constexpr double work_per_step = 6;

// An ordering and, for each position, the size of the largest clique in the subtree rooted there.
struct Attempt {
  Ordering ordering;
  std::vector<double> max_subtree_clique;
};

// The priority of a greedy elimination: by stage, and then by fill with a fixed random perturbation per
// vertex.
struct Strategy {
  std::span<const int> prefix;  // eliminated first, in this order
  std::vector<int> stages;      // empty if there is only one
  double noise = 0;
  double degree_weight = 0;
};

EliminationGraph make_graph(const InteractionGraph& input, bool weighted) {
  std::vector<double> weights(input.label_counts.size(), 1);
  // Integer weights keep the fill counts exact.
  if (weighted)
    std::ranges::transform(input.label_counts, weights.begin(),
                           [](Label count) { return std::round(4 * std::log2(count)); });
  EliminationGraph graph(std::move(weights));
  for (Index e = 0; e < std::ssize(input.edges); ++e) {
    if (e % 4096 == 4095) check_planning_deadline();
    graph.add_edge(input.edges[e].first, input.edges[e].second);
  }
  return graph;
}

class GreedyElimination {
 public:
  GreedyElimination(const InteractionGraph& input, EliminationGraph graph, double limit)
      : input_(input),
        graph_(std::move(graph)),
        limit_(limit),
        first_step_(graph_.steps()),
        max_subtree_clique_(graph_.size()) {
    attempt_.ordering.entries = 0;
  }

  Attempt run(const Strategy& strategy, Random random, const Run* context) {
    for (const int vertex : strategy.prefix) {
      if (!eliminate(vertex)) return finish(false);
    }
    std::vector<double> noise(graph_.size());
    for (double& value : noise) value = random.uniform();
    const auto key = [&](int v) {
      const double fill = graph_.fill(v);
      const bool is_last = !input_.is_last.empty() && input_.is_last[v];
      const double stage =
          (is_last ? 1 + graph_.size() : 0) + (fill > 0 && !strategy.stages.empty() ? strategy.stages[v] : 0);
      const double cost = fill > 0 ? fill + strategy.degree_weight * graph_.neighbor_weight(v) : 0;
      return Key{static_cast<float>(stage),
                 static_cast<float>(cost * (1 + strategy.noise * noise[v]) + 0.5 * noise[v]), v};
    };
    std::priority_queue<Key, std::vector<Key>, std::greater<>> queue;
    std::vector<Key> current(graph_.size());
    for (int v = 0; v < graph_.size(); ++v) {
      if (!graph_.is_eliminated(v)) queue.push(current[v] = key(v));
    }
    graph_.drain_changed();
    // An increased key is updated lazily, when its vertex reaches the top of the queue.
    for (Index step = 1; !queue.empty(); ++step) {
      const Key top = queue.top();
      queue.pop();
      attempt_.ordering.work += 50;
      const int vertex = std::get<2>(top);
      if (graph_.is_eliminated(vertex) || top != current[vertex]) continue;
      if (key(vertex) != top) {
        queue.push(current[vertex] = key(vertex));
        continue;
      }
      if (!eliminate(vertex) || (step % 1024 == 0 && context != nullptr && context->interrupted()))
        return finish(false);
      for (const int v : graph_.drain_changed()) {
        if (!graph_.is_eliminated(v) && key(v) < current[v]) queue.push(current[v] = key(v));
      }
    }
    return finish(true);
  }

  // Runs until `work` or `bytes` is exceeded, and then sorts the remaining vertices by degree.
  Ordering run_within(const Strategy& strategy, Random random, double work, double bytes,
                      const Run& context) {
    max_steps_ = first_step_ + work / work_per_step;
    max_bytes_ = bytes;
    Attempt attempt = run(strategy, random, &context);
    if (std::ssize(attempt.ordering.vertices) == graph_.size()) return std::move(attempt.ordering);
    std::vector<int> order = std::move(attempt_.ordering.vertices);
    const Index eliminated = std::ssize(order);
    for (int v = 0; v < graph_.size(); ++v) {
      if (!graph_.is_eliminated(v)) order.push_back(v);
    }
    std::ranges::stable_sort(order.begin() + eliminated, order.end(), {},
                             [&](int v) { return graph_.neighbor_weight(v); });
    return {.vertices = std::move(order), .work = attempt.ordering.work};
  }

 private:
  using Key = std::tuple<float, float, int>;

  // Returns false if the elimination would exceed a limit.
  bool eliminate(int vertex) {
    double entries = input_.label_counts[vertex];
    for (const int other : graph_.neighbors(vertex)) entries *= input_.label_counts[other];
    attempt_.ordering.entries += entries;
    if (attempt_.ordering.entries > limit_ || graph_.steps() > max_steps_ || graph_.bytes() > max_bytes_)
      return false;
    const double max_clique = std::max(entries, max_subtree_clique_[vertex]);
    for (const int other : graph_.neighbors(vertex))
      max_subtree_clique_[other] = std::max(max_subtree_clique_[other], max_clique);
    attempt_.ordering.vertices.push_back(vertex);
    attempt_.max_subtree_clique.push_back(max_clique);
    graph_.eliminate(vertex);
    return true;
  }

  Attempt finish(bool complete) {
    attempt_.ordering.work += work_per_step * (graph_.steps() - first_step_) + 100.0 * graph_.size();
    return complete ? std::move(attempt_) : Attempt{.ordering = {.work = attempt_.ordering.work}};
  }

  const InteractionGraph& input_;
  EliminationGraph graph_;
  double limit_;
  double first_step_;
  double max_steps_ = infinity;
  double max_bytes_ = infinity;
  std::vector<double> max_subtree_clique_;
  Attempt attempt_;
};

// Returns the distances from a pseudo-peripheral vertex of each component. Eliminating by distance sweeps
// across a lattice, on which min-fill alone creates cliques about 1.5 times as wide.
std::vector<int> get_sweep_stages(EliminationGraph graph, Random& random) {
  std::vector<int> distances(graph.size(), -1);
  const auto search = [&](int source) {
    std::vector<int> reached{source};
    distances[source] = 0;
    for (std::size_t next = 0; next < reached.size(); ++next) {
      for (const int other : graph.neighbors(reached[next])) {
        if (distances[other] >= 0) continue;
        distances[other] = distances[reached[next]] + 1;
        reached.push_back(other);
      }
    }
    return reached;
  };
  for (int i = 0, first = random.below(graph.size()); i < graph.size(); ++i) {
    const int vertex = (first + i) % graph.size();
    if (distances[vertex] >= 0) continue;
    const std::vector<int> reached = search(vertex);
    for (const int v : reached) distances[v] = -1;
    search(reached.back());
  }
  return distances;
}

// Returns the prefix of an order that leaves only its large cliques and the paths between them to be
// reordered.
std::vector<int> get_small_clique_prefix(const InteractionGraph& input, const Attempt& attempt,
                                         Random& random) {
  const double threshold = std::pow(std::ranges::max(attempt.max_subtree_clique), random.uniform(0.2, 0.9));
  std::vector<int> prefix;
  for (Index i = 0; i < std::ssize(attempt.max_subtree_clique); ++i) {
    const int vertex = attempt.ordering.vertices[i];
    if (attempt.max_subtree_clique[i] < threshold && (input.is_last.empty() || !input.is_last[vertex]))
      prefix.push_back(vertex);
  }
  return prefix;
}

// Returns the work budget of the search. It decreases again once the best order is far from tractable.
double get_search_budget(double entries, double fraction) {
  const double work = entries * work_per_entry;
  return fraction * std::min({work, 4e9, 4e9 * (1e10 / work)});
}

// `budget(entries)` is the total work budget, given the size of the best order so far.
Ordering search_from(Attempt best, const InteractionGraph& input, const EliminationGraph& unweighted,
                     const std::function<double(double)>& budget, std::uint64_t seed, const Run& run) {
  double work_done = best.ordering.work;
  if (best.ordering.entries < infinity && 2 * work_done >= budget(best.ordering.entries))
    return best.ordering;

  if (run.interrupted()) return best.ordering;
  const EliminationGraph weighted = make_graph(input, true);
  const double deadline = run.seconds() + run.seconds_left() / 4;
  // A small graph has few distinct greedy orders, however large its cliques are.
  const std::uint64_t max_rounds = 1 + input.label_counts.size() * input.label_counts.size() / 8;
  // The attempts of one round are independent, so the result does not depend on the thread count.
  for (std::uint64_t round = 0;
       round == 0 || (round < max_rounds && work_done < budget(best.ordering.entries)); ++round) {
    if (run.interrupted() || run.seconds() > deadline) break;
    std::vector<Attempt> attempts(round == 0 ? 2 : 4);
    const auto attempt = [&](Index i) {
      Random random(round, 4 * seed + i);
      Strategy strategy{.noise = round == 0 ? 0 : std::pow(random.uniform(), 2),
                        .degree_weight = round == 0 || random.chance(0.5) ? 0 : 4 * random.uniform()};
      const bool sweeps = round == 0 ? i == 0 : random.chance(0.04);
      std::vector<int> prefix;
      if (sweeps) strategy.stages = get_sweep_stages(unweighted, random);
      if (!sweeps && round > 0 && random.chance(0.6))
        strategy.prefix = prefix = get_small_clique_prefix(input, best, random);
      const bool by_weight = round == 0 || random.chance(0.7);
      attempts[i] = GreedyElimination(input, by_weight ? weighted : unweighted,
                                      std::min(best.ordering.entries, max_usable_entries))
                        .run(strategy, random, &run);
    };
    constexpr double min_parallel_work = 4e6;
    const bool is_long = std::max(work_done, budget(best.ordering.entries)) > min_parallel_work;
    parallel_for(std::ssize(attempts), is_long ? 1 : 4, [&](Index first, Index end) {
      for (Index i = first; i < end; ++i) attempt(i);
    });
    for (Attempt& found : attempts) {
      work_done += found.ordering.work;
      if (found.ordering.entries <= best.ordering.entries) best = std::move(found);
    }
  }
  return best.ordering;
}

}  // namespace

Ordering find_ordering(const InteractionGraph& input, double fraction, const Run& run) {
  if (proves_clique_larger_than(input, max_usable_entries)) return {};
  const EliminationGraph unweighted = make_graph(input, false);
  Attempt first = GreedyElimination(input, unweighted, max_usable_entries).run({}, Random(0), &run);
  return search_from(
      std::move(first), input, unweighted,
      [&](double entries) { return get_search_budget(entries, fraction); }, 0, run);
}

Ordering improve_ordering(const InteractionGraph& input, std::span<const int> vertices, double work,
                          std::uint64_t seed, const Run& run) {
  const EliminationGraph unweighted = make_graph(input, false);
  Attempt first =
      GreedyElimination(input, unweighted, max_usable_entries).run({.prefix = vertices}, Random(0), nullptr);
  return search_from(
      std::move(first), input, unweighted, [&](double entries) { return entries < infinity ? work : 0; },
      seed, run);
}

Ordering find_budgeted_ordering(const InteractionGraph& input, double work, double bytes, std::uint64_t seed,
                                const Run& run) {
  Random random(seed);
  const Strategy strategy{.noise = seed == 0 ? 0 : std::pow(random.uniform(), 2)};
  return GreedyElimination(input, make_graph(input, seed % 2 == 1), infinity)
      .run_within(strategy, random, work, bytes, run);
}

Ordering evaluate_ordering(const InteractionGraph& input, std::span<const int> vertices) {
  return GreedyElimination(input, make_graph(input, false), max_usable_entries)
      .run({.prefix = vertices}, Random(0), nullptr)
      .ordering;
}

}  // namespace factorloom
