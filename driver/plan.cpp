#include "driver/plan.hpp"

#include <algorithm>
#include <format>
#include <ranges>

#include "abi/cancellation.hpp"
#include "abi/overlap.hpp"
#include "driver/loop_planner.hpp"
#include "driver/parallel_compilation.hpp"
#include "driver/plan_builder.hpp"
#include "driver/tiering.hpp"
#include "driver/typed_graph.hpp"
#include "ir/repeats.hpp"
#include "platform/x86/float_mode.hpp"

namespace fw::driver {
namespace {

std::int64_t get_distance(const void* from, const void* to) {
  return reinterpret_cast<std::int64_t>(to) - reinterpret_cast<std::int64_t>(from);
}

bool are_overlapping(const View& a, const void* a_data, const View& b, const void* b_data) {
  return abi::AddressRange(a, a_data).intersects(abi::AddressRange(b, b_data)) &&
         abi::share_memory(a, b, get_distance(a_data, b_data));
}

void check_outputs(std::span<const View> outputs) {
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    if (outputs[k].is_omitted()) continue;
    if (abi::overlaps_itself(outputs[k]))
      throw Error(Error::Kind::value, std::format("the elements of output {} overlap each other", k));
    for (std::size_t other = 0; other < k; ++other) {
      if (are_overlapping(outputs[other], outputs[other].data, outputs[k], outputs[k].data)) {
        throw Error(Error::Kind::value, std::format("outputs {} and {} overlap each other", other, k));
      }
    }
  }
}

rewrites::Context make_context(const Formula& formula, std::span<const Argument> arguments,
                               std::span<const View> outputs) {
  rewrites::Context context{.target = formula.features};
  for (const View& output : outputs)
    context.output_strides.push_back(output.is_omitted() ? std::nullopt : std::optional(output.strides));
  for (std::int64_t input = 0; input < std::ssize(arguments); ++input) {
    const Argument& argument = arguments[input];
    const View& view = argument.view();
    bool free = argument.donated() && view.writable && abi::is_dense(view);
    for (std::int64_t output = 0; output < std::ssize(outputs); ++output) {
      if (!are_overlapping(view, argument.data(), outputs[output], outputs[output].data)) continue;
      context.overlaps.push_back({output, input, get_distance(argument.data(), outputs[output].data)});
      free = false;
    }
    const auto aliases = [&](const Argument& other) {
      return &other != &argument && are_overlapping(view, argument.data(), other.view(), other.data());
    };
    if (free && std::ranges::none_of(arguments, aliases)) context.donated.push_back(input);
  }
  return context;
}

const abi::KernelCode& load_kernel(const abi::Plan& base, std::size_t step_index, bool streaming) {
  return compile_steps(static_cast<const Plan&>(base), step_index, streaming);
}

}  // namespace

void Plan::throw_error(const abi::Failure& failure) const {
  if (failure.status == abi::stop_status) abi::throw_cancelled();
  ir::Failure site = step_sources[failure.step_index].error_sites[failure.status - 1];
  site.value = failure.value;
  throw formula->make_error(site);
}

std::shared_ptr<Plan> make_plan(const std::shared_ptr<const Formula>& formula,
                                std::span<const Argument> arguments, std::span<const View> outputs,
                                const rewrites::Observer& observe, std::vector<rewrites::Remark>* remarks) {
  const platform::DefaultFloatMode mode;  // constants are folded here
  check_outputs(outputs);
  auto [function, scalars, labels, is_probe, length_arguments] = type_call(*formula, arguments, outputs);
  rewrites::Context context =
      is_probe ? make_context(*formula, {}, {}) : make_context(*formula, arguments, outputs);
  context.remarks = remarks;
  rewrites::PipelineOptions pipeline = formula->get_pipeline_options();
  pipeline.observe = observe;

  auto plan = std::make_shared<Plan>();
  plan->formula = formula;
  plan->scalars = std::move(scalars);
  plan->labels = std::move(labels);
  plan->load_kernel = load_kernel;
  plan->interpret_step = interpret_step;
  plan->is_probe = is_probe;
  if (ir::has_repeat(function)) {
    build_steps_with_loops(function, context, pipeline, *plan);
  } else {
    rewrites::lower_to_nests(function, context, pipeline);
    build_steps(function, context, *plan);
  }
  for (const auto& [result, argument] : std::views::zip(plan->results, length_arguments))
    result.length_argument = argument;
  return plan;
}

}  // namespace fw::driver
