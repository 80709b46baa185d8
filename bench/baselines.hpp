#pragma once

#include <oneapi/tbb/parallel_for.h>

#include <cstdint>
#include <functional>
#include <string>

#include "bench/workloads.hpp"

namespace fw::bench {

/// Computes the outputs of the operands that it was created for, on all threads if `threaded`, else on one.
using Baseline = std::function<void(bool threaded)>;

/// Returns the hand-optimised loop for `workload`, which must be in `league/workloads.toml`.
Baseline make_handwritten_baseline(const std::string& workload, const Operands& operands);

/// Returns a memory-bandwidth baseline: it reads each input and writes each output once, interleaved, and
/// computes nothing.
Baseline make_streaming_baseline(const Operands& operands, bool use_nontemporal_stores);

/// Returns a baseline that splits `[0, count)` into one range per thread and calls `body(begin, end)` on
/// each.
template <class Body>
Baseline make_range_baseline(std::int64_t count, Body body) {
  return [count, body](bool threaded) {
    if (!threaded) return body(std::int64_t{0}, count);
    tbb::parallel_for(
        tbb::blocked_range<std::int64_t>(0, count),
        [&](const auto& range) { body(range.begin(), range.end()); }, tbb::static_partitioner{});
  };
}

}  // namespace fw::bench
