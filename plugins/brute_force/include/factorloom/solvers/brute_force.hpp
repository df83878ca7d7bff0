#pragma once

#include "factorloom/registry.hpp"

namespace factorloom {

struct BruteForceOptions {
  double most_labelings = 1e10;

  void read(OptionReader& reader);
};

/// Enumerates every labeling that agrees with the evidence. It is exact for every task and every factor.
class BruteForce final : public Solver {
 public:
  explicit BruteForce(const BruteForceOptions& options = {}) : options_(validate_options(options)) {}
  std::string name() const override { return "brute_force"; }

 private:
  Verdict plan(const Run& run) const override;
  BruteForceOptions options_;
};

void register_brute_force(Registry& registry);

}  // namespace factorloom
