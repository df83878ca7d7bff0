#pragma once

#include "factorloom/registry.hpp"

namespace factorloom {

struct IcmOptions {
  Index iterations = 100;  ///< The maximum number of sweeps over the variables.

  void read(OptionReader& reader);
};

/// Iterated conditional modes (Besag 1986) assigns each variable its best label given the others, until no
/// label changes. It starts from `Query::start` if there is one, and returns a local optimum without a bound.
/// If that is forbidden, it restarts once from the best allowed labeling in which all labels are equal.
class Icm final : public Solver {
 public:
  explicit Icm(const IcmOptions& options = {});
  std::string name() const override { return "icm"; }

 private:
  Verdict plan(const Run& run) const override;
  IcmOptions options_;
};

void register_icm(Registry& registry);

}  // namespace factorloom
