// Every registered solver against every model family and task. The environment can change that:
// FACTORLOOM_SOLVER      solvers with their options, separated by spaces
// FACTORLOOM_FAMILY      the name of one family
// FACTORLOOM_SEEDS       the number of models per family
// FACTORLOOM_FIRST_SEED  the seed of the first model
#include <cstdlib>

#include "factorloom/factorloom.hpp"
#include "factorloom/testing/kit.hpp"
#include "factorloom/text.hpp"

using namespace factorloom;

namespace {

std::string_view get_setting(const char* name, std::string_view fallback = "") {
  const char* value = std::getenv(name);
  return value != nullptr ? value : fallback;
}

Index get_seed_count() { return parse_integer(get_setting("FACTORLOOM_SEEDS", "20")).value(); }
Index get_first_seed() { return parse_integer(get_setting("FACTORLOOM_FIRST_SEED", "0")).value(); }

std::vector<std::unique_ptr<Solver>> make_selected_solvers() {
  std::vector<std::string_view> names;
  for (const SolverEntry& entry : builtin_solvers().solvers()) names.emplace_back(entry.name);
  if (const auto selected = get_setting("FACTORLOOM_SOLVER"); !selected.empty()) names = split(selected, ' ');
  std::vector<std::unique_ptr<Solver>> solvers;
  for (const std::string_view name : names) solvers.push_back(builtin_solvers().solver(name));
  return solvers;
}

std::vector<testing::Family> get_selected_families() {
  std::vector<testing::Family> families = testing::builtin_families();
  if (const auto selected = get_setting("FACTORLOOM_FAMILY"); !selected.empty())
    std::erase_if(families, [&](const testing::Family& family) { return family.name != selected; });
  return families;
}

}  // namespace

TEST_CASE("Solvers: conform on every family, and each solves some queries") {
  const auto solvers = make_selected_solvers();
  const std::vector<Index> solved_counts =
      testing::test_solvers(solvers, get_selected_families(), get_seed_count(), get_first_seed());
  for (std::size_t s = 0; s < solvers.size(); ++s) {
    CAPTURE(solvers[s]->name());
    CHECK(solved_counts[s] > 0);
  }
}

TEST_CASE("Solvers: MAP is invariant under scaling and shifting") {
  for (const auto& solver : make_selected_solvers()) {
    // Its labeling maximizes the marginals at temperature 1, which depend on the scale by definition.
    if (solver->name() == "mean_field") continue;
    for (const testing::Family& family : get_selected_families())
      testing::check_no_failures(
          testing::check_invariance(*solver, family, get_seed_count(), get_first_seed()));
  }
}
