#include "rewrites/loops/vector/reducers.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace fw::rewrites {

using namespace ir;

namespace {

/// The maximum or the minimum of `dtype`.
Term emit_dtype_limit(VectorEmitter& emitter, DType dtype, bool is_max) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (is_float(dtype)) return emitter.emit_float(dtype, is_max ? infinity : -infinity);
  if (dtype == DType::boolean) return emitter.emit_integer(dtype, is_max ? 1 : 0);
  const std::uint64_t min_bits = is_signed(dtype) ? std::uint64_t{1} << (8 * size_of(dtype) - 1) : 0;
  return emitter.emit_constant_bits(dtype, is_max ? ~min_bits : min_bits);
}

Terms combine_indexed_states(bool is_argmax, const Terms& a, const Terms& b) {
  const Term low = is_argmax ? a[0] : b[0];
  const Term high = is_argmax ? b[0] : a[0];
  Term is_b_better = low < high;
  Term is_b_better_or_tied = low <= high;
  if (is_float(a[0].get_dtype())) {
    const Term is_b_nan = not_equal(b[0], b[0]);
    is_b_better = is_b_better | (is_b_nan & equal(a[0], a[0]));
    is_b_better_or_tied = is_b_better_or_tied | is_b_nan;
  }
  const Term selects_b = is_b_better | (is_b_better_or_tied & (b[1] < a[1]));
  return {where(selects_b, b[0], a[0]), where(selects_b, b[1], a[1])};
}

}  // namespace

Terms make_identity_state(VectorEmitter& emitter, Opcode reduction, DType dtype) {
  switch (reduction) {
    case Opcode::reduce_sum: return {emitter.emit_integer(dtype, 0)};
    case Opcode::reduce_prod: return {emitter.emit_integer(dtype, 1)};
    case Opcode::reduce_min:
    case Opcode::reduce_max: return {emit_dtype_limit(emitter, dtype, reduction == Opcode::reduce_min)};
    case Opcode::reduce_argmin:
    case Opcode::reduce_argmax:
      return {emit_dtype_limit(emitter, dtype, reduction == Opcode::reduce_argmin),
              emit_dtype_limit(emitter, DType::int64, true)};
    default: return {emitter.emit_float(dtype, std::numeric_limits<double>::quiet_NaN())};
  }
}

Terms combine_states(Opcode reduction, const Terms& a, const Terms& b) {
  const bool is_boolean = a[0].get_dtype() == DType::boolean;
  const auto combine_with = [&](Opcode code) { return Terms{dsl::apply_op(code, {a[0], b[0]})}; };
  switch (reduction) {
    case Opcode::reduce_sum: return combine_with(Opcode::add);
    case Opcode::reduce_prod: return combine_with(Opcode::mul);
    case Opcode::reduce_min: return combine_with(is_boolean ? Opcode::bit_and : Opcode::min);
    case Opcode::reduce_max: return combine_with(is_boolean ? Opcode::bit_or : Opcode::max);
    case Opcode::reduce_fmin: return combine_with(Opcode::fmin);
    case Opcode::reduce_fmax: return combine_with(Opcode::fmax);
    default: return combine_indexed_states(reduction == Opcode::reduce_argmax, a, b);
  }
}

Terms combine_ordered_states(Opcode reduction, const Terms& a, const Terms& b) {
  const bool is_argmax = reduction == Opcode::reduce_argmax;
  const Term low = is_argmax ? a[0] : b[0];
  const Term high = is_argmax ? b[0] : a[0];
  if (!is_float(a[0].get_dtype()))
    return {is_argmax ? max(a[0], b[0]) : min(a[0], b[0]), where(low < high, b[1], a[1])};
  const Term is_b_better = equal(a[0], a[0]) & ~(high <= low);
  return {where(is_b_better, b[0], a[0]), where(is_b_better, b[1], a[1])};
}

Terms reduce_lanes(VectorEmitter& emitter, Opcode reduction, Terms state, std::int64_t lane_count) {
  if (state.size() == 2 && lane_count == 0) {  // finds the extremum, and then its lowest index
    const Opcode value_reduction =
        reduction == Opcode::reduce_argmax ? Opcode::reduce_max : Opcode::reduce_min;
    const Term extremum = reduce_lanes(emitter, value_reduction, {state[0]}, 0)[0];
    Term is_extremum = equal(state[0], extremum);
    if (is_float(extremum.get_dtype())) is_extremum = is_extremum | not_equal(state[0], state[0]);
    const Term indices = where(is_extremum, state[1], emit_dtype_limit(emitter, state[1].get_dtype(), true));
    return {extremum, reduce_lanes(emitter, Opcode::reduce_min, {indices}, 0)[0]};
  }
  return fold_lanes(emitter, std::move(state), lane_count, [&](const Terms& low, const Terms& high) {
    return combine_states(reduction, low, high);
  });
}

Terms fold_lanes(VectorEmitter& emitter, Terms state, std::int64_t lane_count, const StateCombiner& combine) {
  for (std::int64_t half = state[0].get_shape().product() / 2; half >= std::max<std::int64_t>(lane_count, 1);
       half /= 2) {
    const auto extract_half = [&](std::int64_t first_lane) {
      Attributes indices(half);
      std::ranges::iota(indices, first_lane);
      Terms extracted;
      for (const Term& value : state)
        extracted.push_back(emitter.emit_shuffle({value}, indices, half == 1 ? 0 : half));
      return extracted;
    };
    const Terms low = extract_half(0);
    state = combine(low, extract_half(half));
  }
  return state;
}

}  // namespace fw::rewrites
