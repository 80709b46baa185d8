#pragma once

#include "jit/target_lowering.hpp"

namespace fw::jit::x86 {

/// Returns the lowering for AVX2 and AVX-512.
const TargetLowering& get_lowering();

}  // namespace fw::jit::x86
