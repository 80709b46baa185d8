#include "driver/loop_body.hpp"

#include <algorithm>
#include <ranges>
#include <string>

#include "ir/nest.hpp"
#include "ir/repeats.hpp"
#include "rewrites/loops/buffer_uses.hpp"
#include "rewrites/loops/time_tiling.hpp"

namespace fw::driver {
namespace {

using namespace ir;

/// Each chain that is tried out of place costs a run of the passes.
constexpr std::size_t max_tried_chain_count = 8;
/// Tiling is worth this many more stores, such as those of boundaries that are written twice.
constexpr double max_unsplit_store_ratio = 1.25;

std::vector<CarriedChain> find_carried_chains(const Region& body) {
  const auto arguments = std::span(body.arguments).subspan(1);
  std::vector<CarriedChain> chains;
  std::vector<bool> is_assigned(arguments.size());
  // In the second round, a value that no chain has reached begins one, and is copied.
  for (const bool requires_new_array : {true, false}) {
    for (std::size_t head = 0; head < arguments.size(); ++head) {
      if (is_assigned[head] || (requires_new_array && std::ranges::contains(arguments, body.yields[head])))
        continue;
      CarriedChain& chain = chains.emplace_back();
      for (std::size_t member = head; member < arguments.size() && !is_assigned[member];
           member = std::ranges::find(body.yields, arguments[member]) - body.yields.begin()) {
        is_assigned[member] = true;
        chain.members.push_back(member);
      }
    }
  }
  return chains;
}

double count_stored_bytes(const Function& program) {
  double bytes = 0;
  program.walk(body_region, [&](OpId id) {
    if (writes_buffer(program[id].code))
      bytes += static_cast<double>(rewrites::get_byte_count(program.type(get_accessed_value(program[id]))));
  });
  return bytes;
}

class LoopBodyLowering {
 public:
  LoopBodyLowering(const Function& graph, const Op& loop, const StoredPredicate& is_stored,
                   const rewrites::Context& context)
      : region_(graph[loop.regions[0]]), body_{.context = {.target = context.target}} {
    body_.chains = find_carried_chains(region_);
    body_.context.preserves_inputs_on_failure = false;
    Values roots;
    for (const CarriedChain& chain : body_.chains) {
      const ValueId root = roots.emplace_back(region_.yields[chain.members[0]]);
      body_.context.output_strides.emplace_back(c_strides(graph.shape(root), graph.dtype(root)));
    }
    body_.segment = extract_segment(graph, roots, is_stored);
  }

  /// A chain is in place unless that needs a temporary and a copy, as a stencil on one array does.
  /// Returns the bytes that an iteration then stores.
  double choose_in_place_chains(const rewrites::PipelineOptions& pipeline) {
    double min_bytes = count_stored_bytes(lower_segment(pipeline));
    for (CarriedChain& chain : body_.chains | std::views::take(max_tried_chain_count)) {
      if (!find_input(chain.members.back())) continue;
      chain.is_in_place = false;
      const double bytes = count_stored_bytes(lower_segment(pipeline));
      chain.is_in_place = bytes >= min_bytes;
      min_bytes = std::min(min_bytes, bytes);
    }
    return min_bytes;
  }

  /// Returns whether the loop is tiled. `pipeline` must give nests that can be split anywhere.
  bool try_tiling(const rewrites::PipelineOptions& pipeline) {
    rewrites::RingAssignment rings;
    for (const auto& [ring, chain] : std::views::enumerate(body_.chains)) {
      rings.outputs[ring] = {ring, chain.get_ring_length(), 0};
      for (const auto& [age, member] : std::views::enumerate(chain.members)) {
        if (const auto input = find_input(member))
          rings.inputs[*input] = {ring, chain.get_ring_length(), -1 - age};
      }
    }
    body_.context.merges_contiguous_axes = false;
    body_.axes = rewrites::choose_skewed_axes(lower_segment(pipeline), rings, body_.context.target);
    body_.context.merges_contiguous_axes = body_.axes.empty();
    return !body_.axes.empty();
  }

  LoopBody finish(const rewrites::PipelineOptions& pipeline, std::vector<rewrites::Remark>* remarks) {
    body_.context.remarks = remarks;
    body_.segment.graph = lower_segment(pipeline);
    return std::move(body_);
  }

 private:
  /// The input of the segment that is a carried value, unless the segment does not read it.
  [[nodiscard]] std::optional<std::int64_t> find_input(std::size_t member) const {
    const Values& values = body_.segment.stored_values;
    const auto found = std::ranges::find(values, region_.arguments[member + 1]);
    return found == values.end() ? std::nullopt
                                 : std::optional(first_stored_input + (found - values.begin()));
  }

  Function lower_segment(const rewrites::PipelineOptions& pipeline) {
    body_.context.overlaps.clear();
    for (const auto& [output, chain] : std::views::enumerate(body_.chains)) {
      if (const auto input = find_input(chain.members.back()); input && chain.is_in_place)
        body_.context.overlaps.push_back({output, *input, 0});
    }
    Function program = body_.segment.graph;
    rewrites::lower_to_nests(program, body_.context, pipeline);
    return program;
  }

  const Region& region_;
  LoopBody body_;
};

}  // namespace

LoopBody lower_loop_body(const Function& graph, const Op& loop, const StoredPredicate& is_stored,
                         const rewrites::Context& context, const rewrites::PipelineOptions& pipeline) {
  // A band recomputes elements of the previous block, and a reused buffer has several shapes.
  std::vector<std::string> disabled{"band", "in_place"};
  disabled.append_range(pipeline.disabled);
  rewrites::PipelineOptions tiled = pipeline;
  tiled.disabled = disabled;
  rewrites::PipelineOptions trial = tiled;
  trial.observe = {};

  LoopBodyLowering lowering(graph, loop, is_stored, context);
  const double stored_bytes = lowering.choose_in_place_chains(trial);
  if (!pipeline.fuse || has_repeat(graph, loop.regions[0])) return lowering.finish(pipeline, context.remarks);
  if (lowering.try_tiling(trial)) return lowering.finish(tiled, context.remarks);

  // The pieces of a row and of a column may have fused, and such a nest has no position in the grid.
  disabled.emplace_back("split_pieces");
  tiled.disabled = trial.disabled = disabled;
  LoopBodyLowering unsplit(graph, loop, is_stored, context);
  if (unsplit.choose_in_place_chains(trial) <= max_unsplit_store_ratio * stored_bytes &&
      unsplit.try_tiling(trial))
    return unsplit.finish(tiled, context.remarks);
  return lowering.finish(pipeline, context.remarks);
}

}  // namespace fw::driver
