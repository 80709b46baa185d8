#pragma once

#include "abi/plan.hpp"

namespace fw::driver {

/// Whether interpreting `step` is much quicker than compiling it. `scale` is as in
/// `abi::Plan::StepInterpreter`.
bool is_small_step(const abi::Step& step, double scale);

/// The `abi::Plan::StepInterpreter` of a `Plan`. It interprets the first launch of a kernel if that is much
/// quicker than generating code. With the option `verify`, it also generates the code, and compares the
/// results.
bool interpret_step(const abi::Plan& base, std::size_t step_index, double scale,
                    const abi::StepRunner& run_step);

}  // namespace fw::driver
