#include <algorithm>

#include "bayesian_network.hpp"
#include "join.hpp"
#include "scanner.hpp"
#include "text_formats.hpp"

namespace factorloom {
namespace {

constexpr Scanner::Syntax bif_syntax{
    .punctuation = "{}()[]|,;", .line_comment = "//", .block_comments = true, .quotes = true};

class BifParser {
 public:
  BifParser(std::string_view text, std::string_view file)
      : scanner_(text, file, bif_syntax), network_(std::ssize(text)) {}

  Model parse() {
    while (!scanner_.at_end()) {
      if (scanner_.accept("network")) {
        skip_network();
      } else if (scanner_.accept("variable")) {
        parse_variable();
      } else if (scanner_.accept("probability")) {
        parse_probability();
      } else {
        scanner_.fail("expected 'network', 'variable' or 'probability', not {}",
                      quote_token(scanner_.read_token("")));
      }
    }
    return scanner_.locate_errors([&] { return network_.finish(); });
  }

 private:
  std::string_view read_word(std::string_view description) {
    const std::string_view token = scanner_.read_token(description);
    if (bif_syntax.punctuation.contains(token[0]))
      scanner_.fail("expected {}, not {}", description, quote_token(token));
    return token[0] == '"' ? token.substr(1, token.size() - 2) : token;
  }

  void skip_past(std::string_view token) {
    while (!scanner_.accept(token)) scanner_.read_token(token);
  }

  bool skip_property() {
    if (!scanner_.accept("property")) return false;
    skip_past(";");
    return true;
  }

  void skip_network() {
    skip_past("{");
    while (!scanner_.accept("}")) {
      if (!skip_property()) scanner_.expect("}");
    }
  }

  // Commas between names are optional. Where they are used, a name may have several words.
  std::vector<std::string> read_names_until(std::string_view terminator, Index expected) {
    std::vector<std::string> words;
    std::vector<std::string> phrases;
    for (bool starts_phrase = true; !scanner_.accept(terminator); starts_phrase = scanner_.accept(",")) {
      words.emplace_back(read_word("a state"));
      if (starts_phrase) {
        phrases.push_back(words.back());
      } else {
        phrases.back() += " " + words.back();
      }
    }
    if (std::ssize(phrases) == expected) return phrases;
    if (std::ssize(words) != expected)
      scanner_.fail("expected {} states, not {}", expected,
                    phrases.size() > 1 ? phrases.size() : words.size());
    return words;
  }

  void parse_variable() {
    std::string name(read_word("the name of a variable"));
    scanner_.expect("{");
    while (skip_property()) {
    }
    for (const std::string_view token : {"type", "discrete", "["}) scanner_.expect(token);
    const Index count = scanner_.read_count("the number of states");
    for (const std::string_view token : {"]", "{"}) scanner_.expect(token);
    std::vector<std::string> states = read_names_until("}", count);
    scanner_.locate_errors([&] { model_.add_variable(std::move(name), std::move(states)); });
    scanner_.accept(";");
    while (skip_property()) {
    }
    scanner_.expect("}");
  }

  // Returns the parents followed by the child.
  std::vector<Variable> parse_scope() {
    std::vector<Variable> scope;
    scanner_.expect("(");
    do {
      const std::string_view name = read_word("the name of a variable");
      scope.push_back(scanner_.locate_errors([&] { return model_.find_variable(name); }));
      if (!scanner_.accept(",") && scope.size() == 1) scanner_.accept("|");
    } while (!scanner_.accept(")"));
    return scanner_.locate_errors([&] { return network_.begin_table(scope); });
  }

  const std::vector<double>& parse_values(Index expected, Variable child) {
    values_.clear();
    for (; !scanner_.accept(";"); scanner_.accept(",")) values_.push_back(scanner_.read_probability_energy());
    if (std::ssize(values_) != expected) {
      scanner_.fail("wrong table size: '{}' needs {} probabilities here, not {}", model_.name(child),
                    expected, values_.size());
    }
    return values_;
  }

  Index parse_row_key(Scope parents) {
    const std::vector<std::string> states = read_names_until(")", std::ssize(parents));
    Index row = 0;
    for (Index p = 0; p < std::ssize(parents); ++p) {
      row = row * model_.label_count(parents[p]) +
            scanner_.locate_errors([&] { return model_.find_label(parents[p], states[p]); });
    }
    return row;
  }

  std::string format_row_key(Scope parents, Index row) const {
    std::vector<std::string> states(parents.size());
    for (Index p = std::ssize(parents) - 1; p >= 0; row /= model_.label_count(parents[p--])) {
      states[p] = model_.label_name(parents[p], static_cast<Label>(row % model_.label_count(parents[p])));
    }
    return fmt::format("({})", join(states, ", "));
  }

  void parse_probability() {
    const std::vector<Variable> scope = parse_scope();
    const Scope parents = Scope(scope).first(scope.size() - 1);
    const Variable child = scope.back();
    const double size = table_size(model_.label_counts(scope));
    const Index width = model_.label_count(child);
    const Index rows = static_cast<Index>(size) / width;
    std::vector<double> table(rows * width);
    std::vector<bool> is_defined(rows);
    const auto define_row = [&](Index row) {
      if (is_defined[row])
        scanner_.fail("the row {} of '{}' is given twice", format_row_key(parents, row), model_.name(child));
      is_defined[row] = true;
      return table.begin() + row * width;
    };
    std::vector<double> default_row;
    scanner_.expect("{");
    while (!scanner_.accept("}")) {
      if (scanner_.accept("default")) {
        default_row = parse_values(width, child);
      } else if (scanner_.accept("table")) {  // In this form the child changes slowest.
        parse_values(rows * width, child);
        for (Index row = 0; row < rows; ++row) {
          const auto out = define_row(row);
          for (Index label = 0; label < width; ++label) out[label] = values_[label * rows + row];
        }
      } else if (!skip_property()) {
        scanner_.expect("(");
        const auto out = define_row(parse_row_key(parents));
        std::ranges::copy(parse_values(width, child), out);
      }
    }
    for (Index row = 0; row < rows; ++row) {
      if (is_defined[row]) continue;
      if (default_row.empty())
        scanner_.fail("the table of '{}' lacks the row {}", model_.name(child), format_row_key(parents, row));
      std::ranges::copy(default_row, define_row(row));
    }
    model_.add_table(scope, table);
  }

  Scanner scanner_;
  NetworkBuilder network_;
  Model& model_ = network_.model();
  std::vector<double> values_;
};

}  // namespace

Model parse_bif(std::string_view text, std::string_view file) { return BifParser(text, file).parse(); }

}  // namespace factorloom
