// Reduces one block of a nest whose vectorised axis is reduced.
#include <algorithm>
#include <optional>
#include <ranges>

#include "rewrites/cost_model.hpp"
#include "rewrites/loops/vector/interleaved.hpp"
#include "rewrites/loops/vector/reducers.hpp"
#include "rewrites/loops/vector/vectorizer.hpp"

namespace fw::rewrites {

using namespace ir;
using State = Accumulators::State;

namespace {

/// For an accumulator whose order is not fixed.
Terms accumulate_vector(const Accumulator& accumulator, const Terms& values, const Terms& terms) {
  return (accumulator.ascending_index != nullptr ? combine_ordered_states : combine_states)(
      accumulator.reduction->code, values, terms);
}

}  // namespace

State Vectorizer::make_loop_identity(std::int64_t lane_count) {
  return accumulators_.transform_states([&](const Accumulator& accumulator) {
    if (!accumulator.has_fixed_order()) return accumulators_.make_identity(accumulator, lane_count);
    return interleaved::make_queue(accumulators_.make_identity(accumulator, 0)[0], lane_count);
  });
}

State Vectorizer::reduce_in_main_loop(Term begin, Term end, const std::function<State()>& emit_terms) {
  const State initial = make_loop_identity(schedule_.main_loop_lane_count);
  const auto add_terms = [&](const Accumulator& accumulator, const Terms& values, const Terms& terms) {
    if (!accumulator.has_fixed_order()) return accumulate_vector(accumulator, values, terms);
    return interleaved::add_terms(emitter_, accumulator.reduction->code, values, terms[0]);
  };
  const auto convert_to_native_lanes = [&](const Accumulator& accumulator, const Terms& values) {
    if (accumulator.has_fixed_order())
      return interleaved::split_queue(emitter_, values, schedule_.native_lane_count);
    return reduce_lanes(emitter_, accumulator.reduction->code, values, schedule_.native_lane_count);
  };
  const auto emit_iteration = [&](const State& state) {
    return accumulators_.transform_states(add_terms, state, emit_terms());
  };
  return accumulators_.transform_states(
      convert_to_native_lanes, emit_vector_loop(begin, end, VectorLoop::main, initial, emit_iteration));
}

// The last iteration overlaps the previous one, which moves its terms to other lanes. A sum with a fixed
// order therefore carries each iteration's terms after its queue, and adds them in the next iteration. Those
// of the last iteration are rotated to the correct lanes and added after the loop.
State Vectorizer::reduce_in_tail_loop(Term begin, Term end, const State& initial,
                                      const std::function<State()>& emit_terms) {
  const std::int64_t lane_count = schedule_.native_lane_count;
  const auto get_identity = [&](const Accumulator& accumulator) {
    return accumulators_.make_identity(accumulator, lane_count)[0];
  };
  const auto flush_pending = [&](const Accumulator& accumulator, Terms values, std::optional<Term> rotation) {
    const Term pending = rotation ? emitter_.emit_rotate(values.back(), *rotation) : values.back();
    values.pop_back();
    return interleaved::add_terms(emitter_, accumulator.reduction->code, std::move(values), pending);
  };
  const auto append_pending = [&](const Accumulator& accumulator, Terms values) {
    if (!accumulator.has_fixed_order()) return values;
    std::ranges::rotate(values, values.end() - 1);  // the first flush, of the identity, undoes this
    values.push_back(get_identity(accumulator));
    return values;
  };
  const auto emit_iteration = [&](const State& state) {
    const State new_terms = emit_terms();
    const Term is_active = emitter_.emit_active_mask(lane_count);
    const auto add_terms = [&](const Accumulator& accumulator, const Terms& values, const Terms& terms) {
      if (accumulator.has_fixed_order()) {
        Terms next = flush_pending(accumulator, values, std::nullopt);
        next.push_back(where(is_active, terms[0], get_identity(accumulator)));
        return next;
      }
      Terms next = accumulate_vector(accumulator, values, terms);
      if (accumulator.is_mask_count) return next;
      for (const auto& [value, previous] : std::views::zip(next, values))
        value = where(is_active, value, previous);
      return next;
    };
    return accumulators_.transform_states(add_terms, state, new_terms);
  };
  const State final_state = emit_vector_loop(
      begin, end, VectorLoop::tail, accumulators_.transform_states(append_pending, initial), emit_iteration);

  const Term last_counter = end - min(end, lane_count);
  const auto finish_sum = [&](const Accumulator& accumulator, const Terms& values) {
    if (!accumulator.has_fixed_order()) return values;
    return Terms{interleaved::reduce_queue(emitter_, accumulator.reduction->code,
                                           flush_pending(accumulator, values, begin - last_counter))};
  };
  return accumulators_.transform_states(finish_sum, final_state);
}

State Vectorizer::reduce_range(Term begin, Term end, const std::function<State()>& emit_terms) {
  if (has_short_rows())
    return reduce_in_tail_loop(begin, end, make_loop_identity(schedule_.native_lane_count), emit_terms);
  const Term main_end = emit_main_loop_end(begin, end);
  return reduce_in_tail_loop(main_end, end, reduce_in_main_loop(begin, main_end, emit_terms), emit_terms);
}

void Vectorizer::compute_terms(const LoopPhase& phase) {
  if (streaming_ && &phase == schedule_.reduction_phases.data()) {
    prefetch_loads(phase.ops,
                   select_prefetch_distance(
                       CostModel::row_reduction_short_prefetch_rows,
                       schedule_.is_banded() ? band_rows : CostModel::row_reduction_long_prefetch_rows));
  }
  emit_phase_ops(phase);
}

Term Vectorizer::count_true_terms(const Accumulator& accumulator) {
  Term count = zero_;
  for (const Terms& term : body_.list_terms(*accumulator.reduction, accumulator.instance)) {
    Term mask = body_.broadcast_to_lanes(emitter_.convert_to_mask(term[0]));
    if (body_.is_masked()) mask = mask & emitter_.emit_active_mask(body_.get_lane_count());
    count = count + emitter_.emit_count_true(mask);
  }
  return cast(count, kernel_.dtype(accumulator.reduction->result()));
}

State Vectorizer::reduce_block_directly(const LoopPhase& phase, Term begin, Term end) {
  const auto get_terms = [&](const Accumulator& accumulator) {
    const Op& reduction = *accumulator.reduction;
    if (accumulator.is_mask_count) return Terms{count_true_terms(accumulator)};
    if (accumulator.ascending_index == nullptr) {
      Terms terms = body_.combine_terms(reduction, accumulator.instance);
      for (Term& term : terms) term = accumulator.has_fixed_order() ? body_.broadcast_to_lanes(term) : term;
      return terms;
    }
    const DType offset_dtype = accumulators_.make_identity(accumulator, 0)[1].get_dtype();
    const Term lane_indices = emitter_.emit_lane_indices(body_.get_lane_count());
    return Terms{
        body_.get_mapped(reduction.operands[0], accumulator.instance),
        cast(body_.get_counter(vector_axis_) - begin, offset_dtype) + cast(lane_indices, offset_dtype)};
  };
  const auto emit_terms = [&] {
    compute_terms(phase);
    return accumulators_.transform_states(get_terms);
  };
  if (schedule_.order == ReductionOrder::pairwise) {
    const LoopScope scope(body_, vector_axis_, begin);
    return emit_terms();
  }
  const auto convert_offsets = [&](const Accumulator& accumulator, Terms values) {
    if (accumulator.ascending_index == nullptr) return values;
    const Op& index_op = *accumulator.ascending_index;
    const Term axis_index = begin + cast(values[1], DType::int64);
    values[1] = body_.emit_address(index_op, accumulator.instance) +
                axis_index * body_.emit_stride(index_op, vector_axis_);
    return values;
  };
  return accumulators_.transform_states(convert_offsets, reduce_range(begin, end, emit_terms));
}

State Vectorizer::reduce_block_through_buffer(const LoopPhase& phase, Term begin, Term end) {
  const auto block_axis = static_cast<std::size_t>(schedule_.nest.block_axis);
  std::int64_t terms_per_lane = 1;
  for (std::size_t axis = vector_axis_ + 1; axis < schedule_.nest.rank(); ++axis)
    terms_per_lane *= schedule_.nest.reduced[axis] != 0 ? schedule_.nest.extents[axis] : 1;
  const std::int64_t capacity =
      schedule_.order == ReductionOrder::sequential ? sequential_block_length : interleaved_block_length;

  // Each buffer is padded on both sides for the inactive lanes of one iteration.
  const std::int64_t padding_bytes = terms_per_lane * cache_line_bytes;
  std::int64_t total_bytes = 0;
  const State buffers = accumulators_.transform_states([&](const Accumulator& accumulator) {
    Terms addresses;
    for (const ValueId result : accumulator.reduction->results) {
      total_bytes += round_up(capacity * size_of(kernel_.dtype(result)), cache_line_bytes) + padding_bytes;
      addresses.push_back(emitter_.emit_parameter(slot::partials) - total_bytes);
    }
    return addresses;
  });
  metadata_.block_buffer_bytes = std::max(metadata_.block_buffer_bytes, total_bytes + padding_bytes);

  const auto write_terms = [&](VectorLoop loop) {
    compute_terms(phase);
    Term index = body_.get_counter(block_axis) - begin;
    for (std::size_t axis = block_axis + 1; axis <= vector_axis_; ++axis)
      index = index * emit_extent(axis) + body_.get_counter(axis);
    for (const auto& [accumulator, addresses] : std::views::zip(accumulators_.list_accumulators(), buffers)) {
      const std::vector<Terms> terms = body_.list_terms(*accumulator.reduction, accumulator.instance);
      for (const auto& [operand, buffer] : std::views::enumerate(addresses)) {
        // A masked store is slow. With the active lanes rotated to the front, all lanes can be written,
        // because later terms overwrite the inactive ones.
        const std::int64_t element_bytes = size_of(terms[0][operand].get_dtype());
        const bool rotates = loop == VectorLoop::tail && element_bytes >= 4;
        const Term row_begin = block_axis == vector_axis_ ? begin : zero_;
        const Term overlap =
            rotates ? (row_begin - body_.get_counter(vector_axis_)) & (schedule_.native_lane_count - 1)
                    : zero_;
        Terms values;
        for (const Terms& term : terms) {
          const Term vector = body_.broadcast_to_lanes(term[operand]);
          values.push_back(rotates ? emitter_.emit_rotate(vector, overlap) : vector);
        }
        emitter_.emit_write(buffer + (index + overlap) * terms_per_lane * element_bytes,
                            emitter_.emit_int64(terms_per_lane * element_bytes), values, 0, rotates);
      }
    }
  };
  Term term_count = (end - begin) * terms_per_lane;
  if (block_axis == vector_axis_) {
    emit_main_and_tail_loops(begin, emit_main_loop_end(begin, end), end, write_terms);
  } else {
    for (std::size_t axis = block_axis + 1; axis <= vector_axis_; ++axis)
      term_count = term_count * emit_extent(axis);
    emitter_.emit_loop({begin, end}, [&](Term counter) {
      const LoopScope scope(body_, block_axis, counter);
      emit_outer_loops(schedule_.reduced_axes - AxisSet::make_prefix(block_axis + 1), phase.ops,
                       [&] { emit_main_and_tail_loops(write_terms); });
    });
  }

  const auto read_terms = [&](Term index, std::int64_t lane_count) {
    const auto read_buffers = [&](const Accumulator& accumulator, const Terms& addresses) {
      Terms values;
      for (const auto& [address, result] : std::views::zip(addresses, accumulator.reduction->results)) {
        const DType dtype = kernel_.dtype(result);
        values.push_back(emitter_.emit_contiguous_read(address + index * size_of(dtype),
                                                       make_vector_type(dtype, lane_count)));
      }
      return values;
    };
    return accumulators_.transform_states(read_buffers, buffers);
  };
  if (schedule_.order != ReductionOrder::sequential)
    return reduce_range(zero_, term_count,
                        [&] { return read_terms(body_.get_counter(vector_axis_), body_.get_lane_count()); });
  return accumulators_.emit_loop({0, term_count}, accumulators_.make_identity(0),
                                 [&](Term index, const State& state) {
                                   return accumulators_.merge_states(state, read_terms(index, 0));
                                 });
}

}  // namespace fw::rewrites
