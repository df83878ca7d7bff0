#pragma once

#include <span>
#include <vector>

#include "factorloom/array.hpp"
#include "factorloom/runtime/buffer.hpp"
#include "factorloom/shape.hpp"

namespace factorloom {

class Model;

/// The offsets of the labels of all variables in one flat array, variable by variable.
class LabelLayout {
 public:
  LabelLayout() = default;
  explicit LabelLayout(const Model& model);
  explicit LabelLayout(std::span<const Label> label_counts);

  Variable variable_count() const { return variable_count_; }
  /// Where a variable's labels start; the variable count gives the end.
  Index offset(Variable variable) const { return offsets_.empty() ? variable * width_ : offsets_[variable]; }
  Label label_count(Variable variable) const {
    return static_cast<Label>(offsets_.empty() ? width_ : offsets_[variable + 1] - offsets_[variable]);
  }
  Index size() const { return offset(variable_count_); }

 private:
  Variable variable_count_ = 0;
  Index width_ = 0;             // if all variables have one label count
  std::vector<Index> offsets_;  // otherwise
};

/// A number for each label of each variable, such as `marginals[variable][label]`.
class LabelTable {
 public:
  LabelTable() = default;
  explicit LabelTable(LabelLayout layout, double value = 0)
      : layout_(std::move(layout)), values_(layout_.size(), value) {}

  bool empty() const { return values_.empty(); }
  /// The number of variables.
  Variable size() const { return layout_.variable_count(); }
  const LabelLayout& layout() const { return layout_; }

  /// Throws `Error` if there is no such variable, as in the marginals of a MAP result.
  std::span<double> operator[](Variable v) {
    require_row(v);
    return flat().subspan(layout_.offset(v), layout_.label_count(v));
  }
  std::span<const double> operator[](Variable v) const {
    require_row(v);
    return flat().subspan(layout_.offset(v), layout_.label_count(v));
  }
  std::span<double> flat() { return values_; }
  std::span<const double> flat() const { return values_; }

  /// Moves the values into a flat immutable array, without copying them.
  Array to_array() &&;

 private:
  void require_row(Variable v) const {
    if (static_cast<std::uint32_t>(v) >= static_cast<std::uint32_t>(size())) [[unlikely]]
      fail_on_row(v);
  }
  [[noreturn, gnu::cold]] void fail_on_row(Variable v) const;

  LabelLayout layout_;
  LargeVector<double> values_;
};

}  // namespace factorloom
