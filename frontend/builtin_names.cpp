#include "frontend/builtin_names.hpp"

#include <limits>
#include <numbers>
#include <utility>

#include "frontend/temporal/units.hpp"

namespace fw::frontend {

std::optional<DType> find_dtype_by_name(std::string_view name) {
  if (name == "complex64" || name == "csingle") return DType::complex64;
  if (name == "complex128" || name == "cdouble" || name == "complex") return DType::complex128;
  for (const DType dtype : all_dtypes) {
    if (name_of(dtype) == name) return dtype;
  }
  static constexpr std::array<std::pair<std::string_view, DType>, 10> aliases{{
      {"bool_", DType::boolean},
      {"int", DType::int64},
      {"int_", DType::int64},
      {"intp", DType::int64},
      {"intc", DType::int32},
      {"uintp", DType::uint64},
      {"half", DType::float16},
      {"single", DType::float32},
      {"double", DType::float64},
      {"float", DType::float64},
  }};
  for (const auto& [alias, dtype] : aliases) {
    if (alias == name) return dtype;
  }
  return std::nullopt;
}

std::optional<DType> find_dtype_by_string(std::string_view text) {
  if (text == "c8" || text == "c16") return text == "c8" ? DType::complex64 : DType::complex128;
  if (text.ends_with(']')) return find_temporal_dtype(text);
  if (text.size() != 2) return find_dtype_by_name(text);
  for (const DType dtype : all_dtypes) {
    if (dtype != DType::bfloat16 && text[0] == name_of(dtype)[0] && text[1] == '0' + size_of(dtype))
      return dtype;
  }
  return std::nullopt;
}

std::optional<Value> find_named_constant(Prefix prefix, std::string_view name) {
  if (prefix == Prefix::special) return std::nullopt;
  if (name == "pi") return Value::from_real(std::numbers::pi);
  if (name == "e") return Value::from_real(std::numbers::e);
  if (name == "inf") return Value::from_real(std::numeric_limits<double>::infinity());
  if (name == "nan") return Value::from_real(std::numeric_limits<double>::quiet_NaN());
  if (prefix == Prefix::math) {
    return name == "tau" ? std::optional(Value::from_real(2 * std::numbers::pi)) : std::nullopt;
  }
  if (name == "euler_gamma") return Value::from_real(std::numbers::egamma);
  if (name == "newaxis") return Value::from_kind(Value::Kind::none);
  if (const auto dtype = find_dtype_by_name(name)) return Value::from_kind(Value::Kind::dtype, *dtype);
  return std::nullopt;
}

}  // namespace fw::frontend
