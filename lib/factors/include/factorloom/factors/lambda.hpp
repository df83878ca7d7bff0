#pragma once

#include <functional>

#include "factorloom/potential.hpp"

namespace factorloom {

/// A potential that is defined by a function alone. Solvers enumerate it, so its scopes must be small. The
/// function must be thread-safe.
class Lambda final : public Potential {
 public:
  explicit Lambda(std::function<double(Labels)> energy, std::string name = "lambda");
  /// For a group whose factors differ, `energy` also receives the factor index.
  explicit Lambda(std::function<double(Index, Labels)> energy, std::string name = "lambda");

  std::string name() const override { return name_; }
  double energy(Index factor, Labels labels) const override { return energy_(factor, labels); }
  bool varies_by_factor() const override { return varies_; }

 private:
  std::function<double(Index, Labels)> energy_;
  std::string name_;
  bool varies_ = false;
};

}  // namespace factorloom
