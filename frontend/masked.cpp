#include "frontend/masked.hpp"

#include <algorithm>
#include <numeric>

#include "frontend/arrays.hpp"
#include "frontend/compaction.hpp"

namespace fw::frontend {
namespace {

Value mask_results(Emitter& emitter, const Value& result, const Mask& mask) {
  if (result.is(Value::Kind::array)) return make_masked(emitter, result, mask);
  if (!result.is(Value::Kind::tuple)) return result;
  std::vector<Value> items;
  for (const Value& item : result.items) items.push_back(mask_results(emitter, item, mask));
  return emitter.pack_items(std::move(items)).as_list(result.is_list);
}

std::optional<std::vector<Value>> find_full_operands(Emitter& emitter, std::span<const Value> operands,
                                                     const Mask& mask) {
  // The guard of a per-element branch may have the compacted shape.
  if (emitter.get_rank(emitter.guard) > 0) return std::nullopt;
  std::vector<Value> full_operands;
  for (const Value& operand : operands) {
    if (is_masked(operand)) {
      if (get_mask(operand) != mask) return std::nullopt;
      full_operands.push_back(get_full_value(operand));
      continue;
    }
    const bool is_list = operand.is(Value::Kind::tuple) || operand.is(Value::Kind::sequence);
    const std::optional<Value> aligned =
        align_with_mask(emitter, is_list ? to_numeric(emitter, operand) : operand, mask);
    if (!aligned) return std::nullopt;
    full_operands.push_back(*aligned);
  }
  return full_operands;
}

}  // namespace

bool contains_masked(const Value& value) {
  return is_masked(value) || std::ranges::any_of(value.items, contains_masked);
}

Value make_masked(Emitter& emitter, const Value& full_value, const Mask& mask) {
  const ir::Shape mask_shape = append_unit_axes(emitter.get_builder().shape(mask.id), mask.trailing_rank);
  const ir::Shape shape = emitter.broadcast_shapes(emitter.get_shape(full_value), mask_shape);
  Value masked = emitter.broadcast(emitter.to_term(full_value), shape).to_value().as_weak(full_value.weak);
  masked.kind = Value::Kind::masked;
  masked.mask = mask.id;
  masked.trailing_rank = static_cast<std::uint8_t>(mask.trailing_rank);
  return masked;
}

Value get_full_value(const Value& masked) {
  return {.id = masked.id,
          .kind = Value::Kind::array,
          .dtype = masked.dtype,
          .weak = masked.weak,
          .is_predicated = masked.is_predicated};
}

std::size_t get_leading_rank(Emitter& emitter, const Value& masked) {
  const ir::Builder& builder = emitter.get_builder();
  return builder.shape(masked.id).size() - builder.shape(masked.mask).size() - masked.trailing_rank;
}

Term emit_aligned_mask(Emitter& emitter, const Mask& mask) {
  return emitter.reshape({&emitter, mask.id},
                         append_unit_axes(emitter.get_builder().shape(mask.id), mask.trailing_rank));
}

Term emit_mask_count(Emitter& emitter, const Mask& mask) {
  const Term counts = emitter.cast(mask.id, DType::int64);
  emitter.require_unpredicated(counts.to_value());
  const ir::Shape shape = emitter.get_builder().shape(mask.id);
  if (shape.product() == 0) return emitter.constant(DType::int64, 0);
  if (shape.product() == 1) return emitter.reshape(counts, {});
  ir::Attributes axes(shape.size());
  std::ranges::iota(axes, 0);
  const ir::ValueId sum = emitter.get_builder().reduce(ir::Opcode::reduce_sum, {counts.id}, axes).front();
  return emitter.reshape({&emitter, sum}, {});
}

std::vector<Value> emit_nonzero_indices(Emitter& emitter, Term mask) {
  const ir::Shape shape = emitter.get_builder().shape(mask.id);
  std::vector<Value> indices;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    ir::Access access{0, Dims::filled(shape.size(), 0)};
    access.strides[axis] = 1;
    const Value index = emitter.make_array_value(emitter.get_builder().index(shape, access));
    indices.push_back(make_masked(emitter, index, {mask.id}));
  }
  return indices;
}

Value compact_masked(Emitter& emitter, const Value& masked, bool is_result) {
  const Value full_value = get_full_value(masked);
  const Term aligned_mask = emit_aligned_mask(emitter, get_mask(masked));
  emitter.require_unpredicated(full_value);
  emitter.require_unpredicated(aligned_mask.to_value());
  const ir::Shape full_shape = emitter.get_shape(full_value);
  const std::size_t axis = get_leading_rank(emitter, masked);
  ir::Shape shape = replace_axes(full_shape, axis, emitter.get_builder().shape(masked.mask).size(), {1});
  const std::int64_t size_per_index = shape.product();
  Term result{&emitter, masked.id};
  if (size_per_index == 0) {
    shape[axis] = require_constant_integer(emitter, emit_mask_count(emitter, get_mask(masked)).to_value(),
                                           "the number of selected elements");
    result = emitter.broadcast(result.make_constant(0), shape);
  } else {
    shape[axis] = -1;
    result = emit_compaction(emitter, emitter.broadcast(aligned_mask, full_shape), result, shape, is_result);
  }
  Value compacted = result.to_value().as_weak(masked.weak);
  compacted.storage = masked.storage;
  return compacted;
}

Value compact_masked_items(Emitter& emitter, const Value& value) {
  if (is_masked(value)) return compact_masked(emitter, value);
  if (!contains_masked(value)) return value;
  std::vector<Value> items;
  for (const Value& item : value.items) items.push_back(compact_masked_items(emitter, item));
  return emitter.pack_items(std::move(items), value.kind).as_list(value.is_list);
}

std::optional<Value> align_with_mask(Emitter& emitter, const Value& operand, const Mask& mask) {
  const ir::Shape shape = emitter.get_shape(operand);
  if (shape.size() <= mask.trailing_rank) return operand;
  const std::size_t axis = shape.size() - mask.trailing_rank - 1;
  if (shape[axis] != 1) return std::nullopt;
  const Dims unit_axes = Dims::filled(emitter.get_builder().shape(mask.id).size(), 1);
  return emitter.reshape(emitter.to_term(operand), replace_axes(shape, axis, 1, unit_axes))
      .to_value()
      .as_weak(operand.weak);
}

std::optional<Mask> align_masked_operands(Emitter& emitter, std::span<Value> operands) {
  if (const auto first = std::ranges::find_if(operands, is_masked); first != operands.end()) {
    const Mask mask = get_mask(*first);
    if (const auto full_operands = find_full_operands(emitter, operands, mask)) {
      std::ranges::copy(*full_operands, operands.begin());
      return mask;
    }
  }
  for (Value& operand : operands) operand = compact_masked_items(emitter, operand);
  return std::nullopt;
}

Value apply_under_mask(Emitter& emitter, std::vector<Value> operands,
                       const std::function<Value(std::span<const Value>)>& operation) {
  const std::optional<Mask> mask = align_masked_operands(emitter, operands);
  const MaskScope scope(emitter, mask);
  const Value result = operation(operands);
  return mask ? mask_results(emitter, result, *mask) : result;
}

}  // namespace fw::frontend
