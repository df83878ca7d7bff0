#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "factorloom/shape.hpp"

namespace factorloom {

/// Parses the entire text as a number, in any locale, with an optional sign. "inf" and "nan" count as
/// numbers.
std::optional<double> parse_number(std::string_view text);
std::optional<Index> parse_integer(std::string_view text);

std::string_view trim(std::string_view text);
/// The trimmed pieces between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);
/// ASCII letters only.
std::string lower_case(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);

}  // namespace factorloom
