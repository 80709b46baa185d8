#pragma once

#include "abi/launch_costs.hpp"
#include "abi/nest.hpp"

namespace fw::runtime {

/// Splits a nest into blocks, and those into the tasks of a parallel loop. Only non-reduced axes are split
/// more finely than the nest's tile, so the partition never changes a result.
struct TaskPartition {
  TaskPartition(const abi::Nest& nest, double cycles, bool has_data_dependent_cost, int thread_count);

  [[nodiscard]] std::int64_t get_first_block(std::int64_t task_index) const {
    return block_count / task_count * task_index + block_count % task_count * task_index / task_count;
  }

  Dims block_shape;
  Dims block_counts;  ///< Along each axis.
  std::int64_t block_count = 1;
  std::int64_t task_count = 1;
};

}  // namespace fw::runtime
