// The costs of an assignment problem, from CSV as spreadsheet programs export it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "factorloom/io/csv.hpp"

namespace factorloom {

/// Unset options are detected from the file. If the file is ambiguous, reading throws and names the option.
struct CostTableOptions {
  std::optional<bool> header;
  std::optional<bool> row_names;
  std::optional<bool> merge_similar_names;  ///< Whether "Ann", "ANN" and "Ann." are one name in a list.
  DecimalMark decimal_mark = DecimalMark::unknown;
  bool scores = false;  ///< The numbers are scores: they are negated, and -inf forbids a pair.
};

struct CostTable {
  int rows = 0;
  int columns = 0;
  std::vector<double> costs;  ///< A C-order matrix or the entries of sparse rows; `infinity` if forbidden.
  std::vector<Index> starts;  ///< For sparse rows: the offset of each row in `costs`, and the total.
  std::vector<int> targets;   ///< For sparse rows: the column of each entry.
  std::vector<std::string> row_names;  ///< Empty if the file has none.
  std::vector<std::string> column_names;
};

/// Reads a matrix, optionally with a title, a header and row names. An empty cell forbids its pair.
CostTable read_cost_matrix(const std::string& path, const CostTableOptions& options = {});

/// Reads lines of "row, column, cost" as sparse rows. Rows and columns are names, indexed in order of first
/// occurrence; with `is_single_set`, both come from the same set.
CostTable read_cost_list(const std::string& path, const CostTableOptions& options = {},
                         bool is_single_set = false);

}  // namespace factorloom
