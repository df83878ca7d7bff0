#include "dense_block.hpp"

#include <algorithm>
#include <numeric>

namespace factorloom::mean_field {

template <class T>
DenseBlock<T>::DenseBlock(const Block& block, std::span<const KernelArc> within, const Array& unaries,
                          const Arrays& arrays, bool self_messages)
    : block_(block), labels_(block.label_count()), tiling_(block.shape.extents()), arrays_(arrays) {
  adopt_unaries(unaries);
  for (const KernelArc& arc : within) {
    const GaussianKernel& kernel = arc.factor->kernel();
    const CompatibilityTransform<T> transform = arc.factor->mixer<T>(*arc.pairs, 0);
    kernels_.push_back(
        {kernel.filter().start<T>({.channels = labels_,
                                   .include_self = self_messages,
                                   .order = self_messages ? BlurOrder::forward : BlurOrder::both}),
         transform, transform.up_to_constants(),
         self_messages ? std::span<const float>() : kernel.self_weights()});
  }
}

// A copy has each site's minimum subtracted, so that float preserves differences between large doubles.
template <class T>
void DenseBlock<T>::adopt_unaries(const Array& unaries) {
  borrowed_ = unaries;
  unaries_ = unaries.contiguous<T>();
  if (unaries_ != nullptr) return;
  borrowed_ = {};
  copied_ = Buffer<T>(unaries.size());
  unaries_ = copied_.data();
  unary_offset_ = parallel_sum(block_.size(), 4096 / labels_ + 1, [&](Index begin, Index end) {
    Buffer<double> energies((end - begin) * labels_);
    unaries.read(begin * labels_, std::span(energies.begin(), energies.end()));
    double sum = 0;
    for (Index i = 0; i < energies.size(); i += labels_) {
      double minimum = energies[i];
      for (Index l = 1; l < labels_; ++l) minimum = std::min(minimum, energies[i + l]);
      for (Index l = 0; l < labels_; ++l)
        copied_[begin * labels_ + i + l] = static_cast<T>(energies[i + l] - minimum);
      sum += minimum;
    }
    return sum;
  });
}

template <class T>
auto DenseBlock<T>::sweep(const Sweep& settings, const Producer& produce) -> Totals {
  struct alignas(64) StripTotals : Totals {};
  std::vector<StripTotals> strips(tiling_.strips());
  tiling_.for_each_patch<T>(labels_, [&](Patch<T>& patch) {
    produce(patch);
    record(patch, settings, strips[patch.strip]);
    for (const Kernel& kernel : kernels_) kernel.pass->splat(patch);
  });
  Totals totals;
  for (const Totals& strip : strips) {
    totals.change = std::max(totals.change, strip.change);
    totals.site_terms += strip.site_terms;
  }
  std::vector<double> products(kernels_.size());
  const Index grain = tiling_.strips() > 1 ? 1 : std::ssize(kernels_);
  parallel_for(std::ssize(kernels_), grain, [&](Index begin, Index end) {
    for (Index k = begin; k < end; ++k) {
      const Kernel& kernel = kernels_[k];
      products[k] = kernel.pass->blur(settings.evaluate ? &kernel.transform : &kernel.shifted_transform,
                                      settings.evaluate);
    }
  });
  totals.pair_terms = std::accumulate(products.begin(), products.end(), 0.0) / 2;
  return totals;
}

template <class T>
void DenseBlock<T>::record(Patch<T>& patch, const Sweep& settings, Totals& totals) {
  const Index count = patch.columns * labels_;
  for (Index r = 0; r < patch.rows; ++r) {
    const Index first = patch.site(r) * labels_;
    if (const Output* output = settings.output) {
      row_kernels_.best_labels(patch[r], patch.columns, labels_,
                               output->labels + block_.first + patch.site(r));
      if (output->marginals != nullptr)
        std::copy_n(patch[r], count, output->marginals + arrays_.offset + first);
    } else if (arrays_.marginals != nullptr) {
      T* const stored = arrays_.marginals + first;
      totals.change = std::max(totals.change, row_kernels_.max_abs_difference(patch[r], stored, count));
      if (settings.keep_previous) std::copy_n(stored, count, &previous_[first]);
      std::copy_n(patch[r], count, stored);
    }
  }
  if (settings.output != nullptr && settings.output->rounded) {
    totals.site_terms += round_to_labels(settings.output->labels + block_.first, patch);
  } else if (settings.evaluate) {
    totals.site_terms += site_terms(patch, settings.with_field);
  }
}

// Sets the patch to the one-hot marginals of `labels`. Returns their unary energy, or NaN if a marginal is
// NaN.
template <class T>
double DenseBlock<T>::round_to_labels(const Label* labels, Patch<T>& patch) const {
  double sum = 0;
  std::swap(patch.values, patch.spare);
  patch.fill(0);
  for (Index r = 0; r < patch.rows; ++r) {
    for (Index i = 0, site = patch.site(r); i < patch.columns; ++i, ++site) {
      const Index entry = i * labels_ + labels[site];
      patch[r][entry] = 1;
      sum += std::isnan(patch.get_back_buffer_row(r)[entry]) ? std::nan("")
                                                             : unaries_[site * labels_ + labels[site]];
    }
  }
  return sum;
}

template <class T>
const T* DenseBlock<T>::self_message(const Kernel& kernel, const CompatibilityTransform<T>& transform,
                                     const T* marginals, const Patch<T>& patch, Index r) const {
  transform.apply({marginals, labels_}, {patch.spare, labels_}, patch.columns,
                  &kernel.self_weights[patch.site(r)], patch.scratch);
  return patch.spare;
}

template <class T>
double DenseBlock<T>::site_terms(const Patch<T>& patch, bool with_field) const {
  const Index count = patch.columns * labels_;
  double sum = 0;
  for (Index r = 0; r < patch.rows; ++r) {
    const T* energies = unaries_ + patch.site(r) * labels_;
    if (with_field && arrays_.field != nullptr) {
      std::copy_n(energies, count, patch.spare);
      row_kernels_.add(arrays_.field + patch.site(r) * labels_, 1, patch.spare, count);
      energies = patch.spare;
    }
    sum += row_kernels_.free_energy(patch[r], energies, count);
    for (const Kernel& kernel : kernels_) {
      if (!kernel.self_weights.empty())
        sum -=
            row_kernels_.dot(patch[r], self_message(kernel, kernel.transform, patch[r], patch, r), count) / 2;
    }
  }
  return sum;
}

template <class T>
double DenseBlock<T>::current_site_terms() const {
  std::vector<double> sums(tiling_.strips());
  tiling_.for_each_patch<T>(labels_, [&](const Patch<T>& patch) {
    patch.load(arrays_.marginals, labels_);
    sums[patch.strip] += site_terms(patch, true);
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

template <class T>
void DenseBlock<T>::normalize(Patch<T>& patch) const {
  for (Index r = 0; r < patch.rows; ++r) {
    row_kernels_.softmax(patch[r], patch.scratch, patch.get_back_buffer_row(r), patch.columns, labels_,
                         unaries_ + patch.get_prefetch_site(r) * labels_);
  }
  std::swap(patch.values, patch.spare);
}

template <class T>
void DenseBlock<T>::compute_update(Patch<T>& patch, const Selection& selection) const {
  const Index count = patch.columns * labels_;
  patch.load(unaries_, labels_);
  for (Index r = 0; r < patch.rows; ++r) {
    const Index first = patch.site(r) * labels_;
    if (arrays_.field != nullptr) row_kernels_.add(arrays_.field + first, 1, patch[r], count);
    for (const Kernel& kernel : kernels_) {
      if (kernel.self_weights.empty()) continue;
      row_kernels_.add(self_message(kernel, kernel.shifted_transform, arrays_.marginals + first, patch, r),
                       -1, patch[r], count);
    }
  }
  patch.prefetch_address = unaries_;
  for (const Kernel& kernel : kernels_) kernel.pass->slice(patch);
  normalize(patch);
  for (Index r = 0; selection.variable_stages != nullptr && r < patch.rows; ++r) {
    for (Index i = 0, site = patch.site(r); i < patch.columns; ++i, ++site) {
      if (selection.variable_stages[block_.first + site] == selection.stage) continue;
      std::copy_n(arrays_.marginals + site * labels_, labels_, patch[r] + i * labels_);
    }
  }
}

template <class T>
void DenseBlock<T>::start() {
  sweep({}, [&](Patch<T>& patch) {
    patch.load(unaries_, labels_);
    normalize(patch);
  });
}

template <class T>
double DenseBlock<T>::update(const Selection& selection) {
  return sweep({}, [&](Patch<T>& patch) { compute_update(patch, selection); }).change;
}

// The directional derivative toward the updated marginals is minus their divergence from the current ones,
// which is at least twice the square of the maximum change. A step above a fixed minimum size is therefore
// always accepted.
template <class T>
double DenseBlock<T>::descend(const Selection& selection) {
  if (kernels_.empty()) return update(selection);
  const Sweep evaluation{.evaluate = true, .with_field = true};
  if (!current_) {
    previous_ = Buffer<T>(block_.size() * labels_);
    current_ = sweep(evaluation, [&](Patch<T>& patch) { patch.load(arrays_.marginals, labels_); });
  } else if (arrays_.field != nullptr) {
    current_->site_terms = current_site_terms();
  }
  const Totals before = *current_;
  const double rounding =
      4 * std::numeric_limits<T>::epsilon() * (std::abs(before.site_terms) + std::abs(before.pair_terms));
  current_ = sweep({.evaluate = true, .with_field = true, .keep_previous = true},
                   [&](Patch<T>& patch) { compute_update(patch, selection); });
  const double change = current_->change;
  for (double step = 1; step > std::numeric_limits<T>::epsilon(); step /= 2) {
    if (!(current_->free_energy() > before.free_energy() + rounding - 0.1 * step * change * change)) break;
    current_ = sweep(evaluation, [&](Patch<T>& patch) {
      patch.fill(0);
      for (Index r = 0; r < patch.rows; ++r) {
        row_kernels_.add(arrays_.marginals + patch.site(r) * labels_, 0.5, patch[r], patch.columns * labels_);
        row_kernels_.add(&previous_[patch.site(r) * labels_], 0.5, patch[r], patch.columns * labels_);
      }
    });
  }
  return change;
}

template <class T>
double DenseBlock<T>::finish(const Output& output) {
  const Totals totals = sweep({.evaluate = true, .output = &output}, [&](Patch<T>& patch) {
    if (arrays_.marginals == nullptr) return compute_update(patch, {});
    patch.load(arrays_.marginals, labels_);
  });
  return totals.free_energy() + unary_offset_;
}

template class DenseBlock<float>;
template class DenseBlock<double>;

}  // namespace factorloom::mean_field
