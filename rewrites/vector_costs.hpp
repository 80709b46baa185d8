#pragma once

#include <cstdint>

namespace fw::rewrites {

/// The tuning constants of `vectorize`. None of them affects the bits of a result.
struct VectorCosts {
  /// The maximum number of native vectors that one iteration of the main loop processes.
  static constexpr std::int64_t max_interleave_factor = 4;
  /// Live vectors per register: a spill costs less than a stall, so registers may be oversubscribed.
  static constexpr double max_live_vectors_per_register = 2.5;
  /// The same in a band, whose rows already hide latency and also keep their shared loads live.
  static constexpr double max_band_live_vectors_per_register = 1;
  /// The size of the interleaved loop body, which bounds compile time.
  static constexpr std::int64_t max_loop_body_instructions = 1600;
  /// The loads and stores that non-contiguous accesses expand to in one iteration; LLVM is slow on these.
  static constexpr double max_split_accesses_per_iteration = 80;
  /// The same for a chain of dependent fetches, which is bound by latency.
  static constexpr double max_chained_accesses_per_iteration = 320;
  /// The fraction of an access in a rare branch that counts toward those limits.
  static constexpr double rare_access_weight = 0.25;
  /// The lane count that a loop with such a chain, or with a `store_at`, prefers.
  static constexpr std::int64_t indexed_access_lanes = 32;
  /// The scalar operations in one iteration of an unrolled loop over the lanes of a vector.
  static constexpr std::int64_t max_lane_loop_operations = 64;
  /// The addresses that a `store_at` holds in general-purpose registers.
  static constexpr std::int64_t max_preloaded_addresses = 8;
  /// Permuting a table of more registers is no faster than a load for each lane.
  static constexpr std::int64_t max_table_registers = 2;
  /// A peeled piece of a loop with at most this many elements is compiled for short compile time.
  static constexpr std::int64_t max_small_piece_elements = 4096;
  /// The latency of a scan's step whose lanes are serial, which bounds its throughput.
  static constexpr double serial_scan_cycles_per_element = 4;
  /// The scalar instructions that a `fetch` or a `store_at` needs for each lane.
  static constexpr double indexed_access_cycles_per_element = 2;
  /// Half-width registers double the vector cycles and gain up to a third in clock frequency, which pays off
  /// below this ratio of vector cycles to scalar cycles.
  static constexpr double max_half_width_vector_ratio = 0.5;
  /// The lane count of a native vector in a loop that has non-contiguous accesses.
  static constexpr std::int64_t max_split_access_lanes = 16;
  /// The width of a main loop that branches: fewer lanes diverge less often, and spill less around a branch.
  static constexpr std::int64_t max_branching_loop_bytes = 128;
  /// Up to this ratio a loop is bound by loads, so stencil loads are replaced by shuffles.
  static constexpr std::int64_t max_load_bound_instructions_per_access = 3;
  /// The cost of saving a value in scratch memory for a later loop phase, and of restoring it there.
  static constexpr double save_and_restore_cycles_per_element = 0.2;
  /// The row-invariant cost that a column reduction may repeat in each row to read memory sequentially.
  static constexpr double max_row_invariant_cycles_per_element = 0.5;
  /// The longest row whose loop phases are software-pipelined across rows.
  static constexpr std::int64_t max_pipelined_row_elements = 1024;
  /// An outermost `while` with at most this many iterations does not poll for cancellation.
  static constexpr std::int64_t max_unpolled_iterations = 1024;

  /// Rows of at most this length take less time than the memory latency, so they are prefetched earlier.
  static constexpr std::int64_t max_short_prefetch_row_elements = 256;
  /// The size of the buffer of a `store_at` above which it prefetches, if it assigns.
  static constexpr std::int64_t min_prefetched_store_bytes = 64 << 10;
  /// The same if it reads each element first.
  static constexpr std::int64_t min_prefetched_update_bytes = 2 << 20;
  /// The prefetch distance of an elementwise loop that is not a band.
  static constexpr std::int64_t elementwise_prefetch_rows = 2;
  /// The prefetch distance of a reduction along short rows.
  static constexpr std::int64_t row_reduction_short_prefetch_rows = 16;
  /// The prefetch distance of a reduction along long rows.
  static constexpr std::int64_t row_reduction_long_prefetch_rows = 2;
  /// The prefetch distance of a row-major column reduction over short rows.
  static constexpr std::int64_t column_reduction_short_prefetch_rows = 8;
  /// The prefetch distance of a row-major column reduction over long rows.
  static constexpr std::int64_t column_reduction_long_prefetch_rows = 4;
  /// The rows that a row-major column reduction adds between a load and a store of its accumulators.
  static constexpr std::int64_t column_reduction_jammed_rows = 4;
  /// The prefetch distance within a row. The hardware prefetcher stops at each page boundary.
  static constexpr std::int64_t sequential_prefetch_bytes = 4096;
  /// A longer row is prefetched at that distance, because later rows would not stay in L2 until they are
  /// read.
  static constexpr std::int64_t max_prefetched_row_bytes = 32 << 10;

  /// The block in which `argmin` or `argmax` looks for the index, after one pass has found the extremum.
  static constexpr std::int64_t extremum_block_bytes = 8 << 10;
  /// The cycles per element of an operand that may be computed again for that block.
  static constexpr double max_searched_cycles_per_element = 0.5;
  /// The shortest row, and the fewest elements, of a row reduction whose rows share loads in a band.
  static constexpr std::int64_t min_reduction_band_row_elements = 64;
  static constexpr std::int64_t min_reduction_band_elements = 32 << 10;
  /// The cycles per element of such a reduction, above which it is not bound by loads.
  static constexpr double max_reduction_band_cycles = 1;
};

}  // namespace fw::rewrites
