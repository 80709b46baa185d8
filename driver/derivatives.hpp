#pragma once

#include "driver/formula.hpp"

namespace fw::driver {

/// No `results` means all of them. The formula keeps all inputs either way.
std::shared_ptr<Formula> make_derived_formula(const Derivative& derivative, std::vector<std::size_t> results);

/// Types the innermost primal of `formula` for `inputs`, and differentiates its graph.
frontend::TypedFormula type_derived_formula(const Formula& formula, std::vector<frontend::InputType> inputs);

}  // namespace fw::driver
