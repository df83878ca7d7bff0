#include "problem.hpp"

#include "factorloom/error.hpp"
#include "factorloom/io/evidence.hpp"
#include "factorloom/text.hpp"

namespace factorloom::cli {
namespace {

constexpr std::string_view task_names =
    "map, marginals, logz, min-marginals, samples, m-best or marginal-map";

Task parse_task(std::string_view text) {
  std::string name = lower_case(text);
  std::erase_if(name, [](char c) { return c == '-' || c == '_'; });
  // The UAI competition's task names are accepted too.
  static constexpr std::pair<std::string_view, Task> tasks[] = {{"map", Task::map},
                                                                {"mpe", Task::map},
                                                                {"marginals", Task::marginals},
                                                                {"mar", Task::marginals},
                                                                {"logz", Task::log_z},
                                                                {"pr", Task::log_z},
                                                                {"samples", Task::samples},
                                                                {"mbest", Task::m_best},
                                                                {"minmarginals", Task::min_marginals},
                                                                {"mmap", Task::marginal_map},
                                                                {"marginalmap", Task::marginal_map}};
  for (const auto& [task_name, task] : tasks) {
    if (task_name == name) return task;
  }
  fail("--query must be {}, not '{}'", task_names, text);
}

}  // namespace

std::vector<Parameter> Problem::get_parameters() {
  return {{"MODEL", "A model file, optionally gzipped", Parameter::Kind::required},
          {"--evidence", "A UAI evidence file, or rows of variable and state"},
          {"--observe", "NAME=STATE; may be repeated", Parameter::Kind::repeated},
          {"--query", fmt::format("{} (default map)", task_names)},
          {"--count", "The number of samples or best labelings (default 1)"},
          {"--variables", "For marginal-map: the variables to label, separated by commas"}};
}

Problem::Problem(const Invocation& arguments, const std::string& path)
    : query{.task = parse_task(arguments.text("--query", "map")), .count = arguments.integer("--count", 1)} {
  require(arguments.has("--variables") == (query.task == Task::marginal_map),
          "--variables and --query marginal-map require each other");
  require(!arguments.has("--count") || query.task == Task::samples || query.task == Task::m_best,
          "--count requires --query samples or m-best");
  ModelFile::operator=(read_model_file(path));
  if (arguments.has("--evidence")) query.evidence = read_evidence(arguments.text("--evidence"), model);
  for (const std::string& text : arguments.texts("--observe"))
    query.evidence.push_back(parse_observation(text, model));
  const std::string variables = arguments.text("--variables");
  for (const std::string_view name : split(variables, ',')) {
    if (!name.empty()) query.variables.push_back(model.find_variable(name));
  }
}

std::vector<std::string> get_solver_names(const Invocation& arguments) {
  const std::span<const std::string> requested = arguments.texts("--solver");
  std::vector<std::string> names(requested.begin(), requested.end());
  for (const SolverEntry& entry : arguments.registry().solvers()) {
    if (requested.empty()) names.push_back(entry.name);
  }
  return names;
}

}  // namespace factorloom::cli
