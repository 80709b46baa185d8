// The functions that construct complex numbers and take them apart. They accept real arguments too.
#include <array>
#include <numbers>

#include "frontend/complex_numbers.hpp"
#include "frontend/functions.hpp"
#include "frontend/functions/complex.hpp"
#include "frontend/operators.hpp"
#include "frontend/promotion.hpp"
#include "frontend/weak_arithmetic.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

Value build_complex_component(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Value z = call.get_numeric(0);
  const bool is_real_part = call.get_variant<Opcode>() == Opcode::real;
  if (is_complex(z.dtype)) {
    const Term term = emitter.to_term(z);
    return (is_real_part ? emit_real_part(term) : emit_imaginary_part(term)).to_value().as_weak(z.weak);
  }
  // The components of a Python bool are integers.
  if (is_real_part)
    return z.weak ? apply_operator(emitter, Operator::positive, z) : emitter.to_term(z).to_value();
  const DType dtype = z.weak && z.dtype == DType::boolean ? DType::int64 : z.dtype;
  return emitter.broadcast(emitter.constant(dtype, 0), emitter.get_shape(z)).to_value().as_weak(z.weak);
}

Value build_conjugate_method(const Invocation& call) {
  const Value z = call.get_numeric(0);
  Value result = emit_conjugate(call.emitter.to_term(z)).to_value().as_weak(z.weak);
  if (!is_complex(z.dtype)) result.storage = call[0].storage;
  return result;
}

Value build_angle(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Term z = emitter.to_term(call.get_numeric(0));
  const Value angle = is_complex(z.get_dtype())
                          ? apply(Opcode::arctan2, emit_imaginary_part(z), emit_real_part(z)).to_value()
                          : emit_named_call(emitter, "arctan2", {Value::from_integer(0), z.to_value()});
  return call.get_flag(1)
             ? apply_ufunc(emitter, Operator::multiply, angle, Value::from_real(180 / std::numbers::pi))
             : angle;
}

Value build_imaginary_part_test(const Invocation& call) {
  return apply_ufunc(call.emitter, call.get_variant<Operator>(),
                     emit_named_call(call.emitter, "imag", {call[0]}), Value::from_integer(0));
}

Value build_complex_dtype_test(const Invocation& call) {
  return Value::from_bool(is_complex(call.get_numeric(0).dtype) == (call.name == "iscomplexobj"));
}

Value build_python_complex(const Invocation& call) {
  Emitter& emitter = call.emitter;
  if (!call[1].is_given())
    return emitter.convert_value(call.get_numeric(0), DType::complex128).to_value().as_weak();
  const Term real = emitter.convert_value(call.get_numeric(0), DType::float64);
  return make_complex(real, emitter.convert_value(call.get_numeric(1), DType::float64)).to_value().as_weak();
}

constexpr unsigned component_traits =
    trait::numpy | trait::attribute | trait::aliases_argument | trait::drops_labels;

constexpr std::array complex_functions{
    Function{
        "complex",
        "real, imag=None",
        trait::numpy | trait::drops_labels,
        build_python_complex,
        {},
        "A weak complex128, for each element. Unlike `x + 1j * y`, it keeps infinities and signed zeros."},
    Function{"real", "val", component_traits, build_complex_component, Opcode::real,
             "A view of the real part."},
    Function{"imag", "val", component_traits, build_complex_component, Opcode::imag,
             "A view of the imaginary part, or zeros for a real array."},
    Function{"conj conjugate",
             "x",
             trait::method,
             build_conjugate_method,
             {},
             "The complex conjugate, or the array itself if it is real."},
    Function{"angle",
             "z, deg=False",
             trait::numpy | trait::drops_labels,
             build_angle,
             {},
             "The argument, from -pi to pi."},
    Function{"iscomplex", "x", trait::numpy | trait::drops_labels, build_imaginary_part_test,
             Operator::not_equal, "Whether the imaginary part is nonzero."},
    Function{"isreal", "x", trait::numpy | trait::drops_labels, build_imaginary_part_test, Operator::equal,
             "Whether the imaginary part is zero."},
    Function{"iscomplexobj isrealobj",
             "x",
             trait::numpy | trait::drops_labels,
             build_complex_dtype_test,
             {},
             "Whether the dtype is complex, or is not. The result is a constant."},
};

}  // namespace

Section get_complex_section() { return {"Complex numbers", complex_functions}; }

}  // namespace fw::frontend
