// `base[key] = value` as a pure operation: a basic key gives an `insert`, a mask a `where`, and index arrays
// a `scatter`.
#include <algorithm>

#include "frontend/arrays.hpp"
#include "frontend/keys.hpp"
#include "frontend/weak_arithmetic.hpp"

namespace fw::frontend {
namespace {

/// NumPy drops the leading axes of extent 1 by which an assigned value exceeds `rank`.
Value drop_leading_unit_axes(Emitter& emitter, const Value& value, std::size_t rank) {
  const ir::Shape shape = emitter.get_shape(value);
  std::size_t count = 0;
  while (shape.size() - count > rank && shape[count] == 1) ++count;
  if (count == 0) return value;
  return emitter.reshape(emitter.to_term(value), replace_axes(shape, 0, count, {})).to_value();
}

/// Returns, for each element of `mask`, the number of true elements up to and including it in C order.
Term emit_running_count(Emitter& emitter, const Mask& mask) {
  ir::Builder& builder = emitter.get_builder();
  const ir::Shape shape = builder.shape(mask.id);
  const ir::Type flat_type{DType::int64, {shape.product()}};
  const Term increments = emitter.cast(builder.reshape(mask.id, flat_type.shape), DType::int64);
  const ir::ValueId zero = emitter.constant(DType::int64, 0).id;
  const Term previous{&emitter, builder.open({&flat_type, 1}).front()};
  const ir::RegionId region = builder.close({(previous + increments).id});
  return {&emitter, builder.reshape(builder.scan({zero}, region, 0).front(), shape)};
}

/// The inverse of compaction: returns a full value whose selected elements are `values`. It fails at run time
/// unless the extent of their compacted axis is the number of selected elements.
Term expand_to_mask(Emitter& emitter, const Value& values, const Mask& mask) {
  emitter.require_unpredicated(values);
  const ir::Shape shape = emitter.get_shape(values);
  const ir::Shape mask_shape = emitter.get_builder().shape(mask.id);
  const std::size_t axis = shape.size() - mask.trailing_rank - 1;
  const Term length = emitter.runtime_constant(shape[axis]);
  const Term has_mismatch = not_equal(emit_mask_count(emitter, mask), length);
  constexpr auto reason = ir::CheckReason::mask_count_mismatch;
  if (shape[axis] > mask_shape.product() && !emitter.may_be_unreached()) {
    const auto [kind, message] = describe_check(reason);
    emitter.throw_error(kind, {message});
  }
  if (shape[axis] == 0 || mask_shape.product() == 0) {
    const Term placeholder = emitter.check(emitter.constant(values.dtype, 0), has_mismatch, reason);
    return emitter.broadcast(placeholder, replace_axes(shape, axis, 1, mask_shape));
  }
  // Before the first true element the index is -1, which is in range.
  const Term index =
      apply(ir::Opcode::min, emit_running_count(emitter, mask), emitter.check(length, has_mismatch, reason)) -
      1;
  return emit_axis_gather(emitter, emitter.to_term(values), axis,
                          emitter.reshape(index, append_unit_axes(mask_shape, mask.trailing_rank)));
}

/// Returns `value` in a form that broadcasts to `shape`, which with `mask` is the shape of a full value.
Value align_assigned_value(Emitter& emitter, const Value& value, const ir::Shape& shape,
                           const std::optional<Mask>& mask) {
  Value aligned;
  if (!mask) {
    aligned = to_numeric(emitter, value);
  } else if (is_masked(value) && get_mask(value) == *mask) {
    aligned = get_full_value(value);
  } else {
    const Value values = to_numeric(emitter, value);
    const std::optional<Value> invariant = align_with_mask(emitter, values, *mask);
    aligned = invariant ? *invariant : expand_to_mask(emitter, values, *mask).to_value();
  }
  aligned = drop_leading_unit_axes(emitter, aligned, shape.size());
  if (!ir::broadcasts_to(emitter.get_shape(aligned), shape)) {
    emitter.throw_error(Error::Kind::value, {"a value of shape ", ir::to_string(emitter.get_shape(aligned)),
                                             " does not broadcast to the shape ", ir::to_string(shape),
                                             " of the assigned elements",
                                             mask ? ", where both shapes have the axes of the mask" : ""});
  }
  return aligned;
}

/// An `insert` or a `scatter` is not elementwise, so unlike a view it rejects a predicated 0-d operand too.
void require_whole_operand(Emitter& emitter, Term operand) {
  const bool is_scalar = emitter.get_builder().shape(operand.id).empty();
  emitter.require_unpredicated((is_scalar ? emitter.broadcast(operand, {1}) : operand).to_value());
}

ScatterOperands build_scatter_operands(Emitter& emitter, const ir::Shape& shape, const ResolvedKey& key,
                                       const Value& value) {
  const IndexArrays indices = broadcast_indices(emitter, key);
  const std::size_t index_count = key.indices.size();
  const ir::Access access = ir::Access{0, get_element_strides(shape)}.apply_view(key.view);
  Term index = emit_index_offset(emitter, key, indices,
                                 std::span(access.strides).subspan(key.leading_rank, index_count));
  const auto replace_indexed_axes = [&](const Dims& dims, std::int64_t fill_value) {
    return replace_axes(dims, key.leading_rank, index_count, Dims::filled(indices.shape.size(), fill_value));
  };
  if (access.offset != 0 || key.view.shape.size() > index_count) {
    const ir::ValueId view_offset = emitter.get_builder().index(
        replace_indexed_axes(key.view.shape, 1), {access.offset, replace_indexed_axes(access.strides, 0)});
    index = index + Term{&emitter, view_offset};
  }
  if (indices.mask) index = where(emit_aligned_mask(emitter, *indices.mask), index, -1);
  const ir::Shape index_shape = replace_axes(key.view.shape, key.leading_rank, index_count, indices.shape);
  const ScatterOperands operands{emitter.broadcast(index, index_shape),
                                 align_assigned_value(emitter, value, index_shape, indices.mask)};
  require_whole_operand(emitter, operands.index);
  if (!operands.value.is_literal()) require_whole_operand(emitter, emitter.to_term(operands.value));
  return operands;
}

Term assign_by_indices(Emitter& emitter, Term base, const ResolvedKey& key, const Value& value) {
  ir::Builder& builder = emitter.get_builder();
  const ir::Shape shape = builder.shape(base.id);
  const ScatterOperands operands = build_scatter_operands(emitter, shape, key, value);
  require_whole_operand(emitter, base);
  if (builder.shape(operands.index.id).product() == 0) return base;
  const ir::ValueId flat_result =
      builder.scatter(builder.reshape(base.id, {shape.product()}), shape.product(), operands.index.id,
                      emitter.to_term(operands.value).id, ir::Opcode::copy);
  return {&emitter, builder.reshape(flat_result, shape)};
}

Term assign_to_view(Emitter& emitter, Term base, const ResolvedKey& key, const Value& value) {
  const ir::Shape shape = emitter.get_builder().shape(base.id);
  Term update = emitter.to_term(align_assigned_value(emitter, value, key.view.shape, key.mask));
  if (key.view.shape.product() == 0) return base;
  if (key.mask) update = where(emit_aligned_mask(emitter, *key.mask), update, emitter.view(base, key.view));
  if (key.view.is_identity(shape)) return emitter.broadcast(update, shape);
  require_whole_operand(emitter, base);
  require_whole_operand(emitter, update);
  return {&emitter, emitter.get_builder().insert(base.id, shape, update.id, key.view)};
}

/// NumPy accepts no excess axes in the value for a single element, or for a mask over all axes.
void check_assigned_rank(Emitter& emitter, const Value& base, const Value& key, const ResolvedKey& resolved,
                         const Value& value) {
  const std::span<const Value> items = get_items(key);
  const std::size_t rank = emitter.get_rank(value);
  if (rank > 0 && resolved.view.shape.empty() &&
      !std::ranges::contains(items, Value::Kind::ellipsis, &Value::kind))
    emitter.throw_error(Error::Kind::value,
                        {"an array of rank ", to_string(rank), " cannot be assigned to one element"});
  if (rank > 1 && items.size() == 1 && items[0].dtype == DType::boolean && items[0].is(Value::Kind::array) &&
      emitter.get_shape(items[0]) == emitter.get_shape(base)) {
    emitter.throw_error(
        Error::Kind::type,
        {"an assignment with a mask over all axes takes a value of rank 0 or 1, not ", to_string(rank)});
  }
}

}  // namespace

Value convert_assigned_value(Emitter& emitter, const Value& value, DType dtype, bool checks_scalars) {
  if (is_masked(value)) {
    return apply_under_mask(emitter, {value}, [&](std::span<const Value> operands) {
      return convert_assigned_value(emitter, operands[0], dtype, checks_scalars);
    });
  }
  if (value.is(Value::Kind::tuple)) {
    if (value.items.empty()) return emitter.broadcast(emitter.constant(dtype, 0), {0}).to_value();
    std::vector<Value> items;
    for (const Value& item : value.items) items.push_back(convert_assigned_value(emitter, item, dtype, true));
    return stack_arrays(emitter, items, 0);
  }
  const Value operand = to_numeric(emitter, value);
  const bool is_checked_scalar = checks_scalars && is_signed(dtype) && emitter.get_rank(operand) == 0 &&
                                 !operand.is_ndarray && operand.dtype != dtype;
  const bool is_python_number = operand.weak || value.is(Value::Kind::sequence) || is_checked_scalar;
  const bool converts_to_int = is_python_number && is_integer(dtype) && operand.dtype != DType::boolean;
  return emitter
      .convert_value(converts_to_int ? apply_builtin(emitter, Builtin::to_integer, operand) : operand, dtype)
      .to_value();
}

ScatterOperands emit_scatter_operands(Emitter& emitter, const ir::Shape& shape, const Value& key,
                                      const Value& value) {
  return build_scatter_operands(emitter, shape, resolve_key(emitter, shape, key, /*pins_indices=*/false),
                                value);
}

Value assign_subscript(Emitter& emitter, const Value& base, const Value& key, const Value& value) {
  if (!base.is_known() || !key.is_known() || !value.is_known())
    return emitter.merge_unknown(emitter.merge_unknown(base, key), value);
  if (is_masked(base)) {
    const std::optional<FullValueKey> translated = translate_masked_key(emitter, base, key);
    if (!translated) return assign_subscript(emitter, compact_masked(emitter, base), key, value);
    const Value full_base = get_full_value(base);
    Value full_value = convert_assigned_value(emitter, value, base.dtype, is_basic_key(emitter, key));
    if (translated->mask) {
      const ir::Shape shape = emitter.get_shape(apply_subscript(emitter, full_base, translated->key));
      full_value = align_assigned_value(emitter, full_value, shape, translated->mask);
    }
    return make_masked(emitter, assign_subscript(emitter, full_base, translated->key, full_value),
                       get_mask(base));
  }
  if (!base.is(Value::Kind::array) || base.weak) {
    emitter.throw_error(Error::Kind::type, {"only the elements of an array can be assigned, not those of ",
                                            describe_value(base)});
  }
  const ResolvedKey resolved = resolve_key(emitter, emitter.get_shape(base), key, /*pins_indices=*/true);
  check_labelled_key(emitter, base, resolved);
  const Value converted = convert_assigned_value(emitter, value, base.dtype, is_basic_key(emitter, key));
  check_assigned_rank(emitter, base, key, resolved, converted);
  const auto assign = resolved.indices.empty() || resolved.mask ? assign_to_view : assign_by_indices;
  Value result =
      assign(emitter, emitter.to_term(base), resolved, converted).to_value().with_labels(base.labels);
  result.is_ndarray = base.is_ndarray;
  return result;
}

}  // namespace fw::frontend
