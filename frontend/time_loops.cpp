// Emits a loop over whole arrays whose size does not depend on its trip count. The body is traced once, with
// a placeholder for each array and variable that an earlier iteration may have changed:
//
//   for t in range(1000):                    u = repeat(1000, u, previous ->
//       u[1:-1] = u[2:] + u[:-2]                     insert(previous, previous[2:] + previous[:-2], [1:-1]))
#include <algorithm>
#include <memory>
#include <ranges>

#include "frontend/abstract_interpreter.hpp"
#include "frontend/affine_access.hpp"
#include "frontend/carried_variables.hpp"
#include "frontend/iteration_vectorizer.hpp"

namespace fw::frontend {
namespace {

/// So few iterations are unrolled, and may then fuse.
constexpr std::int64_t max_unrolled_trip_count = 4;
/// A longer time loop prevents the vectorisation of an enclosing loop over an index.
constexpr std::int64_t max_unrolled_trip_count_in_index_loop = 32;

}  // namespace

struct AbstractInterpreter::TimeLoopState {
  Index node = 0;
  LoopCounter range;
  CarriedVariables carried;
  std::span<const Index> variables;
  Checkpoint checkpoint;
  bool has_later_iterations = false;  ///< Of this loop or an enclosing one, which may read any variable.
  ir::ValueId iteration = ir::no_value;
  ir::ValueId counter = ir::no_value;
  std::vector<Value> initial;  ///< This vector and the next are indexed like `variables`.
  std::vector<Value> placeholders;
  ControlFlowState control_flow;
};

AbstractInterpreter::TraceOutcome AbstractInterpreter::emit_time_loop(Index id, const LoopCounter& range,
                                                                      bool has_later_iterations,
                                                                      Storage first_loop_storage) {
  if (range.trip_count <=
      (aliases_.is_in_index_trace() ? max_unrolled_trip_count_in_index_loop : max_unrolled_trip_count))
    return {};
  const Index body = tree_.loops[tree_.nodes[id].index].body;
  const auto state = std::make_unique<TimeLoopState>(
      id, range, CarriedVariables(emitter_, aliases_, tree_.has_updates, first_loop_storage),
      tree_.blocks[body].assigned, save_checkpoint(), has_later_iterations || unrolling_depth_ > 1);
  TraceOutcome outcome;
  try {
    begin_time_step(*state);
    run_block(body);
    outcome = end_time_step(*state);
  } catch (const Error& error) {
    outcome = recover_from_trace_error(error);
  }
  if (!outcome.is_complete) restore_checkpoint(state->checkpoint);
  return outcome;
}

void AbstractInterpreter::begin_time_step(TimeLoopState& state) {
  const Block& body = tree_.blocks[tree_.loops[tree_.nodes[state.node].index].body];
  for (const Index variable : state.variables) state.initial.push_back(read_value(variables_[variable]));
  ir::Builder& builder = emitter_.get_builder();
  state.iteration = emit_placeholder(builder, {DType::int64});
  open_trace(AliasAnalysis::TraceKind::time_loop);
  for (const auto& [variable, initial] : std::views::zip(state.variables, state.initial)) {
    // `+=` alone leaves a variable bound to its array.
    const bool is_same_array = initial.storage != Storage::unshared && !initial.weak &&
                               !std::ranges::contains(body.rebound, variable);
    state.placeholders.push_back(is_same_array ? Value() : state.carried.make_placeholder(initial));
    if (!is_same_array) assign_variable(variable, state.placeholders.back());
  }
  state.control_flow = {.carried_variables = state.variables};
  control_flow_ = &state.control_flow;

  const auto [start, step, trip_count] = state.range;
  state.counter = state.iteration;
  if (step != 1)
    state.counter = builder.apply(ir::Opcode::mul, {state.counter, emitter_.runtime_constant(step).id});
  state.counter = builder.apply(ir::Opcode::add, {state.counter, emitter_.runtime_constant(start).id});
  const Integer last = start + Integer{step} * (trip_count - 1);
  emitter_.set_range(state.counter, Interval{last, last}.unite({start, start}));
  stack_.push_back(emitter_.make_array_value(state.counter).as_weak());
}

AbstractInterpreter::TraceOutcome AbstractInterpreter::end_time_step(TimeLoopState& state) {
  emitter_.begin_operation(tree_.nodes[state.node].source_offset);
  if (!control_flow_->is_unreachable) record_exit(Node::Kind::continue_, {});
  const std::vector<Exit>& exits = state.control_flow.exits;
  if (std::ranges::any_of(exits, [](const Exit& exit) { return exit.kind != Node::Kind::continue_; }))
    return {};
  emitter_.guard = state.checkpoint.guard;
  const auto [start, step, trip_count] = state.range;
  std::vector<Value> next_values;
  for (const auto& [index, variable] : std::views::enumerate(state.variables)) {
    Value& next = next_values.emplace_back(read_value(merge_exits(exits, index)));
    const Value& initial = state.initial[index];
    const Value& placeholder = state.placeholders[index];
    const bool is_read_later = is_read_after(variable, state.node);
    const bool has_no_placeholder = placeholder.is(Value::Kind::unbound);
    if ((has_no_placeholder && initial.is(Value::Kind::array) && next.storage != initial.storage) ||
        (is_read_later &&
         (next.is(Value::Kind::masked) || next.is(Value::Kind::sequence) || next.is(Value::Kind::slice))))
      return {};
    const bool is_counter = next.is(Value::Kind::array) && next.id == state.counter && next.weak;
    state.carried.add_variable(initial, placeholder, next,
                               !is_counter && (is_read_later || state.has_later_iterations));
  }
  const CarriedVariables::Verdict verdict = state.carried.check_iteration(state.iteration);
  if (verdict == CarriedVariables::Verdict::peel_iteration)
    return {.may_succeed = true, .first_peel_count = 1};
  if (verdict == CarriedVariables::Verdict::reject) return {};

  LoopOutliner outliner(emitter_.get_builder(), state.iteration);
  state.carried.declare_values(outliner);
  outliner.analyze_operations();
  // A plan for all sizes has no time loop.
  if (outliner.prefers_unrolling(trip_count) || (tree_.is_shape_independent && !outliner.is_elementwise()))
    return {};
  if (aliases_.is_in_index_trace()) throw VectorizationFailure();
  const ir::Values results = outliner.emit_loop(trip_count);
  emitter_.begin_operation(tree_.nodes[state.node].source_offset);
  restore_checkpoint(state.checkpoint);
  state.carried.apply_results(results, trip_count);
  for (const auto& [variable, next] : std::views::zip(state.variables, next_values)) {
    const Value result = state.carried.take_result(next);
    const bool is_counter = next.is(Value::Kind::array) && next.id == state.counter && next.weak;
    assign_variable(variable,
                    is_counter ? Value::from_integer(start + Integer{step} * (trip_count - 1)) : result);
  }
  return {.is_complete = true};
}

}  // namespace fw::frontend
