#pragma once

#include <expected>
#include <span>

#include "abi/plan.hpp"
#include "fusewise/kernel.hpp"

namespace fw::runtime {

/// The addresses and the size of one call.
struct Invocation {
  std::span<const Argument> arguments;
  std::span<void* const> results;
  std::int64_t element_count = 0;  ///< The value of `abi::flat_extent`; 0 unless the plan is flat.
  Cancel cancel;
  std::span<const std::uint64_t> scalars;  ///< The inputs that follow the arguments.
};

/// Whether each step is compiled, and their estimated cycles are too few for threads.
bool is_compiled_and_short(const abi::Plan& plan, std::int64_t element_count);
/// `scale` is the ratio of the call's element count to the planned one.
bool uses_streaming_variant(const abi::Step& step, double scale = 1);

/// Runs the steps in order. A failure or an exception leaves the inputs unmodified.
std::expected<void, abi::Failure> launch(const abi::Plan& plan, const Invocation& invocation);

}  // namespace fw::runtime
