#pragma once

#include <memory>
#include <vector>

#include "ir/function.hpp"
#include "jit/runtime_symbols.hpp"
#include "target/features.hpp"

namespace llvm {
class Module;
}

namespace fw::jit {

inline constexpr const char* entry_name = "fusewise_kernel";

/// Adds the vector-level `source` to `module` as the function `entry_name`. Returns the functions that it
/// calls.
std::vector<Symbol> translate_to_llvm(const ir::Function& source, const target::TargetFeatures& target,
                                      llvm::Module& module);

}  // namespace fw::jit
