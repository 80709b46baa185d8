#include "tests/harness/engine/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <format>
#include <numeric>

#include "ir/evaluate.hpp"

namespace fw::harness {
namespace {

/// Calls `visit(address)` for each element, in C order.
template <class Visit>
void for_each_element(const View& array, Visit visit) {
  Dims indices = Dims::filled(array.shape.size(), 0);
  std::int64_t offset = 0;
  for (std::int64_t remaining = array.size(); remaining > 0; --remaining) {
    visit(static_cast<std::byte*>(array.data) + offset);
    for (std::size_t axis = indices.size(); axis-- > 0;) {
      offset += array.strides[axis];
      if (++indices[axis] < array.shape[axis]) break;
      offset -= array.strides[axis] * array.shape[axis];
      indices[axis] = 0;
    }
  }
}

void copy_element(void* to, const void* from, DType dtype) {
  switch (size_of(dtype)) {
    case 1: std::memcpy(to, from, 1); break;
    case 2: std::memcpy(to, from, 2); break;
    case 4: std::memcpy(to, from, 4); break;
    default: std::memcpy(to, from, 8);
  }
}

std::uint64_t swap_bytes_if_needed(const View& array, std::uint64_t element) {
  return array.swapped ? __builtin_bswap64(element) >> (64 - 8 * size_of(array.dtype)) : element;
}

}  // namespace

Elements read_elements(const View& array) {
  Elements elements(array.size());
  std::uint64_t* next = elements.data();
  for_each_element(array, [&](const std::byte* address) {
    std::uint64_t element = 0;
    copy_element(&element, address, array.dtype);
    *next++ = swap_bytes_if_needed(array, element);
  });
  return elements;
}

void write_elements(const View& array, const Elements& elements) {
  const std::uint64_t* next = elements.data();
  for_each_element(array, [&](std::byte* address) {
    const std::uint64_t element = swap_bytes_if_needed(array, *next++);
    copy_element(address, &element, array.dtype);
  });
}

Array make_dense_copy(const View& view) {
  const Array copy(view.dtype, view.shape);
  write_elements(copy, read_elements(view));
  return copy;
}

std::uint64_t convert_element(std::uint64_t element, DType from, DType to) {
  return ir::evaluate(ir::Opcode::cast, from, to, std::array{element}).value();
}

double to_double(std::uint64_t element, DType dtype) {
  return std::bit_cast<double>(convert_element(element, dtype, DType::float64));
}

std::string to_string(std::uint64_t element, DType dtype) {
  if (is_float(dtype)) return std::format("{}", to_double(element, dtype));
  if (is_signed(dtype))
    return std::to_string(static_cast<std::int64_t>(convert_element(element, dtype, DType::int64)));
  return std::to_string(element);
}

Dims Layout::compute_strides(const Dims& shape, DType dtype) const {
  Dims axes_innermost_first = shape;
  std::iota(axes_innermost_first.begin(), axes_innermost_first.end(), 0);
  if (order != Order::fortran) std::ranges::reverse(axes_innermost_first);
  if (order == Order::last_outermost && !shape.empty())
    std::ranges::rotate(axes_innermost_first, axes_innermost_first.begin() + 1);

  Dims result = shape;
  std::int64_t stride = size_of(dtype) + element_gap;
  for (const std::int64_t axis : axes_innermost_first) {
    const std::size_t index_from_last = shape.size() - 1 - axis;
    const std::int64_t step = index_from_last < steps.size() ? steps[index_from_last] : 1;
    result[axis] = stride * step;
    stride *= std::max<std::int64_t>(1, shape[axis] * std::abs(step)) +
              (axis == axes_innermost_first[0] ? row_gap : 0);
  }
  return result;
}

GuardedArray::GuardedArray(DType dtype, const Dims& shape, const Layout& layout, std::int64_t shift) {
  const Dims strides = layout.compute_strides(shape, dtype);
  std::int64_t low = std::min<std::int64_t>(shift, 0);
  std::int64_t high = std::max<std::int64_t>(shift, 0) + size_of(dtype);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    (strides[axis] < 0 ? low : high) += strides[axis] * (shape[axis] - 1);
  }
  if (shape.product() == 0) low = high = 0;

  const std::int64_t page_size = sysconf(_SC_PAGESIZE);
  const std::int64_t usable_bytes =
      (high - low + layout.misalignment + page_size - 1) / page_size * page_size;
  const std::size_t mapping_bytes = usable_bytes + 2 * page_size;
  void* pages = mmap(nullptr, mapping_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  mapping_ = {pages, [mapping_bytes](void* start) { munmap(start, mapping_bytes); }};
  bytes_ = {static_cast<std::byte*>(pages) + page_size, static_cast<std::size_t>(usable_bytes)};
  if (mprotect(bytes_.data(), usable_bytes, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  std::memset(bytes_.data(), 0xa5, usable_bytes);

  const std::int64_t data_offset =
      layout.ends_at_guard_page ? usable_bytes - high - layout.misalignment : layout.misalignment - low;
  view_ = View(static_cast<void*>(bytes_.data() + data_offset), dtype, shape, strides);
  view_.swapped = layout.swapped;
}

void GuardedArray::restore(const View& region) {
  if (std::less<void*>()(region.data, bytes_.data()) ||
      !std::less<void*>()(region.data, bytes_.data() + bytes_.size()))
    return;
  for_each_element(region, [&](std::byte* address) {
    copy_element(address, &saved_[address - bytes_.data()], region.dtype);
  });
}

std::optional<std::int64_t> GuardedArray::restore_all() {
  if (saved_.empty() || std::memcmp(bytes_.data(), saved_.data(), saved_.size()) == 0) return std::nullopt;
  const std::byte* changed = &*std::ranges::mismatch(bytes_, saved_).in1;
  std::memcpy(bytes_.data(), saved_.data(), saved_.size());
  return changed - static_cast<std::byte*>(view_.data);
}

}  // namespace fw::harness
