#include "factorloom/solvers/multicut.hpp"

#include <algorithm>
#include <numeric>

#include "cycle_bound.hpp"
#include "factorloom/analysis/model_analysis.hpp"
#include "factorloom/analysis/pair_structure.hpp"
#include "factorloom/error.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/runtime/iteration.hpp"
#include "factorloom/toolkit/fixed_work.hpp"
#include "region_search.hpp"

namespace factorloom {
namespace multicut {
namespace {

constexpr int starts_per_round = 4;
// Without a time limit, no round starts after this deterministic time.
constexpr double default_work_limit = 2e8 * arc_visit_ns;

// Calls `visit(scope, weight)` for each pair. Throws `Refusal` at any other factor that depends on the
// labels.
template <class Visit>
void for_each_potts_term(const Model& model, const Visit& visit) {
  PairTables tables(model);
  double last_weight = 0;
  for (const Group& group : model.groups()) {
    const auto* cost = group.potential->as<DistanceCost>();
    group.scopes.for_each([&](Index factor, Scope scope) {
      if (scope.empty() || group.weight(factor) == 0) return;
      if (cost != nullptr && cost->is_potts()) return visit(scope, group.weight(factor) * (*cost)(0, 1));
      if (is_structured(group) &&
          PairTables::count_entries(model, group, factor, scope) > ModelAnalysis::max_examined_entries)
        throw Refusal(model.describe(group, factor, scope) + " is neither a Potts term nor a table");
      if (tables.load(group, factor, scope)) {
        const auto found = recognize_distance(tables.table());
        if (!found || !found->cost.is_potts())
          throw Refusal(model.describe(group, factor, scope) + " is not a Potts term");
        last_weight = found->cost(0, 1);
      }
      visit(scope, group.weight(factor) * last_weight);
    });
  }
}

SignedGraph make_signed_graph(const Model& model) {
  std::vector<SignedGraph::Edge> edges;
  for_each_potts_term(model,
                      [&](Scope scope, double weight) { edges.push_back({scope[0], scope[1], weight}); });
  return {model.variable_count(), edges};
}

// Adds uniform noise up to the median absolute weight.
SignedGraph perturb_weights(const SignedGraph& graph, Random random) {
  std::vector<SignedGraph::Edge> edges = graph.edges();
  if (edges.empty()) return graph;
  std::vector<double> magnitudes;
  magnitudes.reserve(edges.size());
  for (const SignedGraph::Edge& edge : edges) magnitudes.push_back(std::abs(edge.weight));
  const auto median = magnitudes.begin() + std::ssize(magnitudes) / 2;
  std::ranges::nth_element(magnitudes, median);
  for (SignedGraph::Edge& edge : edges) edge.weight += random.uniform(-*median, *median);
  return {graph.size(), edges};
}

class MultistartSearch {
 public:
  explicit MultistartSearch(const Run& run)
      : run_(run),
        graph_(make_signed_graph(run.model())),
        best_(run.query().start.empty() ? Partition(graph_.size()) : run.query().start),
        uncut_energy_(run.model().energy(Partition(graph_.size()))) {}

  Result solve(Index max_stalled_rounds) {
    Incumbent incumbent(run_.scale(), [&] { return ModelAnalysis(run_.model()).get_cost_quantum(); });
    incumbent.update(best_, compute_energy());
    incumbent.raise_bound(compute_lower_bound());
    Index stalled_count = 0;
    IterationDriver driver(run_, {.solver = "multicut", .incumbent = &incumbent});
    const Stop stop = driver.run([&]() -> IterationOutcome {
      run_round(driver.iteration_count());
      const double energy = compute_energy();
      stalled_count = gap_is_closed(incumbent.energy(), energy, run_.scale()) ? stalled_count + 1 : 0;
      incumbent.update(best_, energy);
      if (const auto cause = run_.interrupted()) return {.stop = cause};
      if (stalled_count / (run_.has_time_limit() ? 10 : 1) >= max_stalled_rounds)
        return {.stop = Stop::converged};
      if (!run_.has_time_limit() && work_ > default_work_limit) return {.stop = Stop::iterations};
      return {};
    });
    Result result = make_result(std::move(incumbent), stop, driver.iteration_count());
    result.labels = graph_.find_connected_regions(result.labels);
    return result;
  }

 private:
  double compute_energy() const { return uncut_energy_ + graph_.compute_cut_cost(best_); }

  double compute_lower_bound() const {
    double scale = 0;
    for_each_potts_term(run_.model(), [&](Scope, double weight) { scale += std::abs(weight); });
    return uncut_energy_ +
           compute_cycle_bound(graph_, run_, 1e6 + 50 * static_cast<double>(graph_.arc_count())) -
           1e-14 * scale;
  }

  void run_round(Index round) {
    const auto search = [&](Index stream, int lookahead) {
      return RegionSearch(run_, Random(run_.control().seed, round * (starts_per_round + 1) + stream),
                          lookahead);
    };
    // A large graph gains more from improving one partition than from choosing among several.
    const Index starts = graph_.arc_count() > 200'000 ? 1 : starts_per_round;
    // The candidates only need to be diverse, so they are built greedily, and all but the first on perturbed
    // weights.
    std::vector<Partition> candidates(starts, Partition(graph_.size()));
    std::vector<double> work(starts);
    parallel_tasks(starts, [&](Index i) {
      RegionSearch current = search(i, 1);
      std::iota(candidates[i].begin(), candidates[i].end(), 0);
      const bool is_first = round == 0 && i == 0;
      current.descend(
          is_first ? graph_ : perturb_weights(graph_, Random(run_.control().seed + 1, round * starts + i)),
          candidates[i]);
      work[i] = current.work_done();
    });
    RegionSearch combining = search(starts, 5);
    for (Partition& other : candidates) {
      if (graph_.compute_cut_cost(other) < graph_.compute_cut_cost(best_)) std::swap(other, best_);
      combining.improve(graph_, best_, other);
    }
    combining.descend(graph_, best_);
    work_ += std::accumulate(work.begin(), work.end(), combining.work_done());
  }

  const Run& run_;
  SignedGraph graph_;
  Partition best_;
  double uncut_energy_;
  double work_ = 0;
};

}  // namespace
}  // namespace multicut

void MulticutOptions::read(OptionReader& reader) {
  reader.read("patience", patience, "stop after this many consecutive non-improving rounds",
              OptionRange::at_least(1));
}

Multicut::Multicut(const MulticutOptions& options) : options_(validate_options(options)) {}

Verdict Multicut::plan(const Run& run) const {
  const Model& model = run.model();
  if (run.query().task != Task::map) return Verdict::unsupported("it only finds MAP labelings");
  if (model.common_label_count() < std::max(2, model.variable_count()))
    return Verdict::unsupported("it needs a common label count of at least the variable count");
  if (!run.query().evidence.empty()) return Verdict::unsupported("it does not support evidence");
  for (const Unaries& unaries : model.unaries()) {
    const ValueSummary range = unaries.energies.range();
    if (range.lowest != range.highest) return Verdict::unsupported("it does not support unaries");
  }
  const auto edges = static_cast<double>(model.factor_count());
  Verdict verdict{.fit = Fit::approximate,
                  .reason =
                      "a model of Potts terms alone is a partition problem, which local search improves by "
                      "merging and splitting regions",
                  .memory = multicut::starts_per_round * 150 * (edges + model.variable_count()),
                  .work = 2e4 * edges};
  if (verdict.memory <= run.control().memory_budget())
    multicut::for_each_potts_term(model, [](Scope, double) {});
  verdict.engine =
      keeping_time({.least = 150 * edges, .last = 100 * edges}, [options = options_](const Run& started) {
        const bool is_forbidden =
            started.model().energy(std::vector<Label>(started.model().variable_count())) == infinity;
        return is_forbidden ? Result{.status = Status::infeasible}
                            : multicut::MultistartSearch(started).solve(options.patience);
      });
  return verdict;
}

}  // namespace factorloom
