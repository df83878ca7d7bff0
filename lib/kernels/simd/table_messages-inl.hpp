#include "factorloom/kernels/table_messages.hpp"

HWY_BEFORE_NAMESPACE();
namespace factorloom::HWY_NAMESPACE {
namespace {

using Counts = std::span<const std::int32_t>;

// The three ways to contract a table. `shifted_sum` adds up exp(shift - energy) for a known shift per output.
enum class Pass : std::uint8_t { min, product, shifted_sum };

template <Pass Kind, class V>
HWY_INLINE V join(V a, V b) {
  return Kind == Pass::product ? hn::Mul(a, b) : hn::Add(a, b);
}

template <Pass Kind, class D, class V>
HWY_INLINE V accumulate([[maybe_unused]] D d, V partial, V a, V b, [[maybe_unused]] V shift) {
  if constexpr (Kind == Pass::min) {
    return hn::Min(partial, hn::Add(a, b));
  } else if constexpr (Kind == Pass::product) {
    return hn::MulAdd(a, b, partial);
  } else {
    return hn::Add(partial, safe_exp(d, hn::Sub(shift, hn::Add(a, b))));
  }
}

template <Pass Kind>
constexpr double initial_value = Kind == Pass::min ? infinity : 0;

// Computes the message to position `target`, one row of the table's last axis at a time.
struct Contraction {
  const double* table;
  Index table_count;
  Counts counts;
  Index lanes;
  const double* const* in;
  Index target;
  double* out;
  const double* shifts;  // has the layout of `out`; only `shifted_sum` uses the values

  // Contracts one row for the lanes from `n` on. `others` is the join of the inputs of the earlier axes.
  template <Pass Kind, class D>
  HWY_INLINE void contract_row_across_lanes(D d, Index n, Index entry, Index label, hn::Vec<D> others) const {
    const Index width = counts.back();
    const auto value = [&](Index j) FACTORLOOM_VECTOR_LAMBDA {
      return table_count == 1 ? hn::Set(d, table[entry + j]) : hn::LoadU(d, table + (entry + j) * lanes + n);
    };
    if (target + 1 == std::ssize(counts)) {
      for (Index j = 0, offset = n; j < width; ++j, offset += lanes) {
        hn::StoreU(
            accumulate<Kind>(d, hn::LoadU(d, out + offset), value(j), others, hn::LoadU(d, shifts + offset)),
            d, out + offset);
      }
      return;
    }
    const double* last = in[counts.size() - 1] + n;
    const Index offset = label * lanes + n;
    const auto shift = hn::LoadU(d, shifts + offset);
    auto total = hn::LoadU(d, out + offset);
    for (Index j = 0; j < width; ++j) {
      total = accumulate<Kind>(d, total, value(j), join<Kind>(others, hn::LoadU(d, last + j * lanes)), shift);
    }
    hn::StoreU(total, d, out + offset);
  }

  // Contracts one row of a single factor, vectorized over its labels.
  template <Pass Kind>
  HWY_INLINE void contract_row_along_labels(Index entry, Index label, double others) const {
    const double* row = table + entry;
    if (target + 1 == std::ssize(counts)) {
      for_each_vector<double>(counts.back(), [&](auto d, Index j) FACTORLOOM_VECTOR_LAMBDA {
        const auto total = accumulate<Kind>(d, hn::LoadU(d, out + j), hn::LoadU(d, row + j),
                                            hn::Set(d, others), hn::LoadU(d, shifts + j));
        hn::StoreU(total, d, out + j);
      });
      return;
    }
    const hn::ScalableTag<double> d;
    const auto step = static_cast<Index>(hn::Lanes(d));
    const double* last = in[counts.size() - 1];
    const Index width = counts.back();
    auto total = hn::Set(d, initial_value<Kind>);
    for (Index j = 0; j < width; j += step) {
      // The last vector overlaps the previous one, so the lanes already accumulated are masked.
      const Index from = std::min(j, width - step);
      const auto joined = join<Kind>(hn::Set(d, others), hn::LoadU(d, last + from));
      total = hn::IfThenElse(
          hn::FirstN(d, j - from), total,
          accumulate<Kind>(d, total, hn::LoadU(d, row + from), joined, hn::Set(d, shifts[label])));
    }
    out[label] = Kind == Pass::min ? std::min(out[label], hn::GetLane(hn::MinOfLanes(d, total)))
                                   : out[label] + hn::GetLane(hn::SumOfLanes(d, total));
  }

  // Calls `visit(entry, label, others)` for each label of `axis`, with the arguments of the next axis.
  template <Pass Kind, class D, class Visit>
  HWY_INLINE void for_each_label(D d, Index n, Index axis, Index entry, Index label, hn::Vec<D> others,
                                 const Visit& visit) const {
    for (Index l = 0; l < counts[axis]; ++l) {
      const auto joined =
          axis == target ? others : join<Kind>(others, hn::LoadU(d, in[axis] + l * lanes + n));
      visit((entry + l) * counts[axis + 1], axis == target ? l : label, joined);
    }
  }

  // Contracts the last two axes.
  template <Pass Kind, class D>
  HWY_INLINE void contract_matrix(D d, Index n, Index first_entry, Index target_label,
                                  hn::Vec<D> prefix) const {
    constexpr auto vector_lanes = static_cast<Index>(hn::MaxLanes(hn::ScalableTag<double>()));
    for_each_label<Kind>(d, n, std::ssize(counts) - 2, first_entry, target_label, prefix,
                         [&](Index entry, Index label, hn::Vec<D> others) FACTORLOOM_VECTOR_LAMBDA {
                           if constexpr (hn::MaxLanes(D()) < vector_lanes) {
                             if (lanes == 1 && counts.back() >= vector_lanes)
                               return contract_row_along_labels<Kind>(entry, label, hn::GetLane(others));
                           }
                           contract_row_across_lanes<Kind>(d, n, entry, label, others);
                         });
  }

  // Calls `contract_matrix`. Inlining is profitable only for the SIMD passes without an exponential.
  template <Pass Kind, class D>
  HWY_INLINE void call_contract_matrix(D d, Index n, Index entry, Index label, hn::Vec<D> prefix) const {
    if constexpr (Kind == Pass::shifted_sum || HWY_TARGET == HWY_SCALAR) {
      contract_matrix_out_of_line<Kind>(d, n, entry, label, prefix);
    } else {
      contract_matrix<Kind>(d, n, entry, label, prefix);
    }
  }

  template <Pass Kind, class D>
  HWY_NOINLINE void contract_matrix_out_of_line(D d, Index n, Index entry, Index label,
                                                hn::Vec<D> prefix) const {
    contract_matrix<Kind>(d, n, entry, label, prefix);
  }

  // Contracts the last `axis_count` >= 3 axes. With an axis that counts up from zero, GCC would clone this
  // function for each level of the recursion.
  template <Pass Kind, class D>
  HWY_NOINLINE void contract_axes(D d, Index n, Index axis_count, Index first_entry, Index target_label,
                                  hn::Vec<D> prefix) const {
    const Contraction local = *this;  // a copy that the stores cannot alias
    local.for_each_label<Kind>(d, n, std::ssize(counts) - axis_count, first_entry, target_label, prefix,
                               [&](Index entry, Index label, hn::Vec<D> others) FACTORLOOM_VECTOR_LAMBDA {
                                 if (axis_count > 3)
                                   return contract_axes<Kind>(d, n, axis_count - 1, entry, label, others);
                                 local.call_contract_matrix<Kind>(d, n, entry, label, others);
                               });
  }

  template <Pass Kind>
  void run() const {
    std::fill_n(out, counts[target] * lanes, initial_value<Kind>);
    const Contraction local = *this;
    for_each_vector<double>(lanes, [&](auto d, Index n) FACTORLOOM_VECTOR_LAMBDA {
      const auto identity = hn::Set(d, Kind == Pass::product ? 1 : 0);
      if (counts.size() == 1) return contract_row_across_lanes<Kind>(d, n, 0, 0, identity);
      if (counts.size() == 2) return local.call_contract_matrix<Kind>(d, n, 0, 0, identity);
      contract_axes<Kind>(d, n, std::ssize(counts), 0, 0, identity);
    });
  }
};

// Writes exp(lowest - energy) for rows of `lanes` energies, and returns the largest finite energy - lowest.
HWY_NOINLINE double exponentiate(const double* energies, Index rows, Index lanes, double* lowest,
                                 double* likelihoods) {
  const hn::ScalableTag<double> full;
  auto max_spread = hn::Zero(full);
  double spread = 0;
  const auto convert = [&](auto d, Index offset, auto low) FACTORLOOM_VECTOR_LAMBDA {
    const auto energy = hn::LoadU(d, energies + offset);
    const auto reduced_cost = hn::IfThenElseZero(hn::Lt(energy, infinite(d)), hn::Sub(energy, low));
    if constexpr (std::is_same_v<decltype(low), decltype(max_spread)>) {
      max_spread = hn::Max(max_spread, reduced_cost);
    } else {
      spread = std::max(spread, hn::GetLane(reduced_cost));
    }
    hn::StoreU(safe_exp(d, hn::Sub(low, energy)), d, likelihoods + offset);
  };
  if (lanes == 1) {
    *lowest = *std::min_element(energies, energies + rows);
    for_each_vector<double>(
        rows, [&](auto d, Index i) FACTORLOOM_VECTOR_LAMBDA { convert(d, i, hn::Set(d, *lowest)); });
  } else {
    for_each_vector<double>(lanes, [&](auto d, Index n) FACTORLOOM_VECTOR_LAMBDA {
      auto low = infinite(d);
      for (Index row = 0; row < rows; ++row) low = hn::Min(low, hn::LoadU(d, energies + row * lanes + n));
      hn::StoreU(low, d, lowest + n);
      for (Index row = 0; row < rows; ++row) convert(d, row * lanes + n, low);
    });
  }
  return std::max(spread, hn::GetLane(hn::MaxOfLanes(full, max_spread)));
}

// out = shifts - ln(sums)
HWY_NOINLINE void convert_to_energies(const double* sums, const double* shifts, Index size, double* out) {
  for_each_vector<double>(size, [&](auto d, Index i) FACTORLOOM_VECTOR_LAMBDA {
    hn::StoreU(hn::Sub(hn::LoadU(d, shifts + i), safe_log(d, hn::LoadU(d, sums + i))), d, out + i);
  });
}

// Returns false and writes no output if a product could underflow.
bool sum_by_likelihoods(const PackedTables& tables, Counts counts, Index lanes,
                        std::span<const double* const> in, std::span<double* const> out) {
  constexpr double max_safe_spread = 680;
  const Index arity = std::ssize(counts);
  Index labels = 0;
  for (const Index count : counts) labels += count;
  thread_local std::vector<double> scratch;
  thread_local std::vector<const double*> row_pointers;
  scratch.resize(std::max<std::size_t>(scratch.size(), (2 * labels + arity) * lanes));
  row_pointers.resize(arity);
  const double** rows = row_pointers.data();
  double* lowest = scratch.data();
  double* unused = lowest + arity * lanes;

  const Index requested_count = std::ranges::count_if(out, [](const double* row) { return row != nullptr; });
  double spread = tables.spread;
  for (Index p = 0; p < arity; ++p) {
    if (requested_count == 1 && out[p] != nullptr) continue;
    spread += exponentiate(in[p], counts[p], lanes, lowest + p * lanes, unused);
    rows[p] = unused;
    unused += counts[p] * lanes;
  }
  if (spread > max_safe_spread) return false;

  for (Index p = 0; p < arity; ++p) {
    if (out[p] == nullptr) continue;
    Contraction{tables.likelihoods.data(), tables.count, counts, lanes, rows, p, out[p], out[p]}
        .run<Pass::product>();
    double* shifts = unused;
    tables.count == 1 ? std::fill_n(shifts, lanes, tables.lowest[0])
                      : std::copy_n(tables.lowest.data(), lanes, shifts);
    for (Index q = 0; q < arity; ++q) {
      if (q != p) std::transform(shifts, shifts + lanes, lowest + q * lanes, shifts, std::plus());
    }
    for (Index i = lanes; i < counts[p] * lanes; i += lanes) std::copy_n(shifts, lanes, shifts + i);
    convert_to_energies(out[p], shifts, counts[p] * lanes, out[p]);
  }
  return true;
}

void compute_table_messages(Semiring semiring, const PackedTables& tables, Counts counts, Index lanes,
                            std::span<const double* const> in, std::span<double* const> out) {
  if (semiring == Semiring::sum && !tables.likelihoods.empty() &&
      sum_by_likelihoods(tables, counts, lanes, in, out))
    return;
  for (Index p = 0; p < std::ssize(counts); ++p) {
    if (out[p] == nullptr) continue;
    Contraction contraction{
        tables.energies.data(), tables.count, counts, lanes, in.data(), p, out[p], out[p]};
    contraction.run<Pass::min>();
    if (semiring == Semiring::min) continue;
    thread_local std::vector<double> sums;
    sums.resize(counts[p] * lanes);
    contraction.out = sums.data();
    contraction.run<Pass::shifted_sum>();
    convert_to_energies(sums.data(), out[p], counts[p] * lanes, out[p]);
  }
}

}  // namespace
}  // namespace factorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
