// Expands a short reduction into elementwise operations on slices, if its result would otherwise be a large
// temporary for a later reduction, as in pairwise distances, or if it sums a small matrix product. It is the
// first step of `push_views`.
//
//   %d = reduce_max %x {axes=[2]} : f32[900,900,1]    =>    %d = max (view %x[:,:,0:1]), (view %x[:,:,1:2])
//   %m = reduce_min %d {axes=[1]}                           %m = reduce_min %d {axes=[1]}
#include <algorithm>
#include <optional>
#include <ranges>

#include "ir/analysis.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/graph/passes.hpp"
#include "rewrites/graph/slice_cloner.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

bool is_short_reduction(const Function& function, const Op& op, std::int64_t max_extent) {
  if (!find_combining_opcode(function, op) || get_reduced_axes(op).size() != 1) return false;
  const std::int64_t extent = function.shape(op.operands[0])[get_reduced_axes(op)[0]];
  return extent > 1 && extent <= max_extent;
}

/// Whether `value` is computed from smaller arrays by at most `budget` instructions, which nothing else uses.
/// Subtracts them from `budget`.
bool is_cheap_broadcast(const Function& function, ValueId value, const std::vector<int>& use_counts,
                        int& budget) {
  const Op* op = function.get_producer(value);
  if (op == nullptr || !is_elementwise(op->code)) return false;
  budget -= std::max<int>(get_op_info(op->code).cost, 1);
  return budget >= 0 && std::ranges::all_of(op->operands, [&](ValueId operand) {
           return function.shape(operand).product() < function.shape(value).product() ||
                  (use_counts[to_index(operand)] == std::ranges::count(op->operands, operand) &&
                   is_cheap_broadcast(function, operand, use_counts, budget));
         });
}

/// Whether the short reduction `op` sums a product of broadcast arrays, and has too many results inside the
/// reduced axis for `lower` to unroll both. It would loop over the terms, with strided loads in that loop.
bool is_small_matrix_product(const Function& function, const Op& op, const std::vector<int>& use_counts) {
  const Shape& shape = function.shape(op.operands[0]);
  const std::int64_t axis = get_reduced_axes(op)[0];
  const std::int64_t inner_count = Shape({shape.begin() + axis + 1, shape.end()}).product();
  int budget = CostModel::min_expensive_op_instructions;
  return inner_count > 1 && shape[axis] * inner_count > CostModel::max_unrolled_instances &&
         use_counts[to_index(op.operands[0])] == 1 &&
         is_cheap_broadcast(function, op.operands[0], use_counts, budget);
}

/// For each operation, whether it is a short reduction whose result is larger than every input and feeds a
/// reduction over a different domain, or that of a small matrix product.
std::vector<bool> find_candidates(const Function& function) {
  std::int64_t max_input_elements = 0;
  for (const OpId id : function.body().ops) {
    if (function[id].code != Opcode::input) continue;
    max_input_elements = std::max(max_input_elements, function.shape(function[id].result()).product());
  }
  const std::vector<int> use_counts = count_uses(function);
  std::vector<bool> unrolled(function.ops.size());
  std::vector<const Op*> next_reduction(function.values.size());
  for (const OpId id : std::views::reverse(function.body().ops)) {
    const Op& op = function[id];
    const Op* next = nullptr;
    for (const ValueId result : op.results) next = next != nullptr ? next : next_reduction[to_index(result)];
    const bool is_large_temporary =
        next != nullptr && is_short_reduction(function, op, CostModel::max_expanded_reduction_extent) &&
        function.shape(op.result()).product() > max_input_elements &&
        Domain::of(function, op) != Domain::of(function, *next);
    unrolled[to_index(id)] = is_large_temporary || (is_short_reduction(function, op, max_short_sum_length) &&
                                                    is_small_matrix_product(function, op, use_counts));
    if (is_reduction(op.code) && !unrolled[to_index(id)]) next = &op;
    if (next == nullptr) continue;
    for_each_capture(function, op,
                     [&](ValueId value, bool /*is_table*/) { next_reduction[to_index(value)] = next; });
  }
  return unrolled;
}

class ReductionUnroller : public SliceCloner {
 public:
  ReductionUnroller(const Function& function, const std::vector<bool>& unrolled)
      : SliceCloner(function), unrolled_(unrolled) {}

 private:
  void rewrite_outermost(const Op& op) override {
    if (!is_reduction(op.code) || !unrolled_[to_index(old()[op.result()].op)]) {
      clone(op);
      return;
    }
    const Shape& source = old().shape(op.operands[0]);
    const std::int64_t axis = get_reduced_axes(op)[0];
    ViewMap term_view = ViewMap::identity(source);
    term_view.shape[axis] = 1;
    term_view = term_view.canonicalize();
    const DType dtype = old().dtype(op.result());
    // A sum starts from +0, so it is never -0.
    ValueId total = op.code == Opcode::reduce_sum && is_float(dtype) ? builder().integer(dtype, 0) : no_value;
    for (; term_view.start[axis] < source[axis]; ++term_view.start[axis]) {
      const ValueId term = builder().view(get_mapped(op.operands[0]), term_view);
      total = total == no_value ? term : builder().apply(*find_combining_opcode(old(), op), {total, term});
    }
    map(op.result(), total);
  }

  const std::vector<bool>& unrolled_;
};

}  // namespace

int unroll_reductions(Function& function, const Context& /*context*/) {
  if (std::ranges::none_of(function.body().ops, [&](OpId id) {
        return is_short_reduction(function, function[id], max_short_sum_length);
      }))
    return 0;
  const std::vector<bool> unrolled = find_candidates(function);
  const auto count = static_cast<int>(std::ranges::count(unrolled, true));
  if (count > 0) function = ReductionUnroller(function, unrolled).run();
  return count;
}

}  // namespace fw::rewrites
