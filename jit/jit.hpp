#pragma once

#include <memory>
#include <string>

#include "ir/function.hpp"
#include "ir/vector.hpp"
#include "target/features.hpp"

// Compiles vector-level IR to machine code. These functions are thread-safe.
namespace fw::jit {

struct Executable {
  abi::EntryPoint entry = nullptr;
  std::shared_ptr<void> memory;  ///< Owns the code, which is unmapped with the last reference.
};

/// Polls `abi::CancellationScope` while it compiles a large function.
Executable compile(const ir::Function& source, const target::TargetFeatures& features, bool verify);

std::string print_llvm_ir(const ir::Function& source, const target::TargetFeatures& features);
std::string print_assembly(const ir::Function& source, const target::TargetFeatures& features);

}  // namespace fw::jit
