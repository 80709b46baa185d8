#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "abi/kernel.hpp"
#include "driver/cache.hpp"
#include "driver/formula.hpp"

namespace fw::driver {

/// A function at the kernel level of the IR, and each variant of its machine code that a call has needed.
class KernelCacheEntry : public Cached, public std::enable_shared_from_this<KernelCacheEntry> {
 public:
  /// The entry for `function` under the target and the options of `formula`.
  static std::shared_ptr<KernelCacheEntry> find_or_insert(ir::Function function, const Formula& formula);

  explicit KernelCacheEntry(ir::Function function) : function_(std::move(function)) {}

  [[nodiscard]] const ir::Function& get_function() const { return function_; }
  [[nodiscard]] const abi::KernelVariants& get_variants() const { return published_; }

  /// Counts a launch without machine code. Returns false once the kernel is hot: `formula` launches it again
  /// in another call or iteration, or several formulas or steps have shared it.
  bool count_cold_launch(const Formula& formula, std::size_t step_index);

  /// Compiles the variant, unless that is done. If another thread is compiling it, this waits.
  const abi::KernelCode& load_variant(bool streaming, const Formula& formula);

 private:
  // Any other state is the fork generation in which a thread began to compile; a child has no such thread.
  static constexpr int absent = -1;
  static constexpr int ready = -2;
  static constexpr int max_cold_launch_count = 8;

  struct Variant {
    std::atomic<int> state{absent};
    abi::KernelCode code;
    std::shared_ptr<void> memory;
  };

  ir::Function function_;
  std::array<Variant, 2> variants_;
  abi::KernelVariants published_;
  // Threads may interleave their updates, which changes only when the kernel is compiled.
  std::atomic<int> cold_launch_count_{0};
  std::atomic<std::int64_t> last_formula_id_{0};
  std::atomic<std::size_t> last_step_index_{0};
};

}  // namespace fw::driver
