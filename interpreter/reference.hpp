#pragma once

#include <span>
#include <vector>

#include "fusewise/array.hpp"
#include "ir/function.hpp"

namespace fw::interpreter {

/// Runs a graph one whole-array operation at a time, and gives C-ordered results. `inputs` has the address of
/// each `input` operation's data, by its index, in the machine's byte order. It runs fused groups and
/// expansions too, so that a pass's test can compare the graph before and after. Throws `ir::Failure`.
std::vector<Array> run_reference(const ir::Function& graph, std::span<const void* const> inputs);

}  // namespace fw::interpreter
