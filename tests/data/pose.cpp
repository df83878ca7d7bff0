#include <nlohmann/json.hpp>

#include "factorloom/pose/dataset.hpp"
#include "factorloom/pose/people.hpp"
#include "factorloom/pose/resample.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

nlohmann::json run_pose_command(std::string_view arguments) {
  const Outcome outcome = run_factorloom(fmt::format("pose {} --json", arguments));
  REQUIRE(outcome.status == 0);
  return nlohmann::json::parse(outcome.output);
}

nlohmann::json evaluate(std::string_view arguments) {
  return run_pose_command(fmt::format("evaluate {} {}", get_data_path("pose/lsp/joints_oc.csv"), arguments));
}

}  // namespace

TEST_CASE("pose evaluate: reproduces the figures of published predictions") {
  const auto score = [](std::string_view name, const char* measure) {
    return evaluate(fmt::format(
        "--predictions {}",
        get_data_path(fmt::format("pose/lsp/reference/pishchulin_{}_oc.csv", name))))[measure]
        .get<double>();
  };
  CHECK(score("cvpr13_sticks", "pcp") == doctest::Approx(5153 / 80.0));
  CHECK(score("iccv13_sticks", "pcp") == doctest::Approx(5644 / 80.0));
  CHECK(score("iccv13_keypoints", "pck") == doctest::Approx(8108 / 112.0));
}

TEST_CASE("pose evaluate: pictorial and poselet reach their PCP on test images") {
  CHECK(evaluate("--rows 1001-1020")["pcp"].get<double>() >= 62.3);
  CHECK(evaluate("--rows 1001-1020 --model poselet")["pcp"].get<double>() >= 66);
}

TEST_CASE("pose detect: finds people at any size and across the tiles of a wide image") {
  const pose::Skeleton human = pose::Skeleton::human();
  const pose::Example example = pose::read_examples(get_data_path("pose/lsp/joints_oc.csv"), human)[1];
  const Image person = read_image(example.path);
  struct Scene {
    double scale;
    Index height, width;
    pose::Point shift;
    const char* arguments;
  };
  for (const Scene& scene :
       {Scene{0.5, 100, 72, {}, ""}, Scene{4, 804, 580, {}, "--model poselet"},
        Scene{0.5, 110, 300, {150, 5}, ""}, Scene{1, 200, 1400, {625, 0}, "--person-height 150"}}) {
    const pose::Similarity map{.scale = scene.scale, .shift = scene.shift};
    write_png(get_scratch_path("scene.png"), warp(person, map, scene.height, scene.width));
    auto found = run_pose_command(
        fmt::format("detect {} {}", get_scratch_path("scene.png"), scene.arguments))[0]["people"];
    REQUIRE(found.size() == 1);
    pose::Person best;
    for (const auto& joint : human.joints)
      best.pose.push_back({found[0]["joints"][joint.name][0], found[0]["joints"][joint.name][1]});
    pose::Scorer scorer(human);
    scorer.add_image(std::array{map(example.pose, human)}, {&best, 1});
    CHECK(pose::sum_counts(scorer.pcp()).correct >= 7);
  }
}

TEST_CASE("pose evaluate: fields-of-parts reaches its PCP on test images") {
  CHECK(evaluate("--rows 1001-1010 --model fields-of-parts --person-height 160")["pcp"].get<double>() >=
        62.7);
}
