#pragma once

#include <span>

#include "driver/formula.hpp"

namespace fw::driver {

/// The formula's graph for arguments and outputs like these. Bytes in the other order are swapped within the
/// graph, so that this fuses like any other operation.
frontend::TypedFormula type_call(const Formula& formula, std::span<const Argument> arguments,
                                 std::span<const View> outputs);

/// The same graph for these arguments alone, with constants in place of the scalar program's results.
frontend::TypedFormula type_with_constants(const Formula& formula, std::span<const Argument> arguments);

/// That graph, for callers that have no data. Throws if it is a probe.
ir::Function build_graph(const Formula& formula, std::span<const Argument> arguments);

}  // namespace fw::driver
