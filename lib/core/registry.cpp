#include "factorloom/registry.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "factorloom/error.hpp"
#include "factorloom/text.hpp"

namespace factorloom {

void Registry::add(SolverEntry solver) {
  require(std::ranges::count(solvers_, solver.name, &SolverEntry::name) == 0,
          "there is already a solver called {}", solver.name);
  require(solver.make != nullptr, "solver {} has no function to make it", solver.name);
  const auto later = std::ranges::find_if(solvers_, [&](const SolverEntry& other) {
    return other.precedence != solver.precedence ? other.precedence < solver.precedence
                                                 : other.name > solver.name;
  });
  solvers_.insert(later, std::move(solver));
}

void Registry::add(Command command) {
  require(std::ranges::count(commands_, command.name, &Command::name) == 0,
          "there is already a command called {}", command.name);
  commands_.push_back(std::move(command));
}

std::unique_ptr<Solver> Registry::solver(std::string_view specification) const {
  const std::size_t colon = std::min(specification.find(':'), specification.size());
  const std::string_view name = trim(specification.substr(0, colon));
  std::vector<std::string_view> names;
  for (const SolverEntry& entry : solvers_) {
    names.push_back(entry.name);
    if (!equal_ignoring_case(entry.name, name)) continue;
    OptionReader options(specification.substr(std::min(colon + 1, specification.size())));
    auto solver = entry.make(options, *this);
    options.reject_unknown(entry.name);
    return solver;
  }
  fail("unknown solver '{}'; there are {}", name, fmt::join(names, ", "));
}

void Registry::load_plugin(const std::string& path) {
  // Never closed: solvers, potentials and exceptions made by its code can outlive any owner here.
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail("cannot load the plugin {}: {}", path, dlerror());
  void* entry = dlsym(library, "factorloom_register_v2");
  require(entry != nullptr, "{} is not a plugin for this version: it lacks factorloom_register_v2", path);
  reinterpret_cast<void (*)(Registry&)>(entry)(*this);
}

}  // namespace factorloom
