#include "input.hpp"

#include <numeric>

#include "factorloom/error.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/io/npy.hpp"
#include "factorloom/text.hpp"

namespace factorloom::match {
namespace {

// Returns whether a parameter has the first of its two values, or nothing if it is absent.
std::optional<bool> read_binary_choice(const cli::Invocation& arguments, std::string_view name,
                                       std::string_view first, std::string_view second) {
  if (!arguments.has(name)) return std::nullopt;
  return arguments.choice(name, {first, second}) == 0;
}

CostTableOptions read_table_options(const cli::Invocation& arguments) {
  CostTableOptions options{
      .header = read_binary_choice(arguments, "--header", "yes", "no"),
      .row_names = read_binary_choice(arguments, "--row-names", "yes", "no"),
      .merge_similar_names = read_binary_choice(arguments, "--similar-names", "merge", "keep"),
      .scores = arguments.has("--maximize")};
  options.decimal_mark = cli::decimal_mark(arguments);
  return options;
}

}  // namespace

Input::Input(const cli::Invocation& arguments) {
  const std::string path = arguments.text("COSTS");
  const CostTableOptions options = read_table_options(arguments);
  if (get_file_extension(path) == ".npy") {
    require(!arguments.has("--list"), "--list reads CSV, but {} is an array", path);
    read_matrix(path, options.scores);
  } else if (arguments.has("--list")) {
    sheet_ = read_cost_list(path, options, arguments.has("--within-set"));
    problem_ = AssignmentProblem::sparse(sheet_.columns, sheet_.starts, sheet_.targets, sheet_.costs);
  } else {
    sheet_ = read_cost_matrix(path, options);
    problem_ = AssignmentProblem::dense(sheet_.rows, sheet_.columns, sheet_.costs);
  }
  if (arguments.has("--capacity")) read_capacities(arguments.text("--capacity"));
  set_unmatched_costs(arguments);
}

void Input::read_matrix(const std::string& path, bool scores) {
  constexpr Index max_extent = Index{1} << 26;
  matrix_ = read_npy(path);
  const Shape shape = matrix_.shape();
  require(shape.rank() == 2, "{}: costs need two axes, rows and columns, not the shape {}", path,
          shape.text());
  require(std::max(shape[0], shape[1]) <= max_extent, "{}: there can be at most {} rows or columns", path,
          max_extent);
  const ValueSummary range = matrix_.range();
  const double invalid_value = scores ? infinity : -infinity;
  for (Index k = 0; range.has_nan || (scores ? range.highest : range.lowest) == invalid_value; ++k) {
    require(!std::isnan(matrix_[k]) && matrix_[k] != invalid_value,
            "{}: entry ({}, {}) is {}; to forbid a pair, use {}", path, k / shape[1], k % shape[1],
            matrix_[k], -invalid_value);
  }
  if (scores || matrix_.contiguous<double>() == nullptr) {
    const auto costs = std::make_shared<Buffer<double>>(shape.size());
    matrix_.read(0, std::span(costs->begin(), costs->end()));
    for (double& cost : *costs) cost = scores ? 0 - cost : cost;
    matrix_ = Array::adopt(costs, shape);
  }
  problem_ = AssignmentProblem::dense(static_cast<int>(shape[0]), static_cast<int>(shape[1]),
                                      {matrix_.contiguous<double>(), static_cast<std::size_t>(shape.size())});
}

void Input::read_capacities(std::string_view text) {
  std::vector<int>& capacities = capacities_.emplace();
  for (const std::string_view field : split(text, ',')) {
    const std::optional<Index> capacity = parse_integer(field);
    require(capacity && *capacity >= 0 && *capacity <= std::numeric_limits<int>::max(),
            "--capacity needs integers >= 0, not '{}'", field);
    capacities.push_back(static_cast<int>(*capacity));
  }
  if (capacities.size() == 1) capacities.resize(problem_.columns, int{capacities[0]});
  require(std::ssize(capacities) == problem_.columns, "--capacity needs one number or {}, not {}",
          problem_.columns, capacities.size());
}

// By default, the side with the smaller total capacity must be matched completely.
void Input::set_unmatched_costs(const cli::Invocation& arguments) {
  const Index total_capacity =
      capacities_ ? std::accumulate(capacities_->begin(), capacities_->end(), Index{0}) : problem_.columns;
  const bool must_match_rows = problem_.rows <= total_capacity;
  const auto cost = [&](std::string_view name, double fallback) {
    const double value = arguments.number(name, arguments.number("--unmatched-cost", fallback));
    require(value > -infinity, "{} = {}; expected a finite number or inf", name, value);
    return value;
  };
  problem_.unmatched_row.all = cost("--unmatched-row-cost", must_match_rows ? infinity : 0);
  problem_.unmatched_column.all = cost(
      "--unmatched-column-cost", must_match_rows || arguments.has("--unmatched-row-cost") ? 0 : infinity);
}

std::string Input::get_row_name(int row) const {
  return sheet_.row_names.empty() ? std::to_string(row) : sheet_.row_names[row];
}

std::string Input::get_column_name(int column) const {
  return sheet_.column_names.empty() ? std::to_string(column) : sheet_.column_names[column];
}

}  // namespace factorloom::match
