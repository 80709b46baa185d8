#pragma once

#include <optional>

#include "fusewise/types.hpp"
#include "python/native/numpy_api.hpp"

namespace fw::python {

/// Returns the dtype of `descriptor`, whatever its byte order, or `nullopt` if it is unsupported.
std::optional<DType> find_dtype(PyArray_Descr* descriptor);

/// Returns a new reference. bfloat16 imports ml_dtypes.
PyArray_Descr* make_descriptor(DType dtype);

}  // namespace fw::python
