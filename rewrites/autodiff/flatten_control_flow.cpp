// Makes the values inside branches and loops available to the adjoint. An operation that can fail gets an
// operand on which it cannot, for the elements that would not have reached it.
//
//   %y = if %c { yield (gather %t, %i) } { yield 0.0 }    =>    %g = gather %t, (where %c, %i, 0)
//                                                               %y = where %c, %g, 0.0
#include "rewrites/autodiff/flatten_control_flow.hpp"

#include <format>
#include <ranges>
#include <utility>

#include "ir/analysis.hpp"
#include "ir/repeats.hpp"
#include "ir/rewriter.hpp"
#include "rewrites/autodiff/activity.hpp"
#include "rewrites/autodiff/sequences.hpp"
#include "rewrites/term.hpp"

namespace fw::rewrites::autodiff {

using namespace ir;

namespace {

constexpr std::size_t max_unrolled_operation_count = 20'000;

class ControlFlowFlattener : public Rewriter {
 public:
  ControlFlowFlattener(const Function& graph, std::span<const Input> variables, Mode mode)
      : Rewriter(graph), activity_(graph, variables), mode_(mode) {}

 private:
  void rewrite(const Op& op) override {
    if (op.code == Opcode::if_ && (depth_ > 0 || activity_.contains_any(op.results))) {
      flatten_branch(op);
    } else if (op.code == Opcode::while_ && needs_unrolling(op)) {
      unroll_loop(op);
    } else if (op.code == Opcode::while_ && depth_ > 0) {
      clone_guarded_loop(op);
    } else if ((is_elementwise(op.code) || op.code == Opcode::gather) && depth_ > 0) {
      map(op.result(), clone_guarded(op));
    } else {
      clone(op);
    }
  }

  Term make_term(ValueId value) const { return {context_, value}; }
  Term get_guard() { return make_term(guard_ == no_value ? builder().boolean(true) : guard_); }
  ValueId restrict_guard(Term condition) {
    const Term guard = get_guard();
    return (guard.get_constant_bits() == 1U ? condition : guard & condition).get_value();
  }

  Values inline_guarded(RegionId region, ValueId guard) {
    const ValueId outer_guard = std::exchange(guard_, guard);
    ++depth_;
    Values yields = inline_region(region);
    --depth_;
    guard_ = outer_guard;
    return yields;
  }

  /// A guard may have more axes than the operation had.
  Shape widen_shape(Shape shape, const Values& operands) {
    for (const ValueId operand : operands) shape = broadcast(shape, builder().shape(operand)).value_or(shape);
    return shape;
  }

  void map_results(const Op& op, const Values& values) {
    for (std::size_t index = 0; index < values.size(); ++index) {
      const Shape shape = widen_shape(old().shape(op.results[index]), {values[index]});
      map(op.results[index], builder().broadcast_to(values[index], shape));
    }
  }

  ValueId clone_guarded(const Op& op) {
    Values operands = get_mapped(op.operands);
    if (has_flag(op.code, flag::can_fail)) {
      ValueId& tested = op.code == Opcode::check ? operands.front() : operands.back();
      tested = where(get_guard(), make_term(tested), 0).get_value();
    }
    if (op.code == Opcode::gather) return build_gather(operands[0], operands[1]);
    const auto& [dtype, shape] = old().type(op.result());
    // Folding keeps the counter of an unrolled loop constant.
    if (shape.empty() && get_op_info(op.code).kind != OpKind::math && op.code != Opcode::copy) {
      const Terms terms = make_terms(context_, operands);
      return (get_op_info(op.code).kind == OpKind::conversion
                  ? convert(op.code, terms[0], dtype, op.attributes)
                  : apply_op(op.code, terms, op.attributes))
          .get_value();
    }
    return builder().emit(op.code, operands, {dtype, widen_shape(shape, operands)}, op.attributes);
  }

  ValueId build_gather(ValueId table, ValueId index) {
    const Shape& shape = builder().shape(table);
    const std::uint64_t row = builder().function().constant_bits(index).value_or(UINT64_MAX);
    if (std::cmp_greater_equal(row, shape[0])) return builder().gather(table, index);
    const ValueId slice = builder().view(table, make_slice(shape, 0, static_cast<std::int64_t>(row), 1));
    return builder().reshape(slice, Shape({shape.begin() + 1, shape.end()}));
  }

  void flatten_branch(const Op& op) {
    const Term condition = make_term(get_mapped(op.operands[0]));
    Values results = inline_guarded(op.regions[0], restrict_guard(condition));
    const Values alternatives = inline_guarded(op.regions[1], restrict_guard(~condition));
    for (std::size_t index = 0; index < results.size(); ++index)
      results[index] =
          where(condition, make_term(results[index]), make_term(alternatives[index])).get_value();
    map_results(op, results);
  }

  /// Reverse mode takes the Jacobian of a loop for each element, which needs elementwise operations.
  bool needs_unrolling(const Op& loop) const {
    bool has_active_table = false;
    old().walk(loop.regions[0], [&](OpId id) {
      const Op& op = old()[id];
      has_active_table = has_active_table ||
                         (op.regions.empty() && !is_elementwise(op.code) && activity_.contains(op.result()));
    });
    return has_active_table && mode_ == Mode::reverse;
  }

  /// Every element runs every iteration, and takes its results from the last one that it would have run.
  void unroll_loop(const Op& loop) {
    const Region& body = old()[loop.regions[0]];
    Values current = get_mapped(loop.operands);
    ValueId is_running = restrict_guard(make_term(current.front()));
    current.erase(current.begin());
    Values results = current;
    for (std::int64_t iteration = 0; builder().function().constant_bits(is_running) != 0U; ++iteration) {
      if (iteration == get_trip_count_bound(loop) && iteration > 0) break;
      if (get_trip_count_bound(loop) == 0 || builder().function().ops.size() > max_unrolled_operation_count) {
        throw Refusal{
            Error::Kind::unsupported, loop.source_offset,
            std::format("the gradient of a loop that indexes a differentiated array needs a constant "
                        "`range`, and at most {} operations in all iterations; use `jvp`, or store each "
                        "iteration's value in an array",
                        max_unrolled_operation_count)};
      }
      map(body.arguments, current);
      current = inline_guarded(loop.regions[0], is_running);
      const Term continues = make_term(current.front());
      current.erase(current.begin());
      const Term mask = make_term(is_running);
      for (std::size_t index = 0; index < results.size(); ++index)
        results[index] = where(mask, make_term(current[index]), make_term(results[index])).get_value();
      is_running = where(mask, continues, mask).get_value();
    }
    map_results(loop, results);
  }

  void clone_guarded_loop(const Op& loop) {
    Values initial = get_mapped(loop.operands);
    const ValueId condition = restrict_guard(make_term(initial.front()));
    initial.erase(initial.begin());
    std::vector<Type> types;
    const Values& arguments = old()[loop.regions[0]].arguments;
    const Values captured = get_mapped(find_free_values(old(), loop));
    Values widened{condition};
    for (const auto& [before, after] : std::views::zip(find_free_values(old(), loop), captured)) {
      if (old().shape(before) != builder().shape(after)) widened.push_back(after);
    }
    for (const ValueId argument : arguments)
      types.push_back({old().dtype(argument), widen_shape(old().shape(argument), widened)});
    map(arguments, builder().open(types));
    const RegionId body = builder().close(inline_guarded(loop.regions[0], no_value));
    map(loop.results,
        builder().while_(condition, initial, body, get_trip_count_bound(loop), get_iteration_limit(loop)));
  }

  Activity activity_;
  Mode mode_;
  TermContext context_{builder(), FloatFormat::from_dtype(DType::float64)};
  ValueId guard_ = no_value;  // the elements that would reach the current operation
  int depth_ = 0;             // of flattened regions
};

}  // namespace

Function flatten_control_flow(const Function& graph, std::span<const Input> variables, Mode mode) {
  const std::optional<Function> unrolled = unroll_repeats(graph, max_unrolled_operation_count);
  if (!unrolled) {
    throw Refusal{
        Error::Kind::limit, no_source_offset,
        std::format("a derivative unrolls each loop over whole arrays, and these exceed {} operations",
                    max_unrolled_operation_count)};
  }
  Function flattened = ControlFlowFlattener(*unrolled, variables, mode).run();
  remove_dead_code(flattened);
  return flattened;
}

}  // namespace fw::rewrites::autodiff
