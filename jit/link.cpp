#include "jit/link.hpp"

#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>

#include <cstring>

#include "jit/tool_registration.hpp"
#include "jit/translate.hpp"

namespace fw::jit {
namespace {

namespace orc = llvm::orc;

/// Each kernel has its own ORC session, so kernels share no lock, and all of its state is freed with its
/// code.
struct KernelSession {
  explicit KernelSession(std::unique_ptr<orc::ExecutorProcessControl> process)
      : session(std::move(process)), layer(session) {
    session.setErrorReporter(
        [this](llvm::Error error) { reported_errors += llvm::toString(std::move(error)) + "; "; });
  }
  KernelSession(const KernelSession&) = delete;
  KernelSession& operator=(const KernelSession&) = delete;
  ~KernelSession() { llvm::consumeError(session.endSession()); }

  void throw_if_error(llvm::Error error) const {
    if (!error) return;
    const std::string message = reported_errors + llvm::toString(std::move(error));
    if (message.contains(std::strerror(ENOMEM)))
      throw Error(Error::Kind::memory, "cannot allocate memory for machine code");
    ir::throw_internal_error("linking failed: " + message);
  }

  std::string reported_errors;
  orc::ExecutionSession session;
  orc::ObjectLinkingLayer layer;
};

}  // namespace

std::unique_ptr<orc::ExecutorProcessControl> create_process_control() {
  auto process =
      orc::SelfExecutorProcessControl::Create(nullptr, std::make_unique<orc::InPlaceTaskDispatcher>());
  if (!process) ir::throw_internal_error(llvm::toString(process.takeError()));
  return std::move(*process);
}

Executable link_object(std::string_view object_file, std::span<const Symbol> symbols) {
  const auto owner = std::make_shared<KernelSession>(create_process_control());
  add_tool_plugins(owner->layer, owner);
  orc::ExecutionSession& session = owner->session;
  orc::JITDylib& library = session.createBareJITDylib("kernel");

  orc::SymbolMap addresses;
  for (const Symbol& symbol : symbols) {
    addresses[session.intern(symbol.name)] = {orc::ExecutorAddr::fromPtr(symbol.address),
                                              llvm::JITSymbolFlags::Exported};
  }
  if (!addresses.empty()) owner->throw_if_error(library.define(orc::absoluteSymbols(std::move(addresses))));
  owner->throw_if_error(owner->layer.add(library, llvm::MemoryBuffer::getMemBufferCopy(object_file)));
  auto entry = session.lookup({&library}, entry_name);
  owner->throw_if_error(entry.takeError());
  return {entry->toPtr<abi::EntryPoint>(), owner};
}

}  // namespace fw::jit
