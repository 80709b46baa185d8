#include "interpreter/reference.hpp"

#include <algorithm>
#include <string>

#include "interpreter/complex.hpp"
#include "interpreter/operations.hpp"
#include "interpreter/updates.hpp"
#include "ir/analysis.hpp"
#include "ir/repeats.hpp"

namespace fw::interpreter {
namespace {

using ir::Op;
using ir::Opcode;

/// For each operation, the values of its own region that nothing needs after it.
std::vector<ir::Values> find_last_uses(const ir::Function& graph) {
  std::vector<ir::OpId> last(graph.values.size(), ir::no_op);
  graph.walk(ir::body_region, [&](ir::OpId id) {
    for (const ir::ValueId value : graph[id].results) last[ir::to_index(value)] = id;
    for (const ir::ValueId value : ir::find_free_values(graph, graph[id])) {
      if (graph[value].region == graph[id].parent) last[ir::to_index(value)] = id;
    }
  });
  std::vector<ir::Values> dead_values(graph.ops.size());
  for (std::uint32_t number = 0; number < last.size(); ++number) {
    const ir::ValueId value{number};
    const ir::Values& yields = graph[graph[value].region].yields;
    if (last[number] != ir::no_op && std::ranges::find(yields, value) == yields.end()) {
      dead_values[ir::to_index(last[number])].push_back(value);
    }
  }
  return dead_values;
}

/// What an integer of type `from` may be, once wrapped to an int64, if `to` is to hold it.
Range get_representable_range(DType from, DType to) {
  const std::int64_t digits = std::min<std::int64_t>(8 * size_of(to) - (is_signed(to) ? 1 : 0), 63);
  const std::int64_t max = INT64_MAX >> (63 - digits);
  return {is_signed(from) && is_signed(to) ? -max - 1 : 0, max};
}

Tensor intersect_masks(const Tensor& a, const Tensor& b) { return apply(Opcode::bit_and, {a, b}); }

/// Regions run on whole arrays under a mask, which is true for the elements that reach them. The other
/// elements hold unspecified values, and cause no failure.
class Interpreter {
 public:
  Interpreter(const ir::Function& graph, std::span<const void* const> inputs)
      : graph_(graph), inputs_(inputs), dead_values_(find_last_uses(graph)), values_(graph.values.size()) {}

  Tensors run_region(ir::RegionId id, const Tensors& arguments, const Tensor& mask) {
    const ir::Region& region = graph_[id];
    define(region.arguments, arguments);
    for (const ir::OpId op : region.ops) {
      define(graph_[op].results, run(graph_[op], mask));
      for (const ir::ValueId value : dead_values_[ir::to_index(op)]) values_[ir::to_index(value)].reset();
    }
    Tensors yields = get_values(region.yields);
    for (const ir::ValueId value : region.yields) {
      if (graph_[value].region == id) values_[ir::to_index(value)].reset();
    }
    return yields;
  }

 private:
  void define(const ir::Values& ids, const Tensors& tensors) {
    for (std::size_t k = 0; k < ids.size(); ++k) {
      values_[ir::to_index(ids[k])] = broadcast_to(tensors[k], graph_.shape(ids[k]));
    }
  }

  [[nodiscard]] Tensors get_values(const ir::Values& ids) const {
    Tensors tensors;
    tensors.reserve(ids.size());
    for (const ir::ValueId id : ids) tensors.push_back(values_[ir::to_index(id)]);
    return tensors;
  }

  Tensors run(const Op& op, const Tensor& mask) {
    const Tensors operands = get_values(op.operands);
    switch (op.code) {
      case Opcode::if_: return run_if(op, operands[0], mask);
      case Opcode::while_: return run_while(op, operands, mask);
      case Opcode::repeat: return run_repeat(op, operands, mask);
      case Opcode::scan:
        return run_scan(graph_, op, [this](ir::ValueId value) { return values_[ir::to_index(value)]; });
      case Opcode::fused: return run_region(op.regions[0], {}, mask);
      case Opcode::reduce_argmin:
        return find_extremum(Opcode::min, operands[0], operands[1], ir::get_reduced_axes(op));
      case Opcode::reduce_argmax:
        return find_extremum(Opcode::max, operands[0], operands[1], ir::get_reduced_axes(op));
      default: check_failures(op, operands, mask); return {compute(op, operands)};
    }
  }

  Tensors run_if(const Op& op, const Tensor& condition, const Tensor& mask) {
    const Tensor taken = intersect_masks(mask, condition);
    const Tensor not_taken = intersect_masks(mask, apply(Opcode::bit_not, {condition}));
    if (!has_true_element(taken)) return run_region(op.regions[1], {}, not_taken);
    Tensors results = run_region(op.regions[0], {}, taken);
    if (!has_true_element(not_taken)) return results;
    const Tensors others = run_region(op.regions[1], {}, not_taken);
    for (std::size_t k = 0; k < results.size(); ++k) {
      results[k] = apply(Opcode::where, {condition, results[k], others[k]});
    }
    return results;
  }

  Tensors run_while(const Op& op, const Tensors& operands, const Tensor& mask) {
    const std::int64_t limit = ir::get_iteration_limit(op);
    // Separate from the mask, which may have more elements than the loop's results.
    Tensor running = operands[0];
    Tensors carried(operands.begin() + 1, operands.end());
    Tensors results = carried;
    for (std::int64_t iteration = 0;; ++iteration) {
      const Tensor active = intersect_masks(mask, running);
      if (!has_true_element(active)) return results;
      if (iteration == limit)
        throw ir::Failure{.code = Opcode::while_, .source_offset = op.source_offset, .bound = limit};
      const Tensors yields = run_region(op.regions[0], carried, active);
      carried.assign(yields.begin() + 1, yields.end());
      for (std::size_t k = 0; k < results.size(); ++k) {
        results[k] = apply(Opcode::where, {running, carried[k], results[k]});
      }
      running = intersect_masks(running, yields[0]);
    }
  }

  Tensors run_repeat(const Op& op, Tensors carried, const Tensor& mask) {
    for (std::int64_t iteration = 0; iteration < ir::get_repeat_count(op); ++iteration) {
      carried.insert(carried.begin(), constant(DType::int64, iteration));
      carried = run_region(op.regions[0], carried, mask);
    }
    return carried;
  }

  void check_failures(const Op& op, const Tensors& operands, const Tensor& mask) const {
    if (!ir::has_flag(op.code, ir::flag::can_fail) || graph_.shape(op.result()).product() == 0) return;
    if (op.code == Opcode::check) {
      if (has_true_element(intersect_masks(mask, operands[0])))
        throw ir::Failure{op.code, op.source_offset, 0, std::to_underlying(ir::get_check_reason(op))};
      return;
    }
    const auto require = [&](Range range, std::int64_t bound, std::int64_t axis = 0) {
      if (const std::optional<std::int64_t> value = find_first_outside(operands.back(), range, mask)) {
        throw ir::Failure{op.code == Opcode::wrap_index ? Opcode::gather : op.code, op.source_offset, *value,
                          bound, axis};
      }
    };
    const DType from = operands.back()->dtype;
    const DType to = graph_.dtype(op.result());
    if (op.code == Opcode::gather) {
      const std::int64_t length = operands[0]->shape[0];
      require({-length, length - 1}, length);
    } else if (op.code == Opcode::wrap_index) {
      const std::int64_t length = ir::get_wrapped_length(op);
      require({-length, length - 1}, length, ir::get_wrapped_axis(op));
    } else if (op.code == Opcode::int_pow && is_signed(from)) {
      require({0, INT64_MAX}, 0);
    } else if (op.code == Opcode::narrow && from != to) {
      require(get_representable_range(from, to), static_cast<std::int64_t>(to));
    }
  }

  // Not inlined, so that its shapes are not on the stack once for each level of nesting.
  [[nodiscard, gnu::noinline]] Tensor compute(const Op& op, const Tensors& operands) const {
    const auto& [dtype, shape] = graph_.type(op.result());
    const std::span attributes(op.attributes);
    switch (op.code) {
      case Opcode::input:
        return std::make_shared<Array>(
            View(inputs_[ir::get_buffer_index(op)], dtype, shape, Dims(attributes.subspan(1))), nullptr);
      case Opcode::wrap_index: {
        const Tensor wrapped = apply(Opcode::add, {operands[0], constant(dtype, ir::get_wrapped_length(op))});
        return apply(Opcode::where,
                     {apply(Opcode::lt, {operands[0], constant(dtype, 0)}), wrapped, operands[0]});
      }
      case Opcode::runtime_constant:
      case Opcode::constant: return constant(dtype, ir::get_constant_bits(op));
      case Opcode::index: return index(shape, ir::Access::decode(attributes));
      case Opcode::copy:
      case Opcode::check: return operands.back();
      case Opcode::cast:
      case Opcode::cast_in_range:
      case Opcode::narrow: return cast(operands[0], dtype);
      case Opcode::bitcast: return bitcast(operands[0], dtype);
      case Opcode::real:
      case Opcode::imag: return view_component(operands[0], op.code == Opcode::real ? 0 : 1);
      case Opcode::complex: return interleave_components(operands[0], operands[1]);
      case Opcode::complex_math: return apply_complex_math(op, operands, shape);
      case Opcode::lookup: return lookup(operands[0], attributes, dtype);
      case Opcode::scalar_call: return apply(ir::get_called_function(op), operands);
      case Opcode::view: return view(operands[0], ir::ViewMap::decode(attributes, shape));
      case Opcode::stack: return stack(operands, ir::get_stack_axis(op), shape);
      case Opcode::gather: return gather(operands[0], operands[1]);
      default: break;
    }
    if (ir::is_update(op.code)) return run_update(graph_, op, operands);
    if (ir::is_reduction(op.code)) return reduce_as(op.code, operands[0], ir::get_reduced_axes(op));
    if (ir::is_elementwise(op.code)) return apply(op.code, operands);
    ir::throw_internal_error("the reference does not run '" + std::string(ir::get_op_info(op.code).name) +
                             "'");
  }

  static Tensor reduce_as(Opcode code, const Tensor& source, std::span<const std::int64_t> axes) {
    const bool flags = source->dtype == DType::boolean;
    switch (code) {
      // NumPy's sums start from +0, so that none is -0.
      case Opcode::reduce_sum:
        return apply(Opcode::add, {reduce(Opcode::add, source, axes), constant(source->dtype, 0)});
      case Opcode::reduce_prod: return reduce(Opcode::mul, source, axes);
      case Opcode::reduce_min: return reduce(flags ? Opcode::bit_and : Opcode::min, source, axes);
      case Opcode::reduce_max: return reduce(flags ? Opcode::bit_or : Opcode::max, source, axes);
      case Opcode::reduce_fmin: return reduce(Opcode::fmin, source, axes);
      default: return reduce(Opcode::fmax, source, axes);
    }
  }

  const ir::Function& graph_;
  std::span<const void* const> inputs_;
  std::vector<ir::Values> dead_values_;
  Tensors values_;
};

}  // namespace

std::vector<Array> run_reference(const ir::Function& graph, std::span<const void* const> inputs) {
  const Tensor full_mask = constant(DType::boolean, 1);
  std::vector<Array> results;
  for (const Tensor& value : Interpreter(graph, inputs).run_region(ir::body_region, {}, full_mask)) {
    const bool is_own = value->owner() != nullptr &&
                        value->strides == c_strides(value->shape, value->dtype) &&
                        std::ranges::count(results, value->owner(), &Array::owner) == 0;
    results.push_back(*(is_own ? value : apply(ir::Opcode::copy, {value})));
  }
  return results;
}

}  // namespace fw::interpreter
