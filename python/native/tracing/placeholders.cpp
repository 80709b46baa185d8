#include "python/native/tracing/placeholders.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>

#include "python/native/pooled_allocator.hpp"

namespace fw::python {

PlaceholderRange placeholder_range;

namespace {

constexpr std::uint64_t max_placeholder_bytes = std::uint64_t{1} << 36;

/// The range is readable, so that a debugger that prints a placeholder sees zeros. It uses no memory.
void reserve_placeholder_range() {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  for (std::uint64_t size = std::min<std::uint64_t>(max_placeholder_bytes, limit.rlim_cur / 8); size > 0;
       size /= 16) {
    void* address =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (address == MAP_FAILED) continue;
    madvise(address, size, MADV_DONTDUMP);
    placeholder_range = {static_cast<char*>(address), size};
    return;
  }
}

PyArrayObject_fields& get_fields(nb::handle array) {
  return *reinterpret_cast<PyArrayObject_fields*>(array.ptr());
}

nb::object create_ndarray(PyArray_Descr* dtype, std::span<const npy_intp> shape, const npy_intp* strides,
                          char* data) {
  Py_INCREF(dtype);
  return steal_or_throw(PyArray_NewFromDescr(&PyArray_Type, dtype, static_cast<int>(shape.size()),
                                             shape.data(), strides, data,
                                             data != nullptr ? NPY_ARRAY_WRITEABLE : 0, nullptr));
}

}  // namespace

nb::object create_placeholder(PyArray_Descr* dtype, std::span<const npy_intp> shape,
                              std::span<const npy_intp> strides) {
  if (placeholder_range.begin == nullptr) reserve_placeholder_range();
  auto byte_count = static_cast<double>(PyDataType_ELSIZE(dtype));
  for (const npy_intp extent : shape) byte_count *= static_cast<double>(extent);
  if (byte_count >= static_cast<double>(placeholder_range.byte_count)) return {};
  return create_ndarray(dtype, shape, strides.empty() ? nullptr : strides.data(), placeholder_range.begin);
}

nb::object allocate_like(nb::handle placeholder) {
  PyArray_Descr* dtype = PyArray_DESCR(as_ndarray(placeholder));
  const std::span shape = get_shape(placeholder);
  const npy_intp* strides = shape.size() > 1 ? get_strides(placeholder).data() : nullptr;
  const npy_intp byte_count = count_elements(shape) * PyDataType_ELSIZE(dtype);
  if (byte_count < min_pooled_bytes) return create_ndarray(dtype, shape, strides, nullptr);
  const PooledAllocatorScope allocator(Array(DType::uint8, {byte_count}));
  return create_ndarray(dtype, shape, strides, nullptr);
}

void move_data(nb::handle source, nb::handle placeholder) {
  PyArrayObject_fields& from = get_fields(source);
  PyArrayObject_fields& to = get_fields(placeholder);
  std::swap(from.data, to.data);
  std::swap(from.mem_handler, to.mem_handler);
  std::swap(from.base, to.base);
  std::ranges::copy(get_shape(source), to.dimensions);
  to.flags |= from.flags & NPY_ARRAY_OWNDATA;
  from.flags &= ~NPY_ARRAY_OWNDATA;
}

void relocate_view(nb::handle view, nb::handle root) {
  get_fields(view).data = get_fields(root).data + (get_fields(view).data - placeholder_range.begin);
}

}  // namespace fw::python
