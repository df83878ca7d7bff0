#pragma once

#include "factorloom/registry.hpp"

namespace factorloom {

struct ConditioningOptions {
  /// The maximum number of message entries that are stored at one time. 0 derives it from the memory limit.
  Index entries = 0;

  void read(OptionReader& reader);
};

/// Computes exact marginals and log Z in less memory and more time than the junction tree. It runs
/// elimination once for each labeling of a cutset, and recomputes the messages that it cannot store. If it is
/// interrupted, the completed labelings give a lower bound on log Z.
class Conditioning final : public Solver {
 public:
  explicit Conditioning(const ConditioningOptions& options = {});
  std::string name() const override { return "conditioning"; }

 private:
  Verdict plan(const Run& run) const override;
  ConditioningOptions options_;
};

void register_conditioning(Registry& registry);

}  // namespace factorloom
