#include "rewrites/loops/vector/body.hpp"

#include <algorithm>
#include <limits>
#include <optional>

#include "ir/analysis.hpp"
#include "ir/vector.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/loops/generalize.hpp"
#include "rewrites/loops/vector/integers.hpp"
#include "rewrites/loops/vector/reducers.hpp"

namespace fw::rewrites {

using namespace ir;

LoopBodyEmitter::LoopBodyEmitter(const Function& kernel, const Schedule& schedule, VectorEmitter& emitter)
    : kernel_(kernel),
      schedule_(schedule),
      emitter_(emitter),
      vector_axis_(schedule.nest.get_vector_axis()),
      instance_strides_(c_strides(schedule.nest.extents, DType::uint8)),
      counters_(schedule.nest.rank(), Term(0)) {
  for (const OpId id : kernel[schedule.region].ops) {
    const Op& op = kernel[id];
    const Op* shift = op.code == Opcode::load ? kernel.get_producer(op.operands[0], Opcode::shift) : nullptr;
    if (shift == nullptr) continue;
    const std::int64_t column = get_shift_columns(*shift);
    for (const UnrollIndex instance : list_instances(schedule.get_axes(op))) {
      auto& [first, last] =
          stencil_columns_.try_emplace({get_load_slot(op), get_shift_rows(*shift) + instance}, column, column)
              .first->second;
      first = std::min(first, column);
      last = std::max(last, column);
    }
  }
}

LoopBodyEmitter::LoopScope::LoopScope(LoopBodyEmitter& body, std::size_t axis, Term counter,
                                      std::int64_t lane_count, bool is_masked)
    : body_(body), axis_(axis), outer_key_count_(body.key_stack_.size()) {
  body.open_axes_.insert(axis);
  body.counters_[axis] = counter;
  if (axis != body.vector_axis_) return;
  body.lane_count_ = lane_count;
  body.is_masked_ = is_masked;
}

LoopBodyEmitter::LoopScope::~LoopScope() {
  body_.open_axes_.erase(axis_);
  if (axis_ == body_.vector_axis_) body_.lane_count_ = 0;
  for (; body_.key_stack_.size() > outer_key_count_; body_.key_stack_.pop_back())
    body_.value_map_.erase(body_.key_stack_.back());
}

std::vector<UnrollIndex> LoopBodyEmitter::list_instances(AxisSet axes) const {
  std::vector<UnrollIndex> instances{0};
  while (axes.intersects(schedule_.band_axes) && std::ssize(instances) < band_rows)
    instances.push_back(std::ssize(instances));
  for (std::size_t axis = schedule_.nest.rank(); --axis > vector_axis_;) {
    if (!axes.contains(axis)) continue;
    const std::size_t inner_count = instances.size();
    for (std::size_t index = inner_count; index < inner_count * schedule_.nest.extents[axis]; ++index) {
      instances.push_back(instances[index - inner_count] + instance_strides_[axis]);
    }
  }
  return instances;
}

// A value inside an `if` or a `while` has no axes, because it is emitted again for each instance of its
// region.
std::uint64_t LoopBodyEmitter::make_key(ValueId value, UnrollIndex instance) const {
  const AxisSet axes = schedule_.get_axes(value);
  UnrollIndex projected = axes.intersects(schedule_.band_axes) ? instance : 0;
  for (std::size_t axis = vector_axis_ + 1; axis < schedule_.nest.rank(); ++axis) {
    if (axes.contains(axis)) projected += get_axis_index(instance, axis) * instance_strides_[axis];
  }
  return static_cast<std::uint64_t>(projected) << 32 | to_index(value);
}

Term LoopBodyEmitter::get_mapped(ValueId value, UnrollIndex instance) {
  if (const auto bits = kernel_.constant_bits(value))
    return emitter_.emit_constant_bits(kernel_.dtype(value), *bits);
  const auto found = value_map_.find(make_key(value, instance));
  if (found == value_map_.end()) throw_internal_error("a value is used before its loop is open");
  return found->second;
}

Terms LoopBodyEmitter::get_mapped(const Values& values, UnrollIndex instance) {
  Terms emitted;
  emitted.reserve(values.size());
  for (const ValueId value : values) emitted.push_back(get_mapped(value, instance));
  return emitted;
}

void LoopBodyEmitter::set_mapped(ValueId value, UnrollIndex instance, Term emitted) {
  const std::uint64_t key = make_key(value, instance);
  if (value_map_.insert_or_assign(key, emitted).second) key_stack_.push_back(key);
}

void LoopBodyEmitter::set_mapped(const Values& values, UnrollIndex instance, const Terms& emitted) {
  for (std::size_t index = 0; index < values.size(); ++index)
    set_mapped(values[index], instance, emitted[index]);
}

// The masked loop begins at a multiple of its step, so the counter's remainder gives the overlap.
LaneRange LoopBodyEmitter::emit_active_lane_range() {
  if (!is_masked_) return {emitter_.emit_int64(0), emitter_.emit_int64(lane_count_)};
  const Term extent = emitter_.emit_parameter(slot::extents + static_cast<std::int64_t>(vector_axis_));
  return {-counters_[vector_axis_] & (lane_count_ - 1), min(extent, lane_count_)};
}

std::int64_t LoopBodyEmitter::choose_lane_unroll_factor(std::int64_t operation_count) const {
  std::int64_t factor = is_masked_ ? 1 : lane_count_;
  while (factor > 1 && factor * operation_count > CostModel::max_lane_loop_operations) factor /= 2;
  return factor;
}

void LoopBodyEmitter::emit_ready_ops(const std::vector<OpId>& ops) {
  std::vector<OpId> ready_ops = ops;
  std::erase_if(ready_ops, [&](OpId id) {
    const Op& op = kernel_[id];
    return !schedule_.get_axes(op).is_subset_of(open_axes_ | schedule_.unrolled_axes) ||
           schedule_.required_phase_counts[to_index(op.result())] > finished_phase_count_ ||
           op.code == Opcode::stage || op.code == Opcode::shift || op.code == Opcode::component ||
           value_map_.contains(make_key(op.result(), 0));
  });
  const std::vector<InstanceLoop> loops = find_instance_loops(kernel_, schedule_, ready_ops);
  auto next_loop = loops.begin();
  std::size_t deferred_count = 0;  // of the operations of `next_loop`
  for (const OpId id : ready_ops) {
    const Op& op = kernel_[id];
    const AxisSet axes = schedule_.get_axes(op);
    is_op_vectorized_ = axes.contains(vector_axis_);
    if (next_loop != loops.end() && next_loop->ops[deferred_count] == id) {
      deferred_count = (deferred_count + 1) % next_loop->ops.size();
      if (deferred_count == 0) emit_instance_loop(*next_loop++);
      continue;
    }
    if (op.code == Opcode::scan) {
      emit_scan(op);
      continue;
    }
    for (const UnrollIndex instance : list_instances(axes)) emit_op(op, instance);
  }
}

std::vector<Terms> LoopBodyEmitter::list_terms(const Op& reduction, UnrollIndex instance) {
  std::vector<UnrollIndex> term_instances{instance};
  for (const std::int64_t axis : get_reduced_axes(reduction)) {
    std::vector<UnrollIndex> inner_instances;
    for (const UnrollIndex outer : term_instances) {
      for (const UnrollIndex offset : list_instances(AxisSet::make_single(axis)))
        inner_instances.push_back(outer + offset);
    }
    term_instances = std::move(inner_instances);
  }
  std::vector<Terms> terms;
  terms.reserve(term_instances.size());
  for (const UnrollIndex term_instance : term_instances)
    terms.push_back(get_mapped(reduction.operands, term_instance));
  return terms;
}

Terms LoopBodyEmitter::combine_terms(const Op& reduction, UnrollIndex instance) {
  AxisSet axes;
  for (const std::int64_t axis : get_reduced_axes(reduction)) axes.insert(axis);
  const bool indices_ascend = reduction.operands.size() == 2 &&
                              (axes & schedule_.unrolled_axes).size() == 1 &&
                              kernel_.get_producer(reduction.operands[1], Opcode::index) != nullptr;
  Terms state;
  for (const Terms& next : list_terms(reduction, instance))
    state = state.empty()
                ? next
                : (indices_ascend ? combine_ordered_states : combine_states)(reduction.code, state, next);
  return state;
}

Term LoopBodyEmitter::emit_stride(const Op& access_op, std::size_t axis) {
  const Access access = get_access(access_op);
  const std::optional<std::int64_t> stride = find_static_stride(access, axis);
  return stride ? emitter_.emit_int64(*stride)
                : emitter_.emit_parameter(access.offset + 1 + static_cast<std::int64_t>(axis));
}

Term LoopBodyEmitter::emit_address(const Op& access_op, UnrollIndex instance) {
  const Access access = get_access(access_op);
  Term address = emitter_.emit_parameter(access.offset);
  // Static offsets are added last, so that they fold into the addressing mode. Dynamic offsets are added
  // first, so that they are hoisted out of the loops.
  std::int64_t static_offset = 0;
  for (std::size_t axis = vector_axis_ + 1; axis < schedule_.nest.rank(); ++axis) {
    if (const auto stride = find_static_stride(access, axis)) {
      static_offset += *stride * get_axis_index(instance, axis);
    } else {
      address = address + emit_stride(access_op, axis) * get_axis_index(instance, axis);
    }
  }
  const Op* component = find_accessed_component(kernel_, access_op);
  if (component != nullptr)
    static_offset += get_component_index(*component) * size_of(kernel_.dtype(get_accessed_value(access_op)));
  const Op* stage =
      access_op.code == Opcode::load
          ? kernel_.get_producer((component != nullptr ? *component : access_op).operands[0], Opcode::stage)
          : nullptr;
  for (std::size_t axis = 0; axis <= vector_axis_; ++axis) {
    if (!open_axes_.contains(axis)) continue;
    Term counter = schedule_.band_axes.contains(axis) ? counters_[axis] + instance : counters_[axis];
    if (stage != nullptr && axis == vector_axis_) {
      const Term period = emitter_.emit_integer(DType::uint64, get_staging_period(*stage));
      counter =
          cast(expand_integer_op(emitter_, Opcode::mod, cast(counter, DType::uint64), period), DType::int64);
    }
    address = address + counter * emit_stride(access_op, axis);
  }
  return address + static_offset;
}

bool LoopBodyEmitter::varies_across_lanes(const Op& access_op) const {
  return lane_count_ != 0 && find_static_stride(get_access(access_op), vector_axis_) != 0;
}

Term LoopBodyEmitter::emit_lane_offsets(const Op& access_op) {
  if (!varies_across_lanes(access_op)) return emitter_.emit_int64(0);
  return emitter_.emit_lane_indices(lane_count_) * emit_stride(access_op, vector_axis_);
}

void LoopBodyEmitter::emit_op(const Op& op, UnrollIndex instance) {
  Terms results;
  if (op.code == Opcode::if_) {
    results = emit_if(op, instance);
  } else if (op.code == Opcode::while_) {
    results = emit_while(op, instance);
  } else if (is_reduction(op.code)) {
    results = combine_terms(op, instance);
    if (op.code == Opcode::reduce_sum && is_float(kernel_.dtype(op.result()))) {
      results = combine_states(op.code, results,
                               make_identity_state(emitter_, op.code, kernel_.dtype(op.result())));
    }
  } else {
    results = {emit_single_result_op(op, instance)};
  }
  set_mapped(op.results, instance, results);
}

Term LoopBodyEmitter::emit_single_result_op(const Op& op, UnrollIndex instance) {
  const DType dtype = kernel_.dtype(op.result());
  switch (op.code) {
    case Opcode::load: return emit_load(op, instance);
    case Opcode::load_tile: return emitter_.emit_contiguous_read(emit_address(op, instance), {dtype});
    case Opcode::parameter: return emitter_.emit_parameter(get_frame_slot(op));
    case Opcode::index: return emit_address(op, instance) + emit_lane_offsets(op);
    case Opcode::fetch: return emit_fetch(op, instance);
    case Opcode::stack:
      return get_mapped(op.operands[get_axis_index(instance, get_stack_axis(op))], instance);
    case Opcode::copy: return get_mapped(op.operands[0], instance);
    default: break;
  }
  const Terms operands = get_mapped(op.operands, instance);
  const Term last = operands.back();
  switch (op.code) {
    case Opcode::check: emitter_.emit_fail_if(operands[0], 0, op.error_site); return last;
    case Opcode::wrap_index:
      return emit_checked_index(op, last, emitter_.emit_parameter(get_length_slot(op)));
    case Opcode::narrow: {
      const Term narrowed = cast(last, dtype);
      Term is_out_of_range = not_equal(cast(narrowed, last.get_dtype()), last);
      if (is_signed(dtype) != is_signed(last.get_dtype()))
        is_out_of_range = is_out_of_range | ((is_signed(dtype) ? narrowed : last) < 0);
      emitter_.emit_fail_if(is_out_of_range, last, op.error_site);
      return narrowed;
    }
    case Opcode::int_pow:
      if (is_signed(dtype)) emitter_.emit_fail_if(last < 0, last, op.error_site);
      [[fallthrough]];
    case Opcode::floor_div:
    case Opcode::mod:
    case Opcode::fmod:
    case Opcode::gcd:
      if (is_integer(dtype)) return expand_integer_op(emitter_, op.code, operands[0], last);
      [[fallthrough]];
    default:
      return get_op_info(op.code).kind == OpKind::conversion
                 ? dsl::convert(op.code, last, dtype, op.attributes)
                 : dsl::apply_op(op.code, operands, op.attributes);
  }
}

Term LoopBodyEmitter::emit_load(const Op& load, UnrollIndex instance) {
  if (const Op* shift = kernel_.get_producer(load.operands[0], Opcode::shift))
    return emit_stencil_load(load, *shift, instance);
  const DType dtype = kernel_.dtype(load.result());
  const std::int64_t element_bytes = size_of(dtype);
  if (const Op* component = find_accessed_component(kernel_, load)) {
    if (const std::optional<Term> shuffled = emit_interleaved_load(load, *component, instance))
      return *shuffled;
  }
  // The instances along the innermost axis, or the rows of a band, may be contiguous in memory.
  const std::size_t axis = schedule_.is_banded() ? vector_axis_ - 1 : schedule_.nest.rank() - 1;
  const std::int64_t column_count = schedule_.is_banded() ? band_rows : schedule_.nest.extents[axis];
  const std::int64_t square_size = transpose_row_bytes / element_bytes;
  const Access access = get_access(load);
  // A stride that is not static is a large one.
  const std::int64_t lane_stride =
      find_static_stride(access, vector_axis_).value_or(std::numeric_limits<std::int64_t>::max());
  if (is_masked_ || find_static_stride(access, axis) != element_bytes ||
      !prefers_transposed_read(element_bytes, lane_stride) ||
      std::min(column_count, lane_count_) < square_size)
    return emitter_.emit_read(emit_address(load, instance), emit_stride(load, vector_axis_),
                              make_vector_type(dtype, varies_across_lanes(load) ? lane_count_ : 0));
  const std::int64_t column = instance % column_count;
  const std::int64_t first = std::min(column - column % square_size, column_count - square_size);
  return emit_shared_read(load, emit_address(load, instance - column + first), square_size)[column - first];
}

/// Shuffles a component out of reads that both components share, if the strides allow that.
std::optional<Term> LoopBodyEmitter::emit_interleaved_load(const Op& load, const Op& component,
                                                           UnrollIndex instance) {
  if (is_masked_ || lane_count_ < 2) return std::nullopt;
  const Type type = make_vector_type(kernel_.dtype(load.result()), lane_count_);
  const std::int64_t component_bytes = size_of(type.dtype);
  const Access access = get_access(load);
  const std::int64_t lane_stride =
      find_static_stride(access, vector_axis_).value_or(std::numeric_limits<std::int64_t>::max());
  Op real_part = load;
  real_part.operands = component.operands;
  if (lane_stride == 2 * component_bytes) {
    const Term address = emit_address(real_part, instance);
    const auto [entry, is_new] = shared_reads_.try_emplace(address.get_value());
    if (is_new) {
      entry->second = {emitter_.emit_contiguous_read(address, type),
                       emitter_.emit_contiguous_read(address + lane_count_ * component_bytes, type)};
    }
    Attributes indices;
    for (std::int64_t lane = 0; lane < lane_count_; ++lane)
      indices.push_back(2 * lane + get_component_index(component));
    return emitter_.emit_shuffle(entry->second, indices, lane_count_);
  }
  // The columns of a transposed read are the components of one element, or of those along an unrolled axis.
  const std::size_t axis = schedule_.nest.rank() - 1;
  const std::int64_t element_count =
      axis > vector_axis_ && find_static_stride(access, axis) == 2 * component_bytes
          ? schedule_.nest.extents[axis]
          : 1;
  const std::int64_t square_size = transpose_row_bytes / component_bytes;
  if (!prefers_transposed_read(component_bytes, lane_stride) ||
      std::min(2 * element_count, lane_count_) < square_size)
    return std::nullopt;
  const std::int64_t element = instance % element_count;
  const std::int64_t column = 2 * element + get_component_index(component);
  const std::int64_t first = std::min(column - column % square_size, 2 * element_count - square_size);
  return emit_shared_read(load, emit_address(real_part, instance - element + first / 2),
                          square_size)[column - first];
}

const Terms& LoopBodyEmitter::emit_shared_read(const Op& load, Term address, std::int64_t result_count) {
  const auto [entry, is_new] = shared_reads_.try_emplace(address.get_value());
  if (is_new) {
    entry->second =
        emitter_.emit_reads(address, emit_stride(load, vector_axis_),
                            make_vector_type(kernel_.dtype(load.result()), lane_count_), result_count);
  }
  return entry->second;
}

Term LoopBodyEmitter::emit_stencil_load(const Op& load, const Op& shift, UnrollIndex instance) {
  const std::int64_t element_bytes = size_of(kernel_.dtype(load.result()));
  const std::int64_t row = get_shift_rows(shift) + instance;
  const auto read_column = [&](std::int64_t column) {
    return emit_shared_read(load, emit_address(load, row) + column * element_bytes, 1)[0];
  };
  const std::int64_t column = get_shift_columns(shift);
  const auto [first, last] = stencil_columns_.at({get_load_slot(load), row});
  const std::int64_t elements_per_line = cache_line_bytes / element_bytes;
  if (!schedule_.shuffles_stencil_loads || is_masked_ || column == first || element_bytes < 4 ||
      lane_count_ < elements_per_line || last - first > elements_per_line)
    return read_column(column);
  // Only the last register of the last column's read is used.
  Attributes indices;
  for (std::int64_t lane = 0; lane < lane_count_; ++lane) {
    const bool is_from_last =
        column == last ? lane >= lane_count_ - elements_per_line : lane + column - first >= lane_count_;
    indices.push_back(is_from_last ? lane_count_ + lane + column - last : lane + column - first);
  }
  return emitter_.emit_shuffle({read_column(first), read_column(last)}, indices, lane_count_);
}

/// Checks `index` against `length`, and wraps a negative one.
Term LoopBodyEmitter::emit_checked_index(const Op& op, Term index, Term length) {
  const Term source = emitter_.find_cast_operand(index).value_or(index);
  const DType source_dtype = source.get_dtype();
  if (is_unsigned(source_dtype) && source_dtype != DType::uint64) {  // checked before it is widened
    const Term max_index = min(length - 1, (std::int64_t{1} << 8 * size_of(source_dtype)) - 1);
    // LLVM may load the index twice, and another thread may modify it in between. The clamped index is in
    // bounds regardless.
    const Term clamped = min(source, cast(max_index, source_dtype));
    emitter_.emit_fail_if(not_equal(clamped, source) | equal(length, 0), source, op.error_site);
    return cast(clamped, DType::int64);
  }
  if (schedule_.target.has_int64_min_max) {  // as an unsigned number, a negative index exceeds any length
    const Term wrapped = min(bitcast(index, DType::uint64), bitcast(index + length, DType::uint64));
    emitter_.emit_fail_if(wrapped >= bitcast(length, DType::uint64), index, op.error_site);
    return bitcast(wrapped, DType::int64);
  }
  const Term wrapped = index + (length & (index >> 63));
  const Term distance_to_last = length - 1 - wrapped;
  emitter_.emit_fail_if((wrapped | distance_to_last) < 0, index, op.error_site);
  return wrapped;
}

void LoopBodyEmitter::load_register_tables() {
  kernel_.walk(schedule_.region, [&](OpId id) {
    const Op& op = kernel_[id];
    if (!has_register_table(kernel_, op, schedule_.target.vector_bytes)) return;
    const DType dtype = kernel_.dtype(op.result());
    const Term address = emit_address(op, 0);
    const Term step = emitter_.emit_parameter(get_length_slot(op) + 1);
    const LaneBuffer table(emitter_, broadcast_to(emitter_.emit_integer(dtype, 0), {register_table_length}));
    emitter_.emit_loop({0, emitter_.emit_parameter(get_length_slot(op))}, [&](Term index) {
      table.write_lane(index, emitter_.emit_contiguous_read(address + index * step, {dtype}));
    });
    register_tables_.emplace(&op, table.read_vector());
  });
}

Term LoopBodyEmitter::emit_fetch(const Op& op, UnrollIndex instance) {
  const std::int64_t length_slot = get_length_slot(op);
  const Term length = emitter_.emit_parameter(length_slot);
  const Term index = emit_checked_index(op, get_mapped(op.operands[1], instance), length);
  if (kernel_.constant_bits(op.operands[0])) return get_mapped(op.operands[0], instance);

  const DType dtype = kernel_.dtype(op.result());
  if (register_tables_.contains(&op) && !index.get_shape().empty())
    return emitter_.emit_permute(register_tables_.at(&op), index);
  const std::optional<std::int64_t> step = find_static_table_step(op);
  if (step && !varies_across_lanes(op))
    return emitter_.emit_read_at(emit_address(op, instance), index, *step, dtype);
  const Term row_offset = index * (step ? Term(*step) : emitter_.emit_parameter(length_slot + 1));
  if (varies_across_lanes(op) &&
      row_offset.get_shape().empty()) {  // all lanes read from one row of the table
    return emitter_.emit_read(emit_address(op, instance) + row_offset, emit_stride(op, vector_axis_),
                              make_vector_type(dtype, lane_count_));
  }
  const Term offsets = row_offset + emit_lane_offsets(op);
  return emitter_.emit_read_at(emit_address(op, instance), offsets, 1, dtype);
}

Terms LoopBodyEmitter::emit_region(RegionId region, UnrollIndex instance) {
  for (const OpId id : kernel_[region].ops) {
    if (kernel_[id].code != Opcode::component) emit_op(kernel_[id], instance);
  }
  return get_mapped(kernel_[region].yields, instance);
}

Terms LoopBodyEmitter::emit_if(const Op& op, UnrollIndex instance) {
  return emitter_.emit_if(
      get_mapped(op.operands[0], instance), [&] { return emit_region(op.regions[0], instance); },
      [&] { return emit_region(op.regions[1], instance); }, is_rare(op));
}

Terms LoopBodyEmitter::emit_while(const Op& op, UnrollIndex instance) {
  const Values& arguments = kernel_[op.regions[0]].arguments;
  std::vector<Type> types;
  for (const ValueId argument : arguments) {
    const bool is_vector = is_op_vectorized_ && varies_along(kernel_.shape(argument), vector_axis_);
    types.push_back(make_vector_type(kernel_.dtype(argument), is_vector ? lane_count_ : 0));
  }
  Terms initial = get_mapped(op.operands, instance);
  const Term entry_condition = initial[0];
  initial.erase(initial.begin());
  const bool counts_iterations = may_exceed_iteration_limit(op);
  if (counts_iterations) {
    types.push_back({DType::int64});
    initial.push_back(emitter_.emit_int64(0));
  }

  return emitter_.emit_while(entry_condition, initial, types, [&](const Terms& carried) {
    set_mapped(arguments, instance, carried);
    if (counts_iterations) emitter_.emit_fail_if(carried.back() >= get_iteration_limit(op), 0, op.error_site);
    // The runtime can bound the duration of one short loop without polling, but not that of nested loops.
    const bool is_nested = kernel_[kernel_[op.parent].owner].code != Opcode::nest;
    if (counts_iterations || is_nested || get_trip_count_bound(op) > CostModel::max_unpolled_iterations)
      emitter_.emit_poll();
    Terms next = emit_region(op.regions[0], instance);
    if (counts_iterations) next.push_back(carried.back() + 1);
    return next;
  });
}

}  // namespace fw::rewrites
