#pragma once

#include "python/native/tracing/calls.hpp"

namespace fw::python {

/// Adds the functions that instrumented code calls to `hooks`. `fusewise._instrument` shows where each is
/// used.
void bind_hooks(nb::module_& hooks);
void bind_proxy_hooks(nb::module_& hooks);
void bind_loop_hooks(nb::module_& hooks);
void bind_outlining_hooks(nb::module_& hooks);

/// A longer loop is not unrolled into the trace.
constexpr Py_ssize_t max_unrolled_iterations = 64;

using Hook = nb::object (*)(Session& session, Objects arguments);

/// Adds `hook` as a function that takes `argument_count` arguments by position.
template <Hook hook, Py_ssize_t argument_count>
void add_hook(nb::module_& hooks, const char* name) {
  const auto call = +[](PyObject*, PyObject* const* arguments, Py_ssize_t count) {
    if (count != argument_count)
      return PyErr_Format(PyExc_TypeError, "the hook takes %zd arguments", argument_count);
    return run_as_hook([&](Session& session) { return hook(session, {arguments, argument_count}); });
  };
  // NOLINTNEXTLINE(bugprone-casting-through-void)
  static PyMethodDef definition{name, _PyCFunction_CAST(call), METH_FASTCALL, nullptr};
  hooks.attr(name) = steal_or_throw(PyCFunction_New(&definition, nullptr));
}

/// Creates a type that Python code cannot instantiate.
inline PyTypeObject* create_hidden_type(const char* name, std::size_t size, PyType_Slot* slots) {
  PyType_Spec spec{name, static_cast<int>(size), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  return reinterpret_cast<PyTypeObject*>(steal_or_throw(PyType_FromSpec(&spec)).release().ptr());
}

/// Returns a context manager that calls `manager` within a hook.
nb::object wrap_context_manager(PyObject* manager);

/// Flushes unless unpacking `value` into targets that are nested `depth` deep is safe.
void prepare_unpacking(Session& session, PyObject* value, long depth);

}  // namespace fw::python
