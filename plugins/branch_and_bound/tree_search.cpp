#include "tree_search.hpp"

#include <algorithm>
#include <numeric>

namespace factorloom::search::bnb {
namespace {

// Beyond this, more open nodes cost more in cache misses than they gain for the bound.
constexpr double max_best_first_bytes = 32 << 20;
constexpr Index dead_ends_per_dive = 4;
constexpr double max_fraction_to_presolve = 0.6;

void submit_from_stage(const Stage& stage, std::vector<Label> labels, TimeSlice& time_slice) {
  time_slice.counter.add_work(2.0 * static_cast<double>(stage.network.scopes.size()));
  if (stage.network.energy(labels) >= time_slice.cutoff()) return;
  for (const Stage* at = &stage; at->parent; at = at->parent.get()) labels = at->postsolve.expand(labels);
  time_slice.submit(labels);
}

}  // namespace

Stage::Stage(CostFunctionNetwork root, WorkCounter& counter)
    : network(std::move(root)),
      regions(network, counter),
      root_variables(network.size()),
      root_labels(network.total_label_count()) {
  std::iota(root_variables.begin(), root_variables.end(), 0);
  std::iota(root_labels.begin(), root_labels.end(), 0);
}

Stage::Stage(std::shared_ptr<const Stage> from, PresolveResult presolved, WorkCounter& counter)
    : Stage(std::move(presolved.network), counter) {
  parent = std::move(from);
  postsolve = std::move(presolved.postsolve);
  for (int v = 0; v < network.size(); ++v) {
    const int old = postsolve.old_variable(v);
    root_variables[v] = parent->root_variables[old];
    for (Label l = 0; l < network.label_counts[v]; ++l) {
      root_labels[network.label_offsets[v] + l] =
          parent->root_labels[parent->network.label_offsets[old] + postsolve.old_label(v, l)];
    }
  }
}

double Stage::estimate_memory_bytes() const {
  return 600 + network.estimate_memory_bytes() + regions.bytes + postsolve.estimate_memory_bytes() +
         4.0 * (network.size() + network.total_label_count());
}

TreeSearch::TreeSearch(std::shared_ptr<const Stage> root, const Dual& start, double memory,
                       BranchingHeuristic branching)
    : root_(std::move(root)), start_(start), memory_(memory), branching_(std::move(branching)) {}

double TreeSearch::bound() const {
  double minimum = std::min(current_bound_, heap_.empty() ? infinity : heap_.front().subproblem.bound);
  for (const Node& node : stack_) minimum = std::min(minimum, node.subproblem.bound);
  return minimum;
}

double TreeSearch::estimate_node_bytes(const Node& node) {
  return static_cast<double>(2 * sizeof(Node) + 8 * node.dual.costs.size() + node.dual.retired.size() +
                             4 * node.subproblem.removed.size());
}

void TreeSearch::push(Node node) {
  bytes_ += estimate_node_bytes(node);
  stack_.push_back(std::move(node));
}

// Pops the stack, or else the best node of the heap.
TreeSearch::Node TreeSearch::pop() {
  if (stack_.empty()) std::ranges::pop_heap(heap_, is_later);
  std::vector<Node>& from = stack_.empty() ? heap_ : stack_;
  Node node = std::move(from.back());
  from.pop_back();
  bytes_ -= estimate_node_bytes(node);
  return node;
}

void TreeSearch::make_independent(Node& node) {
  node.subproblem.removed.insert(node.subproblem.removed.begin(), path_.begin(),
                                 path_.begin() + node.inherited);
  bytes_ += 4.0 * static_cast<double>(std::exchange(node.inherited, 0));
}

void TreeSearch::add(Subproblem subproblem) { push({.subproblem = std::move(subproblem)}); }

Subproblem TreeSearch::release_subproblem() {
  if (!heap_.empty()) std::ranges::pop_heap(heap_, is_later);
  std::vector<Node>& from = heap_.empty() ? stack_ : heap_;
  const auto position = heap_.empty() ? from.begin() : from.end() - 1;
  make_independent(*position);
  bytes_ -= estimate_node_bytes(*position);
  Subproblem released = std::move(position->subproblem);
  from.erase(position);
  return released;
}

// Ends a dive, if its open nodes can be kept.
void TreeSearch::choose_next() {
  if (++dead_ends_ % dead_ends_per_dive != 0 || bytes_ > std::min(memory_ / 4, max_best_first_bytes)) return;
  for (Node& node : stack_) {
    make_independent(node);
    heap_.push_back(std::move(node));
    std::ranges::push_heap(heap_, is_later);
  }
  stack_.clear();
}

void TreeSearch::resume(Node& node) {
  path_.resize(node.inherited);
  path_.insert(path_.end(), node.subproblem.removed.begin(), node.subproblem.removed.end());
  if (node.stage) return;
  node.stage = root_;
  node.dual = start_;
  for (const int label : path_) node.dual.costs[label] = infinity;
}

void TreeSearch::advance(TimeSlice& time_slice) {
  while (open_count() > 0 && !time_slice.is_over()) {
    Node node = pop();
    if (node.subproblem.bound >= time_slice.cutoff()) continue;
    current_bound_ = node.subproblem.bound;
    resume(node);
    if (!expand(node, time_slice)) choose_next();
    current_bound_ = infinity;
  }
}

// Returns false at a dead end.
bool TreeSearch::expand(Node& node, TimeSlice& time_slice) {
  const double before = node.dual.bound;
  const double cutoff = time_slice.cutoff();
  bool open = raise_bound(node, time_slice);
  while (open && ascent_.live_fraction() < max_fraction_to_presolve &&
         bytes_ + 3 * node.stage->estimate_memory_bytes() < memory_)
    open = descend_stage(node, time_slice) && raise_bound(node, time_slice);
  if (node.branched_on >= 0) {
    // A dead end without a finite cutoff counts as a large gain.
    const double reached = open ? node.dual.bound : cutoff < infinity ? cutoff : before + 1;
    branching_.record_branch(node.branched_on, std::max(0.0, reached - before), !open);
  }
  return open && branch(node, time_slice);
}

// Iterates while the current rate would soon reach the cutoff or many labels are removed, and then decodes a
// labeling.
bool TreeSearch::raise_bound(Node& node, TimeSlice& time_slice) {
  const Stage& stage = *node.stage;
  Dual& dual = node.dual;
  ascent_.attach(stage.network, stage.regions, dual, time_slice.counter);
  for (int round = 1; dual.bound < infinity; ++round) {
    const double before = dual.bound;
    const Index removed = ascent_.iterate(time_slice.cutoff(), time_slice.counter);
    const double gain = dual.bound - before;
    if (round >= 50 || (8 * gain <= time_slice.cutoff() - dual.bound && 20 * removed <= stage.network.size()))
      break;
  }
  if (dual.bound < infinity) ascent_.attach(stage.network, stage.regions, dual, time_slice.counter);
  if (dual.bound >= time_slice.cutoff()) return false;
  if (std::vector<Label> labels = ascent_.decode(time_slice.cutoff(), time_slice.counter);
      std::ssize(labels) == stage.network.size())
    submit_from_stage(stage, std::move(labels), time_slice);
  return dual.bound < time_slice.cutoff();
}

bool TreeSearch::descend_stage(Node& node, TimeSlice& time_slice) {
  const Stage& old = *node.stage;
  PresolveResult presolved =
      presolve(old.network, node.dual.get_network_costs(old.network, old.regions), node.dual.bound,
               {.table_limit = default_table_limit}, time_slice.counter);
  if (presolved.network.constant >= time_slice.cutoff()) return false;
  if (presolved.network.size() == 0) {
    submit_from_stage(old, presolved.postsolve.expand({}), time_slice);
    return false;
  }
  auto stage = std::make_unique<const Stage>(node.stage, std::move(presolved), time_slice.counter);
  bytes_ += stage->estimate_memory_bytes();
  node.stage = {stage.release(), [this](const Stage* unused) {
                  bytes_ -= unused->estimate_memory_bytes();
                  delete unused;
                }};
  node.dual = Dual(node.stage->network, node.stage->regions);
  return solve_small_components(node, time_slice);
}

// Fixes the components other than the largest at their optima. One that proves too hard stays in the search.
bool TreeSearch::solve_small_components(Node& node, TimeSlice& time_slice) {
  const CostFunctionNetwork& network = node.stage->network;
  std::vector<std::vector<int>> components = find_components(network);
  time_slice.counter.add_work(10.0 * static_cast<double>(network.scopes.size()));
  components.pop_back();
  double gap = time_slice.cutoff() - network.constant;
  for (const std::vector<int>& variables : components) {
    CostFunctionNetwork component = extract_subnetwork(network, variables, {});
    const double work = 1e6 + 1000 * component.estimate_memory_bytes();
    const SearchResult found =
        search_network(component, gap, time_slice.tolerance.divide_among(network.size()), work,
                       (memory_ - bytes_) / 2, time_slice.counter);
    if (!found.is_complete) continue;
    if (found.labels.empty()) return false;
    gap -= component.energy(found.labels);
    for (int i = 0; i < component.size(); ++i) {
      for (Label l = 0; l < component.label_counts[i]; ++l) {
        if (l != found.labels[i]) node.dual.costs[network.label_offsets[variables[i]] + l] = infinity;
      }
    }
  }
  return true;
}

bool TreeSearch::branch(Node& node, TimeSlice& time_slice) {
  const Stage& stage = *node.stage;
  const int v = branching_.choose_variable(stage.network, ascent_, node.dual, stage.root_variables,
                                           time_slice.cutoff() - node.dual.bound);
  time_slice.counter.add_work(300 + 8.0 * static_cast<double>(stage.network.scopes.size()) +
                              0.5 * static_cast<double>(node.dual.costs.size()));
  if (v < 0) return false;
  const auto [labels, preferred_count] = split_labels(stage.network, ascent_, node.dual, v);
  const double bound = std::max(node.subproblem.bound, node.dual.bound);
  for (const bool preferred : {false, true}) {
    Node child{.inherited = std::ssize(path_), .subproblem = {.bound = bound}};
    const bool keeps_dual = preferred || bytes_ + estimate_node_bytes(node) < 0.75 * memory_;
    if (keeps_dual) {
      child.stage = node.stage;
      child.dual = preferred ? std::move(node.dual) : Dual(node.dual);
      child.branched_on = stage.root_variables[v];
    }
    for (const Label label :
         preferred ? std::span(labels).subspan(preferred_count) : std::span(labels).first(preferred_count)) {
      const int position = stage.network.label_offsets[v] + label;
      child.subproblem.removed.push_back(stage.root_labels[position]);
      if (keeps_dual) child.dual.costs[position] = infinity;
    }
    push(std::move(child));
  }
  return true;
}

SearchResult search_network(CostFunctionNetwork network, double cutoff, OptimalityTolerance tolerance,
                            double work, double memory, WorkCounter& counter) {
  const auto root = std::make_shared<const Stage>(std::move(network), counter);
  const Dual start(root->network, root->regions);
  TreeSearch search(root, start, memory, BranchingHeuristic(root->network.size()));
  search.add({});
  TimeSlice time_slice{EliteSolution(root->network, std::vector<Label>(root->network.size())), tolerance,
                       counter, counter.work_done() + work, cutoff};
  search.advance(time_slice);
  counter = time_slice.counter;
  return {time_slice.best.energy() < cutoff ? time_slice.best.labels() : std::vector<Label>(),
          search.open_count() == 0};
}

SearchResult presolve_and_search(const CostFunctionNetwork& network, double cutoff,
                                 OptimalityTolerance tolerance, double work, double memory,
                                 WorkCounter& counter) {
  if (8 * network.estimate_memory_bytes() > memory) return {};
  PresolveResult presolved =
      presolve(network, network.costs, network.constant,
               {.table_limit = default_table_limit / 2, .merge_factors = true}, counter);
  if (presolved.network.constant >= cutoff) return {.is_complete = true};
  if (presolved.network.size() == 0) return {presolved.postsolve.expand({}), true};
  SearchResult found =
      search_network(std::move(presolved.network), cutoff, tolerance, work, memory / 2, counter);
  if (!found.labels.empty()) found.labels = presolved.postsolve.expand(found.labels);
  return found;
}

}  // namespace factorloom::search::bnb
