#pragma once

#include <array>
#include <initializer_list>
#include <span>
#include <string>

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

/// A variable is its position in the model, and a label its position in the variable's label space.
using Variable = std::int32_t;
using Label = std::int32_t;

/// The extents of an N-dimensional array. Flat indices run in C order: the last axis changes fastest.
class Shape {
 public:
  static constexpr int max_rank = 8;
  /// A position or a step along each axis; entries past the rank are zero.
  using Point = std::array<Index, max_rank>;

  /// No axes, and one element.
  Shape() = default;
  Shape(Index extent) : Shape({extent}) {}
  Shape(std::initializer_list<Index> extents) : Shape(std::span(extents.begin(), extents.size())) {}
  /// Throws on a negative extent, too many axes, or a size that overflows.
  explicit Shape(std::span<const Index> extents);

  int rank() const { return rank_; }
  Index size() const { return size_; }
  Index operator[](int axis) const { return extents_[axis]; }
  std::span<const Index> extents() const { return {extents_.data(), static_cast<std::size_t>(rank_)}; }

  /// The axes of this shape followed by those of `other`.
  Shape operator*(const Shape& other) const;
  bool operator==(const Shape&) const = default;

  Point strides() const;
  Point point(Index flat) const;
  Index flat(const Point& point) const;
  /// As in "(480, 640)".
  std::string text() const;

 private:
  Point extents_{};
  Index size_ = 1;
  int rank_ = 0;
};

/// Consecutive variables, arranged in a shape, that share one label space.
struct Block {
  Variable first = 0;
  Shape shape;
  Shape labels;

  Index size() const { return shape.size(); }
  Label label_count() const { return static_cast<Label>(labels.size()); }
  bool contains(Variable variable) const { return variable >= first && variable - first < size(); }
  /// The variable at a flat index. Throws outside the block.
  Variable operator[](Index site) const;
  /// The variable at a position, such as `pixels.at({y, x})`. Throws outside the block.
  Variable at(std::initializer_list<Index> position) const;
  bool operator==(const Block&) const = default;
};

}  // namespace factorloom
