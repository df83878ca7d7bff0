#include "network_solver.hpp"

#include <algorithm>

#include "component_solver.hpp"
#include "factorloom/kernels/parallel.hpp"

namespace factorloom::search::bnb {

NetworkSolver::NetworkSolver(PresolveResult presolved, SearchResources resources, WorkCounter& counter)
    : postsolve_(std::move(presolved.postsolve)), constant_(presolved.network.constant) {
  if (constant_ == infinity) return;
  CostFunctionNetwork& network = presolved.network;
  network.constant = 0;
  variables_ = find_components(network);
  const double memory_per_byte = resources.memory / network.estimate_memory_bytes();
  for (const std::vector<int>& variables : variables_) {
    std::vector<Label> hint;
    for (const int v : variables) hint.push_back(presolved.hint[v]);
    CostFunctionNetwork component =
        variables_.size() == 1 ? std::exchange(network, {}) : extract_subnetwork(network, variables, {});
    resources.memory = memory_per_byte * component.estimate_memory_bytes();
    components_.push_back(
        std::make_unique<ComponentSolver>(std::move(component), std::move(hint), resources, counter));
    open_.push_back(components_.back().get());
  }
}

NetworkSolver::~NetworkSolver() = default;

void NetworkSolver::advance(double work, OptimalityTolerance tolerance, WorkCounter& counter) {
  const Index count = std::ssize(open_);
  std::vector<WorkCounter> counters(count, WorkCounter(counter.context()));
  parallel_for(count, work < min_parallel_work ? count : 1, [&](Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      throw_if_interrupted(counter.context());
      open_[i]->advance(work / static_cast<double>(count),
                        tolerance.divide_among(static_cast<double>(components_.size())), counters[i]);
    }
  });
  std::erase_if(open_, [](const ComponentSolver* component) { return component->is_closed(); });
  for (const WorkCounter& task_counter : counters) counter.add_work(task_counter.work_done());
}

double NetworkSolver::energy() const {
  double sum = 0;
  for (const auto& component : components_) sum += component->energy();
  return constant_ + sum;
}

double NetworkSolver::bound() const {
  double sum = 0;
  for (const auto& component : components_) sum += component->bound();
  return constant_ + sum;
}

std::vector<Label> NetworkSolver::labels() const {
  std::vector<Label> joined(postsolve_.size());
  for (std::size_t p = 0; p < components_.size(); ++p) {
    for (Index i = 0; const Label label : components_[p]->labels()) joined[variables_[p][i++]] = label;
  }
  return postsolve_.expand(joined);
}

double NetworkSolver::elimination_work() const {
  double sum = 0;
  for (const ComponentSolver* component : open_) sum += component->elimination_work();
  return sum;
}

}  // namespace factorloom::search::bnb
