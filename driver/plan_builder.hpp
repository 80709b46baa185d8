#pragma once

#include "driver/plan.hpp"

namespace fw::driver {

/// Fills in the steps, temporaries and results of `plan` from `program`, which is at the nest level.
/// `plan.formula` must be set.
void build_steps(const ir::Function& program, const rewrites::Context& context, Plan& plan);

}  // namespace fw::driver
