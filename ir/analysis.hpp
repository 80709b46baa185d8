#pragma once

#include <vector>

#include "ir/accessors.hpp"
#include "ir/reduction.hpp"

namespace fw::ir {

/// The values defined outside `op` that it uses, as operands or within its regions, without duplicates.
Values find_free_values(const Function& function, const Op& op);

/// For each value, its number of uses as an operand or a yield.
std::vector<int> count_uses(const Function& function);

/// Whether `op`, or an operation nested in it, can fail at run time.
bool can_fail(const Function& function, const Op& op);

/// Whether a `while` might exceed its iteration limit.
bool may_exceed_iteration_limit(const Op& loop);

/// The iteration space of a reduction or a fused group, and which of its axes are reduced.
struct Domain {
  Shape shape;
  Dims reduced;  ///< 1 or 0 for each axis.

  static Domain of(const Function& function, const Op& op);
  [[nodiscard]] Attributes encode() const;
  [[nodiscard]] bool reduces() const;
  /// The shape of a reduction's result.
  [[nodiscard]] Shape get_result_shape() const;

  friend bool operator==(const Domain&, const Domain&) = default;
};

/// For each value of a graph, its axes from the outermost in memory to the innermost, as NumPy would order
/// them: like the inputs, and in C order where those disagree. A gather has the order of its index. With
/// `follows_tables`, one that copies contiguous runs of its table keeps them contiguous.
std::vector<Dims> infer_memory_orders(const Function& function, bool follows_tables = true);

/// Dense strides, in bytes, for axes in that order.
Dims compute_dense_strides(const Type& type, const Dims& order);

}  // namespace fw::ir
