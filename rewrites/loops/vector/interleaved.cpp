#include "rewrites/loops/vector/interleaved.hpp"

#include <algorithm>

#include "rewrites/loops/vector/reducers.hpp"

namespace fw::rewrites::interleaved {

using namespace ir;

Terms make_queue(Term identity, std::int64_t lane_count) {
  const std::int64_t accumulator_count = interleaved_bytes / size_of(identity.get_dtype());
  lane_count = std::min(lane_count, accumulator_count);
  Terms queue(accumulator_count / lane_count, broadcast_to(identity, {lane_count}));
  return queue;
}

Terms split_queue(VectorEmitter& emitter, const Terms& queue, std::int64_t lane_count) {
  Terms subvectors;
  for (const Term& vector : queue) {
    for (std::int64_t first_lane = 0; first_lane < vector.get_shape()[0]; first_lane += lane_count)
      subvectors.push_back(emitter.emit_slice(vector, first_lane, lane_count));
  }
  return subvectors;
}

Terms add_terms(VectorEmitter& emitter, Opcode reduction, Terms queue, Term terms) {
  for (const Term& subvector : split_queue(emitter, {terms}, queue[0].get_shape()[0])) {
    queue[0] = combine_states(reduction, {queue[0]}, {subvector})[0];
    std::ranges::rotate(queue, queue.begin() + 1);
  }
  return queue;
}

Term reduce_queue(VectorEmitter& emitter, Opcode reduction, Terms queue) {
  for (std::size_t half = queue.size() / 2; half > 0; half /= 2) {
    for (std::size_t index = 0; index < half; ++index)
      queue[index] = combine_states(reduction, {queue[index]}, {queue[index + half]})[0];
  }
  return reduce_lanes(emitter, reduction, {queue[0]}, 0)[0];
}

}  // namespace fw::rewrites::interleaved
