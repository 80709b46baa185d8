#pragma once

#include <nanobind/nanobind.h>

namespace fw::python {

void bind_derivatives(nanobind::module_& module);

}  // namespace fw::python
