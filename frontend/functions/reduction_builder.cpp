#include "frontend/functions/reduction_builder.hpp"

#include <algorithm>
#include <limits>

#include "frontend/arrays.hpp"
#include "frontend/complex_numbers.hpp"
#include "frontend/operators.hpp"

namespace fw::frontend {
namespace {

Term make_neutral_element(ir::Opcode code, Term values) {
  using enum ir::Opcode;
  if (code == reduce_sum || code == reduce_prod) return values.make_constant(code == reduce_sum ? 0 : 1);
  if (code == reduce_fmin || code == reduce_fmax)
    return values.make_constant(std::numeric_limits<double>::quiet_NaN());
  const bool is_maximum = code == reduce_max || code == reduce_argmax;
  const DType dtype = values.get_dtype();
  if (dtype == DType::boolean) return values.make_constant(is_maximum ? 0 : 1);
  if (is_complex(dtype)) {
    const Term component = make_neutral_element(code, emit_real_part(values));
    return make_complex(component, component);
  }
  if (is_float(dtype))
    return values.make_constant((is_maximum ? -1 : 1) * std::numeric_limits<double>::infinity());
  return values.emitter->constant(dtype, is_maximum ? get_min_value(dtype) : get_max_value(dtype));
}

ir::Shape get_reduced_shape(const ir::Shape& shape, const Dims& axes, bool keeps_axes) {
  ir::Shape result;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const bool is_reduced = std::ranges::contains(axes, axis);
    if (!is_reduced || keeps_axes) result.push_back(is_reduced ? 1 : shape[axis]);
  }
  return result;
}

Term convert_where_argument(Emitter& emitter, const Value& argument, const ir::Shape& shape) {
  const Value condition = to_numeric(emitter, argument);
  emitter.require_unpredicated(condition);
  if (condition.dtype != DType::boolean && !argument.weak && !argument.is(Value::Kind::tuple))
    emitter.throw_error(Error::Kind::type, {"`where` must hold bools, not ", name_of(condition.dtype)});
  if (!ir::broadcasts_to(emitter.get_shape(condition), shape)) {
    emitter.throw_error(Error::Kind::value,
                        {"`where` has the shape ", ir::to_string(emitter.get_shape(condition)),
                         ", which does not broadcast to ", ir::to_string(shape)});
  }
  return emitter.to_term(emit_truth_test(emitter, condition));
}

}  // namespace

ReductionBuilder::ReductionBuilder(const Invocation& call) : call_(call), emitter_(call.emitter) {
  const Value condition = call.find_argument("where");
  const bool has_condition = condition.is_given() && !condition.is_true();
  if (is_masked(call[0]) && !has_condition) {
    select_masked_operand(call[0]);
    return;
  }
  operand_ = emitter_.to_term(call.get_unpredicated(0));
  shape_ = emitter_.get_builder().shape(operand_.id);
  const Dims axes = parse_axes(shape_.size());
  axes_.assign(axes.begin(), axes.end());
  result_shape_ = get_reduced_shape(shape_, axes, call.get_flag(call.arguments.size() - 1));
  if (has_condition) included_ = convert_where_argument(emitter_, condition, shape_);
}

Dims ReductionBuilder::parse_axes(std::size_t rank) const {
  const Value& argument = call_[1];
  if (argument.is_given() && (rank > 0 || argument.is(Value::Kind::tuple)))
    return normalize_axes(emitter_, argument, rank);
  // NumPy lets a 0-d array be reduced along axis 0 or -1.
  if (argument.is_given()) normalize_axes(emitter_, argument, 1);
  Dims axes;
  while (axes.size() < rank) axes.push_back(std::ssize(axes));
  return axes;
}

void ReductionBuilder::select_masked_operand(const Value& masked) {
  Mask mask = get_mask(masked);
  const Term aligned_mask = emit_aligned_mask(emitter_, mask);
  emitter_.require_unpredicated(get_full_value(masked));
  emitter_.require_unpredicated(aligned_mask.to_value());
  operand_ = {&emitter_, masked.id};
  shape_ = emitter_.get_builder().shape(masked.id);
  const ir::Shape mask_shape = emitter_.get_builder().shape(mask.id);
  const auto compacted_axis = static_cast<std::int64_t>(get_leading_rank(emitter_, masked));
  const ir::Shape compacted_shape = replace_axes(shape_, compacted_axis, mask_shape.size(), {1});
  const Dims axes = parse_axes(compacted_shape.size());
  for (const std::int64_t axis : axes) {
    const std::int64_t last_axis = axis < compacted_axis ? axis : axis + std::ssize(mask_shape) - 1;
    for (std::int64_t full_axis = axis == compacted_axis ? axis : last_axis; full_axis <= last_axis;
         ++full_axis)
      axes_.push_back(full_axis);
  }
  const bool keeps_axes = call_.get_flag(call_.arguments.size() - 1);
  if (std::ranges::contains(axes, compacted_axis)) {
    included_ = aligned_mask;
    result_shape_ = get_reduced_shape(compacted_shape, axes, keeps_axes);
    return;
  }
  result_shape_ = get_reduced_shape(shape_, Dims(axes_), keeps_axes);
  if (!keeps_axes)
    mask.trailing_rank -=
        std::ranges::count_if(axes, [&](std::int64_t axis) { return axis > compacted_axis; });
  result_mask_ = mask;
}

std::int64_t ReductionBuilder::get_reduced_count() const {
  Dims extents;
  for (const std::int64_t axis : axes_) extents.push_back(shape_[axis]);
  return extents.product();
}

Term ReductionBuilder::replace_excluded(ir::Opcode code, Term values) const {
  if (included_ && values.id != included_->id && values.get_dtype() == DType::boolean) {
    values = code == ir::Opcode::reduce_max ? values & *included_ : values | ~*included_;
  } else if (included_ && (values.id != included_->id || code != ir::Opcode::reduce_max)) {
    values = where(*included_, values, make_neutral_element(code, values));
  }
  return emitter_.broadcast(values, shape_);
}

Term ReductionBuilder::emit_reduce(ir::Opcode code, Term values) const {
  if (shape_.product() == 0)
    return emitter_.broadcast(make_neutral_element(code, values), ir::reduce_shape(shape_, axes_));
  values = replace_excluded(code, values);
  // A sum starts from +0, so even a sum of one term is never -0.
  if (get_reduced_count() == 1)
    return code == ir::Opcode::reduce_sum && is_inexact(values.get_dtype()) ? values + 0 : values;
  return {&emitter_, emitter_.get_builder().reduce(code, {values.id}, axes_).front()};
}

Term ReductionBuilder::emit_sum_or_product(ir::Opcode code, Term values, DType dtype) const {
  if (dtype == DType::boolean)
    code = code == ir::Opcode::reduce_sum ? ir::Opcode::reduce_max : ir::Opcode::reduce_min;
  return emit_reduce(code, values.cast_to(dtype).widen_float16());
}

Term ReductionBuilder::emit_arg_reduce(ir::Opcode code, Term values) const {
  if (shape_.product() == 0 || get_reduced_count() == 1)
    return emitter_.broadcast(emitter_.constant(DType::int64, 0), ir::reduce_shape(shape_, axes_));
  ir::Shape extents = Dims::filled(shape_.size(), 1);
  ir::Access access{0, Dims::filled(shape_.size(), 0)};
  std::int64_t stride = 1;
  for (std::size_t index = axes_.size(); index-- > 0; stride *= shape_[axes_[index]]) {
    extents[axes_[index]] = shape_[axes_[index]];
    access.strides[axes_[index]] = stride;
  }
  ir::Builder& builder = emitter_.get_builder();
  const Term flat_indices{&emitter_, builder.index(extents, access)};
  const Term position{
      &emitter_, builder.reduce(code, {replace_excluded(code, values).id, flat_indices.id}, axes_).back()};
  // The index in the compacted array counts the included elements before `position`. An excluded element is
  // the extremum only if all included ones tie with it, and then no included element precedes it.
  return included_ ? emit_sum(flat_indices < position, DType::int64) : position;
}

Value ReductionBuilder::emit_element_count() const {
  return included_ ? emit_sum(emitter_.constant(DType::int64, 1), DType::int64).to_value()
                   : Value::from_integer(get_reduced_count());
}

Value ReductionBuilder::apply_keepdims(Term result) const {
  const Value value = emitter_.reshape(result, result_shape_).to_value();
  return result_mask_ ? make_masked(emitter_, value, *result_mask_) : value;
}

Value ReductionBuilder::finish_nonempty(Term result) const {
  if (included_) {
    const Term is_empty = emitter_.reshape(~emit_reduce(ir::Opcode::reduce_max, *included_), result_shape_);
    return emitter_.check(emitter_.reshape(result, result_shape_), is_empty, ir::CheckReason::empty_reduction)
        .to_value();
  }
  if (get_reduced_count() == 0) {
    emitter_.throw_error(
        Error::Kind::value,
        {"`", call_.name, "` of an empty array has no value: the shape is ", ir::to_string(shape_)});
  }
  return apply_keepdims(result);
}

}  // namespace fw::frontend
