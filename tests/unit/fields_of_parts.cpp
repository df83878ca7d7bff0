#include "dense_models.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/models/field_learning.hpp"
#include "factorloom/models/pictorial.hpp"
#include "factorloom/models/pose_fields.hpp"
#include "factorloom/testing/kit.hpp"
#include "naive_mean_field.hpp"
#include "support.hpp"
#include "tripods.hpp"

using namespace factorloom;
using namespace factorloom::fields;

namespace {

// Returns three parts with random tables on every kind of link.
FieldsOfParts make_random_fields(Random& random) {
  FieldsOfParts fields{.parts = {{2, -1}, {1, 0, 2}, {2, 0, 1}}};
  link_by_displacement(
      fields, std::vector<Placement>{{{0, 0, 0}, {0, 1, -1}, {1, 0, 1}}, {{1, 0, 0}, {0, -1, 0}, {0, 1, 2}}});
  link_by_colour(fields, 3, 20);
  std::vector<float> parameters = parameters_of(fields);
  for (float& value : parameters) value += static_cast<float>(random.uniform(-0.15, 0.15));
  set_parameters(fields, parameters);
  return fields;
}

Maps make_random_maps(Random& random, const Shape& grid) {
  Maps maps{.colours = random_array(random, grid * 3, 0, 50)};
  for (const Index types : {2, 1, 2}) maps.scores.push_back(random_array(random, Shape(types) * grid, -2, 1));
  return maps;
}

// Keeps only the kernels whose sums are exact.
FieldsOfParts keep_direct_kernels(FieldsOfParts fields) {
  std::erase_if(fields.links, [](const auto& link) { return link.is_bilateral() || link.width > 5; });
  return fields;
}

}  // namespace

TEST_CASE("fields_model: updates equal naive mean field and pass the conformance tests") {
  Random random(1);
  const Model model =
      fields_model(keep_direct_kernels(make_random_fields(random)), make_random_maps(random, {3, 4}));
  CHECK(
      max_abs_difference(MeanField(field_updates(3)).solve(model, {.task = Task::marginals}).marginals.flat(),
                         naive_mean_field(model, 3, true).flat()) < 1e-12);
  const auto make = [](Random& trial_random) {
    return fields_model(keep_direct_kernels(make_random_fields(trial_random)),
                        make_random_maps(trial_random, {1, 2}));
  };
  CHECK(testing::test_solver(MeanField(field_updates()), {{"Fields of Parts", make}}, 3) > 0);
}

TEST_CASE("margin_loss: gradients equal finite differences") {
  Random random(2);
  FieldsOfParts fields = make_random_fields(random);
  Maps maps = make_random_maps(random, {5, 6});
  std::vector<double> scores = random_values(random, 30, -2, 1);
  maps.scores[1] = Array::borrow(scores, {1, 5, 6});
  std::vector<float> parameters = parameters_of(fields);
  for (const Placement& ground_truth : {Placement{{0, 2, 2.4}, {0, 3.2, 1}, {0, 1, 9}}, Placement()}) {
    const auto get_finite_difference = [&](auto& value) {
      const auto get_loss = [&](double perturbed) {
        value = perturbed;
        set_parameters(fields, parameters);
        return margin_loss(fields, maps, ground_truth, 3).loss;
      };
      const double original = value;
      const double derivative = (get_loss(original + 1e-3) - get_loss(original - 1e-3)) / 2e-3;
      get_loss(original);
      return doctest::Approx(derivative).epsilon(3e-3);
    };
    const Lesson lesson = margin_loss(fields, maps, ground_truth, 3);
    REQUIRE(lesson.by_parameters.size() == parameters.size());
    for (std::size_t i = 0; i < parameters.size(); ++i)
      CHECK(lesson.by_parameters[i] == get_finite_difference(parameters[i]));
    CHECK(lesson.by_scores[60 + 19] == get_finite_difference(scores[19]));
  }
}

TEST_CASE("find_objects: separates two objects when the best peaks belong to different objects") {
  FieldsOfParts fields{.parts = {{.biases = {0}}, {.parent = 0, .biases = {0}, .reach = 4}}};
  Beliefs beliefs;
  beliefs.height = 1;
  beliefs.width = 30;
  beliefs.log_odds.assign(2, std::vector(30, -50.0));
  beliefs.log_odds[0][2] = 9;
  beliefs.log_odds[1][5] = 1;
  beliefs.log_odds[0][20] = 3;
  beliefs.log_odds[1][22] = beliefs.log_odds[1][23] = 4;
  const std::vector<Detection> found = find_objects(fields, beliefs, 2);
  REQUIRE(found.size() == 2);
  CHECK(found[0].score == doctest::Approx(5));
  CHECK(found[0].parts[1].x == doctest::Approx(5));
  CHECK(found[1].parts[1].x == doctest::Approx(22.5));
}

TEST_CASE("Fields of Parts: inconsistent maps and parts are rejected with the cause") {
  Random random(3);
  FieldsOfParts fields = make_random_fields(random);
  Maps maps = make_random_maps(random, {2, 3});
  CHECK_FAILS("has 1 of 3 parts", margin_loss(fields, maps, {{}}));
  CHECK_FAILS("cannot have type 1", link_by_displacement(fields, std::vector(1, Placement(3, {1}))));
  CHECK_FAILS("need the maps' colors", fields_model(fields, {maps.scores}));
  maps.scores[1] = Array(std::vector<double>(6, NAN), {1, 2, 3});
  CHECK_FAILS("NaN", fields_model(fields, maps));
  maps.scores[1] = random_array(random, {1, 3, 2}, 0, 1);
  CHECK_FAILS("the scores of part 1 need", fields_model(fields, maps));
  fields.parts[1].parent = 2;
  CHECK_FAILS("cannot have the parent 2", fields_model(fields, maps));
}

TEST_CASE("train_fields: learns a custom skeleton and resumes to equal weights at any thread count") {
  using namespace pose;
  Training training{read_tripod_skeleton(), draw_tripods(12, 1)};
  const FieldTrainingOptions options{.passes = 6, .updates = 4};
  CHECK_FAILS("--start pictorial", train_fields(training, options));
  training.start =
      train_pictorial(training, {.types = 2, .passes = 4, .context = 0, .height = 40}).to_weights();
  std::vector<Weights> saved;
  training.save = [&](const Weights& state) { saved.push_back(state); };
  training.steps_between_saves = 10;
  const Weights weights = train_fields(training, options).to_weights();
  CHECK(measure_tripod_pcp(FieldsDetector(PoseFields::from_weights(weights))) >= 90);

  const ThreadLimit one(1);
  REQUIRE(saved.size() == 2);
  training.checkpoint = saved[0];
  CHECK(train_fields(training, options).to_weights().bytes() == weights.bytes());
  CHECK(saved.size() == 3);
}

TEST_CASE("PoseFields: loads version 1 weights and rejects corrupt ones") {
  using namespace pose;
  Weights weights = Weights::read(get_case_path("tripod_fields_version1.weights"));
  const FieldsDetector detector(PoseFields::from_weights(weights));
  CHECK(measure_tripod_pcp(detector) >= 90);
  CHECK(detector.detect(read_image(draw_tripods(1, 3)[0].path), {.heat_maps = true}).heat_maps.size() ==
        4 + 3);
  weights.arrays["links"][1] = 4;
  CHECK_FAILS("a link joins parts 0 and 4", PoseFields::from_weights(weights));
  weights.arrays["terms"].pop_back();
  CHECK_FAILS("'terms' needs", PoseFields::from_weights(weights));
}
