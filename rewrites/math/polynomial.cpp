#include "rewrites/math/polynomial.hpp"

#include <bit>
#include <cstdint>

namespace fw::rewrites::math {

Term evaluate_polynomial(Term x, std::span<const Term> coefficients, std::size_t horner_count) {
  constexpr std::size_t min_paired_count = 4;
  std::size_t index = coefficients.size() - 1;
  Term sum = coefficients[index];
  if (coefficients.size() >= horner_count + min_paired_count) {
    if ((index - horner_count) % 2 == 1) sum = fma(sum, x, coefficients[--index]);
    for (; index > horner_count; index -= 2)
      sum = fma(sum, x * x, fma(x, coefficients[index - 1], coefficients[index - 2]));
  }
  while (index > 0) sum = fma(sum, x, coefficients[--index]);
  return sum;
}

Term evaluate_polynomial(Term x, const Table& coefficients, std::size_t horner_count) {
  const std::span<const double> entries = get_entries(coefficients, x.get_format());
  return evaluate_polynomial(x, Terms(entries.begin(), entries.end()), horner_count);
}

Term evaluate_piecewise_polynomial(Term piece, Term x, std::span<const double> coefficients) {
  const auto select_coefficient = [&](std::size_t degree) {
    return lookup(piece, coefficients.subspan(degree * polynomial_piece_count, polynomial_piece_count));
  };
  std::size_t degree = coefficients.size() / polynomial_piece_count - 1;
  Term sum = select_coefficient(degree);
  while (degree-- > 0) sum = fma(sum, x, select_coefficient(degree));
  return sum;
}

Term lookup(Term index, std::span<const double> table) {
  const FloatFormat& format = index.get_format();
  ir::Attributes entries;
  for (const double entry : table) {
    const std::int64_t bits = format.encode_bits(entry);
    entries.push_back(format.is_float64() ? bits : static_cast<std::uint32_t>(bits));
  }
  entries.resize(std::bit_ceil(entries.size()));
  return convert(ir::Opcode::lookup, index, format.float_dtype, entries);
}

}  // namespace fw::rewrites::math
