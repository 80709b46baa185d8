#include "jit/target_lowering.hpp"

#include <array>
#include <string>

#include "ir/function.hpp"
#include "jit/x86/lowering.hpp"

namespace fw::jit {
namespace {

struct Backend {
  std::string_view llvm_architecture;
  const TargetLowering& (*get_lowering)();
};

constexpr std::array backends{Backend{"x86_64", x86::get_lowering}};

}  // namespace

const TargetLowering& get_target_lowering(const target::TargetFeatures& features) {
  for (const Backend& backend : backends) {
    if (backend.llvm_architecture == features.llvm_architecture) return backend.get_lowering();
  }
  ir::throw_internal_error("no TargetLowering for the architecture " +
                           std::string(features.llvm_architecture));
}

void initialize_backends(std::vector<const char*>& llvm_options) {
  for (const Backend& backend : backends) backend.get_lowering().initialize_backend(llvm_options);
}

}  // namespace fw::jit
