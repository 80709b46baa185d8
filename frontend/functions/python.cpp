#include "frontend/functions.hpp"
#include "frontend/operators.hpp"
#include "frontend/weak_arithmetic.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

Value build_builtin(const Invocation& call) {
  return apply_builtin(call.emitter, call.get_variant<Builtin>(), call.get_numeric(0));
}

Value build_python_abs(const Invocation& call) {
  return call[0].weak ? build_builtin(call) : emit_named_call(call.emitter, "absolute", {call[0]});
}

Value build_python_pow(const Invocation& call) {
  return apply_operator(call.emitter, Operator::power, call[0], call[1]);
}

Value build_python_divmod(const Invocation& call) {
  return call.emitter.pack_items({apply_operator(call.emitter, Operator::floor_divide, call[0], call[1]),
                                  apply_operator(call.emitter, Operator::remainder, call[0], call[1])});
}

Value build_python_round(const Invocation& call) {
  Emitter& emitter = call.emitter;
  // Like a Python number, a NumPy scalar rounds to a Python integer.
  if (!call[1].is_given() && (call[0].weak || (call[0].is_numeric() && emitter.get_rank(call[0]) == 0)))
    return build_builtin(call);
  if (call[0].weak && emitter.get_scalar_recorder().is_host_value(call[0]))
    return emitter.get_scalar_recorder().apply_operation(Builtin::round_to_digits, call[0],
                                                         Value::from_integer(call.get_integer(1, 0)));
  return emit_named_call(call.emitter, "round", {call[0], call[1]}).as_weak(call[0].weak);
}

Value build_math_log(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const auto emit_logarithm = [&](const Value& x) {
    if (emitter.get_scalar_recorder().is_host_value(x))
      return emitter.get_scalar_recorder().apply_operation(Opcode::log, x, x);
    return check_math_result(emitter, apply(Opcode::log, emitter.convert_value(x, DType::float64)).to_value(),
                             {&x, 1})
        .as_weak();
  };
  const Value result = emit_logarithm(call[0]);
  return call[1].is_given() ? apply_operator(emitter, Operator::divide, result, emit_logarithm(call[1]))
                            : result;
}

Value build_math_gcd_or_lcm(const Invocation& call) {
  Emitter& emitter = call.emitter;
  if (is_float(call[0].dtype) || is_float(call[1].dtype)) call.reject_dtype(DType::float64);
  const Value a = apply_builtin(emitter, Builtin::to_integer, call[0]);
  const Value b = apply_builtin(emitter, Builtin::to_integer, call[1]);
  const Value divisor = emit_named_call(call.emitter, "gcd", {a, b}).as_weak();
  if (call.name == "gcd") return apply_builtin(emitter, Builtin::absolute, divisor);
  const Value nonzero_divisor =
      emit_extremum(emitter, Opcode::max, divisor, Value::from_integer(1)).as_weak();
  const Value quotient = apply_operator(emitter, Operator::floor_divide, a, nonzero_divisor);
  return apply_builtin(emitter, Builtin::absolute, apply_operator(emitter, Operator::multiply, quotient, b));
}

Value build_math_ldexp(const Invocation& call) {
  const Value x = apply_builtin(call.emitter, Builtin::to_float, call[0]);
  const Value result = emit_named_call(call.emitter, "ldexp", {x, call[1]});
  return check_math_result(call.emitter, result, std::array{call[1], x}).as_weak();
}

constexpr std::array python_functions{
    Function{"float", "x", trait::builtin, build_builtin, Builtin::to_float,
             "A weak float64, for each element."},
    Function{"int", "x", trait::builtin, build_builtin, Builtin::to_integer,
             "A weak int64, rounded toward zero."},
    Function{"abs", "x", trait::builtin, build_python_abs, Builtin::absolute,
             "`np.abs`, but a weak number stays weak."},
    Function{"round", "a, decimals=None", trait::builtin, build_python_round, Builtin::round,
             "`np.round`, but a weak number stays weak, and with no `decimals` is an integer."},
    Function{"pow", "base, exp", trait::builtin, build_python_pow, {}, "`base ** exp`."},
    Function{"divmod",
             "a, b",
             trait::builtin | trait::returns_pair,
             build_python_divmod,
             {},
             "The pair `a // b, a % b`."},
    Function{"floor", "x", trait::math, build_builtin, Builtin::floor, "Rounds down to a weak integer."},
    Function{"ceil", "x", trait::math, build_builtin, Builtin::ceil, "Rounds up to a weak integer."},
    Function{"trunc", "x", trait::math, build_builtin, Builtin::to_integer,
             "Rounds toward zero to a weak integer."},
    Function{"log", "x, base=None", trait::math, build_math_log, {}, "`log(x)`, or `log(x) / log(base)`."},
    Function{"gcd lcm", "a, b", trait::math, build_math_gcd_or_lcm, {}, "As NumPy's, in weak integers."},
    Function{"ldexp", "x, i", trait::math, build_math_ldexp, {}, "As NumPy's, in a weak float64."},
};

}  // namespace

Section get_python_section() { return {"Python built-ins and math", python_functions}; }

}  // namespace fw::frontend
