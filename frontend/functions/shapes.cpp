#include <algorithm>

#include "frontend/arrays.hpp"
#include "frontend/functions/index_maps.hpp"

namespace fw::frontend {
namespace {

bool contains_axis(const Dims& axes, std::size_t axis) {
  return std::ranges::count(axes, static_cast<std::int64_t>(axis)) != 0;
}

Term get_viewed_array(const Invocation& call) { return call.emitter.to_term(call.get_unpredicated(0)); }

void require_min_rank(const Invocation& call, Term x, std::size_t rank) {
  if (get_term_shape(x).size() >= rank) return;
  call.emitter.throw_error(Error::Kind::value,
                           {"`", call.name, "` needs an array of dimension ", to_string(rank),
                            " or more, not the shape ", ir::to_string(get_term_shape(x))});
}

Value build_transpose(const Invocation& call) {
  const Term x = get_viewed_array(call);
  if (call.arguments.size() == 1 || !call[1].is_given()) return reverse_axes(x).to_value();
  const std::size_t rank = get_term_shape(x).size();
  const Dims order = normalize_axes(call.emitter, call[1], rank);
  if (order.size() != rank)
    call.emitter.throw_error(Error::Kind::value,
                             {"`", call.name, "` needs each of the ", to_string(rank), " axes once"});
  return permute_axes(x, order).to_value();
}

Value build_matrix_transpose(const Invocation& call) {
  const Term x = get_viewed_array(call);
  require_min_rank(call, x, 2);
  const std::int64_t rank = std::ssize(get_term_shape(x));
  return swap_axes(x, rank - 2, rank - 1).to_value();
}

Value build_swapaxes(const Invocation& call) {
  const Term x = get_viewed_array(call);
  const std::int64_t first = get_axis_argument(call, 1, 0, get_term_shape(x).size());
  return swap_axes(x, first, get_axis_argument(call, 2, 0, get_term_shape(x).size())).to_value();
}

Value build_moveaxis(const Invocation& call) {
  const Term x = get_viewed_array(call);
  const std::size_t rank = get_term_shape(x).size();
  const Dims sources = normalize_axes(call.emitter, call[1], rank);
  const Dims destinations = normalize_axes(call.emitter, call[2], rank);
  if (sources.size() != destinations.size())
    call.emitter.throw_error(Error::Kind::value,
                             {"`source` and `destination` must have the same number of axes"});
  Dims order = Dims::filled(rank, -1);
  for (std::size_t index = 0; index < sources.size(); ++index) order[destinations[index]] = sources[index];
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (!contains_axis(sources, axis)) *std::ranges::find(order, -1) = static_cast<std::int64_t>(axis);
  }
  return permute_axes(x, order).to_value();
}

Value build_expand_dims(const Invocation& call) {
  const Value x = call.get_unpredicated(0);
  const ir::Shape source_shape = call.emitter.get_shape(x);
  const std::size_t rank = source_shape.size() + get_items(call[1]).size();
  require_rank(call.emitter, rank);
  const Dims new_axes = normalize_axes(call.emitter, call[1], rank);
  ir::Shape shape;
  for (std::size_t next = 0; shape.size() < rank;)
    shape.push_back(contains_axis(new_axes, shape.size()) ? 1 : source_shape[next++]);
  return call.emitter.reshape(call.emitter.to_term(x), shape).to_value();
}

ir::Shape remove_unit_axes(const ir::Shape& source_shape) {
  ir::Shape shape;
  for (const std::int64_t extent : source_shape) {
    if (extent != 1) shape.push_back(extent);
  }
  return shape;
}

Value build_squeeze(const Invocation& call) {
  const Value x = call.get_unpredicated(0);
  const ir::Shape source_shape = call.emitter.get_shape(x);
  if (!call[1].is_given())
    return call.emitter.reshape(call.emitter.to_term(x), remove_unit_axes(source_shape)).to_value();
  const Dims removed_axes = normalize_axes(call.emitter, call[1], source_shape.size());
  ir::Shape shape;
  for (std::size_t axis = 0; axis < source_shape.size(); ++axis) {
    if (!contains_axis(removed_axes, axis)) {
      shape.push_back(source_shape[axis]);
    } else if (source_shape[axis] != 1) {
      call.emitter.throw_error(Error::Kind::value,
                               {"axis ", to_string(axis), " cannot be squeezed, since its size is not 1"});
    }
  }
  return call.emitter.reshape(call.emitter.to_term(x), shape).to_value();
}

/// Reshapes `x` in the index order that the call's last argument names.
Value reshape_in_order(const Invocation& call, Term x, ir::Shape shape) {
  const std::size_t parameter = call.arguments.size() - 1;
  const std::size_t order = call.name == "reshape"
                                ? get_choice_argument(call, parameter, {"C", "F", "A"})
                                : get_choice_argument(call, parameter, {"C", "F", "A", "K"});
  if (order > 1 && remove_unit_axes(get_term_shape(x)).size() > 1) {
    call.emitter.throw_error(
        Error::Kind::unsupported,
        {"the order '", call[parameter].text,
         "' depends on the memory layout, which a formula does not define; use 'C' or 'F'"});
  }
  if (order != 1) return reshape_array(x, shape).to_value();
  std::ranges::reverse(shape);
  return reverse_axes(reshape_array(reverse_axes(x), shape)).to_value();
}

Value build_reshape(const Invocation& call) {
  const Term x = get_viewed_array(call);
  const std::int64_t size = get_term_shape(x).product();
  const std::vector<std::int64_t> extents = require_constant_integers(call.emitter, call[1], "an extent");
  require_rank(call.emitter, extents.size());
  const auto is_inferred = [](std::int64_t extent) { return extent < 0; };
  if (std::ranges::count_if(extents, is_inferred) > 1)
    call.emitter.throw_error(Error::Kind::value, {"`reshape` can infer only one extent"});
  ir::Shape shape(extents);
  bool is_determined = true;
  if (std::int64_t* inferred_extent = std::ranges::find_if(shape, is_inferred);
      inferred_extent != shape.end()) {
    *inferred_extent = 1;
    is_determined = shape.product() > 0;
    if (is_determined) *inferred_extent = size / shape.product();
  }
  if (!is_determined || shape.product() != size) {
    call.emitter.throw_error(Error::Kind::value,
                             {"an array of shape ", ir::to_string(get_term_shape(x)),
                              " cannot be reshaped to ", ir::to_string(ir::Shape(extents))});
  }
  return reshape_in_order(call, x, shape);
}

Value build_ravel(const Invocation& call) {
  const Term x = get_viewed_array(call);
  return reshape_in_order(call, x, {get_term_shape(x).product()});
}

Value build_flip(const Invocation& call) {
  Term x = get_viewed_array(call);
  const ir::Shape shape = get_term_shape(x);
  for (const std::int64_t axis :
       call[1].is_given() ? normalize_axes(call.emitter, call[1], shape.size()) : make_full_map(shape).axis)
    x = flip_axis(x, axis);
  return x.to_value();
}

/// The variant is the axis.
Value build_fixed_flip(const Invocation& call) {
  const Term x = get_viewed_array(call);
  require_min_rank(call, x, call.variant + 1);
  return flip_axis(x, call.variant).to_value();
}

Value build_rot90(const Invocation& call) {
  Term x = get_viewed_array(call);
  const std::int64_t rank = std::ssize(get_term_shape(x));
  std::vector<std::int64_t> axes{0, 1};
  if (call[2].is_given()) axes = require_constant_integers(call.emitter, call[2], "an axis");
  const auto is_in_range = [&](std::int64_t axis) { return axis >= -rank && axis < rank; };
  if (axes.size() != 2 || !std::ranges::all_of(axes, is_in_range) || (axes[0] - axes[1]) % rank == 0) {
    call.emitter.throw_error(Error::Kind::value,
                             {"`rot90` needs two different axes of an array of dimension ", to_string(rank)});
  }
  for (std::int64_t& axis : axes) axis = (axis + rank) % rank;
  for (std::int64_t count = call.get_integer(1, 1) & 3; count > 0; --count)
    x = swap_axes(flip_axis(x, axes[1]), axes[0], axes[1]);
  return x.to_value();
}

enum class ShapeQuery : std::uint8_t { shape, ndim, size, length };

Value build_shape_query(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const auto kind = call.get_variant<ShapeQuery>();
  if (kind == ShapeQuery::length && call[0].is(Value::Kind::tuple))
    return Value::from_integer(call[0].items.size());
  const ir::Shape shape = emitter.get_shape(call.get_numeric(0));
  if (kind == ShapeQuery::ndim) return Value::from_integer(shape.size());

  if (kind == ShapeQuery::size) return Value::from_integer(shape.product());
  if (kind == ShapeQuery::length) {
    if (shape.empty()) emitter.throw_error(Error::Kind::type, {"a number or a 0-d array has no `len`"});
    return Value::from_integer(shape[0]);
  }
  std::vector<Value> extents;
  for (const std::int64_t extent : shape) extents.push_back(Value::from_integer(extent));
  return emitter.pack_items(std::move(extents));
}

constexpr unsigned shape_traits = trait::numpy | trait::shape_dependent;
constexpr unsigned view_traits = shape_traits | trait::aliases_argument;
constexpr unsigned shape_attribute_traits = shape_traits | trait::attribute;

constexpr std::array shape_functions{
    Function{"T",
             "x",
             trait::attribute | trait::aliases_argument | trait::shape_dependent,
             build_transpose,
             {},
             "The axes in reverse order."},
    Function{"transpose permute_dims",
             "a, axes=None",
             view_traits | trait::method,
             build_transpose,
             {},
             "The axes in the given order, or reversed."},
    Function{"mT",
             "x",
             trait::attribute | trait::aliases_argument | trait::shape_dependent,
             build_matrix_transpose,
             {},
             "Swaps the last two axes."},
    Function{"matrix_transpose", "x", view_traits, build_matrix_transpose, {}, "Swaps the last two axes."},
    Function{
        "swapaxes", "a, axis1, axis2", view_traits | trait::method, build_swapaxes, {}, "Swaps two axes."},
    Function{"moveaxis",
             "a, source, destination",
             view_traits,
             build_moveaxis,
             {},
             "Moves axes, and keeps the order of the others."},
    Function{"expand_dims", "a, axis", view_traits, build_expand_dims, {}, "Adds axes of size 1."},
    Function{
        "squeeze", "a, axis=None", view_traits | trait::method, build_squeeze, {}, "Removes axes of size 1."},
    Function{"reshape",
             "a, shape, order='C'",
             view_traits | trait::method,
             build_reshape,
             {},
             "The same elements in another shape, of which one extent may be -1."},
    Function{
        "ravel", "a, order='C'", view_traits | trait::method, build_ravel, {}, "The elements as a vector."},
    Function{"flatten",
             "a, order='C'",
             trait::method | trait::shape_dependent,
             build_ravel,
             {},
             "Like `ravel`, but always a copy."},
    Function{"flip", "m, axis=None", view_traits, build_flip, {}, "Reverses along axes."},
    Function{"flipud", "m", view_traits, build_fixed_flip, 0, "Reverses along the first axis."},
    Function{"fliplr", "m", view_traits, build_fixed_flip, 1, "Reverses along the second axis."},
    Function{"rot90",
             "m, k=1, axes=None",
             view_traits,
             build_rot90,
             {},
             "Rotates `k` times by 90 degrees in the plane of two axes, by default the first two."},
    Function{"shape", "a", shape_attribute_traits, build_shape_query, ShapeQuery::shape,
             "The tuple of extents, which are constants."},
    Function{"ndim", "a", shape_attribute_traits, build_shape_query, ShapeQuery::ndim, "The number of axes."},
    Function{"size", "a", shape_attribute_traits, build_shape_query, ShapeQuery::size,
             "The number of elements."},
    Function{"len", "a", trait::builtin | trait::shape_dependent, build_shape_query, ShapeQuery::length,
             "The first extent, or a tuple's length."},
};

}  // namespace

Section get_shape_section() { return {"Shapes and views", shape_functions}; }

}  // namespace fw::frontend
