#include "factorloom/factors/gaussian.hpp"

#include <numeric>

#include "factorloom/error.hpp"
#include "factorloom/kernels/gaussian_filter.hpp"
#include "factorloom/model.hpp"

namespace factorloom {
namespace {

// Splats an indicator of each site's label.
template <class T>
std::unique_ptr<FilterPass<T>> splat_labels(const GaussianFilter& filter, const Block& block,
                                            Labels labeling) {
  const Index width = block.label_count();
  auto pass = filter.start<T>({.channels = width, .include_self = false});
  filter.tiling(0).for_each_patch<T>(width, [&](const Patch<T>& patch) {
    patch.fill(0);
    for (Index r = 0; r < patch.rows; ++r) {
      const Label* labels = &labeling[block.first + patch.site(r)];
      for (Index i = 0; i < patch.columns; ++i) patch[r][i * width + labels[i]] = 1;
    }
    pass->splat(patch);
  });
  return pass;
}

template <class T>
double compute_energy_within(const GaussianPairs& factor, const AllPairs& pairs, Labels labeling) {
  const CompatibilityTransform<T> transform = factor.mixer<T>(pairs, 0);
  double doubled_energy =
      splat_labels<T>(factor.kernel().filter(), pairs.first, labeling)->blur(&transform, true);
  if (factor.compatibility().empty()) return doubled_energy / 2;
  const std::span<const float> self_weights = factor.kernel().self_weights();
  for (Index site = 0; site < std::ssize(self_weights); ++site) {
    const Label label = labeling[pairs.first.first + site];
    doubled_energy -= factor.weight() * self_weights[site] * factor.compatibility(label, label);
  }
  return doubled_energy / 2;
}

template <class T>
double compute_energy_between(const GaussianPairs& factor, const AllPairs& pairs, Labels labeling) {
  const GaussianFilter& filter = factor.kernel().filter();
  const auto pass = splat_labels<T>(filter, pairs.first, labeling);
  pass->blur(nullptr, false);
  const Label width = pairs.first.label_count();
  std::vector<double> sums(filter.tiling(1).strips());
  filter.tiling(1).for_each_patch<T>(width, [&](Patch<T>& patch) {
    patch.fill(0);
    pass->slice(patch);
    double sum = 0;
    for (Index r = 0; r < patch.rows; ++r) {
      const Label* labels = &labeling[pairs.second.first + patch.site(r)];
      for (Index i = 0; i < patch.columns; ++i) {
        for (Label a = 0; a < width; ++a) sum += patch[r][i * width + a] * factor.compatibility(a, labels[i]);
      }
    }
    sums[patch.strip] += sum;
  });
  return factor.weight() * std::accumulate(sums.begin(), sums.end(), 0.0);
}

template <class T>
double compute_filtered_energy(const GaussianPairs& factor, const AllPairs& pairs, Labels labeling) {
  return pairs.within_one_block() ? compute_energy_within<T>(factor, pairs, labeling)
                                  : compute_energy_between<T>(factor, pairs, labeling);
}

}  // namespace

GaussianPairs::GaussianPairs(GaussianKernel kernel, double weight, const Array& compatibility)
    : kernel_(std::move(kernel)), weight_(weight) {
  require(std::isfinite(weight), "a Gaussian factor's weight must be finite, not {}", weight);
  if (compatibility.empty()) return;
  const Shape& shape = compatibility.shape();
  require(shape.rank() == 2, "compatibility has the shape {}; expected a matrix", shape.text());
  std::vector<double> values(shape.size());
  compatibility.read(0, values);
  for (const double value : values)
    require(std::isfinite(value), "compatibility must be finite, but contains {}", value);
  if (!kernel_.joins_two_blocks()) {
    require(shape[0] == shape[1], "within one block a compatibility must be square, not {}", shape.text());
    for (Index a = 0; a < shape[0]; ++a) {
      for (Index b = 0; b < a; ++b) {
        require(values[a * shape[0] + b] == values[b * shape[0] + a],
                "within one block a compatibility must be symmetric, but entries ({0}, {1}) and ({1}, {0}) "
                "differ",
                a, b);
      }
    }
  }
  compatibility_ = Array(std::move(values), shape);
}

template <class T>
CompatibilityTransform<T> GaussianPairs::mixer(const AllPairs& pairs, int from) const {
  const Label inputs = (from == 0 ? pairs.first : pairs.second).label_count();
  const Label outputs = (from == 0 ? pairs.second : pairs.first).label_count();
  if (compatibility_.empty() && inputs == outputs) return {inputs, 0.0, weight_};
  std::vector<double> matrix;
  for (Label in = 0; in < inputs; ++in) {
    for (Label out = 0; out < outputs; ++out) {
      matrix.push_back(weight_ * (from == 0 ? compatibility(in, out) : compatibility(out, in)));
    }
  }
  return {inputs, outputs, matrix};
}

template CompatibilityTransform<float> GaussianPairs::mixer(const AllPairs&, int) const;
template CompatibilityTransform<double> GaussianPairs::mixer(const AllPairs&, int) const;

double GaussianPairs::energy(Index factor, Labels labels) const {
  const double cost = weight_ * compatibility(labels[0], labels[1]);
  const Index second_size = kernel_.shape(1).size();
  return cost == 0 ? 0 : cost * kernel_(factor / second_size, factor % second_size);
}

void GaussianPairs::validate(const Model& model, const Scopes& scopes) const {
  if (const AllPairs* pairs = scopes.pairs()) {
    require(pairs->within_one_block() != kernel_.joins_two_blocks(), "this kernel was made for {}",
            kernel_.joins_two_blocks() ? "two blocks, not one" : "one block, not two");
    for (int side = 0; side < 2; ++side) {
      const Shape& shape = (side == 0 ? pairs->first : pairs->second).shape;
      require(shape == kernel_.shape(side), "this kernel was made for a block of shape {}, not {}",
              kernel_.shape(side).text(), shape.text());
    }
  } else {
    const ScopeList* selection = scopes.list();
    require(selection != nullptr && std::ssize(selection->numbers) == selection->size() &&
                scopes.factor_index_bound() <= kernel_.shape(0).size() * kernel_.shape(1).size(),
            "Gaussian factors need the scopes all_pairs(...)");
  }
  scopes.for_each_representative([&](Index, Scope scope) {
    require(scope.size() == 2, "a Gaussian factor joins two variables, not {}", scope.size());
    const Shape expected{model.label_count(scope[0]), model.label_count(scope[1])};
    if (!compatibility_.empty() && compatibility_.shape() != expected) {
      fail("compatibility has the shape {1}; expected the shape {0} of the label counts", expected.text(),
           compatibility_.shape().text());
    }
  });
}

double GaussianPairs::total_energy(const Group& group, Labels labeling) const {
  if (as_gaussian_pairs(group) == nullptr) return Potential::total_energy(group, labeling);
  if (group.scopes.size() == 0) return 0;
  const bool precise = kernel_.filtering() == Filtering::exact || !fits_float();
  return precise ? compute_filtered_energy<double>(*this, *group.scopes.pairs(), labeling)
                 : compute_filtered_energy<float>(*this, *group.scopes.pairs(), labeling);
}

bool GaussianPairs::fits_float() const {
  const ValueSummary range = compatibility_.range();
  const double size =
      std::abs(weight_) * (compatibility_.empty() ? 1 : std::max(-range.lowest, range.highest));
  return size == 0 || (size > 1e-18 && size < 1e18);
}

const GaussianPairs* as_gaussian_pairs(const Group& group) {
  return group.scopes.pairs() != nullptr && group.weights.empty() ? group.potential->as<GaussianPairs>()
                                                                  : nullptr;
}

}  // namespace factorloom
