#pragma once

#include <string_view>

#include "ir/function.hpp"

namespace fw::ir {

/// Checks the types, shapes and dominance of `function`, at any level. A violation throws
/// `Error::Kind::internal`, which names `pass` as the producer of `function`.
void verify(const Function& function, std::string_view pass);

}  // namespace fw::ir
