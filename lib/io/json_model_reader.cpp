#include <algorithm>

#include "factorloom/factors/deformation.hpp"
#include "factorloom/io/json_model.hpp"
#include "factorloom/io/model_file.hpp"
#include "join.hpp"
#include "json_potentials.hpp"

namespace factorloom {
namespace json {
namespace {

constexpr Index max_named_variables = Index{1} << 24;

// Returns the one element of `keys` that the object has, and throws if it has none or several.
std::string_view get_exclusive_key(const Node& node, std::initializer_list<std::string_view> keys) {
  const auto is_present = [&](std::string_view key) { return node.contains(key); };
  if (std::ranges::count_if(keys, is_present) != 1)
    node.fail(fmt::format("expected exactly one of \"{}\"", join(keys, "\", \"")));
  return *std::ranges::find_if(keys, is_present);
}

Shape read_label_space(const Node& node) {
  return get_exclusive_key(node, {"labels", "label_shape"}) == "labels"
             ? Shape(node.at("labels").get_integer(1, max_labels_in_file))
             : read_shape(node.at("label_shape"));
}

class Reader {
 public:
  Model read(const Node& root) {
    const bool has_format_name = root.is_object() && root.contains("format") &&
                                 root.at("format").is_string() &&
                                 root.at("format").get_string() == format_name;
    require(has_format_name, "a model is an object with \"format\": \"{}\"", format_name);
    const Index version = root.at("version").get_integer(1);
    require(version <= format_version,
            "this is version {} of the format, but this program reads versions up to {}", version,
            format_version);
    read_each(root, "variables", [&](const Node& node) { add_variables(node); });
    read_each(root, "unaries", [&](const Node& node) { add_unaries(node); });
    read_each(root, "kernels", [&](const Node& node) { kernels_.push_back(read_kernel(node)); });
    read_each(root, "factors", [&](const Node& node) { add_factors(node); });
    root.reject_unread_keys();
    return std::move(model_);
  }

 private:
  template <class Read>
  static void read_each(const Node& root, std::string_view key, const Read& read) {
    const std::optional<Node> list = root.find(key);
    for (Index i = 0; list && i < list->size(); ++i) {
      const Node node = (*list)[i];
      node.locate_errors([&] { read(node); });
      node.reject_unread_keys();
    }
  }

  void add_variables(const Node& node) {
    const Variable first = model_.variable_count();
    const std::optional<Node> labels = node.find("labels");
    const bool has_label_names = labels && labels->is_list();
    if (node.contains("name") || has_label_names) {
      require(first < max_named_variables, "only the first {} variables can have names", max_named_variables);
      std::string name = node.contains("name") ? node.at("name").get_string() : std::to_string(first);
      std::vector<std::string> label_names;
      for (Index i = 0; has_label_names && i < labels->size(); ++i)
        label_names.push_back((*labels)[i].get_string());
      has_label_names ? model_.add_variable(std::move(name), std::move(label_names))
                      : model_.add_variable(std::move(name), read_label_space(node));
      entries_.push_back({first, Shape(), model_.label_space(first)});
    } else if (const std::optional<Node> shape = node.find("shape")) {
      entries_.push_back(model_.add_block(read_shape(*shape), read_label_space(node)));
    } else {
      const Block& range = entries_.emplace_back(
          Block{first, node.get_integer_or("count", 1, 0, max_labels_in_file), read_label_space(node)});
      require(range.labels.rank() < 2 || range.size() == 1,
              "several variables with a \"label_shape\" need a \"shape\"");
      for (Index i = 0; i < range.size(); ++i) model_.add_variable(range.labels);
    }
    // A multicut has as many labels as variables, and needs no memory for them.
    const bool is_multicut = model_.common_label_count() == model_.variable_count();
    require((is_multicut || model_.total_label_count() <= max_entries_in_file * 2) &&
                model_.variable_count() <= max_labels_in_file,
            "a file may declare at most {} variables, with {} labels in total", max_labels_in_file,
            max_entries_in_file * 2);
  }

  Variable read_variable(const Node& node) const {
    if (node.is_string()) return node.locate_errors([&] { return model_.find_variable(node.get_string()); });
    return static_cast<Variable>(node.get_integer(0, model_.variable_count() - 1));
  }

  Block read_block(const Node& node) const {
    if (!node.is_object()) return entries_[node.get_integer(0, std::ssize(entries_) - 1)];
    const Block view{static_cast<Variable>(node.at("first").get_integer(0, model_.variable_count())),
                     read_shape(node.at("shape")), read_label_space(node)};
    node.reject_unread_keys();
    return view;
  }

  void add_unaries(const Node& node) {
    const std::size_t previous_count = model_.unaries().size();
    if (get_exclusive_key(node, {"block", "variable"}) == "block") {
      model_.set_unaries(read_block(node.at("block")), node.at("energies").get_array());
    } else {
      model_.set_unaries(read_variable(node.at("variable")), node.at("energies").get_array());
    }
    require(model_.unaries().size() > previous_count, "these variables already have unaries");
  }

  std::vector<Variable> read_scope(const Node& node) const {
    std::vector<Variable> variables(node.size());
    for (Index i = 0; i < node.size(); ++i) variables[i] = read_variable(node[i]);
    return variables;
  }

  Scopes read_stencil(const Node& group) const {
    const Block grid = read_block(group.at("grid"));
    const std::optional<Node> steps = group.find("steps");
    if (!steps) return neighbours(grid);
    Stencil result{grid, std::vector<Shape::Point>(steps->size())};
    for (Index s = 0; s < steps->size(); ++s) {
      const std::vector<Index> step = (*steps)[s].get_integers(-max_labels_in_file, max_labels_in_file);
      if (std::ssize(step) != grid.shape.rank())
        (*steps)[s].fail("expected a number for each axis of the grid");
      std::ranges::copy(step, result.steps[s].begin());
    }
    return result;
  }

  void count_implied_values(Index values) {
    require((implied_values_ += values) <= max_implied_in_file,
            "the scopes and springs imply more than {} values that the file does not list",
            max_implied_in_file);
  }

  Scopes read_scopes(const Node& group) {
    const std::string_view kind = get_exclusive_key(group, {"scope", "scopes", "whole", "grid", "all_pairs"});
    const Node node = group.at(kind);
    if (kind == "scope") return read_scope(node);
    if (kind == "grid") return read_stencil(group);
    if (kind == "whole") {
      count_implied_values(read_block(node).size());
      return whole(read_block(node));
    }
    if (kind == "all_pairs") {
      if (node.size() != 1 && node.size() != 2) node.fail("expected one block or two");
      return all_pairs(read_block(node[0]), read_block(node[node.size() - 1]));
    }
    ScopeList list;
    for (Index i = 0; i < node.size(); ++i) list.append(read_scope(node[i]));
    if (group.contains("numbers")) list.numbers = group.at("numbers").get_integers(0, Index{1} << 53);
    return list;
  }

  void add_tables(const Node& group, Scopes scopes, const Array& weights) {
    const std::string_view key = get_exclusive_key(group, {"energies", "probabilities"});
    Shape shape;
    std::vector<double> energies = group.at(key).get_numbers(shape);
    if (key == "probabilities") energies = from_probabilities(std::move(energies));
    std::optional<std::vector<Label>> counts;
    scopes.for_each_representative([&](Index, Scope variables) {
      if (!counts) counts = model_.label_counts(variables);
    });
    if (!counts) return;
    // Nested lists must end in the axes of the scope, which catches a transposed table.
    const auto axes = shape.extents();
    const bool has_valid_shape =
        axes.size() < 2 || (axes.size() == 2 && axes[1] == table_size(*counts)) ||
        (axes.size() >= counts->size() && std::ranges::equal(axes.last(counts->size()), *counts));
    require(has_valid_shape, "a table of shape {} does not fit variables with ({}) labels", shape.text(),
            join(*counts, ", "));
    if (group.contains("scope") && weights.empty()) {
      model_.add_table((*scopes.list())[0], energies);
      return;
    }
    model_.add(std::move(scopes), Table(std::move(*counts), std::move(energies)), weights);
  }

  void add_factors(const Node& group) {
    const bool is_table = group.at("type").get_string() == "table";
    const std::shared_ptr<const Potential> potential = is_table ? nullptr : read_potential(group, kernels_);
    if (const auto* deformation = dynamic_cast<const Deformation*>(potential.get()))
      count_implied_values(12 * std::ssize(deformation->joint().springs));
    const Array weights = group.contains("weights") ? group.at("weights").get_array() : Array();
    if (is_table) return add_tables(group, read_scopes(group), weights);
    model_.add(read_scopes(group), potential, weights);
  }

  Model model_;
  std::vector<Block> entries_;  // One for each element of "variables".
  Kernels kernels_;
  Index implied_values_ = 0;  // Values that take memory but are not listed in the file.
};

}  // namespace
}  // namespace json

Model parse_json_model(std::string_view text, std::string_view file) {
  try {
    const json::Value document = json::parse(text);
    return json::Reader().read(json::Node(document));
  } catch (const Error& error) {
    fail("{}: {}", file, error.what());
  }
}

}  // namespace factorloom
