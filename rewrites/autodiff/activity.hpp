#pragma once

#include <span>
#include <unordered_set>

#include "rewrites/autodiff/differentiate.hpp"

namespace fw::rewrites::autodiff {

/// Whether the results of `op` vary with operand `index` other than in steps, as they do with a subscript.
bool is_differentiable_operand(const ir::Function& function, const ir::Op& op, std::size_t index);

/// The values that vary with the variables. An integer is active only if it comes from the bits of an active
/// float, so that the `bitcast` back to a float can be refused.
class Activity {
 public:
  explicit Activity(const ir::Function& function) : function_(&function) {}
  /// Analyses the whole function.
  Activity(const ir::Function& function, std::span<const Input> variables);

  [[nodiscard]] bool contains(ir::ValueId value) const { return active_.contains(value); }
  [[nodiscard]] bool contains_any(const ir::Values& values) const;
  [[nodiscard]] bool contains_float(ir::ValueId value) const {
    return contains(value) && is_float(function_->dtype(value));
  }
  void insert(ir::ValueId value) { active_.insert(value); }
  /// Adds the active results of `op`, and the active values in its regions.
  void propagate(const ir::Op& op);
  /// Throws a `Refusal` if `op` reads an active value that carries no differential.
  void require_real_operands(const ir::Op& op) const;
  void require_real_value(ir::ValueId value, ir::SourceOffset source_offset = ir::no_source_offset) const;

 private:
  void propagate_region(ir::RegionId region);
  void propagate_loop(const ir::Op& loop);

  const ir::Function* function_;
  std::unordered_set<ir::ValueId> active_;
};

/// Whether `op` is a `while` or a `scan`.
inline bool is_loop(const ir::Op& op) { return op.code == ir::Opcode::while_ || op.code == ir::Opcode::scan; }
/// The number of conditions that precede a loop's carried values, among its operands and among its yields.
inline std::size_t count_conditions(const ir::Op& loop) { return loop.code == ir::Opcode::while_ ? 1 : 0; }

}  // namespace fw::rewrites::autodiff
