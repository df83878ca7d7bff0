#pragma once

#include "factorloom/model.hpp"

namespace factorloom {

/// Returns the maximum number of variables in a factor, or 0 if there are no factors.
inline std::size_t get_max_arity(const Group& group) {
  std::size_t max_arity = 0;
  group.scopes.for_each_representative(
      [&](Index, Scope scope) { max_arity = std::max(max_arity, scope.size()); });
  return max_arity;
}

inline std::size_t get_max_arity(const Model& model) {
  std::size_t max_arity = 0;
  for (const Group& group : model.groups()) max_arity = std::max(max_arity, get_max_arity(group));
  return max_arity;
}

}  // namespace factorloom
