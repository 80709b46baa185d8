#pragma once

#include "python/native/tracing/objects.hpp"

namespace fw::python {

/// Adds `Dispatcher`, the base class of `Jitted`, and all else that `fusewise._tracing` uses.
void bind_tracing(nb::module_& module);

/// If `callable` is a `jit` function whose body can join the caller's trace, returns that body, or else null.
PyObject* find_inlined_function(PyObject* callable, CallArguments arguments);

}  // namespace fw::python
