// Converts a nest-level function to the steps of a plan: one kernel per nest, with its frame, its buffers and
// its estimated cycles.
#include "driver/plan_builder.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "ir/analysis.hpp"
#include "ir/vector.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/loops/buffer_uses.hpp"
#include "rewrites/loops/generalize.hpp"
#include "rewrites/loops/scan_analysis.hpp"

namespace fw::driver {
namespace {

using namespace ir;
using abi::Buffer;
using abi::BufferBinding;
using abi::cache_line_bytes;
using abi::StagingCopy;
using abi::Step;
using rewrites::CostModel;

bool is_column_reduction(const Nest& nest) {
  return nest.has_looped_reduction() && nest.reduced[nest.get_vector_axis()] == 0;
}

/// The distance from the first to the last byte of `access`. It is below the bytes of overlapping windows.
double get_span_bytes(const Access& access, const Type& type) {
  auto bytes = static_cast<double>(size_of(type.dtype));
  for (std::size_t axis = 0; axis < type.shape.size(); ++axis)
    bytes += std::abs(static_cast<double>(access.strides[axis])) * static_cast<double>(type.shape[axis] - 1);
  return bytes;
}

class PlanBuilder {
 public:
  PlanBuilder(const Function& program, const rewrites::Context& context, Plan& plan)
      : program_(program), context_(context), plan_(plan), buffers_(program.values.size()) {}

  void run() {
    const Values& results = program_.body().yields;
    for (const OpId id : program_.body().ops) {
      const Op& op = program_[id];
      if (op.code == Opcode::input || op.code == Opcode::output) {
        buffers_[to_index(op.result())] = {
            op.code == Opcode::input ? Buffer::Kind::input : Buffer::Kind::result,
            static_cast<std::uint32_t>(get_buffer_index(op))};
      } else if (op.code == Opcode::temporary) {
        buffers_[to_index(op.result())] = {Buffer::Kind::temporary,
                                           static_cast<std::uint32_t>(plan_.temporaries.size())};
        const Type& type = program_.type(op.result());
        plan_.temporaries.push_back(
            {rewrites::get_byte_count(type), type.shape.empty() ? 0 : size_of(type.dtype)});
      } else if (op.code == Opcode::nest) {
        plan_.steps.push_back(build_step(op));
      }
    }
    for (const ValueId result : results) {
      const Type& type = program_.type(result);
      const View layout(static_cast<void*>(nullptr), type.dtype, type.shape,
                        get_access(*program_.get_producer(result)).strides);
      plan_.results.push_back({layout, buffers_[to_index(result)]});
    }
    for (const auto& [temporary, step] : last_uses_) plan_.steps[step].last_uses.push_back(temporary);
  }

 private:
  Buffer record_use(ValueId value, Step& step) {
    const Buffer buffer = buffers_[to_index(value)];
    if (buffer.kind == Buffer::Kind::temporary &&
        last_uses_.insert_or_assign(buffer.index, plan_.steps.size()).second) {
      step.first_uses.push_back(buffer.index);
    }
    return buffer;
  }

  Step build_step(const Op& nest) {
    rewrites::ParameterizedNest parameterized = rewrites::generalize(program_, nest);
    plan_.step_sources.push_back(
        {KernelCacheEntry::find_or_insert(std::move(parameterized.function), *plan_.formula),
         std::move(parameterized.sites)});
    Step step{.nest = Nest::decode(nest.attributes),
              .kernel = &plan_.step_sources.back().kernel->get_variants(),
              .frame = std::move(parameterized.frame)};
    step.is_peeled = nest.piece != 0;
    step.is_tiled = step.nest.tile != step.nest.extents;
    for (const OpId id : program_[nest.regions[0]].ops) {
      const Op& op = program_[id];
      if (op.code == Opcode::stage) add_staging_copy(op, step);
      if (op.results.empty()) continue;
      if (step.nest.band == 0 && rewrites::is_serial_scan(program_, op, step.nest.get_vector_axis()))
        step.cycles +=
            CostModel::serial_scan_cycles_per_element * static_cast<double>(step.nest.extents.product());
      const ValueId counted_value = is_reduction(op.code) ? op.operands[0] : op.result();
      step.cycles += rewrites::estimate_cycles(program_, op) *
                     static_cast<double>(program_.shape(counted_value).product());
    }
    program_.walk(nest.regions[0], [&](OpId id) {
      step.has_data_dependent_cost = step.has_data_dependent_cost || program_[id].code == Opcode::while_;
    });
    allows_nontemporal_stores_ = true;
    for (const auto& [op, slot] : parameterized.accesses) add_binding(*op, slot, step);
    step.cycles += (step.bytes_read + step.bytes_written) / CostModel::plan_step_bytes_per_cycle;
    // A sequential row cannot be peeled to a cache line, and the rows of its band would fill lines in parts.
    step.streaming_only_prefetches = is_column_reduction(step.nest) ||
                                     step.nest.is_sequential(step.nest.get_vector_axis()) ||
                                     (step.nest.has_looped_reduction() &&
                                      CostModel::has_negligible_stores(step.bytes_read, step.bytes_written));
    if (step.streaming_only_prefetches) step.streaming_requires_alignment = false;
    step.streaming_threshold_bytes = get_streaming_threshold(step);
    return step;
  }

  [[nodiscard]] double get_streaming_threshold(const Step& step) const {
    if (step.streaming_only_prefetches) return context_.target.get_cached_bytes();
    if (!allows_nontemporal_stores_) return std::numeric_limits<double>::infinity();
    return context_.get_cost_model().get_nontemporal_threshold_bytes(step.bytes_read, step.bytes_written);
  }

  /// A non-temporal store to a partial cache line is slow, so short rows use none unless all are aligned.
  void restrict_streaming_for_short_rows(const Access& store, std::int64_t row_bytes, Step& step) {
    if (row_bytes >= CostModel::min_unaligned_streaming_row_bytes) return;
    std::int64_t alignment_bits = store.offset | row_bytes;
    for (std::size_t axis = 0; axis < step.nest.get_vector_axis(); ++axis)
      alignment_bits |= store.strides[axis];
    if (row_bytes < CostModel::min_aligned_streaming_row_bytes || alignment_bits % cache_line_bytes != 0)
      allows_nontemporal_stores_ = false;
    step.streaming_requires_alignment = true;
  }

  void add_staging_copy(const Op& op, Step& step) {
    const Type& type = program_.type(op.result());
    const Access access = get_access(op);
    const StagingCopy stage{.source = record_use(op.operands[0], step),
                            .source_offset = access.offset,
                            .source_strides = access.strides,
                            .element_bytes = size_of(type.dtype),
                            .period = get_staging_period(op),
                            .row_bytes = type.shape[step.nest.get_vector_axis()] * size_of(type.dtype),
                            .scratch_offset = step.staged_bytes};
    // A periodic copy is read from any phase, and for one vector past any index in its period.
    const std::int64_t element_count =
        stage.period == 0 ? type.shape.product() : 2 * stage.period + max_lane_count;
    step.staged_bytes += rewrites::round_up(element_count * stage.element_bytes, cache_line_bytes);
    buffers_[to_index(op.result())] = {Buffer::Kind::staged,
                                       static_cast<std::uint32_t>(step.staging_copies.size())};
    step.staging_copies.push_back(stage);
  }

  [[nodiscard]] bool is_input_memory(Buffer buffer) const {
    const auto overlaps = [&](const rewrites::Overlap& overlap) {
      return buffer == Buffer{Buffer::Kind::result, static_cast<std::uint32_t>(overlap.output)};
    };
    return buffer.kind == Buffer::Kind::input || std::ranges::any_of(context_.overlaps, overlaps);
  }

  void add_tile_binding(const Op& op, BufferBinding binding, Step& step) {
    binding.is_partial = true;
    binding.is_store = writes_buffer(op.code);
    step.bindings.push_back(binding);
    if (!binding.is_store) return;
    step.overwrites_input = step.overwrites_input || is_input_memory(binding.buffer);
    step.cycles += rewrites::estimate_cycles(program_, op) * static_cast<double>(step.nest.extents.product());
  }

  void add_binding(const Op& op, std::int64_t slot, Step& step) {
    BufferBinding binding{slot, op.code == Opcode::index ? Buffer{} : record_use(op.operands[0], step)};
    if (rewrites::has_tile_strides(op.code)) {
      add_tile_binding(op, binding, step);
      return;
    }
    const Type& type = program_.type(get_accessed_value(op));
    const double bytes = static_cast<double>(type.shape.product()) * static_cast<double>(size_of(type.dtype));
    const auto same_buffer = [&](const BufferBinding& other) { return other.buffer == binding.buffer; };
    const bool is_already_bound = std::ranges::any_of(step.bindings, same_buffer);
    const std::size_t vector_axis = step.nest.get_vector_axis();
    const std::int64_t stride =
        varies_along(type.shape, vector_axis) ? std::abs(get_access(op).strides[vector_axis]) : 0;
    if (op.code != Opcode::index)
      step.cycles += static_cast<double>(type.shape.product()) *
                     CostModel::estimate_strided_access_cycles(stride, size_of(type.dtype));
    if (op.code == Opcode::store) {
      binding.is_store = true;
      step.bytes_written += bytes;
      binding.is_partial =
          step.nest.sequential_axes == 0 && type.shape.product() != step.nest.extents.product();
      const bool overwrites_input = is_input_memory(binding.buffer);
      step.overwrites_input = step.overwrites_input || overwrites_input;
      // A cache line that was just read is in the cache, and a non-temporal store would have to evict it.
      if (overwrites_input || is_already_bound) allows_nontemporal_stores_ = false;
      if (stride != 0)
        restrict_streaming_for_short_rows(get_access(op), stride * step.nest.extents[vector_axis], step);
    } else if (op.code != Opcode::index && !is_already_bound) {
      const bool is_periodic = binding.buffer.kind == Buffer::Kind::staged &&
                               step.staging_copies[binding.buffer.index].period != 0;
      const bool may_overlap_itself = op.code == Opcode::load && binding.buffer.kind != Buffer::Kind::staged;
      step.bytes_read += is_periodic          ? 0
                         : may_overlap_itself ? std::min(bytes, get_span_bytes(get_access(op), type))
                                              : bytes;
    }
    step.bindings.push_back(binding);
  }

  const Function& program_;
  const rewrites::Context& context_;
  Plan& plan_;
  std::vector<Buffer> buffers_;
  std::unordered_map<std::uint32_t, std::size_t> last_uses_;
  // Of the current step:
  bool allows_nontemporal_stores_ = true;
};

}  // namespace

void build_steps(const Function& program, const rewrites::Context& context, Plan& plan) {
  PlanBuilder(program, context, plan).run();
}

}  // namespace fw::driver
