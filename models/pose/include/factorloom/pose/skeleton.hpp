#pragma once

#include <cmath>
#include <span>
#include <string>
#include <vector>

namespace factorloom::pose {

/// A position in pixels, with (0, 0) at the center of the top left pixel.
struct Point {
  double x = 0;
  double y = 0;

  Point operator+(Point other) const { return {x + other.x, y + other.y}; }
  Point operator-(Point other) const { return {x - other.x, y - other.y}; }
  Point operator*(double factor) const { return {x * factor, y * factor}; }
  double squared_length() const { return x * x + y * y; }
  double length() const { return std::sqrt(squared_length()); }
};

/// A position for each joint of a skeleton.
using Pose = std::vector<Point>;

Point get_centroid(std::span<const Point> points);

struct Box {
  Point low;
  Point high;

  /// Returns the bounding box of the points.
  static Box around(std::span<const Point> points);
  Point size() const { return high - low; }
  double longer_side() const { return std::fmax(size().x, size().y); }
};

/// Named joints, linked in a tree.
struct Skeleton {
  struct Joint {
    std::string name;
    int parent = -1;  ///< -1 for the root
    int mirror = -1;  ///< the joint that it becomes in a mirror image: itself if it is central
    int between = 1;  ///< the number of intermediate parts on the link to the parent
    bool operator==(const Joint&) const = default;
  };
  /// A limb segment, as scored by PCP. Each endpoint is the mean of some joints.
  struct Stick {
    std::string name;
    std::vector<int> ends[2];
  };

  std::vector<Joint> joints;

  /// Returns the 14 observer-centric joints of Leeds Sports Pose.
  static Skeleton human();

  int size() const { return static_cast<int>(joints.size()); }
  /// Returns the index of the joint called `name` in any letter case, or -1.
  int find(std::string_view name) const;
  /// Returns true if the joints have mirror joints. Either all have one or none has.
  bool is_symmetric() const { return joints[0].mirror >= 0; }
  /// Returns true if the joints are those of `human`, in any order.
  bool is_human() const;
  /// Returns the ten standard sticks for a human, and otherwise the links.
  std::vector<Stick> sticks() const;
  /// Returns the joint indices in breadth-first order.
  std::vector<int> top_down() const;
  /// Throws unless the joints form one tree that is consistent with their mirror joints.
  void validate() const;

  bool operator==(const Skeleton&) const = default;
};

/// Returns the total length of the links, which is a measure of size that does not depend on articulation.
double get_total_link_length(const Pose& pose, const Skeleton& skeleton);

}  // namespace factorloom::pose
