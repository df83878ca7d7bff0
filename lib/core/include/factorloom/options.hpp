#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "factorloom/shape.hpp"

namespace factorloom {

/// The values that a numeric option accepts. NaN is never one of them.
struct OptionRange {
  double min = -infinity;
  double max = infinity;
  bool excludes_min = false;
  bool excludes_max = false;

  static constexpr OptionRange at_least(double min) { return {.min = min}; }
  static constexpr OptionRange above(double min) { return {.min = min, .excludes_min = true}; }
  /// The same range without infinity.
  constexpr OptionRange finite() const {
    return {min, max, excludes_min || min == -infinity, excludes_max || max == infinity};
  }

  bool contains(double value) const {
    return (excludes_min ? value > min : value >= min) && (excludes_max ? value < max : value <= max);
  }
};

/// Returns the range as in ">= 0" or "in [0, 1)", or an empty string if it has no bound.
std::string to_string(const OptionRange& range);

/// Visits an option schema: the member `void read(OptionReader&)` of an options struct, which calls `read`
/// once for each option. That one function parses "key=value,key=value", validates values that were set in
/// C++, and lists the options for help texts and the manual.
class OptionReader {
 public:
  struct Option {
    std::string key;
    std::string default_value;
    std::string help;
    std::string type;        ///< "number", "integer", "boolean" or "choice"
    std::string constraint;  ///< the range or the choices; may be empty
  };

  /// Throws `Error` if the text is malformed. Keys are not case-sensitive.
  explicit OptionReader(std::string_view text);
  /// Returns a reader that only validates the current values, and lists nothing.
  static OptionReader make_validator();

  /// Each replaces `value` if the text has the key, and throws `Error` unless the result is valid.
  void read(std::string_view key, double& value, std::string_view help, const OptionRange& range = {});
  void read(std::string_view key, Index& value, std::string_view help, const OptionRange& range = {});
  void read(std::string_view key, bool& value, std::string_view help);
  /// `names` lists the enumerators in order.
  template <class Enum>
  void read(std::string_view key, Enum& value, std::initializer_list<std::string_view> names,
            std::string_view help) {
    value = static_cast<Enum>(read_choice(key, static_cast<Index>(value), names, help));
  }

  /// The options that were read, with the values that they had before.
  const std::vector<Option>& options() const { return options_; }
  /// Throws if the text has a key that nothing read.
  void reject_unknown(std::string_view solver) const;

 private:
  const std::string* find_value(std::string_view key) const;
  template <class Number>
  void read_number(std::string_view key, Number& value, std::string_view help, const OptionRange& range);
  Index read_choice(std::string_view key, Index value, std::initializer_list<std::string_view> names,
                    std::string_view help);

  std::map<std::string, std::string, std::less<>> given_;
  std::vector<Option> options_;
  bool lists_options_ = true;
};

/// Returns `options`, or throws `Error` if a member is outside the range in its schema.
template <class Options>
Options validate_options(Options options) {
  OptionReader validator = OptionReader::make_validator();
  options.read(validator);
  return options;
}

/// Returns the default options with the reader's values applied.
template <class Options>
Options read_options(OptionReader& reader) {
  Options options;
  options.read(reader);
  return options;
}

}  // namespace factorloom
