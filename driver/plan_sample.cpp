#include "driver/plan_sample.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "frontend/affine_shapes.hpp"

namespace fw::driver {
namespace {

constexpr std::int64_t max_slice_modulus = 8;
/// Sampling a larger graph would delay a call noticeably.
constexpr std::size_t max_sampled_operation_count = 2'000;

/// Whether the passes treat `code` alike for all long extents, apart from thresholds on their products.
bool is_affine_operation(ir::Opcode code) {
  switch (ir::get_op_info(code).kind) {
    case ir::OpKind::source:
    case ir::OpKind::elementwise:
    case ir::OpKind::comparison:
    case ir::OpKind::conversion:
    case ir::OpKind::math:
    case ir::OpKind::structure:
    case ir::OpKind::scan:
    case ir::OpKind::reduction: return true;
    default: return code == ir::Opcode::insert || code == ir::Opcode::if_;
  }
}

/// From this extent, no position is clamped or wrapped twice, and no axis is unrolled. With an update, whose
/// order with other accesses matters, no chain of views from one end of an axis reaches one from the other.
std::int64_t get_min_varying_extent(const frontend::PositionTrace& trace, bool has_update,
                                    std::int64_t modulus) {
  std::int64_t margin = 0;
  for (const frontend::PositionTrace::Entry& entry : trace.get_entries()) {
    const std::int64_t distance = std::abs(std::clamp<std::int64_t>(entry.position, -INT32_MAX, INT32_MAX));
    margin = has_update ? margin + distance * modulus : std::max(margin, 2 * distance);
  }
  return margin + ir::max_short_sum_length + 1;
}

/// A band that overwrites its operand requires extents that are multiples of its size, which the corners of a
/// range do not prove.
bool is_in_place_band(const abi::Step& step) {
  const auto overwrites_operand = [&](const abi::BufferBinding& store) {
    return store.is_store && std::ranges::any_of(step.bindings, [&](const abi::BufferBinding& load) {
             return !load.is_store && load.buffer == store.buffer;
           });
  };
  return step.nest.band != 0 &&
         (step.overwrites_input || std::ranges::any_of(step.bindings, overwrites_operand));
}

}  // namespace

PlanSample::PlanSample(const std::shared_ptr<const Formula>& formula, const Operands& operands) {
  bool has_update = false;
  const auto record_graph = [&](std::string_view pass, int /*rewrite_count*/, const ir::Function& graph) {
    if (pass != "order_sums") return;
    is_supported = is_supported && graph.ops.size() <= max_sampled_operation_count;
    graph.walk(ir::body_region, [&](ir::OpId id) {
      const ir::Op& op = graph[id];
      is_supported = is_supported && is_affine_operation(op.code);
      has_update = has_update || op.code == ir::Opcode::insert;
      structure.push_back(static_cast<std::int64_t>(op.code));
      for (const ir::ValueId result : op.results) shapes.push_back(graph.shape(result));
      if (const ir::SumOrder order = ir::SumOrder::of(graph, op); order.is_fixed()) {
        const ir::Shape& shape = graph.shape(op.operands[0]);
        SumShape& sum = sums.emplace_back(order.order);
        for (const std::int64_t axis : order.axes) sum.extents.push_back(shape[shape.size() + axis]);
        structure.append_range(order.axes);
      }
    });
  };
  const frontend::PositionTrace trace;
  plan = std::move(*make_plan(formula, operands.arguments, operands.outputs, record_graph));
  is_supported = is_supported && !shapes.empty() && !plan.is_probe && plan.loops.empty() &&
                 std::ranges::none_of(plan.steps, is_in_place_band) &&
                 std::ranges::none_of(
                     plan.results, [](const Result& result) { return result.length_argument.has_value(); }) &&
                 infer_rules();
  if (!is_supported) return;

  describe_plan(*this, structure, numbers);
  parameter_count = numbers.size();
  for (const frontend::PositionTrace::Entry& entry : trace.get_entries()) {
    if (std::abs(entry.step) <= max_slice_modulus && std::lcm(modulus, entry.step) <= max_slice_modulus)
      modulus = std::lcm(modulus, entry.step);
  }
  // An extent is either the same in all samples of one structure, or at least this long in all.
  const std::int64_t min_extent = get_min_varying_extent(trace, has_update, modulus);
  for (const auto& [extent, position, step] : trace.get_entries()) {
    structure.insert(structure.end(), {std::min(extent, min_extent), position, step, extent % step});
    numbers.push_back(extent / step);
  }
  for (const Dims& shape : shapes) {
    structure.push_back(-std::ssize(shape));
    for (const std::int64_t extent : shape) structure.push_back(std::min(extent, min_extent));
    numbers.append_range(shape);
  }
}

void describe_plan(ResizablePlan& resizable, Key& structure, std::vector<std::int64_t>& numbers) {
  resizable.append_structure(structure);
  for (const PlanParameter& parameter : resizable.list_parameters()) {
    const std::optional<std::int64_t> value = parameter.read_value();
    structure.push_back(value ? -1 : *parameter.field);
    numbers.push_back(value.value_or(0));
  }
}

}  // namespace fw::driver
