// The search library, and the two solvers that are thin layers over it.
#include "factorloom/factorloom.hpp"
#include "factorloom/search/conditional_evaluator.hpp"
#include "factorloom/search/nogoods.hpp"
#include "factorloom/search/simulated_annealing.hpp"
#include "factorloom/search/tabu_search.hpp"
#include "support.hpp"

using namespace factorloom;
using namespace factorloom::search;

namespace {

const RunContext unlimited;

// Returns a network of 8 variables with 3 labels, and factors of arity 2 and 3.
CostFunctionNetwork make_random_network(Random& random) {
  CostFunctionNetwork network(std::vector<Label>(8, 3));
  for (int v = 0; v + 2 < network.size(); ++v) {
    network.add_factor(std::array{v, v + 1, v + 2});
    network.add_factor(std::array{v, 7});
  }
  for (double& cost : network.costs) cost = random.uniform();
  network.finish();
  return network;
}

double enumerate_min_energy(const CostFunctionNetwork& network) {
  std::vector<Label> labels(network.size());
  for (double minimum = infinity;;) {
    minimum = std::min(minimum, network.energy(labels));
    int v = 0;
    for (; v < network.size() && ++labels[v] == network.label_counts[v]; ++v) labels[v] = 0;
    if (v == network.size()) return minimum;
  }
}

// Every item has a negative cost, and no single change repairs the labeling that selects all of them.
Model make_knapsack() {
  Model model;
  const Block items = model.add_block(30, 2);
  for (int i = 0; i < 30; ++i) model.add_table({items[i]}, {0, -10.0 - i});
  model.add(whole(items), Lambda([](Labels labels) {
              int weight = 0;
              for (int i = 0; i < 30; ++i) weight += labels[i] * (1 + i % 7);
              return weight <= 40 ? 0 : infinity;
            }));
  return model;
}

}  // namespace

TEST_CASE("IncrementalEvaluator: predicts the energy change of every move in a random walk") {
  Random random(1);
  const CostFunctionNetwork network = make_random_network(random);
  WorkCounter counter(unlimited);
  IncrementalEvaluator evaluator(network);
  evaluator.reset(std::vector<Label>(network.size()), counter);
  for (int step = 0; step < 200; ++step) {
    const int v = random.below(network.size());
    const Label label = random.below(3);
    const auto energies = evaluator.get_energies(v);
    const double expected =
        network.energy(evaluator.labels()) + energies[label] - energies[evaluator.labels()[v]];
    evaluator.move(v, label, counter);
    CHECK(network.energy(evaluator.labels()) == doctest::Approx(expected));
  }
}

TEST_CASE("SimulatedAnnealing and TabuSearch: reach the optimum of small networks") {
  for (int seed = 0; seed < 5; ++seed) {
    Random random(seed);
    const CostFunctionNetwork network = make_random_network(random);
    SimulatedAnnealing annealing(network, random);
    TabuSearch tabu(network, random);
    for (Subsolver* subsolver : std::initializer_list<Subsolver*>{&annealing, &tabu}) {
      TimeSlice time_slice{
          EliteSolution(network, std::vector<Label>(network.size())), {}, WorkCounter(unlimited), 2e6};
      subsolver->advance(time_slice);
      CHECK(time_slice.best.energy() == doctest::Approx(enumerate_min_energy(network)));
    }
  }
}

TEST_CASE("EliteSolution: recombination keeps the better labels on each component of the difference") {
  CostFunctionNetwork network({2, 2, 2});
  network.add_factor(std::array{0, 1});
  network.add_factor(std::array{1, 2});
  network.finish();
  network.costs[network.label_offsets[0]] = 1;
  network.costs[network.label_offsets[2] + 1] = 5;
  WorkCounter counter(unlimited);
  EliteSolution solution(network, {0, 0, 0});
  CHECK(solution.recombine(std::array{1, 0, 1}, counter));
  CHECK(solution.labels() == std::vector{1, 0, 0});
  CHECK(solution.energy() == 0);
}

TEST_CASE("Nogoods: a nogood is unit once all its other labels are assigned, until they are undone") {
  CostFunctionNetwork network({2, 2, 2});
  network.add_factor(std::array{0, 1, 2})[0] = infinity;
  network.finish();
  WorkCounter counter(unlimited);
  Nogoods nogoods(network, counter);
  Domains domains = nogoods.make_domains();
  const auto assign_first_label = [&](Variable v) {
    CHECK(domains.remove(v, 2 * v + 1) == 1);
    domains.assign(v, 2 * v);
    std::vector<int> implied;
    nogoods.for_each_unit(2 * v, domains, [&](int, int label) {
      implied.push_back(label);
      return true;
    });
    return implied;
  };
  CHECK(assign_first_label(0).empty());
  CHECK(assign_first_label(1) == std::vector{4});
  domains.undo(0);
  CHECK(domains.sizes == network.label_counts);
  CHECK(assign_first_label(1).empty());
}

TEST_CASE("ConditionalEvaluator: only the labels with the fewest violations are finite") {
  Model model;
  model.add_block(2, 3);
  model.add_table({0, 1}, {infinity, 0, 0, infinity, 0, 0, infinity, 0, 0});
  model.add_table({0, 1}, {infinity, 0, 0, 2, 0, 0, 3, 0, 0});
  const Query query{.start = {0, 0}};
  const Control control;
  const Run run(model, query, control);
  WorkCounter counter(run);
  ConditionalEvaluator evaluator(run, counter);
  CHECK(std::ranges::equal(evaluator.compute_energies(0), std::array{infinity, 2.0, 3.0}));
  CHECK(evaluator.has_violation());
  CHECK(std::ranges::equal(evaluator.compute_energies(1), std::array{infinity, 0.0, 0.0}));
  CHECK_FALSE(evaluator.has_violation());
  CHECK(evaluator.find_constant_labeling() == std::vector{1, 1});
}

TEST_CASE("Icm and Gibbs: a forbidden local optimum restarts from a constant labeling") {
  const Model model = make_knapsack();
  for (const char* solver : {"icm", "gibbs"}) {
    CAPTURE(solver);
    const Result result = solve(model, solver);
    CHECK(result.status == Status::approximate);
    CHECK(result.energy < 0);
    CHECK(solve(model, solver, {.evidence = {{6, 1}}}).labels.at(6) == 1);
  }
  CHECK(solve(model, "gibbs", {.task = Task::marginals}).status == Status::approximate);
}

TEST_CASE("Search solvers: a set-up that exceeds the time limit is not started") {
  Model model;
  const Block sites = model.add_block(6000, 2);
  model.add(all_pairs(sites), potts(0.1));
  for (const char* solver : {"icm", "gibbs", "dual_decomposition", "branch_and_bound"}) {
    CAPTURE(solver);
    const Result result = solve(model, solver, {}, {.time_limit = 0.05, .memory_limit = 1e12});
    CHECK(result.status == Status::unknown);
    CHECK(result.stopped_by == Stop::time);
    CHECK(result.seconds < 0.5);
  }
}
