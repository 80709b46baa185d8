#pragma once

#include <cstdint>
#include <string_view>

#include "frontend/functions.hpp"

// Operations on one-dimensional tables, which the gathering and scattering functions share.
namespace fw::frontend {

/// Returns argument `index`, which must be one-dimensional. `parameter` names it in the error message.
Term get_vector_argument(const Invocation& call, std::size_t index, std::string_view parameter);
/// Returns argument `index` as int64. A float is a type error.
Term get_index_argument(const Invocation& call, std::size_t index);

std::int64_t count_elements(Term term);
/// Returns `table[index]`. Every `index` is in range, so the operation needs no guard.
Term read_table(Term table, Term index);
/// Returns the 0-d `table[index]`, with `index` as a frame parameter.
Term read_table(Term table, std::int64_t index);
/// Reduces all axes of `values`, which is not empty, to a 0-d term.
Term reduce_all_axes(ir::Opcode code, Term values);
/// Returns whether `table[i] <= table[i + 1]` for each i, as a 0-d term.
Term emit_is_ascending(Term table);

/// Returns `build()` where `condition` holds, and else `otherwise`. A vector calls the code that `build`
/// emits only if one of its lanes needs it.
template <class Build>
Term emit_rare_branch(Term condition, Build build, Term otherwise) {
  ir::Builder& builder = condition.emitter->get_builder();
  builder.open({}, ir::Hoisting::off);
  const ir::RegionId rare_region = builder.close({build().id});
  builder.open();
  const ir::RegionId common_region = builder.close({otherwise.id});
  return {condition.emitter, builder.if_(condition.id, rare_region, common_region, true).front()};
}

/// Whether a search counts the elements that equal its key (`right`) or not.
enum class SearchSide : std::uint8_t { left, right };

/// Returns whether `element` sorts before `key`, or with `SearchSide::right` equals it. NaN sorts last, but
/// with `SearchSide::right` the result is false for a NaN `key`.
Term emit_precedes(Term element, Term key, SearchSide side);
/// Returns the int64 number of elements of the ascending `table` for which `emit_precedes` holds. They are
/// cast to the dtype of `key`, which is neither bool nor float16. For an unsorted table, or for a NaN `key`
/// with `SearchSide::right`, the result is an arbitrary number from 0 to the table's length.
Term emit_table_search(Term table, Term key, SearchSide side);
/// Like `emit_table_search`, but slower, with little code that does not depend on the length of `table`.
Term emit_looped_table_search(Term table, Term key, SearchSide side);
/// Converts `key` to the dtype in which it is compared with a table of `table_dtype`.
Term convert_search_key(Term key, DType table_dtype);

// Rows of the gather section that are defined in searches.cpp.
Value build_searchsorted(const Invocation& call);
Value build_digitize(const Invocation& call);
Value build_interp(const Invocation& call);

}  // namespace fw::frontend
