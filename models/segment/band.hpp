// A large image is segmented at a reduced resolution, and then at full resolution in a band along the
// boundary.
#pragma once

#include "factorloom/models/solve_function.hpp"
#include "terms.hpp"

namespace factorloom::segmentation {

/// An image in which each cell is the mean of a square of pixels.
struct ReducedImage {
  ReducedImage(const Image& full, Labels full_marks, Index cell_side);

  Index side;
  Image image;
  std::vector<Label> marks;  ///< a cell with marks of both labels is unmarked
};

/// Labels the pixels of the full image, given the result for the cells. If it is interrupted, each unmarked
/// pixel keeps the label of its cell.
Result refine_boundary(const Image& image, Labels marks, const ReducedImage& reduced, const Result& coarse,
                       double smoothness, const SolveFunction& solve);

}  // namespace factorloom::segmentation
