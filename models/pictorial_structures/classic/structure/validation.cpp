#include "factorloom/models/parts/structure.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "factorloom/error.hpp"
#include "factorloom/graph/components.hpp"
#include "factorloom/text.hpp"
#include "gaussian.hpp"

namespace factorloom::parts {
namespace {

template <class Values>
bool all_finite(const Values& values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

void validate_part(const Part& part) {
  require(!part.name.empty(), "a part has no name");
  require(part.occlusion_cost > -infinity, "the occlusion cost of '{}' is {}; expected a number > -infinity",
          part.name, part.occlusion_cost);
  const auto& [size, weights] = part.appearance;
  require(size >= 0 && size <= std::ssize(weights) &&
              std::ssize(weights) == size * size * EdgeTemplate::labels && all_finite(weights),
          "the template of '{}' needs {} finite weights for each pixel of a square", part.name,
          EdgeTemplate::labels);
}

void validate_link(const Structure& structure, const Link& link, std::string_view what) {
  const int axes = structure.axis_count();
  require(std::ssize(link.mean) == axes && std::ssize(link.covariance) == Index{axes} * axes,
          "{} needs a mean of {} values and a covariance of {} by {}", what, axes, axes, axes);
  require(all_finite(link.mean) && all_finite(link.covariance) && all_finite(link.first_joint) &&
              all_finite(link.second_joint) && all_finite(link.gain),
          "{} has a value that is not finite", what);
  compute_precision(link, get_link_axes(structure.rotates, structure.scales), what);
  const bool has_joints =
      link.first_joint != std::array<double, 2>{} || link.second_joint != std::array<double, 2>{};
  require(axes > 2 || !has_joints,
          "{} has joints, but nothing rotates or scales: give the offset as its mean", what);
  require((structure.two_fan && &link != structure.links.data()) || link.gain == std::array<double, 4>{},
          "{} has a gain, which only the later links of a 2-fan may have", what);
  require(!structure.two_fan || link.first == structure.links[0].first,
          "{} must start at the first reference of the 2-fan", what);
}

}  // namespace

int Structure::find(std::string_view name) const {
  auto found = std::ranges::find(parts, name, &Part::name);
  if (found == parts.end())
    found =
        std::ranges::find_if(parts, [&](const Part& part) { return equal_ignoring_case(part.name, name); });
  require(found != parts.end(), "there is no part called '{}'", name);
  return static_cast<int>(found - parts.begin());
}

void Structure::validate() const {
  const Index count = std::ssize(parts);
  require(count >= 1 && count <= max_part_count, "a structure has 1 to {} parts, not {}", max_part_count,
          count);
  std::set<std::string_view> names;
  for (const Part& part : parts) {
    validate_part(part);
    require(names.insert(part.name).second, "two parts are called '{}'", part.name);
  }
  require(!two_fan || (count >= 3 && axis_count() == 2),
          "a 2-fan needs three parts or more, which neither rotate nor scale");
  DisjointSets trees(count);
  for (const Link& link : links) {
    require(std::min(link.first, link.second) >= 0 && std::max(link.first, link.second) < count,
            "a link joins parts {} and {}, but there are only {}", link.first, link.second, count);
    const std::string what =
        fmt::format("the link from '{}' to '{}'", parts[link.first].name, parts[link.second].name);
    require(trees.merge(link.first, link.second), "{} closes a cycle", what);
    validate_link(*this, link, what);
  }
  for (int part = 1; part < count; ++part) {
    require(trees.find(part) == trees.find(0), "no links lead from '{}' to '{}'", parts[0].name,
            parts[part].name);
  }
}

}  // namespace factorloom::parts
