#pragma once

#include <llvm/IR/IRBuilder.h>

#include <span>
#include <vector>

#include "ir/function.hpp"
#include "jit/runtime_symbols.hpp"
#include "jit/target_lowering.hpp"
#include "target/features.hpp"

namespace fw::jit {

using Value = llvm::Value*;

/// An LLVM IR builder for vectors and masks. A lane count of 0 means a scalar, and a `width` is in bits.
///
/// A scalar bool is an i1. A predicate is a vector of i1. A mask is a vector of bools in the target's
/// representation: a predicate if the target has mask registers, and otherwise a vector of integers, 0 or -1,
/// as wide as the values that were compared. Given predicates on such a target, LLVM would pack and unpack
/// them between basic blocks. A float16 is stored as an i16.
class VectorBuilder : public llvm::IRBuilder<> {
 public:
  VectorBuilder(llvm::Function& function, const target::TargetFeatures& features);

  [[nodiscard]] const target::TargetFeatures& get_features() const { return features_; }
  [[nodiscard]] const TargetLowering& get_lowering() const { return lowering_; }
  [[nodiscard]] int get_vector_bytes() const { return features_.vector_bytes; }
  [[nodiscard]] const std::vector<Symbol>& get_called_symbols() const { return called_symbols_; }

  /// Returns 0 for a scalar.
  static unsigned get_lane_count(Value value);
  static unsigned get_lane_count(const ir::Type& type) {
    return static_cast<unsigned>(type.shape.empty() ? 0 : type.shape[0]);
  }
  static unsigned get_bit_width(Value value) { return value->getType()->getScalarSizeInBits(); }
  /// Returns `element` itself if `lane_count` is 0.
  static llvm::Type* get_vector_type(llvm::Type* element, unsigned lane_count);
  /// Returns the type in memory, where a bool is a byte.
  llvm::Type* get_element_type(DType dtype);
  llvm::Type* get_integer_type_like(Value value, unsigned width) {
    return get_vector_type(getIntNTy(width), get_lane_count(value));
  }
  /// Returns a constant of the type of `value`, with `bits` in each lane.
  static Value get_integer_constant(Value value, std::uint64_t bits);
  static Value get_float_constant(Value value, double number) {
    return llvm::ConstantFP::get(value->getType(), number);
  }

  Value emit_bitcast_to_integer(Value value) {
    return CreateBitCast(value, get_integer_type_like(value, get_bit_width(value)));
  }
  Value emit_splat(Value value, unsigned lane_count);
  Value emit_slice(Value vector, unsigned first, unsigned count);
  Value emit_concat(std::span<const Value> parts);
  /// Emits the vector 0, 1, 2, ...
  Value emit_lane_indices(unsigned width, unsigned lane_count);

  /// Emits the predicate `lane < count`, comparing integers of `width` bits.
  Value emit_prefix_predicate(Value count, unsigned lane_count, unsigned width);
  /// Emits the mask `first <= lane < count`.
  Value emit_range_mask(Value first, Value count, unsigned lane_count, unsigned width);

  Value emit_mask_to_predicate(Value mask);
  Value emit_predicate_to_mask(Value predicate, unsigned width);
  /// Converts `mask`, which may be a scalar, to `lane_count` lanes of `width` bits.
  Value emit_mask_cast(Value mask, unsigned lane_count, unsigned width);
  /// Converts both masks to one type.
  void unify_masks(Value& lhs, Value& rhs);
  /// A null mask has every lane set.
  Value emit_mask_and(Value lhs, Value rhs);
  Value emit_any_lane(Value mask);
  Value emit_select(Value mask, Value if_true, Value if_false, DType dtype);

  Value emit_pointer(Value address) { return CreateIntToPtr(address, getPtrTy()); }
  /// Converts a loaded `value` to its register representation: the bytes of a bool become a mask.
  Value emit_from_storage(Value value, DType dtype);

  llvm::BasicBlock* create_block(const char* name);
  Value create_stack_slot(unsigned bytes);
  /// Returns stack memory. All calls with the same `bytes` and `slot_index` share it.
  Value get_stack_slot(unsigned bytes, unsigned slot_index = 0);
  Value emit_call(const Symbol& symbol, llvm::Type* result_type, llvm::ArrayRef<Value> arguments);
  void emit_branch(Value condition, llvm::BasicBlock* then_block, llvm::BasicBlock* else_block,
                   bool is_unlikely = false);

  /// Emits `if (condition) body()`.
  template <class Body>
  void emit_if_then(Value condition, bool is_unlikely, Body body) {
    llvm::BasicBlock* then_block = create_block("then");
    llvm::BasicBlock* exit_block = create_block("done");
    emit_branch(condition, then_block, exit_block, is_unlikely);
    SetInsertPoint(then_block);
    body();
    CreateBr(exit_block);
    SetInsertPoint(exit_block);
  }

  /// Emits a loop that runs `body(index)` for each index below `count`, which must be positive.
  template <class Body>
  void emit_counted_loop(Value count, Body body) {
    llvm::BasicBlock* preheader = GetInsertBlock();
    llvm::BasicBlock* loop_block = create_block("lane_loop");
    CreateBr(loop_block);
    SetInsertPoint(loop_block);
    llvm::PHINode* counter = CreatePHI(getInt64Ty(), 2);
    counter->addIncoming(getInt64(0), preheader);
    body(static_cast<Value>(counter));
    Value next = CreateAdd(counter, getInt64(1));
    counter->addIncoming(next, GetInsertBlock());
    llvm::BasicBlock* exit_block = create_block("done");
    CreateCondBr(CreateICmpSLT(next, count), loop_block, exit_block);
    SetInsertPoint(exit_block);
  }

 private:
  /// Calls `emit`, whose instructions depend only on `value`, right after the definition of `value`.
  Value emit_after_definition(Value value, llvm::function_ref<Value()> emit);

  llvm::Function& function_;
  const target::TargetFeatures& features_;
  const TargetLowering& lowering_;
  std::vector<Symbol> called_symbols_;
  llvm::DenseMap<std::pair<unsigned, unsigned>, Value> stack_slots_;
  llvm::DenseMap<std::pair<Value, unsigned>, Value> splats_;
  llvm::DenseMap<std::pair<Value, unsigned>, Value> prefix_predicates_;
};

/// The lanes that execute an operation. If all members are null, every lane does.
struct ActiveLanes {
  Value mask = nullptr;
  /// In a masked loop, the number of leading lanes whose addresses may be accessed.
  Value in_bounds_count = nullptr;
  /// In a masked loop, the number of leading lanes that are inactive because an earlier iteration ran them.
  Value overlap_count = nullptr;
};

}  // namespace fw::jit
