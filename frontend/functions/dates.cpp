#include <array>
#include <charconv>
#include <chrono>
#include <utility>

#include "frontend/functions.hpp"
#include "frontend/temporal/units.hpp"

namespace fw::frontend {
namespace {

/// Parses ISO 8601 text without a time zone, from "2026" to "2026-01-31T23:59:59.123456789". As in NumPy, the
/// last field determines the unit.
class DateParser {
 public:
  DateParser(Emitter& emitter, std::string_view text)
      : emitter_(emitter), text_(text), remaining_text_(text) {}

  Term parse_date() {
    const int year = read_field("", 4, 9999);
    if (remaining_text_.empty()) return make_date(year - 1970, TimeUnit::year);
    const int month = read_field("-", 2, 12);
    if (month == 0) throw_invalid_date();
    if (remaining_text_.empty()) return make_date((year - 1970) * 12 + month - 1, TimeUnit::month);
    const std::chrono::year_month_day date = std::chrono::year(year) / month / read_field("-", 2, 31);
    if (!date.ok()) throw_invalid_date();
    Integer count = std::chrono::sys_days(date).time_since_epoch().count();
    auto unit = std::to_underlying(TimeUnit::day);
    const std::array<std::pair<std::string_view, int>, 3> fields{
        {{remaining_text_.starts_with(' ') ? " " : "T", 24}, {":", 60}, {":", 60}}};
    for (const auto& [separator, radix] : fields) {
      if (remaining_text_.empty()) break;
      count = count * radix + read_field(separator, 2, radix - 1);
      ++unit;
    }
    for (std::string_view separator = "."; !remaining_text_.empty(); ++unit) {
      if (unit == std::to_underlying(TimeUnit::attosecond)) throw_invalid_date();
      count = count * 10 + read_field(std::exchange(separator, ""), 1, 9);
      for (int digit = 1; digit < 3; ++digit)
        count = count * 10 + (remaining_text_.empty() ? 0 : read_field("", 1, 9));
    }
    return make_date(count, static_cast<TimeUnit>(unit));
  }

 private:
  int read_field(std::string_view separator, std::size_t digit_count, int max_value) {
    if (!remaining_text_.starts_with(separator) || remaining_text_.size() < separator.size() + digit_count)
      throw_invalid_date();
    const std::string_view digits = remaining_text_.substr(separator.size(), digit_count);
    remaining_text_.remove_prefix(separator.size() + digit_count);
    unsigned value = 0;
    const char* end = std::to_address(digits.end());
    if (std::from_chars(std::to_address(digits.begin()), end, value).ptr != end ||
        std::cmp_greater(value, max_value))
      throw_invalid_date();
    return static_cast<int>(value);
  }

  [[nodiscard]] Term make_date(Integer count, TimeUnit unit) const {
    if (count <= nat_count || count > get_max_value(DType::int64))
      emitter_.throw_error(Error::Kind::overflow,
                           {"the date is out of range for ", name_of(get_datetime_dtype(unit))});
    return emitter_.constant(DType::int64, count).bitcast_to(get_datetime_dtype(unit));
  }

  [[noreturn]] void throw_invalid_date() const {
    emitter_.throw_error(
        Error::Kind::value,
        {"'", text_.substr(0, 60), "' is not a date such as '2026-01-31' or '2026-01-31T23:59:59.5'"});
  }

  Emitter& emitter_;
  std::string_view text_;
  std::string_view remaining_text_;
};

Value build_time_scalar(const Invocation& call) {
  Emitter& emitter = call.emitter;
  const bool is_date = call.name == "datetime64";
  const auto get_dtype = is_date ? get_datetime_dtype : get_timedelta_dtype;
  const std::optional<TimeUnit> unit = find_unit_by_name(call.get_string(1, ""));
  if (call[1].is_given() && !unit)
    emitter.throw_error(Error::Kind::value, {"the unit of `", call.name,
                                             "` is one of Y, M, W, D, h, m, s, ms, us, ns, ps, fs and as"});
  const DType dtype = get_dtype(unit.value_or(TimeUnit::generic));
  const bool is_string = call[0].is(Value::Kind::string);
  if (is_string && (call[0].text == "NaT" || call[0].text == "nat"))
    return emitter.constant(DType::int64, nat_count).bitcast_to(dtype).to_value();
  const Term value =
      is_string && is_date ? DateParser(emitter, call[0].text).parse_date() : emitter.to_term(call[0]);
  const DType source = value.get_dtype();
  if (is_float(source) || (is_temporal(source) && is_datetime(source) != is_date)) call.reject_dtype(source);
  if (!unit && is_date && !is_temporal(source))
    emitter.throw_error(Error::Kind::value, {"`datetime64` of an integer needs a unit"});
  return unit || !is_temporal(source) ? value.to_value(dtype) : value.to_value();
}

Value build_isnat(const Invocation& call) {
  const Value time = call.get_numeric(0);
  if (!is_temporal(time.dtype)) call.reject_dtype(time.dtype);
  return emit_is_nat(emit_count(call.emitter.to_term(time))).to_value();
}

constexpr std::array date_functions{
    Function{"datetime64",
             "value, unit=None",
             trait::numpy | trait::drops_labels,
             build_time_scalar,
             {},
             "A date from ISO 8601 text, `'NaT'`, or a count of `unit` since 1970."},
    Function{"timedelta64",
             "value, unit=None",
             trait::numpy | trait::drops_labels,
             build_time_scalar,
             {},
             "A duration from a count of `unit`, or `'NaT'`."},
    Function{"isnat", "x", trait::numpy, build_isnat, {}, "Whether a date or a duration is NaT."},
};

}  // namespace

Section get_date_section() { return {"Dates and durations", date_functions}; }

}  // namespace fw::frontend
