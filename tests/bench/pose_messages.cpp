// bench_pose_messages ours|scalar WEIGHTS SCALE IMAGE...
// Times tree_bp on the pictorial model of each image: as it is, or with scalar distance transforms.
#include "envelope.hpp"
#include "factorloom/models/pictorial.hpp"
#include "factorloom/solvers/tree_bp.hpp"
#include "timing.hpp"

using namespace factorloom;

namespace {

// A deformation with the standard messages of such models: one lower envelope per row, column and type of the
// child, and then the best child type for each type of the parent. Backtracking is left to the deformation.
class ScalarDeformation final : public Offering<MinMessages, BestReply> {
 public:
  explicit ScalarDeformation(const Deformation& fast) : fast_(fast) {}

  std::string name() const override { return "scalar deformation"; }
  double energy(Index factor, Labels labels) const override { return fast_.energy(factor, labels); }
  Label best_reply(const Question& question) const override { return fast_.best_reply(question); }

  void min_messages(const Tile& tile) const override {
    const Joint& joint = fast_.joint();
    const auto height = static_cast<int>(joint.first.axes[0]);
    const auto width = static_cast<int>(joint.first.axes[1]);
    const Index cells = joint.first.axes.size();
    bench::Envelope<double> envelope(std::max(height, width));
    std::vector<double> plane(cells);
    std::fill_n(tile.out[0], tile.label_counts[0], infinity);
    for (Index type = 0; type < joint.second.types; ++type) {
      const Joint::Spring& spring = joint.springs[type];
      for (int x = 0; x < width; ++x)
        envelope.transform(tile.in[1] + type * cells + x, &plane[x], height, width, spring.weights[0],
                           spring.rest[0]);
      for (Index y = 0; y < cells; y += width)
        envelope.transform(&plane[y], &plane[y], width, 1, spring.weights[1], spring.rest[1]);
      for (Index parent = 0; parent < joint.first.types; ++parent) {
        const double bias = joint.springs[parent * joint.second.types + type].bias;
        if (bias == infinity) continue;
        double* out = tile.out[0] + parent * cells;
        for (Index i = 0; i < cells; ++i) out[i] = std::min(out[i], plane[i] + bias);
      }
    }
  }

 private:
  const Deformation& fast_;
};

Model copy_with_scalar_messages(const Model& model) {
  Model scalar;
  for (const Unaries& unaries : model.unaries())
    scalar.set_unaries(scalar.add_variable(unaries.block.labels), unaries.energies);
  for (const Group& group : model.groups())
    scalar.add(group.scopes, ScalarDeformation(dynamic_cast<const Deformation&>(*group.potential)));
  return scalar;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  const pose::PictorialDetector detector(
      pose::PartMixture::from_weights(pose::Weights::read(arguments.at(2))));
  const pose::PartMixture& mixture = detector.mixture();
  double seconds = 0;
  double energy = 0;
  for (const std::string& path : std::span(arguments).subspan(4)) {
    const pose::FeatureMap map =
        pose::extract_features(read_image(path), mixture.window.octaves(), std::stod(arguments.at(3)));
    const Buffer<float> unaries = detector.unaries(map);
    const Model model = make_part_model(mixture, detector.joints(), map.shape(), unaries);
    const Model scalar = copy_with_scalar_messages(model);
    seconds += bench::measure_min_seconds(
        1, [&] { energy += TreeBp().solve(arguments.at(1) == "ours" ? model : scalar).energy; });
  }
  fmt::print(R"({{"seconds": {}, "energy": {}}})", seconds, energy);
}
