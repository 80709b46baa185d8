#include "driver/kernel_cache.hpp"

#include <chrono>
#include <functional>
#include <memory>
#include <thread>

#include "abi/cancellation.hpp"
#include "driver/engine.hpp"
#include "jit/jit.hpp"
#include "rewrites/loops/generalize.hpp"

namespace fw::driver {
namespace {

void wait_for_change(const std::atomic<int>& state, int old_state) {
  if (!abi::CancellationScope::is_active()) return state.wait(old_state);
  while (state == old_state) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    abi::CancellationScope::poll();
  }
}

}  // namespace

std::shared_ptr<KernelCacheEntry> KernelCacheEntry::find_or_insert(ir::Function function,
                                                                   const Formula& formula) {
  Key key = rewrites::compute_fingerprint(function);
  key.push_back(static_cast<std::int64_t>(std::hash<std::string_view>()(formula.features.llvm_cpu)));
  const rewrites::PipelineOptions options{.disabled = formula.options.disable};
  for (const rewrites::PassInfo& pass : rewrites::get_pass_table()) {
    if (pass.input_level == ir::Level::kernel) key.push_back(options.is_enabled(pass.name) ? 1 : 0);
  }
  Cache<KernelCacheEntry>& cache = get_engine().kernels;
  if (std::shared_ptr<KernelCacheEntry> cached = cache.find(key)) return cached;
  const auto entry = std::make_shared<KernelCacheEntry>(std::move(function));
  entry->key = std::move(key);
  return cache.insert(entry);
}

bool KernelCacheEntry::count_cold_launch(const Formula& formula, std::size_t step_index) {
  const bool is_same_formula = last_formula_id_.exchange(formula.id) == formula.id;
  const bool is_later_step = last_step_index_.exchange(step_index) < step_index;
  return (!is_same_formula || is_later_step) && ++cold_launch_count_ <= max_cold_launch_count;
}

const abi::KernelCode& KernelCacheEntry::load_variant(bool streaming, const Formula& formula) {
  Variant& variant = variants_[streaming ? 1 : 0];
  for (int state = variant.state;; state = variant.state) {
    // The state alone would not do: a fork may copy it between the publication and the state's update.
    if (const abi::KernelCode* code = published_.find_code(streaming)) return *code;
    if (state == platform::get_fork_generation()) {
      wait_for_change(variant.state, state);
    } else if (variant.state.compare_exchange_strong(state, platform::get_fork_generation())) {
      break;
    }
  }
  const auto set_state = [&](int state) {
    variant.state = state;
    variant.state.notify_all();
  };
  try {
    const rewrites::PipelineOptions options = formula.get_pipeline_options();
    ir::Function loops = function_;
    variant.code.metadata =
        rewrites::lower_to_vectors(loops, {.target = formula.features}, options, streaming);
    jit::Executable executable = jit::compile(loops, formula.features, options.verify);
    variant.code.entry = executable.entry;
    // Not assigned: after a fork, the old value may be one that another thread had half written.
    std::construct_at(&variant.memory, std::move(executable.memory));
  } catch (...) {
    set_state(absent);
    throw;
  }
  ++get_engine().compilation_count;
  published_.publish_code(streaming, variant.code);
  set_state(ready);
  return variant.code;
}

}  // namespace fw::driver
