#pragma once

#include "python/native/tracing/recording.hpp"

namespace fw::python {

/// Calls any object from instrumented code: defers the call, enters an instrumented copy, or flushes and runs
/// it.
nb::object dispatch_call(Session& session, PyObject* callable, CallArguments arguments);

/// The same for a described function, which includes the operators.
nb::object dispatch_callee(Session& session, const Callee& callee, CallArguments arguments);

/// Whether a Python function is one that NumPy exports.
bool is_numpy_function(PyObject* function);

/// Calls a Python function, instrumented if it can be. `is_entry` is true for the function that `jit` wraps.
nb::object call_python_function(Session& session, PyObject* function, CallArguments arguments, bool is_entry);

/// Runs a call at once, and tells the observer unless `reason` is null. The trace must have been prepared.
nb::object run_eagerly(Session& session, PyObject* callable, CallArguments arguments, const char* reason);

nb::object load_attribute(Session& session, PyObject* owner, PyObject* name);

/// Whether looking up `name` on `owner` runs no Python code and reads no pending element.
bool has_harmless_attribute(Session& session, PyObject* owner, PyObject* name);

/// Returns the C API's status. A null `value` deletes the attribute.
int store_attribute(Session& session, PyObject* owner, PyObject* name, PyObject* value);

/// Calls `function` with `first` before `arguments`.
template <class Function>
nb::object call_with_first(PyObject* first, CallArguments arguments, Function function) {
  SmallVector<PyObject*> values(arguments.values.size() + 1);
  values.emplace_back(first);
  for (PyObject* value : arguments.values) values.emplace_back(value);
  return function(CallArguments{values.span(), arguments.keywords});
}

/// Takes the current exception, with its traceback.
nb::object fetch_exception();

/// Makes `exception` the current one again.
void restore_exception(const nb::object& exception);

}  // namespace fw::python
