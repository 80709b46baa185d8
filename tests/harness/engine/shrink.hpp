#pragma once

#include <string>

#include "tests/harness/engine/check.hpp"

namespace fw::harness {

/// Returns a smaller case for which `check_case` still fails.
Case shrink_case(Case test_case, const CheckOptions& check_options);

/// Describes the shrunk case, its failure, and each pass whose removal makes the failure disappear.
std::string diagnose_failure(const Case& test_case, const CheckFailure& failure, CheckOptions check_options);

}  // namespace fw::harness
