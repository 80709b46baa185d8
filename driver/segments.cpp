#include "driver/segments.hpp"

#include <algorithm>
#include <set>

#include "ir/analysis.hpp"
#include "ir/rewriter.hpp"

namespace fw::driver {
namespace {

using namespace ir;

bool is_loop_state(const Function& graph, ValueId value) {
  const Op* producer = graph.get_producer(value);
  return producer == nullptr || producer->code == Opcode::repeat;
}

class SegmentExtractor : Rewriter {
 public:
  using Rewriter::Rewriter;

  Segment extract(const Values& roots, const StoredPredicate& is_stored) {
    std::set<OpId> ops;
    std::set<ValueId> stored_values;
    for (Values pending = roots; !pending.empty();) {
      const ValueId value = pending.back();
      pending.pop_back();
      if (is_loop_state(old(), value) || is_stored(value)) {
        stored_values.insert(value);
      } else if (ops.insert(old()[value].op).second) {
        pending.append_range(find_free_values(old(), *old().get_producer(value)));
      }
    }
    std::int64_t index = first_stored_input;
    for (const ValueId value : stored_values)
      map(value,
          builder().input(index++, old().type(value), c_strides(old().shape(value), old().dtype(value))));
    for (const OpId id : ops) clone(old()[id]);
    return {builder().finish(get_mapped(roots)), {std::from_range, stored_values}};
  }
};

/// Whether `value` is a scalar that the passes may fold to a constant.
bool is_constant_scalar(const Function& graph, ValueId value, int max_depth) {
  const Op* op = graph.get_producer(value);
  if (op == nullptr || max_depth == 0 || !graph.shape(value).empty()) return false;
  return op->code == Opcode::constant ||
         (is_elementwise(op->code) && std::ranges::all_of(op->operands, [&](ValueId operand) {
            return is_constant_scalar(graph, operand, max_depth - 1);
          }));
}

}  // namespace

Segment extract_segment(const Function& graph, const Values& roots, const StoredPredicate& is_stored) {
  return SegmentExtractor(graph).extract(roots, is_stored);
}

Values list_loop_invariants(const Function& graph, const Op& loop, const StoredPredicate& is_stored) {
  constexpr int max_constant_depth = 4;
  Op body = loop;
  body.operands.clear();
  std::set<ValueId> invariants;
  for (Values pending = find_free_values(graph, body); !pending.empty();) {
    const ValueId value = pending.back();
    pending.pop_back();
    if (is_loop_state(graph, value) || is_stored(value) ||
        is_constant_scalar(graph, value, max_constant_depth))
      continue;
    const Op& op = *graph.get_producer(value);
    if (op.code == Opcode::view || op.code == Opcode::copy || get_op_info(op.code).kind == OpKind::source) {
      pending.append_range(op.operands);
    } else {
      invariants.insert(value);
    }
  }
  return {std::from_range, invariants};
}

}  // namespace fw::driver
