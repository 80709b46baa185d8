#pragma once

#include <span>
#include <string>

#include "fusewise/kernel.hpp"

namespace fw::cli {

/// Returns a report of the differences between `results` and the reference interpreter's, with both run
/// times.
std::string check_results(const Kernel& kernel, std::span<const Argument> arguments,
                          std::span<const Array> results);

}  // namespace fw::cli
