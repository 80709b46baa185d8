// Emits the loops of a nest that visits its elements in order, and its `store_at` and `append` operations.
#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "ir/analysis.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/loops/generalize.hpp"
#include "rewrites/loops/vector/integers.hpp"
#include "rewrites/loops/vector/vectorizer.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

Term combine_elements(VectorEmitter& emitter, Opcode combine, Term element, Term value) {
  const bool needs_expansion = combine == Opcode::floor_div || combine == Opcode::mod ||
                               combine == Opcode::fmod || combine == Opcode::gcd;
  return needs_expansion && is_integer(value.get_dtype())
             ? expand_integer_op(emitter, combine, element, value)
             : dsl::apply_op(combine, {element, value});
}

/// Whether an iteration of `phase` has no effect unless the mask of its `append` is true in some lane.
bool has_only_one_append(const Function& kernel, const LoopPhase& phase) {
  return phase.stores.empty() && phase.ordered_stores.size() == 1 &&
         kernel[phase.ordered_stores[0]].code == Opcode::append &&
         std::ranges::none_of(phase.ops, [&](OpId id) {
           return kernel[id].code == Opcode::scan || can_fail(kernel, kernel[id]);
         });
}

/// The operations among `ops` that `value` depends on, in order.
std::vector<OpId> collect_dependencies(const Function& kernel, const std::vector<OpId>& ops, ValueId value) {
  std::unordered_set<ValueId> needed{value};
  std::vector<OpId> dependencies;
  for (const OpId id : std::views::reverse(ops)) {
    if (std::ranges::none_of(kernel[id].results, [&](ValueId result) { return needed.contains(result); }))
      continue;
    dependencies.push_back(id);
    for (const ValueId used : find_free_values(kernel, kernel[id])) needed.insert(used);
  }
  std::ranges::reverse(dependencies);
  return dependencies;
}

}  // namespace

void Vectorizer::emit_sequential_nest(const std::vector<OpId>& ops) {
  const LoopPhase& phase = schedule_.elementwise_phase;
  const bool uses_nontemporal_stores = streaming_ && !schedule_.nest.is_sequential(vector_axis_);
  const std::int64_t prefetch_rows = schedule_.is_banded() ? band_rows : CostModel::elementwise_prefetch_rows;
  // The operations that decide whether an iteration is skipped, and the others.
  std::vector<OpId> mask_ops;
  if (has_only_one_append(kernel_, phase))
    mask_ops = collect_dependencies(kernel_, phase.ops, kernel_[phase.ordered_stores[0]].operands[1]);
  std::vector<OpId> body_ops = phase.ops;
  std::erase_if(body_ops, [&](OpId id) { return std::ranges::contains(mask_ops, id); });
  body_.emit_ready_ops(ops);
  for (const OpId id : phase.ordered_stores) {
    const Op& op = kernel_[id];
    if (op.code == Opcode::append) body_.get_carries()[&op] = {emit_append_address(op, op.operands[3])};
  }
  emit_outer_loops(AxisSet::make_prefix(vector_axis_), ops, [&] {
    body_.initialize_scan_carries(phase.ops);
    const Term extent = emit_extent(vector_axis_);
    const Term main_end = schedule_.is_small_piece ? zero_ : emit_main_loop_end(zero_, extent);
    for (const VectorLoop loop : {VectorLoop::main, VectorLoop::tail}) {
      const bool is_main = loop == VectorLoop::main;
      if (is_main && schedule_.is_small_piece) continue;
      const std::int64_t lane_count = is_main ? schedule_.main_loop_lane_count : schedule_.native_lane_count;
      const LoopRange range{is_main ? zero_ : main_end, is_main ? main_end : extent, lane_count, !is_main};
      emit_loop_with_carries(range, [&](Term counter) {
        const LoopScope scope(body_, vector_axis_, counter, lane_count, !is_main);
        const auto emit_iteration = [&] {
          if (is_main && streaming_) prefetch_loads(body_ops, prefetch_rows);
          emit_phase_ops(phase);
          emit_stores(phase, is_main && uses_nontemporal_stores ? min_streaming_alignment : 0);
          for (const OpId id : phase.ordered_stores)
            kernel_[id].code == Opcode::append ? emit_append(kernel_[id]) : emit_store_at(kernel_[id]);
        };
        if (is_main && !mask_ops.empty()) {
          if (streaming_) prefetch_loads(mask_ops, prefetch_rows);
          body_.emit_ready_ops(mask_ops);
          emit_if_any_appended(kernel_[phase.ordered_stores[0]], emit_iteration);
        } else {
          emit_iteration();
        }
      });
    }
    std::erase_if(body_.get_carries(), [](const auto& entry) { return entry.first->code == Opcode::scan; });
  });
}

void Vectorizer::emit_loop_with_carries(const LoopRange& range, const std::function<void(Term)>& emit_body) {
  LoopBodyEmitter::Carries& carries = body_.get_carries();
  // In the nest's order, because the order of the keys' addresses differs between runs.
  std::vector<Terms*> lists;
  for (const OpId id : kernel_[schedule_.region].ops) {
    if (const auto found = carries.find(&kernel_[id]); found != carries.end())
      lists.push_back(&found->second);
  }
  const auto flatten_carries = [&] {
    Terms values;
    for (const Terms* list : lists) values.insert(values.end(), list->begin(), list->end());
    return values;
  };
  const auto assign_carries = [&](const Terms& values) {
    for (std::size_t index = 0; Terms* list : lists) {
      for (Term& carry : *list) carry = values[index++];
    }
  };
  assign_carries(emitter_.emit_loop(range, flatten_carries(), [&](Term counter, const Terms& carried) {
    assign_carries(carried);
    emit_body(counter);
    return flatten_carries();
  }));
}

void Vectorizer::emit_store_at(const Op& store) {
  const DType dtype = kernel_.dtype(store.operands[2]);
  const std::int64_t lane_count = body_.get_lane_count();
  const Term length = emitter_.emit_parameter(get_length_slot(store));
  // A skipped element updates a dummy. Each lane has its own, so that those updates do not form one chain.
  const Term dummies = emitter_.emit_stack_buffer(lane_count * size_of(dtype)) +
                       emitter_.emit_lane_indices(lane_count) * size_of(dtype);
  std::vector<LaneBuffer> addresses;
  std::vector<LaneBuffer> values;
  for (const UnrollIndex instance : body_.list_instances(schedule_.unrolled_axes)) {
    const Term index = body_.get_mapped(store.operands[1], instance);
    const Term is_in_range = bitcast(index, DType::uint64) < bitcast(length, DType::uint64);
    const Term address = emitter_.emit_parameter(get_access(store).offset) + index * size_of(dtype);
    addresses.emplace_back(emitter_, where(is_in_range, address, dummies));
    values.emplace_back(emitter_, body_.get_mapped(store.operands[2], instance));
  }
  // A load from a lane buffer may wait for the addresses of all earlier stores, so addresses are loaded in
  // batches.
  const auto visit_elements = [&](std::int64_t operation_count,
                                  const std::function<void(Term, const LaneBuffer&, Term)>& visit) {
    const auto visit_group = [&](const Terms& lanes, const Terms&) {
      const auto instance_count = std::ssize(values);
      const std::int64_t element_count = std::ssize(lanes) * instance_count;
      for (std::int64_t first = 0; first < element_count; first += CostModel::max_preloaded_addresses) {
        Terms batch;
        const std::int64_t end = std::min(first + CostModel::max_preloaded_addresses, element_count);
        for (std::int64_t index = first; index < end; ++index)
          batch.push_back(addresses[index % instance_count].read_lane(lanes[index / instance_count]));
        for (std::int64_t index = first; index < end; ++index)
          visit(batch[index - first], values[index % instance_count], lanes[index / instance_count]);
      }
      return Terms{};
    };
    return emit_lane_loop(emitter_, body_.emit_active_lane_range(),
                          body_.choose_lane_unroll_factor(std::ssize(values) * operation_count), {},
                          visit_group);
  };
  const Opcode combine = get_combining_opcode(store);
  if (!body_.is_masked()) {
    // Stores that miss the cache complete one at a time, and loads overlap only within the reorder window.
    const std::int64_t min_prefetched_bytes = combine == Opcode::copy
                                                  ? CostModel::min_prefetched_store_bytes
                                                  : CostModel::min_prefetched_update_bytes;
    const auto prefetch = [&](Term address, const LaneBuffer&, Term) { emitter_.emit_prefetch(address, 1); };
    emitter_.emit_if(
        length > min_prefetched_bytes / size_of(dtype),
        [&] {
          return visit_elements(CostModel::max_lane_loop_operations / CostModel::max_preloaded_addresses,
                                prefetch);
        },
        [] { return Terms{}; });
  }
  visit_elements(get_op_info(combine).cost, [&](Term address, const LaneBuffer& buffer, Term lane) {
    Term value = buffer.read_lane(lane);
    if (combine != Opcode::copy)
      value = combine_elements(emitter_, combine, emitter_.emit_contiguous_read(address, {dtype}), value);
    emitter_.emit_contiguous_write(address, value);
  });
}

Term Vectorizer::emit_append_address(const Op& append, ValueId index) {
  return emitter_.emit_parameter(get_access(append).offset) +
         body_.get_mapped(index, 0) * size_of(kernel_.dtype(append.operands[2]));
}

void Vectorizer::emit_if_any_appended(const Op& append, const std::function<void()>& emit_iteration) {
  const Term count =
      emitter_.emit_count_true(body_.broadcast_to_lanes(body_.get_mapped(append.operands[1], 0)));
  Terms& cursor = body_.get_carries().at(&append);
  Terms unchanged_cursor = cursor;
  const auto emit_then = [&] {
    emit_iteration();
    return cursor;
  };
  cursor = emitter_.emit_if(not_equal(count, 0), emit_then, [&] { return unchanged_cursor; });
}

void Vectorizer::emit_append(const Op& append) {
  const std::int64_t lane_count = body_.get_lane_count();
  Term mask = body_.broadcast_to_lanes(body_.get_mapped(append.operands[1], 0));
  if (body_.is_masked()) mask = mask & emitter_.emit_active_mask(lane_count);
  const Term values = body_.broadcast_to_lanes(body_.get_mapped(append.operands[2], 0));
  const std::int64_t element_bytes = size_of(values.get_dtype());
  Term& cursor = body_.get_carries().at(&append)[0];
  const Term end = emit_append_address(append, append.operands[4]);

  // Whole registers are written, so the last elements before `end` pass through the stack.
  const Term fits = cursor + lane_count * element_bytes <= end;
  const Term overflow_buffer = emitter_.emit_stack_buffer(lane_count * element_bytes);
  const Term destination = where(fits, cursor, overflow_buffer);
  const std::int64_t part_lane_count =
      std::min(lane_count, get_max_compress_lanes(element_bytes, schedule_.target.vector_bytes));
  Term byte_count = zero_;
  for (std::int64_t first_lane = 0; first_lane < lane_count; first_lane += part_lane_count) {
    const Term part_mask = emitter_.emit_slice(mask, first_lane, part_lane_count);
    const Term part = emitter_.emit_slice(values, first_lane, part_lane_count);
    const Term compressed = emitter_.emit_compress(
        part_mask, part.get_dtype() == DType::boolean ? cast(part, DType::uint8) : part);
    emitter_.emit_write(destination + byte_count, emitter_.emit_int64(element_bytes), {compressed}, 0, true);
    byte_count = byte_count + emitter_.emit_count_true(part_mask) * element_bytes;
  }
  const auto copy_overflow = [&] {
    emitter_.emit_loop({0, min(byte_count, end - cursor), element_bytes}, [&](Term offset) {
      emitter_.emit_contiguous_write(
          cursor + offset,
          emitter_.emit_contiguous_read(overflow_buffer + offset, {integer_dtype(element_bytes, false)}));
    });
    return Terms{};
  };
  emitter_.emit_if(~fits, copy_overflow, [] { return Terms{}; }, true);
  cursor = cursor + byte_count;
}

}  // namespace fw::rewrites
