#include "ir/complex_math.hpp"

#include <bit>
#include <cmath>
#include <complex>
#include <limits>

#include "ir/function.hpp"

namespace fw::ir {
namespace {

/// Smith's algorithm, in a format in which no intermediate result overflows.
template <class T>
std::complex<T> divide_as_numpy(std::complex<T> z, std::complex<T> w) {
  const long double a = z.real();
  const long double b = z.imag();
  const long double c = w.real();
  const long double d = w.imag();
  if (c == 0 && d == 0) return z * std::numeric_limits<T>::infinity();
  const bool is_shallow = std::abs(c) >= std::abs(d);
  const long double ratio = is_shallow ? d / c : c / d;
  const long double denominator = is_shallow ? c + d * ratio : d + c * ratio;
  return {static_cast<T>((is_shallow ? a + b * ratio : a * ratio + b) / denominator),
          static_cast<T>((is_shallow ? b - a * ratio : b * ratio - a) / denominator)};
}

/// Unlike the operator, it does not recover an infinity from NaNs.
template <class T>
std::complex<T> multiply_plainly(std::complex<T> a, std::complex<T> b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

template <class T>
std::complex<T> raise_as_numpy(std::complex<T> base, std::complex<T> exponent) {
  constexpr T not_a_number = std::numeric_limits<T>::quiet_NaN();
  if (exponent == T{0}) return 1;
  if (base == T{0}) return exponent.real() > 0 ? T{0} : std::complex(not_a_number, not_a_number);
  if (exponent.imag() != 0 || !(std::abs(exponent.real()) < 100) ||
      std::floor(exponent.real()) != exponent.real())
    return std::exp(exponent * std::log(base));
  const auto count = static_cast<int>(exponent.real());
  if (count == 1) return base;
  if (count == 2) return multiply_plainly(base, base);
  if (count == 3) return multiply_plainly(base, multiply_plainly(base, base));
  std::complex<T> product = 1;
  for (int bits = std::abs(count); bits != 0; bits /= 2, base = multiply_plainly(base, base)) {
    if (bits % 2 != 0) product = multiply_plainly(product, base);
  }
  return count < 0 ? divide_as_numpy<T>(1, product) : product;
}

template <class T>
std::complex<T> apply_complex_function(Opcode function, std::complex<T> a, std::complex<T> b) {
  switch (function) {
    case Opcode::div: return divide_as_numpy(a, b);
    case Opcode::pow: return raise_as_numpy(a, b);
    case Opcode::sqrt: return std::sqrt(a);
    case Opcode::exp: return std::exp(a);
    case Opcode::log: return std::log(a);
    case Opcode::sinh: return std::sinh(a);
    case Opcode::cosh: return std::cosh(a);
    case Opcode::tanh: return std::tanh(a);
    case Opcode::arcsinh: return std::asinh(a);
    case Opcode::arccos: return std::acos(a);
    case Opcode::arctanh: return std::atanh(a);
    default: throw_internal_error("`function` of a complex_math has no scalar implementation");
  }
}

template <class T, class Word>
std::uint64_t evaluate_component(Opcode function, std::int64_t index,
                                 std::span<const std::uint64_t> operands) {
  const auto decode = [](std::span<const std::uint64_t> words) {
    return std::complex(std::bit_cast<T>(static_cast<Word>(words[0])),
                        std::bit_cast<T>(static_cast<Word>(words[1])));
  };
  const std::complex<T> result = apply_complex_function(function, decode(operands), decode(operands.last(2)));
  return std::bit_cast<Word>(index == 0 ? result.real() : result.imag());
}

}  // namespace

std::uint64_t evaluate_complex_math(Opcode function, std::int64_t index, DType dtype,
                                    std::span<const std::uint64_t> operands) {
  return dtype == DType::float32 ? evaluate_component<float, std::uint32_t>(function, index, operands)
                                 : evaluate_component<double, std::uint64_t>(function, index, operands);
}

}  // namespace fw::ir
