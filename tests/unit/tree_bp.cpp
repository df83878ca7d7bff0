#include "factorloom/factorloom.hpp"
#include "factorloom/solvers/best_labelings.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

void check_equal_to_enumeration(const Model& model, const Result& result) {
  const Result expected = solve(model, "brute_force", {.task = Task::marginals});
  REQUIRE(result.status == Status::exact);
  CHECK(*result.log_z == doctest::Approx(*expected.log_z).epsilon(1e-12));
  for (std::size_t i = 0; i < expected.marginals.flat().size(); ++i)
    CHECK(result.marginals.flat()[i] == doctest::Approx(expected.marginals.flat()[i]).epsilon(1e-12));
}

}  // namespace

TEST_CASE("TreeBp: a prepared solver sees new values in merged parallel factors") {
  Model model;
  const GroupId chain = model.add(neighbours(model.add_block(3, 2)), potts(1));
  const FactorId reversed = model.add_table({1, 0}, {0, 2, 0.5, 1});
  const auto solver = builtin_solvers().solver("tree_bp");
  Prepared prepared = solver->prepare(model, {.task = Task::marginals});
  check_equal_to_enumeration(model, prepared.solve());
  model.set_table(reversed, {3, 0, infinity, 1});
  check_equal_to_enumeration(model, prepared.solve());
  model.set_potential(chain, Table({2, 2}, {0, 1, 4, 0.5}));
  check_equal_to_enumeration(model, prepared.solve());
}

TEST_CASE("TreeBp: a cycle is accepted exactly while one of its weights is zero") {
  Model model;
  model.set_unaries(model.add_block(3, 2), std::vector<double>{0, 1, 2, 0, 0, 0.5});
  const GroupId ring = model.add(listed(2, {0, 1, 1, 2, 2, 0}), potts(1), std::vector<double>{1, 2, 0});
  const auto solver = builtin_solvers().solver("tree_bp");
  Prepared prepared = solver->prepare(model, {.task = Task::marginals});
  check_equal_to_enumeration(model, prepared.solve());
  model.set_weights(ring, std::vector<double>{0, 2, -1});
  check_equal_to_enumeration(model, prepared.solve());
  model.set_weights(ring, std::vector<double>{1, 2, -1});
  CHECK_FAILS("closes a cycle", prepared.solve());
}

TEST_CASE("BestLabelings: returns the optimum for each label of variable 0") {
  Model model;
  const Block chain = model.add_block(3, 3);
  model.set_unaries(chain, std::vector<double>{0, 1, 2, 2, 0, 1, 3, 1, 0});
  model.add(neighbours(chain), potts(0.7));
  BestLabelings labelings(model);
  for (Label label = 0; label < 3; ++label) {
    const double expected = solve(model, "brute_force", {.evidence = {{0, label}}}).energy;
    CHECK(labelings.energies()[label] == doctest::Approx(expected));
    CHECK(model.energy(labelings.given(label)) == doctest::Approx(expected));
  }
}
