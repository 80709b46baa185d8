// The functions that search a sorted table: `searchsorted`, `digitize` and `interp`.
#include "frontend/functions/index_maps.hpp"
#include "frontend/functions/tables.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

/// A periodic `interp` sorts its points by comparing all pairs.
constexpr std::int64_t max_periodic_point_count = 1024;

/// Implements NumPy's `searchsorted`, in which a NaN key equals a NaN element.
Term emit_sorted_position(Term table, Term key, SearchSide side) {
  key = convert_search_key(key, table.get_dtype());
  const Term position = emit_table_search(table, key, side);
  if (side == SearchSide::left || !is_float(key.get_dtype())) return position;
  const Term length = key.emitter->runtime_constant(count_elements(table));
  return where(is_nan(key), length, position);
}

Term apply_sorter(const Invocation& call, Term table) {
  Emitter& emitter = call.emitter;
  const Value sorter = call.get_unpredicated(3);
  if (!is_integer(sorter.dtype) || emitter.get_rank(sorter) != 1)
    emitter.throw_error(Error::Kind::type, {"`sorter` must be a one-dimensional array of integers"});
  if (emitter.get_shape(sorter) != get_term_shape(table))
    emitter.throw_error(Error::Kind::value, {"`sorter` must have the length of `a`"});
  if (emitter.is_predicated())
    emitter.throw_error(Error::Kind::unsupported, {"`sorter` is not supported inside a branch or a loop"});
  const Term order = emitter.convert_value(sorter, DType::int64);
  const Term length = emitter.runtime_constant(count_elements(table));
  const Term is_invalid = order.cast_to(DType::uint64) >= length.cast_to(DType::uint64);
  return read_table(
      table, emitter.check(where(is_invalid, 0, order), is_invalid, ir::CheckReason::sorter_out_of_range));
}

/// The points of a piecewise linear function, as float64 vectors of one length.
struct SamplePoints {
  Term x;
  Term y;
};

/// Sorts `points` stably by `x`. A point's index is the number of points that precede it.
SamplePoints sort_points(const SamplePoints& points) {
  Emitter& emitter = *points.x.emitter;
  const std::int64_t count = count_elements(points.x);
  const Term indices = emit_index_sequence(emitter, count);
  const Term keys = emitter.reshape(points.x, {count, 1});
  const Term is_earlier = indices < emitter.reshape(indices, {count, 1});
  const Term is_not_greater = ~emit_precedes(keys, points.x, SearchSide::left);
  Term ranks = where(is_earlier, is_not_greater, emit_precedes(points.x, keys, SearchSide::left))
                   .cast_to(DType::int64);
  if (count > 1) ranks.id = emitter.get_builder().reduce(Opcode::reduce_sum, {ranks.id}, {1}).front();
  ranks = emitter.reshape(ranks, {count});
  const Term order{&emitter, emitter.get_builder().scatter(emitter.constant(DType::int64, 0).id, count,
                                                           ranks.id, indices.id, Opcode::copy)};
  return {read_table(points.x, order), read_table(points.y, order)};
}

/// Maps `points` to [0, `period`), sorts them, and adds the adjacent point of each neighbouring period.
SamplePoints wrap_points(const SamplePoints& points, Term period) {
  Emitter& emitter = *period.emitter;
  const std::int64_t count = count_elements(points.x);
  if (count > max_periodic_point_count) {
    emitter.throw_error(Error::Kind::unsupported,
                        {"`interp` with `period` sorts `xp`, which is supported for at most ",
                         to_string(max_periodic_point_count), " points"});
  }
  const SamplePoints sorted = sort_points({apply(Opcode::mod, points.x, period), points.y});
  const Term position = emit_index_sequence(emitter, count + 2) - 1;
  const Term is_past_end = equal(position, emitter.runtime_constant(count));
  const Term index = where(is_past_end, 0, position);
  const Term x = read_table(sorted.x, index);
  const Term shifted = where(is_past_end, x + period, x);
  const Term is_before_start = position < 0;
  return {where(is_before_start, x - period, shifted), read_table(sorted.y, index)};
}

/// Interpolates at `x`, which is between the first and the last of at least two `points`.
Term emit_interior_interpolation(const SamplePoints& points, Term x) {
  const std::int64_t segment_count = count_elements(points.x) - 1;
  const SamplePoints starts{slice_axis(points.x, 0, 0, segment_count),
                            slice_axis(points.y, 0, 0, segment_count)};
  const SamplePoints ends{slice_axis(points.x, 0, 1, segment_count),
                          slice_axis(points.y, 0, 1, segment_count)};
  const Term segment = emit_table_search(slice_axis(points.x, 0, 1, segment_count - 1), x, SearchSide::right);
  const Term start_x = read_table(starts.x, segment);
  const Term start_y = read_table(starts.y, segment);
  const bool has_slope_table = segment_count <= count_elements(x);
  const Term rise = has_slope_table ? ends.y - starts.y : read_table(ends.y, segment) - start_y;
  const Term slope = has_slope_table ? read_table(rise / (ends.x - starts.x), segment)
                                     : rise / (read_table(ends.x, segment) - start_x);
  const Term from_start = slope * (x - start_x) + start_y;
  // Where an infinity gives NaN, NumPy starts from the end of the segment.
  const auto emit_from_end = [&] {
    const Term end_y = read_table(ends.y, segment);
    const Term from_end = slope * (x - read_table(ends.x, segment)) + end_y;
    const Term is_constant = equal(start_y, end_y);
    return where(is_nan(from_end) & is_constant, start_y, from_end);
  };
  const Term value = emit_rare_branch(is_nan(from_start), emit_from_end, from_start);
  return where(equal(x, start_x), start_y, value);
}

Term get_real_argument(const Invocation& call, std::size_t index, std::string_view parameter) {
  const Value value = call.get_numeric(index);
  if (call.emitter.get_rank(value) > 0)
    call.emitter.throw_error(Error::Kind::type,
                             {"`", parameter, "` of `interp` is one number, not an array"});
  return call.emitter.convert_value(value, DType::float64);
}

}  // namespace

Value build_searchsorted(const Invocation& call) {
  Term table = get_vector_argument(call, 0, "a");
  const std::string_view side = call.get_string(2, "left");
  if (side != "left" && side != "right")
    call.emitter.throw_error(Error::Kind::value, {"`side` must be 'left' or 'right', not '", side, "'"});
  if (call[3].is_given()) table = apply_sorter(call, table);
  return emit_sorted_position(table, call.emitter.to_term(call.get_numeric(1)),
                              side == "left" ? SearchSide::left : SearchSide::right)
      .to_value();
}

Value build_digitize(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Term bins = get_vector_argument(call, 1, "bins");
  const std::int64_t length = count_elements(bins);
  const Term reversed = flip_axis(bins, 0);
  const Term is_ascending = emit_is_ascending(bins);
  const Term is_monotonic = is_ascending | emit_is_ascending(reversed);
  const Term table = where(is_ascending, bins, reversed);
  const Term position = emit_sorted_position(table, emitter.to_term(call.get_numeric(0)),
                                             call.get_flag(2) ? SearchSide::left : SearchSide::right);
  const Term result = where(is_ascending, position, emitter.runtime_constant(length) - position);
  return emitter.check(result, ~is_monotonic, ir::CheckReason::bins_not_monotonic).to_value();
}

Value build_interp(const Invocation& call) {
  Emitter& emitter = call.emitter;
  Term x = emitter.convert_value(call.get_numeric(0), DType::float64);
  SamplePoints points{get_vector_argument(call, 1, "xp").cast_to(DType::float64),
                      get_vector_argument(call, 2, "fp").cast_to(DType::float64)};
  if (count_elements(points.x) != count_elements(points.y))
    emitter.throw_error(Error::Kind::value, {"`xp` and `fp` of `interp` must have the same length"});
  if (count_elements(x) == 0) return x.to_value();
  if (count_elements(points.x) == 0) emitter.throw_error(Error::Kind::value, {"`xp` of `interp` is empty"});
  const bool is_periodic = call[5].is_given();
  if (is_periodic) {
    const Term period = magnitude(get_real_argument(call, 5, "period"));
    points = wrap_points(points, period);
    x = emitter.check(apply(Opcode::mod, x, period), equal(period, 0), ir::CheckReason::zero_period);
  }

  const std::int64_t last = count_elements(points.x) - 1;
  const Term first_x = read_table(points.x, 0);
  const Term last_x = read_table(points.x, last);
  const Term last_y = read_table(points.y, last);
  const Term left =
      call[3].is_given() && !is_periodic ? get_real_argument(call, 3, "left") : read_table(points.y, 0);
  const Term right = call[4].is_given() && !is_periodic ? get_real_argument(call, 4, "right") : last_y;
  Term result = last_y;
  if (last > 0) {
    const Term interior = emit_interior_interpolation(points, x);
    result = where(equal(x, last_x), last_y, interior);
    result = where(is_nan(x), x, result);
  }
  result = where(x < first_x, left, result);
  return where(x > last_x, right, result).to_value();
}

}  // namespace fw::frontend
