#include <utf8proc.h>

#include <charconv>

#include "factorloom/io/json.hpp"

namespace factorloom::json {
namespace {

std::string_view get_separator(Style style) { return style == Style::file ? ", " : ","; }

template <class T>
void append_number(std::string& text, T value, Style style) {
  if (!std::isfinite(value)) {
    require(style == Style::report || value > 0, "a JSON file cannot hold the number {}", value);
    text += style == Style::report ? "null" : "\"inf\"";
    return;
  }
  char digits[32];
  if constexpr (std::is_integral_v<T>) {
    text.append(digits, std::to_chars(digits, std::end(digits), value).ptr);
  } else {
    // Fixed notation for moderate magnitudes keeps a count such as 100000 an integer for other parsers.
    const bool is_fixed = value == 0 || (std::abs(value) >= T(1e-4) && std::abs(value) < T(1e16));
    const auto notation = is_fixed ? std::chars_format::fixed : std::chars_format::scientific;
    text.append(digits, std::to_chars(digits, std::end(digits), value, notation).ptr);
  }
}

template <class T>
std::string format_number_list(std::span<const T> values, Style style) {
  std::string text = "[";
  for (const T value : values) {
    if (text.size() > 1) text += get_separator(style);
    append_number(text, value, style);
  }
  return std::move(text += ']');
}

void append_nested(std::string& text, const Array& values, int axis, Index& next, Style style) {
  if (axis == values.shape().rank()) {
    const double value = values[next++];
    return values.is_float() ? append_number(text, static_cast<float>(value), style)
                             : append_number(text, value, style);
  }
  text += '[';
  for (Index i = 0; i < values.shape()[axis]; ++i) {
    if (i > 0) text += get_separator(style);
    append_nested(text, values, axis + 1, next, style);
  }
  text += ']';
}

}  // namespace

std::string quote(std::string_view text, Style style) {
  std::string quoted = "\"";
  for (Index offset = 0, length = 0; offset < std::ssize(text); offset += std::max<Index>(length, 1)) {
    utf8proc_int32_t code_point = 0;
    length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(&text[offset]),
                              std::ssize(text) - offset, &code_point);
    if (length < 0) {
      require(style == Style::report, "the name '{}' is not UTF-8, which this format requires", text);
      quoted += "\uFFFD";
    } else if (code_point >= ' ' && code_point != '"' && code_point != '\\') {
      quoted += text.substr(offset, length);
    } else if (const std::size_t i = std::string_view("\"\\\b\f\n\r\t").find(text[offset]); i != text.npos) {
      quoted += {'\\', "\"\\bfnrt"[i]};
    } else {
      quoted += fmt::format("\\u{:04x}", code_point);
    }
  }
  return std::move(quoted += '"');
}

void require_utf8(std::string_view name) { quote(name); }

std::string format_number(double value, Style style) {
  std::string text;
  append_number(text, value, style);
  return text;
}

std::string format_numbers(std::span<const double> values, Style style) {
  return format_number_list(values, style);
}
std::string format_integers(std::span<const int> values, Style style) {
  return format_number_list(values, style);
}
std::string format_integers(std::span<const Index> values, Style style) {
  return format_number_list(values, style);
}

std::string format_strings(std::span<const std::string> values, Style style) {
  std::vector<std::string> items;
  for (const std::string& value : values) items.push_back(quote(value, style));
  return format_list(items, get_separator(style));
}

std::string format_list(std::span<const std::string> items, std::string_view separator) {
  std::string text = "[";
  for (const std::string& item : items) text.append(&item == items.data() ? "" : separator).append(item);
  return std::move(text += ']');
}

Object& Object::add_json(std::string_view key, std::string_view value) {
  if (text_.size() > 1) text_ += get_separator(style_);
  text_.append(quote(key, style_)).append(style_ == Style::file ? ": " : ":").append(value);
  return *this;
}

Object& Object::add_string(std::string_view key, std::string_view value) {
  return add_json(key, quote(value, style_));
}
Object& Object::add_boolean(std::string_view key, bool value) {
  return add_json(key, value ? "true" : "false");
}
Object& Object::add_integer(std::string_view key, Index value) {
  append_number(add_json(key, "").text_, value, style_);
  return *this;
}
Object& Object::add_number(std::string_view key, double value) {
  return add_json(key, format_number(value, style_));
}
Object& Object::add_integers(std::string_view key, std::span<const int> values) {
  return add_json(key, format_integers(values, style_));
}
Object& Object::add_integers(std::string_view key, std::span<const Index> values) {
  return add_json(key, format_integers(values, style_));
}
Object& Object::add_numbers(std::string_view key, std::span<const double> values) {
  return values.empty() ? *this : add_json(key, format_numbers(values, style_));
}

Object& Object::add_array(std::string_view key, const Array& values) {
  if (values.empty()) return *this;
  Index next = 0;
  append_nested(add_json(key, values.is_float() ? "{\"float32\": " : "").text_, values, 0, next, style_);
  if (values.is_float()) text_ += '}';
  return *this;
}

}  // namespace factorloom::json
