#include "driver/derivatives.hpp"

#include <algorithm>
#include <format>
#include <ranges>

#include "ir/rewriter.hpp"
#include "rewrites/autodiff/differentiate.hpp"

namespace fw::driver {
namespace {

namespace autodiff = rewrites::autodiff;

/// One derivative of a chain, and the formula that holds it.
struct DerivativeStep {
  const Derivative& derivative;
  const Formula& formula;
};

/// Returns the names of the tangents or cotangents.
std::vector<std::string> list_seed_names(const Derivative& derivative) {
  std::vector<std::string> names;
  if (derivative.kind == Derivative::Kind::jvp) {
    for (const std::size_t input : derivative.inputs)
      names.push_back(derivative.primal.input_names()[input] + "_tangent");
  } else if (derivative.kind == Derivative::Kind::vjp) {
    const std::size_t count = derivative.primal.result_count();
    while (names.size() < count)
      names.push_back(count == 1 ? "cotangent" : std::format("cotangent_{}", names.size()));
  }
  return names;
}

void check_derivative(const Derivative& derivative) {
  const std::vector<std::string>& names = derivative.primal.input_names();
  if (derivative.primal.formula().graph)
    throw Error(Error::Kind::unsupported, "a stage cannot be differentiated");
  if (derivative.inputs.empty())
    throw Error(Error::Kind::value, "a derivative needs at least one input to vary");
  for (const std::size_t input : derivative.inputs) {
    if (input >= names.size()) {
      throw Error(Error::Kind::index,
                  std::format("there is no input {} to differentiate by: the formula has {}",
                              static_cast<std::int64_t>(input), names.size()));
    }
    if (std::ranges::count(derivative.inputs, input) > 1)
      throw Error(Error::Kind::value,
                  std::format("the input '{}' is to be differentiated by twice", names[input]));
  }
}

/// Returns the derivatives that lead from the innermost primal to `formula`.
std::vector<DerivativeStep> list_derivative_steps(const Formula& formula) {
  if (!formula.derivative) return {};
  std::vector<DerivativeStep> chain = list_derivative_steps(formula.derivative->primal.formula());
  chain.push_back({*formula.derivative, formula});
  return chain;
}

void differentiate_graph(const Derivative& derivative, const Formula& formula,
                         std::span<const frontend::InputType> inputs, frontend::TypedFormula& typed) {
  const auto describe_input = [&](std::size_t index) {
    return autodiff::Input{static_cast<std::int64_t>(index), inputs[index].type, inputs[index].strides};
  };
  const auto variables =
      derivative.inputs | std::views::transform(describe_input) | std::ranges::to<std::vector>();
  if (typed.is_probe) return autodiff::require_constant_results(typed.graph, variables);
  const auto seeds = std::views::iota(derivative.primal.input_names().size(), formula.input_names.size()) |
                     std::views::transform(describe_input) | std::ranges::to<std::vector>();
  typed.graph = (derivative.kind == Derivative::Kind::jvp ? autodiff::build_jvp : autodiff::build_vjp)(
      typed.graph, variables, seeds);

  ir::Values& yields = typed.graph[ir::body_region].yields;
  std::vector<Labels>& labels = typed.labels.results;
  labels.resize(yields.size());
  const auto select = [&](const auto& values) {
    return formula.selection | std::views::transform([&](std::size_t index) { return values[index]; }) |
           std::ranges::to<std::vector>();
  };
  yields = select(yields);
  labels = select(labels);
  ir::remove_dead_code(typed.graph);
}

}  // namespace

std::shared_ptr<Formula> make_derived_formula(const Derivative& derivative,
                                              std::vector<std::size_t> results) {
  check_derivative(derivative);
  const Formula& primal = derivative.primal.formula();
  const std::size_t derivative_count =
      derivative.kind == Derivative::Kind::jvp ? primal.selection.size() : derivative.inputs.size();
  if (results.empty())
    results.append_range(std::views::iota(0UZ, primal.selection.size() + derivative_count));
  auto formula = std::make_shared<Formula>(primal, primal.labels);
  formula->derivative = derivative;
  formula->selection = std::move(results);
  formula->is_shape_independent = false;
  for (std::string& name : list_seed_names(derivative)) {
    while (std::ranges::contains(formula->input_names, name)) name += '_';
    formula->input_names.push_back(std::move(name));
    formula->inputs.push_back(frontend::Request::unused_input);
  }
  return formula;
}

frontend::TypedFormula type_derived_formula(const Formula& formula, std::vector<frontend::InputType> inputs) {
  const std::vector<DerivativeStep> chain = list_derivative_steps(formula);
  const Formula& root = chain.front().derivative.primal.formula();
  for (const DerivativeStep& step : chain) {
    for (const std::size_t index : step.derivative.inputs) {
      if (!is_float(inputs[index].type.dtype)) {
        throw Error(Error::Kind::type,
                    std::format("the input '{}' is {}, and a derivative needs real floats",
                                formula.input_names[index], name_of(inputs[index].type.dtype)));
      }
      inputs[index].number.reset();  // arithmetic on the host would be missing from the graph
    }
  }
  frontend::TypedFormula typed = frontend::type_formula(
      *formula.tree, {formula.inputs, inputs, root.selection, {}, formula.options.max_turns, true});
  try {
    for (const auto& [derivative, derived] : chain) differentiate_graph(derivative, derived, inputs, typed);
  } catch (const autodiff::Refusal& refusal) {
    throw frontend::make_error_at(*formula.tree, refusal.source_offset, refusal.kind, refusal.message);
  }
  return typed;
}

}  // namespace fw::driver
