#include "factorloom/options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/text.hpp"

namespace factorloom {

std::string to_string(const OptionRange& range) {
  if (range.max < infinity || range.excludes_max)
    return fmt::format("in {}{}, {}{}", range.excludes_min ? '(' : '[', range.min, range.max,
                       range.excludes_max ? ')' : ']');
  return range.min > -infinity ? fmt::format("{} {}", range.excludes_min ? ">" : ">=", range.min) : "";
}

OptionReader::OptionReader(std::string_view text) {
  for (const std::string_view item : split(text, ',')) {
    if (item.empty()) continue;
    const auto parts = split(item, '=');
    require(parts.size() == 2, "the solver option '{}' is not of the form key=value", item);
    require(given_.emplace(lower_case(parts[0]), parts[1]).second, "the solver option '{}' is given twice",
            parts[0]);
  }
}

OptionReader OptionReader::make_validator() {
  OptionReader validator("");
  validator.lists_options_ = false;
  return validator;
}

const std::string* OptionReader::find_value(std::string_view key) const {
  const auto found = given_.find(key);
  return found == given_.end() ? nullptr : &found->second;
}

template <class Number>
void OptionReader::read_number(std::string_view key, Number& value, std::string_view help,
                               const OptionRange& range) {
  constexpr bool is_integer = std::is_integral_v<Number>;
  const auto reject = [&](const auto& given) {
    fail("option {} = {}; expected {}", key, given,
         trim(fmt::format("{} {}", is_integer ? "an integer" : "a number", to_string(range))));
  };
  if (lists_options_) {
    options_.push_back({std::string(key), fmt::format("{}", value), std::string(help),
                        is_integer ? "integer" : "number", to_string(range)});
  }
  if (const std::string* text = find_value(key)) {
    std::optional<Number> number;
    if constexpr (is_integer) {
      number = parse_integer(*text);
    } else {
      number = parse_number(*text);
    }
    if (!number) reject(fmt::format("'{}'", *text));
    value = *number;
  }
  if (!range.contains(static_cast<double>(value))) reject(value);
}

void OptionReader::read(std::string_view key, double& value, std::string_view help,
                        const OptionRange& range) {
  read_number(key, value, help, range);
}

void OptionReader::read(std::string_view key, Index& value, std::string_view help, const OptionRange& range) {
  read_number(key, value, help, range);
}

void OptionReader::read(std::string_view key, bool& value, std::string_view help) {
  value = read_choice(key, value ? 1 : 0, {"false", "true", "0", "1"}, help) % 2 == 1;
  if (lists_options_)
    options_.back() = {std::string(key), options_.back().default_value, std::string(help), "boolean"};
}

Index OptionReader::read_choice(std::string_view key, Index value,
                                std::initializer_list<std::string_view> names, std::string_view help) {
  const auto format_choices = [&] { return fmt::format("one of {}", fmt::join(names, ", ")); };
  if (value < 0 || value >= std::ssize(names))
    fail("option {} = {}; expected {}", key, value, format_choices());
  if (lists_options_)
    options_.push_back(
        {std::string(key), std::string(names.begin()[value]), std::string(help), "choice", format_choices()});
  const std::string* text = find_value(key);
  if (text == nullptr) return value;
  const auto* const found = std::ranges::find(names, lower_case(*text));
  if (found == names.end()) fail("option {} = '{}'; expected {}", key, *text, format_choices());
  return found - names.begin();
}

void OptionReader::reject_unknown(std::string_view solver) const {
  std::vector<std::string_view> keys;
  for (const Option& option : options_) keys.push_back(option.key);
  for (const auto& [key, value] : given_) {
    if (std::ranges::find(keys, key) != keys.end()) continue;
    fail("solver {} has no option '{}'; it has {}", solver, key,
         keys.empty() ? "none" : fmt::format("{}", fmt::join(keys, ", ")));
  }
}

}  // namespace factorloom
