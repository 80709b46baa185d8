#pragma once

#include <span>

#include "fusewise/kernel.hpp"

namespace fw::runtime {

/// Allocates a result with `layout`, at an address whose stores do not stall the loads from `arguments`.
Array allocate_result(const View& layout, std::span<const Argument> arguments);

}  // namespace fw::runtime
