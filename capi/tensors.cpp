#include "capi/tensors.hpp"

#include <cstddef>
#include <cstring>
#include <format>
#include <string>
#include <utility>

namespace fw::capi {
namespace {

std::uint8_t get_dlpack_code(detail::DTypeKind kind) {
  switch (kind) {
    case detail::DTypeKind::boolean: return FW_DLPACK_BOOL;
    case detail::DTypeKind::signed_integer: return kDLInt;
    case detail::DTypeKind::unsigned_integer: return kDLUInt;
    case detail::DTypeKind::real: return kDLFloat;
    case detail::DTypeKind::brain_float: return kDLBfloat;
    case detail::DTypeKind::complex: return kDLComplex;
    // DLPack has no temporal types, so such a result is its counts.
    case detail::DTypeKind::datetime:
    case detail::DTypeKind::timedelta: return kDLInt;
  }
  std::unreachable();
}

DLDataType get_dlpack_type(DType dtype) {
  const detail::DTypeInfo& info = detail::get_dtype_info(dtype);
  return {get_dlpack_code(info.kind), static_cast<std::uint8_t>(8 * info.bytes), 1};
}

DType convert_dtype(DLDataType type) {
  for (const detail::DTypeInfo& info : detail::dtype_table) {
    const DLDataType candidate = get_dlpack_type(info.dtype);
    if (candidate.code == type.code && candidate.bits == type.bits && candidate.lanes == type.lanes)
      return info.dtype;
  }
  throw Error(Error::Kind::unsupported,
              "a tensor has DLPack type code " + std::to_string(type.code) + " with " +
                  std::to_string(type.bits) + " bits and " + std::to_string(type.lanes) +
                  " lanes; fusewise takes bool, integers, floats and complex numbers, with one lane");
}

void require_valid_tensor(bool condition, const char* defect) {
  if (!condition) throw Error(Error::Kind::value, std::string("a tensor has ") + defect);
}

/// The layout of `DLManagedTensorVersioned` in major version 1, for builds with an older DLPack header.
struct VersionedTensorLayout {
  std::uint32_t major_version;
  std::uint32_t minor_version;
  void* manager_context;
  void (*deleter)(DLManagedTensorVersioned*);
  std::uint64_t flags;
  DLTensor tensor;
};

constexpr std::uint32_t supported_major_version = 1;
constexpr std::uint64_t read_only_flag = 1;

#if defined(DLPACK_MAJOR_VERSION) && DLPACK_MAJOR_VERSION == 1
static_assert(sizeof(VersionedTensorLayout) == sizeof(DLManagedTensorVersioned));
static_assert(offsetof(VersionedTensorLayout, flags) == offsetof(DLManagedTensorVersioned, flags));
static_assert(offsetof(VersionedTensorLayout, tensor) == offsetof(DLManagedTensorVersioned, dl_tensor));
static_assert(read_only_flag == DLPACK_FLAG_BITMASK_READ_ONLY);
#endif

struct ExportedTensor {
  explicit ExportedTensor(Array exported)
      : array(std::move(exported)),
        tensor{{array.data,
                {kDLCPU, 0},
                static_cast<int>(array.shape.size()),
                get_dlpack_type(array.dtype),
                array.shape.begin(),
                array.strides.begin(),
                0},
               this,
               [](DLManagedTensor* self) { delete static_cast<ExportedTensor*>(self->manager_ctx); }} {
    for (std::int64_t& stride : array.strides) stride /= size_of(array.dtype);
  }

  Array array;  ///< With strides in elements, for the tensor to point to.
  DLManagedTensor tensor;
};

}  // namespace

View make_view(const DLTensor& tensor) {
  if (tensor.device.device_type != kDLCPU)
    throw Error(Error::Kind::unsupported, "a tensor is not on the CPU");
  require_valid_tensor(tensor.ndim == 0 || (tensor.ndim > 0 && tensor.shape != nullptr), "no shape");
  const DType dtype = convert_dtype(tensor.dtype);
  const Dims shape(std::span(tensor.shape, static_cast<std::size_t>(tensor.ndim)));
  Dims strides = c_strides(shape, dtype);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    require_valid_tensor(shape[axis] >= 0, "a negative extent");
    if (tensor.strides == nullptr) continue;
    require_valid_tensor(!__builtin_mul_overflow(tensor.strides[axis], size_of(dtype), &strides[axis]),
                         "too large a stride");
  }
  require_valid_tensor(tensor.data != nullptr || shape.product() == 0, "no data");
  void* data = tensor.data == nullptr ? nullptr : static_cast<char*>(tensor.data) + tensor.byte_offset;
  return {data, dtype, shape, strides};
}

View make_view(const DLManagedTensorVersioned* tensor) {
  // Another major version may have another size, so the version is read first.
  std::uint32_t major_version = 0;
  std::memcpy(&major_version, tensor, sizeof major_version);
  if (major_version != supported_major_version) {
    throw Error(Error::Kind::unsupported,
                std::format("a tensor has DLPack major version {}; fusewise supports major version {}",
                            major_version, supported_major_version));
  }
  VersionedTensorLayout layout;
  std::memcpy(&layout, tensor, sizeof layout);
  View view = make_view(layout.tensor);
  view.writable = (layout.flags & read_only_flag) == 0;
  return view;
}

OwnedTensor export_tensor(const Array& array) { return OwnedTensor(&(new ExportedTensor(array))->tensor); }

}  // namespace fw::capi
