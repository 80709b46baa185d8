#pragma once

#include "rewrites/loops/vector/emitter.hpp"

// A reduction as an identity state and a commutative operation on two states. A state is one value, or for
// `reduce_argmin` and `reduce_argmax` a value and its index.
namespace fw::rewrites {

Terms make_identity_state(VectorEmitter& emitter, ir::Opcode reduction, DType dtype);
Terms combine_states(ir::Opcode reduction, const Terms& a, const Terms& b);
/// A cheaper `combine_states` for `reduce_argmin` or `reduce_argmax`, if the index of `b` is the greater in
/// every lane.
Terms combine_ordered_states(ir::Opcode reduction, const Terms& a, const Terms& b);
/// Horizontal reduction: combines the two halves of `state` until `lane_count` lanes remain; 0 gives scalars.
Terms reduce_lanes(VectorEmitter& emitter, ir::Opcode reduction, Terms state, std::int64_t lane_count);
using StateCombiner = std::function<Terms(const Terms&, const Terms&)>;
/// The same with any operation on two states.
Terms fold_lanes(VectorEmitter& emitter, Terms state, std::int64_t lane_count, const StateCombiner& combine);

}  // namespace fw::rewrites
