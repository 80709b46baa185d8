#pragma once

#include <vector>

#include "ir/operations.hpp"
#include "target/features.hpp"

namespace llvm {
class Function;
class Value;
}  // namespace llvm

namespace fw::jit {

class VectorBuilder;

/// The part of code generation that is written once per architecture, in a directory such as `jit/x86/`.
///
/// An operation belongs here only if it needs target intrinsics, or an instruction sequence that suits one
/// architecture alone. Where portable LLVM IR serves several (masks, partial, strided and interleaved
/// accesses, gathers, 64-bit conversions), generic code chooses it by a capability of `TargetFeatures`.
/// Implementations have no state, and are called from any thread.
class TargetLowering {
 public:
  /// Registers the LLVM back end, and appends its command-line options to `llvm_options`.
  virtual void initialize_backend(std::vector<const char*>& llvm_options) const = 0;

  virtual void add_function_attributes(llvm::Function& function,
                                       const target::TargetFeatures& features) const = 0;

  /// Lane l of the result is lane `indices[l]` of `source`, modulo the lane count. Both operands have the
  /// same type: one full register of 32- or 64-bit integers.
  virtual llvm::Value* emit_permute(VectorBuilder& builder, llvm::Value* source,
                                    llvm::Value* indices) const = 0;

  /// Emits `min`, `max`, `fmin` or `fmax` of float scalars or vectors, as `ir/operations.def` defines them.
  virtual llvm::Value* emit_float_min_max(VectorBuilder& builder, ir::Opcode code, llvm::Value* x,
                                          llvm::Value* y) const = 0;

  /// Converts the float scalar or vector `x` to the integer type `to`. It saturates, and NaN becomes 0.
  virtual llvm::Value* emit_saturating_cast(VectorBuilder& builder, llvm::Value* x, DType to) const = 0;

  /// Emits the upper 32 bits of each product of two uint32 vectors.
  virtual llvm::Value* emit_mul_high_uint32(VectorBuilder& builder, llvm::Value* x, llvm::Value* y) const = 0;

 protected:
  // Trivial, so that an implementation can be a constant that is valid during static destruction.
  ~TargetLowering() = default;
};

const TargetLowering& get_target_lowering(const target::TargetFeatures& features);

/// Calls `initialize_backend` of every architecture.
void initialize_backends(std::vector<const char*>& llvm_options);

}  // namespace fw::jit
