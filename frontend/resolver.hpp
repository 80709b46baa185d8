#pragma once

#include "frontend/tree.hpp"

namespace fw::frontend {

/// Binds each name to its variable and each call to its function, and lists the inputs.
void resolve_names(Tree& tree);

}  // namespace fw::frontend
