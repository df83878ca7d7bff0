#pragma once

#include "factorloom/error.hpp"
#include "factorloom/io/cost_table.hpp"

namespace factorloom {

/// Returns the cost for the `number` in a cell. Throws if the cost is negative infinity.
inline double convert_to_cost(const Csv& csv, const Csv::Record& record, double number,
                              const CostTableOptions& options) {
  const double cost = options.scores ? 0 - number : number;
  require(
      cost > -infinity,
      "{}:{}: a {} of {} makes the objective unbounded; to forbid a pair, leave its cell empty or write {}",
      csv.path(), record.line, options.scores ? "score" : "cost", number, -number);
  return cost;
}

}  // namespace factorloom
