#include "fusewise/derivatives.hpp"

#include <numeric>

#include "driver/derivatives.hpp"

namespace fw {

Kernel differentiate(const Derivative& derivative) {
  return Kernel(driver::make_derived_formula(derivative, {}));
}

std::optional<Derivative> get_derivative(const Kernel& kernel) { return kernel.formula().derivative; }

Kernel value_and_grad(const Kernel& kernel, const std::vector<std::size_t>& inputs) {
  return differentiate({kernel, Derivative::Kind::value_and_grad, inputs});
}

Kernel grad(const Kernel& kernel, const std::vector<std::size_t>& inputs) {
  std::vector<std::size_t> gradients(inputs.size());
  std::ranges::iota(gradients, kernel.result_count());
  return value_and_grad(kernel, inputs).select(gradients);
}

Kernel jvp(const Kernel& kernel, const std::vector<std::size_t>& inputs) {
  return differentiate({kernel, Derivative::Kind::jvp, inputs});
}

Kernel vjp(const Kernel& kernel, const std::vector<std::size_t>& inputs) {
  return differentiate({kernel, Derivative::Kind::vjp, inputs});
}

}  // namespace fw
