#pragma once

#include "factorloom/kernels/random.hpp"
#include "factorloom/learning/structured_svm.hpp"
#include "factorloom/pose/detector.hpp"

namespace factorloom::pose {

/// A training loop of the structured SVM, with progress reports and checkpoints. The result depends neither
/// on the thread count nor on where the run was resumed.
struct SvmTrainingLoop {
  std::string name;
  Index passes = 0;
  Index batch_size = 8;
  double terms = 1;  ///< the reported loss is divided by this
  /// Receives the weights before each batch, and the averaged weights at the end.
  std::function<void(const std::vector<float>&)> set_weights;
  /// Runs loss-augmented inference. It is called from several threads at once.
  std::function<Violation(Index example, Random&)> violation;

  /// `extra_state` is stored in each checkpoint.
  void run_passes(StructuredSvm svm, const Training& training, Weights extra_state = {}) const;
};

}  // namespace factorloom::pose
