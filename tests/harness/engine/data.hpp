#pragma once

#include "tests/harness/engine/case.hpp"
#include "tests/harness/engine/random.hpp"

namespace fw::harness {

/// The shape that a case's inputs broadcast to.
Dims generate_domain(Random& random);
/// Inputs named x0, x1 and so on. The first is an array of shape `domain`.
std::vector<Input> generate_inputs(Random& random, const Dims& domain);
/// If `for_output`, no two elements share an address.
Layout generate_layout(Random& random, bool for_output);

}  // namespace fw::harness
