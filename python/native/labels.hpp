#pragma once

#include <nanobind/nanobind.h>

namespace fw::python {

/// Binds `fusewise/labels.hpp` and `fusewise/axes.hpp`, for the pandas and xarray adapters.
void bind_labels(nanobind::module_& module);

}  // namespace fw::python
