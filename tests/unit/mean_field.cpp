#include <numeric>

#include "dense_models.hpp"
#include "factorloom/factorloom.hpp"
#include "factorloom/factors/field_pairs.hpp"
#include "factorloom/factors/gaussian.hpp"
#include "factorloom/solvers/unrolled_mean_field.hpp"
#include "naive_mean_field.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

using Schedule = MeanFieldOptions::Schedule;
constexpr auto float64 = MeanFieldOptions::Precision::float64;
const Query marginals_query{.task = Task::marginals};

// Kernels within and between two grids, a stencil and a table, as a function of their parameters.
struct MixedModel {
  MixedModel(const Shape& first, const Shape& second, Filtering spatial, Filtering bilateral)
      : shapes{first, second},
        unaries{random_values(random, first.size() * 3, -1, 1),
                random_values(random, second.size() * 2, -1, 1)},
        kernels{{first, {.position_widths = {1.7}, .filtering = spatial}},
                {first,
                 {.position_widths = {4},
                  .features = random_array(random, first * 2, 0, 3),
                  .feature_widths = {1.5},
                  .filtering = bilateral}},
                {first, second, {.position_widths = {1, 2}, .offset = {0.5, -1}, .filtering = spatial}}} {}

  Model build() const {
    Model model;
    const Block a = model.add_block(shapes[0], 3);
    const Block b = model.add_block(shapes[1], 2);
    model.set_unaries(a, unaries[0]);
    model.set_unaries(b, unaries[1]);
    model.add(all_pairs(a), GaussianPairs(kernels[0], weights[0]));
    model.add(all_pairs(a), GaussianPairs(kernels[1], weights[1], Array(within, {3, 3})));
    model.add(all_pairs(a, b), GaussianPairs(kernels[2], weights[2], Array(between, {3, 2})));
    model.add(neighbours(b), potts(0.4));
    model.add_table({a[0], b[0], b[1]}, table);
    return model;
  }

  Random random{1};
  Shape shapes[2];
  std::vector<double> unaries[2];
  std::vector<GaussianKernel> kernels;
  std::vector<double> weights{1.5, 2, -1.2};
  std::vector<double> within{-1, 0.3, 0.2, 0.3, -0.5, 0.9, 0.2, 0.9, 0.1};
  std::vector<double> between = random_values(random, 6, -1, 1);
  std::vector<double> table = random_values(random, 12, -1, 1);
};

// Three stacks of binary fields with every kind of term, as a function of their parameters.
struct FieldModel {
  FieldModel(const Shape& shape, Filtering filtering)
      : grid(shape),
        bilateral(grid, {.position_widths = {3},
                         .features = random_array(random, grid * 2, 0, 3),
                         .feature_widths = {1.5},
                         .filtering = filtering}) {
    for (const Index layers : {2, 3, 1})
      unaries.push_back(random_values(random, 2 * layers * grid.size(), -1, 1));
    for (auto& group_terms : terms) {
      for (FieldPairs::Term& term : group_terms)
        std::ranges::copy(random_values(random, 4, -0.4, 0.4), term.table.begin());
    }
  }

  Model build() const {
    Model model;
    for (const std::vector<double>& layer_unaries : unaries)
      model.set_unaries(model.add_block(Shape(std::ssize(layer_unaries) / grid.size() / 2) * grid, 2),
                        layer_unaries);
    const int ends[][2] = {{0, 1}, {2, 1}, {1, 1}, {2, 0}, {0, 0}};
    const FieldPairs::Kernel kernels[] = {1.0, 0.6, 1.0, bilateral, bilateral};
    for (int group_index = 0; group_index < 5; ++group_index) {
      const Block& first = model.blocks()[ends[group_index][0]];
      const Block& second = model.blocks()[ends[group_index][1]];
      model.add(all_pairs(first, second),
                FieldPairs(first, second, kernels[group_index], terms[group_index]));
    }
    return model;
  }

  Random random{3};
  Shape grid;
  GaussianKernel bilateral;
  std::vector<std::vector<double>> unaries;
  std::vector<std::vector<FieldPairs::Term>> terms{
      {{0, 2, 1, -2}, {1, 0, -4, 3}, {-1, 1, 0, 15}, {0, 0, 900, 0}},
      {{0, -1, 2, 0}},
      {{1, 1, 0, 1}, {-1, -1, 0, 0}, {0, 2, -1, 1}, {-1, 2, 1, 0}},
      {{-1, -1}, {0, 1}},
      {{-1, -1}, {1, 1}}};
};

// Compares derivatives with finite differences of a random loss, which is linear in the marginals or their
// logarithms.
template <class Parameters>
struct GradientCheck {
  GradientCheck(Parameters& given, const UnrolledMeanField::Options& updates, bool logs)
      : parameters(given), options(updates), is_log_domain(logs) {
    const Model model = parameters.build();
    loss_gradient = LabelTable(LabelLayout(model));
    for (double& derivative : loss_gradient.flat()) derivative = parameters.random.normal();
    const UnrolledMeanField unrolled(model, options);
    gradients =
        is_log_domain ? unrolled.gradients_from_logs(loss_gradient) : unrolled.gradients(loss_gradient);
  }

  doctest::Approx get_finite_difference(std::initializer_list<double*> changed) const {
    const auto evaluate_loss = [&](double step) {
      for (double* parameter : changed) *parameter += step;
      const Model model = parameters.build();
      const LabelTable marginals = UnrolledMeanField(model, options).marginals();
      return std::inner_product(loss_gradient.flat().begin(), loss_gradient.flat().end(),
                                marginals.flat().begin(), 0.0, std::plus(),
                                [&](double s, double q) { return s * (is_log_domain ? std::log(q) : q); });
    };
    const double up = evaluate_loss(1e-5);
    const double down = evaluate_loss(-2e-5);
    for (double* parameter : changed) *parameter += 1e-5;
    return doctest::Approx((up - down) / 2e-5).epsilon(1e-6);
  }

  Parameters& parameters;
  UnrolledMeanField::Options options;
  bool is_log_domain;
  LabelTable loss_gradient;
  MeanFieldGradients gradients;
};

LabelTable run_iterations(const Model& model, Schedule schedule, Index iterations) {
  return MeanField({schedule, iterations, 0}).solve(model, marginals_query).marginals;
}

}  // namespace

TEST_CASE("MeanField: filtered updates equal naive updates") {
  for (const Filtering spatial : {Filtering::exact, Filtering::separable}) {
    const Model model = MixedModel({4, 5}, {3, 6}, spatial, Filtering::exact).build();
    for (const Schedule schedule : {Schedule::parallel, Schedule::blocks}) {
      CHECK(max_abs_difference(run_iterations(model, schedule, 3).flat(),
                               naive_mean_field(model, 3, schedule == Schedule::blocks).flat()) <
            (spatial == Filtering::exact ? 1e-12 : 1e-3));
    }
  }
}

TEST_CASE("MeanField: convergent updates decrease the free energy to a fixed point that bounds log Z") {
  MixedModel mixed({2, 2}, {1, 3}, Filtering::exact, Filtering::exact);
  mixed.weights = {-25, -10, 6};
  const Model model = mixed.build();
  REQUIRE(MeanField({.schedule = Schedule::parallel}).solve(model).stopped_by == Stop::iterations);
  double bound = -infinity;
  for (Index iterations = 0; iterations < 12; ++iterations) {
    const Result result = MeanField({.iterations = iterations}).solve(model, marginals_query);
    CHECK(result.log_z_lower >= std::exchange(bound, result.log_z_lower) - 1e-12);
  }
  const Result result = MeanField({.iterations = 2000, .tolerance = 1e-7}).solve(model, marginals_query);
  CHECK(result.stopped_by == Stop::converged);
  CHECK(result.log_z_lower > -infinity);
  CHECK(result.log_z_lower <= solve(model, "brute_force", marginals_query).log_z.value());
  LabelTable updated = result.marginals;
  update_naively(model, 0, model.variable_count(), updated);
  CHECK(max_abs_difference(updated.flat(), result.marginals.flat()) < 1e-5);
}

TEST_CASE("MeanField: sweeps over high-arity cardinality factors equal sequential updates") {
  Random random(4);
  for (const int size : {9, 16, 17, 300}) {
    CAPTURE(size);
    Model model;
    std::vector<Variable> scope;
    std::vector<double> costs;
    for (int v = 0; v < size; ++v) {
      scope.push_back(model.add_variable(2 + v % 2));
      model.add_table({v}, random_values(random, 2 + v % 2, -2, 2));
    }
    random.shuffle(scope);
    for (int count = 0; count <= size; ++count)
      costs.push_back(5 * std::abs(count - 0.9 * size) + random.uniform());
    model.add(scope, cardinality(costs));
    model.add(std::vector(scope.begin(), scope.begin() + 9), count_between(2, 4, 0, 1.5));
    CHECK(max_abs_difference(run_iterations(model, Schedule::convergent, 2).flat(),
                             run_iterations(model, Schedule::blocks, 2).flat()) < 1e-9);
  }
}

TEST_CASE("MeanField: satisfies a hard cardinality range that the unaries make unlikely") {
  Random random(5);
  Model model;
  const Block pixels = model.add_block({60, 60}, 2);
  model.set_unaries(pixels, random_values(random, 2 * pixels.size(), 0, 1));
  model.add(neighbours(pixels), potts(1));
  model.add(whole(pixels), count_between(700, 800));
  const Result result = MeanField({.iterations = 5}).solve(model, marginals_query);
  CHECK(result.log_z_lower > -infinity);
  CHECK(result.energy < infinity);
}

TEST_CASE("UnrolledMeanField: gradients equal finite differences for every filter and schedule") {
  for (int variant = 0; variant < 8; ++variant) {
    CAPTURE(variant);
    const bool exact = variant % 2 == 0;
    const bool is_log_domain = variant % 3 == 0;
    const UnrolledMeanField::Options options{3, variant / 2 % 2 == 0 ? Schedule::parallel : Schedule::blocks,
                                             variant >= 4, float64};
    MixedModel mixed({6, 7}, {5, 4}, exact ? Filtering::exact : Filtering::separable,
                     exact ? Filtering::exact : Filtering::lattice);
    const GradientCheck check(mixed, options, is_log_domain);
    const MeanFieldGradients& gradients = check.gradients;
    CHECK(gradients.unaries[0][1] == check.get_finite_difference({&mixed.unaries[0][1]}));
    CHECK(gradients.unaries[17][2] == check.get_finite_difference({&mixed.unaries[0][53]}));
    CHECK(gradients.unaries[43][0] == check.get_finite_difference({&mixed.unaries[1][2]}));
    for (int g = 0; g < 3; ++g)
      CHECK(gradients.groups[g].weight == check.get_finite_difference({&mixed.weights[g]}));
    CHECK(gradients.groups[1].compatibility[4] == check.get_finite_difference({&mixed.within[4]}));
    CHECK(2 * gradients.groups[1].compatibility[2] ==
          check.get_finite_difference({&mixed.within[2], &mixed.within[6]}));
    for (int e : {1, 4})
      CHECK(gradients.groups[2].compatibility[e] == check.get_finite_difference({&mixed.between[e]}));
  }
}

TEST_CASE("MeanField: updates of binary fields equal those of their explicit graph") {
  for (const Shape& grid : {Shape{3, 4}, Shape{2, 17}, Shape{9, 1}}) {
    const Model model = FieldModel(grid, Filtering::exact).build();
    for (const Schedule schedule : {Schedule::parallel, Schedule::blocks}) {
      const LabelTable expected = naive_mean_field(model, 2, schedule == Schedule::blocks);
      CHECK(max_abs_difference(run_iterations(model, schedule, 2).flat(), expected.flat()) < 1e-12);
      const Result single_precision = MeanField({schedule, 2, 0, false, MeanFieldOptions::Precision::float32})
                                          .solve(model, marginals_query);
      CHECK(max_abs_difference(single_precision.marginals.flat(), expected.flat()) < 1e-5);
      CHECK(single_precision.energy == doctest::Approx(model.energy(single_precision.labels)));
      for (const Group& group : model.groups()) {
        CHECK(group.potential->total_energy(group, single_precision.labels) ==
              doctest::Approx(group.potential->Potential::total_energy(group, single_precision.labels))
                  .epsilon(1e-12));
      }
    }
  }
}

TEST_CASE("MeanField: convergent updates of binary fields decrease the explicit free energy") {
  FieldModel fields({2, 3}, Filtering::exact);
  fields.terms[2][1].table = {1, 0, 0, 3};
  Model model = fields.build();
  REQUIRE(MeanField({.schedule = Schedule::blocks}).solve(model).stopped_by == Stop::iterations);
  double bound = -infinity;
  for (Index iterations = 0; iterations < 12; ++iterations) {
    const Result result = MeanField({.iterations = iterations}).solve(model, marginals_query);
    CHECK(result.log_z_lower > std::exchange(bound, result.log_z_lower));
  }
  CHECK(MeanField({.iterations = 5000}).solve(model).stopped_by == Stop::converged);
  const double filtered = MeanField({.iterations = 0}).solve(model, marginals_query).log_z_lower;
  model.add_table({0, 1}, {0, 0, 0, 0});  // disables the specialized field updates
  CHECK(MeanField({.iterations = 0}).solve(model, marginals_query).log_z_lower == doctest::Approx(filtered));
  CHECK_FAILS("nothing but fields", UnrolledMeanField(model, {}));
}

TEST_CASE("UnrolledMeanField: gradients of binary fields equal finite differences") {
  for (int variant = 0; variant < 6; ++variant) {
    CAPTURE(variant);
    FieldModel fields({5, 14}, variant < 3 ? Filtering::exact : Filtering::lattice);
    const GradientCheck check(
        fields,
        {variant == 5 ? 0 : 3, variant % 2 == 0 ? Schedule::blocks : Schedule::parallel, false, float64},
        variant % 3 == 0);
    CHECK(check.gradients.unaries[80][1] == check.get_finite_difference({&fields.unaries[0][161]}));
    CHECK(check.gradients.unaries[360][0] == check.get_finite_difference({&fields.unaries[2][20]}));
    for (std::size_t group_index = 0; group_index < fields.terms.size(); ++group_index) {
      for (std::size_t t = 0; t < fields.terms[group_index].size(); ++t) {
        const std::size_t entry = (t + group_index + variant) % 4;
        CHECK(check.gradients.groups[group_index].compatibility[4 * t + entry] ==
              check.get_finite_difference({&fields.terms[group_index][t].table[entry]}));
      }
    }
  }
}

TEST_CASE("MeanField: binary fields are independent of the thread count, and invalid ones are rejected") {
  const Model model = FieldModel({70, 130}, Filtering::lattice).build();
  const MeanField solver({Schedule::blocks, 2});
  CHECK(max_abs_difference(solver.solve(model, marginals_query, {.threads = 1}).marginals.flat(),
                           solver.solve(model, marginals_query, {.threads = 2}).marginals.flat()) == 0);
  CHECK_FAILS("above the memory limit", solver.solve(model, {}, {.memory_limit = 1e5}));
  const Block& stack = model.blocks()[0];
  CHECK_FAILS("width above 0", FieldPairs(stack, stack, 0.0, {}));
  CHECK_FAILS("no layers 2 and 0", FieldPairs(stack, stack, 1.0, {{2, 0}}));
  CHECK_FAILS("must be finite", FieldPairs(stack, stack, 1.0, {{.table = {0, infinity, 0, 0}}}));
  CHECK_FAILS("do not share a grid", FieldPairs(stack, {0, {1, 2, 2}, 2}, 1.0, {}));
  CHECK_FAILS("can have offsets",
              FieldPairs(stack, stack, GaussianKernel({70, 130}, {.position_widths = {1}}), {{0, 0, 1, 0}}));
}
