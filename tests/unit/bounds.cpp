// Tests of the elimination solvers and of the bounds on log Z.
#include "factorloom/elimination/ordering.hpp"
#include "factorloom/factorloom.hpp"
#include "factorloom/testing/kit.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

Model make_spin_glass(Index height, Index width, double strength, std::uint64_t seed = 0) {
  Random random(seed);
  Model model;
  const Block spins = model.add_block({height, width}, 2);
  std::vector<double> fields(2 * spins.size());
  std::vector<double> couplings(2 * spins.size());
  for (double& field : fields) field = random.uniform(-1, 1);
  for (double& coupling : couplings) coupling = random.uniform(-strength, strength);
  model.set_unaries(spins, std::move(fields));
  model.add(neighbours(spins), potts(), std::move(couplings));
  return model;
}

double get_mean_error(const Result& result, const Result& expected) {
  double error = 0;
  for (std::size_t i = 0; i < expected.marginals.flat().size(); ++i)
    error += std::abs(result.marginals.flat()[i] - expected.marginals.flat()[i]);
  return error / (2.0 * expected.marginals.size());
}

void check_bounds(const Result& result, const Result& expected) {
  CHECK(std::isfinite(result.log_z_lower));
  CHECK(std::isfinite(result.log_z_upper));
  CHECK(result.log_z_lower <= *expected.log_z);
  CHECK(result.log_z_upper >= *expected.log_z);
}

const Query marginals{.task = Task::marginals};

}  // namespace

TEST_CASE("Elimination: conditioning and mini_bucket conform with very small table limits") {
  for (const std::string name :
       {"conditioning:entries=1", "conditioning:entries=12", "mini_bucket:entries=4,seconds=0.0005",
        "mini_bucket:entries=9,seconds=0.0005,estimate=sampling"}) {
    CAPTURE(name);
    CHECK(testing::test_solver(*builtin_solvers().solver(name), testing::builtin_families(), 4) > 0);
  }
}

TEST_CASE("Conditioning: is exact with checkpoints, with a cutset, and with both") {
  const Model model = make_spin_glass(6, 12, 3);
  const Result expected = solve(model, "junction_tree", marginals);
  std::vector<Index> cases;
  for (const int entries : {1000, 400, 200, 120}) {
    const Result result = solve(model, fmt::format("conditioning:entries={}", entries), marginals);
    CHECK(result.status == Status::exact);
    CHECK(*result.log_z == doctest::Approx(*expected.log_z).epsilon(1e-12));
    CHECK(get_mean_error(result, expected) < 1e-12);
    cases.push_back(result.iterations);
  }
  CHECK(cases.front() == 1);
  CHECK(cases.back() > 1);
}

TEST_CASE("Conditioning: an interrupted run bounds log Z by its completed cases") {
  const Model model = make_spin_glass(6, 6, 1);
  std::atomic<bool> cancel = false;
  const Control control{.progress = [&](const Progress& progress) { cancel = progress.iteration >= 2; },
                        .cancel = &cancel};
  const Result result = solve(model, "conditioning:entries=16", {.task = Task::log_z}, control);
  CHECK(result.status == Status::unknown);
  CHECK(result.stopped_by == Stop::cancelled);
  CHECK(std::isfinite(result.log_z_lower));
  CHECK(result.log_z_lower < *solve(model, {.task = Task::log_z}).log_z);
}

TEST_CASE("Conditioning: cancellation during constraint propagation gives unknown") {
  std::atomic<bool> cancel = false;
  bool planned = false;
  Model model;
  model.add(neighbours(model.add_block(2000, 2)), Lambda([&](Labels x) {
              cancel = planned;
              return x[0] == x[1] ? 0 : infinity;
            }));
  const Query query{.task = Task::log_z, .evidence = {{0, 1}}};
  const Control control{.cancel = &cancel};
  const Run run(model, query, control);
  const auto solver = builtin_solvers().solver("conditioning");
  const Verdict verdict = solver->check(run);
  planned = true;
  const Result result = solver->solve(run, verdict);
  CHECK(result.status == Status::unknown);
  CHECK(result.stopped_by == Stop::cancelled);
}

TEST_CASE("JunctionTree: a prepared solver that was cancelled during planning solves the next query") {
  const Model model = make_spin_glass(3, 1000, 1);
  std::atomic<bool> cancel = true;
  const auto solver = builtin_solvers().solver("junction_tree");
  Prepared prepared = solver->prepare(model, marginals, {.cancel = &cancel});
  CHECK(prepared.solve().status == Status::unknown);
  cancel = false;
  CHECK(prepared.solve().status == Status::exact);
}

TEST_CASE("Ordering: rejects a random graph without search, and accepts a banded graph of equal density") {
  const auto find_banded_ordering = [](Index bandwidth) {
    constexpr int size = 3000;
    Random random(1);
    InteractionGraph graph{std::vector<Label>(size, 2)};
    for (int v = 1; v < size; ++v) {
      for (int i = 0; i < 6; ++i)
        graph.edges.emplace_back(v, v - 1 - random.below(std::min<Index>(v, bandwidth)));
    }
    return find_ordering(graph, 0, Run(Model(), {}, {}));
  };
  const Ordering intractable = find_banded_ordering(3000);
  CHECK(intractable.entries == infinity);
  CHECK(intractable.work == 0);
  CHECK(find_banded_ordering(20).entries < infinity);
}

TEST_CASE("MiniBucket: larger tables give tighter bounds, and unlimited tables the exact result") {
  const Model model = make_spin_glass(8, 8, 3);
  const Result expected = solve(model, "junction_tree", marginals);
  double upper = infinity;
  for (const int entries : {4, 32, 256}) {
    const Result result =
        solve(model, fmt::format("mini_bucket:entries={},seconds=0.02", entries), marginals);
    CHECK(result.status == Status::approximate);
    check_bounds(result, expected);
    CHECK(result.log_z_upper < upper);
    upper = result.log_z_upper;
  }
  const Result unlimited = solve(model, "mini_bucket", marginals);
  CHECK(unlimited.status == Status::exact);
  CHECK(get_mean_error(unlimited, expected) < 1e-12);
}

TEST_CASE("MiniBucket: the sampling error decreases with the work limit") {
  const Model model = make_spin_glass(5, 5, 4);
  const Result expected = solve(model, "junction_tree", marginals);
  const auto get_error = [&](std::string_view options) {
    return get_mean_error(solve(model, fmt::format("mini_bucket:entries=8,{}", options), marginals),
                          expected);
  };
  CHECK(get_error("seconds=0.2") < get_error("seconds=0.2,estimate=join_graph") / 2);
  CHECK(get_error("seconds=0.2,estimate=sampling") < get_error("seconds=0.01,estimate=sampling") / 2);
}

TEST_CASE("TreeReweighted: reaches the analytic optimum on a symmetric ring") {
  constexpr int size = 8;
  Model model;
  model.add_block(size, 2);
  for (Variable v = 0; v < size; ++v) model.add_table({v, (v + 1) % size}, {0, 1, 1, 0});
  // Two paths cover the ring: six edges are in both, and two are in one at twice the weight.
  const double expected = std::log(2) + 6 * std::log1p(std::exp(-1)) + std::log1p(std::exp(-2));
  CHECK(solve(model, "tree_reweighted", {.task = Task::log_z}).log_z_upper == doctest::Approx(expected));
}

TEST_CASE("TreeReweighted: the bound decreases with the iterations and stays above log Z") {
  const Model model = make_spin_glass(6, 6, 1);
  const Result first = solve(model, "tree_reweighted:iterations=1", marginals);
  const Result last = solve(model, "tree_reweighted", marginals);
  CHECK(last.stopped_by == Stop::converged);
  CHECK(last.log_z_upper < first.log_z_upper - 0.1);
  CHECK(last.log_z_upper > *solve(model, marginals).log_z);
}

TEST_CASE("Auto: uses conditioning and then bounds under tighter limits, at any thread count") {
  const Model model = make_spin_glass(15, 15, 3);
  const Result expected = solve(model, "junction_tree", marginals);
  const Result exact = solve(model, marginals, {.memory_limit = 4e6});
  CHECK(exact.solver == "conditioning");
  CHECK(get_mean_error(exact, expected) < 1e-12);

  const Model large = make_spin_glass(40, 40, 2);
  const Result serial = solve(large, "auto:exact_seconds=0.3", marginals, {.threads = 1});
  CHECK(serial.status == Status::approximate);
  CHECK(serial.log_z_lower < *serial.log_z);
  CHECK(std::isfinite(serial.log_z_upper - serial.log_z_lower));
  const Result parallel = solve(large, "auto:exact_seconds=0.3", marginals, {.threads = 4});
  CHECK(parallel.log_z_upper == serial.log_z_upper);
  CHECK(get_mean_error(parallel, serial) == 0);
}

TEST_CASE("MiniBucket: the result does not depend on the thread count") {
  const Model model = make_spin_glass(18, 18, 3);
  const Result serial = solve(model, "mini_bucket:entries=65536,seconds=0.15", marginals, {.threads = 1});
  const Result parallel = solve(model, "mini_bucket:entries=65536,seconds=0.15", marginals, {.threads = 4});
  CHECK(parallel.log_z == serial.log_z);
  CHECK(parallel.log_z_lower == serial.log_z_lower);
  CHECK(parallel.log_z_upper == serial.log_z_upper);
  CHECK(get_mean_error(parallel, serial) == 0);
}

TEST_CASE("Solvers: a time limit shorter than the setup gives unknown") {
  const Model model = make_spin_glass(600, 600, 1);
  for (const std::string name : {"loopy_bp", "mini_bucket", "tree_reweighted"}) {
    const Result result = solve(model, name, marginals, {.time_limit = 0, .memory_limit = 1e11});
    CHECK(result.status == Status::unknown);
    CHECK(result.stopped_by == Stop::time);
  }
}

TEST_CASE("Elimination: planning evaluates no entry of a large structured factor") {
  std::atomic<Index> call_count = 0;
  Model model;
  model.add_block(3, 100);
  model.add(listed(2, {0, 1, 1, 2, 2, 0}), Lambda([&](Labels x) {
              ++call_count;
              return std::abs(x[0] - x[1]);
            }));
  const Control control;
  const Run run(model, marginals, control);  // samples the energy scale
  call_count = 0;
  for (const std::string name : {"junction_tree", "conditioning", "mini_bucket"}) {
    CAPTURE(name);
    CHECK(builtin_solvers().solver(name)->check(run).fit != Fit::unsupported);
    CHECK(call_count == 0);
  }
}

TEST_CASE("JunctionTree: cancellation interrupts the tabulation of one large factor") {
  constexpr Index cancel_after = 3'000'000;
  std::atomic<bool> cancel = false;
  Index call_count = 0;
  Model model;
  model.add_block(2, 4096);
  model.add({0, 1}, Lambda([&](Labels x) {
              if (++call_count == cancel_after) cancel = true;
              return std::sin(x[0] - x[1]);
            }));
  const Result result = solve(model, "junction_tree", {.task = Task::marginal_map, .variables = {0}},
                              {.memory_limit = 1e9, .cancel = &cancel});
  CHECK(result.stopped_by == Stop::cancelled);
  CHECK(call_count < 2 * cancel_after);
}

TEST_CASE("JunctionTree: equals tree_bp when label counts exceed the block size") {
  for (const Label label_count : {640, 641}) {
    Random random(1);
    Model model;
    const Block chain = model.add_block(3, label_count);
    std::vector<double> unaries(3 * label_count);
    for (double& unary : unaries) unary = random.uniform(0, 5);
    model.set_unaries(chain, std::move(unaries));
    model.add(neighbours(chain), linear(0.1, 20), std::vector<double>{1, 2, 1});
    CHECK(get_mean_error(solve(model, "junction_tree", marginals), solve(model, "tree_bp", marginals)) <
          1e-12);
    CHECK(solve(model, "junction_tree").energy == doctest::Approx(solve(model, "tree_bp").energy));
  }
}
