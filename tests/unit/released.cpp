// Files that release e24ab3f wrote or shipped must give the results that it gave. tests/released.sh builds
// its examples.
#include <boost/crc.hpp>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "factorloom/io/file.hpp"
#include "support.hpp"

using namespace factorloom;
using nlohmann::json;

namespace {

json read_json(std::string_view name) { return json::parse(read_file(get_case_path(name))); }

json run_command(const std::string& arguments) {
  const auto outcome = run_factorloom(arguments, fmt::format("cd '{}' &&", get_case_path("released")));
  REQUIRE_MESSAGE(outcome.status == 0, outcome.errors);
  return json::parse(outcome.output);
}

std::string find_shipped_file(const std::string& name) {
  for (const auto& entry : std::filesystem::recursive_directory_iterator(get_case_path("../../models"))) {
    if (entry.path().filename() == name) return entry.path();
  }
  FAIL("models/ has no file ", name);
  return {};
}

}  // namespace

TEST_CASE("Released model files: give the released results") {
  for (const json& test : read_json("released/index.json")) {
    std::string arguments;
    for (const json& argument : test.at("command")) arguments += argument.get<std::string>() + " ";
    INFO(arguments);
    const json result = run_command(arguments);
    for (const auto& [key, expected] : test.at("expected").items()) {
      if (expected.is_number_float()) {
        CHECK(result.at(key).get<double>() == doctest::Approx(expected.get<double>()).epsilon(1e-9));
      } else {
        CHECK(result.at(key).dump() == expected.dump());
      }
    }
  }
}

// The tolerances allow for float rounding, which differs between SIMD targets.
TEST_CASE("Released weights files: give the released poses") {
  for (const json& test : read_json("released/poses.json")) {
    const std::string path = find_shipped_file(test.at("file"));
    INFO(path);
    const std::string bytes = read_file(path);
    boost::crc_32_type crc;
    crc.process_bytes(bytes.data(), bytes.size());
    REQUIRE_MESSAGE(crc.checksum() == test.at("crc32").get<std::uint32_t>(),
                    "the shipped weights are not the released ones; keep a copy of those for this test");

    const json people =
        run_command(fmt::format("pose detect person.png --model '{}' --json", path))[0].at("people");
    REQUIRE(people.size() == test.at("people").size());
    const json actual = people.flatten();
    const json expected = test.at("people").flatten();
    for (const auto& item : expected.items()) {
      const std::string& key = item.key();
      INFO(key);
      const double tolerance = key.ends_with("score") ? 1e-3 : 0.05;
      CHECK(std::abs(actual.at(key).get<double>() - item.value().get<double>()) <= tolerance);
    }
  }
}
