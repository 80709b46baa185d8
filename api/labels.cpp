#include "fusewise/labels.hpp"

#include "driver/binding.hpp"

namespace fw {

Kernel with_labels(const Kernel& kernel, std::vector<Labels> inputs) {
  const driver::Formula& formula = kernel.formula();
  if (formula.graph || inputs.size() != formula.inputs.size())
    throw Error(Error::Kind::value, "with_labels needs a whole formula, and labels for each of its inputs");
  return Kernel(std::make_shared<driver::Formula>(formula, std::move(inputs)));
}

LabelTrace trace_labels(const Kernel& kernel, std::span<const Argument> arguments) {
  return driver::bind_call(kernel.formula().shared_from_this(), arguments, {}).plan->labels;
}

}  // namespace fw
