#pragma once

#include <cstdint>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/builder.hpp"

namespace fw::frontend {

/// Builds a loop from the operations of one traced iteration, which are in the body of the graph and use
/// placeholders. Operations that are the same in every iteration stay outside the loop.
class LoopOutliner {
 public:
  /// `iteration` is the placeholder of the iteration index, and precedes all operations of the trace.
  LoopOutliner(ir::Builder& builder, ir::ValueId iteration) : builder_(builder), iteration_(iteration) {}

  /// Declares that `placeholder` is `value` in every iteration.
  void add_invariant(ir::ValueId placeholder, ir::ValueId value) { mapped_[placeholder] = value; }
  /// Returns the index of its result. Without a `placeholder`, the loop only computes the last `next`.
  std::size_t add_carried(ir::ValueId initial, ir::ValueId placeholder, ir::ValueId next);

  /// Finds the operations of the loop, once all values are declared.
  void analyze_operations();
  /// Whether each element's iterations are independent of the other elements.
  [[nodiscard]] bool is_elementwise() const { return is_elementwise_; }
  /// Whether unrolling is affordable, and gives better code since the iteration index is then a constant.
  [[nodiscard]] bool prefers_unrolling(std::int64_t trip_count) const;

  /// Emits a `while` if the loop is elementwise, and otherwise a `repeat`. Returns its results.
  ir::Values emit_loop(std::int64_t trip_count);

 private:
  struct Carried {
    ir::ValueId initial;
    ir::ValueId placeholder;
    ir::ValueId next;
    ir::ValueId table =
        ir::no_value;  ///< If it is precomputed: its value before each iteration, and after all.
  };

  [[nodiscard]] std::vector<ir::OpId> list_live_operations() const;
  void classify_variant_operation(const ir::Op& op, bool uses_iteration);
  [[nodiscard]] ir::Values get_mapped(ir::Values values) const;
  void clone_operation(ir::OpId id);
  void precompute_induction_variable(Carried& carried, std::int64_t trip_count);
  ir::Values emit_carrying_loop(std::int64_t trip_count);

  ir::Builder& builder_;
  ir::ValueId iteration_;
  std::vector<Carried> carried_;
  std::unordered_map<ir::ValueId, ir::ValueId> mapped_;
  std::unordered_set<ir::ValueId> variant_values_;
  std::vector<ir::OpId> invariant_ops_;  // that use a placeholder
  std::vector<ir::OpId> variant_ops_;
  bool is_elementwise_ = true;
  bool uses_iteration_ = false;
  bool indexes_arrays_by_iteration_ = false;
};

}  // namespace fw::frontend
