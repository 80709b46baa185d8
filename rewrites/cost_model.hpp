#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "abi/alignment.hpp"
#include "abi/launch_costs.hpp"
#include "ir/function.hpp"
#include "rewrites/vector_costs.hpp"
#include "target/features.hpp"

namespace fw::rewrites {

/// Estimates the iterations of a `while`.
double estimate_trip_count(const ir::Op& loop);

/// Estimates how often `op` runs per element: the product of the trip counts of the loops that enclose it or
/// that it is.
double estimate_execution_count(const ir::Function& function, const ir::Op& op);

/// Estimates the compute cycles per element of `op` and its regions, without memory traffic. It assumes
/// 256-bit vectors on every target.
double estimate_cycles(const ir::Function& function, const ir::Op& op);

/// The tuning constants and estimates of the rewrites and the plan builder. They affect speed and compile
/// time. The constants that define the bits of a float sum are in `ir/reduction.hpp`.
///
/// Cycles are those of one core. An instruction count is in the unit of `ir::OpInfo::cost`, a simple vector
/// instruction. Only the non-static members depend on the target.
class CostModel : public VectorCosts, public abi::LaunchCosts {
 public:
  /// `target` must outlive the model.
  explicit constexpr CostModel(const target::TargetFeatures& target) : target_(&target) {}

  // Computation

  /// The operand bytes that simple instructions process per cycle: two 256-bit vectors.
  static constexpr double compute_bytes_per_cycle = 64;
  /// An operation of at least this many instructions is a polynomial or a division.
  static constexpr int min_expensive_op_instructions = 8;
  /// The extra factor for such an operation on 8-byte elements: longer polynomials and slower division.
  static constexpr double expensive_64_bit_op_factor = 1.5;
  /// The iterations assumed for a `while` without a bound.
  static constexpr double default_trip_count = 16;
  /// Estimates saturate here, so that nested loops do not reach infinity.
  static constexpr double max_estimate = 1e15;

  // Memory throughput

  /// Loads from L1, when `recompute` compares a temporary with its recomputation.
  static constexpr double l1_bytes_per_cycle = 64;
  /// The same for an array that fits in L2.
  static constexpr double l2_bytes_per_cycle = 24;
  /// The same for an array that fits in L3.
  static constexpr double l3_bytes_per_cycle = 10;
  /// The same for an array in main memory.
  static constexpr double dram_bytes_per_cycle = 4;
  /// Loads of any array, when `lower` chooses the unrolled axes and the tiles of a reduction.
  static constexpr double loop_mapping_bytes_per_cycle = 32;
  /// Loads and stores of any array, when the plan builder estimates a step's duration for the scheduler.
  static constexpr double plan_step_bytes_per_cycle = 24;
  /// An array fits in a cache if this many of its size do.
  static constexpr double arrays_sharing_cache = 3;
  /// The cost of a store in loads: a cache line is read before it is written.
  static constexpr double loads_per_store = 2;
  /// The extra cycles of an element that needs a scalar access because its stride is long.
  static constexpr double scalar_access_cycles = 1;

  /// Estimates the cycles to transfer `accessed_count` elements from the level of the memory hierarchy that
  /// holds `array`. The levels are coarse, so that similar sizes get the same kernels.
  [[nodiscard]] double estimate_transfer_cycles(const ir::Type& array, std::int64_t accessed_count) const;
  /// Estimates the extra cycles per element at `stride_bytes`: for the skipped bytes, and for a scalar
  /// access.
  [[nodiscard]] static double estimate_strided_access_cycles(std::int64_t stride_bytes,
                                                             std::int64_t element_bytes);

  // Short axes. `lower` decides what is unrolled; the earlier passes only predict it.

  /// The longest non-reduced axis that `lower` unrolls, and the longest stride, in elements, that every
  /// kernel has as a constant.
  static constexpr std::int64_t max_short_extent = 8;
  /// The longest reduced row that `fuse` expects to be unrolled.
  static constexpr std::int64_t fusion_max_unrolled_extent = 8;
  /// The longest inner axis that `recompute` expects to be unrolled.
  static constexpr std::int64_t recompute_max_unrolled_extent = 4;
  /// The longest reduction that `unroll_reductions` expands into elementwise operations.
  static constexpr std::int64_t max_expanded_reduction_extent = 6;

  // Kernel size

  /// Above this, compile time grows superlinearly, and a temporary is cheap relative to the computation.
  static constexpr std::int64_t max_kernel_instructions = 1200;
  /// More arrays exceed the hardware prefetchers' streams and the registers for pointers.
  static constexpr std::size_t max_kernel_arrays = 48;
  /// The weight of a temporary toward `max_kernel_arrays`. Splitting a kernel stores and loads every live
  /// value, so it hardly reduces their number.
  static constexpr double temporary_array_weight = 0.25;
  /// A more expensive operation is a call or a loop, and generates no more code.
  static constexpr int max_op_instructions = 40;
  /// The code of a reduction, including the initialisation and combination of its accumulators.
  static constexpr int reduction_instructions = 16;
  /// Any operation may be unrolled along stacked axes of up to this many instances.
  static constexpr std::int64_t max_short_stack_instances = 8;
  /// The instructions that may be unrolled along a longer stack.
  static constexpr std::int64_t max_long_stack_instructions = 8;
  /// The instances up to which stacks along different axes may share a kernel.
  static constexpr std::int64_t max_combined_stack_instances = 32;

  // Fusion

  /// A domain of up to this many elements stays in cache, and gains little from threads.
  static constexpr std::int64_t max_small_domain_elements = 16 << 10;
  /// The longest row that stays in L2 between its reduction and the loop phase that uses the result.
  static constexpr std::int64_t max_fused_row_elements = 64 << 10;
  /// The rows that such a kernel needs in order to use several threads.
  static constexpr std::int64_t min_fused_row_count = 8;
  /// A shallower dependency chain may exceed the kernel size limits rather than become a separate kernel.
  static constexpr int short_chain_depth = 4;
  /// The factor by which it may exceed them.
  static constexpr double short_chain_limit_factor = 1.25;

  // Recomputation

  /// The overhead of one more kernel: its launch, and its amortised compilation.
  static constexpr double kernel_overhead_cycles = 800;
  /// The cost of an operation that is hoisted out of the vector loop, in vectorised elements.
  static constexpr double scalar_slowdown = 16;
  /// This many instructions execute in parallel with the loads and stores of any loop.
  static constexpr double max_free_instructions = 4;
  /// The cycles per element of an `if` or a `while`, without its regions.
  static constexpr double control_flow_cycles = 0.25;
  /// Limits the cloned operations to this multiple of the function's size plus `max_kernel_instructions`.
  static constexpr std::int64_t recompute_growth_factor = 2;

  // Reductions over sliding windows (`slide_windows`). These determine the bits of a float sum.

  /// The fewest windows along an axis for which vectorising across the windows is faster.
  static constexpr std::int64_t min_window_count = 32;
  /// The shortest window for which a row reduction is as fast as a column reduction.
  static constexpr std::int64_t min_row_window_length = 128;
  /// The most elements that one level of a stencil combines.
  static constexpr std::int64_t max_window_block_length = 16;
  /// The most elementwise operations that are searched for a window view.
  static constexpr int max_window_term_operations = 64;

  // Loop order and unrolling

  /// The weight of a stored byte in the choice of loop order. A strided store costs more than two strided
  /// loads.
  static constexpr double store_order_weight = 2.5;
  /// The instances of an unrolled body, which bounds compile time.
  static constexpr std::int64_t max_unrolled_instances = 16;
  /// The cycles of all instances together, for the same purpose.
  static constexpr double max_unrolled_cycles = 160;
  /// This many instances are allowed whatever their cycles.
  static constexpr std::int64_t max_unconditional_instances = 3;
  /// The largest extent in a product of small matrices, which may exceed `max_unrolled_instances`.
  static constexpr std::int64_t max_small_matrix_extent = 4;
  /// The loads and stores of such a product: three matrices.
  static constexpr std::int64_t max_small_matrix_accesses =
      3 * max_small_matrix_extent * max_small_matrix_extent;
  /// A kernel is specialised for reduced rows with fewer elements than one of these.
  static constexpr std::array<std::int64_t, 2> short_row_extent_bounds{32, 64};
  /// The longest constant stride, in elements, in a kernel that unrolls a long axis or several axes.
  static constexpr std::int64_t max_unrolled_static_stride = 2 * max_short_extent;

  // Tiles of a reduction

  /// The columns of a tile, so that one row of accumulators stays in cache.
  static constexpr std::int64_t max_column_tile_elements = 4096;
  /// A tile's extent along the vectorised axis is a multiple of this.
  static constexpr std::int64_t tile_alignment_elements = 64;
  /// The cycles that justify one more tile for parallelism.
  static constexpr double min_tile_cycles = 8000;
  /// The cycles of a tile, which bound the latency of cancellation.
  static constexpr double max_tile_cycles = 3e7;
  /// The last tile may be short, so load balancing needs several tiles per thread.
  static constexpr std::int64_t min_tile_count = 6;
  /// The tiles of all rows together that parallelism may require: `tasks_per_thread` for 128 threads.
  static constexpr double max_parallel_tile_count = 128 * tasks_per_thread;
  /// The tiles per row that cancellation may require.
  static constexpr double max_cancellation_tile_count = 1e6;
  /// With fewer terms, writing a partial result costs more than threads gain.
  static constexpr std::int64_t min_terms_per_tile = 64;

  // Buffer reuse

  /// The cycles per element above which a `while` must stay cancellable. A copy is negligible beside it.
  static constexpr double max_uncancellable_loop_cycles = 1e4;

  // Unroll-and-jam (`band`)

  /// The row count in bands, so that the overlapping last band recomputes a small fraction.
  static constexpr std::int64_t min_band_count = 4;
  /// Above this many cycles per element, saving loads gains nothing.
  static constexpr double max_band_cycles = 8;
  /// The native vectors per row of a stencil's band.
  static constexpr std::int64_t stencil_band_vectors = 2;
  /// The smallest element that a band transposes in registers.
  static constexpr std::int64_t min_transposed_element_bytes = 4;
  /// Cache lines at a multiple of this distance map to too few cache sets.
  static constexpr std::int64_t cache_aliasing_stride_bytes = 1024;
  /// The largest offset between the loads of one stencil, in rows or columns.
  static constexpr std::int64_t max_stencil_offset = 8;

  /// The cache lines of a transposed operand that stay in L1 from one band to the next.
  [[nodiscard]] std::int64_t get_band_tile_lines() const {
    return target_->l1_bytes / 3 / abi::cache_line_bytes;
  }

  // Operand packing (`stage`)

  /// The longest inner axis whose broadcast operands become a periodic pattern.
  static constexpr std::int64_t max_pattern_elements = 63;
  /// The rows that amortise the copy of such a pattern.
  static constexpr std::int64_t min_pattern_row_count = 16;
  /// The extent of both axes of an operand that is worth transposing.
  static constexpr std::int64_t min_transposed_extent = 16;
  /// A shorter stride uses enough of each cache line to count as contiguous.
  static constexpr std::int64_t contiguous_stride_limit_bytes = abi::cache_line_bytes / 2;
  /// The elements of a transposed tile, however many operands are packed.
  static constexpr std::int64_t min_packed_tile_elements = 256;
  /// The side of a square transposed tile.
  static constexpr std::uint64_t max_packed_tile_extent = 128;
  /// The side that is derived from the other is a multiple of this.
  static constexpr std::int64_t packed_tile_alignment_elements = 16;
  /// A tile with fewer rows is not worth transposing.
  static constexpr std::int64_t min_packed_tile_row_count = packed_tile_alignment_elements / 2;
  /// The rows that must read an operand to amortise packing it.
  static constexpr std::int64_t min_packing_reuse_count = 4;
  /// The same for a dense operand, which gains only alignment.
  static constexpr std::int64_t min_aligning_reuse_count = 64;
  /// The shortest reused row that is packed.
  static constexpr std::int64_t min_packed_row_elements = 2 * max_short_extent;

  /// The target size of a transposed tile, for `element_count` elements of `element_bytes`. An array larger
  /// than L2 needs longer contiguous runs than a tile in L1 has.
  [[nodiscard]] std::int64_t get_packed_tile_bytes(std::int64_t element_count,
                                                   std::int64_t element_bytes) const {
    return (element_count > target_->l2_bytes / element_bytes ? target_->l2_bytes : target_->l1_bytes) / 2;
  }
  /// The limit for a transposed tile whose size a reduction dictates.
  [[nodiscard]] std::int64_t get_max_packed_tile_bytes() const { return 4 * target_->l2_bytes; }
  /// The limit for all packed rows of a nest together.
  [[nodiscard]] std::int64_t get_max_packed_row_bytes() const { return target_->l1_bytes / 2; }

  // Branches (`skip_arms`)

  /// The cheapest operation worth a branch, which costs a few instructions per vector.
  static constexpr int min_skipped_instructions = 14;
  /// The same for a condition that is uniform across all elements.
  static constexpr int min_uniformly_skipped_instructions = 8;

  // Division (`invert_divisors`, `overlap_divisions`)

  /// The divider's occupancy by a float32 division or square root, in instructions. `estimate_cycles` gives
  /// less, since it counts only what a division adds to concurrent operations.
  static constexpr double float32_divider_instructions = 14;
  /// The same for float64.
  static constexpr double float64_divider_instructions = 24;
  /// A load or a store, when the other execution units are compared with the divider.
  static constexpr double access_instructions = 4;
  /// A division by way of the reciprocal, if the dividend is an integer and needs no range check.
  static constexpr double unchecked_reciprocal_instructions = 3;
  /// The same with the range check.
  static constexpr double checked_reciprocal_instructions = 8;
  /// A division's latency as a multiple of its `estimate_cycles`.
  static constexpr double division_latency_factor = 1.5;

  // Non-temporal stores

  /// Stores of at most one part in this many of a step's bytes stay in cache.
  static constexpr double negligible_store_ratio = 64;
  /// A step that writes more than this multiple of the bytes that it reads is store-bound.
  static constexpr double store_bound_ratio = 2;
  /// The multiple of the cache size above which a store-bound step uses non-temporal stores.
  static constexpr double store_bound_threshold_factor = 4;
  /// The shortest cache-line aligned row that uses them: a non-temporal store to a partial line is slow.
  static constexpr std::int64_t min_aligned_streaming_row_bytes = 512;
  /// The same for a row of any alignment.
  static constexpr std::int64_t min_unaligned_streaming_row_bytes = 2048;

  [[nodiscard]] static constexpr bool has_negligible_stores(double bytes_read, double bytes_written) {
    return bytes_written * negligible_store_ratio <= bytes_read + bytes_written;
  }
  /// The bytes that a step must access for non-temporal stores to be faster.
  [[nodiscard]] double get_nontemporal_threshold_bytes(double bytes_read, double bytes_written) const;

  // Chunked arrays. Every worker derives the stages again, so they must not depend on the target.

  /// A larger domain is split into chunks even if none of its operands is chunked.
  static constexpr std::int64_t max_unchunked_elements = 16 << 20;

  // Search limits, which keep planning time linear

  /// The edges that `fuse` visits to prove that a merge creates no cycle.
  static constexpr std::size_t max_cycle_search_edges = 256;
  /// The earlier sibling groups with which `fuse` tries to merge a group.
  static constexpr std::size_t max_sibling_candidates = 4;
  /// The allocations that `in_place` tries for a buffer.
  static constexpr std::size_t max_reuse_candidates = 64;
  /// The earlier stencils with which a load is compared.
  static constexpr std::size_t max_stencil_candidates = 32;
  /// The later operations that `overlap_divisions` considers for a stall.
  static constexpr int max_lookahead_operations = 96;
  /// The operand depth to which `select_to_minmax` looks for NaNs and signed zeros.
  static constexpr int max_special_value_depth = 3;

  // Updates.

  /// A loop is split into at most this many pieces, which suffices for a periodic stencil in three
  /// dimensions.
  static constexpr std::size_t max_piece_count = 32;
  /// Splitting adds at most this many operations to a graph.
  static constexpr std::size_t max_split_operation_count = 20'000;
  /// The uncovered part of a base is copied as at most this many boxes.
  static constexpr std::size_t max_copied_box_count = 16;
  /// A `scatter` without tiles runs on one thread. A group that costs more cycles per element stays separate.
  static constexpr double max_serialized_cycles = 6;
  /// The row that a scan carries stays in L1 or L2.
  static constexpr std::int64_t max_scan_row_elements = 4096;
  /// From this extent, an axis inside that of a scan is vectorised instead of unrolled.
  static constexpr std::int64_t min_scan_row_elements = 4;

 private:
  const target::TargetFeatures* target_;
};

}  // namespace fw::rewrites
