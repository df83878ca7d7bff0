#include "factorloom/error.hpp"
#include "factorloom/testing/conformance.hpp"
#include "model_variants.hpp"

namespace factorloom::testing {
namespace {

std::optional<Result> solve_if_supported(const Solver& solver, const Model& model) {
  try {
    return solver.solve(model);
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

// Both variants have a constant term and explicit weights, so that only their values differ.
Model make_variant(const Model& model, double multiplier, double constant) {
  Model variant = rebuild_model(rebuild_model(model, 2), multiplier / 2);
  variant.add_constant(multiplier * constant);
  return variant;
}

}  // namespace

std::vector<std::string> check_invariance(const Solver& solver, const Family& family, Index seeds,
                                          Index first_seed) {
  std::vector<std::string> failures;
  for (Index seed = first_seed; seed < first_seed + seeds; ++seed) {
    Random random(seed, 102);
    const Model model = family.make(random);
    const Query query;
    const Control control;
    const double unit = std::exp2(std::ilogb(Run(model, query, control).scale().unit));
    // Far from 1, one of the two models would be normalized, and the shift of its terms could break ties.
    if (unit < 0x1p-3 || unit > 0x1p3) continue;
    const bool is_shifted = random.chance(0.3);
    const double multiplier = is_shifted ? 1 : std::array{0x1p-7, 0x1p-2, 0x1p9, 0x1p20}[random.below(4)];
    const double constant = is_shifted ? (random.chance(0.5) ? 1024 : -1024) * unit : 0;
    const std::optional<Result> expected = solve_if_supported(solver, make_variant(model, 1, 0));
    const std::optional<Result> actual =
        solve_if_supported(solver, make_variant(model, multiplier, constant));
    const auto describe = [&](const std::optional<Result>& result) {
      if (!result) return std::string("a rejection");
      return fmt::format("{} at energy {}", to_string(result->status),
                         result->has_answer() ? model.energy(result->labels) : infinity);
    };
    // A constant changes the rounding of energies, which may select another labeling of the same energy.
    const auto has_equal_labeling = [&] {
      if (!is_shifted || !actual->has_answer()) return actual->labels == expected->labels;
      const double energy = model.energy(expected->labels);
      return std::abs(model.energy(actual->labels) - energy) <= 1e-9 * (unit + std::abs(energy));
    };
    if (expected && actual ? actual->status == expected->status && has_equal_labeling()
                           : !expected && !actual)
      continue;
    failures.push_back(fmt::format(
        "{} on '{}', seed {}: {:g} * (energy + {:g}) gives {}; expected the labeling and status of the "
        "original, {}",
        solver.name(), family.name, seed, multiplier, constant, describe(actual), describe(expected)));
  }
  return failures;
}

}  // namespace factorloom::testing
