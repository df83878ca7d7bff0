#include "sparse_moves.hpp"

#include "factorloom/flow/exactness.hpp"

namespace factorloom::moves {
namespace {

constexpr double max_cost = 1e290;  // sums of such costs do not overflow

double find_max_magnitude(std::span<const double> energies) {
  double max_magnitude = 0;
  for (const double energy : energies)
    max_magnitude = std::max(max_magnitude, energy < infinity ? std::abs(energy) : 0);
  return max_magnitude;
}

}  // namespace

SparseMoves::SparseMoves(const Model& model, const UnaryRows& unaries, std::vector<Label>& labels)
    : unaries_(unaries), labels_(labels), nodes_(labels.size(), -1) {
  bool is_counting = true;  // the first pass needs no tables
  graph_ = make_pairwise_graph<Arc>(model.variable_count(), [&](auto&& add_edge) {
    for (const Group& group : model.groups()) {
      if (is_counting) {
        for_each_joining_factor(group, [&](Index, Scope scope) { add_edge(scope[0], {.head = scope[1]}); });
      } else {
        add_group(model, group, add_edge);
      }
    }
    is_counting = false;
  });
  std::vector<double> row;
  for (Variable v = 0; v < unaries.size() && forbids_; ++v) {
    unaries.read(v, row);
    penalty_ += find_max_magnitude(row);
  }
  penalty_ = !forbids_ ? max_cost : penalty_ > 0 ? std::min(2 * penalty_, max_cost) : 1;
}

template <class AddEdge>
void SparseMoves::add_group(const Model& model, const Group& group, const AddEdge& add_edge) {
  PairTables tables(model);
  forbids_ |= group.potential->may_forbid();
  Arc shared{};
  double max_magnitude = 0;
  const auto* cost = group.potential->as<DistanceCost>();
  if (cost != nullptr) {
    // One row, indexed by the difference of the labels, serves any number of them.
    Label max_label_count = 1;
    group.scopes.for_each_representative([&](Index /*factor*/, Scope scope) {
      for (const Variable v : scope) max_label_count = std::max(max_label_count, model.label_count(v));
    });
    LargeVector<double>& row = tables_.emplace_back();
    for (Label difference = 1 - max_label_count; difference < max_label_count; ++difference)
      row.push_back((*cost)(difference, 0));
    shared = {.table = &row[max_label_count - 1], .tail_stride = 1, .head_stride = -1};
    max_magnitude = find_max_magnitude(row);
  }
  for_each_joining_factor(group, [&](Index factor, Scope scope) {
    if (cost == nullptr && tables.load(group, factor, scope)) {
      std::span<const double> energies = tables.table().energies;
      if (group.potential->as<Table>() == nullptr)
        energies = tables_.emplace_back(energies.begin(), energies.end());
      shared = {.table = energies.data(), .tail_stride = tables.table().columns, .head_stride = 1};
      max_magnitude = find_max_magnitude(energies);
    }
    const double weight = group.weight(factor);
    add_edge(scope[0], {shared.table, weight, scope[1], shared.tail_stride, shared.head_stride});
    penalty_ += std::abs(weight) * max_magnitude;
  });
}

double SparseMoves::count_tabulated_entries(const Model& model) {
  double entries = 0;
  for (const Group& group : model.groups()) {
    if (group.potential->as<Table>() != nullptr || group.potential->as<DistanceCost>() != nullptr) continue;
    const bool varies = group.potential->varies_by_factor();
    std::vector<Label> counts;
    group.scopes.for_each_representative([&](Index /*factor*/, Scope scope) {
      if (scope.size() != 2) return;
      const bool repeats = std::exchange(counts, model.label_counts(scope)) == model.label_counts(scope);
      if (varies || !repeats)
        entries += (table_size(counts) + 12) * (varies ? group.scopes.represented_count() : 1);
    });
  }
  return entries;
}

double SparseMoves::estimate_memory_bytes(const Model& model) {
  const double variables = model.variable_count();
  const auto factors = static_cast<double>(model.factor_count());
  const double entries = count_tabulated_entries(model);
  const double scratch_entries = 2 * std::min<double>(entries, PairTables::max_entries);
  return SparseNetwork::estimate_memory_bytes(variables, factors) + 32 * variables +
         2 * sizeof(Arc) * factors + sizeof(double) * (entries + scratch_entries);
}

// Let a, b and c be the energies at 00, 01 and 10 minus that at 11. The ends of an edge split -a as evenly as
// non-negative capacities allow.
void SparseMoves::build_network(Label zero, Label one) {
  const auto get_zero_label = [&](Variable v) { return zero == current ? labels_[v] : zero; };
  SparseNetwork::Edges edges = network_.release_edges();
  edges.clear();
  std::vector<double> supplies(variables_.size());
  for (std::int32_t node = 0; node < std::ssize(variables_); ++node) {
    const Variable v = variables_[node];
    const Label label = get_zero_label(v);
    double supply = unaries_(v, one) - unaries_(v, label);
    for (const Arc& arc : graph_[v]) {
      const auto get_cost = [&](Label tail_label, Label head_label) {
        return std::min(arc(tail_label, head_label), penalty_);
      };
      const std::int32_t neighbor = nodes_[arc.head];
      if (neighbor < 0) {
        supply += get_cost(one, labels_[arc.head]) - get_cost(label, labels_[arc.head]);
      } else if (neighbor > node) {
        const double both = get_cost(one, one);
        const double a = get_cost(label, get_zero_label(arc.head)) - both;
        const double b = get_cost(label, one) - both;
        const double c = get_cost(one, get_zero_label(arc.head)) - both;
        const double split = std::max(std::min(-a / 2, b - a), -c);
        supply -= a + split;
        supplies[neighbor] += split;
        edges.push_back({{node, neighbor}, {std::max(b - a - split, 0.0), c + split}});
      }
    }
    supplies[node] += supply;
  }
  network_ = SparseNetwork(std::ssize(variables_), std::move(edges));
  network_.set_supplies(std::move(supplies));
}

Label SparseMoves::get_label_after(Variable v, Label zero, Label one) const {
  if (nodes_[v] >= 0 && flow_.sides()[nodes_[v]] > 0) return one;
  return nodes_[v] < 0 || zero == current ? labels_[v] : zero;
}

EnergyChange SparseMoves::evaluate_move(Label zero, Label one) const {
  EnergyChange change;
  for (const Variable v : variables_) {
    const Label label = get_label_after(v, zero, one);
    if (label == labels_[v]) continue;
    change.replace(unaries_(v, labels_[v]), unaries_(v, label));
    for (const Arc& arc : graph_[v]) {
      const Label neighbor_label = get_label_after(arc.head, zero, one);
      if (neighbor_label != labels_[arc.head] && arc.head < v) continue;  // counted from the other end
      change.replace(arc(labels_[v], labels_[arc.head]), arc(label, neighbor_label));
    }
  }
  return change;
}

EnergyChange SparseMoves::try_move(std::span<const Variable> variables, Label zero, Label one, double energy,
                                   const std::function<bool()>& interrupted) {
  for (const Variable v : variables_) nodes_[v] = -1;
  variables_.clear();
  for (const Variable v : variables) {
    const Label label = zero == current ? labels_[v] : zero;
    if (label == one || std::max(unaries_(v, label), unaries_(v, one)) == infinity) continue;
    nodes_[v] = static_cast<std::int32_t>(variables_.size());
    variables_.push_back(v);
  }
  if (variables_.empty()) return {};
  build_network(zero, one);
  const FlowStart start =
      is_negligible(network_.rounding_scale(), energy) ? FlowStart::warm : FlowStart::careful;
  if (!flow_.solve(network_, start, interrupted)) return {};
  const EnergyChange change = evaluate_move(zero, one);
  if (!change.is_improvement()) return {};
  affected_.clear();
  for (const Variable v : variables_) {
    const Label label = get_label_after(v, zero, one);
    if (std::exchange(labels_[v], label) == label) continue;
    affected_.push_back(v);
    for (const Arc& arc : graph_[v]) affected_.push_back(arc.head);
  }
  return change;
}

}  // namespace factorloom::moves
