#pragma once

#include "factorloom/run.hpp"
#include "structure.hpp"

namespace factorloom::mean_field {

/// The time and memory that mean field needs for a model, and the choices that depend on them.
class ResourcePlan {
 public:
  /// `extra_arrays` is the number of copies of the marginals that the caller keeps. Throws `Refusal` if a
  /// factor is unsupported.
  ResourcePlan(const Run& run, const MeanFieldOptions& options, Index extra_arrays = 0);

  bool uses_float() const { return uses_float_; }
  /// Whether any kernel's filter is approximate.
  bool is_filtered() const { return is_filtered_; }
  /// Whether the marginals need not be stored.
  bool can_stream() const { return can_stream_; }
  /// Returns bytes, with an estimate for lattices that are not built yet.
  double memory() const;
  /// Nanoseconds per iteration.
  double work() const { return work_; }

  /// Builds the kernels' filters, and returns false if the run was interrupted. The size of a lattice is
  /// known only during its construction, so this throws `Refusal` as soon as one would exceed the memory
  /// limit.
  bool build_filters() const;

 private:
  double value_bytes() const { return uses_float_ ? sizeof(float) : sizeof(double); }

  const Run& run_;
  Regions regions_;
  bool uses_float_ = false;
  bool is_filtered_ = false;
  bool can_stream_ = false;
  double array_bytes_ = 0;
  double work_ = 0;
};

}  // namespace factorloom::mean_field
