// The classic pictorial structure: learning, files, detection and the commands.
#include <complex>
#include <numbers>
#include <set>

#include "factorloom/cli/invocation.hpp"
#include "factorloom/factorloom.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/io/npy.hpp"
#include "factorloom/kernels/random.hpp"
#include "factorloom/models/parts/discovery.hpp"
#include "factorloom/models/parts/learning.hpp"
#include "factorloom/solvers/best_pairs.hpp"
#include "support.hpp"

using namespace factorloom;
using namespace factorloom::parts;

namespace factorloom {
void register_pictorial_structures(Registry& registry);
}

namespace {

using Complex = std::complex<double>;

Complex jitter(double deviation, Random& random) {
  return deviation * Complex{random.normal(), random.normal()};
}
Placement at(Complex z) { return {z.real(), z.imag()}; }

void check_close(std::span<const double> found, std::initializer_list<double> expected, double tolerance) {
  REQUIRE(found.size() == expected.size());
  for (std::size_t i = 0; i < found.size(); ++i) CHECK(std::abs(found[i] - expected.begin()[i]) < tolerance);
}

std::set<std::pair<int, int>> get_edges(const Structure& structure) {
  std::set<std::pair<int, int>> edges;
  for (const Link& link : structure.links) edges.insert(std::minmax(link.first, link.second));
  return edges;
}

// b - a is (1, 2), (3, 2), (5, 8) and (3, 4).
Examples make_four_examples() {
  return {{"a", "b"}, {{{0, 0}, {1, 2}}, {{10, 5}, {13, 7}}, {{-4, 1}, {1, 9}}, {{2, 2}, {5, 6}}}};
}

// Returns a structure with a head 10 pixels above a body, and a tail 12 pixels to its right.
Structure make_animal() {
  return {.parts = {{"body"}, {"head"}, {"tail"}},
          .links = {{0, 1, {0, -10}, {4, 0, 0, 4}}, {0, 2, {12, 0}, {4, 1, 1, 4}}}};
}

// Returns score maps with a paraboloid of the given height at each part of each animal, whose body is at (x,
// y).
std::vector<double> make_animal_scores(std::initializer_list<std::array<double, 3>> animals) {
  const Shape shape{3, 50, 70};
  std::vector<double> scores(shape.size(), -5);
  constexpr Complex offsets[] = {{0, 0}, {0, -10}, {12, 0}};
  for (Index i = 0; i < shape.size(); ++i) {
    const Shape::Point cell = shape.point(i);
    for (const auto& [x, y, height] : animals) {
      const Complex offset = Complex(cell[2], cell[1]) - Complex(x, y) - offsets[cell[0]];
      scores[i] = std::max(scores[i], height - std::norm(offset));
    }
  }
  return scores;
}

int run_command(std::string_view name, const cli::Invocation::Arguments& arguments) {
  Registry registry;
  register_pictorial_structures(registry);
  return std::ranges::find(registry.commands(), name, &Command::name)->run({builtin_solvers(), arguments});
}

}  // namespace

TEST_CASE("learn_structure: a link has the sample mean and the maximum-likelihood covariance") {
  Examples examples = make_four_examples();
  examples.configurations.push_back({{7, 7}, {}});
  const Link diagonal = learn_structure(examples).links.at(0);
  check_close(diagonal.mean, {3, 4}, 1e-9);
  check_close(diagonal.covariance, {2, 0, 0, 6}, 1e-9);
  check_close(learn_structure(examples, {.full_covariance = true}).links[0].covariance, {2, 3, 3, 6}, 1e-9);
  check_close(learn_structure(examples, {.noise = {.position = 2}}).links[0].covariance, {6, 0, 0, 10}, 1e-9);
}

TEST_CASE("learn_structure: recovers the tree, star and 2-fan that generated the examples") {
  Random random(1);
  Examples chain{{"a", "b", "c", "d"}};
  Examples star = chain;
  Examples fan = chain;
  for (int i = 0; i < 600; ++i) {
    const Complex origin = jitter(100, random);
    const std::array steps{jitter(2, random) + 30.0, jitter(2, random) - 8.0, jitter(2, random)};
    chain.configurations.push_back({at(origin + steps[0]), at(origin + steps[0] + steps[1] + steps[2]),
                                    at(origin), at(origin + steps[0] + steps[1])});
    chain.configurations.back()[i % 4] = {};
    star.configurations.push_back(
        {at(origin + steps[0]), at(origin + steps[1]), at(origin), at(origin + steps[2])});
    const Complex arm = jitter(20, random);
    fan.configurations.push_back({at(origin + arm * 0.5 + steps[0]), at(origin),
                                  at(origin + arm * Complex(0.5, 0.25) + steps[1]), at(origin + arm)});
  }
  CHECK(get_edges(learn_structure(chain)) == std::set<std::pair<int, int>>{{0, 2}, {0, 3}, {1, 3}});
  CHECK(get_edges(learn_structure(chain, {.links = {{"a", "B"}, {"b", "c"}, {"c", "d"}}})) ==
        std::set<std::pair<int, int>>{{0, 1}, {1, 2}, {2, 3}});
  CHECK(get_edges(learn_structure(star, {.graph = Graph::star})) ==
        std::set<std::pair<int, int>>{{0, 2}, {1, 2}, {2, 3}});

  const Structure learned = learn_structure(fan, {.graph = Graph::two_fan, .full_covariance = true});
  CHECK(learned.links[0].first == 1);
  CHECK(learned.links[0].second == 3);
  check_close(learned.links[1].mean, {30, 0}, 0.3);
  check_close(learned.links[2].gain, {0.5, -0.25, 0.25, 0.5}, 0.02);
  check_close(learned.links[2].covariance, {4, 0, 0, 4}, 0.6);
}

TEST_CASE("learn_structure: recovers joints of parts that rotate and scale, with angles that wrap") {
  Random random(2);
  Examples examples{.parts = {"arm", "hand"}, .rotates = true, .scales = true};
  const auto frame = [](const Placement& part) {
    return std::polar(part.scale, part.angle * std::numbers::pi / 180);
  };
  for (int i = 0; i < 2000; ++i) {
    Placement arm = at(jitter(50, random));
    arm.angle = random.uniform(0, 360);
    arm.scale = random.uniform(0.7, 1.5);
    Placement hand{.angle = std::fmod(arm.angle + 535 + 30 * random.normal(), 360),
                   .scale = arm.scale * std::exp(0.2 + 0.1 * random.normal())};
    const Complex center = Complex(arm.x, arm.y) + frame(arm) * Complex(20, 3) -
                           frame(hand) * Complex(-6, 1) + jitter(1, random);
    std::tie(hand.x, hand.y) = std::pair(center.real(), center.imag());
    examples.configurations.push_back({arm, hand});
  }
  for (const bool full : {false, true}) {
    const Link link = learn_structure(examples, {.full_covariance = full}).links.at(0);
    check_close(link.first_joint, {20, 3}, 0.2);
    check_close(link.second_joint, {-6, 1}, 0.2);
    check_close(std::array{link.mean[2] / 100, link.mean[3]}, {1.75, 0.2}, 0.02);
    check_close(std::array{link.covariance[0], link.covariance[5], link.covariance[10] / 900,
                           link.covariance[15] * 100},
                {1, 1, 1, 1}, 0.1);
  }
}

TEST_CASE("learn_structure: errors name the singular axis or the missing part") {
  const Examples rigid{{"a", "b"}, {{{0, 0}, {1, 2}}, {{1, 1}, {3, 3}}, {{5, 2}, {9, 4}}}};
  CHECK_FAILS("from 'a' to 'b' has a singular covariance: over 3 examples its y is constant",
              learn_structure(rigid));
  CHECK_FAILS("singular covariance", learn_structure(rigid, {.graph = Graph::star}));
  CHECK(learn_structure(rigid, {.noise = {.position = 1}}).links[0].covariance[3] == doctest::Approx(1));
  const Examples line{{"a", "b"}, {{{0, 0}, {1, 2}}, {{0, 0}, {2, 4}}, {{0, 0}, {4, 8}}}};
  CHECK_FAILS("is a linear function of the other axes", learn_structure(line, {.full_covariance = true}));

  Examples examples = make_four_examples();
  CHECK_FAILS("no part called 'c'", learn_structure(examples, {.links = {{"a", "c"}}}));
  CHECK_FAILS("closes a cycle", learn_structure(examples, {.links = {{"a", "b"}, {"b", "a"}}}));
  CHECK_FAILS("three parts", learn_structure(examples, {.graph = Graph::two_fan}));
  for (int i = 1; i < 4; ++i) examples.configurations[i][1] = {};
  CHECK_FAILS("'a' and 'b' are labeled together in 1 of the examples", learn_structure(examples));
  examples.configurations[0][1] = {};
  CHECK_FAILS("'b' is missing from every example", learn_structure(examples));
}

TEST_CASE("parts::read_examples: reads spreadsheet exports and rejects malformed ones") {
  const auto read = [](std::string_view text, const ExampleSelection& selection = {}) {
    return read_examples(write_scratch_file("labels.csv", text), selection);
  };
  const Examples examples = read(
      "My labels;;;;;\r\n\r\nsplit;Head X;Head "
      "Y;tail_y;tail_x;note\r\ntrain;1,5;2;4;3;a\r\n;;;;;\r\nTrain;5;6\r\ntest;0;0;NaN;NA;b\r\n",
      {.split = "train"});
  CHECK(examples.parts == std::vector<std::string>{"Head", "tail"});
  REQUIRE(examples.configurations.size() == 2);
  check_close(std::array{examples.configurations[0][0].x, examples.configurations[0][1].x}, {1.5, 3}, 1e-12);
  CHECK(examples.configurations[1][1].is_missing());
  CHECK(read("a_x,a_y,a_angle\n1,2,30\n").configurations[0][0].angle == 30);

  CHECK(read("image,a_x,a_y\none,1,2\nblank,,\ntwo,3,4\nTotal,4,6\n").configurations.size() == 2);
  CHECK_FAILS("no column b_y", read("a_x,a_y,b_x\n1,2,3\n"));
  CHECK_FAILS("no column b_angle", read("a_x,a_y,a_angle,b_x,b_y\n1,2,3,4,5\n"));
  CHECK_FAILS("no columns c_x and c_y", read("a_x,a_y\n1,2\n", {.parts = {"c"}}));
  CHECK_FAILS(":3: 'a' is only partly labeled", read("a_x,a_y\n1,2\n3,\n"));
  CHECK_FAILS(":2: a_y = \"two\"; expected", read("a_x,a_y\n1,two\n"));
  CHECK_FAILS("no header", read("1,2\n3,4\n"));
}

TEST_CASE("read_structure: version 1 files round-trip and malformed files are rejected") {
  for (const std::string_view name : {"parts_fan_v1.json", "parts_arm_v1.json"}) {
    write_structure(get_scratch_path("copy.json"), read_structure(get_case_path(name)));
    CHECK(read_file(get_scratch_path("copy.json")) == read_file(get_case_path(name)));
  }
  const Structure fan = read_structure(get_case_path("parts_fan_v1.json"));
  CHECK(fan.parts[1].name == "left \"eye\"");
  CHECK(fan.parts[1].occlusion_cost == 2.5);
  CHECK(fan.parts[2].appearance.weights.at(7) == 0.25F);
  check_close(fan.links[1].gain, {0.5, -0.25, 0.125, 0.75}, 1e-12);
  check_close(read_structure(get_case_path("parts_arm_v1.json")).links[0].second_joint, {-6, 1}, 1e-12);

  const auto read_changed = [](std::string_view from, std::string_view to) {
    std::string text = read_file(get_case_path("parts_fan_v1.json"));
    read_structure(write_scratch_file("changed.json", text.replace(text.find(from), from.size(), to)));
  };
  CHECK_FAILS("changed.json is damaged", read_changed("]}", ""));
  CHECK_FAILS("only \"version\": 1", read_changed("\"version\": 1", "\"version\": 2"));
  CHECK_FAILS("unknown key \"occlusion\"", read_changed("occlusion_cost", "occlusion"));
  CHECK_FAILS("singular covariance", read_changed("[[4, 1], [1, 9]]", "[[4, 6], [6, 9]]"));
  CHECK_FAILS("not symmetric", read_changed("[[4, 1], [1, 9]]", "[[4, 1], [0, 9]]"));
  CHECK_FAILS("a mean of 2 values", read_changed("[-10, -5]", "[-10]"));
}

TEST_CASE("PartModel: marginals under wide correlated links are exact in the tails") {
  constexpr Index height = 19;
  constexpr Index width = 45;
  constexpr Index cells = height * width;
  Random random(4);
  // The last noise level exceeds the dynamic range of a sum in the probability domain.
  for (const auto& [variance, noise] :
       {std::pair(36.0, 2.0), {13.0, 30.0}, {7.0, 2.0}, {3000.0, 2.0}, {36.0, 300.0}}) {
    std::vector<double> scores(2 * cells);
    for (double& score : scores) score = random.chance(0.1) ? -infinity : noise * random.normal();
    std::fill_n(scores.begin(), cells, 0);
    const Structure pair{.parts = {{"a"}, {"b"}}, .links = {{0, 1, {-20.3, 9.6}, {variance, 6, 6, 8}}}};
    const PartModel model(pair, {Array::borrow(scores, {2, height, width})});
    const Result result = model.solve({.task = Task::marginals});
    for (Label a = 0; a < cells; a += 7) {
      double energy = infinity;
      for (Label b = 0; b < cells; ++b)
        energy = combine(Semiring::sum, energy, model.model().energy(std::array{a, b}));
      const double expected = std::exp(-energy - *result.log_z);
      CHECK(std::abs(result.marginals[0][a] - expected) <= 1e-11 * expected + 1e-300);
    }
  }
}

TEST_CASE("find_best_pairs: equals sorted enumeration with and without SortedLabels") {
  Random random(5);
  const Structure pair{.parts = {{"a"}, {"b"}}, .links = {{0, 1, {1.3, -0.6}, {3, 1, 1, 2}}}};
  std::vector<double> scores(2 * 20);
  for (double& score : scores) score = random.chance(0.2) ? -infinity : random.normal();
  const Model spring = PartModel(pair, {Array(scores, {2, 4, 5})}).model();
  std::vector<double> energies;
  for (Label i = 0; i < 20 * 20; ++i) energies.push_back(spring.energy(std::array{i / 20, i % 20}));
  Model table;
  table.add_block(2, 20);
  table.add_table({0, 1}, energies);
  std::erase(energies, infinity);
  std::ranges::sort(energies);
  for (const Model& model : {spring, table}) {
    for (const Index count : {1, 7, 100, 1000}) {
      std::vector<LabelPair> pairs = find_best_pairs(model, count);
      REQUIRE(std::ssize(pairs) == std::min(count, std::ssize(energies)));
      CHECK(std::ranges::is_sorted(pairs, {}, &LabelPair::labels));
      std::ranges::sort(pairs, {}, &LabelPair::energy);
      for (std::size_t i = 0; i < pairs.size(); ++i)
        check_close(std::array{pairs[i].energy, model.energy(pairs[i].labels)}, {energies[i], energies[i]},
                    1e-12);
    }
  }
  CHECK_FAILS("count = 0", find_best_pairs(table, 0));
  table.add_variable(2);
  CHECK_FAILS("expected two variables", find_best_pairs(table, 1));
}

TEST_CASE("parts::detect: returns separate objects by ascending energy") {
  const ScoreMaps maps{Array(make_animal_scores({{15, 20, 4}, {45, 35, 6}}), {3, 50, 70})};
  const Detections detections = detect(make_animal(), maps, {.count = 5, .highest_energy = 0});
  CHECK(detections.result.status == Status::exact);
  REQUIRE(detections.found.size() == 2);
  for (int i = 0; i < 2; ++i) {
    const auto& [parts, energy] = detections.found[i];
    check_close(std::array{parts[0].x, parts[1].y, energy},
                {i == 0 ? 45.0 : 15, i == 0 ? 25.0 : 10, i == 0 ? -18.0 : -12}, 1e-9);
  }
  CHECK(detect(make_animal(), maps, {.count = 2, .radius = 0}).found[1].energy == doctest::Approx(-15));
  CHECK(detect(make_animal(), maps, {.count = 3, .radius = 100}).found.size() == 1);
}

TEST_CASE("PartModel: an occluded part keeps its position and a distant part its probability") {
  std::vector<double> scores = make_animal_scores({{15, 20, 4}});
  std::fill_n(scores.begin(), 50 * 70, -infinity);
  const ScoreMaps maps{Array::borrow(scores, {3, 50, 70})};
  Structure structure = make_animal();
  CHECK(detect(structure, maps).result.status == Status::infeasible);
  structure.parts[0].occlusion_cost = 3;
  const Detection best = detect(structure, maps).found.at(0);
  check_close(std::array{best.configuration[0].x, best.configuration[0].y, best.energy}, {15, 20, -5}, 1e-9);
  CHECK(best.configuration[0].occluded);
  CHECK_FALSE(best.configuration[1].occluded);

  std::ranges::fill(scores, -infinity);
  scores[69] = scores[2 * 3500 - 1] = scores[2 * 3500 + 49 * 70] = 0;
  const PartModel far(make_animal(), maps);
  CHECK(*far.solve({.task = Task::log_z}).log_z == doctest::Approx(-far.solve().energy));
  CHECK(far.solve().energy > 1000);
}

TEST_CASE("PartModel: invalid score maps and images are rejected") {
  std::vector<double> scores(24);
  CHECK_FAILS("shape (3 parts, height, width), not (2, 4, 3)",
              PartModel(make_animal(), {Array(scores, {2, 4, 3})}));
  CHECK_FAILS("stride", PartModel(make_animal(), {Array(scores, {3, 2, 4}), 0}));
  CHECK_FAILS("check its covariance and the stride",
              PartModel(make_animal(), {Array(scores, {3, 2, 4}), 1e200}));
  scores[9] = NAN;
  CHECK_FAILS("'head' holds NaN", PartModel(make_animal(), {Array(scores, {3, 2, 4})}));
  CHECK_FAILS("'body' has no template", template_scores(make_animal(), Image::black(20, 20, 1)));
  CHECK_FAILS("smaller than the templates", discover_structure(std::vector(4, Image::black(5, 40, 1))));
  CHECK_FAILS("fewer than 4 parts have consistent offsets",
              discover_structure(std::vector(4, Image::black(14, 14, 1))));
}

TEST_CASE("parts commands: learn a structure and match it") {
  const std::string labels =
      write_scratch_file("animals.csv",
                         "body_x,body_y,head_x,head_y,tail_x,tail_y\n"
                         "0,0,1,-9,11,1\n5,5,4,-6,18,6\n9,1,10,-10,22,0\n2,7,1,-2,13,6\n");
  const std::string structure = get_scratch_path("animal.json");
  CHECK(run_command("parts learn", {{"LABELS", {labels}},
                                    {"--output", {structure}},
                                    {"--references", {"body"}},
                                    {"--occlusion-cost", {"tail=2", "9"}}}) == 0);
  check_close(read_structure(structure).links[1].mean, {12, 0}, 1e-9);
  CHECK(read_structure(structure).parts[2].occlusion_cost == 2);

  std::vector<double> probabilities = make_animal_scores({{15, 20, 4}});
  for (double& value : probabilities) value = std::exp(value);
  std::vector<std::string> files;
  for (Index part = 0; part < 3; ++part) {
    files.push_back(get_scratch_path(fmt::format("map{}.npy", part)));
    write_npy(files[part], std::span(probabilities).subspan(part * 3500, 3500), {50, 70});
  }
  const std::string output = get_scratch_path("marginals.npy");
  cli::Invocation::Arguments arguments{{"STRUCTURE", {structure}},
                                       {"MAPS", files},
                                       {"--values", {"probabilities"}},
                                       {"--marginals", {output}},
                                       {"--samples", {"2"}}};
  CHECK(run_command("parts match", arguments) == 0);
  const Array marginals = read_npy(output);
  CHECK(marginals.shape() == Shape{3, 50, 70});
  CHECK(marginals[20 * 70 + 15] == marginals.range().highest);
  arguments["MAPS"].pop_back();
  CHECK_FAILS("3 parts, but 2 score maps", run_command("parts match", arguments));
}
