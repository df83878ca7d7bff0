#include <algorithm>

#include "factorloom/io/json.hpp"

namespace factorloom::json {

std::string Node::format_path() const {
  if (parent_ == nullptr) return "";
  if (index_ >= 0) return fmt::format("{}[{}]", parent_->format_path(), index_);
  return fmt::format("{}{}{}", parent_->format_path(), parent_->parent_ != nullptr ? "." : "", key_);
}

void Node::fail(std::string_view message) const {
  throw LocatedError(parent_ == nullptr ? std::string(message)
                                        : fmt::format("{}: {}", format_path(), message));
}

template <class T>
const T& Node::get(std::string_view expected) const {
  if (!holds<T>()) fail(fmt::format("expected {}", expected));
  return std::get<T>(value_->content);
}

Index Node::size() const {
  return holds<Value::List>() ? std::ssize(get<Value::List>()) : std::ssize(get<Value::Numbers>("a list"));
}

Node Node::operator[](Index i) const& {
  if (i >= size()) fail(fmt::format("expected at least {} items", i + 1));
  Node item(this, holds<Value::List>() ? &get<Value::List>()[i] : nullptr);
  if (item.value_ == nullptr) item.number_ = get<Value::Numbers>()[i];
  item.index_ = i;
  return item;
}

std::optional<Node> Node::find(std::string_view key) const& {
  const Value::Members& members = get<Value::Members>("an object");
  const auto member = std::ranges::find(members, key, &Value::Member::key);
  if (member == members.end()) return std::nullopt;
  member->was_read = true;
  Node found(this, &member->value);
  found.key_ = member->key;
  return found;
}

Node Node::at(std::string_view key) const& {
  const std::optional<Node> found = find(key);
  if (!found) fail(fmt::format("\"{}\" is missing", key));
  return *found;
}

void Node::reject_unread_keys() const {
  for (const Value::Member& member : get<Value::Members>("an object")) {
    if (!member.was_read) fail(fmt::format("unknown key \"{}\"", member.key));
  }
}

bool Node::get_boolean() const { return get<bool>("true or false"); }
const std::string& Node::get_string() const { return get<std::string>("a string"); }

double Node::get_number() const {
  if (value_ == nullptr) return number_;
  return is_string() && get_string() == "inf" ? infinity : get<double>("a number or \"inf\"");
}

Index Node::get_integer(Index min, Index max) const {
  const double value = is_number() ? get_number() : NAN;
  if (!(value >= min && value <= max && value == std::floor(value))) {
    fail(fmt::format("expected an integer from {} to {}", min, max));
  }
  return static_cast<Index>(value);
}

std::vector<Index> Node::get_integers(Index min, Index max) const {
  std::vector<Index> values(size());
  for (Index i = 0; i < std::ssize(values); ++i) values[i] = (*this)[i].get_integer(min, max);
  return values;
}

void Node::append_numbers(std::span<const Index> extents, std::vector<double>& values) const {
  if (extents.empty()) return values.push_back(get_number());
  if (size() != extents[0])
    fail(fmt::format("expected {} items, as in the first list at this depth", extents[0]));
  if (extents.size() == 1 && holds<Value::Numbers>()) {
    return values.append_range(get<Value::Numbers>());
  }
  for (Index i = 0; i < extents[0]; ++i) (*this)[i].append_numbers(extents.subspan(1), values);
}

std::vector<double> Node::get_numbers(Shape& shape) const {
  std::vector<Index> extents;
  for (Node first(*this); first.is_list();) {
    extents.push_back(first.size());
    if (!first.holds<Value::List>()) break;
    first.value_ = &first.get<Value::List>()[0];
  }
  std::vector<double> values;
  append_numbers(extents, values);
  shape = locate_errors([&] { return Shape(extents); });
  return values;
}

std::vector<double> Node::get_numbers() const {
  Shape ignored;
  return get_numbers(ignored);
}

Array Node::get_array() const {
  Shape shape;
  std::vector<double> values = is_object() ? at("float32").get_numbers(shape) : get_numbers(shape);
  if (shape.rank() == 0) shape = 1;
  if (!is_object()) return {std::move(values), shape};
  reject_unread_keys();
  std::vector<float> floats(values.begin(), values.end());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isinf(floats[i]) && !std::isinf(values[i]))
      fail(fmt::format("{} is too large for float32", values[i]));
  }
  return {std::move(floats), shape};
}

int Node::get_choice(std::initializer_list<std::string_view> names) const {
  const auto* found = std::ranges::find(names, get_string());
  if (found != names.end()) return static_cast<int>(found - names.begin());
  std::string expected;
  for (const std::string_view name : names) expected.append(expected.empty() ? "" : ", ").append(name);
  fail(fmt::format("\"{}\" is none of {}", get_string(), expected));
}

double Node::get_number_or(std::string_view key, double fallback) const {
  return contains(key) ? at(key).get_number() : fallback;
}
Index Node::get_integer_or(std::string_view key, Index fallback, Index min, Index max) const {
  return contains(key) ? at(key).get_integer(min, max) : fallback;
}
bool Node::get_boolean_or(std::string_view key, bool fallback) const {
  return contains(key) ? at(key).get_boolean() : fallback;
}

std::vector<double> Node::get_numbers_or_empty(std::string_view key) const {
  return contains(key) ? at(key).get_numbers() : std::vector<double>();
}

}  // namespace factorloom::json
