#include "factorloom/solvers/mini_bucket.hpp"

#include <algorithm>

#include "factorloom/elimination/reduced_model.hpp"
#include "factorloom/error.hpp"
#include "factorloom/toolkit/fixed_work.hpp"
#include "partition.hpp"
#include "refinement.hpp"

namespace factorloom {

void MiniBucketOptions::read(OptionReader& reader) {
  reader.read("estimate", estimate, {"blend", "join_graph", "sampling"},
              "the source of the marginals and log Z");
  reader.read("entries", entries, "the maximum table size of a mini-bucket; 0 increases it in rounds",
              OptionRange::at_least(0));
  reader.read("seconds", seconds, "the work limit in estimated seconds, if there is no time limit",
              OptionRange::at_least(0).finite());
}

MiniBucket::MiniBucket(const MiniBucketOptions& options) : options_(validate_options(options)) {}

Verdict MiniBucket::plan(const Run& run) const {
  const Query& query = run.query();
  if (query.task != Task::marginals && query.task != Task::log_z)
    return Verdict::unsupported("it supports only marginals and log Z");
  if (query.factor_marginals) return Verdict::unsupported("it does not support factor marginals");
  const Model& model = run.model();
  const double entries = count_table_entries(model);
  auto clusters = static_cast<double>(model.variable_count());  // an upper bound, for one term per cluster
  for (const Group& group : model.groups())
    clusters += static_cast<double>(group.scopes.total_arity() - group.scopes.size());
  // This includes the structure of two candidate partitions besides the current one.
  const double fixed_bytes =
      estimate_table_bytes(run) + 48 * static_cast<double>(model.total_label_count()) + 400 * clusters;
  const double min_bytes = 450 * clusters + 32 * entries;
  const double min_work = mini_bucket::passes_per_round * (4000 * clusters + 10 * entries);
  const double work = run.seconds_left() < infinity ? min_work : std::max(min_work, 1e9 * options_.seconds);
  const double max_work = run.seconds_left() < infinity ? 1e9 * run.seconds_left() : work;
  // A pass over a larger partition would not finish within the work limit.
  const double bytes =
      std::max(min_bytes, std::min(0.8 * (run.control().memory_budget() - fixed_bytes), max_work / 4));
  const double setup_work = estimate_setup_work(model);
  return {
      .fit = Fit::approximate,
      .reason = "split buckets give an estimate and deterministic bounds on log Z, which improve with time",
      .memory = fixed_bytes + bytes,
      .work = work,
      .engine = keeping_time({3 * setup_work, setup_work},
                             [options = options_, bytes](const Run& current) {
                               return mini_bucket::refine(current, options, bytes);
                             }),
      .reusable = true};
}

}  // namespace factorloom
