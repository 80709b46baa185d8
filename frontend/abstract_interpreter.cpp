#include "frontend/abstract_interpreter.hpp"

#include <algorithm>
#include <memory>
#include <ranges>

#include "frontend/affine_keys.hpp"
#include "frontend/arrays.hpp"
#include "frontend/functions.hpp"
#include "frontend/masked.hpp"
#include "frontend/nullable/nullable.hpp"
#include "frontend/operators.hpp"

namespace fw::frontend {
namespace {

/// Bounds the IR size after functions such as `diff` are expanded.
constexpr std::size_t max_expanded_operation_count = std::size_t{20} * max_operation_count;

[[noreturn]] void throw_size_error(const Emitter& emitter, bool is_unrolling) {
  if (is_unrolling) {
    emitter.throw_error(
        Error::Kind::limit,
        {"a loop that updates, slices or reduces its arrays is unrolled, unless it is a first-order "
         "recurrence over its counter, and this one has more than 20,000 operations; use whole-array "
         "operations, or call the formula in the loop"});
  }
  emitter.throw_error(Error::Kind::limit,
                      {"the formula has more than 20,000 operations once its helpers, branches "
                       "and loops are expanded; split it into several"});
}

}  // namespace

struct AbstractInterpreter::Activation {
  const Node& node;
  const Call& call;
  ControlFlowState control_flow;
  ControlFlowState* caller = nullptr;
  Index context = 0;
  Value guard;
};

AbstractInterpreter::AbstractInterpreter(const Tree& tree, DependencyGraph& dependencies,
                                         std::optional<std::int64_t> iteration_limit)
    : tree_(tree),
      emitter_(tree, dependencies),
      iteration_limit_(iteration_limit),
      variables_(tree.variables.size()),
      is_scope_active_(tree.scopes.size()) {}

Value AbstractInterpreter::run_formula(std::span<const Value> inputs) {
  const Checkpoint start = save_checkpoint();
  while (true) {
    try {
      return run_once(inputs);
    } catch (const ProbeRequest&) {
      // Dependency analysis cannot run a probe, which even an array of literals may need.
      if (iteration_limit_) throw;
      if (!std::exchange(evaluates_calls_, false))
        emitter_.throw_error(Error::Kind::unsupported,
                             {"a shape depends on the items of a list; convert it with `np.array`"});
      restore_start(start);
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::limit || error.kind() == Error::Kind::internal ||
          !prepare_retry(start))
        throw;
    }
  }
}

/// Returns whether another run would differ from the one that failed, and resets the state for it.
bool AbstractInterpreter::prepare_retry(const Checkpoint& start) {
  if (!iteration_limit_) return false;
  const std::size_t unrolled_count = unrolled_loops_.size();
  const bool begins_pinning = aliases_.has_conflict() && !std::exchange(pins_aliases_, true);
  if (!begins_pinning && outermost_loop_) unrolled_loops_.insert(*outermost_loop_);
  if (!begins_pinning && aliases_.has_conflict() && unrolled_loops_.size() == unrolled_count)
    unrolled_loops_.insert_range(aliasing_loops_);
  if (!begins_pinning && unrolled_loops_.size() == unrolled_count) return false;

  restore_start(start);
  return true;
}

void AbstractInterpreter::restore_start(const Checkpoint& start) {
  restore_checkpoint(start);
  operation_count_ = 0;
  aliases_.clear();
  aliasing_loops_.clear();
}

AbstractInterpreter::Checkpoint AbstractInterpreter::save_checkpoint() {
  count_steps(variables_.size() / 4);
  return {variables_,      is_scope_active_, stack_.size(), aliases_.get_trace_count(),
          emitter_.guard,  control_flow_,    context_,      depth_,
          unrolling_depth_};
}

void AbstractInterpreter::restore_checkpoint(const Checkpoint& checkpoint) {
  while (emitter_.get_builder().get_current_region() != ir::body_region) emitter_.get_builder().close({});
  variables_ = checkpoint.variables;
  is_scope_active_ = checkpoint.is_scope_active;
  stack_.resize(checkpoint.stack_size);
  aliases_.close_traces(checkpoint.trace_count);
  emitter_.get_prober().is_enabled = checkpoint.trace_count == 0;
  emitter_.guard = checkpoint.guard;
  control_flow_ = checkpoint.control_flow;
  context_ = checkpoint.context;
  depth_ = checkpoint.depth;
  unrolling_depth_ = checkpoint.unrolling_depth;
  emitter_.loop_depth = divergent_loop_count_ = 0;
  carried_types_.clear();
  divergent_loops_.clear();
  outermost_loop_.reset();
}

std::vector<std::size_t> AbstractInterpreter::find_updated_inputs() const {
  std::vector<std::size_t> indices;
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    if (aliases_.may_be_written(inputs_[index])) indices.push_back(index);
  }
  return indices;
}

Value AbstractInterpreter::run_once(std::span<const Value> inputs) {
  inputs_.assign_range(inputs);
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    Value& input = inputs_[index];
    input.is_ndarray =
        input.is_known() && !input.weak && !emitter_.get_scalar_recorder().is_host_value(input);
    if (tree_.has_updates) aliases_.add_input(input);
    assign_variable(tree_.input_variables[index], input);
  }
  ControlFlowState control_flow;
  control_flow_ = &control_flow;
  run_block(tree_.scopes[outermost_scope].body);
  const Scope& formula = tree_.scopes[tree_.formula];
  if (tree_.formula != outermost_scope) {
    is_scope_active_[tree_.formula] = true;
    if (!control_flow.is_unreachable) run_block(formula.body);
  }
  if (control_flow.exits.empty()) {
    throw_error_at(tree_, formula.source_offset, Error::Kind::syntax,
                   {"the formula gives no result; end it with `return` and a value"});
  }
  emitter_.begin_operation(return_offset_);
  emitter_.guard = Value::from_bool(true);
  const Value result = merge_return_values(control_flow, formula);
  control_flow_ = nullptr;
  return result;
}

void AbstractInterpreter::run_block(Index block) {
  ++depth_;
  for (const Index id : tree_.blocks[block].nodes) {
    const Node& node = tree_.nodes[id];
    emitter_.begin_operation(node.source_offset);
    if (depth_ > max_nesting_depth + 1) throw_nesting_error(tree_, node.source_offset);
    count_steps(1);
    if (node.kind == Node::Kind::branch) {
      run_branch(id);
    } else if (node.kind == Node::Kind::loop) {
      must_unroll(id) ? unroll_loop(id) : run_loop(id);
    } else if (node.kind == Node::Kind::and_ || node.kind == Node::Kind::or_) {
      run_short_circuit(node);
    } else if (node.kind == Node::Kind::call && tree_.calls[node.index].helper != no_index) {
      call_helper(node);
    } else {
      const std::size_t first_operation = emitter_.get_builder().function().ops.size();
      run_node(node);
      if (emitter_.loop_depth > 0) check_loop_operations(first_operation);
    }
    if (control_flow_->is_unreachable) break;
  }
  --depth_;
}

/// An operation on a whole array cannot be part of a loop that runs for each element.
void AbstractInterpreter::check_loop_operations(std::size_t first_operation) {
  for (const ir::Op& op : emitter_.get_builder().function().ops | std::views::drop(first_operation)) {
    if (op.parent == ir::body_region || (!ir::is_update(op.code) && op.code != ir::Opcode::scan)) continue;
    emitter_.throw_error(
        Error::Kind::unsupported,
        {"a loop whose trip count is not a constant runs separately for each element, so it cannot "
         "update, join or reshape the arrays that it computes"});
  }
}

void AbstractInterpreter::run_node(const Node& node) {
  switch (node.kind) {
    case Node::Kind::constant: return stack_.push_back(tree_.constants[node.index]);
    case Node::Kind::load: return stack_.push_back(load_variable(node.index));
    case Node::Kind::store:
    case Node::Kind::update: return run_store(node);
    case Node::Kind::store_temporary: variables_[node.index] = stack_.back(); return;
    case Node::Kind::load_temporary: return stack_.push_back(variables_[node.index]);
    case Node::Kind::store_subscript:
    case Node::Kind::update_subscript: return run_subscript_store(node);
    case Node::Kind::discard: return stack_.pop_back();
    case Node::Kind::duplicate:
      for (Index count = 0; count < node.index; ++count) {
        ensure_storage(stack_[stack_.size() - node.index]);
        stack_.push_back(Value(stack_[stack_.size() - node.index]));
      }
      return;
    case Node::Kind::tuple:
    case Node::Kind::list:
    case Node::Kind::slice: return run_pack(node);
    case Node::Kind::unpack: return run_unpack(node.index);
    case Node::Kind::operator_:
    case Node::Kind::subscript: return run_operator(node);
    case Node::Kind::call: return call_function(node);
    case Node::Kind::is_none:
      if (!stack_.back().is(Value::Kind::unknown))
        stack_.back() = Value::from_bool(!stack_.back().is_given());
      return;
    case Node::Kind::return_: return_offset_ = node.source_offset; return record_exit(node.kind, pop_value());
    default: return record_exit(node.kind, {});
  }
}

Value AbstractInterpreter::pop_value() {
  const Value value = read_value(stack_.back());
  stack_.pop_back();
  return value;
}

std::vector<Value> AbstractInterpreter::pop_values(std::size_t count) {
  std::vector<Value> values(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
  stack_.resize(stack_.size() - count);
  for (Value& value : values) value = read_value(value);
  return values;
}

void AbstractInterpreter::count_steps(std::size_t step_count) {
  step_count_ += step_count + aliases_.take_step_count();
  if (step_count_ > max_step_count ||
      emitter_.get_builder().function().ops.size() > max_expanded_operation_count)
    throw_size_error(emitter_, unrolling_depth_ > 0);
}

void AbstractInterpreter::count_operation() {
  count_steps(steps_per_operation);
  if ((!iteration_limit_ || unrolling_depth_ > 0) && ++operation_count_ > max_operation_count)
    throw_size_error(emitter_, unrolling_depth_ > 0);
}

Value AbstractInterpreter::load_variable(Index variable) const {
  const Value& value = variables_[variable];
  const std::string_view name = tree_.variables[variable].name;
  if (value.is(Value::Kind::unbound)) {
    emitter_.throw_error(Error::Kind::syntax,
                         {"`", name, "` may have no value here; assign it first, before any branch or loop"});
  }
  if (value.is(Value::Kind::mismatch)) {
    emitter_.throw_error(
        Error::Kind::type,
        {"`", name,
         "` is assigned in a branch or a loop, so each value assigned to it must be a number or an array"});
  }
  return value;
}

void AbstractInterpreter::assign_variable(Index variable, Value value) {
  ensure_storage(value);
  count_steps(value.nested_item_count);
  variables_[variable] = value;
}

void AbstractInterpreter::run_store(const Node& node) {
  Value value = pop_value();
  if (node.kind == Node::Kind::update) value = update_variable(read_value(variables_[node.index]), value);
  value.is_predicated = value.is_predicated || (control_flow_->is_divergent && emitter_.get_rank(value) > 0);
  assign_variable(node.index, value);
}

void AbstractInterpreter::run_pack(const Node& node) {
  const bool is_slice = node.kind == Node::Kind::slice;
  std::vector<Value> items = pop_values(is_slice ? 3 : node.index);
  for (Value& item : items) ensure_storage(item);
  stack_.push_back(emitter_.pack_items(std::move(items), is_slice ? Value::Kind::slice : Value::Kind::tuple)
                       .as_list(node.kind == Node::Kind::list));
}

void AbstractInterpreter::run_unpack(std::size_t count) {
  Value packed = pop_value();
  if (is_masked(packed)) packed = aliases_.add_possible_alias(to_numeric(emitter_, packed), {&packed, 1});
  ensure_storage(packed);
  const bool is_tuple = packed.is(Value::Kind::tuple);
  is_shape_dependent_ = is_shape_dependent_ || !is_tuple;
  const bool has_rows = emitter_.get_rank(packed) > 0;
  if (!is_tuple && !has_rows && packed.is_known()) {
    emitter_.throw_error(Error::Kind::type,
                         {"only a tuple or an array can be unpacked, not ", describe_value(packed)});
  }
  const std::size_t size = is_tuple ? packed.items.size() : has_rows ? emitter_.get_shape(packed)[0] : count;
  if (size != count) {
    emitter_.throw_error(Error::Kind::value,
                         {"there are ", to_string(size), " values for ", to_string(count), " names"});
  }
  for (std::size_t index = count; index-- > 0;) {
    stack_.push_back(read_subscript(packed, Value::from_integer(index)));
  }
}

void AbstractInterpreter::run_operator(const Node& node) {
  const auto op = static_cast<Operator>(node.index);
  const bool is_subscript = node.kind == Node::Kind::subscript;
  const Value right = is_subscript || !is_unary(op) ? pop_value() : Value();
  const Value left = pop_value();
  emitter_.begin_operation(node.source_offset, left.is_predicated || right.is_predicated);
  count_steps(left.nested_item_count + right.nested_item_count);
  const bool selects_item = left.is(Value::Kind::tuple) && right.is_literal();
  is_shape_dependent_ = is_shape_dependent_ ||
                        (is_subscript ? !selects_item : left.nested_item_count + right.nested_item_count > 0);
  Value result;
  if (is_subscript) {
    labels_.check_subscript(get_nullable_values(left));
    result = is_nullable(left) || contains_nullable(right) ? apply_nullable_subscript(emitter_, left, right)
                                                           : read_subscript(left, right);
  } else if (is_nullable(left) || is_nullable(right)) {
    result =
        apply_nullable_operator(emitter_, op, std::array{left, right}, [&](std::span<const Value> operands) {
          return labels_.label_elementwise(operands, apply_operator(emitter_, op, operands[0], operands[1]));
        });
  } else if (const auto folded = aliases_.get_trace_count() > 0
                                     ? fold_counter_comparison(emitter_, op, left, right)
                                     : std::nullopt;
             folded && left.weak && right.weak) {
    result = Value::from_bool(*folded);
  } else {
    result = labels_.label_elementwise(std::array{left, right}, apply_operator(emitter_, op, left, right));
    result.storage = Storage::unshared;
    result.is_ndarray = false;
    if (result.is(Value::Kind::unknown) && tree_.has_updates)
      result = aliases_.add_possible_alias(result, left.items.empty() ? right.items : left.items);
  }
  if (!result.is_literal()) count_operation();
  stack_.push_back(result);
}

void AbstractInterpreter::call_function(const Node& node) {
  count_operation();
  const Call& call = tree_.calls[node.index];
  Value packed_arguments = emitter_.pack_items(pop_values(call.arguments.size()));
  if (!evaluates_calls_ && packed_arguments.is_known())
    packed_arguments.dependency = DependencyGraph::no_inputs;
  count_steps(packed_arguments.nested_item_count * steps_per_operation / 2);
  emitter_.begin_operation(node.source_offset, packed_arguments.is_predicated);
  // A list argument is stacked, except the two lists of `select`.
  const int flat_depth = call.name == "select" ? 2 : 1;
  is_shape_dependent_ = is_shape_dependent_ || (call.function->traits & trait::shape_dependent) != 0 ||
                        packed_arguments.depth > flat_depth ||
                        (call.name == "where" && call.arguments.size() == 1);
  const auto get_argument = [&](Index index) {
    return index == no_index ? Value::from_kind(Value::Kind::none) : packed_arguments.items[index];
  };
  auto arguments = call.binding | std::views::transform(get_argument) | std::ranges::to<std::vector>();
  if ((call.function->traits & trait::updates_argument) != 0)
    return stack_.push_back(call_update_function(call, std::move(arguments), packed_arguments.dependency));

  Value result = Value::make_unknown(packed_arguments.dependency);
  if (packed_arguments.is_known()) {
    for (Value& argument : arguments) ensure_storage(argument);
    result = invoke_function(call, arguments, get_argument(call.mask));
  } else if ((call.function->traits & (trait::returns_pair | trait::returns_triple)) != 0) {
    result =
        emitter_.pack_items(std::vector((call.function->traits & trait::returns_pair) != 0 ? 2 : 3, result));
  }
  if ((call.function->traits & trait::returns_ndarray) != 0) result.is_ndarray = true;
  if (tree_.has_updates) result = alias_call_result(call, arguments, result);
  if (call.output != no_index || call.mask != no_index) {
    is_shape_dependent_ = true;
    result = store_outputs(call, packed_arguments.items, result);
  }
  stack_.push_back(result);
}

/// The elements that `mask` excludes raise no error.
Value AbstractInterpreter::invoke_function(const Call& call, std::vector<Value> arguments,
                                           const Value& mask) {
  if (!mask.is_given() && std::ranges::any_of(arguments, contains_nullable)) {
    return emit_nullable_call(emitter_, call, arguments, [&](std::span<const Value> operands) {
      return labels_.invoke_function(call, {operands.begin(), operands.end()});
    });
  }
  if (!mask.is_given()) return labels_.invoke_function(call, std::move(arguments));
  const Value selection = to_numeric(emitter_, mask);
  if (selection.dtype != DType::boolean)
    emitter_.throw_error(Error::Kind::type,
                         {"`where` must be a bool array, not ", describe_value(selection)});
  for (Value& argument : arguments) {
    if (is_masked(argument)) argument = to_numeric(emitter_, argument);
  }
  const MaskScope scope(emitter_, Mask{emitter_.to_term(selection).id});
  return labels_.invoke_function(call, std::move(arguments));
}

void AbstractInterpreter::call_helper(const Node& node) {
  const Call& call = tree_.calls[node.index];
  const Scope& helper = tree_.scopes[call.helper];
  if (is_scope_active_[call.helper]) {
    emitter_.throw_error(
        Error::Kind::syntax,
        {"`", helper.name, "` calls itself, but helpers are inlined, without recursion; use a loop"});
  }
  is_scope_active_[call.helper] = true;
  for (std::size_t index = 0; index < call.binding.size(); ++index) {
    if (call.binding[index] == no_index) run_block(helper.defaults[index]);
  }
  const auto activation = std::make_unique<Activation>(node, call);
  enter_helper(*activation);
  run_block(helper.body);
  leave_helper(*activation);
  is_scope_active_[call.helper] = false;
}

/// The stack holds the arguments, and then the defaults that are needed.
void AbstractInterpreter::enter_helper(Activation& activation) {
  const Call& call = activation.call;
  const Scope& helper = tree_.scopes[call.helper];
  count_steps(steps_per_operation + helper.variables.size());
  const std::size_t base = stack_.size() - call.binding.size();
  std::size_t next_default = call.arguments.size();
  for (std::size_t index = 0; index < call.binding.size(); ++index) {
    assign_variable(helper.variables[index],
                    stack_[base + (call.binding[index] == no_index ? next_default++ : call.binding[index])]);
  }
  stack_.resize(base);
  activation.caller = std::exchange(control_flow_, &activation.control_flow);
  activation.guard = emitter_.guard;
  activation.context = context_;
  if (!iteration_limit_ || tree_.loops.empty()) return;
  const auto new_context = static_cast<Index>(contexts_.size() + 1);
  context_ = contexts_.try_emplace({context_, activation.node.index}, new_context).first->second;
}

void AbstractInterpreter::leave_helper(Activation& activation) {
  const Scope& helper = tree_.scopes[activation.call.helper];
  emitter_.guard = activation.guard;
  emitter_.begin_operation(activation.node.source_offset);
  stack_.push_back(merge_return_values(activation.control_flow, helper));
  for (const Index variable : helper.variables) assign_variable(variable, {});
  control_flow_ = activation.caller;
  context_ = activation.context;
}

Value AbstractInterpreter::merge_return_values(const ControlFlowState& control_flow, const Scope& scope) {
  const auto has_result = [](const Exit& exit) { return exit.result.is_given(); };
  if (std::ranges::none_of(control_flow.exits, has_result)) return Value::from_kind(Value::Kind::none);
  if (!control_flow.is_unreachable) {
    throw_error_at(tree_, scope.source_offset, Error::Kind::syntax,
                   {"some elements may reach the end of ", scope.name.empty() ? "the formula" : scope.name,
                    " with no result; add a last `return`"});
  }
  std::vector<Choice> choices;
  choices.reserve(control_flow.exits.size());
  for (const Exit& exit : control_flow.exits) choices.push_back({exit.condition, exit.result});
  const Value result = merge_choices(std::move(choices));
  if (result.is(Value::Kind::mismatch)) {
    emitter_.throw_error(Error::Kind::type, {"every `return` must give the same number of values"});
  }
  return result;
}

}  // namespace fw::frontend
