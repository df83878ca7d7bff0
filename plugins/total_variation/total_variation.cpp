// With convex unaries and a linear cost between neighbors, the set of sites at or above a threshold is the
// optimum of a binary model (Hochbaum, JACM 2001). All labels are therefore found by one simultaneous
// bisection, from the most significant bit down.
#include "factorloom/solvers/total_variation.hpp"

#include <algorithm>
#include <bit>
#include <ranges>

#include "factorloom/error.hpp"
#include "factorloom/factors/distance.hpp"
#include "factorloom/solvers/graph_cut.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom {
namespace {

struct GridGroups {
  const Group* edges = nullptr;
  const Group* errors = nullptr;  // may be null
};

// Throws `Refusal` if the model has any other factor with variables.
GridGroups find_grid_groups(const Model& model) {
  GridGroups groups;
  for (const Group& group : model.groups()) {
    const auto* cost = group.potential->as<DistanceCost>();
    const Stencil* stencil = group.scopes.stencil();
    if (groups.errors == nullptr && group.potential->as<SquaredError>() != nullptr && group.min_weight >= 0) {
      groups.errors = &group;
    } else if (groups.edges == nullptr && cost != nullptr && stencil != nullptr &&
               stencil->block.size() == model.variable_count() && cost->norm == Norm::linear &&
               cost->truncation >= stencil->block.label_count() - 1 && cost->weight >= 0 &&
               group.min_weight >= 0) {
      groups.edges = &group;
    } else if (group.scopes.total_arity() > 0) {
      throw Refusal(fmt::format(
          "it takes one grid of nonnegative untruncated linear costs, and there are {} factors outside that",
          group.potential->name()));
    }
  }
  if (groups.edges == nullptr) throw Refusal("the model has no grid of linear costs");
  return groups;
}

// The allowed labels must be consecutive, with nondecreasing differences up to rounding.
bool is_convex(std::span<const double> energies) {
  while (!energies.empty() && energies.front() == infinity) energies = energies.subspan(1);
  while (!energies.empty() && energies.back() == infinity) energies = energies.first(energies.size() - 1);
  for (std::size_t l = 1; l + 1 < energies.size(); ++l) {
    const double rounding = 0x1p-50 * (std::abs(energies[l - 1]) + std::abs(energies[l + 1]));
    if (energies[l] == infinity || energies[l] - energies[l - 1] > energies[l + 1] - energies[l] + rounding)
      return false;
  }
  return true;
}

void require_convex_unaries(const Model& model) {
  for (const auto& [block, energies] : model.unaries()) {
    std::vector<double> row(block.label_count());
    for (Index site = 0; row.size() > 2 && site < block.size(); ++site) {
      if (site % 1024 == 0) check_planning_deadline();
      energies.read(site * block.label_count(), row);
      if (!is_convex(row))
        throw Refusal(fmt::format("the unaries of variable {} are not convex", model.name(block[site])));
    }
  }
}

// Returns whether squared error i is the only term on variable i alone, so that no table is needed.
bool has_only_squared_errors(const Run& run, const Group* errors) {
  return errors != nullptr && run.model().unaries().empty() && run.query().evidence.empty() &&
         errors->scopes.list()->numbers.empty() &&
         std::ranges::equal(errors->scopes.list()->variables,
                            std::views::iota(0, run.model().variable_count()));
}

// Returns the data of `buffer`, after replacing it with zeros if it is null or a model still refers to it.
template <class T>
T* get_unshared(std::shared_ptr<Buffer<T>>& buffer, Index size) {
  if (buffer.use_count() != 1) buffer = std::make_shared<Buffer<T>>(size, 0);
  return buffer->data();
}

class Bisection {
 public:
  explicit Bisection(const Run& run)
      : run_(run),
        groups_(find_grid_groups(run.model())),
        block_(groups_.edges->scopes.stencil()->block),
        labels_(block_.size()) {
    if (has_only_squared_errors(run, groups_.errors)) {
      targets_ = groups_.errors->potential->as<SquaredError>()->targets();
    } else {
      unaries_ = block_unaries(run.model(), block_, run.query().evidence);
    }
  }

  Result solve(const TotalVariation::BinarySolver& solve_binary) {
    Result result{.status = Status::exact};
    auto bit = static_cast<Label>(std::bit_ceil<unsigned>(block_.label_count()) / 2);
    for (; bit > 0; bit /= 2) {
      if (const auto stop = run_.interrupted()) {
        result.stopped_by = *stop;
        break;
      }
      const Model binary = build_binary_model(bit);
      const Result cut =
          solve_binary ? solve_binary(binary, {}) : GraphCut().solve(binary, {}, run_.nested());
      if (cut.status == Status::infeasible) return {.status = Status::infeasible};
      if (solve_binary) result.solver = cut.solver;
      result.stopped_by = std::max(result.stopped_by, cut.stopped_by);
      if (!cut.has_answer() || cut.stopped_by >= Stop::time) break;
      result.status = std::max(result.status, cut.status);
      for (Index site = 0; site < block_.size(); ++site) labels_[site] += bit * cut.labels[site];
    }
    // After an interruption, the unaries alone decide the remaining bits.
    for (Index site = 0; bit > 0 && site < block_.size(); ++site) labels_[site] = minimize_unary(site, bit);
    if (bit > 0) result.status = Status::approximate;
    result.labels = std::move(labels_);
    return result;
  }

 private:
  // Returns unary(label) - unary(label - 1). It is -infinity below the allowed labels and +infinity above.
  double get_increment(Index site, Label label) const {
    if (label >= block_.label_count()) return infinity;
    if (!targets_.empty()) return 2 * groups_.errors->weight(site) * (label - 0.5 - targets_[site]);
    const Index first = site * block_.label_count();
    if (unaries_[first + label] < infinity) return unaries_[first + label] - unaries_[first + label - 1];
    for (Label below = label - 1; below >= 0; --below) {
      if (unaries_[first + below] < infinity) return infinity;
    }
    return -infinity;
  }

  // Returns the label of minimum unary among those that differ from the current one only in `bit` and below.
  Label minimize_unary(Index site, Label bit) const {
    Label label = labels_[site];
    if (!targets_.empty()) {
      const double max_label = std::min<double>(label + (2.0 * bit - 1), block_.label_count() - 1);
      return static_cast<Label>(std::clamp<double>(targets_[site] + 0.5, label, max_label));
    }
    for (; bit > 0; bit /= 2) label += get_increment(site, label + bit) < 0 ? bit : 0;
    return label;
  }

  // `labels_` holds the bits above `bit`. Label 1 of the binary model sets the bit.
  Model build_binary_model(Label bit) {
    const Group& edges = *groups_.edges;
    const double slope = edges.potential->as<DistanceCost>()->weight;
    const Index site_count = block_.size();
    const Label* labels = labels_.data();
    double* costs = get_unshared(binary_unaries_, 2 * site_count);
    for (Index site = 0; site < site_count; ++site) {
      const double increment = get_increment(site, labels[site] + bit);
      costs[2 * site] = increment == -infinity ? infinity : 0;
      costs[2 * site + 1] = increment == -infinity ? 0 : increment;
    }
    // The order of neighbors whose higher bits differ is fixed, so their edge reduces to two unaries.
    const auto split_edges = [&]<class Weight>(std::shared_ptr<Buffer<Weight>>& buffer) {
      Weight* weights = get_unshared(buffer, edges.scopes.factor_index_bound());
      std::vector<double> edge_increments;
      edges.scopes.stencil()->for_each_row([&](Index step, Index first, Index length, Index distance) {
        const std::span row(weights + step * site_count + first, length);
        edges.weights.empty() ? void(std::ranges::fill(row, 1))
                              : edges.weights.read(step * site_count + first, row);
        edge_increments.resize(length);
        for (Index i = 0; i < length; ++i) {
          const int order = std::clamp(labels[first + i] - labels[first + i + distance], -1, 1);
          edge_increments[i] = order * slope * row[i];
          row[i] *= static_cast<Weight>(1 - order * order);
        }
        for (Index i = 0; i < length; ++i) costs[2 * (first + i + distance) + 1] -= edge_increments[i];
        for (Index i = 0; i < length; ++i) costs[2 * (first + i) + 1] += edge_increments[i];
      });
      return Array::adopt(buffer);
    };
    const Array weights = edges.weights.empty() || edges.weights.is_float() ? split_edges(float_weights_)
                                                                            : split_edges(double_weights_);
    Model model;
    const Block sites = model.add_block(block_.shape, 2);
    model.set_unaries(sites, Array::adopt(binary_unaries_));
    model.add(Stencil{sites, edges.scopes.stencil()->steps}, potts(slope), weights);
    return model;
  }

  const Run& run_;
  GridGroups groups_;
  const Block& block_;
  std::vector<Label> labels_;
  std::span<const float> targets_;  // empty if `unaries_` is used instead
  Array unaries_;
  std::shared_ptr<Buffer<double>> binary_unaries_;
  std::shared_ptr<Buffer<float>> float_weights_;
  std::shared_ptr<Buffer<double>> double_weights_;
};

}  // namespace

SquaredError::SquaredError(std::vector<float> targets) : targets_(std::move(targets)) {
  const ValueSummary range = summarize_values(targets_);
  require(!range.has_nan && range.lowest > -infinity && range.highest < infinity,
          "SquaredError: a target is NaN or infinite; expected finite numbers");
}

double SquaredError::total_energy(const Group& group, Labels labeling) const {
  double total = 0;
  group.scopes.for_each([&](Index factor, Scope scope) {
    total += group.weight(factor) * energy(factor, labeling.subspan(scope[0], 1));
  });
  return total;
}

void SquaredError::validate(const Model& /*model*/, const Scopes& scopes) const {
  require(scopes.list() != nullptr && scopes.list()->ends.empty() && scopes.list()->arity == 1,
          "SquaredError: expected the scopes listed(1, variables)");
  require(scopes.factor_index_bound() <= std::ssize(targets_),
          "SquaredError: {} targets; expected {}, one per factor", targets_.size(),
          scopes.factor_index_bound());
}

Verdict TotalVariation::plan(const Run& run) const {
  if (run.query().task != Task::map) return Verdict::unsupported("it computes only MAP");
  const Model& model = run.model();
  const GridGroups groups = find_grid_groups(model);
  require_convex_unaries(model);
  const double site_count = model.variable_count();
  const auto step_count = static_cast<double>(groups.edges->scopes.stencil()->steps.size());
  const bool borrows_unaries = groups.errors == nullptr && run.query().evidence.empty() &&
                               model.unaries().size() == 1 &&
                               model.unaries()[0].block.size() == model.variable_count();
  const double tabulated_count = borrows_unaries || has_only_squared_errors(run, groups.errors)
                                     ? 0
                                     : static_cast<double>(model.total_label_count());
  const int cut_count = std::bit_width<unsigned>(model.common_label_count() - 1);
  return {.fit = Fit::exact,
          .reason = "convex unaries and linear costs are solved by one minimum cut per bit of the labels",
          .memory = (72 + 24 * step_count) * site_count + 8 * tabulated_count,
          .work = (20 + 60 * step_count) * site_count * cut_count + 4 * tabulated_count,
          .engine = [solve_binary = solve_binary_](const Run& current) {
            return Bisection(current).solve(solve_binary);
          }};
}

}  // namespace factorloom
