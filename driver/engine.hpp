#pragma once

#include <atomic>

#include "driver/cache.hpp"
#include "driver/kernel_cache.hpp"
#include "driver/plan.hpp"
#include "driver/template_cache.hpp"
#include "fusewise/settings.hpp"

namespace fw::driver {

/// The compiler's state that outlives a call.
struct Engine {
  Cache<Plan> plans{CacheLimits{}.plans};
  TemplateCache templates{CacheLimits{}.plans};
  Cache<KernelCacheEntry> kernels{CacheLimits{}.kernels};
  std::atomic<std::int64_t> compilation_count{0};
  std::atomic<std::int64_t> formula_count{0};
};

/// The instance behind the public interface. It is never destroyed, since threads may outlive `main`.
Engine& get_engine();

}  // namespace fw::driver
