#pragma once

#include <vector>

#include "rewrites/loops/vector/schedule.hpp"

namespace fw::rewrites {

/// Elementwise operations whose unrolled instances are computed by a loop, and not by a copy of the code
/// each.
struct InstanceLoop {
  std::vector<ir::OpId> ops;  ///< In order. The loop takes the position of the last.
  ir::Values inputs;          ///< The free values that differ between the instances.
  ir::Values outputs;         ///< The results that are needed after the loop.
};

/// Finds the runs among `ops`, which are in order, that are long enough to repay the stores and loads of a
/// loop.
std::vector<InstanceLoop> find_instance_loops(const ir::Function& kernel, const Schedule& schedule,
                                              const std::vector<ir::OpId>& ops);

}  // namespace fw::rewrites
