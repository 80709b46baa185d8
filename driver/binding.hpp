#pragma once

#include "driver/plan.hpp"

namespace fw::driver {

/// A call's arguments, followed by the results of its probes.
struct ProbeResults {
  std::vector<Argument> arguments;
  std::vector<Array> arrays;  ///< Owns the memory of those results.

  /// A 0-d result becomes a number, on which type inference can specialise.
  void append_result(Array result);
};

struct Binding {
  std::shared_ptr<const Plan> plan;
  /// For a flat plan, an argument with the shape that all arrays share.
  const View* flat = nullptr;
  std::int64_t element_count = 0;      ///< Of that argument.
  std::vector<std::uint64_t> scalars;  ///< The results of the plan's scalar program.
  /// If not null, it has the arguments that `plan` takes.
  std::shared_ptr<const ProbeResults> probe_results;
};

/// Throws unless the arguments and outputs match the counts of the formula, and are well formed.
void check_call(const Formula& formula, std::span<const Argument> arguments, std::span<const View> outputs);

/// Whether the first plan of a call is a probe.
bool needs_probe(const std::shared_ptr<const Formula>& formula, std::span<const Argument> arguments);

/// Finds the plan for a call, or builds it. Runs the probes that it needs.
Binding bind_call(const std::shared_ptr<const Formula>& formula, std::span<const Argument> arguments,
                  std::span<const View> outputs, Cancel cancel = {});

}  // namespace fw::driver
