// The operations whose elements are computed in a defined order, one at a time.
#pragma once

#include <functional>

#include "interpreter/operations.hpp"
#include "ir/function.hpp"

namespace fw::interpreter {

/// Runs a `reshape`, an `insert`, a `scatter` or a `compact`.
Tensor run_update(const ir::Function& graph, const ir::Op& op, const Tensors& operands);

/// `get_value` returns a value that is defined outside the region of `scan`.
Tensors run_scan(const ir::Function& graph, const ir::Op& scan,
                 const std::function<Tensor(ir::ValueId)>& get_value);

}  // namespace fw::interpreter
