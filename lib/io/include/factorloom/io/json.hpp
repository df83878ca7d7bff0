// The JSON parser and writer that all file formats and commands use.
#pragma once

#include <limits>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "factorloom/array.hpp"
#include "factorloom/error.hpp"

namespace factorloom::json {

/// A parsed JSON value. Read it through a `Node`.
struct Value {
  using Numbers = std::vector<double>;  ///< The compact form of a list of numbers and "inf" strings.
  using List = std::vector<Value>;
  struct Member;
  using Members = std::vector<Member>;

  std::variant<std::monostate, bool, double, std::string, Numbers, List, Members> content;
};

struct Value::Member {
  std::string key;
  Value value;
  mutable bool was_read = false;
};

/// Parses a UTF-8 document. Throws an `Error` with the line number on a syntax error, a duplicate key, more
/// than 64 keys in an object, or more than 32 levels of nesting.
Value parse(std::string_view text);

/// An `Error` whose message starts with the path of the value that caused it, such as "factors[2].scope".
class LocatedError : public Error {
 public:
  using Error::Error;
};

/// A view of a value and its path from the root. Each accessor throws a `LocatedError` if the value has
/// another type. A node must not outlive its parent node or the root value.
class Node {
 public:
  explicit Node(const Value& root) : value_(&root) {}

  bool is_null() const { return holds<std::monostate>(); }
  bool is_number() const { return value_ == nullptr || holds<double>(); }
  bool is_string() const { return holds<std::string>(); }
  bool is_list() const { return holds<Value::Numbers>() || holds<Value::List>(); }
  bool is_object() const { return holds<Value::Members>(); }

  /// These two require a list.
  Index size() const;
  Node operator[](Index index) const&;

  /// These three require an object, and mark the key as read.
  Node at(std::string_view key) const&;
  std::optional<Node> find(std::string_view key) const&;
  bool contains(std::string_view key) const { return find(key).has_value(); }
  /// Throws if the object has a key that is not marked as read.
  void reject_unread_keys() const;

  bool get_boolean() const;
  const std::string& get_string() const;
  /// Reads the string "inf" as infinity.
  double get_number() const;
  Index get_integer(Index min = 0, Index max = std::numeric_limits<Label>::max()) const;
  std::vector<Index> get_integers(Index min, Index max) const;
  /// Flattens a number or rectangular nested lists in C order, and stores their extents in `shape`.
  std::vector<double> get_numbers(Shape& shape) const;
  std::vector<double> get_numbers() const;
  /// Reads nested lists as doubles, or {"float32": nested lists} as floats.
  Array get_array() const;
  /// Returns the index of the string in `names`.
  int get_choice(std::initializer_list<std::string_view> names) const;

  /// These read the member `key` of an object, and return a default if it is absent.
  double get_number_or(std::string_view key, double fallback) const;
  Index get_integer_or(std::string_view key, Index fallback, Index min = 0,
                       Index max = std::numeric_limits<Label>::max()) const;
  bool get_boolean_or(std::string_view key, bool fallback) const;
  std::vector<double> get_numbers_or_empty(std::string_view key) const;

  /// Throws a `LocatedError` with the path of this node.
  [[noreturn]] void fail(std::string_view message) const;
  /// Returns `function()`, and adds the path of this node to any `Error` from it that has no path yet.
  template <class Function>
  auto locate_errors(const Function& function) const {
    try {
      return function();
    } catch (const LocatedError&) {
      throw;
    } catch (const Error& error) {
      fail(error.what());
    }
  }

 private:
  Node(const Node* parent, const Value* value) : parent_(parent), value_(value) {}
  template <class T>
  bool holds() const {
    return value_ != nullptr && std::holds_alternative<T>(value_->content);
  }
  template <class T>
  const T& get(std::string_view expected = "") const;
  void append_numbers(std::span<const Index> extents, std::vector<double>& values) const;
  std::string format_path() const;

  const Node* parent_ = nullptr;
  const Value* value_;  // Null for an element of `Value::Numbers`, which is in `number_`.
  double number_ = 0;
  std::string_view key_;
  Index index_ = -1;
};

enum class Style : std::uint8_t {
  /// Lossless, with a space after each separator. Infinity is written as "inf". NaN, negative infinity and
  /// invalid UTF-8 throw.
  file,
  /// For the output of commands, without spaces. Non-finite numbers become null, and invalid UTF-8 becomes
  /// U+FFFD.
  report,
};

/// Throws unless `name` is valid UTF-8.
void require_utf8(std::string_view name);

/// These return one JSON value. A number has the fewest digits that parse to the same double.
std::string quote(std::string_view text, Style style = Style::file);
std::string format_number(double value, Style style = Style::file);
std::string format_numbers(std::span<const double> values, Style style = Style::file);
std::string format_integers(std::span<const int> values, Style style = Style::file);
std::string format_integers(std::span<const Index> values, Style style = Style::file);
std::string format_strings(std::span<const std::string> values, Style style = Style::file);
/// Joins `items`, which are JSON values already, into a list.
std::string format_list(std::span<const std::string> items, std::string_view separator = ", ");

/// Builds one JSON object on one line.
class Object {
 public:
  explicit Object(Style style = Style::file) : style_(style) {}

  /// `value` is a JSON value already.
  Object& add_json(std::string_view key, std::string_view value);
  Object& add_string(std::string_view key, std::string_view value);
  Object& add_boolean(std::string_view key, bool value);
  Object& add_integer(std::string_view key, Index value);
  Object& add_number(std::string_view key, double value);
  Object& add_integers(std::string_view key, std::span<const int> values);
  Object& add_integers(std::string_view key, std::span<const Index> values);
  /// These two omit the key if `values` is empty. `Node::get_array` reads what `add_array` writes.
  Object& add_numbers(std::string_view key, std::span<const double> values);
  Object& add_array(std::string_view key, const Array& values);

  /// Moves the text out; the object must not be used afterward.
  std::string finish() { return std::move(text_ += '}'); }

 private:
  Style style_;
  std::string text_ = "{";
};

}  // namespace factorloom::json
