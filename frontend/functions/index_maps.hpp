#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "frontend/functions.hpp"

// What the functions that rearrange elements share. An `axis` is in the range [0, rank).
namespace fw::frontend {

/// The maximum number of arrays into which a function splits one array, or that it joins.
inline constexpr std::int64_t max_part_count = 4096;

/// Returns a copy, which stays valid while more operations are emitted.
ir::Shape get_term_shape(Term term);
/// Converts `value` as `asarray` does, and rejects it if it is defined only for some elements.
Term to_whole_array(Emitter& emitter, const Value& value);
/// Returns the items of a tuple, or the subarrays along the first axis of an array.
std::vector<Value> unpack_rows(Emitter& emitter, const Value& value);
/// Returns the constants in a tuple or a 1-D array, or the one constant that `value` is.
std::vector<std::int64_t> require_constant_integers(Emitter& emitter, const Value& value,
                                                    std::string_view description);
/// Converts `value` to a shape, and rejects a negative extent.
ir::Shape require_shape(Emitter& emitter, const Value& value);
/// Returns `value` as an extent, and throws if it exceeds 64 bits.
std::int64_t require_extent(Emitter& emitter, Integer value);
/// Returns argument `index`, or `default_value` if it is omitted, as an axis of an array of `rank` axes.
std::int64_t get_axis_argument(const Invocation& call, std::size_t index, std::int64_t default_value,
                               std::size_t rank);
/// Returns the position in `choices` of the string that argument `index` holds, or 0 if it is omitted.
std::size_t get_choice_argument(const Invocation& call, std::size_t index,
                                std::initializer_list<std::string_view> choices);

/// Returns the map of the view that is the whole array, in which each axis follows itself even at extent 1.
ir::ViewMap make_full_map(const ir::Shape& shape);
Term make_zeros(Emitter& emitter, DType dtype, const ir::Shape& shape);
/// Returns the int64 array `start + step * i` for `i` in [0, `count`).
Term emit_index_sequence(Emitter& emitter, std::int64_t count, std::int64_t start = 0, std::int64_t step = 1);

Term slice_axis(Term x, std::int64_t axis, std::int64_t start, std::int64_t count, std::int64_t step = 1);
/// Returns the subarray at `index` along `axis`, without that axis.
Term select_index(Term x, std::int64_t axis, std::int64_t index);
Term flip_axis(Term x, std::int64_t axis);
/// Axis k of the result is axis `order[k]` of `x`.
Term permute_axes(Term x, const Dims& order);
Term reverse_axes(Term x);
Term swap_axes(Term x, std::int64_t first, std::int64_t second);
Term move_axis(Term x, std::int64_t from, std::int64_t to);
/// Reshapes in C order. `shape` has as many elements as `x`.
Term reshape_array(Term x, const ir::Shape& shape);
Term flatten_array(Term x);
/// Prepends axes of extent 1 until `x` has at least `rank` axes.
Term raise_rank(Term x, std::size_t rank);
/// Returns the elements of `x` along `axis` of an array of `rank` axes, whose other extents are 1.
Term orient_vector(Term x, std::int64_t axis, std::size_t rank);
/// Appends an axis for a window of `length` elements that slides along `axis`.
Term slide_window(Term x, std::int64_t axis, std::int64_t length);

enum class Repetition : std::uint8_t { whole_axis, each_element };
Term repeat_axis(Term x, std::int64_t axis, std::int64_t count, Repetition repetition);

/// Returns `base`, broadcast to `shape`, with `value` at `map`.
Term insert_part(Term base, const ir::Shape& shape, Term value, const ir::ViewMap& map);
/// Joins `parts`, which have one dtype and differ in shape only along `axis`.
Term concatenate_terms(std::span<const Term> parts, std::int64_t axis);
/// Like `concatenate_terms`, but promotes the dtypes and validates the shapes and a possibly negative `axis`.
Term concatenate_arrays(Emitter& emitter, std::span<const Term> parts, std::int64_t axis);

}  // namespace fw::frontend
