#include "interpreter/blocks.hpp"

#include <cstring>

#include "runtime/parallel_for.hpp"

namespace fw::interpreter {
namespace {

template <class T>
void copy_each(const std::byte* from, std::int64_t from_stride, std::byte* __restrict to,
               std::int64_t to_stride, std::int64_t count) {
  if (from_stride == 0 && to_stride == sizeof(T)) {
    T value;
    std::memcpy(&value, from, sizeof value);
    for (std::int64_t i = 0; i < count; ++i) std::memcpy(to + i * sizeof value, &value, sizeof value);
  } else {
    for (std::int64_t i = 0; i < count; ++i)
      std::memcpy(to + i * to_stride, from + i * from_stride, sizeof(T));
  }
}

}  // namespace

RowOffsets::RowOffsets(const ir::Shape& shape, const Dims& strides) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    std::int64_t span = 0;
    if (!extents_.empty() && !__builtin_mul_overflow(shape[axis], strides[axis], &span) &&
        span == get_stride()) {
      extents_.back() *= shape[axis];
      strides_.back() = strides[axis];
    } else {
      extents_.push_back(shape[axis]);
      strides_.push_back(strides[axis]);
    }
  }
  if (extents_.empty()) {
    extents_.push_back(1);
    strides_.push_back(0);
  }
}

Dims get_broadcast_strides(const View& array, const ir::Shape& shape) {
  Dims strides = Dims::filled(shape.size() - array.shape.size(), 0);
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    strides.push_back(array.shape[axis] == 1 ? 0 : array.strides[axis]);
  }
  return strides;
}

void copy_elements(const std::byte* from, std::int64_t from_stride, std::byte* to, std::int64_t to_stride,
                   std::int64_t size, std::int64_t count) {
  if (from_stride == size && to_stride == size) {
    std::memcpy(to, from, count * size);
    return;
  }
  switch (size) {
    case 1: return copy_each<std::uint8_t>(from, from_stride, to, to_stride, count);
    case 2: return copy_each<std::uint16_t>(from, from_stride, to, to_stride, count);
    case 4: return copy_each<std::uint32_t>(from, from_stride, to, to_stride, count);
    default: return copy_each<std::uint64_t>(from, from_stride, to, to_stride, count);
  }
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): `read` fills the buffer
BlockReader::BlockReader(const View& array, const ir::Shape& shape)
    : data_(static_cast<const std::byte*>(array.data)),
      size_(size_of(array.dtype)),
      rows_(shape, get_broadcast_strides(array, shape)) {}

const std::byte* BlockReader::read(std::int64_t begin, std::int64_t count) {
  if (rows_.has_single_row() && rows_.get_stride() == size_) return data_ + begin * size_;
  if (rows_.has_single_row() && rows_.get_stride() == 0 && count <= buffered_) return buffer_.data();
  buffered_ = 0;
  rows_.for_each_segment(begin, count, [&](std::int64_t offset, std::int64_t length) {
    copy_elements(data_ + offset, rows_.get_stride(), buffer_.data() + buffered_ * size_, size_, size_,
                  length);
    buffered_ += length;
  });
  return buffer_.data();
}

void for_each_chunk(std::int64_t count,
                    const std::function<void(std::int64_t, std::int64_t)>& process_range) {
  constexpr std::int64_t chunk = 16 * block_length;
  if (count == 0) return;
  runtime::parallel_for((count + chunk - 1) / chunk, [&](std::int64_t index) {
    process_range(index * chunk, std::min(count, (index + 1) * chunk));
  });
}

}  // namespace fw::interpreter
