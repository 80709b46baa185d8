#include "ir/rewriter.hpp"

#include <algorithm>
#include <ranges>

namespace fw::ir {
namespace {

bool has_effect(const Function& function, const Op& op) {
  const auto region_has_effect = [&](RegionId region) {
    return std::ranges::any_of(function[region].ops,
                               [&](OpId id) { return has_effect(function, function[id]); });
  };
  return has_flag(op.code, flag::effect) || std::ranges::any_of(op.regions, region_has_effect);
}

int remove_dead_ops(Function& function, RegionId region, std::vector<bool>& is_used) {
  for (const ValueId value : function[region].yields) is_used[to_index(value)] = true;
  int removed_count = 0;
  for (OpId& id : std::views::reverse(function[region].ops)) {
    const Op& op = function[id];
    if (std::ranges::none_of(op.results, [&](ValueId value) { return is_used[to_index(value)]; }) &&
        !has_effect(function, op)) {
      id = no_op;
      continue;
    }
    for (const ValueId value : op.operands) is_used[to_index(value)] = true;
    for (const RegionId inner : op.regions) removed_count += remove_dead_ops(function, inner, is_used);
  }
  return removed_count + static_cast<int>(std::erase(function[region].ops, no_op));
}

}  // namespace

std::vector<Type> Rewriter::convert_types(const Values& old_values) const {
  std::vector<Type> types;
  types.reserve(old_values.size());
  for (const ValueId value : old_values) types.push_back(convert_type(old_.type(value)));
  return types;
}

Function Rewriter::run() { return builder_.finish(inline_region(body_region)); }

void Rewriter::clone(const Op& op) {
  std::vector<RegionId> regions;
  regions.reserve(op.regions.size());
  for (const RegionId region : op.regions) {
    const bool allows_hoisting =
        op.code == Opcode::if_ || op.code == Opcode::while_ || op.code == Opcode::scan;
    regions.push_back(clone_region(region, allows_hoisting ? hoisting_ : Hoisting::off));
  }
  builder_.inherit_origin(op);
  if (op.results.size() == 1 && regions.empty()) {
    map(op.result(),
        builder_.emit(op.code, get_mapped(op.operands), convert_type(old_.type(op.result())), op.attributes));
    return;
  }
  const OpId id = builder_.create(op.code, get_mapped(op.operands), convert_types(op.results), op.attributes,
                                  std::move(regions));
  map(op.results, builder_.function()[id].results);
}

RegionId Rewriter::clone_region(RegionId region, Hoisting hoisting) {
  map(old_[region].arguments, builder_.open(convert_types(old_[region].arguments), hoisting));
  return builder_.close(inline_region(region));
}

Values Rewriter::inline_region(RegionId region) {
  for (const OpId id : old_[region].ops) {
    builder_.inherit_origin(old_[id]);
    rewrite(old_[id]);
  }
  return get_mapped(old_[region].yields);
}

Values Rewriter::get_mapped(const Values& old_values) const {
  Values values(old_values.size());
  std::ranges::transform(old_values, values.begin(), [&](ValueId value) { return get_mapped(value); });
  return values;
}

void Rewriter::map(const Values& old_values, const Values& values) {
  for (std::size_t k = 0; k < old_values.size(); ++k) map(old_values[k], values[k]);
}

int remove_dead_code(Function& function) {
  std::vector<bool> is_used(function.values.size());
  return remove_dead_ops(function, body_region, is_used);
}

}  // namespace fw::ir
