#include "rewrites/loops/vector/accumulators.hpp"

#include <algorithm>
#include <ranges>

#include "ir/vector.hpp"
#include "rewrites/loops/vector/reducers.hpp"

namespace fw::rewrites {

using namespace ir;
using State = Accumulators::State;

namespace {

Terms flatten_state(const State& state) { return state | std::views::join | std::ranges::to<Terms>(); }

/// The inverse of `flatten_state`, for a state with the structure of `prototype`.
State unflatten_state(const Terms& values, State prototype) {
  std::ranges::copy(values, std::views::join(prototype).begin());
  return prototype;
}

}  // namespace

void Accumulators::begin_phase(const LoopPhase& phase) {
  accumulators_.clear();
  for (const OpId id : phase.reductions) {
    const Op& op = kernel_[id];
    for (const UnrollIndex instance : body_.list_instances(schedule_.get_axes(op)))
      accumulators_.push_back(
          {&op, instance, schedule_.find_ascending_index(kernel_, op), schedule_.is_mask_count(kernel_, op)});
  }
}

State Accumulators::emit_loop(const LoopRange& range, const State& initial,
                              const std::function<State(Term, const State&)>& emit_body) {
  const auto emit_iteration = [&](Term counter, const Terms& carried) {
    return flatten_state(emit_body(counter, unflatten_state(carried, initial)));
  };
  return unflatten_state(emitter_.emit_loop(range, flatten_state(initial), emit_iteration), initial);
}

Terms Accumulators::make_identity(const Accumulator& accumulator, std::int64_t lane_count) {
  const DType dtype = kernel_.dtype(accumulator.reduction->result());
  Terms values = make_identity_state(emitter_, accumulator.reduction->code, dtype);
  if (accumulator.is_mask_count) return values;
  // The identity is the final value only if all terms equal it, and then offset 0 is the correct index.
  if (accumulator.ascending_index != nullptr)
    values[1] = emitter_.emit_integer(integer_dtype(std::max<std::int64_t>(size_of(dtype), 2), true), 0);
  for (Term& value : values) value = broadcast_to(value, make_vector_type(dtype, lane_count).shape);
  return values;
}

State Accumulators::make_identity(std::int64_t lane_count) {
  return transform_states(
      [&](const Accumulator& accumulator) { return make_identity(accumulator, lane_count); });
}

State Accumulators::merge_states(const State& earlier, const State& later) const {
  const auto merge_values = [](const Accumulator& accumulator, const Terms& first, const Terms& second) {
    return combine_states(accumulator.reduction->code, first, second);
  };
  return transform_states(merge_values, earlier, later);
}

State Accumulators::add_terms(const State& state) {
  const auto accumulate_terms = [&](const Accumulator& accumulator, Terms values) {
    const Op& reduction = *accumulator.reduction;
    if (!accumulator.has_fixed_order())
      return combine_states(reduction.code, values, body_.combine_terms(reduction, accumulator.instance));
    for (const Terms& term : body_.list_terms(reduction, accumulator.instance))
      values = combine_states(reduction.code, values, term);
    return values;
  };
  return transform_states(accumulate_terms, state);
}

std::vector<std::pair<ValueId, UnrollIndex>> Accumulators::list_results() const {
  std::vector<std::pair<ValueId, UnrollIndex>> results;
  for (const Accumulator& accumulator : accumulators_) {
    for (const ValueId result : accumulator.reduction->results)
      results.emplace_back(result, accumulator.instance);
  }
  return results;
}

void Accumulators::bind_results(const State& state) {
  for (const auto& [result, value] : std::views::zip(list_results(), flatten_state(state)))
    body_.set_mapped(result.first, result.second, value);
}

Terms Accumulators::emit_partial_addresses(Term level, Term column, const State& prototype) {
  const Terms values = flatten_state(prototype);
  std::int64_t state_bytes = 0;
  for (const Term& value : values) state_bytes += size_of(value.get_dtype());
  max_partial_bytes_ = std::max(max_partial_bytes_, state_bytes);
  const Term pitch = emitter_.emit_parameter(slot::partials_pitch);
  const Term level_address = emitter_.emit_parameter(slot::partials) + level * (pitch * state_bytes);
  // The overlapping last iteration of a tail loop has its own vector of columns, so no write needs a mask.
  if (const std::int64_t lane_count = body_.get_lane_count(); lane_count != 0 && body_.is_masked())
    column = (column + (lane_count - 1)) & -lane_count;
  Terms addresses;
  std::int64_t preceding_bytes = 0;
  for (const Term& value : values) {
    const std::int64_t element_bytes = size_of(value.get_dtype());
    addresses.push_back(level_address + pitch * preceding_bytes + column * element_bytes);
    preceding_bytes += element_bytes;
  }
  return addresses;
}

State Accumulators::read_partial(Term level, Term column, const State& prototype) {
  Terms values;
  for (const auto& [address, value] :
       std::views::zip(emit_partial_addresses(level, column, prototype), flatten_state(prototype)))
    values.push_back(emitter_.emit_contiguous_read(address, value.get_type()));
  return unflatten_state(values, prototype);
}

void Accumulators::write_partial(Term level, Term column, const State& state) {
  for (const auto& [address, value] :
       std::views::zip(emit_partial_addresses(level, column, state), flatten_state(state)))
    emitter_.emit_write(address, emitter_.emit_int64(size_of(value.get_dtype())), {value}, 0,
                        /*writes_all_lanes=*/true);
}

void Accumulators::push_partial(const State& block, const StackLevels& levels, Term column) {
  const Term top = levels.size - 1;
  const State merged =
      emit_loop({0, levels.size - levels.target}, block, [&](Term depth, const State& later) {
        return merge_states(read_partial(top - depth, column, later), later);
      });
  write_partial(levels.target, column, merged);
}

}  // namespace fw::rewrites
