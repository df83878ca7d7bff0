#include <numeric>

#include "factorloom/error.hpp"
#include "factorloom/factors/distance.hpp"
#include "factorloom/io/model_file.hpp"
#include "factorloom/io/opengm.hpp"
#include "factorloom/toolkit/operations.hpp"
#include "hdf5_arrays.hpp"
#include "opengm_types.hpp"
#include "table_writing.hpp"

namespace factorloom {
namespace opengm {
namespace {

// The types that OpenGM's command-line tools are compiled with.
constexpr Type written_types[] = {Type::table, Type::potts, Type::truncated_absolute,
                                  Type::truncated_squared};

// OpenGM needs a factor's variables in ascending order, and the first changes fastest.
std::vector<int> get_descending_order(Scope scope) {
  std::vector<int> order(scope.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](int axis) { return scope[axis]; });
  return order;
}

class ArrayWriter {
 public:
  explicit ArrayWriter(const Model& model) : model_(model) {}

  Hdf5Arrays write() {
    for_each_table(
        model_, [&](const FactorTable& table) { add_factor(Type::table, add_table(table), table.scope); },
        [&](const Group& group) {
          return group.potential->as<DistanceCost>() != nullptr || shares_table(group);
        });
    for (const Group& group : model_.groups()) {
      if (const auto* cost = group.potential->as<DistanceCost>()) {
        group.scopes.for_each(
            [&](Index factor, Scope scope) { add_distance(*cost, group.weight(factor), scope); });
      } else if (shares_table(group)) {
        add_shared_table(group);
      }
    }

    Hdf5Arrays arrays;
    std::vector<double>& header = arrays["header"];
    header = {2, 0, static_cast<double>(model_.variable_count()), factor_count_, std::size(written_types)};
    for (const Type type : written_types) {
      Functions& functions = functions_[type];
      header.insert(header.end(), {static_cast<double>(type), functions.count});
      if (functions.count == 0) continue;
      arrays[get_array_path(type, "indices")] = std::move(functions.indices);
      arrays[get_array_path(type, "values")] = std::move(functions.values);
    }
    header.push_back(1);  // The value type is double.
    const std::vector<Label> counts = model_.label_counts();
    arrays["numbers-of-states"].assign(counts.begin(), counts.end());
    if (factor_count_ > 0) arrays["factors"] = std::move(factors_);
    return arrays;
  }

 private:
  struct Functions {
    double count = 0;
    std::vector<double> indices;
    std::vector<double> values;
  };

  bool shares_table(const Group& group) const {
    return group.potential->as<Table>() != nullptr && group.weights.empty() &&
           !common_label_counts(model_, group).empty();
  }

  void add_factor(Type type, double function, Scope scope) {
    ++factor_count_;
    const auto position = static_cast<double>(std::ranges::find(written_types, type) - written_types);
    factors_.insert(factors_.end(), {function, position, static_cast<double>(scope.size())});
    const auto variables = factors_.insert(factors_.end(), scope.begin(), scope.end());
    std::sort(variables, factors_.end());
  }

  // Returns the function index.
  double add_table(const FactorTable& table) {
    Functions& tables = functions_[Type::table];
    const std::vector<int> order = get_descending_order(table.scope);
    tables.indices.push_back(static_cast<double>(order.size()));
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis)
      tables.indices.push_back(table.counts[*axis]);
    const std::vector<double> values = transpose_table(table.energies, table.counts, order);
    tables.values.append_range(values);
    return tables.count++;
  }

  void add_shared_table(const Group& group) {
    const Table& table = *group.potential->as<Table>();
    std::map<std::vector<int>, double> by_order;
    group.scopes.for_each([&](Index factor, Scope scope) {
      const auto [function, is_new] = by_order.try_emplace(get_descending_order(scope));
      if (is_new) function->second = add_table({scope, table.label_counts(factor), table.energies(factor)});
      add_factor(Type::table, function->second, scope);
    });
  }

  // Consecutive equal factors share one function.
  void add_distance(const DistanceCost& cost, double weight, Scope scope) {
    const auto [low, high] = std::minmax(scope[0], scope[1]);
    const std::vector<double> shape{1.0 * model_.label_count(low), 1.0 * model_.label_count(high)};
    const Type type = cost.is_potts()             ? Type::potts
                      : cost.norm == Norm::linear ? Type::truncated_absolute
                                                  : Type::truncated_squared;
    const double max_distance = std::pow(std::max(shape[0], shape[1]), 2);
    const std::vector<double> values =
        cost.is_potts() ? std::vector{0.0, weight * cost(0, 1)}
                        : std::vector{std::min(cost.truncation, max_distance), weight * cost.weight};
    Functions& functions = functions_[type];
    if (functions.count == 0 || !std::ranges::equal(std::span(functions.indices).last(2), shape) ||
        !std::ranges::equal(std::span(functions.values).last(2), values)) {
      ++functions.count;
      functions.indices.append_range(shape);
      functions.values.append_range(values);
    }
    add_factor(type, functions.count - 1, scope);
  }

  const Model& model_;
  std::map<Type, Functions> functions_;
  std::vector<double> factors_;
  double factor_count_ = 0;
};

}  // namespace
}  // namespace opengm

Hdf5Arrays to_opengm_arrays(const Model& model) {
  require(model.factor_count() <= max_entries_in_file / 5, "the model has {} factors, above the limit of {}",
          model.factor_count(), max_entries_in_file / 5);
  return opengm::ArrayWriter(model).write();
}

std::string format_opengm(const Model& model) { return format_hdf5(to_opengm_arrays(model)); }

}  // namespace factorloom
