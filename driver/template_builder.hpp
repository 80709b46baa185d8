#pragma once

#include <memory>

#include "driver/plan_template.hpp"

namespace fw::driver {

struct TemplateSearch {
  std::shared_ptr<PlanTemplate> plan_template;  ///< Null if there is none.
  std::int64_t sample_count = 0;                ///< The runs of full planning that the search took.
};

/// Searches for a template around the call `operands`, which has `pattern`. Its range covers the symbols that
/// differ from `previous_values`, by up to a factor of 2 in each direction, or 4 for a single symbol.
TemplateSearch build_template(const std::shared_ptr<const Formula>& formula, const Operands& operands,
                              const ShapePattern& pattern, const Dims& previous_values);

}  // namespace fw::driver
