// The classic pictorial structure (Felzenszwalb and Huttenlocher 2005): parts joined by Gaussian links.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "factorloom/runtime/basics.hpp"

namespace factorloom::parts {

inline constexpr Index max_part_count = 1000;

/// The position of a part in pixels, with x to the right and y down, and its angle and scale.
struct Placement {
  double x = NAN;  ///< NaN in an example that does not label the part
  double y = NAN;
  double angle = 0;  ///< in degrees, from the x axis towards the y axis
  double scale = 1;
  bool occluded = false;  ///< ignored by learning, since an occluded part still has a position

  bool is_missing() const { return std::isnan(x) || std::isnan(y) || std::isnan(angle) || std::isnan(scale); }
};

/// A placement for each part.
using Configuration = std::vector<Placement>;

/// The appearance of a part: the score of each edge label (no edge, then four orientations) at each pixel of
/// a square.
struct EdgeTemplate {
  static constexpr Index labels = 5;
  Index size = 0;              ///< the side of the square; 0 if the part has no template
  std::vector<float> weights;  ///< at [y][x][label]
};

struct Part {
  std::string name;
  double occlusion_cost = infinity;  ///< replaces minus the score if the part is occluded
  EdgeTemplate appearance;
};

/// A Gaussian on the second part's joint minus the first part's. Its axes are x and y, then the angle if the
/// structure rotates, then ln(scale) if it scales.
struct Link {
  int first = 0;
  int second = 0;
  std::vector<double> mean;
  std::vector<double> covariance;  ///< row by row
  /// The offset from each part to the joint, as (x, y) at angle 0 and scale 1. It rotates and scales with the
  /// part.
  std::array<double, 2> first_joint{};
  std::array<double, 2> second_joint{};
  /// In a 2-fan, the mean is shifted by this row-major matrix times (second reference - first reference).
  std::array<double, 4> gain{};
};

struct Structure {
  std::vector<Part> parts;
  std::vector<Link> links;  ///< they form a tree
  bool rotates = false;
  bool scales = false;
  /// The first link joins the two references of a 2-fan (Crandall et al. 2005), and all links start at the
  /// same part. A 1-fan is a star, and needs no flag.
  bool two_fan = false;

  int axis_count() const { return 2 + (rotates ? 1 : 0) + (scales ? 1 : 0); }
  /// Returns the index of the part called `name`, preferring a match in the same letter case. Throws if there
  /// is none.
  int find(std::string_view name) const;
  /// Throws, naming the part or link, unless the structure is as described here and no covariance is
  /// singular.
  void validate() const;
};

/// These read and write the versioned JSON format. Both validate the structure, and errors name the file.
Structure read_structure(const std::string& path);
void write_structure(const std::string& path, const Structure& structure);

}  // namespace factorloom::parts
