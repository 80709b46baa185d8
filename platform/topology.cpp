#include "platform/topology.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "platform/system_files.hpp"

namespace fw::platform {
namespace {

/// The sysfs directory of the L3 cache of `cpu`, or an empty string.
std::string find_l3_directory(int cpu, const std::string& root_directory) {
  for (int index = 3; index >= 0; --index) {
    std::string directory = root_directory + "/sys/devices/system/cpu/cpu" + std::to_string(cpu) +
                            "/cache/index" + std::to_string(index);
    if (parse_integer(read_text(directory + "/level")) == 3) return directory;
  }
  return {};
}

}  // namespace

std::vector<int> list_process_cpus() {
  std::array<cpu_set_t, 8> mask{};  // 8,192 CPUs, the most that Linux supports on x86-64
  if (sched_getaffinity(getpid(), sizeof mask, mask.data()) != 0)
    return std::views::iota(0, static_cast<int>(std::max(1L, sysconf(_SC_NPROCESSORS_ONLN)))) |
           std::ranges::to<std::vector>();
  std::vector<int> cpus;
  for (int cpu = 0, count = CPU_COUNT_S(sizeof mask, mask.data()); std::ssize(cpus) < count; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

std::int64_t read_l3_bytes(std::vector<int> cpus, const std::string& root_directory) {
  std::int64_t bytes = 0;
  while (!cpus.empty()) {
    const std::string directory = find_l3_directory(cpus.back(), root_directory);
    if (directory.empty()) break;
    cpus.pop_back();
    bytes += parse_integer(read_text(directory + "/size")) << 10;                // in the form "32768K"
    const std::string sharing_cpus = read_text(directory + "/shared_cpu_list");  // "0-7,64-71" or "3"
    for (const std::string_view range : split_text(sharing_cpus, ',')) {
      const std::int64_t first = parse_integer(range);
      const std::int64_t last = parse_integer(range.substr(range.find('-') + 1));
      std::erase_if(cpus, [&](int cpu) { return cpu >= first && cpu <= last; });
    }
  }
  return bytes;
}

int get_current_numa_node() {
  unsigned node = 0;
  getcpu(nullptr, &node);
  return static_cast<int>(node);
}

}  // namespace fw::platform
