#include "fusewise/chunked.hpp"

#include <oneapi/tbb/task_arena.h>

#include <format>

#include "driver/binding.hpp"
#include "driver/typed_graph.hpp"
#include "platform/x86/float_mode.hpp"
#include "rewrites/chunked/stages.hpp"
#include "runtime/parallel_for.hpp"

namespace fw::chunked {
namespace {

using driver::Formula;

/// What all kernels of one program share.
struct SplitGraph {
  ir::Function groups;
  rewrites::Stages stages;
};

ir::Function build_groups(const Formula& formula, std::span<const Argument> arguments) {
  // Every worker must find the same groups, so the layout and the target are the default ones.
  std::vector<Argument> contiguous_arguments;
  for (const Argument& argument : arguments) {
    const View& view = argument.view();
    contiguous_arguments.push_back(argument.is_number() ? argument
                                                        : View(argument.data(), view.dtype, view.shape,
                                                               c_strides(view.shape, view.dtype)));
  }
  ir::Function graph = driver::build_graph(formula, contiguous_arguments);
  // These passes assume whole arrays in memory. They run on the graph of each chunk instead.
  rewrites::PipelineOptions options = formula.get_pipeline_options();
  std::vector<std::string> disabled(options.disabled.begin(), options.disabled.end());
  disabled.insert(disabled.end(), {"privatize_scatters", "move_reshapes", "split_stacks"});
  options.disabled = disabled;
  rewrites::lower_to_groups(graph, {}, options);
  return graph;
}

std::vector<std::string> make_numbered_names(std::string_view stem, std::size_t count) {
  std::vector<std::string> names;
  names.reserve(count);
  for (std::size_t k = 0; k < count; ++k) names.push_back(std::format("{} {}", stem, k));
  return names;
}

std::vector<std::string> list_input_names(const Formula& formula, const StageLayout& layout) {
  std::vector<std::string> names = make_numbered_names("origin", layout.shape.size());
  names.insert(names.begin(), "bounds");
  for (const Operand& operand : layout.operands) {
    const bool is_argument = operand.array < formula.input_names.size();
    names.push_back(is_argument ? formula.input_names[operand.array]
                                : std::format("array {}", operand.array));
  }
  return names;
}

Stage make_stage(const Formula& formula, const std::shared_ptr<const SplitGraph>& split,
                 const rewrites::StageSubgraph& subgraph) {
  const auto kernel = [&](auto build, std::vector<std::string> names, std::size_t results) {
    const auto graph = [build, split, &subgraph](std::span<const Argument> arguments) {
      return build(split->groups, subgraph, arguments);
    };
    return Kernel(std::make_shared<Formula>(formula, graph, std::move(names), results));
  };
  const StageLayout& layout = subgraph.layout;
  Stage stage{layout,
              kernel(rewrites::build_chunk_graph, list_input_names(formula, layout), layout.results.size())};
  if (layout.partials > 0) {
    stage.combine = kernel(rewrites::build_combining_graph,
                           make_numbered_names("partial", 2 * layout.partials), layout.partials);
  }
  return stage;
}

}  // namespace

Program split(const Kernel& kernel, std::span<const Argument> arguments, std::span<const Dims> chunked) {
  const Formula& formula = kernel.formula();
  driver::check_call(formula, arguments, {});
  const auto has_same_rank = [](const Argument& argument, const Dims& flags) {
    return argument.view().shape.size() == flags.size();
  };
  if (!std::ranges::equal(arguments, chunked, has_same_rank)) {
    throw Error(Error::Kind::value, "a split needs one flag for each axis of each argument");
  }
  const platform::DefaultFloatMode mode;  // constants are folded here
  const auto shared = std::make_shared<SplitGraph>();
  shared->groups = build_groups(formula, arguments);
  shared->stages = rewrites::split_into_stages(
      shared->groups, chunked, [&](ir::SourceOffset source_offset, std::string_view message) {
        return frontend::make_error_at(*formula.tree, source_offset, Error::Kind::unsupported, message);
      });

  Program program{.results = shared->stages.results};
  for (const rewrites::StageSubgraph& subgraph : shared->stages.stages)
    program.stages.push_back(make_stage(formula, shared, subgraph));
  return program;
}

void on_one_thread(const std::function<void()>& function) {
  if (runtime::get_available_threads() == 1) {
    function();
  } else {
    tbb::task_arena(1).execute(function);
  }
}

}  // namespace fw::chunked
