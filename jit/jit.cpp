#include "jit/jit.hpp"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/OptBisect.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <future>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "abi/cancellation.hpp"
#include "jit/link.hpp"
#include "jit/llvm_lock.hpp"
#include "jit/target_lowering.hpp"
#include "jit/translate.hpp"

namespace fw::jit {
namespace {

void initialize_llvm() {
  // These options affect only our statically linked copy of LLVM. The IR is already optimised, so these
  // passes would only cost compile time, and the machine scheduler would undo the interleaving of independent
  // vectors.
  std::vector options{"fusewise",
                      "-disable-lsr",
                      "-disable-cgp",
                      "-disable-constant-hoisting",
                      "-disable-mergeicmps",
                      "-disable-partial-libcall-inlining",
                      "-disable-select-optimize",
                      "-disable-replace-with-vec-lib",
                      "-enable-misched=false"};
  initialize_backends(options);
  llvm::cl::ParseCommandLineOptions(static_cast<int>(options.size()), options.data(), "", &llvm::errs());
}

std::unique_ptr<llvm::TargetMachine> create_target_machine(const target::TargetFeatures& features) {
  static std::once_flag once;
  std::call_once(once, initialize_llvm);
  llvm::Triple triple(llvm::sys::getProcessTriple());
  triple.setArchName(features.llvm_architecture);
  std::string error;
  const llvm::Target* llvm_target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (llvm_target == nullptr) ir::throw_internal_error(error);
  return std::unique_ptr<llvm::TargetMachine>(
      llvm_target->createTargetMachine(triple, features.llvm_cpu, "", {}, llvm::Reloc::PIC_,
                                       llvm::CodeModel::Small, llvm::CodeGenOptLevel::Less));
}

std::size_t get_preset_index(const target::TargetFeatures& features) {
  const auto* preset =
      std::ranges::find(target::presets, features.llvm_cpu, &target::TargetFeatures::llvm_cpu);
  if (preset == target::presets.end())
    ir::throw_internal_error("target::presets lacks the CPU " + std::string(features.llvm_cpu));
  return preset - target::presets.begin();
}

/// Exclusive use of a target machine. One per preset is cached for the next compilation, as creating one is
/// slow.
class CachedTargetMachine {
 public:
  explicit CachedTargetMachine(const target::TargetFeatures& features)
      : cache_slot_(cached_target_machines[get_preset_index(features)]),
        machine_(cache_slot_.exchange(nullptr)) {
    if (!machine_) machine_ = create_target_machine(features);
  }
  CachedTargetMachine(const CachedTargetMachine&) = delete;
  CachedTargetMachine& operator=(const CachedTargetMachine&) = delete;
  ~CachedTargetMachine() { machine_.reset(cache_slot_.exchange(machine_.release())); }

  llvm::TargetMachine* operator->() const { return machine_.get(); }

 private:
  static inline std::array<std::atomic<llvm::TargetMachine*>, target::presets.size()>
      cached_target_machines{};

  std::atomic<llvm::TargetMachine*>& cache_slot_;
  std::unique_ptr<llvm::TargetMachine> machine_;
};

/// Skips LLVM's loop-invariant code motion in a kernel with many loops. It would hoist the constants of all
/// of them to the entry, and the time to spill those is cubic in the number of loops.
class PassFilter final : public llvm::OptPassGate {
 public:
  explicit PassFilter(const ir::Function& source)
      : loop_count_(std::ranges::count(source.ops, ir::Opcode::while_, &ir::Op::code)) {}

  [[nodiscard]] bool isEnabled() const override { return loop_count_ > max_hoisted_loop_count; }
  [[nodiscard]] bool shouldRunPass(llvm::StringRef name, llvm::StringRef /*unit*/) const override {
    return name != "early-machinelicm";
  }

 private:
  static constexpr std::int64_t max_hoisted_loop_count = 24;

  std::int64_t loop_count_;
};

class CompilationUnit {
 public:
  CompilationUnit(const ir::Function& source, const target::TargetFeatures& features, bool keep_value_names)
      : machine_(features), pass_filter_(source), module_("fusewise", context_) {
    context_.setOptPassGate(pass_filter_);
    context_.setDiscardValueNames(!keep_value_names);
    module_.setTargetTriple(machine_->getTargetTriple());
    module_.setDataLayout(machine_->createDataLayout());
    called_symbols_ = translate_to_llvm(source, features, module_);
  }

  [[nodiscard]] const std::vector<Symbol>& get_called_symbols() const { return called_symbols_; }

  [[nodiscard]] std::string print() const {
    std::string text;
    llvm::raw_string_ostream stream(text);
    module_.print(stream, nullptr);
    return text;
  }

  void verify() const {
    std::string errors;
    llvm::raw_string_ostream stream(errors);
    if (llvm::verifyModule(module_, &stream)) ir::throw_internal_error("the LLVM IR is invalid: " + errors);
  }

  std::string emit_file(llvm::CodeGenFileType type) {
    llvm::SmallString<0> bytes;
    llvm::raw_svector_ostream stream(bytes);
    {
      llvm::legacy::PassManager passes;
      if (machine_->addPassesToEmitFile(passes, stream, nullptr, type))
        ir::throw_internal_error("LLVM cannot emit code for the target");
      passes.run(module_);
    }
    static std::once_flag once;
    std::call_once(once, wait_for_llvm_at_exit);
    return std::string(bytes);
  }

 private:
  LlvmSharedLock llvm_lock_;
  CachedTargetMachine machine_;
  PassFilter pass_filter_;
  llvm::LLVMContext context_;
  llvm::Module module_;
  std::vector<Symbol> called_symbols_;
};

Executable compile_on_this_thread(const ir::Function& source, const target::TargetFeatures& features,
                                  bool verify) {
  CompilationUnit unit(source, features, false);
  if (verify) unit.verify();
  return link_object(unit.emit_file(llvm::CodeGenFileType::ObjectFile), unit.get_called_symbols());
}

/// LLVM cannot be interrupted, so another thread runs it, and finishes unobserved after a cancellation.
Executable compile_cancellably(const ir::Function& source, const target::TargetFeatures& features,
                               bool verify) {
  std::packaged_task<Executable()> task([=] { return compile_on_this_thread(source, features, verify); });
  std::future<Executable> result = task.get_future();
  try {
    std::thread(std::move(task)).detach();
  } catch (const std::system_error&) {
    return compile_on_this_thread(source, features, verify);
  }
  try {
    while (result.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready)
      abi::CancellationScope::poll();
  } catch (const abi::CancellationRequest&) {
    wait_for_llvm_at_exit();
    throw;
  }
  return result.get();
}

}  // namespace

Executable compile(const ir::Function& source, const target::TargetFeatures& features, bool verify) {
  constexpr std::size_t max_uninterrupted_operations = 2'000;  // about 100 ms
  return source.ops.size() > max_uninterrupted_operations && abi::CancellationScope::is_active()
             ? compile_cancellably(source, features, verify)
             : compile_on_this_thread(source, features, verify);
}

std::string print_llvm_ir(const ir::Function& source, const target::TargetFeatures& features) {
  return CompilationUnit(source, features, true).print();
}

std::string print_assembly(const ir::Function& source, const target::TargetFeatures& features) {
  return CompilationUnit(source, features, true).emit_file(llvm::CodeGenFileType::AssemblyFile);
}

}  // namespace fw::jit
