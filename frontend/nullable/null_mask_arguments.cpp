#include "frontend/nullable/null_mask_arguments.hpp"

#include <algorithm>
#include <unordered_set>

#include "frontend/arrays.hpp"
#include "frontend/masked.hpp"
#include "frontend/nullable/nullable.hpp"
#include "frontend/operators.hpp"
#include "ir/accessors.hpp"

namespace fw::frontend {
namespace {

/// Returns the role of `op` if it is an input of `request`.
NullMaskRole get_null_mask_role(const ir::Op* op, const Request& request) {
  if (op == nullptr || op->code != ir::Opcode::input ||
      ir::get_buffer_index(*op) >= std::ssize(request.input_types))
    return NullMaskRole::none;
  return request.input_types[ir::get_buffer_index(*op)].labels.null_mask_role;
}

}  // namespace

Value NullMaskArguments::attach_mask(const Value& values, const Value& mask) {
  has_masks_ = true;
  if (mask.dtype != DType::boolean || emitter_.get_shape(mask) != emitter_.get_shape(values))
    throw Error(Error::Kind::value, "a null mask must be a bool array with the shape of its column");
  return make_nullable(emitter_, values, mask);
}

Value NullMaskArguments::select_result(const Value& value, std::size_t index) {
  if (!has_masks_ || index < request_.results.size() / 2) return get_nullable_values(value);
  deferred_masks_.resize(request_.results.size());
  const Value mask = get_null_mask(value);
  if (is_masked(mask)) return mask;
  return mask.is_literal() ? mask : remove_deferred_masks(mask.id, deferred_masks_[index]);
}

Value NullMaskArguments::remove_deferred_masks(ir::ValueId mask, std::vector<std::size_t>& deferred) {
  const ir::Function& graph = emitter_.get_builder().function();
  Value remainder = Value::from_bool(false);
  std::unordered_set<ir::ValueId> visited;
  for (std::vector pending{mask}; !pending.empty();) {
    const ir::ValueId id = pending.back();
    pending.pop_back();
    if (!visited.insert(id).second) continue;
    const ir::Op* op = graph.get_producer(id);
    if (op != nullptr && op->code == ir::Opcode::bit_or) {
      pending.append_range(op->operands);
    } else if (get_null_mask_role(op, request_) == NullMaskRole::deferred_mask) {
      deferred.push_back(ir::get_buffer_index(*op));
    } else {
      remainder = emit_or(emitter_, remainder, emitter_.make_array_value(id));
    }
  }
  return remainder;
}

void NullMaskArguments::complete_trace(const ir::Function& graph, LabelTrace& trace) {
  if (!has_masks_) return;
  trace.deferred_null_masks = std::move(deferred_masks_);
  for (const ir::OpId id : graph.body().ops) {
    if (get_null_mask_role(&graph[id], request_) != NullMaskRole::none)
      trace.read_null_masks.push_back(ir::get_buffer_index(graph[id]));
  }
}

}  // namespace fw::frontend
