#pragma once

#include <nanobind/nanobind.h>

#include "fusewise/array.hpp"

namespace fw::python {

/// From this size, the pool's reused and aligned pages are faster than NumPy's allocator.
inline constexpr std::int64_t min_pooled_bytes = 64 << 10;

/// Makes the next ndarray that this thread creates own the memory of `array`, through a NumPy data allocator
/// (NEP 49) that serves only that ndarray. The destructor restores the previous allocator. No Python code may
/// run within the scope.
class PooledAllocatorScope {
 public:
  explicit PooledAllocatorScope(const Array& array);
  PooledAllocatorScope(const PooledAllocatorScope&) = delete;
  PooledAllocatorScope& operator=(const PooledAllocatorScope&) = delete;
  ~PooledAllocatorScope();

 private:
  nanobind::object previous_handler_;
};

}  // namespace fw::python
