#pragma once

#include <cstdint>
#include <string_view>

#include "fusewise/error.hpp"

namespace fw {

FUSEWISE_API std::string_view version();

/// The maximum thread count of one call, including the calling thread. The default, which 0 restores, is
/// FUSEWISE_THREADS, or else the number of CPUs in the main thread's affinity mask, capped by the cgroup CPU
/// quota rounded up. `get_threads` reads the mask and the quota again.
FUSEWISE_API void set_threads(int count);
FUSEWISE_API int get_threads();

/// The capacities of the caches and of the memory pool.
struct CacheLimits {
  std::int64_t plans = 1024;                          ///< One for each formula and set of argument layouts.
  std::int64_t kernels = 1024;                        ///< Loop nests, as machine code.
  std::int64_t pool_bytes = std::int64_t{512} << 20;  ///< Freed results and temporaries, kept for reuse.
};

FUSEWISE_API CacheLimits cache_limits();
FUSEWISE_API void set_cache_limits(const CacheLimits& limits);
/// Empties the caches and the pool. Running calls retain the entries that they use.
FUSEWISE_API void release_caches();

struct Statistics {
  std::int64_t plans = 0;  ///< The current cache size, as are `kernels` and `pool_bytes`.
  std::int64_t kernels = 0;
  std::int64_t pool_bytes = 0;
  std::int64_t compilations = 0;  ///< Loop nests compiled to machine code since process start.
};

FUSEWISE_API Statistics statistics();

}  // namespace fw
