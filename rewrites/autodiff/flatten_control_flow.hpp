#pragma once

#include "rewrites/autodiff/differentiate.hpp"

namespace fw::rewrites::autodiff {

enum class Mode : std::uint8_t { forward, reverse };

/// Converts each active `if` to `where`. For reverse mode, it also unrolls the loops that index an active
/// array.
ir::Function flatten_control_flow(const ir::Function& graph, std::span<const Input> variables, Mode mode);

}  // namespace fw::rewrites::autodiff
