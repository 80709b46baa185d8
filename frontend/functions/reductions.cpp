#include <algorithm>
#include <limits>

#include "frontend/arrays.hpp"
#include "frontend/complex_numbers.hpp"
#include "frontend/functions.hpp"
#include "frontend/functions/reduction_builder.hpp"
#include "frontend/labels.hpp"
#include "frontend/operators.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

bool skips_nans(const Invocation& call, const ReductionBuilder& reduction) {
  return (call.name.starts_with("nan") || call[0].labels != nullptr) && is_inexact(reduction.get_dtype());
}

Term replace_nans(const ReductionBuilder& reduction, Term values, double replacement) {
  return where(is_nan(reduction.get_operand().widen_float16()), replacement, values);
}

/// Returns the argument `initial`, if it is given, converted to `dtype`.
std::optional<Value> convert_initial_argument(const Invocation& call, DType dtype) {
  const Value argument = call.find_argument("initial");
  if (!argument.is_given()) return std::nullopt;
  const Value initial = to_numeric(call.emitter, argument);
  if (call.emitter.get_rank(initial) > 0)
    call.emitter.throw_error(Error::Kind::value, {"`initial` is one number, not an array"});
  return convert_assigned_value(call.emitter, initial, dtype, /*checks_scalars=*/true);
}

Value build_sum_or_product(const Invocation& call) {
  const ReductionBuilder reduction(call);
  const auto code = call.get_variant<Opcode>();
  const DType operand_dtype = reduction.get_dtype();
  const DType dtype = call.get_dtype_argument(2).value_or(
      is_inexact(operand_dtype) ? operand_dtype : integer_dtype(8, !is_unsigned(operand_dtype)));
  Term values = reduction.get_operand();
  if (skips_nans(call, reduction))
    values = replace_nans(reduction, values, code == Opcode::reduce_sum ? 0 : 1);
  const Value result =
      reduction.apply_keepdims(reduction.emit_sum_or_product(code, values, dtype).cast_to(dtype));
  const std::optional<Value> initial = convert_initial_argument(call, dtype);
  if (!initial) return result;
  return apply_operator(call.emitter, code == Opcode::reduce_sum ? Operator::add : Operator::multiply,
                        *initial, result);
}

Term emit_min_or_max(const ReductionBuilder& reduction, Opcode code) {
  if (!is_inexact(reduction.get_dtype())) {
    code = code == Opcode::reduce_fmin   ? Opcode::reduce_min
           : code == Opcode::reduce_fmax ? Opcode::reduce_max
                                         : code;
  }
  return reduction.emit_reduce(code, reduction.get_operand().widen_float16()).cast_to(reduction.get_dtype());
}

Value build_min_or_max(const Invocation& call) {
  const ReductionBuilder reduction(call);
  Opcode code = call.get_variant<Opcode>();
  if (skips_nans(call, reduction) && code == Opcode::reduce_min) code = Opcode::reduce_fmin;
  if (skips_nans(call, reduction) && code == Opcode::reduce_max) code = Opcode::reduce_fmax;
  const Term result = emit_min_or_max(reduction, code);
  const std::optional<Value> initial = convert_initial_argument(call, reduction.get_dtype());
  if (!initial) {
    if (const Value condition = call.find_argument("where"); condition.is_given() && !condition.is_true())
      call.emitter.throw_error(Error::Kind::value,
                               {"`", call.name, "` has no identity, so `where` requires `initial`"});
    return reduction.finish_nonempty(result);
  }
  const std::string_view combiner = code == Opcode::reduce_max    ? "maximum"
                                    : code == Opcode::reduce_min  ? "minimum"
                                    : code == Opcode::reduce_fmax ? "fmax"
                                                                  : "fmin";
  return emit_named_call(call.emitter, combiner, {*initial, reduction.apply_keepdims(result)});
}

Value build_ptp(const Invocation& call) {
  const ReductionBuilder reduction(call);
  const Value high = emit_min_or_max(reduction, Opcode::reduce_max).to_value();
  const Value low = emit_min_or_max(reduction, Opcode::reduce_min).to_value();
  return reduction.finish_nonempty(
      call.emitter.to_term(apply_ufunc(call.emitter, Operator::subtract, high, low)));
}

Value build_argmin_or_argmax(const Invocation& call) {
  if (call[1].is(Value::Kind::tuple))
    call.emitter.throw_error(Error::Kind::type, {"`", call.name, "` takes one axis, or None"});
  const ReductionBuilder reduction(call);
  Term values = (reduction.get_dtype() == DType::boolean ? reduction.get_operand().cast_to(DType::uint8)
                                                         : reduction.get_operand())
                    .widen_float16();
  if (skips_nans(call, reduction))
    values = call.emitter.check(values, is_nan(values), ir::CheckReason::labelled_nan_position);
  return reduction.finish_nonempty(reduction.emit_arg_reduce(call.get_variant<Opcode>(), values));
}

Term emit_nonzero_mask(const Invocation& call, const ReductionBuilder& reduction) {
  return call.emitter.to_term(emit_truth_test(call.emitter, reduction.get_operand().to_value()));
}

Value build_any_or_all(const Invocation& call) {
  const ReductionBuilder reduction(call);
  Term mask = emit_nonzero_mask(call, reduction);
  if (is_series(call[0]) && skips_nans(call, reduction) && call.name == "any")
    mask = mask & ~is_nan(reduction.get_operand().widen_float16());
  return reduction.apply_keepdims(
      reduction.emit_sum_or_product(call.get_variant<Opcode>(), mask, DType::boolean));
}

Value build_count_nonzero(const Invocation& call) {
  const ReductionBuilder reduction(call);
  return reduction.apply_keepdims(reduction.emit_sum(emit_nonzero_mask(call, reduction), DType::int64));
}

/// Returns the number of terms in a mean, which is a literal unless elements are skipped.
Value emit_term_count(const Invocation& call, const ReductionBuilder& reduction) {
  if (skips_nans(call, reduction))
    return reduction.emit_sum(~is_nan(reduction.get_operand().widen_float16()), DType::int64).to_value();
  return reduction.emit_element_count();
}

/// NumPy divides in float64. For a divisor that float32 holds exactly, a division in float32 rounds the same.
Term divide_sum(Emitter& emitter, Term sum, const Value& divisor, DType result) {
  if (is_complex(sum.get_dtype()))
    return (sum.cast_to(DType::complex128) / emitter.convert_value(divisor, DType::complex128))
        .cast_to(result);
  const bool is_exact_in_float32 = sum.get_dtype() == DType::float32 && result == DType::float32 &&
                                   divisor.is_literal() &&
                                   static_cast<float>(divisor.number.real) == divisor.number.real;
  const DType dtype = is_exact_in_float32 ? DType::float32 : DType::float64;
  const Term dividend = sum.cast_to(dtype);
  return (dividend / emitter.convert_value(divisor, dtype)).cast_to(result);
}

Term emit_mean(const Invocation& call, const ReductionBuilder& reduction, DType dtype) {
  // Unlike a sum, a mean of a 0-d array accepts no axis.
  if (call[1].is_given() && call.emitter.get_rank(reduction.get_operand().to_value()) == 0)
    normalize_axes(call.emitter, call[1], 0);
  const Term values = skips_nans(call, reduction) ? replace_nans(reduction, reduction.get_operand(), 0)
                                                  : reduction.get_operand();
  const Term sum = reduction.emit_sum(values, dtype);
  return divide_sum(call.emitter, sum, emit_term_count(call, reduction), dtype);
}

DType get_mean_dtype(const Invocation& call, const ReductionBuilder& reduction) {
  return call.get_dtype_argument(2).value_or(is_inexact(reduction.get_dtype()) ? reduction.get_dtype()
                                                                               : DType::float64);
}

Value build_mean(const Invocation& call) {
  const ReductionBuilder reduction(call);
  return reduction.apply_keepdims(emit_mean(call, reduction, get_mean_dtype(call, reduction)));
}

/// `var`, or with the variant `sqrt`, `std`.
Value build_variance(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const ReductionBuilder reduction(call);
  const DType mean_dtype = get_mean_dtype(call, reduction);
  if (!is_inexact(mean_dtype) || (is_complex(mean_dtype) && call[2].is_given()))
    call.reject_dtype(mean_dtype);
  const DType dtype = get_component_dtype(mean_dtype);
  const Value mean = emit_mean(call, reduction, mean_dtype).to_value();
  const Value deviation = apply_ufunc(emitter, Operator::subtract, reduction.get_operand().to_value(), mean);
  const Value distance =
      is_complex(deviation.dtype) ? emit_complex_magnitude(emitter.to_term(deviation)).to_value() : deviation;
  Term squares = emitter.to_term(apply_ufunc(emitter, Operator::multiply, distance, distance));
  if (skips_nans(call, reduction)) squares = replace_nans(reduction, squares, 0);

  const Value ddof = call[3].is_given()
                         ? call.get_numeric(3)
                         : Value::from_integer(is_series(call[0]) && call.prefix == Prefix::method ? 1 : 0);
  if (emitter.get_rank(ddof) > 0)
    emitter.throw_error(Error::Kind::value, {"`ddof` is one number, not an array"});
  Value degrees_of_freedom =
      apply_operator(emitter, Operator::subtract, emit_term_count(call, reduction), ddof);
  if (degrees_of_freedom.is_literal()) {
    degrees_of_freedom = Value::from_real(std::max(degrees_of_freedom.number.real, 0.0));
  } else {
    const Term count = emitter.convert_value(degrees_of_freedom, DType::float64);
    degrees_of_freedom =
        where(count > 0, count, skips_nans(call, reduction) ? std::numeric_limits<double>::quiet_NaN() : 0)
            .to_value();
  }
  const Term result = divide_sum(emitter, reduction.emit_sum(squares, dtype), degrees_of_freedom, dtype);
  return reduction.apply_keepdims(call.get_variant<Opcode>() == Opcode::sqrt
                                      ? apply(Opcode::sqrt, result.widen_float16()).cast_to(dtype)
                                      : result);
}

/// Gives `weights`, which have the extents of `array` along the axes of the call, the rank of `array`.
Value align_average_weights(const Invocation& call, const Value& array, const Value& weights) {
  Emitter& emitter = call.emitter;
  const ir::Shape shape = emitter.get_shape(array);
  if (emitter.get_shape(weights) == shape) return weights;
  if (!call[1].is_given())
    emitter.throw_error(Error::Kind::type,
                        {"`average` needs `axis` if the shapes of `a` and `weights` differ"});
  ir::ViewMap map{.shape = Dims::filled(shape.size(), 1),
                  .axis = normalize_axes(emitter, call[1], shape.size())};
  ir::Shape expected_shape;
  for (const std::int64_t axis : map.axis) {
    expected_shape.push_back(map.shape[axis] = shape[axis]);
    map.start.push_back(0);
    map.step.push_back(1);
  }
  if (emitter.get_shape(weights) != expected_shape) {
    emitter.throw_error(Error::Kind::value,
                        {"`weights` has the shape ", ir::to_string(emitter.get_shape(weights)),
                         ", but `a` has ", ir::to_string(expected_shape), " along `axis`"});
  }
  return emitter.view(emitter.to_term(weights), map).to_value();
}

Value build_average(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const std::array keywords{KeywordArgument{"axis", call[1]}, KeywordArgument{"keepdims", call[3]}};
  // NumPy converts a Series to an array, and so does not skip NaN.
  Value array = call[0].with_labels(nullptr);
  if (!call[2].is_given()) return emit_named_call(emitter, "mean", {array}, keywords);
  Value weights = call[2].with_labels(nullptr);
  const auto get_full_shape = [&](const Value& masked) { return emitter.get_shape(get_full_value(masked)); };
  if (!is_masked(array) || !is_masked(weights) || get_mask(array) != get_mask(weights) ||
      get_full_shape(array) != get_full_shape(weights)) {
    array = call.get_unpredicated(0).with_labels(nullptr);
    weights = align_average_weights(call, array, call.get_unpredicated(2).with_labels(nullptr));
  }
  Promotion promotion(array.as_weak(false), weights.as_weak(false));
  if (!is_inexact(array.dtype) || array.is_literal() || weights.is_literal())
    promotion.add_operand(DType::float64, false);
  const Value dtype = Value::from_kind(Value::Kind::dtype, promotion.get_dtype());
  const Value products = emit_named_call(emitter, "multiply", {array, weights, dtype});
  const std::array sums{emit_named_call(emitter, "sum", {products}, keywords),
                        emit_named_call(emitter, "sum", {weights, call[1], dtype}, keywords)};
  return apply_under_mask(emitter, {sums[0], sums[1]}, [&](std::span<const Value> operands) {
    const Term total_weight = emitter.convert_operand(operands[1], dtype.dtype);
    const Term divisor =
        emitter.check(total_weight, equal(total_weight, 0), ir::CheckReason::zero_weight_sum);
    return (emitter.convert_operand(operands[0], dtype.dtype) / divisor).to_value(dtype.dtype);
  });
}

// `keepdims` is the last parameter.
constexpr std::string_view reduction_parameters = "a, axis=None, *, keepdims=False";
constexpr std::string_view truth_reduction_parameters = "a, axis=None, *, where=True, keepdims=False";
constexpr std::string_view extremum_parameters = "a, axis=None, *, initial=None, where=True, keepdims=False";
constexpr std::string_view sum_parameters =
    "a, axis=None, dtype=None, *, initial=None, where=True, keepdims=False";
constexpr std::string_view mean_parameters = "a, axis=None, dtype=None, *, where=True, keepdims=False";
constexpr std::string_view variance_parameters =
    "a, axis=None, dtype=None, *, ddof=0, where=True, keepdims=False";
constexpr unsigned reduction_traits = trait::numpy | trait::shape_dependent | trait::accepts_masked;
constexpr unsigned reduction_method_traits = reduction_traits | trait::method | trait::reduction;

constexpr std::array reduction_functions{
    Function{"sum", sum_parameters, reduction_method_traits, build_sum_or_product, Opcode::reduce_sum,
             "The sum. Bools and integers widen to 64 bits."},
    Function{"prod", sum_parameters, reduction_method_traits, build_sum_or_product, Opcode::reduce_prod,
             "The product."},
    Function{"mean",
             mean_parameters,
             reduction_method_traits,
             build_mean,
             {},
             "The mean. Bools and integers give float64."},
    Function{"var",
             variance_parameters,
             reduction_method_traits,
             build_variance,
             {},
             "The variance, in two passes."},
    Function{"std", variance_parameters, reduction_method_traits, build_variance, Opcode::sqrt,
             "The standard deviation."},
    Function{"max amax", extremum_parameters, reduction_method_traits, build_min_or_max, Opcode::reduce_max,
             "The maximum; NaN if any element is NaN."},
    Function{"min amin", extremum_parameters, reduction_method_traits, build_min_or_max, Opcode::reduce_min,
             "The minimum; NaN if any element is NaN."},
    Function{"ptp", reduction_parameters, reduction_traits, build_ptp, {}, "`max - min`."},
    Function{"argmax", reduction_parameters, reduction_method_traits, build_argmin_or_argmax,
             Opcode::reduce_argmax, "The index of the first maximum, or of the first NaN."},
    Function{"argmin", reduction_parameters, reduction_method_traits, build_argmin_or_argmax,
             Opcode::reduce_argmin, "The index of the first minimum, or of the first NaN."},
    Function{"any", truth_reduction_parameters, reduction_method_traits, build_any_or_all, Opcode::reduce_sum,
             "Whether any is nonzero."},
    Function{"all", truth_reduction_parameters, reduction_method_traits, build_any_or_all,
             Opcode::reduce_prod, "Whether all are nonzero."},
    Function{"count_nonzero",
             reduction_parameters,
             reduction_traits,
             build_count_nonzero,
             {},
             "The number of nonzero elements."},
    Function{"nansum", sum_parameters, reduction_traits, build_sum_or_product, Opcode::reduce_sum,
             "`sum`, ignoring NaNs."},
    Function{"nanprod", sum_parameters, reduction_traits, build_sum_or_product, Opcode::reduce_prod,
             "`prod`, ignoring NaNs."},
    Function{"nanmean", mean_parameters, reduction_traits, build_mean, {}, "`mean`, ignoring NaNs."},
    Function{"nanvar", variance_parameters, reduction_traits, build_variance, {}, "`var`, ignoring NaNs."},
    Function{"nanstd", variance_parameters, reduction_traits, build_variance, Opcode::sqrt,
             "`std`, ignoring NaNs."},
    Function{"nanmax", extremum_parameters, reduction_traits, build_min_or_max, Opcode::reduce_fmax,
             "`max`, ignoring NaNs."},
    Function{"nanmin", extremum_parameters, reduction_traits, build_min_or_max, Opcode::reduce_fmin,
             "`min`, ignoring NaNs."},
    Function{"average",
             "a, axis=None, weights=None, *, keepdims=False",
             reduction_traits,
             build_average,
             {},
             "`sum(a * weights) / sum(weights)`, or `mean` without weights."},
};

}  // namespace

Section get_reduction_section() { return {"Reductions", reduction_functions}; }

}  // namespace fw::frontend
