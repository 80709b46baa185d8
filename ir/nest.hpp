#pragma once

#include <cstdint>
#include <span>

#include "abi/nest.hpp"
#include "ir/accessors.hpp"

// The nest level of the IR. The body contains constants, buffers (`input`, `output`, `temporary`) and `nest`
// operations, which run in order. It yields, for each result, the buffer that stores it.
//
// Inside a nest, a value is 0-d or has the nest's rank, with extent 1 along the axes on which it does not
// vary. Elementwise operations, `index`, `stack`, reductions and control flow are as in a graph.
//
//   load %buffer {offset strides}
//       The elements at those byte offsets.
//   store %buffer, %value {offset strides}
//       It executes after every load of the same iteration.
//   fetch %buffer, %index {length step offset strides}
//       A gather: a load with `index * step` added to its offset.
//   store_at %buffer, %index, %value {combine length offset strides}
//       A `scatter` into `length` dense elements. Its strides count tiles.
//   load_tile %buffer {offset strides}
//       A 0-d load whose strides count tiles.
//   append %buffer, %mask, %value, %begin, %end {offset strides}
//       A `compact` into dense elements: the current tile stores from index `begin`, and never at or past
//       `end`, even if another thread changes the data. Its strides are 0.
//   stage %buffer {period offset strides}
//       Packs the current tile contiguously in the thread's scratch memory, for loads relative to the tile's
//       origin. With a `period`, the source has that many elements, repeated along the vectorised axis.
//   shift %buffer {rows columns}
//       Only at the kernel level: the buffer offset by that many iterations of the last two axes, for
//       stencil loads that share their frame slots.
//   component %buffer {index}
//       Only at the kernel level: the real (0) or imaginary (1) parts of a buffer of complex elements. The
//       accesses to both share their frame slots.
//
// Where a reduced axis is tiled, each tile produces a partial result, and a store's stride along that
// axis counts tiles.
namespace fw::ir {

using abi::band_rows;
using abi::max_band_lanes;
using abi::Nest;

/// Returns the index at which the trailing `Access` begins in the attributes of `code`, if it has one.
constexpr std::optional<std::size_t> find_access_index(Opcode code) {
  switch (code) {
    case Opcode::index:
    case Opcode::load:
    case Opcode::load_tile:
    case Opcode::append:
    case Opcode::store: return 0;
    case Opcode::stage: return 1;
    case Opcode::store_at:
    case Opcode::fetch: return 2;
    default: return std::nullopt;
  }
}

/// Whether `code` writes the buffer that is its first operand.
constexpr bool writes_buffer(Opcode code) {
  return code == Opcode::store || code == Opcode::store_at || code == Opcode::append;
}

/// The value that an access writes, or else its result.
inline ValueId get_accessed_value(const Op& op) {
  return writes_buffer(op.code) ? op.operands[op.code == Opcode::store ? 1 : 2] : op.result();
}

inline Access get_access(const Op& op) {
  return Access::decode(std::span(op.attributes).subspan(find_access_index(op.code).value_or(0)));
}

/// Whether a value of `shape` inside a nest varies along `axis`.
inline bool varies_along(const Shape& shape, std::size_t axis) { return !shape.empty() && shape[axis] != 1; }

}  // namespace fw::ir
