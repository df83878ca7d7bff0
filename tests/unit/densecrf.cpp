// The dense CRF model and its command.
#include "factorloom/models/densecrf.hpp"

#include <filesystem>

#include "dense_models.hpp"
#include "factorloom/cli/invocation.hpp"
#include "factorloom/factorloom.hpp"
#include "factorloom/factors/gaussian.hpp"
#include "factorloom/io/npy.hpp"
#include "support.hpp"

namespace factorloom {
void register_models(Registry& registry);
}

using namespace factorloom;

namespace {

const Query marginals_query{.task = Task::marginals};

// Two regions of different color, and noisy unaries that favor one label in each.
struct Scene {
  Scene(const Shape& shape, Index labels) : grid(shape) {
    Random random(2);
    for (Index site = 0; site < grid.size(); ++site) {
      expected_labels.push_back(2 * (site % grid[grid.rank() - 1]) < grid[grid.rank() - 1] ? 0 : 1);
      for (int c = 0; c < 3; ++c) colors.push_back(50 + 100 * expected_labels.back() + random.between(0, 9));
      for (Label l = 0; l < labels; ++l)
        energies.push_back(random.normal() - (l == expected_labels.back() ? 2 : 0));
    }
  }
  Model model() const {
    return dense_crf({colors, grid * 3}, {energies, grid * (std::ssize(energies) / grid.size())});
  }

  Shape grid;
  std::vector<Label> expected_labels;
  std::vector<float> colors;
  std::vector<float> energies;
};

template <class T>
std::string save_array(const char* name, const std::vector<T>& values, const Shape& shape) {
  const std::string path = get_scratch_path(name);
  write_npy(path, values, shape);
  return path;
}

// Runs the command, and returns the labels that it wrote.
std::vector<Label> run_densecrf(cli::Invocation::Arguments arguments, int expected_status = 0) {
  Registry registry;
  register_solvers(registry);
  register_models(registry);
  const std::string output = get_scratch_path("labels.npy");
  std::filesystem::remove(output);
  arguments["--output"] = {output};
  CHECK(std::ranges::find(registry.commands(), "densecrf", &Command::name)->run({registry, arguments}) ==
        expected_status);
  if (!std::filesystem::exists(output)) return {};
  const Array written = read_npy(output);
  return {written.contiguous<float>(), written.contiguous<float>() + written.size()};
}

}  // namespace

TEST_CASE("DenseCrf: recovers the labels for every label count, thread count and task") {
  for (const Index labels : {2, 3, 5, 21, 40}) {
    CAPTURE(labels);
    const Scene scene({70, 130}, labels);
    const Model model = scene.model();
    const MeanField solver(dense_crf_updates(5));
    const Result result = solver.solve(model, marginals_query, {.threads = 1});
    CHECK(result.labels == scene.expected_labels);
    CHECK(result.energy_is_filtered);
    CHECK(max_abs_difference(solver.solve(model, marginals_query, {.threads = 2}).marginals.flat(),
                             result.marginals.flat()) == 0);
    const Result best = solver.solve(model);
    CHECK(best.labels == scene.expected_labels);
    CHECK(best.energy == doctest::Approx(result.energy).epsilon(1e-3));
  }
}

TEST_CASE("DenseCrf: a prepared solver keeps its lattice when the unaries change") {
  const Scene scene({40, 50}, 3);
  Model model = scene.model();
  const GaussianKernel& kernel = as_gaussian_pairs(model.groups()[1])->kernel();
  const MeanField solver(dense_crf_updates());
  Prepared prepared = solver.prepare(model);
  CHECK(kernel.cost(3).build_bytes > 0);
  CHECK(prepared.solve().labels == scene.expected_labels);
  CHECK(kernel.cost(3).build_bytes == 0);
  const GaussianFilter* lattice = &kernel.filter();
  // A view with the labels reversed.
  model.set_unaries(model.blocks()[0], Array::borrow(&scene.energies[2], scene.grid * 3, {150, 3, -1}));
  CHECK(
      std::ranges::equal(prepared.solve().labels, scene.expected_labels, {}, [](Label l) { return 2 - l; }));
  CHECK(&kernel.filter() == lattice);
}

TEST_CASE("DenseCrf command: reads energies, logits and probabilities, and writes marginals and an overlay") {
  const Scene scene({40, 50}, 3);
  const std::string image = save_array("image.npy", scene.colors, scene.grid * 3);
  const std::string unary = save_array("unary.npy", scene.energies, scene.grid * 3);
  const std::string marginals = get_scratch_path("marginals.npy");
  const std::string overlay = get_scratch_path("overlay.png");
  CHECK(run_densecrf({{"IMAGE", {image}},
                      {"--unary", {unary}},
                      {"--marginals", {marginals}},
                      {"--overlay", {overlay}}}) == scene.expected_labels);
  CHECK(read_npy(marginals).shape() == scene.grid * 3);
  CHECK(read_npy(marginals)[0] == doctest::Approx(1).epsilon(0.01));
  CHECK(read_image(overlay).shape() == scene.grid);

  std::vector<double> scores(scene.energies.begin(), scene.energies.end());
  for (double& score : scores) score = 1e9 - score;
  CHECK(run_densecrf({{"IMAGE", {image}},
                      {"--unary", {save_array("logits.npy", scores, scene.grid * 3)}},
                      {"--logits", {}}}) == scene.expected_labels);
  for (Index i = 0; i < std::ssize(scores); ++i)
    scores[i] = i % 3 == 2 || i < 3 ? 0 : std::exp(-scene.energies[i]);
  CHECK(run_densecrf({{"IMAGE", {image}},
                      {"--unary", {save_array("zeros.npy", scores, scene.grid * 3)}},
                      {"--probabilities", {}}}) == scene.expected_labels);

  Image strokes = Image::black(40, 50, 3);
  for (Index site = 500; site < 1500; ++site) strokes.pixel(site)[2 - scene.expected_labels[site]] = 255;
  write_png(get_scratch_path("strokes.png"), strokes);
  CHECK(run_densecrf({{"IMAGE", {image}}, {"--annotation", {get_scratch_path("strokes.png")}}}) ==
        scene.expected_labels);
}

TEST_CASE("DenseCrf command: handles a volume, one pixel and extreme kernel widths") {
  for (const Shape& grid : {Shape{9, 12, 14}, Shape{1, 1}, Shape{1, 1500}, Shape{1500, 1}}) {
    Scene scene(grid, 2);
    scene.energies[0] = -5;
    CHECK(run_densecrf({{"IMAGE", {save_array("image.npy", scene.colors, grid * 3)}},
                        {"--unary", {save_array("unary.npy", scene.energies, grid * 2)}}}) ==
          scene.expected_labels);
  }
  const Scene scene({40, 50}, 3);
  const auto run_with_widths = [&](const char* gaussian, const char* bilateral) {
    return run_densecrf({{"IMAGE", {save_array("image.npy", scene.colors, scene.grid * 3)}},
                         {"--unary", {save_array("unary.npy", scene.energies, scene.grid * 3)}},
                         {"--gaussian", {gaussian}},
                         {"--bilateral", {bilateral}}});
  };
  CHECK(run_with_widths("1e-9,3", "1e-30,1e-9,10") == run_with_widths("1,0", "1,1,0"));
  CHECK(run_with_widths("1e30,0.1", "1e9,13,10") == scene.expected_labels);
}

TEST_CASE("DenseCrf command: invalid input is rejected with the cause and writes no output") {
  Scene scene({40, 50}, 3);
  const auto run_with = [&](const Shape& shape, cli::Invocation::Arguments arguments,
                            int expected_status = 0) {
    arguments["IMAGE"] = {save_array("image.npy", scene.colors, scene.grid * 3)};
    arguments["--unary"] = {save_array("unary.npy", scene.energies, shape)};
    return run_densecrf(arguments, expected_status);
  };
  const Shape valid_shape = scene.grid * 3;
  CHECK_FAILS("(40, 50, labels), not (50, 40, 3)", run_with({50, 40, 3}, {}));
  CHECK_FAILS("move the label axis last", run_with({3, 40, 50}, {}));
  CHECK_FAILS("--gaussian: the width must be positive", run_with(valid_shape, {{"--gaussian", {"0,3"}}}));
  CHECK_FAILS("--bilateral: the widths must be positive",
              run_with(valid_shape, {{"--bilateral", {"80,-1,3"}}}));
  CHECK_FAILS("cannot be negative", run_with(valid_shape, {{"--probabilities", {}}}));
  CHECK_FAILS("above the memory limit", run_with(valid_shape, {{"--memory-limit", {"10K"}}}));
  const Scene large({130, 130}, 3);
  const Model narrow =
      dense_crf({large.colors, large.grid * 3}, {large.energies, large.grid * 3}, {.bilateral_width = 0.01});
  CHECK_FAILS("narrow kernels make large lattices", MeanField().solve(narrow, {}, {.memory_limit = 3e6}));
  std::fill_n(scene.energies.begin(), 3, INFINITY);
  CHECK(run_with(valid_shape, {}, 3).empty());
  scene.energies[7] = NAN;
  CHECK_FAILS("NaN", run_with(valid_shape, {}));
}
