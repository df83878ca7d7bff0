#include "factorloom/io/csv.hpp"

#include <algorithm>
#include <span>

#include "csv_syntax.hpp"
#include "factorloom/error.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/text.hpp"

namespace factorloom {
namespace {

constexpr Index max_records = Index{1} << 26;
constexpr auto npos = std::string_view::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Returns the offset of the quote that closes the one at `open`, or npos.
std::size_t find_closing_quote(std::string_view text, std::size_t open) {
  std::size_t close = text.find('"', open + 1);
  while (close != npos && text.substr(close).starts_with("\"\"")) close = text.find('"', close + 2);
  return close;
}

// A quote is special only at the start of a cell.
bool opens_quotes(std::string_view text, std::size_t offset) {
  if (text[offset] != '"') return false;
  const std::size_t before = offset == 0 ? npos : text.find_last_not_of(' ', offset - 1);
  return before == npos || std::string_view(",;\t|\r\n").contains(text[before]);
}

// With `ignores_prose`, a separator that is followed by a space and a word does not count.
bool occurs_unquoted(std::string_view text, char separator, bool ignores_prose) {
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    const bool in_prose = offset + 2 < text.size() && text[offset + 1] == ' ' && text[offset + 2] >= 'A';
    if (text[offset] == separator && !(ignores_prose && in_prose)) return true;
    if (opens_quotes(text, offset) && (offset = find_closing_quote(text, offset)) == npos) break;
  }
  return false;
}

// Parses a number with the decimal `mark`. The other mark, a space or an apostrophe may separate thousands.
std::optional<double> parse_localized_number(std::string_view cell, char mark) {
  std::string plain;
  for (const std::string_view minus : {"-", "\u2212"}) {
    if (!plain.empty() || !cell.starts_with(minus)) continue;
    plain += '-';
    cell.remove_prefix(minus.size());
  }
  if (cell == "\u221e") return plain.empty() ? infinity : -infinity;
  const char other_mark = mark == '.' ? ',' : '.';
  const std::string_view group_separators[] = {{&other_mark, 1}, " ", "'", "\u00a0", "\u202f", "\u2019"};
  const auto count_digits = [&] { return std::ranges::find_if_not(cell, is_digit) - cell.begin(); };
  for (bool grouped = count_digits() >= 1 && count_digits() <= 3 && cell[0] != '0'; grouped;) {
    plain += cell.substr(0, count_digits());
    cell.remove_prefix(count_digits());
    const auto* separator =
        std::ranges::find_if(group_separators, [&](std::string_view g) { return cell.starts_with(g); });
    if (separator == std::end(group_separators)) break;
    cell.remove_prefix(separator->size());
    if (count_digits() != 3) return std::nullopt;
  }
  if (cell.contains(other_mark)) return std::nullopt;
  plain += cell;
  std::ranges::replace(plain, mark, '.');
  return parse_number(plain);
}

}  // namespace

std::vector<Csv::Record> split_records(std::string_view text, std::string_view path, bool allows_comments) {
  std::vector<Csv::Record> records;
  Index line = 1;
  for (std::size_t begin = 0; begin < text.size(); ++line) {
    const Index first_line = line;
    const bool is_comment =
        allows_comments && text[std::min(text.find_first_not_of(" \t", begin), text.size() - 1)] == '#';
    std::size_t end = begin;
    for (; end < text.size() && text[end] != '\n' && text[end] != '\r'; ++end) {
      if (text[end] != '"' || is_comment || !opens_quotes(text, end)) continue;
      const std::size_t close = find_closing_quote(text, end);
      require(close != npos, "{}:{}: a quote is opened and never closed", path, line);
      line += std::count(text.begin() + end, text.begin() + close, '\n');
      end = close;
    }
    const std::string_view record = text.substr(begin, end - begin);
    if (!is_comment && record.find_first_not_of(' ') != npos) records.push_back({first_line, record});
    require(std::ssize(records) <= max_records, "{} has more than {} lines", path, max_records);
    begin = end + (text.substr(end).starts_with("\r\n") ? 2 : 1);
  }
  return records;
}

std::vector<std::string_view> split_cells(std::string_view record, char separator,
                                          std::deque<std::string>& unescaped) {
  std::vector<std::string_view> cells;
  const std::string_view text = separator == ' ' ? trim(record) : record;
  for (std::size_t begin = 0; begin <= text.size();) {
    while (begin < text.size() && text[begin] == ' ') ++begin;
    const std::size_t close = text.substr(begin).starts_with('"') ? find_closing_quote(text, begin) : npos;
    const std::size_t end =
        std::find(text.begin() + (close == npos ? begin : close), text.end(), separator) - text.begin();
    std::string_view cell = trim(text.substr(begin, end - begin));
    if (close == begin + cell.size() - 1 && close != npos) {
      cell = trim(cell.substr(1, cell.size() - 2));
      if (cell.contains('"')) {
        std::string& plain = unescaped.emplace_back();
        for (std::size_t i = 0; i < cell.size(); i += cell[i] == '"' ? 2 : 1) plain += cell[i];
        cell = plain;
      }
    }
    cells.push_back(cell);
    begin = end + 1;
  }
  return cells;
}

Csv::Csv(std::string path, DecimalMark mark)
    : path_(std::move(path)), text_(read_text_file(path_)), mark_(mark) {
  require(!text_.starts_with("PK\3\4"), "{} is a workbook or an archive: save the sheet as CSV", path_);
  records_ = split_records(text_, path_, false);
  if (!records_.empty() && records_[0].text.size() == 5 &&
      equal_ignoring_case(records_[0].text.substr(0, 4), "sep=")) {
    separator_ = records_[0].text[4];
    records_.erase(records_.begin());
  } else {
    separator_ = detect_separator();
  }
}

// Returns the separator that occurs in the most lines. A comma loses ties, since it may be a decimal mark.
char Csv::detect_separator() const {
  const auto sample = std::span(records_).first(std::min<std::size_t>(records_.size(), 50));
  const auto score_separator = [&](char separator) {
    const auto count = [&](bool ignores_prose) {
      return std::ranges::count_if(sample, [&](const Record& record) {
        return occurs_unquoted(record.text, separator, ignores_prose);
      });
    };
    return std::pair(count(true), count(false) > 0);
  };
  const char best = std::ranges::max({'\t', ';', ','}, {}, score_separator);
  return score_separator(best).second ? best : score_separator('|').second ? '|' : ' ';
}

std::vector<std::string_view> Csv::cells(const Record& record) {
  return split_cells(record.text, separator_, unescaped_);
}

// The first unambiguous number determines the decimal mark of the entire file.
DecimalMark Csv::detect_decimal_mark() {
  for (const Record& record : records_) {
    for (const std::string_view cell : cells(record)) {
      if (cell.find_first_of(".,") == npos) continue;
      const bool point = parse_localized_number(cell, '.').has_value();
      if (point != parse_localized_number(cell, ',').has_value())
        return point ? DecimalMark::point : DecimalMark::comma;
    }
  }
  return DecimalMark::unknown;
}

std::optional<double> Csv::number(const Record& record, std::string_view cell) {
  const bool has_mark = mark_ != DecimalMark::point && (cell.contains('.') || cell.contains(','));
  if (has_mark && mark_ == DecimalMark::unknown && !std::exchange(has_detected_mark_, true))
    mark_ = detect_decimal_mark();
  std::optional<double> value = has_mark && mark_ == DecimalMark::comma ? std::nullopt : parse_number(cell);
  const bool plain = value.has_value();
  if (!plain) value = parse_localized_number(cell, mark_ == DecimalMark::comma ? ',' : '.');
  if (value && has_mark && mark_ == DecimalMark::unknown && (!plain || separator_ == ';')) {
    fail("{}:{}: \"{}\" could have decimals or thousands; give --decimal point or --decimal comma", path_,
         record.line, cell);
  }
  return value && !std::isnan(*value) ? value : std::nullopt;
}

}  // namespace factorloom
