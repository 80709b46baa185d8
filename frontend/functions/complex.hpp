#pragma once

#include "frontend/functions.hpp"

namespace fw::frontend {

Section get_complex_section();

using FunctionBuilder = Value (*)(const Invocation&);

/// Returns the callback for `call`: that of its table row, unless an argument is complex and the function has
/// an overload for that. Throws if an argument is complex and the function is not known to support it.
FunctionBuilder select_complex_overload(Emitter& emitter, const Call& call, std::span<const Value> arguments);

}  // namespace fw::frontend
