#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

namespace factorloom {

/// Returns the strings or numbers of `items` with `separator` between them. Unlike `fmt::join`, this does not
/// need <fmt/format.h>, which takes seconds to instantiate.
template <class Range>
std::string join(const Range& items, std::string_view separator) {
  std::string text;
  std::string_view prefix;
  for (const auto& item : items) text.append(std::exchange(prefix, separator)) += fmt::format("{}", item);
  return text;
}

}  // namespace factorloom
