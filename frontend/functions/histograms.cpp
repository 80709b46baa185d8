#include "frontend/functions/histograms.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "frontend/arrays.hpp"
#include "frontend/functions/binning.hpp"
#include "frontend/functions/index_maps.hpp"
#include "frontend/functions/tables.hpp"
#include "frontend/masked.hpp"
#include "frontend/operators.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

using ir::Opcode;

/// The points that are counted. All terms have one shape, except for a mask that is always true.
struct WeightedSample {
  std::vector<Term> coordinates;
  std::optional<Term> weights;
  Term mask;
  std::size_t rank = 0;  ///< In NumPy, where a mask's selection is one-dimensional.
};

/// The coordinates are the first `coordinate_count` arguments. With `may_keep_mask`, arguments that one mask
/// selects are not compacted.
WeightedSample get_weighted_sample(const Invocation& call, std::size_t coordinate_count,
                                   std::size_t weights_index, bool may_keep_mask) {
  Emitter& emitter = call.emitter;
  if (emitter.is_predicated())
    emitter.throw_error(Error::Kind::unsupported,
                        {"`", call.name, "` is not supported inside a branch or a loop"});
  std::vector<Value> operands(call.arguments.begin(),
                              call.arguments.begin() + static_cast<std::ptrdiff_t>(coordinate_count));
  if (call[weights_index].is_given()) operands.push_back(call[weights_index]);
  const auto is_masked_vector = [&](const Value& value) {
    return is_masked(value) && get_mask(value).trailing_rank == 0 && get_leading_rank(emitter, value) == 0;
  };
  const std::optional<Mask> mask = may_keep_mask && std::ranges::all_of(operands, is_masked_vector)
                                       ? align_masked_operands(emitter, operands)
                                       : std::nullopt;
  WeightedSample sample{
      {}, {}, mask ? emit_aligned_mask(emitter, *mask) : emitter.constant(DType::boolean, 1)};
  for (const Value& operand : operands) {
    const Term values = mask ? emitter.to_term(operand) : to_whole_array(emitter, operand);
    sample.coordinates.push_back(values);
    if (get_term_shape(values) == get_term_shape(sample.coordinates.front())) continue;
    emitter.throw_error(Error::Kind::value, {"the arrays of `", call.name, "` must have one shape, not ",
                                             ir::to_string(get_term_shape(sample.coordinates.front())),
                                             " and ", ir::to_string(get_term_shape(values))});
  }
  if (operands.size() > coordinate_count) {
    sample.weights = sample.coordinates.back();
    sample.coordinates.pop_back();
  }
  sample.rank = mask ? 1 : get_term_shape(sample.coordinates.front()).size();
  return sample;
}

void require_vector_sample(const Invocation& call, const WeightedSample& sample) {
  if (sample.rank == 1) return;
  call.emitter.throw_error(Error::Kind::value, {"`", call.name, "` needs one-dimensional arrays, not ",
                                                to_string(sample.rank), " axes"});
}

/// Returns `length` sums by `index` of the points that `is_counted`: of their weights in `dtype`, or else of
/// the int64 1.
Term emit_bin_sums(const WeightedSample& sample, Term index, Term is_counted, std::int64_t length,
                   DType dtype) {
  Emitter& emitter = *index.emitter;
  const Term weights = sample.weights ? sample.weights->cast_to(dtype) : emitter.constant(DType::int64, 1);
  if (length == 0 || count_elements(sample.coordinates.front()) == 0)
    return make_zeros(emitter, weights.get_dtype(), {length});
  index = where(is_counted, index, -1);
  return {&emitter, emitter.get_builder().scatter(weights.make_constant(0).id, length, index.id, weights.id,
                                                  Opcode::add)};
}

/// Returns the length of the result of `bincount`, which needs a pass over `values` unless their dtype bounds
/// it.
std::int64_t find_bin_count(Term values, Term mask, std::int64_t min_length) {
  Emitter& emitter = *values.emitter;
  const Interval range = emitter.get_range(values.to_value());
  if (count_elements(values) == 0 || (range.low >= 0 && range.high < min_length)) return min_length;
  // As an unsigned number a negative element is the maximum, so one reduction also finds that.
  const DType dtype = values.get_dtype();
  const Term bits = values.cast_to(integer_dtype(size_of(dtype), false));
  const Term largest =
      reduce_all_axes(Opcode::reduce_max, where(mask, bits, 0)).cast_to(dtype).cast_to(DType::int64);
  const Term is_negative = largest < 0;
  const bool is_masked_sample = !get_term_shape(mask).empty();
  const Term has_element = is_masked_sample ? reduce_all_axes(Opcode::reduce_max, mask) : mask;
  const Term last_index =
      apply(Opcode::max, where(has_element, largest, -1), emitter.runtime_constant(min_length - 1));
  const Term checked_index = emitter.check(last_index, is_negative, ir::CheckReason::negative_bin_index);
  return require_extent(
      emitter, Integer{require_constant_integer(emitter, checked_index.to_value(), "a bin index")} + 1);
}

Term emit_bin_widths(const Binning& binning) {
  const Term edges = binning.edges;
  if (edges.get_dtype() == DType::boolean)
    edges.emitter->throw_error(Error::Kind::unsupported, {"`density` is not supported for bool edges"});
  const Value lower = slice_axis(edges, 0, 0, binning.count).to_value();
  const Value upper = slice_axis(edges, 0, 1, binning.count).to_value();
  return edges.emitter->convert_value(apply_ufunc(*edges.emitter, Operator::subtract, upper, lower),
                                      DType::float64);
}

Term emit_total_count(Term counts) {
  Emitter& emitter = *counts.emitter;
  return emitter.convert_value(emit_named_call(emitter, "sum", {counts.to_value()}), DType::float64);
}

/// Returns the arguments for each of two axes. `is_pair` tells whether `value` has an item for each.
std::array<Value, 2> split_by_axis(Emitter& emitter, const Value& value, bool is_pair) {
  if (!is_pair) return {value, value};
  const std::vector<Value> items = unpack_rows(emitter, value);
  if (items.size() != 2)
    emitter.throw_error(Error::Kind::value,
                        {"`bins` and `range` of `histogram2d` need one item for each of two axes"});
  return {items[0], items[1]};
}

}  // namespace

Value build_bincount(const Invocation& call) {
  const WeightedSample sample = get_weighted_sample(call, 1, 1, true);
  require_vector_sample(call, sample);
  const Term values = sample.coordinates.front();
  if (is_float(values.get_dtype()) || (!call[2].is_given() && !call.is_omitted(2)))
    call.emitter.throw_error(Error::Kind::type, {"`x` and `minlength` of `bincount` must be integers"});
  const std::int64_t min_length = call.get_integer(2, 0);
  if (min_length < 0) call.emitter.throw_error(Error::Kind::value, {"`minlength` must not be negative"});
  // NumPy ignores the weights of an empty array.
  if (count_elements(values) == 0) return make_zeros(call.emitter, DType::int64, {min_length}).to_value();
  const std::int64_t length = find_bin_count(values, sample.mask, min_length);
  return emit_bin_sums(sample, values.cast_to(DType::int64), sample.mask, length, DType::float64).to_value();
}

Value build_histogram(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const bool has_edges =
      call[1].is(Value::Kind::tuple) || is_masked(call[1]) || emitter.get_rank(call[1]) > 0;
  const WeightedSample sample = get_weighted_sample(call, 1, 4, has_edges || call[2].is_given());
  Term values = sample.coordinates.front();
  if (values.get_dtype() == DType::boolean) values = values.cast_to(DType::uint8);
  const DType dtype = sample.weights ? sample.weights->get_dtype() : DType::int64;
  if (dtype == DType::boolean && has_edges)
    emitter.throw_error(Error::Kind::unsupported,
                        {"bool `weights` are not supported with given edges; cast them"});
  const Binning binning = emit_binning(values, call[1], call[2], BinningRule::histogram);
  Term counts = emit_bin_sums(sample, binning.index, binning.is_in_range & sample.mask, binning.count,
                              is_float(dtype) ? DType::float64 : DType::int64)
                    .cast_to(dtype);
  if (call.get_flag(3)) {
    const Term total = emit_total_count(counts);
    counts = counts.cast_to(DType::float64) / emit_bin_widths(binning);
    counts = counts / total;
  }
  return emitter.pack_items({counts.to_value(), binning.edges.to_value()});
}

Value build_histogram2d(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Value bins = is_masked(call[2]) ? call.get_numeric(2) : call[2];
  const std::int64_t bins_length = bins.is(Value::Kind::tuple)  ? std::ssize(bins.items)
                                   : emitter.get_rank(bins) > 0 ? emitter.get_shape(bins)[0]
                                                                : 0;
  const std::array<Value, 2> axis_bins = split_by_axis(emitter, bins, bins_length == 1 || bins_length == 2);
  const std::array<Value, 2> ranges = split_by_axis(emitter, call[3], call[3].is_given());
  const WeightedSample sample =
      get_weighted_sample(call, 2, 5, std::ranges::all_of(ranges, &Value::is_given));
  require_vector_sample(call, sample);
  DType dtype = Promotion(sample.coordinates[0].to_value(), sample.coordinates[1].to_value()).get_dtype();
  if (dtype == DType::boolean) dtype = DType::uint8;
  const Binning rows =
      emit_binning(sample.coordinates[0].cast_to(dtype), axis_bins[0], ranges[0], BinningRule::histogramdd);
  const Binning columns =
      emit_binning(sample.coordinates[1].cast_to(dtype), axis_bins[1], ranges[1], BinningRule::histogramdd);

  const Term index = rows.index * emitter.runtime_constant(columns.count) + columns.index;
  const Term sums =
      emit_bin_sums(sample, index, rows.is_in_range & columns.is_in_range & sample.mask,
                    require_extent(emitter, Integer{rows.count} * columns.count), DType::float64);
  Term counts = reshape_array(sums, {rows.count, columns.count}).cast_to(DType::float64);
  if (call.get_flag(4)) {
    counts = counts / orient_vector(emit_bin_widths(rows), 0, 2);
    counts = counts / emit_bin_widths(columns);
    counts = counts / emit_total_count(sums);
  }
  return emitter.pack_items({counts.to_value(), rows.edges.to_value(), columns.edges.to_value()});
}

}  // namespace fw::frontend
