#include "frontend/number.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <format>

#include "ir/evaluate.hpp"

namespace fw::frontend {
namespace {

using ir::CheckReason;

constexpr int integer_bits = 127;

[[noreturn]] void raise_check(CheckReason reason) {
  throw reason;  // NOLINT(bugprone-std-exception-baseclass): callers turn it into an `Error` with a location
}

Integer add_checked(Integer a, Integer b) {
  Integer result = 0;
  if (__builtin_add_overflow(a, b, &result)) raise_check(CheckReason::int128_overflow);
  return result;
}

Integer multiply_checked(Integer a, Integer b) {
  Integer result = 0;
  if (__builtin_mul_overflow(a, b, &result)) raise_check(CheckReason::int128_overflow);
  return result;
}

Integer power_checked(Integer base, Integer exponent) {
  Integer result = 1;
  while (exponent != 0) {
    if ((exponent & 1) != 0) result = multiply_checked(result, base);
    exponent >>= 1;
    if (exponent != 0) base = multiply_checked(base, base);
  }
  return result;
}

Integer floor_divide_checked(Integer a, Integer b) {
  if (b == 0) raise_check(CheckReason::division_by_zero);
  if (b == -1) return multiply_checked(a, -1);
  return a / b - static_cast<int>(a % b != 0 && (a < 0) != (b < 0));
}

Integer modulo_checked(Integer a, Integer b) {
  if (b == 0) raise_check(CheckReason::division_by_zero);
  const Integer rest = b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

Integer shift_checked(Operator op, Integer value, Integer count) {
  if (count < 0) raise_check(CheckReason::negative_shift);
  if (op == Operator::right_shift) return value >> std::min<Integer>(count, integer_bits);
  return value == 0 ? 0 : multiply_checked(value, power_checked(2, count));
}

Integer fold_integers(Operator op, Integer a, Integer b) {
  switch (op) {
    case Operator::add: return add_checked(a, b);
    case Operator::subtract: return add_checked(a, multiply_checked(b, -1));
    case Operator::multiply: return multiply_checked(a, b);
    case Operator::floor_divide: return floor_divide_checked(a, b);
    case Operator::remainder: return modulo_checked(a, b);
    case Operator::power: return power_checked(a, b);
    case Operator::bitwise_and: return a & b;
    case Operator::bitwise_or: return a | b;
    case Operator::bitwise_xor: return a ^ b;
    case Operator::negative: return multiply_checked(a, -1);
    case Operator::positive: return a;
    case Operator::invert: return ~a;
    default: return shift_checked(op, a, b);
  }
}

double evaluate_float_power(double base, double exponent) {
  if (base == 0 && exponent < 0 && std::isfinite(exponent)) raise_check(CheckReason::division_by_zero);
  const double result = std::pow(base, exponent);
  if (std::isfinite(result) || !std::isfinite(base) || !std::isfinite(exponent)) return result;
  raise_check(std::isnan(result) ? CheckReason::complex_power : CheckReason::float_overflow);
}

double evaluate_float64(ir::Opcode code, double a, double b) {
  const std::array operands{std::bit_cast<std::uint64_t>(a), std::bit_cast<std::uint64_t>(b)};
  return std::bit_cast<double>(ir::evaluate(code, DType::float64, DType::float64, operands).value_or(0));
}

double evaluate_float_division(ir::Opcode code, double a, double b) {
  if (b == 0) raise_check(CheckReason::division_by_zero);
  return code == ir::Opcode::div ? a / b : evaluate_float64(code, a, b);
}

/// Python rounds the exact quotient once, also where float64 does not hold the operands.
double divide_integers(const Number& a, const Number& b) {
  const double estimate = evaluate_float_division(ir::Opcode::div, a.real, b.real);
  if (a.integer == 0 || std::max(std::abs(a.real), std::abs(b.real)) < 0x1p53) return estimate;
  using UnsignedInteger = unsigned __int128;
  const auto to_magnitude = [](Integer value) {
    return value < 0 ? -UnsignedInteger(value) : UnsignedInteger(value);
  };
  const UnsignedInteger divisor = to_magnitude(b.integer);
  UnsignedInteger quotient = to_magnitude(a.integer) / divisor;
  UnsignedInteger remainder = to_magnitude(a.integer) % divisor;
  int exponent = 0;
  // Long division to 56 bits, of which the last then records whether the remainder is nonzero.
  for (; quotient >> 55 == 0; --exponent) {
    const bool bit = remainder >= divisor - remainder;
    quotient = 2 * quotient + static_cast<int>(bit);
    remainder = 2 * remainder - (bit ? divisor : 0);
  }
  const auto magnitude = static_cast<double>(quotient | static_cast<int>(remainder != 0));
  return std::copysign(std::ldexp(magnitude, exponent), estimate);
}

double evaluate_math(ir::Opcode code, double a, double b) {
  const double result = evaluate_float64(code, a, b);
  if (std::isnan(result) && !std::isnan(a) && !std::isnan(b)) raise_check(CheckReason::math_domain);
  if (std::isinf(result) && std::isfinite(a) && std::isfinite(b))
    raise_check(a <= 1 && a >= -1 ? CheckReason::math_domain : CheckReason::float_overflow);
  return result;
}

Number truncate_to_integer(const Number& number) {
  if (!number.is_real()) return Number::from_integer(number.integer);
  if (std::isnan(number.real)) raise_check(CheckReason::nan_to_integer);
  if (std::abs(number.real) >= 0x1p127) raise_check(CheckReason::int128_overflow);
  return Number::from_integer(static_cast<Integer>(number.real));
}

/// Rounds to a multiple of `unit`, ties to even. `is_inexact` means that the exact value is between `value`
/// and `value + 1`.
Integer round_to_multiple(Integer value, Integer unit, bool is_inexact) {
  const Integer quotient = floor_divide_checked(value, unit);
  const Integer remainder = modulo_checked(value, unit);
  const bool rounds_up =
      remainder > unit - remainder || (remainder == unit - remainder && (is_inexact || (quotient & 1) != 0));
  return multiply_checked(quotient + static_cast<int>(rounds_up), unit);
}

/// Python rounds a float's exact decimal expansion, where NumPy scales it by a power of ten.
Number round_to_digits(const Number& number, Integer digits) {
  constexpr int max_significant_digits = 324;  // after the point, in a float64
  if (!number.is_real())
    return Number::from_integer(
        digits >= 0 ? number.integer : round_to_multiple(number.integer, power_checked(10, -digits), false));
  if (!std::isfinite(number.real) || digits > max_significant_digits) return number;
  if (digits < 0) {
    const double integral_part = std::floor(number.real);
    const Integer rounded = round_to_multiple(truncate_to_integer(Number::from_real(integral_part)).integer,
                                              power_checked(10, -digits), integral_part != number.real);
    return Number::from_real(std::copysign(static_cast<double>(rounded), number.real));
  }
  const std::string text = std::format("{:.{}f}", number.real, static_cast<int>(digits));
  double rounded = number.real;
  std::from_chars(text.data(), text.data() + text.size(), rounded);
  return Number::from_real(rounded);
}

Number evaluate_builtin(Builtin builtin, const Number& a, const Number& b) {
  if (builtin == Builtin::to_float) return Number::from_real(a.real);
  if (builtin == Builtin::round_to_digits) return round_to_digits(a, b.integer);
  if (!a.is_real())
    return Number::from_integer(
        builtin == Builtin::absolute && a.integer < 0 ? multiply_checked(a.integer, -1) : a.integer);
  switch (builtin) {
    case Builtin::absolute: return Number::from_real(std::abs(a.real));
    case Builtin::floor: return truncate_to_integer(Number::from_real(std::floor(a.real)));
    case Builtin::ceil: return truncate_to_integer(Number::from_real(std::ceil(a.real)));
    case Builtin::round: return truncate_to_integer(Number::from_real(std::nearbyint(a.real)));
    default: return truncate_to_integer(a);
  }
}

double fold_reals(Operator op, double a, double b) {
  switch (op) {
    case Operator::add: return a + b;
    case Operator::subtract: return a - b;
    case Operator::multiply: return a * b;
    case Operator::divide: return evaluate_float_division(ir::Opcode::div, a, b);
    case Operator::floor_divide: return evaluate_float_division(ir::Opcode::floor_div, a, b);
    case Operator::remainder: return evaluate_float_division(ir::Opcode::mod, a, b);
    case Operator::power: return evaluate_float_power(a, b);
    case Operator::negative: return -a;
    default: return a;
  }
}

/// The comparison is exact, also between a float and an integer that float64 cannot represent.
std::partial_ordering compare_numbers(const Number& a, const Number& b) {
  if (a.real != b.real || (a.is_real() && b.is_real())) return a.real <=> b.real;
  return truncate_to_integer(a).integer <=> truncate_to_integer(b).integer;
}

bool satisfies_comparison(Operator op, std::partial_ordering ordering) {
  switch (op) {
    case Operator::equal: return std::is_eq(ordering);
    case Operator::not_equal: return std::is_neq(ordering);
    case Operator::less: return std::is_lt(ordering);
    case Operator::less_equal: return std::is_lteq(ordering);
    case Operator::greater: return std::is_gt(ordering);
    default: return std::is_gteq(ordering);
  }
}

}  // namespace

std::string_view get_operator_symbol(Operator op) {
  static constexpr std::array symbols{"+", "-",  "*",  "/", "//", "%", "**", "<<", ">>", "&", "|",
                                      "^", "==", "!=", "<", "<=", ">", ">=", "-",  "+",  "~", "not"};
  return symbols[static_cast<std::size_t>(op)];
}

Integer get_min_value(DType integer_type) {
  return is_signed(integer_type) ? ~get_max_value(integer_type) : 0;
}

Integer get_max_value(DType integer_type) {
  return (Integer{1} << (8 * size_of(integer_type) - static_cast<int>(is_signed(integer_type)))) - 1;
}

std::string to_string(Integer value) {
  std::string digits;
  for (Integer rest = value; rest != 0 || digits.empty(); rest /= 10) {
    digits.push_back(static_cast<char>('0' + std::abs(static_cast<int>(rest % 10))));
  }
  if (value < 0) digits.push_back('-');
  return {digits.rbegin(), digits.rend()};
}

DType Number::get_dtype() const {
  if (kind == Kind::integer) return integer > INT64_MAX ? DType::uint64 : DType::int64;
  return is_real() ? DType::float64 : DType::boolean;
}

Number Number::from_bits(DType dtype, std::uint64_t bits) {
  const auto cast_bits = [&](DType to) {
    return dtype == to ? bits : ir::evaluate(ir::Opcode::cast, dtype, to, {&bits, 1}).value_or(0);
  };
  if (dtype == DType::boolean) return from_bool(bits != 0);
  if (is_unsigned(dtype)) return from_integer(bits);
  if (is_float(dtype)) return from_real(std::bit_cast<double>(cast_bits(DType::float64)));
  return from_integer(static_cast<std::int64_t>(cast_bits(DType::int64)));
}

std::uint64_t Number::to_bits() const {
  return is_real() ? std::bit_cast<std::uint64_t>(real) : static_cast<std::uint64_t>(integer);
}

Number evaluate_operation(NumberOperation operation, const Number& a, const Number& b) {
  if (const auto* builtin = std::get_if<Builtin>(&operation)) return evaluate_builtin(*builtin, a, b);
  if (const auto* code = std::get_if<ir::Opcode>(&operation))
    return Number::from_real(evaluate_math(*code, a.real, b.real));
  const Operator op = std::get<Operator>(operation);
  if (op == Operator::logical_not) return Number::from_bool(!a.is_nonzero());
  if (is_comparison(op)) return Number::from_bool(satisfies_comparison(op, compare_numbers(a, b)));
  const bool has_real_operand = a.is_real() || (b.is_real() && !is_unary(op));
  if (has_real_operand || (op == Operator::power && b.integer < 0))
    return Number::from_real(fold_reals(op, a.real, b.real));
  if (op == Operator::divide) return Number::from_real(divide_integers(a, b));
  const Integer result = fold_integers(op, a.integer, b.integer);
  const bool is_boolean = is_bitwise(op) && a.kind == Number::Kind::boolean && b.kind == a.kind;
  return is_boolean ? Number::from_bool(result != 0) : Number::from_integer(result);
}

std::pair<Error::Kind, std::string_view> describe_check(CheckReason reason) {
  using enum Error::Kind;
  switch (reason) {
    case CheckReason::division_by_zero: return {zero_division, "a Python number is divided by zero"};
    case CheckReason::int64_overflow:
      return {overflow,
              "a Python integer that comes from a loop, a branch or an array needs more than 64 bits; "
              "use a float, or `np.int64` for arithmetic that wraps"};
    case CheckReason::int128_overflow:
      return {overflow, "this integer needs more than 127 bits; for a float, write one operand as in `2.0`"};
    case CheckReason::temporal_overflow:
      return {overflow,
              "a datetime64 or timedelta64 result is out of range for its unit; cast to a coarser unit"};
    case CheckReason::float_overflow: return {overflow, "this result is too large for a Python float"};
    case CheckReason::negative_shift: return {value, "a Python integer is shifted by a negative count"};
    case CheckReason::complex_power: return {value, "this power of a negative Python number is not real"};
    case CheckReason::math_domain:
      return {
          value,
          "the argument is outside this `math` function's domain; NumPy's function gives NaN or infinity"};
    case CheckReason::nan_to_integer: return {value, "NaN is not an integer"};
    case CheckReason::pandas_division_by_zero:
      return {unsupported,
              "an integer Series is divided by zero, for which pandas gives floats; cast it to float first"};
    case CheckReason::labelled_nan_position:
      return {
          unsupported,
          "`argmin` and `argmax` of a Series or DataArray with NaN are not supported; fill the NaNs first"};
    case CheckReason::empty_reduction:
      return {value, "this reduction of an empty array has no value: the mask selects no element"};
    case CheckReason::mask_count_mismatch:
      return {value,
              "the number of assigned values differs from the number of elements that the mask selects"};
    case CheckReason::zero_weight_sum: return {zero_division, "the weights of `average` sum to zero"};
    case CheckReason::choice_out_of_range: return {value, "an index of `choose` is outside `choices`"};
    case CheckReason::sorter_out_of_range: return {value, "an index in `sorter` is out of range"};
    case CheckReason::bins_not_monotonic: return {value, "`bins` must increase or decrease monotonically"};
    case CheckReason::zero_period: return {value, "`period` of `interp` must not be zero"};
    case CheckReason::negative_bin_index: return {value, "the array of `bincount` has a negative element"};
    case CheckReason::histogram_range:
      return {value, "a histogram's `range`, or else that of its sample, must be finite and ascending"};
    case CheckReason::histogram_bin_width:
      return {value, "there are too many `bins` for the histogram's range: adjacent edges are equal"};
    case CheckReason::edges_not_ascending: return {value, "the edges in `bins` must increase monotonically"};
  }
  std::unreachable();
}

}  // namespace fw::frontend
