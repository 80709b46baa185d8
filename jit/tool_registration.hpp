#pragma once

#include <memory>

namespace llvm::orc {
class ObjectLinkingLayer;
}

namespace fw::jit {

/// Adds the ORC plugins that register the code of `layer` with perf, if FUSEWISE_PERF is 1, and with GDB, if
/// FUSEWISE_GDB is 1. The variables are read once. The caller holds an `LlvmSharedLock`.
///
/// `layer_owner` owns `layer`. ORC cannot unregister code from GDB, so in that case it is never released.
void add_tool_plugins(llvm::orc::ObjectLinkingLayer& layer, const std::shared_ptr<void>& layer_owner);

}  // namespace fw::jit
