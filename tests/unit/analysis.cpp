#include "cut_models.hpp"
#include "factorloom/analysis/model_analysis.hpp"
#include "factorloom/capabilities.hpp"
#include "factorloom/factors/convexity.hpp"
#include "factorloom/graph/pairwise_graph.hpp"
#include "factorloom/solvers/graph_cut.hpp"
#include "factorloom/solvers/ishikawa.hpp"
#include "factorloom/solvers/moves.hpp"
#include "factorloom/solvers/qpbo.hpp"
#include "factorloom/solvers/trws.hpp"

using namespace factorloom;

namespace {

// A pairwise potential that counts its evaluations. It is structured on all pairs, or with `MinMessages`.
template <class Base = Potential>
struct CountingPotential : Base {
  using Function = std::function<double(Index, Label, Label)>;

  CountingPotential(Function energy_function, bool is_varying)
      : function(std::move(energy_function)), varies(is_varying) {}
  std::string name() const override { return "counting"; }
  double energy(Index factor, Labels labels) const override {
    ++call_count;
    return function(factor, labels[0], labels[1]);
  }
  bool varies_by_factor() const override { return varies; }
  std::optional<std::uint64_t> refresh() const override { return 0; }

  Function function;
  bool varies;
  mutable Index call_count = 0;
};

struct StructuredPotential final : CountingPotential<Offering<MinMessages>> {
  using CountingPotential::CountingPotential;
  void min_messages(const Tile& /*tile*/) const override { FAIL("planning must not compute messages"); }
};

// Returns the fit of a solver, and checks that planning evaluates at most `max_call_count` energies.
template <class Counting>
Fit plan_with_call_limit(const Solver& solver, const Model& model, const Counting& potential,
                         Index max_call_count) {
  CAPTURE(solver.name());
  const Query query;
  const Control control{.memory_limit = 1e12};
  const Run run(model, query, control);
  potential.call_count = 0;
  const Fit fit = solver.check(run).fit;
  CHECK(potential.call_count <= max_call_count);
  return fit;
}

}  // namespace

TEST_CASE("GridView: gives the axis and flat distance of each step, and rejects listed pairs") {
  Model model;
  const Block block = model.add_block({4, 5}, 3);
  model.add(Stencil{block, {{1, 0}, {0, 1}, {-1, 1}}}, potts());
  model.add_table({3}, {0, 1, 2});
  const std::optional<GridView> grid = ModelAnalysis(model).get_grid();
  REQUIRE(grid);
  CHECK(grid->distances == std::vector<Index>{5, 1, 4});
  CHECK(std::array{grid->steps[0].axis, grid->steps[1].axis, grid->steps[2].axis} == std::array{0, 1, -1});
  Index factor_count = 0;
  grid->for_each_row([&](const GridView::Row& row) { factor_count += row.length; });
  CHECK(factor_count == model.groups()[0].scopes.size());
  model.add({0, 7}, potts());
  CHECK_FALSE(ModelAnalysis(model).get_grid());
}

TEST_CASE("GridView: infers a shape from edges unless one wraps around") {
  std::vector<Variable> ends{0, 1, 1, 2, 3, 4, 0, 3, 2, 5};
  CHECK(infer_grid_shape(ends, 6) == Shape{2, 3});
  ends.insert(ends.end(), {2, 3});
  CHECK_FALSE(infer_grid_shape(ends, 6));
}

TEST_CASE("PairwiseGraph: stores each edge at both nodes and sums parallel arcs") {
  const WeightedGraph graph = merge_parallel_arcs(make_pairwise_graph<WeightedArc>(3, [](auto&& add_edge) {
    add_edge(0, {1, 1});
    add_edge(2, {1, 5});
    add_edge(1, {0, 2});
  }));
  REQUIRE(graph.arc_count() == 4);
  CHECK(graph[0][0].weight == 3);
  CHECK(graph[1][0].weight == 3);
  CHECK(graph[1][1].head == 2);
  CHECK(graph[2][0].weight == 5);
}

TEST_CASE("ModelAnalysis: facts follow edits of the model") {
  Model model;
  const Block block = model.add_block({3, 3}, 4);
  const GroupId group = model.add(neighbours(block), linear(2));
  const ModelAnalysis analysis(model);
  CHECK(analysis.get_max_arity() == 2);
  CHECK(analysis.get_cost_quantum() == 2);
  CHECK(analysis.get_common_distance()->unit.norm == Norm::linear);
  CHECK_NOTHROW(analysis.require_condition(PairCondition::metric));

  model.set_potential(group, quadratic(0.25));
  CHECK(analysis.get_cost_quantum() == 0.25);
  CHECK(analysis.get_common_distance()->unit.norm == Norm::quadratic);
  CHECK_FAILS("is not a metric", analysis.require_condition(PairCondition::metric));
  CHECK_NOTHROW(analysis.require_condition(PairCondition::submodular));

  model.add_table({0, 1, 2}, std::vector<double>(64));
  CHECK(analysis.get_max_arity() == 3);
  CHECK_FALSE(analysis.get_common_distance());
  CHECK_FAILS("is not pairwise", analysis.require_condition(PairCondition::semi_metric));
}

TEST_CASE("ModelAnalysis: a second plan evaluates no energy, whether it accepts or rejects") {
  const auto potential =
      std::make_shared<CountingPotential<>>([](Index, Label a, Label b) { return (a - b) * (a - b); }, true);
  Model model;
  model.add(neighbours(model.add_block({4, 4}, 5)), potential);
  for (const Index max_call_count : {Index{1000}, Index{0}}) {
    CHECK(plan_with_call_limit(Expansion(), model, *potential, max_call_count) == Fit::unsupported);
    CHECK(plan_with_call_limit(Swap(), model, *potential, max_call_count) == Fit::approximate);
    CHECK(plan_with_call_limit(Ishikawa(), model, *potential, max_call_count) == Fit::exact);
  }
}

TEST_CASE("ModelAnalysis: the edge count of a distance equals that of its tables") {
  for (const Distance& cost : {linear(0.3), quadratic(2), linear(0)}) {
    Model model;
    model.add(neighbours(model.add_block({3, 4}, 7)), cost);
    const Model tables = convert_to_tables(model);
    const Index expected = ModelAnalysis(model).measure_layered_graph().cross_edge_count;
    CHECK(ModelAnalysis(tables).measure_layered_graph(10).is_complete == (expected == 0));
    CHECK(ModelAnalysis(tables).measure_layered_graph().cross_edge_count == expected);
  }
}

TEST_CASE("Cost quantum: is found in long arrays and in factors that are too large to tabulate") {
  Model model;
  const Block block = model.add_block(400, 2);
  model.add(whole(block), Convexity({.length_costs = {0, 0.5, 3}}), {2});
  CHECK(ModelAnalysis(model).get_cost_quantum() == 1);
  std::vector<double> unaries(800, -3);
  unaries[300] = infinity;
  for (const auto& [last_cost, expected] : {std::pair{8.0, 1.0}, {-2.25, 0.25}, {0.1, 0.0}}) {
    unaries.back() = last_cost;
    model.set_unaries(block, unaries);
    CHECK(ModelAnalysis(model).get_cost_quantum() == expected);
  }
}

TEST_CASE("Planning: samples a structured factor with a million entries") {
  const auto potential = std::make_shared<StructuredPotential>(
      [](Index, Label a, Label b) { return std::pow(a / 32 - b / 32, 2) + std::pow(a % 32 - b % 32, 2); },
      false);
  Model model;
  model.add_block(3, 1024);
  model.add(listed(2, {0, 1, 1, 2, 0, 2}), potential);
  CHECK(plan_with_call_limit(Expansion(), model, *potential, 2048) == Fit::unsupported);
  CHECK(plan_with_call_limit(Ishikawa(), model, *potential, 2048) == Fit::unsupported);
  CHECK(plan_with_call_limit(Swap(), model, *potential, 2048) == Fit::approximate);
  CHECK(plan_with_call_limit(Trws(), model, *potential, 0) == Fit::approximate);
}

TEST_CASE("Planning: samples a kernel on all pairs, and graph_cut checks every factor when it solves") {
  enum class Repulsion : std::uint8_t { none, all_pairs, one_pair };
  for (const Repulsion repulsion : {Repulsion::none, Repulsion::all_pairs, Repulsion::one_pair}) {
    const auto potential = std::make_shared<CountingPotential<>>(
        [=](Index factor, Label a, Label b) {
          const bool repels =
              repulsion == Repulsion::all_pairs || (repulsion == Repulsion::one_pair && factor == 1);
          return a == b ? 0 : repels ? -1e-3 : 1e-3;
        },
        true);
    Model model;
    const Block block = model.add_block(200, 2);
    model.add(all_pairs(block), potential);
    model.add_table({0}, {1, 0});
    const bool is_rejected = repulsion == Repulsion::all_pairs;
    CHECK((plan_with_call_limit(GraphCut(), model, *potential, 2048) == Fit::unsupported) == is_rejected);
    CHECK((plan_with_call_limit(Ishikawa(), model, *potential, 2048) == Fit::unsupported) == is_rejected);
    CHECK((plan_with_call_limit(Swap(), model, *potential, 2048) == Fit::unsupported) == is_rejected);
    CHECK(plan_with_call_limit(Qpbo(), model, *potential, 0) == Fit::approximate);
    if (repulsion == Repulsion::none) {
      check_exact(GraphCut().solve(model), 0);
      check_exact(Ishikawa().solve(model), 0);
    } else {
      CHECK_FAILS("is not submodular", GraphCut().solve(model));
      CHECK_FAILS("is not convex", Ishikawa().solve(model));
    }
  }
}

TEST_CASE("Planning: rejects a grid of nine million sites under a memory limit of 50 MB") {
  const Control control{.memory_limit = 50 << 20};
  Model model;
  model.add(neighbours(model.add_block({3000, 3000}, 2)), potts());
  for (const Verdict& verdict : {GraphCut().check(model, {}, control), Qpbo().check(model, {}, control),
                                 Ishikawa().check(model, {}, control), Expansion().check(model, {}, control),
                                 Swap().check(model, {}, control), Trws().check(model, {}, control)}) {
    CHECK(verdict.fit == Fit::unsupported);
    CHECK(verdict.reason.contains("memory limit"));
  }
}
