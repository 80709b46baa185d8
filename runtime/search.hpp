#pragma once

#include <cstdint>
#include <functional>

#include "runtime/task_partition.hpp"
#include "runtime/thread_limit.hpp"

// Early exit across the tiles of a kernel whose `abi::KernelMetadata::is_search` holds.
namespace fw::runtime {

/// Runs one tile, and returns whether no later tile can change the result.
using TileSearcher = std::function<bool(std::int64_t tile_index, std::int64_t thread_index)>;

/// Runs at least the tiles up to the first for which `search_tile` returns true, and returns the index of
/// that tile, or of the last one. The calling thread runs the first tiles alone, so an early answer wakes no
/// worker. `cycles` is the estimate for all tiles, and `on_idle` is as in `parallel_for`.
std::int64_t search_tiles(const TaskPartition& partition, double cycles, ThreadLimit limit,
                          const TileSearcher& search_tile, const std::function<void()>& on_idle);

/// Copies element `index` of the `count` elements at `data` to all later ones. A search is idempotent, so the
/// partial result of its deciding tile can stand for the tiles that did not run.
void repeat_element(char* data, std::int64_t element_bytes, std::int64_t index, std::int64_t count);

}  // namespace fw::runtime
