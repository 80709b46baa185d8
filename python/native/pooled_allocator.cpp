#include "python/native/pooled_allocator.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <tuple>

#include "python/native/numpy_api.hpp"

namespace fw::python {
namespace {

namespace nb = nanobind;

constexpr const char* capsule_name = "mem_handler";  // required by NumPy

/// The allocator of one ndarray. Its first allocation is the pooled block. NumPy may also use an array's
/// allocator for resizing and for work buffers, and those come from the C heap.
class PooledAllocator {
 public:
  explicit PooledAllocator(const Array& array)
      : owner_(array.owner()),
        data_(array.data),
        byte_count_(static_cast<std::size_t>(array.size() * size_of(array.dtype))) {}
  PooledAllocator(const PooledAllocator&) = delete;
  PooledAllocator& operator=(const PooledAllocator&) = delete;

  /// Returns the capsule that NumPy takes as a handler. It owns `allocator`.
  static nb::object create_handler(std::unique_ptr<PooledAllocator> allocator) {
    nb::object capsule = nb::steal(PyCapsule_New(&allocator->handler_, capsule_name, [](PyObject* self) {
      auto* handler = static_cast<PyDataMem_Handler*>(PyCapsule_GetPointer(self, capsule_name));
      delete static_cast<PooledAllocator*>(handler->allocator.ctx);
    }));
    if (!capsule.is_valid()) nb::raise_python_error();
    std::ignore = allocator.release();
    return capsule;
  }

 private:
  static void* allocate_memory(void* context, std::size_t byte_count) noexcept {
    auto& self = *static_cast<PooledAllocator*>(context);
    if (self.is_claimed_ || byte_count != self.byte_count_) return std::malloc(byte_count);
    self.is_claimed_ = true;
    return self.data_;
  }

  static void* allocate_zeroed_memory(void* /*context*/, std::size_t count, std::size_t size) noexcept {
    return std::calloc(count, size);
  }

  static void* reallocate_memory(void* context, void* address, std::size_t byte_count) noexcept {
    const auto& self = *static_cast<PooledAllocator*>(context);
    if (address == nullptr || address != self.data_) return std::realloc(address, byte_count);
    void* new_address = std::malloc(byte_count);
    if (new_address == nullptr) return nullptr;
    std::memcpy(new_address, address, std::min(byte_count, self.byte_count_));
    free_memory(context, address, self.byte_count_);
    return new_address;
  }

  static void free_memory(void* context, void* address, std::size_t /*byte_count*/) noexcept {
    auto& self = *static_cast<PooledAllocator*>(context);
    if (address != self.data_) return std::free(address);
    self.data_ = nullptr;
    self.owner_.reset();
  }

  PyDataMem_Handler handler_{
      "fusewise_pool", 1, {this, allocate_memory, allocate_zeroed_memory, reallocate_memory, free_memory}};
  std::shared_ptr<void> owner_;
  void* data_;  ///< Null once the block is back in the pool.
  std::size_t byte_count_;
  bool is_claimed_ = false;
};

}  // namespace

// NumPy keeps the current handler in a context variable, so other threads and tasks never see this one.
PooledAllocatorScope::PooledAllocatorScope(const Array& array) {
  const nb::object handler = PooledAllocator::create_handler(std::make_unique<PooledAllocator>(array));
  previous_handler_ = nb::steal(PyDataMem_SetHandler(handler.ptr()));
  if (!previous_handler_.is_valid()) nb::raise_python_error();
}

PooledAllocatorScope::~PooledAllocatorScope() {
  PyObject* handler = PyDataMem_SetHandler(previous_handler_.ptr());
  if (handler == nullptr) PyErr_WriteUnraisable(nullptr);
  Py_XDECREF(handler);
}

}  // namespace fw::python
