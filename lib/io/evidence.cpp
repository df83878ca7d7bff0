#include "factorloom/io/evidence.hpp"

#include <algorithm>

#include "csv_syntax.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/io/uai.hpp"
#include "factorloom/text.hpp"
#include "scanner.hpp"

namespace factorloom {
namespace {

bool is_all_numbers(std::string_view text, std::string_view file) {
  for (Scanner scanner(text, file, {}); !scanner.at_end();) {
    if (!parse_number(scanner.read_token(""))) return false;
  }
  return true;
}

std::string_view unquote(std::string_view cell) {
  return cell.size() >= 2 && cell.front() == '"' && cell.back() == '"' ? trim(cell.substr(1, cell.size() - 2))
                                                                       : cell;
}

bool is_variable_name(std::string_view cell, const Model& model) {
  try {
    model.find_variable(unquote(cell));
    return true;
  } catch (const Error&) {
    return false;
  }
}

// Converts names to observations. `Model::find_variable` takes linear time for an index or a name in another
// letter case, so for many observations the unambiguous names are hashed.
class ObservationParser {
 public:
  ObservationParser(const Model& model, std::size_t observation_count) : model_(model) {
    if (observation_count < 10 || !model.has_names()) return;
    bool has_numeric_name = false;
    for (Variable v = 0; v < model.variable_count(); ++v) {
      const auto [entry, is_new] = index_.try_emplace(lower_case(model.name(v)), v);
      if (!is_new) entry->second = not_found;
      has_numeric_name |= parse_number(entry->first).has_value();
    }
    for (Variable v = 0; !has_numeric_name && v < model.variable_count(); ++v) index_[std::to_string(v)] = v;
  }

  Observation parse(std::string_view name, std::string_view state) const {
    name = unquote(trim(name));
    const Variable known = find_in_index(name);
    const Variable variable = known != not_found ? known : model_.find_variable(name);
    return {variable, model_.find_label(variable, unquote(trim(state)))};
  }

  Observation parse(std::string_view text) const {
    const std::size_t first = text.find('=');
    require(first != std::string_view::npos, "expected a variable and a state, as in NAME=STATE, not {}",
            quote_token(text));
    const auto ends_name = [&](std::size_t offset) {
      const std::string_view name = trim(text.substr(0, offset));
      return find_in_index(name) != not_found || is_variable_name(name, model_);
    };
    std::size_t offset = first;
    while (offset != std::string_view::npos && !ends_name(offset)) offset = text.find('=', offset + 1);
    if (offset == std::string_view::npos) offset = first;
    return parse(text.substr(0, offset), text.substr(offset + 1));
  }

 private:
  static constexpr Variable not_found = -1;

  Variable find_in_index(std::string_view name) const {
    const auto found = index_.find(lower_case(name));
    return found != index_.end() ? found->second : not_found;
  }

  const Model& model_;
  std::unordered_map<std::string, Variable> index_;
};

using Cells = std::vector<std::string_view>;

// Each row has its own separator. Outside quotes, that is a tab if there is one, else the first comma or
// semicolon, else a space. A row such as NAME="a state" is one cell.
char detect_separator(std::string_view row) {
  char separator = ' ';
  bool is_quoted = false;
  for (const char c : row) {
    if (c == '"') is_quoted = !is_quoted;
    if (!is_quoted && (c == '\t' || (separator == ' ' && (c == ',' || c == ';')))) separator = c;
  }
  return separator == ' ' && row.contains("=\"") ? '\n' : separator;
}

bool starts_with_any(std::string_view cell, std::initializer_list<std::string_view> words) {
  const std::string text = lower_case(cell);
  return std::ranges::any_of(words, [&](std::string_view word) { return text.starts_with(word); });
}

bool is_state_heading(std::string_view cell) {
  return starts_with_any(cell, {"state", "value", "label", "observ", "evidence"});
}

bool is_variable_heading(std::string_view cell) { return starts_with_any(cell, {"var", "node", "name"}); }

bool may_be_state(std::string_view cell, const Model& model) {
  const auto is_cell = [&](const std::string& state) { return equal_ignoring_case(state, cell); };
  for (Variable v = 0; v < model.variable_count(); ++v) {
    if (std::ranges::any_of(model.label_names(v), is_cell)) return true;
  }
  return false;
}

// A misspelled observation, such as "smokr,State1", must not be parsed as a header.
bool is_header(const Cells& cells, const Model& model) {
  const auto has_digit = [](std::string_view cell) { return cell.find_first_of("0123456789") != cell.npos; };
  if (cells.size() < 2 || has_digit(cells[0]) || has_digit(cells[1])) return false;
  const bool has_headings =
      is_state_heading(cells[1])
          ? is_variable_heading(cells[0]) || !may_be_state(cells[1], model)
          : is_state_heading(cells[0]) && is_variable_heading(cells[1]) && !is_variable_name(cells[1], model);
  return has_headings && !is_variable_name(cells[0], model);
}

struct EvidenceRow {
  Index line = 0;
  Cells cells;  // Neither the row nor any cell is empty.
};

std::vector<EvidenceRow> split_rows(std::string_view text, std::string_view file,
                                    std::deque<std::string>& unescaped) {
  std::vector<EvidenceRow> rows;
  for (const auto& [line, record] : split_records(text, file, true)) {
    const std::string_view row = trim(record);
    Cells cells = split_cells(row, detect_separator(row), unescaped);
    std::erase(cells, "");
    if (cells.size() > 2) std::erase(cells, "=");
    if (!cells.empty()) rows.push_back({line, std::move(cells)});
  }
  return rows;
}

Evidence parse_rows(std::span<const EvidenceRow> rows, std::string_view file, const Model& model) {
  // Titles may precede a header, but rows that could be observations may not.
  const auto first = std::ranges::find_if(rows, [&](const EvidenceRow& row) {
    return is_header(row.cells, model) || is_variable_name(row.cells[0], model) || row.cells[0].contains('=');
  });
  const bool has_header = first != rows.end() && is_header(first->cells, model);
  const std::size_t column_count = has_header ? first->cells.size() : 2;
  const int state_column = has_header && !is_state_heading(first->cells[1]) ? 0 : 1;
  const ObservationParser parser(model, rows.size());
  Evidence evidence;
  for (const auto& [line, cells] : has_header ? std::span(first + 1, rows.end()) : rows) {
    if (is_header(cells, model)) continue;
    try {
      require(cells.size() <= column_count, "expected {} columns, not {}", column_count, cells.size());
      evidence.push_back(cells.size() == 1 ? parser.parse(cells[0])
                                           : parser.parse(cells[1 - state_column], cells[state_column]));
    } catch (const Error& error) {
      fail("{}:{}: {}", file, line, error.what());
    }
  }
  return evidence;
}

}  // namespace

Evidence read_evidence(const std::string& path, const Model& model) {
  const std::string text = read_text_file(path);
  const std::string extension = get_file_extension(path);
  std::deque<std::string> unescaped;
  const std::vector<EvidenceRow> rows = split_rows(text, path, unescaped);
  if (extension == ".tsv" || extension == ".csv" || !is_all_numbers(text, path)) {
    // Spreadsheet programs declare the separator in the first line.
    const bool has_declaration = text.starts_with("sep=") && !is_variable_name("sep", model);
    return parse_rows(std::span(rows).subspan(has_declaration ? 1 : 0), path, model);
  }
  // UAI evidence has its count on a separate line, or on the line of all the pairs.
  require(
      rows.empty() || std::ranges::any_of(rows, [](const EvidenceRow& row) { return row.cells.size() != 2; }),
      "{}: two numbers on each line could be a variable and a state, or UAI evidence; end the name in .tsv "
      "for the first, or put the count on a separate line",
      path);
  return parse_uai_evidence(text, path, model);
}

Observation parse_observation(std::string_view text, const Model& model) {
  return ObservationParser(model, 1).parse(text);
}

}  // namespace factorloom
