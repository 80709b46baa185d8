#include <algorithm>
#include <array>
#include <ranges>

#include "frontend/arrays.hpp"
#include "frontend/functions/index_maps.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

/// Adds axes of extent 1 as `atleast_1d`, `atleast_2d` and `atleast_3d` do.
Term ensure_min_rank(Term x, std::size_t rank) {
  if (rank < 3 || get_term_shape(x).size() >= 3) return raise_rank(x, rank);
  ir::Shape shape = ir::pad_shape(get_term_shape(x), 2);
  shape.push_back(1);
  return reshape_array(x, shape);
}

Value build_at_least(const Invocation& call) {
  std::vector<Value> results;
  for (std::size_t index = 0; index < call.arguments.size() && (index == 0 || call[index].is_given());
       ++index) {
    results.push_back(
        ensure_min_rank(call.emitter.to_term(call.get_unpredicated(index)), call.variant).to_value());
    results.back().storage = call[index].storage;
  }
  return results.size() == 1 ? results[0] : call.emitter.pack_items(std::move(results));
}

/// Returns the arrays in argument 0. If `keeps_weak_numbers`, a weak number takes the dtype of the arrays.
std::vector<Term> get_joined_parts(const Invocation& call, std::optional<DType> dtype,
                                   bool keeps_weak_numbers = false) {
  Emitter& emitter = call.emitter;
  std::vector<Value> items = unpack_rows(emitter, call[0]);
  if (items.empty()) emitter.throw_error(Error::Kind::value, {"`", call.name, "` needs at least one array"});
  if (std::ssize(items) > max_part_count)
    emitter.throw_error(Error::Kind::limit,
                        {"`", call.name, "` joins at most ", to_string(max_part_count), " arrays"});
  for (Value& item : items) {
    if (!item.weak || !keeps_weak_numbers) item = to_whole_array(emitter, item).to_value();
    if (dtype && !can_cast_same_kind(item, *dtype)) {
      emitter.throw_error(Error::Kind::type, {"`", call.name, "` cannot cast ", name_of(item.dtype), " to ",
                                              name_of(*dtype), "; use `astype` first"});
    }
  }
  const DType common_dtype = dtype.value_or(Promotion(items).get_dtype());
  std::vector<Term> parts;
  parts.reserve(items.size());
  for (const Value& item : items)
    parts.push_back(to_whole_array(emitter, emitter.convert_value(item, common_dtype).to_value()));
  return parts;
}

Value join_flattened(Emitter& emitter, std::vector<Term> parts) {
  for (Term& part : parts) part = flatten_array(part);
  return concatenate_arrays(emitter, parts, 0).to_value();
}

Value build_concatenate(const Invocation& call) {
  const bool is_flattened = !call[1].is_given() && !call.is_omitted(1);
  const std::vector<Term> parts = get_joined_parts(call, call.get_dtype_argument(2), is_flattened);
  if (is_flattened) return join_flattened(call.emitter, parts);
  return concatenate_arrays(call.emitter, parts, call.get_integer(1, 0)).to_value();
}

Value build_append(const Invocation& call) {
  const std::vector parts{to_whole_array(call.emitter, call[0]), to_whole_array(call.emitter, call[1])};
  if (!call[2].is_given()) return join_flattened(call.emitter, parts);
  return concatenate_arrays(call.emitter, parts, call.get_integer(2, 0)).to_value();
}

/// The values are the minimum ranks of the operands.
enum class JoinDirection : std::uint8_t { horizontal = 1, vertical, depth };

std::int64_t get_join_axis(JoinDirection direction, std::size_t rank) {
  if (direction == JoinDirection::depth) return 2;
  return direction == JoinDirection::horizontal && rank > 1 ? 1 : 0;
}

Value build_directed_stack(const Invocation& call) {
  std::vector<Term> parts =
      get_joined_parts(call, call.arguments.size() > 1 ? call.get_dtype_argument(1) : std::nullopt);
  for (Term& part : parts) part = ensure_min_rank(part, call.variant);
  const std::int64_t axis = get_join_axis(call.get_variant<JoinDirection>(), get_term_shape(parts[0]).size());
  return concatenate_arrays(call.emitter, parts, axis).to_value();
}

Value build_column_stack(const Invocation& call) {
  std::vector<Term> parts = get_joined_parts(call, std::nullopt);
  for (Term& part : parts) {
    if (get_term_shape(part).size() < 2) part = orient_vector(part, 0, 2);
  }
  return concatenate_arrays(call.emitter, parts, 1).to_value();
}

Value build_stack(const Invocation& call) {
  std::vector<Value> items;
  for (const Term part : get_joined_parts(call, call.get_dtype_argument(2))) items.push_back(part.to_value());
  return stack_arrays(call.emitter, items, call.get_integer(1, 0));
}

/// Returns the bounds of the parts into which argument 1 divides `extent` elements, from 0 to `extent`.
std::vector<std::int64_t> get_split_bounds(const Invocation& call, std::int64_t extent) {
  Emitter& emitter = call.emitter;
  std::vector<std::int64_t> bounds{0};
  if (!call[1].is_numeric() || emitter.get_rank(call[1]) > 0) {
    for (const std::int64_t index : require_constant_integers(emitter, call[1], "the index of a split"))
      bounds.push_back(std::clamp<std::int64_t>(index < 0 ? index + extent : index, 0, extent));
    bounds.push_back(extent);
    return bounds;
  }
  const std::int64_t count = require_constant_integer(emitter, call[1], "the number of sections");
  const bool requires_equal_parts = call.name != "array_split";
  if (count <= 0) {
    emitter.throw_error(count == 0 && requires_equal_parts ? Error::Kind::zero_division : Error::Kind::value,
                        {"the number of sections must be positive, not ", to_string(count)});
  }
  if (requires_equal_parts && extent % count != 0) {
    emitter.throw_error(Error::Kind::value, {"an axis of size ", to_string(extent), " has no ",
                                             to_string(count), " equal sections; use `array_split`"});
  }
  if (count > max_part_count)
    emitter.throw_error(Error::Kind::limit,
                        {"`", call.name, "` gives at most ", to_string(max_part_count), " sections"});
  for (std::int64_t index = 1; index <= count; ++index)
    bounds.push_back(index * (extent / count) + std::min(index, extent % count));
  return bounds;
}

Value pack_views(const Invocation& call, std::vector<Value> views) {
  for (Value& view : views) {
    if (call.emitter.get_rank(view) > 0) view.storage = call[0].storage;
  }
  return call.emitter.pack_items(std::move(views));
}

Value split_along(const Invocation& call, Term x, std::int64_t axis) {
  const std::vector<std::int64_t> bounds = get_split_bounds(call, get_term_shape(x)[axis]);
  std::vector<Value> parts;
  for (const auto [start, stop] : std::views::pairwise(bounds))
    parts.push_back(slice_axis(x, axis, start, std::max<std::int64_t>(stop - start, 0)).to_value());
  return pack_views(call, std::move(parts)).as_list(true);
}

Value build_split(const Invocation& call) {
  const Term x = to_whole_array(call.emitter, call[0]);
  return split_along(call, x, get_axis_argument(call, 2, 0, get_term_shape(x).size()));
}

Value build_directed_split(const Invocation& call) {
  const Term x = to_whole_array(call.emitter, call[0]);
  const std::size_t rank = get_term_shape(x).size();
  if (rank < call.variant) {
    call.emitter.throw_error(Error::Kind::value, {"`", call.name, "` needs at least ",
                                                  to_string(call.variant), " axes, not ", to_string(rank)});
  }
  return split_along(call, x, get_join_axis(call.get_variant<JoinDirection>(), rank));
}

Value build_unstack(const Invocation& call) {
  const Term x = to_whole_array(call.emitter, call[0]);
  const std::size_t rank = get_term_shape(x).size();
  if (rank == 0) call.emitter.throw_error(Error::Kind::value, {"`unstack` needs at least one axis"});
  return pack_views(
      call, unpack_rows(call.emitter, move_axis(x, get_axis_argument(call, 1, 0, rank), 0).to_value()));
}

constexpr unsigned joining_traits = trait::numpy | trait::shape_dependent;
constexpr unsigned splitting_traits = joining_traits | trait::aliases_argument;
constexpr std::string_view at_least_parameters = "a1, a2=None, a3=None, a4=None";
constexpr std::string_view directed_split_parameters = "ary, indices_or_sections";

constexpr std::array joining_functions{
    Function{"atleast_1d", at_least_parameters, splitting_traits, build_at_least, 1,
             "Each argument with at least one axis."},
    Function{"atleast_2d", at_least_parameters, splitting_traits, build_at_least, 2,
             "Each argument with at least two axes."},
    Function{"atleast_3d", at_least_parameters, splitting_traits, build_at_least, 3,
             "Each argument with at least three axes."},
    Function{"stack",
             "arrays, axis=0, *, dtype=None",
             joining_traits,
             build_stack,
             {},
             "Joins arrays of one shape along a new axis."},
    Function{"concatenate concat",
             "arrays, axis=0, *, dtype=None",
             joining_traits,
             build_concatenate,
             {},
             "Joins arrays along an axis, or flattened if `axis` is None."},
    Function{
        "append", "arr, values, axis=None", joining_traits, build_append, {}, "`concatenate` of two arrays."},
    Function{"hstack", "tup, *, dtype=None", joining_traits, build_directed_stack, JoinDirection::horizontal,
             "Joins along the second axis, or the first of vectors."},
    Function{"vstack", "tup, *, dtype=None", joining_traits, build_directed_stack, JoinDirection::vertical,
             "Joins along the first axis; a vector is a row."},
    Function{"dstack", "tup", joining_traits, build_directed_stack, JoinDirection::depth,
             "Joins along the third axis."},
    Function{"column_stack",
             "tup",
             joining_traits,
             build_column_stack,
             {},
             "Joins along the second axis; a vector is a column."},
    Function{"split",
             "ary, indices_or_sections, axis=0",
             splitting_traits,
             build_split,
             {},
             "A list of views: equal sections, or the parts between constant indices."},
    Function{"array_split",
             "ary, indices_or_sections, axis=0",
             splitting_traits,
             build_split,
             {},
             "Like `split`, but the sections may differ in size by 1."},
    Function{"hsplit", directed_split_parameters, splitting_traits, build_directed_split,
             JoinDirection::horizontal, "`split` along the second axis, or the first of a vector."},
    Function{"vsplit", directed_split_parameters, splitting_traits, build_directed_split,
             JoinDirection::vertical, "`split` along the first axis."},
    Function{"dsplit", directed_split_parameters, splitting_traits, build_directed_split,
             JoinDirection::depth, "`split` along the third axis."},
    Function{"unstack",
             "x, *, axis=0",
             splitting_traits,
             build_unstack,
             {},
             "A tuple of the subarrays along an axis."},
};

}  // namespace

Section get_joining_section() { return {"Joining and splitting", joining_functions}; }

}  // namespace fw::frontend
