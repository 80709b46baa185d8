#pragma once

#include "fusewise/kernel.hpp"
#include "target/features.hpp"

namespace fw::platform {

/// The instruction set that `level` selects on this machine, with this machine's cache sizes. Throws if the
/// CPU lacks that instruction set.
target::TargetFeatures get_host_features(CpuLevel level);

}  // namespace fw::platform
