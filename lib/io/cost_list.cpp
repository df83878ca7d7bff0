#include <utf8proc.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <unordered_map>

#include "cell_cost.hpp"
#include "factorloom/text.hpp"

namespace factorloom {
namespace {

struct Entry {
  int row = 0;
  int column = 0;
  Index line = 0;
  double cost = 0;
};

// Applies case folding and Unicode normalization, and removes invisible characters and trailing periods.
// A numeric name becomes its value.
std::string normalize_name(std::string_view name) {
  constexpr double max_exact_integer = 1e15;
  if (const auto number = parse_number(name); number && std::abs(*number) < max_exact_integer)
    return fmt::format("{}", *number);
  constexpr auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD |
                                     UTF8PROC_IGNORE | UTF8PROC_STRIPCC | UTF8PROC_LUMP);
  utf8proc_uint8_t* mapped = nullptr;
  utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(name.data()), std::ssize(name), &mapped, options);
  const std::unique_ptr<char, void (*)(void*)> folded(reinterpret_cast<char*>(mapped), std::free);
  std::string normalized =
      folded ? std::string(trim(folded.get())) : lower_case(name);  // Null for invalid UTF-8.
  normalized.erase(normalized.find_last_not_of('.') + 1);
  return normalized;
}

class NameIndex {
 public:
  NameIndex(const std::string& path, std::optional<bool> merge_similar)
      : path_(path), merge_similar_(merge_similar) {}

  int get_or_add(std::string_view name, Index line) {
    const auto [entry, is_new] = indices_.try_emplace(name, static_cast<int>(names.size()));
    if (!is_new) return entry->second;
    if (merge_similar_.value_or(true)) {
      const int first = normalized_indices_.try_emplace(normalize_name(name), entry->second).first->second;
      if (first != entry->second && !merge_similar_) {
        fail(
            "{}:{}: \"{}\" and \"{}\" could be one name or two; give --similar-names merge or "
            "--similar-names keep",
            path_, line, names[first], name);
      }
      if (first != entry->second) return entry->second = first;
    }
    names.emplace_back(name);
    return entry->second;
  }
  bool contains(std::string_view name) const { return indices_.contains(name); }

  std::vector<std::string> names;

 private:
  const std::string& path_;
  std::optional<bool> merge_similar_;
  std::unordered_map<std::string_view, int> indices_;
  std::unordered_map<std::string, int> normalized_indices_;
};

// Reads the pairs, and skips the titles and the header above them.
std::vector<Entry> read_entries(Csv& csv, const CostTableOptions& options, NameIndex& rows,
                                NameIndex& columns) {
  const std::string& path = csv.path();
  std::vector<Entry> entries;
  std::vector<Csv::Record> headings;  // The lines that were skipped as titles or a header.
  bool expects_header = options.header.value_or(false);
  for (const Csv::Record& record : csv.records()) {
    std::vector<std::string_view> cells = csv.cells(record);
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    const bool is_at_top = entries.empty() && options.header.value_or(true);
    if (cells.empty() || (cells.size() == 1 && is_at_top)) continue;
    if (std::exchange(expects_header, false)) continue;
    const std::string_view cost = cells.size() >= 3 ? cells[2] : "";
    const std::optional<double> number = cost.empty() ? std::nullopt : csv.number(record, cost);
    if (is_at_top && !options.header && !number &&
        cost.find_first_of("0123456789#") == std::string_view::npos) {
      headings.push_back(record);
      continue;
    }
    require(cells.size() >= 2 && cells.size() <= 3 && !cells[0].empty() && !cells[1].empty(),
            "{}:{}: expected three cells, which are a row, a column and a cost", path, record.line);
    require(number || cost.empty(), "{}:{}: the third cell is the cost, but \"{}\" is not a number{}", path,
            record.line, cost,
            is_at_top && headings.empty() ? "; if this line is a header, give --header yes" : "");
    entries.push_back({rows.get_or_add(cells[0], record.line), columns.get_or_add(cells[1], record.line),
                       record.line, number ? convert_to_cost(csv, record, *number, options) : infinity});
  }
  require(!entries.empty(), "{} has no costs, which belong in the third column", path);
  for (const Csv::Record& record : headings) {
    const std::vector<std::string_view> cells = csv.cells(record);
    const bool has_third = cells.size() > 2 && !cells[2].empty();
    require(
        !rows.contains(cells[0]) && !columns.contains(cells[1]) && (has_third || &record != &headings.back()),
        "{}:{}: this line could be a header or a pair without a cost; give --header yes or --header no", path,
        record.line);
  }
  return entries;
}

}  // namespace

CostTable read_cost_list(const std::string& path, const CostTableOptions& options, bool is_single_set) {
  Csv csv(path, options.decimal_mark);
  NameIndex rows(path, options.merge_similar_names);
  NameIndex separate_columns(path, options.merge_similar_names);
  NameIndex& columns = is_single_set ? rows : separate_columns;
  std::vector<Entry> entries = read_entries(csv, options, rows, columns);
  std::ranges::sort(entries, {},
                    [](const Entry& entry) { return std::tie(entry.row, entry.column, entry.line); });
  CostTable table{.rows = static_cast<int>(rows.names.size()),
                  .columns = static_cast<int>(columns.names.size()),
                  .starts = std::vector<Index>(rows.names.size() + 1),
                  .row_names = rows.names,
                  .column_names = columns.names};
  const Entry* previous = nullptr;
  for (const Entry& entry : entries) {
    if (previous != nullptr && previous->row == entry.row && previous->column == entry.column) {
      fail("{}:{}: the pair of {} and {} is already on line {}", path, entry.line, rows.names[entry.row],
           columns.names[entry.column], previous->line);
    }
    previous = &entry;
    ++table.starts[entry.row + 1];
    table.targets.push_back(entry.column);
    table.costs.push_back(entry.cost);
  }
  std::partial_sum(table.starts.begin(), table.starts.end(), table.starts.begin());
  return table;
}

}  // namespace factorloom
