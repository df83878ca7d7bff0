#pragma once

#include <string>
#include <string_view>

#include "factorloom/error.hpp"
#include "factorloom/text.hpp"

namespace factorloom {

/// A tokenizer whose errors give the file and line. `text` and `file` must outlive it.
class Scanner {
 public:
  struct Syntax {
    std::string_view punctuation;  ///< The characters that are single-character tokens.
    std::string_view line_comment = "#";
    bool block_comments = false;  ///< Enables /* */; `line_comment` must start with a slash.
    bool quotes = false;          ///< Enables double-quoted strings.
    bool escapes = false;         ///< Enables backslash escapes in strings.
  };

  Scanner(std::string_view text, std::string_view file, const Syntax& syntax);

  /// Returns the next token, or an empty one at the end of the text. A string keeps its quotes.
  std::string_view peek() const { return next_; }
  bool at_end() const { return next_.empty(); }
  /// `description` names the expected token in error messages.
  std::string_view read_token(std::string_view description);
  /// Consumes the next token if it equals `token`, ignoring case.
  bool accept(std::string_view token) {
    if (next_.size() != token.size() || (next_ != token && !equal_ignoring_case(next_, token))) return false;
    read_token(token);
    return true;
  }
  void expect(std::string_view token);

  Index read_integer(std::string_view description, Index min, Index max);
  /// Reads the number of items that follow, and rejects a count that the remaining text cannot hold.
  Index read_count(std::string_view description);
  /// Applies `parse_probability_energy` to the next token.
  double read_probability_energy();

  /// Throws "file:line: message", with the line of the last consumed token.
  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) const {
    fail_at_token(fmt::format(message, std::forward<Args>(args)...));
  }
  /// Returns `function()`, and adds the file and line to any `Error` that it throws.
  template <class Function>
  auto locate_errors(const Function& function) const {
    try {
      return function();
    } catch (const Error& error) {
      fail_at_token(error.what());
    }
  }

 private:
  enum class CharacterClass : std::uint8_t { word, space, punctuation, comment_start };

  [[noreturn]] void fail_at_token(std::string_view message) const;
  CharacterClass get_class(std::size_t offset) const {
    return classes_[static_cast<unsigned char>(text_[offset])];
  }
  std::size_t find_comment_end(std::size_t offset);
  std::size_t find_string_end(std::size_t offset);
  void advance();

  std::string_view text_;
  std::string_view file_;
  Syntax syntax_;
  CharacterClass classes_[256]{};
  std::size_t position_ = 0;      // The offset after `next_`.
  std::size_t token_offset_ = 0;  // The offset of the last consumed token.
  std::string_view next_;
};

/// Returns -ln p for the probability p in `token`, which may be outside the range of a double. Throws if
/// `token` is not a finite non-negative number.
double parse_probability_energy(std::string_view token);

/// Returns the 1-based number of the line on which `prefix` ends.
Index get_line_number(std::string_view prefix);

/// Returns `token` in quotes, truncated and without control characters, for an error message.
std::string quote_token(std::string_view token);

}  // namespace factorloom
