#pragma once

#include <algorithm>

#include "factorloom/toolkit/unaries.hpp"

namespace factorloom {

/// The unaries of all variables, including the evidence. It shares the user's array if no other term is added
/// to it.
class UnaryRows {
 public:
  UnaryRows(const Model& model, const Evidence& evidence) : layout_(model) {
    if (is_one_block(model)) {
      values_ = block_unaries(model, model.blocks()[0], evidence);
    } else {
      values_ = gather_unaries(model, evidence).to_array();
    }
  }

  static double bytes(const Model& model, const Evidence& evidence) {
    const auto has_list = [](const Group& group) { return group.scopes.list() != nullptr; };
    const bool is_borrowed = is_one_block(model) && evidence.empty() && model.unaries().size() == 1 &&
                             std::ranges::none_of(model.groups(), has_list);
    return is_borrowed ? 0 : sizeof(double) * static_cast<double>(model.total_label_count());
  }

  const Array& values() const { return values_; }
  Variable size() const { return layout_.variable_count(); }
  /// A label that the variable does not have is forbidden.
  double operator()(Variable v, Label label) const {
    return label < layout_.label_count(v) ? values_[layout_.offset(v) + label] : infinity;
  }
  void read(Variable v, std::vector<double>& row) const {
    row.resize(layout_.label_count(v));
    values_.read(layout_.offset(v), row);
  }

 private:
  static bool is_one_block(const Model& model) {
    return model.blocks().size() == 1 && model.blocks()[0].size() == model.variable_count();
  }

  LabelLayout layout_;
  Array values_;
};

}  // namespace factorloom
