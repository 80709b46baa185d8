// Which functions of the table accept complex arguments. One that is not listed here refuses them, so a new
// function cannot treat them as real by accident.
#include <algorithm>
#include <array>
#include <limits>
#include <ranges>
#include <unordered_map>

#include "frontend/arrays.hpp"
#include "frontend/complex_numbers.hpp"
#include "frontend/functions/complex.hpp"
#include "frontend/masked.hpp"
#include "frontend/operators.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

bool has_complex_item(const Value& value) {
  return is_complex(value.dtype) || std::ranges::any_of(value.items, has_complex_item);
}

Term get_complex_operand(const Invocation& call) {
  const Term z = call.emitter.to_term(call.get_numeric(0));
  if (!is_complex(z.get_dtype())) call.reject_dtype(DType::complex128);
  return z;
}

/// Calls the function's own callback, with `value` in place of argument `index`.
Value build_with_argument(const Invocation& call, std::size_t index, const Value& value) {
  std::vector<Value> arguments(std::from_range, call.arguments);
  arguments[index] = value;
  Invocation replaced = call;
  replaced.arguments = arguments;
  return call.call->function->build(replaced);
}

Term is_infinite_component(Term x) { return equal(magnitude(x), std::numeric_limits<double>::infinity()); }

Value build_complex_absolute(const Invocation& call) {
  return emit_complex_magnitude(get_complex_operand(call))
      .to_value()
      .as_weak(call.prefix == Prefix::none && call.name == "abs" && call[0].weak);
}

Value build_complex_sign(const Invocation& call) {
  const Term z = get_complex_operand(call);
  const Term x = emit_real_part(z);
  const Term y = emit_imaginary_part(z);
  const Term length = emit_complex_magnitude(z);
  const Term is_axis = is_infinite_component(x) | is_infinite_component(y);
  const auto normalize = [&](Term component, Term other) {
    const Term on_axis =
        where(is_infinite_component(component), apply(Opcode::copysign, x.make_constant(1), component), 0);
    const Term finite = where(equal(length, 0), 0, component / length);
    return where(is_infinite_component(component) & is_infinite_component(other),
                 std::numeric_limits<double>::quiet_NaN(), where(is_axis, on_axis, finite));
  };
  return make_complex(normalize(x, y), normalize(y, x)).to_value();
}

Value build_complex_square(const Invocation& call) {
  const Term z = get_complex_operand(call);
  return (z * z).to_value();
}

Value build_complex_reciprocal(const Invocation& call) {
  return emit_complex_reciprocal(get_complex_operand(call)).to_value();
}

Value build_complex_conjugate(const Invocation& call) {
  return emit_conjugate(get_complex_operand(call)).to_value();
}

Value build_complex_power(const Invocation& call) {
  const Value base = call.get_numeric(0);
  return (call.prefix == Prefix::none ? apply_operator : apply_ufunc)(call.emitter, Operator::power, base,
                                                                      call.get_numeric(1));
}

Value build_complex_float_power(const Invocation& call) {
  const Value base = call.emitter.convert_value(call.get_numeric(0), DType::complex128).to_value();
  return apply_ufunc(call.emitter, Operator::power, base, call.get_numeric(1));
}

/// Applies the function to each component, and returns the two results.
std::array<Term, 2> build_for_components(const Invocation& call) {
  const Term z = get_complex_operand(call);
  const auto build_for = [&](Term part) {
    return call.emitter.to_term(build_with_argument(call, 0, part.to_value()));
  };
  return {build_for(emit_real_part(z)), build_for(emit_imaginary_part(z))};
}

Value build_componentwise(const Invocation& call) {
  const auto [real, imag] = build_for_components(call);
  return make_complex(real, imag).to_value();
}

Value build_complex_round(const Invocation& call) {
  if (call.prefix == Prefix::none && call[0].weak) call.reject_dtype(call[0].dtype);
  return build_componentwise(call);
}

Value build_complex_class_test(const Invocation& call) {
  const auto [real, imag] = build_for_components(call);
  return (call.name == "isfinite" ? real & imag : real | imag).to_value();
}

Value build_complex_isclose(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const auto get_tolerance = [&](std::size_t index, double default_value) {
    if (has_complex_item(call[index])) call.reject_dtype(DType::complex128);
    return call[index].is_given() ? call.get_numeric(index) : Value::from_real(default_value);
  };
  const auto apply_function = [&](std::string_view name, const Value& x) {
    return emit_named_call(emitter, name, {x});
  };
  const auto combine = [&](Operator op, const Value& x, const Value& y) {
    return apply_operator(emitter, op, x, y);
  };
  const Value a = call.get_numeric(0);
  Value b = call.get_numeric(1);
  if (!is_inexact(b.dtype)) b = emitter.convert_value(b, DType::float64).to_value().as_weak(b.weak);
  const Value relative =
      combine(Operator::multiply, get_tolerance(2, 1e-5), apply_function("absolute", b).as_weak(b.weak));
  const Value is_within =
      combine(Operator::less_equal, apply_function("absolute", combine(Operator::subtract, a, b)),
              combine(Operator::add, get_tolerance(3, 1e-8), relative));
  const Value is_close = emit_or(emitter, emit_and(emitter, is_within, apply_function("isfinite", b)),
                                 combine(Operator::equal, a, b));
  if (!call.get_flag(4)) return is_close;
  return emit_or(emitter, is_close,
                 emit_and(emitter, apply_function("isnan", a), apply_function("isnan", b)));
}

/// The first element that has a NaN, or else that equals the extremum.
Value build_complex_arg_extremum(const Invocation& call) {
  Emitter& emitter = call.emitter;
  if (call[0].labels != nullptr) call.reject_dtype(call[0].dtype);
  const Value z = call.get_unpredicated(0);
  const Value extremum = emit_named_call(emitter, call.name.substr(3), {z, call[1]},
                                         std::array{KeywordArgument{"keepdims", Value::from_bool(true)}});
  const Term values = emitter.to_term(z);
  const Term is_extremum = equal(values, emitter.to_term(extremum)) | is_nan(values);
  return emit_named_call(emitter, "argmax", {is_extremum.to_value(), call[1], call[2]});
}

Value build_complex_norm(const Invocation& call) {
  if (has_complex_item(call[1])) call.reject_dtype(DType::complex128);
  return build_with_argument(call, 0, emit_complex_magnitude(get_complex_operand(call)).to_value());
}

template <std::size_t index>
Value build_with_conjugate(const Invocation& call) {
  const Value operand = call.get_unpredicated(index);
  return build_with_argument(
      call, index, emit_conjugate(call.emitter.to_term(operand)).to_value().with_labels(operand.labels));
}

struct ComplexOverload {
  std::string_view names;           ///< The first name of each table row, separated by spaces.
  FunctionBuilder build = nullptr;  ///< Null if the row's own callback is correct for complex dtypes.
};

constexpr std::array complex_overloads{
    ComplexOverload{"complex real imag conj angle iscomplex isreal iscomplexobj"},
    ComplexOverload{
        "add subtract multiply divide power negative positive equal not_equal less less_equal greater "
        "greater_equal logical_and logical_or logical_xor logical_not"},
    ComplexOverload{
        "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh "
        "arcsinh arccosh arctanh rint"},
    ComplexOverload{"where select maximum minimum fmax fmin"},
    ComplexOverload{
        "sum prod mean var std max min ptp any all count_nonzero nansum nanprod nanmean nanvar nanstd "
        "nanmax nanmin average add.reduce maximum.reduce logical_and.reduce add.outer"},
    ComplexOverload{
        "T transpose mT matrix_transpose swapaxes moveaxis expand_dims squeeze reshape ravel flatten "
        "flip flipud fliplr rot90 shape ndim size len"},
    ComplexOverload{
        "atleast_1d atleast_2d atleast_3d stack concatenate append hstack vstack dstack column_stack "
        "split array_split hsplit vsplit dsplit unstack roll pad tile repeat"},
    ComplexOverload{"meshgrid broadcast_arrays eye identity tri tril triu diagonal diag trace "
                    "lib.stride_tricks.sliding_window_view convolve diff gradient trapezoid outer cross"},
    ComplexOverload{"take take_along_axis choose polyval"},
    ComplexOverload{"cumsum cumprod nancumsum nancumprod cumulative_sum cumulative_prod add.accumulate "
                    "multiply.accumulate subtract.accumulate divide.accumulate maximum.accumulate "
                    "minimum.accumulate logical_and.accumulate logical_or.accumulate logical_xor.accumulate"},
    ComplexOverload{"add.at subtract.at matmul matvec dot inner tensordot einsum"},
    ComplexOverload{
        "nonzero flatnonzero argwhere compress extract copyto putmask place fill put fill_diagonal"},
    ComplexOverload{"bool astype asarray array copy tolist zeros ones full zeros_like ones_like full_like "
                    "broadcast_to dtype"},
    ComplexOverload{"absolute abs", build_complex_absolute},
    ComplexOverload{"sign", build_complex_sign},
    ComplexOverload{"square", build_complex_square},
    ComplexOverload{"reciprocal", build_complex_reciprocal},
    ComplexOverload{"conjugate", build_complex_conjugate},
    ComplexOverload{"pow", build_complex_power},
    ComplexOverload{"float_power", build_complex_float_power},
    ComplexOverload{"round", build_complex_round},
    ComplexOverload{"nan_to_num", build_componentwise},
    ComplexOverload{"isnan isinf isfinite", build_complex_class_test},
    ComplexOverload{"isclose", build_complex_isclose},
    ComplexOverload{"argmax argmin", build_complex_arg_extremum},
    ComplexOverload{"linalg.norm", build_complex_norm},
    ComplexOverload{"vdot vecdot vecmat", build_with_conjugate<0>},
    ComplexOverload{"correlate", build_with_conjugate<1>},
};

const ComplexOverload* find_complex_overload(const Function& function) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const ComplexOverload*> table;
    for (const ComplexOverload& overload : complex_overloads) {
      for (const auto name : std::views::split(overload.names, ' '))
        table.emplace(std::string_view(name), &overload);
    }
    return table;
  }();
  const auto found = by_name.find(function.names.substr(0, function.names.find(' ')));
  return found != by_name.end() ? found->second : nullptr;
}

}  // namespace

FunctionBuilder select_complex_overload(Emitter& emitter, const Call& call,
                                        std::span<const Value> arguments) {
  if (std::ranges::none_of(arguments, has_complex_item)) return call.function->build;
  const bool is_real_module = call.prefix == Prefix::math || call.prefix == Prefix::special;
  const ComplexOverload* overload = is_real_module ? nullptr : find_complex_overload(*call.function);
  if (overload == nullptr) {
    emitter.throw_error(Error::Kind::type, {"`", call.name,
                                            "` does not support complex numbers; apply it to `.real`, "
                                            "`.imag` or `abs` of its argument"});
  }
  return overload->build != nullptr ? overload->build : call.function->build;
}

}  // namespace fw::frontend
