#pragma once

#include <vector>

#include "fusewise/arrow.hpp"

namespace fw::arrow {

/// Converts a result of a kernel to Arrow's layout. It is null where any of the bitmaps `validities` has a 0.
Result make_result(const Array& values, std::vector<Array> validities);

}  // namespace fw::arrow
