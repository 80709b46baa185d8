#include <algorithm>
#include <memory>
#include <ranges>

#include "frontend/abstract_interpreter.hpp"
#include "frontend/arrays.hpp"
#include "frontend/masked.hpp"
#include "frontend/nullable/nullable.hpp"
#include "frontend/operators.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

/// The pseudo-variable to which each arm of a conditional expression assigns its value.
constexpr Index branch_result_variable = no_index;

/// Emits `where`, or the equivalent bitwise operations if a bool operand is a constant.
Term emit_select(Term condition, Term a, Term b) {
  if (a.get_dtype() != DType::boolean) return where(condition, a, b);
  const ir::Function& function = a.emitter->get_builder().function();
  const auto first = a.id == condition.id ? 1 : function.constant_bits(a.id);
  const auto second = b.id == condition.id ? 0 : function.constant_bits(b.id);
  if (first && second && first != second) return first == 1 ? condition : ~condition;
  if (first) return first == 1 ? condition | b : ~condition & b;
  if (second) return second == 1 ? ~condition | a : condition & a;
  return where(condition, a, b);
}

}  // namespace

struct AbstractInterpreter::BranchState {
  /// An arm whose end some elements reach.
  struct Arm {
    Value condition;  ///< As written: valid only if all earlier arms are tested first.
    Value exclusive_condition;
  };
  struct Assignment {
    Index variable;
    std::size_t arm;
    Value value;
  };

  Index node;
  Value guard;  ///< This field and the next three save the state before the branch.
  Value path_condition;
  bool is_divergent;
  std::size_t exit_count;
  Value no_arm_taken = Value::from_bool(true);  ///< No arm in `arms` takes the element.
  Value remaining_guard;                        ///< The guard of the remaining arms.
  Arm current;
  std::vector<Value> saved_values;  ///< The values of the current arm's variables before the arm.
  std::vector<Arm> arms;
  std::vector<Assignment> assignments;

  BranchState(Index node, const Value& guard, const ControlFlowState& control_flow)
      : node(node),
        guard(guard),
        path_condition(control_flow.path_condition),
        is_divergent(control_flow.is_divergent),
        exit_count(control_flow.exits.size()),
        remaining_guard(guard) {}
};

std::optional<Number> AbstractInterpreter::specialize_value(const Value& value) {
  const bool can_probe = iteration_limit_ && emitter_.loop_depth == 0 && aliases_.get_trace_count() == 0;
  return can_probe ? pin_or_probe_value(emitter_, value) : emitter_.get_scalar_recorder().pin_value(value);
}

Value AbstractInterpreter::merge_choices(std::vector<Choice> choices) {
  choices.back().condition = Value::from_bool(true);
  if (std::ranges::any_of(choices, is_nullable, &Choice::value)) {
    std::vector<Choice> masks = choices;
    for (Choice& choice : masks) choice.value = get_null_mask(choice.value);
    for (Choice& choice : choices) choice.value = get_nullable_values(choice.value);
    const Value values = merge_choices(std::move(choices));
    return values.is_numeric() || is_masked(values)
               ? make_nullable(emitter_, values, merge_choices(std::move(masks)))
               : values;
  }
  // A merge would promote and broadcast values of different types, and would hide scalars from the host. So
  // there a condition that is known before the call selects one.
  const auto has_first_type = [&](const Value& value) {
    return emitter_.have_same_type(value, choices[0].value);
  };
  const auto is_scalar = [&](const Value& value) {
    return value.is_numeric() && emitter_.get_rank(value) == 0;
  };
  const auto has_storage = [](const Value& value) { return value.storage != Storage::unshared; };
  // Masked values and uncertain aliases cannot be merged, so there even a condition on the data selects one.
  const bool needs_selection = std::ranges::any_of(choices, contains_masked, &Choice::value) ||
                               (pins_aliases_ && std::ranges::any_of(choices, has_storage, &Choice::value));
  if (needs_selection || !std::ranges::all_of(choices, has_first_type, &Choice::value) ||
      std::ranges::all_of(choices, is_scalar, &Choice::value)) {
    for (Choice& choice : choices) {
      const std::optional<Number> constant = needs_selection
                                                 ? specialize_value(choice.condition)
                                                 : emitter_.get_scalar_recorder().pin_value(choice.condition);
      if (constant) choice.condition = Value::from_bool(constant->is_nonzero());
      if (choice.condition.is_true()) break;
    }
  }
  std::erase_if(choices, [](const Choice& choice) { return choice.condition.is_false(); });
  choices.erase(std::ranges::find_if(choices, &Value::is_true, &Choice::condition) + 1, choices.end());
  // The updates of one array are already conditional on the arms that made them.
  const auto is_first_array = [&](const Choice& choice) {
    return has_storage(choice.value) && choice.value.storage == choices[0].value.storage &&
           choice.condition.is_known() && emitter_.get_rank(choice.condition) == 0;
  };
  if (choices.size() == 1 || std::ranges::all_of(choices, is_first_array))
    return read_value(choices[0].value);
  count_steps(steps_per_operation * choices.size());
  for (Choice& choice : choices) {
    choice.value = read_value(choice.value);
    if (!choice.value.is(Value::Kind::masked) || !iteration_limit_) continue;
    const Storage storage = choice.value.storage;
    choice.value = to_numeric(emitter_, choice.value);
    choice.value.storage = storage;
  }

  const auto tuple =
      std::ranges::find_if(choices, [](const Choice& choice) { return choice.value.is(Value::Kind::tuple); });
  if (tuple != choices.end()) return merge_tuples(choices, tuple->value.items.size());
  Value unknown;
  Value result = choices[0].value;
  for (const auto& [condition, value] : choices) {
    unknown = emitter_.merge_unknown(unknown, emitter_.merge_unknown(condition, value));
    const bool is_compatible = value.is_numeric() ? result.is_numeric()
                                                  : value.is(result.kind) && value.dtype == result.dtype &&
                                                        value.id == result.id && value.mask == result.mask &&
                                                        value.text == result.text;
    if (value.is(Value::Kind::unbound)) result = value;
    if (!is_compatible && !result.is(Value::Kind::unbound)) result = Value::from_kind(Value::Kind::mismatch);
  }
  if (!unknown.is_known()) {
    result = unknown;
  } else if (result.is_numeric()) {
    result = merge_numbers(choices);
  }
  return merge_storage(result, choices);
}

Value AbstractInterpreter::merge_storage(const Value& merged, std::span<const Choice> choices) {
  // In a per-element branch the values are scalars, which have no aliases.
  const auto is_array = [&](const Value& condition) { return emitter_.get_rank(condition) > 0; };
  if (!tree_.has_updates || std::ranges::any_of(choices, is_array, &Choice::condition)) return merged;
  const auto values = choices | std::views::transform(&Choice::value) | std::ranges::to<std::vector>();
  Value result = merged;
  result.is_ndarray = std::ranges::any_of(values, &Value::is_ndarray);
  return aliases_.add_possible_alias(result, values);
}

Value AbstractInterpreter::merge_tuples(const std::vector<Choice>& choices, std::size_t size) {
  for (const auto& [condition, value] : choices) {
    if (value.is(Value::Kind::unknown) || (value.is(Value::Kind::tuple) && value.items.size() == size))
      continue;
    Value unknown = condition;
    for (const Choice& choice : choices) {
      unknown = emitter_.merge_unknown(unknown, emitter_.merge_unknown(choice.condition, choice.value));
    }
    // With an unknown condition, type inference may later find that the arm without a tuple is never taken.
    if (!unknown.is_known() && !value.is(Value::Kind::tuple)) return merge_storage(unknown, choices);
    return Value::from_kind(value.is(Value::Kind::unbound) ? value.kind : Value::Kind::mismatch);
  }
  std::vector<Value> items;
  for (std::size_t index = 0; index < size; ++index) {
    std::vector<Choice> item_choices = choices;
    for (Choice& choice : item_choices) {
      if (choice.value.is(Value::Kind::tuple)) choice.value = choice.value.items[index];
    }
    items.push_back(merge_choices(std::move(item_choices)));
  }
  return emitter_.pack_items(std::move(items))
      .as_list(std::ranges::any_of(choices, &Value::is_list, &Choice::value));
}

Value AbstractInterpreter::merge_numbers(const std::vector<Choice>& choices) {
  Promotion promotion;
  bool is_predicated = false;
  for (const auto& [condition, value] : choices) {
    promotion.add_operand(value.dtype, value.weak);
    is_predicated = is_predicated || condition.is_predicated || value.is_predicated;
  }
  Term result = emitter_.convert_value(choices.back().value, promotion.get_dtype());
  for (std::size_t index = choices.size() - 1; index-- > 0;) {
    const Term value = emitter_.convert_value(choices[index].value, promotion.get_dtype());
    result = emit_select(emitter_.to_term(choices[index].condition), value, result);
  }
  Value value = result.to_value().as_weak(promotion.is_weak());
  value.is_predicated = is_predicated && emitter_.is_predicated();
  std::vector<Value> operands;
  for (const Choice& choice : choices) operands.insert(operands.end(), {choice.value, choice.condition});
  if (value.is_weak_integer() &&
      emitter_.get_builder().function().get_producer(value.id, ir::Opcode::where) != nullptr) {
    Interval range = emitter_.get_range(choices[0].value);
    for (const Choice& choice : choices) range = range.unite(emitter_.get_range(choice.value));
    if (range.fits(value.dtype)) emitter_.set_range(value.id, range);
  }
  return labels_.label_elementwise(operands, value);
}

void AbstractInterpreter::record_exit(Node::Kind kind, const Value& result) {
  count_steps(control_flow_->carried_variables.size());
  Exit& exit = control_flow_->exits.emplace_back(Exit{kind, control_flow_->path_condition, result});
  for (const Index variable : control_flow_->carried_variables)
    exit.variables.push_back(variables_[variable]);
  control_flow_->exited_mask = emit_or(emitter_, control_flow_->exited_mask, emitter_.guard);
  control_flow_->is_unreachable = true;
}

void AbstractInterpreter::run_short_circuit(const Node& node) {
  if (!enter_right_operand(node)) return;
  run_block(node.index);
  leave_right_operand(node);
}

/// Pushes the truth value of the left operand and the previous guard. Returns whether the right operand may
/// be evaluated.
bool AbstractInterpreter::enter_right_operand(const Node& node) {
  count_operation();
  const Value left = emit_truth_test(emitter_, read_value(stack_.back()));
  const Value needs_right_operand = node.kind == Node::Kind::and_ ? left : emit_not(emitter_, left);
  if (needs_right_operand.is_false()) return false;
  stack_.insert(stack_.end(), {left, emitter_.guard});
  emitter_.guard = emit_and(emitter_, emitter_.guard, needs_right_operand);
  return true;
}

void AbstractInterpreter::leave_right_operand(const Node& node) {
  emitter_.begin_operation(node.source_offset);
  const Value right = pop_value();
  emitter_.guard = pop_value();
  const Value condition = pop_value();
  const Value left = pop_value();
  const bool is_and = node.kind == Node::Kind::and_;
  stack_.push_back(merge_choices({{condition, is_and ? right : left}, {{}, is_and ? left : right}}));
}

void AbstractInterpreter::run_branch(Index id) {
  const auto state = std::make_unique<BranchState>(id, emitter_.guard, *control_flow_);
  for (const Branch::Arm& arm : tree_.branches[tree_.nodes[id].index].arms) {
    if (arm.condition != no_index) run_block(arm.condition);
    if (!enter_arm(*state, arm)) continue;
    run_block(arm.body);
    if (!leave_arm(*state, arm)) break;
  }
  merge_arms(*state);
}

/// Returns whether any element may take `arm`.
bool AbstractInterpreter::enter_arm(BranchState& state, const Branch::Arm& arm) {
  const Value condition =
      arm.condition == no_index ? Value::from_bool(true) : emit_truth_test(emitter_, pop_value());
  if (condition.is_false()) return false;
  count_steps(steps_per_operation + tree_.blocks[arm.body].assigned.size());
  state.current = {condition, emit_and(emitter_, state.no_arm_taken, condition)};
  emitter_.guard = emit_and(emitter_, state.remaining_guard, condition);
  control_flow_->path_condition = emit_and(emitter_, state.path_condition, state.current.exclusive_condition);
  control_flow_->is_divergent = control_flow_->is_divergent || emitter_.get_rank(condition) > 0;
  state.saved_values.clear();
  for (const Index variable : tree_.blocks[arm.body].assigned)
    state.saved_values.push_back(variables_[variable]);
  return true;
}

/// Returns whether any element may reach the remaining arms.
bool AbstractInterpreter::leave_arm(BranchState& state, const Branch::Arm& arm) {
  const Node& node = tree_.nodes[state.node];
  emitter_.begin_operation(node.source_offset);
  const std::vector<Index>& assigned = tree_.blocks[arm.body].assigned;
  const Value skips_arm = emit_not(emitter_, state.current.condition);
  if (!std::exchange(control_flow_->is_unreachable, false)) {
    const std::size_t arm_index = state.arms.size();
    for (const Index variable : assigned)
      state.assignments.push_back({variable, arm_index, variables_[variable]});
    if (tree_.branches[node.index].is_expression)
      state.assignments.push_back({branch_result_variable, arm_index, pop_value()});
    state.arms.push_back(state.current);
    state.no_arm_taken = emit_and(emitter_, state.no_arm_taken, skips_arm);
  }
  for (std::size_t index = 0; index < assigned.size(); ++index)
    assign_variable(assigned[index], state.saved_values[index]);
  emitter_.guard = state.remaining_guard = emit_and(emitter_, state.remaining_guard, skips_arm);
  return !skips_arm.is_false();
}

void AbstractInterpreter::merge_arms(BranchState& state) {
  const bool has_new_exits = control_flow_->exits.size() > state.exit_count;
  emitter_.guard = has_new_exits
                       ? emit_and(emitter_, state.guard, emit_not(emitter_, control_flow_->exited_mask))
                       : state.guard;
  control_flow_->path_condition = state.path_condition;
  control_flow_->is_divergent = state.is_divergent;
  control_flow_->is_unreachable = state.arms.empty();

  std::vector<BranchState::Assignment>& assignments = state.assignments;
  std::ranges::stable_sort(assignments, {}, &BranchState::Assignment::variable);
  for (auto next = assignments.begin(); next != assignments.end();) {
    const Index variable = next->variable;
    std::vector<Choice> choices;
    for (; next != assignments.end() && next->variable == variable; ++next) {
      const BranchState::Arm& arm = state.arms[next->arm];
      choices.push_back({next->arm == choices.size() ? arm.condition : arm.exclusive_condition, next->value});
    }
    if (variable == branch_result_variable) {
      stack_.push_back(merge_choices(std::move(choices)));
    } else if (emitter_.loop_depth > 0 || unrolling_depth_ > 0 || is_read_after(variable, state.node)) {
      if (choices.size() < state.arms.size()) choices.push_back({{}, variables_[variable]});
      Value merged = merge_choices(std::move(choices));
      merged.is_predicated =
          merged.is_predicated && (control_flow_->is_divergent || emitter_.is_predicated());
      assign_variable(variable, merged);
    }
  }
}

bool AbstractInterpreter::is_read_after(Index variable, Index node) const {
  return tree_.variables[variable].last_load > node;
}

}  // namespace fw::frontend
