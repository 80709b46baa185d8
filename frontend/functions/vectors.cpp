#include <algorithm>
#include <array>
#include <cmath>

#include "frontend/arrays.hpp"
#include "frontend/functions/index_maps.hpp"
#include "frontend/operators.hpp"

namespace fw::frontend {
namespace {

Value build_outer_product(const Invocation& call) {
  const Term column = orient_vector(to_whole_array(call.emitter, call[0]), 0, 2);
  const Term row = flatten_array(to_whole_array(call.emitter, call[1]));
  return apply_ufunc(call.emitter, Operator::multiply, column.to_value(), row.to_value());
}

Value build_cross_product(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const auto get_axis_parameter = [&](std::size_t index) { return call[5].is_given() ? 5 : index; };
  std::array<std::array<Value, 3>, 2> components;
  for (std::size_t operand = 0; operand < 2; ++operand) {
    const Term x = to_whole_array(emitter, call[operand]);
    const ir::Shape shape = get_term_shape(x);
    if (shape.empty())
      emitter.throw_error(Error::Kind::value, {"`cross` needs operands with at least one axis"});
    const std::int64_t axis = get_axis_argument(call, get_axis_parameter(2 + operand), -1, shape.size());
    if (shape[axis] != 3)
      emitter.throw_error(Error::Kind::value,
                          {"`cross` needs vectors of 3 components, not ", to_string(shape[axis])});
    for (std::int64_t index = 0; index < 3; ++index)
      components[operand][index] = select_index(x, axis, index).to_value();
  }
  const auto multiply = [&](std::size_t left, std::size_t right) {
    return apply_ufunc(emitter, Operator::multiply, components[0][left % 3], components[1][right % 3]);
  };
  std::array<Value, 3> results;
  for (std::size_t index = 0; index < 3; ++index) {
    const Value minuend = multiply(index + 1, index + 2);
    results[index] = apply_ufunc(emitter, Operator::subtract, minuend, multiply(index + 2, index + 1));
  }
  // The components are innermost in memory, as in NumPy.
  const Term product = emitter.to_term(stack_arrays(emitter, results, -1));
  const std::size_t rank = get_term_shape(product).size();
  return move_axis(product, static_cast<std::int64_t>(rank) - 1,
                   get_axis_argument(call, get_axis_parameter(4), -1, rank))
      .to_value();
}

/// Applies the reduction `name` along `axes`, which it keeps. The maximum of no magnitudes is 0.
Value reduce_magnitudes(Emitter& emitter, std::string_view name, const Value& magnitudes, const Dims& axes) {
  std::vector<Value> items;
  for (const std::int64_t axis : axes) items.push_back(Value::from_integer(axis));
  if (name == "max" && emitter.get_shape(magnitudes).product() == 0) name = "sum";
  return emit_named_call(emitter, name, {magnitudes, emitter.pack_items(std::move(items))},
                         std::array{KeywordArgument{"keepdims", Value::from_bool(true)}});
}

Value emit_euclidean_norm(Emitter& emitter, const Value& x, const Dims& axes, DType result_dtype) {
  const Value sum = reduce_magnitudes(emitter, "sum", apply_ufunc(emitter, Operator::multiply, x, x), axes);
  return apply(ir::Opcode::sqrt, emitter.convert_operand(sum, result_dtype)).to_value(result_dtype);
}

Value emit_vector_norm(Emitter& emitter, const Value& magnitudes, const Dims& axes, const Number& order) {
  const DType dtype = magnitudes.dtype;
  if (std::isinf(order.real))
    return reduce_magnitudes(emitter, order.real > 0 ? "max" : "min", magnitudes, axes);
  if (order.real == 0)
    return reduce_magnitudes(emitter, "sum",
                             not_equal(emitter.convert_operand(magnitudes, dtype), 0).to_value(dtype), axes);
  if (order.real == 1) return reduce_magnitudes(emitter, "sum", magnitudes, axes);
  const Value exponent = Value::from_number(order);
  const Value sum =
      reduce_magnitudes(emitter, "sum", apply_ufunc(emitter, Operator::power, magnitudes, exponent), axes);
  return apply_ufunc(emitter, Operator::power, sum,
                     reciprocal(emitter.convert_operand(exponent, dtype)).to_value(dtype));
}

Value emit_matrix_norm(Emitter& emitter, const Value& magnitudes, const Dims& axes, double order) {
  if (std::abs(order) != 1 && !std::isinf(order))
    emitter.throw_error(Error::Kind::value,
                        {"the `ord` of a matrix norm must be None, 'fro', 1, -1, inf or -inf"});
  const std::size_t summed = std::isinf(order) ? 1 : 0;
  return reduce_magnitudes(emitter, order > 0 ? "max" : "min",
                           reduce_magnitudes(emitter, "sum", magnitudes, {axes[summed]}), {axes[1 - summed]});
}

/// Returns the norm of the float array `x` along `axes`, which it keeps.
Value emit_norm(const Invocation& call, const Value& x, const Dims& axes) {
  Emitter& emitter = call.emitter;
  const Value& order = call[1];
  const bool is_matrix = axes.size() == 2;
  if (axes.size() != 1 && !is_matrix && (order.is_given() || call[2].is_given()))
    emitter.throw_error(Error::Kind::value,
                        {"a norm is taken along one or two axes, not ", to_string(axes.size())});
  const bool is_named = order.is(Value::Kind::string);
  const std::optional<Number> number =
      order.is_numeric() ? emitter.get_scalar_recorder().pin_value(order) : std::nullopt;
  if (!order.is_given() ||
      (is_matrix ? is_named && (order.text == "fro" || order.text == "f") : number && number->real == 2)) {
    // Without `axis`, NumPy calls `dot`, which does not round the products of float16.
    return emit_euclidean_norm(
        emitter, call[2].is_given() ? x : emitter.convert_operand(x, x.dtype).to_value(), axes, x.dtype);
  }
  if (is_matrix && (is_named ? order.text == "nuc" : number && std::abs(number->real) == 2))
    emitter.throw_error(
        Error::Kind::unsupported,
        {"a matrix norm whose `ord` is 2, -2 or 'nuc' needs singular values, which are not supported"});
  if (is_named)
    emitter.throw_error(Error::Kind::value,
                        {"'", order.text.substr(0, 60), "' is not a valid `ord` of this norm"});
  if (!number)
    emitter.throw_error(Error::Kind::unsupported, {"the `ord` of a norm must be a constant number"});
  const Value magnitudes = magnitude(emitter.convert_operand(x, x.dtype)).to_value(x.dtype);
  return is_matrix ? emit_matrix_norm(emitter, magnitudes, axes, number->real)
                   : emit_vector_norm(emitter, magnitudes, axes, *number);
}

Value build_linalg_norm(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Value operand = call.get_unpredicated(0);
  const Term x = emitter.convert_value(operand, is_float(operand.dtype) ? operand.dtype : DType::float64);
  const ir::Shape shape = get_term_shape(x);
  const Dims axes =
      call[2].is_given() ? normalize_axes(emitter, call[2], shape.size()) : make_full_map(shape).axis;
  const Value norm = emit_norm(call, x.to_value(), axes);
  if (call.get_flag(3)) return norm;
  ir::Shape result_shape;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (!std::ranges::contains(axes, axis)) result_shape.push_back(shape[axis]);
  }
  return emitter.reshape(emitter.to_term(norm), result_shape).to_value();
}

constexpr unsigned vector_traits = trait::numpy | trait::shape_dependent;

constexpr std::array vector_functions{
    Function{"outer",
             "a, b",
             vector_traits,
             build_outer_product,
             {},
             "The products of all pairs of elements, as a matrix."},
    Function{"cross",
             "a, b, axisa=-1, axisb=-1, axisc=-1, axis=None",
             vector_traits,
             build_cross_product,
             {},
             "The cross product of vectors of 3 components."},
    Function{"linalg.norm",
             "x, ord=None, axis=None, keepdims=False",
             vector_traits,
             build_linalg_norm,
             {},
             "A vector norm, or a matrix norm that needs no singular values. The `np.` prefix is required."},
};

}  // namespace

Section get_vector_section() { return {"Vectors", vector_functions}; }

}  // namespace fw::frontend
