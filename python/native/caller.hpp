#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <span>

#include "fusewise/kernel.hpp"

namespace fw::python {

/// The base class of `fusewise.Kernel`, which makes it callable. It is written against the C API, because
/// nanobind's dispatch alone would cost a large part of a small call.
nanobind::object make_caller_type();

/// An `__init_subclass__` method. Before Python 3.12 a subclass does not inherit vectorcall by itself.
PyObject* inherit_vectorcall(PyObject* subclass, PyObject* unused);

/// Runs `action` without the GIL. It is cancelled if a signal handler raises an exception.
void run_interruptibly(const std::function<void(Cancel)>& action);

/// Runs `call` to its end, without the GIL unless it is brief.
void run_uncancelled(const Call& call, std::span<void* const> addresses);

}  // namespace fw::python
