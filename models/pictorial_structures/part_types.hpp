#pragma once

#include "clusters.hpp"
#include "factorloom/learning/structured_svm.hpp"
#include "factorloom/models/part_mixture.hpp"
#include "factorloom/pose/augmentation.hpp"

namespace factorloom::pose {

/// The positions of all parts of one person, in cells.
using Layout = std::vector<Point>;

/// Returns augmented poses of the training people. For a symmetric skeleton, each is followed by its mirror
/// image.
std::vector<Layout> sample_layouts(const PartMixture& mixture, const Augmenter& people, Index count,
                                   Random& random);

/// Assigns types to parts by clustering the offsets of their neighbors.
class PartTypes {
 public:
  PartTypes(const PartMixture& mixture, std::span<const Layout> layouts, Random& random);

  std::vector<int> get_types(const Layout& layout) const;

 private:
  Descriptor make_descriptor(const Layout& layout, int part) const;

  std::vector<Part> parts_;
  std::vector<Clusters> clusters_;
};

/// Initializes the anchors, the allowed pairs and the pairwise weights from the layouts' statistics. The
/// filters are zero.
void fit_geometry(PartMixture& mixture, const PartTypes& types, std::span<const Layout> layouts);

}  // namespace factorloom::pose
