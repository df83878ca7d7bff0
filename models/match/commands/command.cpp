#include <fmt/format.h>

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/models/limits.hpp"

#include "factorloom/solvers/matching.hpp"
#include "input.hpp"

namespace factorloom {
namespace match {
namespace {

constexpr int max_summary_lines = 40;  // of each list in the summary

std::string explain_infeasibility(const Input& input) {
  const AssignmentProblem& problem = input.problem();
  for (int row = 0; row < problem.rows; ++row) {
    if (problem.unmatched_row[row] == infinity &&
        std::ranges::count(problem.row_costs(row), infinity) == problem.entry_count(row)) {
      return fmt::format("no feasible complete matching: row {} allows no column", input.get_row_name(row));
    }
  }
  return "no feasible complete matching; --unmatched-cost allows an incomplete one";
}

std::string replace_control_characters(std::string name) {
  std::ranges::replace_if(name, [](unsigned char c) { return c < ' '; }, ' ');
  return name;
}

// The apostrophe prevents a spreadsheet from interpreting a name as a formula.
std::string quote_csv_cell(std::string_view name) {
  std::string cell = name.find_first_of("=+-@") == 0 ? "\"'" : "\"";
  for (const char c : name) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

// Returns the value of a pair as it appears in the input file.
double get_input_value(const cli::Invocation& arguments, const AssignmentProblem& problem, int row,
                       int column) {
  const auto cost = [&](int a, int b) {
    return problem.find_entry(a, b) < 0 ? infinity : problem.costs[problem.find_entry(a, b)];
  };
  const double min_cost =
      std::min(cost(row, column), arguments.has("--within-set") ? cost(column, row) : infinity);
  return arguments.has("--maximize") ? 0 - min_cost : min_cost;
}

cli::Report make_report(const cli::Invocation& arguments, const Input& input, const Result& result,
                        const std::vector<int>& columns) {
  cli::Report report(result, result.status == Status::infeasible ? explain_infeasibility(input) : "");
  const CostTable& sheet = input.sheet();
  if (!sheet.row_names.empty()) report.add("row_names", sheet.row_names);
  if (!sheet.column_names.empty()) report.add("column_names", sheet.column_names);
  if (result.energy == infinity) return report;

  report.add("labels", columns);
  if (arguments.has("--maximize")) report.say(fmt::format("score   {:.12g}", 0 - result.energy));
  std::string table = arguments.has("--maximize") ? "row,column,score\n" : "row,column,cost\n";
  const int rows = static_cast<int>(columns.size());
  for (int row = 0; row < (arguments.has("--output") ? rows : std::min(rows, max_summary_lines)); ++row) {
    const bool is_matched = columns[row] >= 0;
    const std::string column = is_matched ? input.get_column_name(columns[row]) : "";
    const std::string value =
        is_matched ? fmt::to_string(get_input_value(arguments, input.problem(), row, columns[row])) : "";
    table += fmt::format("{},{},{}\n", quote_csv_cell(input.get_row_name(row)),
                         is_matched ? quote_csv_cell(column) : "", value);
    if (row >= max_summary_lines) continue;
    report.say(replace_control_characters(
        is_matched ? fmt::format("{} -> {}  ({})", input.get_row_name(row), column, value)
                   : input.get_row_name(row) + " is unmatched"));
  }
  if (rows > max_summary_lines)
    report.say(fmt::format("and {} more rows; --json or -o lists all rows", rows - max_summary_lines));
  if (arguments.has("--output")) write_file(arguments.text("--output"), table);
  return report;
}

void add_ranking(const MatchingModel& matching, const Result& result, cli::Report& report) {
  std::vector<std::string> items;
  for (const Labeling& next : result.labelings) {
    const std::vector<int> columns = matching.get_columns(next.labels);
    items.push_back(fmt::format(R"({{"energy":{},"labels":[{}]}})", cli::format_json_number(next.energy),
                                fmt::join(columns, ",")));
    if (std::ssize(items) > max_summary_lines) continue;
    const auto shown = std::span(columns).first(std::min<Index>(std::ssize(columns), max_summary_lines));
    report.say(fmt::format("best {}: energy {:.12g}, columns {}{}", items.size(), next.energy,
                           fmt::join(shown, " "), shown.size() < columns.size() ? " ..." : ""));
  }
  report.add_json("labelings", fmt::format("[{}]", fmt::join(items, ",")));
}

void add_marginals(const Input& input, const MatchingModel& matching, const LabelTable& marginals,
                   cli::Report& report) {
  const AssignmentProblem& problem = input.problem();
  report.add("marginals", marginals);
  std::vector<std::string> candidates;
  for (int row = 0; row < problem.rows && !problem.is_dense(); ++row) {
    candidates.push_back(fmt::format(
        "[{}]", fmt::join(problem.targets.subspan(problem.first_entry(row), problem.entry_count(row)), ",")));
  }
  if (!candidates.empty()) report.add_json("candidates", fmt::format("[{}]", fmt::join(candidates, ",")));
  for (int row = 0; row < std::min(problem.rows, max_summary_lines); ++row) {
    std::string line = input.get_row_name(row) + ":";
    for (Label label = 0; label < std::ssize(marginals[row]); ++label) {
      const int column = matching.get_column(row, label);
      if (marginals[row][label] < 0.01) continue;
      line += fmt::format("  {} {:.3f}", column < 0 ? "unmatched" : input.get_column_name(column),
                          marginals[row][label]);
    }
    report.say(replace_control_characters(line));
  }
}

void add_duals(const Assignment& certificate, cli::Report& report) {
  if (certificate.outcome != Assignment::Outcome::optimal) return report.say("the duals were interrupted");
  report.add("row_duals", certificate.row_duals);
  report.add("column_duals", certificate.column_duals);
  report.say(fmt::format("row duals     {:.12g}\ncolumn duals  {:.12g}",
                         fmt::join(certificate.row_duals, " "), fmt::join(certificate.column_duals, " ")));
}

Query read_query(const cli::Invocation& arguments) {
  const std::string task = arguments.text("--query", "map");
  require(task == "map" || task == "marginals" || task == "logz",
          "--query must be map, marginals or logz, not '{}'", task);
  if (task == "map")
    return {.task = arguments.has("--best") ? Task::m_best : Task::map,
            .count = arguments.integer("--best", 1)};
  for (const std::string_view name : {"--best", "--duals", "--output"})
    require(!arguments.has(name), "{} needs --query map", name);
  return {.task = task == "logz" ? Task::log_z : Task::marginals};
}

bool is_general_matching(const cli::Invocation& arguments, const Input& input) {
  const bool within_set = arguments.has("--within-set");
  if (!within_set && !arguments.has("--capacity")) return false;
  const std::string_view mode = within_set ? "--within-set" : "--capacity";
  for (const std::string_view name : {"--capacity", "--best", "--duals", "--query", "--time-limit"})
    require(name == mode || !arguments.has(name), "{} cannot be combined with {}", mode, name);
  require(!within_set || !arguments.has("--unmatched-column-cost"),
          "--within-set takes --unmatched-cost, not --unmatched-column-cost");
  const CostTable& sheet = input.sheet();
  require(!within_set || sheet.row_names.empty() || sheet.column_names.empty() ||
              sheet.row_names == sheet.column_names,
          "--within-set needs the same names, in the same order, for the rows and the columns");
  return true;
}

int run_match(const cli::Invocation& arguments) {
  if (arguments.has("--output")) require_writable(arguments.text("--output"));
  const Input input(arguments);
  const bool is_general = is_general_matching(arguments, input);
  const Query query = read_query(arguments);

  const cli::Inference inference(arguments);
  Control control = arguments.control();
  std::optional<MatchingModel> matching;
  const Result result = run_within_limits(control, [&] {
    is_general ? matching.emplace(GeneralMatching(input.problem(), input.capacities()))
               : matching.emplace(input.problem());
    return inference.solve(matching->model(), query, is_general ? "matching" : "auto");
  });
  cli::Report report = make_report(arguments, input, result,
                                   matching ? matching->get_columns(result.labels) : std::vector<int>());
  if (!result.labelings.empty()) add_ranking(*matching, result, report);
  if (!result.marginals.empty()) add_marginals(input, *matching, result.marginals, report);
  if (arguments.has("--duals") && result.status == Status::exact) {
    control.time_limit -= inference.seconds();
    add_duals(Matching::certificate(input.problem(), control), report);
  }
  return report.print(arguments);
}

}  // namespace
}  // namespace match

void register_match(Registry& registry) {
  using enum Parameter::Kind;
  registry.add(Command{
      .name = "match",
      .summary = "Assign rows to columns at minimum total cost",
      .parameters = {{"COSTS", "a matrix as CSV or .npy; an empty cell or inf forbids its pair", required},
                     {"--maximize", "the numbers are scores; -inf forbids", flag},
                     {"--unmatched-cost", "the cost of each unmatched row and each unmatched column"},
                     {"--unmatched-row-cost", "the same, for rows only"},
                     {"--unmatched-column-cost", "the same, for columns only"},
                     {"--best", "list this many assignments, best first"},
                     {"--duals", "print the dual values that prove the optimum", flag},
                     {"--query", "map (the default), marginals or logz"},
                     {"--capacity", "the capacity of the columns: one integer, or a comma-separated list"},
                     {"--within-set", "the rows and columns are one set, whose members are paired", flag},
                     {"--list", "the CSV has lines of row, column and cost; other pairs are forbidden", flag},
                     {"--header", "yes or no, if the file is ambiguous"},
                     {"--row-names", "yes or no, if the file is ambiguous"},
                     {"--similar-names", "merge or keep, for names in a list such as Ann, ANN and Ann."},
                     cli::make_decimal_parameter(),
                     {"-o,--output", "write the pairs as CSV"}},
      .run = match::run_match});
}

}  // namespace factorloom
