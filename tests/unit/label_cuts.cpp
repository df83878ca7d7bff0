#include <hwy/highway.h>

#include "cut_models.hpp"
#include "factorloom/analysis/pair_structure.hpp"
#include "factorloom/factors/lambda.hpp"
#include "factorloom/solvers/ishikawa.hpp"
#include "factorloom/solvers/moves.hpp"

using namespace factorloom;

namespace {

template <class Energy>
std::vector<double> make_table(Label rows, Label columns, const Energy& energy) {
  std::vector<double> table;
  for (Label a = 0; a < rows; ++a) {
    for (Label b = 0; b < columns; ++b) table.push_back(energy(a, b));
  }
  return table;
}

// Variables with different label counts, and a table from `draw(rows, columns)` on random pairs.
template <class Draw>
Model make_random_pairs(Random& random, Costs& costs, const Draw& draw) {
  Model model;
  for (int i = random.between(3, 5); i > 0; --i) {
    const Variable v = model.add_variable(random.between(1, 5));
    model.set_unaries(v, costs.draw_costs(model.label_count(v), 0.08));
  }
  for (int i = random.below(9); i > 0; --i) {
    const auto scope = draw_scope(random, model.variable_count(), 2);
    model.add_table(scope, draw(model.label_count(scope[0]), model.label_count(scope[1])));
  }
  return model;
}

// Distances between random points on a line, to some power, and a term in the first label.
Model make_random_metric(Random& random, Costs& costs, double power) {
  return make_random_pairs(random, costs, [&](Label rows, Label columns) {
    std::vector<double> points(5);
    for (double& point : points) point = random.below(5);
    const double weight = random.chance(0.05) ? infinity : costs.draw_cost();
    const double slope = random.chance(0.5) ? 0 : std::min(weight, 1.0);
    return make_table(rows, columns, [&](Label a, Label b) {
      return slope * a +
             (points[a] == points[b] ? 0 : weight * std::pow(std::abs(points[a] - points[b]), power));
    });
  });
}

Model make_distance_grid(Random& random, Costs& costs, const Shape& shape, Label labels,
                         const Distance& cost) {
  return make_random_grid(random, costs, shape, labels, {std::make_shared<Distance>(cost)});
}

Distance draw_metric_distance(Random& random, Costs& costs) {
  const double weight = costs.draw_cost();
  const Distance choices[] = {potts(weight), linear(weight), linear(weight, 1.5), linear(weight, 0.5),
                              quadratic(weight, 2)};
  return choices[random.below(5)];
}

void check_expansion_optimum(const Model& model, const Evidence& evidence, double tolerance) {
  const Result result = Expansion().solve(model, {.evidence = evidence});
  if (result.status == Status::infeasible) CHECK(find_optimum(model, evidence) == infinity);
  if (!result.has_answer()) return;
  CHECK(result.stopped_by == Stop::converged);
  for (Label target = 0; target < 5; ++target) {
    const double best = find_min_energy(model, [&](Variable v, Label label) {
      return (label == target || label == result.labels[v]) && agrees_with_evidence(evidence, v, label);
    });
    CHECK(is_near(result.energy, best, tolerance));
  }
}

}  // namespace

TEST_CASE("PairTable: distances are recognized and classified") {
  for (const DistanceCost& cost : {DistanceCost{Norm::linear, 0.3, 1},
                                   {Norm::linear, -2, 1},
                                   {Norm::linear, 0.7, 2.5},
                                   {Norm::linear, 0.1, infinity},
                                   {Norm::quadratic, 1e-9, 11},
                                   {Norm::quadratic, 3.3, infinity}}) {
    std::vector<double> table =
        make_table(7, 7, [&](Label a, Label b) { return 0.4 * cost.weight + cost(a, b); });
    const auto found = recognize_distance({table, 7, 7});
    REQUIRE(found);
    CHECK(found->cost.norm == cost.norm);
    CHECK(found->cost.is_potts() == cost.is_potts());
    for (Label b = 0; b < 7; ++b) CHECK(is_near(found->offset + found->cost(0, b), table[b]));
    CHECK(is_metric({table, 7, 7}) == (cost.norm == Norm::linear && cost.weight > 0));
    CHECK(is_semi_metric({table, 7, 7}) == (cost.weight > 0));
    table[23] *= 1 + 1e-9;
    CHECK_FALSE(recognize_distance({table, 7, 7}));
  }
  const std::vector<double> rounded{0, 0.333333, 0.666667, 0.333333, 0, 0.333333, 0.666667, 0.333333, 0};
  CHECK(is_metric({rounded, 3, 3}));
  CHECK_FALSE(recognize_distance({std::vector{0.0, infinity, infinity, 0.0}, 2, 2}));
}

TEST_CASE("Expansion: reaches a local optimum on metric tables") {
  Random random(1);
  for (int trial = 0; trial < 600; ++trial) {
    CAPTURE(trial);
    Costs costs(random, trial);
    const Model model = make_random_metric(random, costs, random.chance(0.5) ? 1 : 0.5);
    check_expansion_optimum(model, draw_evidence(random, model), 1e-9);
  }
}

TEST_CASE("Expansion: reaches a local optimum on grids for every SIMD target") {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    Random random(2);
    for (int trial = 0; trial < 60; ++trial) {
      CAPTURE(trial);
      Costs costs(random, trial % 2);
      const Model small = make_distance_grid(random, costs, random.chance(0.5) ? Shape{2, 2, 2} : Shape{3, 3},
                                             4, draw_metric_distance(random, costs));
      check_expansion_optimum(small, draw_evidence(random, small), 1e-6);
      if (trial % 10 != 0) continue;
      // The sparse graph finds no move that the grid has missed.
      const Model large = make_distance_grid(random, costs, {11, 37}, 5, linear(1, 2));
      const Result result = Expansion().solve(large);
      CHECK(Expansion().solve(convert_to_tables(large), {.start = result.labels}).energy == result.energy);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST_CASE("Expansion: reaches a local optimum on distance graphs with parallel edges") {
  Random random(9);
  for (int trial = 0; trial < 300; ++trial) {
    CAPTURE(trial);
    Costs costs(random, trial);
    Model model;
    model.set_unaries(model.add_block(7, 4), costs.draw_costs(28));
    std::vector<Variable> ends;
    for (int i = 0; i < 12; ++i) std::ranges::copy(draw_scope(random, 7, 2), std::back_inserter(ends));
    model.add(listed(2, ends), draw_metric_distance(random, costs), costs.draw_costs(12, 0));
    check_expansion_optimum(model, draw_evidence(random, model), 1e-9);
  }
}

TEST_CASE("Expansion: reaches a local optimum on a grid with one weight of 1e12") {
  Random random(3);
  Costs costs(random, 1);
  Model model;
  const Block block = model.add_block({3, 3}, 4);
  model.set_unaries(block, costs.draw_costs(36, 0));
  std::vector<double> weights = costs.draw_costs(18, 0);
  weights[4] = 1e12;
  model.add(neighbours(block), potts(0.3), weights);
  check_expansion_optimum(model, {}, 1e-9);
}

TEST_CASE("Swap: reaches a local optimum on semi-metric costs") {
  Random random(4);
  for (int trial = 0; trial < 400; ++trial) {
    CAPTURE(trial);
    Costs costs(random, trial);
    const Model model = trial % 4 == 0 ? make_distance_grid(random, costs, {2, 3}, 4, quadratic(1, 6))
                                       : make_random_metric(random, costs, 2);
    const Result result = Swap().solve(model);
    if (!result.has_answer()) continue;
    for (Label a = 0; a < 5; ++a) {
      for (Label b = 0; b < a; ++b) {
        const auto is_allowed = [&](Variable v, Label label) {
          return result.labels[v] == a || result.labels[v] == b ? label == a || label == b
                                                                : label == result.labels[v];
        };
        CHECK(is_near(result.energy, find_min_energy(model, is_allowed), 1e-9));
      }
    }
  }
}

TEST_CASE("Moves: start from Query::start and repair a forbidden start") {
  Model model;
  const Block block = model.add_block({2, 2}, 3);
  model.set_unaries(block, {0, 1, 1, 1, 0, 1, 1, 1, 0, 0, 1, 1});
  Model hard = model;
  model.add(neighbours(block), potts(5));
  hard.add(neighbours(block), Lambda([](Labels labels) { return labels[0] == labels[1] ? 0 : infinity; }));
  const Query query{.start = {2, 2, 1, 1}};
  CHECK(Expansion({.max_cycles = 0}).solve(model, query).labels == query.start);
  CHECK(Swap({.max_cycles = 0}).solve(model, query).stopped_by == Stop::iterations);
  for (const Model* each : {&model, &hard}) {
    CHECK(Expansion().solve(*each, query).energy == 2);
    CHECK(Swap().solve(*each, query).energy == 2);
  }
}

TEST_CASE("Label cuts: a violated precondition names the factor") {
  const auto chain = [](const Distance& cost, Array weights = {}) {
    Model model;
    model.add(neighbours(model.add_block(3, 4)), cost, std::move(weights));
    return model;
  };
  for (const bool from_tables : {false, true}) {
    const auto form = [&](const Model& model) { return from_tables ? convert_to_tables(model) : model; };
    CHECK_FAILS("on (0, 1) is not a metric", Expansion().solve(form(chain(quadratic(1, 3)))));
    CHECK_FAILS("on (1, 2) is not a metric", Expansion().solve(form(chain(potts(), {1, -1, 1}))));
    CHECK_FAILS("on (1, 2) is not a semi-metric", Swap().solve(form(chain(linear(), {1, -1, 1}))));
    CHECK_FAILS("on (0, 1) is not convex", Ishikawa().solve(form(chain(linear(1, 2)))));
    CHECK_FAILS("on (1, 2) is not convex", Ishikawa().solve(form(chain(linear(), {1, -1, 1}))));
    CHECK(Expansion().solve(form(chain(potts(-1), {-1, -1, 5}))).energy == 0);
  }
  Model model = chain(linear());
  model.add({0, 1, 2}, Lambda([](Labels) { return 0.0; }));
  CHECK_FAILS("on (0, 1, 2) is not pairwise", Expansion().solve(model));
  CHECK_FAILS("on (0, 1, 2) is not pairwise", Ishikawa().solve(model));
}

TEST_CASE("Ishikawa: is exact on submodular tables") {
  Random random(5);
  for (int trial = 0; trial < 900; ++trial) {
    CAPTURE(trial);
    Costs costs(random, trial);
    const Model model = make_random_pairs(random, costs, [&](Label rows, Label columns) {
      const double weight = costs.draw_cost();
      const int shift = random.between(-2, 2);
      const int power = random.between(1, 3);
      const int max_difference = random.chance(0.2) ? random.below(3) : 9;
      const std::vector<double> by_row = trial % 3 == 2 ? std::vector<double>(5) : costs.draw_costs(5);
      const std::vector<double> by_column = trial % 3 == 2 ? std::vector<double>(5) : costs.draw_costs(5);
      return make_table(rows, columns, [&](Label a, Label b) {
        return a - b > max_difference
                   ? infinity
                   : by_row[a] + by_column[b] + weight * std::pow(std::abs(a - b + shift), power);
      });
    });
    const Evidence evidence = draw_evidence(random, model);
    check_exact(Ishikawa().solve(model, {.evidence = evidence}), find_optimum(model, evidence));
  }
}

TEST_CASE("Ishikawa: accepts a table if and only if it is submodular") {
  Random random(6);
  int accepted = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const Label columns = random.between(2, 3);
    const auto table =
        make_table(3, columns, [&](Label, Label) { return random.chance(0.2) ? infinity : random.below(3); });
    bool is_submodular = true;
    for (int x = 0; x < 3 * columns; ++x) {
      for (int y = x; y < 3 * columns; ++y) {
        if (x % columns <= y % columns) continue;
        is_submodular &= table[x - x % columns + y % columns] + table[y - y % columns + x % columns] <=
                         table[x] + table[y];
      }
    }
    Model model;
    const Variable a = model.add_variable(3);
    model.add_table({a, model.add_variable(columns)}, table);
    CHECK((Ishikawa().check(model).fit == Fit::exact) == is_submodular);
    accepted += is_submodular ? 1 : 0;
  }
  CHECK(accepted > 200);
}

TEST_CASE("Ishikawa: is exact on grids") {
  Random random(7);
  for (int trial = 0; trial < 90; ++trial) {
    CAPTURE(trial);
    Costs costs(random, trial);
    const Distance cost = trial % 4 == 0 ? quadratic(costs.draw_cost()) : linear(costs.draw_cost());
    const Model small = make_distance_grid(random, costs, {2, 3}, random.between(2, 3), cost);
    const Evidence evidence = draw_evidence(random, small);
    check_exact(Ishikawa().solve(small, {.evidence = evidence}), find_optimum(small, evidence));
    if (trial % 10 != 1) continue;
    const Model large = make_distance_grid(random, costs, {7, 19}, 6, cost);
    check_exact(Ishikawa().solve(large), Ishikawa().solve(convert_to_tables(large)).energy);
  }
}

TEST_CASE("Moves: report decreasing energies and return the incumbent when cancelled") {
  Random random(8);
  Costs costs(random, 1);
  Model model;
  const Block block = model.add_block({20, 20}, 6);
  model.set_unaries(block, costs.draw_costs(2400, 0));
  model.add(neighbours(block), linear(0.2, 2));
  const Expansion expansion;
  const Swap swap;
  for (const Solver* solver : std::initializer_list<const Solver*>{&expansion, &swap}) {
    std::atomic<bool> cancel = false;
    std::vector<double> energies;
    const auto on_progress = [&](const Progress& progress) {
      if (energies.empty() || progress.energy != energies.back()) energies.push_back(progress.energy);
      cancel = energies.size() == 4;
    };
    const Result result = solver->solve(model, {}, {.progress = on_progress, .cancel = &cancel});
    CHECK(result.stopped_by == Stop::cancelled);
    CHECK(std::ranges::is_sorted(energies, std::greater()));
    CHECK(is_near(result.energy, energies.back(), 1e-6));
  }
}
