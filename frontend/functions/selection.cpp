#include "frontend/arrays.hpp"
#include "frontend/functions.hpp"
#include "frontend/masked.hpp"
#include "frontend/operators.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

Value build_extremum(const Invocation& call) {
  const Value first = call.get_numeric(0);
  return emit_extremum(call.emitter, call.get_variant<Opcode>(), first, call.get_numeric(1));
}

/// `select` casts its default unsafely, so a Python integer wraps.
Term convert_default(Emitter& emitter, const Value& value, DType dtype) {
  return value.is_weak_integer() && is_integer(dtype) ? emitter.to_term(value).cast_to(dtype)
                                                      : emitter.convert_value(value, dtype);
}

Value emit_where_selection(Emitter& emitter, std::span<const Value> operands) {
  const Term condition = emitter.to_term(emit_truth_test(emitter, to_numeric(emitter, operands[0])));
  const Value a = to_numeric(emitter, operands[1]);
  const Value b = to_numeric(emitter, operands[2]);
  const DType dtype = Promotion(a, b).get_dtype();
  const Term true_value = emitter.convert_value(a, dtype);
  return where(condition, true_value, emitter.convert_value(b, dtype)).to_value();
}

Value build_where(const Invocation& call) {
  if (call.is_omitted(1) != call.is_omitted(2))
    call.emitter.throw_error(Error::Kind::value, {"`where` takes both `x` and `y`, or neither"});
  if (call.is_omitted(1)) return emit_named_call(call.emitter, "nonzero", {call[0]});
  return apply_under_mask(call.emitter, {call[0], call[1], call[2]}, [&](std::span<const Value> operands) {
    return emit_where_selection(call.emitter, operands);
  });
}

/// `operands` are the conditions, their choices, and the default.
Value emit_first_choice(Emitter& emitter, std::span<const Value> operands) {
  const std::span<const Value> conditions = operands.first(operands.size() / 2);
  std::vector<Value> choices;
  for (const Value& choice : operands.subspan(conditions.size()))
    choices.push_back(to_numeric(emitter, choice));
  const DType dtype = Promotion(choices).get_dtype();
  Term result = convert_default(emitter, choices.back(), dtype);
  for (std::size_t index = conditions.size(); index-- > 0;) {
    const Term condition = emitter.to_term(to_numeric(emitter, conditions[index]));
    if (condition.get_dtype() != DType::boolean)
      emitter.throw_error(Error::Kind::type, {"the conditions of `select` must be bools"});
    result = where(condition, emitter.convert_value(choices[index], dtype), result);
  }
  return result.to_value();
}

Value build_select(const Invocation& call) {
  if (call[0].items.empty() || call[0].items.size() != call[1].items.size()) {
    call.emitter.throw_error(
        Error::Kind::value, {"`select` takes a list of conditions and a list of choices of the same length"});
  }
  std::vector<Value> operands(call[0].items.begin(), call[0].items.end());
  operands.append_range(call[1].items);
  operands.push_back(call[2].is_given() ? call[2] : Value::from_integer(0));
  return apply_under_mask(call.emitter, std::move(operands), [&](std::span<const Value> aligned) {
    return emit_first_choice(call.emitter, aligned);
  });
}

/// A weak lower bound below the range of an integer `dtype`, or an upper bound above it, clips nothing.
Value clamp_bound_to_dtype(Emitter& emitter, const Value& bound, DType dtype, Opcode code) {
  if (!bound.is_weak_integer() || !is_integer(dtype)) return bound;
  const bool is_lower_bound = code == Opcode::max;
  if (bound.is_literal()) {
    return Value::from_integer(is_lower_bound ? std::max(bound.number.integer, get_min_value(dtype))
                                              : std::min(bound.number.integer, get_max_value(dtype)));
  }
  const Integer dtype_limit = is_lower_bound ? std::max(get_min_value(dtype), get_min_value(bound.dtype))
                                             : std::min(get_max_value(dtype), get_max_value(bound.dtype));
  return emit_extremum(emitter, code, bound, Value::from_integer(dtype_limit)).as_weak();
}

Value build_clip(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Value x = emitter.to_term(call.get_numeric(0)).to_value();
  std::vector<std::pair<Opcode, Value>> bounds;
  Promotion promotion(x, x);
  for (std::size_t index = 1; index < call.arguments.size(); ++index) {
    if (!call[index].is_given()) continue;
    const Opcode code = index % 2 == 1 ? Opcode::max : Opcode::min;
    const Value bound = clamp_bound_to_dtype(emitter, call.get_numeric(index), x.dtype, code);
    promotion.add_operand(bound.dtype, bound.weak);
    bounds.emplace(code == Opcode::max ? bounds.begin() : bounds.end(), code, bound);
  }
  Value result = emitter.convert_value(x, promotion.get_dtype()).to_value();
  for (const auto& [code, bound] : bounds) result = emit_extremum(emitter, code, result, bound);
  return result;
}

constexpr std::array selection_functions{
    Function{"where",
             "condition, x=None, y=None",
             trait::numpy | trait::drops_labels | trait::returns_ndarray | trait::accepts_masked,
             build_where,
             {},
             "`x` where the condition holds, else `y`. Both are computed. With one argument, `nonzero`."},
    Function{"select",
             "condlist, choicelist, default=0",
             trait::numpy | trait::drops_labels | trait::returns_ndarray | trait::accepts_masked,
             build_select,
             {},
             "The choice of the first condition that holds."},
    Function{"maximum", two_operands, ufunc, build_extremum, Opcode::max,
             "The maximum; NaN if either is NaN."},
    Function{"minimum", two_operands, ufunc, build_extremum, Opcode::min,
             "The minimum; NaN if either is NaN."},
    Function{"fmax", two_operands, ufunc, build_extremum, Opcode::fmax,
             "The maximum; NaN only if both are NaN."},
    Function{"fmin", two_operands, ufunc, build_extremum, Opcode::fmin,
             "The minimum; NaN only if both are NaN."},
    Function{"clip",
             "a, a_min=None, a_max=None, *, min=None, max=None",
             trait::numpy | trait::method,
             build_clip,
             {},
             "`minimum(maximum(a, a_min), a_max)`."},
};

}  // namespace

Section get_selection_section() { return {"Selection", selection_functions}; }

}  // namespace fw::frontend
