// The methods of Model that add, replace and remove factors, and those that track its revision.
#include <algorithm>
#include <ranges>

#include "factorloom/error.hpp"
#include "factorloom/model.hpp"

namespace factorloom {

ModelTracker::ModelTracker(ModelTracker&& other) noexcept { other.reset(0); }

ModelTracker& ModelTracker::operator=(const ModelTracker& /*other*/) noexcept {
  reset(make_unique_id());
  return *this;
}

ModelTracker& ModelTracker::operator=(ModelTracker&& other) noexcept {
  other.reset(0);
  reset(make_unique_id());
  return *this;
}

void ModelTracker::reset(std::uint64_t identity) { revision = {.identity = identity}; }

std::uint64_t Model::revision() const {
  const Revision current = get_revision();
  return current.structure + current.factors;
}

Revision Model::get_revision() const {
  const std::scoped_lock lock(tracker_.mutex);
  return tracker_.revision;
}

Revision Model::synchronize(bool validate_all) const {
  const std::scoped_lock lock(tracker_.mutex);
  Revision& revision = tracker_.revision;
  require(revision.identity != 0, "the model has been moved from");
  // Members are written only if their values differ, so that solves of an unchanged model do not race.
  for (const auto& [unaries, last_summary] : std::views::zip(unaries_, unary_summaries_)) {
    if (!unaries.energies.is_mutable()) continue;
    revision.advance(Dependency::values);
    if (!validate_all) continue;
    const ValueSummary summary = validate_unaries(unaries.block, unaries.energies);
    if (summary != last_summary) last_summary = summary;
  }
  for (const Group& group : groups_) {
    if (group.weights.is_mutable() && group.weights.compute_checksum() != group.weight_checksum) {
      summarize_weights(group);
      revision.advance(Dependency::factors);
    }
    if (!validate_all) continue;
    const std::optional<std::uint64_t> version = group.potential->refresh();
    if (!version || version != group.potential_version) revision.advance(Dependency::factors);
    if (version != group.potential_version) group.potential_version = version;
  }
  return revision;
}

void Model::summarize_weights(const Group& group) {
  ValueSummary summary{.lowest = 1, .highest = 1};
  if (!group.weights.empty()) summary = group.weights.range();
  require(!summary.has_nan, "the weights hold NaN");
  require(summary.lowest > -infinity && summary.highest < infinity, "the weights must be finite");
  if (summary.lowest < 0 && group.potential->may_forbid()) {
    fail("a {} factor may forbid labelings, so it cannot have the negative weight {}",
         group.potential->name(), summary.lowest);
  }
  group.min_weight = summary.lowest;
  group.max_weight = summary.highest;
  if (group.weights.is_mutable()) group.weight_checksum = group.weights.compute_checksum();
}

Index Model::find_group(GroupId id) const {
  // Identifiers ascend, unless a plugin with its own counter added some of the groups.
  auto group = std::ranges::lower_bound(groups_, id, {}, &Group::id);
  if (group == groups_.end() || group->id != id) group = std::ranges::find(groups_, id, &Group::id);
  require(group != groups_.end(), "the GroupId belongs to another model, or its group was removed");
  return group - groups_.begin();
}

GroupId Model::add(Scopes scopes, std::shared_ptr<const Potential> potential, Array weights) {
  require(potential != nullptr, "potential is null; a group needs one");
  require_scopes(scopes);
  potential->validate(*this, scopes);
  require_weight_shape(scopes, weights);
  Group group{std::move(scopes), std::move(potential), std::move(weights), GroupId{make_unique_id()}};
  summarize_weights(group);
  tracker_.revision.advance(Dependency::structure);
  return groups_.emplace_back(std::move(group)).id;
}

void Model::replace_values(Group& group, std::shared_ptr<const Potential> potential, Array weights) {
  const Group replacement{ScopeList{}, std::move(potential), std::move(weights)};
  summarize_weights(replacement);
  Scopes scopes = std::move(group.scopes);
  const GroupId id = group.id;
  group = replacement;
  group.scopes = std::move(scopes);
  group.id = id;
  tracker_.revision.advance(Dependency::factors);
}

void Model::set_weights(GroupId id, Array weights) {
  Group& group = groups_[find_group(id)];
  require(id != pool_.id, "the tables of add_table have no weights; change them with set_table");
  require_weight_shape(group.scopes, weights);
  replace_values(group, group.potential, std::move(weights));
}

void Model::set_potential(GroupId id, std::shared_ptr<const Potential> potential) {
  Group& group = groups_[find_group(id)];
  require(potential != nullptr, "potential is null; a group needs one");
  const auto* table = potential->as<Table>();
  require(id != pool_.id || (table != nullptr && !table->pooled_.empty()),
          "the tables of add_table have no common potential; change them with set_table");
  potential->validate(*this, group.scopes);
  replace_values(group, std::move(potential), group.weights);
  if (id == pool_.id) pool_.constant = sum_pooled_constants();
}

void Model::remove_group(GroupId id) {
  const Index position = find_group(id);
  groups_.erase(groups_.begin() + position);
  if (id == pool_.id) pool_ = {};
  if (position < pool_.position) --pool_.position;
  tracker_.revision.advance(Dependency::structure);
}

Table& Model::get_writable_table(Group& group) {
  // Copies of a model, and whoever added the table, keep the values that they have.
  if (group.potential.use_count() > 1 || !group.owns_table) {
    group.potential = std::make_shared<Table>(*group.potential->as<Table>());
    group.owns_table = true;
  }
  return const_cast<Table&>(*group.potential->as<Table>());
}

FactorId Model::add_table(Scope scope, std::span<const double> energies) {
  require_scope(scope);
  if (pool_.id == GroupId()) {
    Group pool{ScopeList{}, std::make_shared<Table>(Table()), {}, GroupId{make_unique_id()}};
    get_writable_table(pool).append(label_counts(scope), energies);
    pool_ = {.id = pool.id, .position = std::ssize(groups_)};
    groups_.push_back(std::move(pool));
  } else {
    get_writable_table(groups_[pool_.position]).append(label_counts(scope), energies);
  }
  ScopeList& scopes = std::get<ScopeList>(groups_[pool_.position].scopes.layout_);
  scopes.append(scope);
  if (scope.empty()) pool_.constant += energies[0];
  tracker_.revision.advance(Dependency::structure);
  return {pool_.id, scopes.size() - 1 + std::ssize(pool_.removed)};
}

FactorId Model::add_table(std::initializer_list<Variable> scope, const std::vector<double>& energies) {
  return add_table(Scope(scope.begin(), scope.size()), std::span(energies));
}

FactorId Model::add_constant(double energy) { return add_table(Scope(), std::span(&energy, 1)); }

Index Model::find_table(FactorId id) const {
  if (id.group != pool_.id) return id.index;
  const auto removed = std::ranges::lower_bound(pool_.removed, id.index);
  require(removed == pool_.removed.end() || *removed != id.index, "table {} was removed", id.index);
  return id.index - (removed - pool_.removed.begin());
}

double Model::sum_pooled_constants() const {
  const Group& pool = groups_[pool_.position];
  double sum = 0;
  pool.scopes.for_each(
      [&](Index factor, Scope scope) { sum += scope.empty() ? pool.energy(factor, {}) : 0; });
  return sum;
}

void Model::set_table(FactorId id, std::span<const double> energies) {
  Group& group = groups_[find_group(id.group)];
  const auto* table = group.potential->as<Table>();
  if (table == nullptr)
    fail("set_table needs a table, but the group's potential is {}", group.potential->name());
  require(!table->is_shared() || group.scopes.size() == 1,
          "the {} factors of the group share one table; replace it with set_potential", group.scopes.size());
  require(group.min_weight >= 0 || !std::ranges::contains(energies, infinity),
          "a group with the negative weight {} cannot have an infinite energy", group.min_weight);
  const Index factor = find_table(id);
  // `energies` may refer to the table that the next line releases.
  const std::vector values(std::from_range, energies);
  get_writable_table(group).replace(factor, values);
  if (id.group == pool_.id && (*group.scopes.list())[factor].empty()) pool_.constant = sum_pooled_constants();
  tracker_.revision.advance(Dependency::factors);
}

void Model::remove_table(FactorId id) {
  Group& group = groups_[find_group(id.group)];
  require(id.group == pool_.id, "remove_table needs an identifier from add_table; use remove_group");
  const Index factor = find_table(id);
  get_writable_table(group).erase(factor);
  std::get<ScopeList>(group.scopes.layout_).erase(factor);
  pool_.removed.insert(std::ranges::lower_bound(pool_.removed, id.index), id.index);
  pool_.constant = sum_pooled_constants();
  tracker_.revision.advance(Dependency::structure);
  if (group.scopes.size() == 0) remove_group(id.group);
}

}  // namespace factorloom
