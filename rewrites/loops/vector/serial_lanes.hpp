#pragma once

#include <functional>

#include "rewrites/loops/vector/emitter.hpp"

namespace fw::rewrites {

/// The lanes from `begin` to `end` of a masked loop's iteration, which are the active ones.
struct LaneRange {
  Term begin;
  Term end;
};

/// A value for each lane, in stack memory. Scalar code reads and writes it with load and store units, whereas
/// extracting and inserting lanes would be bound by the one shuffle unit.
class LaneBuffer {
 public:
  /// Uninitialised.
  LaneBuffer(VectorEmitter& emitter, const ir::Type& type);
  /// Holds `value`. A scalar stays in its register.
  LaneBuffer(VectorEmitter& emitter, Term value);

  [[nodiscard]] Term read_lane(Term lane) const;
  void write_lane(Term lane, Term value) const;
  [[nodiscard]] Term read_vector() const { return emitter_->emit_contiguous_read(address_, type_); }

 private:
  VectorEmitter* emitter_;
  ir::Type type_;
  Term address_;  // or the value, if `type_` is a scalar
};

/// Emits a loop over the lanes of `range` in ascending order. `emit_group(lanes, carried)` handles
/// `group_size` consecutive lanes, and returns the next carried values. `group_size` divides the length of
/// `range`.
Terms emit_lane_loop(VectorEmitter& emitter, const LaneRange& range, std::int64_t group_size,
                     const Terms& initial,
                     const std::function<Terms(const Terms&, const Terms&)>& emit_group);

}  // namespace fw::rewrites
