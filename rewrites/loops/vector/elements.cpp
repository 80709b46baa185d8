// Computes and stores the elements of a loop phase, and emits the loops of elementwise phases.
#include <algorithm>
#include <bit>
#include <optional>
#include <ranges>

#include "rewrites/cost_model.hpp"
#include "rewrites/loops/generalize.hpp"
#include "rewrites/loops/vector/vectorizer.hpp"

namespace fw::rewrites {

using namespace ir;

Term Vectorizer::emit_saved_value_address(ValueId value, UnrollIndex instance) {
  const std::int64_t element_bytes = size_of(kernel_.dtype(value));
  const auto [entry, is_new] = saved_value_offsets_.try_emplace({value, instance}, metadata_.saved_bytes);
  if (is_new) metadata_.saved_bytes += element_bytes;
  const Term value_address = emitter_.emit_parameter(slot::saved_values) +
                             emitter_.emit_parameter(slot::saved_pitch) * entry->second;
  const Term row_address =
      value_address + pipeline_index_ * emitter_.emit_parameter(slot::pipeline_pitch) * element_bytes;
  return row_address + emit_linear_index(schedule_.reduced_axes) * element_bytes;
}

void Vectorizer::emit_phase_ops(const LoopPhase& phase) {
  for (const ValueId value : phase.restored) {
    const Type type = make_vector_type(kernel_.dtype(value), body_.get_lane_count());
    for (const UnrollIndex instance : body_.list_instances(schedule_.get_axes(value)))
      body_.set_mapped(value, instance,
                       emitter_.emit_contiguous_read(emit_saved_value_address(value, instance), type));
  }

  body_.emit_ready_ops(phase.ops);
  for (const ValueId value : phase.saved) {
    for (const UnrollIndex instance : body_.list_instances(schedule_.get_axes(value))) {
      const Term vector = body_.broadcast_to_lanes(body_.get_mapped(value, instance));
      emitter_.emit_contiguous_write(emit_saved_value_address(value, instance), vector);
    }
  }
}

std::vector<std::vector<UnrollIndex>> Vectorizer::group_store_instances(const Op& store) const {
  const Access access = get_access(store);
  std::int64_t span_bytes = get_stored_element_bytes(kernel_, store);
  AxisSet axes = schedule_.band_axes;
  bool is_contiguous = body_.get_lane_count() > 0 && !schedule_.is_banded();
  for (std::size_t axis = access.strides.size(); --axis > vector_axis_;) {
    const std::optional<std::int64_t> stride = find_static_stride(access, axis);
    if (stride == 0) continue;
    axes.insert(axis);
    is_contiguous = is_contiguous && stride == span_bytes;
    span_bytes *= schedule_.nest.extents[axis];
  }
  if (is_contiguous && find_static_stride(access, vector_axis_) == span_bytes)
    return {body_.list_instances(axes)};
  std::vector<std::vector<UnrollIndex>> groups;
  for (const UnrollIndex instance : body_.list_instances(axes)) groups.push_back({instance});
  return groups;
}

std::vector<Vectorizer::PendingWrite> Vectorizer::prepare_writes(const LoopPhase& phase) {
  std::vector<PendingWrite> writes;
  for (const OpId id : phase.stores) {
    const Op& store = kernel_[id];
    const std::vector<std::vector<UnrollIndex>> groups = group_store_instances(store);
    // The store of an imaginary part directly follows that of its real part, and joins a contiguous write.
    const Op* component = find_accessed_component(kernel_, store);
    if (component != nullptr && get_component_index(*component) == 1 && groups.size() == 1 &&
        body_.get_lane_count() > 0 &&
        find_static_stride(get_access(store), vector_axis_) ==
            get_stored_element_bytes(kernel_, store) * std::ssize(groups[0])) {
      Terms& values = writes.back().values;
      for (const auto [index, instance] : std::views::enumerate(groups[0]))
        values.insert(values.begin() + 2 * index + 1,
                      body_.broadcast_to_lanes(body_.get_mapped(store.operands[1], instance)));
      continue;
    }
    for (const std::vector<UnrollIndex>& group : groups) {
      PendingWrite write{body_.emit_address(store, group[0]), body_.emit_stride(store, vector_axis_), {}};
      for (const UnrollIndex instance : group)
        write.values.push_back(body_.broadcast_to_lanes(body_.get_mapped(store.operands[1], instance)));
      writes.push_back(std::move(write));
    }
  }
  return writes;
}

void Vectorizer::emit_stores(const LoopPhase& phase, std::int64_t streaming_alignment) {
  const std::vector<PendingWrite> writes = prepare_writes(phase);
  const auto can_stream = [&](const PendingWrite& write) {
    const std::int64_t span_bytes = size_of(write.values[0].get_dtype()) * std::ssize(write.values);
    return streaming_alignment != 0 &&
           write.stride.get_constant_bits() == static_cast<std::uint64_t>(span_bytes) &&
           span_bytes * body_.get_lane_count() % streaming_alignment == 0;
  };
  std::optional<Term> address_bits;
  for (const PendingWrite& write : writes) {
    if (can_stream(write)) address_bits = address_bits ? *address_bits | write.address : write.address;
  }
  const auto emit_writes = [&](bool is_aligned) {
    for (const PendingWrite& write : writes)
      emitter_.emit_write(write.address, write.stride, write.values,
                          is_aligned && can_stream(write) ? streaming_alignment : 0);
    return Terms{};
  };
  if (!address_bits) {
    emit_writes(false);
    return;
  }
  const Term is_aligned = equal(*address_bits & (streaming_alignment - 1), 0);
  emitter_.emit_if(is_aligned, [&] { return emit_writes(true); }, [&] { return emit_writes(false); });
}

void Vectorizer::emit_elementwise_iteration(const LoopPhase& phase, VectorLoop loop,
                                            std::int64_t streaming_alignment) {
  if (loop == VectorLoop::main && streaming_)
    prefetch_loads(phase.ops, schedule_.is_banded() ? band_rows : CostModel::elementwise_prefetch_rows);
  emit_phase_ops(phase);
  emit_stores(phase, loop == VectorLoop::main ? streaming_alignment : 0);
}

void Vectorizer::emit_elementwise_loops(const LoopPhase& phase) {
  std::int64_t streaming_alignment = streaming_ ? min_streaming_alignment : 0;
  const auto emit_iteration = [&](VectorLoop loop) {
    emit_elementwise_iteration(phase, loop, streaming_alignment);
  };
  if (schedule_.nest.extents[vector_axis_] == 1) {
    emit_iteration(VectorLoop::tail);
    return;
  }
  if (schedule_.is_banded()) {
    emit_overlapping_loop(vector_axis_, schedule_.main_loop_lane_count, [&](Term counter) {
      const LoopScope scope(body_, vector_axis_, counter, schedule_.main_loop_lane_count);
      emit_iteration(VectorLoop::main);
    });
    return;
  }
  if (has_short_rows() || schedule_.is_small_piece) {
    emit_vector_loop(zero_, emit_extent(vector_axis_), VectorLoop::tail, emit_iteration);
    return;
  }
  const Op& first_store = kernel_[phase.stores.front()];
  const std::int64_t element_bytes = get_stored_element_bytes(kernel_, first_store);
  if (!streaming_ || find_static_stride(get_access(first_store), vector_axis_) != element_bytes) {
    emit_main_and_tail_loops(emit_iteration);
    return;
  }
  // Non-temporal stores should fill entire cache lines, so elements are peeled until `first_store` is aligned
  // to one. A loop of two iterations lets the peeled elements share the code of the tail loop.
  if (phase.stores.size() == (find_accessed_component(kernel_, first_store) != nullptr ? 2 : 1) &&
      schedule_.unrolled_axes.empty())
    streaming_alignment =
        std::clamp(element_bytes * schedule_.main_loop_lane_count, streaming_alignment, cache_line_bytes);
  const Term peel_bytes = -body_.emit_address(first_store, 0) & (cache_line_bytes - 1);
  const Term extent = emit_extent(vector_axis_);
  const Term peel_end =
      min((peel_bytes + (element_bytes - 1)) >> std::countr_zero<std::uint64_t>(element_bytes), extent);
  const Term main_end = emit_main_loop_end(peel_end, extent);
  emitter_.emit_loop({0, 2}, [&](Term counter) {
    const Term is_peeling = equal(counter, 0);
    emit_main_and_tail_loops(where(is_peeling, 0, peel_end), where(is_peeling, 0, main_end),
                             where(is_peeling, peel_end, extent), emit_iteration);
  });
}

}  // namespace fw::rewrites
