#include "factorloom/cli/invocation.hpp"
#include "factorloom/io/json.hpp"

namespace factorloom::cli {

std::string format_json_string(std::string_view text) { return json::quote(text, json::Style::report); }
std::string format_json_number(double number) { return json::format_number(number, json::Style::report); }

Report::Report(const Result& result, std::string infeasibility_message)
    : status_(result.status), error_message_(std::move(infeasibility_message)) {
  if (status_ == Status::unknown) error_message_ = result.message;
  add("status", to_string(result.status));
  add("stopped_by", to_string(result.stopped_by));
  add("solver", result.solver);
  add("seconds", result.seconds);
  add("iterations", static_cast<double>(result.iterations));
  add("energy", result.energy);
  if (result.energy_is_filtered) add_json("energy_is_filtered", "true");
  add("lower_bound", result.lower_bound);
  add("log_z", result.log_z.value_or(NAN));
  add("log_z_lower", result.log_z_lower);
  add("log_z_upper", result.log_z_upper);

  say(fmt::format("status  {} ({}, stopped by: {}, {:.3g} s)", to_string(result.status), result.solver,
                  to_string(result.stopped_by), result.seconds));
  if (std::isfinite(result.energy)) {
    say(fmt::format("energy  {:.12g}{}", result.energy, result.energy_is_filtered ? " (filtered)" : ""));
  }
  const bool is_exact = result.status == Status::exact;
  if (!is_exact && std::isfinite(result.lower_bound)) {
    say(fmt::format("bound   {:.12g} (gap {:.4g})", result.lower_bound, result.gap()));
  }
  if (result.log_z && std::isfinite(*result.log_z)) say(fmt::format("ln Z    {:.12g}", *result.log_z));
  if (!is_exact && (std::isfinite(result.log_z_lower) || std::isfinite(result.log_z_upper))) {
    say(fmt::format("ln Z is between {:.12g} and {:.12g}", result.log_z_lower, result.log_z_upper));
  }
}

void Report::add_json(std::string_view key, std::string_view json) {
  if (!json_.empty()) json_ += ',';
  json_.append(format_json_string(key)).append(":").append(json);
}

void Report::add(std::string_view key, double number) { add_json(key, format_json_number(number)); }
void Report::add(std::string_view key, std::string_view text) { add_json(key, format_json_string(text)); }

void Report::add(std::string_view key, std::span<const Label> labels) {
  add_json(key, json::format_integers(labels, json::Style::report));
}

void Report::add(std::string_view key, std::span<const double> numbers) {
  add_json(key, json::format_numbers(numbers, json::Style::report));
}
void Report::add(std::string_view key, std::span<const std::string> texts) {
  add_json(key, json::format_strings(texts, json::Style::report));
}

void Report::add(std::string_view key, const LabelTable& table) {
  std::vector<std::string> rows;
  for (Variable v = 0; v < table.size(); ++v)
    rows.push_back(json::format_numbers(table[v], json::Style::report));
  add_json(key, json::format_list(rows, ","));
}

void Report::say(std::string_view line) { summary_.append(line).append("\n"); }

int Report::print(const Invocation& arguments) const {
  fmt::print("{}", arguments.json() ? json() : summary_);
  std::fflush(stdout);  // The report precedes any message on standard error.
  if (status_ == Status::infeasible) {
    fmt::print(stderr, "factorloom: infeasible: {}\n", error_message_);
    return 3;
  }
  if (status_ == Status::unknown) {
    fmt::print(
        stderr, "factorloom: {}\n",
        error_message_.empty() ? "no solution was found, and infeasibility was not proven" : error_message_);
    return 4;
  }
  return 0;
}

}  // namespace factorloom::cli
