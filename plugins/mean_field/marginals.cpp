#include "marginals.hpp"

#include <algorithm>
#include <numeric>

#include "factorloom/toolkit/interruptible_scope.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom::mean_field {

template <class T>
Marginals<T>::Marginals(const Run& run, const Structure& structure, const MeanFieldOptions& options,
                        Mode mode)
    : run_(run),
      structure_(structure),
      options_(options),
      arc_transforms_(structure.regions.size()),
      random_(run.control().seed) {
  const Model& model = run.model();
  const LabelLayout& layout = structure.layout;
  const bool purely_dense = structure.is_purely_dense();
  const bool stored = mode == Mode::stored || !purely_dense;
  if (stored) marginals_ = Buffer<T>(layout.size() + row_padding, 0);
  if (!purely_dense) field_ = Buffer<T>(layout.size(), 0);
  if (structure.graph && mode == Mode::stored) {
    const InterruptibleScope interruptible(run);
    sparse_.emplace(model, structure, run);
  }

  blocks_.reserve(structure.regions.size());
  for (Index r = 0; r < structure.regions.size(); ++r) {
    const Block& block = structure.regions.blocks[r];
    const Index offset = layout.offset(block.first);
    const bool with_kernels = mode != Mode::unaries_only;
    blocks_.emplace_back(block, with_kernels ? structure.regions.within[r] : std::span<const KernelArc>(),
                         block_unaries(model, block, run.query().evidence),
                         typename DenseBlock<T>::Arrays{stored ? &marginals_[offset] : nullptr,
                                                        has_field(r) ? get_region_field(r) : nullptr, offset},
                         options.self_messages);
    for (const KernelArc& arc : structure.regions.between[r]) {
      if (with_kernels) arc_transforms_[r].push_back(arc.factor->mixer<T>(*arc.pairs, arc.from));
    }
  }
  if (stored || mode == Mode::streamed)
    parallel_tasks(std::ssize(blocks_), [&](Index r) { blocks_[r].start(); });
  for (const Stage& stage : structure.stages) {
    if (!stage.scalar_variables.empty() && scalar_unaries_.empty())
      scalar_unaries_ = gather_unaries(model, run.query().evidence);
    update_scalar_variables(stage.scalar_variables);
  }
}

template <class T>
void Marginals<T>::gather_kernel_messages(Index region) {
  const Block& block = structure_.regions.blocks[region];
  std::fill_n(get_region_field(region), block.size() * block.label_count(), 0);
  for (Index i = 0; i < std::ssize(arc_transforms_[region]) && !run_.interrupted(); ++i) {
    const KernelArc& arc = structure_.regions.between[region][i];
    const T* source = &marginals_[structure_.layout.offset(structure_.regions.blocks[arc.source].first)];
    add_messages(arc, arc_transforms_[region][i], false, source, get_region_field(region),
                 [](const Patch<T>&) {});
  }
}

// Forbids the labels that a factor forbids. While the other marginals have full support, that may be all
// labels. The variable is then fixed to a label with the fewest conflicts, which is a min-conflicts search
// for an allowed labeling. Once one is found, updates keep the free energy finite.
template <class T>
void Marginals<T>::resolve_conflicts(Variable variable) {
  const Index offset = structure_.layout.offset(variable);
  const std::span conflicts(sparse_->conflicts() + offset, structure_.layout.label_count(variable));
  if (std::ranges::max(conflicts) == 0) return;
  has_conflict_ = true;
  const std::vector<Block>& blocks = structure_.regions.blocks;
  const Index r = std::ranges::upper_bound(blocks, variable, {}, &Block::first) - blocks.begin() - 1;
  std::vector<double> energies(conflicts.size());
  if (r >= 0 && structure_.regions.blocks[r].contains(variable)) {
    std::copy_n(blocks_[r].unaries() + (variable - structure_.regions.blocks[r].first) * conflicts.size(),
                energies.size(), energies.begin());
  } else {
    std::ranges::copy(scalar_unaries_[variable], energies.begin());
  }
  std::int32_t min_conflicts = std::numeric_limits<std::int32_t>::max();
  for (Index l = 0; l < std::ssize(energies); ++l) {
    if (energies[l] < infinity) min_conflicts = std::min(min_conflicts, conflicts[l]);
  }
  for (Index l = 0; l < std::ssize(energies); ++l) {
    energies[l] = conflicts[l] > min_conflicts ? infinity : energies[l] + field_[offset + l];
  }
  const Label chosen = min_conflicts > 0 ? draw_label(energies, random_.uniform()) : -1;
  for (Index l = 0; l < std::ssize(energies); ++l) {
    if (min_conflicts > 0 ? l != chosen : conflicts[l] > 0)
      field_[offset + l] = std::numeric_limits<T>::infinity();
  }
}

template <class T>
double Marginals<T>::update_scalar_variables(std::span<const Variable> variables) {
  constexpr Index grain = 256;
  const LabelLayout& layout = structure_.layout;
  std::vector<double> changes(std::ssize(variables) / grain + 1);
  parallel_for(std::ssize(variables), grain, [&](Index begin, Index end) {
    thread_local Buffer<double> scratch;
    double change = 0;
    for (Index first = begin, stop = begin; first < end; first = stop) {
      const Index labels = layout.label_count(variables[first]);
      while (stop < end && layout.label_count(variables[stop]) == labels && (stop - first) * labels < 2048)
        ++stop;
      const Index size = (stop - first) * labels + row_padding;
      double* const rows = scratch.at_least(3 * size);
      for (Index i = first, at = 0; i < stop; ++i) {
        const Index offset = layout.offset(variables[i]);
        for (Index l = offset; l < offset + labels; ++l)
          rows[size + at++] = scalar_unaries_.flat()[l] + field_[l];
      }
      get_label_row_kernels<double>().softmax(rows + size, rows + 2 * size, rows, stop - first, labels,
                                              nullptr);
      for (Index i = first, at = 0; i < stop; ++i) {
        const Index offset = layout.offset(variables[i]);
        for (Index l = offset; l < offset + labels; ++l, ++at) {
          change = std::max(change, std::abs(rows[at] - marginals_[l]));
          marginals_[l] = static_cast<T>(rows[at]);
        }
      }
    }
    changes[begin / grain] = change;
  });
  return std::ranges::max(changes);
}

template <class T>
double Marginals<T>::update_stage(Index s) {
  const Stage& stage = structure_.stages[s];
  parallel_tasks(std::ssize(stage.regions), [&](Index i) {
    if (has_field(stage.regions[i])) gather_kernel_messages(stage.regions[i]);
  });
  if (sparse_) {
    for (const Variable v : stage.scalar_variables)
      std::fill_n(&field_[structure_.layout.offset(v)], structure_.layout.label_count(v), 0);
    sparse_->add_field(s, marginals_.data(), field_.data());
  }
  if (field_.size() > 0 && run_.interrupted()) return infinity;  // the field may be incomplete
  if (sparse_ && sparse_->conflicts() != nullptr) {
    for (const Variable v : stage.connected) resolve_conflicts(v);
  }
  std::vector<double> changes(stage.regions.size() + 1, update_scalar_variables(stage.scalar_variables));
  parallel_tasks(std::ssize(stage.regions), [&](Index i) {
    const Index r = stage.regions[i];
    const typename DenseBlock<T>::Selection selection{
        structure_.is_split[r] ? structure_.variable_stages.data() : nullptr, s};
    const bool descend = options_.schedule == MeanFieldOptions::Schedule::convergent;
    changes[i] = descend ? blocks_[r].descend(selection) : blocks_[r].update(selection);
  });
  return std::ranges::max(changes);
}

template <class T>
double Marginals<T>::iterate() {
  double change = 0;
  for (Index s = 0; s < std::ssize(structure_.stages) && change < infinity; ++s)
    change = std::max(change, update_stage(s));
  return change;
}

template <class T>
std::optional<double> Marginals<T>::finish(const Output& output) {
  const LabelLayout& layout = structure_.layout;
  std::vector<double> parts(blocks_.size());
  parallel_tasks(std::ssize(blocks_), [&](Index r) {
    parts[r] = blocks_[r].finish(output);
    if (arc_transforms_[r].empty()) return;
    const Block& block = structure_.regions.blocks[r];
    gather_kernel_messages(r);
    parts[r] += get_label_row_kernels<T>().dot(&marginals_[layout.offset(block.first)], get_region_field(r),
                                               block.size() * block.label_count()) /
                2;
  });
  double total = std::accumulate(parts.begin(), parts.end(), constant_energy(run_.model()));
  std::vector<double> row;
  for (const Stage& stage : structure_.stages) {
    for (const Variable v : stage.scalar_variables) {
      row.assign(&marginals_[layout.offset(v)], &marginals_[layout.offset(v + 1)]);
      output.labels[v] = static_cast<Label>(std::ranges::max_element(row) - row.begin());
      if (output.marginals != nullptr) std::ranges::copy(row, output.marginals + layout.offset(v));
      total +=
          get_label_row_kernels<double>().free_energy(row.data(), scalar_unaries_[v].data(), std::ssize(row));
    }
  }
  if (std::isnan(total)) return total;
  if (sparse_) total += sparse_->energy(marginals_.data(), field_.data());
  return field_.size() > 0 && run_.interrupted() ? std::nullopt : std::optional(total);
}

template class Marginals<float>;
template class Marginals<double>;

}  // namespace factorloom::mean_field
