#include "passes.hpp"

#include <algorithm>
#include <numeric>

#include "factorloom/kernels/extremes.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/runtime/work_counter.hpp"
#include "table_kernels.hpp"

namespace factorloom::mini_bucket {
namespace {

// Clusters up to this size are distributed over threads. Larger ones run one at a time on all threads.
constexpr Index small_entries = 1 << 14;

Index columns_per_chunk(Index rows) { return std::max<Index>(64, 2 * small_entries / rows / 8 * 8); }

}  // namespace

Passes::Passes(const Run& run, OrderedTerms& terms, const Partition& partition)
    : weights(partition.clusters.size()),
      entropies(partition.clusters.size()),
      run_(run),
      terms_(terms),
      partition_(partition),
      offsets_(partition.clusters.size()) {
  Index entries = 0;
  Index shift_entries = 0;
  for (const Partition::Bucket& bucket : partition.buckets) {
    for (int c = bucket.first; c < bucket.end; ++c) {
      const Index size = partition.message_size(c);
      if (size >= 64) entries = (entries + 7) / 8 * 8;
      offsets_[c] = {std::exchange(entries, entries + size),
                     std::exchange(shift_entries, shift_entries + bucket.shared_entries)};
    }
  }
  shifts_.resize(shift_entries);
  entries = (entries + 7) / 8 * 8;
  memory_ = MessageStore().acquire(2 * entries + static_cast<Index>(partition.largest));
  messages_ = memory_.data();
  replies_ = messages_ + entries;
  large_table_ = replies_ + entries;
}

void Passes::restart(Mode mode) {
  mode_ = mode;
  for (int v = 0; v < std::ssize(partition_.buckets); ++v) {
    const Partition::Bucket& bucket = partition_.buckets[v];
    for (int c = bucket.first; c < bucket.end; ++c) {
      weights[c] = mode == Mode::bound ? 1.0 / (bucket.end - bucket.first) : 1;
      entropies[c] = 0;
      offsets_[c].shift_size =
          mode == Mode::bound || !bucket.is_split() ? bucket.shared_entries : partition_.label_counts[v];
    }
  }
  std::ranges::fill(shifts_, 0);
  parallel_for(large_table_ - replies_, 1 << 18, [&](Index first, Index end) {
    throw_if_interrupted(run_);
    std::fill(replies_ + first, replies_ + end, 0);
  });
}

std::span<const int> Passes::shift_variables(int cluster) const {
  const std::span shared(partition_.buckets[partition_.clusters[cluster].variables[0]].shared);
  return mode_ == Mode::bound || shared.empty() ? shared : shared.first(1);
}

// Returns the sum of a cluster's inputs, in scratch memory.
std::span<double> Passes::sum_inputs(int c, bool with_shift, bool with_reply) {
  thread_local std::vector<double> small_table(small_entries);
  thread_local std::vector<Operand> inputs;
  const Partition::Cluster& cluster = partition_.clusters[c];
  inputs.clear();
  for (const int t : cluster.terms) inputs.push_back(terms_.operand(t));
  for (const int child : cluster.children)
    inputs.push_back({partition_.clusters[child].separator(), messages_ + offsets_[child].message});
  if (with_shift && !shift(c).empty()) inputs.push_back({shift_variables(c), shift(c).data()});
  if (with_reply) inputs.push_back({cluster.separator(), replies_ + offsets_[c].message});
  const Operand table{cluster.variables,
                      cluster.entries <= small_entries ? small_table.data() : large_table_};
  contract(Algebra::min_sum, cluster.variables, partition_.label_counts, inputs, std::span(&table, 1), run_);
  return {table.values, static_cast<std::size_t>(cluster.entries)};
}

void Passes::compute_shared_belief(int c, bool with_shift, std::span<double> belief) {
  const std::span<double> table = sum_inputs(c, with_shift, true);
  const double minimum = extremes(table).lowest;
  parallel_for(std::ssize(table), 2 * small_entries, [&](Index first, Index end) {
    if (first > 0) throw_if_interrupted(run_);
    exponentiate(table.subspan(first, end - first), minimum, weights[c]);
  });
  const Operand input{partition_.clusters[c].variables, table.data()};
  const Operand output{shift_variables(c), belief.data()};
  contract(Algebra::sum_product, input.variables, partition_.label_counts, std::span(&input, 1),
           std::span(&output, 1), run_);
}

void Passes::for_each_in_level(const std::vector<int>& level, const std::function<void(int)>& visit) {
  std::vector<int> small;
  double small_work = 0;
  for (const int v : level) {
    const Partition::Bucket& bucket = partition_.buckets[v];
    double largest = 0;
    for (int c = bucket.first; c < bucket.end; ++c)
      largest = std::max(largest, partition_.clusters[c].entries);
    if (largest > small_entries) {
      throw_if_interrupted(run_);
      visit(v);
    } else {
      small.push_back(v);
      small_work += (largest + 400) * (bucket.end - bucket.first);
    }
  }
  const auto grain = static_cast<Index>(1 + 2e4 * static_cast<double>(small.size()) / (1 + small_work));
  parallel_for(std::ssize(small), grain, [&](Index first, Index end) {
    throw_if_interrupted(run_);
    for (Index i = first; i < end; ++i) visit(small[i]);
  });
}

double Passes::forward(const Adjust& adjust) {
  const auto send = [&](int v) {
    const Partition::Bucket& bucket = partition_.buckets[v];
    if (adjust && bucket.is_split()) adjust(v);
    for (int c = bucket.first; c < bucket.end; ++c) {
      double* table = sum_inputs(c, true, false).data();
      const Index rows = partition_.label_counts[v];
      const Index columns = partition_.message_size(c);
      parallel_for(columns, columns_per_chunk(rows), [&](Index first, Index end) {
        if (first > 0) throw_if_interrupted(run_);
        soft_minimum({table + first, rows, columns, end - first, weights[c]},
                     messages_ + offsets_[c].message + first);
      });
    }
  };
  for (const std::vector<int>& level : partition_.levels) for_each_in_level(level, send);
  long double energy = terms_.constant;
  for (int c = 0; c < std::ssize(offsets_); ++c) {
    if (partition_.clusters[c].separator().empty()) energy += messages_[offsets_[c].message];
  }
  return static_cast<double>(-energy);
}

// Adds the cluster's belief on its variable to `belief`.
void Passes::reply(int c, std::span<double> belief) {
  const Partition::Cluster& cluster = partition_.clusters[c];
  double* table = sum_inputs(c, true, false).data();
  double* masses = replies_ + offsets_[c].message;
  if (cluster.separator().empty()) *masses = 1;
  const Index rows = std::ssize(belief);
  const Index columns = partition_.message_size(c);
  entropies[c] = parallel_sum(columns, columns_per_chunk(rows), [&](Index first, Index end) {
    if (first > 0) throw_if_interrupted(run_);
    return distribute_mass({table + first, rows, columns, end - first, weights[c]}, masses + first);
  });

  std::vector<double> parts(rows);
  std::vector<Operand> outputs{{std::span(cluster.variables).first(1), parts.data()}};
  for (const int child : cluster.children)
    outputs.push_back({partition_.clusters[child].separator(), replies_ + offsets_[child].message});
  const Operand input{cluster.variables, table};
  contract(Algebra::sum_product, cluster.variables, partition_.label_counts, std::span(&input, 1), outputs,
           run_);
  for (Index l = 0; l < rows; ++l) belief[l] += parts[l];
}

void Passes::backward(LabelTable& beliefs) {
  const auto receive = [&](int v) {
    const std::span<double> belief = beliefs[v];
    std::ranges::fill(belief, 0);
    for (int c = partition_.buckets[v].first; c < partition_.buckets[v].end; ++c) reply(c, belief);
    const double total = std::accumulate(belief.begin(), belief.end(), 0.0);
    for (double& value : belief) value /= total;
  };
  for (auto level = partition_.levels.rbegin(); level != partition_.levels.rend(); ++level)
    for_each_in_level(*level, receive);
}

void Passes::add_row(int c, Labels labels, double* from_terms, double* from_rest) const {
  const std::span<const Label> counts = partition_.label_counts;
  const auto add = [&](std::span<const int> variables, const double* values, double* row) {
    Index stride = 1;
    for (Index p = std::ssize(variables) - 1; p > 0; stride *= counts[variables[p--]])
      values += stride * labels[variables[p]];
    for (Label l = 0; l < counts[variables[0]]; ++l) row[l] += values[l * stride];
  };
  const Partition::Cluster& cluster = partition_.clusters[c];
  for (const int t : cluster.terms)
    add(terms_.terms[t].variables, &terms_.values[terms_.terms[t].first], from_terms);
  for (const int child : cluster.children)
    add(partition_.clusters[child].separator(), messages_ + offsets_[child].message, from_rest);
  if (offsets_[c].shift_size > 0) add(shift_variables(c), &shifts_[offsets_[c].shift], from_rest);
}

}  // namespace factorloom::mini_bucket
