#include <algorithm>
#include <array>
#include <utility>

#include "frontend/affine_shapes.hpp"
#include "frontend/arrays.hpp"
#include "frontend/functions/index_maps.hpp"
#include "frontend/operators.hpp"
#include "frontend/weak_arithmetic.hpp"

namespace fw::frontend {
namespace {

/// A range of `count` result indices along one axis, whose source indices are `start + step * i`.
struct AxisSegment {
  std::int64_t count = 0;
  std::int64_t start = 0;
  std::int64_t step = 1;
};
using AxisSegments = std::vector<AxisSegment>;

/// Above this number of blocks, `assemble_segments` assembles one axis at a time.
constexpr std::size_t max_block_count = 32;

Term take_segment(Term x, std::int64_t axis, const AxisSegment& segment) {
  if (segment.step != 0) return slice_axis(x, axis, segment.start, segment.count, segment.step);
  return repeat_axis(slice_axis(x, axis, segment.start, 1), axis, segment.count, Repetition::whole_axis);
}

Term join_segments(Term x, std::int64_t axis, const AxisSegments& segments) {
  std::vector<Term> parts;
  for (const AxisSegment& segment : segments) parts.push_back(take_segment(x, axis, segment));
  return concatenate_terms(parts, axis);
}

/// Inserts into `result` a view of `x` for each combination of the segments of `axis` and the later axes.
Term insert_blocks(Term result, const ir::Shape& shape, Term x, std::span<const AxisSegments> segments,
                   std::size_t axis, ir::ViewMap target) {
  if (axis == segments.size()) return insert_part(result, shape, x, target);
  for (const AxisSegment& segment : segments[axis]) {
    target.shape[axis] = segment.count;
    const Term block = slice_axis(x, static_cast<std::int64_t>(axis), segment.start,
                                  segment.step == 0 ? 1 : segment.count, segment.step);
    result = insert_blocks(result, shape, block, segments, axis + 1, target);
    target.start[axis] += segment.count;
  }
  return result;
}

/// Returns the array that consists of `segments[axis]` of the non-empty `x` along each axis.
Term assemble_segments(Term x, std::vector<AxisSegments> segments) {
  Emitter& emitter = *x.emitter;
  std::size_t block_count = 1;
  ir::Shape shape;
  for (AxisSegments& list : segments) {
    std::erase_if(list, [](const AxisSegment& segment) { return segment.count == 0; });
    block_count *= list.size();
    Integer extent = 0;
    for (const AxisSegment& segment : list) extent += segment.count;
    shape.push_back(require_extent(emitter, extent));
  }
  static_cast<void>(shape.product());
  const auto is_divided = [](const AxisSegments& list) { return list.size() > 1; };
  if (block_count <= max_block_count && std::ranges::count_if(segments, is_divided) > 1)
    return insert_blocks(emitter.constant(x.get_dtype(), 0), shape, x, segments, 0, make_full_map(shape));
  for (std::int64_t axis = 0; axis < std::ssize(segments); ++axis) x = join_segments(x, axis, segments[axis]);
  return x;
}

std::int64_t get_floor_remainder(Integer dividend, std::int64_t divisor) {
  return static_cast<std::int64_t>((dividend % divisor + divisor) % divisor);
}

Value build_roll(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Term source = to_whole_array(emitter, call[0]);
  const Term x = call[2].is_given() ? source : flatten_array(source);
  const ir::Shape shape = get_term_shape(x);
  const std::vector<std::int64_t> shifts = require_constant_integers(emitter, call[1], "a shift");
  std::vector<std::int64_t> axes = call[2].is_given() ? require_constant_integers(emitter, call[2], "an axis")
                                                      : std::vector<std::int64_t>{0};
  for (std::int64_t& axis : axes) axis = normalize_axis(emitter, axis, shape.size());
  const std::int64_t pair_count = emitter.broadcast_shapes({std::ssize(shifts)}, {std::ssize(axes)})[0];
  if (shape.product() == 0) return source.to_value();

  Dims offsets = Dims::filled(shape.size(), 0);
  for (std::int64_t index = 0; index < pair_count; ++index) {
    const std::int64_t axis = axes[index % std::ssize(axes)];
    const std::int64_t shift = shifts[index % std::ssize(shifts)];
    // `require_constant_integer` saturates.
    if (std::abs(shift) == INT64_MAX)
      emitter.throw_error(Error::Kind::unsupported, {"the magnitude of a shift must be less than 2**63 - 1"});
    PositionTrace::record_position({shape[axis], shift});
    offsets[axis] = get_floor_remainder(Integer{offsets[axis]} + shift, shape[axis]);
  }
  std::vector<AxisSegments> segments;
  segments.reserve(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    segments.push_back({{offsets[axis], shape[axis] - offsets[axis]}, {shape[axis] - offsets[axis], 0}});
  return reshape_array(assemble_segments(x, std::move(segments)), get_term_shape(source)).to_value();
}

/// The values before and after each axis.
struct PadPairs {
  std::vector<std::array<Value, 2>> values;
  bool is_per_axis = false;
};

/// Broadcasts `argument` to the shape (`rank`, 2).
PadPairs get_pad_pairs(const Invocation& call, const Value& argument, std::size_t rank) {
  Emitter& emitter = call.emitter;
  const auto is_scalar = [&](const Value& value) {
    return value.is_numeric() && emitter.get_rank(value) == 0;
  };
  const auto get_rows = [&](const Value& value) {
    return is_scalar(value) ? std::vector{value} : unpack_rows(emitter, value);
  };
  std::vector<Value> rows = get_rows(argument);
  if (std::ranges::all_of(rows, is_scalar)) rows = {argument};
  PadPairs pairs{.is_per_axis = rows.size() > 1};
  bool is_valid = rows.size() == 1 || rows.size() == rank;
  for (const Value& row : rows) {
    const std::vector<Value> items = get_rows(row);
    is_valid = is_valid && (items.size() == 1 || items.size() == 2) &&
               std::ranges::all_of(items, is_scalar) && is_scalar(row) == is_scalar(rows[0]) &&
               items.size() == get_rows(rows[0]).size();
    if (!is_valid) {
      emitter.throw_error(Error::Kind::value, {"`pad` takes a number, a pair, or a pair for each of the ",
                                               to_string(rank), " axes"});
    }
    pairs.values.push_back({items.front(), items.back()});
  }
  pairs.values.resize(rank, std::array(pairs.values[0]));
  return pairs;
}

using PadWidths = std::vector<std::array<std::int64_t, 2>>;

/// NumPy's `pad` assigns Python numbers if there is a pair for each axis, and NumPy scalars otherwise.
Term convert_pad_value(Emitter& emitter, const Value& value, DType dtype, bool is_per_axis) {
  const Value scalar = is_per_axis ? to_python_number(emitter, value) : emitter.to_term(value).to_value();
  return to_whole_array(emitter, convert_assigned_value(emitter, scalar, dtype, true));
}

Term pad_with_constants(const Invocation& call, Term x, const PadWidths& widths, const ir::Shape& shape) {
  Emitter& emitter = call.emitter;
  const PadPairs pairs =
      get_pad_pairs(call, call[3].is_given() ? call[3] : Value::from_integer(0), shape.size());
  std::vector<std::array<Term, 2>> values;
  values.reserve(pairs.values.size());
  for (const auto& [before, after] : pairs.values) {
    values.push_back({convert_pad_value(emitter, before, x.get_dtype(), pairs.is_per_axis),
                      convert_pad_value(emitter, after, x.get_dtype(), pairs.is_per_axis)});
  }
  // A corner has the value of its last padded axis, so the borders of each axis exclude those of later axes.
  const Term base = values[0][0];
  Term result = base;
  ir::ViewMap interior = make_full_map(shape);
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    for (std::size_t side = 0; side < 2; ++side) {
      ir::ViewMap border = interior;
      border.shape[axis] = widths[axis][side];
      border.start[axis] = side == 0 ? 0 : shape[axis] - widths[axis][1];
      if (values[axis][side].id != base.id) result = insert_part(result, shape, values[axis][side], border);
    }
    interior.shape[axis] = get_term_shape(x)[axis];
    interior.start[axis] = widths[axis][0];
  }
  return interior.shape == shape ? x : emitter.broadcast(insert_part(result, shape, x, interior), shape);
}

enum class PadMode : std::uint8_t { constant, edge, reflect, symmetric, wrap };

/// Pads by one segment on each side. A width beyond the reach of that takes a slice of the tiled period.
Term pad_with_elements(Term x, const PadWidths& widths, PadMode mode) {
  std::vector<AxisSegments> segments;
  for (std::int64_t axis = 0; axis < std::ssize(widths); ++axis) {
    const std::int64_t extent = get_term_shape(x)[axis];
    const auto [before, after] = widths[axis];
    const std::int64_t skipped = mode == PadMode::reflect ? 1 : 0;
    if (mode == PadMode::edge || extent == 1) {
      segments.push_back({{before, 0, 0}, {extent, 0}, {after, extent - 1, 0}});
    } else if (std::max(before, after) > extent - skipped) {
      if (mode != PadMode::wrap)
        x = join_segments(x, axis, {{extent, 0}, {extent - 2 * skipped, extent - 1 - skipped, -1}});
      const std::int64_t period = get_term_shape(x)[axis];
      const AxisSegment segment{before + extent + after, get_floor_remainder(-before, period)};
      const std::int64_t end = require_extent(*x.emitter, Integer{segment.start} + segment.count);
      x = repeat_axis(x, axis, (end - 1) / period + 1, Repetition::whole_axis);
      segments.push_back({segment});
    } else if (mode == PadMode::wrap) {
      segments.push_back({{before, extent - before}, {extent, 0}, {after, 0}});
    } else {
      segments.push_back(
          {{before, before - 1 + skipped, -1}, {extent, 0}, {after, extent - 1 - skipped, -1}});
    }
  }
  return assemble_segments(x, std::move(segments));
}

PadMode get_pad_mode(const Invocation& call) {
  const std::size_t choice = get_choice_argument(call, 2,
                                                 {"constant", "edge", "reflect", "symmetric", "wrap", "empty",
                                                  "linear_ramp", "maximum", "mean", "median", "minimum"});
  if (choice > std::to_underlying(PadMode::wrap)) {
    call.emitter.throw_error(Error::Kind::unsupported,
                             {"the mode '", call[2].text,
                              "' of `pad` is not supported; use "
                              "'constant', 'edge', 'reflect', 'symmetric' or 'wrap'"});
  }
  const auto mode = static_cast<PadMode>(choice);
  if (call[3].is_given() && mode != PadMode::constant)
    call.emitter.throw_error(Error::Kind::value, {"`constant_values` requires the mode 'constant'"});
  if (call[4].is_given() && mode != PadMode::reflect && mode != PadMode::symmetric)
    call.emitter.throw_error(Error::Kind::value,
                             {"`reflect_type` requires the mode 'reflect' or 'symmetric'"});
  if (get_choice_argument(call, 4, {"even", "odd"}) != 0)
    call.emitter.throw_error(Error::Kind::unsupported,
                             {"the `reflect_type` 'odd' of `pad` is not supported"});
  return mode;
}

Value build_pad(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Term x = to_whole_array(emitter, call[0]);
  const PadMode mode = get_pad_mode(call);
  const ir::Shape source_shape = get_term_shape(x);
  ir::Shape shape = source_shape;
  PadWidths widths;
  for (const auto& pair : get_pad_pairs(call, call[1], shape.size()).values) {
    const std::size_t axis = widths.size();
    const auto [before, after] =
        widths.emplace_back(std::array{require_constant_integer(emitter, pair[0], "`pad_width`"),
                                       require_constant_integer(emitter, pair[1], "`pad_width`")});
    if (before < 0 || after < 0) emitter.throw_error(Error::Kind::value, {"`pad_width` cannot be negative"});
    shape[axis] = require_extent(emitter, Integer{shape[axis]} + before + after);
    if (mode != PadMode::constant && source_shape[axis] == 0 && shape[axis] > 0) {
      emitter.throw_error(Error::Kind::value,
                          {"axis ", to_string(axis), " is empty, so only the mode 'constant' can pad it"});
    }
  }
  if (shape.empty()) return x.to_value();
  if (shape.product() == 0) return make_zeros(emitter, x.get_dtype(), shape).to_value();
  return (mode == PadMode::constant ? pad_with_constants(call, x, widths, shape)
                                    : pad_with_elements(x, widths, mode))
      .to_value();
}

Value build_tile(const Invocation& call) {
  const ir::Shape given_counts = require_shape(call.emitter, call[1]);
  Term x = raise_rank(to_whole_array(call.emitter, call[0]), given_counts.size());
  const ir::Shape counts = ir::pad_shape(given_counts, get_term_shape(x).size());
  // One broadcast and one reshape serve all axes.
  ir::Shape shape = get_term_shape(x);
  ir::Shape split_shape;
  ir::Shape repeated_shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (counts[axis] != 1) {
      split_shape.push_back(1);
      repeated_shape.push_back(counts[axis]);
    }
    if (shape[axis] != 1) {
      split_shape.push_back(shape[axis]);
      repeated_shape.push_back(shape[axis]);
    }
    shape[axis] = require_extent(call.emitter, Integer{shape[axis]} * counts[axis]);
  }
  if (shape.product() == 0) return make_zeros(call.emitter, x.get_dtype(), shape).to_value();
  return reshape_array(call.emitter.broadcast(reshape_array(x, split_shape), repeated_shape), shape)
      .to_value();
}

/// Repeats element `i` along `axis` `counts[i]` times. The source index of a result element is the number of
/// runs that end at or before it: the prefix sum of a histogram of the ends.
Value repeat_by_counts(Emitter& emitter, Term x, std::int64_t axis, Term counts) {
  const Value smallest = emit_named_call(emitter, "min", {counts.to_value()});
  const Value sum = emit_named_call(emitter, "sum", {counts.to_value()});
  const Value largest = emit_named_call(emitter, "max", {counts.to_value()});
  const Term is_invalid =
      (emitter.to_term(smallest) < 0) |
      (emitter.to_term(largest) > emitter.runtime_constant(INT64_MAX / get_term_shape(counts)[0]));
  const std::int64_t total = require_constant_integer(
      emitter, where(is_invalid, -1, emitter.to_term(sum)).to_value(), "the sum of `repeats`");
  if (total < 0)
    emitter.throw_error(Error::Kind::value, {"`repeats` has a count that is negative or too large"});
  ir::Shape shape = get_term_shape(x);
  shape[axis] = total;
  if (shape.product() == 0) return make_zeros(emitter, x.get_dtype(), shape).to_value();

  const Value ends = emit_named_call(emitter, "cumsum", {counts.to_value()});
  const Term end_counts{&emitter,
                        emitter.get_builder().scatter(emitter.constant(DType::int64, 0).id, total, ends.id,
                                                      emitter.constant(DType::int64, 1).id, ir::Opcode::add)};
  const Value indices = emit_named_call(emitter, "cumsum", {end_counts.to_value()});
  return emit_named_call(emitter, "take", {x.to_value(), indices, Value::from_integer(axis)});
}

Value build_repeat(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const Term source = to_whole_array(emitter, call[0]);
  const Term x = call[2].is_given() ? raise_rank(source, 1) : flatten_array(source);
  const std::int64_t axis = get_axis_argument(call, 2, 0, get_term_shape(x).size());
  const Value counts = call.get_unpredicated(1);
  const ir::Shape counts_shape = emitter.get_shape(counts);
  if (counts_shape.size() > 1 ||
      (counts_shape.product() != 1 && counts_shape[0] != get_term_shape(x)[axis])) {
    emitter.throw_error(Error::Kind::value,
                        {"`repeats` of shape ", ir::to_string(counts_shape),
                         " does not broadcast to an axis of size ", to_string(get_term_shape(x)[axis])});
  }
  if (counts_shape.product() == 1) {
    return repeat_axis(x, axis, require_constant_integers(emitter, call[1], "`repeats`")[0],
                       Repetition::each_element)
        .to_value();
  }
  if (is_float(counts.dtype) || counts.dtype == DType::uint64) call.reject_dtype(counts.dtype);
  if (counts_shape[0] == 0) return x.to_value();
  return repeat_by_counts(emitter, x, axis, emitter.convert_value(counts, DType::int64));
}

constexpr unsigned padding_traits = trait::numpy | trait::shape_dependent | trait::returns_ndarray;

constexpr std::array padding_functions{
    Function{
        "roll", "a, shift, axis=None", padding_traits, build_roll, {}, "Shifts cyclically by constants."},
    Function{"pad",
             "array, pad_width, mode='constant', *, constant_values=0, reflect_type='even'",
             padding_traits,
             build_pad,
             {},
             "Extends the axes in the mode 'constant', 'edge', 'reflect', 'symmetric' or 'wrap'."},
    Function{"tile", "A, reps", padding_traits, build_tile, {}, "Repeats the whole array along each axis."},
    Function{"repeat",
             "a, repeats, axis=None",
             padding_traits | trait::method,
             build_repeat,
             {},
             "Repeats each element. With an array of counts, each new total gets its own plan."},
};

}  // namespace

Section get_padding_section() { return {"Shifting, padding and repeating", padding_functions}; }

}  // namespace fw::frontend
