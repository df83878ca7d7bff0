#include "factorloom/solvers/best_labelings.hpp"

#include "factorloom/solvers/tree_bp.hpp"
#include "passes.hpp"

namespace factorloom {

struct BestLabelings::State {
  State(const Model& model, Control limits)
      : control(std::move(limits)),
        run(model, query, control),
        forest(model),
        graph(model, forest.topology),
        passes(run, forest, graph, static_cast<double>(model.total_label_count())),
        energies(passes.compute_first_min_marginals()) {}

  Query query;
  Control control;
  Run run;
  Forest forest;
  FactorGraph graph;
  tree_bp::Passes passes;
  std::vector<double> energies;
};

BestLabelings::BestLabelings(const Model& model, const Control& control) {
  require(model.variable_count() > 0, "the model has no variables");
  if (const Verdict verdict = TreeBp().check(model, {}, control); verdict.fit != Fit::exact)
    throw Refusal(fmt::format("tree_bp cannot solve this problem: {}", verdict.reason));
  const ThreadLimit threads(control.threads);
  try {
    state_ = std::make_unique<State>(model, control);
  } catch (const Interrupted&) {
    throw Refusal("tree_bp was interrupted before its inward pass finished");
  }
}

BestLabelings::~BestLabelings() = default;

std::span<const double> BestLabelings::energies() const { return state_->energies; }

std::vector<Label> BestLabelings::given(Label label) {
  require(label >= 0 && label < std::ssize(energies()) && energies()[label] < infinity,
          "no allowed labeling gives variable 0 the label {}", label);
  return state_->passes.decode_given(label);
}

}  // namespace factorloom
