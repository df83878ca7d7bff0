// The host program's API for commands. A typical command has these steps:
//
//   // Read the inputs.
//   const cli::Inference inference(arguments);
//   // Build the model.
//   const Result result = inference.solve(model);
//   // Write the output files.
//   return cli::Report(result).print(arguments);
#pragma once

#include <map>

#include "factorloom/registry.hpp"

namespace factorloom {
enum class DecimalMark : std::uint8_t;
}

namespace factorloom::cli {

/// The arguments of one run of a command. A parameter's key is its last name: "IMAGE", or "--output" for
/// "-o,--output". Values that do not parse throw an `Error` that names the parameter.
class Invocation {
 public:
  using Arguments = std::map<std::string, std::vector<std::string>, std::less<>>;
  Invocation(const Registry& registry, Arguments arguments)
      : registry_(registry), arguments_(std::move(arguments)) {}

  const Registry& registry() const { return registry_; }
  bool json() const { return has("--json"); }

  bool has(std::string_view name) const { return arguments_.contains(name); }
  /// Returns every value of a repeated parameter.
  std::span<const std::string> texts(std::string_view name) const;
  std::string text(std::string_view name, std::string_view fallback = "") const;
  /// Rejects NaN.
  double number(std::string_view name, double fallback = 0) const;
  Index integer(std::string_view name, Index fallback = 0) const;
  /// Parses exactly `fallback.size()` comma-separated numbers.
  std::vector<double> numbers(std::string_view name, std::vector<double> fallback) const;
  /// Returns the index of the argument in `values`, ignoring case, or 0 if it is not given.
  Index choice(std::string_view name, std::initializer_list<std::string_view> values) const;

  /// Reads --time-limit, --memory-limit, --threads and --seed. Long runs print progress on standard error,
  /// and SIGINT cancels while an `Inference` is solving.
  Control control() const;

 private:
  const Registry& registry_;
  Arguments arguments_;
};

/// These return the --decimal option of commands that read CSV, and its value.
Parameter make_decimal_parameter();
DecimalMark decimal_mark(const Invocation& arguments);

/// Construct this once the inputs are in memory: it starts the clock of the time limit and of
/// `Result::seconds`, and applies --threads to model building too.
class Inference {
 public:
  explicit Inference(const Invocation& arguments);

  /// Runs the solver that --solver names, or else `default_solver`, for the remaining time.
  Result solve(const Model& model, const Query& query = {}, std::string_view default_solver = "auto") const;
  /// Runs a solver that the command has constructed.
  Result solve(const Solver& solver, const Model& model, const Query& query) const;
  double seconds() const;

 private:
  const Invocation& arguments_;
  std::shared_ptr<void> thread_limit_;
  double start_ = get_monotonic_seconds();
};

/// A command's standard output: one JSON object with --json, and otherwise a text summary.
class Report {
 public:
  /// Starts with the status, solver, seconds, and whichever of the energy, bound and log Z are known.
  /// `print` writes `infeasibility_message` to standard error if the status is `infeasible`, and
  /// `Result::message` if it is `unknown`.
  explicit Report(const Result& result, std::string infeasibility_message = "every labeling is forbidden");

  /// These add a key to the JSON object. Numbers that are not finite become null.
  void add(std::string_view key, double number);
  void add(std::string_view key, std::string_view text);
  void add(std::string_view key, std::span<const Label> labels);
  void add(std::string_view key, std::span<const double> numbers);
  void add(std::string_view key, std::span<const std::string> texts);
  void add(std::string_view key, const LabelTable& table);
  void add_json(std::string_view key, std::string_view json);
  /// Adds a line to the summary.
  void say(std::string_view line);

  std::string json() const { return "{" + json_ + "}\n"; }
  /// Prints the report and returns the exit status: 0 for a solution, 3 for infeasible and 4 for unknown.
  int print(const Invocation& arguments) const;

 private:
  Status status_;
  std::string error_message_;
  std::string json_;
  std::string summary_;
};

/// These return one JSON value. Invalid UTF-8 is replaced, and a non-finite number becomes null.
std::string format_json_string(std::string_view text);
std::string format_json_number(double number);

}  // namespace factorloom::cli
