// The sums over all pairs of `FieldPairs` factors, for solvers. A binary variable has one value: the
// probability of label 1, or the energy of label 1 minus that of label 0.
#pragma once

#include "factorloom/factors/field_pairs.hpp"
#include "factorloom/kernels/gaussian_filter.hpp"
#include "factorloom/kernels/plane_sums.hpp"

namespace factorloom {

/// The filtered layers that the groups need, and the planes to which each is added. An array of values has a
/// padded plane for each layer of each block, and one scratch plane per block for the sum of its layers.
struct FieldGraph {
  /// A filtered plane with zero padding.
  struct Channel {
    Index plane = 0;  ///< within its block
    Index kernel = 0;
    Index margin = 0;  ///< rows above and below
    Index origin = 0;  ///< the offset of its first site in the filtered values
  };
  /// One direction of a term.
  struct Tap {
    const FieldPairs::Term* term = nullptr;
    Index number = 0;  ///< the index of the term over all groups
    int side = 0;      ///< the receiving side of the term
    Index kernel = 0;
    Index source = 0;    ///< the sending block
    Index channel = -1;  ///< -1 for the correction that removes the i = j term, weighted by `scale`
    Index dy = 0;        ///< the offset from the receiving site
    Index dx = 0;
    double scale = 1;
  };
  /// The taps of one plane. Those in [self_begin, end) have no channel.
  struct TapRange {
    Index begin = 0;
    Index self_begin = 0;
    Index end = 0;
  };

  /// The blocks share a grid and include those of `groups`. Every group must satisfy `as_field_pairs` and
  /// outlive this object.
  FieldGraph(std::vector<Block> all_blocks, std::span<const Group> groups);

  Index layers(Index block) const { return blocks[block].shape[0]; }
  Index plane_size() const { return area.rows * area.columns; }
  /// Returns the offset of `block` in an array of values, or the array's size for the block count.
  Index offset(Index block) const { return first_plane[block] * plane_size(); }
  Index size() const { return first_plane.back() * plane_size(); }
  /// Returns the number of layers that are summed in the source of `tap`.
  Index count_source_layers(const Tap& tap) const {
    return tap.channel >= 0 && channels[tap.channel].plane == layers(tap.source) ? layers(tap.source) : 1;
  }
  /// Calls `visit(offset in an array of values, first variable)` for each row of the layers of `block`.
  template <class Visit>
  void for_each_row(Index block, const Visit& visit) const {
    for (Index layer = 0, first = blocks[block].first; layer < layers(block); ++layer) {
      for (Index y = 0; y < height; ++y, first += width)
        visit(offset(block) + (layer * area.rows + y) * area.columns, first);
    }
  }

  std::vector<Block> blocks;
  Index height = 0;
  Index width = 0;
  PlaneArea area;
  std::vector<FieldPairs::Kernel> kernels;
  /// Starts with a filtered plane of ones per kernel, and ends with two scratch channels per block plane.
  std::vector<Channel> channels;
  Index filtered_size = 0;
  std::vector<std::vector<Index>> block_channels;  ///< by block
  std::vector<Index> first_plane;                  ///< by block, followed by the total
  std::vector<Tap> taps;
  std::vector<TapRange> plane_taps;  ///< by plane
};

/// Stores the filtered layers of every block from its last `send`. Arguments point to entire arrays of
/// values, whose padding must be zero when they are sent.
template <class T>
class FieldMessages {
 public:
  /// Selects the tap weights. `coupling` applies to the sent values, and the others to a plane of ones.
  enum class Weights : std::uint8_t {
    coupling,
    alone,      ///< the energy of label 1 minus label 0, if the other variable has label 0
    constant,   ///< half the energy of the labels (0, 0)
    magnitude,  ///< the absolute couplings within a block
  };

  /// `graph` must outlive this object. The sent values of all blocks start at zero.
  explicit FieldMessages(const FieldGraph& graph);

  void send(Index block, T* values);
  /// Resets the sent values of `block` to zero.
  void clear(Index block);
  /// Sets the block's part of `out` to `base`, or zero, plus the messages.
  void receive(Index block, Weights weights, const T* base, T* out);
  /// Equals `receive` with a null base, and adds each tap's unweighted dot product with `values` to
  /// `products`. For a tap on ones, that product covers a single layer.
  void receive_and_correlate(Index block, Weights weights, T* values, T* out, std::span<double> products);

  /// Returns the dot product of all messages with `values`, or with ones if `values` is null.
  double total(Weights weights, const T* values);
  /// Sends `labeling`, which is indexed by variable, and returns its total energy.
  double energy(Labels labeling);

 private:
  struct Filter {
    std::vector<T> profile;  // the taps of a kernel that is given by its width
    std::unique_ptr<FilterPass<T>> pass;
    Buffer<T> diagonal;  // the self weights of `pass`, as a plane
  };

  T* filtered(Index channel) { return &filtered_[graph_.channels[channel].origin]; }
  const std::vector<PlaneTerm<T>>& terms(Weights weights);
  void add_layers(Index block, T* values) const;
  void broadcast_to_layers(Index block, T* out) const;
  void subtract_self_terms(Index plane, Weights weights, T* out, const T* values, double* products) const;
  void blur(std::span<const Index> channels, Index plane_index, const T* plane);
  void filter(Index channel, const T* plane);
  void for_each_task(Index count, const std::function<void(Index)>& task) const;

  const FieldGraph& graph_;
  const PlaneKernels<T>& kernels_ = get_plane_kernels<T>();
  std::vector<Filter> filters_;  // by kernel
  Buffer<T> ones_;               // a plane
  Buffer<T> sent_;
  Buffer<T> filtered_;
  std::vector<PlaneTerm<T>> terms_[4];
};

}  // namespace factorloom
