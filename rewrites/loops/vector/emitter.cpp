#include "rewrites/loops/vector/emitter.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "ir/vector.hpp"

namespace fw::rewrites {

using namespace ir;

Term VectorEmitter::emit_operation(Opcode code, Values operands, const Type& type, Attributes attributes) {
  return {context_, builder_.emit(code, std::move(operands), type, std::move(attributes))};
}

Terms VectorEmitter::get_results(OpId id) const {
  return make_terms(context_, builder_.function()[id].results);
}

Term VectorEmitter::emit_parameter(std::int64_t slot) {
  return emit_operation(Opcode::parameter, {}, {DType::int64}, {slot});
}

Term VectorEmitter::emit_lane_indices(std::int64_t lane_count) {
  return emit_operation(Opcode::lane, {}, make_vector_type(DType::int64, lane_count));
}

Term VectorEmitter::emit_active_mask(std::int64_t lane_count) {
  return emit_operation(Opcode::active, {}, make_vector_type(DType::boolean, lane_count));
}

Term VectorEmitter::emit_shuffle(const Terms& vectors, const Attributes& indices, std::int64_t lane_count) {
  return emit_operation(Opcode::shuffle, get_values(vectors),
                        make_vector_type(vectors[0].get_dtype(), lane_count), indices);
}

Term VectorEmitter::emit_slice(Term vector, std::int64_t first_lane, std::int64_t lane_count) {
  if (lane_count == vector.get_shape()[0]) return vector;
  Attributes indices(lane_count);
  std::ranges::iota(indices, first_lane);
  return emit_shuffle({vector}, indices, lane_count);
}

Term VectorEmitter::emit_permute(Term table, Term indices) {
  return emit_operation(Opcode::permute, {table.get_value(), indices.get_value()},
                        {table.get_dtype(), indices.get_shape()});
}

Term VectorEmitter::emit_compress(Term mask, Term vector) {
  return emit_operation(Opcode::compress, {mask.get_value(), vector.get_value()}, vector.get_type());
}

Term VectorEmitter::emit_mask_bits(Term mask) {
  return emit_operation(Opcode::mask_bits, {mask.get_value()}, {DType::int64});
}

Term VectorEmitter::emit_count_true(Term mask) {
  const std::int64_t lane_count = mask.get_shape()[0];
  Term count = emit_int64(0);
  for (std::int64_t first_lane = 0; first_lane < lane_count; first_lane += max_mask_bits)
    count =
        count + popcount(emit_mask_bits(emit_slice(mask, first_lane, std::min(lane_count, max_mask_bits))));
  return count;
}

Term VectorEmitter::emit_stack_buffer(std::int64_t bytes) {
  return emit_operation(Opcode::stack_buffer, {}, {DType::int64}, {bytes});
}

Term VectorEmitter::emit_rotate(Term vector, Term count) {
  return emit_operation(Opcode::rotate, {vector.get_value(), count.get_value()}, vector.get_type());
}

Term VectorEmitter::emit_read(Term address, Term stride, const Type& type) {
  return emit_operation(Opcode::read, {address.get_value(), stride.get_value()}, type);
}

Terms VectorEmitter::emit_reads(Term address, Term stride, const Type& type, std::int64_t result_count) {
  const std::vector<Type> types(result_count, type);
  return get_results(builder_.create(Opcode::read, {address.get_value(), stride.get_value()}, types));
}

Term VectorEmitter::emit_contiguous_read(Term address, const Type& type) {
  return emit_read(address, emit_int64(size_of(type.dtype)), type);
}

Term VectorEmitter::emit_read_at(Term address, Term indices, std::int64_t scale, DType dtype) {
  return emit_operation(Opcode::read_at, {address.get_value(), indices.get_value()},
                        {dtype, indices.get_shape()}, {scale});
}

void VectorEmitter::emit_write(Term address, Term stride, const Terms& values,
                               std::int64_t streaming_alignment, bool writes_all_lanes) {
  Values operands{address.get_value(), stride.get_value()};
  for (const Term& value : values) operands.push_back(value.get_value());
  builder_.create(Opcode::write, std::move(operands), {}, {streaming_alignment, writes_all_lanes ? 1 : 0});
}

void VectorEmitter::emit_contiguous_write(Term address, Term value) {
  emit_write(address, emit_int64(size_of(value.get_dtype())), {value});
}

void VectorEmitter::emit_prefetch(Term address, std::int64_t cache_level) {
  builder_.create(Opcode::prefetch, {address.get_value()}, {}, {cache_level});
}

void VectorEmitter::emit_register_width(int bytes) {
  builder_.create(Opcode::register_width, {}, {}, {bytes});
}

void VectorEmitter::emit_poll() { builder_.create(Opcode::poll, {}, {}); }

void VectorEmitter::emit_fail_if(Term condition, Term error_value, std::uint32_t error_site) {
  builder_.create(Opcode::fail_if, {condition.get_value(), error_value.materialize(context_, DType::int64)},
                  {}, {error_site});
}

Terms VectorEmitter::emit_if(Term condition, const std::function<Terms()>& emit_then,
                             const std::function<Terms()>& emit_else, bool is_rare) {
  const auto emit_region = [&](const std::function<Terms()>& emit_body) {
    builder_.open({}, Hoisting::off);
    return builder_.close(get_values(emit_body()));
  };
  const RegionId then_region = emit_region(emit_then);
  const RegionId else_region = emit_region(emit_else);
  return make_terms(context_, builder_.if_(condition.get_value(), then_region, else_region, is_rare));
}

Terms VectorEmitter::emit_while(Term condition, const Terms& initial, std::span<const Type> carried_types,
                                const std::function<Terms(const Terms&)>& emit_body) {
  const Terms carried = make_terms(context_, builder_.open(carried_types));
  const RegionId region = builder_.close(get_values(emit_body(carried)));
  return make_terms(context_, builder_.while_(condition.get_value(), get_values(initial), region, 0, 0));
}

Terms VectorEmitter::emit_loop(const LoopRange& range, const Terms& initial,
                               const std::function<Terms(Term, const Terms&)>& emit_body) {
  Values operands{range.begin.materialize(context_, DType::int64),
                  range.end.materialize(context_, DType::int64)};
  std::vector<Type> types{{DType::int64}};
  for (const Term& value : initial) {
    operands.push_back(value.get_value());
    types.push_back(value.get_type());
  }
  const Values arguments = builder_.open(types);
  const Terms next =
      emit_body({context_, arguments[0]}, make_terms(context_, std::span(arguments).subspan(1)));
  const RegionId region = builder_.close(get_values(next));
  return get_results(builder_.create(Opcode::loop, std::move(operands), std::span(types).subspan(1),
                                     {range.step, range.is_masked ? 1 : 0}, {region}));
}

void VectorEmitter::emit_loop(const LoopRange& range, const std::function<void(Term)>& emit_body) {
  emit_loop(range, {}, [&](Term counter, const Terms&) {
    emit_body(counter);
    return Terms{};
  });
}

std::optional<Term> VectorEmitter::find_cast_operand(Term value) const {
  const Op* cast_op = builder_.function().get_producer(value.get_value(), Opcode::cast);
  return cast_op != nullptr ? std::optional(Term(context_, cast_op->operands[0])) : std::nullopt;
}

Term VectorEmitter::convert_to_mask(Term value) const {
  const std::optional<Term> source = find_cast_operand(value);
  return source && source->get_dtype() == DType::boolean ? *source : cast(value, DType::boolean);
}

}  // namespace fw::rewrites
