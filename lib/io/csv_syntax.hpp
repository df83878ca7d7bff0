// The tokenizer for delimited text, which `Csv` and the evidence reader share.
#pragma once

#include "factorloom/io/csv.hpp"

namespace factorloom {

/// Splits `text` at the line ends outside quoted cells. Blank lines are skipped, as are lines that start with
/// '#' if `allows_comments` is set. `path` is used in error messages.
std::vector<Csv::Record> split_records(std::string_view text, std::string_view path, bool allows_comments);

/// Returns the trimmed and unquoted cells of `record`. A cell with escaped quotes is stored in `unescaped`.
std::vector<std::string_view> split_cells(std::string_view record, char separator,
                                          std::deque<std::string>& unescaped);

}  // namespace factorloom
