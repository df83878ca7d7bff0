// The cases of tests/cases/limits that concern memory and scale, through the program. Their times are
// measured by the benchmark auto_overhead.
#include <sys/resource.h>

#include "factorloom/factorloom.hpp"
#include "factorloom/models/fields_of_parts.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

// The peak of all child processes so far. Sanitizers add their shadow memory, so it is 0 under them.
double get_child_peak_megabytes() {
#ifdef __SANITIZE_ADDRESS__
  return 0;
#else
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
#endif
}

}  // namespace

TEST_CASE("solve: rejects a large grid before it exceeds the memory limit") {
  const auto [status, output, errors] =
      run_factorloom(fmt::format("solve '{}' --memory-limit 50M", get_case_path("limits/big_grid.json")));
  CHECK(status == 2);
  CHECK(errors.contains("memory limit"));
  CHECK(get_child_peak_megabytes() < 90);
}

TEST_CASE("denoise: plans 256 labels without tabulating them") {
  const auto [status, output, errors] = run_factorloom(fmt::format(
      "denoise '{}' --pairwise quadratic --weight 25 --truncate 200 --time-limit 0.2 --threads 1 -o '{}'",
      get_case_path("limits/ramp32.png"), get_scratch_path("out.npy")));
  CHECK(status == 0);
  CHECK(get_child_peak_megabytes() < 90);
}

TEST_CASE("grid: optimizes tiny costs") {
  const auto [status, output, errors] =
      run_factorloom(fmt::format("grid '{}' --pairwise potts --weight 0.3e-12 -o '{}' --json",
                                 get_case_path("limits/small_unaries.npy"), get_scratch_path("out.npy")));
  REQUIRE(status == 0);
  CHECK(std::stod(output.substr(output.find(':', output.find("\"energy\"")) + 1)) <= 1.79e-10);
}

TEST_CASE("Auto: solves MAP on a Fields of Parts model by filtering alone") {
  constexpr Index side = 48;
  fields::FieldsOfParts parts;
  std::vector<fields::Placement> examples(20);
  fields::Maps maps;
  for (int p = 0; p < 6; ++p) {
    parts.parts.push_back({1, p > 0 ? 0 : -1});
    for (int e = 0; e < 20; ++e) examples[e].push_back({0, 8 + p + std::sin(e * p), 8.0 - p});
    std::vector<float> scores(side * side);
    for (int i = 0; i < side * side; ++i) scores[i] = static_cast<float>(std::sin(1.0 * i * i + p));
    maps.scores.emplace_back(scores, Shape{1, side, side});
  }
  link_by_displacement(parts, examples);
  calibrate(parts, std::vector{maps});
  const Result result = solve(fields_model(parts, maps), {}, {.memory_limit = 64e6});
  CHECK(result.solver == "mean_field");
  CHECK(result.has_answer());
}
