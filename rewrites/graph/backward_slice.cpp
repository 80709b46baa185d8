#include "rewrites/graph/backward_slice.hpp"

#include <algorithm>

#include "ir/analysis.hpp"

namespace fw::rewrites {

using namespace ir;

void BackwardSlice::clear() {
  for (const ValueId value : values_) has_value_[to_index(value)] = 0;
  for (const OpId id : ops_) has_op_[to_index(id)] = 0;
  values_.clear();
  ops_.clear();
  leaves_.clear();
}

void BackwardSlice::add_value(ValueId value) {
  if (contains(value)) return;
  has_value_[to_index(value)] = 1;
  values_.push_back(value);
}

void BackwardSlice::add_op(OpId id) {
  if (contains(id)) return;
  has_op_[to_index(id)] = 1;
  ops_.push_back(id);
  const Op& op = function_[id];
  if (op.code == Opcode::while_) {
    add_value(op.operands[0]);
    add_value(function_[op.regions[0]].yields[0]);
  } else {
    for (const ValueId operand : op.operands) add_value(operand);
  }
}

void BackwardSlice::add_definition(ValueId value) {
  const Value& definition = function_[value];
  const OpId id = definition.op != no_op ? definition.op : function_[definition.region].owner;
  add_op(id);
  const Op& op = function_[id];
  const std::size_t k = definition.index;
  if (op.code == Opcode::while_) {
    const Region& body = function_[op.regions[0]];
    for (const ValueId carried : {op.operands[k + 1], body.arguments[k], body.yields[k + 1]})
      add_value(carried);
  } else if (op.code == Opcode::scan) {
    const Region& body = function_[op.regions[0]];
    for (const Values* values : {&op.results, &body.arguments, &body.yields}) {
      for (const ValueId carried : *values) add_value(carried);
    }
  } else {
    for (const RegionId region : op.regions) add_value(function_[region].yields[k]);
  }
}

void BackwardSlice::trace(std::span<const ValueId> roots, const SliceBoundary& is_boundary) {
  clear();
  for (const ValueId root : roots) add_value(root);
  const std::size_t root_count = values_.size();
  // `values_` is the worklist, and grows during the loop.
  for (std::size_t next = 0; next < values_.size(); ++next) {
    const ValueId value = values_[next];
    if (next >= root_count && is_boundary && is_boundary(value)) {
      leaves_.push_back(value);
    } else {
      add_definition(value);
    }
  }
}

namespace {

void mark_fallible(const Function& function, RegionId region, std::vector<bool>& fallible) {
  const auto any_fallible = [&](const Values& values) {
    return std::ranges::any_of(values, [&](ValueId value) { return fallible[to_index(value)]; });
  };
  for (const OpId id : function[region].ops) {
    const Op& op = function[id];
    bool fails = any_fallible(op.operands) || has_flag(op.code, flag::can_fail) ||
                 (op.code == Opcode::while_ && may_exceed_iteration_limit(op));
    for (const RegionId inner : op.regions) {
      // A use of an argument keeps alive the values that later iterations yield to it, which have not been
      // visited yet.
      if (!function[inner].arguments.empty()) {
        const bool carries_fallible = any_fallible(find_free_values(function, op)) || can_fail(function, op);
        for (const ValueId argument : function[inner].arguments)
          fallible[to_index(argument)] = carries_fallible;
      }
      mark_fallible(function, inner, fallible);
      fails = fails || any_fallible(function[inner].yields);
    }
    for (const ValueId result : op.results) fallible[to_index(result)] = fails;
  }
}

}  // namespace

std::vector<bool> find_fallible_values(const Function& function) {
  std::vector<bool> fallible(function.values.size());
  mark_fallible(function, body_region, fallible);
  return fallible;
}

}  // namespace fw::rewrites
