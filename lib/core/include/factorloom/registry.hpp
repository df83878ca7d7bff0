#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "factorloom/options.hpp"
#include "factorloom/solver.hpp"
#include "factorloom/solver_traits.hpp"

namespace factorloom {

class Registry;
namespace cli {
class Invocation;
}

struct SolverEntry {
  std::string name;
  std::string summary;
  /// `auto` plans solvers in descending precedence, and prefers the first of those that approximate.
  /// Zero keeps a solver out of `auto`. Built-in solvers lie between 10 and 100.
  int precedence = 0;
  /// True if the solver improves on `Query::start`, so that `auto` runs it after its first approximation.
  bool improves_labelings = false;
  std::function<std::unique_ptr<Solver>(OptionReader&, const Registry&)> make;
  SolverTraits traits{};
};

/// A `SolverEntry::make` for a solver that is constructed from `Options`, or from nothing.
template <class SolverType, class... Options>
std::unique_ptr<Solver> make_solver([[maybe_unused]] OptionReader& reader, const Registry& /*registry*/) {
  return std::make_unique<SolverType>(read_options<Options>(reader)...);
}

/// An argument of a command: "IMAGE" is positional, and "--weight" or "-o,--output" is named.
struct Parameter {
  enum class Kind : std::uint8_t { optional, required, repeated, flag };
  std::string names;
  std::string help;
  Kind kind = Kind::optional;
};

/// A subcommand of the host program.
struct Command {
  std::string name;
  std::string summary;
  std::vector<Parameter> parameters;
  /// Adds --solver, --time-limit, --memory-limit, --threads and --seed.
  bool runs_inference = true;
  /// Returns the exit status. An `Error` becomes a message and status 2.
  std::function<int(const cli::Invocation&)> run;
};

/// Solvers and commands by name. Registration is explicit: each plugin has a `register_NAME(Registry&)`.
class Registry {
 public:
  /// Both throw if the name is taken.
  void add(SolverEntry solver);
  void add(Command command);

  /// By descending precedence, then by name.
  const std::vector<SolverEntry>& solvers() const { return solvers_; }
  const std::vector<Command>& commands() const { return commands_; }

  /// Makes a solver from "name" or "name:key=value,...". The registry must outlive it.
  std::unique_ptr<Solver> solver(std::string_view specification) const;

  /// Loads a shared library that uses FACTORLOOM_PLUGIN. It stays loaded until the program ends.
  void load_plugin(const std::string& path);

 private:
  std::vector<SolverEntry> solvers_;
  std::vector<Command> commands_;
};

}  // namespace factorloom

/// Starts the definition of an outside plugin's entry point. The number in its name changes whenever
/// plugins must be compiled again.
#define FACTORLOOM_PLUGIN(registry)                                              \
  extern "C" __attribute__((visibility("default"))) void factorloom_register_v2( \
      factorloom::Registry& registry)
