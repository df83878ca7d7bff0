#include "factorloom/solvers/auto.hpp"

#include "selector.hpp"

namespace factorloom {

void AutoOptions::read(OptionReader& reader) {
  reader.read("exact_seconds", exact_seconds,
              "without a time limit, the maximum estimated seconds of an exact solver",
              OptionRange::at_least(0));
}

Auto::Auto(const Registry& registry, const AutoOptions& options)
    : registry_(registry), options_(validate_options(options)) {}

Verdict Auto::plan(const Run& run) const { return portfolio::select_solvers(registry_, options_, run); }

void register_auto(Registry& registry) {
  registry.add({.name = "auto",
                .summary = "exact where that fits the limits, and otherwise the best approximation",
                .make = [](OptionReader& reader, const Registry& solvers) {
                  return std::make_unique<Auto>(solvers, read_options<AutoOptions>(reader));
                }});
}

}  // namespace factorloom
