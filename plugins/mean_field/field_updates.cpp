#include "field_updates.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/toolkit/fixed_work.hpp"
#include "factorloom/toolkit/unaries.hpp"
#include "iteration.hpp"

namespace factorloom::mean_field {
namespace {

template <class T>
Result solve_fields(const Run& run, const FieldPlan& plan, const MeanFieldOptions& options) {
  FieldUpdates<T> updates(run, plan.graph, options.schedule);
  if (!updates.is_feasible()) return {.status = Status::infeasible};
  Result result{.status = Status::approximate};
  run_updates(run, options, options.iterations, result,
              [&] { return updates.iterate(options.tolerance > 0); });
  LabelTable marginals = field_marginals(run.model(), plan.graph, updates.energies());
  result.labels.resize(marginals.size());
  const double* pairs = marginals.flat().data();
  for (Index v = 0; v < std::ssize(result.labels); ++v)
    result.labels[v] = pairs[2 * v + 1] > pairs[2 * v] ? 1 : 0;
  result.energy_is_filtered = plan.is_filtered || plan.uses_float;
  if (run.query().task != Task::map) {
    result.log_z = -updates.free_energy(marginals);
    if (!result.energy_is_filtered) result.log_z_lower = *result.log_z;
  }
  if (result.energy_is_filtered) result.energy = updates.energy(result.labels);
  if (run.query().task == Task::marginals) result.marginals = std::move(marginals);
  return result;
}

}  // namespace

bool is_field_model(const Model& model) {
  if (model.groups().empty() || !std::ranges::all_of(model.groups(), as_field_pairs)) return false;
  const Shape& shape = model.groups()[0].scopes.pairs()->first.shape;
  Index variables = 0;
  for (const Block& block : model.blocks()) {
    if (block.label_count() != 2 || block.size() == 0 || block.shape.rank() != 3 ||
        block.shape != Shape{block.shape[0], shape[1], shape[2]})
      return false;
    variables += block.size();
  }
  return variables == model.variable_count() && std::ranges::all_of(model.groups(), [&](const Group& group) {
           return std::ranges::count(model.blocks(), group.scopes.pairs()->first) == 1 &&
                  std::ranges::count(model.blocks(), group.scopes.pairs()->second) == 1;
         });
}

FieldPlan::FieldPlan(const Model& model, const MeanFieldOptions& options, Index extra_arrays)
    : graph(model.blocks(), model.groups()) {
  if (options.self_messages) throw Refusal("self_messages = true is not supported for binary fields");
  const auto sites = static_cast<double>(graph.plane_size());
  double values = static_cast<double>(graph.size()) * static_cast<double>(7 + extra_arrays);
  for (const FieldPairs::Kernel& kernel : graph.kernels) {
    const auto* general = std::get_if<GaussianKernel>(&kernel);
    if (general == nullptr) continue;
    is_filtered |= general->filtering() != Filtering::exact;
    memory += general->cost(1).build_bytes;
    values += general->cost(1).pass_values;
  }
  for (const FieldGraph::Channel& channel : graph.channels) {
    const double* width = std::get_if<double>(&graph.kernels[channel.kernel]);
    work += width != nullptr ? sites * *width / 2
                             : std::get<GaussianKernel>(graph.kernels[channel.kernel]).cost(1).pass_work;
  }
  work += sites * static_cast<double>(graph.taps.size()) / 30 + static_cast<double>(graph.size());
  values += static_cast<double>(graph.filtered_size);

  const bool fits = std::ranges::all_of(graph.taps, [](const FieldGraph::Tap& tap) {
    return std::ranges::all_of(tap.term->table, [](double x) { return std::abs(x) < 1e18; });
  });
  uses_float = options.precision == MeanFieldOptions::Precision::automatic
                   ? fits && (is_filtered || model.variable_count() > 1 << 14)
                   : options.precision == MeanFieldOptions::Precision::float32;
  memory += values * (uses_float ? sizeof(float) : sizeof(double)) + 20.0 * model.variable_count();
}

Verdict plan_fields(const Run& run, const MeanFieldOptions& options) {
  const auto plan = std::make_shared<const FieldPlan>(run.model(), options);
  const Engine engine = [plan, options](const Run& current) {
    return plan->uses_float ? solve_fields<float>(current, *plan, options)
                            : solve_fields<double>(current, *plan, options);
  };
  return {.fit = Fit::approximate,
          .reason = "independent marginals of binary fields, with shared filters",
          .memory = plan->memory,
          .work = plan->work * static_cast<double>(options.iterations + 3),
          .engine = keeping_time({5 * plan->work, 4 * plan->work}, engine),
          .reusable = true};
}

template <class T>
FieldUpdates<T>::FieldUpdates(const Run& run, const FieldGraph& graph, MeanFieldOptions::Schedule schedule)
    : run_(run),
      graph_(graph),
      schedule_(schedule),
      messages_(graph),
      induced_unaries_(graph.size()),
      base_(graph.size()),
      energies_(graph.size(), std::numeric_limits<T>::infinity()),
      probabilities_(graph.size()),
      damping_(graph.blocks.size()) {
  const auto has_constant = [](const FieldGraph::Tap& tap) { return tap.term->table[0] != 0; };
  if (std::ranges::any_of(graph.taps, has_constant)) constant_ = messages_.total(Weights::constant, nullptr);
  for (Index b = 0; b < blocks(); ++b) {
    const Index at = graph.offset(b);
    // The curvature of the entropy is at least 4, and that of the couplings within a block is at most their
    // maximum row sum. A step damped by the ratio minimizes an upper bound on the free energy that is tight
    // at its start.
    if (schedule == MeanFieldOptions::Schedule::convergent) {
      messages_.receive(b, Weights::magnitude, nullptr, induced_unaries_.data());
      damping_[b] =
          std::max<double>(0, *std::max_element(&induced_unaries_[at], &induced_unaries_[at + count(b)]) / 4);
    }
    messages_.receive(b, Weights::alone, nullptr, induced_unaries_.data());
    read_unaries(b);
    std::transform(&induced_unaries_[at], &induced_unaries_[at + count(b)], &energies_[at], &base_[at],
                   std::plus());
  }
  for (Index b = 0; b < blocks() && feasible_; ++b) send_marginals(b);
}

template <class T>
void FieldUpdates<T>::read_unaries(Index block) {
  const Array& unaries =
      unaries_.emplace_back(block_unaries(run_.model(), graph_.blocks[block], run_.query().evidence));
  std::vector<double> pairs(2 * graph_.width);
  int has_nan = 0;
  graph_.for_each_row(block, [&](Index at, Index first) {
    unaries.read(2 * (first - graph_.blocks[block].first), pairs);
    T* const row = &energies_[at];
    for (Index x = 0, width = graph_.width; x < width; ++x) {
      row[x] = static_cast<T>(pairs[2 * x + 1] - pairs[2 * x]);
      has_nan |= static_cast<int>(std::isnan(row[x]));
    }
  });
  feasible_ &= has_nan == 0;
}

template <class T>
void FieldUpdates<T>::send_marginals(Index block) {
  const Index at = graph_.offset(block);
  get_plane_kernels<T>().logistic(&energies_[at], &probabilities_[at], count(block));
  messages_.send(block, probabilities_.data());
}

template <class T>
double FieldUpdates<T>::iterate(bool compute_change) {
  const bool parallel = schedule_ == MeanFieldOptions::Schedule::parallel;
  for (Index b = 0; b < blocks() && parallel; ++b)
    messages_.receive(b, Weights::coupling, base_.data(), energies_.data());
  double change = compute_change ? 0 : infinity;
  for (Index b = 0; b < blocks(); ++b) {
    const Index at = graph_.offset(b);
    T* const before = compute_change || damping_[b] > 0 ? previous_.at_least(count(b)) : nullptr;
    if (damping_[b] > 0) std::copy_n(&energies_[at], count(b), before);
    if (!parallel) messages_.receive(b, Weights::coupling, base_.data(), energies_.data());
    for (Index i = 0; damping_[b] > 0 && i < count(b); ++i)
      energies_[at + i] = static_cast<T>((energies_[at + i] + damping_[b] * before[i]) / (1 + damping_[b]));
    if (compute_change) std::copy_n(&probabilities_[at], count(b), before);
    send_marginals(b);
    if (compute_change) {
      change = std::max(change, (1 + damping_[b]) * get_label_row_kernels<T>().max_abs_difference(
                                                        before, &probabilities_[at], count(b)));
    }
  }
  return change;
}

template <class T>
double FieldUpdates<T>::pair_energy() {
  double sum = constant_ + messages_.total(Weights::coupling, probabilities_.data()) / 2;
  for (Index b = 0; b < blocks(); ++b)
    sum += get_label_row_kernels<T>().dot(&probabilities_[graph_.offset(b)],
                                          &induced_unaries_[graph_.offset(b)], count(b));
  return sum;
}

template <class T>
double FieldUpdates<T>::free_energy(const LabelTable& marginals) {
  constexpr Index chunk = 2048;
  std::vector<double> unaries;
  double sum = pair_energy();
  for (Index b = 0; b < blocks(); ++b) {
    for (Index done = 0; done < unaries_[b].size(); done += chunk) {
      unaries.resize(std::min(chunk, unaries_[b].size() - done));
      unaries_[b].read(done, unaries);
      sum += get_label_row_kernels<double>().free_energy(marginals[graph_.blocks[b].first].data() + done,
                                                         unaries.data(), std::ssize(unaries));
    }
  }
  return sum;
}

template <class T>
double FieldUpdates<T>::energy(Labels labeling) {
  double sum = 0;
  for (Index b = 0; b < blocks(); ++b) {
    const Block& block = graph_.blocks[b];
    graph_.for_each_row(
        b, [&](Index at, Index v) { std::copy_n(&labeling[v], graph_.width, &probabilities_[at]); });
    messages_.send(b, probabilities_.data());
    for (Index i = 0; i < block.size(); ++i) sum += unaries_[b][2 * i + labeling[block.first + i]];
  }
  return sum + pair_energy();
}

template <class T>
LabelTable field_marginals(const Model& model, const FieldGraph& graph, const Buffer<T>& energies) {
  LabelTable table{LabelLayout(model)};
  const Index width = graph.width;
  std::vector<T> pairs(2 * width + row_padding);
  std::vector<T> probabilities(pairs.size());
  std::vector<T> scratch(pairs.size());
  const LabelRowKernels<T>& row_kernels = get_label_row_kernels<T>();
  int overflowed = 0;
  for (Index b = 0; b < std::ssize(graph.blocks); ++b) {
    graph.for_each_row(b, [&](Index at, Index first) {
      for (Index x = 0; x < width; ++x) {
        const T energy = energies[at + x];
        overflowed |= static_cast<int>(std::isnan(energy));
        pairs[2 * x] = energy < 0 ? -energy : 0;
        pairs[2 * x + 1] = energy > 0 ? energy : 0;
      }
      row_kernels.softmax(pairs.data(), scratch.data(), probabilities.data(), width, 2, nullptr);
      std::copy_n(probabilities.data(), 2 * width, &table.flat()[2 * first]);
    });
  }
  require(overflowed == 0, "mean field overflowed; smaller energies or precision=float64 may help");
  return table;
}

template class FieldUpdates<float>;
template class FieldUpdates<double>;
template LabelTable field_marginals(const Model&, const FieldGraph&, const Buffer<float>&);
template LabelTable field_marginals(const Model&, const FieldGraph&, const Buffer<double>&);

}  // namespace factorloom::mean_field
