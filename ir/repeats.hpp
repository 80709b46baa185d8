#pragma once

#include <cstdint>
#include <optional>

#include "ir/accessors.hpp"

// Utilities for `repeat`, the loop over whole arrays.
namespace fw::ir {

inline std::int64_t get_repeat_count(const Op& op) {
  return get_attribute(op, {Opcode::repeat, "trip_count"});
}

/// Whether `region` itself contains a `repeat`.
bool has_repeat(const Function& function, RegionId region = body_region);

/// Like `can_fail`, but it knows the range of the counter of a `repeat`, and so that `table[t]` is valid.
bool can_fail_in_some_iteration(const Function& function, const Op& op);

/// Removes the carried values of each `repeat` that no result depends on, and then all dead code.
void remove_dead_carried_values(Function& function);

/// Returns `function` with each `repeat` unrolled, or nullopt if that exceeds `max_operation_count`.
std::optional<Function> unroll_repeats(const Function& function, std::int64_t max_operation_count);

}  // namespace fw::ir
