#include "factorloom/table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/model.hpp"

namespace factorloom {
namespace {

[[noreturn]] void fail_on_size(std::span<const Label> label_counts, Index given) {
  fail("a table over ({}) labels needs {} entries, not {}", fmt::join(label_counts, ", "),
       table_size(label_counts), given);
}

}  // namespace

Table::Table(std::vector<Label> label_counts, std::vector<double> energies)
    : label_counts_(std::move(label_counts)), energies_(std::move(energies)) {
  for (const Label count : label_counts_) require(count > 0, "a table cannot have {} labels", count);
  const double size = table_size(label_counts_);
  if (size > static_cast<double>(energies_.size())) fail_on_size(label_counts_, std::ssize(energies_));
  table_size_ = static_cast<Index>(size);
  if (std::ssize(energies_) % table_size_ != 0) fail_on_size(label_counts_, std::ssize(energies_));
  add_statistics(energies_);
}

void Table::append(std::span<const Label> label_counts, std::span<const double> energies) {
  if (table_size(label_counts) != static_cast<double>(energies.size())) {
    fail_on_size(label_counts, std::ssize(energies));
  }
  add_statistics(energies);
  label_counts_.insert(label_counts_.end(), label_counts.begin(), label_counts.end());
  energies_.insert(energies_.end(), energies.begin(), energies.end());
  pooled_.push_back({std::ssize(energies_), std::ssize(label_counts_)});
}

void Table::add_statistics(std::span<const double> energies) {
  const ValueSummary summary = summarize_values(energies);
  if (summary.has_nan || summary.lowest == -infinity) {
    const auto invalid = std::ranges::find_if(energies, [](double energy) { return !(energy > -infinity); });
    fail("entry {} of a table is {}", invalid - energies.begin(), *invalid);
  }
  if (summary.highest == infinity) forbidden_count_ += std::ranges::count(energies, infinity);
  if (summary_) summary_->merge(summary);
}

void Table::remove_statistics(std::span<const double> energies) {
  forbidden_count_ -= std::ranges::count(energies, infinity);
  summary_.reset();
}

void Table::require_factor(Index factor) const {
  require(factor >= 0 && factor < table_count(), "FactorId::index = {}; the group has {} tables", factor,
          table_count());
}

std::span<double> Table::get_writable_energies(Index factor) {
  const std::span<const double> table = energies(factor);
  return std::span(energies_).subspan(table.data() - energies_.data(), table.size());
}

void Table::replace(Index factor, std::span<const double> energies) {
  require_factor(factor);
  const std::span<double> table = get_writable_energies(factor);
  if (table.size() != energies.size()) fail_on_size(label_counts(factor), std::ssize(energies));
  add_statistics(energies);
  remove_statistics(table);
  std::ranges::copy(energies, table.begin());
}

void Table::erase(Index factor) {
  require_factor(factor);
  remove_statistics(energies(factor));
  const Start begin = pooled_[factor];
  const Start end = pooled_[factor + 1];
  energies_.erase(energies_.begin() + begin.energy, energies_.begin() + end.energy);
  label_counts_.erase(label_counts_.begin() + begin.label_count, label_counts_.begin() + end.label_count);
  for (auto start = pooled_.erase(pooled_.begin() + factor); start != pooled_.end(); ++start) {
    start->energy -= end.energy - begin.energy;
    start->label_count -= end.label_count - begin.label_count;
  }
}

Table Table::transform(const std::function<void(std::span<double>)>& edit) const {
  Table copy = *this;
  for (Index factor = 0; factor < table_count(); ++factor) edit(copy.get_writable_energies(factor));
  copy.forbidden_count_ = 0;
  copy.summary_.emplace();
  copy.add_statistics(copy.energies_);
  return copy;
}

std::span<const double> Table::energies(Index factor) const {
  const std::span all(energies_);
  if (pooled_.empty()) return is_shared() ? all : all.subspan(factor * table_size_, table_size_);
  return all.subspan(pooled_[factor].energy, pooled_[factor + 1].energy - pooled_[factor].energy);
}

std::span<const Label> Table::label_counts(Index factor) const {
  if (pooled_.empty()) return label_counts_;
  const Index begin = pooled_[factor].label_count;
  return std::span(label_counts_).subspan(begin, pooled_[factor + 1].label_count - begin);
}

double Table::energy(Index factor, Labels labels) const {
  const auto counts = label_counts(factor);
  Index entry = 0;
  for (Index p = 0; p < std::ssize(counts); ++p) entry = entry * counts[p] + labels[p];
  return energies(factor)[entry];
}

double Table::total_energy(const Group& group, Labels labeling) const {
  double total = 0;
  group.scopes.for_each([&](Index factor, Scope scope) {
    const auto counts = label_counts(factor);
    Index entry = 0;
    for (Index p = 0; p < std::ssize(scope); ++p) entry = entry * counts[p] + labeling[scope[p]];
    total += weighted(group.weight(factor), energies(factor)[entry]);
  });
  return total;
}

void Table::validate(const Model& model, const Scopes& scopes) const {
  const Index tables = table_count();
  const Index needed = scopes.factor_index_bound();
  const bool is_selection = scopes.list() != nullptr && !scopes.list()->numbers.empty();
  require(is_shared() || tables == needed || (is_selection && tables > needed),
          "a group needs one table to share or {}, one for each factor index, not {}", needed, tables);
  scopes.for_each_representative([&](Index factor, Scope scope) {
    const auto counts = label_counts(factor);
    if (!std::ranges::equal(counts, scope, {}, {}, [&](Variable v) { return model.label_count(v); })) {
      fail("a table over ({}) labels does not fit variables with ({}) labels", fmt::join(counts, ", "),
           fmt::join(model.label_counts(scope), ", "));
    }
  });
}

std::vector<double> from_probabilities(std::vector<double> values) {
  for (double& value : values) {
    require(value >= 0 && value < infinity, "a probability cannot be {}", value);
    value = 0 - std::log(value);
  }
  return values;
}

std::vector<double> from_scores(std::vector<double> values) {
  for (double& value : values) value = -value;
  return values;
}

double table_size(std::span<const Label> label_counts) {
  double size = 1;
  for (const Label count : label_counts) size *= count;
  return size;
}

}  // namespace factorloom
