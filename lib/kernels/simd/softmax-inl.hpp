// `LabelRowKernels::softmax` and its exponential.

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {

/// Replaces each x <= 0 by exp(x), or by zero below the normal range. In float it takes half the instructions
/// of `hn::Exp`, with a relative error of 3e-7. Interleaving several vectors hides the latency.
template <class D, Index count>
HWY_INLINE void exponentiate_nonpositive(D d, hn::Vec<D> (&values)[count]) {
  if constexpr (std::is_same_v<hn::TFromD<D>, double>) {
    for (auto& x : values) x = safe_exp(d, x);
  } else {
    const auto log2_e = hn::Set(d, 1.44269504F);
    const auto rounder = hn::Set(d, 0x1.8p23F + 127);  // leaves a biased exponent in the low bits
    hn::Vec<D> rounded[count];
    hn::Vec<D> powers[count];
    for (auto& x : values) x = hn::Max(x, hn::Set(d, -88));
    for (Index v = 0; v < count; ++v) rounded[v] = hn::MulAdd(values[v], log2_e, rounder);
    for (Index v = 0; v < count; ++v) values[v] = hn::MulAdd(values[v], log2_e, hn::Sub(rounder, rounded[v]));
    for (auto& power : powers) power = hn::Set(d, 0.00132647273F);  // a minimax fit of 2^x on [-1/2, 1/2]
    for (const float coefficient : {0.00967151305F, 0.0555073375F, 0.240222421F, 0.693146978F, 1.F}) {
      for (Index v = 0; v < count; ++v) powers[v] = hn::MulAdd(powers[v], values[v], hn::Set(d, coefficient));
    }
    for (Index v = 0; v < count; ++v) {
      const auto exponent = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<D>(), rounded[v]));
      values[v] = hn::Mul(powers[v], hn::BitCast(d, exponent));
    }
  }
}

/// Calls `body(Constant<n>, i)` on groups of n vectors that cover an array.
template <class T, class Body>
HWY_INLINE void for_each_vector_group(Index count, const Body& body) {
  constexpr Index lanes = hn::MaxLanes(RowTag<T>());
  constexpr Index group = std::is_same_v<T, double> || lanes == 1 ? 1 : lanes == 16 ? 6 : 3;
  Index i = 0;
  for (; i + (group - 1) * lanes < count; i += group * lanes) body(Constant<group>(), i);
  for (; group > 1 && i < count; i += lanes) body(Constant<1>(), i);
}

/// Computes out = exp(shift - energies).
template <class T>
HWY_NOINLINE void compute_odds(const T* energies, T shift, T* out, Index count, const T* prefetch_address) {
  for_each_vector_group<T>(count, [=](auto group, Index i) FACTORLOOM_VECTOR_LAMBDA {
    const RowTag<T> d;
    constexpr Index lanes = hn::MaxLanes(d);
    hn::Vec<RowTag<T>> values[decltype(group)::value];
    for (Index v = 0; v < group; ++v) {
      __builtin_prefetch(prefetch_address + i + v * lanes, 0, 2);
      values[v] = hn::Sub(hn::Set(d, shift), hn::LoadU(d, energies + i + v * lanes));
    }
    exponentiate_nonpositive(d, values);
    for (Index v = 0; v < group; ++v) hn::StoreU(values[v], d, out + i + v * lanes);
  });
}

/// Returns the minimum of `count` values in every lane.
template <class D>
HWY_INLINE hn::Vec<D> find_minimum(D d, const hn::TFromD<D>* values, Index count) {
  constexpr Index lanes = hn::MaxLanes(d);
  const Index last = (count - 1) / lanes * lanes;
  auto low = hn::IfThenElse(hn::FirstN(d, count - last), hn::LoadU(d, values + last), infinite(d));
  Index i = 0;
  for (; i + lanes < last; i += 2 * lanes) {
    low = hn::Min(low, hn::Min(hn::LoadU(d, values + i), hn::LoadU(d, values + i + lanes)));
  }
  if (i < last) low = hn::Min(low, hn::LoadU(d, values + i));
  return hn::MinOfLanes(d, low);
}

/// If `count` is the number of lanes, lane i of the result is the sum of the lanes of `vector(first + i)`.
template <Index count, class D, class Vector>
HWY_INLINE hn::Vec<D> sum_lanes([[maybe_unused]] D d, Index first, const Vector& vector) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (count > 1) {
    const auto low = sum_lanes<count / 2>(d, first, vector);
    const auto high = sum_lanes<count / 2>(d, first + count / 2, vector);
    return hn::Add(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
  }
#endif
  return vector(first);
}

/// Divides the odds of each site by their sum, and returns whether all sums exceed 1e-10.
template <class T>
HWY_NOINLINE bool normalize(const T* odds, T* out, Index sites, Index labels) {
  bool is_accurate = true;
  with_row_vectors<T>(labels, [=, &is_accurate](auto d, auto vectors) FACTORLOOM_VECTOR_LAMBDA {
    constexpr Index lanes = hn::MaxLanes(d);
    constexpr Index batch = 64;
    const auto tail = hn::FirstN(d, labels - (vectors - 1) * lanes);
    T scales[batch];
    for (Index first = 0; first < sites; first += batch) {
      const Index count = std::min(batch, sites - first);
      const T* const rows = odds + first * labels;
      for (Index i = 0; i < count; i += lanes) {
        const auto sums = sum_lanes<lanes>(d, i, [=](Index site) FACTORLOOM_VECTOR_LAMBDA {
          return fold_row(d, rows + std::min(site, count - 1) * labels, vectors, tail);
        });
        is_accurate &= hn::AllTrue(d, hn::Gt(sums, hn::Set(d, 1e-10)));
        hn::StoreU(hn::Div(hn::Set(d, 1), sums), d, scales + i);
      }
      for (Index i = 0; i < count; ++i) {
        for (Index offset = i * labels, v = 0; v < vectors; ++v, offset += lanes) {
          hn::StoreU(hn::Mul(hn::Set(d, scales[i]), hn::LoadU(d, rows + offset)), d,
                     out + first * labels + offset);
        }
      }
    }
  });
  return is_accurate;
}

// Neighboring sites usually have energies of similar magnitude, so the first attempt subtracts the minimum
// over all sites. If the odds of some site nearly underflow, each site subtracts its own minimum.
template <class T>
void softmax(const T* energies, T* scratch, T* out, Index sites, Index labels, const T* prefetch_address) {
  const RowTag<T> d;
  constexpr Index lanes = hn::MaxLanes(d);
  const Index count = sites * labels;
#if HWY_TARGET != HWY_SCALAR
  if (labels == 2) {
    for (Index i = 0; i < count; i += lanes) {
      const auto pairs = hn::LoadU(d, energies + i);
      hn::Vec<RowTag<T>> odds[] = {hn::Sub(hn::Min(pairs, hn::Reverse2(d, pairs)), pairs)};
      exponentiate_nonpositive(d, odds);
      hn::StoreU(hn::Div(odds[0], hn::Add(odds[0], hn::Reverse2(d, odds[0]))), d, out + i);
    }
    return;
  }
#endif
  compute_odds(energies, hn::GetLane(find_minimum(d, energies, count)), scratch, count,
               prefetch_address != nullptr ? prefetch_address : energies);
  if (normalize(scratch, out, sites, labels)) return;
  for (Index i = 0; i < count; i += labels) {
    const auto low = find_minimum(d, energies + i, labels);
    for (Index offset = i; offset < i + labels; offset += lanes)
      hn::StoreU(hn::Sub(hn::LoadU(d, energies + offset), low), d, scratch + offset);
  }
  compute_odds<T>(scratch, 0, scratch, count, scratch);
  normalize(scratch, out, sites, labels);
}

}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
