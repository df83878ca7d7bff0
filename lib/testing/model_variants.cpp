#include "model_variants.hpp"

#include <algorithm>

#include "factorloom/factors/distance.hpp"

namespace factorloom::testing {
namespace {

std::vector<double> read_scaled(const Array& array, double multiplier = 1) {
  std::vector<double> values(array.size());
  array.read(0, values);
  for (double& value : values) value *= multiplier;
  return values;
}

void add_scaled_group(const Group& group, double multiplier, Model& model) {
  const Array weights = read_scaled(group.weights);
  if (const auto* table = group.potential->as<Table>()) {
    const auto scale_table = [&](std::span<double> energies) {
      for (double& energy : energies) energy *= multiplier;
    };
    model.add(group.scopes, table->transform(scale_table), weights);
  } else if (const auto* cost = group.potential->as<DistanceCost>()) {
    model.add(group.scopes, Distance({cost->norm, multiplier * cost->weight, cost->truncation}), weights);
  } else if (multiplier == 1) {
    model.add(group.scopes, group.potential, weights);
  } else {
    model.add(group.scopes, group.potential,
              weights.empty() ? std::vector(group.scopes.factor_index_bound(), multiplier)
                              : read_scaled(weights, multiplier));
  }
}

}  // namespace

Model rebuild_model(const Model& model, double multiplier) {
  Model rebuilt;
  const auto add_variables_until = [&](Variable end) {
    while (rebuilt.variable_count() < end) rebuilt.add_variable(model.label_count(rebuilt.variable_count()));
  };
  for (const Block& block : model.blocks()) {
    add_variables_until(block.first);
    rebuilt.add_block(block.shape, block.labels);
  }
  add_variables_until(model.variable_count());
  for (const auto& [block, energies] : model.unaries())
    rebuilt.set_unaries(block, read_scaled(energies, multiplier));
  for (const Group& group : model.groups()) add_scaled_group(group, multiplier, rebuilt);
  return rebuilt;
}

ModelEditor::ModelEditor(const Family& family, Random& random) : family_(family), random_(random) {
  replace();
}

std::string ModelEditor::replace() {
  model_ = family_.make(random_);
  arrays_.clear();
  added_tables_.clear();
  for (const auto& [block, energies] : std::vector(model_.unaries()))
    model_.set_unaries(block, borrow(read_scaled(energies)));
  for (const Group& group : model_.groups()) {
    if (!group.weights.empty()) model_.set_weights(group.id, borrow(read_scaled(group.weights)));
  }
  return "assignment";
}

Array ModelEditor::borrow(std::vector<double> values) {
  return Array::borrow(arrays_.emplace_back(std::move(values)));
}

std::vector<double> ModelEditor::make_weights(const Group& group) {
  std::vector<double> weights(group.scopes.factor_index_bound());
  const double min_weight = group.potential->may_forbid() || random_.chance(0.7) ? 0 : -1;
  for (double& weight : weights) weight = random_.chance(0.1) ? 0 : random_.uniform(min_weight, 3);
  return weights;
}

// Nonnegative finite values are valid both as unaries and as weights.
std::string ModelEditor::overwrite_array() {
  const double max_value = random_.chance(0.5) ? 0.1 : 50;
  for (double& value : arrays_[random_.below(std::ssize(arrays_))]) value = random_.uniform(0, max_value);
  return "a write to a borrowed array";
}

std::string ModelEditor::edit_table(const Group& group) {
  const auto* table = group.potential->as<Table>();
  EnergySource source(random_);
  const auto randomize = [&](std::span<double> energies) {
    std::ranges::generate(energies, [&] { return source.finite(); });
  };
  const bool is_pool = std::ranges::contains(added_tables_, group.id, &FactorId::group);
  if (table->is_shared()) {
    model_.set_potential(group.id, table->transform(randomize));
    return "set_potential";
  }
  const FactorId factor = is_pool ? added_tables_.back() : FactorId{group.id, 0};
  std::vector<double> energies(table->energies(is_pool ? table->table_count() - 1 : 0).size());
  randomize(energies);
  model_.set_table(factor, energies);
  return "set_table";
}

std::string ModelEditor::edit_group(const Group& group) {
  if (random_.chance(0.2)) {
    std::erase_if(added_tables_, [&](FactorId factor) { return factor.group == group.id; });
    model_.remove_group(group.id);
    return "remove_group";
  }
  if (group.potential->as<Table>() != nullptr) return edit_table(group);
  if (const auto* cost = group.potential->as<DistanceCost>(); cost != nullptr && random_.chance(0.5)) {
    const double truncation = random_.chance(0.5) ? cost->truncation : random_.between(1, 3);
    model_.set_potential(group.id, Distance({cost->norm, random_.uniform(-0.5, 3), truncation}));
    return "set_potential";
  }
  model_.set_weights(group.id, borrow(make_weights(group)));
  return "set_weights";
}

std::string ModelEditor::edit() {
  if (!arrays_.empty() && random_.chance(0.35)) return overwrite_array();
  if (!added_tables_.empty() && random_.chance(0.3)) {
    model_.remove_table(added_tables_.back());
    added_tables_.pop_back();
    return "remove_table";
  }
  if (!model_.groups().empty() && random_.chance(0.75))
    return edit_group(model_.groups()[random_.below(std::ssize(model_.groups()))]);
  const std::vector<Variable> scope = random_scope(model_, random_.between(0, 2), random_);
  const auto entry_count = static_cast<Index>(table_size(model_.label_counts(scope)));
  added_tables_.push_back(model_.add_table(scope, EnergySource(random_).energies(entry_count)));
  return "add_table";
}

}  // namespace factorloom::testing
