#include <array>
#include <limits>
#include <optional>

#include "frontend/arrays.hpp"
#include "frontend/complex_numbers.hpp"
#include "frontend/functions.hpp"
#include "frontend/functions/combiners.hpp"
#include "frontend/functions/index_maps.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

/// Returns the value `e` for which `code(e, x)` has the bits of `x`, if there is one.
std::optional<Term> find_left_identity(Emitter& emitter, Opcode code, DType dtype) {
  const auto select = [&](double real, Integer integer) {
    return is_float(dtype) ? emitter.convert_value(Value::from_real(real), dtype)
                           : emitter.constant(dtype, integer);
  };
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (is_complex(dtype)) {
    const Term zero = emitter.convert_value(Value::from_real(-0.0), get_component_dtype(dtype));
    return code == Opcode::add ? std::optional(make_complex(zero, zero)) : std::nullopt;
  }
  switch (code) {
    case Opcode::add:
    case Opcode::bit_or:
    case Opcode::bit_xor: return select(-0.0, 0);
    case Opcode::mul: return select(1, 1);
    case Opcode::bit_and: return emitter.constant(dtype, -1);
    case Opcode::max: return select(-infinity, is_float(dtype) ? 0 : get_min_value(dtype));
    case Opcode::min: return select(infinity, is_float(dtype) ? 0 : get_max_value(dtype));
    case Opcode::fmax:
    case Opcode::fmin: return select(std::numeric_limits<double>::quiet_NaN(), 0);
    default: return std::nullopt;
  }
}

/// Returns whether the index along `axis` is 0, in a shape that broadcasts to `shape`.
Term emit_is_first_along(Emitter& emitter, const ir::Shape& shape, std::int64_t axis) {
  return equal(orient_vector(emit_index_sequence(emitter, shape[axis]), axis, shape.size()), 0);
}

/// Emits `y[0] = values[0]` and `y[i] = code(y[i - 1], values[i])` along `axis`.
Term emit_accumulation(Opcode code, Term values, std::int64_t axis) {
  Emitter& emitter = *values.emitter;
  const ir::Type type{values.get_dtype(), get_term_shape(values)};
  if (type.shape.product() == 0 || type.shape[axis] == 1) return values;
  Term operand = values.widen_float16();
  if (code == Opcode::sub) {
    const Term negated = apply(Opcode::neg, operand);
    operand = where(emit_is_first_along(emitter, type.shape, axis), operand, negated);
    code = Opcode::add;
  }
  const std::optional<Term> identity = find_left_identity(emitter, code, type.dtype);
  const Term initial = identity ? *identity : emitter.constant(type.dtype, 0);

  ir::Builder& builder = emitter.get_builder();
  const Term previous{&emitter, builder.open({&type, 1}).front()};
  Term next = apply(code, previous.widen_float16(), operand);
  if (!identity) next = where(emit_is_first_along(emitter, type.shape, axis), operand, next);
  const ir::RegionId body = builder.close({next.cast_to(type.dtype).id});
  return {&emitter, builder.scan({initial.id}, body, axis).front()};
}

DType get_default_accumulation_dtype(const Invocation& call, DType operand_dtype) {
  if (call.name.starts_with("logical_")) return DType::boolean;
  if (is_inexact(operand_dtype)) return operand_dtype;
  Promotion promotion;
  promotion.add_operand(operand_dtype, false);
  switch (call.get_variant<Opcode>()) {
    case Opcode::add:
    case Opcode::mul: return integer_dtype(8, !is_unsigned(operand_dtype));
    case Opcode::div: return DType::float64;
    case Opcode::logaddexp:
    case Opcode::logaddexp2: return promotion.get_float_dtype();
    default: return operand_dtype;
  }
}

/// By the table's convention, the first three parameters are the array, `axis` and `dtype`.
Term get_scan_operand(const Invocation& call) {
  if (call[0].labels != nullptr) {
    call.emitter.throw_error(Error::Kind::unsupported,
                             {"`", call.name,
                              "` of a Series or a DataArray is not supported, since these keep their "
                              "labels and may skip NaN; pass `np.asarray(x)`"});
  }
  return call.emitter.to_term(call.get_unpredicated(0));
}

Term accumulate_along(const Invocation& call, Term values, std::int64_t axis) {
  const DType dtype =
      call.get_dtype_argument(2).value_or(get_default_accumulation_dtype(call, values.get_dtype()));
  return emit_accumulation(select_combining_opcode(call, dtype), values.cast_to(dtype), axis);
}

double get_empty_accumulation(const Invocation& call) {
  return call.get_variant<Opcode>() == Opcode::add ? 0 : 1;
}

Value build_cumsum_or_cumprod(const Invocation& call) {
  Term values = get_scan_operand(call);
  if (!call[1].is_given() || get_term_shape(values).empty()) values = flatten_array(values);
  if (call.name.starts_with("nan") && is_inexact(values.get_dtype()))
    values = where(is_nan(values.widen_float16()), get_empty_accumulation(call), values);
  const std::int64_t axis =
      normalize_axis(call.emitter, call.get_integer(1, 0), get_term_shape(values).size());
  return accumulate_along(call, values, axis).to_value();
}

/// Returns the argument `axis`, which may be `None` only for a vector.
std::int64_t get_single_scan_axis(const Invocation& call, Term values, bool has_default_axis) {
  const std::size_t rank = get_term_shape(values).size();
  const std::span<const Value> axes = get_items(call[1]);
  if (axes.size() != 1 || (!call[1].is_given() && !has_default_axis && rank > 1))
    call.emitter.throw_error(Error::Kind::value, {"`", call.name, "` needs exactly one `axis`"});
  return call[1].is_given() ? normalize_axes(call.emitter, call[1], rank)[0] : 0;
}

Value build_cumulative_function(const Invocation& call) {
  Emitter& emitter = call.emitter;
  Term values = get_scan_operand(call);
  if (get_term_shape(values).empty()) values = flatten_array(values);
  const std::int64_t axis = get_single_scan_axis(call, values, false);
  const Term result = accumulate_along(call, values, axis);
  if (!call.get_flag(3)) return result.to_value();
  const Term initial = emitter.broadcast(result.make_constant(get_empty_accumulation(call)),
                                         ir::reduce_shape(get_term_shape(result), {&axis, 1}));
  return concatenate_terms(std::array{initial, result}, axis).to_value();
}

Value build_ufunc_accumulate(const Invocation& call) {
  const Term values = get_scan_operand(call);
  if (get_term_shape(values).empty())
    call.emitter.throw_error(Error::Kind::type, {"`", call.name, "` needs an array with at least one axis"});
  return accumulate_along(call, values, get_single_scan_axis(call, values, call.is_omitted(1))).to_value();
}

constexpr unsigned scan_traits = trait::numpy | trait::shape_dependent;
constexpr std::string_view cumsum_parameters = "a, axis=None, dtype=None";
constexpr std::string_view cumulative_parameters = "x, *, axis=None, dtype=None, include_initial=False";

constexpr Function make_accumulate_row(std::string_view name, Opcode code, std::string_view summary) {
  return {name, "array, axis=0, dtype=None", scan_traits, build_ufunc_accumulate, code, summary};
}

constexpr std::array scan_functions{
    Function{"cumsum", cumsum_parameters, scan_traits | trait::method, build_cumsum_or_cumprod, Opcode::add,
             "The running sum, in NumPy's order of addition. Bools and integers widen to 64 bits."},
    Function{"cumprod", cumsum_parameters, scan_traits | trait::method, build_cumsum_or_cumprod, Opcode::mul,
             "The running product."},
    Function{"nancumsum", cumsum_parameters, scan_traits, build_cumsum_or_cumprod, Opcode::add,
             "`cumsum`, with 0 for NaN."},
    Function{"nancumprod", cumsum_parameters, scan_traits, build_cumsum_or_cumprod, Opcode::mul,
             "`cumprod`, with 1 for NaN."},
    Function{"cumulative_sum", cumulative_parameters, scan_traits, build_cumulative_function, Opcode::add,
             "`cumsum` along one axis, optionally from an initial 0."},
    Function{"cumulative_prod", cumulative_parameters, scan_traits, build_cumulative_function, Opcode::mul,
             "`cumprod` along one axis, optionally from an initial 1."},
    make_accumulate_row("add.accumulate", Opcode::add, "`cumsum` along one axis."),
    make_accumulate_row("multiply.accumulate", Opcode::mul, "`cumprod` along one axis."),
    make_accumulate_row("subtract.accumulate", Opcode::sub, "The running difference."),
    make_accumulate_row("divide.accumulate", Opcode::div, "The running quotient."),
    make_accumulate_row("maximum.accumulate", Opcode::max, "The running maximum; NaN from the first NaN."),
    make_accumulate_row("minimum.accumulate", Opcode::min, "The running minimum; NaN from the first NaN."),
    make_accumulate_row("fmax.accumulate", Opcode::fmax, "The running maximum, ignoring NaNs."),
    make_accumulate_row("fmin.accumulate", Opcode::fmin, "The running minimum, ignoring NaNs."),
    make_accumulate_row("logical_and.accumulate", Opcode::bit_and,
                        "Whether all elements so far are nonzero."),
    make_accumulate_row("logical_or.accumulate", Opcode::bit_or, "Whether any element so far is nonzero."),
    make_accumulate_row("logical_xor.accumulate", Opcode::bit_xor,
                        "The running parity of the nonzero elements."),
    make_accumulate_row("bitwise_and.accumulate", Opcode::bit_and, "The running `&`."),
    make_accumulate_row("bitwise_or.accumulate", Opcode::bit_or, "The running `|`."),
    make_accumulate_row("bitwise_xor.accumulate", Opcode::bit_xor, "The running `^`."),
    make_accumulate_row("logaddexp.accumulate", Opcode::logaddexp,
                        "`log(cumsum(exp(array)))`, without overflow."),
    make_accumulate_row("logaddexp2.accumulate", Opcode::logaddexp2,
                        "`log2(cumsum(2**array))`, without overflow."),
};

}  // namespace

Section get_scan_section() { return {"Scans", scan_functions}; }

}  // namespace fw::frontend
