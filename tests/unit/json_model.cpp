#include "factorloom/io/json_model.hpp"

#include "factorloom/factorloom.hpp"
#include "factorloom/factors/field_pairs.hpp"
#include "factorloom/factors/gaussian.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/io/json.hpp"
#include "factorloom/io/model_file.hpp"
#include "factorloom/testing/families.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

Model parse(std::string_view members) {
  return parse_json_model(fmt::format(R"({{"format": "factorloom", "version": 1, {}}})", members), "m.json");
}

Model parse_with_factor(std::string_view factor) {
  return parse(fmt::format(R"("variables": [{{"labels": 2}}, {{"labels": 3}}], "factors": [{}])", factor));
}

// Writes and parses `model`, checks that the copy is equal and its text is stable, and returns the copy.
Model check_round_trip(const Model& model) {
  const std::string text = format_json_model(model);
  Model copy = parse_json_model(text, "copy.json");
  CHECK(format_json_model(parse_json_model(format_json_model(copy), "again.json")) ==
        format_json_model(copy));
  REQUIRE(copy.label_counts() == model.label_counts());
  CHECK(copy.blocks() == model.blocks());
  Random random(1);
  for (int trial = 0; trial < 30; ++trial) {
    std::vector<Label> labels = model.label_counts();
    for (Label& label : labels) label = random.below(label);
    const double energy = model.energy(labels);
    CHECK((copy.energy(labels) == energy ||
           copy.energy(labels) == doctest::Approx(energy).epsilon(1e-9).scale(0)));
  }
  return copy;
}

}  // namespace

TEST_CASE("JSON model: every model family survives a round trip") {
  for (const testing::Family& family : testing::builtin_families()) {
    for (int seed = 0; seed < 15; ++seed) {
      CAPTURE(family.name);
      CAPTURE(seed);
      Random random(seed);
      check_round_trip(family.make(random));
    }
  }
}

TEST_CASE("JSON model: the stored version 1 file has the expected energies") {
  const Model model = read_model(get_case_path("version1.json"));
  REQUIRE(model.variable_count() == 15);
  CHECK(model.find_label(model.find_variable("rain"), "yes") == 1);
  CHECK(model.label_space(14) == Shape{2, 3});
  CHECK(model.unaries()[0].energies.is_float());

  // Each group's energy, computed from the definitions in docs/json-format.md.
  const std::vector<Label> labels = {1, 0, 0, 1, 1, 2, 2, 0, 0, 1, 1, 2, 0, 1, 5};
  const std::vector<std::pair<std::string_view, double>> expected_terms = {
      {"table", -std::log(0.2) + 7},
      {"Potts", 2 * (1 + 2 + 3 + 4 + 5)},
      {"truncated linear", 0.5 * 1.5},
      {"quadratic", 3 * (1 + 0 + 1)},
      {"table", 2 * 3 + 0.5 * 6},
      {"Gaussian", 4 * (std::exp(-0.5 * (1 + 1)) + std::exp(-0.5 * (4 + 9)))},
      {"cardinality", 12},
      {"count range", 9},
      {"parity", 0.25},
      {"convexity", 1.5},
      {"sparse pattern", -2},
      {"all-different", 0.75 + 0.5},
      {"all-different", 1 + 4},
      {"deformation", 3 * 0.5 * 0.5 + 2 * 1},
      {"deformation", 1 + 4 * 0.75},
  };
  REQUIRE(model.groups().size() == expected_terms.size());
  double total = 0.5 + 0.25 + 2 + 1 + 3 + 0 + 1.5;
  for (std::size_t g = 0; g < expected_terms.size(); ++g) {
    const Group& group = model.groups()[g];
    CHECK(group.potential->name() == expected_terms[g].first);
    CHECK(group.potential->total_energy(group, labels) == doctest::Approx(expected_terms[g].second));
    total += expected_terms[g].second;
  }
  CHECK(model.energy(labels) == doctest::Approx(total));

  const Model copy = check_round_trip(model);
  CHECK(copy.energy(labels) == model.energy(labels));
  REQUIRE(copy.groups().size() == expected_terms.size());
  for (std::size_t g = 0; g < expected_terms.size(); ++g) {
    CHECK(copy.groups()[g].potential->name() == expected_terms[g].first);
    CHECK((copy.groups()[g].scopes.stencil() != nullptr) == (model.groups()[g].scopes.stencil() != nullptr));
  }
}

TEST_CASE("JSON model: a round trip keeps names as strings and kernels shared") {
  Model model;
  const std::vector<std::string> states = {"inf", "a \"b\"\\\n", "\u00e9", "3"};
  model.add_variable("x\"}, {", states);
  model.add_variable("part", {2, 2});
  const Block sites = model.add_block(3, 2);
  const GaussianKernel kernel(sites.shape, {.position_widths = {1}});
  model.add(all_pairs(sites), GaussianPairs(kernel, 1));
  model.add(all_pairs(sites), GaussianPairs(kernel, 2));
  model.add({0, 1}, Lambda([](Labels labels) { return labels[0] == labels[1] ? infinity : 0.1; }));

  const Model copy = check_round_trip(model);
  CHECK(copy.name(0) == model.name(0));
  CHECK(copy.name(1) == "part");
  CHECK(std::ranges::equal(copy.label_names(0), states));
  const auto get_settings = [&](int group) {
    return &copy.groups()[group].potential->as<GaussianPairs>()->kernel().settings();
  };
  CHECK(get_settings(0) == get_settings(1));
}

TEST_CASE("JSON model: field factors become tables up to the size limit") {
  const auto make_field_model = [](Index side) {
    Model model;
    const Block stack = model.add_block({2, side, side}, 2);
    model.add(all_pairs(stack), FieldPairs(stack, stack, 1.0, {{0, 1, 1, 0, {0, 0.5, 0.25, -2}}}));
    return model;
  };
  CHECK(check_round_trip(make_field_model(3)).groups()[0].potential->name() == "table");
  CHECK_FAILS("field factors only as tables", format_json_model(make_field_model(100)));
}

TEST_CASE("JSON model: an oversized table is rejected and leaves no file") {
  Model model;
  model.add(whole(model.add_block(60, 2)), Lambda([](Labels) { return 0.0; }, "custom"));
  CHECK_FAILS("custom", write_model(get_scratch_path("large.json"), model));
  CHECK_THROWS(read_file(get_scratch_path("large.json")));
}

TEST_CASE("JSON model: errors give the line or the path of the value") {
  CHECK_FAILS("m.json: line 2", parse("\n\"variables\": [,]"));
  CHECK_FAILS("\"inf\", in quotes",
              parse_with_factor(R"({"type": "table", "scope": [0], "energies": [0, Infinity]})"));
  CHECK_FAILS("\"format\"", parse_json_model("[1]", "m.json"));
  CHECK_FAILS("version 2", parse_json_model(R"({"format": "factorloom", "version": 2, "new": 1})", "m.json"));
  CHECK_FAILS("\"version\" twice", parse(R"("version": 1)"));
  CHECK_FAILS("unknown key \"factor\"", parse(R"("factor": [])"));
  CHECK_FAILS("nested", parse("\"variables\": " + std::string(100000, '[')));
  CHECK_FAILS("at most", parse(R"("variables": [{"shape": [40000, 40000], "labels": 2}])"));
  CHECK_FAILS("variables[0].labels: expected an integer", parse(R"("variables": [{"labels": 2.5}])"));
  CHECK_FAILS("unaries[1]: these variables already", parse(R"("variables": [{"labels": 1}], "unaries":
      [{"variable": 0, "energies": [1]}, {"variable": 0, "energies": [2]}])"));
  CHECK_FAILS("factors[0]: unknown key \"wieght\"",
              parse_with_factor(R"({"type": "potts", "wieght": 2, "scope": [0, 1]})"));
  CHECK_FAILS("factors[0].type: \"pots\" is none of",
              parse_with_factor(R"({"type": "pots", "scope": [0, 1]})"));
  CHECK_FAILS("factors[0].scope[1]", parse_with_factor(R"({"type": "potts", "scope": [0, 2]})"));
  CHECK_FAILS("exactly one of", parse_with_factor(R"({"type": "potts"})"));
  CHECK_FAILS("energies[1]: expected a number",
              parse_with_factor(R"({"type": "table", "scope": [0], "energies": [0, null]})"));
  CHECK_FAILS("energies[1]: expected 3 items",
              parse_with_factor(R"({"type": "table", "scope": [0, 1], "energies": [[1, 2, 3], [4]]})"));
  CHECK_FAILS(
      "does not fit",
      parse_with_factor(R"({"type": "table", "scope": [0, 1], "energies": [[1, 2], [3, 4], [5, 6]]})"));
}

TEST_CASE("JSON parser: reads literals, numbers, escapes and mixed lists") {
  const json::Value document = json::parse(
      "\xEF\xBB\xBF"
      R"( [null, true, -1.5E+2, 1e-999, "\"\\\/\n\u00e9\ud83d\ude00", [1, "inf", "a"], ["inf", 0], {}, []] )");
  const json::Node root(document);
  REQUIRE(root.size() == 9);
  CHECK(root[0].is_null());
  CHECK(root[1].get_boolean());
  CHECK(root[2].get_number() == -150);
  CHECK(root[3].get_number() == 0);
  CHECK(root[4].get_string() == "\"\\/\n\u00e9\U0001F600");
  CHECK(root[5][1].get_string() == "inf");
  CHECK(root[6].get_numbers() == std::vector{infinity, 0.0});
  CHECK(root[7].is_object());
  CHECK(root[8].size() == 0);
}

TEST_CASE("JSON parser: invalid syntax is rejected with its line") {
  for (const std::string_view text :
       {"",          "[1,]",        "[1 2]",       "[1",         "1 1",          "01",    "1.",
        "1.e2",      ".5",          "+1",          "-",          "1e",           "1e999", "1e99999",
        "nul",       "NaN",         "{1: 2}",      R"({"a" 2})", R"({"a": 2,})", R"("a)", R"("\x")",
        R"("\u12")", R"("\ud83d")", R"("\ude00")", "\"\t\"",     "\"\xff\""}) {
    CAPTURE(text);
    CHECK_FAILS("line 2: ", json::parse(fmt::format("\n{}", text)));
  }
}

TEST_CASE("JSON writer: files are lossless, and reports replace what JSON cannot hold") {
  const std::vector<double> values = {100000, 0.1, -2.5e-300, 1e16, infinity};
  CHECK(json::format_numbers(values) == R"([100000, 0.1, -2.5e-300, 1e+16, "inf"])");
  CHECK(json::quote("a\"\\\n\x01") == R"("a\"\\\n\u0001")");
  CHECK_FAILS("cannot hold", json::format_number(NAN));
  CHECK_FAILS("not UTF-8", json::quote("\xe9"));
  CHECK(json::Object(json::Style::report).add_number("a", infinity).add_string("b", "\xe9").finish() ==
        "{\"a\":null,\"b\":\"\uFFFD\"}");
}
