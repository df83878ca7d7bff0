#include <algorithm>

#include "commands.hpp"
#include "factorloom/graph/arity.hpp"
#include "factorloom/io/json.hpp"
#include "problem.hpp"

namespace factorloom::cli {
namespace {

// Estimates of exponential algorithms overflow, so large values are printed as a bound.
std::string format_time_estimate(double seconds) {
  return seconds < 1e9 ? fmt::format("{:.2g} s", seconds) : "over 1e+09 s";
}

// Returns the structure as a JSON object, and prints it as text unless --json is given.
json::Object describe_structure(const Invocation& arguments, const Model& model, const Query& query) {
  const std::vector<Label> counts = model.label_counts();
  const Label max_labels = counts.empty() ? 0 : std::ranges::max(counts);
  const auto max_arity = static_cast<Index>(get_max_arity(model));
  if (!arguments.json()) {
    fmt::print("{} variables with up to {} labels, {} observed\n", counts.size(), max_labels,
               query.evidence.size());
    fmt::print("{} factors on up to {} variables\n", model.factor_count(), max_arity);
    std::map<std::string, Index> factor_counts;
    for (const Group& group : model.groups()) factor_counts[group.potential->name()] += group.scopes.size();
    for (const auto& [name, count] : factor_counts) fmt::print("  {} {}\n", count, name);
  }
  json::Object object(json::Style::report);
  object.add_integer("variables", model.variable_count()).add_integer("factors", model.factor_count());
  object.add_integer("max_labels", max_labels).add_integer("max_arity", max_arity);
  object.add_integer("observed", std::ssize(query.evidence)).add_string("query", to_string(query.task));
  return object;
}

int run_explain(const Invocation& arguments) {
  const Problem problem(arguments);
  const Control control = arguments.control();
  json::Object output = describe_structure(arguments, problem.model, problem.query);
  const auto print_row = [&](const auto&... cells) {
    if (!arguments.json()) fmt::print("{:<20}{:<12}{:>12}{:>14}  {}\n", cells...);
  };
  if (!arguments.json()) fmt::print("\n");
  print_row("solver", "verdict", "memory", "time",
            fmt::format("reason, for {}", to_string(problem.query.task)));
  std::vector<std::string> verdicts;
  for (const std::string& name : get_solver_names(arguments)) {
    const Verdict verdict = arguments.registry().solver(name)->check(problem.model, problem.query, control);
    const double seconds = verdict.work / 1e9;
    verdicts.push_back(json::Object(json::Style::report)
                           .add_string("solver", name)
                           .add_string("verdict", to_string(verdict.fit))
                           .add_string("reason", verdict.reason)
                           .add_number("memory", std::round(verdict.memory))
                           .add_number("work_seconds", seconds)
                           .finish());
    const bool is_supported = verdict.fit != Fit::unsupported;
    print_row(name, to_string(verdict.fit), is_supported ? format_bytes(verdict.memory) : "",
              is_supported ? format_time_estimate(seconds) : "", verdict.reason);
  }
  if (arguments.json())
    fmt::print("{}\n", output.add_json("solvers", json::format_list(verdicts, ",")).finish());
  return 0;
}

}  // namespace

Command make_explain_command() {
  return {"explain", "Show a model's structure and each solver's verdict on it", Problem::get_parameters(),
          true, run_explain};
}

}  // namespace factorloom::cli
