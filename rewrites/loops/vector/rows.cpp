// Emits the loop phases of a nest whose vectorised axis is reduced.
#include "rewrites/cost_model.hpp"
#include "rewrites/loops/generalize.hpp"
#include "rewrites/loops/vector/reducers.hpp"
#include "rewrites/loops/vector/vectorizer.hpp"

namespace fw::rewrites {

using namespace ir;

std::int64_t Vectorizer::count_row_phases() const {
  return std::ssize(schedule_.reduction_phases) + (schedule_.elementwise_phase.stores.empty() ? 0 : 1);
}

bool Vectorizer::has_short_rows() const {
  const std::optional<std::int64_t> bound = find_extent_bound(schedule_.nest, vector_axis_);
  return bound && *bound <= schedule_.main_loop_lane_count;
}

Accumulators::State Vectorizer::reduce_row(const LoopPhase& phase) {
  if (is_search(phase)) return emit_search(phase);
  const auto reduce_block =
      schedule_.buffers_terms ? &Vectorizer::reduce_block_through_buffer : &Vectorizer::reduce_block_directly;
  State state;
  // A row of bounded length is one block, for which the stack of partial results would cost more than the
  // row.
  if (find_extent_bound(schedule_.nest, vector_axis_) && !schedule_.buffers_terms &&
      schedule_.order != ReductionOrder::pairwise) {
    body_.emit_ready_ops(phase.ops);
    state = reduce_block_directly(phase, zero_, emit_extent(vector_axis_));
  } else {
    emit_block_loops(phase, [&](const Block& block) {
      state = (this->*reduce_block)(phase, block.begin, block.end);
      accumulators_.push_partial(state, block.levels, zero_);
    });
    state = accumulators_.read_partial(zero_, zero_, state);
  }
  const auto reduce_to_scalars = [&](const Accumulator& accumulator, const Terms& values) {
    return reduce_lanes(emitter_, accumulator.reduction->code, values, 0);
  };
  return accumulators_.transform_states(reduce_to_scalars, state);
}

void Vectorizer::emit_row_phase(std::int64_t phase_index) {
  const bool is_last = phase_index == count_row_phases() - 1;
  if (is_last) body_.emit_ready_ops(schedule_.reduced_result_phase.ops);
  if (phase_index < std::ssize(schedule_.reduction_phases)) {
    const LoopPhase& phase = schedule_.reduction_phases[phase_index];
    accumulators_.begin_phase(phase);
    accumulators_.bind_results(reduce_row(phase));
    body_.finish_phase();
  } else {
    const LoopPhase& phase = schedule_.elementwise_phase;
    emit_outer_loops(schedule_.reduced_axes, phase.ops, [&] { emit_elementwise_loops(phase); });
  }
  if (!is_last) return;
  emit_phase_ops(schedule_.reduced_result_phase);
  emit_stores(schedule_.reduced_result_phase);
}

void Vectorizer::emit_row_phases() {
  for (std::int64_t phase_index = 0; phase_index < count_row_phases(); ++phase_index)
    emit_row_phase(phase_index);
}

void Vectorizer::emit_pipelined_row_phases(std::size_t axis) {
  // Each result that is forwarded to later phases has one entry for each pipelined row.
  constexpr std::int64_t entry_bytes = 8;
  constexpr std::int64_t result_bytes = abi::max_pipelined_rows * entry_bytes;
  metadata_.max_pipelined_row_length = CostModel::max_pipelined_row_elements;
  std::vector<std::pair<ValueId, UnrollIndex>> forwarded;
  const auto emit_forwarded_address = [&](std::int64_t index) {
    return emitter_.emit_parameter(slot::saved_values) + pipeline_index_ * entry_bytes +
           -(index + 1) * result_bytes;
  };
  const auto emit_phase = [&](std::int64_t phase_index, Term row) {
    const LoopScope scope(body_, axis, row);
    pipeline_index_ = row & (abi::max_pipelined_rows - 1);
    for (std::int64_t index = 0; index < std::ssize(forwarded); ++index) {
      const auto [value, instance] = forwarded[index];
      body_.set_mapped(value, instance,
                       emitter_.emit_contiguous_read(emit_forwarded_address(index), {kernel_.dtype(value)}));
    }
    emit_row_phase(phase_index);
    if (phase_index == count_row_phases() - 1) return;
    for (const auto& [value, instance] : accumulators_.list_results()) {
      emitter_.emit_contiguous_write(emit_forwarded_address(std::ssize(forwarded)),
                                     body_.get_mapped(value, instance));
      forwarded.emplace_back(value, instance);
    }
  };
  const Term lag = min(emitter_.emit_parameter(slot::pipeline_pitch), 1);
  emitter_.emit_loop({0, emit_extent(axis) + lag * (count_row_phases() - 1)}, [&](Term counter) {
    for (std::int64_t phase_index = 0; phase_index < count_row_phases(); ++phase_index) {
      const Term row = counter - lag * phase_index;
      // The guard is a loop with a trip count of 0 or 1, so that nothing is hoisted for a row that is out of
      // range.
      const Term is_in_range = bitcast(row, DType::uint64) < bitcast(emit_extent(axis), DType::uint64);
      emitter_.emit_loop({0, cast(is_in_range, DType::int64)},
                         [&](Term zero) { emit_phase(phase_index, row + zero); });
    }
  });
  metadata_.forwarded_bytes = round_up(std::ssize(forwarded) * result_bytes, cache_line_bytes);
}

}  // namespace fw::rewrites
