#include "frontend/promotion.hpp"

#include <algorithm>
#include <format>

#include "frontend/temporal/units.hpp"

namespace fw::frontend {
namespace {

[[noreturn]] void throw_no_common_dtype(DType a, DType b) {
  throw Error(Error::Kind::type, std::format("{} and {} have no common dtype", name_of(a), name_of(b)));
}

}  // namespace

Promotion::Promotion(std::span<const Value> operands) {
  for (const Value& operand : operands) add_operand(operand.dtype, operand.weak);
}

Promotion::Promotion(const Value& a, const Value& b) {
  add_operand(a.dtype, a.weak);
  add_operand(b.dtype, b.weak);
}

void Promotion::add_operand(DType dtype, bool weak) {
  if (is_temporal(dtype)) {
    if (temporal_dtype_ && is_datetime(*temporal_dtype_) != is_datetime(dtype))
      throw_no_common_dtype(*temporal_dtype_, dtype);
    const TimeUnit unit = get_common_unit(temporal_dtype_.value_or(dtype), dtype);
    temporal_dtype_ = is_datetime(dtype) ? get_datetime_dtype(unit) : get_timedelta_dtype(unit);
    has_strong_operand_ = true;
    return;
  }
  max_number_dtype_ = std::max(max_number_dtype_.value_or(dtype), dtype);
  has_complex_operand_ = has_complex_operand_ || is_complex(dtype);
  dtype = get_component_dtype(dtype);
  if (weak) {
    weak_dtype_ = std::max(weak_dtype_, dtype);
    return;
  }
  has_strong_operand_ = true;
  if (dtype == DType::boolean) return;
  has_float16_ = has_float16_ || dtype == DType::float16;
  has_bfloat16_ = has_bfloat16_ || dtype == DType::bfloat16;
  std::int64_t& max_bytes = is_float(dtype)    ? float_bytes_
                            : is_signed(dtype) ? signed_bytes_
                                               : unsigned_bytes_;
  max_bytes = std::max(max_bytes, size_of(dtype));
}

DType Promotion::get_dtype() const {
  if (temporal_dtype_) {
    // An integer or a bool converts to a timedelta64.
    if (max_number_dtype_ && (is_datetime(*temporal_dtype_) || *max_number_dtype_ > DType::uint64))
      throw_no_common_dtype(*temporal_dtype_, *max_number_dtype_);
    return *temporal_dtype_;
  }
  if (has_complex_operand_) return get_float_dtype();
  if (float_bytes_ > 0) return get_strong_float_dtype();
  if (is_float(weak_dtype_) || signed_bytes_ + unsigned_bytes_ == 0) return weak_dtype_;
  if (signed_bytes_ == 0) return integer_dtype(unsigned_bytes_, false);
  const std::int64_t bytes = std::max(signed_bytes_, 2 * unsigned_bytes_);
  return bytes > 8 ? DType::float64 : integer_dtype(bytes, true);
}

DType Promotion::get_float_dtype() const {
  if (temporal_dtype_) throw_no_common_dtype(*temporal_dtype_, DType::float64);
  const bool weak_operand_decides =
      is_float(weak_dtype_) || (is_integer(weak_dtype_) && signed_bytes_ + unsigned_bytes_ == 0);
  const DType real = float_bytes_ == 0 && weak_operand_decides ? DType::float64 : get_strong_float_dtype();
  return has_complex_operand_ ? get_complex_dtype(real) : real;
}

DType Promotion::get_strong_float_dtype() const {
  const std::int64_t bytes = std::max({float_bytes_, 2 * signed_bytes_, 2 * unsigned_bytes_});
  if (bytes > 2) return bytes == 4 ? DType::float32 : DType::float64;
  if (!has_bfloat16_) return DType::float16;
  return has_float16_ ? DType::float32 : DType::bfloat16;
}

bool can_cast_same_kind(const Value& value, DType to) {
  if (is_temporal(value.dtype)) return is_temporal(to) && is_datetime(value.dtype) == is_datetime(to);
  if (is_temporal(to)) return is_timedelta(to) && (is_integer(value.dtype) || value.dtype == DType::boolean);
  const auto get_kind_rank = [](DType dtype) {
    return is_complex(dtype) ? 4 : is_float(dtype) ? 3 : is_signed(dtype) ? 2 : int{is_unsigned(dtype)};
  };
  return (value.is_weak_integer() ? 1 : get_kind_rank(value.dtype)) <= get_kind_rank(to);
}

}  // namespace fw::frontend
