#include "structure.hpp"

#include <algorithm>
#include <map>

#include "factorloom/error.hpp"
#include "factorloom/graph/coloring.hpp"

namespace factorloom::mean_field {
namespace {

using Schedule = MeanFieldOptions::Schedule;
using Ranks = std::vector<std::int32_t>;

// Calls `visit(first, end, region)` on ranges of variables that cover the model: the regions and, with
// `region` = -1, the ranges between them.
template <class Visit>
void for_each_variable_range(const Structure& structure, const Visit& visit) {
  Variable next = 0;
  for (Index r = 0; r < structure.regions.size(); ++r) {
    const Block& block = structure.regions.blocks[r];
    visit(next, block.first, Index{-1});
    next = static_cast<Variable>(block.first + block.size());
    visit(block.first, next, r);
  }
  visit(next, structure.layout.variable_count(), Index{-1});
}

// Ranks are stage indices with gaps. This function and the next compute the ranks of the regions and, if
// there is a graph, of the variables.
void rank_by_color(const Model& model, Structure& structure, Ranks& region_ranks) {
  std::vector<std::int32_t> incident;
  GreedyColoring region_coloring(std::ssize(model.groups()));
  for (Index r = 0; r < std::ssize(region_ranks); ++r) {
    incident.clear();
    for (const KernelArc& arc : structure.regions.between[r])
      incident.push_back(static_cast<std::int32_t>(arc.group));
    region_ranks[r] = region_coloring.assign_color(incident);
  }
  if (!structure.graph) return;
  const FactorGraph& graph = *structure.graph;
  GreedyColoring variable_coloring(graph.factor_count());
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    if (v % 256 == 255) check_planning_deadline();
    incident.clear();
    for (const auto edge : graph.edges_of(v)) incident.push_back(graph.factor_of(edge));
    structure.variable_stages[v] = variable_coloring.assign_color(incident);
  }
  const std::int32_t colors = std::ranges::max(structure.variable_stages) + 1;
  for_each_variable_range(structure, [&](Variable first, Variable end, Index r) {
    for (Variable v = first; r >= 0 && v < end; ++v) structure.variable_stages[v] += colors * region_ranks[r];
  });
}

// A block is one stage after its last earlier neighbor. That gives the same result as updating one block at a
// time, while independent blocks run in parallel.
void rank_in_order(const Model& model, Structure& structure, Ranks& region_ranks) {
  Ranks next_free(structure.graph ? structure.graph->factor_count() : 0);
  const auto assign_rank = [&](Variable first, Variable end, std::int32_t rank) {
    if (!structure.graph) return rank;
    const FactorGraph& graph = *structure.graph;
    for (Variable v = first; v < end; ++v) {
      for (const auto edge : graph.edges_of(v)) rank = std::max(rank, next_free[graph.factor_of(edge)]);
    }
    for (Variable v = first; v < end; ++v) {
      structure.variable_stages[v] = rank;
      for (const auto edge : graph.edges_of(v)) next_free[graph.factor_of(edge)] = rank + 1;
    }
    return rank;
  };
  auto block = model.blocks().begin();
  for_each_variable_range(structure, [&](Variable first, Variable end, Index r) {
    if (r >= 0) {
      for (const KernelArc& arc : structure.regions.between[r]) {
        if (arc.source < r) region_ranks[r] = std::max(region_ranks[r], region_ranks[arc.source] + 1);
      }
      region_ranks[r] = assign_rank(first, end, region_ranks[r]);
      return;
    }
    while (first < end) {
      while (block != model.blocks().end() && block->first + block->size() <= first) ++block;
      const bool inside = block != model.blocks().end() && block->contains(first);
      const auto stop =
          static_cast<Variable>(inside ? std::min<Index>(end, block->first + block->size()) : first + 1);
      assign_rank(std::exchange(first, stop), stop, 0);
    }
  });
}

}  // namespace

bool is_sparse(const Group& group) {
  if (as_gaussian_pairs(group) != nullptr || group.scopes.size() == 0) return false;
  const ScopeList* list = group.scopes.list();
  return list == nullptr || !list->ends.empty() || list->arity >= 2;
}

Regions::Regions(const Model& model) {
  std::map<Variable, Block> sorted;
  const auto add_block = [&](const Block& block) {
    const auto after = sorted.upper_bound(block.first);
    if (after != sorted.begin() && std::prev(after)->second.contains(block.first)) {
      return std::prev(after)->second.first == block.first && std::prev(after)->second.shape == block.shape;
    }
    if (after != sorted.end() && block.contains(after->first)) return false;
    return sorted.emplace(block.first, block).second;
  };
  for (const Group& group : model.groups()) {
    if (as_gaussian_pairs(group) == nullptr) continue;
    if (!add_block(group.scopes.pairs()->first) || !add_block(group.scopes.pairs()->second)) {
      throw Refusal("blocks with Gaussian factors overlap without being the same");
    }
  }
  // A region is swept once for each of its colors, and only stencils guarantee few colors.
  const auto is_irregular = [](const Group& group) {
    return is_sparse(group) && group.scopes.stencil() == nullptr;
  };
  if (std::ranges::none_of(model.groups(), is_irregular)) {
    for (const Group& group : model.groups()) {
      if (is_sparse(group)) add_block(group.scopes.stencil()->block);
    }
  }

  for (const auto& [first, block] : sorted) blocks.push_back(block);
  const auto find_region = [&](const Block& block) {
    return std::ranges::lower_bound(blocks, block.first, {}, &Block::first) - blocks.begin();
  };
  const auto build_graph = [&](bool is_within) {
    return CsrGraph<KernelArc>(size(), [&](const auto& add) {
      for (Index g = 0; g < std::ssize(model.groups()); ++g) {
        const GaussianPairs* factor = as_gaussian_pairs(model.groups()[g]);
        if (factor == nullptr) continue;
        const AllPairs* pairs = model.groups()[g].scopes.pairs();
        const Index first = find_region(pairs->first);
        const Index second = find_region(pairs->second);
        if ((first == second) != is_within) continue;
        add(second, KernelArc{factor, pairs, g, 0, first});
        if (!is_within) add(first, KernelArc{factor, pairs, g, 1, second});
      }
    });
  };
  within = build_graph(true);
  between = build_graph(false);
}

Structure::Structure(const Model& model, Schedule requested)
    : schedule(requested), layout(model), regions(model), is_split(regions.size()) {
  if (model.variable_count() > 0 && std::ranges::any_of(model.groups(), is_sparse)) {
    graph.emplace(model, 0, is_sparse);
    variable_stages.resize(model.variable_count());
  }
  Ranks region_ranks(regions.size());
  if (schedule == Schedule::convergent) rank_by_color(model, *this, region_ranks);
  if (schedule == Schedule::blocks) rank_in_order(model, *this, region_ranks);

  const auto stage_at = [&](Index rank) -> Stage& {
    if (rank >= std::ssize(stages)) stages.resize(rank + 1);
    return stages[rank];
  };
  for_each_variable_range(*this, [&](Variable first, Variable end, Index r) {
    if (r >= 0 && !graph) return stage_at(region_ranks[r]).regions.push_back(r);
    for (Variable v = first; v < end; ++v) {
      Stage& stage = stage_at(graph ? variable_stages[v] : 0);
      if (graph && !graph->edges_of(v).empty()) stage.connected.push_back(v);
      if (r < 0) {
        stage.scalar_variables.push_back(v);
      } else if (stage.regions.empty() || stage.regions.back() != r) {
        stage.regions.push_back(r);
        is_split[r] = v != first;
      }
    }
  });
}

bool Structure::is_purely_dense() const {
  return !graph &&
         std::ranges::all_of(stages, [](const Stage& stage) { return stage.scalar_variables.empty(); }) &&
         regions.between.arc_count() == 0;
}

}  // namespace factorloom::mean_field
