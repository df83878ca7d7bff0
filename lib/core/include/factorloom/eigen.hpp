#pragma once

#include <Eigen/Core>

#include "factorloom/array.hpp"

namespace factorloom {

/// A (rows, columns) view of a matrix, map or block in either storage order. The matrix must outlive it.
template <class Matrix>
Array borrow(const Eigen::DenseBase<Matrix>& matrix) {
  const Matrix& values = matrix.derived();
  return Array::borrow(values.data(), {values.rows(), values.cols()},
                       {values.rowStride(), values.colStride()});
}

/// A (rows, columns) array that owns the values of a matrix or an expression.
template <class Expression>
Array copy(const Eigen::DenseBase<Expression>& expression) {
  const auto owned = std::make_shared<typename Expression::PlainObject>(expression);
  return borrow(*owned).owned_by(owned).as_immutable();
}

}  // namespace factorloom
