#pragma once

#include <cstdint>

namespace fw::ir {

/// Why a `check` fails. Most are the exceptions that Python raises for arithmetic on its own numbers.
enum class CheckReason : std::uint8_t {
  division_by_zero,
  int64_overflow,   ///< An integer that is computed in generated code needs more than 64 bits.
  int128_overflow,  ///< An integer that is computed before the call needs more than 127 bits.
  float_overflow,
  negative_shift,
  complex_power,
  math_domain,
  nan_to_integer,
  pandas_division_by_zero,  ///< pandas would convert the result to float.
  labelled_nan_position,    ///< pandas and xarray would skip the NaN in `argmin` or `argmax`.
  empty_reduction,          ///< A mask selects no element for a reduction that has no identity.
  mask_count_mismatch,      ///< A mask selects more or fewer elements than the assigned array has.
  temporal_overflow,        ///< The count of a datetime64 or a timedelta64 needs more than 64 bits.
  zero_weight_sum,          ///< The weights of `average` sum to zero.
  choice_out_of_range,
  sorter_out_of_range,
  bins_not_monotonic,   ///< Of `digitize`.
  zero_period,          ///< Of `interp`.
  negative_bin_index,   ///< Of `bincount`.
  histogram_range,      ///< The range is reversed or not finite.
  histogram_bin_width,  ///< Adjacent edges of equal bins round to one number.
  edges_not_ascending,  ///< Of a histogram.
};

}  // namespace fw::ir
