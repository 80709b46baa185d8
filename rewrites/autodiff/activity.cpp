#include "rewrites/autodiff/activity.hpp"

#include <algorithm>

#include "ir/accessors.hpp"

namespace fw::rewrites::autodiff {

using namespace ir;

bool is_differentiable_operand(const Function& function, const Op& op, std::size_t index) {
  if (function.dtype(op.result()) == DType::boolean) return false;
  switch (op.code) {
    case Opcode::floor:
    case Opcode::ceil:
    case Opcode::trunc:
    case Opcode::rint:
    case Opcode::floor_div: return false;
    case Opcode::cast:
      return is_integer(function.dtype(op.result())) == is_integer(function.dtype(op.operands[0]));
    case Opcode::copysign:
    case Opcode::gather:
    case Opcode::reduce_argmin:
    case Opcode::reduce_argmax: return index == 0;
    case Opcode::where:
    case Opcode::check: return index != 0;
    case Opcode::scatter: return index != 1;
    case Opcode::compact: return index == 1;
    default: return true;
  }
}

Activity::Activity(const Function& function, std::span<const Input> variables) : function_(&function) {
  for (const OpId id : function.body().ops) {
    const Op& op = function[id];
    if (op.code == Opcode::input && std::ranges::contains(variables, get_buffer_index(op), &Input::index))
      insert(op.result());
    propagate(op);
  }
}

bool Activity::contains_any(const Values& values) const {
  return std::ranges::any_of(values, [&](ValueId value) { return contains(value); });
}

void Activity::propagate(const Op& op) {
  if (is_loop(op)) return propagate_loop(op);
  for (const RegionId arm : op.regions) {
    propagate_region(arm);
    for (std::size_t index = 0; index < op.results.size(); ++index) {
      if (contains((*function_)[arm].yields[index])) insert(op.results[index]);
    }
  }
  for (std::size_t index = 0; index < op.operands.size(); ++index) {
    if (contains(op.operands[index]) && is_differentiable_operand(*function_, op, index)) insert(op.result());
  }
}

void Activity::require_real_operands(const Op& op) const {
  for (const ValueId operand : op.operands) {
    if (!contains(operand)) continue;
    if (op.code == Opcode::bitcast && function_->dtype(operand) != function_->dtype(op.result())) {
      throw Refusal{Error::Kind::unsupported, op.source_offset,
                    "a function of a float's bits, such as `frexp`, `nextafter`, `spacing` or `view`, has no "
                    "derivative"};
    }
    require_real_value(operand, op.source_offset);
  }
}

void Activity::require_real_value(ValueId value, SourceOffset source_offset) const {
  if (contains(value) && is_complex(function_->dtype(value)))
    throw Refusal{Error::Kind::unsupported, source_offset, "derivatives of complex values are not supported"};
}

void Activity::propagate_region(RegionId region) {
  for (const OpId id : (*function_)[region].ops) propagate((*function_)[id]);
}

void Activity::propagate_loop(const Op& loop) {
  const Region& body = (*function_)[loop.regions[0]];
  const std::size_t first = count_conditions(loop);
  for (bool has_changed = true; has_changed;) {
    propagate_region(loop.regions[0]);
    has_changed = false;
    for (std::size_t index = 0; index < loop.results.size(); ++index) {
      if (!contains(loop.operands[first + index]) && !contains(body.yields[first + index])) continue;
      has_changed = active_.insert(body.arguments[index]).second || has_changed;
      insert(loop.results[index]);
    }
  }
}

}  // namespace fw::rewrites::autodiff
