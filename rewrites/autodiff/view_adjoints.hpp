#pragma once

#include <vector>

#include "rewrites/autodiff/differential.hpp"

namespace fw::rewrites::autodiff {

struct ViewAdjoint {
  ir::ViewMap map;
  Differential adjoint;
};

/// Returns the adjoint of an array of `shape`, given those of its views.
OptionalDifferential transpose_views(DifferentialBuilder& differentials, const ir::Shape& shape,
                                     std::vector<ViewAdjoint> views);

}  // namespace fw::rewrites::autodiff
