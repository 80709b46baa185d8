#include "rewrites/cost_model.hpp"

#include <algorithm>
#include <limits>

#include "ir/accessors.hpp"
#include "ir/reduction.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

/// Whether `op` is an `argmin` or `argmax` along rows, or counts bools along rows. The vectoriser computes
/// these in lanes as narrow as the data, without the int64 operand.
bool is_narrow_row_reduction(const Function& function, const Op& op) {
  if (!is_reduction(op.code) ||
      !std::ranges::contains(get_reduced_axes(op), std::ssize(function.shape(op.result())) - 1))
    return false;
  if (op.operands.size() == 2) return function.get_producer(op.operands[1], Opcode::index) != nullptr;
  const Op* cast = function.get_producer(op.operands[0], Opcode::cast);
  return op.code == Opcode::reduce_sum && is_integer(function.dtype(op.result())) && cast != nullptr &&
         function.dtype(cast->operands[0]) == DType::boolean;
}

/// Whether `op` is that int64 operand. It is built just before the reduction, so no search for uses is
/// needed.
bool is_elided_operand(const Function& function, const Op& op) {
  if (op.code != Opcode::index && op.code != Opcode::cast) return false;
  const std::size_t next = to_index(function[op.result()].op) + 1;
  return next < function.ops.size() && is_narrow_row_reduction(function, function.ops[next]) &&
         function.ops[next].operands.back() == op.result();
}

}  // namespace

double estimate_trip_count(const Op& loop) {
  const std::int64_t bound = get_trip_count_bound(loop);
  return bound > 0 ? static_cast<double>(bound) : CostModel::default_trip_count;
}

double estimate_execution_count(const Function& function, const Op& op) {
  double count = 1;
  for (const Op* outer = &op; outer->parent != body_region;
       outer = &function[function[outer->parent].owner]) {
    if (outer->code == Opcode::while_)
      count = std::min(count * estimate_trip_count(*outer), CostModel::max_estimate);
  }
  return count;
}

double estimate_cycles(const Function& function, const Op& op) {
  if (is_elided_operand(function, op)) return 0;
  if (is_narrow_row_reduction(function, op)) {
    const std::int64_t term_bytes = op.operands.size() == 2 ? size_of(function.dtype(op.operands[0])) : 1;
    return get_op_info(Opcode::reduce_max).cost * static_cast<double>(term_bytes) /
           CostModel::compute_bytes_per_cycle;
  }
  std::int64_t element_bytes = 1;
  if (op.regions.empty()) {
    for (const ValueId value : op.operands)
      element_bytes = std::max(element_bytes, size_of(function.dtype(value)));
    for (const ValueId value : op.results)
      element_bytes = std::max(element_bytes, size_of(function.dtype(value)));
  }
  const int instructions = get_op_info(op.code).cost;
  double cycles = instructions * static_cast<double>(element_bytes) / CostModel::compute_bytes_per_cycle;
  if (element_bytes == 8 && instructions >= CostModel::min_expensive_op_instructions)
    cycles *= CostModel::expensive_64_bit_op_factor;

  for (std::size_t k = is_rare(op) ? 1 : 0; k < op.regions.size(); ++k) {
    for (const OpId id : function[op.regions[k]].ops) cycles += estimate_cycles(function, function[id]);
  }
  return op.code == Opcode::while_ ? std::min(cycles * estimate_trip_count(op), CostModel::max_estimate)
                                   : cycles;
}

double CostModel::estimate_transfer_cycles(const Type& array, std::int64_t accessed_count) const {
  const auto element_bytes = static_cast<double>(size_of(array.dtype));
  const double footprint = arrays_sharing_cache * element_bytes * static_cast<double>(array.shape.product());
  const double bytes_per_cycle = footprint <= static_cast<double>(target_->l2_bytes)   ? l2_bytes_per_cycle
                                 : footprint <= static_cast<double>(target_->l3_bytes) ? l3_bytes_per_cycle
                                                                                       : dram_bytes_per_cycle;
  return element_bytes * static_cast<double>(accessed_count) / bytes_per_cycle;
}

double CostModel::estimate_strided_access_cycles(std::int64_t stride_bytes, std::int64_t element_bytes) {
  const auto skipped_bytes =
      static_cast<double>(std::clamp(stride_bytes, element_bytes, abi::cache_line_bytes) - element_bytes);
  return skipped_bytes / plan_step_bytes_per_cycle +
         (stride_bytes > max_short_extent * element_bytes ? scalar_access_cycles : 0);
}

double CostModel::get_nontemporal_threshold_bytes(double bytes_read, double bytes_written) const {
  if (has_negligible_stores(bytes_read, bytes_written)) return std::numeric_limits<double>::infinity();
  // A non-temporal store avoids reading the result's cache lines. In a store-bound loop those reads are
  // free, and the cached part of the result is a larger gain.
  const double cached_bytes = target_->get_cached_bytes();
  return bytes_written > store_bound_ratio * bytes_read ? store_bound_threshold_factor * cached_bytes
                                                        : cached_bytes;
}

}  // namespace fw::rewrites
