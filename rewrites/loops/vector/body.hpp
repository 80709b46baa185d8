#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "rewrites/loops/vector/emitter.hpp"
#include "rewrites/loops/vector/instance_loops.hpp"
#include "rewrites/loops/vector/schedule.hpp"
#include "rewrites/loops/vector/serial_lanes.hpp"

namespace fw::rewrites {

/// Identifies an unrolled instance of an operation: the linear index along the unrolled axes in C order, or
/// the row of a band.
using UnrollIndex = std::int64_t;

/// The `component` that `access_op` accesses, if any.
inline const ir::Op* find_accessed_component(const ir::Function& kernel, const ir::Op& access_op) {
  return access_op.operands.empty() ? nullptr
                                    : kernel.get_producer(access_op.operands[0], ir::Opcode::component);
}

/// The bytes of an element of the buffer that `store` writes, which for a complex one has two stores.
inline std::int64_t get_stored_element_bytes(const ir::Function& kernel, const ir::Op& store) {
  return size_of(kernel.dtype(store.operands[1])) *
         (find_accessed_component(kernel, store) != nullptr ? 2 : 1);
}

/// Emits the operations of a kernel-level nest at the vector level, inside the loops that are currently open.
class LoopBodyEmitter {
 public:
  LoopBodyEmitter(const ir::Function& kernel, const Schedule& schedule, VectorEmitter& emitter);

  /// Marks the loop over `axis` as open during its lifetime. The values emitted meanwhile go out of scope
  /// with it.
  class LoopScope {
   public:
    LoopScope(LoopBodyEmitter& body, std::size_t axis, Term counter, std::int64_t lane_count = 0,
              bool is_masked = false);
    LoopScope(const LoopScope&) = delete;
    LoopScope& operator=(const LoopScope&) = delete;
    ~LoopScope();

   private:
    LoopBodyEmitter& body_;
    std::size_t axis_;
    std::size_t outer_key_count_;
  };

  /// Reads the table of each `fetch` for which `has_register_table` holds. No loop is open.
  void load_register_tables();
  /// Emits each of `ops` that is not yet emitted and depends only on open loops and finished phases.
  void emit_ready_ops(const std::vector<ir::OpId>& ops);
  void finish_phase() { ++finished_phase_count_; }

  /// The distinct unrolled instances of a value that depends on `axes`.
  [[nodiscard]] std::vector<UnrollIndex> list_instances(AxisSet axes) const;
  /// The vector-level value for an instance of the kernel-level `value`.
  Term get_mapped(ir::ValueId value, UnrollIndex instance);
  void set_mapped(ir::ValueId value, UnrollIndex instance, Term emitted);
  /// The operands of `reduction` for one instance of its result, at each index along the unrolled axes that
  /// it reduces, in reduction order.
  std::vector<Terms> list_terms(const ir::Op& reduction, UnrollIndex instance);
  /// Reduces the result of `list_terms`.
  Terms combine_terms(const ir::Op& reduction, UnrollIndex instance);

  [[nodiscard]] Term get_counter(std::size_t axis) const { return counters_[axis]; }
  [[nodiscard]] std::int64_t get_lane_count() const { return lane_count_; }
  [[nodiscard]] bool is_masked() const { return is_masked_; }
  LaneRange emit_active_lane_range();
  /// For a loop over the active lanes, with `operation_count` scalar operations for each.
  [[nodiscard]] std::int64_t choose_lane_unroll_factor(std::int64_t operation_count) const;
  [[nodiscard]] Term broadcast_to_lanes(Term value) const {
    return broadcast_to(value, make_vector_type({}, lane_count_).shape);
  }

  /// The address of `access_op`, with index 0 along the axes whose loops are not open.
  Term emit_address(const ir::Op& access_op, UnrollIndex instance);
  Term emit_stride(const ir::Op& access_op, std::size_t axis);

  /// For each `append`, and each scan along the vectorised axis, the values that the open loops carry.
  using Carries = std::map<const ir::Op*, Terms>;
  Carries& get_carries() { return carries_; }
  /// Starts a row of the scans among `ops` whose axis is the vectorised one.
  void initialize_scan_carries(const std::vector<ir::OpId>& ops);
  /// The bytes of `slot::partials` that the scans across rows need for each column.
  [[nodiscard]] std::int64_t get_carried_row_bytes() const { return carried_row_bytes_; }

 private:
  [[nodiscard]] std::int64_t get_axis_index(UnrollIndex instance, std::size_t axis) const {
    return instance / instance_strides_[axis] % schedule_.nest.extents[axis];
  }
  [[nodiscard]] std::uint64_t make_key(ir::ValueId value, UnrollIndex instance) const;
  [[nodiscard]] bool varies_across_lanes(const ir::Op& access_op) const;
  Terms get_mapped(const ir::Values& values, UnrollIndex instance);
  void set_mapped(const ir::Values& values, UnrollIndex instance, const Terms& emitted);

  void emit_op(const ir::Op& op, UnrollIndex instance);
  Term emit_single_result_op(const ir::Op& op, UnrollIndex instance);
  Term emit_load(const ir::Op& load, UnrollIndex instance);
  const Terms& emit_shared_read(const ir::Op& load, Term address, std::int64_t result_count);
  std::optional<Term> emit_interleaved_load(const ir::Op& load, const ir::Op& component,
                                            UnrollIndex instance);
  Term emit_stencil_load(const ir::Op& load, const ir::Op& shift, UnrollIndex instance);

  Term emit_checked_index(const ir::Op& op, Term index, Term length);
  Term emit_fetch(const ir::Op& op, UnrollIndex instance);
  Term emit_lane_offsets(const ir::Op& access_op);
  Terms emit_region(ir::RegionId region, UnrollIndex instance);
  Terms emit_if(const ir::Op& op, UnrollIndex instance);
  Terms emit_while(const ir::Op& op, UnrollIndex instance);

  /// Emits all instances, in instance_loops.cpp.
  void emit_instance_loop(const InstanceLoop& loop);

  // Scans, in scans.cpp.

  /// Emits all instances.
  void emit_scan(const ir::Op& scan);
  Terms emit_scan_step(const ir::Op& scan, UnrollIndex instance, const Terms& previous);
  Terms emit_scan_across_rows(const ir::Op& scan, UnrollIndex instance);
  /// A parallel prefix within the vector (Hillis and Steele), for the step `code(previous, term)`.
  void emit_log_step_scan(const ir::Op& scan, ir::Opcode code, ir::ValueId term);
  /// A scalar loop over the lanes, in which the dependency chains of all instances overlap.
  void emit_serial_scan(const ir::Op& scan);

  const ir::Function& kernel_;
  const Schedule& schedule_;
  VectorEmitter& emitter_;
  std::size_t vector_axis_;
  Dims instance_strides_;  // of each unrolled axis in an `UnrollIndex`

  AxisSet open_axes_;
  Terms counters_;               // valid for `open_axes_`
  std::int64_t lane_count_ = 0;  // 0 outside the loop over the vectorised axis
  bool is_masked_ = false;
  int finished_phase_count_ = 0;
  bool is_op_vectorized_ = false;  // for the top-level operation that is being emitted
  std::unordered_map<std::uint64_t, Term> value_map_;
  std::vector<std::uint64_t> key_stack_;  // the keys of `value_map_`, in insertion order
  /// For each frame slot and row of the stencil loads, their minimum and maximum column.
  std::map<std::pair<std::int64_t, std::int64_t>, std::pair<std::int64_t, std::int64_t>> stencil_columns_;
  /// The reads that several loads or instances share, by address. An address depends on a loop's counter, so
  /// no other loop has the same key.
  std::unordered_map<ir::ValueId, Terms> shared_reads_;
  std::unordered_map<const ir::Op*, Term> register_tables_;
  Carries carries_;
  std::map<std::pair<ir::ValueId, UnrollIndex>, std::int64_t> carried_row_offsets_;
  std::int64_t carried_row_bytes_ = 0;
};

}  // namespace fw::rewrites
