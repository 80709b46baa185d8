#include "frontend/scalar_program.hpp"

#include <cstring>
#include <ranges>

namespace fw::frontend {
namespace {

using Outcome = ScalarProgram::Outcome;
using Step = ScalarProgram::Step;

/// Outcomes of the same class can share one graph, unless their step is pinned.
std::int64_t classify_outcome(const Number& number) {
  return 2 * std::to_underlying(number.kind) + static_cast<int>(exceeds_int64(number));
}
std::int64_t classify_outcome(ir::CheckReason reason) { return -1 - std::to_underlying(reason); }

}  // namespace

Outcome try_evaluate(NumberOperation operation, const Number& a, const Number& b) {
  try {
    return evaluate_operation(operation, a, b);
  } catch (const ir::CheckReason& reason) {
    return std::unexpected(reason);
  }
}

std::optional<Number> get_number(const Argument& argument) {
  if (!argument.is_number() || is_complex(argument.view().dtype) || is_temporal(argument.view().dtype))
    return std::nullopt;
  std::uint64_t bits = 0;
  std::memcpy(&bits, argument.data(), sizeof bits);
  return Number::from_bits(argument.view().dtype, bits);
}

std::optional<ScalarProgram::Variant> ScalarProgram::run(std::span<const Argument> arguments,
                                                         std::vector<std::uint64_t>& inputs) const {
  // Not initialised, as each step writes its value before a later one reads it.
  constexpr std::size_t stack_step_count = 64;
  alignas(Number) std::array<std::byte, stack_step_count * sizeof(Number)> stack_memory;
  std::vector<Number> heap_values(steps.size() > stack_step_count ? steps.size() : 0);
  Number* values = heap_values.empty() ? reinterpret_cast<Number*>(stack_memory.data()) : heap_values.data();
  inputs.clear();
  for (const auto& [index, step] : std::views::enumerate(steps)) {
    Number& value = values[index];
    if (step.kind == Step::Kind::constant) {
      value = *step.outcome;
      continue;
    }
    std::int64_t outcome_class = 0;
    try {
      value = step.kind == Step::Kind::argument
                  ? *get_number(arguments[step.left])
                  : evaluate_operation(step.operation, values[step.left], values[step.right]);
      outcome_class = classify_outcome(value);
    } catch (const ir::CheckReason& reason) {
      outcome_class = classify_outcome(reason);
    }
    if (outcome_class !=
        (step.outcome ? classify_outcome(*step.outcome) : classify_outcome(step.outcome.error())))
      return Variant{index, outcome_class};
    if (step.is_pinned &&
        (value.integer != step.outcome->integer || value.to_bits() != step.outcome->to_bits()))
      return Variant{index, outcome_class, static_cast<std::int64_t>(value.to_bits()),
                     static_cast<std::int64_t>(value.integer >> 64)};
    if (!step.is_input) continue;
    if (inputs.empty()) inputs.reserve(steps.size());
    inputs.push_back(value.to_bits());
  }
  return std::nullopt;
}

void ScalarProgram::remove_unused_steps() {
  std::vector<bool> is_used(steps.size());
  for (const auto& [index, step] : std::views::enumerate(steps) | std::views::reverse) {
    is_used[index] = is_used[index] || step.is_pinned || step.is_input || !step.outcome;
    if (is_used[index] && step.kind == Step::Kind::operation) is_used[step.left] = is_used[step.right] = true;
  }
  std::vector<std::uint32_t> new_indices(steps.size());
  std::vector<Step> used_steps;
  for (const auto& [index, step] : std::views::enumerate(steps)) {
    if (!is_used[index]) continue;
    new_indices[index] = static_cast<std::uint32_t>(used_steps.size());
    Step& moved = used_steps.emplace_back(step);
    if (step.kind != Step::Kind::operation) continue;
    moved.left = new_indices[step.left];
    moved.right = new_indices[step.right];
  }
  steps = std::move(used_steps);
}

}  // namespace fw::frontend
