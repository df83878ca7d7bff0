#include "factorloom/models/poselet.hpp"
#include "parts_commands.hpp"

namespace factorloom::pose {

// embed.cmake defines these.
std::string_view pictorial_weights();
std::string_view poselet_weights();

namespace {

std::unique_ptr<Detector> load_pictorial(const Weights& weights, OptionReader& /*reader*/) {
  return std::make_unique<PictorialDetector>(PartMixture::from_weights(weights));
}

std::unique_ptr<Detector> load_poselet(const Weights& weights, OptionReader& reader) {
  Conditioning conditioning;
  reader.read("unaries", conditioning.unaries, "whether the poselets add unaries");
  reader.read("pairwise", conditioning.pairwise, "whether the poselets adapt the pairwise terms");
  PartMixture mixture = PartMixture::from_weights(weights);
  Poselets poselets = Poselets::from_weights(weights, mixture);
  return std::make_unique<PoseletDetector>(std::move(mixture), std::move(poselets), conditioning);
}

std::function<Weights(const Training&)> make_pictorial_trainer(OptionReader& reader) {
  return [options = read_options<PictorialOptions>(reader)](const Training& training) {
    return train_pictorial(training, options).to_weights();
  };
}

std::function<Weights(const Training&)> make_poselet_trainer(OptionReader& reader) {
  return [options = read_options<PoseletOptions>(reader)](const Training& training) {
    return train_poselets(training, options);
  };
}

}  // namespace

}  // namespace factorloom::pose

namespace factorloom {

void register_pictorial_structures(Registry& registry) {
  for (const auto command :
       {parts::make_learn_command, parts::make_discover_command, parts::make_match_command})
    registry.add(command());
  using namespace pose;
  add_model(registry, {"pictorial", pictorial_weights(), load_pictorial, make_pictorial_trainer});
  add_model(registry, {"poselet", poselet_weights(), load_poselet, make_poselet_trainer});
}

}  // namespace factorloom
