#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "jit/jit.hpp"
#include "jit/runtime_symbols.hpp"

namespace llvm::orc {
class ExecutorProcessControl;
}

namespace fw::jit {

/// Loads `object_file` with ORC, into memory that is never both writable and executable. `symbols` are the
/// functions that it calls.
Executable link_object(std::string_view object_file, std::span<const Symbol> symbols);

/// Creates ORC's handle on this process. It runs every task on the calling thread.
std::unique_ptr<llvm::orc::ExecutorProcessControl> create_process_control();

}  // namespace fw::jit
