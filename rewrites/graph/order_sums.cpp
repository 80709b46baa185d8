// Fixes the order of each float sum and product from its operand's shape and layout, before any other pass
// can change what the operand is computed from. `ir/reduction.hpp` describes the orders.
//
//   %x = input {strides=[4,400]} : f32[100,50]        %x = input {strides=[4,400]} : f32[100,50]
//   %s = reduce_sum %x {axes=[0,1] order=0}      =>   %s = reduce_sum %x {axes=[1,0] order=2}
#include <algorithm>
#include <ranges>
#include <utility>

#include "ir/analysis.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/graph/passes.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

bool depends_on_order(const Function& function, const Op& op) {
  return (op.code == Opcode::reduce_sum || op.code == Opcode::reduce_prod) &&
         is_float(function.dtype(op.result()));
}

/// The innermost axis that is too long to unroll is vectorised, so that axis determines the order.
ReductionOrder choose_order(const Domain& domain, const Dims& layout) {
  std::int64_t reduced_count = 1;
  std::int64_t unreduced_count = 1;
  for (const std::int64_t axis : std::views::reverse(layout)) {
    (domain.reduced[axis] != 0 ? reduced_count : unreduced_count) *= domain.shape[axis];
    if (reduced_count > max_short_sum_length) return ReductionOrder::interleaved;
    if (unreduced_count > CostModel::max_short_extent) break;
  }
  return ReductionOrder::sequential;
}

}  // namespace

int order_sums(Function& function, const Context& /*context*/) {
  std::vector<Dims> layouts;
  int sum_count = 0;
  function.walk(body_region, [&](OpId id) {
    Op& op = function[id];
    if (!depends_on_order(function, op)) return;
    const Domain domain = Domain::of(function, op);
    if (layouts.empty() && domain.shape.size() > 1)
      layouts = infer_memory_orders(function, /*follows_tables=*/false);
    const Dims layout =
        domain.shape.size() > 1 ? layouts[to_index(op.operands[0])] : Dims::filled(domain.shape.size(), 0);
    Attributes attributes;
    for (const std::int64_t axis : layout) {
      if (std::ranges::contains(get_reduced_axes(op), axis)) attributes.push_back(axis);
    }
    attributes.push_back(std::to_underlying(choose_order(domain, layout)));
    op.attributes = std::move(attributes);
    ++sum_count;
  });
  return sum_count;
}

}  // namespace fw::rewrites
