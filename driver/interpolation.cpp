#include "driver/interpolation.hpp"

namespace fw::driver {

std::size_t InterpolationGrid::count_points() const {
  std::size_t count = 1;
  for (const Dims& coordinates : nodes) count *= coordinates.size();
  return count;
}

Dims InterpolationGrid::get_point(std::size_t index) const {
  Dims point;
  for (const Dims& coordinates : nodes) {
    point.push_back(coordinates[index % coordinates.size()]);
    index /= coordinates.size();
  }
  return point;
}

bool InterpolationGrid::fit_coefficients(std::span<std::int64_t> values) const {
  std::size_t stride = 1;
  for (const Dims& coordinates : nodes) {
    for (std::size_t order = 1; order < coordinates.size(); ++order) {
      for (std::size_t index = values.size(); index-- > 0;) {
        const std::size_t node = index / stride % coordinates.size();
        if (node < order) continue;
        const std::int64_t distance = coordinates[node] - coordinates[node - order];
        std::int64_t difference = 0;
        if (__builtin_sub_overflow(values[index], values[index - stride], &difference) ||
            difference == INT64_MIN || difference % distance != 0)
          return false;
        values[index] = difference / distance;
      }
    }
    stride *= coordinates.size();
  }
  return true;
}

void InterpolationGrid::evaluate_basis(const Dims& point, Basis& basis) const {
  basis[0] = 1;
  std::size_t stride = 1;
  for (std::size_t variable = 0; variable < nodes.size(); ++variable) {
    const Dims& coordinates = nodes[variable];
    for (std::size_t node = 1; node < coordinates.size(); ++node) {
      for (std::size_t index = node * stride; index < (node + 1) * stride; ++index)
        basis[index] = basis[index - stride] * (point[variable] - coordinates[node - 1]);
    }
    stride *= coordinates.size();
  }
}

}  // namespace fw::driver
