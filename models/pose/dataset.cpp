#include "factorloom/pose/dataset.hpp"

#include <algorithm>
#include <filesystem>

#include "factorloom/error.hpp"
#include "factorloom/io/csv.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/text.hpp"

namespace factorloom::pose {
namespace {

std::string normalize_heading(std::string_view text) {
  std::string normalized = lower_case(text);
  std::ranges::replace_if(normalized, [](char c) { return c == ' ' || c == '-' || c == '.'; }, '_');
  return normalized;
}

// The rows below the header, which is the first line that contains the column `key`.
class CsvTable {
 public:
  struct Row {
    Csv::Record record;
    std::vector<std::string_view> cells;
    std::string_view operator[](Index column) const {
      return column >= 0 && column < std::ssize(cells) ? cells[column] : "";
    }
  };

  CsvTable(const std::string& path, std::string_view key, DecimalMark mark = DecimalMark::unknown)
      : csv(path, mark) {
    for (const Csv::Record& record : csv.records()) {
      Row row{record, csv.cells(record)};
      const auto nonempty_count =
          std::ranges::count_if(row.cells, [](std::string_view cell) { return !cell.empty(); });
      if (!headings_.empty()) {
        if (nonempty_count > 0 && normalize_heading(row[find(key)]) != key) rows.push_back(std::move(row));
      } else if (nonempty_count > 1 && std::ranges::count(row.cells, key, normalize_heading) > 0) {
        for (const std::string_view cell : row.cells) headings_.push_back(normalize_heading(cell));
      }
    }
    require(!headings_.empty(), "{} has no header line with the column '{}'", path, key);
  }

  Index find(std::string_view name) const {
    const auto found = std::ranges::find(headings_, normalize_heading(name));
    return found == headings_.end() ? -1 : found - headings_.begin();
  }
  Index column(std::string_view name) const {
    const auto match_count = std::ranges::count(headings_, normalize_heading(name));
    require(match_count == 1, "{} has {} column '{}'", csv.path(), match_count == 0 ? "no" : "more than one",
            name);
    return find(name);
  }

  Csv csv;
  std::vector<Row> rows;

 private:
  std::vector<std::string> headings_;
};

// `headings` lists the x and y columns of the points, interleaved.
std::vector<Example> read_points(const std::string& path, std::span<const std::string> headings,
                                 const DatasetOptions& options) {
  constexpr double max_coordinate = 1e6;
  CsvTable table(path, "image", options.decimal_mark);
  std::vector<Index> columns;
  for (const std::string& heading : headings) columns.push_back(table.column(heading));
  const Index image = table.column("image");
  const Index split = options.split.empty() ? -1 : table.column("split");
  std::filesystem::path directory = options.images;
  if (directory.empty()) directory = std::filesystem::path(path).parent_path();

  std::vector<Example> examples;
  Index row_number = 0;
  for (const CsvTable::Row& row : table.rows) {
    if (!equal_ignoring_case(row[split], options.split)) continue;
    if (++row_number < options.first_row || row_number > options.last_row) continue;
    require(!row[image].empty(), "{}:{}: the image's name is missing", path, row.record.line);
    std::vector<double> values;
    for (const Index column : columns) {
      const auto value = table.csv.number(row.record, row[column]);
      if (!value && options.skip_incomplete) break;
      require(value.has_value(),
              "{}:{}: {} is missing or not a number ('{}'); --skip-incomplete skips such rows", path,
              row.record.line, headings[values.size()], row[column]);
      require(std::abs(*value) < max_coordinate, "{}:{}: {} = {}; expected a magnitude below 1e6", path,
              row.record.line, headings[values.size()], *value);
      values.push_back(*value - options.origin);
    }
    if (values.size() < columns.size()) continue;
    const auto nested = directory / "images" / row[image];
    const bool is_nested = options.images.empty() && std::filesystem::exists(nested);
    Example& example =
        examples.emplace_back(std::string(row[image]), is_nested ? nested : directory / row[image]);
    for (std::size_t i = 0; i < values.size(); i += 2) example.pose.push_back({values[i], values[i + 1]});
  }
  require(!examples.empty(), "{} has no complete row{}", path,
          table.rows.empty() ? "" : " in the selected split and row range");
  return examples;
}

double compute_median(std::vector<double> values) {
  std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
  return values[values.size() / 2];
}

}  // namespace

std::vector<Example> read_examples(const std::string& path, const Skeleton& skeleton,
                                   const DatasetOptions& options) {
  std::vector<std::string> headings;
  for (const Skeleton::Joint& joint : skeleton.joints) {
    for (const char* suffix : {"_x", "_y"}) headings.push_back(joint.name + suffix);
  }
  return read_points(path, headings, options);
}

std::vector<Example> read_sticks(const std::string& path, const Skeleton& skeleton,
                                 const DatasetOptions& options) {
  std::vector<std::string> headings;
  for (const Skeleton::Stick& stick : skeleton.sticks()) {
    for (const char* suffix : {"_x1", "_y1", "_x2", "_y2"}) headings.push_back(stick.name + suffix);
  }
  return read_points(path, headings, options);
}

bool has_stick_columns(const std::string& path, const Skeleton& skeleton) {
  return CsvTable(path, "image").find(fmt::format("{}_x1", skeleton.sticks()[0].name)) >= 0;
}

Skeleton read_skeleton(const std::string& path) {
  CsvTable table(path, "joint");
  const Index parent = table.column("parent");
  const Index mirror = table.find("mirror");
  const Index between = table.find("between");
  Skeleton skeleton;
  for (const CsvTable::Row& row : table.rows)
    skeleton.joints.push_back({std::string(row[table.find("joint")])});
  for (int j = 0; j < skeleton.size(); ++j) {
    const CsvTable::Row& row = table.rows[j];
    const auto find_joint = [&](Index column) {
      const int found = skeleton.find(row[column]);
      require(found >= 0, "{}:{}: there is no joint '{}'", path, row.record.line, row[column]);
      return found;
    };
    Skeleton::Joint& joint = skeleton.joints[j];
    if (!row[parent].empty()) joint.parent = find_joint(parent);
    if (mirror >= 0) joint.mirror = row[mirror].empty() ? j : find_joint(mirror);
    const double count = row[between].empty() ? 1 : table.csv.number(row.record, row[between]).value_or(NAN);
    require(std::abs(count) < 1e6 && count == std::floor(count), "{}:{}: between = '{}'; expected an integer",
            path, row.record.line, row[between]);
    joint.between = static_cast<int>(count);
  }
  try {
    skeleton.validate();
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
  return skeleton;
}

std::vector<double> estimate_person_heights(std::span<const Example> examples, const Skeleton& skeleton) {
  require(!examples.empty(), "there are no labeled people");
  std::vector<double> lengths;
  std::vector<double> sides;
  for (const Example& example : examples) {
    const double length = get_total_link_length(example.pose, skeleton);
    require(length >= 1, "the joints of {} all lie on one point", example.name);
    lengths.push_back(length);
    sides.push_back(Box::around(example.pose).longer_side());
  }
  const double unit = 1.14 * compute_median(sides) / compute_median(lengths);
  for (double& length : lengths) length *= unit;
  return lengths;
}

std::vector<std::string> images_in(const std::string& directory) {
  require(std::filesystem::is_directory(directory), "{} is not a directory", directory);
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    const std::string suffix = get_file_extension(entry.path());
    if (suffix == ".png" || suffix == ".jpg" || suffix == ".jpeg") paths.push_back(entry.path());
  }
  require(!paths.empty(), "{} contains no PNG or JPEG file", directory);
  std::ranges::sort(paths);
  return paths;
}

}  // namespace factorloom::pose
