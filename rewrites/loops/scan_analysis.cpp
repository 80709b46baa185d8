#include "rewrites/loops/scan_analysis.hpp"

#include <utility>

#include "ir/nest.hpp"

namespace fw::rewrites {

using namespace ir;

std::optional<AssociativeStep> find_associative_step(const Function& function, const Op& scan) {
  const Region& region = function[scan.regions[0]];
  if (region.ops.size() != 1 || region.arguments.size() != 1) return std::nullopt;
  const Op& step = function[region.ops[0]];
  switch (step.code) {
    case Opcode::add:
    case Opcode::mul:
      if (is_float(function.dtype(step.result()))) return std::nullopt;
      break;
    case Opcode::min:
    case Opcode::max:
    case Opcode::fmin:
    case Opcode::fmax:
    case Opcode::bit_and:
    case Opcode::bit_or:
    case Opcode::bit_xor: break;
    default: return std::nullopt;
  }
  const bool is_previous_first = step.operands[0] == region.arguments[0];
  if (region.yields[0] != step.result() || is_previous_first == (step.operands[1] == region.arguments[0]))
    return std::nullopt;
  return AssociativeStep{step.code, step.operands[is_previous_first ? 1 : 0]};
}

bool is_scan_along(const Function& function, const Op& op, std::size_t axis) {
  return op.code == Opcode::scan && std::cmp_equal(get_scan_axis(op), axis) &&
         varies_along(function.shape(op.result()), axis);
}

bool is_serial_scan(const Function& function, const Op& op, std::size_t vector_axis) {
  return is_scan_along(function, op, vector_axis) && !find_associative_step(function, op);
}

std::int64_t count_scan_step_operations(const Function& function, const Op& scan) {
  std::int64_t count = 0;
  function.walk(scan.regions[0], [&](OpId) { ++count; });
  return count;
}

}  // namespace fw::rewrites
