#include "jit/translate.hpp"

#include <llvm/IR/Module.h>

#include <algorithm>
#include <functional>

#include "ir/accessors.hpp"
#include "ir/analysis.hpp"
#include "ir/vector.hpp"
#include "jit/arithmetic.hpp"
#include "jit/compress.hpp"
#include "jit/gather.hpp"
#include "jit/memory.hpp"
#include "jit/vector_builder.hpp"

namespace fw::jit {
namespace {

using ir::Op;
using ir::Opcode;
using ir::ValueId;
using Values = std::vector<Value>;

/// Translates vector-level IR to LLVM IR region by region, and tracks the active lanes.
class Translator {
 public:
  Translator(const ir::Function& source, llvm::Function& function, const target::TargetFeatures& features)
      : source_(source),
        builder_(function, features),
        frame_(function.getArg(0)),
        values_(source.values.size()),
        use_counts_(ir::count_uses(source)) {}

  std::vector<Symbol> emit_function() {
    emit_region(ir::body_region, {});
    builder_.CreateRet(builder_.getInt64(0));
    return builder_.get_called_symbols();
  }

 private:
  [[nodiscard]] unsigned get_lane_count(ValueId value) const {
    return VectorBuilder::get_lane_count(source_.type(value));
  }
  [[nodiscard]] Value get_value(ValueId value) const { return values_[to_index(value)]; }
  void set_values(const ir::Values& ids, const Values& values) {
    for (std::size_t k = 0; k < ids.size(); ++k) values_[to_index(ids[k])] = values[k];
  }

  /// Converts `value` to the type of `prototype`. A mask gets lanes of `width` bits.
  Value emit_as_type_of(Value value, ValueId prototype, unsigned width) {
    return source_.dtype(prototype) == DType::boolean
               ? builder_.emit_mask_cast(value, get_lane_count(prototype), width)
               : builder_.emit_splat(value, get_lane_count(prototype));
  }

  Values emit_as_type_of(const Values& values, const ir::Values& prototype, unsigned width) {
    Values result;
    for (std::size_t k = 0; k < prototype.size(); ++k)
      result.push_back(emit_as_type_of(values[k], prototype[k], width));
    return result;
  }

  /// Returns the lane width of masks in phi nodes: that of `condition`, or else the one that fills a
  /// register.
  unsigned get_phi_mask_width(Value condition, const ir::Values& results) const {
    if (condition != nullptr && VectorBuilder::get_bit_width(condition) > 1)
      return VectorBuilder::get_bit_width(condition);
    unsigned lane_count = 1;
    for (const ValueId result : results) lane_count = std::max(lane_count, get_lane_count(result));
    return std::clamp(8U * builder_.get_vector_bytes() / lane_count, 8U, 64U);
  }

  Values emit_region(ir::RegionId region, const ActiveLanes& active) {
    const std::vector<ir::OpId>& ops = source_[region].ops;
    for (std::size_t k = 0; k < ops.size(); ++k) {
      if (k + 1 < ops.size() && try_emit_paired_lookup(source_[ops[k]], source_[ops[k + 1]])) {
        ++k;
      } else {
        emit_op(source_[ops[k]], active);
      }
    }
    Values yields;
    for (const ValueId value : source_[region].yields) yields.push_back(get_value(value));
    return yields;
  }

  bool try_emit_paired_lookup(const Op& first, const Op& second) {
    const auto is_float64_memory_lookup = [&](const Op& op) {
      return op.code == Opcode::lookup && source_.dtype(op.result()) == DType::float64 &&
             get_lane_count(op.result()) != 0 && is_table_in_memory(builder_, op.attributes, DType::float64);
    };
    if (!is_float64_memory_lookup(first) || !is_float64_memory_lookup(second) ||
        first.operands[0] != second.operands[0] || first.attributes.size() != second.attributes.size()) {
      return false;
    }
    const auto [first_result, second_result] = emit_paired_lookup(
        builder_, get_value(first.operands[0]), first.attributes, second.attributes, DType::float64);
    set_values({first.result(), second.result()}, {first_result, second_result});
    return true;
  }

  Value emit_slot_address(std::int64_t slot) {
    return builder_.CreateConstInBoundsGEP1_64(builder_.getInt64Ty(), frame_, slot);
  }
  llvm::LoadInst* emit_slot_load(std::int64_t slot) {
    return builder_.CreateLoad(builder_.getInt64Ty(), emit_slot_address(slot));
  }

  void emit_op(const Op& op, const ActiveLanes& active) {
    Values operands;
    for (const ValueId value : op.operands) operands.push_back(get_value(value));
    switch (op.code) {
      case Opcode::loop: emit_loop(op, operands, active); break;
      case Opcode::if_: emit_if(op, operands[0], active); break;
      case Opcode::while_: emit_while(op, operands, active); break;
      case Opcode::fail_if: emit_failure(op, operands[0], operands[1], active); break;
      case Opcode::register_width: break;
      case Opcode::poll: emit_poll(); break;
      case Opcode::read: {
        const ir::Type& type = source_.type(op.results[0]);
        set_values(op.results, op.results.size() == 1
                                   ? Values{emit_read(builder_, operands[0], operands[1], type, active)}
                                   : emit_transposed_read(builder_, operands[0], operands[1], type));
        break;
      }
      case Opcode::write:
        emit_write(builder_, operands[0], operands[1], std::span(operands).subspan(2),
                   source_.dtype(op.operands[2]), get_streaming_alignment(op),
                   writes_all_lanes(op) ? ActiveLanes{} : active);
        break;
      case Opcode::prefetch: {  // of data, for reading
        const auto locality = static_cast<unsigned>(4 - get_attribute(op, {Opcode::prefetch, "level"}));
        builder_.CreateIntrinsic(llvm::Intrinsic::prefetch, {builder_.getPtrTy()},
                                 {builder_.emit_pointer(operands[0]), builder_.getInt32(0),
                                  builder_.getInt32(locality), builder_.getInt32(1)});
        break;
      }
      default: values_[to_index(op.result())] = emit_value(op, operands, active);
    }
  }

  Value emit_value(const Op& op, Values& operands, const ActiveLanes& active) {
    const ir::Type& type = source_.type(op.result());
    const unsigned lane_count = VectorBuilder::get_lane_count(type);
    switch (op.code) {
      case Opcode::constant: {
        if (type.dtype == DType::boolean) return builder_.getInt1(get_constant_bits(op) != 0);
        return builder_.CreateBitCast(builder_.getIntN(8 * size_of(type.dtype), get_constant_bits(op)),
                                      builder_.get_element_type(type.dtype));
      }
      case Opcode::parameter: {
        llvm::LoadInst* load = emit_slot_load(get_frame_slot(op));
        load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(builder_.getContext(), {}));
        return load;
      }
      case Opcode::rotate: return emit_lane_rotation(builder_, operands[0], operands[1]);
      case Opcode::permute: return emit_table_permute(builder_, operands[0], operands[1]);
      case Opcode::compress: return emit_compress(builder_, operands[0], operands[1]);
      case Opcode::mask_bits: return emit_mask_bits(builder_, operands[0]);
      case Opcode::stack_buffer: {
        const std::int64_t bytes = get_attribute(op, {Opcode::stack_buffer, "bytes"});
        return builder_.CreatePtrToInt(builder_.create_stack_slot(bytes), builder_.getInt64Ty());
      }
      case Opcode::active: return active.mask;
      case Opcode::lane: return builder_.emit_lane_indices(64, lane_count);
      case Opcode::shuffle:
        return lane_count == 0
                   ? builder_.CreateExtractElement(type.dtype == DType::boolean
                                                       ? builder_.emit_mask_to_predicate(operands[0])
                                                       : operands[0],
                                                   op.attributes.front())
                   : builder_.CreateShuffleVector(operands[0], operands.back(),
                                                  llvm::to_vector_of<int>(op.attributes));
      case Opcode::read_at:
        return emit_gather(builder_, operands[0], operands[1], get_index_scale(op), type.dtype, active);
      case Opcode::lookup: return emit_lookup(builder_, operands[0], op.attributes, type.dtype);
      case Opcode::where: return builder_.emit_select(operands[0], operands[1], operands[2], type.dtype);
      case Opcode::copy:
        return emit_as_type_of(operands[0], op.result(), get_phi_mask_width(operands[0], op.results));
      default: break;
    }
    if (source_.dtype(op.operands[0]) == DType::boolean && operands.size() == 2)
      builder_.unify_masks(operands[0], operands[1]);
    for (Value& operand : operands) operand = builder_.emit_splat(operand, lane_count);
    if (op.code != Opcode::scalar_call) return emit_elementwise(builder_, source_, op, operands);
    return emit_scalar_call(builder_, get_scalar_function_symbol(get_called_function(op), type.dtype),
                            operands, active);
  }

  /// Creates one phi node per value of `first`, which is its incoming value from the block `from`.
  Values create_phis(const Values& first, llvm::BasicBlock* from) {
    Values nodes;
    for (Value value : first) nodes.push_back(builder_.CreatePHI(value->getType(), 2));
    add_incoming(nodes, first, from);
    return nodes;
  }

  static void add_incoming(const Values& nodes, const Values& values, llvm::BasicBlock* from) {
    for (std::size_t k = 0; k < nodes.size(); ++k)
      llvm::cast<llvm::PHINode>(nodes[k])->addIncoming(values[k], from);
  }

  /// Emits `if (entry_condition) do ... while (emit_body(state))`. `emit_body` updates the loop-carried
  /// state, which begins as `initial`. Returns the final state.
  template <class EmitBody>
  Values emit_rotated_loop(Value entry_condition, const Values& initial, EmitBody emit_body) {
    llvm::BasicBlock* predecessor = builder_.GetInsertBlock();
    llvm::BasicBlock* body = builder_.create_block("loop");
    builder_.SetInsertPoint(body);
    const Values state = create_phis(initial, predecessor);
    Values next = state;
    Value repeat_condition = emit_body(next);
    llvm::BasicBlock* latch = builder_.GetInsertBlock();
    llvm::BasicBlock* exit_block = builder_.create_block("done");
    builder_.emit_branch(repeat_condition, body, exit_block);
    add_incoming(state, next, latch);
    builder_.SetInsertPoint(predecessor);
    builder_.emit_branch(entry_condition, body, exit_block);
    builder_.SetInsertPoint(exit_block);
    Values final_state = create_phis(initial, predecessor);
    add_incoming(final_state, next, latch);
    return final_state;
  }

  void emit_loop(const Op& op, const Values& operands, const ActiveLanes& outer_active) {
    const ir::Values& arguments = source_[op.regions[0]].arguments;
    const unsigned width = get_phi_mask_width(nullptr, op.results);
    const std::int64_t step = get_loop_step(op);
    Value end = operands[1];
    Values initial = emit_as_type_of({operands.begin() + 2, operands.end()}, op.results, width);
    initial.insert(initial.begin(), operands[0]);
    const MaskedLoopBounds bounds =
        !is_masked_loop(op) ? MaskedLoopBounds{} : emit_masked_loop_bounds(end, step);
    const Values final_state =
        emit_rotated_loop(builder_.CreateICmpSLT(operands[0], end), initial, [&](Values& state) {
          set_values(arguments, state);
          const ActiveLanes active =
              !is_masked_loop(op) ? outer_active : emit_iteration_mask(arguments[0], bounds, step);
          const Values yields = emit_region(op.regions[0], active);
          std::ranges::copy(emit_as_type_of(yields, op.results, width), state.begin() + 1);
          state[0] = builder_.CreateNSWAdd(state[0], builder_.getInt64(step));
          return builder_.CreateICmpSLT(state[0], end);
        });
    set_values(op.results, {final_state.begin() + 1, final_state.end()});
  }

  /// The last iteration of a masked loop overlaps the previous one, so that it ends where the range ends, and
  /// masks off the lanes that already ran. Only a range shorter than one vector then needs partial accesses,
  /// which are slow.
  struct MaskedLoopBounds {
    Value last_start = nullptr;
    Value in_bounds_count = nullptr;
  };

  MaskedLoopBounds emit_masked_loop_bounds(Value end, std::int64_t step) {
    Value count = builder_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, end, builder_.getInt64(step));
    return {builder_.CreateSub(end, count), count};
  }

  ActiveLanes emit_iteration_mask(ValueId counter, const MaskedLoopBounds& bounds, std::int64_t step) {
    Value first =
        builder_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, get_value(counter), bounds.last_start);
    Value overlap_count = builder_.CreateSub(get_value(counter), first);
    values_[to_index(counter)] = first;

    const auto lane_count = static_cast<unsigned>(step);
    const unsigned width = std::clamp(8U * builder_.get_vector_bytes() / lane_count, 8U, 64U);
    return {builder_.emit_range_mask(overlap_count, bounds.in_bounds_count, lane_count, width),
            bounds.in_bounds_count, overlap_count};
  }

  /// Returns the lanes of `active` in which `condition` is true.
  ActiveLanes restrict_lanes(const ActiveLanes& active, Value condition) {
    return VectorBuilder::get_lane_count(condition) == 0
               ? active
               : ActiveLanes{builder_.emit_mask_and(active.mask, condition), active.in_bounds_count,
                             active.overlap_count};
  }

  Value emit_any_active(const ActiveLanes& restricted, Value condition) {
    return VectorBuilder::get_lane_count(condition) == 0 ? condition
                                                         : builder_.emit_any_lane(restricted.mask);
  }

  // Each arm runs if any lane takes it, and is blended into the results in those lanes.
  void emit_if(const Op& op, Value condition, const ActiveLanes& active) {
    const unsigned width = get_phi_mask_width(condition, op.results);
    Values results;
    for (const bool is_then_arm : {false, true}) {
      const ir::RegionId region = op.regions[is_then_arm ? 0 : 1];
      const auto emit_blend = [&](Values yields) {
        for (std::size_t k = 0;
             k < yields.size() && is_then_arm && VectorBuilder::get_lane_count(condition) != 0; ++k) {
          yields[k] = builder_.emit_select(condition, yields[k], results[k], source_.dtype(op.results[k]));
        }
        return emit_as_type_of(yields, op.results, width);
      };
      // The else arm of a rare `if` nearly always runs, so a branch around it would not pay off.
      const bool is_unconditional = !is_then_arm && is_rare(op) && !has_effects(region);
      if (!is_then_arm && source_[region].ops.empty()) {
        results = emit_blend(emit_region(region, active));
        continue;
      }
      Value arm_condition = is_then_arm ? condition : builder_.CreateNot(condition);
      const ActiveLanes arm_lanes = restrict_lanes(active, arm_condition);
      if (is_unconditional) {
        results = emit_blend(emit_region(region, arm_lanes));
        continue;
      }
      if (!is_then_arm) results = emit_zeros(op.results, width);
      Value entry_condition = emit_any_active(arm_lanes, arm_condition);
      llvm::BasicBlock* predecessor = builder_.GetInsertBlock();
      llvm::BasicBlock* arm_exit = nullptr;
      Values blended;
      builder_.emit_if_then(entry_condition, is_then_arm && is_rare(op), [&] {
        blended = emit_blend(emit_region(region, arm_lanes));
        arm_exit = builder_.GetInsertBlock();
      });
      results = create_phis(results, predecessor);
      add_incoming(results, blended, arm_exit);
    }
    set_values(op.results, results);
  }

  [[nodiscard]] bool has_effects(ir::RegionId region) const {
    bool found = false;
    source_.walk(region, [&](ir::OpId id) {
      found = found || ir::get_op_info(source_[id].code).kind == ir::OpKind::machine ||
              source_[id].code == Opcode::while_;
    });
    return found;
  }

  Values emit_zeros(const ir::Values& prototype, unsigned width) {
    Values values;
    for (const ValueId value : prototype) {
      const DType dtype = source_.dtype(value);
      values.push_back(dtype == DType::boolean
                           ? builder_.getFalse()
                           : llvm::Constant::getNullValue(builder_.get_element_type(dtype)));
    }
    return emit_as_type_of(values, prototype, width);
  }

  // The loop runs until no lane is active, and a finished lane keeps its results. A scalar argument is
  // uniform across the active lanes; if its result is used, a separate vector holds the value of each lane at
  // its exit.
  void emit_while(const Op& op, const Values& operands, const ActiveLanes& outer_active) {
    const ir::Region& region = source_[op.regions[0]];
    const std::size_t result_count = op.results.size();
    const unsigned lane_count = std::max(get_lane_count(op.operands[0]), get_lane_count(region.yields[0]));
    unsigned width = 8;
    for (const ValueId value : region.arguments) {
      if (get_lane_count(value) != 0) width = std::max<unsigned>(width, 8 * size_of(source_.dtype(value)));
    }
    Values initial = emit_as_type_of({operands.begin() + 1, operands.end()}, region.arguments, width);
    std::vector<std::size_t> result_indices(result_count);
    for (std::size_t k = 0; k < result_count; ++k) {
      const bool needs_own_vector = get_lane_count(op.results[k]) != get_lane_count(region.arguments[k]) &&
                                    use_counts_[to_index(op.results[k])] > 0;
      result_indices[k] = needs_own_vector ? initial.size() : k;
      if (needs_own_vector) initial.push_back(emit_as_type_of(initial[k], op.results[k], width));
    }
    if (lane_count != 0)
      initial.push_back(
          builder_.emit_mask_cast(builder_.emit_mask_and(outer_active.mask, operands[0]), lane_count, width));

    const Values final_state = emit_rotated_loop(
        lane_count == 0 ? operands[0] : builder_.emit_any_lane(initial.back()), initial, [&](Values& state) {
          set_values(region.arguments, state);
          const ActiveLanes active = lane_count == 0 ? outer_active
                                                     : ActiveLanes{state.back(), outer_active.in_bounds_count,
                                                                   outer_active.overlap_count};
          const Values yields = emit_region(op.regions[0], active);
          const auto update_state = [&](std::size_t k, Value& value, ValueId prototype) {
            const bool keeps_finished_lanes =
                lane_count != 0 && get_lane_count(prototype) != 0 && use_counts_[to_index(op.results[k])] > 0;
            value = emit_as_type_of(
                keeps_finished_lanes
                    ? builder_.emit_select(active.mask, yields[k + 1], value, source_.dtype(prototype))
                    : yields[k + 1],
                prototype, width);
          };
          for (std::size_t k = 0; k < result_count; ++k) {
            update_state(k, state[k], region.arguments[k]);
            if (result_indices[k] != k) update_state(k, state[result_indices[k]], op.results[k]);
          }
          if (lane_count == 0) return yields[0];
          state.back() =
              builder_.emit_mask_cast(builder_.emit_mask_and(active.mask, yields[0]), lane_count, width);
          return builder_.emit_any_lane(state.back());
        });
    for (std::size_t k = 0; k < result_count; ++k)
      values_[to_index(op.results[k])] = final_state[result_indices[k]];
  }

  void emit_return_if(Value condition, const std::function<Value()>& emit_status) {
    llvm::BasicBlock* return_block = builder_.create_block("return");
    llvm::BasicBlock* continue_block = builder_.create_block("continue");
    builder_.emit_branch(condition, return_block, continue_block, true);
    builder_.SetInsertPoint(return_block);
    builder_.CreateRet(emit_status());
    builder_.SetInsertPoint(continue_block);
  }

  void emit_failure(const Op& op, Value condition, Value error_value, const ActiveLanes& active) {
    const ActiveLanes failing = restrict_lanes(active, condition);
    emit_return_if(emit_any_active(failing, condition), [&] {
      if (const unsigned lane_count = VectorBuilder::get_lane_count(error_value); lane_count != 0) {
        Value bits = builder_.CreateBitCast(builder_.emit_mask_to_predicate(failing.mask),
                                            builder_.getIntNTy(lane_count));
        Value first = builder_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits, builder_.getTrue());
        error_value = builder_.CreateExtractElement(error_value,
                                                    builder_.CreateZExtOrTrunc(first, builder_.getInt64Ty()));
      }
      builder_.CreateStore(builder_.CreateIntCast(error_value, builder_.getInt64Ty(),
                                                  is_signed(source_.dtype(op.operands[1]))),
                           emit_slot_address(ir::slot::error_value));
      return builder_.getInt64(get_error_site(op));
    });
  }

  void emit_poll() {
    Value countdown = builder_.CreateSub(emit_slot_load(ir::slot::poll_countdown), builder_.getInt64(1));
    builder_.CreateStore(countdown, emit_slot_address(ir::slot::poll_countdown));
    builder_.emit_if_then(builder_.CreateIsNull(countdown), true, [&] {
      llvm::FunctionType* type = builder_.GetInsertBlock()->getParent()->getFunctionType();
      Value status =
          builder_.CreateCall(type, builder_.emit_pointer(emit_slot_load(ir::slot::poll_function)), {frame_});
      emit_return_if(builder_.CreateIsNotNull(status), [&] { return status; });
    });
  }

  const ir::Function& source_;
  VectorBuilder builder_;
  Value frame_;
  Values values_;
  std::vector<int> use_counts_;
};

target::TargetFeatures apply_register_width(const ir::Function& source, target::TargetFeatures features) {
  for (const ir::OpId id : source.body().ops) {
    if (source[id].code == Opcode::register_width)
      features.vector_bytes = static_cast<int>(get_attribute(source[id], {Opcode::register_width, "bytes"}));
  }
  return features;
}

}  // namespace

std::vector<Symbol> translate_to_llvm(const ir::Function& source, const target::TargetFeatures& target,
                                      llvm::Module& module) {
  const target::TargetFeatures features = apply_register_width(source, target);
  llvm::LLVMContext& context = module.getContext();
  auto* type =
      llvm::FunctionType::get(llvm::Type::getInt64Ty(context), {llvm::PointerType::get(context, 0)}, false);
  llvm::Function* function =
      llvm::Function::Create(type, llvm::Function::ExternalLinkage, entry_name, module);
  function->setDoesNotThrow();
  // This lets LLVM reload a frame parameter instead of spilling it.
  function->addDereferenceableParamAttr(0, std::uint64_t{1} << 30);
  get_target_lowering(features).add_function_attributes(*function, features);
  function->addFnAttr("no-builtins");
  return Translator(source, *function, features).emit_function();
}

}  // namespace fw::jit
