#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <type_traits>

#include "fusewise/error.hpp"

namespace fw {

enum class DType : std::uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  float32,
  float64,
  bfloat16,
  complex64,
  complex128,
  // Each is an int64 count of its unit, in the order of `TimeUnit`. INT64_MIN is NaT.
  datetime64,  ///< Without a unit.
  datetime64_Y,
  datetime64_M,
  datetime64_W,
  datetime64_D,
  datetime64_h,
  datetime64_m,
  datetime64_s,
  datetime64_ms,
  datetime64_us,
  datetime64_ns,
  datetime64_ps,
  datetime64_fs,
  datetime64_as,
  timedelta64,  ///< Without a unit.
  timedelta64_Y,
  timedelta64_M,
  timedelta64_W,
  timedelta64_D,
  timedelta64_h,
  timedelta64_m,
  timedelta64_s,
  timedelta64_ms,
  timedelta64_us,
  timedelta64_ns,
  timedelta64_ps,
  timedelta64_fs,
  timedelta64_as,
};

/// The units of datetime64 and timedelta64, from the coarsest to the finest.
enum class TimeUnit : std::uint8_t {
  generic,
  year,
  month,
  week,
  day,
  hour,
  minute,
  second,
  millisecond,
  microsecond,
  nanosecond,
  picosecond,
  femtosecond,
  attosecond,
};

namespace detail {
enum class DTypeKind : std::uint8_t {
  boolean,
  signed_integer,
  unsigned_integer,
  real,
  brain_float,
  complex,
  datetime,
  timedelta
};

struct DTypeInfo {
  DType dtype;
  DTypeKind kind;
  std::int8_t bytes;
  std::string_view name;  ///< NumPy's.
};

/// One row for each enumerator, in their order.
inline constexpr auto dtype_table = std::to_array<DTypeInfo>({
    {DType::boolean, DTypeKind::boolean, 1, "bool"},
    {DType::int8, DTypeKind::signed_integer, 1, "int8"},
    {DType::int16, DTypeKind::signed_integer, 2, "int16"},
    {DType::int32, DTypeKind::signed_integer, 4, "int32"},
    {DType::int64, DTypeKind::signed_integer, 8, "int64"},
    {DType::uint8, DTypeKind::unsigned_integer, 1, "uint8"},
    {DType::uint16, DTypeKind::unsigned_integer, 2, "uint16"},
    {DType::uint32, DTypeKind::unsigned_integer, 4, "uint32"},
    {DType::uint64, DTypeKind::unsigned_integer, 8, "uint64"},
    {DType::float16, DTypeKind::real, 2, "float16"},
    {DType::float32, DTypeKind::real, 4, "float32"},
    {DType::float64, DTypeKind::real, 8, "float64"},
    {DType::bfloat16, DTypeKind::brain_float, 2, "bfloat16"},
    {DType::complex64, DTypeKind::complex, 8, "complex64"},
    {DType::complex128, DTypeKind::complex, 16, "complex128"},
    {DType::datetime64, DTypeKind::datetime, 8, "datetime64"},
    {DType::datetime64_Y, DTypeKind::datetime, 8, "datetime64[Y]"},
    {DType::datetime64_M, DTypeKind::datetime, 8, "datetime64[M]"},
    {DType::datetime64_W, DTypeKind::datetime, 8, "datetime64[W]"},
    {DType::datetime64_D, DTypeKind::datetime, 8, "datetime64[D]"},
    {DType::datetime64_h, DTypeKind::datetime, 8, "datetime64[h]"},
    {DType::datetime64_m, DTypeKind::datetime, 8, "datetime64[m]"},
    {DType::datetime64_s, DTypeKind::datetime, 8, "datetime64[s]"},
    {DType::datetime64_ms, DTypeKind::datetime, 8, "datetime64[ms]"},
    {DType::datetime64_us, DTypeKind::datetime, 8, "datetime64[us]"},
    {DType::datetime64_ns, DTypeKind::datetime, 8, "datetime64[ns]"},
    {DType::datetime64_ps, DTypeKind::datetime, 8, "datetime64[ps]"},
    {DType::datetime64_fs, DTypeKind::datetime, 8, "datetime64[fs]"},
    {DType::datetime64_as, DTypeKind::datetime, 8, "datetime64[as]"},
    {DType::timedelta64, DTypeKind::timedelta, 8, "timedelta64"},
    {DType::timedelta64_Y, DTypeKind::timedelta, 8, "timedelta64[Y]"},
    {DType::timedelta64_M, DTypeKind::timedelta, 8, "timedelta64[M]"},
    {DType::timedelta64_W, DTypeKind::timedelta, 8, "timedelta64[W]"},
    {DType::timedelta64_D, DTypeKind::timedelta, 8, "timedelta64[D]"},
    {DType::timedelta64_h, DTypeKind::timedelta, 8, "timedelta64[h]"},
    {DType::timedelta64_m, DTypeKind::timedelta, 8, "timedelta64[m]"},
    {DType::timedelta64_s, DTypeKind::timedelta, 8, "timedelta64[s]"},
    {DType::timedelta64_ms, DTypeKind::timedelta, 8, "timedelta64[ms]"},
    {DType::timedelta64_us, DTypeKind::timedelta, 8, "timedelta64[us]"},
    {DType::timedelta64_ns, DTypeKind::timedelta, 8, "timedelta64[ns]"},
    {DType::timedelta64_ps, DTypeKind::timedelta, 8, "timedelta64[ps]"},
    {DType::timedelta64_fs, DTypeKind::timedelta, 8, "timedelta64[fs]"},
    {DType::timedelta64_as, DTypeKind::timedelta, 8, "timedelta64[as]"},
});

constexpr const DTypeInfo& get_dtype_info(DType dtype) {
  return dtype_table[static_cast<std::size_t>(dtype)];
}

/// The narrowest dtype of that kind with at least `bytes` bytes, or null.
constexpr const DTypeInfo* find_dtype(DTypeKind kind, std::int64_t bytes) {
  for (const DTypeInfo& row : dtype_table) {
    if (row.kind == kind && row.bytes >= bytes) return &row;
  }
  return nullptr;
}
}  // namespace detail

/// The dtypes of real numbers: bool, the integers and the floats. Complex and temporal dtypes consist of
/// these.
inline constexpr auto all_dtypes = [] {
  std::array<DType, static_cast<std::size_t>(DType::complex64)> dtypes{};
  for (std::size_t index = 0; index < dtypes.size(); ++index)
    dtypes[index] = detail::dtype_table[index].dtype;
  return dtypes;
}();

/// NumPy's name for the type.
constexpr std::string_view name_of(DType dtype) { return detail::get_dtype_info(dtype).name; }
/// Bytes in one element.
constexpr std::int64_t size_of(DType dtype) { return detail::get_dtype_info(dtype).bytes; }

constexpr bool is_signed(DType dtype) {
  return detail::get_dtype_info(dtype).kind == detail::DTypeKind::signed_integer;
}
constexpr bool is_unsigned(DType dtype) {
  return detail::get_dtype_info(dtype).kind == detail::DTypeKind::unsigned_integer;
}
constexpr bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }
/// Whether it is float16 or bfloat16, whose operations compute in float32 and round the result.
constexpr bool is_half_precision(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }
/// Whether it is a real floating-point type.
constexpr bool is_float(DType dtype) { return dtype >= DType::float16 && dtype <= DType::bfloat16; }
constexpr bool is_complex(DType dtype) { return dtype == DType::complex64 || dtype == DType::complex128; }
constexpr bool is_datetime(DType dtype) {
  return detail::get_dtype_info(dtype).kind == detail::DTypeKind::datetime;
}
constexpr bool is_timedelta(DType dtype) {
  return detail::get_dtype_info(dtype).kind == detail::DTypeKind::timedelta;
}
constexpr bool is_temporal(DType dtype) { return dtype >= DType::datetime64; }

/// The real dtype that an element consists of: a float for a complex dtype, int64 for a temporal one, and
/// otherwise `dtype` itself.
constexpr DType get_component_dtype(DType dtype) {
  if (is_complex(dtype)) return dtype == DType::complex64 ? DType::float32 : DType::float64;
  return is_temporal(dtype) ? DType::int64 : dtype;
}

/// The narrowest complex dtype whose components represent every value of the float dtype `component`.
constexpr DType get_complex_dtype(DType component) {
  return component == DType::float64 ? DType::complex128 : DType::complex64;
}

constexpr DType get_datetime_dtype(TimeUnit unit) {
  return static_cast<DType>(static_cast<int>(DType::datetime64) + static_cast<int>(unit));
}
constexpr DType get_timedelta_dtype(TimeUnit unit) {
  return static_cast<DType>(static_cast<int>(DType::timedelta64) + static_cast<int>(unit));
}
/// `dtype` must be temporal.
constexpr TimeUnit get_time_unit(DType dtype) {
  const DType first = is_datetime(dtype) ? DType::datetime64 : DType::timedelta64;
  return static_cast<TimeUnit>(static_cast<int>(dtype) - static_cast<int>(first));
}

/// The integer type that is `bytes` wide, or the widest.
constexpr DType integer_dtype(std::int64_t bytes, bool with_sign) {
  using detail::DTypeKind;
  const DTypeKind kind = with_sign ? DTypeKind::signed_integer : DTypeKind::unsigned_integer;
  return detail::find_dtype(kind, bytes < 8 ? bytes : 8)->dtype;
}

namespace detail {
/// The DType of a floating-point type. Types are matched exactly, since a size does not identify a format.
template <class T>
struct FloatDType {};
template <>
struct FloatDType<float> : std::integral_constant<DType, DType::float32> {};
template <>
struct FloatDType<double> : std::integral_constant<DType, DType::float64> {};
#ifdef __FLT16_MAX__  // std::float16_t, which Clang and C++20 have only under this name
template <>
struct FloatDType<_Float16> : std::integral_constant<DType, DType::float16> {};
#endif
#ifdef __STDCPP_FLOAT32_T__  // std::float32_t
template <>
struct FloatDType<_Float32> : std::integral_constant<DType, DType::float32> {};
#endif
#ifdef __STDCPP_FLOAT64_T__  // std::float64_t
template <>
struct FloatDType<_Float64> : std::integral_constant<DType, DType::float64> {};
#endif
#if defined(__BFLT16_MAX__) || (defined(__clang__) && __clang_major__ >= 17)  // std::bfloat16_t
template <>
struct FloatDType<__bf16> : std::integral_constant<DType, DType::bfloat16> {};
#endif

template <class T>
concept RealElement =
    (std::is_integral_v<T> && sizeof(T) <= 8) || requires { FloatDType<std::remove_cv_t<T>>::value; };

// The standard types below are recognised by their members, since their headers are slow to compile.

/// std::complex of a 32-bit or a 64-bit float.
template <class T>
concept ComplexElement = requires(const T& number) {
  FloatDType<typename T::value_type>::value;
  requires sizeof(typename T::value_type) >= 4;
  requires std::is_same_v<decltype(number.imag()), typename T::value_type>;
  requires sizeof(T) == 2 * sizeof(typename T::value_type);
};

/// The unit of `numerator / denominator` seconds, or `generic` if NumPy has none.
constexpr TimeUnit find_time_unit(std::int64_t numerator, std::int64_t denominator) {
  if (denominator == 1) {
    if (numerator == 604'800) return TimeUnit::week;
    if (numerator == 86'400) return TimeUnit::day;
    if (numerator == 3'600) return TimeUnit::hour;
    if (numerator == 60) return TimeUnit::minute;
  }
  auto unit = static_cast<int>(TimeUnit::second);
  for (; denominator % 1000 == 0; denominator /= 1000) ++unit;
  return numerator == 1 && denominator == 1 ? static_cast<TimeUnit>(unit) : TimeUnit::generic;
}

/// std::chrono::duration with a signed 64-bit count, or a std::chrono::sys_time of one.
template <class T>
concept TemporalElement = requires {
  requires std::is_integral_v<typename T::rep> && std::is_signed_v<typename T::rep>;
  requires sizeof(typename T::rep) == 8 && sizeof(T) == 8;
  requires find_time_unit(T::period::num, T::period::den) != TimeUnit::generic;
} && (requires(const T& duration) { duration.count(); } || requires { &T::clock::to_time_t; });

/// A type whose values convert exactly to a real weak scalar.
template <class T>
concept WeakNumber = RealElement<T> || (std::is_floating_point_v<T> && sizeof(T) <= 8);
}  // namespace detail

/// A C++ type that has a DType: bool, an integer or a float of up to 64 bits, `std::complex`,
/// `std::chrono::duration` or `std::chrono::sys_time`.
template <class T>
concept Element = detail::RealElement<T> || detail::ComplexElement<T> || detail::TemporalElement<T>;

template <Element T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<std::remove_cv_t<T>, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_integral_v<T>) {
    return integer_dtype(sizeof(T), std::is_signed_v<T>);
  } else if constexpr (detail::ComplexElement<T>) {
    return get_complex_dtype(dtype_of<typename T::value_type>());
  } else if constexpr (detail::TemporalElement<T>) {
    constexpr TimeUnit unit = detail::find_time_unit(T::period::num, T::period::den);
    return requires { typename T::clock; } ? get_datetime_dtype(unit) : get_timedelta_dtype(unit);
  } else {
    return detail::FloatDType<std::remove_cv_t<T>>::value;
  }
}

/// One number for each axis: a shape or strides. It never allocates, and a copy reads and writes only the
/// axes in use.
class Dims {
 public:
  static constexpr std::size_t capacity = 32;
  using value_type = std::int64_t;
  using const_iterator = const std::int64_t*;

  Dims() {}  // NOLINT(modernize-use-equals-default): `Dims{}` must not clear the unused axes
  Dims(std::initializer_list<std::int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const std::int64_t> values) {
    for (const std::int64_t value : values) push_back(value);
  }
  Dims(const Dims& other) noexcept { *this = other; }
  Dims& operator=(const Dims& other) noexcept {  // NOLINT(bugprone-unhandled-self-assignment)
    size_ = other.size_;
    for (std::size_t axis = 0; axis < capacity && axis < size_; ++axis) values_[axis] = other.values_[axis];
    return *this;
  }

  static Dims filled(std::size_t rank, std::int64_t value) {
    Dims dims;
    while (dims.size() < rank) dims.push_back(value);
    return dims;
  }

  void push_back(std::int64_t value) {
    if (size_ == capacity) throw Error(Error::Kind::limit, "an array has at most 32 axes");
    values_[size_++] = value;
  }
  void pop_back() { --size_; }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  std::int64_t& operator[](std::size_t axis) { return values_[axis]; }
  std::int64_t operator[](std::size_t axis) const { return values_[axis]; }
  std::int64_t& back() { return values_[size_ - 1]; }
  [[nodiscard]] std::int64_t back() const { return values_[size_ - 1]; }
  std::int64_t* begin() { return values_.data(); }
  std::int64_t* end() { return values_.data() + size_; }
  [[nodiscard]] const std::int64_t* begin() const { return values_.data(); }
  [[nodiscard]] const std::int64_t* end() const { return values_.data() + size_; }

  /// The number of elements in an array of this shape.
  [[nodiscard]] std::int64_t product() const {
    std::int64_t count = 1;
    for (const std::int64_t extent : *this) {
      if (__builtin_mul_overflow(count, extent, &count)) {
        throw Error(Error::Kind::limit, "an array has fewer than 2**63 elements");
      }
    }
    return count;
  }

  friend bool operator==(const Dims& a, const Dims& b) {
    if (a.size_ != b.size_) return false;
    for (std::size_t axis = 0; axis < a.size_; ++axis) {
      if (a[axis] != b[axis]) return false;
    }
    return true;
  }

 private:
  std::size_t size_ = 0;
  std::array<std::int64_t, capacity> values_;
};

/// The strides, in bytes, of a C-ordered array.
inline Dims c_strides(const Dims& shape, DType dtype) {
  Dims strides = shape;
  auto stride = static_cast<std::uint64_t>(size_of(dtype));
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = static_cast<std::int64_t>(stride);
    stride *= static_cast<std::uint64_t>(shape[axis] > 0 ? shape[axis] : 1);
  }
  return strides;
}

}  // namespace fw
