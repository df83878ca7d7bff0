#include "factorloom/pose/training.hpp"

#include <numeric>

#include "factorloom/pose/augmentation.hpp"

namespace factorloom::pose {

Index Training::get_example_index(Index index) const {
  std::vector<Index> order(examples.size());
  std::iota(order.begin(), order.end(), 0);
  Random(seed, 2 * (index / std::ssize(order)) + 1).shuffle(order);
  return order[index % std::ssize(order)];
}

Image Training::draw_negative(double person_height, Random& random) const {
  const Image image = read_image(negatives[random.below(std::ssize(negatives))]);
  const double side = 1.2 * person_height;
  const auto shorter = static_cast<double>(std::min(image.height, image.width));
  return draw_crop(resize(image, side / shorter * random.uniform(1, 2)), side, random);
}

}  // namespace factorloom::pose
