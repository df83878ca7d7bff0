#include "graph_backend.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "factorloom/factors/distance.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/runtime/buffer.hpp"
#include "factorloom/toolkit/unaries.hpp"
#include "schedule.hpp"

namespace factorloom::trws {
namespace {

using Edge = FactorGraph::Edge;
using Factor = FactorGraph::Factor;

// A factor, oriented from one of its variables to the other.
struct Arc {
  const Potential* potential;
  const DistanceCost* distance;  // if the potential is one
  Index factor;
  double weight;
  Variable other;
  int position;  // of this variable in the scope

  // Adds the factor's energy to each label of this variable.
  void add_energies(Label neighbor_label, std::span<double> energies) const {
    const auto count = static_cast<Label>(energies.size());
    if (distance != nullptr) {
      const DistanceCost cost = *distance;
      for (Label l = 0; l < count; ++l) energies[l] += weight * cost(l, neighbor_label);
      return;
    }
    Label labels[2] = {neighbor_label, neighbor_label};
    for (Label l = 0; l < count; ++l) {
      labels[position] = l;
      energies[l] += weight * potential->energy(factor, labels);
    }
  }
};

// A factor stores only its last message: a pass reads it at one end and overwrites it with the message to the
// other. An infinite entry proves its label infeasible, so it stays infinite in differences.
class GraphBackend final : public Backend {
 public:
  GraphBackend(const Model& model, double table_bytes) : graph_(model), table_bytes_(table_bytes) {}

  std::optional<UnaryBound> load(const Run& run, std::span<Label> labels) override {
    unaries_ = gather_unaries(run.model(), run.query().evidence);
    UnaryBound unary_bound;
    magnitude_ = 0;
    for (Variable v = 0; v < graph_.variable_count(); ++v) {
      labels[v] = best_label(unaries_[v]);
      unary_bound.minimum += unaries_[v][labels[v]];
      magnitude_ += std::abs(unaries_[v][labels[v]]);
    }
    unary_bound.bound = unary_bound.minimum == infinity ? infinity : -infinity;
    if (!build_layout(run)) return std::nullopt;

    // Labels that the previous evidence excluded may be feasible now.
    std::ranges::replace(messages_, infinity, 0);
    return unary_bound;
  }

  std::optional<double> sweep(const Run& run, std::span<Label> decoded, bool /*exact_bound*/) override {
    const Index levels = std::ssize(schedule_->first_chunk) - 1;
    std::atomic<bool> is_interrupted = false;
    Sum total;
    std::vector<Sum> sums;
    for (Index i = 0; i < levels && !is_interrupted; ++i) {
      const Index level = forward_ ? i : levels - 1 - i;
      const Index first = schedule_->first_chunk[level];
      sums.assign(schedule_->first_chunk[level + 1] - first, {});
      parallel_for(std::ssize(sums), chunks_per_task_, [&](Index begin, Index end) {
        for (Index c = begin; c < end && !is_interrupted; ++c) {
          sums[c] = sweep_chunk(first + c, decoded);
          if (run.interrupted()) is_interrupted = true;
        }
      });
      for (const Sum& sum : sums) total = {total.bound + sum.bound, total.magnitude + sum.magnitude};
    }
    // The previous messages were added and subtracted again, and may be much larger than the new ones.
    message_magnitude_ += total.magnitude;
    if (is_interrupted) return std::nullopt;
    forward_ = !forward_;
    const double rounding_bound =
        get_rounding_bound(std::exchange(message_magnitude_, total.magnitude) + magnitude_);
    return total.bound == infinity ? infinity : total.bound - rounding_bound;
  }

  double get_exact_pass_cost() const override { return 0; }
  double estimate_merge_cost(Index differing_count) const override {
    return static_cast<double>(differing_count) / static_cast<double>(graph_.layout().size() + 1);
  }
  CrossoverResult merge(std::span<Label> best, Labels other) const override {
    return cross_over(*this, best, other);
  }

  double unary(Variable v, Label label) const { return unaries_[v][label]; }
  template <class Visit>
  void for_each_neighbor(Variable v, const Visit& visit) const {
    for (const Edge edge : graph_.edges_of(v)) {
      visit(get_other_end(graph_, edge),
            [&](Label label, Label neighbor_label) { return energy(edge, label, neighbor_label); });
    }
  }

 private:
  struct Sum {
    double bound = 0;
    double magnitude = 0;
  };

  // Resumes after an interrupted call.
  bool build_layout(const Run& run) {
    if (run.interrupted()) return false;
    if (!schedule_) schedule_.emplace(graph_);
    while (schedule_->chunks_added() < schedule_->chunk_count()) {
      if (run.interrupted()) return false;
      schedule_->add_chunk(graph_, table_bytes_);
    }
    if (arc_offsets_.empty()) allocate_messages();
    return true;
  }

  // Messages are stored in the order of the forward pass. All other data of a pass is copied into the order
  // of the schedule, so that it is read sequentially and messages can be prefetched.
  void allocate_messages() {
    std::vector<Index> offsets(graph_.factor_count());
    Index size = 0;
    for (const Factor f : schedule_->directions[1].factors) {
      offsets[f] = size;
      size += std::max(graph_.layout().label_count(graph_.scope(f)[0]),
                       graph_.layout().label_count(graph_.scope(f)[1]));
    }
    messages_ = Buffer<double>(size, 0);
    chunks_per_task_ = 1 + 16 * Index{graph_.factor_count()} / (size + 1);
    for (const int direction : {0, 1}) {
      sent_[direction].reserve(graph_.factor_count());
      for (const Factor f : schedule_->directions[direction].factors)
        sent_[direction].push_back(&messages_[offsets[f]]);
    }
    arc_messages_.reserve(graph_.edge_count());
    arcs_.reserve(graph_.edge_count());
    arc_offsets_.push_back(0);
    for (const Variable v : schedule_->variables) {
      for (const bool higher : {false, true}) {
        for (const Edge edge : graph_.edges_of(v)) {
          const Variable other = get_other_end(graph_, edge);
          if ((other > v) != higher) continue;
          const Factor f = edge / 2;
          arc_messages_.push_back(&messages_[offsets[f]]);
          const Potential& potential = graph_.operations(f).potential();
          arcs_.push_back({&potential, potential.as<DistanceCost>(), graph_.number(f), graph_.weight(f),
                           other, edge % 2});
        }
        arc_offsets_.push_back(static_cast<Edge>(arcs_.size()));
      }
    }
  }

  // Returns the entries of the variable at `rank` in the schedule: with `ahead`, those of the neighbors that
  // this pass has not visited, and otherwise those of the visited ones.
  template <class T>
  std::span<const T> select_side(const LargeVector<T>& by_link, Index rank, bool ahead) const {
    const Index i = 2 * rank + (ahead == forward_ ? 1 : 0);
    return std::span(by_link).subspan(arc_offsets_[i], arc_offsets_[i + 1] - arc_offsets_[i]);
  }
  double energy(Edge edge, Label label, Label neighbor_label) const {
    const Label labels[2] = {edge % 2 == 0 ? label : neighbor_label, edge % 2 == 0 ? neighbor_label : label};
    return graph_.energy(edge / 2, labels);
  }

  Sum sweep_chunk(Index chunk, std::span<Label> decoded) {
    Sum sum;
    const Index first = schedule_->first_variable[chunk];
    const Index end = schedule_->first_variable[chunk + 1];
    for (Index rank = first; rank < end; ++rank)
      __builtin_prefetch(unaries_[schedule_->variables[rank]].data());
    for (Edge i = arc_offsets_[2 * first]; i < arc_offsets_[2 * end]; ++i)
      __builtin_prefetch(arc_messages_[i]);
    for (Index rank = first; rank < end; ++rank) sum.bound += distribute_belief(rank, decoded);
    const Schedule::Direction& direction = schedule_->directions[forward_ ? 1 : 0];
    for (Index b = direction.first_batch[chunk]; b < direction.first_batch[chunk + 1]; ++b) {
      send(direction, direction.batches[b], sum);
    }
    return sum;
  }

  // Replaces each message from ahead by the input of the reverse message. Returns the minimum of the
  // remaining fraction of the belief.
  double distribute_belief(Index rank, std::span<Label> decoded) {
    thread_local std::vector<double> scratch;
    const Variable v = schedule_->variables[rank];
    const Index count = graph_.layout().label_count(v);
    scratch.assign(unaries_[v].begin(), unaries_[v].end());
    double* __restrict belief = scratch.data();
    const auto add = [&](std::span<double* const> messages) {
      for (const double* values : messages) {
        for (Index l = 0; l < count; ++l) belief[l] += values[l];
      }
    };
    const std::span<double* const> ahead = select_side(arc_messages_, rank, true);
    const std::span<double* const> behind = select_side(arc_messages_, rank, false);
    add(ahead);
    if (!decoded.empty()) decoded[v] = decode(rank, {belief, scratch.size()}, decoded);
    add(behind);

    const auto chains = std::max<std::size_t>({ahead.size(), behind.size(), 1});
    const double gamma = 1 / static_cast<double>(chains);
    for (double* values : ahead) {
      for (Index l = 0; l < count; ++l)
        values[l] = gamma * belief[l] - (values[l] < infinity ? values[l] : 0);
    }
    if (ahead.size() == chains) return 0;
    return static_cast<double>(chains - ahead.size()) * gamma * *std::min_element(belief, belief + count);
  }

  // Returns the best label given the labels behind. If all are forbidden, it returns one that agrees with the
  // evidence.
  Label decode(Index rank, std::span<const double> with_messages_from_ahead, Labels decoded) const {
    thread_local std::vector<double> energies;
    energies.assign(with_messages_from_ahead.begin(), with_messages_from_ahead.end());
    for (const Arc& arc : select_side(arcs_, rank, false)) arc.add_energies(decoded[arc.other], energies);
    const Label best = best_label(energies);
    return energies[best] < infinity ? best : best_label(unaries_[schedule_->variables[rank]]);
  }

  void send(const Schedule::Direction& direction, const Schedule::Batch& batch, Sum& sum) {
    const Index lanes = batch.lanes;
    const Index inputs = batch.label_counts[1 - batch.target];
    const Index outputs = batch.label_counts[batch.target];
    double* const* messages = &sent_[forward_ ? 1 : 0][batch.first];
    thread_local Buffer<double> scratch;
    double* rows_in = scratch.at_least((inputs + outputs) * lanes);
    double* rows_out = rows_in + inputs * lanes;
    for (Index n = 0; n < lanes; ++n) {
      const double* values = messages[n];
      for (Index l = 0; l < inputs; ++l) rows_in[l * lanes + n] = values[l];
    }
    const double* in[2] = {};
    double* out[2] = {};
    in[1 - batch.target] = rows_in;
    out[batch.target] = rows_out;
    if (batch.tables) {
      table_messages(Semiring::min, *batch.tables, batch.label_counts, lanes, in, out);
    } else {
      Tile tile = direction.tile(batch);
      tile.in = in;
      tile.out = out;
      batch.operations->messages(Semiring::min, tile);
    }

    double minimum[Schedule::max_lanes];
    double maximum[Schedule::max_lanes] = {};  // of the finite absolute values
    std::fill_n(minimum, lanes, infinity);
    for (Index l = 0; l < outputs; ++l) {
      for (Index n = 0; n < lanes; ++n) {
        const double value = rows_out[l * lanes + n];
        minimum[n] = std::min(minimum[n], value);
        maximum[n] = std::max(maximum[n], value < infinity ? std::abs(value) : 0);
      }
    }
    for (Index n = 0; n < lanes; ++n) {
      double* values = messages[n];
      const double shift = minimum[n] < infinity ? minimum[n] : 0;
      for (Index l = 0; l < outputs; ++l) values[l] = rows_out[l * lanes + n] - shift;
      sum.bound += minimum[n];
      sum.magnitude += 2 * maximum[n];
    }
  }

  const FactorGraph graph_;
  double table_bytes_;
  std::optional<Schedule> schedule_;
  Index chunks_per_task_ = 1;
  Buffer<double> messages_;
  std::array<LargeVector<double*>, 2> sent_;  // the message of each factor of a `Schedule::Direction`
  LargeVector<Edge> arc_offsets_;             // two per rank: to the lower neighbors, then to the higher ones
  LargeVector<Arc> arcs_;
  LargeVector<double*> arc_messages_;
  LabelTable unaries_;
  double magnitude_ = 0;  // of the minimum unaries
  double message_magnitude_ = 0;
  bool forward_ = true;
};

}  // namespace

std::unique_ptr<Backend> make_graph_backend(const Model& model, double table_bytes) {
  return std::make_unique<GraphBackend>(model, table_bytes);
}

double estimate_graph_bytes(const Model& model, double message_values) {
  const double stored = model.common_label_count() > 0 ? message_values / 2 : message_values;
  return FactorGraph::memory(model) + 8 * (stored + static_cast<double>(model.total_label_count())) +
         240 * static_cast<double>(model.factor_count()) + 130.0 * model.variable_count();
}

}  // namespace factorloom::trws
