#include "factorloom/error.hpp"
#include "torso_frame.hpp"

namespace factorloom::pose {

void Poselets::add_to(Weights& file) const {
  file.set_points("torso", torso);
  file.arrays["length"] = {static_cast<float>(length)};
  file.set_window("poselet window", window);
  file.arrays["poselet weights"] = weights;
  std::vector<int> counts;
  for (const Group& group : groups) {
    const std::string name = fmt::format("group {}", counts.size());
    counts.push_back(static_cast<int>(group.poselets.size()));
    std::vector<Point> positions;
    std::vector<float>& spreads = file.arrays[name + " spreads"];
    for (const Poselet& poselet : group.poselets) {
      positions.insert(positions.end(), poselet.positions.begin(), poselet.positions.end());
      spreads.insert(spreads.end(), poselet.spreads.begin(), poselet.spreads.end());
    }
    file.set_integers(name + " parts", group.parts);
    file.set_points(name + " positions", positions);
  }
  file.set_integers("poselet counts", counts);
}

Poselets Poselets::from_weights(const Weights& file, const PartMixture& mixture) {
  Poselets poselets{.torso = file.points("torso", std::ssize(get_torso_joints(mixture.skeleton))),
                    .length = file.array("length", 1)[0],
                    .window = file.window("poselet window")};
  require(poselets.length >= 1 && poselets.length < 1e6,
          "the weights' length = {}; expected a number in [1, 1e6)", poselets.length);
  Index total = 0;
  for (const Index count : file.integers("poselet counts", 1, 1 << 16)) {
    const std::string name = fmt::format("group {}", poselets.groups.size());
    Group& group = poselets.groups.emplace_back(file.integers(name + " parts", 0, mixture.part_count() - 1));
    const Index size = std::ssize(group.parts);
    const std::vector<Point> positions = file.points(name + " positions", count * size);
    const std::vector<float>& spreads = file.array(name + " spreads", count * size);
    const Box box = Box::around(positions);
    require(size > 0 && std::max(box.low.length(), box.high.length()) < 5 * mixture.height,
            "the weights' {} is empty or far from the torso", name);
    for (Index at = 0; at < count * size; at += size) {
      group.poselets.push_back({{positions.begin() + at, positions.begin() + at + size},
                                {spreads.begin() + at, spreads.begin() + at + size}});
    }
    total += count;
  }
  require(total > 0, "the weights have no poselets");
  poselets.weights = file.array("poselet weights", total * poselets.weights_per_poselet());
  return poselets;
}

}  // namespace factorloom::pose
