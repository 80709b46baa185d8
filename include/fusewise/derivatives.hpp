#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "fusewise/kernel.hpp"

// Automatic differentiation. `inputs` are indices into `input_names()`, and must be floats in each call. A
// derivative is a kernel like any other, so it can be differentiated again.
namespace fw {

/// The results of `kernel`, and then the gradient of its first result, a scalar, for each of `inputs`.
FUSEWISE_API Kernel value_and_grad(const Kernel& kernel, const std::vector<std::size_t>& inputs = {0});
/// Only the gradients.
FUSEWISE_API Kernel grad(const Kernel& kernel, const std::vector<std::size_t>& inputs = {0});
/// It also takes a tangent for each of `inputs`. It returns the results of `kernel`, and then their tangents.
FUSEWISE_API Kernel jvp(const Kernel& kernel, const std::vector<std::size_t>& inputs = {0});
/// It also takes a cotangent for each result. It returns the results of `kernel`, and then the cotangent of
/// each of `inputs`.
FUSEWISE_API Kernel vjp(const Kernel& kernel, const std::vector<std::size_t>& inputs = {0});

/// A call of one of the functions above, as data.
struct Derivative {
  enum class Kind : std::uint8_t { value_and_grad, jvp, vjp };

  Kernel primal;
  Kind kind = Kind::value_and_grad;
  std::vector<std::size_t> inputs;
};

FUSEWISE_API Kernel differentiate(const Derivative& derivative);
/// Returns what `kernel` is a derivative of, if it is one.
FUSEWISE_API std::optional<Derivative> get_derivative(const Kernel& kernel);

}  // namespace fw
