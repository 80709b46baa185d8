// Restructures reductions over sliding windows, so that their loops are vectorised across the windows.
//
// If each term depends only on its position in the source, the reduction becomes a stencil. A long window is
// factored into blocks that adjacent windows share, so its cost grows with the square root of its length:
//
//   %w = view %x (windows of 16) : f32[985,16]    =>    %b = add %x[0:997], %x[1:998], %x[2:999], %x[3:1000]
//   %s = reduce_sum %w {axes=[1]}                       %s = add %b[0:985], %b[4:989], %b[8:993], %b[12:997]
//
// Any other reduction, such as that of a variance, gets its window axes first. Their strides equal those of
// the position axes, so that order decides, and the loop becomes a column reduction.
//
// Both change the order of a float sum, as a function of the shapes alone, so the pass is not optional.
#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "ir/analysis.hpp"
#include "ir/rewriter.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/graph/passes.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

/// A reduced axis, and the unreduced one along which its window slides.
struct WindowAxis {
  std::int64_t window = 0;
  std::int64_t position = 0;
};

/// The elementwise operations that compute the operands of a reduction at its full shape.
struct WindowTerms {
  std::vector<const Op*> operations;  ///< In topological order.
  Values leaves;                      ///< What they and the reduction read.
  std::vector<WindowAxis> axes;       ///< Empty if the pass does not apply.
};

void collect_window_terms(const Function& function, ValueId value, const Shape& shape, int& remaining_count,
                          WindowTerms& terms) {
  const Op* op = function.get_producer(value);
  if (std::ranges::contains(terms.operations, op) || std::ranges::contains(terms.leaves, value)) return;
  if (op == nullptr || !is_elementwise(op->code) || can_fail(function, *op) ||
      function.shape(value) != shape || remaining_count == 0) {
    terms.leaves.push_back(value);
    return;
  }
  --remaining_count;
  for (const ValueId operand : op->operands)
    collect_window_terms(function, operand, shape, remaining_count, terms);
  terms.operations.push_back(op);
}

/// Whether `leaf` is a view that depends on the two indices of `axis` only through their sum.
bool slides_along(const Function& function, ValueId leaf, const Shape& shape, const WindowAxis& axis) {
  const Op* view = function.get_producer(leaf, Opcode::view);
  const Shape& leaf_shape = function.shape(leaf);
  if (view == nullptr || leaf_shape.size() != shape.size() || leaf_shape[axis.window] == 1 ||
      leaf_shape[axis.position] == 1)
    return false;
  Dims step_differences = Dims::filled(function.shape(view->operands[0]).size(), 0);
  ViewMap::decode(view->attributes, leaf_shape).for_each_term([&](const ViewMap::Term& term) {
    if (term.view_axis == axis.window) step_differences[term.source_axis] += term.step;
    if (term.view_axis == axis.position) step_differences[term.source_axis] -= term.step;
  });
  return std::ranges::all_of(step_differences, std::logical_not());
}

WindowTerms find_window_terms(const Function& function, const Op& op) {
  WindowTerms terms;
  if (!is_reduction(op.code) || function.shape(op.operands[0]).size() < 2) return terms;
  const Domain domain = Domain::of(function, op);
  if (domain.shape.product() <= max_short_sum_length * domain.get_result_shape().product()) return terms;
  int remaining_count = CostModel::max_window_term_operations;
  for (const ValueId operand : op.operands)
    collect_window_terms(function, operand, domain.shape, remaining_count, terms);
  for (const std::int64_t window : get_reduced_axes(op)) {
    if (domain.shape[window] == 1) continue;
    const std::size_t previous_count = terms.axes.size();
    for (WindowAxis axis{window, 0};
         axis.position < std::ssize(domain.shape) && terms.axes.size() == previous_count; ++axis.position) {
      if (domain.reduced[axis.position] == 0 && domain.shape[axis.position] >= CostModel::min_window_count &&
          !std::ranges::contains(terms.axes, axis.position, &WindowAxis::position) &&
          std::ranges::any_of(terms.leaves,
                              [&](ValueId leaf) { return slides_along(function, leaf, domain.shape, axis); }))
        terms.axes.push_back(axis);
    }
    if (terms.axes.size() == previous_count) return {};
  }
  return terms;
}

std::optional<Opcode> find_stencil_opcode(Opcode reduction, DType dtype) {
  const bool is_boolean = dtype == DType::boolean;
  switch (reduction) {
    case Opcode::reduce_sum: return Opcode::add;
    case Opcode::reduce_prod: return Opcode::mul;
    case Opcode::reduce_min: return is_boolean ? Opcode::bit_and : Opcode::min;
    case Opcode::reduce_max: return is_boolean ? Opcode::bit_or : Opcode::max;
    case Opcode::reduce_fmin: return Opcode::fmin;
    case Opcode::reduce_fmax: return Opcode::fmax;
    default: return std::nullopt;
  }
}

class WindowRewriter : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Op& op) override {
    const WindowTerms terms = find_window_terms(old(), op);
    if (terms.axes.empty()) {
      clone(op);
      return;
    }
    const Shape shape = Domain::of(old(), op).shape;
    const std::optional<Opcode> code = find_stencil_opcode(op.code, old().dtype(op.results[0]));
    if (code && std::ranges::all_of(terms.leaves,
                                    [&](ValueId leaf) { return is_shift_invariant(leaf, shape, terms); })) {
      map(op.result(), emit_stencil(op, shape, terms, *code));
    } else if (shape[terms.axes.back().window] >= CostModel::min_row_window_length) {
      clone(op);
    } else {
      map(op.results, emit_column_reduction(op, shape, terms));
    }
  }

  [[nodiscard]] bool is_shift_invariant(ValueId leaf, const Shape& shape, const WindowTerms& terms) const {
    const Shape leaf_shape = pad_shape(old().shape(leaf), shape.size());
    return std::ranges::all_of(terms.axes, [&](const WindowAxis& axis) {
      return (leaf_shape[axis.window] == 1 && leaf_shape[axis.position] == 1) ||
             slides_along(old(), leaf, shape, axis);
    });
  }

  /// Returns the operands of `reduction`, computed at `shape` from `convert_leaf` of each leaf.
  template <class ConvertLeaf>
  Values rebuild_terms(const Op& reduction, const WindowTerms& terms, const Shape& shape,
                       ConvertLeaf convert_leaf) {
    std::map<ValueId, ValueId> values;
    for (const ValueId leaf : terms.leaves)
      values[leaf] = old().shape(leaf).empty() ? get_mapped(leaf) : convert_leaf(leaf);
    const auto get_operands = [&](const Op& op) {
      Values operands;
      for (const ValueId operand : op.operands) operands.push_back(values.at(operand));
      return operands;
    };
    for (const Op* op : terms.operations)
      values[op->result()] =
          builder().emit(op->code, get_operands(*op), {old().dtype(op->result()), shape}, op->attributes);
    return get_operands(reduction);
  }

  ValueId emit_stencil(const Op& reduction, const Shape& shape, const WindowTerms& terms, Opcode code) {
    const auto merge_windows = [&](Shape merged) {
      for (const WindowAxis& axis : terms.axes)
        merged[axis.position] += std::exchange(merged[axis.window], 1) - 1;
      return merged;
    };
    ValueId result = rebuild_terms(reduction, terms, merge_windows(shape), [&](ValueId leaf) {
      const Shape& leaf_shape = old().shape(leaf);
      if (leaf_shape.size() < shape.size() || merge_windows(leaf_shape) == leaf_shape)
        return get_mapped(leaf);
      const Op& view = *old().get_producer(leaf);
      ViewMap map = ViewMap::decode(view.attributes, leaf_shape);
      map.shape = merge_windows(leaf_shape);
      return builder().view(get_mapped(view.operands[0]), map.canonicalize());
    })[0];
    for (const WindowAxis& axis : terms.axes)
      result = combine_windows(code, result, axis.position, shape[axis.window], 1);
    // A sum starts from +0, so it is never -0.
    const DType dtype = builder().dtype(result);
    return code == Opcode::add && is_float(dtype)
               ? builder().apply(code, {result, builder().integer(dtype, 0)})
               : result;
  }

  /// Combines, at each position along `axis`, `length` elements of `source` that are `stride` apart.
  ValueId combine_windows(Opcode code, ValueId source, std::int64_t axis, std::int64_t length,
                          std::int64_t stride) {
    const std::int64_t count = builder().shape(source)[axis] - (length - 1) * stride;
    Values operands;
    std::int64_t next = 0;
    if (length > CostModel::max_window_block_length) {
      const std::int64_t block_length =
          std::min<std::int64_t>(std::llround(std::sqrt(length)), CostModel::max_window_block_length);
      const ValueId blocks = combine_windows(code, source, axis, block_length, stride);
      next = length - length % block_length;
      const std::int64_t block_stride = block_length * stride;
      const std::int64_t block_count = length / block_length;
      operands.push_back(combine_windows(code,
                                         slice(blocks, axis, 0, count + (block_count - 1) * block_stride),
                                         axis, block_count, block_stride));
      // An extremum may count elements twice, so one more block covers the remainder.
      if (next < length && code != Opcode::add && code != Opcode::mul) {
        operands.push_back(slice(blocks, axis, (length - block_length) * stride, count));
        next = length;
      }
    }
    for (; next < length; ++next) operands.push_back(slice(source, axis, next * stride, count));
    return combine_pairwise(code, operands);
  }

  ValueId combine_pairwise(Opcode code, std::span<const ValueId> operands) {
    if (operands.size() == 1) return operands[0];
    const ValueId left = combine_pairwise(code, operands.first(operands.size() / 2));
    return builder().apply(code, {left, combine_pairwise(code, operands.subspan(operands.size() / 2))});
  }

  ValueId slice(ValueId value, std::int64_t axis, std::int64_t start, std::int64_t count) {
    ViewMap map = ViewMap::identity(builder().shape(value));
    map.start[axis] = start;
    map.shape[axis] = count;
    return builder().view(value, map);
  }

  Values emit_column_reduction(const Op& reduction, const Shape& shape, const WindowTerms& terms) {
    Dims order;
    Attributes axes;
    for (const WindowAxis& axis : terms.axes) {
      axes.push_back(std::ssize(order));
      order.push_back(axis.window);
    }
    for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (!std::ranges::contains(order, axis)) order.push_back(axis);
    }
    const auto make_permutation = [&](const Shape& source) {
      const Dims ones = Dims::filled(order.size(), 1);
      ViewMap map{.shape = source, .start = Dims::filled(order.size(), 0), .step = ones, .axis = ones};
      for (std::int64_t axis = 0; axis < std::ssize(order); ++axis) {
        map.shape[axis] = source[order[axis]];
        map.axis[order[axis]] = axis;
      }
      return map.canonicalize();
    };
    const Values operands = rebuild_terms(reduction, terms, make_permutation(shape).shape, [&](ValueId leaf) {
      const Shape padded_shape = pad_shape(old().shape(leaf), shape.size());
      return builder().view(builder().reshape(get_mapped(leaf), padded_shape),
                            make_permutation(padded_shape));
    });
    Values results = builder().reduce(reduction.code, operands, std::move(axes));
    for (ValueId& result : results) result = builder().reshape(result, old().shape(reduction.results[0]));
    return results;
  }
};

}  // namespace

int slide_windows(Function& function, const Context& /*context*/) {
  int count = 0;
  function.walk(body_region,
                [&](OpId id) { count += find_window_terms(function, function[id]).axes.empty() ? 0 : 1; });
  if (count == 0) return 0;
  function = WindowRewriter(function).run();
  remove_dead_code(function);
  return count;
}

}  // namespace fw::rewrites
