#include <filesystem>

#include "factorloom/io/file.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/kernels/random.hpp"
#include "factorloom/learning/structured_svm.hpp"
#include "factorloom/models/poselet.hpp"
#include "factorloom/pose/resample.hpp"
#include "factorloom/solvers/brute_force.hpp"
#include "factorloom/solvers/tree_bp.hpp"
#include "support.hpp"
#include "tripods.hpp"

using namespace factorloom;
using namespace factorloom::pose;

namespace {

PoseletDetector make_poselet_detector(const Weights& weights) {
  const PartMixture mixture = PartMixture::from_weights(weights);
  return {mixture, Poselets::from_weights(weights, mixture)};
}

void check_output(const Outcome& outcome, int status, std::string_view part) {
  CHECK(outcome.status == status);
  CHECK_MESSAGE((outcome.output + outcome.errors).find(part) != std::string::npos, outcome.errors);
}

}  // namespace

TEST_CASE("FilterBank: responses equal dot products with patches") {
  Random random(1);
  const FeatureMap map = extract_features(make_noise_image(37, 45, random), 2);
  const Window window{{{3, 5, 0}, {3, 3, 1}}};
  const Index size = window.size();
  std::vector<float> filters(67 * size), patch(size);
  for (float& weight : filters) weight = static_cast<float>(random.normal());
  const FilterBank bank(window, filters);
  const Shape shape = Shape(67) * map.shape();
  const Buffer<float> responses = bank.apply(map);
  REQUIRE(responses.size() == shape.size());
  for (Index i = 0; i < shape.size(); i += 7) {
    const Shape::Point at = shape.point(i);
    window.read(map, {at[1], at[2]}, patch);
    double expected = 0;
    for (Index k = 0; k < size; ++k) expected += patch[k] * filters[at[0] * size + k];
    CHECK(std::abs(responses[i] - expected) < 0.02);
  }
}

TEST_CASE("extract_features: responds to gradients and commutes with reflection") {
  Image stripes = Image::black(32, 32, 1);
  for (Index site = 0; site < stripes.pixel_count(); ++site)
    stripes.samples[site] = static_cast<float>(site % 32 * 8);
  const FeatureMap ramp = extract_features(stripes);
  const float* cell = ramp.at({4, 4});
  CHECK(std::max_element(cell, cell + channel::orientations) == cell);
  CHECK(cell[channel::polarities] > 0.1);

  Random random(2);
  const Image image = make_noise_image(30, 48, random);
  const Window window{{{3, 3, 0}, {3, 5, 1}, {1, 3, 2}}};
  std::vector<float> patch(window.size()), other(window.size());
  window.read(extract_features(image, 3), {2, 3}, patch);
  window.read(extract_features(warp(image, {.mirror = true, .shift = {47, 0}}, 30, 48), 3), {2, 8}, other);
  window.mirror(patch);
  for (Index i = 0; i < window.size(); ++i) CHECK(std::abs(patch[i] - other[i]) < 1e-3);
}

TEST_CASE("Scorer: APK counts duplicates and misses, and suppression removes duplicates") {
  const Skeleton stick{{{"a"}, {"b", 0}}};
  const Pose ground_truth{{0, 0}, {0, 100}};
  const Pose far{{500, 0}, {500, 100}};
  const std::vector<Person> first{{4, {{9, 0}, {11, 100}}}, {3, ground_truth}, {0, far}};
  Scorer scorer(stick);
  scorer.add_image({&ground_truth, 1}, first);
  scorer.add_image({&ground_truth, 1}, std::array{Person{2, ground_truth}});
  scorer.add_image({&ground_truth, 1}, {});
  CHECK(scorer.apk()[0] == doctest::Approx(100 * (1 + 2.0 / 3) / 3));
  CHECK(scorer.apk()[1] == doctest::Approx(100 * (2.0 / 3 + 2.0 / 3) / 3));
  CHECK(scorer.pcp()[0].correct == 2);
  CHECK(sum_counts(scorer.pck()).correct == 3);
  CHECK(sum_counts(scorer.pck()).total == 6);
  const auto kept = suppress_non_maxima({{1, ground_truth}, {2, {{2, 0}, {2, 100}}}, {0, far}}, 5);
  REQUIRE(kept.size() == 2);
  CHECK(kept[0].score == 2);
}

TEST_CASE("pose datasets: spreadsheet exports are read and malformed files are rejected with the cause") {
  const Skeleton stick{{{"a"}, {"b", 0}}};
  const auto read = [&](std::string_view text, const DatasetOptions& options = {}) {
    return read_examples(write_scratch_file("labels.csv", text), stick, options);
  };
  const auto examples =
      read("My labels;;;;\r\n;;;;\r\nImage;B X;B Y;a_x;a_y\r\n\"one; two.png\";3,5;4;1;2\r\n;;;;\r\n");
  REQUIRE(examples.size() == 1);
  CHECK(examples[0].path == get_scratch_path("one; two.png"));
  CHECK(examples[0].pose[1].x == 2.5);
  constexpr std::string_view incomplete = "image,a_x,a_y,b_x,b_y\np.png,1,2,3,4\nq.png,1,2,,4\n";
  CHECK_FAILS("labels.csv:3: b_x is missing", read(incomplete));
  CHECK(read(incomplete, {.skip_incomplete = true}).size() == 1);
  CHECK_FAILS("no column 'b_y'", read("image,a_x,a_y,b_x\np.png,1,2,3\n"));
  CHECK_FAILS("one point", estimate_person_heights(read("image,a_x,a_y,b_x,b_y\np.png,1,2,1,2\n"), stick));

  const auto skeleton = [](std::string_view text) {
    return read_skeleton(write_scratch_file("bad.csv", text));
  };
  CHECK_FAILS("bad.csv:3: there is no joint 'c'", skeleton("joint,parent\na,\nb,c\n"));
  CHECK(skeleton("joint,parent,between\na,,\nb,a,2.0\n").joints[1].between == 2);
  CHECK_FAILS("expected an integer", skeleton("joint,parent,between\na,,\nb,a,2.5\n"));
  CHECK_FAILS("cycle", skeleton("joint,parent\na,\nb,c\nc,b\n"));
  CHECK_FAILS("mirror each other", skeleton("joint,parent,mirror\na,,\nb,a,c\nc,a,\n"));
  CHECK(get_parts(Skeleton::human()).size() == 26);
}

TEST_CASE("make_part_model: has the documented energy, and tree_bp equals brute force on it") {
  Random random(3);
  const Skeleton fork{{{"a"}, {"b", 0, -1, 0}, {"c", 0, -1, 0}}};
  PartMixture mixture{fork, get_parts(fork), 2, {{{1, 1, 0}}}};
  for (Index i = 0; i < mixture.weight_count(); ++i)
    mixture.weights.push_back(static_cast<float>(random.uniform(0.1, 1)));
  for (Index k = 0; k < mixture.kind_count(); ++k)
    mixture.anchors.push_back({random.normal(), random.normal()});
  mixture.allowed.assign(mixture.kind_count() * 2, true);
  mixture.allowed[mixture.pair(1, 0, 1)] = false;
  const Shape grid{3, 4};
  std::vector<float> unaries(mixture.kind_count() * grid.size());
  for (float& unary : unaries) unary = static_cast<float>(random.normal());
  const Model model = make_part_model(mixture, mixture.joints(), grid, unaries);

  const Result best = TreeBp().solve(model);
  CHECK(best.energy == doctest::Approx(BruteForce().solve(model).energy));
  const auto placed = get_placements(best.labels, grid);
  double energy = 0;
  for (int p = 0; p < 3; ++p) {
    energy += unaries[p * 2 * grid.size() + best.labels[p]];
    if (p == 0) continue;
    const auto [type, cell] = placed[p];
    const Point d = Point{static_cast<double>(cell.x - placed[0].cell.x),
                          static_cast<double>(cell.y - placed[0].cell.y)} -
                    mixture.anchors[mixture.kind(p, type)];
    const float* spring = &mixture.weights[mixture.get_spring_offset(p, type)];
    energy += spring[0] * d.x * d.x + spring[1] * d.y * d.y + spring[2] * d.x + spring[3] * d.y +
              mixture.weights[mixture.get_pair_offset(p, type, placed[0].type)];
  }
  CHECK(best.energy == doctest::Approx(energy));
  const Result actual = TreeBp().solve(model, {.task = Task::marginals});
  const Result expected = BruteForce().solve(model, {.task = Task::marginals});
  for (std::size_t i = 0; i < actual.marginals.flat().size(); ++i)
    CHECK(std::abs(actual.marginals.flat()[i] - expected.marginals.flat()[i]) < 1e-10);
}

TEST_CASE("fit_structured_svm: reaches a known optimum and rejects nonlinear energies") {
  // The objective is w^2 / 2 + max(0, 1 - 0.2 - slope * w).
  const auto fit = [](double slope, int power, std::vector<float> lowest) {
    const LabelledModel example{[=](std::span<const float> w) {
                                  Model model;
                                  model.add_table({model.add_variable(2)},
                                                  {0, 0.2 + slope * std::pow(w[0], power)});
                                  return model;
                                },
                                {0}};
    return fit_structured_svm({&example, 1}, 1, TreeBp(), {.regularisation = 1, .lowest = std::move(lowest)},
                              500)[0];
  };
  CHECK(fit(0.5, 1, {}) == doctest::Approx(0.5).epsilon(0.02));
  CHECK(fit(2, 1, {}) == doctest::Approx(0.4).epsilon(0.02));
  CHECK(fit(-2, 1, {0}) == 0);
  CHECK_FAILS("not linear", fit(0.5, 2, {}));
}

TEST_CASE("train_poselets: learns a custom skeleton and resumes to equal weights at any thread count") {
  Training training{read_tripod_skeleton(), draw_tripods(12, 1)};
  const PoseletOptions options{
      .mixture = {.types = 2, .passes = 6, .context = 0, .height = 40}, .poselets = 2, .passes = 4};
  CHECK_FAILS("option types = 3", train_pictorial(training, {.types = 3}));
  CHECK_FAILS("option poselet_passes = 0", train_poselets(training, {.passes = 0}));
  std::vector<Weights> saved;
  training.save = [&](const Weights& state) { saved.push_back(state); };
  training.steps_between_saves = 2;
  const Weights weights = train_poselets(training, options);
  CHECK(measure_tripod_pcp(PictorialDetector(PartMixture::from_weights(weights))) >= 90);
  CHECK(measure_tripod_pcp(make_poselet_detector(weights)) >= 90);

  const ThreadLimit one(1);
  REQUIRE(saved.size() == 7);
  for (const int state : {3, 5}) {
    training.checkpoint = saved[state];
    const auto before = saved.size();
    CHECK(train_poselets(training, options).bytes() == weights.bytes());
    CHECK(saved.size() - before == 6 - state);
  }
}

TEST_CASE("Weights: loads version 1 and rejects corrupt files") {
  const std::string bytes = read_file(get_case_path("tripod_version1.weights"));
  Weights weights = Weights::parse(bytes, "w");
  CHECK(measure_tripod_pcp(make_poselet_detector(weights)) >= 90);
  CHECK_FAILS("w is damaged or truncated", Weights::parse(bytes.substr(0, 999), "w"));
  CHECK_FAILS("w is not a file of pose weights", Weights::parse("", "w"));
  std::string later = bytes;
  later[16] = 2;
  CHECK_FAILS("version 2", Weights::parse(later, "w"));
  weights.arrays["anchors"].pop_back();
  CHECK_FAILS("'anchors' needs", make_poselet_detector(weights));
}

TEST_CASE("pose commands: train, evaluate and detect, and continue after an unreadable image") {
  std::string labels =
      "image,top_x,top_y,hip_x,hip_y,left_x,left_y,right_x,right_y\nabsent.png,9,1,9,20,1,40,20,40";
  for (const Example& example : draw_tripods(8, 3)) {
    labels += fmt::format("\n{}", example.name);
    for (const Point joint : example.pose) labels += fmt::format(",{},{}", joint.x, joint.y);
  }
  const std::string data =
      fmt::format("{} --origin 0 --skeleton {}", write_scratch_file("tripods.csv", labels),
                  get_scratch_path("skeleton.csv"));
  const std::string model = get_scratch_path("tripod.weights");
  const std::string train =
      fmt::format("pose train {} -o {} --options types=2,passes=8,context=0,height=40", data, model);
  check_output(run_factorloom(train), 0, "skipped");
  CHECK(Weights::read(model).text("command").starts_with("factorloom pose train tripods.csv"));
  check_output(run_factorloom(fmt::format("pose evaluate {} --rows 2-4 --model {} --json", data, model)), 0,
               R"("pcp":100)");
  check_output(run_factorloom(train + ",colour=1"), 2, "pictorial has no option 'colour'");
  write_file(model + ".checkpoint", Weights().bytes());
  check_output(run_factorloom(train), 2, "delete it to start again");

  write_png(get_scratch_path("tiny.png"), Image::black(3, 40, 1));
  const Outcome batch = run_factorloom(fmt::format(
      "pose detect {} {} {} --model {} --heat-maps --json -o {}", get_scratch_path("tiny.png"),
      write_scratch_file("text.jpg", "words"), get_scratch_path("3-0.png"), model, get_scratch_path("out")));
  for (const char* part :
       {"tiny.png: an image of 40 x 3 pixels is too small", "text.jpg", R"("joints":{"top":[)"})
    check_output(batch, 2, part);
  CHECK(std::filesystem::exists(get_scratch_path("out/3-0.pose.png")));
  CHECK(std::filesystem::exists(get_scratch_path("out/3-0.heat.hip.png")));
  check_output(run_factorloom(fmt::format("pose detect {} --model {} --time-limit 0",
                                          get_scratch_path("3-0.png"), model)),
               0, "the time limit expired");
  for (const char* shipped : {"pictorial", "poselet"})
    check_output(run_factorloom(fmt::format("pose detect {} --model {} --person-height 150",
                                            get_scratch_path("3-0.png"), shipped)),
                 0, "head_top");
}
