#pragma once

#include <optional>

#include "rewrites/complex/complex_term.hpp"

// NumPy's operations on complex numbers, in graph-level operations on their components.
namespace fw::rewrites {

/// Each returns `nullopt` if `code` is not defined on complex numbers.
std::optional<ComplexTerm> expand_complex_unary(ir::Opcode code, ComplexTerm z);
std::optional<ComplexTerm> expand_complex_binary(ir::Opcode code, ComplexTerm a, ComplexTerm b);

/// `code` is `eq`, `ne`, `lt` or `le`. The order is lexicographic, and NaN is unordered.
Term compare_complex(ir::Opcode code, ComplexTerm a, ComplexTerm b);

/// `abs(z) ** 2`, without a square root.
Term emit_squared_magnitude(ComplexTerm z);
/// The greatest float of `dtype` whose rounded square root is below `limit`, or if `is_inclusive`, at most
/// `limit`. Returns `nullopt` if squares near `limit` could overflow or underflow.
std::optional<double> find_squared_limit(DType dtype, double limit, bool is_inclusive);

}  // namespace fw::rewrites
