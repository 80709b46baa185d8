#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "frontend/emitter.hpp"

// A datetime64 or a timedelta64 is a storage type in the IR, which only moves and selects it. All arithmetic
// is on its *count* of units: the same bits as an int64.
namespace fw::frontend {

inline constexpr std::int64_t nat_count = std::numeric_limits<std::int64_t>::min();

/// Years and months have no fixed length.
constexpr bool is_calendar_unit(TimeUnit unit) { return unit == TimeUnit::year || unit == TimeUnit::month; }

/// Returns the unit that NumPy abbreviates as `name`, such as "ms".
std::optional<TimeUnit> find_unit_by_name(std::string_view name);
/// Parses a dtype such as "datetime64[ms]" or "m8[D]".
std::optional<DType> find_temporal_dtype(std::string_view text);
/// Returns the unit in which NumPy combines the temporal dtypes `a` and `b`, or throws.
TimeUnit get_common_unit(DType a, DType b);

Term emit_count(Term time);
Term emit_is_nat(Term count);
/// Returns `count`, or NaT where `is_nat` is true.
Term emit_nat_where(Term is_nat, Term count);
/// Returns `count`, or NaT where `is_nat` is true. Elsewhere it fails if `has_overflowed` or if `count` is
/// NaT.
Term emit_checked_count(Term count, Term has_overflowed, Term is_nat);
/// Multiplies `count` by the int64 `factor`, and fails on overflow.
Term emit_scaled_count(Term count, Term factor);
/// Truncates a float64 to a count. NaN and values that are out of range give NaT.
Term emit_count_from_float(Term real);
/// Casts `value` as `astype` does. It refuses a cast from a temporal dtype to a number.
Term emit_temporal_cast(Term value, DType to);

}  // namespace fw::frontend
