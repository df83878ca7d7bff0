#include "commands.hpp"
#include "factorloom/error.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/io/json.hpp"
#include "factorloom/io/uai.hpp"
#include "problem.hpp"

namespace factorloom::cli {
namespace {

constexpr Index max_lines = 60;
constexpr Index max_items_per_line = 30;

template <class Item>
std::string format_truncated_list(Index count, const Item& item) {
  std::string line;
  for (Index i = 0; i < std::min(count, max_items_per_line); ++i)
    line += fmt::format(" {}", item(static_cast<int>(i)));
  return count > max_items_per_line ? fmt::format("{} ... ({} in total)", line, count) : line;
}

// Adds `line(i)` to the summary for the first `max_lines` indices below `count`.
template <class Line>
void add_summary_lines(Report& report, Index count, const Line& line) {
  for (int i = 0; i < std::min(count, max_lines); ++i) report.say(fmt::format("  {}", line(i)));
  if (count > max_lines)
    report.say(fmt::format("  ... and {} more; --json or -o gives them all", count - max_lines));
}

void add_names(Report& report, const Model& model) {
  std::vector<std::string> names;
  std::vector<std::string> states;
  for (Variable v = 0; v < model.variable_count(); ++v) {
    names.push_back(model.name(v));
    states.push_back(json::format_strings(model.label_names(v), json::Style::report));
  }
  report.add("variables", names);
  report.add_json("states", json::format_list(states, ","));
}

void add_labels(Report& report, const Model& model, Labels labels) {
  report.add("labels", labels);
  std::vector<Variable> labeled;
  for (Variable v = 0; v < std::ssize(labels); ++v) {
    if (labels[v] >= 0) labeled.push_back(v);
  }
  if (!model.has_names() && labeled.size() == labels.size()) {
    return report.say("labels " + format_truncated_list(std::ssize(labels),
                                                        [&](int v) { return std::to_string(labels[v]); }));
  }
  add_summary_lines(report, std::ssize(labeled), [&](int i) {
    return fmt::format("{} = {}", model.name(labeled[i]), model.label_name(labeled[i], labels[labeled[i]]));
  });
}

void add_table(Report& report, std::string_view key, const Model& model, const LabelTable& table) {
  report.add(key, table);
  add_summary_lines(report, table.size(), [&](Variable v) {
    const bool has_label_names = !model.label_names(v).empty();
    return model.name(v) + ":" + format_truncated_list(std::ssize(table[v]), [&](Label l) {
             return fmt::format(
                 "{}{:.6g}", has_label_names ? fmt::format(" {} ", model.label_name(v, l)) : "", table[v][l]);
           });
  });
}

void add_labelings(Report& report, const Model& model, const std::vector<Labeling>& labelings) {
  std::vector<std::string> objects;
  for (const auto& [labels, energy] : labelings) {
    objects.push_back(json::Object(json::Style::report)
                          .add_number("energy", energy)
                          .add_integers("labels", labels)
                          .finish());
  }
  report.add_json("labelings", json::format_list(objects, ","));
  add_summary_lines(report, std::ssize(labelings), [&](int i) {
    return fmt::format("{:.10g}:", labelings[i].energy) +
           format_truncated_list(model.variable_count(),
                                 [&](Variable v) { return model.label_name(v, labelings[i].labels[v]); });
  });
}

std::string describe_infeasibility(const Problem& problem) {
  const bool has_evidence = !problem.query.evidence.empty();
  if (problem.upper_bound < infinity) {
    return fmt::format("no labeling{} costs less than the file's upper bound of {}",
                       has_evidence ? " with the evidence" : "", problem.upper_bound);
  }
  return has_evidence ? "the evidence has zero probability" : "every labeling has zero probability";
}

int run_solve(const Invocation& arguments) {
  const std::string output = arguments.text("--output");
  if (arguments.has("--output")) require_writable(output);
  const Problem problem(arguments);
  const Model& model = problem.model;
  const Query& query = problem.query;
  const bool as_json = get_file_extension(output) == ".json" || query.task == Task::min_marginals;
  const Result result =
      below_upper_bound(Inference(arguments).solve(model, query), query.task, problem.upper_bound);

  Report report(result, describe_infeasibility(problem));
  if (result.has_answer()) {
    if (model.has_names()) add_names(report, model);
    if (query.task == Task::map || query.task == Task::marginal_map || query.task == Task::min_marginals) {
      add_labels(report, model, result.labels);
    }
    if (query.task == Task::marginals) add_table(report, "marginals", model, result.marginals);
    if (query.task == Task::min_marginals) add_table(report, "min_marginals", model, result.min_marginals);
    if (query.task == Task::samples || query.task == Task::m_best)
      add_labelings(report, model, result.labelings);
    if (arguments.has("--output"))
      write_file(output, as_json ? report.json() : format_uai_result(result, query.task));
  }
  return report.print(arguments);
}

}  // namespace

Command make_solve_command() {
  Command command{"solve", "Run an inference query on a model file", Problem::get_parameters(), true,
                  run_solve};
  command.parameters.push_back(
      {"-o,--output", "Write a UAI result file or, if the name ends in .json, JSON"});
  return command;
}

}  // namespace factorloom::cli
