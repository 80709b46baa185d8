#pragma once

#include "driver/plan.hpp"

namespace fw::driver {

/// Compiles the kernel of `steps[step_index]`. Other threads meanwhile compile those that later steps will
/// need.
const abi::KernelCode& compile_steps(const Plan& plan, std::size_t step_index, bool streaming);

}  // namespace fw::driver
