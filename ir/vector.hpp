#pragma once

#include <cstdint>

#include "abi/kernel.hpp"

// The vector level of the IR: one nest as explicit loops. A value is a scalar (0-d) or a vector (1-d), and an
// address is an int64. `if` and `while` run each lane independently.
//
//   register_width {bytes}                    outside all regions: the function uses no wider registers
//   parameter {slot}                          frame[slot]
//   loop %begin, %end, carried... {step masked}
//       The region takes the counter and the loop-carried values. If `masked`, each index from `begin` to
//       `end` is in one active lane of one iteration. The counter of the last iteration is decreased, but not
//       below 0, so that the iteration ends at `end`. An inactive lane changes no value in memory and never
//       fails, but it may read and write back any index from 0 to `end`.
//   active                                    in a masked loop, whether each lane is active
//   read %address, %stride
//       Lane l of result j is j elements past address + l * stride. In a masked loop it has one result.
//   read_at %address, %indices {scale}        lane l is the element at address + indices[l] * scale
//   write %address, %stride, values... {streaming all_lanes}
//       Lane l of value j is stored j elements past address + l * stride. If `streaming` is not 0, the
//       address is a multiple of it, and the store is non-temporal. `all_lanes` stores inactive lanes too.
//   stack_buffer {bytes}                      the address of uninitialised memory that only this value names
//   compress %mask, %values
//       The lanes whose mask is true, followed by arbitrary ones. At most `get_max_compress_lanes`, and no
//       bools.
//   mask_bits %mask                           an int64 whose bit l is lane l, for at most `max_mask_bits`
//   lanes prefetch %address {level}                 prefetches into cache level 1 or 2; it need not be mapped
//   lane                                      0, 1, 2, ...
//   shuffle %first, %second {lanes}           those lanes of the concatenated operands; a scalar takes one
//   permute %table, %indices
//       Lane l is lane indices[l] mod `register_table_length` of the table, whose lanes have 4 or 8 bytes.
//   rotate %value, %count                     lane l is lane (l + count) mod lanes, for 4- and 8-byte lanes
//   wide_quotient %a, %b                      a * 2**64 / b, for uint64 scalars with a < b
//   poll                                      decrements the countdown, and at 0 polls for cancellation
//   fail_if %condition, %value {site}         returns `site` if the condition is true in an active lane
namespace fw::ir {

namespace slot = abi::slot;

/// Returns the bytes that one shuffle instruction produces. Shuffles of 8- and 16-bit elements are cheap only
/// within 128-bit lanes.
constexpr int get_shuffle_bytes(std::int64_t element_bytes, int vector_bytes) {
  return element_bytes >= 4 ? vector_bytes : 16;
}

/// Narrow elements are widened to 32 bits for a `compress`, which handles one register.
constexpr std::int64_t get_max_compress_lanes(std::int64_t element_bytes, int vector_bytes) {
  return vector_bytes / (element_bytes < 4 ? 4 : element_bytes);
}

/// A `read` with several results transposes square matrices whose rows have this many bytes.
inline constexpr int transpose_row_bytes = 16;

/// Whether a transposed read is the fastest way to read adjacent elements for lanes that are `stride` bytes
/// apart. For smaller strides, shuffling full vectors is faster.
constexpr bool prefers_transposed_read(std::int64_t element_bytes, std::int64_t stride) {
  return element_bytes >= 4 && (stride > 4 * element_bytes || stride < -4 * element_bytes);
}

/// The minimum alignment of a non-temporal store, in bytes.
inline constexpr int min_streaming_alignment = 16;

/// The lane count of the table of a `permute`.
inline constexpr std::int64_t register_table_length = 16;

inline constexpr std::int64_t max_lane_count = 256;
inline constexpr std::int64_t max_mask_bits = 64;

}  // namespace fw::ir
