// bench_distance_transform ours|scalar float|double HEIGHT WIDTH WEIGHT noise|sparse|ramp|bowl|steep
#include "factorloom/kernels/distance_transform.hpp"

#include <numeric>
#include <vector>

#include "envelope.hpp"
#include "factorloom/kernels/random.hpp"
#include "timing.hpp"

using namespace factorloom;

namespace {

double draw_cost(std::string_view kind, double y, double x, Random& random) {
  if (kind == "sparse") return random.chance(0.002) ? 0 : 1e9;
  if (kind == "ramp") return x + 2 * y;
  if (kind == "bowl") return 0.05 * ((x - 20) * (x - 20) + (y - 30) * (y - 30));
  return (kind == "steep" ? 1e4 : 1) * random.normal();
}

template <class T>
void time_transform(bool ours, int height, int width, double weight, std::string_view kind) {
  // Several images in sequence, so that the branch predictor cannot learn a small one.
  const int images = std::max(2, 400'000 / (height * width));
  const Index size = Index{height} * width;
  Random random(1);
  std::vector<T> in;
  for (int i = 0; i < images * height; ++i) {
    for (int x = 0; x < width; ++x) in.push_back(static_cast<T>(draw_cost(kind, i % height, x, random)));
  }
  std::vector<T> out(size);
  bench::Envelope<T> envelope(std::max(height, width));
  const auto transform_along = [&](const Axis& axis, const T* from) {
    if constexpr (std::is_same_v<T, float>) {
      transform_axis({.weight = weight}, axis, from, out.data());
    } else {
      transform_axis(Semiring::min, {.weight = weight}, axis, from, out.data());
    }
  };
  const double seconds = bench::measure_min_seconds(5, [&] {
    for (const T* image = in.data(); image < in.data() + in.size(); image += size) {
      if (ours) {
        transform_along({.inputs = height, .outputs = height, .inner = width}, image);
        transform_along({.outer = height, .inputs = width, .outputs = width}, out.data());
        continue;
      }
      for (int x = 0; x < width; ++x)
        envelope.transform(image + x, &out[x], height, width, static_cast<T>(weight));
      for (Index y = 0; y < size; y += width)
        envelope.transform(&out[y], &out[y], width, 1, static_cast<T>(weight));
    }
  });
  fmt::print(R"({{"seconds": {}, "mean": {}}})", seconds / images,
             std::accumulate(out.begin(), out.end(), 0.0) / static_cast<double>(size));
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  const auto run = arguments.at(2) == "float" ? time_transform<float> : time_transform<double>;
  run(arguments.at(1) == "ours", std::stoi(arguments.at(3)), std::stoi(arguments.at(4)),
      std::stod(arguments.at(5)), arguments.at(6));
}
