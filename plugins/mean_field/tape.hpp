#pragma once

#include "factorloom/solvers/unrolled_mean_field.hpp"

namespace factorloom::mean_field {

/// The record of the updates that `UnrolledMeanField` differentiates. The caller validates the arguments.
class Tape {
 public:
  virtual ~Tape() = default;
  virtual Index iterations() const = 0;
  virtual LabelTable marginals(Index iterations) const = 0;
  virtual MeanFieldGradients gradients(const LabelTable& derivatives, bool is_log_domain) const = 0;
};

/// Throws `Refusal` if `bytes` exceeds the memory limit.
void require_tape_memory(double bytes, const Control& control);

/// Runs the updates on a model that passes `is_field_model`.
std::unique_ptr<Tape> record_fields(const Run& run, const MeanFieldOptions& options);

}  // namespace factorloom::mean_field
