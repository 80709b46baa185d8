#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "ir/nest.hpp"

namespace fw::rewrites {

/// The stride of a kernel-level `access` along `axis`, or nothing if the kernel reads it from the frame.
std::optional<std::int64_t> find_static_stride(const ir::Access& access, std::size_t axis);

/// The table step of a kernel-level `fetch`, or nothing if the kernel reads it from the frame.
std::optional<std::int64_t> find_static_table_step(const ir::Op& fetch);

/// Whether the strides of an access count tiles. The runtime applies them, so in a kernel they are 0.
constexpr bool has_tile_strides(ir::Opcode code) {
  return code == ir::Opcode::store_at || code == ir::Opcode::append || code == ir::Opcode::load_tile;
}

/// Whether the kernel-level `op` is a `fetch` from one table of at most `ir::register_table_length` elements,
/// which the kernel keeps in registers of `vector_bytes`.
bool has_register_table(const ir::Function& kernel, const ir::Op& op, int vector_bytes);

/// The frame slot of the length of a kernel-level `fetch`, `store_at` or `wrap_index`.
std::int64_t get_length_slot(const ir::Op& op);

/// Whether `nest` is a peeled piece of a loop, with so few elements that its compile time dominates.
bool is_small_piece(const ir::Op& nest);

/// An exclusive upper bound on the extent of the looped `axis` of a kernel-level `nest`. Only short reduced
/// rows have one. The extent itself is a frame parameter.
std::optional<std::int64_t> find_extent_bound(const ir::Nest& nest, std::size_t axis);

/// A kernel-level function: a nest whose extents and addresses are parameters in a frame. Machine code
/// depends only on `function`, so nests with equal functions share it.
///
/// In `function`, an access's offset is the index of its first frame slot. The slots hold its address at the
/// origin of the block, its stride for each axis, and for a `fetch` the length and the step. An operation
/// that can fail has an `error_site`. The nest's `piece` is 1 if `is_small_piece`, and otherwise 0.
struct ParameterizedNest {
  ir::Function function;
  std::vector<std::int64_t> frame;  ///< Holds byte offsets in place of addresses.
  /// Each access of the original nest, with its first slot.
  std::vector<std::pair<const ir::Op*, std::int64_t>> accesses;
  std::vector<ir::Failure> sites;
};

ParameterizedNest generalize(const ir::Function& program, const ir::Op& nest);

/// The frame slots of a kernel-level function that hold the bits of a float, with its dtype.
std::vector<std::pair<std::int64_t, DType>> find_float_parameters(const ir::Function& kernel);

/// The `nest` operation of a kernel-level function.
const ir::Op& get_nest_op(const ir::Function& parameterized);

/// A serialisation that is equal only for equal functions.
std::vector<std::int64_t> compute_fingerprint(const ir::Function& function);

}  // namespace fw::rewrites
