#include "factorloom/elimination/contraction.hpp"

#include <algorithm>

#include "block_loops.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/runtime/buffer.hpp"
#include "factorloom/runtime/work_counter.hpp"

namespace factorloom {
namespace {

constexpr Index entries_per_block = 1024;
constexpr Index entries_per_task = 1 << 15;
constexpr Index max_tasks = 64;

// Extends a list of offsets by a new fastest-changing axis.
void extend(std::vector<int>& offsets, Index length, Index stride) {
  const Index old_size = std::ssize(offsets);
  offsets.resize(old_size * length);
  for (Index i = old_size - 1; i >= 0; --i) {
    for (Index l = length - 1, base = offsets[i]; l >= 0; --l)
      offsets[i * length + l] = static_cast<int>(base + l * stride);
  }
}

class Contraction {
 public:
  Contraction(Algebra algebra, std::span<const int> clique, std::span<const Label> label_counts,
              std::span<const Operand> inputs, std::span<const Operand> outputs)
      : outputs_(outputs),
        rank_(std::ssize(clique)),
        operand_count_(std::ssize(inputs) + std::ssize(outputs)),
        strides_(rank_ * operand_count_) {
    lengths_.reserve(rank_);
    for (const int variable : clique) entries_ *= lengths_.emplace_back(label_counts[variable]);
    nest_ = {.algebra = algebra, .rows = lengths_[0], .input_count = std::ssize(inputs)};
    nest_.operands.resize(operand_count_);
    for (Index i = 0; i < operand_count_; ++i) {
      const Operand& operand = i < nest_.input_count ? inputs[i] : outputs[i - nest_.input_count];
      Index size = 1;
      for (Index axis = rank_ - 1, p = std::ssize(operand.variables) - 1; p >= 0; --axis) {
        if (clique[axis] != operand.variables[p]) continue;
        strides_[axis * operand_count_ + i] = std::exchange(size, size * lengths_[axis]);
        --p;
      }
      nest_.operands[i].values = operand.values;
      if (i >= nest_.input_count) output_sizes_.push_back(size);
    }
    first_column_axis_ = rank_;
    while (first_column_axis_ > 1 &&
           (nest_.columns < 16 ||
            nest_.rows * nest_.columns * lengths_[first_column_axis_ - 1] <= 2 * entries_per_block)) {
      split_long_axis(first_column_axis_ - 1);
      nest_.columns *= lengths_[--first_column_axis_];
    }
    choose_loops();
    for (Index i = 0; i < operand_count_; ++i) describe_operand(i);
  }

  Contracted run(const Deadline& deadline) {
    std::vector<Buffer<double>> copies(output_sizes_.size());
    const double forbidden = forbidden_value(nest_.algebra);
    for (Index o = 0; o < std::ssize(copies); ++o) {
      OperandLayout& output = nest_.operands[nest_.input_count + o];
      const Index size = copy_count(o) * output_sizes_[o];
      if (copy_count(o) > 1) output.values = copies[o].at_least(size);
      if (output.visited_once) continue;
      parallel_for(size, entries_per_task, [&](Index first, Index end) {
        std::fill(output.values + first, output.values + end, forbidden);
      });
    }
    std::vector<Contracted> outcomes(tasks_);
    parallel_for(tasks_, 1, [&](Index task, Index) {
      if (tasks_ > 1) throw_if_interrupted(deadline);
      std::vector<double*> cursors(operand_count_);
      for (Index i = 0; i < operand_count_; ++i) {
        cursors[i] = nest_.operands[i].values;
        for (Index loop = nest_.first_loop - 1, rest = task; loop >= 0; rest /= nest_.loops[loop--]) {
          cursors[i] += rest % nest_.loops[loop] * nest_.strides[loop * operand_count_ + i];
        }
      }
      outcomes[task] = run_loop_nest(nest_, cursors);
    });
    for (Index o = 0; o < std::ssize(copies); ++o) {
      if (copy_count(o) > 1)
        combine_copies(copies[o], {outputs_[o].values, static_cast<std::size_t>(output_sizes_[o])});
    }
    Contracted all{.best = forbidden};
    for (const auto [best, out_of_range] : outcomes) {
      all = {forbidden == 0 ? std::max(all.best, best) : std::min(all.best, best),
             all.out_of_range || out_of_range};
    }
    return all;
  }

 private:
  Index stride(Index axis, Index operand) const { return strides_[axis * operand_count_ + operand]; }

  // If the axis would make a block too large to cache or to interrupt, splits it into an outer axis for the
  // loops and an inner axis for the columns.
  void split_long_axis(Index axis) {
    constexpr Index max_block_entries = 1 << 18;
    const Index length = lengths_[axis];
    const Index block_entries = nest_.rows * nest_.columns;
    if (block_entries * length <= max_block_entries) return;
    Index inner = std::min(length / 2, std::max<Index>(128, max_block_entries / block_entries));
    while (inner >= 16 && length % inner != 0) --inner;
    if (inner < 16) return;
    lengths_[axis] = inner;
    lengths_.insert(lengths_.begin() + axis, length / inner);
    strides_.insert(strides_.begin() + axis * operand_count_, operand_count_, 0);
    for (Index i = 0; i < operand_count_; ++i)
      strides_[axis * operand_count_ + i] = inner * stride(axis + 1, i);
    ++rank_;
    ++first_column_axis_;
  }

  // An output has one copy for each labeling of the task variables that it lacks.
  Index copy_count(Index o) const {
    Index count = 1;
    for (const Index axis : std::span(loop_axes_).first(nest_.first_loop))
      count *= stride(axis, nest_.input_count + o) == 0 ? lengths_[axis] : 1;
    return count;
  }

  void combine_copies(const Buffer<double>& copies, std::span<double> output) const {
    const Index size = std::ssize(output);
    parallel_for(size, entries_per_task / 8, [&](Index first, Index end) {
      std::copy(copies.data() + first, copies.data() + end, output.data() + first);
      for (Index at = size + first; at < copies.size(); at += size)
        combine_tables(nest_.algebra, copies.data() + at, output.subspan(first, end - first));
    });
  }

  // Chooses the loops that are distributed over tasks. It prefers variables of the large outputs, which then
  // need no copies.
  void choose_loops() {
    for (Index axis = 1; axis < first_column_axis_; ++axis) loop_axes_.push_back(axis);
    const auto copied_entries = [&](Index axis) {
      Index copied = 0;
      for (Index o = 0; o < std::ssize(output_sizes_); ++o) {
        const Index count = copy_count(o) * (stride(axis, nest_.input_count + o) == 0 ? lengths_[axis] : 1);
        if (count > 1) copied += count * output_sizes_[o];
      }
      return copied;
    };
    while (nest_.first_loop < std::ssize(loop_axes_) && tasks_ < max_tasks &&
           entries_ / tasks_ >= 2 * entries_per_task) {
      const auto rest = loop_axes_.begin() + nest_.first_loop;
      const auto chosen = std::ranges::min_element(rest, loop_axes_.end(), {}, copied_entries);
      if (copied_entries(*chosen) > std::min(entries_ / 16, Index{1} << 20)) break;
      tasks_ *= lengths_[*chosen];
      std::rotate(rest, chosen, chosen + 1);
      ++nest_.first_loop;
    }
    for (const Index axis : loop_axes_) {
      nest_.loops.push_back(lengths_[axis]);
      nest_.strides.insert(nest_.strides.end(), strides_.begin() + axis * operand_count_,
                           strides_.begin() + (axis + 1) * operand_count_);
    }
    for (Index o = 0; o < std::ssize(output_sizes_); ++o) {
      for (Index loop = 0, to_next_copy = output_sizes_[o]; loop < nest_.first_loop; ++loop) {
        Index& step = nest_.strides[loop * operand_count_ + nest_.input_count + o];
        if (step == 0) step = std::exchange(to_next_copy, to_next_copy * nest_.loops[loop]);
      }
    }
  }

  void describe_operand(Index i) {
    OperandLayout& operand = nest_.operands[i];
    operand.row_stride = stride(0, i);
    operand.depth = nest_.first_loop;
    for (int loop = nest_.first_loop; loop < std::ssize(loop_axes_); ++loop) {
      if (stride(loop_axes_[loop], i) == 0) continue;
      operand.visited_once &= operand.depth == loop;
      operand.depth = loop + 1;
    }
    for (Index axis = first_column_axis_; axis < rank_; ++axis)
      operand.columns *= stride(axis, i) != 0 ? lengths_[axis] : 1;
    if (operand.columns == 1 || operand.columns == nest_.columns) return;
    operand.map.reserve(nest_.columns);
    operand.map.push_back(0);
    if (i < nest_.input_count) {
      for (Index axis = first_column_axis_; axis < rank_; ++axis)
        extend(operand.map, lengths_[axis], stride(axis, i));
      return;
    }
    for (const bool present : {false, true}) {
      for (Index axis = first_column_axis_, step = nest_.columns; axis < rank_; ++axis) {
        step /= lengths_[axis];
        if ((stride(axis, i) != 0) == present) extend(operand.map, lengths_[axis], step);
      }
    }
  }

  std::span<const Operand> outputs_;
  Index rank_;
  Index operand_count_;         // the number of operands
  std::vector<Index> strides_;  // at [axis * count_ + operand]; zero where the operand lacks the variable
  std::vector<Index> lengths_;
  std::vector<Index> output_sizes_;
  std::vector<Index> loop_axes_;
  Index first_column_axis_ = 0;
  Index entries_ = 1;
  Index tasks_ = 1;
  LoopNest nest_;
};

}  // namespace

Contracted contract(Algebra algebra, std::span<const int> clique, std::span<const Label> label_counts,
                    std::span<const Operand> inputs, std::span<const Operand> outputs, const Run& run) {
  return Contraction(algebra, clique, label_counts, inputs, outputs).run(run);
}

void divide(Algebra algebra, std::span<double> values, const double* divisors, double scale) {
  parallel_for(std::ssize(values), entries_per_task, [&](Index first, Index end) {
    divide_entries(algebra, values.subspan(first, end - first),
                   divisors != nullptr ? divisors + first : nullptr, scale);
  });
}

}  // namespace factorloom
