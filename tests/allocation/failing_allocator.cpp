#include "failing_allocator.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace {

constinit std::atomic<std::int64_t> remaining_success_count{INT64_MAX};

void* try_allocate(std::size_t size, std::size_t alignment = __STDCPP_DEFAULT_NEW_ALIGNMENT__) {
  void* address = nullptr;
  if (remaining_success_count.fetch_sub(1) <= 0) return nullptr;
  return posix_memalign(&address, std::max(alignment, sizeof address), size) == 0 ? address : nullptr;
}

void* require_memory(void* address) { return address != nullptr ? address : throw std::bad_alloc(); }

}  // namespace

void* operator new(std::size_t size) { return require_memory(try_allocate(size)); }
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept { return try_allocate(size); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return require_memory(try_allocate(size, static_cast<std::size_t>(alignment)));
}
void* operator new(std::size_t size, std::align_val_t alignment, const std::nothrow_t& /*tag*/) noexcept {
  return try_allocate(size, static_cast<std::size_t>(alignment));
}
void operator delete(void* address) noexcept { std::free(address); }
void operator delete(void* address, std::size_t /*size*/) noexcept { std::free(address); }
void operator delete(void* address, std::align_val_t /*alignment*/) noexcept { std::free(address); }
void operator delete(void* address, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  std::free(address);
}

namespace fw {

FailingAllocator::FailingAllocator(std::int64_t success_count) { remaining_success_count = success_count; }
FailingAllocator::~FailingAllocator() { remaining_success_count = INT64_MAX; }
bool FailingAllocator::has_failed() { return remaining_success_count < 0; }

}  // namespace fw
