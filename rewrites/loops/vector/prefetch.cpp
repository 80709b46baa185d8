// Software prefetching, in the streaming variant of a kernel.
#include <map>

#include "rewrites/cost_model.hpp"
#include "rewrites/loops/generalize.hpp"
#include "rewrites/loops/vector/vectorizer.hpp"

namespace fw::rewrites {

using namespace ir;

Term Vectorizer::select_prefetch_distance(std::int64_t short_row_distance, std::int64_t long_row_distance) {
  return where(emit_extent(vector_axis_) > CostModel::max_short_prefetch_row_elements, long_row_distance,
               short_row_distance);
}

void Vectorizer::prefetch_loads(const std::vector<OpId>& ops, Term row_distance) {
  // The bytes from one lane to the next, if the load and its unrolled instances leave no gap.
  const auto find_dense_stride = [&](const Op& load) {
    std::int64_t bytes = size_of(kernel_.dtype(load.result()));
    if (const Op* component = find_accessed_component(kernel_, load))
      bytes *= get_component_index(*component) == 0 ? 2 : 0;  // the real part prefetches for both
    bytes *= std::ssize(body_.list_instances(schedule_.get_axes(load) & schedule_.unrolled_axes));
    return find_static_stride(get_access(load), vector_axis_) == bytes ? bytes : 0;
  };
  // For each frame slot, which the loads of a stencil share, the load with the greatest row offset.
  std::map<std::int64_t, const Op*> leading_loads;
  const auto get_row_offset = [&](const Op& load) {
    const Op* shift = kernel_.get_producer(load.operands[0], Opcode::shift);
    return shift != nullptr ? get_shift_rows(*shift) : 0;
  };
  for (const OpId id : ops) {
    const Op& op = kernel_[id];
    if (op.code != Opcode::load) continue;
    const Access access = get_access(op);
    const bool is_reused = vector_axis_ > 0 && find_static_stride(access, vector_axis_ - 1) == 0;
    if (is_reused || find_dense_stride(op) == 0 ||
        kernel_.get_producer(op.operands[0], Opcode::stage) != nullptr)
      continue;
    const Op*& load = leading_loads[access.offset];
    if (load == nullptr || get_row_offset(op) > get_row_offset(*load)) load = &op;
  }
  for (const auto& [slot, load] : leading_loads) {
    const std::int64_t stride = find_dense_stride(*load);
    Term distance = CostModel::sequential_prefetch_bytes;
    if (vector_axis_ > 0) {
      distance = where(emit_extent(vector_axis_) > CostModel::max_prefetched_row_bytes / stride, distance,
                       body_.emit_stride(*load, vector_axis_ - 1) * row_distance);
    }
    for (const UnrollIndex instance : body_.list_instances(schedule_.band_axes)) {
      const Term address = body_.emit_address(*load, instance + get_row_offset(*load)) + distance;
      for (std::int64_t offset = 0; offset < stride * body_.get_lane_count(); offset += cache_line_bytes)
        emitter_.emit_prefetch(address + offset, vector_axis_ > 0 ? 2 : 1);
    }
  }
}

}  // namespace fw::rewrites
