#include "factorloom/models/pose_fields.hpp"

#include "factorloom/error.hpp"
#include "factorloom/models/field_learning.hpp"
#include "factorloom/pose/resample.hpp"

namespace factorloom::pose {

fields::Maps PoseFields::compute_maps(const FilterBank& bank, const Image& image,
                                      const FeatureMap& features) const {
  const auto responses = std::make_shared<Buffer<float>>(bank.apply(features));
  fields::Maps result;
  const float* next = responses->data();
  for (const auto& part : fields.parts) {
    const Shape shape = Shape(part.types) * features.shape();
    result.scores.push_back(Array::borrow(std::exchange(next, next + shape.size()), shape, shape.strides())
                                .owned_by(responses)
                                .as_immutable());
  }
  Image cells = warp(to_rgb(resize(image, features.scale / cell_size)), {}, features.height, features.width);
  result.colours = {std::move(cells.samples), features.shape() * 3};
  return result;
}

Weights PoseFields::to_weights() const {
  Weights file{.arrays = {{"filters", filters},
                          {"height", {static_cast<float>(height)}},
                          {"parameters", parameters_of(fields)}}};
  file.set_skeleton(skeleton);
  file.set_window("window", window);
  std::vector<int> types;
  for (const auto& part : fields.parts) {
    types.push_back(part.types);
    file.arrays["reaches"].push_back(static_cast<float>(part.reach));
  }
  std::vector<int> links;
  std::vector<int> terms;
  std::vector<float>& widths = file.arrays["widths"];
  for (const auto& link : fields.links) {
    links.insert(links.end(), {link.first, link.second, static_cast<int>(link.terms.size())});
    widths.insert(widths.end(), {static_cast<float>(link.width),
                                 link.is_bilateral() ? static_cast<float>(link.colour_width) : 0});
    for (const FieldPairs::Term& term : link.terms)
      terms.insert(terms.end(), {term.first_layer, term.second_layer, term.dy, term.dx});
  }
  file.set_integers("types", types);
  file.set_integers("links", links);
  file.set_integers("terms", terms);
  return file;
}

PoseFields PoseFields::from_weights(const Weights& file) {
  PoseFields model{file.skeleton(), file.window("window"), file.height()};
  const std::vector<Part> parts = get_parts(model.skeleton);
  const std::vector<int> types = file.integers("types", 1, 64, std::ssize(parts));
  const std::vector<float>& reaches = file.array("reaches", std::ssize(parts));
  Index kinds = 0;
  for (std::size_t p = 0; p < parts.size(); ++p) {
    model.fields.parts.push_back({.types = types[p],
                                  .parent = parts[p].parent,
                                  .twin = parts[p].mirror,
                                  .biases = std::vector<double>(types[p]),
                                  .reach = reaches[p]});
    kinds += types[p];
  }
  model.filters = file.array("filters", kinds * model.window.size());

  const Index link_count = std::ssize(file.array("links")) / 3;
  const std::vector<int> links = file.integers("links", 0, 1 << 20, 3 * link_count);
  const std::vector<float>& widths = file.array("widths", 2 * link_count);
  Index term_count = 0;
  for (Index l = 0; l < link_count; ++l) term_count += links[3 * l + 2];
  const std::vector<int> terms =
      file.integers("terms", -FieldPairs::longest_offset, FieldPairs::longest_offset, 4 * term_count);
  auto term = terms.begin();
  for (Index l = 0; l < link_count; ++l) {
    auto& link = model.fields.links.emplace_back(links[3 * l], links[3 * l + 1], widths[2 * l],
                                                 widths[2 * l + 1] == 0 ? infinity : widths[2 * l + 1]);
    for (; std::ssize(link.terms) < links[3 * l + 2]; term += 4)
      link.terms.push_back({term[0], term[1], term[2], term[3]});
  }
  model.fields.validate();
  set_parameters(model.fields, file.array("parameters"));
  return model;
}

}  // namespace factorloom::pose
