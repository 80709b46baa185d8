#pragma once

#include <cassert>
#include <cstdint>
#include <string_view>

#include "ir/attributes.hpp"
#include "ir/check_reason.hpp"
#include "ir/function.hpp"

// Typed access to single attributes. `Nest`, `Access`, `ViewMap` and `Domain` decode the lists.
namespace fw::ir {

/// An attribute's index, looked up in the operation table at compile time.
struct AttributeKey {
  consteval AttributeKey(Opcode owner, std::string_view name) : code(owner) {
    const std::vector<AttributeName> names = get_attribute_names(owner);
    for (; names.at(index).name != name; ++index) {
      if (names[index].is_list) throw "the index of an attribute after a list is not constant";
    }
  }

  Opcode code;
  std::size_t index = 0;
};

inline std::int64_t get_attribute(const Op& op, AttributeKey key) {
  assert(op.code == key.code);
  return op.attributes[key.index];
}

inline void set_attribute(Op& op, AttributeKey key, std::int64_t value) {
  assert(op.code == key.code);
  op.attributes[key.index] = value;
}

/// `op` is an `input` or an `output`.
inline std::int64_t get_buffer_index(const Op& op) {
  return op.code == Opcode::input ? get_attribute(op, {Opcode::input, "index"})
                                  : get_attribute(op, {Opcode::output, "index"});
}

/// `op` is a `constant` or a `runtime_constant`.
inline std::uint64_t get_constant_bits(const Op& op) {
  return op.code == Opcode::constant ? get_attribute(op, {Opcode::constant, "bits"})
                                     : get_attribute(op, {Opcode::runtime_constant, "bits"});
}
inline std::int64_t get_scan_axis(const Op& op) { return get_attribute(op, {Opcode::scan, "axis"}); }
inline std::int64_t get_wrapped_length(const Op& op) {
  return get_attribute(op, {Opcode::wrap_index, "length"});
}
inline std::int64_t get_wrapped_axis(const Op& op) { return get_attribute(op, {Opcode::wrap_index, "axis"}); }
/// `op` is a `scatter` or a `store_at`.
inline Opcode get_combining_opcode(const Op& op) {
  assert(op.code == Opcode::scatter || op.code == Opcode::store_at);
  return static_cast<Opcode>(op.attributes.front());
}
/// `op` is a `scatter` or a `compact`.
inline std::int64_t get_tile_extent(const Op& op) {
  return op.code == Opcode::scatter ? get_attribute(op, {Opcode::scatter, "tile"})
                                    : get_attribute(op, {Opcode::compact, "tile"});
}
inline std::int64_t get_stack_axis(const Op& op) { return get_attribute(op, {Opcode::stack, "axis"}); }

inline CheckReason get_check_reason(const Op& op) {
  return static_cast<CheckReason>(get_attribute(op, {Opcode::check, "reason"}));
}

/// `op` is a `scalar_call` or a `complex_math`.
inline Opcode get_called_function(const Op& op) {
  return static_cast<Opcode>(op.code == Opcode::scalar_call
                                 ? get_attribute(op, {Opcode::scalar_call, "function"})
                                 : get_attribute(op, {Opcode::complex_math, "function"}));
}
/// `op` is a `component` or a `complex_math`.
inline std::int64_t get_component_index(const Op& op) {
  return op.code == Opcode::component ? get_attribute(op, {Opcode::component, "index"})
                                      : get_attribute(op, {Opcode::complex_math, "component"});
}

/// Whether `op` is an `if` whose first region is unlikely to run.
inline bool is_rare(const Op& op) {
  return op.code == Opcode::if_ && get_attribute(op, {Opcode::if_, "rare"}) != 0;
}

/// An upper bound on the trip count of a `while`, or 0 if none is known.
inline std::int64_t get_trip_count_bound(const Op& op) {
  return get_attribute(op, {Opcode::while_, "max_trip_count"});
}
inline std::int64_t get_iteration_limit(const Op& op) { return get_attribute(op, {Opcode::while_, "limit"}); }

inline std::int64_t get_table_length(const Op& op) { return get_attribute(op, {Opcode::fetch, "length"}); }
inline std::int64_t get_table_step(const Op& op) { return get_attribute(op, {Opcode::fetch, "step"}); }
inline std::int64_t get_staging_period(const Op& op) { return get_attribute(op, {Opcode::stage, "period"}); }
inline std::int64_t get_shift_rows(const Op& op) { return get_attribute(op, {Opcode::shift, "rows"}); }
inline std::int64_t get_shift_columns(const Op& op) { return get_attribute(op, {Opcode::shift, "columns"}); }
/// At the kernel level, a load's offset is the first of its frame slots.
inline std::int64_t get_load_slot(const Op& op) { return get_attribute(op, {Opcode::load, "offset"}); }

inline std::int64_t get_frame_slot(const Op& op) { return get_attribute(op, {Opcode::parameter, "slot"}); }
inline std::int64_t get_loop_step(const Op& op) { return get_attribute(op, {Opcode::loop, "step"}); }
inline bool is_masked_loop(const Op& op) { return get_attribute(op, {Opcode::loop, "masked"}) != 0; }
inline std::int64_t get_index_scale(const Op& op) { return get_attribute(op, {Opcode::read_at, "scale"}); }
inline std::int64_t get_error_site(const Op& op) { return get_attribute(op, {Opcode::fail_if, "site"}); }

/// The alignment of a non-temporal `write`, or 0 for an ordinary one.
inline int get_streaming_alignment(const Op& op) {
  return static_cast<int>(get_attribute(op, {Opcode::write, "streaming"}));
}
inline bool writes_all_lanes(const Op& op) { return get_attribute(op, {Opcode::write, "all_lanes"}) != 0; }

}  // namespace fw::ir
