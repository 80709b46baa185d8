#include "rewrites/graph/groups.hpp"

#include <algorithm>
#include <ranges>

#include "ir/analysis.hpp"
#include "rewrites/cost_model.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

std::int64_t get_extent_from_end(const Shape& shape, std::size_t k) {
  return k < shape.size() ? shape[shape.size() - 1 - k] : 1;
}

}  // namespace

AxisSet get_broadcast_axes(const Shape& shape, const Shape& domain) {
  AxisSet axes;
  for (std::size_t k = 0; k < std::max(shape.size(), domain.size()); ++k) {
    if (get_extent_from_end(shape, k) != get_extent_from_end(domain, k)) axes.insert(k);
  }
  return axes;
}

bool have_same_extents(const Shape& a, const Shape& b) { return get_broadcast_axes(a, b).empty(); }

std::int64_t count_elements_along(const Shape& shape, AxisSet axes) {
  std::int64_t product = 1;
  for (std::size_t k = 0; k < shape.size(); ++k) {
    if (axes.contains(k) && __builtin_mul_overflow(product, get_extent_from_end(shape, k), &product)) {
      return INT64_MAX;  // possible only if another axis has extent 0
    }
  }
  return product;
}

AxisSet to_axis_set(const Dims& flags) {
  AxisSet axes;
  for (std::size_t k = 0; k < flags.size(); ++k) {
    if (flags[flags.size() - 1 - k] != 0) axes.insert(k);
  }
  return axes;
}

Dims to_axis_flags(AxisSet axes, std::size_t rank) {
  Dims flags;
  for (std::size_t k = rank; k-- > 0;) flags.push_back(axes.contains(k) ? 1 : 0);
  return flags;
}

bool is_pointwise(const Op& op) {
  return is_elementwise(op.code) || op.code == Opcode::gather || get_op_info(op.code).kind == OpKind::control;
}

std::optional<Opcode> find_combining_opcode(const Function& function, const Op& op) {
  if (!is_reduction(op.code) || function.dtype(op.result()) == DType::boolean) return std::nullopt;
  switch (op.code) {
    case Opcode::reduce_sum: return Opcode::add;
    case Opcode::reduce_prod: return Opcode::mul;
    case Opcode::reduce_min: return Opcode::min;
    case Opcode::reduce_max: return Opcode::max;
    case Opcode::reduce_fmin: return Opcode::fmin;
    case Opcode::reduce_fmax: return Opcode::fmax;
    default: return std::nullopt;
  }
}

ValueId get_view_source(const Function& function, ValueId value) {
  while (const Op* view = function.get_producer(value, Opcode::view)) value = view->operands[0];
  return value;
}

ValueId find_largest_result(const Function& function, const Op& op) {
  ValueId largest = op.result();
  for (const ValueId result : std::span(op.results).subspan(1)) {
    if (!broadcasts_to(function.shape(result), function.shape(largest))) largest = result;
  }
  return largest;
}

ValueId find_layout_value(const Function& function, const Op& group) {
  for (const OpId id : function[group.regions[0]].ops) {
    if (is_reduction(function[id].code)) return function[id].operands[0];
  }
  return find_largest_result(function, group);
}

bool is_column_view(const Function& function, ValueId value) {
  const Op* view = function.get_producer(value, Opcode::view);
  if (view == nullptr || function.shape(value).product() <= 1) return false;
  const Shape& source = function.shape(view->operands[0]);
  return !source.empty() && source.back() > CostModel::max_short_extent &&
         ViewMap::decode(view->attributes, function.shape(value)).axis.back() < 0;
}

bool has_mixed_shapes(const Function& function, const Values& values) {
  return std::ranges::any_of(
      values, [&](ValueId value) { return function.shape(value) != function.shape(values.front()); });
}

Values get_used_results(const Op& op, const std::vector<int>& uses) {
  Values results = op.results;
  std::erase_if(results, [&](ValueId value) { return uses[to_index(value)] == 0; });
  return results;
}

std::string describe_result(const Op& op) {
  const std::string name(get_op_info(op.code).name);
  if (is_reduction(op.code)) return "the " + name.substr(name.find('_') + 1);
  if (op.code == Opcode::while_) return "the loop's result";
  if (op.code == Opcode::gather) return "the lookup";
  if (op.code == Opcode::insert) return "the updated or joined array";
  return "the result of '" + name + "'";
}

Dims MemoryOrders::get_axes_innermost_first(ValueId value) {
  const Shape& shape = function_.shape(value);
  Dims axes;
  for (std::size_t k = 0; k < shape.size(); ++k) {
    if (get_extent_from_end(shape, k) != 1) axes.push_back(static_cast<std::int64_t>(k));
  }
  if (axes.size() < 2) return axes;
  if (orders_.empty()) orders_ = infer_memory_orders(function_);
  axes = {};
  for (const std::int64_t axis : std::views::reverse(orders_[to_index(value)])) {
    if (shape[axis] != 1) axes.push_back(std::ssize(shape) - 1 - axis);
  }
  return axes;
}

CodeSize CodeSize::measure_op(const Function& function, const Op& op) {
  if (op.code == Opcode::stack) {
    const std::size_t from_end = function.shape(op.result()).size() - 1 - get_stack_axis(op);
    const std::int64_t operand_count = std::ssize(op.operands);
    return {.invariant_instructions = operand_count,
            .long_stack_operands = operand_count > CostModel::max_short_stack_instances ? operand_count : 0,
            .stacked_axes = op.operands.size() > 1 ? AxisSet::make_single(from_end) : AxisSet{}};
  }
  if (op.code == Opcode::scan)
    return {.scan_axes = AxisSet::make_single(function.shape(op.result()).size() - 1 - get_scan_axis(op))};
  if (is_reduction(op.code)) {
    const bool is_long = !SumOrder::of(function, op).is_short();
    return {.unrolled_instructions = CostModel::reduction_instructions,
            .has_reduction = true,
            .long_sum_axes = is_long ? to_axis_set(Domain::of(function, op).reduced) : AxisSet{}};
  }
  return {.unrolled_instructions = std::min(get_op_info(op.code).cost, CostModel::max_op_instructions),
          .loop_count = op.code == Opcode::while_ ? 1 : 0};
}

CodeSize CodeSize::measure_with_regions(const Function& function, const Op& op) {
  CodeSize size = measure_op(function, op);
  for (const RegionId region : op.regions) {
    function.walk(region, [&](OpId id) { size += measure_op(function, function[id]); });
  }
  if (op.code != Opcode::fused || size.stacked_axes.empty()) return size;

  const Shape domain = Domain::of(function, op).shape;
  function.walk(op.regions[0], [&](OpId id) {
    const Op& inner = function[id];
    if (is_reduction(inner.code) || inner.results.empty()) return;
    if (!size.stacked_axes.is_subset_of(get_broadcast_axes(function.shape(inner.result()), domain))) return;
    const std::int64_t instructions = measure_op(function, inner).unrolled_instructions;
    size.unrolled_instructions -= instructions;
    size.invariant_instructions += instructions;
  });
  return size;
}

CodeSize& CodeSize::operator+=(const CodeSize& other) {
  invariant_instructions += other.invariant_instructions;
  unrolled_instructions += other.unrolled_instructions;
  long_stack_operands += other.long_stack_operands;
  loop_count += other.loop_count;
  stacked_axes |= other.stacked_axes;
  long_sum_axes |= other.long_sum_axes;
  scan_axes |= other.scan_axes;
  has_reduction = has_reduction || other.has_reduction;
  return *this;
}

bool CodeSize::fits_size_limit(const CodeSize& other, const Shape& domain, double limit_factor) const {
  CodeSize combined = *this;
  combined += other;
  if (combined.stacked_axes.intersects(combined.long_sum_axes)) return false;
  if (combined.long_stack_operands >
          std::max({max_stack_operands, long_stack_operands, other.long_stack_operands}) ||
      combined.loop_count > std::max({max_loop_count, loop_count, other.loop_count}))
    return false;
  if (combined.scan_axes.size() > (combined.has_reduction ? 0 : 1)) return false;
  const std::int64_t instance_count = count_elements_along(domain, combined.stacked_axes);
  if (instance_count > CostModel::max_short_stack_instances) {
    const bool adds_stacked_axis =
        combined.stacked_axes != stacked_axes && combined.stacked_axes != other.stacked_axes;
    if (combined.has_reduction || combined.unrolled_instructions > CostModel::max_long_stack_instructions ||
        (adds_stacked_axis && instance_count > CostModel::max_combined_stack_instances))
      return false;
  }
  return static_cast<double>(combined.invariant_instructions +
                             combined.unrolled_instructions * instance_count) <=
         limit_factor * CostModel::max_kernel_instructions;
}

void shrink_domain(Function& function, OpId group) {
  const Op& op = function[group];
  Domain domain = Domain::of(function, op);
  const auto is_reduction_op = [&](OpId id) { return is_reduction(function[id].code); };
  if (!domain.reduces() || std::ranges::any_of(function[op.regions[0]].ops, is_reduction_op)) return;
  const auto has_domain_shape = [&](ValueId value) {
    return have_same_extents(function.shape(value), domain.shape);
  };
  if (std::ranges::none_of(op.results, has_domain_shape)) {
    domain.shape = domain.get_result_shape();
  } else if (!std::ranges::all_of(op.results, has_domain_shape)) {
    return;
  }
  domain.reduced = Dims::filled(domain.shape.size(), 0);
  function[group].attributes = domain.encode();
}

}  // namespace fw::rewrites
