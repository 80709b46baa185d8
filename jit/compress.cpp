#include "jit/compress.hpp"

#include <algorithm>
#include <vector>

#include "jit/gather.hpp"

namespace fw::jit {
namespace {

/// For each mask of `lane_count` bits, one byte for each of the 8 words of a register: the word that it
/// takes.
std::vector<std::int64_t> build_compress_table(unsigned lane_count) {
  const unsigned words_per_lane = 8 / lane_count;
  std::vector<std::int64_t> table(std::size_t{1} << lane_count);
  for (std::size_t bits = 0; bits < table.size(); ++bits) {
    for (unsigned word = 8; word-- > 0;) {
      if ((bits >> (word / words_per_lane) & 1) != 0) table[bits] = table[bits] << 8 | word;
    }
  }
  return table;
}

/// `values` fills a register of 8 words.
Value emit_table_compress(VectorBuilder& builder, Value mask, Value values) {
  const std::vector<std::int64_t> table = build_compress_table(VectorBuilder::get_lane_count(values));
  Value address = builder.CreateAdd(emit_table_address(builder, table),
                                    builder.CreateShl(emit_mask_bits(builder, mask), 3));
  llvm::Type* word_type = VectorBuilder::get_vector_type(builder.getInt32Ty(), 8);
  Value indices =
      builder.CreateZExt(builder.CreateAlignedLoad(VectorBuilder::get_vector_type(builder.getInt8Ty(), 8),
                                                   builder.emit_pointer(address), llvm::Align(1)),
                         word_type);
  return builder.CreateBitCast(
      builder.get_lowering().emit_permute(builder, builder.CreateBitCast(values, word_type), indices),
      values->getType());
}

}  // namespace

Value emit_compress(VectorBuilder& builder, Value mask, Value values) {
  const bool has_instruction = builder.get_features().has_compress;
  const unsigned lane_count = VectorBuilder::get_lane_count(values);
  const unsigned width = has_instruction ? std::max(32U, VectorBuilder::get_bit_width(values))
                                         : 8 * builder.get_vector_bytes() / lane_count;
  Value bits = builder.emit_bitcast_to_integer(values);
  Value wide = builder.CreateZExt(bits, builder.get_integer_type_like(bits, width));
  // The remaining lanes are taken from `wide`, because zeroing them has a false dependency on AMD.
  Value compressed = has_instruction ? builder.CreateIntrinsic(
                                           llvm::Intrinsic::experimental_vector_compress, {wide->getType()},
                                           {wide, builder.emit_mask_to_predicate(mask), wide})
                                     : emit_table_compress(builder, mask, wide);
  return builder.CreateBitCast(builder.CreateTrunc(compressed, bits->getType()), values->getType());
}

Value emit_mask_bits(VectorBuilder& builder, Value mask) {
  Value bits = builder.CreateBitCast(builder.emit_mask_to_predicate(mask),
                                     builder.getIntNTy(VectorBuilder::get_lane_count(mask)));
  return builder.CreateZExt(bits, builder.getInt64Ty());
}

}  // namespace fw::jit
