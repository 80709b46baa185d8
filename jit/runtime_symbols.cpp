#include "jit/runtime_symbols.hpp"

#include <cstdint>

#include "ir/evaluate.hpp"

namespace fw::jit {
namespace {

std::uint64_t compute_wide_quotient(std::uint64_t high, std::uint64_t divisor) {
  return static_cast<std::uint64_t>((static_cast<__uint128_t>(high) << 64) / divisor);
}

}  // namespace

Symbol get_scalar_function_symbol(ir::Opcode code, DType dtype) {
  return {"scalar_" + std::string(ir::get_op_info(code).name) + "_" + std::string(name_of(dtype)),
          ir::get_scalar_function(code, dtype)};
}

Symbol get_wide_quotient_symbol() {
  return {"wide_quotient", reinterpret_cast<const void*>(compute_wide_quotient)};
}

}  // namespace fw::jit
