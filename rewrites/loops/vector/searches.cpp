// Emits a row reduction as a search. `any`, `all` and a boolean `argmax` stop at the first element that
// decides the result. Another `argmax` finds the extremum of each block, without tracking indices, and then
// searches only the first block that holds the row's extremum.
#include <algorithm>
#include <limits>
#include <ranges>

#include "ir/analysis.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/loops/generalize.hpp"
#include "rewrites/loops/vector/reducers.hpp"
#include "rewrites/loops/vector/vectorizer.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

bool selects_maximum(const Op& reduction) {
  return reduction.code == Opcode::reduce_max || reduction.code == Opcode::reduce_argmax;
}

/// Whether the terms of `reduction` are bools, or their values as integers.
bool has_boolean_terms(const Function& kernel, const Op& reduction) {
  return kernel.dtype(reduction.operands[0]) == DType::boolean ||
         is_boolean_cast(kernel, reduction.operands[0]);
}

/// The bool `value`, or its negation, such that true decides the result of `reduction`.
Term emit_is_decisive(const VectorEmitter& emitter, const Op& reduction, Term value) {
  const Term truth = emitter.convert_to_mask(value);
  return selects_maximum(reduction) ? truth : ~truth;
}

}  // namespace

bool Vectorizer::is_search(const LoopPhase& phase) const {
  if (accumulators_.list_accumulators().size() != 1 || schedule_.buffers_terms || !phase.saved.empty())
    return false;
  double cycles = 0;
  for (const OpId id : phase.ops) {
    const Op& op = kernel_[id];
    // An early exit must not hide the failure of a later element.
    if (can_fail(kernel_, op)) return false;
    if (op.code != Opcode::index && schedule_.get_axes(op).contains(vector_axis_))
      cycles += estimate_cycles(kernel_, op);
  }
  const Accumulator& accumulator = accumulators_.list_accumulators()[0];
  if (accumulator.ascending_index == nullptr)
    return kernel_.dtype(accumulator.reduction->operands[0]) == DType::boolean;
  // In a short row, the mispredicted exit of the second pass costs more than tracking indices.
  return has_boolean_terms(kernel_, *accumulator.reduction) ||
         (!find_extent_bound(schedule_.nest, vector_axis_) &&
          cycles <= CostModel::max_searched_cycles_per_element);
}

Terms Vectorizer::emit_breaking_loop(
    const LoopRange& range, const Terms& initial,
    const std::function<std::pair<Term, Terms>(Term, const Terms&)>& emit_body) {
  Terms values{range.begin};
  values.append_range(initial);
  const auto types = values | std::views::transform(&Term::get_type) | std::ranges::to<std::vector>();
  const Terms results =
      emitter_.emit_while(range.begin < range.end, values, types, [&](const Terms& carried) {
        const auto [should_break, state] = emit_body(carried[0], {carried.begin() + 1, carried.end()});
        const Term next_counter = carried[0] + range.step;
        Terms yields{~should_break & (next_counter < range.end), next_counter};
        yields.append_range(state);
        return yields;
      });
  return {results.begin() + 1, results.end()};
}

Term Vectorizer::find_first_true(Term begin, Term end, bool needs_index,
                                 const std::function<Term()>& emit_mask) {
  const std::int64_t lane_count = schedule_.native_lane_count;
  const std::int64_t step = schedule_.main_loop_lane_count;
  // The index of the first true lane of `mask` in the current iteration, or else `fallback`.
  const auto select_first_index = [&](Term mask, Term fallback) {
    const std::int64_t part_length = std::min(body_.get_lane_count(), max_mask_bits);
    for (std::int64_t lane = body_.get_lane_count() - part_length; lane >= 0; lane -= part_length) {
      const Term bits = emitter_.emit_mask_bits(emitter_.emit_slice(mask, lane, part_length));
      const Term index = body_.get_counter(vector_axis_) + lane + popcount(~bits & (bits - 1));
      fallback = where(equal(bits, 0), fallback, needs_index ? index : begin);
    }
    return fallback;
  };
  Term first = end;
  Term tail_begin = begin;
  if (!has_short_rows()) {
    const auto test_iteration = [&](Term counter, const Terms&) {
      const LoopScope scope(body_, vector_axis_, counter, step);
      const Term mask = body_.broadcast_to_lanes(emit_mask());
      const Term any_part = reduce_lanes(emitter_, Opcode::reduce_max, {mask}, lane_count)[0];
      const Term is_found = not_equal(emitter_.emit_mask_bits(any_part), 0);
      const auto emit_found = [&] { return Terms{needs_index ? select_first_index(mask, end) : begin}; };
      return std::pair(is_found,
                       emitter_.emit_if(is_found, emit_found, [&] { return Terms{end}; }, /*is_rare=*/true));
    };
    const Term main_end = emit_main_loop_end(begin, end);
    first = emit_breaking_loop({begin, main_end, step}, {end}, test_iteration)[0];
    tail_begin = where(first < end, end, main_end);
  }
  return emit_vector_loop(tail_begin, end, VectorLoop::tail, {{first}}, [&](const State& state) {
    return State{
        {min(state[0][0], select_first_index(emit_mask() & emitter_.emit_active_mask(lane_count), end))}};
  })[0][0];
}

Term Vectorizer::find_extremum(const LoopPhase& phase, Term begin, Term end) {
  const Accumulator& accumulator = accumulators_.list_accumulators()[0];
  const std::int64_t lane_count = schedule_.native_lane_count;
  const Term identity = accumulators_.make_identity(accumulator, lane_count)[0];
  const bool has_nans = is_float(identity.get_dtype());
  const bool is_maximum = selects_maximum(*accumulator.reduction);
  // Both zeros are equal here, and a separate mask records NaNs, so a float extremum is one instruction.
  const auto combine = [&](const Terms& a, const Terms& b) {
    if (!has_nans) return Terms{is_maximum ? max(a[0], b[0]) : min(a[0], b[0])};
    Terms state{where(is_maximum ? b[0] < a[0] : a[0] < b[0], a[0], b[0])};
    if (a.size() > 1) state.push_back(a[1] | b[1]);
    return state;
  };
  const auto make_state = [&](Term values) {
    return has_nans ? Terms{values, not_equal(values, values)} : Terms{values};
  };
  const auto emit_iteration = [&](const State& state) {
    compute_terms(phase);
    Term values =
        body_.broadcast_to_lanes(body_.get_mapped(accumulator.reduction->operands[0], accumulator.instance));
    if (body_.is_masked()) values = where(emitter_.emit_active_mask(lane_count), values, identity);
    return State{combine(state[0], fold_lanes(emitter_, make_state(values), lane_count, combine))};
  };
  const Term main_end = emit_main_loop_end(begin, end);
  State state = emit_vector_loop(begin, main_end, VectorLoop::main, {make_state(identity)}, emit_iteration);
  state = emit_vector_loop(main_end, end, VectorLoop::tail, state, emit_iteration);
  const Term extremum = fold_lanes(emitter_, {state[0][0]}, 0, combine)[0];
  if (!has_nans) return extremum;
  return where(equal(emitter_.emit_mask_bits(state[0][1]), 0), extremum,
               emitter_.emit_float(identity.get_dtype(), std::numeric_limits<double>::quiet_NaN()));
}

Terms Vectorizer::search_row(const LoopPhase& phase) {
  const Accumulator& accumulator = accumulators_.list_accumulators()[0];
  const Op& reduction = *accumulator.reduction;
  const DType dtype = kernel_.dtype(reduction.operands[0]);
  const Op* index_op = accumulator.ascending_index;
  const auto get_values = [&] {
    return index_op != nullptr ? body_.get_mapped(reduction.operands[0], accumulator.instance)
                               : body_.combine_terms(reduction, accumulator.instance)[0];
  };
  const Term extent = emit_extent(vector_axis_);
  Terms state;  // the value, and its index along the vectorised axis
  if (has_boolean_terms(kernel_, reduction)) {
    const Term first = find_first_true(zero_, extent, index_op != nullptr, [&] {
      compute_terms(phase);
      return emit_is_decisive(emitter_, reduction, get_values());
    });
    const Term is_found = first < extent;
    state = {cast(selects_maximum(reduction) ? is_found : ~is_found, dtype), where(is_found, first, zero_)};
  } else {
    const std::int64_t block_length = CostModel::extremum_block_bytes / size_of(dtype);
    const auto get_block_end = [&](Term begin) { return min(begin + block_length, extent); };
    state =
        emitter_.emit_loop({0, extent, block_length}, {accumulators_.make_identity(accumulator, 0)[0], zero_},
                           [&](Term begin, const Terms& best) {
                             const Term extremum = find_extremum(phase, begin, get_block_end(begin));
                             return combine_ordered_states(reduction.code, best, {extremum, begin});
                           });
    const Term end = get_block_end(state[1]);
    const Term first = find_first_true(state[1], end, true, [&] {
      emit_phase_ops(phase);
      const Term values = get_values();
      return is_float(dtype) ? equal(values, state[0]) | not_equal(values, values) : equal(values, state[0]);
    });
    state[1] = min(first, end - 1);  // in range even if another thread has changed the data
  }
  if (index_op == nullptr) return {state[0]};
  return {state[0], body_.emit_address(*index_op, accumulator.instance) +
                        state[1] * body_.emit_stride(*index_op, vector_axis_)};
}

Term Vectorizer::emit_is_decided(const Terms& state) {
  const Accumulator& accumulator = accumulators_.list_accumulators()[0];
  if (!has_boolean_terms(kernel_, *accumulator.reduction)) return emitter_.emit_integer(DType::boolean, 0);
  return emit_is_decisive(emitter_, *accumulator.reduction, state[0]) & emit_indices_ascend();
}

Term Vectorizer::emit_indices_ascend() {
  Term indices_ascend = emitter_.emit_integer(DType::boolean, 1);
  const Op* index_op = accumulators_.list_accumulators()[0].ascending_index;
  for (std::size_t axis = 0; index_op != nullptr && axis < vector_axis_; ++axis) {
    if (schedule_.reduced_axes.contains(axis))
      indices_ascend =
          indices_ascend & (body_.emit_stride(*index_op, axis) > body_.emit_stride(*index_op, axis + 1));
  }
  return indices_ascend;
}

Terms Vectorizer::search_rows(const LoopPhase& phase, std::size_t axis) {
  body_.emit_ready_ops(phase.ops);
  while (!schedule_.reduced_axes.contains(axis)) ++axis;
  if (axis == vector_axis_) return search_row(phase);
  const Op& reduction = *accumulators_.list_accumulators()[0].reduction;
  const auto search_inner_axes = [&](Term counter, const Terms& earlier) {
    const LoopScope scope(body_, axis, counter);
    const Terms inner = search_rows(phase, axis + 1);
    return std::pair(emit_is_decided(inner), combine_states(reduction.code, earlier, inner));
  };
  return emit_breaking_loop(
      {zero_, emit_extent(axis)},
      make_identity_state(emitter_, reduction.code, kernel_.dtype(reduction.operands[0])), search_inner_axes);
}

Accumulators::State Vectorizer::emit_search(const LoopPhase& phase) {
  const Terms state = search_rows(phase, 0);
  if (count_row_phases() == 1 && !std::ranges::contains(schedule_.nest.reduced, 0) &&
      has_boolean_terms(kernel_, *accumulators_.list_accumulators()[0].reduction)) {
    metadata_.is_search = true;
    accumulators_.write_partial(zero_, zero_, {{emit_is_decided(state)}});
  }
  return {state};
}

}  // namespace fw::rewrites
