#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "fusewise/types.hpp"

namespace fw::ir {

enum class Opcode : std::uint8_t {
#define OPERATION(code, ...) code,
#include "ir/operations.def"
#undef OPERATION
};

enum class OpKind : std::uint8_t {
  source,
  elementwise,  // the result has the dtype of the last operand
  comparison,   // the result is a bool
  conversion,   // the result has an explicit dtype
  math,
  structure,
  update,
  scan,
  reduction,
  control,
  group,
  nest,
  machine,
};

enum class DTypeClass : std::uint8_t {
  any,
  computable,  // all but the storage types: float16, bfloat16, datetime64 and timedelta64
  number,      // integers, float32 and float64
  real,        // float32 and float64
  integer,
  bits,  // integers and bool
};

namespace flag {
inline constexpr unsigned none = 0;
inline constexpr unsigned commutative = 1;
inline constexpr unsigned can_fail = 2;  // depending on its data, so it is never speculated
inline constexpr unsigned pinned = 4;    // neither hoisted nor merged with an equal operation
inline constexpr unsigned effect = 8;    // has a side effect, so it is never dead code
inline constexpr unsigned lowered = 16;  // emitted only by expansion passes
}  // namespace flag

struct OpInfo {
  Opcode code;
  std::string_view name;
  OpKind kind;
  int operands;
  DTypeClass operand_dtypes;
  int cost;
  unsigned flags;
  std::string_view attributes;
};

inline constexpr std::array operation_table = [] {
  using namespace flag;
  return std::array{
#define OPERATION(code, name, kind, operands, dtypes, cost, flags, attributes) \
  OpInfo{Opcode::code, name, OpKind::kind, operands, DTypeClass::dtypes, cost, flags, attributes},
#include "ir/operations.def"
#undef OPERATION
  };
}();

constexpr const OpInfo& get_op_info(Opcode code) { return operation_table[static_cast<std::size_t>(code)]; }
constexpr bool has_flag(Opcode code, unsigned flags) { return (get_op_info(code).flags & flags) != 0; }
constexpr bool is_reduction(Opcode code) { return get_op_info(code).kind == OpKind::reduction; }

constexpr bool is_update(Opcode code) { return get_op_info(code).kind == OpKind::update; }

/// Whether `code` has no operands, and each group that uses it computes it again.
constexpr bool is_generated(Opcode code) { return code == Opcode::index || code == Opcode::runtime_constant; }

/// Whether each element of the result depends only on the same element of each operand.
constexpr bool is_elementwise(Opcode code) {
  return get_op_info(code).kind >= OpKind::elementwise && get_op_info(code).kind <= OpKind::math;
}

constexpr bool accepts_dtype(Opcode code, DType dtype) {
  const bool real = dtype == DType::float32 || dtype == DType::float64;
  switch (get_op_info(code).operand_dtypes) {
    case DTypeClass::any: return true;
    case DTypeClass::computable: return !is_half_precision(dtype) && !is_temporal(dtype);
    case DTypeClass::number: return real || is_integer(dtype);
    case DTypeClass::real: return real;
    case DTypeClass::integer: return is_integer(dtype);
    case DTypeClass::bits: return is_integer(dtype) || dtype == DType::boolean;
  }
  return false;
}

constexpr std::optional<Opcode> find_opcode(std::string_view name) {
  for (const OpInfo& row : operation_table) {
    if (row.name == name) return row.code;
  }
  return std::nullopt;
}

}  // namespace fw::ir
