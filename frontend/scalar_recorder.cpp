#include "frontend/scalar_recorder.hpp"

#include "frontend/emitter.hpp"

namespace fw::frontend {
namespace {

bool returns_float(NumberOperation operation, const Value& a, const Value& b) {
  if (std::holds_alternative<ir::Opcode>(operation) || operation == NumberOperation(Operator::divide))
    return true;
  const bool keeps_type =
      std::holds_alternative<Operator>(operation) || operation == NumberOperation(Builtin::round_to_digits);
  return keeps_type && (is_float(a.dtype) || is_float(b.dtype));
}

}  // namespace

std::uint32_t ScalarRecorder::add_step(const Step& step) {
  program_.steps.push_back(step);
  return static_cast<std::uint32_t>(program_.steps.size() - 1);
}

void ScalarRecorder::add_argument(ir::ValueId id, const std::optional<Number>& number) {
  if (number)
    steps_by_value_[id] = add_step({.kind = Step::Kind::argument, .left = input_count_, .outcome = *number});
  ++input_count_;
}

bool ScalarRecorder::is_host_value(const Value& value) const {
  return emitter_.get_constant_number(value) ||
         (value.is(Value::Kind::array) && steps_by_value_.contains(value.id));
}

std::uint32_t ScalarRecorder::find_step(const Value& value) {
  const std::optional<Number> number = emitter_.get_constant_number(value);
  if (!number) return steps_by_value_.at(value.id);
  const auto [entry, is_new] =
      constant_steps_.try_emplace({number->kind, number->integer, number->to_bits()});
  if (is_new) entry->second = add_step({.outcome = *number});
  return entry->second;
}

std::uint32_t ScalarRecorder::add_operation(NumberOperation operation, const Value& a, const Value& b) {
  const std::uint32_t left = find_step(a);
  const std::uint32_t right = find_step(b);
  const auto [entry, is_new] = operation_steps_.try_emplace({operation, left, right});
  if (is_new) {
    entry->second =
        add_step({Step::Kind::operation, operation, left, right,
                  try_evaluate(operation, *program_.steps[left].outcome, *program_.steps[right].outcome)});
  }
  return entry->second;
}

Value ScalarRecorder::emit_failure(ir::CheckReason reason, bool returns_float) {
  const Term placeholder = emitter_.to_term(returns_float ? Value::from_real(1) : Value::from_integer(1));
  return emitter_.check(placeholder, emitter_.to_term(Value::from_bool(true)), reason).to_value().as_weak();
}

Value ScalarRecorder::apply_operation(NumberOperation operation, const Value& a, const Value& b) {
  const std::optional<Number> first = emitter_.get_constant_number(a);
  const std::optional<Number> second = emitter_.get_constant_number(b);
  if (first && second) {
    const ScalarProgram::Outcome outcome = try_evaluate(operation, *first, *second);
    if (outcome) return Value::from_number(*outcome);
    if (emitter_.may_be_unreached()) return emit_failure(outcome.error(), returns_float(operation, a, b));
    const auto [kind, message] = describe_check(outcome.error());
    emitter_.throw_error(kind, {message});
  }
  const std::uint32_t index = add_operation(operation, a, b);
  Step& step = program_.steps[index];
  if (!step.outcome) return emit_failure(step.outcome.error(), returns_float(operation, a, b));
  if (exceeds_int64(*step.outcome)) {
    step.is_pinned = true;
    return Value::from_number(*step.outcome);
  }
  if (!std::exchange(step.is_input, true)) input_indices_[index] = input_count_++;
  const ir::ValueId id = emitter_.get_builder().input(input_indices_[index], {step.outcome->get_dtype()}, {});
  steps_by_value_[id] = index;
  return emitter_.make_array_value(id).as_weak();
}

void ScalarRecorder::record_operation(Operator op, const Value& a, const Value& b, const Value& result) {
  if (!is_host_value(result)) steps_by_value_[result.id] = add_operation(op, a, b);
}

std::optional<Number> ScalarRecorder::pin_value(const Value& value) {
  if (const std::optional<Number> number = emitter_.get_constant_number(value);
      number || !is_host_value(value))
    return number;
  Step& step = program_.steps[steps_by_value_.at(value.id)];
  step.is_pinned = true;
  return *step.outcome;
}

ScalarProgram ScalarRecorder::finish_program() {
  program_.remove_unused_steps();
  return std::move(program_);
}

}  // namespace fw::frontend
