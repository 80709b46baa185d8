#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <type_traits>

#include "ir/function.hpp"
#include "ir/half_precision.hpp"
#include "ir/scalar_math.hpp"

// The reference semantics of each operation on one element. No function here has undefined behaviour.
namespace fw::ir::scalar {

/// A float16 or a bfloat16 as a storage type, without arithmetic.
template <DType half_dtype>
struct Half {
  static constexpr DType dtype = half_dtype;
  std::uint16_t bits;
};

template <class T>
concept HalfPrecision = std::is_same_v<T, Half<T::dtype>>;

template <class T>
concept Real = std::is_floating_point_v<T>;
template <class T>
concept Integer = std::is_integral_v<T> && !std::is_same_v<T, bool>;

template <Integer T>
using Unsigned = std::make_unsigned_t<T>;
/// The type in which arithmetic on `T` wraps. Narrower unsigned types would be promoted to `int`.
template <Integer T>
using Wrapping = std::common_type_t<Unsigned<T>, unsigned>;

template <Integer T>
constexpr bool is_negative(T value) {
  if constexpr (std::is_signed_v<T>) return value < 0;
  return false;
}

template <Integer T>
constexpr T negate_wrapping(T value) {
  return static_cast<T>(0 - static_cast<Wrapping<T>>(value));
}

template <Integer T>
constexpr Unsigned<T> get_magnitude(T value) {
  return static_cast<Unsigned<T>>(is_negative(value) ? negate_wrapping(value) : value);
}

template <class T>
struct Division {
  T quotient;
  T remainder;
};

template <Integer T>
constexpr Division<T> divide_truncating(T a, T b) {
  if (b == 0) return {0, 0};
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) return {negate_wrapping(a), 0};
  return {static_cast<T>(a / b), static_cast<T>(a % b)};
}

template <Integer T>
constexpr Division<T> divide_flooring(T a, T b) {
  const auto [quotient, remainder] = divide_truncating(a, b);
  if (remainder == 0 || is_negative(remainder) == is_negative(b)) return {quotient, remainder};
  return {static_cast<T>(quotient - 1), static_cast<T>(remainder + b)};
}

/// As in Python and NumPy, the quotient comes from the exact remainder, and not from `floor(a / b)`.
template <Real T>
Division<T> divide_flooring(T a, T b) {
  T remainder = std::fmod(a, b);
  if (b == 0) return {a / b, remainder};
  T approximate_quotient = (a - remainder) / b;
  if (remainder == 0) {
    remainder = std::copysign(T{0}, b);
  } else if ((remainder < 0) != (b < 0)) {
    remainder += b;
    approximate_quotient -= 1;
  }
  if (approximate_quotient == 0) return {std::copysign(T{0}, a / b), remainder};
  const T floored = std::floor(approximate_quotient);
  return {approximate_quotient - floored > T{0.5} ? floored + 1 : floored, remainder};
}

/// Returns 0 for a negative `exponent`, on which the operation fails.
template <Integer T>
constexpr T compute_integer_power(T base, T exponent) {
  if (is_negative(exponent)) return 0;
  Wrapping<T> result = 1;
  Wrapping<T> square = static_cast<Unsigned<T>>(base);
  for (auto remaining_bits = static_cast<Unsigned<T>>(exponent); remaining_bits != 0; remaining_bits >>= 1U) {
    if ((remaining_bits & 1U) != 0) result *= square;
    square *= square;
  }
  return static_cast<T>(result);
}

template <Integer T>
constexpr T multiply_high(T a, T b) {
  using Wide = std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>;
  return static_cast<T>(static_cast<Wide>(a) * static_cast<Wide>(b) >> (8 * sizeof(T)));
}

/// The order of minima and maxima, in which -0 is less than +0.
template <Real T>
bool is_ordered_before(T a, T b) {
  return a < b || (a == b && std::signbit(a));
}

template <Opcode code, class T>
  requires std::is_integral_v<T>
constexpr T apply_exact_op(T a, T b, T /*unused*/) {
  using enum Opcode;
  if constexpr (code == bit_and) return static_cast<T>(a & b);
  if constexpr (code == bit_or) return static_cast<T>(a | b);
  if constexpr (code == bit_xor) return static_cast<T>(a ^ b);
  if constexpr (std::is_same_v<T, bool>) {
    if constexpr (code == bit_not) return !a;
  } else {
    [[maybe_unused]] const Wrapping<T> x = static_cast<Unsigned<T>>(a);
    [[maybe_unused]] const Wrapping<T> y = static_cast<Unsigned<T>>(b);
    [[maybe_unused]] constexpr unsigned width = 8 * sizeof(T);
    if constexpr (code == add) return static_cast<T>(x + y);
    if constexpr (code == sub) return static_cast<T>(x - y);
    if constexpr (code == mul) return static_cast<T>(x * y);
    if constexpr (code == mul_high) return multiply_high(a, b);
    if constexpr (code == floor_div) return divide_flooring(a, b).quotient;
    if constexpr (code == mod) return divide_flooring(a, b).remainder;
    if constexpr (code == quotient) return divide_truncating(a, b).quotient;
    if constexpr (code == fmod) return divide_truncating(a, b).remainder;
    if constexpr (code == gcd) return static_cast<T>(std::gcd(get_magnitude(a), get_magnitude(b)));
    if constexpr (code == int_pow) return compute_integer_power(a, b);
    if constexpr (code == neg) return negate_wrapping(a);
    if constexpr (code == abs) return static_cast<T>(get_magnitude(a));
    if constexpr (code == min) return a < b ? a : b;
    if constexpr (code == max) return a < b ? b : a;
    if constexpr (code == bit_not) return static_cast<T>(~x);
    if constexpr (code == shl) return static_cast<T>(y < width ? x << y : 0);
    if constexpr (code == shr) return static_cast<T>(y < width ? a >> y : (is_negative(a) ? -1 : 0));
    if constexpr (code == popcount) return static_cast<T>(std::popcount(x));
    if constexpr (code == leading_zeros) return static_cast<T>(std::countl_zero(static_cast<Unsigned<T>>(a)));
  }
}

template <Opcode code, Real T>
T apply_exact_op(T a, [[maybe_unused]] T b, [[maybe_unused]] T c) {
  using enum Opcode;
  if constexpr (code == add) return a + b;
  if constexpr (code == sub) return a - b;
  if constexpr (code == mul) return a * b;
  if constexpr (code == div) return a / b;
  if constexpr (code == fma) return std::fma(a, b, c);
  if constexpr (code == floor_div) return divide_flooring(a, b).quotient;
  if constexpr (code == mod) return divide_flooring(a, b).remainder;
  if constexpr (code == fmod) return std::fmod(a, b);
  if constexpr (code == neg) return -a;
  if constexpr (code == abs) return std::fabs(a);
  if constexpr (code == sqrt) return std::sqrt(a);
  if constexpr (code == floor) return std::floor(a);
  if constexpr (code == ceil) return std::ceil(a);
  if constexpr (code == trunc) return std::trunc(a);
  if constexpr (code == rint) return std::rint(a);
  if constexpr (code == copysign) return std::copysign(a, b);
  if constexpr (code == min) return std::isnan(a) || is_ordered_before(a, b) ? a : b;
  if constexpr (code == max) return std::isnan(a) || is_ordered_before(b, a) ? a : b;
  if constexpr (code == fmin) return std::isnan(b) || is_ordered_before(a, b) ? a : b;
  if constexpr (code == fmax) return std::isnan(b) || is_ordered_before(b, a) ? a : b;
}

template <Opcode code, class T>
constexpr bool apply_comparison(T a, T b) {
  if constexpr (code == Opcode::eq) return a == b;
  if constexpr (code == Opcode::ne) return a != b;
  if constexpr (code == Opcode::lt) return a < b;
  if constexpr (code == Opcode::le) return a <= b;
}

/// Whether `apply` implements `code`: its operands share a dtype, and it does more than copy or select them.
constexpr bool is_applicable(Opcode code) {
  return is_elementwise(code) && get_op_info(code).kind != OpKind::conversion && code != Opcode::where &&
         code != Opcode::copy && code != Opcode::check && code != Opcode::wrap_index &&
         code != Opcode::scalar_call && code != Opcode::complex && code != Opcode::complex_math;
}

/// Applies an elementwise operation, comparison or math function. Surplus operands are ignored.
template <Opcode code, class T>
auto apply(T a, [[maybe_unused]] T b = {}, [[maybe_unused]] T c = {}) {
  if constexpr (get_op_info(code).kind == OpKind::comparison) {
    return apply_comparison<code>(a, b);
  } else if constexpr (get_op_info(code).kind == OpKind::math) {
    using Wide = std::conditional_t<sizeof(T) == 8 && needs_long_double(code), long double, double>;
    return static_cast<T>(apply_math_function<code, Wide>(a, b));
  } else {
    return apply_exact_op<code>(a, b, c);
  }
}

template <Integer To, Real From>
To cast_saturating(From value) {
  using Limits = std::numeric_limits<To>;
  // Both bounds are 0 or a power of two, which every float type represents exactly.
  constexpr From exclusive_max = 2 * static_cast<From>(To{1} << (Limits::digits - 1));
  if (value >= exclusive_max) return Limits::max();
  if (value <= static_cast<From>(Limits::min())) return Limits::min();
  return std::isnan(value) ? To{0} : static_cast<To>(value);
}

template <class To, class From>
To cast(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (HalfPrecision<From>) {
    return cast<To>(decode_half_precision(From::dtype, value.bits));
  } else if constexpr (HalfPrecision<To>) {
    return To{encode_half_precision(To::dtype, static_cast<long double>(value))};
  } else if constexpr (Integer<To> && Real<From>) {
    return cast_saturating<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

/// Calls `visit` with a zero of the C++ type of `dtype`. Only the types that `code` accepts are instantiated.
template <Opcode code = Opcode::copy, class Visit>
auto dispatch_dtype(DType dtype, Visit visit) {
  if constexpr (accepts_dtype(code, DType::int8)) {
    switch (dtype) {
      case DType::int8: return visit(std::int8_t{});
      case DType::int16: return visit(std::int16_t{});
      case DType::int32: return visit(std::int32_t{});
      case DType::int64: return visit(std::int64_t{});
      case DType::uint8: return visit(std::uint8_t{});
      case DType::uint16: return visit(std::uint16_t{});
      case DType::uint32: return visit(std::uint32_t{});
      case DType::uint64: return visit(std::uint64_t{});
      default: break;
    }
  }
  if constexpr (accepts_dtype(code, DType::float32)) {
    if (dtype == DType::float32) return visit(float{});
    if (dtype == DType::float64) return visit(double{});
  }
  if constexpr (accepts_dtype(code, DType::boolean)) {
    if (dtype == DType::boolean) return visit(bool{});
  }
  if constexpr (accepts_dtype(code, DType::float16)) {
    if (dtype == DType::float16) return visit(Half<DType::float16>{});
    if (dtype == DType::bfloat16) return visit(Half<DType::bfloat16>{});
    if (is_temporal(dtype)) return visit(std::int64_t{});
  }
  throw_internal_error("an operation does not accept the dtype of its operands");
}

/// Returns `visit.template operator()<code, T>()`, for an operation that `apply` implements.
template <class Visit>
auto dispatch_operation(Opcode code, DType dtype, Visit visit) {
  const auto dispatch_on_dtype =
      [&]<Opcode static_code>() -> decltype(visit.template operator()<Opcode::add, float>()) {
    if constexpr (is_applicable(static_code)) {
      return dispatch_dtype<static_code>(
          dtype, [&]<class T>(T) { return visit.template operator()<static_code, T>(); });
    } else {
      throw_internal_error("an operation has no scalar implementation");
    }
  };
  switch (code) {
#define OPERATION(static_code, ...) \
  case Opcode::static_code: return dispatch_on_dtype.template operator()<Opcode::static_code>();
#include "ir/operations.def"
#undef OPERATION
  }
  throw_internal_error("an opcode is not in the table");
}

}  // namespace fw::ir::scalar
