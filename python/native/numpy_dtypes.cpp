#include "python/native/numpy_dtypes.hpp"

#include <nanobind/nanobind.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

namespace fw::python {
namespace {

using detail::DTypeKind;

struct NumpyType {
  int number;
  DTypeKind kind;
  std::int64_t bytes;

  [[nodiscard]] constexpr bool matches(const detail::DTypeInfo& info) const {
    return kind == info.kind && bytes == info.bytes;
  }
};

/// NumPy numbers the C types, so two rows can match one dtype. Results get the first, as in NumPy.
constexpr auto numpy_types = std::to_array<NumpyType>({
    {NPY_BOOL, DTypeKind::boolean, sizeof(npy_bool)},
    {NPY_BYTE, DTypeKind::signed_integer, sizeof(npy_byte)},
    {NPY_SHORT, DTypeKind::signed_integer, sizeof(npy_short)},
    {NPY_INT, DTypeKind::signed_integer, sizeof(npy_int)},
    {NPY_LONG, DTypeKind::signed_integer, sizeof(npy_long)},
    {NPY_LONGLONG, DTypeKind::signed_integer, sizeof(npy_longlong)},
    {NPY_UBYTE, DTypeKind::unsigned_integer, sizeof(npy_ubyte)},
    {NPY_USHORT, DTypeKind::unsigned_integer, sizeof(npy_ushort)},
    {NPY_UINT, DTypeKind::unsigned_integer, sizeof(npy_uint)},
    {NPY_ULONG, DTypeKind::unsigned_integer, sizeof(npy_ulong)},
    {NPY_ULONGLONG, DTypeKind::unsigned_integer, sizeof(npy_ulonglong)},
    {NPY_HALF, DTypeKind::real, sizeof(npy_half)},
    {NPY_FLOAT, DTypeKind::real, sizeof(npy_float)},
    {NPY_DOUBLE, DTypeKind::real, sizeof(npy_double)},
    {NPY_CFLOAT, DTypeKind::complex, sizeof(npy_cfloat)},
    {NPY_CDOUBLE, DTypeKind::complex, sizeof(npy_cdouble)},
});

/// Indexed by `DType`. It is `NPY_NOTYPE` for a dtype that a type number does not identify.
constexpr auto type_numbers = [] {
  std::array<int, detail::dtype_table.size()> numbers{};
  for (const detail::DTypeInfo& info : detail::dtype_table) {
    const auto* type =
        std::ranges::find_if(numpy_types, [&](const NumpyType& row) { return row.matches(info); });
    numbers[static_cast<std::size_t>(info.dtype)] = type != numpy_types.end() ? type->number : NPY_NOTYPE;
  }
  return numbers;
}();

constexpr auto dtypes_by_number = [] {
  std::array<std::optional<DType>, NPY_NTYPES_LEGACY> dtypes;
  for (const detail::DTypeInfo& info : detail::dtype_table) {
    for (const NumpyType& type : numpy_types) {
      if (type.matches(info)) dtypes[type.number] = info.dtype;
    }
  }
  return dtypes;
}();

/// Indexed by `TimeUnit`.
constexpr std::array numpy_time_units{NPY_FR_GENERIC, NPY_FR_Y,  NPY_FR_M,  NPY_FR_W,  NPY_FR_D,
                                      NPY_FR_h,       NPY_FR_m,  NPY_FR_s,  NPY_FR_ms, NPY_FR_us,
                                      NPY_FR_ns,      NPY_FR_ps, NPY_FR_fs, NPY_FR_as};

PyArray_DatetimeMetaData& get_time_metadata(PyArray_Descr* descriptor) {
  return reinterpret_cast<PyArray_DatetimeDTypeMetaData*>(PyDataType_C_METADATA(descriptor))->meta;
}

std::optional<DType> find_temporal_dtype(PyArray_Descr* descriptor) {
  const PyArray_DatetimeMetaData& metadata = get_time_metadata(descriptor);
  const auto* found = std::ranges::find(numpy_time_units, metadata.base);
  if (metadata.num != 1 || found == numpy_time_units.end()) return std::nullopt;
  const auto unit = static_cast<TimeUnit>(found - numpy_time_units.begin());
  return descriptor->type_num == NPY_DATETIME ? get_datetime_dtype(unit) : get_timedelta_dtype(unit);
}

PyArray_Descr* make_bfloat16_descriptor() {
  namespace nb = nanobind;
  const nb::object module = nb::steal(PyImport_ImportModule("ml_dtypes"));
  if (!module.is_valid()) {
    PyErr_Clear();
    throw Error(Error::Kind::unsupported, "a bfloat16 array needs the package ml_dtypes; install it");
  }
  const nb::object scalar_type = module.attr("bfloat16");
  PyArray_Descr* descriptor = nullptr;
  if (PyArray_DescrConverter(scalar_type.ptr(), &descriptor) == 0) nb::raise_python_error();
  return descriptor;
}

}  // namespace

std::optional<DType> find_dtype(PyArray_Descr* descriptor) {
  const auto number = static_cast<std::size_t>(descriptor->type_num);
  if (number < dtypes_by_number.size() && dtypes_by_number[number]) return dtypes_by_number[number];
  if (PyTypeNum_ISDATETIME(descriptor->type_num)) return find_temporal_dtype(descriptor);
  if (descriptor->typeobj != nullptr &&
      std::string_view(descriptor->typeobj->tp_name) == "ml_dtypes.bfloat16")
    return DType::bfloat16;
  return std::nullopt;
}

PyArray_Descr* make_descriptor(DType dtype) {
  if (dtype == DType::bfloat16) return make_bfloat16_descriptor();
  if (!is_temporal(dtype)) return PyArray_DescrFromType(type_numbers[static_cast<std::size_t>(dtype)]);
  PyArray_Descr* descriptor = PyArray_DescrNewFromType(is_datetime(dtype) ? NPY_DATETIME : NPY_TIMEDELTA);
  if (descriptor == nullptr) nanobind::raise_python_error();
  get_time_metadata(descriptor) = {numpy_time_units[static_cast<std::size_t>(get_time_unit(dtype))], 1};
  return descriptor;
}

}  // namespace fw::python
