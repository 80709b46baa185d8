#pragma once

#include <cstdint>
#include <string_view>

#include "ir/function.hpp"

namespace fw::ir {

/// The levels through which a function is lowered, in order. docs/architecture.md lists their invariants.
enum class Level : std::uint8_t {
  graph,   ///< Operations on whole arrays.
  fused,   ///< Each computation is in a `fused` group.
  nest,    ///< Loop nests on buffers, with concrete sizes: `ir/nest.hpp`.
  kernel,  ///< One nest, whose sizes and addresses are frame parameters: `rewrites/loops/generalize.hpp`.
  vector,  ///< Explicit loops on scalars and vectors: `ir/vector.hpp`.
};

std::string_view get_level_name(Level level);

/// Runs `verify`, and checks that `function` has only the operations and the structure of `level`. A
/// violation throws `Error::Kind::internal`, which names `pass`.
void verify_level(const Function& function, Level level, std::string_view pass);

}  // namespace fw::ir
