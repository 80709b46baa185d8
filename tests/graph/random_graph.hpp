#pragma once

#include <cstdint>

#include "ir/function.hpp"

namespace fw::rewrites {

/// Returns a graph of int64 operations, so that every result is exact in any evaluation order: views, stacks,
/// gathers that sometimes fail, reductions, branches and loops, on shared values whose shapes broadcast in
/// many ways.
ir::Function generate_random_graph(std::uint32_t seed);

}  // namespace fw::rewrites
