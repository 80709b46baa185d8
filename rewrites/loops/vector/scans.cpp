// Emits a `scan` inside the open loops. Where the previous results are kept depends on its axis:
//
//   an unrolled axis                   in the previous instance
//   the vectorised axis                in loop-carried values
//   the axis outside the vectorised    in a row of scratch memory
#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include "ir/analysis.hpp"
#include "ir/vector.hpp"
#include "rewrites/loops/scan_analysis.hpp"
#include "rewrites/loops/vector/body.hpp"
#include "rewrites/loops/vector/reducers.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

/// The identity of an operation that `find_associative_step` accepts.
Term emit_scan_identity(VectorEmitter& emitter, Opcode code, DType dtype) {
  switch (code) {
    case Opcode::mul: return emitter.emit_integer(dtype, 1);
    case Opcode::bit_and: return emitter.emit_integer(dtype, -1);
    case Opcode::min: return make_identity_state(emitter, Opcode::reduce_min, dtype)[0];
    case Opcode::max: return make_identity_state(emitter, Opcode::reduce_max, dtype)[0];
    case Opcode::fmin:
    case Opcode::fmax: return make_identity_state(emitter, Opcode::reduce_fmin, dtype)[0];
    default: return emitter.emit_integer(dtype, 0);
  }
}

/// Masks have no shuffles, so a prefix of bools is computed on bytes.
Term widen_mask_to_bytes(Term value) {
  return value.get_dtype() == DType::boolean ? cast(value, DType::uint8) : value;
}

/// Builds a vector from its lanes, in order. Halves are joined as soon as they are complete, so few are live.
class VectorPacker {
 public:
  void append_lane(VectorEmitter& emitter, Term value) {
    Term part = broadcast_to(widen_mask_to_bytes(value), {1});
    for (; !parts_.empty() && parts_.back().get_shape() == part.get_shape(); parts_.pop_back()) {
      Attributes lanes(2 * part.get_shape()[0]);
      std::ranges::iota(lanes, 0);
      part = emitter.emit_shuffle({parts_.back(), part}, lanes, std::ssize(lanes));
    }
    parts_.push_back(part);
  }

  /// The lane count is a power of two.
  [[nodiscard]] Term get_vector(DType dtype) const { return cast(parts_.front(), dtype); }

 private:
  Terms parts_;
};

}  // namespace

void LoopBodyEmitter::initialize_scan_carries(const std::vector<OpId>& ops) {
  for (const OpId id : ops) {
    const Op& op = kernel_[id];
    if (!is_scan_along(kernel_, op, vector_axis_)) continue;
    Terms& carries = carries_[&op];
    for (const UnrollIndex instance : list_instances(schedule_.get_axes(op)))
      std::ranges::copy(get_mapped(op.operands, instance), std::back_inserter(carries));
    if (!find_associative_step(kernel_, op)) continue;
    for (Term& carry : carries)
      carry = broadcast_to(widen_mask_to_bytes(carry), {schedule_.native_lane_count});
  }
}

void LoopBodyEmitter::emit_scan(const Op& scan) {
  const auto axis = static_cast<std::size_t>(get_scan_axis(scan));
  const bool has_previous = is_scan_along(kernel_, scan, axis);
  if (has_previous && axis == vector_axis_) {
    if (const std::optional<AssociativeStep> step = find_associative_step(kernel_, scan)) {
      emit_log_step_scan(scan, step->code, step->term);
    } else {
      emit_serial_scan(scan);
    }
    return;
  }
  for (const UnrollIndex instance : list_instances(schedule_.get_axes(scan))) {
    if (has_previous && axis < vector_axis_) {
      set_mapped(scan.results, instance, emit_scan_across_rows(scan, instance));
      continue;
    }
    const Terms previous = has_previous && get_axis_index(instance, axis) > 0
                               ? get_mapped(scan.results, instance - instance_strides_[axis])
                               : get_mapped(scan.operands, instance);
    set_mapped(scan.results, instance, emit_scan_step(scan, instance, previous));
  }
}

Terms LoopBodyEmitter::emit_scan_step(const Op& scan, UnrollIndex instance, const Terms& previous) {
  set_mapped(kernel_[scan.regions[0]].arguments, instance, previous);
  return emit_region(scan.regions[0], instance);
}

Terms LoopBodyEmitter::emit_scan_across_rows(const Op& scan, UnrollIndex instance) {
  const std::int64_t lane_count = is_op_vectorized_ ? lane_count_ : 0;
  // The overlapping last iteration has its own elements, so that each read is forwarded from one whole write.
  const Term column = lane_count == 0 ? emitter_.emit_int64(0)
                      : is_masked_    ? (counters_[vector_axis_] + (lane_count - 1)) & -lane_count
                                      : counters_[vector_axis_];
  const Term is_first_row = equal(counters_[get_scan_axis(scan)], 0);
  Terms addresses;
  Terms previous;
  for (std::size_t index = 0; index < scan.results.size(); ++index) {
    const Type type = make_vector_type(kernel_.dtype(scan.results[index]), lane_count);
    const auto [entry, is_new] =
        carried_row_offsets_.try_emplace({scan.results[index], instance}, carried_row_bytes_);
    if (is_new) carried_row_bytes_ += size_of(type.dtype);
    addresses.push_back(emitter_.emit_parameter(slot::partials) +
                        emitter_.emit_parameter(slot::partials_pitch) * entry->second +
                        column * size_of(type.dtype));
    previous.push_back(where(is_first_row, get_mapped(scan.operands[index], instance),
                             emitter_.emit_contiguous_read(addresses.back(), type)));
  }
  const Terms next = emit_scan_step(scan, instance, previous);
  for (std::size_t index = 0; index < next.size(); ++index) {
    emitter_.emit_write(addresses[index], emitter_.emit_int64(size_of(next[index].get_dtype())),
                        {broadcast_to(next[index], previous[index].get_shape())}, 0, true);
  }
  return next;
}

void LoopBodyEmitter::emit_log_step_scan(const Op& scan, Opcode code, ValueId term) {
  for (std::size_t index = 0; const UnrollIndex instance : list_instances(schedule_.get_axes(scan))) {
    Term prefix = broadcast_to_lanes(widen_mask_to_bytes(get_mapped(term, instance)));
    const Term identity = broadcast_to_lanes(emit_scan_identity(emitter_, code, prefix.get_dtype()));
    if (is_masked_) prefix = where(emitter_.emit_active_mask(lane_count_), prefix, identity);
    for (std::int64_t distance = 1; distance < lane_count_; distance *= 2) {
      Attributes lanes;
      for (std::int64_t lane = 0; lane < lane_count_; ++lane) lanes.push_back(lane_count_ + lane - distance);
      prefix = dsl::apply_op(code, {emitter_.emit_shuffle({identity, prefix}, lanes, lane_count_), prefix});
    }
    // Only the last operation depends on the previous iteration.
    const Term total = emitter_.emit_shuffle({prefix}, Attributes(lane_count_, lane_count_ - 1), lane_count_);
    Term& carry = carries_.at(&scan)[index++];
    set_mapped(scan.result(), instance,
               cast(dsl::apply_op(code, {carry, prefix}), kernel_.dtype(scan.result())));
    carry = dsl::apply_op(code, {carry, total});
  }
}

void LoopBodyEmitter::emit_serial_scan(const Op& scan) {
  struct CapturedValue {
    ValueId value;
    UnrollIndex instance;
    Term vector;
    LaneBuffer buffer;
  };
  const std::vector<UnrollIndex> instances = list_instances(schedule_.get_axes(scan));
  std::vector<CapturedValue> captured_values;
  for (const ValueId value : find_free_values(kernel_, scan)) {
    if (!schedule_.get_axes(value).contains(vector_axis_)) continue;
    for (const UnrollIndex instance : list_instances(schedule_.get_axes(value))) {
      const Term vector = get_mapped(value, instance);
      captured_values.push_back({value, instance, vector, LaneBuffer(emitter_, vector)});
    }
  }
  Terms& carries = carries_.at(&scan);
  const LaneRange range = emit_active_lane_range();
  const std::int64_t unroll_factor =
      choose_lane_unroll_factor(std::ssize(instances) * count_scan_step_operations(kernel_, scan));
  // A vector load of scalar stores stalls, so unrolled lanes are joined in registers.
  const bool is_unrolled = unroll_factor == lane_count_;
  std::vector<VectorPacker> packers(carries.size());
  std::vector<LaneBuffer> results;
  for (std::size_t index = 0; index < carries.size() && !is_unrolled; ++index)
    results.emplace_back(emitter_, make_vector_type(carries[index].get_dtype(), lane_count_));

  // The region is emitted as scalar code.
  const Term first_counter = counters_[vector_axis_];
  const std::int64_t lane_count = std::exchange(lane_count_, 0);
  is_op_vectorized_ = false;
  const auto result_count = std::ssize(scan.results);
  const auto emit_lane = [&](Term lane, const Terms& previous) {
    counters_[vector_axis_] = first_counter + lane;
    for (const CapturedValue& captured : captured_values)
      set_mapped(captured.value, captured.instance, captured.buffer.read_lane(lane));
    Terms next;
    for (const UnrollIndex instance : instances) {
      const auto first = previous.begin() + std::ssize(next);
      std::ranges::copy(emit_scan_step(scan, instance, {first, first + result_count}),
                        std::back_inserter(next));
    }
    for (std::size_t index = 0; index < next.size(); ++index)
      is_unrolled ? packers[index].append_lane(emitter_, next[index])
                  : results[index].write_lane(lane, next[index]);
    return next;
  };
  carries = emit_lane_loop(emitter_, range, unroll_factor, carries, [&](const Terms& lanes, Terms carried) {
    for (const Term& lane : lanes) carried = emit_lane(lane, carried);
    return carried;
  });
  counters_[vector_axis_] = first_counter;
  lane_count_ = lane_count;

  for (const CapturedValue& captured : captured_values)
    set_mapped(captured.value, captured.instance, captured.vector);
  for (std::size_t index = 0; index < carries.size(); ++index) {
    Term vector =
        is_unrolled ? packers[index].get_vector(carries[index].get_dtype()) : results[index].read_vector();
    // An inactive lane is uninitialised, and could be a subnormal number or prolong a `while`.
    if (is_masked_) vector = where(emitter_.emit_active_mask(lane_count_), vector, carries[index]);
    set_mapped(scan.results[index % result_count], instances[index / result_count], vector);
  }
}

}  // namespace fw::rewrites
