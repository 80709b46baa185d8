#pragma once

#include "rewrites/pass.hpp"

namespace fw::rewrites {

/// The bytes of the vector registers that the kernel-level `kernel` runs fastest with. They are half those of
/// `target` if full ones lower the clock frequency, and scalar code bounds the loop.
int choose_register_bytes(const ir::Function& kernel, const TargetFeatures& target);

}  // namespace fw::rewrites
