#pragma once

#include <memory>

#include "and_or.hpp"
#include "beam_search.hpp"
#include "factorloom/elimination/ordering.hpp"
#include "factorloom/search/subsolver.hpp"
#include "relaxation.hpp"

namespace factorloom::search::bnb {

/// Searches a tree decomposition in levels. Each level runs mini-bucket elimination, beam search for a
/// labeling, and AND/OR search for the proof, with larger mini-buckets and a better ordering than the
/// previous one. The last level splits no bucket, if memory allows.
class DecompositionSearch final : public Subsolver {
 public:
  /// The arguments must outlive this object. The network must be connected, and the dual may improve between
  /// time slices.
  DecompositionSearch(const Run& run, const CostFunctionNetwork& network, const RegionGraph& regions,
                      const Dual& dual, double memory);

  void advance(TimeSlice& time_slice) override;
  double bound() const override { return bound_; }
  bool is_useful() const override { return phase_ != Phase::inapplicable; }
  /// Returns the work of exact elimination on the best ordering so far, or infinity if it exceeds the memory.
  double elimination_work() const { return elimination_work_; }

 private:
  enum class Phase : std::uint8_t { plan, eliminate, beam, search, inapplicable };

  void improve_order(TimeSlice& time_slice);
  void plan(TimeSlice& time_slice);
  void begin_beam(TimeSlice& time_slice);
  void begin_search(TimeSlice& time_slice);
  void raise_threshold(const TimeSlice& time_slice);
  void search(TimeSlice& time_slice);

  const Run& run_;
  const CostFunctionNetwork& network_;
  const RegionGraph& regions_;
  const Dual& dual_;
  double memory_;
  Phase phase_ = Phase::plan;
  double bound_ = -infinity;
  Ordering ordering_;
  double elimination_work_ = infinity;
  std::uint64_t levels_ = 0;
  double limit_ = 16;      // the maximum size of a mini-bucket
  double level_work_ = 0;  // the work limit for this level's mini-buckets
  std::unique_ptr<PseudoTree> tree_;
  std::unique_ptr<MiniBuckets> buckets_;
  std::unique_ptr<BeamSearch> beam_;
  std::unique_ptr<AndOrSearch> search_;

  // The search is repeated with an increasing energy threshold, and each failure raises the bound.
  double threshold_ = 0;
  double step_ = 0;
  double search_work_ = 0;  // at this level
  double work_before_ = 0;  // the part of `search_work_` before the current threshold
};

}  // namespace factorloom::search::bnb
