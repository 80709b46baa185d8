#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "fusewise/kernel.hpp"

namespace fw {

/// The named axis of the arguments that an axis of a result corresponds to.
struct AxisOrigin {
  std::string name;  ///< Empty if there is none, as for any axis of extent 1.
  /// Result index `i` maps to index `start + step * i` of the named axis. `step` is 0 if an element depends
  /// on several indices, as in a stencil.
  std::int64_t start = 0;
  std::int64_t step = 1;

  friend bool operator==(const AxisOrigin&, const AxisOrigin&) = default;
};

/// Propagates the axis `names` of the arguments through the formula, for libraries of labelled arrays.
/// Returns the origin of each axis of each result, and throws if axes with different names are broadcast
/// together. A name may be empty. The arguments' elements are not read.
FUSEWISE_API std::vector<std::vector<AxisOrigin>> trace_axes(const Kernel& kernel,
                                                             std::span<const Argument> arguments,
                                                             std::span<const std::vector<std::string>> names);

}  // namespace fw
