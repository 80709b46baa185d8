#include "interpreter/operations.hpp"

#include <cstring>

#include "interpreter/blocks.hpp"
#include "interpreter/complex.hpp"
#include "interpreter/kernels.hpp"

namespace fw::interpreter {
namespace {

using ir::Opcode;

std::byte* get_bytes(const View& array) { return static_cast<std::byte*>(array.data); }

std::int64_t load_int64(const std::byte* elements, std::int64_t position) {
  std::int64_t value = 0;
  std::memcpy(&value, elements + position * sizeof value, sizeof value);
  return value;
}

ir::Shape broadcast_shapes(const Tensors& operands) {
  ir::Shape shape;
  for (const Tensor& operand : operands) {
    const std::optional<ir::Shape> wider = ir::broadcast(shape, operand->shape);
    if (!wider) ir::throw_internal_error("the reference was given shapes that do not broadcast");
    shape = *wider;
  }
  return shape;
}

Tensor map_elements(const std::function<Loop>& loop, const Tensors& operands, DType dtype) {
  const Tensor result = std::make_shared<Array>(dtype, broadcast_shapes(operands));
  for_each_chunk(result->size(), [&](std::int64_t begin, std::int64_t end) {
    std::array<std::unique_ptr<BlockReader>, 3> readers;
    for (std::size_t k = 0; k < operands.size(); ++k) {
      readers.at(k) = std::make_unique<BlockReader>(*operands[k], result->shape);
    }
    for (; begin < end; begin += block_length) {
      const std::int64_t count = std::min(block_length, end - begin);
      const auto block = [&](std::size_t k) { return readers[k] ? readers[k]->read(begin, count) : nullptr; };
      loop(block(0), block(1), block(2), get_bytes(*result) + begin * size_of(dtype), count);
    }
  });
  return result;
}

Tensor make_alias(const Tensor& source, DType dtype, const ir::Shape& shape, const ir::Access& access) {
  std::byte* data = get_bytes(*source) + (shape.product() == 0 ? 0 : access.offset);
  return std::make_shared<Array>(View(static_cast<void*>(data), dtype, shape, access.strides),
                                 source->owner());
}

Tensor slice(const Tensor& source, std::int64_t axis, std::int64_t start, std::int64_t length) {
  ir::Shape shape = source->shape;
  shape[axis] = length;
  return make_alias(source, source->dtype, shape, {start * source->strides[axis], source->strides});
}

Tensor reduce_axis(Opcode combine, Tensor source, std::int64_t axis) {
  Tensors remainders;
  while (source->shape[axis] > 1) {
    const std::int64_t half = source->shape[axis] / 2;
    if (source->shape[axis] % 2 != 0) remainders.push_back(slice(source, axis, 2 * half, 1));
    source = apply(combine, {slice(source, axis, 0, half), slice(source, axis, half, half)});
  }
  for (const Tensor& remainder : remainders) source = apply(combine, {source, remainder});
  return source;
}

}  // namespace

Tensor constant(DType dtype, std::uint64_t bits) {
  const auto element = std::make_shared<std::array<std::uint64_t, 2>>(std::array{bits, bits});
  return std::make_shared<Array>(View(static_cast<void*>(element.get()), dtype, {}, {}), element);
}

Tensor index(const ir::Shape& shape, const ir::Access& access) {
  const Tensor result = std::make_shared<Array>(DType::int64, shape);
  const RowOffsets rows(shape, access.strides);
  for_each_chunk(result->size(), [&](std::int64_t begin, std::int64_t end) {
    auto* next = static_cast<std::uint64_t*>(result->data) + begin;
    rows.for_each_segment(begin, end - begin, [&](std::uint64_t offset, std::uint64_t length) {
      for (std::uint64_t i = 0; i < length; ++i) *next++ = offset + access.offset + i * rows.get_stride();
    });
  });
  return result;
}

Tensor apply(Opcode code, const Tensors& operands) {
  if (code == Opcode::copy && is_complex(operands[0]->dtype))
    return interleave_components(view_component(operands[0], 0), view_component(operands[0], 1));
  const DType dtype = operands.back()->dtype;
  return map_elements(get_operation_loop(code, dtype), operands,
                      ir::get_op_info(code).kind == ir::OpKind::comparison ? DType::boolean : dtype);
}

Tensor cast(const Tensor& source, DType dtype) {
  return source->dtype == dtype ? source : map_elements(get_cast_loop(source->dtype, dtype), {source}, dtype);
}

Tensor lookup(const Tensor& position, std::span<const std::int64_t> table, DType dtype) {
  const View entries(table.data(), dtype, {std::ssize(table)}, {sizeof(std::int64_t)});
  return gather(
      std::make_shared<Array>(entries, nullptr),
      apply(Opcode::bit_and, {cast(position, DType::int64), constant(DType::int64, table.size() - 1)}));
}

Tensor bitcast(const Tensor& source, DType dtype) {
  return make_alias(source, dtype, source->shape, {0, source->strides});
}

Tensor broadcast_to(const Tensor& source, const ir::Shape& shape) {
  if (source->shape == shape) return source;
  return make_alias(source, source->dtype, shape, {0, get_broadcast_strides(*source, shape)});
}

Tensor view(const Tensor& source, const ir::ViewMap& map) {
  return make_alias(source, source->dtype, map.shape, ir::Access{0, source->strides}.apply_view(map));
}

Tensor stack(const Tensors& parts, std::int64_t axis, const ir::Shape& shape) {
  const Tensor result = std::make_shared<Array>(parts.front()->dtype, shape);
  const std::int64_t size = size_of(result->dtype);
  for (std::int64_t k = 0; k < std::ssize(parts); ++k) {
    const Tensor slot = slice(result, axis, k, 1);
    const Tensor part = apply(Opcode::copy, {broadcast_to(parts[k], slot->shape)});
    const RowOffsets rows(slot->shape, slot->strides);
    for_each_chunk(part->size(), [&](std::int64_t begin, std::int64_t end) {
      rows.for_each_segment(begin, end - begin, [&](std::int64_t offset, std::int64_t length) {
        copy_elements(get_bytes(*part) + begin * size, size, get_bytes(*slot) + offset, rows.get_stride(),
                      size, length);
        begin += length;
      });
    });
  }
  return result;
}

Tensor gather(const Tensor& table, const Tensor& position) {
  const std::int64_t length = table->shape[0];
  const std::int64_t size = size_of(table->dtype);
  const auto inner = [](const Dims& dims) { return Dims(std::span(dims).subspan(1)); };
  const auto fetch_each = [&](const std::byte* rows, const std::byte* offsets, const std::byte* /*unused*/,
                              std::byte* out, std::int64_t count) {
    std::memset(out, 0, count * size);
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t row = load_int64(rows, i);
      if (row < -length || row >= length) continue;
      const std::int64_t offset = (row < 0 ? row + length : row) * table->strides[0] + load_int64(offsets, i);
      std::memcpy(out + i * size, get_bytes(*table) + offset, size);
    }
  };
  const Tensor fetched = map_elements(
      fetch_each, {position, index(inner(table->shape), {0, inner(table->strides)})}, table->dtype);
  return table->dtype == DType::boolean ? apply(Opcode::copy, {fetched}) : fetched;
}

Tensor reduce(Opcode combine, Tensor source, std::span<const std::int64_t> axes) {
  for (const std::int64_t axis : axes) source = reduce_axis(combine, std::move(source), axis);
  return source;
}

Tensors find_extremum(Opcode extremum_code, const Tensor& values, const Tensor& positions,
                      std::span<const std::int64_t> axes) {
  const Tensor extreme = reduce(extremum_code, values, axes);
  const Tensor is_extremum =
      apply(Opcode::bit_or, {apply(Opcode::eq, {values, extreme}), apply(Opcode::ne, {values, values})});
  const Tensor candidates = apply(Opcode::where, {is_extremum, positions, constant(DType::int64, INT64_MAX)});
  const Tensor position = reduce(Opcode::min, candidates, axes);
  // The selected element may be a zero of the other sign than `extreme`.
  const Tensor selected = apply(Opcode::where, {apply(Opcode::eq, {candidates, position}), values, extreme});
  return {reduce(extremum_code == Opcode::min ? Opcode::max : Opcode::min, selected, axes), position};
}

bool has_true_element(const Tensor& flags) {
  const std::int64_t size = flags->size();
  BlockReader reader(*flags, flags->shape);
  for (std::int64_t begin = 0; begin < size; begin += block_length) {
    const std::int64_t count = std::min(block_length, size - begin);
    const std::byte* block = reader.read(begin, count);
    if (std::count(block, block + count, std::byte{0}) < count) return true;
  }
  return false;
}

std::optional<std::int64_t> find_first_outside(const Tensor& integers, Range range, const Tensor& mask) {
  const Tensor wide = cast(integers, DType::int64);
  const ir::Shape shape = broadcast_shapes({wide, mask});
  const std::int64_t size = shape.product();
  BlockReader value_reader(*wide, shape);
  BlockReader mask_reader(*mask, shape);
  for (std::int64_t begin = 0; begin < size; begin += block_length) {
    const std::int64_t count = std::min(block_length, size - begin);
    const std::byte* values = value_reader.read(begin, count);
    const std::byte* active = mask_reader.read(begin, count);
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t value = load_int64(values, i);
      if ((value < range.min || value > range.max) && active[i] != std::byte{0}) return value;
    }
  }
  return std::nullopt;
}

}  // namespace fw::interpreter
