#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>

#include "rewrites/term.hpp"

// Polynomials, and the tables that hold their coefficients.
namespace fw::rewrites::math {

/// For each float dtype, a polynomial's coefficients in ascending degree, or the parts of a constant.
struct Table {
  std::initializer_list<double> float32;
  std::initializer_list<double> float64;
};

inline std::span<const double> get_entries(const Table& table, const FloatFormat& format) {
  return format.is_float64() ? table.float64 : table.float32;
}

inline constexpr std::size_t max_coefficient_count = 64;

/// The lowest `horner_count` coefficients use Horner's scheme, which has the least rounding error and
/// register pressure. The others are combined in pairs (second-order Horner), which halves their latency.
Term evaluate_polynomial(Term x, std::span<const Term> coefficients, std::size_t horner_count);
Term evaluate_polynomial(Term x, const Table& coefficients, std::size_t horner_count = max_coefficient_count);

inline constexpr std::size_t polynomial_piece_count = 8;

/// The polynomial that the low bits of `piece` select. `coefficients` is ordered by degree, and then by
/// piece.
Term evaluate_piecewise_polynomial(Term piece, Term x, std::span<const double> coefficients);

/// The entry of `table` that the low bits of `index` select; 0 past the end of `table`.
Term lookup(Term index, std::span<const double> table);

}  // namespace fw::rewrites::math
