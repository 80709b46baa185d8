#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "bench/workloads.hpp"

namespace fw::bench {

inline constexpr std::array<std::int64_t, 3> element_counts{1'000, 100'000, 10'000'000};

/// Registers WORKLOAD/ENGINE/N for each engine and element count, and WORKLOAD/compile. `fast_math` is the
/// option of the engines `fused`, `unfused` and `one_thread`.
void register_workloads(const std::vector<Workload>& workloads, bool with_handwritten, bool fast_math);
/// Registers pass/NAME/on for each workload, and pass/NAME/off if NAME is an optional pass.
void register_passes(const std::vector<Workload>& workloads);
/// Registers chain/compile/OPERATIONS.
void register_long_formulas();

}  // namespace fw::bench
