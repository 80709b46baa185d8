#include "api/arrow/result_columns.hpp"

#include <format>
#include <span>
#include <utility>

#include "api/arrow/bitmaps.hpp"
#include "api/arrow/formats.hpp"

namespace fw::arrow {
namespace {

/// Arrow's dates are int32.
Array narrow_dates(const Array& dates, const Array& validity) {
  static const Kernel& kernel = compile_permanent_kernel(
      "days = x.view(int64); return int32(days), (int32(days) != days) & ~is_null_slot");
  const std::vector<Array> results = kernel(dates, unpack_bitmap(validity, dates.size(), true));
  if (has_zero_bit(pack_bitmap(results[1], true).data, 0, dates.size()))
    throw Error(Error::Kind::overflow, "a datetime64[D] result is out of range for Arrow's date32");
  return results[0];
}

/// Whether Arrow lacks the unit of `dtype`, but seconds represent its values.
bool needs_conversion_to_seconds(DType dtype) {
  if (!is_temporal(dtype) || find_format(dtype) != nullptr) return false;
  const TimeUnit unit = get_time_unit(dtype);
  return unit < TimeUnit::second && unit >= (is_datetime(dtype) ? TimeUnit::year : TimeUnit::week);
}

/// The value at a null could overflow.
Array convert_to_seconds(const Array& times, std::span<const Array> validities) {
  static const Kernel& kernel =
      compile_permanent_kernel("where(is_valid, x, zeros_like(x)) + timedelta64(0, 's')");
  if (validities.empty()) return kernel(true, times).front();
  return kernel(unpack_bitmap(intersect_bitmaps(validities), times.size(), false), times).front();
}

}  // namespace

Result make_result(const Array& values, std::vector<Array> validities) {
  if (values.shape.empty() && !validities.empty()) return std::monostate();
  if (values.shape.size() == 1 && needs_conversion_to_seconds(values.dtype))
    return make_result(convert_to_seconds(values, validities), validities);
  if (values.shape.size() != 1 || (validities.empty() && find_format(values.dtype) == nullptr)) return values;
  if (find_format(values.dtype) == nullptr) {
    throw Error(Error::Kind::type,
                std::format("a result with nulls has the dtype {}, which Arrow lacks; cast it with `astype`",
                            name_of(values.dtype)));
  }
  if (is_temporal(values.dtype)) {  // Arrow has no NaT
    static const Kernel& kernel = compile_permanent_kernel("isnat(x)");
    validities.push_back(pack_bitmap(kernel(values).front(), true));
  }
  const Array validity = validities.empty() ? Array() : intersect_bitmaps(validities);
  Array stored = values;
  if (values.dtype == DType::boolean) stored = pack_bitmap(values, false);
  if (values.dtype == DType::datetime64_D) stored = narrow_dates(values, validity);
  const Chunk chunk{stored.data, static_cast<const std::uint8_t*>(validity.data), 0, values.size(),
                    std::make_shared<std::pair<std::shared_ptr<void>, std::shared_ptr<void>>>(
                        stored.owner(), validity.owner())};
  return Column{values.dtype, {chunk}};
}

}  // namespace fw::arrow
