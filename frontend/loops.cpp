#include <algorithm>
#include <memory>
#include <ranges>

#include "frontend/abstract_interpreter.hpp"
#include "frontend/arrays.hpp"
#include "frontend/operators.hpp"
#include "frontend/promotion.hpp"
#include "frontend/weak_arithmetic.hpp"

namespace fw::frontend {
namespace {

/// A weak integer that changes by at most this much in an iteration is a counter.
constexpr Integer max_counter_increment = 1 << 20;

}  // namespace

/// The loop-carried entries are, in order: the variables that the body assigns, the counter of a `for`, a
/// flag for whether the element has returned, and the returned values.
struct AbstractInterpreter::LoopState {
  Index node = 0;
  const Loop* loop = nullptr;
  std::span<const Index> variables;
  std::vector<CarriedType>* types = nullptr;  ///< This vector and the next four are indexed by entry.
  std::vector<Value> initial;
  std::vector<Value> current;  ///< At the start of an iteration.
  std::vector<Value> next;
  std::vector<Value> results;

  Value stop;  ///< This field and the next two describe a `range`.
  Value step;
  std::int64_t trip_count = 0;

  Value entry_condition;                ///< The initial condition, masked by the enclosing guard.
  Value continue_condition;             ///< The iteration ended without `break` or `return`.
  bool runs_at_least_once = false;      ///< The initial condition is always true.
  bool has_constant_condition = false;  ///< The condition is true in every iteration.
  bool is_untyped = false;              ///< The entries are unknown, and no IR is emitted.
  bool returns_tuple = false;
  bool returns_list = false;

  bool is_divergent = false;              ///< The trip count differs between elements.
  Dependency control = Dependency::none;  ///< Of the trip count.

  ControlFlowState control_flow;
  ControlFlowState* outer_control_flow = nullptr;
  Value guard;

  [[nodiscard]] bool is_for() const { return loop->condition == no_index; }
  [[nodiscard]] std::size_t get_counter_index() const { return variables.size(); }
  [[nodiscard]] std::size_t get_return_flag_index() const { return variables.size() + 1; }
  [[nodiscard]] bool has_exit(Node::Kind kind) const {
    return std::ranges::count(control_flow.exits, kind, &Exit::kind) > 0;
  }
  /// An entry that has no value before the loop is carried only to produce its final value.
  [[nodiscard]] bool is_readable(std::size_t entry) const {
    return entry < initial.size() && (initial[entry].is_numeric() || initial[entry].is(Value::Kind::unknown));
  }
};

void AbstractInterpreter::run_loop(Index id) {
  const auto state = std::make_unique<LoopState>();
  state->node = id;
  state->loop = &tree_.loops[tree_.nodes[id].index];
  if (!state->is_for()) run_block(state->loop->condition);
  if (!enter_loop(*state)) return;
  do {
    begin_iteration(*state);
    run_block(state->loop->body);
    if (end_body(*state)) run_block(state->loop->condition);
  } while (!end_iteration(*state));
  leave_loop(*state);
}

/// Pops the arguments of `range`, and pushes the counter's initial value.
void AbstractInterpreter::pop_range(LoopState& state) {
  std::vector<Value> range = pop_values(3);
  if (!range[1].is_given()) range = {Value::from_integer(0), range[0], range[2]};
  if (!range[2].is_given()) range[2] = Value::from_integer(1);
  for (Value& value : range) {
    if (!value.is_known()) continue;
    if (!value.is_numeric() || is_float(value.dtype)) {
      emitter_.throw_error(Error::Kind::type, {"`range` takes integers, not ", describe_value(value)});
    }
    emitter_.begin_operation(tree_.nodes[state.node].source_offset, value.is_predicated);
    const Value integer =
        emitter_.convert_value(value.as_weak(value.dtype == DType::uint64), DType::int64).to_value();
    value =
        (emitter_.get_constant_number(integer) ? Value::from_number(*emitter_.get_constant_number(integer))
                                               : integer.as_weak())
            .with_labels(value.labels);
  }
  stack_.push_back(range[0]);
  state.stop = range[1];
  state.step = range[2];
  if (state.step.is_false())
    emitter_.throw_error(Error::Kind::value, {"the step of a `range` cannot be zero"});
  if (!std::ranges::all_of(range, &Value::is_literal)) return;
  const Integer step = state.step.number.integer;
  const Integer distance = state.stop.number.integer - range[0].number.integer;
  const Integer trip_count = std::max<Integer>(0, (distance + step - (step > 0 ? 1 : -1)) / step);
  if (!Number::from_integer(range[0].number.integer + trip_count * step).fits(DType::int64)) {
    emitter_.throw_error(Error::Kind::overflow, {"the counter of this `range` would overflow int64"});
  }
  state.trip_count = static_cast<std::int64_t>(std::min<Integer>(trip_count, INT64_MAX));
}

Value AbstractInterpreter::emit_range_condition(const LoopState& state, const Value& counter) {
  const Value is_ascending = apply_operator(emitter_, Operator::greater, state.step, Value::from_integer(0));
  const Value is_descending = apply_operator(emitter_, Operator::less, state.step, Value::from_integer(0));
  // A run-time step of 0 never terminates, and so exceeds the iteration limit.
  return merge_choices({{is_ascending, apply_operator(emitter_, Operator::less, counter, state.stop)},
                        {is_descending, apply_operator(emitter_, Operator::greater, counter, state.stop)},
                        {{}, Value::from_bool(true)}});
}

/// Returns whether any element may execute an iteration.
bool AbstractInterpreter::enter_loop(LoopState& state) {
  emitter_.begin_operation(tree_.nodes[state.node].source_offset);
  count_operation();
  if (state.is_for()) pop_range(state);
  const Value top = pop_value();
  const Value condition = emit_truth_test(emitter_, state.is_for() ? emit_range_condition(state, top) : top);
  if (condition.is_false()) return false;
  state.runs_at_least_once = condition.is_true();
  state.has_constant_condition =
      state.runs_at_least_once && !state.is_for() && tree_.blocks[state.loop->condition].nodes.size() == 1 &&
      tree_.nodes[tree_.blocks[state.loop->condition].nodes[0]].kind == Node::Kind::constant;
  state.entry_condition = emit_and(emitter_, emitter_.guard, condition);
  state.is_untyped = !iteration_limit_ || !state.entry_condition.is_known();

  if (emitter_.loop_depth == 0) outermost_loop_ = {context_, state.node};
  state.is_divergent =
      emitter_.get_rank(state.entry_condition) > 0 || divergent_loops_.contains({context_, state.node});
  divergent_loop_count_ += state.is_divergent ? 1 : 0;

  state.variables = tree_.blocks[state.loop->body].assigned;
  for (const Index variable : state.variables) state.initial.push_back(read_value(variables_[variable]));
  state.initial.insert(state.initial.end(), {state.is_for() ? top : Value(), Value()});
  state.types = &carried_types_[{context_, state.node}];
  state.types->resize(std::max(state.types->size(), state.initial.size()));
  for (std::size_t entry = 0; entry < state.initial.size() && !state.is_untyped; ++entry) {
    if (state.is_readable(entry)) widen_carried_type((*state.types)[entry], state.initial[entry]);
  }
  state.outer_control_flow = std::exchange(control_flow_, &state.control_flow);
  state.guard = emitter_.guard;
  ++emitter_.loop_depth;
  if (tree_.has_updates) aliases_.enter_loop(state.is_untyped);
  return true;
}

/// Promotes and broadcasts `carried` with the type of `value`. Returns whether `carried` changed.
bool AbstractInterpreter::widen_carried_type(CarriedType& carried, const Value& value) {
  if (carried.kind == Value::Kind::unknown || (carried.kind == Value::Kind::mismatch && value.is_known()))
    return false;
  if (!value.is_numeric()) {
    carried.kind = value.is_known() ? Value::Kind::mismatch : Value::Kind::unknown;
    return true;
  }
  const bool is_unset = carried.kind == Value::Kind::unbound;
  Promotion promotion(value, value);
  if (!is_unset) promotion.add_operand(carried.type.dtype, carried.weak);
  const ir::Type type{promotion.get_dtype(),
                      emitter_.broadcast_shapes(carried.type.shape, emitter_.get_shape(value))};
  if (!is_unset && type == carried.type && promotion.is_weak() == carried.weak) return false;
  carried = {Value::Kind::array, promotion.is_weak(), type, carried.is_counter};
  return true;
}

void AbstractInterpreter::begin_iteration(LoopState& state) {
  emitter_.begin_operation(tree_.nodes[state.node].source_offset, true);
  count_steps(steps_per_operation + state.types->size());
  std::vector<ir::Type> types;
  for (const CarriedType& carried : *state.types) {
    if (carried.kind == Value::Kind::array && !state.is_untyped) types.push_back(carried.type);
  }
  const ir::Values arguments = emitter_.get_builder().open(types);
  auto argument = arguments.begin();
  state.current.clear();
  emitter_.guard = Value::from_bool(true);
  for (std::size_t entry = 0; entry < state.types->size(); ++entry) {
    const CarriedType& carried = (*state.types)[entry];
    const Value initial = entry < state.initial.size() ? state.initial[entry] : Value();
    Value value = Value::from_kind(carried.kind);
    if (state.is_untyped || carried.kind == Value::Kind::unknown) {
      value = Value::make_unknown(emitter_.get_dependencies().add_loop_node(initial.dependency));
    } else if (carried.kind == Value::Kind::array) {
      value = emitter_.make_array_value(*argument++).as_weak(carried.weak);
    }
    value.labels = initial.labels;
    if (tree_.has_updates && entry < state.variables.size() && (state.is_untyped || state.is_readable(entry)))
      value = aliases_.add_placeholder(value, initial);
    state.current.push_back(value);
    if (const std::optional<Interval> range = get_counter_range(state, entry))
      emitter_.set_range(value.id, *range);
    if (entry >= state.variables.size()) continue;
    const Value unreadable =
        Value::from_kind(initial.is(Value::Kind::unbound) ? initial.kind : Value::Kind::mismatch);
    assign_variable(state.variables[entry],
                    state.is_untyped || state.is_readable(entry) ? value : unreadable);
  }
  state.control_flow = {.is_divergent = true, .carried_variables = state.variables};
  if (!state.is_for()) return;

  const Value& counter = state.current[state.get_counter_index()];
  stack_.push_back(counter);
  if (!counter.is(Value::Kind::array)) return;
  const Interval start = emitter_.get_range(state.initial[state.get_counter_index()]);
  const Interval stop = emitter_.get_range(state.stop);
  const Interval step = emitter_.get_range(state.step);
  if (state.trip_count > 0) {
    const Integer last = start.low + (state.trip_count - 1) * step.low;
    emitter_.set_range(counter.id, start.unite({last, last}));
  } else if (const Integer max_distance = *iteration_limit_ * std::max(-step.low, step.high); step.low > 0) {
    emitter_.set_range(counter.id,
                       {start.low, std::max(start.low, std::min(stop.high - 1, start.high + max_distance))});
  } else if (step.high < 0) {
    emitter_.set_range(counter.id,
                       {std::min(start.high, std::max(stop.low + 1, start.low - max_distance)), start.high});
  }
}

/// Returns the range of a carried variable over all iterations, if it is assumed to be a counter.
std::optional<Interval> AbstractInterpreter::get_counter_range(const LoopState& state,
                                                               std::size_t entry) const {
  const Value& current = state.current[entry];
  if (entry >= state.variables.size() || !state.is_readable(entry) || !current.is_weak_integer() ||
      !(*state.types)[entry].is_counter) {
    return std::nullopt;
  }
  const Interval start = emitter_.get_range(state.initial[entry]).unite({});
  const Integer max_distance =
      (Integer{state.trip_count > 0 ? state.trip_count : *iteration_limit_} + 1) * max_counter_increment;
  const Interval range{start.low - max_distance, start.high + max_distance};
  return range.fits(DType::int64) && current.dtype == DType::int64 ? std::optional(range) : std::nullopt;
}

/// Returns whether every assumed counter is one, and clears `is_counter` for the others.
bool AbstractInterpreter::verify_counters(LoopState& state) {
  bool are_all_counters = true;
  for (std::size_t entry = 0; entry < state.variables.size(); ++entry) {
    if (!get_counter_range(state, entry)) continue;
    const Value& next = state.next[entry];
    const Interval resets =
        emitter_.get_range(state.initial[entry]).unite({-max_counter_increment, max_counter_increment});
    const bool is_counter =
        next.is_literal()
            ? resets.contains(emitter_.get_range(next))
            : find_max_increment(emitter_, next.id, state.current[entry].id, resets).value_or(INT64_MAX) <=
                  max_counter_increment;
    if (!is_counter) are_all_counters = (*state.types)[entry].is_counter = false;
  }
  return are_all_counters;
}

/// Sets the ranges and labels of the loop's results.
void AbstractInterpreter::annotate_results(LoopState& state, const Value& condition) {
  std::vector<Value> operands{state.entry_condition, condition, state.stop};
  operands.append_range(state.initial);
  operands.append_range(state.next);
  const Labels* labels = labels_.merge_labels(operands);
  for (Value& result : state.results) {
    if (emitter_.get_rank(result) > 0) result.labels = labels;
  }
  for (std::size_t entry = 0; entry < state.variables.size(); ++entry) {
    if (const std::optional<Interval> range = get_counter_range(state, entry))
      emitter_.set_range(state.results[entry].id, *range);
  }
}

void AbstractInterpreter::alias_results(LoopState& state) {
  std::vector<AliasAnalysis::CarriedValue> carried;
  // In a per-element loop the values are scalars, which have no aliases.
  for (std::size_t entry = 0; entry < state.results.size() && !state.is_divergent; ++entry) {
    const bool is_variable = entry < state.variables.size();
    carried.push_back({is_variable ? state.initial[entry] : Value(),
                       is_variable ? state.current[entry] : Value(), state.next[entry],
                       state.results[entry]});
  }
  if (aliases_.leave_loop(carried, state.runs_at_least_once, state.control))
    aliasing_loops_.push_back(*outermost_loop_);
  for (std::size_t entry = 0; entry < carried.size(); ++entry) state.results[entry] = carried[entry].result;
}

/// Returns the value of `variable` at the end of an iteration, for the elements that continue or break.
Value AbstractInterpreter::merge_iteration_values(const LoopState& state, std::size_t variable) {
  const bool only_breaks = state.has_constant_condition && !state.is_readable(variable) && !state.is_untyped;
  std::vector<Choice> choices;
  for (const Exit& exit : state.control_flow.exits) {
    if (exit.kind == Node::Kind::return_ || (exit.kind == Node::Kind::continue_ && only_breaks)) continue;
    choices.push_back({exit.condition, exit.variables[variable]});
  }
  if (choices.empty()) return state.is_readable(variable) ? state.current[variable] : Value();
  const Value last = read_value(choices.back().value);
  const auto is_last = [&](const Choice& choice) {
    return choice.value.is(Value::Kind::array) && read_value(choice.value).id == last.id &&
           choice.value.weak == last.weak && choice.value.storage == last.storage;
  };
  return std::ranges::all_of(choices, is_last) ? last : merge_choices(std::move(choices));
}

void AbstractInterpreter::carry_return_value(LoopState& state) {
  std::vector<Choice> returned;
  std::vector<Choice> results;
  for (const Exit& exit : state.control_flow.exits) {
    returned.push_back({exit.condition, Value::from_bool(exit.kind == Node::Kind::return_)});
    if (exit.kind == Node::Kind::return_) results.push_back({exit.condition, exit.result});
  }
  state.next.push_back(results.empty() ? Value() : merge_choices(std::move(returned)));
  if (results.empty()) return;
  const Value result = merge_choices(std::move(results));
  state.returns_tuple = result.is(Value::Kind::tuple);
  state.returns_list = result.is_list;
  for (const Value& item : get_items(result)) {
    if (!item.is_numeric() && !item.is(Value::Kind::unknown)) {
      emitter_.throw_error(Error::Kind::type,
                           {"each `return` in a loop must give the same number of scalars or arrays"});
    }
    state.next.push_back(item);
  }
}

/// Returns whether the condition block of a `while` must be evaluated again.
bool AbstractInterpreter::end_body(LoopState& state) {
  emitter_.begin_operation(tree_.nodes[state.node].source_offset, true);
  if (!control_flow_->is_unreachable) record_exit(Node::Kind::continue_, {});
  control_flow_->is_unreachable = false;
  emitter_.guard = Value::from_bool(true);
  state.next.clear();
  for (std::size_t variable = 0; variable < state.variables.size(); ++variable) {
    state.next.push_back(merge_iteration_values(state, variable));
    assign_variable(state.variables[variable], state.next.back());
  }
  const Value& counter = state.current[state.get_counter_index()];
  state.next.push_back(state.is_for() ? apply_operator(emitter_, Operator::add, counter, state.step)
                                      : Value());
  carry_return_value(state);

  std::vector<Choice> choices;
  for (const Exit& exit : control_flow_->exits) {
    const bool continues = exit.kind == Node::Kind::continue_;
    choices.push_back({exit.condition, Value::from_bool(continues)});
  }
  const bool always_continues = !state.has_exit(Node::Kind::break_) && !state.has_exit(Node::Kind::return_);
  emitter_.guard = state.continue_condition =
      always_continues ? Value::from_bool(true) : merge_choices(std::move(choices));
  if (state.continue_condition.is_false()) {
    stack_.push_back(state.continue_condition);
  } else if (state.is_for()) {
    stack_.push_back(emit_range_condition(state, state.next[state.get_counter_index()]));
  }
  return !state.continue_condition.is_false() && !state.is_for();
}

/// Returns whether the carried types have reached a fixed point. If not, the region is discarded.
bool AbstractInterpreter::end_iteration(LoopState& state) {
  emitter_.begin_operation(tree_.nodes[state.node].source_offset, true);
  const Value condition =
      emit_and(emitter_, state.continue_condition, emit_truth_test(emitter_, pop_value()));
  emitter_.guard = Value::from_bool(true);
  state.types->resize(std::max(state.types->size(), state.next.size()));
  state.next.resize(state.types->size());
  bool has_converged = true;
  // The meaning of `+=` depends on this.
  if (tree_.has_updates && emitter_.get_rank(condition) > 0 && !std::exchange(state.is_divergent, true)) {
    divergent_loops_.insert({context_, state.node});
    ++divergent_loop_count_;
    has_converged = false;
  }
  for (std::size_t entry = 0; entry < state.next.size() && !state.is_untyped; ++entry) {
    const Value& next = state.next[entry];
    const bool is_live = state.is_readable(entry) ||
                         (entry < state.variables.size()
                              ? state.runs_at_least_once && is_read_after(state.variables[entry], state.node)
                              : !next.is(Value::Kind::unbound));
    CarriedType& carried = (*state.types)[entry];
    if (is_live && widen_carried_type(carried, next)) has_converged = false;
    // The initial value is range-checked only for the elements that reach the loop, so it takes the guard's
    // shape.
    if (state.is_readable(entry) && carried.kind == Value::Kind::array && state.guard.is_known() &&
        emitter_.needs_range_check(state.initial[entry], carried.type.dtype)) {
      const ir::Shape shape = emitter_.broadcast_shapes(carried.type.shape, emitter_.get_shape(state.guard));
      if (std::exchange(carried.type.shape, shape) != shape) has_converged = false;
    }
  }
  if (has_converged && !state.is_untyped && condition.is_known()) {
    has_converged = verify_counters(state);
    if (has_converged) {
      state.results = build_loop(state, condition);
      annotate_results(state, condition);
      return true;
    }
  }
  emitter_.get_builder().close({});
  if (has_converged) state.results = make_unknown_results(state, condition);
  return has_converged;
}

std::vector<Value> AbstractInterpreter::build_loop(LoopState& state, const Value& condition) {
  const std::vector<CarriedType>& types = *state.types;
  const auto append_converted = [&](const std::vector<Value>& values, ir::Values list) {
    for (std::size_t entry = 0; entry < types.size(); ++entry) {
      if (types[entry].kind != Value::Kind::array) continue;
      const bool has_value = entry < values.size() && values[entry].is_numeric();
      list.push_back(
          emitter_.convert_value(has_value ? values[entry] : Value::from_bool(false), types[entry].type.dtype)
              .id);
    }
    return list;
  };
  const ir::RegionId body =
      emitter_.get_builder().close(append_converted(state.next, {emitter_.to_term(condition).id}));
  --emitter_.loop_depth;
  emitter_.guard = state.guard;
  emitter_.begin_operation(tree_.nodes[state.node].source_offset, emitter_.is_predicated());
  const ir::Values initial = append_converted(state.initial, {});
  // No result could depend on such a loop, so the iteration limit would never report it.
  if (state.variables.empty() && state.continue_condition.is_true()) {
    emitter_.throw_error(Error::Kind::value,
                         {"this loop assigns nothing, so once entered it would never terminate"});
  }
  ++emitter_.loop_depth;

  const ir::Shape shape =
      emitter_.broadcast_shapes(emitter_.get_shape(state.entry_condition), emitter_.get_shape(condition));
  for (const CarriedType& carried : types)
    static_cast<void>(emitter_.broadcast_shapes(shape, carried.type.shape));
  const ir::ValueId entry_condition = emitter_.to_term(state.entry_condition).id;
  const ir::Values result_ids = initial.empty()
                                    ? initial
                                    : emitter_.get_builder().while_(entry_condition, initial, body,
                                                                    state.trip_count, *iteration_limit_);
  auto result = result_ids.begin();
  std::vector<Value> results;
  for (std::size_t entry = 0; entry < types.size(); ++entry) {
    const bool is_carried = types[entry].kind == Value::Kind::array;
    results.push_back(is_carried ? emitter_.make_array_value(*result++).as_weak(types[entry].weak)
                                 : state.current[entry]);
  }
  return results;
}

std::vector<Value> AbstractInterpreter::make_unknown_results(LoopState& state, const Value& condition) {
  const Value control_dependency =
      emitter_.merge_unknown(Value::make_unknown(DependencyGraph::no_inputs),
                             emitter_.merge_unknown(state.entry_condition, condition));
  state.control = control_dependency.dependency;
  std::vector<Value> results;
  for (std::size_t entry = 0; entry < state.next.size(); ++entry) {
    const bool has_loop_node = state.is_untyped && entry < state.current.size();
    if (has_loop_node)
      emitter_.get_dependencies().add_back_edge(state.current[entry].dependency,
                                                state.next[entry].dependency);
    results.push_back(
        emitter_.merge_unknown(control_dependency, has_loop_node ? state.current[entry] : state.next[entry]));
  }
  return results;
}

void AbstractInterpreter::leave_loop(LoopState& state) {
  --emitter_.loop_depth;
  emitter_.guard = state.guard;
  control_flow_ = state.outer_control_flow;
  divergent_loop_count_ -= state.is_divergent ? 1 : 0;
  if (tree_.has_updates) alias_results(state);
  if (emitter_.loop_depth == 0) outermost_loop_.reset();
  for (std::size_t entry = 0; entry < state.variables.size(); ++entry) {
    Value result = state.results[entry];
    // The type may remain from an earlier attempt, in which the loop always ran at least once.
    if (!state.runs_at_least_once && !state.is_readable(entry) && result.is_known()) result = {};
    assign_variable(state.variables[entry], result);
  }
  if (!state.has_exit(Node::Kind::return_)) return;

  const auto first = state.results.begin() + static_cast<std::ptrdiff_t>(state.get_return_flag_index()) + 1;
  const Value result = state.returns_tuple
                           ? emitter_.pack_items({first, state.results.end()}).as_list(state.returns_list)
                           : *first;
  const bool falls_through = !state.runs_at_least_once || state.has_exit(Node::Kind::break_) ||
                             (!state.has_constant_condition && state.has_exit(Node::Kind::continue_));
  if (!falls_through) return record_exit(Node::Kind::return_, result);
  const Value returned = state.results[state.get_return_flag_index()];
  const Value path_condition = std::exchange(control_flow_->path_condition,
                                             emit_and(emitter_, control_flow_->path_condition, returned));
  emitter_.guard = returned;
  record_exit(Node::Kind::return_, result);
  control_flow_->is_unreachable = false;
  control_flow_->path_condition = path_condition;
  emitter_.guard = emit_and(emitter_, state.guard, emit_not(emitter_, returned));
}

}  // namespace fw::frontend
