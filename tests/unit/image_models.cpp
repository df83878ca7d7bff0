#include <algorithm>
#include <filesystem>

#include "factorloom/cli/invocation.hpp"
#include "factorloom/factorloom.hpp"
#include "factorloom/io/npy.hpp"
#include "factorloom/kernels/random.hpp"
#include "factorloom/models/denoise.hpp"
#include "factorloom/models/grid.hpp"
#include "factorloom/models/segment.hpp"
#include "factorloom/models/stereo.hpp"
#include "support.hpp"

namespace factorloom {
void register_models(Registry& registry);
}

using namespace factorloom;

namespace {

Result solve_with_auto(const Model& model, const Query& query) { return solve(model, query); }

// Returns an image with the samples `sample(y, x, channel)`.
template <class Sample>
Image make_image(Index height, Index width, int channels, const Sample& sample) {
  Image image = Image::black(height, width, channels);
  for (Index i = 0; i < std::ssize(image.samples); ++i) {
    image.samples[i] = static_cast<float>(sample(i / channels / width, i / channels % width, i % channels));
  }
  return image;
}

Image make_flat_image(Index height, Index width, float level) {
  return make_image(height, width, 1, [&](Index, Index, Index) { return level; });
}

double compute_mean_error(const Image& a, const Image& b) {
  double total = 0;
  for (Index i = 0; i < std::ssize(a.samples); ++i) total += std::abs(a.samples[i] - b.samples[i]);
  return total / static_cast<double>(a.samples.size());
}

int run_command(std::string_view name, const cli::Invocation::Arguments& arguments) {
  Registry registry;
  register_solvers(registry);
  register_models(registry);
  return std::ranges::find(registry.commands(), name, &Command::name)->run({registry, arguments});
}

}  // namespace

TEST_CASE("Grid: the energy follows the documented formula") {
  // Only the first edge along each axis counts in a row or column of two; the other weights are unused.
  const Array unaries(std::vector<double>{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, {2, 2, 3});
  const Array weights(std::vector<double>{1, 10, NAN, -1, 100, infinity, 1000, 0}, {2, 2, 2});
  const std::vector<Label> labels{0, 2, 1, 2};
  const auto energy = [&](std::string_view name, double truncation) {
    return grid_model(unaries, make_named_distance(name, 2, truncation), weights).energy(labels) -
           (1 + 6 + 8 + 12);
  };
  CHECK(energy("potts", infinity) == 2 * (1 + 100 + 1000));
  CHECK(energy("potts", 0.5) == 1 + 100 + 1000);
  CHECK(energy("Linear", infinity) == 2 * (1 + 200 + 1000));
  CHECK(energy("quadratic", 3) == 2 * (1 + 300 + 1000));
}

TEST_CASE("Grid: invalid input is rejected with the cause") {
  const Array unaries(std::vector<float>(12), {2, 2, 3});
  const auto weights = [](double first) {
    return Array(std::vector<double>{first, 1, 1, 1, 1, 1, 1, 1}, {2, 2, 2});
  };
  CHECK_FAILS("shape (4, 3)", grid_model({std::vector<float>(12), {4, 3}}, potts()));
  CHECK_FAILS("shape (2, 2, 0)", grid_model({std::vector<float>(), {2, 2, 0}}, potts()));
  CHECK_FAILS("NaN", grid_model({std::vector<float>{0, NAN}, {1, 1, 2}}, potts()));
  CHECK_FAILS("needs (2, 2, 2)", grid_model(unaries, potts(), Array(std::vector<float>(4), {2, 2})));
  CHECK_FAILS("[0, 0, 0] is negative", grid_model(unaries, potts(), weights(-1)));
  CHECK_FAILS("[0, 0, 0] is NaN", grid_model(unaries, potts(), weights(NAN)));
  CHECK_FAILS("negative", make_named_distance("potts", -1));
  CHECK_FAILS("truncation", make_named_distance("linear", 1, -2));
  CHECK_FAILS("not 'cubic'", make_named_distance("cubic", 1));
}

TEST_CASE("Stereo: recovers two depth planes when one image is brighter or gray") {
  Random random(1);
  const Image texture = make_image(40, 80, 3, [&](Index, Index, Index) { return random.between(0, 200); });
  const auto is_in_square = [](Index y, Index x) { return y >= 10 && y < 30 && x >= 30 && x < 50; };
  const Image left =
      make_image(40, 64, 3, [&](Index y, Index x, Index c) { return texture.pixel(y * 80 + x)[c]; });
  const Image right = make_image(40, 64, 3, [&](Index y, Index x, Index c) {
    const Index background_shift =
        is_in_square(y, x + 2) ? 70 - x + x % 10 : 2;  // the left image occludes this background
    return texture.pixel(y * 80 + x + (is_in_square(y, x + 7) ? 7 : background_shift))[c] + 20;
  });
  for (const Image& other : {right, to_grey(right)}) {
    const Result result = solve(stereo_model(left, other, {.disparities = 19}));
    // Occluded pixels and those within a census window of an edge are excluded.
    for (Index site = 0; site < 40 * 64; ++site) {
      const Index y = site / 64;
      const Index x = site % 64;
      if (is_in_square(y - 2, x - 2) && is_in_square(y + 2, x + 2)) REQUIRE(result.labels[site] == 7);
      if (x >= 4 && x < 62 && (y < 8 || y >= 32 || x < 23 || x >= 52)) REQUIRE(result.labels[site] == 2);
    }
  }
  CHECK(solve(stereo_model(make_flat_image(1, 1, 9), make_flat_image(1, 1, 9), {.disparities = 1})).labels ==
        std::vector{0});
  CHECK_FAILS("the right image is 80 x 40", stereo_model(left, texture, {.disparities = 4}));
  CHECK_FAILS("from 1 to the image's width", stereo_model(left, right, {.disparities = 65}));
}

TEST_CASE("Segment: selects the marked disc and excludes an identical unmarked one") {
  Random random(2);
  const auto is_in_disc = [](Index y, Index x, Index center) { return std::hypot(y - 30, x - center) < 20; };
  const Image image = make_image(60, 120, 3, [&](Index y, Index x, Index c) {
    return ((is_in_disc(y, x, 30) || is_in_disc(y, x, 90)) && c == 0 ? 200 : 70) + random.between(-12, 12);
  });
  Image scribbles = make_image(60, 120, 1, [](Index y, Index x, Index) {
    return y == 2 ? 0 : y == 30 && x / 20 == 1 ? 255 : 99;
  });
  const Result result = segment(image, scribbles, solve_with_auto);
  CHECK(result.status == Status::exact);
  for (Index site = 0; site < 60 * 120; ++site)
    REQUIRE(result.labels[site] == (is_in_disc(site / 120, site % 120, 30) ? 1 : 0));
  CHECK(segment(make_flat_image(60, 120, 7), scribbles, solve_with_auto).labels[30 * 120 + 25] == 1);

  CHECK_FAILS("sizes differ", segment(image, make_flat_image(60, 119, 0), solve_with_auto));
  CHECK_FAILS("no foreground", segment(image, make_flat_image(60, 120, 128), solve_with_auto));
  CHECK_FAILS("no background", segment(image, make_flat_image(60, 120, 255), solve_with_auto));
  CHECK_FAILS("have a color", segment(image, image, solve_with_auto));
  scribbles.alpha = scribbles.samples;  // makes the black stroke transparent
  CHECK_FAILS("no background", segment(image, scribbles, solve_with_auto));
}

TEST_CASE("Segment: separates a gray object from its background by texture") {
  Random random(5);
  // Smooth stripes in the object's range of levels lie nearer to its scribble than to the background
  // scribble.
  const Image image = make_image(60, 160, 1, [&](Index y, Index x, Index) {
    return std::round(128 + 30 * std::sin(x < 30 ? random.uniform(0, 6.28) : static_cast<double>(y) / 5));
  });
  const Image scribbles = make_image(60, 160, 1, [](Index, Index x, Index) {
    return x / 3 == 5 ? 255 : x / 3 == 50 ? 0 : 99;
  });
  const Result result = segment(image, scribbles, solve_with_auto);
  for (Index site = 0; site < 60 * 160; ++site) {
    if (std::abs(site % 160 - 30) > 5) REQUIRE(result.labels[site] == (site % 160 < 30 ? 1 : 0));
  }
}

TEST_CASE("Segment: a large image is exact at full resolution, with small models and every mark kept") {
  const auto is_in_disc = [](Index y, Index x) {
    return (y - 450) * (y - 450) + (x - 500) * (x - 500) < 90000;
  };
  const Image image = make_image(
      901, 1001, 3, [&](Index y, Index x, Index c) { return is_in_disc(y, x) && c == 0 ? 200 : 70; });
  Image scribbles = make_image(901, 1001, 1, [](Index y, Index x, Index) {
    return y == 900 ? 0 : y == 450 && x / 100 == 5 ? 255 : 99;
  });
  const Index hole = 451 * 1001 + 520;  // in one cell with foreground marks
  scribbles.samples[hole] = 0;
  const Result result = segment(image, scribbles, [](const Model& model, const Query& query) {
    CHECK(model.variable_count() < 250000);
    return solve(model, query);
  });
  Index error_count = 0;
  for (Index site = 0; site < image.pixel_count(); ++site)
    error_count += result.labels[site] ^ (is_in_disc(site / 1001, site % 1001) && site != hole ? 1 : 0);
  CHECK(error_count == 0);
}

TEST_CASE("Denoise: an image that uses 12 of 16 bits is restored at its bit depth") {
  Random random(6);
  const Image clean = make_image(
      30, 30, 1, [](Index y, Index x, Index) { return (700 + 30 * y + (x > 15 ? 2000 : 0)) / 257.0; });
  Image noisy = clean;
  for (float& sample : noisy.samples) sample += static_cast<float>(std::round(240 * random.normal()) / 257);
  const std::string input = get_scratch_path("deep.png");
  const std::string output = get_scratch_path("deep_out.png");
  write_png(input, noisy, 16);
  CHECK(compute_mean_error(read_image(input), noisy) < 1e-3);
  CHECK(run_command("denoise", {{"IMAGE", {input}}, {"--output", {output}}}) == 0);
  CHECK(compute_mean_error(read_image(output), clean) < compute_mean_error(noisy, clean) / 3);
}

TEST_CASE("Denoise: total variation equals the optimum of the model with 256 labels") {
  Random random(3);
  const Image image =
      make_image(6, 7, 1, [&](Index, Index x, Index) { return random.between(0, 90) + (x > 3 ? 165 : 0); });
  const Result bisection_result = denoise(image, {}, linear(25), solve_with_auto).result;
  // No difference in this image reaches the truncation, which only selects the other model.
  const auto solve_with_trws = [](const Model& model, const Query& query) {
    return solve(model, "trws", query);
  };
  const Result tabulated_result = denoise(image, {}, linear(25, 254), solve_with_trws).result;
  CHECK(bisection_result.status == Status::exact);
  CHECK(tabulated_result.status == Status::exact);
  CHECK(bisection_result.energy == tabulated_result.energy);
}

TEST_CASE("Denoise: reduces noise, fills holes and preserves a clean image") {
  Random random(4);
  const Image clean = make_image(
      40, 40, 3, [](Index y, Index x, Index c) { return 40 + 2 * y + (x > 30 ? 70 : 0) + 10 * c; });
  Image noisy = clean;
  for (float& sample : noisy.samples) sample += std::round(15 * random.normal());
  CHECK(estimate_noise(noisy) == doctest::Approx(15).epsilon(0.1));
  CHECK(compute_mean_error(denoise(noisy, {}, choose_noise_prior(15), solve_with_auto).image, clean) <
        compute_mean_error(noisy, clean) / 3);

  const Image mask =
      make_image(40, 40, 1, [](Index y, Index x, Index) { return y / 10 == 1 && x / 10 == 1 ? 0 : 1; });
  const Image incomplete = make_image(40, 40, 3, [&](Index y, Index x, Index c) {
    return clean.pixel(y * 40 + x)[c] * *mask.pixel(y * 40 + x);
  });
  CHECK(compute_mean_error(
            denoise(incomplete, mask, choose_noise_prior(estimate_noise(incomplete, mask)), solve_with_auto)
                .image,
            clean) < 0.02);
  CHECK_FAILS("the mask is 40 x 39",
              denoise(incomplete, make_flat_image(39, 40, 1), linear(1), solve_with_auto));
  CHECK_FAILS("every pixel is missing",
              denoise(incomplete, make_flat_image(40, 40, 0), linear(1), solve_with_auto));
}

TEST_CASE("Image commands: write their output only if there is a solution") {
  const std::string input = get_scratch_path("unaries.npy");
  const std::string output = get_scratch_path("labels.npy");
  cli::Invocation::Arguments arguments{
      {"UNARY", {input}}, {"--pairwise", {"potts"}}, {"--weight", {"2"}}, {"--output", {output}}};
  write_npy(input, std::vector<double>{0, 1, infinity, infinity}, {1, 2, 2});
  CHECK(run_command("grid", arguments) == 3);
  CHECK(!std::filesystem::exists(output));
  write_npy(input, std::vector<double>{0, 1, 5, 0}, {1, 1, 2, 2});
  CHECK(run_command("grid", arguments) == 0);
  CHECK(read_npy(output).shape() == Shape{1, 1, 2});
  CHECK(read_npy(output).range().lowest == 1);
  arguments["--output"] = {get_scratch_path("labels.png")};
  CHECK_FAILS("3-D", run_command("grid", arguments));

  const std::string image_path = get_case_path("images/rgba.png");
  const std::string written = get_scratch_path("out.png");
  CHECK(run_command("denoise", {{"IMAGE", {image_path}}, {"--output", {written}}}) == 0);
  CHECK(read_image(written).samples == read_image(image_path).samples);
  CHECK(read_image(written).alpha == read_image(image_path).alpha);
  CHECK(run_command("stereo", {{"LEFT", {image_path}},
                               {"RIGHT", {image_path}},
                               {"--disparities", {"3"}},
                               {"--output", {written}}}) == 0);
  CHECK(read_image(written).samples == make_flat_image(16, 24, 0).samples);
  CHECK_FAILS(
      "no foreground",
      run_command("segment", {{"IMAGE", {image_path}}, {"SCRIBBLES", {written}}, {"--output", {written}}}));
}

TEST_CASE("Image commands: model building obeys the memory limit and the time limit") {
  Random random(7);
  const std::string image = get_scratch_path("large.npy");
  const std::string scribbles = get_scratch_path("scribbles.npy");
  const std::string output = get_scratch_path("limited.npy");
  write_npy(image, make_image(1500, 1500, 1, [&](Index, Index, Index) { return random.below(256); }).samples,
            {1500, 1500});
  write_npy(scribbles,
            make_image(1500, 1500, 1, [](Index y, Index, Index) { return y < 9      ? 0
                                                                         : y > 1490 ? 255
                                                                                    : 99; })
                .samples,
            {1500, 1500});
  const std::pair<std::string, cli::Invocation::Arguments> commands[] = {
      {"stereo", {{"LEFT", {image}}, {"RIGHT", {image}}, {"--disparities", {"32"}}}},
      {"segment", {{"IMAGE", {image}}, {"SCRIBBLES", {scribbles}}}},
      {"denoise", {{"IMAGE", {image}}}}};
  for (auto [name, arguments] : commands) {
    INFO(name);
    arguments["--output"] = {output};
    arguments["--memory-limit"] = {"10M"};
    CHECK_FAILS("building the model needs", run_command(name, arguments));
    arguments.erase("--memory-limit");
    arguments["--time-limit"] = {"0"};
    CHECK(run_command(name, arguments) == 4);
    CHECK(!std::filesystem::exists(output));
  }
}
