#include "jit/memory.hpp"

#include <llvm/Analysis/VectorUtils.h>

#include <array>
#include <bit>
#include <cstdlib>
#include <optional>

#include "ir/vector.hpp"
#include "jit/arithmetic.hpp"

namespace fw::jit {
namespace {

/// With a larger step, in elements, a masked store has too few lanes to be faster than scalar stores.
constexpr int max_masked_store_step = 4;
/// The granularity of memory protection.
constexpr std::int64_t min_page_bytes = 4 << 10;

Value emit_offset(VectorBuilder& builder, Value address, std::int64_t bytes) {
  return bytes == 0 ? address : builder.CreateAdd(address, builder.getInt64(bytes));
}
Value emit_load(VectorBuilder& builder, llvm::Type* type, Value address) {
  return builder.CreateAlignedLoad(type, builder.emit_pointer(address), llvm::Align(1));
}
void emit_store(VectorBuilder& builder, Value value, Value address) {
  builder.CreateAlignedStore(value, builder.emit_pointer(address), llvm::Align(1));
}
Value emit_stack_address(VectorBuilder& builder, unsigned bytes) {
  return builder.CreatePtrToInt(builder.get_stack_slot(bytes), builder.getInt64Ty());
}
int get_byte_count(llvm::Type* type) { return static_cast<int>(type->getScalarSizeInBits() / 8); }

/// Returns `stride`, which is in bytes, as a number of elements, if it is a constant multiple of their size.
std::optional<int> get_constant_step(Value stride, llvm::Type* element) {
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(stride);
  if (constant == nullptr || constant->getSExtValue() % get_byte_count(element) != 0) return std::nullopt;
  return static_cast<int>(constant->getSExtValue() / get_byte_count(element));
}

/// LLVM expands a masked access that the target lacks into hundreds of instructions.
bool has_masked_access(const VectorBuilder& builder, llvm::Type* element) {
  const target::TargetFeatures& features = builder.get_features();
  return get_byte_count(element) >= 4 ? features.has_masked_access : features.has_narrow_masked_access;
}

/// Reads one register of elements that are `step` elements apart, by shuffling full vectors. No load extends
/// before the first element or past the last.
Value emit_shuffled_read(VectorBuilder& builder, llvm::Type* element, Value address, int step,
                         int lane_count) {
  llvm::Type* vector = VectorBuilder::get_vector_type(element, lane_count);
  const int min_offset = std::min(0, step * (lane_count - 1));
  const int span_length = std::abs(step) * (lane_count - 1) + 1;
  Value result = llvm::PoisonValue::get(vector);
  llvm::SmallVector<int, 64> shuffle_mask(lane_count, llvm::PoisonMaskElem);
  for (int covered = 0; covered < span_length; covered += lane_count) {
    const int first = std::min(covered, span_length - lane_count);
    bool is_load_used = false;
    for (int lane = 0; lane < lane_count; ++lane) {
      const int offset = lane * step - min_offset;
      const bool is_in_load = offset >= covered && offset < first + lane_count;
      shuffle_mask[lane] = is_in_load         ? lane_count + offset - first
                           : offset < covered ? lane
                                              : llvm::PoisonMaskElem;
      is_load_used = is_load_used || is_in_load;
    }
    if (is_load_used)
      result = builder.CreateShuffleVector(
          result,
          emit_load(
              builder, vector,
              emit_offset(builder, address, std::int64_t{min_offset + first} * get_byte_count(element))),
          shuffle_mask);
  }
  return result;
}

/// Reads 8- or 16-bit elements whose `stride` is 2, 4 or 8 bytes, by truncating integers of that size. The
/// second half of the lanes uses the upper part of each integer, so that no load extends past the last
/// element.
Value emit_truncating_read(VectorBuilder& builder, llvm::Type* element, Value address, int stride,
                           unsigned lane_count) {
  llvm::Type* half_type = VectorBuilder::get_vector_type(builder.getIntNTy(8 * stride), lane_count / 2);
  const int padding_bytes = stride - get_byte_count(element);
  Value low_half = emit_load(builder, half_type, address);
  Value high_half = builder.CreateLShr(
      emit_load(builder, half_type,
                emit_offset(builder, address, std::int64_t{stride} * (lane_count / 2) - padding_bytes)),
      8ULL * padding_bytes);
  return builder.CreateTrunc(builder.emit_concat(std::array{low_half, high_half}),
                             VectorBuilder::get_vector_type(element, lane_count));
}

int get_shuffled_lane_count(const VectorBuilder& builder, llvm::Type* element, unsigned lane_count) {
  return std::min<int>(
      lane_count,
      ir::get_shuffle_bytes(get_byte_count(element), builder.get_vector_bytes()) / get_byte_count(element));
}

bool is_truncating_read(llvm::Type* element, Value stride) {
  const int stride_bytes = get_constant_step(stride, element).value_or(0) * get_byte_count(element);
  return get_byte_count(element) < 4 && (stride_bytes == 2 || stride_bytes == 4 || stride_bytes == 8);
}

/// Whether scalar loads are faster than loading and shuffling full vectors.
bool prefers_scalar_loads(const VectorBuilder& builder, llvm::Type* element, Value stride,
                          unsigned lane_count) {
  const int step = std::abs(get_constant_step(stride, element).value_or(0));
  const int part_lane_count = get_shuffled_lane_count(builder, element, lane_count);
  const int max_shuffled_step = get_byte_count(element) >= 4 ? std::min(part_lane_count, 4) : part_lane_count;
  return !is_truncating_read(element, stride) && (step == 0 || step > max_shuffled_step);
}

/// Whether a partial access of scalars should have no separate path for a full vector. That path is up to 15%
/// faster, but it adds basic blocks, and the time of register allocation grows with their square.
bool prefers_compact_access(const VectorBuilder& builder, llvm::Type* element, Value stride,
                            unsigned lane_count) {
  constexpr std::size_t max_block_count = 24;
  return prefers_scalar_loads(builder, element, stride, lane_count) &&
         builder.GetInsertBlock()->getParent()->size() > max_block_count;
}

/// If `count` is not null, the lanes from `count` on repeat the last element, so that a partial read has no
/// branch.
Value emit_scalar_loads(VectorBuilder& builder, llvm::Type* element, Value address, Value stride,
                        unsigned lane_count, Value count = nullptr) {
  Value result = llvm::PoisonValue::get(VectorBuilder::get_vector_type(element, lane_count));
  Value offset = builder.getInt64(0);
  // The loads are volatile to keep their order. LLVM would begin with the last lane, which defeats the
  // hardware prefetcher.
  for (unsigned lane = 0; lane < lane_count; ++lane) {
    Value pointer = builder.emit_pointer(count == nullptr ? address : builder.CreateAdd(address, offset));
    result = builder.CreateInsertElement(
        result, builder.CreateAlignedLoad(element, pointer, llvm::Align(1), true), lane);
    if (count == nullptr) {
      address = builder.CreateAdd(address, stride);
    } else {
      Value last_lane = emit_offset(builder, count, -1);
      offset = builder.CreateMul(
          builder.CreateBinaryIntrinsic(llvm::Intrinsic::smin, last_lane, builder.getInt64(lane + 1)),
          stride);
    }
  }
  return result;
}

Value emit_full_read(VectorBuilder& builder, llvm::Type* element, Value address, Value stride,
                     unsigned lane_count) {
  if (prefers_scalar_loads(builder, element, stride, lane_count))
    return emit_scalar_loads(builder, element, address, stride, lane_count);
  const int step = *get_constant_step(stride, element);
  if (step == 1) return emit_load(builder, VectorBuilder::get_vector_type(element, lane_count), address);
  if (is_truncating_read(element, stride))
    return emit_truncating_read(builder, element, address, step * get_byte_count(element), lane_count);
  const int part_lane_count = get_shuffled_lane_count(builder, element, lane_count);
  std::vector<Value> parts;
  for (std::int64_t first = 0; first < lane_count; first += part_lane_count) {
    parts.push_back(emit_shuffled_read(builder, element,
                                       emit_offset(builder, address, first * step * get_byte_count(element)),
                                       step, part_lane_count));
  }
  return builder.emit_concat(parts);
}

void emit_strided_copy(VectorBuilder& builder, llvm::Type* element, Value count, Value from,
                       Value from_stride, Value to, Value to_stride) {
  builder.emit_counted_loop(count, [&](Value index) {
    Value value = emit_load(builder, element, builder.CreateAdd(from, builder.CreateMul(index, from_stride)));
    emit_store(builder, value, builder.CreateAdd(to, builder.CreateMul(index, to_stride)));
  });
}

/// Branches to the code of `emit_full()` if `is_full`, and otherwise to that of `emit_partial()`. Returns the
/// phi of their results, or null if they have none.
template <class EmitFull, class EmitPartial>
Value emit_full_or_partial_access(VectorBuilder& builder, Value is_full, EmitFull emit_full,
                                  EmitPartial emit_partial) {
  llvm::BasicBlock* full_block = builder.create_block("full");
  llvm::BasicBlock* partial_block = builder.create_block("partial");
  llvm::BasicBlock* exit_block = builder.create_block("done");
  builder.emit_branch(is_full, full_block, partial_block);
  builder.SetInsertPoint(full_block);
  Value full_result = emit_full();
  full_block = builder.CreateBr(exit_block)->getParent();
  builder.SetInsertPoint(partial_block);
  Value partial_result = emit_partial();
  partial_block = builder.CreateBr(exit_block)->getParent();
  builder.SetInsertPoint(exit_block);
  if (full_result == nullptr) return nullptr;
  llvm::PHINode* result = builder.CreatePHI(full_result->getType(), 2);
  result->addIncoming(full_result, full_block);
  result->addIncoming(partial_result, partial_block);
  return result;
}

/// Copies a positive `byte_count` in 8-byte words, of which the last overlaps the previous one, or else in
/// elements.
void emit_dense_copy(VectorBuilder& builder, llvm::Type* element, Value byte_count, Value from, Value to) {
  const auto emit_copy_in = [&](llvm::Type* unit) -> Value {
    const int unit_bytes = get_byte_count(unit);
    Value last_offset = emit_offset(builder, byte_count, -unit_bytes);
    Value unit_count = builder.CreateLShr(emit_offset(builder, byte_count, unit_bytes - 1),
                                          std::countr_zero<unsigned>(unit_bytes));
    builder.emit_counted_loop(unit_count, [&](Value index) {
      Value offset = builder.CreateBinaryIntrinsic(
          llvm::Intrinsic::smin, builder.CreateMul(index, builder.getInt64(unit_bytes)), last_offset);
      emit_store(builder, emit_load(builder, unit, builder.CreateAdd(from, offset)),
                 builder.CreateAdd(to, offset));
    });
    return nullptr;
  };
  if (get_byte_count(element) == 8) {
    emit_copy_in(element);
    return;
  }
  emit_full_or_partial_access(
      builder, builder.CreateICmpSGE(byte_count, builder.getInt64(8)),
      [&] { return emit_copy_in(builder.getInt64Ty()); }, [&] { return emit_copy_in(element); });
}

Value emit_partial_read(VectorBuilder& builder, llvm::Type* element, Value address, Value stride,
                        unsigned lane_count, Value count) {
  llvm::Type* vector = VectorBuilder::get_vector_type(element, lane_count);
  llvm::Constant* zeros = llvm::Constant::getNullValue(vector);
  if (get_constant_step(stride, element) == 1 && has_masked_access(builder, element)) {
    return builder.CreateMaskedLoad(
        vector, builder.emit_pointer(address), llvm::Align(1),
        builder.emit_prefix_predicate(count, lane_count, element->getScalarSizeInBits()), zeros);
  }
  if (prefers_compact_access(builder, element, stride, lane_count))
    return emit_scalar_loads(builder, element, address, stride, lane_count, count);
  const auto emit_read_via_stack = [&] {
    Value stack_buffer = emit_stack_address(builder, lane_count * get_byte_count(element));
    emit_store(builder, zeros, stack_buffer);
    emit_strided_copy(builder, element, count, address, stride, stack_buffer,
                      builder.getInt64(get_byte_count(element)));
    return emit_load(builder, vector, stack_buffer);
  };
  Value is_full = builder.CreateICmpEQ(count, builder.getInt64(lane_count));
  if (get_constant_step(stride, element) == 1) {
    // A load within one page cannot fault, and the lanes past `count` are inactive.
    Value page_offset = builder.CreateAnd(address, min_page_bytes - 1);
    is_full = builder.CreateOr(
        is_full, builder.CreateICmpULE(
                     page_offset, builder.getInt64(min_page_bytes - lane_count * get_byte_count(element))));
  }
  return emit_full_or_partial_access(
      builder, is_full, [&] { return emit_full_read(builder, element, address, stride, lane_count); },
      emit_read_via_stack);
}

/// Interleaves the lanes of `values`, and returns the result in pieces of at most one register.
std::vector<Value> emit_interleave(VectorBuilder& builder, std::span<const Value> values) {
  if (values.size() == 1) return {values[0]};
  const unsigned lane_count = VectorBuilder::get_lane_count(values[0]);
  const int element_bytes = get_byte_count(values[0]->getType());
  const unsigned part_lane_count = std::min<unsigned>(
      lane_count, ir::get_shuffle_bytes(element_bytes, builder.get_vector_bytes()) / element_bytes);
  std::vector<Value> pieces;
  for (unsigned first = 0; first < lane_count; first += part_lane_count) {
    std::vector<Value> parts;
    for (Value value : values) parts.push_back(builder.emit_slice(value, first, part_lane_count));
    Value concatenated = builder.emit_concat(parts);
    const auto shuffle_mask = llvm::createInterleaveMask(part_lane_count, values.size());
    for (std::size_t k = 0; k < values.size(); ++k)
      pieces.push_back(builder.CreateShuffleVector(
          concatenated, llvm::ArrayRef(shuffle_mask).slice(k * part_lane_count, part_lane_count)));
  }
  return pieces;
}

void emit_contiguous_write(VectorBuilder& builder, std::span<const Value> pieces, Value address,
                           int streaming_alignment) {
  const int element_bytes = get_byte_count(pieces[0]->getType());
  const unsigned lane_count = VectorBuilder::get_lane_count(pieces[0]);
  streaming_alignment = std::min(streaming_alignment, builder.get_vector_bytes());
  const bool is_nontemporal =
      streaming_alignment != 0 && element_bytes * lane_count % streaming_alignment == 0;
  // Non-temporal stores are volatile to keep their order, so that each cache line is complete before the next
  // begins.
  const unsigned part_lane_count = is_nontemporal ? streaming_alignment / element_bytes : lane_count;
  std::int64_t offset = 0;
  for (Value piece : pieces) {
    for (unsigned first = 0; first < lane_count;
         first += part_lane_count, offset += std::int64_t{part_lane_count} * element_bytes) {
      llvm::StoreInst* stored =
          builder.CreateAlignedStore(builder.emit_slice(piece, first, part_lane_count),
                                     builder.emit_pointer(emit_offset(builder, address, offset)),
                                     llvm::Align(is_nontemporal ? streaming_alignment : 1), is_nontemporal);
      if (!is_nontemporal) continue;
      stored->setMetadata(
          llvm::LLVMContext::MD_nontemporal,
          llvm::MDNode::get(builder.getContext(), llvm::ConstantAsMetadata::get(builder.getInt32(1))));
    }
  }
}

/// Writes the lanes of `value` `step` elements apart, with one masked store for each register that they span.
void emit_masked_strided_write(VectorBuilder& builder, Value value, Value address, int step) {
  const int element_bytes = get_byte_count(value->getType());
  const auto lane_count = static_cast<int>(VectorBuilder::get_lane_count(value));
  const int part_lane_count = std::min(lane_count, builder.get_vector_bytes() / element_bytes);
  for (int first = 0; first <= step * (lane_count - 1); first += part_lane_count) {
    llvm::SmallVector<int, 64> shuffle_mask;
    llvm::SmallVector<llvm::Constant*, 64> is_stored;
    for (int offset = first; offset < first + part_lane_count; ++offset) {
      // With poison in the lanes that are not stored, LLVM 22 does not terminate on `x + x` in 64 bytes.
      shuffle_mask.push_back(offset / step);
      is_stored.push_back(builder.getInt1(offset % step == 0));
    }
    builder.CreateMaskedStore(
        builder.CreateShuffleVector(value, shuffle_mask),
        builder.emit_pointer(emit_offset(builder, address, std::int64_t{first} * element_bytes)),
        llvm::Align(1), llvm::ConstantVector::get(is_stored));
  }
}

void emit_full_write(VectorBuilder& builder, std::span<const Value> values, Value address, Value stride,
                     int streaming_alignment) {
  const unsigned lane_count = VectorBuilder::get_lane_count(values[0]);
  const std::optional<int> step = get_constant_step(stride, values[0]->getType());
  if (step == std::ssize(values)) {
    emit_contiguous_write(builder, emit_interleave(builder, values), address, streaming_alignment);
  } else if (step == -1) {
    emit_store(
        builder, builder.CreateVectorReverse(values[0]),
        emit_offset(builder, address, (1 - std::int64_t{lane_count}) * get_byte_count(values[0]->getType())));
  } else if (builder.get_features().has_fast_masked_store && step > 1 && step <= max_masked_store_step) {
    emit_masked_strided_write(builder, values[0], address, *step);
  } else {
    for (unsigned lane = 0; lane < lane_count; ++lane, address = builder.CreateAdd(address, stride))
      emit_store(builder, builder.CreateExtractElement(values[0], lane), address);
  }
}

void emit_partial_write(VectorBuilder& builder, std::span<const Value> values, Value address, Value stride,
                        const ActiveLanes& active) {
  llvm::Type* element = values[0]->getType()->getScalarType();
  const unsigned lane_count = VectorBuilder::get_lane_count(values[0]);
  if (get_constant_step(stride, element) == 1 && has_masked_access(builder, element)) {
    builder.CreateMaskedStore(values[0], builder.emit_pointer(address), llvm::Align(1),
                              builder.emit_mask_to_predicate(active.mask));
    return;
  }
  Value stack_buffer = emit_stack_address(builder, values.size() * lane_count * get_byte_count(element));
  emit_contiguous_write(builder, emit_interleave(builder, values), stack_buffer, 0);
  Value lane_bytes = builder.getInt64(values.size() * get_byte_count(element));
  Value count = builder.CreateSub(active.in_bounds_count, active.overlap_count);
  Value from = builder.CreateAdd(stack_buffer, builder.CreateMul(active.overlap_count, lane_bytes));
  Value to = builder.CreateAdd(address, builder.CreateMul(active.overlap_count, stride));
  if (stride == lane_bytes) {
    emit_dense_copy(builder, element, builder.CreateMul(count, lane_bytes), from, to);
  } else {
    emit_strided_copy(builder, element, count, from, lane_bytes, to, stride);
  }
}

}  // namespace

Value emit_read(VectorBuilder& builder, Value address, Value stride, const ir::Type& type,
                const ActiveLanes& active) {
  llvm::Type* element = builder.get_element_type(type.dtype);
  const unsigned lane_count = VectorBuilder::get_lane_count(type);
  return builder.emit_from_storage(
      lane_count == 0 ? emit_load(builder, element, address)
      : active.in_bounds_count == nullptr
          ? emit_full_read(builder, element, address, stride, lane_count)
          : emit_partial_read(builder, element, address, stride, lane_count, active.in_bounds_count),
      type.dtype);
}

std::vector<Value> emit_transposed_read(VectorBuilder& builder, Value address, Value stride,
                                        const ir::Type& type) {
  // Each 16 bytes of the registers hold a square matrix, which log2(side) rounds of perfect shuffles
  // transpose.
  using ir::transpose_row_bytes;
  const int side = transpose_row_bytes / static_cast<int>(size_of(type.dtype));
  const auto lane_count = static_cast<int>(VectorBuilder::get_lane_count(type));
  const auto emit_unpack = [&](Value first, Value second, int half) {
    llvm::SmallVector<int, 64> shuffle_mask;
    for (int lane = 0; lane < lane_count; ++lane)
      shuffle_mask.push_back(lane % 2 * lane_count + lane / side * side + (half * side + lane % side) / 2);
    return builder.CreateShuffleVector(first, second, shuffle_mask);
  };
  std::vector<Value> lane_addresses{address};
  for (int lane = 1; lane < lane_count; ++lane) {  // base + scaled stride needs few registers
    lane_addresses.push_back(
        lane < side ? builder.CreateAdd(lane_addresses.back(), stride)
                    : builder.CreateAdd(lane_addresses[lane % side],
                                        builder.CreateMul(stride, builder.getInt64(lane - lane % side))));
  }
  std::vector<Value> rows;
  for (int row = 0; row < side; ++row) {
    std::vector<Value> parts;
    for (int lane = row; lane < lane_count; lane += side)
      parts.push_back(emit_load(builder,
                                VectorBuilder::get_vector_type(builder.get_element_type(type.dtype), side),
                                lane_addresses[lane]));
    rows.push_back(builder.emit_concat(parts));
  }
  for (int round = 1; round < side; round *= 2) {
    std::vector<Value> next;
    next.reserve(side);
    for (int k = 0; k < side; ++k) next.push_back(emit_unpack(rows[k / 2], rows[(k + side) / 2], k % 2));
    rows = std::move(next);
  }
  return rows;
}

void emit_write(VectorBuilder& builder, Value address, Value stride, std::span<const Value> values,
                DType dtype, int streaming_alignment, const ActiveLanes& active) {
  std::vector<Value> stored;
  for (Value value : values)
    stored.push_back(dtype == DType::boolean ? emit_conversion(builder, value, dtype, DType::uint8, false)
                                             : value);
  const unsigned lane_count = VectorBuilder::get_lane_count(stored[0]);
  // Reading back the lanes of the previous iteration stalls until its store completes. For narrow elements, a
  // copy of the new lanes is faster.
  const bool blends_overlap =
      active.in_bounds_count == nullptr || size_of(dtype) >= 4 ||
      get_constant_step(stride, builder.get_element_type(dtype)) != std::ssize(stored);
  const auto emit_full = [&]() -> Value {
    std::vector<Value> merged = stored;
    for (std::int64_t k = 0; k < std::ssize(merged) && active.mask != nullptr && blends_overlap; ++k) {
      llvm::Type* element = builder.get_element_type(dtype);
      Value previous = emit_full_read(builder, element, emit_offset(builder, address, k * size_of(dtype)),
                                      stride, lane_count);
      merged[k] = builder.CreateSelect(builder.emit_mask_to_predicate(active.mask), merged[k], previous);
    }
    emit_full_write(builder, merged, address, stride, streaming_alignment);
    return nullptr;
  };
  const auto emit_partial = [&]() -> Value {
    emit_partial_write(builder, stored, address, stride, active);
    return nullptr;
  };
  if (lane_count == 0) {
    emit_store(builder, stored[0], address);
  } else if (active.in_bounds_count == nullptr) {
    emit_full();
  } else if (builder.get_features().has_fast_masked_store && stored.size() == 1 &&
             get_constant_step(stride, builder.get_element_type(dtype)) == 1) {
    builder.CreateMaskedStore(stored[0], builder.emit_pointer(address), llvm::Align(1), active.mask);
  } else if (prefers_compact_access(builder, builder.get_element_type(dtype), stride, lane_count)) {
    emit_partial();
  } else {
    Value count = blends_overlap ? active.in_bounds_count
                                 : builder.CreateSub(active.in_bounds_count, active.overlap_count);
    emit_full_or_partial_access(builder, builder.CreateICmpEQ(count, builder.getInt64(lane_count)), emit_full,
                                emit_partial);
  }
}

Value emit_scalar_call(VectorBuilder& builder, const Symbol& symbol, std::span<const Value> operands,
                       const ActiveLanes& active) {
  const unsigned lane_count = VectorBuilder::get_lane_count(operands[0]);
  llvm::Type* element = operands[0]->getType()->getScalarType();
  if (lane_count == 0) return builder.emit_call(symbol, element, {operands.data(), operands.size()});
  const auto emit_spill = [&](Value vector, std::size_t slot_index) {
    Value slot = builder.get_stack_slot(lane_count * 8, slot_index);
    builder.CreateAlignedStore(vector, slot, llvm::Align(16));
    return slot;
  };
  std::vector<Value> slots;
  for (Value operand : operands) slots.push_back(emit_spill(operand, slots.size()));
  Value is_active = active.mask == nullptr ? builder.getTrue() : builder.emit_mask_to_predicate(active.mask);
  Value flags =
      emit_spill(builder.CreateZExt(builder.emit_splat(is_active, lane_count),
                                    VectorBuilder::get_vector_type(builder.getInt8Ty(), lane_count)),
                 slots.size());
  builder.emit_counted_loop(builder.getInt64(lane_count), [&](Value lane) {
    builder.emit_if_then(
        builder.CreateIsNotNull(
            builder.CreateLoad(builder.getInt8Ty(), builder.CreateGEP(builder.getInt8Ty(), flags, lane))),
        false, [&] {
          llvm::SmallVector<Value> arguments;
          for (Value slot : slots)
            arguments.push_back(builder.CreateLoad(element, builder.CreateGEP(element, slot, lane)));
          Value result = builder.emit_call(symbol, element, arguments);
          builder.CreateStore(result, builder.CreateGEP(element, slots[0], lane));
        });
  });
  return builder.CreateAlignedLoad(operands[0]->getType(), slots[0], llvm::Align(16));
}

}  // namespace fw::jit
