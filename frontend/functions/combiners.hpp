#pragma once

#include "frontend/complex_numbers.hpp"
#include "frontend/functions.hpp"

namespace fw::frontend {

/// Returns the opcode that computes the ufunc of `call` on operands of `dtype`. The variant of `call` is its
/// opcode for floats, or for integers if it takes no floats. Throws if NumPy has no such loop.
inline ir::Opcode select_combining_opcode(const Invocation& call, DType dtype) {
  using enum ir::Opcode;
  auto code = call.get_variant<ir::Opcode>();
  if (!is_inexact(dtype)) code = code == fmax ? max : code == fmin ? min : code;
  if (dtype == DType::boolean)
    code = code == add || code == max ? bit_or : code == mul || code == min ? bit_and : code;
  const bool is_accepted = ir::accepts_dtype(code, is_inexact(dtype) ? DType::float64 : dtype);
  if (!is_accepted || (call.name.starts_with("logical_") && dtype != DType::boolean))
    call.reject_dtype(dtype);
  return code;
}

}  // namespace fw::frontend
