#include <algorithm>

#include "factorloom/factors/field_messages.hpp"

namespace factorloom {
namespace {

bool is_same_kernel(const FieldPairs::Kernel& a, const FieldPairs::Kernel& b) {
  if (a.index() != b.index()) return false;
  return std::holds_alternative<double>(a)
             ? std::get<double>(a) == std::get<double>(b)
             : &std::get<GaussianKernel>(a).settings() == &std::get<GaussianKernel>(b).settings();
}

Index get_radius(const FieldPairs::Kernel& kernel) {
  return std::holds_alternative<double>(kernel) ? FieldPairs::reach(std::get<double>(kernel)) : 0;
}

class TapCollector {
 public:
  explicit TapCollector(FieldGraph& graph)
      : graph_(graph),
        by_plane_(2 * graph.first_plane.back()),
        channel_at_(graph.first_plane.back() * graph.kernels.size(), -1) {}

  void add(const AllPairs& pairs, const FieldPairs& factor, Index kernel) {
    const auto find_block = [&](const Block& block) {
      return std::ranges::find(graph_.blocks, block.first, &Block::first) - graph_.blocks.begin();
    };
    const Index blocks[2] = {find_block(pairs.first), find_block(pairs.second)};
    for (const FieldPairs::Term& term : factor.terms()) {
      for (int side = 0; side < 2; ++side)
        add_direction(blocks, {&term, term_count_, side, kernel, blocks[1 - side]});
      ++term_count_;
    }
  }

  void finish() {
    graph_.taps.reserve(3 * term_count_);
    const auto append = [&](const std::vector<FieldGraph::Tap>& taps) {
      graph_.taps.insert(graph_.taps.end(), taps.begin(), taps.end());
      return std::ssize(graph_.taps);
    };
    for (std::size_t i = 0; i < by_plane_.size(); i += 2)
      graph_.plane_taps.push_back({std::ssize(graph_.taps), append(by_plane_[i]), append(by_plane_[i + 1])});
  }

 private:
  Index channel(Index block, Index plane, Index kernel) {
    Index& existing = channel_at_[(graph_.first_plane[block] + plane) * std::ssize(graph_.kernels) + kernel];
    if (existing < 0) {
      existing = graph_.block_channels[block].emplace_back(std::ssize(graph_.channels));
      graph_.channels.push_back({plane, kernel});
    }
    return existing;
  }

  void add_direction(const Index (&blocks)[2], FieldGraph::Tap tap) {
    const FieldPairs::Term& term = *tap.term;
    const Index block = blocks[tap.side];
    const int layers[2] = {term.first_layer, term.second_layer};
    const auto plane = [&](int side) {
      return layers[side] < 0 ? graph_.layers(blocks[side]) : layers[side];
    };
    const Index radius = get_radius(graph_.kernels[tap.kernel]);
    if (std::abs(term.dy) >= graph_.height + radius || std::abs(term.dx) >= graph_.width + radius) return;
    FieldGraph::Tap& added = by_plane_[2 * (graph_.first_plane[block] + plane(tap.side))].emplace_back(tap);
    added.channel = channel(tap.source, plane(1 - tap.side), tap.kernel);
    added.dy = tap.side == 0 ? term.dy : -term.dy;
    added.dx = tap.side == 0 ? term.dx : -term.dx;

    if (block != tap.source || std::max(std::abs(term.dy), std::abs(term.dx)) > radius) return;
    const double widths =
        radius > 0 ? std::hypot(term.dy, term.dx) / std::get<double>(graph_.kernels[tap.kernel]) : 0;
    tap.scale = -std::exp(-widths * widths / 2);
    for (int layer = 0; layer < graph_.layers(block); ++layer) {
      if (std::ranges::all_of(layers, [&](int selected) { return selected < 0 || selected == layer; }))
        by_plane_[2 * (graph_.first_plane[block] + layer) + 1].push_back(tap);
    }
  }

  FieldGraph& graph_;
  std::vector<std::vector<FieldGraph::Tap>> by_plane_;  // the taps with a channel, then the self terms
  std::vector<Index> channel_at_;                       // by plane and kernel
  Index term_count_ = 0;
};

// A blurred plane grows by the kernel radius, rounded up to tiles. Adjacent rows share their zero padding.
void lay_out_channels(FieldGraph& graph) {
  Index radius = 0;
  for (const FieldPairs::Kernel& kernel : graph.kernels) radius = std::max(radius, get_radius(kernel));
  for (FieldGraph::Channel& channel : graph.channels)
    channel.margin = get_radius(graph.kernels[channel.kernel]) + PlaneArea::tile_rows;
  Index column_margin = radius;
  for (const FieldGraph::Tap& tap : graph.taps) {
    if (tap.channel < 0) continue;
    column_margin = std::max(column_margin, std::abs(tap.dx));
    for (const Index c : {tap.channel, tap.kernel})
      graph.channels[c].margin = std::max(graph.channels[c].margin, std::abs(tap.dy) + 1);
  }
  const Index planes = std::ranges::max(graph.blocks, {}, &Block::size).shape[0] + 1;
  graph.channels.insert(graph.channels.end(), 2 * planes, {.margin = 2 * radius + PlaneArea::tile_rows});

  PlaneArea& area = graph.area;
  area.rows = round_up(graph.height, PlaneArea::tile_rows);
  area.out_pitch = area.columns = round_up(graph.width, PlaneArea::tile_columns);
  area.in_pitch = round_up(graph.width + radius + column_margin, PlaneArea::tile_columns);
  for (FieldGraph::Channel& channel : graph.channels) {
    channel.origin = graph.filtered_size + channel.margin * area.in_pitch;
    graph.filtered_size = channel.origin + (area.rows + channel.margin) * area.in_pitch;
  }
}

}  // namespace

FieldGraph::FieldGraph(std::vector<Block> all_blocks, std::span<const Group> groups)
    : blocks(std::move(all_blocks)),
      height(blocks[0].shape[1]),
      width(blocks[0].shape[2]),
      block_channels(blocks.size()),
      first_plane{0} {
  for (const Block& block : blocks) first_plane.push_back(first_plane.back() + block.shape[0] + 1);
  std::vector<Index> group_kernels;
  for (const Group& group : groups) {
    const FieldPairs::Kernel& kernel = as_field_pairs(group)->kernel();
    const auto existing =
        std::ranges::find_if(kernels, [&](const auto& other) { return is_same_kernel(other, kernel); });
    if (group_kernels.emplace_back(existing - kernels.begin()) < std::ssize(kernels)) continue;
    kernels.push_back(kernel);
    channels.push_back({.kernel = group_kernels.back()});
  }
  TapCollector collector(*this);
  for (std::size_t g = 0; g < groups.size(); ++g)
    collector.add(*groups[g].scopes.pairs(), *as_field_pairs(groups[g]), group_kernels[g]);
  collector.finish();
  lay_out_channels(*this);
}

}  // namespace factorloom
