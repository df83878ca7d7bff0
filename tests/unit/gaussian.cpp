#include "factorloom/factors/gaussian.hpp"

#include <numeric>
#include <thread>

#include "dense_models.hpp"
#include "factorloom/kernels/gaussian_filter.hpp"
#include "factorloom/model.hpp"
#include "factorloom/runtime/memory_budget.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

template <class T = double>
std::vector<double> apply_filter(const GaussianKernel& kernel, const std::vector<double>& values,
                                 int from = 0) {
  const GaussianFilter& filter = kernel.filter();
  const Index channels = std::ssize(values) / kernel.shape(from).size();
  const std::vector<T> in(values.begin(), values.end());
  const auto pass = filter.start<T>({.channels = channels, .from = from});
  filter.tiling(from).for_each_patch<T>(channels, [&](const Patch<T>& patch) {
    patch.load(in.data(), channels);
    pass->splat(patch);
  });
  pass->blur(nullptr, false);
  std::vector<double> out(kernel.shape(1 - from).size() * channels);
  filter.tiling(1 - from).for_each_patch<T>(channels, [&](Patch<T>& patch) {
    patch.fill(0);
    pass->slice(patch);
    patch.store(out.data(), channels);
  });
  return out;
}

std::vector<double> make_impulse(Index size, Index index) {
  std::vector<double> values(size);
  values[index] = 1;
  return values;
}

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

KernelSettings with_filtering(KernelSettings settings, Filtering filtering) {
  settings.filtering = filtering;
  return settings;
}

}  // namespace

TEST_CASE("GaussianKernel: weights follow the formula") {
  const Array colors(std::vector<double>{0, 10, 20, 30, 40, 50}, {2, 3});
  const GaussianKernel between({2, 3}, {2, 3},
                               {.position_widths = {2, 4},
                                .features = colors,
                                .feature_widths = {10},
                                .offset = {1, -1},
                                .normalise = false});
  // From (0, 2) to (1, 0), which is one column short of the offset.
  CHECK(between(2, 3) == doctest::Approx(std::exp(-(1.0 / 16 + 1) / 2)));
  const GaussianKernel line(3, {.position_widths = {1}});
  const double adjacent = std::exp(-0.5);
  CHECK(line(0, 1) ==
        doctest::Approx(adjacent / std::sqrt((1 + adjacent + std::exp(-2)) * (1 + 2 * adjacent))));
}

TEST_CASE("Exact filter: equals the sum over all pairs") {
  Random random(1);
  const KernelSettings settings{.features = random_array(random, {270, 3}, 0, 4),
                                .feature_widths = {1, 2, 3},
                                .second_features = random_array(random, {3, 5, 3}, 0, 4)};
  const GaussianKernel kernel(270, {3, 5}, settings);
  REQUIRE(kernel.filtering() == Filtering::exact);
  for (const Index channels : {1, 19}) {
    const std::vector<double> values = random_values(random, 270 * channels, 0, 1);
    std::vector<double> expected(15 * channels);
    for (Index pair = 0; pair < 270 * 15; ++pair) {
      const double weight = kernel(pair / 15, pair % 15);
      for (Index c = 0; c < channels; ++c)
        expected[pair % 15 * channels + c] += weight * values[pair / 15 * channels + c];
    }
    CHECK(max_abs_difference(apply_filter(kernel, values), expected) < 1e-12);
    CHECK(max_abs_difference(apply_filter<float>(kernel, values), expected) < 1e-5);
  }
}

TEST_CASE("Separable filter: weights are within 0.2% per axis for any width, offset and shapes") {
  Random random(2);
  for (int trial = 0; trial < 300; ++trial) {
    const int rank = 1 + trial % 3;
    std::vector<Index> extents[2];
    KernelSettings settings{.normalise = false, .filtering = Filtering::separable};
    for (int axis = 0; axis < rank; ++axis) {
      for (auto& side : extents) side.push_back(random.between(1, axis == 0 ? 45 : 9));
      constexpr double extreme[] = {1e-300, 1e30, infinity};
      settings.position_widths.push_back(random.chance(0.15) ? extreme[random.below(3)]
                                                             : std::exp(random.uniform(-1, 3)));
      settings.offset.push_back(random.chance(0.3) ? random.between(-2, 2)
                                                   : random.uniform(-1, 1) * (axis == 0 ? 30 : 6));
    }
    const GaussianKernel kernel{Shape(extents[0]), Shape(extents[1]), settings};
    const int from = random.below(2);
    const Index site = random.below(kernel.shape(from).size());
    std::vector<double> expected;
    for (Index j = 0; j < kernel.shape(1 - from).size(); ++j)
      expected.push_back(from == 0 ? kernel(site, j) : kernel(j, site));
    CAPTURE(trial);
    CHECK(max_abs_difference(apply_filter(kernel, make_impulse(kernel.shape(from).size(), site), from),
                             expected) < 0.002 * rank);
  }
}

TEST_CASE("Filters: normalized results are close to the exact sum") {
  Random random(3);
  const Shape grid{21, 35};
  const KernelSettings spatial{.position_widths = {3}};
  const KernelSettings bilateral{
      .position_widths = {8}, .features = random_array(random, grid * 3, 0, 30), .feature_widths = {13}};
  for (const Index channels : {1, 2, 3, 7, 21, 50}) {
    CAPTURE(channels);
    const std::vector<double> values = random_values(random, grid.size() * channels, 0, 1);
    const auto exact_spatial =
        apply_filter(GaussianKernel(grid, with_filtering(spatial, Filtering::exact)), values);
    const auto exact_bilateral =
        apply_filter(GaussianKernel(grid, with_filtering(bilateral, Filtering::exact)), values);
    const GaussianKernel separable(grid, spatial);
    const GaussianKernel lattice(grid, with_filtering(bilateral, Filtering::lattice));
    CHECK(max_abs_difference(apply_filter<float>(separable, values), exact_spatial) < 0.001);
    CHECK(max_abs_difference(apply_filter<float>(lattice, values), exact_bilateral) < 0.08);
    CHECK(max_abs_difference(apply_filter<float>(lattice, values), apply_filter<double>(lattice, values)) <
          1e-5);
  }
}

TEST_CASE("Lattice: vertex couplings on a small grid are more accurate than the line blur") {
  Random random(6);
  const Shape grid{30, 41};
  for (const bool normalise : {false, true}) {
    const KernelSettings settings{.position_widths = {30},
                                  .features = random_array(random, grid * 3, 0, 60),
                                  .feature_widths = {13},
                                  .normalise = normalise};
    const std::vector<double> values = random_values(random, grid.size() * 3, 0, 1);
    const auto exact = apply_filter(GaussianKernel(grid, with_filtering(settings, Filtering::exact)), values);
    const GaussianKernel kernel(grid, settings);
    REQUIRE(kernel.filtering() == Filtering::lattice);
    CHECK(
        max_abs_difference(apply_filter<float>(kernel, values), exact) <
        max_abs_difference(
            apply_filter(GaussianKernel(grid, with_filtering(settings, Filtering::lattice)), values), exact));
    const double response = apply_filter(kernel, make_impulse(grid.size(), 77))[77];
    CHECK(kernel.self_weights()[77] / response == doctest::Approx(1).epsilon(1e-5));
  }
}

TEST_CASE("Lattice: unnormalized results have the scale of the Gaussian") {
  for (const Shape& grid : {Shape{400}, Shape{40, 40}, Shape{24, 24, 24}}) {
    const GaussianKernel kernel(
        grid, {.position_widths = {2.5}, .normalise = false, .filtering = Filtering::lattice});
    Shape::Point center{};
    for (int axis = 0; axis < grid.rank(); ++axis) center[axis] = grid[axis] / 2;
    const double sum = apply_filter(kernel, std::vector<double>(grid.size(), 1))[grid.flat(center)];
    CHECK(sum == doctest::Approx(std::pow(2.5 * std::sqrt(2 * M_PI), grid.rank())).epsilon(0.03));
  }
}

TEST_CASE("Filters: matrices are symmetric, and self_weights is their diagonal") {
  Random random(4);
  const Shape grid{70, 130};  // two strips
  const Array colors = random_array(random, grid * 3, 0, 60);
  const KernelSettings all[] = {{.position_widths = {3}},
                                {.position_widths = {0.7, 5}},
                                {.position_widths = {20}, .features = colors, .feature_widths = {13}},
                                {.features = colors, .feature_widths = {2}}};
  const std::vector<double> x = random_values(random, grid.size(), -1, 1);
  const std::vector<double> y = random_values(random, grid.size(), -1, 1);
  for (KernelSettings settings : all) {
    const GaussianKernel kernel(grid, settings);
    CHECK(dot(apply_filter(kernel, x), y) == doctest::Approx(dot(x, apply_filter(kernel, y))).epsilon(1e-10));
    for (const Index site : {Index{0}, Index{4321}, grid.size() - 1}) {
      const double response = apply_filter(kernel, make_impulse(grid.size(), site))[site];
      CHECK(kernel.self_weights()[site] / response == doctest::Approx(1).epsilon(1e-5));
    }
    if (!settings.position_widths.empty()) settings.offset = {2.5, -7};
    const GaussianKernel between(grid, grid, settings);
    CHECK(dot(apply_filter(between, x), y) ==
          doctest::Approx(dot(x, apply_filter(between, y, 1))).epsilon(1e-10));
  }
}

TEST_CASE("Lattice: extreme widths couple only equal points, or all points") {
  std::vector<double> levels(60);
  for (Index i = 0; i < 60; ++i) levels[i] = i % 3;
  std::vector<double> first_level(60);
  for (Index i = 0; i < 60; i += 3) first_level[i] = 1;
  const auto spread = [&](double width) {
    return apply_filter(
        GaussianKernel(60, {.features = levels, .feature_widths = {width}, .filtering = Filtering::lattice}),
        first_level);
  };
  for (const double tiny : {1e-3, 1e-12, 1e-30, 1e-320})
    CHECK(max_abs_difference(spread(tiny), first_level) < 1e-5);
  for (const double huge : {1e9, 1e300, infinity})
    CHECK(max_abs_difference(spread(huge), std::vector(60, 1.0 / 3)) < 1e-5);
}

TEST_CASE("GaussianKernel: an expired planning deadline interrupts the build, which can be repeated") {
  const Deadline expired(0);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));  // beyond the grace period of planning
  const ThreadResources resources{.planning_deadline = &expired};
  for (const Filtering filtering : {Filtering::exact, Filtering::separable, Filtering::lattice}) {
    const KernelSettings settings{.position_widths = {2}, .filtering = filtering};
    const GaussianKernel kernel({9, 8}, settings);
    {
      const ResourceScope scope(resources);
      CHECK_THROWS_AS(kernel.filter(), Interrupted);
    }
    CHECK(kernel(3, 4) == GaussianKernel({9, 8}, settings)(3, 4));
  }
}

TEST_CASE("GaussianPairs: total_energy equals the sum over the pairs") {
  Random random(5);
  for (const Filtering filtering : {Filtering::exact, Filtering::separable}) {
    Model model;
    const Block a = model.add_block({14, 9}, 5);
    const Block b = model.add_block({11, 10}, 2);
    const GaussianKernel within(a.shape, {.position_widths = {2}, .filtering = filtering});
    const GaussianKernel between(a.shape, b.shape,
                                 {.position_widths = {3}, .offset = {1, 2}, .filtering = filtering});
    model.add(all_pairs(a), GaussianPairs(within, 2));
    model.add(all_pairs(a),
              GaussianPairs(GaussianKernel(a.shape, {.position_widths = {5}, .filtering = filtering}), 2));
    model.add(all_pairs(a), GaussianPairs(within, -3, Array(std::vector(25, 1.0), {5, 5})));
    model.add(all_pairs(a, b), GaussianPairs(between, 1.5));
    model.add(all_pairs(a, b), GaussianPairs(between, 1.5, random_array(random, {5, 2}, 0, 1)));
    std::vector<Label> labels;
    for (Variable v = 0; v < model.variable_count(); ++v)
      labels.push_back(random.below(model.label_count(v)));
    for (const Group& group : model.groups()) {
      CHECK(group.potential->total_energy(group, labels) ==
            doctest::Approx(group.potential->Potential::total_energy(group, labels))
                .epsilon(filtering == Filtering::exact ? 1e-12 : 2e-3));
    }
  }
}

TEST_CASE("GaussianKernel and GaussianPairs: invalid arguments are rejected with their cause") {
  const Shape grid{2, 3};
  const Array gray(std::vector<double>(6), grid);
  CHECK_FAILS("width must be positive, not 0", GaussianKernel(grid, {.position_widths = {0}}));
  CHECK_FAILS("width must be positive, not nan",
              GaussianKernel(grid, {.features = gray, .feature_widths = {NAN}}));
  CHECK_FAILS("one for each of 2 axes", GaussianKernel(grid, {.position_widths = {1, 2, 3}}));
  CHECK_FAILS("needs position widths", GaussianKernel(grid, KernelSettings{}));
  CHECK_FAILS("do not fit a block of shape (3, 2)",
              GaussianKernel({3, 2}, {.features = gray, .feature_widths = {1}}));
  CHECK_FAILS("hold NaN", GaussianKernel(2, {.features = {0, NAN}, .feature_widths = {1}}));
  CHECK_FAILS("between two blocks", GaussianKernel(grid, {.position_widths = {1}, .offset = {1, 1}}));
  CHECK_FAILS("offset of length 1", GaussianKernel(grid, grid, {.position_widths = {1}, .offset = {1}}));
  CHECK_FAILS(
      "positions alone",
      GaussianKernel(grid, {.features = gray, .feature_widths = {1}, .filtering = Filtering::separable}));

  const GaussianKernel kernel(grid, {.position_widths = {1}});
  CHECK_FAILS("symmetric", GaussianPairs(kernel, 1, Array(std::vector<double>{0, 1, 2, 0}, {2, 2})));
  CHECK_FAILS("must be finite", GaussianPairs(kernel, infinity));
  Model model;
  const Block block = model.add_block(grid, 3);
  const Block other = model.add_block(6, 3);
  CHECK_FAILS("shape (3, 3)",
              model.add(all_pairs(block), GaussianPairs(kernel, 1, Array(std::vector<double>(4), {2, 2}))));
  CHECK_FAILS("made for a block of shape (2, 3)", model.add(all_pairs(other), GaussianPairs(kernel, 1)));
  CHECK_FAILS("made for one block", model.add(all_pairs(block, other), GaussianPairs(kernel, 1)));
  CHECK_FAILS("all_pairs", model.add(neighbours(block), GaussianPairs(kernel, 1)));
}
