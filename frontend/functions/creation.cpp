#include <cmath>

#include "frontend/arrays.hpp"
#include "frontend/builtin_names.hpp"
#include "frontend/functions.hpp"
#include "frontend/functions/float_format.hpp"
#include "frontend/functions/index_maps.hpp"
#include "frontend/operators.hpp"
#include "frontend/weak_arithmetic.hpp"

namespace fw::frontend {
namespace {

/// NumPy returns the first argument itself if it already has the dtype.
Value alias_if_unchanged(const Invocation& call, Value result) {
  if (result.dtype == call[0].dtype) result.storage = call[0].storage;
  return result;
}

Value build_cast(const Invocation& call) {
  return alias_if_unchanged(
      call,
      call.emitter.convert_value(call.get_numeric(0), find_dtype_by_name(call.name).value_or(DType::float64))
          .to_value());
}

DType require_dtype_argument(const Invocation& call, std::size_t index) {
  if (const auto dtype = call.get_dtype_argument(index)) return *dtype;
  call.emitter.throw_error(Error::Kind::type,
                           {"`", call.name, "` needs a dtype such as `np.float32`, not None"});
}

Value build_astype(const Invocation& call) {
  const Value result = call.emitter.to_term(call.get_numeric(0)).to_value(require_dtype_argument(call, 1));
  return call[2].is_given() && !emit_truth_test(call.emitter, call[2]).is_true()
             ? alias_if_unchanged(call, result)
             : result;
}

/// Unlike a stack of arrays, a list of numbers is converted item by item, so an item that is out of range for
/// `dtype` is an error.
Value convert_items(Emitter& emitter, const Value& value, DType dtype) {
  if (!value.is(Value::Kind::tuple))
    return emitter.convert_value(to_numeric(emitter, value), dtype).to_value();
  std::vector<Value> items;
  for (const Value& item : value.items) items.push_back(convert_items(emitter, item, dtype));
  return stack_arrays(emitter, items, 0);
}

Value build_copy(const Invocation& call) {
  const auto dtype = call.arguments.size() > 1 ? call.get_dtype_argument(1) : std::nullopt;
  return dtype ? convert_items(call.emitter, call[0], *dtype)
               : call.emitter.to_term(call.get_numeric(0)).to_value();
}

Value build_asarray(const Invocation& call) { return alias_if_unchanged(call, build_copy(call)); }

Value build_tolist(const Invocation& call) {
  const Value x = call.get_unpredicated(0);
  if (call.emitter.get_rank(x) == 0) return to_python_number(call.emitter, x);
  return {.id = x.id, .kind = Value::Kind::sequence, .dtype = x.dtype, .is_list = true};
}

Value build_view(const Invocation& call) {
  const Term x = call.emitter.to_term(call.get_numeric(0));
  const DType dtype = require_dtype_argument(call, 1);
  if (size_of(dtype) != size_of(x.get_dtype())) {
    call.emitter.throw_error(Error::Kind::value,
                             {"`view` needs dtypes of equal size, but ", name_of(x.get_dtype()), " and ",
                              name_of(dtype), " differ; to convert, use `astype`"});
  }
  return (dtype == DType::boolean || x.get_dtype() == DType::boolean ? x.cast_to(dtype) : x.bitcast_to(dtype))
      .to_value();
}

Value emit_filled_array(Emitter& emitter, const ir::Shape& shape, const Value& value, DType dtype) {
  if (!ir::broadcasts_to(emitter.get_shape(value), shape)) {
    emitter.throw_error(Error::Kind::value, {"the shape ", ir::to_string(emitter.get_shape(value)),
                                             " does not broadcast to ", ir::to_string(shape)});
  }
  return emitter.broadcast(emitter.convert_value(value, dtype), shape).to_value();
}

enum class FillKind : std::uint8_t { zero, one, given };

Value get_fill_value(const Invocation& call) {
  return call.get_variant<FillKind>() == FillKind::given
             ? call.get_numeric(1)
             : Value::from_real(call.get_variant<FillKind>() == FillKind::one ? 1 : 0);
}

Value build_full(const Invocation& call) {
  const Value value = get_fill_value(call);
  return emit_filled_array(call.emitter, require_shape(call.emitter, call[0]), value,
                           call.get_dtype_argument(call.arguments.size() - 1).value_or(value.dtype));
}

Value build_full_like(const Invocation& call) {
  const Value prototype = call.get_numeric(0);
  const ir::Shape shape = call.emitter.get_shape(prototype);
  return emit_filled_array(call.emitter, shape, get_fill_value(call),
                           call.get_dtype_argument(call.arguments.size() - 1).value_or(prototype.dtype));
}

Value build_broadcast_to(const Invocation& call) {
  const Value x = call.get_numeric(0);
  return emit_filled_array(call.emitter, require_shape(call.emitter, call[1]), x, x.dtype);
}

Value build_arange(const Invocation& call) {
  Emitter& emitter = call.emitter;
  std::array<Number, 3> range{Number::from_integer(0), {}, Number::from_integer(1)};
  for (std::size_t index = 0; index < range.size(); ++index) {
    if (index > 0 && !call[index].is_given()) continue;
    const auto number = pin_or_probe_value(emitter, call[index]);
    if (!number)
      emitter.throw_error(
          Error::Kind::type,
          {"`arange` takes constants: literals, numbers that are passed as arguments, or `x.shape[k]`"});
    range[index == 0 && !call[1].is_given() ? 1 : index] = *number;
  }
  const Value start = Value::from_number(range[0]);
  const Value step = Value::from_number(range[2]);
  if (step.is_false()) emitter.throw_error(Error::Kind::value, {"the step of `arange` cannot be zero"});
  const Value span = apply_operator(emitter, Operator::subtract, Value::from_number(range[1]), start);
  const double length = std::ceil(span.number.real / step.number.real);
  if (!(length < 0x1p62))
    emitter.throw_error(Error::Kind::value, {"the length of this `arange` is NaN or too large for an array"});
  const auto count = static_cast<std::int64_t>(std::max(length, 0.0));
  const DType dtype = call.get_dtype_argument(3).value_or(
      span.number.is_real() || step.number.is_real() ? DType::float64 : DType::int64);
  if (dtype == DType::boolean) call.reject_dtype(dtype);

  // NumPy converts the first two elements, and takes their difference as the step.
  const Term first = emitter.convert_operand(start, dtype);
  const Term second =
      count > 1 ? emitter.convert_operand(apply_operator(emitter, Operator::add, start, step), dtype) : first;
  if (is_float(dtype)) {
    const auto get_number = [&](Term term) {
      return emitter.get_constant_number(term.to_value()).value_or(Number());
    };
    const DType compute_dtype = first.get_dtype();
    const Term offset = emitter.runtime_constant(compute_dtype, get_number(first));
    const Term increment = emitter.runtime_constant(
        compute_dtype, Number::from_real(get_number(second).real - get_number(first).real));
    return (offset + emit_index_sequence(emitter, count).cast_to(compute_dtype) * increment).to_value(dtype);
  }
  const Integer origin = emitter.get_constant_number(first.to_value()).value_or(Number()).integer;
  const Integer next = emitter.get_constant_number(second.to_value()).value_or(Number()).integer;
  return emit_index_sequence(emitter, count, static_cast<std::int64_t>(origin),
                             static_cast<std::int64_t>(next - origin))
      .to_value(dtype);
}

Value build_dtype(const Invocation& call) {
  return Value::from_kind(Value::Kind::dtype, call.get_numeric(0).dtype);
}

Value build_type_info(const Invocation& call) {
  const DType dtype = call[0].is_numeric() ? call[0].dtype : require_dtype_argument(call, 0);
  if (call.name == "finfo" ? !is_float(dtype) : !is_integer(dtype)) call.reject_dtype(dtype);
  return Value::from_kind(Value::Kind::limits, dtype);
}

Value build_limit_attribute(const Invocation& call) {
  const DType dtype = call[0].dtype;
  const bool is_bound = call.name == "max" || call.name == "min";
  if (!call[0].is(Value::Kind::limits) || (!is_float(dtype) && !is_bound)) {
    call.emitter.throw_error(Error::Kind::type,
                             {"`", call.name, "` is an attribute of `np.finfo(dtype)`",
                              is_bound ? " and `np.iinfo(dtype)`; an array's method needs `()`" : ""});
  }
  if (!is_float(dtype))
    return Value::from_integer(call.name == "max" ? get_max_value(dtype) : get_min_value(dtype));
  const FloatFormat format = FloatFormat::from_dtype(dtype);
  double value = call.name == "eps" ? format.get_epsilon() : format.get_min_normal();
  if (is_bound) value = call.name == "max" ? format.get_max_finite() : -format.get_max_finite();
  return call.emitter.convert_value(Value::from_real(value), dtype).to_value();
}

constexpr unsigned shape_creation_traits = trait::numpy | trait::shape_dependent;
constexpr unsigned new_array_traits = trait::numpy | trait::drops_labels | trait::returns_ndarray;
constexpr unsigned method_traits = trait::numpy | trait::method;

constexpr std::array creation_functions{
    Function{"bool bool_ int8 int16 int32 int64 intp uint8 uint16 uint32 uint64 float16 float32 float64 "
             "bfloat16 half "
             "single double complex64 complex128 csingle cdouble",
             "x",
             trait::numpy | trait::drops_labels,
             build_cast,
             {},
             "A cast to that type."},
    Function{"astype",
             "x, dtype, *, copy=True",
             method_traits,
             build_astype,
             {},
             "A cast. A float outside an integer type saturates, and NaN gives 0."},
    Function{"view",
             "x, dtype",
             trait::method | trait::aliases_argument,
             build_view,
             {},
             "Reinterprets the bits as another dtype of the same size."},
    Function{"asarray",
             "a, dtype=None",
             new_array_traits,
             build_asarray,
             {},
             "Converts a list or a number to an array; an array is unchanged."},
    Function{"array",
             "object, dtype=None",
             new_array_traits,
             build_copy,
             {},
             "Like `asarray`, but always a copy."},
    Function{"copy",
             "a",
             method_traits | trait::drops_labels,
             build_copy,
             {},
             "A copy, which `+=` may update. It has no run-time cost."},
    Function{"tolist",
             "x",
             trait::method | trait::shape_dependent,
             build_tolist,
             {},
             "A list, whose items are weak. It has no run-time cost."},
    Function{"zeros empty", "shape, dtype=None", shape_creation_traits | trait::returns_ndarray, build_full,
             FillKind::zero,
             "Zeros of a constant shape. An element that a store replaces is written only once."},
    Function{"ones", "shape, dtype=None", shape_creation_traits | trait::returns_ndarray, build_full,
             FillKind::one, "Ones of a constant shape."},
    Function{"full", "shape, fill_value, dtype=None", shape_creation_traits | trait::returns_ndarray,
             build_full, FillKind::given, "`fill_value` broadcast to a constant shape."},
    Function{"zeros_like empty_like", "a, dtype=None", new_array_traits, build_full_like, FillKind::zero,
             "Zeros with the shape and type of `a`."},
    Function{"ones_like", "a, dtype=None", new_array_traits, build_full_like, FillKind::one,
             "Ones with the shape and type of `a`."},
    Function{"full_like", "a, fill_value, dtype=None", new_array_traits, build_full_like, FillKind::given,
             "`fill_value` with the shape and type of `a`."},
    Function{"broadcast_to",
             "array, shape",
             shape_creation_traits | trait::aliases_argument,
             build_broadcast_to,
             {},
             "Broadcasts to a constant shape."},
    Function{"arange",
             "start, stop=None, step=1, dtype=None",
             shape_creation_traits,
             build_arange,
             {},
             "Evenly spaced values between constants."},
    Function{"dtype", "x", trait::attribute, build_dtype, {}, "The type, for `astype`, `dtype=` or `==`."},
    Function{"finfo iinfo",
             "dtype",
             trait::numpy,
             build_type_info,
             {},
             "The limits of a float type or of an integer type."},
    Function{"max min eps tiny smallest_normal",
             "limits",
             trait::attribute,
             build_limit_attribute,
             {},
             "An attribute of the result of `finfo` or `iinfo`."},
};

}  // namespace

Section get_creation_section() { return {"Dtypes and array creation", creation_functions}; }

}  // namespace fw::frontend
