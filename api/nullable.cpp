#include "fusewise/nullable.hpp"

#include <algorithm>
#include <functional>

#include "driver/formula.hpp"

namespace fw {

Kernel with_null_masks(const Kernel& kernel, std::span<const std::size_t> nullable_inputs,
                       NullMaskRole role) {
  const driver::Formula& plain = kernel.formula();
  const bool has_masks = !plain.labels.empty() && plain.labels.back().null_mask_role != NullMaskRole::none;
  if (plain.graph || has_masks || role == NullMaskRole::none || nullable_inputs.empty() ||
      nullable_inputs.back() >= plain.inputs.size() ||
      std::ranges::adjacent_find(nullable_inputs, std::greater_equal()) != nullable_inputs.end()) {
    throw Error(
        Error::Kind::value,
        "with_null_masks needs a whole formula without null masks, and ascending indices of its inputs");
  }
  const auto formula = std::make_shared<driver::Formula>(plain, plain.labels);
  formula->labels.resize(plain.inputs.size());
  for (const std::size_t input : nullable_inputs) {
    formula->inputs.push_back(plain.inputs[input]);
    formula->input_names.push_back("null mask of " + plain.input_names[input]);
    formula->labels.push_back({.null_mask_role = role});
  }
  formula->selection.append_range(plain.selection);
  return Kernel(formula);
}

}  // namespace fw
