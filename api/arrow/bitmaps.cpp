#include "api/arrow/bitmaps.hpp"

#include <algorithm>

namespace fw::arrow {
namespace {

std::int64_t get_bitmap_bytes(std::int64_t length) { return (length + 7) / 8; }

Array allocate_bitmap(std::int64_t length) { return {DType::uint8, {get_bitmap_bytes(length)}}; }

void set_bit(void* bitmap, std::int64_t index, bool bit) {
  std::uint8_t& byte = static_cast<std::uint8_t*>(bitmap)[index / 8];
  byte = static_cast<std::uint8_t>((byte & ~(1U << (index % 8))) | (unsigned{bit} << (index % 8)));
}

void copy_bits(const std::uint8_t* source, std::int64_t source_offset, std::uint8_t* target,
               std::int64_t target_offset, std::int64_t length) {
  const auto copy_range = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t index = begin; index < end; ++index)
      set_bit(target, target_offset + index, get_bit(source, source_offset + index));
  };
  const std::int64_t head_length = std::min(length, -target_offset & 7);
  const std::int64_t byte_count = (length - head_length) / 8;
  copy_range(0, head_length);
  copy_range(head_length + 8 * byte_count, length);
  if (byte_count == 0) return;
  const std::uint8_t* low = source + (source_offset + head_length) / 8;
  const std::int64_t shift = (source_offset + head_length) % 8;
  static const Kernel& kernel = compile_permanent_kernel("uint8((uint16(low) | uint16(high) << 8) >> shift)");
  kernel.run({View(low, {byte_count}), View(low + (shift != 0 ? 1 : 0), {byte_count}), shift},
             {View(target + (target_offset + head_length) / 8, {byte_count})});
}

}  // namespace

const Kernel& compile_permanent_kernel(std::string_view source) { return *new Kernel(compile(source)); }

bool has_zero_bit(const void* bitmap, std::int64_t offset, std::int64_t length) {
  const std::int64_t end = offset + length;
  for (std::int64_t index = offset; index < end;) {
    const bool is_whole_byte = index % 8 == 0 && index + 8 <= end;
    if (is_whole_byte ? static_cast<const std::uint8_t*>(bitmap)[index / 8] != 0xff : !get_bit(bitmap, index))
      return true;
    index += is_whole_byte ? 8 : 1;
  }
  return false;
}

Array make_uniform_bitmap(std::int64_t length, bool bit) {
  Array bitmap = allocate_bitmap(length);
  std::ranges::fill(bitmap.values<std::uint8_t>(), bit ? 0xff : 0);
  return bitmap;
}

Array join_bitmaps(const Column& column, ChunkBuffer buffer) {
  const auto get_bits = [&](const Chunk& chunk) {
    return buffer == ChunkBuffer::validity ? chunk.validity : static_cast<const std::uint8_t*>(chunk.values);
  };
  if (column.chunks.size() == 1) {
    const Chunk& chunk = column.chunks.front();
    if (chunk.offset % 8 == 0 && get_bits(chunk) != nullptr && chunk.owner != nullptr)
      return {View(get_bits(chunk) + chunk.offset / 8, {get_bitmap_bytes(chunk.length)}),
              std::const_pointer_cast<void>(chunk.owner)};
  }
  Array bitmap = make_uniform_bitmap(column.get_length(), true);
  std::int64_t offset = 0;
  for (const Chunk& chunk : column.chunks) {
    if (get_bits(chunk) != nullptr)
      copy_bits(get_bits(chunk), chunk.offset, static_cast<std::uint8_t*>(bitmap.data), offset, chunk.length);
    offset += chunk.length;
  }
  return bitmap;
}

Array intersect_bitmaps(std::span<const Array> bitmaps) {
  static const Kernel& kernel = compile_permanent_kernel("a & b & c & d");
  Array intersection = bitmaps.front();
  const auto get_operand = [&](std::size_t index) -> const Array& {
    return bitmaps[std::min(index, bitmaps.size() - 1)];
  };
  for (std::size_t index = 1; index < bitmaps.size(); index += 3)
    intersection =
        kernel(intersection, get_operand(index), get_operand(index + 1), get_operand(index + 2)).front();
  return intersection;
}

Array unpack_bitmap(const Array& bitmap, std::int64_t length, bool inverts) {
  // The product copies the byte to all 8 bytes. Byte k keeps its bit k, which the sum carries to its bit 7.
  static const Kernel& kernel = compile_permanent_kernel(
      "((uint64(byte ^ inversion) * 0x0101010101010101 & 0x8040201008040201) + 0x7f7f7f7f7f7f7f7f) >> 7 & "
      "0x0101010101010101");
  const Array words = kernel(bitmap, inverts ? 0xff : 0).front();
  return {View(static_cast<bool*>(words.data), {length}), words.owner()};
}

Array pack_bitmap(const View& bools, bool inverts) {
  // The product moves bit 0 of byte k to bit 56 + k.
  static const Kernel& kernel =
      compile_permanent_kernel("uint8(word * 0x0102040810204080 >> 56) ^ inversion");
  const std::int64_t length = bools.size();
  Array bitmap = allocate_bitmap(length);
  const Dims word_count{length / 8};
  if (length >= 8) {
    kernel.run({View(bools.data, DType::uint64, word_count, {8}), inverts ? 0xff : 0},
               {View(static_cast<std::uint8_t*>(bitmap.data), word_count)});
  }
  if (length % 8 != 0) bitmap.values<std::uint8_t>().back() = 0;
  for (std::int64_t index = length / 8 * 8; index < length; ++index)
    set_bit(bitmap.data, index, static_cast<const bool*>(bools.data)[index] != inverts);
  return bitmap;
}

}  // namespace fw::arrow
