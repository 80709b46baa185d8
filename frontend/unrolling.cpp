// A loop that updates, slices or reduces its arrays has Python's meaning on whole arrays, so it is unrolled,
// except for the iterations that recurrences.cpp computes at once, or that time_loops.cpp emits as a loop.
#include <algorithm>
#include <memory>

#include "frontend/abstract_interpreter.hpp"
#include "frontend/operators.hpp"

namespace fw::frontend {

namespace {

/// Each attempt after the first follows a change of a carried type, or an index that leaves its array.
constexpr int max_trace_attempt_count = 8;
/// Resolves the aliases of so many variables that pass an array on to each other.
constexpr int alias_peel_count = 4;

}  // namespace

struct AbstractInterpreter::UnrollingState {
  Index node = 0;
  std::span<const Index> variables;
  ControlFlowState* outer_control_flow = nullptr;
  Value guard;
  Value is_active = Value::from_bool(true);  ///< No earlier iteration has ended the loop.
  ControlFlowState control_flow;
  std::vector<Exit> breaks;
  bool has_returns = false;
};

bool AbstractInterpreter::must_unroll(Index id) const {
  if (!iteration_limit_ || emitter_.loop_depth > 0) return false;
  return tree_.blocks[tree_.loops[tree_.nodes[id].index].body].has_subscript_store ||
         unrolled_loops_.contains({context_, id});
}

/// Pops the arguments of `range` if they are scalars that can be known now.
std::optional<AbstractInterpreter::ConstantRange> AbstractInterpreter::pop_constant_range() {
  std::array<Value, 3> range;
  std::ranges::transform(std::span(stack_).last(3), range.begin(),
                         [&](const Value& value) { return read_value(value); });
  if (!range[1].is_given()) range = {Value::from_integer(0), range[0], range[2]};
  if (!range[2].is_given()) range[2] = Value::from_integer(1);
  std::array<Integer, 3> numbers{};
  for (std::size_t index = 0; index < range.size(); ++index) {
    if (!range[index].is_numeric() || is_float(range[index].dtype)) return std::nullopt;
    const std::optional<Number> number = specialize_value(range[index]);
    if (!number || !number->fits(DType::int64)) return std::nullopt;
    numbers[index] = number->integer;
  }
  const auto [start, stop, step] = numbers;
  if (step == 0) return std::nullopt;
  stack_.resize(stack_.size() - 3);
  return ConstantRange{start, step, std::max<Integer>(0, (stop - start + step - (step > 0 ? 1 : -1)) / step)};
}

void AbstractInterpreter::unroll_loop(Index id) {
  const Loop& loop = tree_.loops[tree_.nodes[id].index];
  std::optional<ConstantRange> range;
  if (loop.condition == no_index) {
    range = pop_constant_range();
    if (!range) return run_loop(id);
  }
  const auto state =
      std::make_unique<UnrollingState>(id, tree_.blocks[loop.body].assigned, control_flow_, emitter_.guard);
  ++unrolling_depth_;
  range ? run_constant_range(*state, *range) : run_constant_condition(*state);
  --unrolling_depth_;
  leave_unrolled_loop(*state);
}

void AbstractInterpreter::run_constant_range(UnrollingState& state, const ConstantRange& range) {
  // After separate last iterations, it is known which array each variable is.
  const Integer end = range.trip_count <= INT64_MAX && emitter_.get_rank(state.guard) == 0
                          ? range.trip_count - (pins_aliases_ ? alias_peel_count : 0)
                          : 0;
  // The iterations from `first` to `last`, exclusive, are candidates for vectorisation, and then for a time
  // loop.
  Integer first = 0;
  Integer last = end;
  bool is_time_loop = false;
  int attempt_count = 0;
  const Storage first_loop_storage = aliases_.get_next_storage();
  for (Integer iteration = 0; iteration < range.trip_count && !state.is_active.is_false();) {
    const Integer counter = range.start + iteration * range.step;
    begin_unrolled_iteration(state);
    if (iteration == first && last - first > 1 && state.is_active.is_true()) {
      const LoopCounter remaining{static_cast<std::int64_t>(counter), static_cast<std::int64_t>(range.step),
                                  static_cast<std::int64_t>(last - first)};
      const bool has_later_iterations = last < range.trip_count;
      const TraceOutcome outcome =
          is_time_loop ? emit_time_loop(state.node, remaining, has_later_iterations, first_loop_storage)
                       : vectorize_iterations(state.node, remaining, has_later_iterations);
      if (outcome.is_complete) {
        iteration = last;
      } else if (outcome.may_succeed && ++attempt_count < max_trace_attempt_count) {
        first += outcome.first_peel_count;
        last -= outcome.last_peel_count;
      } else {
        last = std::exchange(is_time_loop, true) ? 0 : end;
        attempt_count = 0;
      }
      continue;
    }
    stack_.push_back(Value::from_integer(counter));
    run_block(tree_.loops[tree_.nodes[state.node].index].body);
    end_unrolled_iteration(state);
    ++iteration;
  }
}

void AbstractInterpreter::run_constant_condition(UnrollingState& state) {
  const Loop& loop = tree_.loops[tree_.nodes[state.node].index];
  while (!state.is_active.is_false()) {
    begin_unrolled_iteration(state);
    run_block(loop.condition);
    const std::optional<Number> condition =
        emitter_.get_scalar_recorder().pin_value(emit_truth_test(emitter_, pop_value()));
    if (condition && !condition->is_nonzero()) return;
    // Once the condition depends on the data, the remaining iterations run for each element.
    condition ? run_block(loop.body) : run_loop(state.node);
    end_unrolled_iteration(state);
    if (!condition) return;
  }
}

void AbstractInterpreter::begin_unrolled_iteration(UnrollingState& state) {
  emitter_.begin_operation(tree_.nodes[state.node].source_offset);
  count_operation();
  count_steps(state.variables.size());
  // The types that an inner loop carries may differ between the iterations.
  carried_types_.clear();
  divergent_loops_.clear();
  state.control_flow = {
      .is_divergent = state.outer_control_flow->is_divergent || emitter_.get_rank(state.is_active) > 0,
      .carried_variables = state.variables};
  control_flow_ = &state.control_flow;
  emitter_.guard = emit_and(emitter_, state.guard, state.is_active);
}

/// Merges one variable over `exits`.
Value AbstractInterpreter::merge_exits(std::span<const Exit> exits, std::size_t variable) {
  const Value& last = exits.back().variables[variable];
  std::vector<Choice> choices;
  bool is_same_literal = last.is_literal();
  for (const Exit& exit : exits) {
    const Value& value = choices.emplace_back(exit.condition, exit.variables[variable]).value;
    is_same_literal = is_same_literal && value.is_literal() && value.dtype == last.dtype &&
                      value.number.integer == last.number.integer &&
                      value.number.to_bits() == last.number.to_bits();
  }
  return exits.size() == 1 || is_same_literal ? last : merge_choices(std::move(choices));
}

void AbstractInterpreter::end_unrolled_iteration(UnrollingState& state) {
  emitter_.begin_operation(tree_.nodes[state.node].source_offset);
  if (!control_flow_->is_unreachable) record_exit(Node::Kind::continue_, {});
  const std::vector<Exit> all_exits = std::move(state.control_flow.exits);
  const Value was_active = std::exchange(state.is_active, Value::from_bool(false));
  emitter_.guard = emit_and(emitter_, state.guard, was_active);
  for (const Node::Kind kind : {Node::Kind::return_, Node::Kind::break_, Node::Kind::continue_}) {
    std::vector<Exit> exits;
    std::vector<Choice> choices;
    for (const Exit& exit : all_exits) {
      choices.push_back({exit.condition, Value::from_bool(exit.kind == kind)});
      if (exit.kind == kind) exits.push_back(exit);
    }
    if (exits.empty()) continue;
    const Value is_taken =
        exits.size() == all_exits.size()
            ? was_active
            : emit_and(emitter_, was_active, emit_truth_test(emitter_, merge_choices(std::move(choices))));
    if (kind == Node::Kind::return_) {
      ControlFlowState& outer = *state.outer_control_flow;
      const Value condition = emit_and(emitter_, outer.path_condition, is_taken);
      // The enclosing loop reads no variables of a `return`.
      for (const Exit& exit : exits)
        outer.exits.push_back({kind, emit_and(emitter_, condition, exit.condition), exit.result});
      outer.exited_mask = emit_or(emitter_, outer.exited_mask, emit_and(emitter_, state.guard, is_taken));
      state.has_returns = true;
    } else if (kind == Node::Kind::break_) {
      for (Exit& exit : exits) exit.condition = emit_and(emitter_, is_taken, exit.condition);
      state.breaks.append_range(exits);
    } else {
      state.is_active = is_taken;
      for (std::size_t index = 0; index < state.variables.size(); ++index)
        assign_variable(state.variables[index], merge_exits(exits, index));
    }
  }
}

void AbstractInterpreter::leave_unrolled_loop(UnrollingState& state) {
  emitter_.begin_operation(tree_.nodes[state.node].source_offset);
  control_flow_ = state.outer_control_flow;
  emitter_.guard = state.has_returns
                       ? emit_and(emitter_, state.guard, emit_not(emitter_, control_flow_->exited_mask))
                       : state.guard;
  control_flow_->is_unreachable = state.is_active.is_false() && state.breaks.empty();
  if (state.breaks.empty()) return;
  if (!state.is_active.is_false()) {
    Exit& last = state.breaks.emplace_back(Exit{Node::Kind::break_});
    for (const Index variable : state.variables) last.variables.push_back(variables_[variable]);
  }
  for (std::size_t index = 0; index < state.variables.size(); ++index) {
    if (is_read_after(state.variables[index], state.node) || unrolling_depth_ > 0)
      assign_variable(state.variables[index], merge_exits(state.breaks, index));
  }
}

}  // namespace fw::frontend
