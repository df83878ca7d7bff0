#pragma once

#include <cmath>
#include <initializer_list>

namespace factorloom::assignment {

/// A compensated sum (Knuth's two-sum), in which very large terms may cancel.
class CompensatedSum {
 public:
  CompensatedSum(std::initializer_list<double> terms = {}) {
    for (const double term : terms) add(term);
  }

  void add(double term) {
    const double sum = high_ + term;
    const double added = sum - high_;
    low_ += (high_ - (sum - added)) + (term - added);
    high_ = sum;
  }
  double value() const { return std::isfinite(high_) ? high_ + low_ : high_; }

 private:
  double high_ = 0;
  double low_ = 0;
};

}  // namespace factorloom::assignment
