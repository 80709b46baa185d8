#include "rewrites/pipeline.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "ir/analysis.hpp"
#include "rewrites/complex/passes.hpp"
#include "rewrites/graph/passes.hpp"
#include "rewrites/loops/generalize.hpp"
#include "rewrites/loops/passes.hpp"
#include "rewrites/loops/vector/vectorize.hpp"
#include "rewrites/math/expand_math.hpp"

namespace fw::rewrites {
namespace {

using ir::Level;

constexpr bool optional = true;
constexpr bool required = false;

// `generalize` leads from the nest level to the kernel level, and `vectorize` from there to the vector level.
// They have no row, since each has results besides a function.
constexpr auto pass_table = std::to_array<PassInfo>({
    {"privatize_scatters", privatize_scatters, Level::graph, Level::graph, required},
    {"slide_windows", slide_windows, Level::graph, Level::graph, required},
    {"order_sums", order_sums, Level::graph, Level::graph, required},
    {"simplify", simplify, Level::graph, Level::graph, optional},
    {"drop_dead_outputs", drop_dead_outputs, Level::graph, Level::graph, optional},
    {"split_regions", split_regions, Level::graph, Level::graph, required},
    {"move_reshapes", move_reshapes, Level::graph, Level::graph, optional},
    {"split_pieces", split_pieces, Level::graph, Level::graph, optional},
    {"push_views", push_views, Level::graph, Level::graph, optional},
    {"split_stacks", split_stacks, Level::graph, Level::graph, required},
    {"fuse", fuse, Level::graph, Level::fused, optional},
    {"recompute", recompute, Level::fused, Level::fused, optional},
    {"drop_dead_outputs", drop_dead_outputs, Level::fused, Level::fused, optional},
    // Groups that only a stored value separated can now merge.
    {"fuse", fuse, Level::fused, Level::fused, optional, "recompute"},
    // The function is still a graph if `fuse` is disabled.
    {"isolate", isolate, Level::graph, Level::fused, required},
    {"lower", lower, Level::fused, Level::nest, required},
    {"in_place", in_place, Level::nest, Level::nest, optional},
    {"band", band, Level::nest, Level::nest, optional},
    {"stage", stage, Level::nest, Level::nest, optional},
    {"select_to_minmax", select_to_minmax, Level::kernel, Level::kernel, optional},
    {"skip_arms", skip_arms, Level::kernel, Level::kernel, optional},
    {"invert_divisors", invert_divisors, Level::kernel, Level::kernel, optional},
    {"rank_floats", rank_floats, Level::kernel, Level::kernel, optional},
    {"split_complex", split_complex, Level::kernel, Level::kernel, required},
    {"expand_math", expand_math, Level::kernel, Level::kernel, required},
    {"overlap_divisions", overlap_divisions, Level::kernel, Level::kernel, optional},
});

constexpr std::vector<std::string_view> list_optional_passes() {
  std::vector<std::string_view> names;
  for (const PassInfo& pass : pass_table) {
    if (pass.is_optional && !std::ranges::contains(names, pass.name)) names.push_back(pass.name);
  }
  return names;
}

void finish_pass(const ir::Function& function, Level level, std::string_view name, int rewrite_count,
                 const PipelineOptions& options) {
  if (options.verify) ir::verify_level(function, level, name);
  if (options.observe) options.observe(name, rewrite_count, function);
}

/// Runs the rows of the table that lead from `level` to `last_level`, and those that stay there.
void run_passes(ir::Function& function, Level level, Level last_level, const Context& context,
                const PipelineOptions& options) {
  std::vector<std::string_view> passes_with_rewrites;
  passes_with_rewrites.reserve(pass_table.size());
  for (const PassInfo& pass : pass_table) {
    if (pass.input_level != level || pass.output_level > last_level) continue;
    if (!pass.trigger.empty() && !std::ranges::contains(passes_with_rewrites, pass.trigger)) continue;
    const bool is_enabled = options.is_enabled(pass.name);
    if (!is_enabled && pass.output_level != level) continue;
    const int rewrite_count = is_enabled ? pass.run(function, context) : 0;
    if (rewrite_count > 0) passes_with_rewrites.push_back(pass.name);
    level = pass.output_level;
    finish_pass(function, level, pass.name, rewrite_count, options);
  }
}

/// Whether `kernel` is one loop over independent elements that cannot fail, so that any lane count gives the
/// same outcome.
bool is_elementwise_kernel(const ir::Function& kernel) {
  using enum ir::Opcode;
  const ir::Op& op = get_nest_op(kernel);
  const ir::Nest loops = ir::Nest::decode(op.attributes);
  const auto is_independent = [&](ir::OpId id) {
    const ir::Opcode code = kernel[id].code;
    return ir::is_elementwise(code) ||
           std::ranges::contains(std::array{load, store, parameter, index, if_}, code);
  };
  return loops.rank() == 1 && loops.reduced[0] == 0 && loops.sequential_axes == 0 &&
         !ir::can_fail(kernel, op) && std::ranges::all_of(kernel[op.regions[0]].ops, is_independent);
}

}  // namespace

bool PipelineOptions::is_enabled(std::string_view pass) const {
  return (fuse || pass != "fuse") && !std::ranges::contains(disabled, pass);
}

std::span<const PassInfo> get_pass_table() { return pass_table; }

std::span<const std::string_view> optional_passes() {
  static constexpr auto names = [] {
    std::array<std::string_view, list_optional_passes().size()> array;
    std::ranges::copy(list_optional_passes(), array.begin());
    return array;
  }();
  return names;
}

void lower_to_groups(ir::Function& function, const Context& context, const PipelineOptions& options) {
  finish_pass(function, Level::graph, "frontend", 0, options);
  run_passes(function, Level::graph, Level::fused, context, options);
}

void lower_to_nests(ir::Function& function, const Context& context, const PipelineOptions& options) {
  finish_pass(function, Level::graph, "frontend", 0, options);
  run_passes(function, Level::graph, Level::nest, context, options);
}

abi::KernelMetadata lower_to_vectors(ir::Function& function, const Context& context,
                                     const PipelineOptions& options, bool streaming) {
  finish_pass(function, Level::kernel, "generalize", 0, options);
  run_passes(function, Level::kernel, Level::kernel, context, options);
  const abi::KernelMetadata metadata = vectorize(function, context.target, streaming);
  finish_pass(function, Level::vector, "vectorize", 1, options);
  return metadata;
}

abi::KernelMetadata lower_for_interpreter(ir::Function& function, const Context& context,
                                          PipelineOptions options) {
  // These passes save only cycles of the divider.
  std::vector<std::string> disabled{"invert_divisors", "overlap_divisions"};
  disabled.append_range(options.disabled);
  options.disabled = disabled;
  if (!is_elementwise_kernel(function)) return lower_to_vectors(function, context, options, false);

  // One masked loop of wide vectors has half the operations of a main loop and a tail loop.
  constexpr int interpreted_vector_bytes = 256;
  run_passes(function, Level::kernel, Level::kernel, context, options);
  for (ir::Op& op : function.ops) op.piece = 1;
  TargetFeatures target = context.target;
  target.vector_bytes = interpreted_vector_bytes;
  const abi::KernelMetadata metadata = vectorize(function, target, false);
  finish_pass(function, Level::vector, "vectorize", 1, options);
  return metadata;
}

}  // namespace fw::rewrites
