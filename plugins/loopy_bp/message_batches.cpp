#include "message_batches.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "factorloom/graph/coloring.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/toolkit/fixed_work.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom {
namespace {

using Factor = FactorGraph::Factor;

// A merged factor loses the specialized messages of its summands, so only small factors are merged.
constexpr double max_merged_entries = 1 << 12;
// The rows and tables of a batch should fit in the L1 or L2 cache.
constexpr Index values_per_batch = 1024;
constexpr Index values_per_task = 16 * values_per_batch;

// The key for `Run::get_layout`. It is a separate type because the topology depends on `max_merged_entries`.
struct MergedTopology : FactorTopology {
  explicit MergedTopology(const Model& model) : FactorTopology(model, max_merged_entries) {}
};

std::shared_ptr<const FactorTopology> get_topology(const Run& run) {
  if (has_zero_weight(run.model())) return std::make_shared<const MergedTopology>(run.model());
  return run.get_layout<MergedTopology>([&] { return MergedTopology(run.model()); });
}

}  // namespace

MessageBatches::MessageBatches(const Run& run, Semiring semiring, double table_budget)
    : semiring_(semiring), graph_(run.model(), get_topology(run)) {
  form_batches();
  Index values = 0;
  Index offsets = 0;
  std::vector<char> with_tables;
  for (Batch& batch : batches_) {
    const Index lanes = std::ssize(batch.factors);
    batch.values = lanes * std::accumulate(batch.label_counts.begin(), batch.label_counts.end(), Index{0});
    batch.first_message = std::exchange(values, values + batch.values);
    batch.first_offset = std::exchange(offsets, offsets + lanes * std::ssize(batch.label_counts));
    const double bytes = 16 * table_size(batch.label_counts) * static_cast<double>(lanes);
    const bool uses_tables =
        graph_.operations(batch.factors[0]).gains_from_tables(semiring_, batch.label_counts);
    with_tables.push_back(uses_tables && bytes <= table_budget ? 1 : 0);
    if (with_tables.back() != 0) table_budget -= bytes;
  }
  messages_ = Buffer<double>(values);
  belief_offsets_ = Buffer<Index>(offsets);
  parallel_for(std::ssize(batches_), 64, [&](Index first, Index end) {
    if (!has_time_for(run, 12.0 * static_cast<double>(graph_.layout().size()))) throw Interrupted{Stop::time};
    for (Index b = first; b < end; ++b) {
      check_planning_deadline();
      prepare(batches_[b], with_tables[b] != 0);
    }
  });
}

void MessageBatches::form_batches() {
  struct Color {
    std::vector<Batch> batches;
    std::map<std::pair<int, std::vector<Label>>, Index> open;  // by group and label counts
    Index last_used = -1;
  };
  std::vector<Color> colors;
  GreedyColoring coloring(graph_.variable_count());
  const auto count_of = [&](Variable v) { return graph_.layout().label_count(v); };
  for (Factor f = 0; f < graph_.factor_count(); ++f) {
    if (f % 16384 == 16383) check_planning_deadline();
    const Scope scope = graph_.scope(f);
    const Index color_index = coloring.assign_color(scope);
    if (color_index >= std::ssize(colors)) colors.resize(color_index + 1);
    auto& [batches, open, last_used] = colors[color_index];
    const auto has_capacity = [&](Index b) {
      if (b < 0) return false;
      const Batch& batch = batches[b];
      return std::ssize(batch.factors) < batch.max_lanes &&
             graph_.group(batch.factors[0]) == graph_.group(f) &&
             std::ranges::equal(batch.label_counts, scope, {}, {}, count_of);
    };
    if (!has_capacity(last_used)) {
      std::vector<Label> counts(scope.size());
      std::ranges::transform(scope, counts.begin(), count_of);
      Index& b = open.try_emplace({graph_.group(f), counts}, -1).first->second;
      if (!has_capacity(b)) {
        b = std::ssize(batches);
        const Index width = std::accumulate(counts.begin(), counts.end(), Index{0});
        const bool is_vectorizable =
            width <= 8 * values_per_batch &&
            (graph_.operations(f).offers(semiring_) || table_size(counts) <= 1 << 14);
        const Index lanes = is_vectorizable ? std::max<Index>(8, values_per_batch / width / 8 * 8) : 1;
        batches.push_back({.label_counts = std::move(counts), .max_lanes = lanes});
      }
      last_used = b;
    }
    batches[last_used].factors.push_back(f);
  }
  for (Color& color : colors) {
    if (color.batches.empty()) continue;
    std::ranges::move(color.batches, std::back_inserter(batches_));
    color_ends_.push_back(std::ssize(batches_));
  }
}

void MessageBatches::prepare(Batch& batch, bool with_tables) {
  const Index lanes = std::ssize(batch.factors);
  batch.indices.resize(lanes);
  batch.weights.resize(lanes);
  for (Index n = 0; n < lanes; ++n) {
    const Factor f = batch.factors[n];
    batch.indices[n] = graph_.number(f);
    batch.weights[n] = graph_.weight(f);
    Index at = batch.first_offset + n;
    for (const Variable v : graph_.scope(f))
      belief_offsets_[std::exchange(at, at + lanes)] = graph_.layout().offset(v);
  }
  std::fill_n(messages_.data() + batch.first_message, batch.values, 0);
  if (with_tables)
    batch.tables = graph_.operations(batch.factors[0])
                       .prepare(semiring_, {batch.indices, batch.weights, batch.label_counts});
  if (batch.tables) {
    batch.indices = std::vector<Index>();
    batch.weights = std::vector<double>();
  }
}

template <class Visit>
void MessageBatches::for_each_batch_by_color(const Visit& visit) {
  Index first = 0;
  for (const Index end : color_ends_) {
    const Index values =
        batches_[end - 1].first_message + batches_[end - 1].values - batches_[first].first_message;
    parallel_for(end - first, std::max<Index>(1, (end - first) * values_per_task / values),
                 [&](Index from, Index to) {
                   for (Index b = first + from; b < first + to; ++b) visit(batches_[b], b);
                 });
    first = end;
  }
}

void MessageBatches::start(LabelTable unaries) {
  unaries_ = std::move(unaries);
  beliefs_ = unaries_;
  cap_ = infinity;
  if (!std::exchange(has_messages_, true)) return;
  // A label that earlier evidence forbade may be allowed now.
  std::ranges::replace(messages_, infinity, 0.0);
  for_each_batch_by_color([&](const Batch& batch, Index) {
    write_beliefs(layout(batch), nullptr, messages_.data() + batch.first_message, beliefs_.flat().data());
  });
}

MessageBatches::Rows MessageBatches::compute(const Batch& batch, Index positions) const {
  thread_local Buffer<double> scratch;
  thread_local std::vector<const double*> in;
  thread_local std::vector<double*> out;
  const Index padded = (batch.values + 7) / 8 * 8;
  double* const memory = scratch.at_least(2 * padded);
  const Rows rows{memory, memory + padded};
  const Index lanes = std::ssize(batch.factors);
  in.clear();
  out.clear();
  Index row = 0;
  for (const Label labels : batch.label_counts) {
    in.push_back(rows.in + row);
    out.push_back(std::ssize(out) < positions ? rows.out + row : nullptr);
    row += labels * lanes;
  }
  read_incoming(layout(batch), beliefs_.flat().data(), messages_.data() + batch.first_message, rows.in);
  if (batch.tables) {
    table_messages(semiring_, *batch.tables, batch.label_counts, lanes, in, out);
  } else {
    graph_.operations(batch.factors[0])
        .messages(semiring_, {batch.indices, batch.weights, batch.label_counts, in, out});
  }
  return rows;
}

double MessageBatches::sweep(const Run& run, bool sequential, double damping) {
  if (!sequential) next_beliefs_ = unaries_;
  std::vector<RowChange> changes(batches_.size());
  std::atomic<bool> stopping = false;
  for_each_batch_by_color([&](const Batch& batch, Index b) {
    if ((b % 16 == 15 || batch.values > values_per_task) && run.interrupted()) stopping = true;
    double* messages = messages_.data() + batch.first_message;
    const double* in = nullptr;
    if (!stopping) {
      const Rows rows = compute(batch, std::ssize(batch.label_counts));
      changes[b] = update_messages(layout(batch), rows.out, damping, cap_, messages);
      in = rows.in;
    }
    if (!sequential) write_beliefs(layout(batch), nullptr, messages, next_beliefs_.flat().data());
    if (sequential && in != nullptr) write_beliefs(layout(batch), in, messages, beliefs_.flat().data());
  });
  if (!sequential) std::swap(beliefs_, next_beliefs_);

  RowChange all;
  for (const RowChange& change : changes)
    all = {std::max(all.residual, change.residual), std::max(all.largest, change.largest)};
  if (cap_ == infinity) {
    // On cycles of hard constraints, messages diverge until belief - message has no significant digits. The
    // cap is far above the messages that the finite energies produce.
    for (const double unary : unaries_.flat())
      all.largest = std::max(all.largest, unary < infinity ? std::abs(unary) : 0);
    cap_ = 1000 * ((semiring_ == Semiring::min ? run.scale().unit : 1) + all.largest);
  }
  return stopping ? infinity : all.residual;
}

// Sums the free energies of the factors, and subtracts that of each variable (degree - 1) times.
double MessageBatches::free_energy() const {
  const double factor_terms = parallel_sum(std::ssize(batches_), 16, [&](Index first, Index end) {
    double sum = 0;
    for (Index b = first; b < end; ++b) {
      const Rows rows = compute(batches_[b], 1);
      sum +=
          total_free_energy(rows.in, rows.out, batches_[b].label_counts[0], std::ssize(batches_[b].factors));
    }
    return sum;
  });
  const double variable_terms = parallel_sum(graph_.variable_count(), 4096, [&](Index first, Index end) {
    double sum = 0;
    for (auto v = static_cast<Variable>(first); v < end; ++v) {
      const double variable_energy = combine(Semiring::sum, beliefs_[v]);
      sum += variable_energy < infinity
                 ? variable_energy * (1 - static_cast<double>(graph_.edges_of(v).size()))
                 : infinity;
    }
    return sum;
  });
  return factor_terms + variable_terms;
}

MessageBatches::EdgeMessages::EdgeMessages(const MessageBatches& state)
    : state_(state), rows_(state.graph_.edge_count()) {
  for (const Batch& batch : state.batches_) {
    const Index lanes = std::ssize(batch.factors);
    const double* row = state.messages_.data() + batch.first_message;
    for (Index p = 0; p < std::ssize(batch.label_counts); row += batch.label_counts[p++] * lanes) {
      for (Index n = 0; n < lanes; ++n)
        rows_[state.graph_.first_edge(batch.factors[n]) + p] = {row + n, lanes};
    }
  }
}

}  // namespace factorloom
