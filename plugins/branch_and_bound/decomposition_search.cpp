#include "decomposition_search.hpp"

#include <algorithm>

namespace factorloom::search::bnb {
namespace {

constexpr double first_work_per_variable = 1e4;
constexpr double growth_per_level = 4;
// Relative to the work on a level's mini-buckets.
constexpr double ordering_work_fraction = 0.7;
constexpr double beam_work_fraction = 0.3;
// The fraction of the memory for tables. The rest is for the beam or the cache.
constexpr double table_memory_fraction = 0.7;

}  // namespace

DecompositionSearch::DecompositionSearch(const Run& run, const CostFunctionNetwork& network,
                                         const RegionGraph& regions, const Dual& dual, double memory)
    : run_(run), network_(network), regions_(regions), dual_(dual), memory_(memory) {}

void DecompositionSearch::advance(TimeSlice& time_slice) {
  while (!time_slice.is_over() && is_useful() && bound_ < time_slice.cutoff()) {
    if (phase_ == Phase::plan) {
      plan(time_slice);
    } else if (phase_ == Phase::eliminate) {
      if (!buckets_->eliminate_next(time_slice.counter)) begin_beam(time_slice);
    } else if (phase_ == Phase::beam) {
      if (!beam_->step(time_slice.cutoff() - buckets_->bound(), time_slice.counter)) begin_search(time_slice);
    } else {
      search(time_slice);
    }
  }
}

void DecompositionSearch::improve_order(TimeSlice& time_slice) {
  InteractionGraph graph{network_.label_counts};
  for (const CostFunctionNetwork::Factor& factor : network_.factors) {
    const std::span scope = network_.scope(factor);
    for (int i = 0; i < factor.arity; ++i) {
      for (int j = 0; j < i; ++j) graph.edges.emplace_back(scope[i], scope[j]);
    }
  }
  const double min_work = 2000.0 * network_.size() + 200 * static_cast<double>(graph.edges.size());
  const double work = level_work_ * ordering_work_fraction;
  if (tree_ && work < 2 * min_work) return;
  Ordering found = tree_ ? improve_ordering(graph, ordering_.vertices, work, ++levels_, run_)
                         : find_ordering(graph, 0, run_);
  time_slice.counter.add_work(min_work + work);
  if (found.entries >= ordering_.entries) return;
  ordering_ = std::move(found);
  tree_ = std::make_unique<PseudoTree>(CliqueTree(graph, ordering_.vertices));
}

void DecompositionSearch::plan(TimeSlice& time_slice) {
  search_.reset();
  buckets_.reset();
  improve_order(time_slice);
  phase_ = Phase::inapplicable;
  if (!tree_) return;
  const auto plan_buckets = [&](double limit) {
    return std::make_unique<MiniBuckets>(run_, network_, *tree_, limit, time_slice.counter);
  };
  auto unsplit = plan_buckets(infinity);
  elimination_work_ = unsplit->estimate_memory_bytes() < memory_ ? unsplit->work() : infinity;
  level_work_ = std::max(growth_per_level * level_work_, first_work_per_variable * network_.size());
  if (elimination_work_ < 1.5 * growth_per_level * level_work_) buckets_ = std::move(unsplit);
  // Select the largest mini-buckets within the level's work, or else those of the previous level.
  for (double limit = limit_; !buckets_ || !buckets_->is_exact(tree_->size() - 1); limit *= 2) {
    auto next = plan_buckets(limit);
    if (next->estimate_memory_bytes() > table_memory_fraction * memory_ ||
        (buckets_ && next->work() > level_work_))
      break;
    buckets_ = std::move(next);
    limit_ = limit;
  }
  while (!buckets_ && limit_ > 1) {
    if (auto smaller = plan_buckets(limit_ /= 2);
        smaller->estimate_memory_bytes() <= table_memory_fraction * memory_)
      buckets_ = std::move(smaller);
  }
  if (!buckets_) return;
  buckets_->load(dual_.get_network_costs(network_, regions_), dual_.bound, time_slice.counter);
  phase_ = Phase::eliminate;
}

void DecompositionSearch::begin_beam(TimeSlice& time_slice) {
  bound_ = std::max(bound_, buckets_->bound());
  beam_ = std::make_unique<BeamSearch>(*tree_, *buckets_, level_work_ * beam_work_fraction,
                                       (memory_ - buckets_->estimate_memory_bytes()) / 2);
  phase_ = Phase::beam;
  // Without a split bucket, decoding gives the optimum, which must be submitted before its proof.
  if (buckets_->is_exact(tree_->size() - 1) && bound_ < infinity) {
    time_slice.submit(beam_->decode_labeling());
    bound_ = infinity;
  }
}

void DecompositionSearch::begin_search(TimeSlice& time_slice) {
  if (const std::vector<Label> labels = beam_->decode_labeling(); !labels.empty()) time_slice.submit(labels);
  beam_.reset();
  search_ = std::make_unique<AndOrSearch>(*tree_, *buckets_,
                                          time_slice.tolerance.divide_among(tree_->size()).amount,
                                          memory_ - buckets_->estimate_memory_bytes());
  phase_ = Phase::search;
  search_work_ = work_before_ = 0;
  step_ = time_slice.cutoff() < infinity ? (time_slice.cutoff() - bound_) / 3 : infinity;
  raise_threshold(time_slice);
}

void DecompositionSearch::raise_threshold(const TimeSlice& time_slice) {
  const double gap = time_slice.cutoff() - bound_;
  threshold_ = gap < 1.5 * step_ || bound_ + step_ == bound_ ? time_slice.cutoff() : bound_ + step_;
  work_before_ = search_work_;
  search_->start(std::max(0.0, threshold_ - buckets_->bound()));
}

void DecompositionSearch::search(TimeSlice& time_slice) {
  // The closer the threshold is to the cutoff, the longer the search runs before the next level.
  const double progress = threshold_ >= time_slice.cutoff()
                              ? 1
                              : (threshold_ - buckets_->bound()) / (time_slice.cutoff() - buckets_->bound());
  const double allowed = level_work_ * (1.5 + 6 * progress * progress);
  const double start = time_slice.counter.work_done();
  const std::optional<double> reduced_cost =
      search_->resume(std::min(time_slice.work, start + allowed - search_work_), time_slice.counter);
  search_work_ += time_slice.counter.work_done() - start;
  if (!reduced_cost) {
    if (!time_slice.is_over()) phase_ = Phase::plan;
    return;
  }
  const bool found = *reduced_cost < threshold_ - buckets_->bound();
  if (found) time_slice.submit(search_->decode_labeling(time_slice.counter));
  bound_ = found ? infinity : std::max(threshold_, buckets_->bound() + *reduced_cost);
  if (bound_ >= time_slice.cutoff()) return;
  const double growth = search_work_ / (work_before_ + level_work_ / 100);
  step_ *= growth < 2 ? 1.5 : growth > 6 ? 0.7 : 1;
  raise_threshold(time_slice);
}

}  // namespace factorloom::search::bnb
