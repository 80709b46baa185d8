#pragma once

#include <optional>
#include <string_view>

#include "frontend/tree.hpp"

namespace fw::frontend {

/// Looks up a dtype name such as "float32", "double" or "float".
std::optional<DType> find_dtype_by_name(std::string_view name);
/// Looks up a dtype name, or a type code such as "f4".
std::optional<DType> find_dtype_by_string(std::string_view text);
/// Looks up a module constant such as `np.pi`, `math.inf`, `np.newaxis` or `np.float32`.
std::optional<Value> find_named_constant(Prefix prefix, std::string_view name);

}  // namespace fw::frontend
