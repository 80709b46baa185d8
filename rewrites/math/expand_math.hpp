#pragma once

#include "rewrites/pass.hpp"

namespace fw::rewrites {

/// Expands math functions into primitive operations. It depends only on dtypes and constants, so it is valid
/// at any IR level and gives the same bits for every shape.
int expand_math(ir::Function& function, const Context& context);

}  // namespace fw::rewrites
