// Removes the unused results of groups, branches and loops, and the operations that only they need.
//
//   %a, %b = fused { yield (exp %x), (log %x) }    =>    %a = fused { yield (exp %x) }
//   yield %a                                             yield %a
#include <algorithm>

#include "rewrites/graph/backward_slice.hpp"
#include "rewrites/graph/groups.hpp"
#include "rewrites/graph/passes.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

/// Keeps the first `skipped` values, and those of the rest that are `live`.
void keep_live_values(Values& values, const std::vector<bool>& live, std::size_t skipped = 0) {
  for (std::size_t k = 0; k < live.size(); ++k) {
    if (!live[k]) values[skipped + k] = no_value;
  }
  std::erase(values, no_value);
}

void renumber_values(Function& function, const Values& values) {
  for (std::uint32_t k = 0; k < values.size(); ++k) function.values[to_index(values[k])].index = k;
}

int drop_results(Function& function, Op& op, const BackwardSlice& needed) {
  const bool is_loop = op.code == Opcode::while_;
  // A loop-carried value keeps its result even if that is unused.
  const Values& candidates = is_loop ? function[op.regions[0]].arguments : op.results;
  const auto dead_count =
      std::ranges::count_if(candidates, [&](ValueId value) { return !needed.contains(value); });
  if (dead_count == 0) return 0;
  std::vector<bool> live;
  for (const ValueId value : candidates) live.push_back(needed.contains(value));

  keep_live_values(op.results, live);
  renumber_values(function, op.results);
  for (const RegionId region : op.regions) keep_live_values(function[region].yields, live, is_loop ? 1 : 0);
  if (is_loop) {
    keep_live_values(op.operands, live, 1);
    keep_live_values(function[op.regions[0]].arguments, live);
    renumber_values(function, function[op.regions[0]].arguments);
  }
  return static_cast<int>(dead_count);
}

int drop_in_region(Function& function, RegionId region, const BackwardSlice& needed) {
  int dropped_count = 0;
  for (const OpId id : function[region].ops) {
    Op& op = function[id];
    if (op.regions.empty()) continue;
    if (!needed.contains(id)) {
      dropped_count += static_cast<int>(op.results.size());
      continue;
    }
    const int results = drop_results(function, op, needed);
    dropped_count += results;
    for (const RegionId inner : op.regions) dropped_count += drop_in_region(function, inner, needed);
    if (results > 0 && op.code == Opcode::fused) shrink_domain(function, id);
  }
  std::erase_if(function[region].ops, [&](OpId id) { return !needed.contains(id); });
  return dropped_count;
}

}  // namespace

int drop_dead_outputs(Function& function, const Context& /*context*/) {
  if (function.regions.size() == 1) return 0;
  BackwardSlice needed(function);
  needed.trace(function.body().yields);
  return drop_in_region(function, body_region, needed);
}

}  // namespace fw::rewrites
