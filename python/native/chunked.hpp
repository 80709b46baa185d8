#pragma once

#include <nanobind/nanobind.h>

namespace fw::python {

/// Binds `fusewise/chunked.hpp`, for the Dask adapter.
void bind_chunked(nanobind::module_& module);

}  // namespace fw::python
