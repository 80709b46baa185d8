#include "jit/vector_builder.hpp"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include "jit/arithmetic.hpp"

namespace fw::jit {

VectorBuilder::VectorBuilder(llvm::Function& function, const target::TargetFeatures& features)
    : IRBuilder(function.getContext()),
      function_(function),
      features_(features),
      lowering_(get_target_lowering(features)) {
  SetInsertPoint(create_block("entry"));
}

unsigned VectorBuilder::get_lane_count(Value value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector != nullptr ? vector->getNumElements() : 0;
}

llvm::Type* VectorBuilder::get_vector_type(llvm::Type* element, unsigned lane_count) {
  return lane_count == 0 ? element : llvm::FixedVectorType::get(element, lane_count);
}

llvm::Type* VectorBuilder::get_element_type(DType dtype) {
  if (dtype == DType::float32) return getFloatTy();
  if (dtype == DType::float64) return getDoubleTy();
  return getIntNTy(8 * size_of(dtype));
}

Value VectorBuilder::get_integer_constant(Value value, std::uint64_t bits) {
  return llvm::ConstantInt::get(value->getType(), llvm::APInt(64, bits).trunc(get_bit_width(value)));
}

// This hoists out of exactly the loops in which `value` is invariant. LLVM would hoist out of all loops or
// none.
Value VectorBuilder::emit_after_definition(Value value, llvm::function_ref<Value()> emit) {
  auto* definition = llvm::dyn_cast<llvm::Instruction>(value);
  if (definition == nullptr) return emit();
  const InsertPointGuard guard(*this);
  llvm::BasicBlock* defining_block = definition->getParent();
  SetInsertPoint(defining_block, llvm::isa<llvm::PHINode>(definition) ? defining_block->getFirstNonPHIIt()
                                                                      : std::next(definition->getIterator()));
  return emit();
}

Value VectorBuilder::emit_splat(Value value, unsigned lane_count) {
  if (lane_count == 0 || get_lane_count(value) != 0) return value;
  const auto* definition = llvm::dyn_cast<llvm::Instruction>(value);
  if (definition == nullptr || definition->getParent() == GetInsertBlock() || get_bit_width(value) == 1)
    return CreateVectorSplat(lane_count, value);
  const unsigned register_lane_count =
      std::min(lane_count, 8 * features_.vector_bytes / get_bit_width(value));
  Value& register_splat = splats_[{value, register_lane_count}];
  if (register_splat == nullptr)
    register_splat =
        emit_after_definition(value, [&] { return CreateVectorSplat(register_lane_count, value); });
  return emit_concat(std::vector(lane_count / register_lane_count, register_splat));
}

Value VectorBuilder::emit_slice(Value vector, unsigned first, unsigned count) {
  return count == get_lane_count(vector)
             ? vector
             : CreateShuffleVector(vector, llvm::createSequentialMask(first, count, 0));
}

Value VectorBuilder::emit_concat(std::span<const Value> parts) {
  return parts.size() == 1 ? parts[0] : llvm::concatenateVectors(*this, {parts.data(), parts.size()});
}

Value VectorBuilder::emit_lane_indices(unsigned width, unsigned lane_count) {
  return CreateStepVector(get_vector_type(getIntNTy(width), lane_count));
}

// A comparison clears the unused bits of a mask register. For a mask that is cast from an integer, LLVM 22
// can leave those bits set when it widens an access to 16 lanes.
Value VectorBuilder::emit_prefix_predicate(Value count, unsigned lane_count, unsigned width) {
  const auto emit_compare = [&] {
    return CreateICmpSLT(emit_lane_indices(width, lane_count),
                         emit_splat(CreateTrunc(count, getIntNTy(width)), lane_count));
  };
  if (!features_.has_mask_registers) return emit_compare();
  Value& cached = prefix_predicates_[{count, lane_count}];
  if (cached == nullptr) cached = emit_after_definition(count, emit_compare);
  return cached;
}

Value VectorBuilder::emit_range_mask(Value first, Value count, unsigned lane_count, unsigned width) {
  Value is_at_or_after_first = CreateICmpSGE(emit_lane_indices(width, lane_count),
                                             emit_splat(CreateTrunc(first, getIntNTy(width)), lane_count));
  return emit_predicate_to_mask(
      CreateAnd(is_at_or_after_first, emit_prefix_predicate(count, lane_count, width)), width);
}

Value VectorBuilder::emit_mask_to_predicate(Value mask) {
  if (get_bit_width(mask) == 1) return mask;
  const auto* extension = llvm::dyn_cast<llvm::SExtInst>(mask);
  if (extension != nullptr && extension->getParent() == GetInsertBlock() &&
      get_bit_width(extension->getOperand(0)) == 1) {
    return extension->getOperand(0);
  }
  return CreateICmpSLT(mask, get_integer_constant(mask, 0));
}

Value VectorBuilder::emit_predicate_to_mask(Value predicate, unsigned width) {
  return get_lane_count(predicate) == 0 || features_.has_mask_registers
             ? predicate
             : CreateSExt(predicate, get_integer_type_like(predicate, width));
}

Value VectorBuilder::emit_mask_cast(Value mask, unsigned lane_count, unsigned width) {
  if (lane_count == 0 || features_.has_mask_registers) return emit_splat(mask, lane_count);
  return emit_splat(CreateSExtOrTrunc(mask, get_integer_type_like(mask, width)), lane_count);
}

void VectorBuilder::unify_masks(Value& lhs, Value& rhs) {
  const unsigned lane_count = std::max(get_lane_count(lhs), get_lane_count(rhs));
  // Prefer the narrower lanes, which occupy fewer registers.
  unsigned width = get_lane_count(lhs) == 0   ? get_bit_width(rhs)
                   : get_lane_count(rhs) == 0 ? get_bit_width(lhs)
                                              : std::min(get_bit_width(lhs), get_bit_width(rhs));
  lhs = emit_mask_cast(lhs, lane_count, width);
  rhs = emit_mask_cast(rhs, lane_count, width);
}

Value VectorBuilder::emit_mask_and(Value lhs, Value rhs) {
  if (lhs == nullptr || rhs == nullptr) return lhs == nullptr ? rhs : lhs;
  unify_masks(lhs, rhs);
  return CreateAnd(lhs, rhs);
}

Value VectorBuilder::emit_any_lane(Value mask) {
  if (get_lane_count(mask) == 0) return mask;
  const unsigned register_lane_count =
      get_bit_width(mask) == 1 ? 64 : 8 * features_.vector_bytes / get_bit_width(mask);
  for (unsigned half = get_lane_count(mask) / 2; half >= register_lane_count; half /= 2) {
    Value low = emit_slice(mask, 0, half);
    mask = CreateOr(low, emit_slice(mask, half, half));
  }
  return CreateIsNotNull(CreateBitCast(emit_mask_to_predicate(mask), getIntNTy(get_lane_count(mask))));
}

Value VectorBuilder::emit_select(Value mask, Value if_true, Value if_false, DType dtype) {
  const unsigned lane_count =
      std::max({get_lane_count(mask), get_lane_count(if_true), get_lane_count(if_false)});
  if (dtype == DType::boolean && lane_count != 0) {
    if (get_lane_count(if_true) == 0 && get_lane_count(if_false) == 0) unify_masks(mask, if_true);
    unify_masks(if_true, if_false);
  }
  if_true = emit_splat(if_true, lane_count);
  if_false = emit_splat(if_false, lane_count);
  if (get_lane_count(mask) == 0)
    mask = emit_mask_cast(mask, lane_count, std::max(8U, get_bit_width(if_true)));
  return CreateSelect(emit_mask_to_predicate(mask), if_true, if_false);
}

Value VectorBuilder::emit_from_storage(Value value, DType dtype) {
  return dtype == DType::boolean ? emit_conversion(*this, value, DType::uint8, dtype, false) : value;
}

llvm::BasicBlock* VectorBuilder::create_block(const char* name) {
  return llvm::BasicBlock::Create(Context, name, &function_);
}

Value VectorBuilder::create_stack_slot(unsigned bytes) {
  llvm::IRBuilder<> entry(&function_.getEntryBlock(), function_.getEntryBlock().begin());
  llvm::AllocaInst* allocation = entry.CreateAlloca(llvm::ArrayType::get(getInt8Ty(), bytes));
  allocation->setAlignment(llvm::Align(features_.vector_bytes));
  return allocation;
}

Value VectorBuilder::get_stack_slot(unsigned bytes, unsigned slot_index) {
  Value& slot = stack_slots_[{bytes, slot_index}];
  if (slot == nullptr) slot = create_stack_slot(bytes);
  return slot;
}

Value VectorBuilder::emit_call(const Symbol& symbol, llvm::Type* result_type,
                               llvm::ArrayRef<Value> arguments) {
  llvm::Function* callee = function_.getParent()->getFunction(symbol.name);
  if (callee == nullptr) {
    llvm::SmallVector<llvm::Type*> types;
    for (Value argument : arguments) types.push_back(argument->getType());
    callee = llvm::Function::Create(llvm::FunctionType::get(result_type, types, false),
                                    llvm::Function::ExternalLinkage, symbol.name, function_.getParent());
    callee->setDoesNotThrow();
    callee->setDoesNotAccessMemory();
    called_symbols_.push_back(symbol);
  }
  return CreateCall(callee, arguments);
}

void VectorBuilder::emit_branch(Value condition, llvm::BasicBlock* then_block, llvm::BasicBlock* else_block,
                                bool is_unlikely) {
  CreateCondBr(condition, then_block, else_block,
               is_unlikely ? llvm::MDBuilder(Context).createUnlikelyBranchWeights() : nullptr);
}

}  // namespace fw::jit
