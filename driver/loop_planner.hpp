#pragma once

#include <string_view>

#include "driver/plan.hpp"

namespace fw::driver {

/// An observer gets this name in place of "frontend" for each segment of a graph with time loops.
inline constexpr std::string_view segment_marker = "segment";

/// Runs the passes on a graph that has a `repeat`, and builds the steps, loops and results of `plan`.
void build_steps_with_loops(const ir::Function& graph, const rewrites::Context& context,
                            const rewrites::PipelineOptions& pipeline, Plan& plan);

}  // namespace fw::driver
