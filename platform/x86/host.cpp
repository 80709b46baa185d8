#include "platform/host.hpp"

#include <cpuid.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "platform/topology.hpp"

namespace fw::platform {
namespace {

std::int64_t read_cache_bytes(int sysconf_name, std::int64_t default_bytes) {
  const std::int64_t bytes = sysconf(sysconf_name);
  return bytes > 0 ? bytes : default_bytes;
}

bool is_virtual_machine() {
  constexpr unsigned hypervisor_bit = 1U << 31;
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & hypervisor_bit) != 0;
}

/// The L3 caches of all CPUs that the process may use, since its threads divide each array among them.
std::int64_t estimate_l3_bytes(std::int64_t default_bytes) {
  const std::vector<int> cpus = list_process_cpus();
  std::int64_t bytes = read_l3_bytes(cpus);
  if (bytes == 0) bytes = read_cache_bytes(_SC_LEVEL3_CACHE_SIZE, default_bytes);
  // A guest sees the whole cache of each socket, which it shares with other guests.
  constexpr std::int64_t bytes_per_virtual_cpu = 2 << 20;
  const std::int64_t guest_bytes = std::max(default_bytes, bytes_per_virtual_cpu * std::ssize(cpus));
  return bytes > guest_bytes && is_virtual_machine() ? guest_bytes : bytes;
}

target::TargetFeatures read_host_caches() {
  target::TargetFeatures features;
  features.l1_bytes = read_cache_bytes(_SC_LEVEL1_DCACHE_SIZE, features.l1_bytes);
  features.l2_bytes = read_cache_bytes(_SC_LEVEL2_CACHE_SIZE, features.l2_bytes);
  features.l3_bytes = estimate_l3_bytes(features.l3_bytes);
  // Tests set this, so that small arrays reach the code for large ones.
  if (std::getenv("FUSEWISE_NO_L3") != nullptr) features.l3_bytes = 0;
  return features;
}

// Read once, since `sysconf` executes CPUID, which traps in a virtual machine.
const target::TargetFeatures host_caches = read_host_caches();

}  // namespace

target::TargetFeatures get_host_features(CpuLevel level) {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("x86-64-v3")) {
    throw Error(Error::Kind::unsupported,
                "fusewise needs a CPU with AVX2 and FMA (x86-64-v3), and this one lacks them");
  }
  const bool has_avx512 = __builtin_cpu_supports("x86-64-v4") != 0;
  if (level == CpuLevel::avx512 && !has_avx512) {
    throw Error(Error::Kind::unsupported, "the option 'cpu' asks for AVX-512, which this CPU lacks");
  }
  target::TargetFeatures features = has_avx512 && level != CpuLevel::avx2 ? target::avx512 : target::avx2;
  // Skylake and Cascade Lake, which are the CPUs with AVX-512 that lack VBMI2.
  features.full_width_lowers_frequency =
      features.vector_bytes == target::avx512.vector_bytes && !__builtin_cpu_supports("avx512vbmi2");
  features.l1_bytes = host_caches.l1_bytes;
  features.l2_bytes = host_caches.l2_bytes;
  features.l3_bytes = host_caches.l3_bytes;
  return features;
}

}  // namespace fw::platform
