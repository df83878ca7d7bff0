#include <algorithm>
#include <span>

#include "factorloom/error.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/io/json.hpp"
#include "factorloom/models/parts/structure.hpp"

namespace factorloom::parts {
namespace {

constexpr std::string_view format_name = "factorloom-parts";
constexpr int format_version = 1;

// An optional member may also be null.
std::optional<json::Node> find_member(const json::Node& object, std::string_view key) {
  const std::optional<json::Node> member = object.find(key);
  return member && !member->is_null() ? member : std::nullopt;
}

// Flattens a list whose elements are numbers or lists of numbers, which may differ in length.
std::vector<double> parse_numbers(const json::Node& list) {
  std::vector<double> values;
  for (Index i = 0; i < list.size(); ++i) {
    for (const double value : list[i].get_numbers()) values.push_back(value);
  }
  return values;
}

void parse_optional_numbers(const json::Node& object, std::string_view key, std::span<double> out) {
  const auto member = find_member(object, key);
  if (!member) return;
  const std::vector<double> values = parse_numbers(*member);
  if (values.size() != out.size()) member->fail(fmt::format("expected {} numbers", out.size()));
  std::ranges::copy(values, out.begin());
}

Part parse_part(const json::Node& object) {
  Part part{object.at("name").get_string()};
  if (const auto cost = find_member(object, "occlusion_cost")) part.occlusion_cost = cost->get_number();
  if (const auto rows = find_member(object, "template")) {
    const std::vector<double> weights = parse_numbers(*rows);
    part.appearance = {rows->size(), {weights.begin(), weights.end()}};
  }
  object.reject_unread_keys();
  return part;
}

Link parse_link(const json::Node& object, const Structure& structure) {
  Link link{structure.find(object.at("first").get_string()), structure.find(object.at("second").get_string()),
            parse_numbers(object.at("mean")), parse_numbers(object.at("covariance"))};
  parse_optional_numbers(object, "first_joint", link.first_joint);
  parse_optional_numbers(object, "second_joint", link.second_joint);
  parse_optional_numbers(object, "gain", link.gain);
  object.reject_unread_keys();
  return link;
}

Structure parse_structure(const json::Node& root) {
  require(root.is_object() && root.contains("format") && root.at("format").get_string() == format_name,
          "not a pictorial structure; expected \"format\": \"{}\"", format_name);
  require(root.get_number_or("version", 0) == format_version, "this release reads only \"version\": {}",
          format_version);
  const auto get_flag = [&](std::string_view key) {
    const auto flag = find_member(root, key);
    return flag && flag->get_boolean();
  };
  Structure structure{
      .rotates = get_flag("rotates"), .scales = get_flag("scales"), .two_fan = get_flag("two_fan")};
  const json::Node parts = root.at("parts");
  const json::Node links = root.at("links");
  root.reject_unread_keys();
  require(parts.size() <= max_part_count, "a structure has at most {} parts", max_part_count);
  for (Index i = 0; i < parts.size(); ++i) structure.parts.push_back(parse_part(parts[i]));
  for (Index i = 0; i < links.size(); ++i) structure.links.push_back(parse_link(links[i], structure));
  structure.validate();
  return structure;
}

json::Value parse_json_file(const std::string& path) {
  const std::string text = read_text_file(path);
  try {
    return json::parse(text);
  } catch (const Error& error) {
    fail("{} is damaged, or is not JSON: {}", path, error.what());
  }
}

// Returns a JSON list of `item(0)` to `item(count - 1)`.
template <class Item>
std::string format_items(Index count, std::string_view separator, const Item& item) {
  std::string text = "[";
  for (Index i = 0; i < count; ++i) text.append(i > 0 ? separator : "").append(item(i));
  return text + ']';
}

template <class Values>
std::string format_vector(const Values& values) {
  return format_items(std::ssize(values), ", ", [&](Index i) { return fmt::format("{}", values[i]); });
}

template <class Values>
std::string format_matrix(const Values& values, Index rows, std::string_view separator = ", ") {
  const Index width = std::ssize(values) / rows;
  return format_items(rows, separator, [&](Index row) {
    return format_vector(std::span(values).subspan(row * width, width));
  });
}

std::string format_part(const Part& part) {
  std::string text = fmt::format("\n  {{\"name\": {}", json::quote(part.name, json::Style::report));
  if (part.occlusion_cost < infinity) text += fmt::format(", \"occlusion_cost\": {}", part.occlusion_cost);
  if (const auto& [size, weights] = part.appearance; size > 0)
    text += fmt::format(", \"template\":\n   {}", format_matrix(weights, size, ",\n    "));
  return text + '}';
}

std::string format_link(const Structure& structure, Index index) {
  const Link& link = structure.links[index];
  std::string text =
      fmt::format("\n  {{\"first\": {}, \"second\": {},\n   \"mean\": {},\n   \"covariance\": {}",
                  json::quote(structure.parts[link.first].name, json::Style::report),
                  json::quote(structure.parts[link.second].name, json::Style::report),
                  format_vector(link.mean), format_matrix(link.covariance, structure.axis_count()));
  if (structure.axis_count() > 2) {
    text += fmt::format(",\n   \"first_joint\": {},\n   \"second_joint\": {}",
                        format_vector(link.first_joint), format_vector(link.second_joint));
  }
  if (structure.two_fan && index > 0) text += fmt::format(",\n   \"gain\": {}", format_matrix(link.gain, 2));
  return text + '}';
}

}  // namespace

Structure read_structure(const std::string& path) {
  const json::Value document = parse_json_file(path);
  try {
    return parse_structure(json::Node(document));
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

void write_structure(const std::string& path, const Structure& structure) {
  structure.validate();
  write_file(
      path, fmt::format(
                "{{\"format\": \"{}\", \"version\": {},\n \"rotates\": {}, \"scales\": {}, \"two_fan\": {},\n"
                " \"parts\": {},\n \"links\": {}}}\n",
                format_name, format_version, structure.rotates, structure.scales, structure.two_fan,
                format_items(std::ssize(structure.parts), ",",
                             [&](Index p) { return format_part(structure.parts[p]); }),
                format_items(std::ssize(structure.links), ",",
                             [&](Index l) { return format_link(structure, l); })));
}

}  // namespace factorloom::parts
