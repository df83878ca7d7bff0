#pragma once

#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "factorloom/kernels/extremes.hpp"
#include "factorloom/shape.hpp"

namespace factorloom {

template <class T>
concept Real = std::is_same_v<T, float> || std::is_same_v<T, double>;

/// A read-only strided view of float or double values, which its copies share. Whether it keeps the values
/// alive and whether they can change are independent: values that were moved in are immutable, and those from
/// `borrow` are mutable, with or without `owned_by`. Every solve reads mutable values again.
class Array {
 public:
  /// Empty.
  Array() = default;
  /// Owns `values`, in C order. Move a large vector in.
  template <Real T>
  Array(std::vector<T> values, const Shape& shape) {
    const auto owned = std::make_shared<std::vector<T>>(std::move(values));
    *this = adopt(owned, shape);
  }
  /// Owns `values`, as a flat list.
  template <Real T>
  Array(std::vector<T> values) {
    const Shape shape(std::ssize(values));
    *this = Array(std::move(values), shape);
  }
  Array(std::initializer_list<double> values) : Array(std::vector(values)) {}

  /// Refers to memory that must outlive every copy. Strides count elements, and may be zero or negative.
  template <Real T>
  static Array borrow(const T* data, const Shape& shape, const Shape::Point& strides) {
    return {data, std::is_same_v<T, float>, shape, strides};
  }
  /// Refers to a contiguous container, in C order, that must outlive every copy.
  template <class Container>
  static Array borrow(Container& values, const Shape& shape) {
    require_size(std::ssize(values), shape);
    return borrow(std::data(values), shape, shape.strides());
  }
  template <class Container>
  static Array borrow(Container& values) {
    return borrow(values, Shape(std::ssize(values)));
  }
  /// The same view, keeping `owner` alive.
  Array owned_by(std::shared_ptr<const void> owner) const;
  /// The same view, with the promise that its values never change. Solves then do not validate them again.
  Array as_immutable() const;
  /// Shares ownership of a contiguous container, in C order, that nothing will change.
  template <class Container>
  static Array adopt(const std::shared_ptr<Container>& values, const Shape& shape) {
    return borrow(*values, shape).owned_by(values).as_immutable();
  }
  template <class Container>
  static Array adopt(const std::shared_ptr<Container>& values) {
    return adopt(values, Shape(std::ssize(*values)));
  }

  const Shape& shape() const { return shape_; }
  const Shape::Point& strides() const { return strides_; }
  Index size() const { return shape_.size(); }
  bool empty() const { return size() == 0; }
  bool is_float() const { return is_float_; }
  bool is_borrowed() const { return owner_ == nullptr; }
  bool is_mutable() const { return is_mutable_; }

  /// The values, if they have type T and lie in C order without gaps; otherwise null.
  template <Real T>
  const T* contiguous() const {
    return contiguous_ && is_float_ == std::is_same_v<T, float> ? static_cast<const T*>(data_) : nullptr;
  }
  /// The value at a flat index, unchecked.
  double operator[](Index flat) const {
    const Index offset = contiguous_ ? flat : strided_offset(flat);
    return is_float_ ? static_cast<const float*>(data_)[offset] : static_cast<const double*>(data_)[offset];
  }
  /// Copies values from flat index `first` on, whatever the type and strides.
  void read(Index first, std::span<float> out) const;
  void read(Index first, std::span<double> out) const;

  using Range = ValueSummary;
  /// Scans all the values.
  Range range() const;
  /// Returns a 64-bit hash of all the values.
  std::uint64_t compute_checksum() const;

 private:
  Array(const void* data, bool is_float, const Shape& shape, const Shape::Point& strides);
  static void require_size(Index size, const Shape& shape);
  Index strided_offset(Index flat) const;
  template <class Out>
  void read_as(Index first, std::span<Out> out) const;

  const void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
  Shape shape_ = Shape(0);
  Shape::Point strides_{};
  bool is_float_ = false;
  bool contiguous_ = true;
  bool is_mutable_ = false;
};

}  // namespace factorloom
