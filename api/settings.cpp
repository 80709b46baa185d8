#include "fusewise/settings.hpp"

#include "driver/engine.hpp"
#include "runtime/pool.hpp"

namespace fw {

using driver::get_engine;

std::string_view version() { return FUSEWISE_VERSION; }

CacheLimits cache_limits() {
  return {get_engine().plans.get_limit(), get_engine().kernels.get_limit(), runtime::get_pool_limit()};
}

void set_cache_limits(const CacheLimits& limits) {
  if (limits.plans < 0 || limits.kernels < 0 || limits.pool_bytes < 0)
    throw Error(Error::Kind::value, "a cache's limit cannot be negative");
  get_engine().plans.set_limit(limits.plans);
  get_engine().templates.set_limit(limits.plans);
  get_engine().kernels.set_limit(limits.kernels);
  runtime::set_pool_limit(limits.pool_bytes);
}

void release_caches() {
  get_engine().plans.clear();
  get_engine().templates.clear();
  get_engine().kernels.clear();
  runtime::release_pool();
}

Statistics statistics() {
  return {get_engine().plans.get_size(), get_engine().kernels.get_size(), runtime::get_pooled_bytes(),
          get_engine().compilation_count};
}

}  // namespace fw
