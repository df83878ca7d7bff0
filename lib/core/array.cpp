#include "factorloom/array.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/kernels/extremes.hpp"
#include "factorloom/kernels/random.hpp"

namespace factorloom {
namespace {

// Calls `visit(span)` for consecutive runs of values that cover the array.
template <class Visit>
void for_each_chunk(const Array& array, Visit&& visit) {
  if (const auto* values = array.contiguous<float>()) return visit(std::span(values, array.size()));
  if (const auto* values = array.contiguous<double>()) return visit(std::span(values, array.size()));
  std::vector<double> chunk;
  for (Index first = 0; first < array.size(); first += std::ssize(chunk)) {
    chunk.resize(std::min<Index>(4096, array.size() - first));
    array.read(first, chunk);
    visit(std::span<const double>(chunk));
  }
}

}  // namespace

Array::Array(const void* data, bool is_float, const Shape& shape, const Shape::Point& strides)
    : data_(data), shape_(shape), strides_(strides), is_float_(is_float), is_mutable_(shape.size() > 0) {
  require(data != nullptr || shape.size() == 0, "an array cannot borrow a null pointer");
  const Shape::Point dense = shape.strides();
  for (int axis = 0; axis < shape.rank() && !empty(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != dense[axis]) contiguous_ = false;
  }
}

void Array::require_size(Index size, const Shape& shape) {
  if (size != shape.size()) fail("{} values do not fill an array of shape {}", size, shape.text());
}

Array Array::owned_by(std::shared_ptr<const void> owner) const {
  Array owning = *this;
  owning.owner_ = std::move(owner);
  return owning;
}

Array Array::as_immutable() const {
  Array immutable = *this;
  immutable.is_mutable_ = false;
  return immutable;
}

Index Array::strided_offset(Index flat) const {
  const Shape::Point at = shape_.point(flat);
  Index offset = 0;
  for (int axis = 0; axis < shape_.rank(); ++axis) offset += at[axis] * strides_[axis];
  return offset;
}

template <class Out>
void Array::read_as(Index first, std::span<Out> out) const {
  require(first >= 0 && first + std::ssize(out) <= size(), "reading past the end of an array");
  const auto copy = [&](const auto* data) {
    if (contiguous_) {
      std::copy_n(data + first, out.size(), out.begin());
      return;
    }
    const Index width = shape_[shape_.rank() - 1];
    const Index stride = strides_[shape_.rank() - 1];
    for (Index done = 0; done < std::ssize(out);) {
      const auto* row = data + strided_offset(first + done);
      const Index length = std::min(width - (first + done) % width, std::ssize(out) - done);
      for (Index i = 0; i < length; ++i) out[done + i] = static_cast<Out>(row[i * stride]);
      done += length;
    }
  };
  is_float_ ? copy(static_cast<const float*>(data_)) : copy(static_cast<const double*>(data_));
}

void Array::read(Index first, std::span<float> out) const { read_as(first, out); }
void Array::read(Index first, std::span<double> out) const { read_as(first, out); }

Array::Range Array::range() const {
  ValueSummary summary;
  for_each_chunk(*this, [&](auto values) { summary.merge(summarize_values(values)); });
  return summary;
}

std::uint64_t Array::compute_checksum() const {
  std::uint64_t checksum = 0;
  for_each_chunk(*this, [&](auto values) {
    const std::string_view bytes(reinterpret_cast<const char*>(values.data()), values.size_bytes());
    checksum = Random(checksum).next() ^ std::hash<std::string_view>()(bytes);
  });
  return checksum;
}

}  // namespace factorloom
