#include "scanner.hpp"

#include <algorithm>

namespace factorloom {
namespace {

// Returns the logarithm of a positive number such as 1e-400, which a double cannot hold.
std::optional<double> parse_logarithm(std::string_view token) {
  const std::size_t e = token.find_first_of("eE");
  if (e == std::string_view::npos) return std::nullopt;
  const auto mantissa = parse_number(token.substr(0, e));
  const auto exponent = parse_integer(token.substr(e + 1));
  if (!mantissa || !exponent || !(*mantissa > 0 && *mantissa < infinity)) return std::nullopt;
  return std::log(*mantissa) + static_cast<double>(*exponent) * std::log(10.0);
}

}  // namespace

std::string quote_token(std::string_view token) {
  constexpr std::size_t max_length = 40;
  std::string text(token.substr(0, max_length));
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 127; }, '?');
  return fmt::format("'{}{}'", text, token.size() > max_length ? "..." : "");
}

double parse_probability_energy(std::string_view token) {
  const auto value = parse_number(token);
  if (!value || std::fpclassify(*value) == FP_SUBNORMAL) {
    if (const auto logarithm = parse_logarithm(token)) return -*logarithm;
  }
  if (!value) fail("expected a probability, not {}", quote_token(token));
  if (std::isnan(*value)) fail("a probability is NaN");
  if (*value < 0) fail("a probability is negative: {}", quote_token(token));
  if (*value == infinity) fail("a probability is infinite");
  return 0 - std::log(*value);
}

Index get_line_number(std::string_view prefix) {
  return 1 + std::max(std::ranges::count(prefix, '\n'), std::ranges::count(prefix, '\r'));
}

Scanner::Scanner(std::string_view text, std::string_view file, const Syntax& syntax)
    : text_(text), file_(file), syntax_(syntax) {
  const auto classify = [&](std::string_view characters, CharacterClass character_class) {
    for (const unsigned char c : characters) classes_[c] = character_class;
  };
  classify(" \t\r\n\f\v", CharacterClass::space);
  classify(syntax.punctuation, CharacterClass::punctuation);
  classify(syntax.line_comment.substr(0, 1), CharacterClass::comment_start);
  advance();
}

// Returns `offset` if no comment starts there.
std::size_t Scanner::find_comment_end(std::size_t offset) {
  const std::string_view rest = text_.substr(offset);
  if (rest.starts_with(syntax_.line_comment))
    return std::min(text_.find_first_of("\r\n", offset), text_.size());
  if (!syntax_.block_comments || !rest.starts_with("/*")) return offset;
  const std::size_t end = text_.find("*/", offset + 2);
  if (end != std::string_view::npos) return end + 2;
  token_offset_ = offset;
  fail("the file ends inside a comment");
}

std::size_t Scanner::find_string_end(std::size_t offset) {
  for (std::size_t end = offset + 1; end < text_.size(); ++end) {
    if (text_[end] == '"') return end + 1;
    if (text_[end] == '\\' && syntax_.escapes) ++end;
  }
  token_offset_ = offset;
  fail("the file ends inside a quoted string");
}

void Scanner::advance() {
  using enum CharacterClass;
  const std::size_t size = text_.size();
  std::size_t begin = position_;
  while (true) {
    while (begin < size && get_class(begin) == space) ++begin;
    if (begin == size || get_class(begin) != comment_start || find_comment_end(begin) == begin) break;
    begin = find_comment_end(begin);
  }
  std::size_t end = std::min(begin + 1, size);
  if (begin < size && syntax_.quotes && text_[begin] == '"') {
    end = find_string_end(begin);
  } else if (begin < size && get_class(begin) != punctuation) {
    while (end < size &&
           (get_class(end) == word || (get_class(end) == comment_start && find_comment_end(end) == end)))
      ++end;
  }
  position_ = end;
  next_ = {text_.data() + begin, end - begin};
}

std::string_view Scanner::read_token(std::string_view description) {
  if (at_end()) fail("unexpected end of file: expected {}", description);
  const std::string_view token = next_;
  token_offset_ = token.data() - text_.data();
  advance();
  return token;
}

void Scanner::expect(std::string_view token) {
  if (!accept(token)) fail("expected '{}', not {}", token, quote_token(read_token(quote_token(token))));
}

Index Scanner::read_integer(std::string_view description, Index min, Index max) {
  const std::string_view token = read_token(description);
  // Single digits are the most common tokens of sparse formats.
  const bool is_digit = token.size() == 1 && token[0] >= '0' && token[0] <= '9';
  const std::optional<Index> exact = is_digit ? token[0] - '0' : parse_integer(token);
  if (exact && *exact >= min && *exact <= max) return *exact;
  const double value = parse_number(token).value_or(NAN);  // Some programs write integers as 2.0.
  if (value != std::floor(value)) fail("expected {}, an integer, not {}", description, quote_token(token));
  if (value < static_cast<double>(min) || value > static_cast<double>(max)) {
    fail("{} must be from {} to {}, not {}", description, min, max, quote_token(token));
  }
  return static_cast<Index>(value);
}

Index Scanner::read_count(std::string_view description) {
  const Index value = read_integer(description, 0, Index{1} << 62);
  const auto remaining_bytes = static_cast<Index>(text_.size() - token_offset_);
  if (value > remaining_bytes / 2)
    fail("{} is {}, more than the rest of the file can hold; is it truncated?", description, value);
  return value;
}

double Scanner::read_probability_energy() {
  const std::string_view token = read_token("a probability");
  return locate_errors([&] { return factorloom::parse_probability_energy(token); });
}

void Scanner::fail_at_token(std::string_view message) const {
  factorloom::fail("{}:{}: {}", file_, get_line_number(text_.substr(0, token_offset_)), message);
}

}  // namespace factorloom
