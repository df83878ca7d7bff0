// Compares the results on public models in every format with their exact values, under default options.
#include <filesystem>
#include <map>

#include "factorloom/factorloom.hpp"
#include "factorloom/io/evidence.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/io/model_file.hpp"
#include "factorloom/io/opengm.hpp"
#include "factorloom/io/uai.hpp"
#include "factorloom/text.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

using Row = std::map<std::string, std::string>;

std::vector<Row> read_rows(const std::string& path) {
  const std::string text = read_text_file(path);
  const auto lines = split(trim(text), '\n');
  const auto names = split(lines[0], '\t');
  std::vector<Row> rows(lines.size() - 1);
  for (std::size_t r = 0; r < rows.size(); ++r) {
    const auto cells = split(lines[r + 1], '\t');
    for (std::size_t c = 0; c < cells.size(); ++c) rows[r].emplace(names[c], cells[c]);
  }
  return rows;
}

void check_close(double actual, double expected) {
  CHECK(std::abs(actual - expected) <= 1e-8 * std::max(1.0, std::abs(expected)));
}

// `read_marginals(model)` gives the expected marginals, or none.
template <class Marginals>
void check_row(const std::string& directory, const Row& row, const Marginals& read_marginals) {
  CAPTURE(row.at("file"));
  const Model model = read_model(get_data_path(directory + row.at("file")));
  Evidence evidence;
  if (row.at("evidence_file") != "NA")
    evidence = read_evidence(get_data_path(directory + row.at("evidence_file")), model);
  REQUIRE(std::to_string(evidence.size()) == row.at("observed"));
  if (row.at("map_proven") == "yes") {
    const Result map = solve(model, {.task = Task::map, .evidence = evidence});
    CHECK(map.status == Status::exact);
    check_close(map.energy, std::stod(row.at("map_energy")));
  } else if (directory == "uai/") {
    const Result map = solve(model, "auto:exact_seconds=3", {.task = Task::map, .evidence = evidence});
    CHECK(map.energy <= std::stod(row.at("map_energy")) + 1e-8);
  }
  if (row.at("ln_z_source") != "elimination") return;
  const LabelTable expected = read_marginals(model);
  const Query query{.task = expected.empty() ? Task::log_z : Task::marginals, .evidence = evidence};
  for (const double memory_limit : {0, 64 << 20}) {
    if (memory_limit > 0 && (directory != "uai/" || expected.empty())) continue;
    CAPTURE(memory_limit);
    const Result result = solve(model, query, {.memory_limit = memory_limit});
    REQUIRE(result.status == Status::exact);
    check_close(*result.log_z, std::stod(row.at("ln_z")));
    double max_error = 0;
    for (std::size_t i = 0; i < expected.flat().size(); ++i) {
      max_error = std::max(max_error, std::abs(result.marginals.flat()[i] - expected.flat()[i]));
    }
    CHECK(max_error <= 1e-8);
  }
}

}  // namespace

TEST_CASE("Reference models: UAI instances match their exact results") {
  for (const Row& row : read_rows(get_data_path("uai/reference.tsv"))) {
    check_row("uai/", row, [&](const Model& model) {
      const std::string path = get_data_path("uai/computed/" + row.at("name") + ".MAR");
      return std::filesystem::exists(path) ? parse_uai_result(read_text_file(path), path, model).marginals
                                           : LabelTable();
    });
  }
}

TEST_CASE("Reference models: Bayesian networks and other formats match their exact results") {
  for (const Row& row : read_rows(get_data_path("bn/reference.tsv"))) {
    const std::string& file = row.at("file");
    if (get_file_extension(file).starts_with(".h") && !supports_hdf5()) continue;
    const std::string reference_file =
        (file.ends_with(".gz") ? file.substr(0, file.size() - 3) : file) + ".tsv";
    check_row("bn/", row, [&](const Model& model) {
      LabelTable expected{LabelLayout(model)};
      for (const Row& entry : read_rows(get_data_path("bn/posteriors/" + reference_file))) {
        const Variable v = model.find_variable(entry.at("variable"));
        expected[v][model.find_label(v, entry.at("state"))] = std::stod(entry.at("p"));
      }
      return expected;
    });

    CAPTURE(file);
    const Model model = read_model(get_data_path("bn/" + file));
    std::vector<Label> optimum(model.variable_count());
    for (const Row& entry : read_rows(get_data_path("bn/map/" + reference_file))) {
      const Variable v = model.find_variable(entry.at("variable"));
      optimum[v] = model.find_label(v, entry.at("state"));
    }
    const double energy = std::stod(row.at("map_energy"));
    check_close(model.energy(optimum), energy);
    if (!row.at("map_source").starts_with("elimination")) check_close(solve(model).energy, energy);
    // JSON, the logarithmic form and OpenGM hold any model, and so must the file's own format.
    for (const std::string& name : std::vector<std::string>{"m.json", "m.LG", "m.h5", file}) {
      CAPTURE(name);
      if (name == "test1.net" || (name == "m.h5" && !supports_hdf5())) continue;  // test1.net holds counts
      if (name == "m.LG" && model.total_label_count() > 20000) continue;
      check_close(parse_model(format_model(model, name), name).energy(optimum), energy);
    }
  }
}
