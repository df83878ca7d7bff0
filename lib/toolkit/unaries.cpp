#include "factorloom/toolkit/unaries.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/kernels/rows.hpp"

namespace factorloom {
namespace {

template <class Visit>
void for_each_of_arity(const Model& model, std::size_t arity, const Visit& visit) {
  for (const Group& group : model.groups()) {
    const ScopeList* list = group.scopes.list();
    if (list == nullptr || (list->ends.empty() && list->arity != static_cast<int>(arity))) continue;
    group.scopes.for_each([&](Index factor, Scope scope) {
      if (scope.size() == arity) visit(group, factor, scope);
    });
  }
}

double get_checked_energy(const Model& model, const Group& group, Index factor, Scope scope, Labels labels) {
  const double energy = group.energy(factor, labels);
  if (!(energy > -infinity)) fail("{} gave an energy of {}", model.describe(group, factor, scope), energy);
  return energy;
}

// Adds the terms of the variables from `first` to `end` into the rows that `get_row` gives.
template <class GetRow>
void add_terms(const Model& model, const Evidence& evidence, Variable first, Variable end,
               const GetRow& get_row) {
  const auto is_in_range = [&](Variable v) { return v >= first && v < end; };
  std::vector<double> chunk;
  for (const auto& [block, energies] : model.unaries()) {
    const Variable from = std::max(first, block.first);
    const Index length = (std::min<Index>(end, block.first + block.size()) - from) * block.label_count();
    for (Index visited_count = 0; visited_count < length; visited_count += std::ssize(chunk)) {
      chunk.resize(std::min<Index>(4096, length - visited_count));
      energies.read(Index{from - block.first} * block.label_count() + visited_count, chunk);
      double* out = get_row(from).data() + visited_count;
      for (Index i = 0; i < std::ssize(chunk); ++i) out[i] += chunk[i];
    }
  }
  for_each_of_arity(model, 1, [&](const Group& group, Index factor, Scope scope) {
    if (!is_in_range(scope[0])) return;
    const std::span<double> row = get_row(scope[0]);
    for (Label l = 0; l < std::ssize(row); ++l)
      row[l] += get_checked_energy(model, group, factor, scope, Labels(&l, 1));
  });
  for (const auto [variable, label] : evidence) {
    if (!is_in_range(variable)) continue;
    const std::span<double> row = get_row(variable);
    const double kept = row[label];
    std::ranges::fill(row, infinity);
    row[label] = kept;
  }
}

}  // namespace

LabelTable gather_unaries(const Model& model, const Evidence& evidence) {
  LabelTable table{LabelLayout(model)};
  add_terms(model, evidence, 0, model.variable_count(), [&](Variable v) { return table[v]; });
  return table;
}

Array block_unaries(const Model& model, const Block& block, const Evidence& evidence) {
  Index sources = std::ranges::count_if(
      evidence, [&](const Observation& observation) { return block.contains(observation.variable); });
  for_each_of_arity(model, 1,
                    [&](const Group&, Index, Scope scope) { sources += block.contains(scope[0]) ? 1 : 0; });
  const Unaries* sole_unaries = nullptr;
  for (const Unaries& unaries : model.unaries()) {
    if (unaries.block.contains(block.first) || block.contains(unaries.block.first)) ++sources;
    if (unaries.block.first == block.first && unaries.block.size() == block.size()) sole_unaries = &unaries;
  }
  if (sole_unaries != nullptr && sources == 1) return sole_unaries->energies;

  const Index width = block.label_count();
  std::vector<double> sum(block.size() * width);
  add_terms(model, evidence, block.first, static_cast<Variable>(block.first + block.size()),
            [&](Variable v) { return std::span(sum).subspan((v - block.first) * width, width); });
  return {std::move(sum), {block.size(), width}};
}

double constant_energy(const Model& model) {
  double constant = 0;
  for_each_of_arity(model, 0, [&](const Group& group, Index factor, Scope scope) {
    constant += get_checked_energy(model, group, factor, scope, {});
  });
  return constant;
}

std::vector<Label> observed_labels(const Model& model, const Evidence& evidence) {
  std::vector<Label> labels(model.variable_count(), -1);
  for (const auto [variable, label] : evidence) labels[variable] = label;
  return labels;
}

Label best_label(std::span<const double> energies) {
  return static_cast<Label>(std::ranges::min_element(energies) - energies.begin());
}

double combine(Semiring semiring, std::span<const double> energies) {
  const double minimum = std::ranges::min(energies);
  if (semiring == Semiring::min || minimum == infinity) return minimum;
  double sum = 0;
  for (const double energy : energies) sum += energy == minimum ? 1 : std::exp(minimum - energy);
  return minimum - std::log(sum);
}

double to_probabilities(std::span<double> energies) {
  const double minimum = std::ranges::min(energies);
  if (minimum == infinity) {
    std::ranges::fill(energies, 0);
    return infinity;
  }
  const double sum = exponentiate_row(energies, minimum);
  for (double& probability : energies) probability /= sum;
  return minimum - std::log(sum);
}

Label draw_label(std::span<double> energies, double uniform) {
  to_probabilities(energies);
  Label drawn = 0;
  for (Label label = 0; label < std::ssize(energies) && uniform >= 0; ++label) {
    if (energies[label] > 0) drawn = label;
    uniform -= energies[label];
  }
  return drawn;
}

}  // namespace factorloom
