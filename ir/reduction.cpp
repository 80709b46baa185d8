#include "ir/reduction.hpp"

namespace fw::ir {

SumOrder SumOrder::of(const Function& function, const Op& op) {
  if (op.code == Opcode::fused) {
    for (const OpId inner : function[op.regions[0]].ops) {
      if (SumOrder found = of(function, function[inner]); found.is_fixed()) return found;
    }
  }
  SumOrder sum;
  if (!is_reduction(op.code) || get_reduction_order(op) == ReductionOrder::any) return sum;
  const Shape& shape = function.shape(op.operands[0]);
  for (const std::int64_t axis : get_reduced_axes(op)) {
    if (shape[axis] == 1) continue;
    sum.order = get_reduction_order(op);
    sum.axes.push_back(axis - std::ssize(shape));
    sum.term_count *= shape[axis];
  }
  return sum;
}

}  // namespace fw::ir
