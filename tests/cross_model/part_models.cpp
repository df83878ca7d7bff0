// Tests the classic pictorial structure against an enumeration of its definition, and with every solver.
#include <complex>
#include <numbers>

#include "factorloom/factorloom.hpp"
#include "factorloom/models/parts/matching.hpp"
#include "factorloom/testing/kit.hpp"

using namespace factorloom;
using namespace factorloom::parts;

namespace {

struct Kind {
  std::string name;
  Index parts = 3;
  Shape grid;  // scales, rotations, height, width; 0 for an axis that the structure lacks
  bool two_fan = false;
};

struct Problem {
  Structure structure;
  ScoreMaps maps;
};

// Returns L L^T for a random L, with standard deviations of about one cell.
std::vector<double> make_random_covariance(const std::vector<double>& cell, bool full, Random& random) {
  const Index n = std::ssize(cell);
  std::vector<double> lower(n * n);
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < i && full; ++j) lower[i * n + j] = cell[i] * random.uniform(-1, 1);
    lower[i * n + i] = cell[i] * random.uniform(0.3, 1.5);
  }
  std::vector<double> covariance(n * n);
  for (Index at = 0; at < n * n; ++at) {
    for (Index k = 0; k < n; ++k) covariance[at] += lower[at / n * n + k] * lower[at % n * n + k];
  }
  return covariance;
}

Problem make_random_problem(const Kind& kind, Random& random) {
  Structure structure{.rotates = kind.grid[1] > 0, .scales = kind.grid[0] > 0, .two_fan = kind.two_fan};
  ScoreMaps maps{.stride = random.uniform(1, 4), .origin = {3, -2}, .first_scale = 0.8, .scale_step = 1.4};
  std::vector<double> cell{maps.stride, maps.stride};
  if (structure.rotates) cell.push_back(360 / static_cast<double>(kind.grid[1]));
  if (structure.scales) cell.push_back(std::log(maps.scale_step));
  std::vector<int> order;
  for (int p = 0; p < kind.parts; ++p) {
    structure.parts.push_back({fmt::format("p{}", p), random.chance(0.4) ? random.normal() : infinity});
    order.push_back(p);
  }
  random.shuffle(order);
  const auto offset = [&] { return maps.stride * random.uniform(-1.5, 1.5); };
  for (int p = 1; p < kind.parts; ++p) {
    Link link{order[kind.two_fan ? 0 : random.below(p)], order[p]};
    for (const double size : cell) link.mean.push_back(size * random.uniform(-2, 2));
    link.covariance = make_random_covariance(cell, random.chance(0.5), random);
    if (cell.size() > 2)
      std::tie(link.first_joint, link.second_joint) =
          std::pair(std::array{offset(), offset()}, std::array{offset(), offset()});
    for (double& gain : link.gain) gain = kind.two_fan && p > 1 ? random.uniform(-1.2, 1.2) : 0;
    structure.links.push_back(link);
  }
  Shape shape(kind.parts);
  for (const Index extent : kind.grid.extents()) shape = extent > 0 ? shape * Shape(extent) : shape;
  std::vector<double> scores(shape.size());
  for (double& score : scores) score = random.chance(0.1) ? -infinity : 2 * random.normal();
  maps.scores = Array(std::move(scores), shape);
  return {structure, maps};
}

// Returns half of d^T covariance^-1 d, by conditioning on one axis after another.
double half_mahalanobis(std::vector<double> d, std::vector<double> covariance) {
  const Index n = std::ssize(d);
  double total = 0;
  for (Index k = 0; k < n; ++k) {
    total += d[k] * d[k] / covariance[k * n + k] / 2;
    for (Index i = k + 1; i < n; ++i) {
      const double ratio = covariance[i * n + k] / covariance[k * n + k];
      d[i] -= ratio * d[k];
      for (Index j = k; j < n; ++j) covariance[i * n + j] -= ratio * covariance[k * n + j];
    }
  }
  return total;
}

// Returns the energy of a link in pixels and degrees, as the manual defines it.
double get_link_energy(const Problem& problem, const Link& link, const Configuration& at) {
  const Structure& structure = problem.structure;
  const double stride = problem.maps.stride;
  const auto round_to_cells = [&](std::complex<double> z) {
    return stride * std::complex(std::round(z.real() / stride), std::round(z.imag() / stride));
  };
  const auto joint = [&](const Placement& part, const std::array<double, 2>& offset) {
    return std::complex(part.x, part.y) +
           round_to_cells(std::complex(offset[0], offset[1]) *
                          std::polar(part.scale, part.angle * std::numbers::pi / 180));
  };
  const Placement& first = at[link.first];
  const Placement& second = at[link.second];
  const Placement& reference = at[structure.links[0].second];
  const double right = reference.x - first.x;
  const double down = reference.y - first.y;
  const std::complex gap = joint(second, link.second_joint) - joint(first, link.first_joint) -
                           round_to_cells({link.gain[0] * right + link.gain[1] * down,
                                           link.gain[2] * right + link.gain[3] * down});
  std::vector<double> d{gap.real() - link.mean[0], gap.imag() - link.mean[1]};
  if (structure.rotates) d.push_back(std::remainder(second.angle - first.angle - link.mean[2], 360));
  if (structure.scales) d.push_back(std::log(second.scale / first.scale) - link.mean.back());
  return half_mahalanobis(d, link.covariance);
}

struct Enumeration {
  double min_energy = infinity;
  double z = 0;
  std::vector<std::vector<double>> weights;  // by part and cell
  std::vector<double> occluded;              // by part
};

Enumeration enumerate(const Problem& problem, const PartModel& model) {
  const Structure& structure = problem.structure;
  const Index count = std::ssize(structure.parts);
  const auto cells = static_cast<Label>(problem.maps.scores.size() / count);
  Enumeration all{.weights = std::vector(count, std::vector<double>(cells)),
                  .occluded = std::vector<double>(count)};
  std::vector<Label> labels(count);
  Configuration at(count);
  do {
    for (Index p = 0; p < count; ++p) at[p] = model.placement(labels[p]);
    double energy = 0;
    for (const Link& link : structure.links) energy += get_link_energy(problem, link, at);
    double weight = std::exp(-energy);
    std::vector<double> occluded_fraction(count);
    for (Index p = 0; p < count; ++p) {
      const double score = problem.maps.scores[p * cells + labels[p]];
      const double occluded_weight = std::exp(-structure.parts[p].occlusion_cost);
      energy += std::min(-score, structure.parts[p].occlusion_cost);
      weight *= std::exp(score) + occluded_weight;
      occluded_fraction[p] = occluded_weight > 0 ? occluded_weight / (std::exp(score) + occluded_weight) : 0;
    }
    all.min_energy = std::min(all.min_energy, energy);
    all.z += weight;
    for (Index p = 0; p < count; ++p) {
      all.weights[p][labels[p]] += weight;
      all.occluded[p] += weight * occluded_fraction[p];
    }
  } while (next_labeling(labels, std::vector(count, cells)));
  return all;
}

doctest::Approx approx(double value) { return doctest::Approx(value).epsilon(1e-9); }

}  // namespace

TEST_CASE("PartModel: MAP, marginals and occlusion probabilities equal enumeration") {
  for (const Kind& kind :
       {Kind{"tree", 4, {0, 0, 3, 3}}, Kind{"one part", 1, {0, 0, 2, 3}}, Kind{"tall", 2, {0, 0, 19, 3}},
        Kind{"rotation", 3, {0, 4, 2, 2}}, Kind{"scale", 3, {3, 0, 2, 3}}, Kind{"both", 2, {2, 5, 2, 3}},
        Kind{"one pose", 3, {1, 1, 3, 3}}, Kind{"2-fan", 4, {0, 0, 3, 3}, true}}) {
    for (int seed = 0; seed < 10; ++seed) {
      CAPTURE(kind.name);
      CAPTURE(seed);
      Random random(seed);
      const Problem problem = make_random_problem(kind, random);
      const PartModel model(problem.structure, problem.maps);
      const Enumeration all = enumerate(problem, model);
      const Result best = model.solve();
      CHECK(best.status == Status::exact);
      CHECK(best.energy == approx(all.min_energy));
      const Result sum_result = model.solve({.task = Task::marginals});
      REQUIRE(sum_result.status == Status::exact);
      CHECK(*sum_result.log_z == approx(std::log(all.z)));
      for (int p = 0; p < kind.parts; ++p) {
        CHECK(model.occlusion_probability(sum_result.marginals, p) == approx(all.occluded[p] / all.z));
        for (Index cell = 0; cell < std::ssize(all.weights[p]); ++cell)
          CHECK(sum_result.marginals[p][cell] == approx(all.weights[p][cell] / all.z));
      }
    }
  }
}

TEST_CASE("PartModel: samples follow the marginals") {
  for (const Kind& kind : {Kind{"rotation", 3, {0, 3, 2, 2}}, Kind{"wide", 2, {0, 0, 2, 40}},
                           Kind{"2-fan", 3, {0, 0, 2, 3}, true}}) {
    Random random(3);
    const Problem problem = make_random_problem(kind, random);
    const PartModel model(problem.structure, problem.maps);
    const Enumeration all = enumerate(problem, model);
    constexpr Index count = 4000;
    const Result sampled = model.solve({.task = Task::samples, .count = count});
    for (int p = 0; p < kind.parts; ++p) {
      std::vector<double> frequencies(all.weights[p].size());
      for (const Labeling& sample : sampled.labelings) frequencies[sample.labels[p]] += 1.0 / count;
      for (Index cell = 0; cell < std::ssize(frequencies); ++cell)
        CHECK(std::abs(frequencies[cell] - all.weights[p][cell] / all.z) < 0.03);
    }
  }
}

TEST_CASE("PartModel: a pruned 2-fan is approximate and approaches the exact energy from above") {
  for (int seed = 0; seed < 10; ++seed) {
    Random random(seed);
    const auto [structure, maps] = make_random_problem({"2-fan", 4, {0, 0, 4, 5}, true}, random);
    const Result exact = PartModel(structure, maps).solve();
    const double log_z = *PartModel(structure, maps).solve({.task = Task::log_z}).log_z;
    double energy = infinity;
    for (const Index pairs : {1, 7, 60, 250}) {
      const PartModel model(structure, maps, {.reference_pairs = pairs});
      const Result best = model.solve();
      CHECK(best.status == Status::approximate);
      CHECK(best.lower_bound <= exact.energy);
      CHECK(best.energy <= energy + 1e-9);
      energy = best.energy;
      CHECK(best.energy >= exact.energy - 1e-9);
      const Result sum_result = model.solve({.task = Task::log_z});
      CHECK(sum_result.log_z_lower <= log_z + 1e-9);
      CHECK(sum_result.log_z_upper >= log_z);
    }
    CHECK(energy == approx(exact.energy));
  }
}

TEST_CASE("PartModel: every factor's messages agree with its energy") {
  for (const Kind& kind : {Kind{"tall", 3, {0, 0, 11, 2}}, Kind{"both", 3, {2, 3, 2, 2}},
                           Kind{"2-fan", 3, {0, 0, 2, 2}, true}}) {
    for (int seed = 0; seed < 3; ++seed) {
      Random random(seed);
      const auto [structure, maps] = make_random_problem(kind, random);
      const Model model = PartModel(structure, maps).model();
      for (const Group& group : model.groups())
        testing::test_factor(*group.potential, model.label_counts((*group.scopes.list())[0]), {.trials = 6});
    }
  }
}

TEST_CASE("PartModel: every solver passes the conformance tests") {
  std::vector<testing::Family> families;
  for (const Kind& kind :
       {Kind{"parts in a tree", 3, {0, 0, 2, 3}}, Kind{"parts that rotate and scale", 2, {2, 3, 1, 3}},
        Kind{"2-fan", 3, {0, 0, 1, 2}, true}}) {
    families.push_back({kind.name, [kind](Random& random) {
                          const auto [structure, maps] = make_random_problem(kind, random);
                          return PartModel(structure, maps).model();
                        }});
  }
  testing::test_solvers(builtin_solvers(), families, 4);
}
