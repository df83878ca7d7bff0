#include <algorithm>

#include "factorloom/error.hpp"
#include "field_updates.hpp"
#include "tape.hpp"

namespace factorloom::mean_field {
namespace {

// Each neighbor reads a block's marginals once before they are replaced, and the couplings are symmetric. The
// backward pass is therefore the forward pass in reverse order, with gradients sent instead of marginals.
template <class T>
class FieldBackwardPass {
 public:
  FieldBackwardPass(const FieldGraph& graph, bool parallel)
      : graph_(graph),
        parallel_(parallel),
        messages_(graph),
        probabilities_(graph.size()),
        energy_gradient_(graph.size()),
        base_gradient_(graph.size(), 0),
        coupling_gradient_(graph.taps.size()) {}

  /// `loss_gradient` is null except in the last iteration. The first entry of the history is not an update.
  void backpropagate(const Buffer<T>& energies, bool is_first, const LabelTable* loss_gradient,
                     bool is_log_domain) {
    for (Index b = blocks() - 1; b >= 0; --b) {
      const Index at = graph_.offset(b);
      get_plane_kernels<T>().logistic(&energies[at], &probabilities_[at], count(b));
      messages_.receive_and_correlate(b, Weights::coupling, probabilities_.data(), energy_gradient_.data(),
                                      coupling_gradient_);
      get_plane_kernels<T>().backpropagate_logistic(&probabilities_[at], &energy_gradient_[at], count(b));
      if (loss_gradient != nullptr) add_loss(b, loss_gradient->flat().data(), is_log_domain);
      if (!is_first) get_label_row_kernels<T>().add(&energy_gradient_[at], 1, &base_gradient_[at], count(b));
      if (parallel_) continue;
      if (is_first) {
        messages_.clear(b);
      } else {
        messages_.send(b, energy_gradient_.data());
      }
    }
    for (Index b = 0; b < blocks() && parallel_ && !is_first; ++b) messages_.send(b, energy_gradient_.data());
  }

  MeanFieldGradients finish(const Model& model) {
    MeanFieldGradients result{LabelTable(LabelLayout(model))};
    std::vector<double> induced_unary_gradient(graph_.taps.size());
    for (Index b = 0; b < blocks(); ++b) {
      graph_.for_each_row(b, [&](Index at, Index first) {
        double* const pairs = &result.unaries.flat()[2 * first];
        for (Index x = 0, width = graph_.width; x < width; ++x) {
          pairs[2 * x + 1] = base_gradient_[at + x] + energy_gradient_[at + x];
          pairs[2 * x] = -pairs[2 * x + 1];
        }
      });
      messages_.receive_and_correlate(b, Weights::alone, base_gradient_.data(), energy_gradient_.data(),
                                      induced_unary_gradient);
    }
    std::vector<double*> tables;
    result.groups.resize(model.groups().size());
    for (std::size_t g = 0; g < result.groups.size(); ++g) {
      std::vector<double>& compatibility_gradient = result.groups[g].compatibility;
      compatibility_gradient.resize(4 * as_field_pairs(model.groups()[g])->terms().size());
      for (std::size_t i = 0; i < compatibility_gradient.size(); i += 4)
        tables.push_back(&compatibility_gradient[i]);
    }
    for (std::size_t t = 0; t < graph_.taps.size(); ++t) {
      const FieldGraph::Tap& tap = graph_.taps[t];
      double* const table = tables[tap.number];
      for (int entry = 0; entry < 4; ++entry)
        table[entry] += (entry % 3 == 0 ? 1 : -1) * tap.scale * coupling_gradient_[t];
      const double alone =
          tap.scale * static_cast<double>(graph_.count_source_layers(tap)) * induced_unary_gradient[t];
      table[2 - tap.side] += alone;
      table[0] -= alone;
    }
    return result;
  }

 private:
  using Weights = typename FieldMessages<T>::Weights;

  Index blocks() const { return std::ssize(graph_.blocks); }
  Index count(Index block) const { return graph_.layers(block) * graph_.plane_size(); }

  void add_loss(Index block, const double* derivatives, bool is_log_domain) {
    graph_.for_each_row(block, [&](Index at, Index first) {
      const double* pairs = derivatives + 2 * first;
      for (Index x = 0, width = graph_.width; x < width; ++x) {
        const double on = probabilities_[at + x];
        const double slope = is_log_domain ? pairs[2 * x] * on - pairs[2 * x + 1] * (1 - on)
                                           : (pairs[2 * x] - pairs[2 * x + 1]) * on * (1 - on);
        energy_gradient_[at + x] += static_cast<T>(slope);
      }
    });
  }

  const FieldGraph& graph_;
  bool parallel_;
  FieldMessages<T> messages_;
  Buffer<T> probabilities_;
  Buffer<T> energy_gradient_;
  Buffer<T> base_gradient_;  // over all updates
  std::vector<double> coupling_gradient_;
};

template <class T>
class FieldTape final : public Tape {
 public:
  FieldTape(const Run& run, FieldGraph graph, const MeanFieldOptions& options)
      : model_(run.model()), graph_(std::move(graph)), schedule_(options.schedule) {
    FieldUpdates<T> updates(run, graph_, schedule_);
    require(updates.is_feasible(), "a variable has no allowed label");
    for (Index done = 0; done <= options.iterations; ++done) {
      if (done > 0) updates.iterate(false);
      std::ranges::copy(updates.energies(), history_.emplace_back(graph_.size()).begin());
    }
  }

  Index iterations() const override { return std::ssize(history_) - 1; }
  LabelTable marginals(Index iterations) const override {
    return field_marginals(model_, graph_, history_[iterations]);
  }

  MeanFieldGradients gradients(const LabelTable& derivatives, bool is_log_domain) const override {
    FieldBackwardPass<T> reverse(graph_, schedule_ == MeanFieldOptions::Schedule::parallel);
    for (Index i = iterations(); i >= 0; --i)
      reverse.backpropagate(history_[i], i == 0, i == iterations() ? &derivatives : nullptr, is_log_domain);
    return reverse.finish(model_);
  }

 private:
  const Model& model_;
  FieldGraph graph_;
  MeanFieldOptions::Schedule schedule_;
  std::vector<Buffer<T>> history_;
};

}  // namespace

std::unique_ptr<Tape> record_fields(const Run& run, const MeanFieldOptions& options) {
  FieldPlan plan(run.model(), options, options.iterations + 8);
  require_tape_memory(plan.memory, run.control());
  if (plan.uses_float) return std::make_unique<FieldTape<float>>(run, std::move(plan.graph), options);
  return std::make_unique<FieldTape<double>>(run, std::move(plan.graph), options);
}

}  // namespace factorloom::mean_field
