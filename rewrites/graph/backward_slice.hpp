#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/function.hpp"

namespace fw::rewrites {

/// Returns true for the values at which a slice stops.
using SliceBoundary = std::function<bool(ir::ValueId)>;

/// The operations on which some values depend. Results are tracked individually through yields and region
/// arguments, so a region's result adds only its own yields, and a loop only the carried values that it
/// needs.
class BackwardSlice {
 public:
  explicit BackwardSlice(const ir::Function& function)
      : function_(function), has_value_(function.values.size()), has_op_(function.ops.size()) {}

  /// Replaces the contents by the slice of `roots`, in time proportional to the slice. A root is never a
  /// leaf.
  void trace(std::span<const ir::ValueId> roots, const SliceBoundary& is_boundary = nullptr);

  [[nodiscard]] bool contains(ir::ValueId value) const { return has_value_[ir::to_index(value)] != 0; }
  [[nodiscard]] bool contains(ir::OpId op) const { return has_op_[ir::to_index(op)] != 0; }
  /// Includes nested operations. Unordered.
  [[nodiscard]] const std::vector<ir::OpId>& get_ops() const { return ops_; }
  /// The values at which the slice stops.
  [[nodiscard]] const ir::Values& get_leaves() const { return leaves_; }

 private:
  void clear();
  void add_value(ir::ValueId value);
  void add_op(ir::OpId id);
  void add_definition(ir::ValueId value);

  const ir::Function& function_;
  std::vector<char> has_value_;
  std::vector<char> has_op_;
  ir::Values values_;
  std::vector<ir::OpId> ops_;
  ir::Values leaves_;
};

/// Calls `visit(value, is_table)` for each use of a value of the body by `op` or by an operation nested in
/// it. A table is not used element by element, and so must be in memory.
template <class Visit>
void for_each_capture(const ir::Function& function, const ir::Op& op, Visit&& visit) {
  const auto use = [&](ir::ValueId value, bool is_table) {
    if (function[value].region == ir::body_region) visit(value, is_table);
  };
  for (std::size_t k = 0; k < op.operands.size(); ++k) {
    use(op.operands[k], ir::is_update(op.code) || (op.code == ir::Opcode::gather && k == 0));
  }
  for (const ir::RegionId region : op.regions) {
    for (const ir::OpId inner : function[region].ops) for_each_capture(function, function[inner], visit);
    for (const ir::ValueId value : function[region].yields) use(value, false);
  }
}

/// For each value, whether it depends on an operation that can fail at run time. Removing the last use of
/// such a value would lose the error.
std::vector<bool> find_fallible_values(const ir::Function& function);

}  // namespace fw::rewrites
