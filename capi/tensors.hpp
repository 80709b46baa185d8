#pragma once

#include <memory>

#include "fusewise/array.hpp"
#include "fusewise/fusewise.h"

/// Conversions between DLPack's tensors and fusewise's arrays.
namespace fw::capi {

/// Throws for a tensor that is not on the CPU, has no `DType`, or is not well formed.
View make_view(const DLTensor& tensor);
/// Also throws for an unknown major version. The view is writable unless `tensor` has the read-only flag.
View make_view(const DLManagedTensorVersioned* tensor);

struct TensorDeleter {
  void operator()(DLManagedTensor* tensor) const { tensor->deleter(tensor); }
};
using OwnedTensor = std::unique_ptr<DLManagedTensor, TensorDeleter>;

/// Returns a tensor that shares ownership of the memory of `array`.
OwnedTensor export_tensor(const Array& array);

}  // namespace fw::capi
