#include "json_potentials.hpp"

#include <algorithm>

#include "factorloom/factors/all_different.hpp"
#include "factorloom/factors/cardinality.hpp"
#include "factorloom/factors/convexity.hpp"
#include "factorloom/factors/deformation.hpp"
#include "factorloom/factors/distance.hpp"
#include "factorloom/factors/gaussian.hpp"
#include "factorloom/factors/sparse_pattern.hpp"
#include "factorloom/io/model_file.hpp"

namespace factorloom::json {
namespace {

using PotentialPointer = std::shared_ptr<const Potential>;

template <class P>
PotentialPointer make_shared_potential(P potential) {
  return std::make_shared<const P>(std::move(potential));
}

Array read_array_or_empty(const Node& node, std::string_view key) {
  return node.contains(key) ? node.at(key).get_array() : Array();
}

Label read_counted_label(const Node& group) {
  return group.contains("label") ? static_cast<Label>(group.at("label").get_integer()) : 1;
}

template <Norm norm>
PotentialPointer read_distance(const Node& group, const Kernels&) {
  return make_shared_potential(
      Distance({norm, group.get_number_or("weight", 1), group.get_number_or("truncation", infinity)}));
}

PotentialPointer read_potts(const Node& group, const Kernels&) {
  return make_shared_potential(potts(group.get_number_or("weight", 1)));
}

void write(const DistanceCost& cost, Object& group, Kernels&) {
  const bool is_potts = cost == *potts(cost.weight).as<DistanceCost>();
  group.add_string("type", is_potts                    ? "potts"
                           : cost.norm == Norm::linear ? "linear"
                                                       : "quadratic")
      .add_number("weight", cost.weight);
  if (!is_potts) group.add_number("truncation", cost.truncation);
}

Joint::Part read_part(const Node& node) {
  constexpr Index max_types = 2048;
  Joint::Part part{read_shape(node.at("axes")), node.get_integer_or("types", 1, 1, max_types)};
  if (const std::optional<Node> offsets = node.find("offsets")) {
    for (const double offset : offsets->get_numbers()) {
      if (offset != std::floor(offset) || std::abs(offset) > max_labels_in_file)
        offsets->fail(fmt::format("expected integer offsets, not {}", offset));
      part.offsets.push_back(static_cast<int>(offset));
    }
  }
  node.reject_unread_keys();
  return part;
}

PotentialPointer read_deformation(const Node& group, const Kernels&) {
  Joint joint{.first = read_part(group.at("first")),
              .second = read_part(group.at("second")),
              .truncations = group.get_numbers_or_empty("truncations")};
  const Node springs = group.at("springs");
  for (Index i = 0; i < springs.size(); ++i) {
    const Node spring = springs[i];
    joint.springs.push_back({spring.at("weights").get_numbers(), spring.get_numbers_or_empty("rest"),
                             spring.get_number_or("bias", 0)});
    spring.reject_unread_keys();
  }
  if (const std::optional<Node> axes = group.find("pose_axes"))
    joint.pose_axes = static_cast<int>(axes->get_integer());
  const std::optional<Node> periodic = group.find("periodic");
  for (Index i = 0; periodic && i < periodic->size(); ++i)
    joint.periodic.push_back((*periodic)[i].get_boolean());
  if (const std::optional<Node> norm = group.find("norm"))
    joint.norm = norm->get_choice({"linear", "quadratic"}) == 0 ? Norm::linear : Norm::quadratic;
  return make_shared_potential(Deformation(std::move(joint)));
}

std::string write_part(const Joint::Part& part) {
  Object object;
  object.add_integers("axes", part.axes.extents()).add_integer("types", part.types);
  if (!part.offsets.empty()) object.add_integers("offsets", part.offsets);
  return object.finish();
}

void write(const Joint& joint, Object& group) {
  std::vector<std::string> springs;
  for (const auto& [weights, rest, bias] : joint.springs)
    springs.push_back(
        Object().add_numbers("weights", weights).add_numbers("rest", rest).add_number("bias", bias).finish());
  std::vector<std::string> periodic;
  for (const bool is_periodic : joint.periodic) periodic.emplace_back(is_periodic ? "true" : "false");
  group.add_string("type", "deformation")
      .add_json("first", write_part(joint.first))
      .add_json("second", write_part(joint.second));
  group.add_json("springs", format_list(springs)).add_integer("pose_axes", joint.pose_axes);
  group.add_json("periodic", format_list(periodic)).add_numbers("truncations", joint.truncations);
  group.add_string("norm", joint.norm == Norm::linear ? "linear" : "quadratic");
}

PotentialPointer read_gaussian(const Node& group, const Kernels& kernels) {
  require(!kernels.empty(), "a Gaussian factor needs an entry in \"kernels\"");
  return make_shared_potential(
      GaussianPairs(kernels[group.at("kernel").get_integer(0, std::ssize(kernels) - 1)],
                    group.get_number_or("weight", 1), read_array_or_empty(group, "compatibility")));
}

void write(const GaussianPairs& pairs, Object& group, Kernels& kernels) {
  const auto identity = [](const GaussianKernel& kernel) { return &kernel.settings(); };
  const Index kernel = std::ranges::find(kernels, identity(pairs.kernel()), identity) - kernels.begin();
  if (kernel == std::ssize(kernels)) kernels.push_back(pairs.kernel());
  group.add_string("type", "gaussian").add_integer("kernel", kernel).add_number("weight", pairs.weight());
  group.add_array("compatibility", pairs.compatibility());
}

PotentialPointer read_cardinality(const Node& group, const Kernels&) {
  return make_shared_potential(cardinality(group.at("costs").get_numbers(), read_counted_label(group)));
}

PotentialPointer read_count_between(const Node& group, const Kernels&) {
  return make_shared_potential(count_between(group.at("at_least").get_integer(),
                                             group.at("at_most").get_integer(), read_counted_label(group),
                                             group.get_number_or("violation_cost", infinity)));
}

PotentialPointer read_parity(const Node& group, const Kernels&) {
  return make_shared_potential(parity(group.get_boolean_or("odd", false), read_counted_label(group),
                                      group.get_number_or("violation_cost", infinity)));
}

void write(const Cardinality& count, Object& group, Kernels&) {
  // No scope is longer, so a greater bound is equivalent.
  const auto clamp_bound = [](Index value) {
    return std::clamp<Index>(value, 0, std::numeric_limits<Label>::max());
  };
  if (count.kind() == Cardinality::Kind::table) {
    group.add_string("type", "cardinality").add_numbers("costs", count.costs());
  } else if (count.kind() == Cardinality::Kind::range) {
    group.add_string("type", "count_between")
        .add_integer("at_least", clamp_bound(count.at_least()))
        .add_integer("at_most", clamp_bound(count.at_most()));
  } else {
    group.add_string("type", "parity").add_boolean("odd", count.odd());
  }
  if (count.kind() != Cardinality::Kind::table) group.add_number("violation_cost", count.violation_cost());
  group.add_integer("label", count.label());
}

PotentialPointer read_convexity(const Node& group, const Kernels&) {
  return make_shared_potential(
      convexity({read_counted_label(group), group.get_boolean_or("allow_empty", true),
                 group.get_numbers_or_empty("length_costs")}));
}

void write(const Convexity& run, Object& group, Kernels&) {
  group.add_string("type", "convexity")
      .add_integer("label", run.label())
      .add_boolean("allow_empty", run.allows_empty());
  group.add_numbers("length_costs", run.length_costs());
}

PotentialPointer read_sparse_pattern(const Node& group, const Kernels&) {
  const Node patterns = group.at("patterns");
  const Index arity = group.contains("arity") ? group.at("arity").get_integer() : patterns[0].size();
  std::vector<Label> labels;
  for (Index i = 0; i < patterns.size(); ++i) {
    const Node pattern = patterns[i];
    if (pattern.size() != arity) pattern.fail(fmt::format("expected {} labels", arity));
    for (Index p = 0; p < arity; ++p) labels.push_back(static_cast<Label>(pattern[p].get_integer()));
  }
  return make_shared_potential(SparsePattern(arity, std::move(labels), group.get_numbers_or_empty("costs"),
                                             group.get_number_or("default_cost", infinity)));
}

void write(const SparsePattern& sparse, Object& group, Kernels&) {
  std::vector<std::string> patterns;
  for (Index i = 0; i < sparse.pattern_count(); ++i) patterns.push_back(format_integers(sparse.pattern(i)));
  group.add_string("type", "sparse_pattern")
      .add_integer("arity", sparse.arity())
      .add_json("patterns", format_list(patterns));
  group.add_numbers("costs", sparse.costs()).add_number("default_cost", sparse.default_cost());
}

PotentialPointer read_all_different(const Node& group, const Kernels&) {
  const int columns = static_cast<int>(group.at("columns").get_integer(0, max_labels_in_file));
  AllDifferent::Unmatched unmatched{group.get_numbers_or_empty("unmatched_row_costs"),
                                    group.get_numbers_or_empty("unmatched_column_costs")};
  const std::optional<Node> rows = group.find("candidates");
  if (!rows) return make_shared_potential(AllDifferent(columns, std::move(unmatched)));

  const std::optional<Node> costs = group.find("costs");
  if (costs && costs->size() != rows->size()) costs->fail("expected a list for each list of candidates");
  AllDifferent::Candidates candidates{.starts = {0}};
  for (Index row = 0; row < rows->size(); ++row) {
    const Node row_candidates = (*rows)[row];
    if (costs && (*costs)[row].size() != row_candidates.size())
      (*costs)[row].fail("expected a cost for each candidate");
    for (Index k = 0; k < row_candidates.size(); ++k) {
      candidates.columns.push_back(static_cast<int>(row_candidates[k].get_integer(0, columns - 1)));
      if (costs) candidates.costs.push_back((*costs)[row][k].get_number());
    }
    candidates.starts.push_back(std::ssize(candidates.columns));
  }
  return make_shared_potential(AllDifferent(columns, std::move(candidates), std::move(unmatched)));
}

void write(const AllDifferent& factor, Object& group, Kernels&) {
  group.add_string("type", "all_different").add_integer("columns", factor.column_count());
  group.add_numbers("unmatched_row_costs", factor.unmatched().rows)
      .add_numbers("unmatched_column_costs", factor.unmatched().columns);
  if (!factor.is_sparse()) return;
  const AllDifferent::Candidates& candidates = factor.candidates();
  std::vector<std::string> columns;
  std::vector<std::string> costs;
  for (Index row = 0; row + 1 < std::ssize(candidates.starts); ++row) {
    const Index count = factor.unmatched_label(row);
    columns.push_back(format_integers(std::span(candidates.columns).subspan(candidates.starts[row], count)));
    costs.push_back(format_numbers(std::span(candidates.costs).subspan(candidates.starts[row], count)));
  }
  group.add_json("candidates", format_list(columns)).add_json("costs", format_list(costs));
}

struct Type {
  std::string_view name;
  PotentialPointer (*read)(const Node& group, const Kernels& kernels);
};

constexpr Type types[] = {
    {"potts", read_potts},
    {"linear", read_distance<Norm::linear>},
    {"quadratic", read_distance<Norm::quadratic>},
    {"deformation", read_deformation},
    {"gaussian", read_gaussian},
    {"cardinality", read_cardinality},
    {"count_between", read_count_between},
    {"parity", read_parity},
    {"convexity", read_convexity},
    {"sparse_pattern", read_sparse_pattern},
    {"all_different", read_all_different},
};

template <class... Descriptions>
bool write_first_match(const Potential& potential, Object& group, Kernels& kernels) {
  return ((potential.as<Descriptions>() != nullptr &&
           (write(*potential.as<Descriptions>(), group, kernels), true)) ||
          ...);
}

}  // namespace

Shape read_shape(const Node& node) {
  return node.locate_errors([&] { return Shape(node.get_integers(0, max_labels_in_file)); });
}

GaussianKernel read_kernel(const Node& node) {
  KernelSettings settings{.position_widths = node.get_numbers_or_empty("position_widths"),
                          .features = read_array_or_empty(node, "features"),
                          .feature_widths = node.get_numbers_or_empty("feature_widths"),
                          .second_features = read_array_or_empty(node, "second_features"),
                          .offset = node.get_numbers_or_empty("offset"),
                          .normalise = node.get_boolean_or("normalise", true)};
  if (const std::optional<Node> filtering = node.find("filtering")) {
    settings.filtering =
        static_cast<Filtering>(filtering->get_choice({"automatic", "exact", "separable", "lattice"}));
  }
  const Shape first = read_shape(node.at("shape"));
  const std::optional<Node> second = node.find("second_shape");
  return second ? GaussianKernel(first, read_shape(*second), std::move(settings))
                : GaussianKernel(first, std::move(settings));
}

std::string write_kernel(const GaussianKernel& kernel) {
  const KernelSettings& settings = kernel.settings();
  Object object;
  object.add_integers("shape", kernel.shape(0).extents());
  if (kernel.joins_two_blocks()) object.add_integers("second_shape", kernel.shape(1).extents());
  object.add_numbers("position_widths", settings.position_widths)
      .add_numbers("feature_widths", settings.feature_widths);
  object.add_numbers("offset", settings.offset)
      .add_boolean("normalise", settings.normalise)
      .add_string("filtering", to_string(settings.filtering));
  return object.add_array("features", settings.features)
      .add_array("second_features", settings.second_features)
      .finish();
}

PotentialPointer read_potential(const Node& group, const Kernels& kernels) {
  const Node name = group.at("type");
  const Type* type = std::ranges::find(types, name.get_string(), &Type::name);
  if (type != std::end(types)) return type->read(group, kernels);
  std::string expected = "table";
  for (const Type& other : types) expected.append(", ").append(other.name);
  name.fail(fmt::format("\"{}\" is none of {}", name.get_string(), expected));
}

bool write_potential(const Potential& potential, Object& group, Kernels& kernels) {
  if (const auto* deformation = dynamic_cast<const Deformation*>(&potential)) {
    write(deformation->joint(), group);
    return true;
  }
  return write_first_match<DistanceCost, GaussianPairs, Cardinality, Convexity, SparsePattern, AllDifferent>(
      potential, group, kernels);
}

}  // namespace factorloom::json
