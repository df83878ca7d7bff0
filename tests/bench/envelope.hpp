#pragma once

#include <cstddef>
#include <limits>
#include <vector>

namespace bench {

/// The baseline: the lower envelope of parabolas (Felzenszwalb and Huttenlocher 2012), one line at a time.
template <class T>
class Envelope {
 public:
  explicit Envelope(std::ptrdiff_t max_size) : line_(max_size), bounds_(max_size + 1), sites_(max_size) {}

  void transform(const T* in, T* out, int size, std::ptrdiff_t stride, T weight, T shift = 0) {
    for (int p = 0; p < size; ++p) line_[p] = in[p * stride];
    const auto height = [&](int p) { return line_[p] + weight * static_cast<T>(p) * static_cast<T>(p); };
    const auto crossing = [&](int p, int q) {
      return (height(q) - height(p)) / (2 * weight * static_cast<T>(q - p));
    };
    int top = 0;
    sites_[0] = 0;
    bounds_[0] = -std::numeric_limits<T>::infinity();
    for (int p = 1; p < size; ++p) {
      T from = crossing(sites_[top], p);
      while (from <= bounds_[top]) from = crossing(sites_[--top], p);
      sites_[++top] = p;
      bounds_[top] = from;
    }
    bounds_[top + 1] = std::numeric_limits<T>::infinity();
    for (int q = 0, k = 0; q < size; ++q) {
      const T at = static_cast<T>(q) + shift;
      while (bounds_[k + 1] < at) ++k;
      const T offset = at - static_cast<T>(sites_[k]);
      out[q * stride] = line_[sites_[k]] + weight * offset * offset;
    }
  }

 private:
  std::vector<T> line_;
  std::vector<T> bounds_;
  std::vector<int> sites_;
};

}  // namespace bench
