#include "factorloom/models/pose_fields.hpp"

namespace factorloom {

namespace pose {
std::string_view fields_of_parts_weights();  // embed.cmake defines it
}

void register_fields_of_parts(Registry& registry) {
  using namespace pose;
  const auto load = [](const Weights& weights, OptionReader& reader) {
    const auto options = read_options<FieldSearchOptions>(reader);
    return std::make_unique<FieldsDetector>(PoseFields::from_weights(weights), options);
  };
  const auto make_trainer = [](OptionReader& reader) {
    const auto options = read_options<FieldTrainingOptions>(reader);
    return [options](const Training& training) { return train_fields(training, options).to_weights(); };
  };
  add_model(registry, {"fields-of-parts", fields_of_parts_weights(), load, make_trainer});
}

}  // namespace factorloom
