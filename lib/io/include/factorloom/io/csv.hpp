#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

enum class DecimalMark : std::uint8_t { unknown, point, comma };

/// The records, cells and numbers of a CSV file, in the dialects that spreadsheet programs write.
class Csv {
 public:
  struct Record {
    Index line = 0;
    std::string_view text;
  };

  Csv(std::string path, DecimalMark mark);
  Csv(const Csv&) = delete;
  Csv& operator=(const Csv&) = delete;

  const std::string& path() const { return path_; }
  /// Blank lines are omitted.
  const std::vector<Record>& records() const { return records_; }
  /// Returns the trimmed and unquoted cells. The views are valid for the lifetime of this object.
  std::vector<std::string_view> cells(const Record& record);
  /// Returns nothing if `cell` is not a number or is NaN. Throws if its value depends on an unknown decimal
  /// mark.
  std::optional<double> number(const Record& record, std::string_view cell);

 private:
  char detect_separator() const;
  DecimalMark detect_decimal_mark();

  std::string path_;
  std::string text_;
  std::vector<Record> records_;
  char separator_ = ',';
  DecimalMark mark_;
  bool has_detected_mark_ = false;
  std::deque<std::string> unescaped_;
};

}  // namespace factorloom
