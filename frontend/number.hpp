#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "fusewise/types.hpp"
#include "ir/check_reason.hpp"
#include "ir/operations.hpp"

namespace fw::frontend {

using Integer = __int128;

/// Python's operators, except those that short-circuit.
enum class Operator : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  remainder,
  power,
  left_shift,
  right_shift,
  bitwise_and,
  bitwise_or,
  bitwise_xor,
  equal,
  not_equal,
  less,
  less_equal,
  greater,
  greater_equal,
  negative,
  positive,
  invert,
  logical_not,
};

constexpr bool is_bitwise(Operator op) { return op >= Operator::bitwise_and && op <= Operator::bitwise_xor; }
constexpr bool takes_only_integers(Operator op) {
  return (op >= Operator::left_shift && op <= Operator::bitwise_xor) || op == Operator::invert;
}
constexpr bool is_comparison(Operator op) { return op >= Operator::equal && op <= Operator::greater_equal; }
constexpr bool is_unary(Operator op) { return op >= Operator::negative; }
std::string_view get_operator_symbol(Operator op);

Integer get_min_value(DType integer_type);
Integer get_max_value(DType integer_type);
std::string to_string(Integer value);

/// A Python bool, int or float.
struct Number {
  enum class Kind : std::uint8_t { boolean, integer, real };

  Integer integer = 0;  ///< Also set for a bool.
  double real = 0;      ///< The nearest float; set for every kind.
  Kind kind = Kind::integer;

  static Number from_bool(bool value) { return {value ? 1 : 0, value ? 1.0 : 0.0, Kind::boolean}; }
  static Number from_integer(Integer value) {
    const auto low_word = static_cast<std::int64_t>(value);  // avoids a call into libgcc
    return {value, value == low_word ? static_cast<double>(low_word) : static_cast<double>(value),
            Kind::integer};
  }
  static Number from_real(double value) { return {0, value, Kind::real}; }

  /// Decodes an element of `dtype` from its zero-extended `bits`.
  static Number from_bits(DType dtype, std::uint64_t bits);
  /// Encodes the number as an element of `get_dtype()`.
  [[nodiscard]] std::uint64_t to_bits() const;

  [[nodiscard]] bool is_real() const { return kind == Kind::real; }
  [[nodiscard]] bool is_nonzero() const { return real != 0; }
  [[nodiscard]] bool fits(DType integer_type) const {
    return integer >= get_min_value(integer_type) && integer <= get_max_value(integer_type);
  }
  /// Returns the default dtype, which applies if no other operand determines one.
  [[nodiscard]] DType get_dtype() const;
};

/// Python's functions on numbers, apart from the operators and the math functions of the IR.
enum class Builtin : std::uint8_t { to_float, to_integer, floor, ceil, round, round_to_digits, absolute };

/// An operation on one or two Python numbers. An opcode is the function of that name in the module `math`.
using NumberOperation = std::variant<Operator, Builtin, ir::Opcode>;

/// Evaluates `operation` with Python's semantics. A unary operation ignores `b`, and a bitwise one requires
/// integers. Throws an `ir::CheckReason` where Python raises an exception, and for an integer of more than
/// 127 bits.
Number evaluate_operation(NumberOperation operation, const Number& a, const Number& b = {});

/// Returns the error kind and the message for a failed check.
std::pair<Error::Kind, std::string_view> describe_check(ir::CheckReason reason);

}  // namespace fw::frontend
