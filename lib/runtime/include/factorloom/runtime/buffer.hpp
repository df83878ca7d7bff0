#pragma once

#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

/// Memory aligned for any vector, to be released with `free_aligned`. Large blocks request huge pages,
/// which makes their first touch several times cheaper. They are charged to this thread's `MemoryBudget`,
/// which may throw `MemoryLimitExceeded`.
void* allocate_aligned(Index bytes);
void free_aligned(void* memory, Index bytes);

template <class T>
struct AlignedAllocator {
  using value_type = T;

  AlignedAllocator() = default;
  template <class Other>
  AlignedAllocator(const AlignedAllocator<Other>& /*other*/) {}
  T* allocate(std::size_t count) {
    return static_cast<T*>(allocate_aligned(static_cast<Index>(count * sizeof(T))));
  }
  void deallocate(T* memory, std::size_t count) {
    free_aligned(memory, static_cast<Index>(count * sizeof(T)));
  }
  bool operator==(const AlignedAllocator&) const = default;
};

/// A vector that may grow large.
template <class T>
using LargeVector = std::vector<T, AlignedAllocator<T>>;

/// A large array of plain values. Unlike a vector, it is aligned and starts uninitialized.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  explicit Buffer(Index size) : data_(AlignedAllocator<T>().allocate(size)), size_(size) {}
  Buffer(Index size, T value) : Buffer(size) { std::uninitialized_fill_n(data(), size, value); }
  Buffer(Buffer&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer moved(std::move(other));
    std::swap(data_, moved.data_);
    std::swap(size_, moved.size_);
    return *this;
  }
  ~Buffer() {
    if (data_ != nullptr) AlignedAllocator<T>().deallocate(data_, size_);
  }

  /// For scratch memory: at least `size` values, whose contents are lost if the buffer has to grow.
  T* at_least(Index size) {
    if (size > size_) {
      *this = Buffer();
      *this = Buffer(size);
    }
    return data();
  }

  Index size() const { return size_; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }
  T& operator[](Index i) { return data()[i]; }
  const T& operator[](Index i) const { return data()[i]; }

 private:
  T* data_ = nullptr;
  Index size_ = 0;
};

}  // namespace factorloom
