#include "commands.hpp"
#include "factorloom/cli/invocation.hpp"
#include "factorloom/io/json.hpp"

namespace factorloom::cli {
namespace {

int list_solvers(const Invocation& arguments) {
  std::vector<std::string> objects;
  for (const SolverEntry& entry : arguments.registry().solvers()) {
    OptionReader reader("");
    entry.make(reader, arguments.registry());
    if (!arguments.json()) fmt::print("{:<20}{}\n", entry.name, entry.summary);
    std::vector<std::string> options;
    for (const auto& [key, default_value, help, type, constraint] : reader.options()) {
      if (!arguments.json()) {
        const std::string_view separator = constraint.empty() ? "" : type == "choice" ? ", " : " ";
        fmt::print("    {:<27} {} ({}{}{})\n", fmt::format("{}={}", key, default_value), help, type,
                   separator, constraint);
      }
      options.push_back(json::Object(json::Style::report)
                            .add_string("key", key)
                            .add_string("default", default_value)
                            .add_string("help", help)
                            .add_string("type", type)
                            .add_string("constraint", constraint)
                            .finish());
    }
    objects.push_back(json::Object(json::Style::report)
                          .add_string("name", entry.name)
                          .add_string("summary", entry.summary)
                          .add_json("options", json::format_list(options, ","))
                          .finish());
  }
  if (arguments.json()) fmt::print("{}\n", json::format_list(objects, ","));
  return 0;
}

}  // namespace

Command make_solvers_command() {
  return {.name = "solvers",
          .summary = "List the solvers and their options",
          .runs_inference = false,
          .run = list_solvers};
}

}  // namespace factorloom::cli
