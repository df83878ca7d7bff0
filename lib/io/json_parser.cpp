#include <utf8proc.h>

#include <algorithm>
#include <charconv>

#include "factorloom/io/json.hpp"

namespace factorloom::json {
namespace {

// A recursive-descent parser for RFC 8259.
class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text) {}

  Value parse_document() {
    consume("\xEF\xBB\xBF");
    Value root = parse_value(0);
    skip_whitespace();
    if (!rest_.empty()) fail_expected("the end of the document");
    return root;
  }

 private:
  static constexpr int max_depth = 32;
  static constexpr Index max_keys = 64;  // Keys are found by linear search.

  [[noreturn]] void fail_at_line(std::string_view message) const {
    fail("line {}: {}", 1 + std::count(text_.data(), rest_.data(), '\n'), message);
  }
  [[noreturn]] void fail_expected(std::string_view expected) const {
    if (rest_.empty()) fail_at_line(fmt::format("expected {}, found the end of the file", expected));
    const bool is_infinity = rest_.starts_with("Inf") || rest_.starts_with("inf");
    fail_at_line(fmt::format("expected {}, found {}{}", expected,
                             quote(rest_.substr(0, std::min(rest_.find('\n', 1), 12UZ)), Style::report),
                             is_infinity ? "; write infinity as \"inf\", in quotes" : ""));
  }

  char peek(std::size_t offset = 0) const { return offset < rest_.size() ? rest_[offset] : '\0'; }
  bool is_digit_at(std::size_t offset) const { return peek(offset) >= '0' && peek(offset) <= '9'; }
  bool is_at_number() const { return is_digit_at(peek() == '-' ? 1 : 0); }
  void skip_whitespace() {
    while (peek() == ' ' || peek() == '\n' || peek() == '\r' || peek() == '\t') rest_.remove_prefix(1);
  }
  bool consume(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  // Consumes the delimiter after an element, and returns whether another element follows.
  bool consume_delimiter(char closing_bracket) {
    skip_whitespace();
    const char delimiter = peek();
    if (delimiter != ',' && delimiter != closing_bracket)
      fail_expected(closing_bracket == ']' ? "',' or ']'" : "',' or '}'");
    rest_.remove_prefix(1);
    skip_whitespace();
    return delimiter == ',';
  }

  Value parse_value(int depth) {
    skip_whitespace();
    if (is_at_number()) return {parse_number()};
    if (peek() == '"') return {parse_string()};
    if (consume("true")) return {true};
    if (consume("false")) return {false};
    if (consume("null")) return {};
    const bool is_list = consume("[");
    if (!is_list && !consume("{")) fail_expected("a value");
    if (depth == max_depth)
      fail_at_line(fmt::format("lists and objects are nested more than {} levels deep", max_depth));
    skip_whitespace();
    return is_list ? parse_list(depth + 1) : parse_object(depth + 1);
  }

  double parse_number() {
    const std::size_t first_digit = peek() == '-' ? 1 : 0;
    std::size_t length = first_digit;
    while (is_digit_at(length)) ++length;
    if ((peek(first_digit) == '0' && length > first_digit + 1) ||
        (peek(length) == '.' && !is_digit_at(length + 1)))
      fail_expected("a number in JSON syntax");
    double value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) {  // Underflow gives 0, and overflow is an error.
      long double extended = 1;
      std::from_chars(rest_.data(), end, extended);
      if (std::abs(extended) >= 1) fail_expected("a number in the range of a double");
    }
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  int parse_code_unit() {
    unsigned unit = 0;
    if (rest_.size() < 4 || std::from_chars(rest_.data(), rest_.data() + 4, unit, 16).ptr != rest_.data() + 4)
      fail_expected("four hexadecimal digits");
    rest_.remove_prefix(4);
    return static_cast<int>(unit);
  }

  // Parses what follows a backslash, and returns the code point.
  int parse_escape() {
    if (!consume("u")) {
      const std::size_t index = std::string_view("\"\\/bfnrt").find(peek());
      if (index == std::string_view::npos) fail_expected("an escape sequence");
      rest_.remove_prefix(1);
      return "\"\\/\b\f\n\r\t"[index];
    }
    const int high = parse_code_unit();
    if (high < 0xD800 || high > 0xDFFF) return high;
    const int low = high < 0xDC00 && consume("\\u") ? parse_code_unit() : 0;
    if (low < 0xDC00 || low > 0xDFFF) fail_at_line("a string has an unpaired UTF-16 surrogate");
    return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
  }

  std::string parse_string() {
    if (!consume("\"")) fail_expected("a key in double quotes");
    std::string value;
    while (!consume("\"")) {
      if (static_cast<unsigned char>(peek()) < ' ') fail_expected("'\"' at the end of the string");
      if (consume("\\")) {
        utf8proc_uint8_t bytes[4];
        value.append(reinterpret_cast<const char*>(bytes), utf8proc_encode_char(parse_escape(), bytes));
        continue;
      }
      utf8proc_int32_t code_point = 0;
      const Index length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(rest_.data()),
                                            std::ssize(rest_), &code_point);
      if (length < 0) fail_at_line("a string is not valid UTF-8");
      value.append(rest_.data(), length);
      rest_.remove_prefix(length);
    }
    return value;
  }

  Value parse_list(int depth) {
    Value::Numbers numbers;
    bool has_next = !consume("]");
    for (; has_next; has_next = consume_delimiter(']')) {
      const bool is_number = is_at_number();
      if (!is_number && !consume("\"inf\"")) break;
      numbers.push_back(is_number ? parse_number() : infinity);
    }
    // A list with no element but "inf" may be a list of names.
    const auto is_finite = [](double number) { return number < infinity; };
    if (!has_next && (numbers.empty() || std::ranges::any_of(numbers, is_finite)))
      return {std::move(numbers)};
    Value::List list;
    for (const double number : numbers)
      list.push_back(is_finite(number) ? Value{number} : Value{std::string("inf")});
    for (; has_next; has_next = consume_delimiter(']')) list.push_back(parse_value(depth));
    return {std::move(list)};
  }

  Value parse_object(int depth) {
    Value::Members members;
    for (bool has_next = !consume("}"); has_next; has_next = consume_delimiter('}')) {
      std::string key = parse_string();
      if (std::ranges::contains(members, key, &Value::Member::key))
        fail_at_line(fmt::format("an object has the key \"{}\" twice", key));
      if (std::ssize(members) == max_keys)
        fail_at_line(fmt::format("an object has more than {} keys", max_keys));
      skip_whitespace();
      if (!consume(":")) fail_expected("':'");
      members.push_back({std::move(key), parse_value(depth)});
    }
    return {std::move(members)};
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

Value parse(std::string_view text) { return Parser(text).parse_document(); }

}  // namespace factorloom::json
