#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fw::platform {

/// The CPUs in the main thread's affinity mask, ascending. oneTBB gives its workers the same mask.
std::vector<int> list_process_cpus();

/// The total size of the distinct L3 caches of `cpus`, or 0 if Linux reports none. `root_directory` is
/// prepended to every path.
std::int64_t read_l3_bytes(std::vector<int> cpus, const std::string& root_directory = "");

/// The NUMA node of the CPU that runs this thread.
int get_current_numa_node();

}  // namespace fw::platform
