// The contracts of Model and Solver that small random models do not exercise.
#include "factorloom/eigen.hpp"
#include "factorloom/factorloom.hpp"
#include "random_grid.hpp"
#include "support.hpp"

using namespace factorloom;

TEST_CASE("Model: invalid arguments throw and leave it unchanged") {
  Model model;
  const Variable a = model.add_variable(2);
  const Block list = model.add_block(3, 4);
  CHECK_FAILS("at least one label", model.add_variable(0));
  CHECK_FAILS("at most", model.add_block({100000, 100000}, 2));
  CHECK_FAILS("no variable 9", model.add_table({a, 9}, {0, 0}));
  CHECK_FAILS("twice", model.add_table({a, a}, {0, 0, 0, 0}));
  CHECK_FAILS("needs 8 entries", model.add_table({a, list[0]}, {0, 0}));
  CHECK_FAILS("nan", model.add_table({a}, {0, NAN}));
  CHECK_FAILS("shape", model.set_unaries(list, Array(std::vector<double>(12), {4, 3})));
  CHECK_FAILS("NaN", model.add(neighbours(list), potts(), {1, NAN, 1}));
  CHECK_FAILS("probability", from_probabilities({-1}));
  CHECK(model.variable_count() == 4);
  CHECK(model.factor_count() == 0);
  CHECK_FAILS("needs 4 labels", model.energy(std::vector<Label>(3)));
  CHECK_FAILS("has 2 states", solve(model, {.evidence = {{a, 2}}}));
  CHECK(solve(model, {.evidence = {{a, 0}, {a, 1}}}).status == Status::infeasible);
}

TEST_CASE("Array: an Eigen matrix gives unaries in either storage order") {
  Eigen::Matrix<float, 2, 3> costs;
  costs << 3, 1, 2, 0, 5, 4;
  Model model;
  const Block rows = model.add_block(2, 3);
  model.set_unaries(rows, borrow(costs));
  CHECK(solve(model).labels == std::vector<Label>{1, 0});
  model.set_unaries(rows, copy(-costs));
  CHECK(solve(model).labels == std::vector<Label>{0, 1});
}

TEST_CASE("solve: log Z of a chain of ten million variables is exact") {
  constexpr Index length = 10'000'000;
  Model model;
  const Block chain = model.add_block(length, 2);
  model.add(neighbours(chain), potts(1));
  const Result sum = solve(model, {.task = Task::log_z});
  CHECK(sum.status == Status::exact);
  CHECK(*sum.log_z == doctest::Approx(std::log(2) + (length - 1) * std::log1p(std::exp(-1))).epsilon(1e-9));
}

TEST_CASE("Control: cancellation from the progress callback returns the incumbent") {
  const Model model = random_grid(30, 30, 4);
  for (const char* solver : {"loopy_bp", "gibbs", "icm", "trws"}) {
    CAPTURE(solver);
    std::atomic<bool> cancel = false;
    const Result result =
        solve(model, solver, {}, {.progress = [&](const Progress&) { cancel = true; }, .cancel = &cancel});
    CHECK(result.stopped_by == Stop::cancelled);
    CHECK(result.energy == model.energy(result.labels));
  }
}

TEST_CASE("LoopyBp: binary and general messages reach one fixed point under any schedule") {
  Model model = random_grid(9, 11, 2);
  model.add_table({12, 1}, {0.3, -0.2, 0.9, 0.1});
  model.add_table({40, 77}, {0, 250, 0.5, 250});
  const Query query{.task = Task::marginals, .evidence = {{5, 1}, {30, 0}}};
  Query with_factors = query;
  with_factors.factor_marginals = true;
  const Result general = solve(model, "loopy_bp", with_factors);
  for (const char* solver : {"loopy_bp", "loopy_bp:schedule=parallel", "loopy_bp:damping=0.4"}) {
    const Result binary = solve(model, solver, query);
    CHECK(binary.stopped_by == Stop::converged);
    CHECK(*binary.log_z == doctest::Approx(*general.log_z).epsilon(1e-9));
    for (Variable v = 0; v < model.variable_count(); ++v)
      CHECK(binary.marginals[v][1] == doctest::Approx(general.marginals[v][1]).epsilon(1e-7));
  }
}

TEST_CASE("OptionReader: one schema parses, validates and lists an option") {
  struct Options {
    double damping = 0.25;
    void read(OptionReader& reader) {
      reader.read("damping", damping, "help", {.min = 0, .max = 1, .excludes_max = true});
    }
  };
  OptionReader reader("Damping=0.5");
  CHECK(read_options<Options>(reader).damping == 0.5);
  CHECK(reader.options().at(0).default_value == "0.25");
  CHECK(reader.options().at(0).constraint == "in [0, 1)");
  OptionReader out_of_range("damping=1");
  CHECK_FAILS("option damping = 1; expected a number in [0, 1)", read_options<Options>(out_of_range));
  CHECK_FAILS("option damping = nan", validate_options(Options{NAN}));
}
