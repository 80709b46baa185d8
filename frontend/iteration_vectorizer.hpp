#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "frontend/affine_access.hpp"

namespace fw::frontend {

/// Abandons the trace of a loop whose iterations cannot be computed at once.
struct VectorizationFailure {};

/// Turns the operations of one traced iteration into operations on all iterations.
///
/// A value of shape S becomes one of shape S + (trip count,), or S + (1,) if it is the same in every
/// iteration. The new axis is last, so that operands still broadcast. A value that is carried to the next
/// iteration is a shift along that axis, or a `scan` if it depends on itself.
class IterationVectorizer {
 public:
  /// Returns a value that equals the given one in every iteration, or `no_value` to keep it. It is called
  /// once for each value that a root depends on, and may call `add_carried`.
  using Resolver = std::function<ir::ValueId(ir::ValueId)>;

  /// `counter` is the first value of the trace. A scan may have at most `max_scan_size` elements.
  IterationVectorizer(ir::Builder& builder, ir::ValueId counter, std::int64_t max_scan_size);

  /// Returns a placeholder that is `initial` in the first iteration, and then the previous `next`.
  ir::ValueId add_carried(ir::ValueId initial, ir::ValueId next);
  /// Vectorises `roots` and what they depend on, or throws `VectorizationFailure`.
  void vectorize_values(std::span<const ir::ValueId> roots, const Resolver& resolve);

  ir::ValueId get_all_iterations(ir::ValueId id);
  ir::ValueId get_last_iteration(ir::ValueId id);
  [[nodiscard]] bool has_scan() const { return has_scan_; }
  [[nodiscard]] bool has_moving_load() const { return has_moving_load_; }

 private:
  using CarriedSet = std::uint64_t;
  using ValueMap = std::unordered_map<ir::ValueId, ir::ValueId>;

  struct Carried {
    ir::ValueId placeholder;
    ir::ValueId initial;
    ir::ValueId next;
  };

  /// A value that differs from the traced one.
  struct Variant {
    CarriedSet sources = 0;  ///< The carried values from which the same iteration computes it.
    ir::ValueId replacement = ir::no_value;
  };

  [[nodiscard]] const ir::Function& function() const { return builder_.function(); }
  [[nodiscard]] ir::Values list_inputs(ir::ValueId id) const;
  void find_variants(std::span<const ir::ValueId> roots, const Resolver& resolve);
  void classify_value(ir::ValueId id, ir::ValueId replacement, const ir::Values& inputs);
  [[nodiscard]] CarriedSet get_sources(ir::ValueId id) const;
  CarriedSet resolve_carried_values(CarriedSet unresolved);
  void emit_scan(CarriedSet cycle);
  ir::ValueId emit_shift(const Carried& carried, ir::ValueId next_values);
  void vectorize_value(ir::ValueId id);
  void vectorize_operation(const ir::Op& op);
  ir::ValueId vectorize_access(const ir::Op& op);
  ir::Values vectorize_control_flow(const ir::Op& op, const ir::Values& operands);
  [[nodiscard]] std::int64_t get_iteration_extent(const ir::Values& vectorized) const;
  [[nodiscard]] ir::Type append_axis(ir::ValueId id, std::int64_t extent) const;

  ir::Builder& builder_;
  ir::ValueId counter_;
  LoopCounter range_;
  std::int64_t max_scan_size_;
  std::vector<Carried> carried_;
  std::unordered_map<ir::ValueId, Variant> variants_;
  ir::Values order_;  // of the variants, operands first
  ValueMap vectorized_;
  bool has_scan_ = false;
  bool has_moving_load_ = false;
};

}  // namespace fw::frontend
