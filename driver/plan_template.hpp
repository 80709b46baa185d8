#pragma once

#include <memory>
#include <vector>

#include "driver/interpolation.hpp"
#include "driver/resizable_plan.hpp"
#include "driver/shape_pattern.hpp"

namespace fw::driver {

/// The values of a pattern's symbols from `low` to `high`, in steps of `modulus`.
struct SymbolRange {
  [[nodiscard]] bool contains(const Dims& values) const;
  /// The number of steps from `low` to `values`, for each symbol.
  [[nodiscard]] Dims get_coordinates(const Dims& values) const;

  Dims low;
  Dims high;
  std::int64_t modulus = 1;
};

/// The plans for a range of shapes: one plan, whose parameters are polynomials in the symbols of a
/// `ShapePattern`. `template_builder.cpp` explains why they are valid.
struct PlanTemplate {
  Key pattern_key;
  SymbolRange range;
  ResizablePlan largest;                        ///< The plan for `range.high`.
  InterpolationGrid grid;                       ///< In the coordinates of `range`.
  std::vector<std::size_t> varying_parameters;  ///< Indices into `largest.list_parameters()`.
  std::vector<std::int64_t> coefficients;       ///< For each of those, one for each point of `grid`.
  std::int64_t id = 0;                          ///< Unique within the process.
  bool verifies_instances = false;
};

/// A copy of a template's plan that is resized in place, without allocating.
class TemplateInstance {
 public:
  explicit TemplateInstance(std::shared_ptr<const PlanTemplate> source);
  TemplateInstance(const TemplateInstance&) = delete;
  TemplateInstance& operator=(const TemplateInstance&) = delete;

  /// The template's range must contain `symbol_values`.
  void resize_plan(const Dims& symbol_values);
  /// Throws an internal error if full planning for `operands` contradicts the plan.
  void verify_plan(const Operands& operands);

  [[nodiscard]] const PlanTemplate& get_template() const { return *source_; }
  [[nodiscard]] const Plan& get_plan() const { return resizable_.plan; }

 private:
  std::shared_ptr<const PlanTemplate> source_;
  ResizablePlan resizable_;
  std::vector<PlanParameter> parameters_;  // those that vary
};

}  // namespace fw::driver
