#include "runtime/search.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "runtime/parallel_for.hpp"

namespace fw::runtime {

std::int64_t search_tiles(const TaskPartition& partition, double cycles, ThreadLimit limit,
                          const TileSearcher& search_tile, const std::function<void()>& on_idle) {
  const std::int64_t tile_count = partition.block_count;
  std::atomic<std::int64_t> last_needed_index = tile_count - 1;
  const auto search_range = [&](std::int64_t begin, std::int64_t end, std::int64_t thread_index) {
    for (std::int64_t index = begin; index < end && index <= last_needed_index; ++index) {
      if (!search_tile(index, thread_index)) continue;
      std::int64_t current = last_needed_index;
      while (index < current && !last_needed_index.compare_exchange_weak(current, index)) {
      }
    }
  };
  // The serial tiles take about half as long as starting the workers.
  const double serial_fraction = abi::LaunchCosts::min_parallel_cycles / 2 / std::max(cycles, 1.0);
  const std::int64_t serial_count = std::clamp<std::int64_t>(
      static_cast<std::int64_t>(serial_fraction * static_cast<double>(tile_count)), 1, tile_count);
  search_range(0, serial_count, 0);
  if (last_needed_index < serial_count) return last_needed_index;

  const auto get_first_tile = [&](std::int64_t task_index) {
    return serial_count + (tile_count - serial_count) * task_index / partition.task_count;
  };
  const auto run_task = [&](std::int64_t task_index, std::int64_t thread_index) {
    search_range(get_first_tile(task_index), get_first_tile(task_index + 1), thread_index);
  };
  parallel_for(partition.task_count, limit, std::ref(run_task), on_idle);
  return last_needed_index;
}

void repeat_element(char* data, std::int64_t element_bytes, std::int64_t index, std::int64_t count) {
  char* const source = data + index * element_bytes;
  const std::int64_t total_bytes = (count - index) * element_bytes;
  for (std::int64_t filled_bytes = element_bytes; filled_bytes < total_bytes; filled_bytes *= 2)
    std::memcpy(source + filled_bytes, source, std::min(filled_bytes, total_bytes - filled_bytes));
}

}  // namespace fw::runtime
