#pragma once

#include "ir/function.hpp"

namespace fw::rewrites {

/// Applies the option `fast_math` to the front end's graph.
void apply_fast_math(ir::Function& graph);

}  // namespace fw::rewrites
