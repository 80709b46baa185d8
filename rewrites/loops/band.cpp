// Unroll-and-jam. Makes a nest compute `band_rows` rows per iteration, if they share the loads of a stencil,
// the cache lines of a transposed operand or the vector of a matrix-vector product, or if each is a serial
// scan that is bound by latency. The pass only sets the attribute, and `vectorize` emits the rows.
//
//   nest {extents=[100,100] band=0} {         nest {extents=[100,100] band=16} {
//     %above = load %x {offset=0}       =>      (unchanged)
//     %below = load %x {offset=800}           }
//   }
#include <algorithm>
#include <set>
#include <unordered_set>

#include "ir/analysis.hpp"
#include "ir/nest.hpp"
#include "ir/vector.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/loops/generalize.hpp"
#include "rewrites/loops/passes.hpp"
#include "rewrites/loops/scan_analysis.hpp"
#include "rewrites/loops/stencil_loads.hpp"

namespace fw::rewrites {
namespace {

using namespace ir;

/// Whether computing an element twice is harmless, which it is unless the nest writes memory that it reads.
bool is_idempotent(const Function& program, const Op& nest, const Context& context) {
  std::unordered_set<ValueId> read;
  std::unordered_set<ValueId> written;
  program.walk(nest.regions[0], [&](OpId id) {
    const Op& op = program[id];
    if (find_access_index(op.code) && op.code != Opcode::index)
      (writes_buffer(op.code) ? written : read).insert(op.operands[0]);
  });
  return std::ranges::none_of(written, [&](ValueId buffer) {
    const Op* output = program.get_producer(buffer, Opcode::output);
    return read.contains(buffer) ||
           (output != nullptr &&
            std::ranges::count(context.overlaps, get_buffer_index(*output), &Overlap::output) > 0);
  });
}

bool rows_share_loads(const Function& program, const Op& nest) {
  std::set<std::pair<const Op*, std::int64_t>> columns;
  return std::ranges::any_of(find_stencil_loads(program, nest, true), [&](const auto& entry) {
    return !columns.emplace(entry.second.base, entry.second.columns).second;
  });
}

/// Whether the rows of a sequential nest are independent, and their serial scans can overlap.
bool has_independent_serial_scans(const Function& program, const Op& op, const Nest& nest) {
  const std::size_t vector_axis = nest.rank() - 1;
  bool has_serial_scan = false;
  double cycles = 0;
  for (const OpId id : program[op.regions[0]].ops) {
    const Op& inner = program[id];
    has_serial_scan = has_serial_scan || is_serial_scan(program, inner, vector_axis);
    cycles += estimate_cycles(program, inner);
  }
  return has_serial_scan && nest.sequential_axes == std::int64_t{1} << vector_axis &&
         cycles <= CostModel::max_band_cycles;
}

/// For a reduction of each row whose rows share a load, the lanes that fill the accumulators of a float sum.
/// Otherwise 0.
std::int64_t choose_reduction_band_lanes(const Function& program, const Op& op, const Nest& nest) {
  const std::size_t vector_axis = nest.rank() - 1;
  if (std::ranges::count(nest.reduced, 1) != 1 || nest.reduced[vector_axis] == 0 ||
      nest.extents[vector_axis] < CostModel::min_reduction_band_row_elements ||
      nest.extents.product() < CostModel::min_reduction_band_elements)
    return 0;
  const Op* reduction = nullptr;
  bool has_shared_load = false;
  double cycles = 0;
  for (const OpId id : program[op.regions[0]].ops) {
    const Op& inner = program[id];
    if (!inner.regions.empty() || inner.code == Opcode::fetch) return 0;
    if (is_reduction(inner.code)) {
      // The accumulators of a second reduction would not fit in the registers.
      if (reduction != nullptr || get_reduction_order(inner) != ReductionOrder::interleaved) return 0;
      reduction = &inner;
    }
    const Type& type = program.type(get_accessed_value(inner));
    if (!varies_along(type.shape, vector_axis)) continue;
    if (reduction != nullptr || inner.code == Opcode::store) return 0;
    cycles += estimate_cycles(program, inner);
    if (inner.code != Opcode::load) continue;
    if (get_access(inner).strides[vector_axis] != size_of(type.dtype)) return 0;
    has_shared_load = has_shared_load || !varies_along(type.shape, vector_axis - 1);
  }
  if (reduction == nullptr || !has_shared_load || cycles > CostModel::max_reduction_band_cycles) return 0;
  return interleaved_bytes / size_of(program.dtype(reduction->result()));
}

/// Sets the nest's `band` if that is legal and profitable, and returns whether it did.
bool choose_band(Function& program, Op& op, const Context& context) {
  Nest nest = Nest::decode(op.attributes);
  const std::size_t vector_axis = nest.rank() - 1;
  if (vector_axis == 0 || nest.unrolled[vector_axis] != 0 ||
      nest.extents[vector_axis - 1] < CostModel::min_band_count * band_rows || is_small_piece(op))
    return false;
  // An element is computed twice only where the last iteration along an axis overlaps the previous one.
  const auto set_band = [&](std::int64_t lane_count, bool columns_overlap) {
    const bool has_overlap = columns_overlap || nest.extents[vector_axis - 1] % band_rows != 0;
    if (lane_count == 0 || (has_overlap && !is_idempotent(program, op, context))) return false;
    nest.band = lane_count;
    op.attributes = nest.encode();
    return true;
  };
  if (nest.has_looped_reduction()) return set_band(choose_reduction_band_lanes(program, op, nest), false);
  if (nest.sequential_axes != 0)
    return has_independent_serial_scans(program, op, nest) && set_band(max_band_lanes, false);

  std::int64_t max_element_bytes = 1;
  bool has_transposed_load = false;
  std::unordered_set<ValueId> buffers;
  double bytes = 0;
  double cycles = 0;
  bool rows_are_aligned = true;  // every row of a result is aligned for non-temporal stores
  for (const OpId id : program[op.regions[0]].ops) {
    const Op& inner = program[id];
    if (!inner.regions.empty()) return false;
    const Type& type = program.type(inner.code == Opcode::store ? inner.operands[1] : inner.result());
    if (!varies_along(type.shape, vector_axis)) continue;
    const std::int64_t size = size_of(type.dtype);
    max_element_bytes = std::max(max_element_bytes, size);
    cycles += estimate_cycles(program, inner);
    if (inner.code != Opcode::load && inner.code != Opcode::store) continue;
    if (buffers.insert(inner.operands[0]).second)
      bytes += static_cast<double>(type.shape.product()) * static_cast<double>(size);
    const auto [offset, strides] = get_access(inner);
    if (inner.code == Opcode::store)
      rows_are_aligned =
          rows_are_aligned && (offset | strides[vector_axis - 1]) % min_streaming_alignment == 0;
    if (strides[vector_axis] == size) continue;
    if (inner.code == Opcode::store || size < CostModel::min_transposed_element_bytes ||
        strides[vector_axis - 1] != size ||
        strides[vector_axis] % CostModel::cache_aliasing_stride_bytes == 0)
      return false;
    has_transposed_load = true;
  }
  const std::int64_t lane_count = context.target.vector_bytes / max_element_bytes;
  if (nest.extents[vector_axis] < lane_count || cycles > CostModel::max_band_cycles) return false;
  // In main memory, a transposed operand needs the long contiguous runs that `stage` provides.
  if (bytes > context.target.get_cached_bytes() && (has_transposed_load || !rows_are_aligned)) return false;
  if (!has_transposed_load && !rows_share_loads(program, op)) return false;

  const std::int64_t stencil_lanes = CostModel::stencil_band_vectors * lane_count;
  const std::int64_t band_lanes = !has_transposed_load && nest.extents[vector_axis] >= stencil_lanes
                                      ? std::min(stencil_lanes, max_band_lanes)
                                      : lane_count;
  const std::int64_t tile_count =
      divide_up(nest.extents[vector_axis], context.get_cost_model().get_band_tile_lines());
  if (has_transposed_load && tile_count > 1)
    nest.tile[vector_axis] = round_up(divide_up(nest.extents[vector_axis], tile_count), lane_count);
  return set_band(band_lanes, nest.extents[vector_axis] % band_lanes != 0);
}

}  // namespace

int band(Function& function, const Context& context) {
  int rewrite_count = 0;
  for (const OpId id : function.body().ops) {
    if (function[id].code == Opcode::nest && choose_band(function, function[id], context)) ++rewrite_count;
  }
  return rewrite_count;
}

}  // namespace fw::rewrites
