// A proxy stands for an object within one expression, where Python's syntax has no room for a call: in the
// target of an assignment, in a chained comparison and in a `with` statement. Python then keeps its own order
// of evaluation.

#include <array>

#include "python/native/tracing/hooks.hpp"

namespace fw::python {
namespace {

struct Proxy {
  PyObject head;
  PyObject* object;
  /// For the target of an augmented assignment, the function from `operator` that it applies.
  PyObject* operation;
};

PyTypeObject* proxy_type = nullptr;

Proxy& as_proxy(PyObject* object) { return *reinterpret_cast<Proxy*>(object); }

nb::object create_proxy(PyObject* object, PyObject* operation) {
  nb::object proxy = steal_or_throw(proxy_type->tp_alloc(proxy_type, 0));
  as_proxy(proxy.ptr()).object = Py_NewRef(object);
  as_proxy(proxy.ptr()).operation = Py_XNewRef(operation);
  return proxy;
}

void destroy_proxy(PyObject* self) {
  Py_DECREF(as_proxy(self).object);
  Py_XDECREF(as_proxy(self).operation);
  proxy_type->tp_free(self);
  Py_DECREF(proxy_type);
}

/// The extra reference keeps a proxy's object from being taken for a temporary of the frame.
nb::object get_proxied(PyObject* proxy) { return nb::borrow(as_proxy(proxy).object); }

/// The loaded value of an augmented assignment is the left operand of its operator.
nb::object wrap_loaded(PyObject* proxy, nb::object value) {
  PyObject* operation = as_proxy(proxy).operation;
  return value.is_valid() && operation != nullptr ? create_proxy(value.ptr(), operation) : std::move(value);
}

PyObject* load_proxied_attribute(PyObject* self, PyObject* name) {
  return run_as_hook([&](Session& session) {
    return wrap_loaded(self, load_attribute(session, get_proxied(self).ptr(), name));
  });
}

PyObject* load_proxied_item(PyObject* self, PyObject* index) {
  return run_as_hook([&](Session& session) {
    static const Callee& getitem = find_named_callee("getitem");
    const nb::object owner = get_proxied(self);
    const nb::object retained_index = nb::borrow(index);
    const std::array values{owner.ptr(), index};
    return wrap_loaded(self, dispatch_callee(session, getitem, {values}));
  });
}

int to_status(PyObject* result) {
  Py_XDECREF(result);
  return result != nullptr ? 0 : -1;
}

int store_proxied_attribute(PyObject* self, PyObject* name, PyObject* value) {
  return to_status(run_as_hook([&](Session& session) {
    return store_attribute(session, as_proxy(self).object, name, value) == 0 ? nb::none() : nb::object();
  }));
}

int store_proxied_item(PyObject* self, PyObject* index, PyObject* value) {
  return to_status(run_as_hook([&](Session& session) {
    static const Callee& setitem = find_named_callee("setitem");
    const nb::object owner = get_proxied(self);
    const std::array values{owner.ptr(), index, value};
    if (value != nullptr) return dispatch_callee(session, setitem, {values});
    session.flush();
    return PyObject_DelItem(owner.ptr(), index) == 0 ? nb::none() : nb::object();
  }));
}

PyObject* apply_proxied_operator(PyObject* self, PyObject* right) {
  return run_as_hook([&](Session& session) {
    const nb::object left = get_proxied(self);
    const std::array values{left.ptr(), right};
    return dispatch_call(session, as_proxy(self).operation, {values});
  });
}

PyObject* apply_proxied_power(PyObject* self, PyObject* right, PyObject* /*modulus*/) {
  return apply_proxied_operator(self, right);
}

/// Python tests the result of each link of a chain, so it cannot stay pending.
PyObject* compare_proxies(PyObject* self, PyObject* other, int comparison) {
  return run_as_hook([&](Session& session) {
    session.prepare_read(as_proxy(self).object);
    session.prepare_read(as_proxy(other).object);
    return nb::steal(PyObject_RichCompare(as_proxy(self).object, as_proxy(other).object, comparison));
  });
}

PyObject* call_proxied_method(PyObject* self, const char* name, PyObject* arguments) {
  return run_as_hook([&](Session& /*session*/) {
    return nb::steal(PyObject_CallObject(nb::getattr(as_proxy(self).object, name).ptr(), arguments));
  });
}

PyObject* enter_proxied_context(PyObject* self, PyObject* arguments) {
  return call_proxied_method(self, "__enter__", arguments);
}

PyObject* exit_proxied_context(PyObject* self, PyObject* arguments) {
  return call_proxied_method(self, "__exit__", arguments);
}

nb::object wrap_object(Session& /*session*/, Objects arguments) {
  return create_proxy(arguments[0], nullptr);
}

nb::object wrap_augmented(Session& /*session*/, Objects arguments) {
  return create_proxy(arguments[0], PyCFunction_GetSelf(arguments[1]));
}

}  // namespace

nb::object wrap_context_manager(PyObject* manager) { return create_proxy(manager, nullptr); }

void bind_proxy_hooks(nb::module_& hooks) {
  static PyMethodDef methods[] = {{"__enter__", enter_proxied_context, METH_VARARGS},
                                  {"__exit__", exit_proxied_context, METH_VARARGS},
                                  {}};
  std::vector<PyType_Slot> slots{{Py_tp_dealloc, reinterpret_cast<void*>(destroy_proxy)},
                                 {Py_tp_methods, methods},
                                 {Py_tp_getattro, reinterpret_cast<void*>(load_proxied_attribute)},
                                 {Py_tp_setattro, reinterpret_cast<void*>(store_proxied_attribute)},
                                 {Py_mp_subscript, reinterpret_cast<void*>(load_proxied_item)},
                                 {Py_mp_ass_subscript, reinterpret_cast<void*>(store_proxied_item)},
                                 {Py_tp_richcompare, reinterpret_cast<void*>(compare_proxies)},
                                 {Py_nb_inplace_power, reinterpret_cast<void*>(apply_proxied_power)}};
  for (const int slot :
       {Py_nb_inplace_add, Py_nb_inplace_subtract, Py_nb_inplace_multiply, Py_nb_inplace_true_divide,
        Py_nb_inplace_floor_divide, Py_nb_inplace_remainder, Py_nb_inplace_lshift, Py_nb_inplace_rshift,
        Py_nb_inplace_and, Py_nb_inplace_or, Py_nb_inplace_xor, Py_nb_inplace_matrix_multiply})
    slots.push_back({slot, reinterpret_cast<void*>(apply_proxied_operator)});
  slots.push_back({});
  proxy_type = create_hidden_type("fusewise._native.Proxy", sizeof(Proxy), slots.data());
  add_hook<wrap_object, 1>(hooks, "wrap_object");
  add_hook<wrap_augmented, 2>(hooks, "wrap_augmented");
}

}  // namespace fw::python
