#include "jit/tool_registration.hpp"

#include <llvm/ExecutionEngine/Orc/Debugging/ELFDebugObjectPlugin.h>
#include <llvm/ExecutionEngine/Orc/Debugging/PerfSupportPlugin.h>
#include <llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderPerf.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string_view>
#include <vector>

#include "ir/function.hpp"
#include "jit/link.hpp"

namespace fw::jit {
namespace {

namespace orc = llvm::orc;

bool is_variable_enabled(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && std::string_view(value) == "1";
}

orc::shared::CWrapperFunctionBuffer ignore_wrapper_call(const char* /*arguments*/, std::size_t /*size*/) {
  return orc::shared::WrapperFunctionBuffer().release();
}

/// The registrations of the process. `fork` never copies a locked `mutex_`, because it waits for every
/// `LlvmSharedLock`.
class ToolRegistry {
 public:
  /// Never destroyed: kernels may be released during static destruction.
  static ToolRegistry& get_instance() {
    static auto* const instance = new ToolRegistry;
    return *instance;
  }

  /// Returns null if the jitdump file cannot be created. All kernels of a process share one plugin, because
  /// it numbers the load records, and `perf inject` names a file after each number.
  std::shared_ptr<orc::PerfSupportPlugin> get_perf_plugin() {
    const std::scoped_lock lock(mutex_);
    // perf matches a jitdump file to a process by its id, so a forked child needs a file of its own.
    if (jitdump_process_id_ != getpid()) {
      perf_plugin_ = open_jitdump();
      jitdump_process_id_ = getpid();
    }
    return perf_plugin_;
  }

  void retain(const std::shared_ptr<void>& object) {
    const std::scoped_lock lock(mutex_);
    retained_objects_.push_back(object);
  }

 private:
  std::shared_ptr<orc::PerfSupportPlugin> open_jitdump() {
    if (!perf_session_) perf_session_ = std::make_unique<orc::ExecutionSession>(create_process_control());
    llvm::Error open_error = llvm::Error::success();
    llvm::cantFail(perf_session_->callSPSWrapper<orc::shared::SPSError()>(
        orc::ExecutorAddr::fromPtr(&llvm_orc_registerJITLoaderPerfStart), open_error));
    if (open_error) {
      const std::string reason = llvm::toString(std::move(open_error));
      std::fprintf(stderr, "fusewise: FUSEWISE_PERF=1 is ignored: %s\n",
                   llvm::StringRef(reason).rtrim().str().c_str());
      return nullptr;
    }
    // The plugin would open the file itself and discard the error. It would also close the file when it is
    // destroyed, which in a forked child would close the child's file. Each record is flushed when written.
    const auto no_op = orc::ExecutorAddr::fromPtr(&ignore_wrapper_call);
    return std::make_shared<orc::PerfSupportPlugin>(
        perf_session_->getExecutorProcessControl(), no_op, no_op,
        orc::ExecutorAddr::fromPtr(&llvm_orc_registerJITLoaderPerfImpl), /*EmitDebugInfo=*/false,
        /*EmitUnwindInfo=*/false);
  }

  std::mutex mutex_;
  pid_t jitdump_process_id_ = 0;
  std::unique_ptr<orc::ExecutionSession> perf_session_;  // The plugin outlives each kernel's session.
  std::shared_ptr<orc::PerfSupportPlugin> perf_plugin_;
  std::vector<std::shared_ptr<void>> retained_objects_;
};

void add_gdb_plugin(orc::ObjectLinkingLayer& layer) {
  // The plugin finds its registration function among the bootstrap symbols of the process control, which hold
  // addresses, so LLVM's hidden visibility does not matter.
  llvm::Error error = llvm::Error::success();
  auto plugin = std::make_shared<orc::ELFDebugObjectPlugin>(
      layer.getExecutionSession(), /*RequireDebugSections=*/false, /*AutoRegisterCode=*/true, error);
  if (error) ir::throw_internal_error("cannot register code with GDB: " + llvm::toString(std::move(error)));
  layer.addPlugin(std::move(plugin));
}

}  // namespace

void add_tool_plugins(orc::ObjectLinkingLayer& layer, const std::shared_ptr<void>& layer_owner) {
  static const bool registers_with_perf = is_variable_enabled("FUSEWISE_PERF");
  static const bool registers_with_gdb = is_variable_enabled("FUSEWISE_GDB");
  if (registers_with_perf) {
    if (auto plugin = ToolRegistry::get_instance().get_perf_plugin()) layer.addPlugin(std::move(plugin));
  }
  if (registers_with_gdb) {
    add_gdb_plugin(layer);
    ToolRegistry::get_instance().retain(layer_owner);
  }
}

}  // namespace fw::jit
