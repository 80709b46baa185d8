#include "driver/plan_template.hpp"

#include <algorithm>
#include <ranges>
#include <string>

#include "driver/plan_sample.hpp"

namespace fw::driver {
namespace {

void require_agreement(bool agrees, const std::string& subject) {
  if (!agrees) ir::throw_internal_error("a plan template and full planning disagree on " + subject);
}

PlanSample plan_for_verification(const std::shared_ptr<const Formula>& formula, const Operands& operands) {
  try {
    return {formula, operands};
  } catch (const Error& error) {
    require_agreement(is_transient(error), std::string("the error: ") + error.what());
    throw;
  }
}

}  // namespace

bool SymbolRange::contains(const Dims& values) const {
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (values[index] < low[index] || values[index] > high[index] ||
        (modulus != 1 && (values[index] - low[index]) % modulus != 0))
      return false;
  }
  return true;
}

Dims SymbolRange::get_coordinates(const Dims& values) const {
  Dims coordinates;
  for (std::size_t index = 0; index < values.size(); ++index) {
    const std::int64_t distance = values[index] - low[index];
    coordinates.push_back(modulus > 1 ? distance / modulus : distance);
  }
  return coordinates;
}

TemplateInstance::TemplateInstance(std::shared_ptr<const PlanTemplate> source)
    : source_(std::move(source)), resizable_(source_->largest) {
  const std::vector<PlanParameter> parameters = resizable_.list_parameters();
  for (const std::size_t index : source_->varying_parameters) parameters_.push_back(parameters[index]);
}

void TemplateInstance::resize_plan(const Dims& symbol_values) {
  InterpolationGrid::Basis basis;  // NOLINT(*-member-init)
  source_->grid.evaluate_basis(source_->range.get_coordinates(symbol_values), basis);
  const std::size_t term_count = source_->grid.count_points();
  const std::int64_t* coefficient = source_->coefficients.data();
  for (const PlanParameter& parameter : parameters_) {
    std::int64_t value = 0;
    for (std::size_t term = 0; term < term_count; ++term) value += *coefficient++ * basis[term];
    parameter.write_value(value);
  }
  resizable_.derive_fields(source_->largest.plan);
}

void TemplateInstance::verify_plan(const Operands& operands) {
  const Plan& plan = resizable_.plan;
  PlanSample expected = plan_for_verification(plan.formula, operands);
  require_agreement(expected.sums == resizable_.sums, "the order of a sum");
  for (const auto& [result, expected_result] : std::views::zip(plan.results, expected.plan.results)) {
    require_agreement(result.layout.dtype == expected_result.layout.dtype &&
                          result.layout.shape == expected_result.layout.shape &&
                          (result.layout.strides == expected_result.layout.strides ||
                           result.buffer != expected_result.buffer),
                      "the layout of a result");
  }
  if (!expected.is_supported) return;
  // Full planning may exploit a coincidence that the template does not assume, such as a divisor that is a
  // power of two. It then has other kernels, whose parameters do not correspond.
  Key structure;
  Key expected_structure;
  std::vector<std::int64_t> numbers;
  std::vector<std::int64_t> expected_numbers;
  describe_plan(resizable_, structure, numbers);
  describe_plan(expected, expected_structure, expected_numbers);
  if (structure != expected_structure) return;
  require_agreement(numbers == expected_numbers, "a parameter");
  for (const auto& [step, expected_step] : std::views::zip(plan.steps, expected.plan.steps))
    require_agreement(step.nest.block_length == expected_step.nest.block_length, "the blocks of a reduction");
}

}  // namespace fw::driver
