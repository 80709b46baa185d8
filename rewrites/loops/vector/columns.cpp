// Emits the loops of a nest that reduces outer axes only, so that each lane accumulates one column.
#include "rewrites/cost_model.hpp"
#include "rewrites/loops/vector/vectorizer.hpp"

namespace fw::rewrites {

using namespace ir;

Accumulators::State Vectorizer::accumulate_row(const LoopPhase& phase, const State& state) {
  emit_phase_ops(phase);
  State next = accumulators_.add_terms(state);
  emit_stores(schedule_.elementwise_phase);
  return next;
}

Accumulators::State Vectorizer::emit_row_loops(std::size_t axis, const LoopRange& range, const State& initial,
                                               const std::function<State(const State&)>& emit_row) {
  return accumulators_.emit_loop(range, initial, [&](Term counter, const State& state) {
    const LoopScope scope(body_, axis, counter);
    return axis + 1 == vector_axis_ ? emit_row(state)
                                    : emit_row_loops(axis + 1, {0, emit_extent(axis + 1)}, state, emit_row);
  });
}

void Vectorizer::reduce_column_major(const LoopPhase& phase, const Block& block) {
  body_.emit_ready_ops(phase.ops);
  const auto emit_row = [&](const State& state) {
    if (streaming_) prefetch_loads(phase.ops, sequential_block_length);
    return accumulate_row(phase, state);
  };
  const State result = emit_row_loops(schedule_.nest.block_axis, {block.begin, block.end},
                                      accumulators_.make_identity(body_.get_lane_count()), emit_row);
  accumulators_.push_partial(result, block.levels, body_.get_counter(vector_axis_));
}

void Vectorizer::reduce_row_major(const LoopPhase& phase, const Block& block, Term end) {
  const State identity = accumulators_.make_identity(schedule_.main_loop_lane_count);
  const auto read_state = [&] {
    return accumulators_.read_partial(block.levels.size, body_.get_counter(vector_axis_), identity);
  };
  const auto write_state = [&](const State& state) {
    accumulators_.write_partial(block.levels.size, body_.get_counter(vector_axis_), state);
  };
  const auto emit_main_loop = [&](const auto& emit_body) {
    emit_vector_loop(zero_, end, VectorLoop::main, [&](VectorLoop) { emit_body(); });
  };
  emit_main_loop([&] { write_state(identity); });
  const auto emit_row = [&](const State& state) {
    prefetch_loads(phase.ops, select_prefetch_distance(CostModel::column_reduction_short_prefetch_rows,
                                                       CostModel::column_reduction_long_prefetch_rows));
    return accumulate_row(phase, state);
  };
  emitter_.emit_loop({block.begin, block.end, CostModel::column_reduction_jammed_rows}, [&](Term first_row) {
    const LoopRange rows{first_row, min(first_row + CostModel::column_reduction_jammed_rows, block.end)};
    emit_main_loop([&] {
      body_.emit_ready_ops(phase.ops);
      write_state(emit_row_loops(schedule_.nest.block_axis, rows, read_state(), emit_row));
    });
  });
  emit_main_loop(
      [&] { accumulators_.push_partial(read_state(), block.levels, body_.get_counter(vector_axis_)); });
}

double Vectorizer::estimate_row_invariant_cycles(const LoopPhase& phase, std::size_t axis) const {
  double cycles = 0;
  for (const OpId id : phase.ops) {
    const Op& op = kernel_[id];
    const AxisSet axes = schedule_.get_axes(op);
    if (axes.contains(vector_axis_) && !axes.contains(axis)) cycles += estimate_cycles(kernel_, op);
  }
  return cycles;
}

void Vectorizer::emit_column_reduction() {
  const LoopPhase& reduction_phase = schedule_.reduction_phases.at(0);
  accumulators_.begin_phase(reduction_phase);
  const LoopPhase phase{.ops = collect_ops({&reduction_phase, &schedule_.elementwise_phase})};
  const bool is_row_major = streaming_ && estimate_row_invariant_cycles(phase, vector_axis_ - 1) <=
                                              CostModel::max_row_invariant_cycles_per_element;
  emit_block_loops(phase, [&](const Block& block) {
    const auto reduce_columns = [&](VectorLoop) { reduce_column_major(phase, block); };
    const Term extent = emit_extent(vector_axis_);
    const Term main_end = emit_main_loop_end(zero_, extent);
    if (is_row_major) {
      reduce_row_major(phase, block, main_end);
    } else {
      emit_vector_loop(zero_, main_end, VectorLoop::main, reduce_columns);
    }
    emit_vector_loop(main_end, extent, VectorLoop::tail, reduce_columns);
  });
  body_.finish_phase();
  emit_main_and_tail_loops([&](VectorLoop) {
    const State prototype = accumulators_.make_identity(body_.get_lane_count());
    accumulators_.bind_results(accumulators_.read_partial(zero_, body_.get_counter(vector_axis_), prototype));
    emit_phase_ops(schedule_.reduced_result_phase);
    emit_stores(schedule_.reduced_result_phase);
  });
}

}  // namespace fw::rewrites
