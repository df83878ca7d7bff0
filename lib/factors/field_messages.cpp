#include "factorloom/factors/field_messages.hpp"

#include <algorithm>

namespace factorloom {

template <class T>
FieldMessages<T>::FieldMessages(const FieldGraph& graph)
    : graph_(graph),
      filters_(graph.kernels.size()),
      ones_(graph.plane_size(), 0),
      sent_(graph.size(), 0),
      filtered_(graph.filtered_size, 0) {
  for (Index y = 0; y < graph.height; ++y) std::fill_n(&ones_[y * graph.area.columns], graph.width, 1);
  for (Index k = 0; k < std::ssize(filters_); ++k) {
    Filter& state = filters_[k];
    if (const double* width = std::get_if<double>(&graph.kernels[k])) {
      for (Index radius = FieldPairs::reach(*width), x = -radius; x <= radius; ++x)
        state.profile.push_back(static_cast<T>(std::exp(-std::pow(x / *width, 2) / 2)));
      blur(std::span(&k, 1), 0, ones_.data());
      continue;
    }
    const auto& kernel = std::get<GaussianKernel>(graph.kernels[k]);
    state.pass = kernel.filter().template start<T>({});
    filter(k, ones_.data());
    const std::span<const float> self_weights = kernel.self_weights();
    state.diagonal = Buffer<T>(graph.plane_size(), 0);
    for (Index y = 0, site = 0; y < graph.height; ++y) {
      for (Index x = 0; x < graph.width; ++x, ++site)
        state.diagonal[y * graph.area.columns + x] =
            static_cast<T>(self_weights.empty() ? kernel(site, site) : self_weights[site]);
    }
  }
}

template <class T>
void FieldMessages<T>::for_each_task(Index count, const std::function<void(Index)>& task) const {
  const ThreadLimit threads(graph_.plane_size() < 8192 ? 1 : 0);
  parallel_tasks(count, task);
}

template <class T>
const std::vector<PlaneTerm<T>>& FieldMessages<T>::terms(Weights weights) {
  std::vector<PlaneTerm<T>>& plane_terms = terms_[static_cast<int>(weights)];
  for (Index block = 0, t = std::ssize(plane_terms); t < std::ssize(graph_.taps); ++t) {
    while (t >= graph_.plane_taps[graph_.first_plane[block + 1] - 1].end) ++block;
    const FieldGraph::Tap& tap = graph_.taps[t];
    const auto& table = tap.term->table;
    const double by_kind[] = {tap.term->coupling(), table[2 - tap.side] - table[0], table[0] / 2,
                              tap.source == block ? std::abs(tap.term->coupling()) : 0};
    const bool of_ones = weights != Weights::coupling;
    const double weight =
        by_kind[static_cast<int>(weights)] * tap.scale * (of_ones ? graph_.count_source_layers(tap) : 1);
    const T* source = filtered(of_ones || tap.channel < 0 ? tap.kernel : tap.channel);
    plane_terms.push_back({source + tap.dy * graph_.area.in_pitch + tap.dx, static_cast<T>(weight)});
  }
  return plane_terms;
}

template <class T>
void FieldMessages<T>::add_layers(Index block, T* values) const {
  std::vector<PlaneTerm<T>> layers;
  T* plane = values + graph_.offset(block);
  for (Index l = 0; l < graph_.layers(block); ++l, plane += graph_.plane_size()) layers.push_back({plane, 1});
  PlaneArea packed = graph_.area;
  packed.in_pitch = packed.out_pitch;
  kernels_.sum(layers, packed, nullptr, plane);
}

template <class T>
void FieldMessages<T>::broadcast_to_layers(Index block, T* out) const {
  const Index last = graph_.first_plane[block + 1] - 1;
  if (graph_.plane_taps[last].begin == graph_.plane_taps[last].end) return;
  for (Index plane = graph_.first_plane[block]; plane < last; ++plane) {
    get_label_row_kernels<T>().add(out + last * graph_.plane_size(), 1, out + plane * graph_.plane_size(),
                                   graph_.plane_size());
  }
}

// Consecutive taps with the same diagonal are merged. `products` is updated unless `values` is null.
template <class T>
void FieldMessages<T>::subtract_self_terms(Index plane, Weights weights, T* out, const T* values,
                                           double* products) const {
  const Index size = graph_.plane_size();
  const T* sent = weights == Weights::coupling ? &sent_[plane * size] : ones_.data();
  const auto get_diagonal = [&](Index t) { return filters_[graph_.taps[t].kernel].diagonal.data(); };
  for (Index t = graph_.plane_taps[plane].self_begin, end = graph_.plane_taps[plane].end; t < end;) {
    const Index first = t;
    T weight = 0;
    for (; t < end && get_diagonal(t) == get_diagonal(first); ++t)
      weight += terms_[static_cast<int>(weights)][t].weight;
    const double product =
        kernels_.add_product(get_diagonal(first) != nullptr ? get_diagonal(first) : ones_.data(), sent,
                             weight, values != nullptr ? values : sent, out, size);
    for (Index u = first; values != nullptr && u < t; ++u) products[u] += product;
  }
}

// Computes those `channels` that blur the plane `plane_index` with a position kernel.
template <class T>
void FieldMessages<T>::blur(std::span<const Index> channels, Index plane_index, const T* plane) {
  const Index pitch = graph_.area.in_pitch;
  const Index scratch_channel = std::ssize(graph_.channels) - 2 * plane_index - 2;
  T* with_margins = nullptr;
  for (const Index c : channels) {
    const std::vector<T>& profile = filters_[graph_.channels[c].kernel].profile;
    if (graph_.channels[c].plane != plane_index || profile.empty()) continue;
    if (with_margins == nullptr) {
      with_margins = filtered(scratch_channel);
      kernels_.sum(std::array{PlaneTerm<T>{plane, 1}},
                   {graph_.area.rows, graph_.area.columns, graph_.area.columns, pitch}, nullptr,
                   with_margins);
    }
    const Index radius = std::ssize(profile) / 2;
    T* const across = filtered(scratch_channel + 1) - radius;
    std::fill(across - pitch, across, 0);  // a wider kernel may have written here
    PlaneArea area{graph_.area.rows, round_up(graph_.width + 2 * radius, PlaneArea::tile_columns), pitch,
                   pitch};
    std::vector<PlaneTerm<T>> shifts(profile.size());
    for (Index k = 0; k <= 2 * radius; ++k) shifts[k] = {with_margins + k - 2 * radius, profile[k]};
    kernels_.sum(shifts, area, nullptr, across);
    area.rows = round_up(graph_.height + 2 * radius, PlaneArea::tile_rows);
    for (Index k = 0; k <= 2 * radius; ++k) shifts[k].in = across + (k - 2 * radius) * pitch;
    kernels_.sum(shifts, area, nullptr, filtered(c) - radius * pitch - radius);
  }
}

template <class T>
void FieldMessages<T>::filter(Index channel, const T* plane) {
  const Index kernel = graph_.channels[channel].kernel;
  FilterPass<T>& pass = *filters_[kernel].pass;
  const PlaneArea& area = graph_.area;
  T* const out = filtered(channel);
  const Tiling& tiling = std::get<GaussianKernel>(graph_.kernels[kernel]).filter().tiling(0);
  tiling.for_each_patch<T>(1, [&](const Patch<T>& patch) {
    for (Index r = 0; r < patch.rows; ++r)
      std::copy_n(plane + (patch.row + r) * area.columns + patch.column, patch.columns, patch[r]);
    pass.splat(patch);
  });
  pass.blur(nullptr, false);
  tiling.for_each_patch<T>(1, [&](Patch<T>& patch) {
    patch.fill(0);
    pass.slice(patch);
    for (Index r = 0; r < patch.rows; ++r)
      std::copy_n(patch[r], patch.columns, out + (patch.row + r) * area.in_pitch + patch.column);
  });
}

template <class T>
void FieldMessages<T>::send(Index block, T* values) {
  add_layers(block, values);
  const auto at = [&](Index p) { return graph_.offset(block) + p * graph_.plane_size(); };
  for_each_task(graph_.layers(block) + 1, [&](Index p) {
    const FieldGraph::TapRange& range = graph_.plane_taps[graph_.first_plane[block] + p];
    if (range.self_begin < range.end) std::copy_n(values + at(p), graph_.plane_size(), &sent_[at(p)]);
    blur(graph_.block_channels[block], p, values + at(p));
  });
  for (const Index c : graph_.block_channels[block]) {
    if (filters_[graph_.channels[c].kernel].pass) filter(c, values + at(graph_.channels[c].plane));
  }
}

template <class T>
void FieldMessages<T>::clear(Index block) {
  const Index pitch = graph_.area.in_pitch;
  std::fill(sent_.data() + graph_.offset(block), sent_.data() + graph_.offset(block + 1), 0);
  for (const Index c : graph_.block_channels[block]) {
    const Index rows = std::ssize(filters_[graph_.channels[c].kernel].profile) / 2 + 1;
    std::fill_n(filtered(c) - rows * pitch, (graph_.height + 2 * rows) * pitch, 0);
  }
}

template <class T>
void FieldMessages<T>::receive(Index block, Weights weights, const T* base, T* out) {
  const std::span plane_terms(terms(weights));
  for_each_task(graph_.layers(block) + 1, [&](Index p) {
    const Index plane = graph_.first_plane[block] + p;
    const auto [begin, self_begin, end] = graph_.plane_taps[plane];
    const Index at = plane * graph_.plane_size();
    kernels_.sum(plane_terms.subspan(begin, self_begin - begin), graph_.area,
                 base != nullptr && p < graph_.layers(block) ? base + at : nullptr, out + at);
    subtract_self_terms(plane, weights, out + at, nullptr, nullptr);
  });
  broadcast_to_layers(block, out);
}

template <class T>
void FieldMessages<T>::receive_and_correlate(Index block, Weights weights, T* values, T* out,
                                             std::span<double> products) {
  add_layers(block, values);
  const std::span plane_terms(terms(weights));
  for_each_task(graph_.layers(block) + 1, [&](Index p) {
    const Index plane = graph_.first_plane[block] + p;
    const auto [begin, self_begin, end] = graph_.plane_taps[plane];
    const Index at = plane * graph_.plane_size();
    kernels_.sum_and_correlate(plane_terms.subspan(begin, self_begin - begin), graph_.area, values + at,
                               out + at, products.data() + begin);
    subtract_self_terms(plane, weights, out + at, values + at, products.data());
  });
  broadcast_to_layers(block, out);
}

template <class T>
double FieldMessages<T>::total(Weights weights, const T* values) {
  Buffer<T> received(graph_.size());
  const Index size = graph_.plane_size();
  double sum = 0;
  for (Index block = 0; block < std::ssize(graph_.blocks); ++block) {
    receive(block, weights, nullptr, received.data());
    for (Index at = graph_.offset(block); at < graph_.offset(block + 1) - size; at += size)
      sum +=
          get_label_row_kernels<T>().dot(values != nullptr ? values + at : ones_.data(), &received[at], size);
  }
  return sum;
}

template <class T>
double FieldMessages<T>::energy(Labels labeling) {
  Buffer<T> values(graph_.size(), 0);
  for (Index block = 0; block < std::ssize(graph_.blocks); ++block) {
    graph_.for_each_row(block,
                        [&](Index at, Index v) { std::copy_n(&labeling[v], graph_.width, &values[at]); });
    send(block, values.data());
  }
  return total(Weights::constant, nullptr) + total(Weights::alone, values.data()) +
         total(Weights::coupling, values.data()) / 2;
}

template class FieldMessages<float>;
template class FieldMessages<double>;

}  // namespace factorloom
