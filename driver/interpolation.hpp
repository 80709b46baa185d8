#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "fusewise/types.hpp"

namespace fw::driver {

/// Exact interpolation of polynomials with integer coefficients in several variables, in Newton's form.
struct InterpolationGrid {
  static constexpr std::size_t max_point_count = 32;
  using Basis = std::array<std::int64_t, max_point_count>;

  [[nodiscard]] std::size_t count_points() const;
  /// The coordinates of a point. The first variable changes fastest with `index`.
  [[nodiscard]] Dims get_point(std::size_t index) const;
  /// Converts a function's `values` at all points to its coefficients. Returns false if one is not an
  /// integer.
  [[nodiscard]] bool fit_coefficients(std::span<std::int64_t> values) const;
  /// A polynomial's value at `point` is the dot product of its coefficients and `basis`.
  void evaluate_basis(const Dims& point, Basis& basis) const;

  /// For each variable, distinct coordinates: one more than its degree.
  std::vector<Dims> nodes;
};

}  // namespace fw::driver
