// The conformance checks must detect solvers and factors with injected faults.
#include "factorloom/testing/kit.hpp"

#include "factorloom/factorloom.hpp"

using namespace factorloom;

namespace {

// Brute force, followed by `inject_fault` on its result.
struct FaultySolver final : Solver {
  using Fault = std::function<void(const Run&, Result&)>;
  Fault inject_fault;

  explicit FaultySolver(Fault fault) : inject_fault(std::move(fault)) {}
  std::string name() const override { return "faulty"; }
  Verdict plan(const Run& run) const override {
    Verdict verdict = builtin_solvers().solver("brute_force")->check(run);
    verdict.engine = [this](const Run& current) {
      Result result = factorloom::solve(current.model(), "brute_force", current.query());
      inject_fault(current, result);
      return result;
    };
    return verdict;
  }
};

bool is_detected(const std::function<void(Result&)>& fault) {
  const FaultySolver solver([&](const Run&, Result& result) { fault(result); });
  return !testing::check_solver(solver, testing::builtin_families().front()).failures.empty();
}

testing::Family get_grid_family() {
  const std::vector<testing::Family> families = testing::builtin_families();
  return *std::ranges::find(families, "grid of distances", &testing::Family::name);
}

using GroupWeights = std::vector<std::vector<double>>;

GroupWeights copy_weights(const Model& model) {
  GroupWeights weights;
  for (const Group& group : model.groups()) group.weights.read(0, weights.emplace_back(group.weights.size()));
  return weights;
}

// Solves with a copy of the weights. With `is_cached` the copy is a layout, which outlives value changes.
FaultySolver make_weight_copying_solver(bool is_cached) {
  return FaultySolver([=](const Run& run, Result& result) {
    const auto copy = [&] { return copy_weights(run.model()); };
    const GroupWeights weights = is_cached ? *run.get_layout<GroupWeights>(copy) : copy();
    Model model = run.model();
    for (std::size_t g = 0; g < weights.size(); ++g) {
      if (!weights[g].empty()) model.set_weights(model.groups()[g].id, weights[g]);
    }
    result = solve(model, "brute_force", run.query());
  });
}

// Returns the all-zero labeling unless the optimum is better by more than a tolerance.
FaultySolver make_tolerant_solver(bool is_absolute) {
  return FaultySolver([=](const Run& run, Result& result) {
    if (!result.has_answer()) return;
    const std::vector<Label> zeros(result.labels.size());
    const double tolerance = 0.3 * (is_absolute ? 1 : run.scale().unit);
    if (run.energy(zeros) - result.energy > tolerance) return;
    result = {.status = Status::approximate, .labels = zeros, .energy = run.energy(zeros)};
  });
}

// Offers the operations of a linear distance, with the energy of one truncated at `truncation`.
template <class Capability>
struct Mismatched : Offering<Capability> {
  Distance operations = linear(1);
  Distance truncated;

  explicit Mismatched(double truncation) : truncated(linear(1, truncation)) {}
  std::string name() const override { return "mismatched"; }
  double energy(Index factor, Labels labels) const override { return truncated.energy(factor, labels); }
};
struct WithMin final : Mismatched<MinMessages> {
  using Mismatched::Mismatched;
  void min_messages(const Tile& tile) const override { operations.min_messages(tile); }
};
struct WithSum final : Mismatched<SumMessages> {
  using Mismatched::Mismatched;
  void sum_messages(const Tile& tile) const override { operations.sum_messages(tile); }
};

}  // namespace

TEST_CASE("check_solver: detects wrong labels, marginals, bounds and statuses") {
  CHECK(!is_detected([](Result&) {}));
  CHECK(is_detected([](Result& result) { std::ranges::fill(result.labels, 0); }));
  CHECK(is_detected([](Result& result) { result.log_z = result.log_z.value_or(0) + 1e-4; }));
  CHECK(is_detected([](Result& result) { std::ranges::reverse(result.marginals.flat()); }));
  CHECK(is_detected([](Result& result) { result = {.status = Status::infeasible}; }));
  CHECK(is_detected([](Result& result) {
    result.status = Status::approximate;
    result.log_z_upper = result.log_z.value_or(0) - 0.1;
  }));
}

TEST_CASE("check_solver: detects a solver that keeps stale weights") {
  CHECK(testing::check_solver(make_weight_copying_solver(false), get_grid_family()).failures.empty());
  const auto failures = testing::check_solver(make_weight_copying_solver(true), get_grid_family()).failures;
  CHECK(!failures.empty());
  for (const std::string& failure : failures)
    CHECK((failure.contains("set_weights") || failure.contains("borrowed array")));
}

TEST_CASE("check_invariance: detects an absolute tolerance, and accepts a relative one") {
  CHECK(testing::check_invariance(make_tolerant_solver(false), get_grid_family()).empty());
  CHECK(!testing::check_invariance(make_tolerant_solver(true), get_grid_family()).empty());
}

TEST_CASE("check_factor: detects messages that do not match the energy") {
  CHECK(testing::check_factor(WithMin(infinity), {5, 5}).empty());
  CHECK(testing::check_factor(WithSum(infinity), {5, 5}).empty());
  CHECK(!testing::check_factor(WithMin(3), {5, 5}).empty());
  CHECK(!testing::check_factor(WithSum(3), {5, 5}).empty());
}
