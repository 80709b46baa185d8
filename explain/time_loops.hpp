#pragma once

#include <cstddef>
#include <string>

#include "abi/plan.hpp"

namespace fw::explain {

/// Returns a line for each time loop that begins at the step `step_index`.
std::string describe_time_loops(const abi::Plan& plan, std::size_t step_index);

/// The end of the outermost loop that contains the step `step_index`, or else of that step.
std::size_t find_end_of_statement(const abi::Plan& plan, std::size_t step_index);

}  // namespace fw::explain
