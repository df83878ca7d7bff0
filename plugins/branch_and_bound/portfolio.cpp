#include "portfolio.hpp"

#include <algorithm>

#include "factorloom/kernels/parallel.hpp"
#include "factorloom/search/simulated_annealing.hpp"
#include "factorloom/search/tabu_search.hpp"
#include "large_neighborhood_search.hpp"
#include "subregion_search.hpp"

namespace factorloom::search::bnb {
namespace {

constexpr Index max_tree_searches = 8;
// Smaller networks have no separate subregions.
constexpr int min_subregion_variables = 500;
// A gap that is still large after this much work is unlikely to close.
constexpr double probing_work = 3e8;
constexpr double warm_up_work = 3e6;
// The fraction of the memory for the decomposition. The tree and local searches split the rest.
constexpr double decomposition_memory_fraction = 0.55;

}  // namespace

Portfolio::Portfolio(std::shared_ptr<const Stage> root, const Dual& dual, const SearchResources& resources)
    : root_(std::move(root)), dual_(dual), resources_(resources) {
  auto decomposition = std::make_unique<DecompositionSearch>(
      *resources.run, root_->network, root_->regions, dual, decomposition_memory_fraction * resources.memory);
  decomposition_ = decomposition.get();
  entries_.push_back({Role::decomposition, std::move(decomposition)});
  if (root_->network.size() >= min_subregion_variables &&
      40 * root_->estimate_memory_bytes() < resources.memory) {
    entries_.push_back({Role::subregions, std::make_unique<SubregionSearch>(root_->network, root_->regions,
                                                                            dual, resources.memory / 20)});
    subregions_ = entries_.back().subsolver.get();
  }
  if (Backtracking::is_applicable(root_->network, resources.memory)) {
    auto backtracking = std::make_unique<Backtracking>(root_->network);
    backtracking_ = backtracking.get();
    entries_.push_back({Role::backtracking, std::move(backtracking)});
  }
  add_subsolvers();
  searches_[0]->add({.bound = dual.bound});
  // The first step of every subsolver but backtracking reads all tables, so it starts with negative credit.
  for (Entry& entry : entries_)
    entry.credit = entry.role == Role::backtracking ? 0 : -root_->estimate_memory_bytes() / 4;
}

// Subsolvers are added as the work grows, so that short searches avoid their set-up.
void Portfolio::add_subsolvers() {
  const double rest = (1 - decomposition_memory_fraction - reserved_memory_fraction) * resources_.memory;
  const Index max_count = static_cast<Index>(
      std::clamp(rest / (40 * root_->estimate_memory_bytes()), 1.0, 1.0 * max_tree_searches));
  const Index count = std::ssize(searches_);
  if (count >= max_count ||
      work_done_ < (1e8 + 200 * root_->estimate_memory_bytes()) * static_cast<double>(count * count))
    return;
  const double memory = rest / static_cast<double>(max_count);
  auto search = std::make_unique<TreeSearch>(
      root_, dual_, 0.7 * memory,
      count == 0 ? BranchingHeuristic(root_->network.size()) : searches_[0]->branching());
  searches_.push_back(search.get());
  entries_.push_back({Role::tree_search, std::move(search)});
  if (count % 2 != 0) return;
  if (TabuSearch::is_applicable(root_->network))
    entries_.push_back(
        {Role::tabu, std::make_unique<TabuSearch>(
                         root_->network, Random(resources_.run->control().seed, count + max_tree_searches))});
  entries_.push_back({Role::annealing, std::make_unique<SimulatedAnnealing>(
                                           root_->network, Random(resources_.run->control().seed, count))});
  entries_.push_back({Role::neighborhoods,
                      std::make_unique<LargeNeighborhoodSearch>(
                          root_->network, 0.3 * memory, Random(resources_.run->control().seed, count + 1))});
}

void Portfolio::share_open_nodes() {
  for (TreeSearch* search : searches_) {
    if (search->open_count() > 0) continue;
    TreeSearch* donor = std::ranges::min(searches_, {}, [](const TreeSearch* other) {
      return other->open_count() > 1 ? other->bound() : infinity;
    });
    if (donor->open_count() > 1) search->add(donor->release_subproblem());
  }
}

double Portfolio::get_tree_bound() const {
  double minimum = infinity;
  for (const TreeSearch* search : searches_) minimum = std::min(minimum, search->bound());
  return minimum;
}

double Portfolio::bound() const {
  double maximum = get_tree_bound();
  for (const Entry& entry : entries_) {
    if (entry.role != Role::tree_search) maximum = std::max(maximum, entry.subsolver->bound());
  }
  return maximum;
}

double Portfolio::estimate_backtracking_horizon() const {
  const bool backtracks = backtracking_ != nullptr && resources_.options.tree_search;
  return backtracks ? backtracking_->estimate_remaining_work() / (work_done_ + warm_up_work) : infinity;
}

// The estimate of the remaining work can be far off, so the weight is bounded on both sides.
double Portfolio::compute_backtracking_weight(double best_energy) const {
  const double max_weight = work_done_ < probing_work ? 20 : 6;
  const double min_weight = work_done_ < warm_up_work ? 3 : 0.15;
  const double elimination = resources_.options.decomposition ? elimination_work() : infinity;
  if (elimination < std::min(backtracking_->estimate_remaining_work(), probing_work)) return 1;
  const bool has_better_bound = backtracking_->bound() - dual_.bound > 0.1 * (best_energy - dual_.bound);
  return best_energy == infinity || has_better_bound
             ? max_weight
             : std::clamp(200 / estimate_backtracking_horizon(), min_weight, max_weight);
}

double Portfolio::compute_weight(Role role, double best_energy) const {
  const BranchAndBoundOptions& options = resources_.options;
  const bool can_decompose = options.decomposition && decomposition_->is_useful();
  // The fraction of the relaxation's gap that the searches have closed.
  const double closed = best_energy < infinity ? (bound() - dual_.bound) / (best_energy - dual_.bound) : 0;
  if (role == Role::backtracking) return options.tree_search ? compute_backtracking_weight(best_energy) : 0;
  if (role == Role::subregions)
    return !options.tree_search ? 0 : subregions_->bound() > get_tree_bound() ? 3 : 1;
  if (role != Role::tree_search && role != Role::decomposition) {
    const double recency = last_improvements_[static_cast<int>(role)] / (1 + work_done_);
    const bool is_stalled = closed < 0.15 && work_done_ > probing_work;
    const double base = best_energy == infinity ? 0.1 : closed > 0.3 ? 0.07 : is_stalled ? 1 : 0.3;
    return options.local_search ? base + 2 * recency * recency : 0;
  }
  if (role == Role::decomposition ? !can_decompose : can_decompose && !options.tree_search) return 0;
  if (!can_decompose) return 1 + 2 * std::clamp(closed, 0.0, 1.0);
  // The bounds are uninformative before the first mini-buckets, or while they are close.
  const double by_tree = get_tree_bound() - dual_.bound;
  const double by_decomposition = decomposition_->bound() - dual_.bound;
  if (by_decomposition == -infinity) return role == Role::decomposition ? 2 : 1;
  const auto [gain, other] =
      role == Role::tree_search ? std::pair(by_tree, by_decomposition) : std::pair(by_decomposition, by_tree);
  return gain > 2 * other ? 3 : other > 2 * gain ? 0.5 : 1.5;
}

void Portfolio::advance(double work, OptimalityTolerance tolerance, EliteSolution& best,
                        WorkCounter& counter) {
  add_subsolvers();
  share_open_nodes();
  double useful[role_count] = {};
  for (const Entry& entry : entries_)
    useful[static_cast<int>(entry.role)] += entry.subsolver->is_useful() ? 1 : 0;
  double weights[role_count] = {};
  double total = 0;
  for (int r = 0; r < role_count; ++r)
    total += weights[r] = useful[r] > 0 ? compute_weight(static_cast<Role>(r), best.energy()) : 0;

  std::vector<Entry*> scheduled;
  std::vector<TimeSlice> time_slices;
  for (Entry& entry : entries_) {
    const auto r = static_cast<int>(entry.role);
    if (!entry.subsolver->is_useful() || (entry.credit += work * weights[r] / total / useful[r]) <= 0)
      continue;
    scheduled.push_back(&entry);
    time_slices.push_back({best, tolerance, WorkCounter(counter.context()), entry.credit});
  }
  const Index count = std::ssize(time_slices);
  parallel_for(count, work < min_parallel_work ? count : 1, [&](Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      try {
        scheduled[i]->subsolver->advance(time_slices[i]);
      } catch (const Interrupted&) {
        // The check below throws it again.
      }
    }
  });
  work_done_ += work;
  WorkCounter merge_counter(counter.context());
  merge_counter.defer_poll(infinity);
  double work_done = 0;
  for (Index i = 0; i < count; ++i) {
    work_done += time_slices[i].counter.work_done();
    scheduled[i]->credit = std::min(0.0, scheduled[i]->credit - time_slices[i].counter.work_done());
    if (time_slices[i].has_improved) last_improvements_[static_cast<int>(scheduled[i]->role)] = work_done_;
    if (time_slices[i].best.labels() != best.labels())
      best.recombine(time_slices[i].best.labels(), merge_counter);
  }
  throw_if_interrupted(counter.context());
  counter.add_work(work_done + merge_counter.work_done());
}

}  // namespace factorloom::search::bnb
