#pragma once

#include <nanobind/nanobind.h>

namespace fw::python {

/// Binds Arrow columns and kernels with null masks.
void bind_columns(nanobind::module_& module);

}  // namespace fw::python
