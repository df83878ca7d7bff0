// The names of variables and labels.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "factorloom/error.hpp"
#include "factorloom/model.hpp"
#include "factorloom/text.hpp"

namespace factorloom {
namespace {

// Searches `name_count` names and `count` indices, by the rules of `Model::find_variable`.
template <class GetName>
std::optional<int> find_by_name_or_index(std::string_view name, Index name_count, Index count,
                                         const GetName& get_name) {
  std::vector<int> matches;
  for (int i = 0; i < name_count; ++i) {
    if (get_name(i) == name) return i;
    if (equal_ignoring_case(get_name(i), name)) matches.push_back(i);
  }
  if (matches.size() > 1)
    fail("'{}' could be '{}' or '{}'", name, get_name(matches[0]), get_name(matches[1]));
  if (matches.size() == 1) return matches[0];
  // Where the names are themselves numbers, an unknown one is an error and not an index.
  for (int i = 0; i < name_count; ++i) {
    if (parse_number(get_name(i))) return std::nullopt;
  }
  const auto number = parse_integer(name);
  return number && *number >= 0 && *number < count ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

}  // namespace

Variable Model::add_variable(std::string name, const Shape& labels) {
  require(!name.empty(), "a variable's name cannot be empty");
  require(!variables_by_name_.contains(name), "there is already a variable called '{}'", name);
  const Variable variable = add_variable(labels);
  variables_by_name_.emplace(name, variable);
  names_.resize(variable + 1);
  names_[variable].variable = std::move(name);
  return variable;
}

Variable Model::add_variable(std::string name, std::vector<std::string> label_names) {
  std::set<std::string_view> seen;
  for (const std::string& label : label_names) {
    require(seen.insert(label).second, "variable '{}' has two states called '{}'", name, label);
  }
  const Variable variable = add_variable(std::move(name), Shape(std::ssize(label_names)));
  names_[variable].labels = std::move(label_names);
  return variable;
}

Variable Model::add_variable(std::string name, std::initializer_list<const char*> label_names) {
  return add_variable(std::move(name), std::vector<std::string>(label_names.begin(), label_names.end()));
}

std::string Model::name(Variable variable) const {
  require_variable(variable);
  const bool named = variable < std::ssize(names_) && !names_[variable].variable.empty();
  return named ? names_[variable].variable : std::to_string(variable);
}

std::span<const std::string> Model::label_names(Variable variable) const {
  require_variable(variable);
  return variable < std::ssize(names_) ? std::span(names_[variable].labels) : std::span<const std::string>();
}

std::string Model::label_name(Variable variable, Label label) const {
  if (label < 0 || label >= label_count(variable)) fail("variable {} has no label {}", name(variable), label);
  const auto names = label_names(variable);
  return names.empty() ? std::to_string(label) : names[label];
}

Variable Model::find_variable(std::string_view name) const {
  const auto exact = variables_by_name_.find(std::string(name));
  if (exact != variables_by_name_.end()) return exact->second;
  require(!name.empty(), "a variable's name cannot be empty");
  const auto found = find_by_name_or_index(name, std::ssize(names_), variable_count_,
                                           [&](int v) -> std::string_view { return names_[v].variable; });
  require(found.has_value(), "unknown variable '{}'", name);
  return *found;
}

Label Model::find_label(Variable variable, std::string_view name) const {
  const auto names = label_names(variable);
  const auto found = find_by_name_or_index(name, std::ssize(names), label_count(variable),
                                           [&](int l) -> std::string_view { return names[l]; });
  if (found) return *found;
  fail("unknown state '{}' of variable '{}', which has {}", name, this->name(variable),
       names.empty() ? fmt::format("states 0 to {}", label_count(variable) - 1)
                     : fmt::format("{}", fmt::join(names, ", ")));
}

std::string Model::describe(const Group& group, Index factor, Scope scope) const {
  constexpr std::size_t max_listed = 6;
  std::vector<std::string> listed_names;
  for (const Variable v : scope.first(std::min(scope.size(), max_listed))) listed_names.push_back(name(v));
  if (scope.size() > max_listed)
    listed_names.push_back(fmt::format("and {} more", scope.size() - max_listed));
  return fmt::format("{} factor {} on ({})", group.potential->name(), factor, fmt::join(listed_names, ", "));
}

}  // namespace factorloom
