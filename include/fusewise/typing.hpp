#pragma once

#include <span>
#include <vector>

#include "fusewise/kernel.hpp"

namespace fw {

struct ArrayType {
  DType dtype = DType::float64;
  Dims shape;
};

struct CallTypes {
  std::vector<ArrayType> results;
  /// Whether the elements of the arguments can cause an error, as an index that is out of range does.
  bool can_fail = false;
};

/// Infers the types of a call without planning it. The elements of `arguments` are not read, so it throws if
/// a shape depends on them.
FUSEWISE_API CallTypes infer_types(const Kernel& kernel, std::span<const Argument> arguments);

}  // namespace fw
