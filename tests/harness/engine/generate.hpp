#pragma once

#include <cstdint>

#include "tests/harness/engine/case.hpp"

namespace fw::harness {

/// Returns a well-typed case. At most one operation in it may fail at run time, so that the error kind is
/// deterministic.
Case generate_case(std::uint64_t seed);

}  // namespace fw::harness
