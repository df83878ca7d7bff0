// Selects the links between fields and their offsets. The rules use fractions of the examples instead of
// ranks, so that symmetric examples give symmetric links.
#include <algorithm>
#include <map>

#include "factorloom/error.hpp"
#include "factorloom/models/fields_of_parts.hpp"
#include "odds.hpp"

namespace factorloom::fields {
namespace {

using Link = FieldsOfParts::Link;
constexpr int every_type = FieldPairs::every_layer;
constexpr double narrow_width = 1.25;
constexpr double broad_width = 2;
constexpr double object_width = 10;

int get_tree_distance(const FieldsOfParts& fields, int a, int b) {
  int steps = 0;
  for (; a != b; ++steps) {
    int& later = a > b ? a : b;
    later = fields.parts[later].parent;
  }
  return steps;
}

// Groups the examples by `key(first state, second state)`, and adds a term at the mean displacement of each
// group that contains at least `min_fraction` of them. A key starts with the term's two layers.
template <class Key>
void add_terms(Link& link, std::span<const Placement> examples, double min_fraction, const Key& key) {
  struct Sums {
    double count = 0;
    double dy = 0;
    double dx = 0;
  };
  std::map<std::array<int, 4>, Sums> groups;
  for (const Placement& example : examples) {
    const State& first = example[link.first];
    const State& second = example[link.second];
    Sums& sums = groups[key(first, second)];
    sums = {sums.count + 1, sums.dy + second.y - first.y, sums.dx + second.x - first.x};
  }
  for (const auto& [layers, sums] : groups) {
    if (sums.count < min_fraction * static_cast<double>(examples.size())) continue;
    link.terms.push_back({layers[0], layers[1], static_cast<int>(std::lround(sums.dy / sums.count)),
                          static_cast<int>(std::lround(sums.dx / sums.count))});
  }
}

void link_pair(FieldsOfParts& fields, int a, int b, std::span<const Placement> examples) {
  const auto type_pair_key = [](const State& first, const State& second) {
    return std::array{first.type, second.type, 0, 0};
  };
  const auto second_type_key = [](const State&, const State& second) {
    return std::array{every_type, second.type, 0, 0};
  };
  const auto offset_key = [](const State& first, const State& second) {
    const auto bin = [](double shift) { return static_cast<int>(std::lround(shift / (2 * broad_width))); };
    return std::array{every_type, every_type, bin(second.y - first.y), bin(second.x - first.x)};
  };
  const int steps = get_tree_distance(fields, a, b);
  const double uniform_fraction = 1.0 / (fields.parts[a].types * fields.parts[b].types);
  Link narrow{a, b, narrow_width};
  if (steps <= 3)
    add_terms(narrow, examples, uniform_fraction * std::array{0.4, 0.8, 1.1}[steps - 1], type_pair_key);
  if (steps == 1) add_terms(narrow, examples, 0, second_type_key);
  // The initial tables attract parts that are close in the tree.
  for (FieldPairs::Term& term : narrow.terms) term.table = make_term_table(steps <= 2 ? -0.03 : -0.012, 0, 0);
  if (!narrow.terms.empty()) fields.links.push_back(std::move(narrow));
  Link broad{a, b, broad_width};
  if (steps > 1 && (a == 0 || fields.parts[a].twin == b)) add_terms(broad, examples, 0.02, offset_key);
  // Any two parts may learn to repel each other, so that they do not both match one limb.
  const auto has_small_offset = [](const FieldPairs::Term& term) {
    return std::abs(term.dy) + std::abs(term.dx) < 2;
  };
  if (std::ranges::none_of(broad.terms, has_small_offset)) broad.terms.push_back({every_type, every_type});
  fields.links.push_back(std::move(broad));
}

}  // namespace

void link_by_displacement(FieldsOfParts& fields, std::span<const Placement> examples) {
  for (FieldsOfParts::Part& part : fields.parts) part.biases.resize(std::max(0, part.types));
  fields.validate();
  const auto count = static_cast<int>(fields.parts.size());
  require(!examples.empty(), "links need at least one example");
  for (const Placement& example : examples) {
    require(std::ssize(example) == count, "an example has {} of {} parts", example.size(), count);
    for (int p = 0; p < count; ++p) {
      const auto [type, y, x] = example[p];
      require(type >= 0 && type < fields.parts[p].types && std::hypot(y, x) < 1e6,
              "part {} cannot have type {} at ({}, {})", p, type, y, x);
    }
  }
  for (int b = 0; b < count; ++b) {
    FieldsOfParts::Part& part = fields.parts[b];
    std::vector<double> lengths;
    for (const Placement& example : examples) {
      const State& parent = example[std::max(0, part.parent)];
      lengths.push_back(std::hypot(example[b].y - parent.y, example[b].x - parent.x));
    }
    std::ranges::sort(lengths);
    part.reach = lengths[lengths.size() * 99 / 100] + narrow_width;
    // Within a part, states learn to support or to suppress each other.
    for (const double width : {narrow_width, broad_width, object_width}) {
      Link& self_link = fields.links.emplace_back(Link{b, b, width, infinity, {{every_type, every_type}}});
      for (int type = 0; type < part.types && part.types > 1 && width == narrow_width; ++type)
        self_link.terms.push_back({type, type});
    }
    for (int a = 0; a < b; ++a) link_pair(fields, a, b, examples);
  }
}

void link_by_colour(FieldsOfParts& fields, double width, double colour_width) {
  fields.validate();
  require(width > 0 && colour_width > 0 && colour_width < infinity,
          "a bilateral link needs positive, finite widths");
  for (int b = 0; b < std::ssize(fields.parts); ++b) {
    for (int a = 0; a <= b; ++a) {
      if (get_tree_distance(fields, a, b) <= 2 || fields.parts[a].twin == b)
        fields.links.push_back({a, b, width, colour_width, {{every_type, every_type}}});
    }
  }
}

}  // namespace factorloom::fields
