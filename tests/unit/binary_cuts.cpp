#include <hwy/highway.h>

#include <bit>

#include "cut_models.hpp"
#include "factorloom/factors/cardinality.hpp"
#include "factorloom/factors/lambda.hpp"
#include "factorloom/solvers/graph_cut.hpp"
#include "factorloom/solvers/qpbo.hpp"

using namespace factorloom;

namespace {

// Returns a sum of terms that are submodular after flipping the variables in `flips`. Each term applies
// unless a set of variables is all 0 or all 1, or else if one variable is 0 and another is 1.
std::vector<double> make_submodular_table(Random& random, Costs& costs, Scope scope, unsigned flips) {
  const unsigned size = 1U << scope.size();
  unsigned flipped = 0;
  for (const Variable v : scope) flipped = flipped << 1 | (flips >> v & 1);
  std::vector<double> table(size);
  for (int term = random.between(1, 3); term > 0; --term) {
    const unsigned set = random.between(1, static_cast<int>(size) - 1);
    const unsigned all = random.chance(0.5) ? set : 0;
    const unsigned zero = 1U << random.below(std::ssize(scope));
    const unsigned one = 1U << random.below(std::ssize(scope));
    const bool is_edge = random.chance(0.5);
    const double cost = random.chance(is_edge ? 0.1 : 0.02) ? infinity : costs.draw_cost();
    for (unsigned x = 0; x < size; ++x) {
      if (is_edge ? (x & zero) == 0 && (x & one) != 0 : (x & set) != all) table[x ^ flipped] += cost;
    }
  }
  return table;
}

Model make_submodular_model(Random& random, Costs& costs, int max_arity) {
  Model model;
  const Block block = model.add_block(random.between(3, 8), 2);
  model.set_unaries(block, costs.draw_costs(2 * block.size()));
  const auto flips = static_cast<unsigned>(random.chance(0.5) ? random.next() : 0);
  for (int i = random.below(14); i > 0; --i) {
    const auto scope = draw_scope(random, model.variable_count(), random.between(1, max_arity));
    model.add_table(scope, make_submodular_table(random, costs, scope, flips));
  }
  return model;
}

Model make_random_model(Random& random, Costs& costs, int max_arity, int max_label_count = 2) {
  Model model;
  for (int i = random.between(5, 7); i > 0; --i)
    model.add_variable(random.chance(0.1) ? 1 : random.between(2, max_label_count));
  for (int i = random.below(16); i > 0; --i) {
    const auto scope = draw_scope(random, model.variable_count(), random.between(1, max_arity));
    model.add_table(scope, costs.draw_costs(static_cast<Index>(table_size(model.label_counts(scope)))));
  }
  return model;
}

Model make_binary_grid(Random& random, Costs& costs, const Shape& shape) {
  const double forward = costs.draw_cost();
  const double offset = costs.draw_cost();
  std::vector<std::shared_ptr<const Potential>> potentials{
      std::make_shared<Distance>(potts(costs.draw_cost()))};
  if (random.chance(0.5)) {
    potentials.push_back(std::make_shared<Table>(
        std::vector{2, 2}, std::vector{offset, offset + forward, costs.draw_cost(), 0.0}));
  }
  return make_random_grid(random, costs, shape, 2, potentials);
}

std::vector<Label> draw_labeling(Random& random, const Model& model) {
  std::vector<Label> labels = model.label_counts();
  for (Label& label : labels) label = random.below(label);
  return labels;
}

// `cost` unless all variables are equal.
struct AllEqual final : Offering<CutEncoding> {
  double cost = 3;
  std::string name() const override { return "all-equal"; }
  double energy(Index /*factor*/, Labels labels) const override {
    return std::ranges::min(labels) == std::ranges::max(labels) ? 0 : cost;
  }
  bool encode_cut(Index /*factor*/, double weight, Index arity, CutTerms& terms) const override {
    const int some = static_cast<int>(arity);
    const int all = some + 1;
    terms.cost_of_one.resize(arity + 2);
    terms.edges.push_back({all, some, weight * cost});
    for (int i = 0; i < arity; ++i)
      terms.edges.insert(terms.edges.end(), {{some, i, infinity}, {i, all, infinity}});
    return true;
  }
};

}  // namespace

TEST_CASE("GraphCut: is exact on submodular tables with and without flipped labels") {
  Random random(1);
  for (int trial = 0; trial < 1500; ++trial) {
    CAPTURE(trial);
    Costs costs(random, trial);
    // Sums of costs of all sizes are only submodular up to rounding, which pairs allow for exactly.
    const Model model = make_submodular_model(random, costs, trial % 3 == 2 ? 2 : 3);
    const Evidence evidence = draw_evidence(random, model);
    check_exact(GraphCut().solve(model, {.evidence = evidence}), find_optimum(model, evidence));
  }
}

TEST_CASE("GraphCut: resolves costs of 1e-9 next to costs of 1e12 and more") {
  for (const double huge : {1e12, 1e30, std::numeric_limits<double>::max()}) {
    Model model;
    const Block x = model.add_block(6, 2);
    model.set_unaries(x, {0, huge, 2e-9, 0, 3e-9, 0, 0, 1e-9, 0, 1.5e-9, huge, 0});
    model.add_table({x[0], x[1]}, {0, huge, huge, 0});
    model.add_table({x[2], x[1]}, {0, huge, 1e-9, 0});
    model.add_table({x[4], x[5]}, {0, 1e-9, huge, 0});
    if (huge < 1e100) model.add_table({x[2], x[3], x[4]}, {1e-9, huge, huge, huge, huge, huge, huge, 0});
    check_exact(GraphCut().solve(model), find_optimum(model));
  }
}

TEST_CASE("GraphCut: is exact on grids for every SIMD target") {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    Random random(2);
    for (int trial = 0; trial < 90; ++trial) {
      CAPTURE(trial);
      Costs costs(random, trial);
      const Model small = make_binary_grid(
          random, costs, random.chance(0.5) ? Shape{2, 2, 2} : Shape{random.between(1, 3), 3});
      const Evidence evidence = draw_evidence(random, small);
      check_exact(GraphCut().solve(small, {.evidence = evidence}), find_optimum(small, evidence));
      if (trial % 10 != 0) continue;
      const Model large =
          make_binary_grid(random, costs, random.chance(0.5) ? Shape{5, 6, 7} : Shape{17, 35});
      check_exact(GraphCut().solve(large), GraphCut().solve(convert_to_tables(large)).energy);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST_CASE("GraphCut: a prepared solve is exact after changes of unaries and evidence") {
  Random random(3);
  const GraphCut solver;
  for (int trial = 0; trial < 200; ++trial) {
    CAPTURE(trial);
    Costs costs(random, trial);
    Model model =
        trial % 2 == 0 ? make_binary_grid(random, costs, {6, 19}) : make_submodular_model(random, costs, 2);
    const Block block = model.blocks()[0];
    std::vector<double> unaries = costs.draw_costs(2 * block.size(), 0);
    model.set_unaries(block, Array::borrow(unaries));
    Prepared prepared = solver.prepare(model);
    for (int round = 0; round < 6; ++round) {
      const Evidence evidence = draw_evidence(random, model);
      check_exact(prepared.solve(evidence), solver.solve(model, {.evidence = evidence}).energy);
      Costs other(random, round < 3 ? trial : round);
      for (const double cost : other.draw_costs(3, 0.1)) unaries[random.below(std::ssize(unaries))] = cost;
    }
  }
}

TEST_CASE("GraphCut: merges parallel factors and names a non-submodular factor") {
  Model model;
  const Variable a = model.add_variable("a", 2);
  const Variable b = model.add_variable("b", 2);
  const Variable c = model.add_variable("c", 2);
  model.add_table({a, c}, {1, 0, 0, 1});
  model.add_table({a, b}, {0, 1, 1, 0});
  model.add_table({b, c}, {0, 1, 1, 0});
  model.add_table({a}, {0.5, 0});
  CHECK_FAILS("on (a, c) is not submodular", GraphCut().solve(model));
  model.add({c, a}, potts(1 - 1e-9));
  CHECK_FAILS("on (a, c) is not submodular", GraphCut().solve(model));
  model.add({c, a}, potts(0.5));
  check_exact(GraphCut().solve(model), find_optimum(model));

  model.add_table({a, b, c}, {0, 1, 1, 0, 1, 0, 0, 1});
  CHECK_FAILS("on (a, b, c) is not submodular", GraphCut().solve(model));
  model.add_table({c, a, b}, {1, 0, 0, 1, 0, 1, 1, 0});
  check_exact(GraphCut().solve(model), find_optimum(model));

  const Variable d = model.add_variable("d", 2);
  model.add({a, b, c, d}, Lambda([](Labels labels) { return 1.0 * labels[0]; }));
  CHECK_FAILS("no cut encoding", GraphCut().solve(model));
  model.add_variable("e", 3);
  CHECK_FAILS("variable e has 3 labels", GraphCut().solve(model));
  CHECK_FAILS("variable e has 3 labels", Qpbo().solve(model));
}

TEST_CASE("CutEncoding: gives the optimum in graph_cut, qpbo and fusion") {
  Random random(4);
  for (int trial = 0; trial < 12; ++trial) {
    Costs costs(random, trial % 2);
    Model model;
    const Block block = model.add_block(12, 2);
    model.set_unaries(block, costs.draw_costs(24));
    model.add(whole(block), AllEqual(), {costs.draw_cost()});
    model.add(draw_scope(random, 12, 5), AllEqual(), {costs.draw_cost()});
    const double expected = find_optimum(model);
    check_exact(GraphCut().solve(model), expected);
    check_exact(Qpbo().solve(model), expected);
    const std::vector<Label> some = draw_labeling(random, model);
    const auto is_allowed = [&](Variable v, Label label) { return label <= some[v]; };
    CHECK(
        is_near(model.energy(fuse(model, some, std::vector<Label>(12))), find_min_energy(model, is_allowed)));
  }
}

TEST_CASE("Qpbo: persistent labels never raise the energy and the lower bound is valid") {
  Random random(5);
  int labeled_count = 0;
  int unlabeled_count = 0;
  for (int trial = 0; trial < 900; ++trial) {
    CAPTURE(trial);
    Costs costs(random, trial);
    const bool has_wide_range = trial % 3 == 2;
    const Model model = make_random_model(random, costs, has_wide_range || trial % 2 == 0 ? 2 : 5);
    const Evidence evidence = draw_evidence(random, model);
    const double expected = find_optimum(model, evidence);
    const Persistency found = persistent_labels(model, evidence);
    CHECK(found.lower_bound <= expected * (1 + 1e-10) + 1e-300);
    if (expected == infinity) continue;
    CHECK(is_near(
        find_min_energy(
            model, [&](Variable v, Label label) { return found.labels[v] < 0 || found.labels[v] == label; }),
        expected));
    std::vector<Label> labels = draw_labeling(random, model);
    for (const auto [v, label] : evidence) labels[v] = label;
    const double before = model.energy(labels);
    const Result result = Qpbo().solve(model, {.evidence = evidence, .start = labels});
    for (std::size_t v = 0; v < labels.size(); ++v) {
      ++(found.labels[v] < 0 ? unlabeled_count : labeled_count);
      if (found.labels[v] >= 0) labels[v] = found.labels[v];
    }
    CHECK(model.energy(labels) <= before * (1 + 1e-10));
    CHECK(result.energy <= before);
    if (result.status == Status::exact) CHECK(gap_is_closed(result.energy, expected));
  }
  CHECK(labeled_count > 2000);
  CHECK(unlabeled_count > 200);
}

TEST_CASE("Qpbo: labels every variable of a submodular model with ties") {
  Random random(6);
  for (int trial = 0; trial < 300; ++trial) {
    CAPTURE(trial);
    Costs costs(random, 0);
    const Model model = make_submodular_model(random, costs, 3);
    const double expected = find_optimum(model);
    check_exact(Qpbo().solve(model), expected);
    if (expected < infinity) CHECK(std::ranges::count(persistent_labels(model).labels, -1) == 0);
  }
}

TEST_CASE("Qpbo: bounds a frustrated cycle and finds its optimum") {
  Model model;
  const Block x = model.add_block(3, 2);
  model.add(all_pairs(x), potts(-1));
  CHECK(persistent_labels(model).labels == std::vector<Label>{-1, -1, -1});
  const Result result = Qpbo().solve(model);
  CHECK(is_near(result.lower_bound, -3));
  CHECK(result.energy == -2);
}

TEST_CASE("Fusion: takes each label from an input and is no worse than either input") {
  Random random(7);
  int improvement_count = 0;
  for (int trial = 0; trial < 300; ++trial) {
    Costs costs(random, trial);
    const Model model = make_random_model(random, costs, 3, 4);
    const std::vector<Label> first = draw_labeling(random, model);
    const std::vector<Label> second = draw_labeling(random, model);
    const std::vector<Label> fused = fuse(model, first, second);
    for (std::size_t v = 0; v < fused.size(); ++v) CHECK((fused[v] == first[v] || fused[v] == second[v]));
    const double better = std::min(model.energy(first), model.energy(second));
    CHECK(model.energy(fused) <= better);
    improvement_count += model.energy(fused) < better ? 1 : 0;
  }
  CHECK(improvement_count > 100);
  Model model;
  model.add_variable(2);
  CHECK_THROWS_AS(fuse(model, std::vector{0}, std::vector{2}), Error);
}

TEST_CASE("Binary cuts: are approximate when cancelled and rejected above the memory limit") {
  Random random(8);
  Costs costs(random, 1);
  Model grid;
  const Block block = grid.add_block({40, 40}, 2);
  grid.set_unaries(block, costs.draw_costs(3200, 0));
  grid.add(neighbours(block), potts());
  const std::atomic<bool> cancel = true;
  for (const Model& model : {grid, convert_to_tables(grid)}) {
    for (const Result& result :
         {GraphCut().solve(model, {}, {.cancel = &cancel}), Qpbo().solve(model, {}, {.cancel = &cancel})}) {
      CHECK(result.status == Status::approximate);
      CHECK(result.stopped_by == Stop::cancelled);
    }
    CHECK_FAILS("memory limit", GraphCut().solve(model, {}, {.memory_limit = 1e4}));
    CHECK_FAILS("memory limit", persistent_labels(model, {}, {.memory_limit = 1e4}));
  }
}

TEST_CASE("Binary cuts: the lower bound is valid for small unaries under a large cardinality cost") {
  for (const double sign : {-1, 1}) {
    Model model;
    const Block block = model.add_block(4, 2);
    model.set_unaries(block, {0, sign * 1e-6, 0, sign * 1e-6, 0, sign * 1e-6, 0, sign * 1e-6});
    model.add(whole(block), cardinality({0, 1e12, 2e12, 1e12, 0}));
    const double optimum = std::min(0.0, sign * 4e-6);
    for (const Result& result : {GraphCut().solve(model), Qpbo().solve(model)})
      CHECK(result.lower_bound <= optimum + 1e-9);
  }
}
