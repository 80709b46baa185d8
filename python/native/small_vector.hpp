#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

namespace fw::python {

/// A vector of fixed capacity. Its storage is inline up to `local_capacity` items, and otherwise on the heap.
template <class T>
class SmallVector {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  explicit SmallVector(std::size_t capacity)
      : capacity_(capacity),
        items_(capacity <= local_capacity ? reinterpret_cast<T*>(local_)
                                          : std::allocator<T>().allocate(capacity)) {}
  SmallVector(const SmallVector&) = delete;
  SmallVector& operator=(const SmallVector&) = delete;
  ~SmallVector() {
    if (capacity_ > local_capacity) std::allocator<T>().deallocate(items_, capacity_);
  }

  template <class... Arguments>
  void emplace_back(Arguments&&... arguments) {
    std::construct_at(items_ + size_, std::forward<Arguments>(arguments)...);
    ++size_;
  }

  T& operator[](std::size_t index) { return items_[index]; }
  [[nodiscard]] std::span<const T> span() const { return {items_, size_}; }

 private:
  static constexpr std::size_t local_capacity = 16;

  std::size_t size_ = 0;
  std::size_t capacity_;
  T* items_;
  alignas(T) std::byte local_[local_capacity * sizeof(T)];  // NOLINT(bugprone-sizeof-expression)
};

}  // namespace fw::python
