#pragma once

#include "abi/kernel.hpp"
#include "rewrites/pass.hpp"

namespace fw::rewrites {

/// Lowers a kernel-level `function`, whose math functions are expanded, to explicit vector loops. With
/// `streaming`, the loops prefetch and use non-temporal stores.
abi::KernelMetadata vectorize(ir::Function& function, const TargetFeatures& target, bool streaming);

}  // namespace fw::rewrites
