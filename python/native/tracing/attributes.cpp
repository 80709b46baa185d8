// Loads and stores attributes for instrumented code.

#include <algorithm>
#include <array>
#include <string_view>

#include "python/native/tracing/calls.hpp"

namespace fw::python {
namespace {

bool is_among(PyObject* name, std::initializer_list<std::string_view> names) {
  Py_ssize_t length = 0;
  const char* text = PyUnicode_AsUTF8AndSize(name, &length);
  if (text == nullptr) PyErr_Clear();
  return text != nullptr &&
         std::ranges::contains(names, std::string_view(text, static_cast<std::size_t>(length)));
}

/// Whether reading this attribute of a class, or a missing one, through an instance runs no Python code.
bool is_harmless_descriptor(PyObject* attribute) {
  if (attribute == nullptr) return true;
  const PyTypeObject* type = Py_TYPE(attribute);
  return type->tp_descr_get == nullptr || type == &PyFunction_Type || type == &PyMethodDescr_Type ||
         type == &PyMemberDescr_Type || type == &PyStaticMethod_Type || type == &PyClassMethod_Type ||
         type == &PyWrapperDescr_Type ||
         std::string_view(type->tp_name).ends_with("collections._tuplegetter");
}

bool is_harmless_in_all_bases(PyObject* super, PyObject* name) {
  const nb::object type = nb::handle(super).attr("__self_class__");
  if (!PyType_Check(type.ptr())) return false;
  return std::ranges::all_of(
      get_sequence_items(reinterpret_cast<PyTypeObject*>(type.ptr())->tp_mro), [&](PyObject* base) {
        return is_harmless_descriptor(_PyType_Lookup(reinterpret_cast<PyTypeObject*>(base), name));
      });
}

/// Returns `__getattr__` if that is the only way in which the type customises lookups, and is in Python.
PyObject* find_fallback_getter(PyObject* owner) {
  static PyObject* fallback_name = PyUnicode_InternFromString("__getattr__");
  static PyObject* lookup_name = PyUnicode_InternFromString("__getattribute__");
  if (Py_TYPE(owner)->tp_getattro == PyObject_GenericGetAttr) return nullptr;
  PyObject* getter = _PyType_Lookup(Py_TYPE(owner), fallback_name);
  const bool has_default_lookup =
      _PyType_Lookup(Py_TYPE(owner), lookup_name) == _PyType_Lookup(&PyBaseObject_Type, lookup_name);
  return getter != nullptr && PyFunction_Check(getter) && has_default_lookup ? getter : nullptr;
}

bool has_generic_attributes(PyObject* owner) {
  return Py_TYPE(owner)->tp_getattro == PyObject_GenericGetAttr;
}

/// Returns the Python getter if the attribute is a property, and otherwise null.
nb::object find_property_getter(PyObject* owner, PyObject* name) {
  static PyObject* getter_name = PyUnicode_InternFromString("fget");
  PyObject* attribute = _PyType_Lookup(Py_TYPE(owner), name);
  if (attribute == nullptr || !Py_IS_TYPE(attribute, &PyProperty_Type)) return {};
  nb::object getter = steal_or_throw(PyObject_GetAttr(attribute, getter_name));
  return PyFunction_Check(getter.ptr()) ? getter : nb::object();
}

bool is_numpy_instance(PyObject* owner) {
  static PyObject* numpy_classes = get_tracing_attribute("NUMPY_CLASSES").release().ptr();
  return is_plain(owner) || std::ranges::contains(get_sequence_items(numpy_classes),
                                                  reinterpret_cast<PyObject*>(Py_TYPE(owner)));
}

nb::object load_generic_attribute(Session& session, PyObject* owner, PyObject* name) {
  if (const nb::object getter = find_property_getter(owner, name); getter.is_valid())
    return call_python_function(session, getter.ptr(), {{&owner, 1}}, false);
  if (!session.trace.is_empty() && !is_harmless_descriptor(_PyType_Lookup(Py_TYPE(owner), name)) &&
      !is_numpy_instance(owner))
    session.flush();
  return nb::steal(PyObject_GenericGetAttr(owner, name));
}

}  // namespace

bool has_harmless_attribute(Session& session, PyObject* owner, PyObject* name) {
  if (!PyUnicode_CheckExact(name)) return false;
  if (is_pending(owner)) {
    PyObject* attribute = _PyType_Lookup(&PyArray_Type, name);
    return attribute == nullptr || Py_IS_TYPE(attribute, &PyMethodDescr_Type) ||
           is_among(name, {"dtype", "ndim", "itemsize", "device", "__class__"}) ||
           (is_among(name, {"shape", "size", "nbytes", "strides"}) && !session.trace.is_selection(owner));
  }
  if (PyModule_CheckExact(owner)) return PyDict_Contains(PyModule_GetDict(owner), name) > 0;
  if (PyArray_CheckExact(owner) || PyArray_DescrCheck(owner)) return true;
  if (Py_IS_TYPE(owner, &PySuper_Type)) return is_harmless_in_all_bases(owner, name);
  PyObject* attribute = _PyType_Lookup(Py_TYPE(owner), name);
  if (PyType_Check(owner)) {
    return Py_TYPE(owner)->tp_getattro == PyType_Type.tp_getattro && is_harmless_descriptor(attribute) &&
           is_harmless_descriptor(_PyType_Lookup(reinterpret_cast<PyTypeObject*>(owner), name));
  }
  if (has_generic_attributes(owner) && is_harmless_descriptor(attribute)) return true;
  return is_numpy_instance(owner);
}

nb::object load_attribute(Session& session, PyObject* owner, PyObject* name) {
  if (PyArray_CheckExact(owner)) {
    session.note_array_size(count_elements(get_shape(owner)));
    if (is_pending(owner) && PyArray_ISCOMPLEX(as_ndarray(owner)) && is_among(name, {"real", "imag"})) {
      static const Callee& real = find_named_callee("real");
      static const Callee& imag = find_named_callee("imag");
      return dispatch_callee(session, is_among(name, {"real"}) ? real : imag, {{&owner, 1}});
    }
    if (is_pending(owner) && is_among(name, {"real"})) return nb::borrow(owner);
    if (is_pending(owner) && is_among(name, {"T"})) {
      static const Callee& transpose = find_named_callee("transpose");
      return dispatch_callee(session, transpose, {{&owner, 1}});
    }
  } else if (const nb::object fallback = nb::borrow(find_fallback_getter(owner)); fallback.is_valid()) {
    nb::object value = load_generic_attribute(session, owner, name);
    if (value.is_valid() || PyErr_ExceptionMatches(PyExc_AttributeError) == 0) return value;
    PyErr_Clear();
    const std::array values{owner, name};
    return call_python_function(session, fallback.ptr(), {values}, false);
  } else if (has_generic_attributes(owner)) {
    return load_generic_attribute(session, owner, name);
  }
  if (!session.trace.is_empty() && !has_harmless_attribute(session, owner, name)) session.flush();
  return nb::steal(PyObject_GetAttr(owner, name));
}

int store_attribute(Session& session, PyObject* owner, PyObject* name, PyObject* value) {
  if (!session.trace.is_empty()) {
    const bool is_harmless = value != nullptr && Py_TYPE(owner)->tp_setattro == PyObject_GenericSetAttr &&
                             !PyArray_Check(owner) &&
                             is_harmless_descriptor(_PyType_Lookup(Py_TYPE(owner), name));
    if (is_harmless) {
      session.prepare_publication();
    } else {
      session.flush();
    }
  }
  // The previous value may have a finaliser.
  const HookScope scope(session, false);
  return PyObject_SetAttr(owner, name, value);
}

}  // namespace fw::python
