#pragma once

#include "rewrites/loops/vector/emitter.hpp"

// The accumulators of a sum in `ReductionOrder::interleaved`, as a queue of vectors, for loops of any width.
// A vector of terms is added to the front of the queue, which then rotates. The final reduction combines
// lanes that are a fixed distance apart, so it gives the same bits for every rotation of the queue.
namespace fw::rewrites::interleaved {

/// Accumulators that all hold the scalar `identity`, in vectors of at most `lane_count` lanes.
Terms make_queue(Term identity, std::int64_t lane_count);
/// The accumulators of `queue` in narrower vectors of `lane_count` lanes.
Terms split_queue(VectorEmitter& emitter, const Terms& queue, std::int64_t lane_count);
Terms add_terms(VectorEmitter& emitter, ir::Opcode reduction, Terms queue, Term terms);
Term reduce_queue(VectorEmitter& emitter, ir::Opcode reduction, Terms queue);

}  // namespace fw::rewrites::interleaved
