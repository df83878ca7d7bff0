#include "factorloom/cli/invocation.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/io/csv.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/text.hpp"
#include "interrupt.hpp"

namespace factorloom::cli {
namespace {

// Parses a size such as "512M", "1.5 GB" or "64MiB"; the units are powers of 1024.
double parse_size(std::string_view text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789.eE+"), text.size());
  const auto number = parse_number(text.substr(0, digits));
  std::string unit = lower_case(trim(text.substr(digits)));
  if (unit.ends_with('b')) unit.pop_back();
  if (unit.size() == 2 && unit.ends_with('i')) unit.pop_back();
  const std::size_t power = unit.empty() ? 0 : std::string_view(" kmgt").find(unit);
  require(number && *number > 0 && unit.size() <= 1 && power != std::string_view::npos,
          "--memory-limit needs a size such as 512M or 4G, not '{}'", text);
  return std::ldexp(*number, static_cast<int>(10 * power));
}

// Prints one line every two seconds, so that short runs print nothing.
std::function<void(const Progress&)> make_progress_printer() {
  return [next_print_time = std::make_shared<double>(2)](const Progress& progress) {
    if (progress.seconds < *next_print_time) return;
    *next_print_time = progress.seconds + 2;
    std::string line = fmt::format("{:6.1f} s  {}", progress.seconds, progress.solver);
    if (progress.fraction_done > 0) line += fmt::format("  {:.0f}%", 100 * progress.fraction_done);
    if (progress.iteration > 0) line += fmt::format("  iteration {}", progress.iteration);
    if (progress.energy < infinity) line += fmt::format("  energy {:.10g}", progress.energy);
    if (progress.lower_bound > -infinity) line += fmt::format("  bound {:.10g}", progress.lower_bound);
    if (progress.residual < infinity) line += fmt::format("  residual {:.2g}", progress.residual);
    fmt::print(stderr, "{}\n", line);
  };
}

}  // namespace

std::span<const std::string> Invocation::texts(std::string_view name) const {
  const auto found = arguments_.find(name);
  return found == arguments_.end() ? std::span<const std::string>() : found->second;
}

std::string Invocation::text(std::string_view name, std::string_view fallback) const {
  return has(name) ? texts(name).back() : std::string(fallback);
}

double Invocation::number(std::string_view name, double fallback) const {
  return numbers(name, {fallback})[0];
}

Index Invocation::integer(std::string_view name, Index fallback) const {
  if (!has(name)) return fallback;
  const auto value = parse_integer(trim(text(name)));
  require(value.has_value(), "{} needs an integer, not '{}'", name, text(name));
  return *value;
}

Index Invocation::choice(std::string_view name, std::initializer_list<std::string_view> values) const {
  const std::string argument = text(name, *values.begin());
  std::string choices;
  for (const std::string_view& value : values) {
    if (equal_ignoring_case(value, trim(argument))) return &value - values.begin();
    choices.append(choices.empty() ? "" : &value + 1 == values.end() ? " or " : ", ").append(value);
  }
  fail("{} must be {}, not '{}'", name, choices, argument);
}

std::vector<double> Invocation::numbers(std::string_view name, std::vector<double> fallback) const {
  if (!has(name)) return fallback;
  const std::string argument = text(name);
  std::vector<double> values;
  for (const std::string_view item : split(argument, ',')) values.push_back(parse_number(item).value_or(NAN));
  if (values.size() != fallback.size() ||
      std::ranges::any_of(values, [](double x) { return std::isnan(x); })) {
    fail("{} needs {}, not '{}'", name,
         fallback.size() == 1 ? "a number" : fmt::format("{} numbers separated by commas", fallback.size()),
         argument);
  }
  return values;
}

Control Invocation::control() const {
  constexpr Index max_threads = 4096;
  const Index threads = integer("--threads", 1);
  require(threads >= 1 && threads <= max_threads, "--threads must be from 1 to {}, not {}", max_threads,
          threads);
  const double time_limit = number("--time-limit", infinity);
  require(time_limit >= 0, "--time-limit must be non-negative, not {}", time_limit);
  return {.time_limit = time_limit,
          .memory_limit = has("--memory-limit") ? parse_size(text("--memory-limit")) : 0,
          .threads = has("--threads") ? static_cast<int>(threads) : 0,
          .seed = static_cast<std::uint64_t>(integer("--seed")),
          .progress = make_progress_printer(),
          .cancel = &CancelOnInterrupt::cancelled};
}

Parameter make_decimal_parameter() {
  return {"--decimal", "The decimal mark: point or comma (default: detected)"};
}

DecimalMark decimal_mark(const Invocation& arguments) {
  if (!arguments.has("--decimal")) return DecimalMark::unknown;
  return arguments.choice("--decimal", {"point", "comma"}) == 0 ? DecimalMark::point : DecimalMark::comma;
}

Inference::Inference(const Invocation& arguments)
    : arguments_(arguments), thread_limit_(std::make_shared<ThreadLimit>(arguments.control().threads)) {}

double Inference::seconds() const { return get_monotonic_seconds() - start_; }

Result Inference::solve(const Model& model, const Query& query, std::string_view default_solver) const {
  return solve(*arguments_.registry().solver(arguments_.text("--solver", default_solver)), model, query);
}

Result Inference::solve(const Solver& solver, const Model& model, const Query& query) const {
  Control control = arguments_.control();
  control.time_limit = std::max(0.0, control.time_limit - seconds());
  const CancelOnInterrupt interrupt_handler;
  Result result = solver.solve(model, query, control);
  result.seconds = seconds();
  return result;
}

}  // namespace factorloom::cli
