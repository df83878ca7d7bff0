#include "factor_collector.hpp"

#include "factorloom/error.hpp"
#include "factorloom/factors/sparse_pattern.hpp"
#include "factorloom/io/model_file.hpp"
#include "join.hpp"

namespace factorloom {
namespace {

std::vector<double> make_dense_table(const SparseTable& sparse_table) {
  const Index arity = std::ssize(sparse_table.counts);
  std::vector<double> table(static_cast<Index>(table_size(sparse_table.counts)), NAN);
  for (Index i = 0; i < std::ssize(sparse_table.energies); ++i) {
    const Labels labels = Labels(sparse_table.labels).subspan(i * arity, arity);
    Index entry = 0;
    for (Index p = 0; p < arity; ++p) entry = entry * sparse_table.counts[p] + labels[p];
    require(!std::isnan(sparse_table.energies[i]), "a listed value is NaN");
    if (!std::isnan(table[entry]) && table[entry] != sparse_table.energies[i])
      fail("the labels ({}) are listed twice, with different values", join(labels, ", "));
    table[entry] = sparse_table.energies[i];
  }
  std::ranges::replace_if(
      table, [](double energy) { return std::isnan(energy); }, sparse_table.default_energy);
  return table;
}

}  // namespace

void add_declared_variable(Model& model, Index label_count) {
  require(label_count <= max_labels_in_file - model.total_label_count(),
          "there are more than {} states in total", max_labels_in_file);
  model.add_variable(label_count);
}

void SparseTable::append_first_fastest(Index position, double energy) {
  for (const Label count : counts) {
    labels.push_back(static_cast<Label>(position % count));
    position /= count;
  }
  energies.push_back(energy);
}

FactorCollector::FactorCollector(Model& model, Index file_size)
    : model_(model), remaining_entries_(std::min<double>(max_entries_in_file, (1 << 22) + 64 * file_size)) {}

bool FactorCollector::try_reserve_table(const SparseTable& sparse_table) {
  const double size = table_size(sparse_table.counts);
  if (size <= 16.0 * static_cast<double>(sparse_table.energies.size() + 1)) return true;
  if (size > (sparse_table.counts.size() <= 2 ? 1 << 22 : 1 << 12) || size > remaining_entries_) return false;
  remaining_entries_ -= size;
  return true;
}

void FactorCollector::add(Scope scope, SparseTable sparse_table) {
  if (try_reserve_table(sparse_table)) {
    model_.add_table(scope, make_dense_table(sparse_table));
    return;
  }
  model_.add(std::vector(scope.begin(), scope.end()),
             SparsePattern(std::ssize(scope), std::move(sparse_table.labels),
                           std::move(sparse_table.energies), sparse_table.default_energy));
}

Index FactorCollector::define_function(SparseTable sparse_table) {
  if (try_reserve_table(sparse_table))
    return define_function(sparse_table.counts, make_dense_table(sparse_table));
  return define_function(
      sparse_table.counts,
      std::make_shared<SparsePattern>(std::ssize(sparse_table.counts), std::move(sparse_table.labels),
                                      std::move(sparse_table.energies), sparse_table.default_energy));
}

Index FactorCollector::define_function(std::vector<Label> counts, std::vector<double> table) {
  functions_.push_back({.counts = std::move(counts), .table = std::move(table)});
  return std::ssize(functions_) - 1;
}

Index FactorCollector::define_function(std::vector<Label> counts,
                                       std::shared_ptr<const Potential> potential) {
  functions_.push_back({.counts = std::move(counts), .potential = std::move(potential)});
  return std::ssize(functions_) - 1;
}

void FactorCollector::add_factor(Index function, Scope scope) {
  require(function >= 0 && function < std::ssize(functions_),
          "there is no shared function {}; only {} are defined", function + 1, functions_.size());
  const std::vector<Label>& counts = functions_[function].counts;
  if (!std::ranges::equal(counts, scope, {}, {}, [&](Variable v) { return model_.label_count(v); })) {
    fail("a function over ({}) states does not fit variables with ({}) states", join(counts, ", "),
         join(model_.label_counts(scope), ", "));
  }
  functions_[function].scopes.append(scope);
}

void FactorCollector::finish() {
  constexpr Index max_copied_entries = 256;  // Below this, a separate group costs more than it saves.
  for (auto& [counts, table, potential, scopes] : functions_) {
    if (scopes.size() == 0) continue;
    if (potential) {
      model_.add(std::move(scopes), std::move(potential));
    } else if ((scopes.size() - 1) * std::ssize(table) > max_copied_entries) {
      model_.add(std::move(scopes), Table(std::move(counts), std::move(table)));
    } else {
      for (Index i = 0; i < scopes.size(); ++i) model_.add_table(scopes[i], table);
    }
  }
  functions_.clear();
}

void FactorCollector::count_implied_values(double values) {
  require((implied_values_ += values) <= max_implied_in_file,
          "the factors imply more than {} values that the file does not list", max_implied_in_file);
}

}  // namespace factorloom
