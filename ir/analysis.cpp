#include "ir/analysis.hpp"

#include <algorithm>
#include <unordered_set>

namespace fw::ir {

Values find_free_values(const Function& function, const Op& op) {
  Values values;
  if (op.regions.empty() && op.operands.size() <= 3) {
    for (const ValueId value : op.operands) {
      if (std::ranges::find(values, value) == values.end()) values.push_back(value);
    }
    return values;
  }
  std::unordered_set<RegionId> nested_regions;
  std::unordered_set<ValueId> seen;
  const auto record_uses = [&](const Values& uses) {
    for (const ValueId value : uses) {
      if (!nested_regions.contains(function[value].region) && seen.insert(value).second)
        values.push_back(value);
    }
  };
  const auto visit = [&](const auto& self, const Op& user) -> void {
    record_uses(user.operands);
    for (const RegionId region : user.regions) {
      nested_regions.insert(region);
      for (const OpId id : function[region].ops) self(self, function[id]);
      record_uses(function[region].yields);
    }
  };
  visit(visit, op);
  return values;
}

std::vector<int> count_uses(const Function& function) {
  std::vector<int> counts(function.values.size());
  const auto count = [&](const Values& uses) {
    for (const ValueId value : uses) ++counts[to_index(value)];
  };
  count(function.body().yields);
  function.walk(body_region, [&](OpId id) {
    count(function[id].operands);
    for (const RegionId region : function[id].regions) count(function[region].yields);
  });
  return counts;
}

bool can_fail(const Function& function, const Op& op) {
  if (has_flag(op.code, flag::can_fail)) return true;
  if (op.code == Opcode::while_ && may_exceed_iteration_limit(op)) return true;
  return std::ranges::any_of(op.regions, [&](RegionId region) {
    return std::ranges::any_of(function[region].ops,
                               [&](OpId id) { return can_fail(function, function[id]); });
  });
}

bool may_exceed_iteration_limit(const Op& loop) {
  return get_trip_count_bound(loop) == 0 || get_trip_count_bound(loop) > get_iteration_limit(loop);
}

Domain Domain::of(const Function& function, const Op& op) {
  const std::span attributes(op.attributes);
  if (op.code == Opcode::fused) {
    return {Shape(attributes.first(attributes.size() / 2)), Dims(attributes.last(attributes.size() / 2))};
  }
  const Shape& shape = function.shape(op.operands[0]);
  Domain domain{shape, Dims::filled(shape.size(), 0)};
  for (const std::int64_t axis : get_reduced_axes(op)) domain.reduced[axis] = shape[axis] != 1 ? 1 : 0;
  return domain;
}

Attributes Domain::encode() const {
  Attributes attributes(shape.begin(), shape.end());
  attributes.insert(attributes.end(), reduced.begin(), reduced.end());
  return attributes;
}

bool Domain::reduces() const { return std::ranges::find(reduced, 1) != reduced.end(); }

Shape Domain::get_result_shape() const {
  Shape extents = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (reduced[axis] != 0) extents[axis] = 1;
  }
  return extents;
}

}  // namespace fw::ir
