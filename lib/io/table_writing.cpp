#include "table_writing.hpp"

#include <charconv>

#include "factorloom/error.hpp"
#include "factorloom/io/model_file.hpp"
#include "factorloom/toolkit/operations.hpp"

namespace factorloom {
namespace {

double count_entries(const Model& model, const Group& group) {
  double entries = 0;
  group.scopes.for_each_representative([&](Index, Scope scope) {
    double size = 1;
    for (const Variable v : scope) size *= model.label_count(v);
    entries += size;
  });
  return group.scopes.list() != nullptr ? entries : entries * static_cast<double>(group.scopes.size());
}

}  // namespace

void append_probability(std::string& text, double energy) {
  const double probability = std::exp(-energy);
  require(energy == infinity || std::isnormal(probability),
          "the energy {} is out of range as a probability; .json, .LG and .h5 hold energies", energy);
  char digits[32];
  char* end = std::to_chars(digits, std::end(digits), probability, std::chars_format::general, 12).ptr;
  double rounded = 0;
  std::from_chars(digits, end, rounded);
  if (-std::log(rounded) != energy) end = std::to_chars(digits, std::end(digits), probability).ptr;
  text.append(digits, end);
}

void for_each_table(const Model& model, const std::function<void(const FactorTable&)>& visit,
                    const std::function<bool(const Group&)>& is_excluded) {
  std::vector<const Group*> groups;
  double entries = 0;
  for (const Unaries& unaries : model.unaries()) entries += static_cast<double>(unaries.energies.size());
  for (const Group& group : model.groups()) {
    if (is_excluded && is_excluded(group)) continue;
    groups.push_back(&group);
    entries += count_entries(model, group);
    if (entries > max_entries_in_file) {
      fail(
          "with its {} factors as tables, the model has {:.3g} entries, above the limit of {}; .json keeps "
          "the structure of most built-in factors",
          group.potential->name(), entries, max_entries_in_file);
    }
  }

  std::vector<double> energies;
  for (const auto& [block, unaries] : model.unaries()) {
    const Label count = block.label_count();
    for (Index site = 0; site < block.size(); ++site) {
      energies.resize(count);
      unaries.read(site * count, energies);
      const Variable v = block[site];
      visit({Scope(&v, 1), std::span(&count, 1), energies});
    }
  }
  for (const Group* group : groups) {
    group->scopes.for_each([&](Index factor, Scope scope) {
      const std::vector<Label> counts = model.label_counts(scope);
      energies.resize(static_cast<Index>(table_size(counts)));
      tabulate(*group->potential, factor, group->weight(factor), counts, energies.data());
      visit({scope, counts, energies});
    });
  }
}

std::vector<double> transpose_table(std::span<const double> energies, std::span<const Label> counts,
                                    std::span<const int> order) {
  const Index arity = std::ssize(counts);
  std::vector<Index> strides(arity, 1);
  for (Index p = arity - 1; p > 0; --p) strides[p - 1] = strides[p] * counts[p];
  std::vector<double> result(energies.size());
  std::vector<Label> labels(arity);
  Index source = 0;
  for (double& energy : result) {
    energy = energies[source];
    for (Index p = arity - 1; p >= 0; --p) {
      const int axis = order[p];
      source += strides[axis];
      if (++labels[p] < counts[axis]) break;
      source -= strides[axis] * std::exchange(labels[p], 0);
    }
  }
  return result;
}

}  // namespace factorloom
