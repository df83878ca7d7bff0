#include "commands.hpp"
#include "factorloom/error.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/io/json.hpp"
#include "factorloom/text.hpp"
#include "interrupt.hpp"
#include "plot.hpp"
#include "problem.hpp"

namespace factorloom::cli {
namespace {

constexpr double default_time_limit = 10;

// A point within 1% of the previous point's time replaces it, which bounds the size of the plot.
void append_step(Steps& steps, double seconds, double value) {
  if (!std::isfinite(value)) return;
  if (steps.size() > 1 && seconds < 1.01 * steps[steps.size() - 2].first) steps.pop_back();
  steps.emplace_back(seconds, value);
}

Result run_and_trace(const Solver& solver, const Problem& problem, Control control, Curve& curve) {
  const bool is_sum_product = get_semiring(problem.query.task) == Semiring::sum;
  double energy = infinity;
  double bound = -infinity;
  control.progress = [&](const Progress& progress) {
    if (is_sum_product) return;
    if (progress.energy < problem.upper_bound) energy = std::min(energy, progress.energy);
    append_step(curve.objective, progress.seconds, energy);
    append_step(curve.lower_bound, progress.seconds, bound = std::max(bound, progress.lower_bound));
  };
  Result result = below_upper_bound(solver.solve(problem.model, problem.query, control), problem.query.task,
                                    problem.upper_bound);
  append_step(curve.objective, result.seconds, is_sum_product ? result.log_z.value_or(NAN) : result.energy);
  append_step(curve.lower_bound, result.seconds, is_sum_product ? result.log_z_lower : result.lower_bound);
  if (is_sum_product) append_step(curve.upper_bound, result.seconds, result.log_z_upper);
  return result;
}

std::string format_last_value(const Steps& steps) {
  return steps.empty() ? "" : fmt::format("{:.10g}", steps.back().second);
}

// Prints a row for each solver unless --json is given, and returns the same as a JSON object.
std::string compare_on_model(const Invocation& arguments, const std::string& path,
                             const std::vector<std::string>& names, Panel& panel) {
  const Problem problem(arguments, path);
  Control control = arguments.control();
  if (!arguments.has("--time-limit")) control.time_limit = default_time_limit;
  const bool is_sum_product = get_semiring(problem.query.task) == Semiring::sum;
  panel = {.title = path, .quantity = is_sum_product ? "ln Z" : "energy"};
  const auto print_row = [&](const auto&... cells) {
    if (arguments.json()) return;
    fmt::print("{}\n", trim(fmt::format("{:<20}{:<13}{:<12}{:>9}{:>18}{:>18}{:>18}", cells...)));
    std::fflush(stdout);
  };
  if (!arguments.json()) fmt::print("{}\n", path);
  print_row("solver", "status", "stopped by", "seconds", panel.quantity, "lower bound",
            is_sum_product ? "upper bound" : "");
  std::vector<std::string> runs;
  for (const std::string& name : names) {
    if (CancelOnInterrupt::cancelled) break;
    Curve curve{.name = name};
    try {
      Result result = run_and_trace(*arguments.registry().solver(name), problem, control, curve);
      result.solver = name;
      runs.push_back(Report(result).json());
      print_row(name, to_string(result.status), to_string(result.stopped_by),
                fmt::format("{:.3g}", result.seconds), format_last_value(curve.objective),
                format_last_value(curve.lower_bound), format_last_value(curve.upper_bound));
      if (!result.message.empty() && result.status == Status::unknown)
        fmt::print(stderr, "factorloom: {}: {}\n", name, result.message);
      panel.curves.push_back(std::move(curve));
    } catch (const Refusal& rejection) {
      if (arguments.has("--solver")) fmt::print(stderr, "{}\n", rejection.what());
    }
  }
  return json::Object(json::Style::report)
      .add_string("model", path)
      .add_json("runs", json::format_list(runs, ","))
      .finish();
}

int run_compare(const Invocation& arguments) {
  require(arguments.has("MODEL"), "compare needs a model file");
  const std::string output = arguments.text("--output", "compare.svg");
  require_writable(output);
  const std::vector<std::string> names = get_solver_names(arguments);
  for (const std::string& name : arguments.texts("--solver"))
    arguments.registry().solver(name);  // Validates it.
  // Validate every file first, so that an invalid one does not discard the results of earlier ones.
  for (const std::string& path : arguments.texts("MODEL").subspan(1))
    static_cast<void>(Problem(arguments, path));

  std::vector<Panel> panels;
  std::vector<std::string> objects;
  const CancelOnInterrupt interrupt_handler;
  for (const std::string& path : arguments.texts("MODEL")) {
    if (!CancelOnInterrupt::cancelled)
      objects.push_back(compare_on_model(arguments, path, names, panels.emplace_back()));
  }
  write_file(output, format_svg_plot(panels));
  fmt::print("{}\n", arguments.json() ? json::format_list(objects, ",") : fmt::format("plot    {}", output));
  return 0;
}

}  // namespace

Command make_compare_command() {
  Command command{"compare", "Run every applicable solver, and plot the results against time",
                  Problem::get_parameters(), true, run_compare};
  command.parameters.front().kind = Parameter::Kind::repeated;
  command.parameters.push_back(
      {"--solver", "A solver to run; may be repeated (default: all)", Parameter::Kind::repeated});
  command.parameters.push_back({"--time-limit", "Seconds for each solver (default 10)"});
  command.parameters.push_back({"-o,--output", "The SVG plot against time (default compare.svg)"});
  return command;
}

}  // namespace factorloom::cli
