// Edited, rebuilt and scaled variants of the models of a family.
#pragma once

#include <deque>

#include "factorloom/testing/families.hpp"

namespace factorloom::testing {

/// Returns a new model with the current values of `model` times `multiplier`. It shares no array or table
/// with `model`, and is built without the editing methods.
Model rebuild_model(const Model& model, double multiplier = 1);

/// Owns a model whose unaries and weights are borrowed, and applies random edits to it.
class ModelEditor {
 public:
  /// The arguments must outlive the editor.
  ModelEditor(const Family& family, Random& random);

  /// The same object throughout.
  const Model& model() const { return model_; }
  /// Applies one edit that keeps the variables, and returns its name.
  std::string edit();
  /// Assigns another model of the family, and returns the name of that edit.
  std::string replace();

 private:
  Array borrow(std::vector<double> values);
  std::vector<double> make_weights(const Group& group);
  std::string overwrite_array();
  std::string edit_table(const Group& group);
  std::string edit_group(const Group& group);

  const Family& family_;
  Random& random_;
  Model model_;
  std::deque<std::vector<double>> arrays_;  // the storage of the borrowed arrays
  std::vector<FactorId> added_tables_;
};

}  // namespace factorloom::testing
