#pragma once

#include "fusewise/types.hpp"

namespace fw::arrow {

/// Returns the format string of `dtype` in Arrow's C data interface, or null if Arrow has no such type.
const char* find_format(DType dtype);

}  // namespace fw::arrow
