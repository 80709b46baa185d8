#include "jit/gather.hpp"

#include <llvm/IR/Module.h>

#include <bit>
#include <functional>
#include <vector>

namespace fw::jit {
namespace {

Value emit_indexed_load(VectorBuilder& builder, llvm::Type* type, Value address, Value index,
                        std::int64_t scale) {
  Value pointer =
      builder.emit_pointer(builder.CreateAdd(address, builder.CreateMul(index, builder.getInt64(scale))));
  return builder.CreateAlignedLoad(type, pointer, llvm::Align(1), true);
}

/// Returns a function that extracts the index of one lane. Indices of up to 16 bits are extracted several per
/// 64-bit word, and wider ones through the stack.
std::function<Value(unsigned)> create_index_extractor(VectorBuilder& builder, Value indices) {
  const unsigned lane_count = VectorBuilder::get_lane_count(indices);
  auto* extension = llvm::dyn_cast<llvm::ZExtInst>(indices);
  const unsigned width =
      VectorBuilder::get_bit_width(extension != nullptr ? extension->getOperand(0) : indices);
  if (width <= 16 && width * lane_count >= 64) {
    Value words =
        builder.CreateBitCast(extension->getOperand(0),
                              VectorBuilder::get_vector_type(builder.getInt64Ty(), width * lane_count / 64));
    return [&builder, words, width](unsigned lane) {
      Value word = builder.CreateExtractElement(words, lane * width / 64);
      return builder.CreateAnd(builder.CreateLShr(word, lane * width % 64), (1U << width) - 1);
    };
  }
  Value spilled = builder.get_stack_slot(lane_count * 8);
  builder.CreateStore(indices, spilled, true)->setAlignment(llvm::Align(16));
  return [&builder, spilled](unsigned lane) -> Value {
    return builder.CreateLoad(builder.getInt64Ty(),
                              builder.CreateConstGEP1_32(builder.getInt64Ty(), spilled, lane), true);
  };
}

/// Emits one scalar load per lane. NEON has no gather instruction, and that of x86 is slower than this on
/// AMD, and on Intel since the microcode update for Downfall.
std::vector<Value> emit_lane_loads(VectorBuilder& builder, llvm::Type* type, Value address, Value indices,
                                   std::int64_t scale) {
  const auto extract_index = create_index_extractor(builder, indices);
  std::vector<Value> loaded(VectorBuilder::get_lane_count(indices));
  // The loads are volatile to keep their order. Otherwise LLVM extracts all indices first, and spills them.
  for (unsigned lane = 0; lane < loaded.size(); ++lane)
    loaded[lane] = emit_indexed_load(builder, type, address, extract_index(lane), scale);
  return loaded;
}

Value emit_table_indices(VectorBuilder& builder, Value indices, std::size_t length) {
  return builder.CreateAnd(builder.CreateZExt(indices, builder.get_integer_type_like(indices, 64)),
                           length - 1);
}

/// Emits `table[indices]` with permutes, for one register of `indices` that are as wide as the integer
/// entries.
Value emit_register_lookup(VectorBuilder& builder, Value indices, Value table) {
  const unsigned width = VectorBuilder::get_bit_width(indices);
  const unsigned register_entry_count = VectorBuilder::get_lane_count(indices);
  const unsigned entry_count = VectorBuilder::get_lane_count(table);
  if (entry_count > register_entry_count) {
    const unsigned half = entry_count / 2;
    Value selects_upper_half = builder.CreateShl(indices, width - 1 - std::countr_zero(half));
    Value low = emit_register_lookup(builder, indices, builder.emit_slice(table, 0, half));
    Value high = emit_register_lookup(builder, indices, builder.emit_slice(table, half, half));
    return builder.CreateSelect(
        builder.CreateICmpSLT(selects_upper_half, VectorBuilder::get_integer_constant(indices, 0)), high,
        low);
  }
  return builder.get_lowering().emit_permute(
      builder, builder.emit_concat(std::vector(register_entry_count / entry_count, table)), indices);
}

}  // namespace

Value emit_table_address(VectorBuilder& builder, std::span<const std::int64_t> table) {
  llvm::Constant* data =
      llvm::ConstantDataArray::get(builder.getContext(), llvm::ArrayRef(table.data(), table.size()));
  llvm::Module& module = *builder.GetInsertBlock()->getModule();
  const auto existing = llvm::find_if(module.globals(), [&](const llvm::GlobalVariable& candidate) {
    return candidate.getInitializer() == data;
  });
  llvm::GlobalVariable* global =
      existing != module.globals().end()
          ? &*existing
          : new llvm::GlobalVariable(module, data->getType(), true, llvm::GlobalValue::PrivateLinkage, data,
                                     "table");
  return builder.CreatePtrToInt(global, builder.getInt64Ty());
}

Value emit_gather(VectorBuilder& builder, Value address, Value indices, std::int64_t scale, DType dtype,
                  const ActiveLanes& active) {
  llvm::Type* element = builder.get_element_type(dtype);
  const unsigned lane_count = VectorBuilder::get_lane_count(indices);
  if (lane_count == 0)
    return builder.emit_from_storage(emit_indexed_load(builder, element, address, indices, scale), dtype);
  if (active.mask != nullptr)
    indices = builder.emit_select(active.mask, indices, builder.getInt64(0), DType::int64);
  Value result = llvm::PoisonValue::get(VectorBuilder::get_vector_type(element, lane_count));
  for (unsigned lane = 0; Value loaded : emit_lane_loads(builder, element, address, indices, scale))
    result = builder.CreateInsertElement(result, loaded, lane++);
  return builder.emit_from_storage(result, dtype);
}

Value emit_lane_rotation(VectorBuilder& builder, Value vector, Value count) {
  const unsigned lane_count = VectorBuilder::get_lane_count(vector);
  const unsigned width = vector->getType()->getScalarSizeInBits();
  const unsigned native_lane_count = 8 * builder.get_vector_bytes() / width;
  Value indices = builder.CreateAdd(
      builder.emit_lane_indices(width, native_lane_count),
      builder.emit_splat(builder.CreateTrunc(count, builder.getIntNTy(width)), native_lane_count));
  Value source = builder.CreateBitCast(
      builder.emit_concat(std::vector(native_lane_count / lane_count, vector)), indices->getType());
  return builder.CreateBitCast(
      builder.emit_slice(builder.get_lowering().emit_permute(builder, source, indices), 0, lane_count),
      vector->getType());
}

bool is_table_in_memory(const VectorBuilder& builder, std::span<const std::int64_t> table, DType dtype) {
  constexpr std::int64_t max_table_registers = 4;
  return size_of(dtype) < 4 ||
         std::ssize(table) * size_of(dtype) > max_table_registers * builder.get_vector_bytes();
}

Value emit_table_permute(VectorBuilder& builder, Value table, Value indices) {
  const unsigned lane_count = VectorBuilder::get_lane_count(indices);
  const unsigned width = VectorBuilder::get_bit_width(table);
  const unsigned native_lane_count = 8 * builder.get_vector_bytes() / width;
  indices = builder.CreateZExtOrTrunc(indices, builder.get_integer_type_like(indices, width));
  if (lane_count < native_lane_count)
    indices = builder.emit_concat(std::vector(native_lane_count / lane_count, indices));
  std::vector<Value> parts;
  for (unsigned first = 0; first < lane_count; first += native_lane_count)
    parts.push_back(emit_register_lookup(builder, builder.emit_slice(indices, first, native_lane_count),
                                         builder.emit_bitcast_to_integer(table)));
  return builder.CreateBitCast(builder.emit_slice(builder.emit_concat(parts), 0, lane_count),
                               VectorBuilder::get_vector_type(table->getType()->getScalarType(), lane_count));
}

Value emit_lookup(VectorBuilder& builder, Value indices, std::span<const std::int64_t> table, DType dtype) {
  if (VectorBuilder::get_lane_count(indices) != 0 && !is_table_in_memory(builder, table, dtype)) {
    llvm::SmallVector<llvm::Constant*> entries;
    for (const std::int64_t bits : table)
      entries.push_back(builder.getInt(llvm::APInt(64, bits).trunc(8 * size_of(dtype))));
    llvm::Type* table_type = VectorBuilder::get_vector_type(builder.get_element_type(dtype), table.size());
    return emit_table_permute(builder, builder.CreateBitCast(llvm::ConstantVector::get(entries), table_type),
                              indices);
  }
  return emit_gather(builder, emit_table_address(builder, table),
                     emit_table_indices(builder, indices, table.size()), sizeof(std::int64_t), dtype, {});
}

std::array<Value, 2> emit_paired_lookup(VectorBuilder& builder, Value indices,
                                        std::span<const std::int64_t> first,
                                        std::span<const std::int64_t> second, DType dtype) {
  std::vector<std::int64_t> table;
  for (std::size_t k = 0; k < first.size(); ++k) table.insert(table.end(), {first[k], second[k]});
  // x86 addressing scales an index by at most 8, so the vector is scaled before the lanes are extracted.
  Value offsets = builder.CreateShl(emit_table_indices(builder, indices, first.size()), 4);
  const std::vector<Value> pairs =
      emit_lane_loads(builder, VectorBuilder::get_vector_type(builder.get_element_type(dtype), 2),
                      emit_table_address(builder, table), offsets, 1);
  // With the pairs of the even lanes in one register and those of the odd lanes in another, each result takes
  // one shuffle.
  const int register_lane_count = std::min<int>(builder.get_vector_bytes() / 8, std::ssize(pairs));
  std::array<std::vector<Value>, 2> results;
  for (std::size_t start = 0; start < pairs.size(); start += register_lane_count) {
    std::array<std::vector<Value>, 2> halves;
    for (int lane = 0; lane < register_lane_count; ++lane) halves[lane % 2].push_back(pairs[start + lane]);
    Value even = builder.emit_concat(halves[0]);
    Value odd = builder.emit_concat(halves[1]);
    for (int column = 0; column < 2; ++column) {
      llvm::SmallVector<int, 8> shuffle_mask;
      for (int lane = 0; lane < register_lane_count; ++lane)
        shuffle_mask.push_back(lane / 2 * 2 + column + lane % 2 * register_lane_count);
      results[column].push_back(builder.CreateShuffleVector(even, odd, shuffle_mask));
    }
  }
  return {builder.emit_concat(results[0]), builder.emit_concat(results[1])};
}

}  // namespace fw::jit
