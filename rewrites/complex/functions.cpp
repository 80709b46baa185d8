#include "rewrites/complex/functions.hpp"

#include <cmath>

namespace fw::rewrites::math {

ComplexTerm expand_complex_function(ir::Opcode function, ComplexTerm a, ComplexTerm b) {
  switch (function) {
    case ir::Opcode::div: return divide_complex(a, b);
    case ir::Opcode::pow: return complex_pow(a, b);
    case ir::Opcode::sqrt: return complex_sqrt(a);
    case ir::Opcode::exp: return complex_exp(a);
    case ir::Opcode::sinh: return complex_sinh(a);
    case ir::Opcode::cosh: return complex_cosh(a);
    case ir::Opcode::tanh: return complex_tanh(a);
    case ir::Opcode::log: return complex_log(a);
    case ir::Opcode::arcsinh: return complex_arcsinh(a);
    case ir::Opcode::arccos: return complex_arccos(a);
    case ir::Opcode::arctanh: return complex_arctanh(a);
    default: ir::throw_internal_error("`function` of a complex_math has no expansion");
  }
}

Term is_unsafe_square_sum(Term sum) {
  const FloatFormat& format = sum.get_format();
  return is_outside_range(sum, std::ldexp(format.get_min_normal(), format.fraction_bits + 3),
                          std::ldexp(1.0, format.max_exponent - 2));
}

int get_rescaling_exponent(const FloatFormat& format) { return format.is_float64() ? 600 : 100; }

}  // namespace fw::rewrites::math
