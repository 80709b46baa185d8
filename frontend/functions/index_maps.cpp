#include "frontend/functions/index_maps.hpp"

#include <algorithm>
#include <string>

#include "frontend/arrays.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

/// The maximum extent of a last axis that is joined by `stack`, whose one loop stores whole rows. A chain of
/// inserts has a loop with strided stores for each part.
constexpr std::int64_t max_stacked_extent = 8;

Term stack_unit_slices(std::span<const Term> parts, std::int64_t axis, const ir::Shape& shape) {
  ir::Values operands;
  for (const Term part : parts) {
    for (std::int64_t index = 0; index < get_term_shape(part)[axis]; ++index)
      operands.push_back(slice_axis(part, axis, index, 1).id);
  }
  Emitter& emitter = *parts[0].emitter;
  return {&emitter,
          emitter.get_builder().emit(ir::Opcode::stack, operands, {parts[0].get_dtype(), shape}, {axis})};
}

}  // namespace

ir::Shape get_term_shape(Term term) { return term.emitter->get_builder().shape(term.id); }

Term to_whole_array(Emitter& emitter, const Value& value) {
  const Value array = to_numeric(emitter, value);
  const Term term = emitter.to_term(array);
  // `require_unpredicated` accepts any 0-d value, which a view may broadcast but an insert may not.
  emitter.require_unpredicated(array.is_predicated ? raise_rank(term, 1).to_value() : array);
  return term;
}

std::vector<Value> unpack_rows(Emitter& emitter, const Value& value) {
  if (value.is(Value::Kind::tuple)) return {value.items.begin(), value.items.end()};
  const Term array = to_whole_array(emitter, value);
  const ir::Shape shape = get_term_shape(array);
  if (shape.empty())
    emitter.throw_error(Error::Kind::type,
                        {"expected a list or an array with at least one axis, not a number"});
  if (shape[0] > max_part_count) {
    emitter.throw_error(Error::Kind::limit, {"an array that is used as a list has at most ",
                                             to_string(max_part_count), " rows, not ", to_string(shape[0])});
  }
  std::vector<Value> rows(shape[0]);
  for (std::int64_t index = 0; index < shape[0]; ++index)
    rows[index] = select_index(array, 0, index).to_value();
  return rows;
}

std::vector<std::int64_t> require_constant_integers(Emitter& emitter, const Value& value,
                                                    std::string_view description) {
  if (!value.is(Value::Kind::tuple) && !value.is(Value::Kind::sequence) && emitter.get_rank(value) == 0)
    return {require_constant_integer(emitter, value, description)};
  std::vector<std::int64_t> integers;
  for (const Value& item : unpack_rows(emitter, value))
    integers.push_back(require_constant_integer(emitter, item, description));
  return integers;
}

ir::Shape require_shape(Emitter& emitter, const Value& value) {
  const std::vector<std::int64_t> extents = require_constant_integers(emitter, value, "an extent");
  require_rank(emitter, extents.size());
  ir::Shape shape;
  for (const std::int64_t extent : extents) shape.push_back(require_extent(emitter, extent));
  static_cast<void>(shape.product());
  return shape;
}

std::int64_t require_extent(Emitter& emitter, Integer value) {
  if (value < 0) emitter.throw_error(Error::Kind::value, {"an extent cannot be negative"});
  if (value > INT64_MAX)
    emitter.throw_error(Error::Kind::value, {"the extent ", to_string(value), " is too large for an array"});
  return static_cast<std::int64_t>(value);
}

std::int64_t get_axis_argument(const Invocation& call, std::size_t index, std::int64_t default_value,
                               std::size_t rank) {
  return normalize_axis(call.emitter, call.get_integer(index, default_value), rank);
}

std::size_t get_choice_argument(const Invocation& call, std::size_t index,
                                std::initializer_list<std::string_view> choices) {
  if (!call[index].is_given()) return 0;
  const std::string_view text = call.get_string(index, "");
  if (const auto* found = std::ranges::find(choices, text); found != choices.end())
    return static_cast<std::size_t>(found - choices.begin());
  std::string list;
  for (const std::string_view choice : choices)
    list.append(list.empty() ? "'" : ", '").append(choice).append("'");
  call.emitter.throw_error(Error::Kind::value,
                           {"`", call.name, "` takes one of ", list, ", not '", text.substr(0, 60), "'"});
}

ir::ViewMap make_full_map(const ir::Shape& shape) {
  ir::ViewMap map{
      .shape = shape, .start = Dims::filled(shape.size(), 0), .step = Dims::filled(shape.size(), 1)};
  while (map.axis.size() < shape.size()) map.axis.push_back(std::ssize(map.axis));
  return map;
}

Term make_zeros(Emitter& emitter, DType dtype, const ir::Shape& shape) {
  return emitter.broadcast(emitter.constant(dtype, 0), shape);
}

Term emit_index_sequence(Emitter& emitter, std::int64_t count, std::int64_t start, std::int64_t step) {
  return {&emitter, emitter.get_builder().index({count}, {start, {step}})};
}

Term slice_axis(Term x, std::int64_t axis, std::int64_t start, std::int64_t count, std::int64_t step) {
  ir::ViewMap map = make_full_map(get_term_shape(x));
  map.shape[axis] = count;
  map.start[axis] = start;
  map.step[axis] = step;
  return x.emitter->view(x, map.canonicalize());
}

Term select_index(Term x, std::int64_t axis, std::int64_t index) {
  ir::Shape shape = get_term_shape(x);
  std::shift_left(shape.begin() + axis, shape.end(), 1);
  shape.pop_back();
  return x.emitter->reshape(slice_axis(x, axis, index, 1), shape);
}

Term flip_axis(Term x, std::int64_t axis) {
  const std::int64_t extent = get_term_shape(x)[axis];
  return slice_axis(x, axis, extent - 1, extent, -1);
}

Term permute_axes(Term x, const Dims& order) {
  const ir::Shape source_shape = get_term_shape(x);
  ir::ViewMap map = make_full_map(source_shape);
  for (std::size_t axis = 0; axis < order.size(); ++axis) {
    map.shape[axis] = source_shape[order[axis]];
    map.axis[order[axis]] = static_cast<std::int64_t>(axis);
  }
  return x.emitter->view(x, map);
}

Term reverse_axes(Term x) {
  Dims order = make_full_map(get_term_shape(x)).axis;
  std::ranges::reverse(order);
  return permute_axes(x, order);
}

Term swap_axes(Term x, std::int64_t first, std::int64_t second) {
  Dims order = make_full_map(get_term_shape(x)).axis;
  std::swap(order[first], order[second]);
  return permute_axes(x, order);
}

Term move_axis(Term x, std::int64_t from, std::int64_t to) {
  Dims order = make_full_map(get_term_shape(x)).axis;
  const std::int64_t step = to > from ? 1 : -1;
  for (std::int64_t axis = from; axis != to; axis += step) std::swap(order[axis], order[axis + step]);
  return permute_axes(x, order);
}

Term reshape_array(Term x, const ir::Shape& shape) {
  return {x.emitter, x.emitter->get_builder().reshape(x.id, shape)};
}

Term flatten_array(Term x) { return reshape_array(x, {get_term_shape(x).product()}); }

Term raise_rank(Term x, std::size_t rank) {
  return x.emitter->reshape(x, ir::pad_shape(get_term_shape(x), rank));
}

Term orient_vector(Term x, std::int64_t axis, std::size_t rank) {
  ir::Shape shape = Dims::filled(rank, 1);
  shape[axis] = get_term_shape(x).product();
  return reshape_array(x, shape);
}

Term slide_window(Term x, std::int64_t axis, std::int64_t length) {
  ir::ViewMap map = make_full_map(get_term_shape(x));
  require_rank(*x.emitter, map.shape.size() + 1);
  map.shape[axis] -= length - 1;
  map.shape.push_back(length);
  map.add_term({.source_axis = axis, .view_axis = std::ssize(map.shape) - 1, .step = 1});
  if (map.shape.product() == 0) return make_zeros(*x.emitter, x.get_dtype(), map.shape);
  return x.emitter->view(x, map.canonicalize());
}

Term repeat_axis(Term x, std::int64_t axis, std::int64_t count, Repetition repetition) {
  if (count == 1) return x;
  Emitter& emitter = *x.emitter;
  ir::Shape split_shape = get_term_shape(x);
  ir::Shape shape = split_shape;
  shape[axis] = require_extent(emitter, Integer{shape[axis]} * require_extent(emitter, count));
  if (shape.product() == 0) return make_zeros(emitter, x.get_dtype(), shape);
  if (split_shape[axis] == 1) return emitter.broadcast(x, shape);
  const std::int64_t new_axis = repetition == Repetition::whole_axis ? axis : axis + 1;
  split_shape.push_back(1);
  std::rotate(split_shape.begin() + new_axis, split_shape.end() - 1, split_shape.end());
  x = emitter.reshape(x, split_shape);
  split_shape[new_axis] = count;
  return reshape_array(emitter.broadcast(x, split_shape), shape);
}

Term insert_part(Term base, const ir::Shape& shape, Term value, const ir::ViewMap& map) {
  if (map.shape.product() == 0) return base;
  return {base.emitter, base.emitter->get_builder().insert(base.id, shape, value.id, map.canonicalize())};
}

Term concatenate_terms(std::span<const Term> parts, std::int64_t axis) {
  Emitter& emitter = *parts[0].emitter;
  ir::Shape shape = get_term_shape(parts[0]);
  for (const Term part : parts.subspan(1))
    shape[axis] = require_extent(emitter, Integer{shape[axis]} + get_term_shape(part)[axis]);
  if (shape.product() == 0) return make_zeros(emitter, parts[0].get_dtype(), shape);
  for (const Term part : parts) {
    if (get_term_shape(part) == shape) return part;
  }
  if (axis > 0 && axis + 1 == std::ssize(shape) && shape[axis] <= max_stacked_extent)
    return stack_unit_slices(parts, axis, shape);
  Term result = emitter.constant(parts[0].get_dtype(), 0);
  ir::ViewMap map = make_full_map(shape);
  for (const Term part : parts) {
    map.shape = get_term_shape(part);
    result = insert_part(result, shape, part, map);
    map.start[axis] += map.shape[axis];
  }
  return result;
}

Term concatenate_arrays(Emitter& emitter, std::span<const Term> parts, std::int64_t axis) {
  const ir::Shape first_shape = get_term_shape(parts[0]);
  if (first_shape.empty())
    emitter.throw_error(Error::Kind::value, {"0-d arrays cannot be concatenated; use `stack` or `hstack`"});
  axis = normalize_axis(emitter, axis, first_shape.size());
  Promotion promotion;
  for (const Term part : parts) {
    promotion.add_operand(part.get_dtype(), false);
    ir::Shape shape = get_term_shape(part);
    if (shape.size() == first_shape.size()) shape[axis] = first_shape[axis];
    if (shape != first_shape) {
      emitter.throw_error(Error::Kind::value, {"arrays of shapes ", ir::to_string(first_shape), " and ",
                                               ir::to_string(get_term_shape(part)),
                                               " cannot be concatenated along axis ", to_string(axis)});
    }
  }
  std::vector<Term> converted_parts;
  for (const Term part : parts) converted_parts.push_back(part.cast_to(promotion.get_dtype()));
  return concatenate_terms(converted_parts, axis);
}

}  // namespace fw::frontend
