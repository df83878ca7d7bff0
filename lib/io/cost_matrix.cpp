// Finds the matrix among the titles, names and padding of a CSV file. docs/matching.md states the rules.
#include <algorithm>
#include <span>

#include "cell_cost.hpp"
#include "factorloom/text.hpp"

namespace factorloom {
namespace {

constexpr Index max_cells = Index{1} << 29;

enum class CellType : std::uint8_t { empty, number, text };

struct Line {
  Csv::Record record;
  std::vector<CellType> types;  // Up to the last non-empty cell.
  std::vector<double> values;
  Index width = 0;  // Includes trailing empty cells.

  Index trimmed_width() const { return std::ssize(types); }
  CellType get_type(Index i) const { return i < trimmed_width() ? types[i] : CellType::empty; }
  Index count(CellType type, Index from) const {
    return std::count(types.begin() + std::min(from, trimmed_width()), types.end(), type);
  }
  Index count_nonempty() const { return trimmed_width() - count(CellType::empty, 0); }
  Index find_first_nonempty() const {
    return std::ranges::find_if(types, [](CellType cell) { return cell != CellType::empty; }) - types.begin();
  }
};

// The patterns that suggest row or column labels instead of costs.
enum class Sequence : std::uint8_t { none, increasing_integers, indices };

Sequence classify_sequence(const std::vector<double>& values) {
  bool indices = values.size() >= 2 && (values[0] == 0 || values[0] == 1);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] != std::floor(values[i]) || (i > 0 && !(values[i] > values[i - 1]))) return Sequence::none;
    indices = indices && values[i] == values[0] + i;
  }
  if (indices) return Sequence::indices;
  return values.size() >= 3 && values.back() < infinity ? Sequence::increasing_integers : Sequence::none;
}

bool matches_any(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return equal_ignoring_case(name, word); });
}

// Returns whether `cell` is a typical heading of a column of row names.
bool is_name_heading(std::string_view cell) {
  const std::string_view last_word = cell.substr(cell.find_last_of(" _") + 1);
  return matches_any(cell, {"index", "row", "no", "#"}) || matches_any(last_word, {"id", "name"});
}

// Returns whether `values` could be years or IDs: integers that are consecutive or far above every cost.
bool could_be_identifiers(std::span<const double> values, double max_cost) {
  const auto is_integer = [](double value) { return std::isfinite(value) && value == std::floor(value); };
  if (values.size() < 2 || !std::ranges::all_of(values, is_integer)) return false;
  const bool consecutive =
      std::ranges::adjacent_find(values, [](double a, double b) { return b != a + 1; }) == values.end();
  const auto [min_value, max_value] = std::ranges::minmax(values);
  return (consecutive && values.size() >= 3) || (min_value < max_value && min_value > 10 * max_cost);
}

class MatrixReader {
 public:
  MatrixReader(const std::string& path, const CostTableOptions& options)
      : csv_(path, options.decimal_mark), options_(options) {
    Index total = 0;
    for (const Csv::Record& record : csv_.records()) {
      const std::vector<std::string_view> cells = csv_.cells(record);
      require((total += std::ssize(cells)) <= max_cells, "{} has more than {} cells", path, max_cells);
      Line& line = lines_.emplace_back(Line{.record = record, .width = std::ssize(cells)});
      line.values.reserve(cells.size());
      for (const std::string_view cell : cells) {
        const std::optional<double> number = cell.empty() ? std::nullopt : csv_.number(record, cell);
        line.types.push_back(number ? CellType::number : cell.empty() ? CellType::empty : CellType::text);
        line.values.push_back(number.value_or(std::nan("")));
      }
      while (!line.types.empty() && line.types.back() == CellType::empty) line.types.pop_back();
    }
    body_ = lines_;
  }

  CostTable read() {
    require(
        std::ranges::any_of(
            lines_, [](const Line& line) { return line.width > 1 || line.count(CellType::number, 0) > 0; }),
        "{} has no costs", csv_.path());
    skip_titles();
    find_header();
    require(!body_.empty(), "{} has no costs below its header", csv_.path());
    has_row_names_ = options_.row_names ? *options_.row_names : detect_row_names();
    begin_ = margin_ + (has_row_names_ ? 1 : 0);
    find_end();
    return build_table();
  }

 private:
  template <class... Args>
  [[noreturn]] void fail_at(const Line& line, fmt::format_string<Args...> message, Args&&... args) const {
    fail("{}:{}: {}", csv_.path(), line.record.line, fmt::format(message, std::forward<Args>(args)...));
  }

  std::vector<double> get_first_column(std::span<const Line> lines) const {
    std::vector<double> values;
    for (const Line& line : lines) {
      if (line.trimmed_width() > 0)
        values.push_back(margin_ < line.trimmed_width() ? line.values[margin_] : std::nan(""));
    }
    return values;
  }

  // Returns the largest finite magnitude to the right of the first column, and at least 1.
  double get_max_cost(std::span<const Line> lines) const {
    double max_cost = 1;
    for (const Line& line : lines) {
      for (Index i = margin_ + 1; i < line.trimmed_width(); ++i)
        if (std::isfinite(line.values[i])) max_cost = std::max(max_cost, std::abs(line.values[i]));
    }
    return max_cost;
  }

  Index count_in_first_column(std::span<const Line> lines, CellType type) const {
    return std::ranges::count_if(lines, [&](const Line& line) { return line.get_type(margin_) == type; });
  }

  bool follows_empty_line(const Line& line) const {
    if (&line == lines_.data()) return false;
    const Line& above = (&line)[-1];
    return above.trimmed_width() == 0 || above.record.line + 1 < line.record.line;
  }

  // Above the first numbers, the line with the most non-empty cells is the header, and what precedes it is a
  // title.
  void skip_titles() {
    const auto numbers =
        std::ranges::find_if(body_, [](const Line& line) { return line.count(CellType::number, 0) > 0; });
    const auto widest = std::ranges::max_element(body_.begin(), numbers, {}, &Line::count_nonempty);
    if (widest == numbers || widest->count_nonempty() == 0) return;
    const Index width = numbers != body_.end() ? numbers->width : widest->width;
    if (widest->count_nonempty() > 1 || width == 1 ||
        (width == 2 && widest->get_type(0) == CellType::empty)) {
      body_ = {widest, body_.end()};
      return;
    }
    // A single cell is a title, unless it could name a row in which every pair is forbidden.
    const bool has_row_name =
        numbers != body_.end() && numbers->get_type(0) == CellType::text && !follows_empty_line(*numbers);
    body_ = {std::find_if(body_.begin(), numbers,
                          [&](const Line& line) {
                            return has_row_name ? line.width == width && line.trimmed_width() > 0
                                                : line.count(CellType::text, 1) > 0;
                          }),
             body_.end()};
    require(!body_.empty(), "{} has no costs", csv_.path());
  }

  void find_header() {
    // Empty columns to the left of names are a margin. In a file without text, they are forbidden columns.
    const auto has_text = [](const Line& line) { return line.count(CellType::text, 0) > 0; };
    if (std::ranges::any_of(body_, has_text)) {
      margin_ = max_cells;
      for (const Line& line : body_)
        margin_ = line.trimmed_width() > 0 ? std::min(margin_, line.find_first_nonempty()) : margin_;
    }
    const auto top = std::ranges::find_if(body_, [](const Line& line) { return line.trimmed_width() > 0; });
    if (top == body_.end() || !(options_.header ? *options_.header : is_header({top, body_.end()}))) return;
    header_ = &*top;
    body_ = {top + 1, body_.end()};
  }

  bool is_header(std::span<const Line> lines) {
    const Line& top = lines[0];
    if (top.count(CellType::text, top.width == 1 ? 0 : margin_ + 1) > 0) {
      const std::vector<std::string_view> names = csv_.cells(top.record);
      const bool placeholders = top.trimmed_width() > margin_ + 2 &&
                                std::count(names.begin(), names.end(), names[top.trimmed_width() - 1]) >=
                                    top.trimmed_width() - margin_ - 1;
      return top.count(CellType::number, 0) == 0 && !placeholders;
    }
    if (top.get_type(margin_) == CellType::number || lines.size() < 2) return false;
    const bool has_corner = top.get_type(margin_) == CellType::text;
    if (!has_corner && count_in_first_column(lines, CellType::text) > 0) return true;
    if (has_corner && is_name_heading(csv_.cells(top.record)[margin_])) return true;
    const std::vector<double> numbers(top.values.begin() + margin_ + 1,
                                      top.values.begin() + top.trimmed_width());
    const Sequence row_sequence = classify_sequence(numbers);
    const Sequence column_sequence = classify_sequence(get_first_column(lines.subspan(1)));
    if (row_sequence == Sequence::indices && column_sequence == Sequence::indices) return true;
    if (has_corner ? row_sequence == Sequence::indices ||
                         could_be_identifiers(numbers, get_max_cost(lines.subspan(1)))
                   : row_sequence != Sequence::none && column_sequence != Sequence::none) {
      fail_at(top,
              "these numbers could be costs or the names of the columns; give --header yes or --header no");
    }
    return false;
  }

  bool detect_row_names() {
    const Index words = count_in_first_column(body_, CellType::text);
    if (words > 0 && count_in_first_column(body_, CellType::number) == 0) return true;
    if (header_ == nullptr) return false;
    if (header_->get_type(margin_) == CellType::empty || header_->width + 1 == body_[0].width) {
      return header_->get_type(margin_) == CellType::empty ||
             std::ranges::any_of(body_,
                                 [&](const Line& line) { return line.trimmed_width() > header_->width; });
    }
    const std::string_view corner = csv_.cells(header_->record)[margin_];
    if (is_name_heading(corner) || header_->count(CellType::text, margin_ + 1) == 0) {
      return header_->trimmed_width() > margin_ + 1;
    }
    if (header_->trimmed_width() > margin_ + 1 &&
        could_be_identifiers(get_first_column(body_), get_max_cost(body_))) {
      fail_at(*header_,
              "the column \"{}\" could hold costs or number the rows; give --row-names yes or --row-names no",
              corner);
    }
    return false;
  }

  // Finds where the matrix ends, to the right and below.
  void find_end() {
    end_ = std::ranges::max(body_, {}, &Line::trimmed_width).trimmed_width();
    if (header_ != nullptr) {
      // R writes no cell above the row names.
      header_shift_ =
          has_row_names_ && header_->get_type(margin_) != CellType::empty && header_->width + 1 == end_ ? 1
                                                                                                        : 0;
      end_ = std::max(end_, header_->trimmed_width() + header_shift_);
    }
    if (end_ <= begin_) fail_at(body_[0], "there are no costs; to forbid every pair, write inf");
    has_empty_costs_ = std::ranges::any_of(body_, [&](const Line& line) {
      return line.trimmed_width() > 0 &&
             (line.trimmed_width() < end_ || line.count(CellType::empty, begin_) > 0);
    });
    if (!has_empty_costs_) return;
    if (!has_row_names_ && body_.back().trimmed_width() == 0) {
      fail_at(body_.back(),
              "this empty row could be padding or forbid every pair; delete it, or write inf in it");
    }
    if (header_ == nullptr &&
        std::ranges::all_of(body_, [&](const Line& line) { return line.width > end_; })) {
      fail_at(body_[0],
              "the empty last column could be padding or forbid every pair; delete it, or write inf in it");
    }
  }

  std::string validate_name(const Line& line, std::string_view name) const {
    if (matches_any(name, {"total", "totals", "grand total", "sum"})) {
      fail_at(line, "\"{}\" looks like a sum, not a row or column to match; delete or rename it", name);
    }
    return std::string(name);
  }

  std::string_view suggest_option(const Line& line, Index cell, bool is_first_row) const {
    if (cell == margin_) return "; if the column holds names, give --row-names yes";
    if (is_first_row && header_ == nullptr) return "; if the line holds names, give --header yes";
    return is_first_row && line.count(CellType::number, 0) == 0 ? "; a header has only one line" : "";
  }

  void append_row(const Line& line, CostTable& table) {
    if (line.width < end_ && line.trimmed_width() > 0)
      fail_at(line, "{} cells, but other lines have {}", line.width, end_);
    const bool is_separated = (header_ == nullptr && table.rows == 0) || follows_empty_line(line);
    if (has_row_names_ && line.trimmed_width() == begin_ && is_separated) {
      fail_at(line,
              "\"{}\" could be a title or a note, or a row that forbids every pair; delete it, or write inf "
              "in it",
              csv_.cells(line.record)[margin_]);
    }
    if (has_row_names_) table.row_names.push_back(validate_name(line, csv_.cells(line.record)[margin_]));
    for (Index i = begin_; i < end_; ++i) {
      if (line.get_type(i) == CellType::text) {
        fail_at(line, "\"{}\" in cell {} is not a number; to forbid a pair, leave its cell empty{}",
                csv_.cells(line.record)[i], i + 1, suggest_option(line, i, table.rows == 0));
      }
      table.costs.push_back(line.get_type(i) == CellType::empty
                                ? infinity
                                : convert_to_cost(csv_, line.record, line.values[i], options_));
    }
    ++table.rows;
  }

  CostTable build_table() {
    CostTable table{.columns = static_cast<int>(end_ - begin_)};
    require(std::ssize(body_) * table.columns <= max_cells, "{} has more than {} cells", csv_.path(),
            max_cells);
    table.costs.reserve(body_.size() * table.columns);
    for (const Line& line : body_) {
      if (line.trimmed_width() > 0 || (has_empty_costs_ && !has_row_names_)) append_row(line, table);
    }
    if (header_ == nullptr) return table;
    const std::vector<std::string_view> names = csv_.cells(header_->record);
    for (Index i = begin_ - header_shift_; i < end_ - header_shift_; ++i) {
      if (header_->get_type(i) == CellType::empty)
        fail_at(*header_, "this line is read as the header, but its cell {} has no name", i + 1);
      table.column_names.push_back(validate_name(*header_, names[i]));
    }
    return table;
  }

  Csv csv_;
  const CostTableOptions& options_;
  std::vector<Line> lines_;
  std::span<const Line> body_;
  const Line* header_ = nullptr;
  Index header_shift_ = 0;
  Index margin_ = 0;  // This and the next two members are cell indices.
  Index begin_ = 0;
  Index end_ = 0;
  bool has_row_names_ = false;
  bool has_empty_costs_ = false;
};

}  // namespace

CostTable read_cost_matrix(const std::string& path, const CostTableOptions& options) {
  return MatrixReader(path, options).read();
}

}  // namespace factorloom
