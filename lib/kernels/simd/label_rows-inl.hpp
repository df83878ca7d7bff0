#include "factorloom/kernels/label_rows.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {
namespace {

template <Index rows, Index vectors, class T>
HWY_INLINE void multiply_block(const MatrixProduct<T>& p, T scale, const T* left, Index x, T* out) {
  const RowTag<T> d;
  constexpr Index lanes = hn::MaxLanes(d);
  const T* right = p.right + x;
  out += x;
  for (Index v = 0; p.prefetch_address != nullptr && v < vectors; ++v) {
    __builtin_prefetch(p.prefetch_address + x + v * lanes, 0, 2);
    __builtin_prefetch(p.prefetch_address + p.right_pitch + x + v * lanes, 0, 2);
  }
  hn::Vec<RowTag<T>> sums[rows][vectors];
  for (Index r = 0; r < rows; ++r) {
    for (Index v = 0; v < vectors; ++v) {
      sums[r][v] = p.add ? hn::LoadU(d, out + r * p.out_pitch + v * lanes) : hn::Zero(d);
    }
  }
  for (Index t = 0; t < p.depth; ++t, left += p.left_step, right += p.right_pitch) {
    for (Index r = 0; r < rows; ++r) {
      const auto factor = hn::Set(d, left[r * p.left_pitch]);
      for (Index v = 0; v < vectors; ++v) {
        sums[r][v] = hn::MulAdd(factor, hn::LoadU(d, right + v * lanes), sums[r][v]);
      }
    }
  }
  for (Index r = 0; r < rows; ++r) {
    for (Index v = 0; v < vectors; ++v) {
      hn::StoreU(hn::Mul(sums[r][v], hn::Set(d, scale)), d, out + r * p.out_pitch + v * lanes);
    }
  }
}

template <Index rows, class T>
HWY_INLINE void multiply_rows(const MatrixProduct<T>& p, T scale, Index row) {
  constexpr Index lanes = hn::MaxLanes(RowTag<T>());
  const T* left = p.left + row * p.left_pitch;
  T* out = p.out + row * p.out_pitch;
  // The last vectors are stored first, because in packed rows they overrun into the next row.
  const Index last = (p.width - 1) / (2 * lanes) * (2 * lanes);
  if (p.width - last > lanes) {
    multiply_block<rows, 2>(p, scale, left, last, out);
  } else {
    multiply_block<rows, 1>(p, scale, left, last, out);
  }
  Index x = 0;
  if constexpr (lanes * sizeof(T) == 64) {  // AVX-512 has 32 registers
    for (; x + 4 * lanes <= last; x += 4 * lanes) multiply_block<rows, 4>(p, scale, left, x, out);
  }
  for (; x < last; x += 2 * lanes) multiply_block<rows, 2>(p, scale, left, x, out);
}

template <Index rows, class T>
HWY_NOINLINE void multiply_row_range(const MatrixProduct<T>& product, T scale, Index begin, Index end) {
  const MatrixProduct<T> local = product;  // cannot alias the output
  for (Index row = begin; row < end; row += rows) multiply_rows<rows>(local, scale, row);
}

template <class T>
HWY_INLINE void multiply_scaled(const MatrixProduct<T>& product, T scale) {
  const Index remainder = product.rows % 4;
  const Index split = product.rows - remainder;
  if (split > 0) multiply_row_range<4>(product, scale, 0, split);
  if constexpr (HWY_TARGET != HWY_SCALAR) {
    if (remainder == 3) return multiply_row_range<3>(product, scale, split, product.rows);
    if (remainder == 2) return multiply_row_range<2>(product, scale, split, product.rows);
  }
  if (remainder > 0) multiply_row_range<1>(product, scale, split, product.rows);
}

template <class T>
void multiply(const MatrixProduct<T>& product) {
  multiply_scaled<T>(product, 1);
}

template <class T>
void multiply_banded(const Banded<T>& matrix, T factor, const T* in, T* out, Index width) {
  constexpr Index line = 64 / sizeof(T);
  Index row = 0;
  Index prefetched = 0;
  for (const Band& band : matrix.bands) {
    // The hardware prefetcher handles long rows, but not the jumps between short ones.
    for (; width < 16 * line && prefetched < band.end * width; prefetched += line)
      __builtin_prefetch(in + prefetched + 64 * line, 0, 2);
    const MatrixProduct<T> product{.rows = std::min(Band::rows, matrix.rows - row),
                                   .depth = band.end - band.begin,
                                   .width = width,
                                   .left = matrix.weights + band.weights,
                                   .left_pitch = band.end - band.begin,
                                   .right = in + band.begin * width,
                                   .right_pitch = width,
                                   .out = out + row * width,
                                   .out_pitch = width};
    if (HWY_TARGET != HWY_SCALAR && product.rows == Band::rows) {
      multiply_rows<Band::rows>(product, factor, 0);
    } else {
      multiply_scaled(product, factor);
    }
    row += Band::rows;
  }
}

#if HWY_TARGET != HWY_SCALAR
template <class T>
void mix_pairs(const T* in, T* out, Index sites, const T* matrix, Index pitch) {
  const RowTag<T> d;
  const auto diagonal = hn::OddEven(hn::Set(d, matrix[pitch + 1]), hn::Set(d, matrix[0]));
  const auto off_diagonal = hn::OddEven(hn::Set(d, matrix[1]), hn::Set(d, matrix[pitch]));
  for (Index i = 0; i < 2 * sites; i += hn::MaxLanes(d)) {
    const auto pairs = hn::LoadU(d, in + i);
    hn::StoreU(hn::MulAdd(pairs, diagonal, hn::Mul(hn::Reverse2(d, pairs), off_diagonal)), d, out + i);
  }
}
#endif

template <class T>
void best_labels(const T* values, Index sites, Index labels, std::int32_t* best) {
  with_row_vectors<T>(labels, [=](auto d, auto vectors) FACTORLOOM_VECTOR_LAMBDA {
    constexpr Index lanes = hn::MaxLanes(d);
    const Index last = (vectors - 1) * lanes;
    const auto tail = hn::FirstN(d, labels - last);
    for (Index site = 0; site < sites; ++site) {
      const T* row = values + site * labels;
      auto high = hn::IfThenElse(tail, hn::LoadU(d, row + last), hn::Neg(infinite(d)));
      for (Index offset = 0; offset < last; offset += lanes) high = hn::Max(high, hn::LoadU(d, row + offset));
      high = hn::MaxOfLanes(d, high);
      Index first = 0;
      for (Index offset = last; offset >= 0; offset -= lanes) {
        const Index lane = hn::FindFirstTrue(d, hn::Eq(hn::LoadU(d, row + offset), high));
        first = lane >= 0 && offset + lane < labels ? offset + lane : first;
      }
      best[site] = static_cast<std::int32_t>(first);
    }
  });
}

template <class T>
void mix_uniformly(SiteRows<const T> in, SiteRows<T> out, Index sites, Index labels, T same, T other,
                   const float* scales) {
  with_row_vectors<T>(labels, [=](auto d, auto vectors) FACTORLOOM_VECTOR_LAMBDA {
    constexpr Index lanes = hn::MaxLanes(d);
    const auto tail = hn::FirstN(d, labels - (vectors - 1) * lanes);
    for (Index site = 0; site < sites; ++site) {
      const T* row = in.data + site * in.stride;
      const T scale = scales != nullptr ? scales[site] : 1;
      const auto sum = other != 0 ? hn::SumOfLanes(d, fold_row(d, row, vectors, tail)) : hn::Zero(d);
      for (Index v = 0; v < vectors; ++v) {
        const auto current = hn::LoadU(d, row + v * lanes);
        const auto others = hn::Mul(hn::Set(d, scale * other), hn::Sub(sum, current));
        hn::StoreU(hn::MulAdd(hn::Set(d, scale * same), current, others), d,
                   out.data + site * out.stride + v * lanes);
      }
    }
  });
}

template <class T>
void add(const T* in, T factor, T* out, Index count) {
  for_each_vector<T>(count, [=](auto d, Index i) FACTORLOOM_VECTOR_LAMBDA {
    hn::StoreU(hn::MulAdd(hn::Set(d, factor), hn::LoadU(d, in + i), hn::LoadU(d, out + i)), d, out + i);
  });
}

template <class T>
void minus_log(T* values, Index count) {
  for_each_vector<T>(count, [=](auto d, Index i) FACTORLOOM_VECTOR_LAMBDA {
    hn::StoreU(hn::Neg(safe_log(d, hn::LoadU(d, values + i))), d, values + i);
  });
}

// Sums `term(d, i)` over a flat array, in chunks of 32 vectors that limit the rounding error in float.
template <class T, class Term>
HWY_INLINE double sum_terms(Index count, const Term& term) {
  const RowTag<T> d;
  constexpr Index lanes = hn::MaxLanes(d);
  double total = 0;
  Index i = 0;
  while (i + lanes <= count) {
    auto sum = hn::Zero(d);
    for (const Index end = std::min(count, i + 32 * lanes); i + lanes <= end; i += lanes) {
      sum = hn::Add(sum, term(d, i));
    }
    total += hn::GetLane(hn::SumOfLanes(d, sum));
  }
  for (; i < count; ++i) total += hn::GetLane(term(hn::CappedTag<T, 1>(), i));
  return total;
}

template <class T>
double dot(const T* a, const T* b, Index count) {
  return sum_terms<T>(count, [=](auto d, Index i) FACTORLOOM_VECTOR_LAMBDA {
    return hn::Mul(hn::LoadU(d, a + i), hn::LoadU(d, b + i));
  });
}

template <class T>
double free_energy(const T* probabilities, const T* energies, Index count) {
  return sum_terms<T>(count, [=](auto d, Index i) FACTORLOOM_VECTOR_LAMBDA {
    const auto q = hn::LoadU(d, probabilities + i);
    return hn::IfThenZeroElse(hn::Eq(q, hn::Zero(d)),
                              hn::Mul(q, hn::Add(hn::LoadU(d, energies + i), hn::Log(d, q))));
  });
}

template <class T>
double max_abs_difference(const T* a, const T* b, Index count) {
  const RowTag<T> d;
  constexpr Index lanes = hn::MaxLanes(d);
  auto high = hn::Zero(d);
  Index i = 0;
  for (; i + lanes <= count; i += lanes) {
    high = hn::Max(high, hn::Abs(hn::Sub(hn::LoadU(d, a + i), hn::LoadU(d, b + i))));
  }
  T maximum = hn::GetLane(hn::MaxOfLanes(d, high));
  for (; i < count; ++i) maximum = std::max(maximum, std::abs(a[i] - b[i]));
  return maximum;
}

template <class T>
constexpr LabelRowKernels<T> row_kernels = {
    .multiply = multiply<T>,
    .multiply_banded = multiply_banded<T>,
    .softmax = softmax<T>,
    .best_labels = best_labels<T>,
    .mix_uniformly = mix_uniformly<T>,
#if HWY_TARGET != HWY_SCALAR
    .mix_pairs = mix_pairs<T>,
#endif
    .add = add<T>,
    .minus_log = minus_log<T>,
    .dot = dot<T>,
    .max_abs_difference = max_abs_difference<T>,
    .free_energy = free_energy<T>,
};

}  // namespace
}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
