#pragma once

#include <string>
#include <utility>
#include <vector>

#include "driver/plan.hpp"

namespace fw::explain {

using driver::Formula;
using driver::Plan;

/// What a `Report` shows.
struct Explanation {
  struct Pass {
    std::string name;
    int rewrite_count = 0;
    std::string ir;  ///< After its last run.
  };

  std::shared_ptr<const Plan> plan;
  std::vector<Pass> passes;
  std::vector<rewrites::Remark> remarks;
  ir::Function groups;  ///< The graph as it was lowered.
  std::string program;
  // For each step:
  std::vector<ir::Function> loops;
  std::vector<abi::KernelMetadata> metadata;
};

std::shared_ptr<const Explanation> explain_call(const std::shared_ptr<const Formula>& formula,
                                                std::span<const Argument> arguments,
                                                std::span<const View> outputs);

/// A Graphviz drawing of a fused graph.
std::string draw_groups(const ir::Function& groups, std::span<const std::string> input_names);

/// The inputs after the arguments are the results of the scalar program.
std::string get_input_label(std::span<const std::string> argument_names, std::size_t index);

}  // namespace fw::explain
