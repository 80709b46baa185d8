#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/function.hpp"
#include "rewrites/axis_set.hpp"

// Utilities of the passes that create and change fused groups. Each `AxisSet` numbers axes from the last.
namespace fw::rewrites {

/// Whether two shapes differ only in leading axes of extent 1.
bool have_same_extents(const ir::Shape& a, const ir::Shape& b);
/// The axes of `domain` along which `shape` is broadcast.
AxisSet get_broadcast_axes(const ir::Shape& shape, const ir::Shape& domain);
/// The product of the extents along `axes`.
std::int64_t count_elements_along(const ir::Shape& shape, AxisSet axes);
/// The axes whose flag is not 0.
AxisSet to_axis_set(const Dims& flags);
/// The inverse: 1 or 0 for each of `rank` axes.
Dims to_axis_flags(AxisSet axes, std::size_t rank);

/// Whether each element of the result depends only on the same element of each operand, except for tables.
bool is_pointwise(const ir::Op& op);

/// The elementwise operation that a reduction of numbers folds with.
std::optional<ir::Opcode> find_combining_opcode(const ir::Function& function, const ir::Op& op);

/// The source of a chain of views, or `value` itself if it is not a view.
ir::ValueId get_view_source(const ir::Function& function, ir::ValueId value);

/// Whether `value` is an array at one index of its source's last axis. Each such column needs its own pointer
/// and a strided load, so it counts as a separate array.
bool is_column_view(const ir::Function& function, ir::ValueId value);

/// The result to which the others broadcast. A loop's unused counter may be smaller than its other results.
ir::ValueId find_largest_result(const ir::Function& function, const ir::Op& op);
/// A value that has the shape of the group's domain, and whose memory layout determines the loop order.
ir::ValueId find_layout_value(const ir::Function& function, const ir::Op& group);

/// The results that have a use, by the counts of `ir::count_uses`.
ir::Values get_used_results(const ir::Op& op, const std::vector<int>& uses);
bool has_mixed_shapes(const ir::Function& function, const ir::Values& values);

/// The name of the operation's result in a remark.
std::string describe_result(const ir::Op& op);

/// The axis order in memory of each value of a function, computed on first use.
class MemoryOrders {
 public:
  explicit MemoryOrders(const ir::Function& function) : function_(function) {}

  /// The axes whose extent is not 1, each numbered from the last.
  Dims get_axes_innermost_first(ir::ValueId value);

 private:
  const ir::Function& function_;
  std::vector<Dims> orders_;
};

/// An estimate of the generated code for some operations.
struct CodeSize {
  /// The limits of one kernel. With more strided stores or loops, LLVM's register allocation is superlinear.
  static constexpr std::int64_t max_stack_operands = 32;
  static constexpr std::int64_t max_loop_count = 16;

  std::int64_t invariant_instructions = 0;  ///< Invariant along the stacked axes.
  std::int64_t unrolled_instructions = 0;   ///< Emitted once per index along the stacked axes.
  std::int64_t long_stack_operands = 0;     ///< Of the stacks that exceed `max_short_stack_instances`.
  std::int64_t loop_count = 0;
  AxisSet stacked_axes;
  bool has_reduction = false;
  /// The axes of a long float sum. Unrolling one for a stack would reorder the terms.
  AxisSet long_sum_axes;
  /// A kernel has scans along at most one axis, and then no reduction.
  AxisSet scan_axes;

  /// Excludes the operation's regions.
  static CodeSize measure_op(const ir::Function& function, const ir::Op& op);
  static CodeSize measure_with_regions(const ir::Function& function, const ir::Op& op);

  [[nodiscard]] bool may_be_epilogue() const { return stacked_axes.empty() && scan_axes.empty(); }
  CodeSize& operator+=(const CodeSize& other);
  /// Whether a kernel over `domain` may also contain `other`, with the instruction limit multiplied by
  /// `limit_factor`.
  [[nodiscard]] bool fits_size_limit(const CodeSize& other, const ir::Shape& domain,
                                     double limit_factor = 1) const;
};

/// Shrinks the domain of a group that contains no reduction to the shape of its results.
void shrink_domain(ir::Function& function, ir::OpId group);

}  // namespace fw::rewrites
