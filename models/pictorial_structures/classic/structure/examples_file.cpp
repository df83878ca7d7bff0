#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/io/csv.hpp"
#include "factorloom/models/parts/learning.hpp"
#include "factorloom/text.hpp"

namespace factorloom::parts {
namespace {

using Cells = std::vector<std::string_view>;

constexpr std::array<std::string_view, 4> field_names{"x", "y", "angle", "scale"};

struct PartColumns {
  std::string name;
  std::array<Index, 4> columns{-1, -1, -1, -1};  // by field
  bool has_duplicate = false;
};

auto find_part_columns(std::vector<PartColumns>& parts, std::string_view name) {
  return std::ranges::find_if(parts,
                              [&](const PartColumns& part) { return equal_ignoring_case(part.name, name); });
}

// Returns the parts that have a column such as "head_x", "head x" or "Head.Y".
std::vector<PartColumns> parse_header(const Cells& header) {
  std::vector<PartColumns> parts;
  for (Index column = 0; column < std::ssize(header); ++column) {
    const std::size_t separator = header[column].find_last_of("_ .-");
    if (separator == std::string_view::npos || separator == 0) continue;
    const auto* field = std::ranges::find(field_names, lower_case(header[column].substr(separator + 1)));
    if (field == field_names.end()) continue;
    const std::string_view name = trim(header[column].substr(0, separator));
    auto part = find_part_columns(parts, name);
    if (part == parts.end()) part = parts.insert(part, {std::string(name)});
    part->has_duplicate |= std::exchange(part->columns[field - field_names.begin()], column) >= 0;
    require(std::ssize(parts) <= 2 * max_part_count, "a structure has at most {} parts", max_part_count);
  }
  std::erase_if(parts, [](const PartColumns& part) { return part.columns[0] < 0 && part.columns[1] < 0; });
  return parts;
}

std::vector<PartColumns> select_parts(const Cells& header, const std::vector<std::string>& requested,
                                      const std::string& path) {
  std::vector<PartColumns> all = parse_header(header);
  std::vector<PartColumns> parts = requested.empty() ? all : std::vector<PartColumns>();
  for (const std::string& name : requested) {
    const auto found = find_part_columns(all, name);
    require(found != all.end(), "{} has no columns {}_x and {}_y", path, name, name);
    require(find_part_columns(parts, name) == parts.end(), "'{}' is listed twice", name);
    parts.push_back(*found);
  }
  for (int field = 0; field < 4; ++field) {
    const bool is_required =
        field < 2 ||
        std::ranges::any_of(parts, [&](const PartColumns& part) { return part.columns[field] >= 0; });
    for (const PartColumns& part : parts) {
      require(!part.has_duplicate, "{} repeats a column of '{}'", path, part.name);
      require(!is_required || part.columns[field] >= 0, "{} has no column {}_{}", path, part.name,
              field_names[field]);
    }
  }
  return parts;
}

bool is_missing_value(std::string_view cell) {
  constexpr std::string_view spellings[] = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "?"};
  return std::ranges::any_of(spellings,
                             [&](std::string_view word) { return equal_ignoring_case(cell, word); });
}

// Returns true for a summary row that a spreadsheet adds below the data.
bool is_summary(const Cells& cells) {
  constexpr std::string_view words[] = {"total", "totals", "grand total", "sum", "mean", "average"};
  return std::ranges::any_of(words,
                             [&](std::string_view word) { return equal_ignoring_case(cells[0], word); });
}

Placement read_placement(Csv& csv, const Csv::Record& record, const Cells& cells, const PartColumns& part) {
  std::array<double, 4> values{NAN, NAN, 0, 1};
  for (int field = 0; field < 4; ++field) {
    if (part.columns[field] < 0) continue;
    const std::string_view cell = cells[part.columns[field]];
    values[field] = NAN;
    if (is_missing_value(cell)) continue;
    values[field] = csv.number(record, cell).value_or(NAN);
    require(std::isfinite(values[field]) && (field < 3 || values[field] > 0),
            "{}:{}: {}_{} = \"{}\"; expected a finite number, and a positive one for a scale", csv.path(),
            record.line, part.name, field_names[field], cell);
  }
  const Placement placement{values[0], values[1], values[2], values[3]};
  require(!placement.is_missing() || (std::isnan(placement.x) && std::isnan(placement.y)),
          "{}:{}: '{}' is only partly labeled; give all of its values or none", csv.path(), record.line,
          part.name);
  return placement;
}

}  // namespace

Examples read_examples(const std::string& path, const ExampleSelection& selection) {
  Csv csv(path, selection.decimal_mark);
  const auto header_row = std::ranges::find_if(csv.records(), [&](const Csv::Record& record) {
    const Cells cells = csv.cells(record);
    return std::ssize(cells) - std::ranges::count(cells, "") > 1 && !parse_header(cells).empty();
  });
  require(header_row != csv.records().end(), "{} has no header with columns such as head_x and head_y", path);
  const Cells header = csv.cells(*header_row);
  const std::vector<PartColumns> parts = select_parts(header, selection.parts, path);
  const Index split =
      std::ranges::find_if(header, [](std::string_view name) { return equal_ignoring_case(name, "split"); }) -
      header.begin();
  require(selection.split.empty() || split < std::ssize(header), "{} has no column called split", path);

  Examples examples{.rotates = parts[0].columns[2] >= 0, .scales = parts[0].columns[3] >= 0};
  for (const PartColumns& part : parts) examples.parts.push_back(part.name);
  for (auto record = header_row + 1; record != csv.records().end(); ++record) {
    Cells cells = csv.cells(*record);
    if (std::ranges::count(cells, "") == std::ssize(cells) || cells == header || is_summary(cells)) continue;
    while (cells.size() > header.size() && cells.back().empty()) cells.pop_back();
    require(cells.size() <= header.size(), "{}:{}: {} cells, but the header has {}", path, record->line,
            cells.size(), header.size());
    cells.resize(header.size());  // spreadsheets may omit trailing empty cells
    if (!selection.split.empty() && !equal_ignoring_case(cells[split], selection.split)) continue;
    Configuration& example = examples.configurations.emplace_back();
    for (const PartColumns& part : parts) example.push_back(read_placement(csv, *record, cells, part));
    if (std::ranges::all_of(example, &Placement::is_missing)) examples.configurations.pop_back();
  }
  require(!examples.configurations.empty(), "{} has no labeled rows{}{}", path,
          selection.split.empty() ? "" : " in the split ", selection.split);
  return examples;
}

}  // namespace factorloom::parts
