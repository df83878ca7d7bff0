#include "factorloom/solvers/graph_cut.hpp"

#include "factorloom/error.hpp"
#include "factorloom/flow/exactness.hpp"
#include "factorloom/registry.hpp"
#include "factorloom/solvers/qpbo.hpp"
#include "factorloom/toolkit/unaries.hpp"
#include "grid_cut.hpp"
#include "reduction.hpp"

namespace factorloom {
namespace cuts {
namespace {

constexpr std::string_view solver_name = "graph_cut";

// Uses integer capacities while they represent the costs exactly, and doubles otherwise.
class GridEngine {
 public:
  GridEngine(const Run& /*run*/, GridTerms grid) : grid_(std::move(grid)) {}

  Result solve(const Run& run) {
    const Array unaries = block_unaries(run.model(), grid_.view.block, run.query().evidence);
    if (!reals_) {
      if (auto result = solve_with(integers_, run, unaries, FlowStart::cold)) return *std::move(result);
      integers_.reset();
    }
    Result result = *solve_with(reals_, run, unaries, FlowStart::cold);
    if (is_numerically_reliable(run, result, grid_.max_influence)) return result;
    reals_.reset();
    return *solve_with(reals_, run, unaries, FlowStart::careful);
  }

 private:
  template <class Cut>
  std::optional<Result> solve_with(std::optional<Cut>& cut, const Run& run, const Array& unaries,
                                   FlowStart first_start) {
    const FlowStart start = cut ? FlowStart::warm : first_start;
    if (!cut) cut.emplace(grid_);
    const auto loaded = cut->load(unaries);
    if (loaded == Cut::LoadStatus::inexact) return {};
    if (loaded == Cut::LoadStatus::infeasible) return Result{.status = Status::infeasible};
    std::vector<Label> labels;
    const bool finished = cut->solve(start, make_interrupt_callback(run, solver_name), labels);
    return make_cut_result(run, finished, std::move(labels));
  }

  GridTerms grid_;
  std::optional<GridCut<std::int32_t>> integers_;
  std::optional<GridCut<double>> reals_;
};

// The factors of a model as a quadratic function that is submodular after flipping some nodes.
struct SubmodularProblem {
  BinaryChoice choice;
  Quadratic function;
  std::vector<std::uint8_t> flipped;

  SubmodularProblem(const Run& run, BinaryChoice variables, const Deadline& deadline = Deadline())
      : choice(std::move(variables)), function(choice.node_count) {
    add_factors(function, run, choice, Accept::submodular, deadline);
    Flips flips(function);
    if (flips.conflict && may_have_parallel_edges(run.model()) && function.merge_parallel_edges())
      flips = Flips(function);
    if (flips.conflict) {
      throw Refusal(describe_conflict(run, choice, *flips.conflict) +
                    " is not submodular, and no flipping of labels makes all factors submodular");
    }
    flipped = std::move(flips.flipped);
  }

  // Moves the edges of `function` into the result.
  SparseNetwork release_network() {
    for (auto& [ends, capacity] : function.edges) {
      if (((ends[0] & 1) ^ flipped[ends[0] / 2]) != 0) std::swap(capacity[0], capacity[1]);
      for (const int i : {0, 1}) {
        ends[i] /= 2;
        capacity[i] *= network_scale;
      }
    }
    return {function.node_count(), std::move(function.edges)};
  }
};

class SparseEngine {
 public:
  // `problem` is null if planning examined only a sample of the factors.
  SparseEngine(const Run& run, std::shared_ptr<SubmodularProblem> problem)
      : problem_(problem ? std::move(problem)
                         : std::make_shared<SubmodularProblem>(run, BinaryChoice(run.model()), run)),
        network_(problem_->release_network()) {}

  Result solve(const Run& run) {
    Result result = solve_from(run, std::exchange(start_, FlowStart::warm));
    if (!is_numerically_reliable(run, result, network_.rounding_scale() / network_scale)) {
      network_ = {};
      *problem_ = SubmodularProblem(run, BinaryChoice(run.model()));
      network_ = problem_->release_network();
      result = solve_from(run, FlowStart::careful);
    }
    apply_rounding_error(run, problem_->function.rounding_error, result);
    return result;
  }

 private:
  Result solve_from(const Run& run, FlowStart start) {
    const auto& [choice, factors, flipped] = *problem_;
    Quadratic linear{factors};
    add_unaries(linear, run.model(), choice, run.query().evidence);
    bool feasible = linear.constant < infinity;
    std::vector<double> supplies(linear.node_count());
    for (Index node = 0; node < linear.node_count(); ++node) {
      const Index sink_side = 2 * node + flipped[node];
      supplies[node] = network_scale * linear.costs[sink_side] - network_scale * linear.costs[sink_side ^ 1];
      feasible &= !std::isnan(supplies[node]);
    }
    if (!feasible || !network_.set_supplies(std::move(supplies))) return {.status = Status::infeasible};

    const bool finished = flow_.solve(network_, start, make_interrupt_callback(run, solver_name));
    std::vector<Label> labels(choice.literals.size());
    for (std::size_t v = 0; v < labels.size(); ++v) {
      const Literal literal = choice.literals[v];
      if (literal != never) labels[v] = (flow_.sides()[literal / 2] > 0 ? 1 : 0) ^ flipped[literal / 2];
    }
    return make_cut_result(run, finished, std::move(labels));
  }

  std::shared_ptr<SubmodularProblem> problem_;
  SparseNetwork network_;
  MaxFlow<SparseNetwork> flow_;
  FlowStart start_ = FlowStart::cold;
};

}  // namespace
}  // namespace cuts

Verdict GraphCut::plan(const Run& run) const {
  cuts::require_binary_map(run);
  const Model& model = run.model();
  const double variables = model.variable_count();
  if (const auto grid = cuts::find_grid_terms(model)) {
    return {
        .fit = Fit::exact,
        .reason = "a submodular binary grid is solved by one minimum cut",
        .memory = GridNetwork<double>::estimate_memory_bytes(model.variable_count(), grid->view.distances) +
                  20 * variables,
        .work = 60 * variables * static_cast<double>(grid->view.distances.size()),
        .engine = engine_with<cuts::GridEngine>(*grid),
        .reusable = true};
  }
  const double edges = cuts::estimate_edge_count(model);
  Verdict verdict{
      .fit = Fit::exact,
      .reason = "a submodular binary model is solved by one minimum cut",
      .memory = SparseNetwork::estimate_memory_bytes(variables, edges) + 48 * variables + 8 * edges,
      .work = 150 * (variables + edges),
      .reusable = true};
  if (verdict.memory > run.control().memory_budget()) return verdict;  // the framework rejects it
  std::shared_ptr<cuts::SubmodularProblem> problem;
  if (auto sample = cuts::sample_dense_variables(model)) {
    const cuts::SubmodularProblem restriction(run, *std::move(sample));  // throws at a counterexample
    verdict.work += 200 * edges;
  } else {
    problem = std::make_shared<cuts::SubmodularProblem>(run, cuts::BinaryChoice(model));
    apply_rounding_error(run, problem->function.rounding_error, verdict);
  }
  verdict.engine = engine_with<cuts::SparseEngine>(problem);
  return verdict;
}

}  // namespace factorloom
