// The hooks for calls, operators and the places where Python reads a value.

#include "python/native/tracing/hooks.hpp"

#include <algorithm>

#include "python/native/tracing/guard.hpp"

namespace fw::python {
namespace {

PyObject* call_hook(PyObject* /*unused*/, PyObject* const* arguments, Py_ssize_t positional_count,
                    PyObject* keywords) {
  if (positional_count == 0) return PyErr_Format(PyExc_TypeError, "the hook takes a callable");
  const Py_ssize_t count = positional_count + (keywords != nullptr ? PyTuple_GET_SIZE(keywords) : 0);
  // Unlike a call between Python functions, this one uses the C stack.
  if (Py_EnterRecursiveCall("") != 0) return nullptr;
  PyObject* result = run_as_hook([&](Session& session) {
    return dispatch_call(session, arguments[0],
                         {{arguments + 1, static_cast<std::size_t>(count - 1)}, keywords});
  });
  Py_LeaveRecursiveCall();
  return result;
}

/// `function` is from the module `operator`.
PyObject* apply_operator(PyObject* function, PyObject* const* arguments, Py_ssize_t count) {
  const Objects values(arguments, static_cast<std::size_t>(count));
  if (std::ranges::all_of(values, is_python_number)) return call_object(function, {values}).release().ptr();
  return run_as_hook([&](Session& session) {
    // A Series or a DataArray has a heap type.
    const auto may_be_deferred = [](PyObject* value) {
      return PyArray_CheckExact(value) || PyType_HasFeature(Py_TYPE(value), Py_TPFLAGS_HEAPTYPE);
    };
    if (session.trace.is_empty() && !session.settings.observer.is_valid() &&
        std::ranges::none_of(values, may_be_deferred))
      return call_object(function, {values});
    return dispatch_callee(session, find_callee(function), {values});
  });
}

nb::object make_operator_hook(nb::handle function) {
  // NOLINTNEXTLINE(bugprone-casting-through-void)
  static PyMethodDef definition{"apply_operator", _PyCFunction_CAST(apply_operator), METH_FASTCALL, nullptr};
  find_callee(function.ptr());
  return steal_or_throw(PyCFunction_New(&definition, function.ptr()));
}

/// The exponent is a constant of the source code, so it can be a literal whatever its value.
nb::object raise_to_constant(Session& session, Objects arguments) {
  static const Callee& power = *[] {
    auto* callee = new Callee(find_named_callee("power"));
    callee->has_variable_exponent = false;
    return callee;
  }();
  return is_python_number(arguments[0]) ? call_object(power.function.ptr(), {arguments})
                                        : dispatch_callee(session, power, {arguments});
}

nb::object get_attribute(Session& session, Objects arguments) {
  if (PyModule_CheckExact(arguments[0])) {
    // An entry that is not callable may be a lazy import, which only the attribute lookup resolves.
    PyObject* value = PyDict_GetItem(PyModule_GetDict(arguments[0]), arguments[1]);
    if (value != nullptr && PyCallable_Check(value) != 0) return nb::borrow(value);
  }
  return load_attribute(session, arguments[0], arguments[1]);
}

template <void (Session::*prepare)(PyObject*)>
nb::object prepare_value(Session& session, Objects arguments) {
  (session.*prepare)(arguments[0]);
  return nb::borrow(arguments[0]);
}

nb::object flush_trace(Session& session, Objects arguments) {
  session.flush();
  return nb::borrow(arguments[0]);
}

nb::object prepare_publication(Session& session, Objects arguments) {
  session.prepare_publication();
  return nb::borrow(arguments[0]);
}

nb::object prepare_search(Session& session, Objects arguments) {
  if (!PyDict_CheckExact(arguments[0]) && !PyAnySet_CheckExact(arguments[0]))
    session.prepare_read(arguments[0]);
  return nb::borrow(arguments[0]);
}

nb::object prepare_context(Session& session, Objects arguments) {
  static PyObject* errstate = get_tracing_attribute("errstate").release().ptr();
  if (reinterpret_cast<PyObject*>(Py_TYPE(arguments[0])) == errstate)
    return wrap_context_manager(arguments[0]);
  return flush_trace(session, arguments);
}

nb::object prepare_targets(Session& session, Objects arguments) {
  prepare_unpacking(session, arguments[0], PyLong_AsLong(arguments[1]));
  return nb::borrow(arguments[0]);
}

/// Returns what a variable holds after its last use. A pending array is dropped, so that it need not be
/// stored.
nb::object release_variable(Session& /*session*/, Objects arguments) {
  static PyObject* cleared = get_tracing_attribute("CLEARED_VARIABLE").release().ptr();
  return nb::borrow(is_pending(arguments[0]) && !is_debugger_active() ? cleared : arguments[0]);
}

}  // namespace

void prepare_unpacking(Session& session, PyObject* value, long depth) {
  if (depth == 0 || session.trace.is_empty()) return;
  if (!is_exact_sequence(value))
    return depth == 1 ? session.prepare_iteration(value) : session.prepare_read(value);
  for (PyObject* item : get_sequence_items(value)) {
    prepare_unpacking(session, item, depth - 1);
    if (depth == 1 || session.trace.is_empty()) return;
  }
}

void bind_hooks(nb::module_& hooks) {
  // NOLINTNEXTLINE(bugprone-casting-through-void)
  static PyMethodDef call{"call", _PyCFunction_CAST(call_hook), METH_FASTCALL | METH_KEYWORDS, nullptr};
  hooks.attr("call") = steal_or_throw(PyCFunction_New(&call, nullptr));
  hooks.def("make_operator_hook", make_operator_hook);
  add_hook<get_attribute, 2>(hooks, "get_attribute");
  add_hook<prepare_value<&Session::prepare_read>, 1>(hooks, "prepare_read");
  add_hook<prepare_value<&Session::prepare_iteration>, 1>(hooks, "prepare_iteration");
  add_hook<prepare_publication, 1>(hooks, "prepare_publication");
  add_hook<raise_to_constant, 2>(hooks, "raise_to_constant");
  add_hook<flush_trace, 1>(hooks, "flush_trace");
  add_hook<prepare_search, 1>(hooks, "prepare_search");
  add_hook<prepare_context, 1>(hooks, "prepare_context");
  add_hook<prepare_targets, 2>(hooks, "prepare_targets");
  add_hook<release_variable, 1>(hooks, "release_variable");
  bind_proxy_hooks(hooks);
  bind_loop_hooks(hooks);
  bind_outlining_hooks(hooks);
  bind_guard(hooks);
}

}  // namespace fw::python
