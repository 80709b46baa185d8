// Plans a graph with time loops. The code before a loop, its body and the code after it are segments, which
// go through the passes separately. The carried arrays rotate through a ring of buffers, so none is copied.
#include "driver/loop_planner.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <ranges>
#include <unordered_map>

#include "driver/loop_body.hpp"
#include "driver/plan_builder.hpp"
#include "ir/analysis.hpp"
#include "ir/repeats.hpp"
#include "rewrites/loops/buffer_uses.hpp"

namespace fw::driver {
namespace {

using namespace ir;
using abi::Buffer;

class LoopPlanner {
 public:
  LoopPlanner(const Function& graph, const rewrites::Context& context,
              const rewrites::PipelineOptions& pipeline, Plan& plan)
      : graph_(graph), context_(context), pipeline_(pipeline), plan_(plan), use_counts_(count_uses(graph)) {}

  void run() {
    const Values& results = graph_.body().yields;
    plan_.results.resize(results.size());
    is_result_stored_.resize(results.size());
    plan_loops(body_region);
    Values roots;
    std::vector<Buffer> outputs;
    for (std::uint32_t index = 0; index < results.size(); ++index) {
      if (is_result_stored_[index]) continue;
      roots.push_back(results[index]);
      outputs.push_back({Buffer::Kind::result, index});
    }
    if (!roots.empty()) plan_segment(extract_segment(graph_, roots, is_stored_), outputs, true);
    assign_lifetimes();
  }

 private:
  [[nodiscard]] Dims get_dense_strides(ValueId value) const {
    return c_strides(graph_.shape(value), graph_.dtype(value));
  }

  /// Arrays that start at the same offset in a page would make loads wait for unrelated stores.
  Buffer add_temporary(const Type& type) {
    constexpr std::int64_t page_offset_step = 1088;
    constexpr std::int64_t page_offset_count = 3;
    const std::int64_t bytes = rewrites::get_byte_count(type);
    const std::int64_t offset =
        bytes > page_offset_step ? (std::ssize(plan_.temporaries) % page_offset_count + 1) * page_offset_step
                                 : 0;
    plan_.temporaries.push_back({.bytes = std::min(bytes, INT64_MAX - offset) + offset, .offset = offset});
    return {Buffer::Kind::temporary, static_cast<std::uint32_t>(plan_.temporaries.size() - 1)};
  }

  /// Lowers a segment outside the body of a tiled loop. The last one chooses the layouts of the results.
  void plan_segment(Segment segment, std::span<const Buffer> outputs, bool is_last) {
    rewrites::Context context{.target = context_.target, .remarks = context_.remarks};
    if (is_last) context.donated = context_.donated;
    for (const auto& [index, output] : std::views::enumerate(outputs)) {
      const Type& type = segment.graph.type(segment.graph.body().yields[index]);
      context.output_strides.push_back(is_last ? context_.find_output_strides(output.index)
                                               : c_strides(type.shape, type.dtype));
      for (const rewrites::Overlap& overlap : context_.overlaps) {
        if (output == Buffer{Buffer::Kind::result, static_cast<std::uint32_t>(overlap.output)})
          context.overlaps.push_back({index, overlap.input, overlap.distance});
      }
    }
    rewrites::lower_to_nests(segment.graph, context, pipeline_);
    const std::unique_ptr<Plan> part = build_part(segment, context);
    append_part(*part, segment, outputs);
    for (std::size_t index = 0; is_last && index < outputs.size(); ++index)
      plan_.results[outputs[index].index] = part->results[index];
  }

  /// Returns the steps of a nest-level segment, with buffers of its own.
  [[nodiscard]] std::unique_ptr<Plan> build_part(const Segment& segment,
                                                 const rewrites::Context& context) const {
    auto part = std::make_unique<Plan>();
    part->formula = plan_.formula;
    build_steps(segment.graph, context, *part);
    return part;
  }

  /// Gives `part` the buffers of the plan, and appends its steps.
  void append_part(Plan& part, const Segment& segment, std::span<const Buffer> outputs) {
    const auto relocate_buffer = [&](Buffer& buffer) {
      if (buffer.kind == Buffer::Kind::temporary) {
        buffer.index += static_cast<std::uint32_t>(plan_.temporaries.size());
      } else if (buffer.kind == Buffer::Kind::result) {
        buffer = outputs[buffer.index];
      } else if (buffer.kind == Buffer::Kind::input && buffer.index >= first_stored_input) {
        buffer = stored_.at(segment.stored_values[buffer.index - first_stored_input]);
      }
    };
    for (abi::Step& step : part.steps) {
      step.overwrites_input = false;
      for (abi::StagingCopy& copy : step.staging_copies) relocate_buffer(copy.source);
      for (abi::BufferBinding& binding : step.bindings) {
        relocate_buffer(binding.buffer);
        if (binding.is_store)
          visit_allocations(binding.buffer,
                            [&](Buffer buffer) { step.overwrites_input |= is_input_memory(buffer); });
      }
    }
    for (Result& result : part.results) relocate_buffer(result.buffer);
    plan_.steps.append_range(part.steps);
    plan_.step_sources.append_range(part.step_sources);
    plan_.temporaries.append_range(part.temporaries);
  }

  /// Visits the buffers that `buffer` is in some iteration.
  void visit_allocations(Buffer buffer, const std::function<void(Buffer)>& visit) const {
    if (buffer.kind != Buffer::Kind::rotating) return visit(buffer);
    const abi::RotatingBuffer& rotating = plan_.rotating_buffers[buffer.index];
    for (const auto* buffers : {&rotating.prologue, &rotating.cycle}) {
      for (const Buffer other : *buffers) visit_allocations(other, visit);
    }
  }

  [[nodiscard]] bool is_input_memory(Buffer buffer) const {
    return buffer.kind == Buffer::Kind::input ||
           (buffer.kind == Buffer::Kind::result &&
            std::ranges::contains(context_.overlaps, std::int64_t{buffer.index}, &rewrites::Overlap::output));
  }

  /// A call that has begun to overwrite an input cannot be cancelled. A longer loop amortises the copies.
  [[nodiscard]] bool is_last_and_short(const Op& loop, const Plan& body) const {
    constexpr double max_uncancellable_cycles = 1e9;
    constexpr double min_step_cycles = 100;
    double cycles = 0;
    for (const abi::Step& step : body.steps)
      cycles += step.has_data_dependent_cost ? max_uncancellable_cycles : step.cycles + min_step_cycles;
    const auto is_later_loop = [&](OpId id) {
      return graph_[id].code == Opcode::repeat && id > graph_[loop.result()].op;
    };
    return cycles * static_cast<double>(get_repeat_count(loop)) <= max_uncancellable_cycles &&
           !has_repeat(graph_, loop.regions[0]) && std::ranges::none_of(graph_.body().ops, is_later_loop);
  }

  /// Whether `loop` may keep a carried array in the memory of a result, from its first iteration on.
  [[nodiscard]] bool may_iterate_in_result(const Op& loop, std::size_t result) const {
    const std::optional<Dims> strides = context_.find_output_strides(result);
    if (!strides) return true;
    if (!may_overwrite_inputs_ && is_input_memory({Buffer::Kind::result, static_cast<std::uint32_t>(result)}))
      return false;
    const auto is_fallible = [&](OpId id) { return can_fail_in_some_iteration(graph_, graph_[id]); };
    const auto is_read_later = [&](const rewrites::Overlap& overlap) {
      return std::cmp_equal(overlap.output, result) && std::ranges::any_of(graph_.body().ops, [&](OpId id) {
               const Op& op = graph_[id];
               return op.code == Opcode::input && get_buffer_index(op) == overlap.input &&
                      use_counts_[to_index(op.result())] != std::ranges::count(loop.operands, op.result());
             });
    };
    return *strides == get_dense_strides(graph_.body().yields[result]) &&
           std::ranges::none_of(graph_.body().ops, is_fallible) &&
           std::ranges::none_of(context_.overlaps, is_read_later);
  }

  /// The buffer in which the result `value` of `loop` ends.
  Buffer choose_final_buffer(const Op& loop, ValueId value) {
    const Values& results = graph_.body().yields;
    const auto index = static_cast<std::uint32_t>(std::ranges::find(results, value) - results.begin());
    if (index == results.size() || !may_iterate_in_result(loop, index))
      return add_temporary(graph_.type(value));
    is_result_stored_[index] = true;
    plan_.results[index] = {
        View(static_cast<void*>(nullptr), graph_.dtype(value), graph_.shape(value), get_dense_strides(value)),
        {Buffer::Kind::result, index}};
    return plan_.results[index].buffer;
  }

  /// The buffer that holds `value` in C order throughout a loop, if there is one.
  [[nodiscard]] std::optional<Buffer> find_constant_buffer(ValueId value) const {
    if (const auto found = stored_.find(value); found != stored_.end()) return found->second;
    const Op* input = graph_.get_producer(value, Opcode::input);
    if (input == nullptr || Access::decode(input->attributes).strides != get_dense_strides(value) ||
        std::ranges::contains(context_.overlaps, get_buffer_index(*input), &rewrites::Overlap::input))
      return std::nullopt;
    return Buffer{Buffer::Kind::input, static_cast<std::uint32_t>(get_buffer_index(*input))};
  }

  /// The values that the segment before a loop stores.
  struct Preheader {
    Values roots;
    std::vector<Buffer> outputs;
  };

  /// Assigns the buffers of `chain`, and returns the one that an iteration writes. Iteration `i` writes
  /// `ring[i]` and reads its member `m` from `ring[i - 1 - m]`, with indices modulo the length.
  Buffer assign_ring(const Op& loop, const CarriedChain& chain, std::uint32_t loop_index,
                     Preheader& preheader) {
    const std::int64_t length = chain.get_ring_length();
    const std::int64_t trip_count = get_repeat_count(loop);
    std::vector<Buffer> ring(length);
    const auto get_slot = [&](std::int64_t index) -> Buffer& { return ring[(index + length) % length]; };
    for (const auto& [age, member] : std::views::enumerate(chain.members))
      get_slot(trip_count % length - 1 - age) = stored_[loop.results[member]] =
          choose_final_buffer(loop, loop.results[member]);
    if (!chain.is_in_place)
      get_slot(trip_count % length) = add_temporary(graph_.type(loop.results[chain.members[0]]));

    const auto add_rotating_buffer = [&](std::int64_t shift, std::span<const Buffer> prologue) {
      abi::RotatingBuffer& rotating = plan_.rotating_buffers.emplace_back(loop_index);
      rotating.prologue.assign_range(prologue);
      for (std::int64_t index = 0; index < length; ++index) rotating.cycle.push_back(get_slot(index + shift));
      return Buffer{Buffer::Kind::rotating, static_cast<std::uint32_t>(plan_.rotating_buffers.size() - 1)};
    };
    // An initial value that no iteration overwrites is read where it is.
    std::vector<Buffer> prologue;
    for (const auto& [age, member] : std::views::enumerate(chain.members)) {
      const std::optional<Buffer> original = chain.is_in_place || trip_count < length
                                                 ? std::nullopt
                                                 : find_constant_buffer(loop.operands[member]);
      prologue.insert(prologue.begin(), original.value_or(get_slot(-1 - age)));
      if (!original) {
        preheader.roots.push_back(loop.operands[member]);
        preheader.outputs.push_back(prologue.front());
      }
      stored_[graph_[loop.regions[0]].arguments[member + 1]] = add_rotating_buffer(-1 - age, prologue);
    }
    return add_rotating_buffer(0, {});
  }

  void plan_loop(const Op& loop) {
    const Values invariants = list_loop_invariants(graph_, loop, is_stored_);
    const LoopBody body = lower_loop_body(
        graph_, loop,
        [&](ValueId value) { return stored_.contains(value) || std::ranges::contains(invariants, value); },
        context_, pipeline_);
    const std::unique_ptr<Plan> part = build_part(body.segment, body.context);
    for (abi::Step& step : part->steps) {
      if (!body.axes.empty()) step.streaming_threshold_bytes = std::numeric_limits<double>::infinity();
    }
    may_overwrite_inputs_ = is_last_and_short(loop, *part);
    const auto loop_index = static_cast<std::uint32_t>(plan_.loops.size());
    stored_[graph_[loop.regions[0]].arguments[0]] = {Buffer::Kind::iteration, loop_index};
    Preheader preheader{invariants};
    for (const ValueId value : invariants) preheader.outputs.push_back(add_temporary(graph_.type(value)));
    std::vector<Buffer> outputs;
    outputs.reserve(body.chains.size());
    for (const CarriedChain& chain : body.chains)
      outputs.push_back(assign_ring(loop, chain, loop_index, preheader));
    if (!preheader.roots.empty())
      plan_segment(extract_segment(graph_, preheader.roots, is_stored_), preheader.outputs, false);
    for (const auto& [value, buffer] : std::views::zip(invariants, preheader.outputs))
      stored_[value] = buffer;

    plan_.loops.push_back({plan_.steps.size(), 0, get_repeat_count(loop), body.axes});
    plan_loops(loop.regions[0]);
    append_part(*part, body.segment, outputs);
    plan_.loops[loop_index].end_step = plan_.steps.size();
  }

  void plan_loops(RegionId region) {
    for (const OpId id : graph_[region].ops) {
      if (graph_[id].code == Opcode::repeat) plan_loop(graph_[id]);
    }
  }

  /// The runtime treats the uses within a loop as uses by the entire loop.
  void assign_lifetimes() {
    std::map<std::uint32_t, abi::Step*> last_uses;
    for (abi::Step& step : plan_.steps) {
      step.first_uses.clear();
      step.last_uses.clear();
      const auto record_use = [&](Buffer buffer) {
        if (buffer.kind == Buffer::Kind::temporary && last_uses.insert_or_assign(buffer.index, &step).second)
          step.first_uses.push_back(buffer.index);
      };
      for (const abi::StagingCopy& copy : step.staging_copies) visit_allocations(copy.source, record_use);
      for (const abi::BufferBinding& binding : step.bindings) visit_allocations(binding.buffer, record_use);
    }
    for (const auto& [temporary, step] : last_uses) step->last_uses.push_back(temporary);
  }

  const Function& graph_;
  const rewrites::Context& context_;
  const rewrites::PipelineOptions& pipeline_;
  Plan& plan_;
  std::vector<int> use_counts_;
  bool may_overwrite_inputs_ = false;           // in the loop whose buffers are being assigned
  std::vector<bool> is_result_stored_;          // by a loop
  std::unordered_map<ValueId, Buffer> stored_;  // each in C order
  StoredPredicate is_stored_ = [this](ValueId value) { return stored_.contains(value); };
};

}  // namespace

void build_steps_with_loops(const Function& graph, const rewrites::Context& context,
                            const rewrites::PipelineOptions& pipeline, Plan& plan) {
  rewrites::PipelineOptions segment_pipeline = pipeline;
  if (pipeline.observe) {
    pipeline.observe("frontend", 0, graph);
    segment_pipeline.observe = [&](std::string_view pass, int rewrite_count, const Function& function) {
      pipeline.observe(pass == "frontend" ? segment_marker : pass, rewrite_count, function);
    };
  }
  LoopPlanner(graph, context, segment_pipeline, plan).run();
}

}  // namespace fw::driver
