#pragma once

#include "frontend/functions.hpp"

// The rows of the scatter section that sum weights into bins.
namespace fw::frontend {

Value build_bincount(const Invocation& call);
Value build_histogram(const Invocation& call);
Value build_histogram2d(const Invocation& call);

}  // namespace fw::frontend
