#include "frontend/temporal/units.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <utility>

namespace fw::frontend {
namespace {

/// Returns how many of the `fine` unit make one `coarse` unit, or `nullopt` from 2**56, which is NumPy's
/// limit. Both are calendar units, or neither is.
std::optional<std::int64_t> find_unit_ratio(TimeUnit coarse, TimeUnit fine) {
  // From each `TimeUnit` to the next.
  static constexpr std::array<std::int64_t, 13> ratios{1,    12,   1,    7,    24,   60,  60,
                                                       1000, 1000, 1000, 1000, 1000, 1000};
  Integer ratio = 1;
  for (auto index = std::to_underlying(coarse); index < std::to_underlying(fine); ++index)
    ratio *= ratios.at(index);
  return ratio < Integer{1} << 56 ? std::optional(static_cast<std::int64_t>(ratio)) : std::nullopt;
}

Term emit_floor_quotient(Term dividend, std::int64_t divisor) {
  return apply(ir::Opcode::floor_div, dividend, dividend.emitter->constant(DType::int64, divisor));
}

// The calendar arithmetic counts years from March, so that a leap day is the last day of its year.
constexpr std::int64_t days_per_400_years = 146'097;
constexpr std::int64_t epoch_day_from_march = 719'468;  // from 0000-03-01 to 1970-01-01
constexpr std::int64_t epoch_month_from_march = 1970 * 12 - 2;
constexpr std::int64_t days_per_5_months = 153;  // from March, the lengths repeat as 31, 30, 31, 30, 31

Term emit_days_from_months(Term months) {
  const Term shifted = months + epoch_month_from_march;
  const Term year = emit_floor_quotient(shifted, 12);
  const Term leap_days = (year >> 2) - emit_floor_quotient(year, 100) + emit_floor_quotient(year, 400);
  return year * 365 + leap_days + emit_floor_quotient((shifted - year * 12) * days_per_5_months + 2, 5) -
         epoch_day_from_march;
}

Term emit_months_from_days(Term days) {
  const Term shifted = days + epoch_day_from_march;
  const Term cycle = emit_floor_quotient(shifted, days_per_400_years);
  // Each 4 centuries, and each 4 years, end in one additional day, so they are divided in quarter days.
  const Term cycle_quarters = (shifted - cycle * days_per_400_years) * 4 + 3;
  const Term century = emit_floor_quotient(cycle_quarters, days_per_400_years);
  const Term century_quarters = (cycle_quarters - century * days_per_400_years) | 3;
  const Term year = emit_floor_quotient(century_quarters, 1461);
  const Term day_of_year = (century_quarters - year * 1461) >> 2;
  return (cycle * 400 + century * 100 + year) * 12 +
         emit_floor_quotient(day_of_year * 5 + 2, days_per_5_months) - epoch_month_from_march;
}

/// A conversion to a coarser unit rounds down.
Term emit_unit_conversion(Term count, TimeUnit from, TimeUnit to) {
  if (from == to || from == TimeUnit::generic) return count;
  if (is_calendar_unit(from) && !is_calendar_unit(to)) {
    const Term months = emit_unit_conversion(count, from, TimeUnit::month);
    const Term days =
        emit_checked_count(emit_days_from_months(months), magnitude(months) > 0x1p58, emit_is_nat(count));
    return emit_unit_conversion(days, TimeUnit::day, to);
  }
  if (is_calendar_unit(to) && !is_calendar_unit(from)) {
    const Term months = emit_months_from_days(emit_unit_conversion(count, from, TimeUnit::day));
    return emit_unit_conversion(emit_nat_where(emit_is_nat(count), months), TimeUnit::month, to);
  }
  const std::optional<std::int64_t> ratio = find_unit_ratio(std::min(from, to), std::max(from, to));
  if (!ratio) {
    count.emitter->throw_error(Error::Kind::overflow,
                               {"the ratio of the units of ", name_of(get_timedelta_dtype(from)), " and ",
                                name_of(get_timedelta_dtype(to)), " is too large"});
  }
  if (to < from) return emit_nat_where(emit_is_nat(count), emit_floor_quotient(count, *ratio));
  const Term max_count =
      count.emitter->constant(DType::int64, std::numeric_limits<std::int64_t>::max() / *ratio);
  // The magnitude of NaT is negative.
  const Term product = count.emitter->check(count * count.emitter->constant(DType::int64, *ratio),
                                            magnitude(count) > max_count, ir::CheckReason::temporal_overflow);
  return emit_nat_where(emit_is_nat(count), product);
}

}  // namespace

std::optional<TimeUnit> find_unit_by_name(std::string_view name) {
  const std::optional<DType> dtype = find_temporal_dtype(std::format("m8[{}]", name));
  return dtype.transform(get_time_unit);
}

std::optional<DType> find_temporal_dtype(std::string_view text) {
  const bool is_abbreviated = text.starts_with("M8[") || text.starts_with("m8[");
  const std::string name =
      is_abbreviated ? std::format("{}{}", text[0] == 'M' ? "datetime64" : "timedelta64", text.substr(2))
                     : std::string(text);
  const auto* row = std::ranges::find(detail::dtype_table, name, &detail::DTypeInfo::name);
  return row != detail::dtype_table.end() && is_temporal(row->dtype) ? std::optional(row->dtype)
                                                                     : std::nullopt;
}

TimeUnit get_common_unit(DType a, DType b) {
  if (get_time_unit(a) > get_time_unit(b)) std::swap(a, b);
  if (is_timedelta(a) && is_calendar_unit(get_time_unit(a)) && !is_calendar_unit(get_time_unit(b))) {
    throw Error(Error::Kind::type,
                std::format("{} and {} have no common unit, since years and months have no fixed length",
                            name_of(a), name_of(b)));
  }
  return get_time_unit(b);
}

Term emit_count(Term time) {
  // A constant stays one, so that a division by it is recognised.
  const std::optional<std::uint64_t> bits = time.emitter->get_builder().function().constant_bits(time.id);
  return bits ? time.emitter->constant(DType::int64, static_cast<std::int64_t>(*bits))
              : time.bitcast_to(DType::int64);
}

Term emit_is_nat(Term count) { return equal(count, count.emitter->constant(DType::int64, nat_count)); }

Term emit_nat_where(Term is_nat, Term count) {
  return where(is_nat, count.emitter->constant(DType::int64, nat_count), count);
}

Term emit_checked_count(Term count, Term has_overflowed, Term is_nat) {
  const Term has_failed = (has_overflowed | emit_is_nat(count)) & ~is_nat;
  return emit_nat_where(is_nat, count.emitter->check(count, has_failed, ir::CheckReason::temporal_overflow));
}

Term emit_scaled_count(Term count, Term factor) {
  const Term product = count * factor;
  // A product that wraps is off by a multiple of 2**64, which is far more than the rounding errors.
  const Term error =
      count.cast_to(DType::float64) * factor.cast_to(DType::float64) - product.cast_to(DType::float64);
  return emit_checked_count(product, magnitude(error) > 0x1p62, emit_is_nat(count));
}

Term emit_count_from_float(Term real) {
  return emit_nat_where(~(magnitude(real) < 0x1p63), real.cast_to(DType::int64));
}

Term emit_temporal_cast(Term value, DType to) {
  const DType from = value.get_dtype();
  if (from == to) return value;
  if (is_float(from)) return emit_count_from_float(value.cast_to(DType::float64)).bitcast_to(to);
  if (!is_temporal(from)) return value.cast_to(DType::int64).bitcast_to(to);
  if (!is_temporal(to)) {
    value.emitter->throw_error(Error::Kind::type,
                               {"a value of type ", name_of(from),
                                " is used as a number; write `x.astype(np.int64)` for its count of units"});
  }
  const TimeUnit from_unit = get_time_unit(from);
  const TimeUnit to_unit = get_time_unit(to);
  const bool needs_calendar =
      from_unit != TimeUnit::generic && is_calendar_unit(from_unit) != is_calendar_unit(to_unit);
  if (to_unit == TimeUnit::generic || (needs_calendar && (is_timedelta(from) || is_timedelta(to))))
    value.emitter->throw_error(Error::Kind::type, {name_of(from), " cannot be cast to ", name_of(to)});
  return emit_unit_conversion(emit_count(value), from_unit, to_unit).bitcast_to(to);
}

}  // namespace fw::frontend
