#pragma once

#include <unordered_map>

#include "ir/nest.hpp"

namespace fw::rewrites {

/// A load at a small constant offset from another load.
struct StencilLoad {
  const ir::Op* base;  ///< The first load of the stencil, whose own offset is 0.
  std::int64_t rows;
  std::int64_t columns;
};

/// Finds the loads of `nest` that are contiguous along the vectorised axis and belong to a stencil. With
/// `across_rows`, a stencil also extends along the next outer axis.
std::unordered_map<const ir::Op*, StencilLoad> find_stencil_loads(const ir::Function& program,
                                                                  const ir::Op& nest, bool across_rows);

}  // namespace fw::rewrites
