#pragma once

#include <string>

#include "ir/operations.hpp"

namespace fw::jit {

/// A function that generated code calls.
struct Symbol {
  std::string name;
  const void* address = nullptr;
};

/// Returns the scalar implementation of `code`, for `scalar_call`.
Symbol get_scalar_function_symbol(ir::Opcode code, DType dtype);
Symbol get_wide_quotient_symbol();

}  // namespace fw::jit
