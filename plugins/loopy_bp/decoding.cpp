#include "decoding.hpp"

#include <algorithm>

#include "factorloom/runtime/work_counter.hpp"
#include "factorloom/toolkit/single_factor.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom {
namespace {

using Edge = FactorGraph::Edge;
using Factor = FactorGraph::Factor;

constexpr Label unassigned = -1;
// A factor of higher arity assigns all its variables at once, since one message for each would take quadratic
// time.
constexpr std::size_t max_sequential_arity = 32;

class Decoder {
 public:
  Decoder(const Run& run, const MessageBatches& state)
      : state_(state),
        graph_(state.graph()),
        messages_(state),
        factor_(graph_),
        counter_(run, "loopy_bp", infinity),
        labels_(graph_.variable_count(), unassigned),
        touched_(graph_.factor_count()) {}

  std::vector<Label> decode() {
    for (Factor f = 0; f < graph_.factor_count(); ++f) {
      if (graph_.scope(f).size() > max_sequential_arity) assign_factor(f);
    }
    std::size_t next = 0;
    for (Variable root = 0; root < graph_.variable_count(); ++root) {
      for (queue_.push_back(root); next < queue_.size(); ++next) {
        if (labels_[queue_[next]] == unassigned)
          assign(queue_[next], get_best_conditional_label(queue_[next]));
      }
    }
    return std::move(labels_);
  }

 private:
  void assign(Variable v, Label label) {
    labels_[v] = label;
    for (const Edge e : graph_.edges_of(v)) {
      const Factor f = graph_.factor_of(e);
      if (touched_[f]) continue;
      touched_[f] = true;
      queue_.insert(queue_.end(), graph_.scope(f).begin(), graph_.scope(f).end());
    }
  }

  // Selects a factor with its incoming messages, in which assigned variables are clamped.
  void select(Factor f) {
    factor_.select(f);
    rows_.clear();
    for (Edge e = graph_.first_edge(f); e < graph_.first_edge(f + 1); ++e) {
      const Variable v = graph_.variable_of(e);
      for (Label l = 0; l < graph_.layout().label_count(v); ++l) {
        rows_.push_back(labels_[v] == unassigned ? messages_.incoming(e, l) : l == labels_[v] ? 0 : infinity);
      }
    }
    const double* row = rows_.data();
    for (Index p = 0; p < std::ssize(factor_.in); row += graph_.layout().label_count(graph_.scope(f)[p++]))
      factor_.in[p] = row;
    counter_.add_work(10 * static_cast<double>(rows_.size()));
  }

  void assign_factor(Factor f) {
    select(f);
    const Labels chosen = factor_.choose();
    for (Index p = 0; p < std::ssize(chosen); ++p) {
      if (labels_[graph_.scope(f)[p]] == unassigned) assign(graph_.scope(f)[p], chosen[p]);
    }
  }

  Label get_best_conditional_label(Variable v) {
    const auto belief = state_.beliefs()[v];
    costs_.assign(belief.begin(), belief.end());
    message_.resize(belief.size());
    for (const Edge e : graph_.edges_of(v)) {
      const Factor f = graph_.factor_of(e);
      if (!touched_[f]) continue;
      select(f);
      factor_.out[e - graph_.first_edge(f)] = message_.data();
      factor_.messages(Semiring::min);
      for (Label l = 0; l < std::ssize(costs_); ++l) {
        if (costs_[l] < infinity) costs_[l] += message_[l] - messages_.outgoing(e, l);
      }
    }
    const Label best = best_label(costs_);
    return costs_[best] < infinity ? best : best_label(belief);
  }

  const MessageBatches& state_;
  const FactorGraph& graph_;
  MessageBatches::EdgeMessages messages_;
  SingleFactor factor_;
  WorkCounter counter_;
  std::vector<Label> labels_;
  std::vector<bool> touched_;  // factors with an assigned variable
  std::vector<Variable> queue_;
  std::vector<double> rows_;
  std::vector<double> costs_;
  std::vector<double> message_;
};

}  // namespace

std::vector<Label> decode_sequentially(const Run& run, const MessageBatches& state) {
  if (state.graph().edge_count() > 100'000 && run.interrupted())
    return {};  // the setup of the decoder cannot be interrupted
  try {
    return Decoder(run, state).decode();
  } catch (const Interrupted&) {
    return {};
  }
}

}  // namespace factorloom
