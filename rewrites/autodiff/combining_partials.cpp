// The derivatives of reductions and of `scatter`. Tied extrema share the derivative equally, as in JAX.
#include <format>

#include "ir/accessors.hpp"
#include "rewrites/autodiff/differentiate.hpp"
#include "rewrites/autodiff/partials.hpp"
#include "rewrites/autodiff/sequences.hpp"

namespace fw::rewrites::autodiff {

using namespace ir;

namespace {

/// Returns the product of the elements before each one along `axis`.
ValueId build_exclusive_product(Builder& builder, ValueId factors, std::int64_t axis) {
  const Type& type = builder.type(factors);
  const ValueId one = builder.real(type.dtype, 1);
  const ValueId shifted = shift_along(builder, factors, one, type.shape, axis);
  const ValueId previous = builder.open({&type, 1}).front();
  return builder.scan({one}, builder.close({builder.apply(Opcode::mul, {previous, shifted})}), axis).front();
}

/// The product of all other elements. Dividing the result by the element would fail at a zero.
Differential build_product_partial(DifferentialBuilder& differentials, const Op& op) {
  Builder& builder = differentials.get_builder();
  ValueId factors = op.operands[0];
  Differential partial = differentials.make_product(builder.dtype(factors));
  for (std::int64_t axis = 0; axis < std::ssize(builder.shape(factors)); ++axis) {
    if (builder.shape(factors)[axis] == builder.shape(op.result())[axis]) continue;
    const ViewMap flip = make_flip(builder.shape(factors), axis);
    const ValueId before = build_exclusive_product(builder, factors, axis);
    const ValueId after =
        builder.view(build_exclusive_product(builder, builder.view(factors, flip), axis), flip);
    partial = differentials.multiply(
        partial, differentials.make_product(builder.dtype(factors), {differentials.make_term(before),
                                                                     differentials.make_term(after)}));
    factors = builder.reduce(Opcode::reduce_prod, {factors}, {axis}).front();
  }
  return partial;
}

Differential build_extremum_partial(DifferentialBuilder& differentials, const Op& op) {
  const Term operand = differentials.make_term(op.operands[0]);
  const Term is_extremum = equal(operand, differentials.make_term(op.result()));
  const Attributes axes(op.attributes.begin(), op.attributes.end() - 1);
  const DType count_dtype = operand.get_shape().product() <= INT32_MAX ? DType::int32 : DType::int64;
  const ValueId count = operand.get_builder()
                            .reduce(Opcode::reduce_sum, {cast(is_extremum, count_dtype).get_value()}, axes)
                            .front();
  const Term share = 1.0 / differentials.make_term(operand.get_builder().cast(count, operand.get_dtype()));
  return differentials.apply_mask(differentials.make_product(operand.get_dtype(), {share}), is_extremum);
}

/// Returns `table[index]`, with any element for an index that is out of range.
Term gather_clamped(const DifferentialBuilder& differentials, ValueId table, std::int64_t length,
                    ValueId index) {
  Builder& builder = differentials.get_builder();
  const Term last = differentials.make_term(build_runtime_integer(builder, length - 1));
  const Term clamped = min(max(differentials.make_term(index), 0), last);
  return differentials.make_term(builder.gather(builder.broadcast_to(table, {length}), clamped.get_value()));
}

/// Of the assignments to one element, the last one determines it.
Differential build_assignment_partial(DifferentialBuilder& differentials, const Op& op, bool is_base) {
  Builder& builder = differentials.get_builder();
  const ValueId index = op.operands[1];
  const std::int64_t length = builder.shape(op.result())[0];
  const ValueId position = build_linear_index(builder, builder.shape(index));
  const ValueId last_position =
      builder.scatter(builder.integer(DType::int64, -1), length, index, position, Opcode::copy);
  return differentials.apply_mask(differentials.make_product(builder.dtype(op.result())),
                                  is_base ? differentials.make_term(last_position) < 0
                                          : equal(gather_clamped(differentials, last_position, length, index),
                                                  differentials.make_term(position)));
}

Differential build_scattered_extremum_partial(DifferentialBuilder& differentials, const Op& op,
                                              bool is_base) {
  Builder& builder = differentials.get_builder();
  const ValueId index = op.operands[1];
  const auto& [dtype, shape] = builder.type(op.result());
  const Term is_base_extremum =
      equal(differentials.make_term(op.operands[0]), differentials.make_term(op.result()));
  const Term is_value_extremum = equal(differentials.make_term(op.operands[2]),
                                       gather_clamped(differentials, op.result(), shape[0], index));
  const ValueId count = builder.scatter(cast(is_base_extremum, DType::int64).get_value(), shape[0], index,
                                        cast(is_value_extremum, DType::int64).get_value(), Opcode::add);
  const Term share = 1.0 / differentials.make_term(builder.cast(count, get_differential_dtype(dtype)));
  return differentials.apply_mask(
      differentials.make_product(
          dtype, {is_base ? share : gather_clamped(differentials, share.get_value(), shape[0], index)}),
      is_base ? is_base_extremum : is_value_extremum);
}

Differential build_scatter_partial(DifferentialBuilder& differentials, const Op& op, bool is_base) {
  const DType dtype = differentials.get_builder().dtype(op.result());
  switch (const Opcode combine = get_combining_opcode(op)) {
    case Opcode::add: return differentials.make_product(dtype);
    case Opcode::sub: return differentials.make_product(dtype, {is_base ? 1.0 : -1.0});
    case Opcode::copy: return build_assignment_partial(differentials, op, is_base);
    case Opcode::min:
    case Opcode::max:
    case Opcode::fmin:
    case Opcode::fmax: return build_scattered_extremum_partial(differentials, op, is_base);
    default:
      throw Refusal{
          Error::Kind::unsupported, op.source_offset,
          std::format("the derivative of `ufunc.at` with `{}` is not supported", get_op_info(combine).name)};
  }
}

}  // namespace

Differential gather_scattered(DifferentialBuilder& differentials, const Differential& table,
                              std::int64_t length, ValueId index) {
  const Term subscript = differentials.make_term(index);
  const Term bound = differentials.make_term(build_runtime_integer(differentials.get_builder(), length));
  const Differential gathered = differentials.rearrange(
      table, [&](ValueId array) { return gather_clamped(differentials, array, length, index).get_value(); });
  return differentials.apply_mask(gathered, (subscript >= 0) & (subscript < bound));
}

Differential build_combining_partial(DifferentialBuilder& differentials, const Op& op, std::size_t index) {
  Differential one = differentials.make_product(differentials.get_builder().dtype(op.result()));
  switch (op.code) {
    case Opcode::scatter: return build_scatter_partial(differentials, op, index == 0);
    case Opcode::reduce_sum: return one;
    case Opcode::reduce_prod: return build_product_partial(differentials, op);
    case Opcode::reduce_argmin:
    case Opcode::reduce_argmax:
      return differentials.apply_mask(
          one, equal(differentials.make_term(op.operands[1]), differentials.make_term(op.results[1])));
    default: return build_extremum_partial(differentials, op);
  }
}

}  // namespace fw::rewrites::autodiff
