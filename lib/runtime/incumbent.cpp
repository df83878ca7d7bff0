#include "factorloom/runtime/incumbent.hpp"

#include <utility>

namespace factorloom {

bool Incumbent::update(std::span<const std::int32_t> labels, double energy) {
  if (!labels_.empty() && !(energy < energy_)) return false;
  labels_.assign(labels.begin(), labels.end());
  energy_ = energy;
  close_quantized_gap();
  return true;
}

void Incumbent::raise_bound(double lower_bound) {
  lower_bound_ = std::max(lower_bound_, lower_bound);
  close_quantized_gap();
}

// No energy lies strictly between the incumbent's and one quantum below it.
void Incumbent::close_quantized_gap() {
  const double gap = energy_ - lower_bound_;
  // A quantum divides the sampled differences, so it is at most their median.
  if (is_proven() || !(gap < scale_.unit)) return;
  if (get_quantum_) quantum_ = std::exchange(get_quantum_, nullptr)();
  if (gap + scale_.get_tolerance(energy_) <= (1 - 1e-6) * quantum_) lower_bound_ = energy_;
}

}  // namespace factorloom
