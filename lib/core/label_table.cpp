#include "factorloom/label_table.hpp"

#include "factorloom/error.hpp"
#include "factorloom/model.hpp"

namespace factorloom {

LabelLayout::LabelLayout(const Model& model)
    : variable_count_(model.variable_count()), width_(model.common_label_count()) {
  if (width_ == 0) *this = LabelLayout(model.label_counts());
}

LabelLayout::LabelLayout(std::span<const Label> label_counts)
    : variable_count_(static_cast<Variable>(label_counts.size())), offsets_(label_counts.size() + 1) {
  for (Variable v = 0; v < variable_count_; ++v) offsets_[v + 1] = offsets_[v] + label_counts[v];
}

Array LabelTable::to_array() && {
  layout_ = {};
  const auto values = std::make_shared<LargeVector<double>>(std::move(values_));
  return Array::adopt(values);
}

void LabelTable::fail_on_row(Variable v) const {
  require(size() > 0,
          "the table is empty: Result::marginals needs Task::marginals, Result::min_marginals needs "
          "Task::min_marginals, and both need a result that has a solution");
  fail("variable = {}; expected an index below {}", v, size());
}

}  // namespace factorloom
