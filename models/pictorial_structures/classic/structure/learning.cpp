#include "factorloom/models/parts/learning.hpp"

#include <algorithm>
#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/kruskal_min_spanning_tree.hpp>

#include "factorloom/error.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "gaussian.hpp"

namespace factorloom::parts {
namespace {

void check_examples(const Examples& examples, const LearningOptions& options) {
  const Index count = std::ssize(examples.parts);
  require(count >= 1 && count <= max_part_count, "a structure has 1 to {} parts, not {}", max_part_count,
          count);
  require(!examples.configurations.empty(), "there are no examples to learn from");
  std::vector<bool> seen(count);
  for (Index row = 0; row < std::ssize(examples.configurations); ++row) {
    const Configuration& example = examples.configurations[row];
    require(std::ssize(example) == count, "example {} has {} placements; expected {}", row, example.size(),
            count);
    for (Index part = 0; part < count; ++part) {
      const Placement& at = example[part];
      if (at.is_missing()) continue;
      seen[part] = true;
      require(std::isfinite(std::abs(at.x) + std::abs(at.y) + std::abs(at.angle) + at.scale) && at.scale > 0,
              "example {} gives '{}' an infinite value, or a scale that is not positive", row,
              examples.parts[part]);
    }
  }
  for (Index part = 0; part < count; ++part)
    require(seen[part], "'{}' is missing from every example", examples.parts[part]);
  for (const double noise : {options.noise.position, options.noise.angle, options.noise.scale})
    require(noise >= 0 && noise < infinity, "noise = {}; expected a finite number >= 0", noise);

  require(options.links.empty() || options.graph == Graph::tree, "only a tree takes a list of links");
  const std::size_t references = options.graph == Graph::tree ? 0 : options.graph == Graph::star ? 1 : 2;
  require(options.references.empty() || options.references.size() == references,
          "a tree has no reference part, a star has one and a 2-fan two; {} given",
          options.references.size());
  require(options.graph != Graph::two_fan || (count >= 3 && !examples.rotates && !examples.scales),
          "a 2-fan needs three parts or more, which neither rotate nor scale");
}

// A singular link has infinite likelihood, so the search for the best graph must not skip it.
void reject_singular(const LinkFit& fit) {
  require(fit.failure.empty() || fit.lacks_examples, "{}", fit.failure);
}

std::vector<Link> fit_spanning_tree(const Examples& examples, const LearningOptions& options) {
  const auto count = static_cast<int>(examples.parts.size());
  std::vector<std::vector<LinkFit>> fits(count);
  parallel_tasks(count, [&](Index second) {
    for (int first = 0; first < second; ++first)
      fits[second].push_back(fit_link(examples, options, first, static_cast<int>(second)));
  });
  using WeightedGraph =
      boost::adjacency_list<boost::vecS, boost::vecS, boost::undirectedS, boost::no_property,
                            boost::property<boost::edge_weight_t, double>>;
  WeightedGraph graph(count);
  for (int second = 0; second < count; ++second) {
    for (int first = 0; first < second; ++first) {
      reject_singular(fits[second][first]);
      boost::add_edge(first, second, fits[second][first].entropy, graph);
    }
  }
  std::vector<WeightedGraph::edge_descriptor> edges;
  boost::kruskal_minimum_spanning_tree(graph, std::back_inserter(edges));
  std::vector<Link> links;
  for (const auto& edge : edges) {
    const std::size_t a = boost::source(edge, graph);
    const std::size_t b = boost::target(edge, graph);
    const LinkFit& fit = fits[std::max(a, b)][std::min(a, b)];
    require(fit.failure.empty(), "{}", fit.failure);
    links.push_back(fit.link);
  }
  return links;
}

struct Fan {
  std::vector<Link> links;
  double entropy = 0;
  LinkFit failed;
};

// Fits a star if `reference` is negative, and otherwise a 2-fan.
Fan fit_fan(const Examples& examples, const LearningOptions& options, int center, int reference) {
  Fan fan;
  const auto add = [&](LinkFit fit) {
    fan.entropy += fit.entropy;
    fan.links.push_back(fit.link);
    if (!fit.failure.empty() && (fan.failed.failure.empty() || !fit.lacks_examples))
      fan.failed = std::move(fit);
  };
  if (reference >= 0) add(fit_link(examples, options, center, reference));
  for (int part = 0; part < std::ssize(examples.parts); ++part) {
    if (part != center && part != reference) add(fit_link(examples, options, center, part, reference));
  }
  return fan;
}

Fan fit_best_fan(const Examples& examples, const LearningOptions& options) {
  const auto count = static_cast<int>(examples.parts.size());
  std::vector<Fan> best(count);
  parallel_tasks(count, [&](Index task) {
    const auto center = static_cast<int>(task);
    const bool star = options.graph == Graph::star;
    best[center].entropy = infinity;
    for (int reference = star ? -1 : 0; reference < (star ? 0 : center); ++reference) {
      Fan fan = star ? fit_fan(examples, options, center, -1) : fit_fan(examples, options, reference, center);
      const bool singular = !fan.failed.failure.empty() && !fan.failed.lacks_examples;
      if (singular) fan.entropy = -infinity;
      if (best[center].links.empty() || fan.entropy < best[center].entropy) best[center] = std::move(fan);
    }
  });
  const auto first = best.begin() + (options.graph == Graph::star ? 0 : 1);
  return *std::ranges::min_element(first, best.end(), {}, &Fan::entropy);
}

}  // namespace

Structure learn_structure(const Examples& examples, const LearningOptions& options) {
  check_examples(examples, options);
  Structure structure{
      .rotates = examples.rotates, .scales = examples.scales, .two_fan = options.graph == Graph::two_fan};
  for (const std::string& name : examples.parts) structure.parts.push_back({name});
  if (options.graph != Graph::tree) {
    std::vector<int> references;
    for (const std::string& name : options.references) references.push_back(structure.find(name));
    references.resize(2, -1);
    require(references[0] < 0 || references[0] != references[1], "the references of a 2-fan must differ");
    Fan fan = references[0] < 0 ? fit_best_fan(examples, options)
                                : fit_fan(examples, options, references[0], references[1]);
    require(fan.failed.failure.empty(), "{}", fan.failed.failure);
    structure.links = std::move(fan.links);
  } else if (options.links.empty()) {
    structure.links = fit_spanning_tree(examples, options);
  }
  for (const auto& [first, second] : options.links) {
    require(structure.find(first) != structure.find(second), "a link joins '{}' to itself", first);
    const LinkFit fit = fit_link(examples, options, structure.find(first), structure.find(second));
    require(fit.failure.empty(), "{}", fit.failure);
    structure.links.push_back(fit.link);
  }
  structure.validate();
  return structure;
}

}  // namespace factorloom::parts
