#include "factorloom/solvers/trws.hpp"

#include <algorithm>

#include "dual_ascent.hpp"
#include "factorloom/analysis/distance_form.hpp"
#include "factorloom/error.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/toolkit/fixed_work.hpp"
#include "factorloom/toolkit/operations.hpp"
#include "factorloom/toolkit/unary_rows.hpp"
#include "graph_backend.hpp"
#include "grid_backend.hpp"
#include "row_backend.hpp"
#include "row_kernel.hpp"

namespace factorloom {
namespace {

using Messages = TrwsOptions::Messages;

// Returns the median range of the finite unaries over a sample of sites.
double sample_unary_range(const Model& model) {
  std::vector<double> ranges;
  for (const auto& [block, energies] : model.unaries()) {
    std::vector<double> row(block.label_count());
    for (Index site = 0; site < block.size(); site += block.size() / 256 | 1) {
      energies.read(site * block.label_count(), row);
      const double minimum = std::ranges::min(row);
      double maximum = minimum;
      for (const double energy : row) maximum = energy < infinity ? std::max(maximum, energy) : maximum;
      if (maximum > minimum) ranges.push_back(maximum - minimum);
    }
  }
  if (ranges.empty()) return 0;
  std::ranges::sort(ranges);
  return ranges[ranges.size() / 2];
}

// Smaller models are fast with the general backend, which has the highest precision.
constexpr Index min_vectorized_variable_count = 1024;

bool has_dense_cells(const trws::CellGrid& grid) {
  return grid.cell_count() * trws::cell_lanes <= 4 * grid.block().size();
}

bool is_fixed_point_accurate(const Run& run, const CommonDistance& common, const trws::CellGrid& grid) {
  // A message is quantized to 65536 steps of the maximum cost of its edge. A step must be much smaller than
  // the cost between adjacent labels and than the unaries. The threshold is relaxed when memory is scarce.
  const bool is_large =
      trws::estimate_grid_bytes(grid, false) > std::min<double>(1 << 29, run.control().memory_budget());
  const double max_ratio = is_large ? 4096 : 64;
  return common.unit.truncation <= max_ratio &&
         common.max_cost() <= max_ratio * sample_unary_range(run.model());
}

Engine make_engine(std::function<std::unique_ptr<trws::Backend>(const Run&)> make_backend,
                   const TrwsOptions& options) {
  return [make_backend = std::move(make_backend), options,
          backend = std::shared_ptr<trws::Backend>()](const Run& run) mutable {
    if (!backend) backend = make_backend(run);
    return trws::run_dual_ascent(run, *backend, options);
  };
}

double estimate_pass_count(const TrwsOptions& options) {
  return 2 * static_cast<double>(std::min<Index>(options.iterations, 100));
}

Verdict plan_grid(const Run& run, const trws::CellGrid& grid, bool fixed_point, const TrwsOptions& options) {
  const trws::GridCost& cost = grid.cost();
  const double nanoseconds_per_row = cost.norm == Norm::quadratic ? 30 : fixed_point ? 3 : 5;
  return {
      .fit = Fit::approximate,
      .reason =
          fmt::format("a grid with a distance cost, with {} messages", fixed_point ? "16-bit" : "float"),
      .memory = 1.06 * trws::estimate_grid_bytes(grid, fixed_point) +
                UnaryRows::bytes(run.model(), run.query().evidence),
      .work = estimate_pass_count(options) * nanoseconds_per_row *
              static_cast<double>(grid.cell_count() * cost.labels * cost.axes),
      .engine = make_engine([=](const Run&) { return trws::make_grid_backend(grid, fixed_point); }, options),
      .reusable = true};
}

// Returns nothing if the truncation radius is so large that the distance transforms of the general backend
// are faster.
std::optional<Verdict> plan_rows(const Run& run, const CommonDistance& common, const TrwsOptions& options) {
  const trws::RowCost cost(common.unit, common.label_count);
  const bool is_automatic = options.messages == Messages::automatic;
  if (cost.steps.size() > 32 && options.messages != Messages::float32) return std::nullopt;
  const bool narrow = is_automatic
                          ? common.max_cost() <= 1e4 * sample_unary_range(run.model()) &&
                                trws::estimate_row_bytes(run, common, true) <= run.control().memory_budget()
                          : options.messages == Messages::float32;
  const auto factors = static_cast<double>(run.model().factor_count());
  const auto operations = static_cast<double>(cost.row_size * (4 + std::ssize(cost.steps)));
  const auto make_backend = [common, narrow](const Run& first) {
    return trws::make_row_backend(first.model(), common, narrow);
  };
  return Verdict{
      .fit = Fit::approximate,
      .reason = fmt::format("a graph with a distance cost, with {} messages", narrow ? "float" : "double"),
      .memory = trws::estimate_row_bytes(run, common, narrow),
      .work = estimate_pass_count(options) * factors * (5 + operations / (narrow ? 16 : 8)),
      .engine = keeping_time({.least = factors * static_cast<double>(50 + cost.row_size)},
                             make_engine(make_backend, options)),
      .reusable = true};
}

Verdict plan_graph(const Run& run, const TrwsOptions& options) {
  const Model& model = run.model();
  for (const Group& group : model.groups()) {
    if (ModelAnalysis(model).get_max_arity() <= 2) break;
    group.scopes.for_each_representative([&](Index factor, Scope scope) {
      if (scope.size() > 2)
        throw Refusal(model.describe(group, factor, scope) + " joins more than two variables");
    });
  }
  double dense_factor_count = 0;  // setup may tabulate these, to merge parallel ones
  for (const Group& group : model.groups())
    dense_factor_count += group.scopes.pairs() != nullptr ? group.scopes.represented_count() : 0;
  const MessageCost cost = message_cost(model, Semiring::min);
  const double memory = trws::estimate_graph_bytes(model, cost.values) + cost.scratch * thread_count();
  const auto make_backend = [memory](const Run& first) {
    constexpr double max_table_bytes = 1 << 29;
    return trws::make_graph_backend(
        first.model(), std::min(max_table_bytes, (first.control().memory_budget() - memory) / 2));
  };
  return {
      .fit = Fit::approximate,
      .reason = "a pairwise graph",
      .memory = memory,
      .work = estimate_pass_count(options) * (cost.work / 2 + 30 * static_cast<double>(model.factor_count())),
      .engine = keeping_time(
          {.least = 300 * dense_factor_count, .last = 200 * static_cast<double>(model.factor_count())},
          make_engine(make_backend, options)),
      .reusable = true};
}

}  // namespace

void TrwsOptions::read(OptionReader& reader) {
  reader.read("iterations", iterations,
              "the maximum number of iterations, each a forward and a backward pass",
              OptionRange::at_least(1));
  reader.read("tolerance", tolerance, "stop once ten iterations close less than this fraction of the gap",
              OptionRange::at_least(0));
  reader.read("relative_gap", relative_gap, "stop once the gap is below this fraction of the energy",
              OptionRange::at_least(0));
  reader.read("messages", messages, {"auto", "fixed16", "float32", "float64"}, "how messages are stored");
}

Trws::Trws(const TrwsOptions& options) : options_(validate_options(options)) {}

Verdict Trws::plan(const Run& run) const {
  if (run.query().task != Task::map) return Verdict::unsupported("it only finds MAP labelings");
  const Model& model = run.model();
  const Messages messages = options_.messages;
  if (messages != Messages::float64) {
    if (auto converted = plan_in_distance_form(*this, run)) return *std::move(converted);
  }
  const ModelAnalysis analysis(model);
  const bool is_narrow = messages == Messages::fixed16 || messages == Messages::float32;
  const std::optional<CommonDistance> common =
      is_narrow || model.variable_count() >= min_vectorized_variable_count ? analysis.get_common_distance()
                                                                           : std::nullopt;
  const auto view = common && messages != Messages::float64 ? analysis.get_grid() : std::nullopt;
  const auto grid = view ? trws::CellGrid::create(*view, *common) : std::nullopt;
  if (grid && is_narrow) return plan_grid(run, *grid, messages == Messages::fixed16, options_);
  if (grid && has_dense_cells(*grid))
    return plan_grid(run, *grid, is_fixed_point_accurate(run, *common, *grid), options_);
  if (messages == Messages::fixed16)
    return Verdict::unsupported("16-bit messages need a 2-D or 3-D grid with a distance cost along its axes");
  if (auto verdict = common ? plan_rows(run, *common, options_) : std::nullopt) return *std::move(verdict);
  if (is_narrow) return Verdict::unsupported("float messages need the same distance cost on every edge");
  return plan_graph(run, options_);
}

}  // namespace factorloom
