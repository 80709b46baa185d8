#pragma once

#include "interpreter/operations.hpp"

namespace fw::interpreter {

/// The real part for the `index` 0, and the imaginary part for 1. It shares the memory of `source`.
Tensor view_component(const Tensor& source, std::int64_t index);
Tensor interleave_components(const Tensor& real, const Tensor& imag);
/// `op` is a `complex_math`, with a result of `shape`.
Tensor apply_complex_math(const ir::Op& op, const Tensors& operands, const ir::Shape& shape);

}  // namespace fw::interpreter
