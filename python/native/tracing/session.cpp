#include "python/native/tracing/session.hpp"

#include <algorithm>
#include <memory>
#include <string_view>

#include "python/native/tracing/guard.hpp"

namespace fw::python {
namespace {

/// A longer sequence is not inspected, and counts as unsafe.
constexpr int max_inspected_items = 128;

bool is_static_type(PyTypeObject* type) { return !PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE); }

bool is_plain_scalar(PyObject* object) {
  if (is_python_number(object) || object == Py_None || PyUnicode_CheckExact(object) ||
      object == Py_Ellipsis || PyComplex_CheckExact(object) || PyRange_Check(object) ||
      PyBytes_CheckExact(object))
    return true;
  if (PyType_Check(object)) return is_static_type(reinterpret_cast<PyTypeObject*>(object));
  if (PyArray_DescrCheck(object)) return true;
  return is_static_type(Py_TYPE(object)) &&
         (PyArray_IsScalar(object, Number) || PyArray_IsScalar(object, Bool));
}

bool is_plain_array(PyObject* object) {
  return PyArray_CheckExact(object) && PyArray_TYPE(as_ndarray(object)) < NPY_NTYPES_LEGACY &&
         !PyDataType_REFCHK(PyArray_DESCR(as_ndarray(object)));
}

/// Whether `object` is plain, and `accepts` each of its arrays.
template <class Predicate>
bool has_only_accepted_arrays(PyObject* object, int& item_budget, Predicate accepts) {
  if (PyArray_CheckExact(object)) return is_plain_array(object) && accepts(object);
  const auto is_accepted = [&](PyObject* item) {
    --item_budget;
    return item_budget >= 0 && has_only_accepted_arrays(item, item_budget, accepts);
  };
  if (is_exact_sequence(object)) return std::ranges::all_of(get_sequence_items(object), is_accepted);
  if (!PySlice_Check(object)) return is_plain_scalar(object);
  const auto* slice = reinterpret_cast<PySliceObject*>(object);
  return is_accepted(slice->start) && is_accepted(slice->stop) && is_accepted(slice->step);
}

template <class Predicate>
bool has_only_accepted_arrays(PyObject* object, Predicate accepts) {
  int item_budget = max_inspected_items;
  return has_only_accepted_arrays(object, item_budget, accepts);
}

bool is_builtin_container(PyObject* object) {
  const PyTypeObject* type = Py_TYPE(object);
  return is_exact_sequence(object) || PyDict_CheckExact(object) || PyAnySet_CheckExact(object) ||
         type == &PyDictKeys_Type || type == &PyDictValues_Type || type == &PyDictItems_Type;
}

bool is_builtin_iterator(PyObject* object) {
  const PyTypeObject* type = Py_TYPE(object);
  return type == &PyListIter_Type || type == &PyTupleIter_Type || type == &PyRangeIter_Type ||
         type == &PyListRevIter_Type || type == &PyDictIterKey_Type || type == &PyDictIterValue_Type ||
         type == &PyDictIterItem_Type || type == &PyUnicodeIter_Type ||
         (is_static_type(Py_TYPE(object)) && std::string_view(type->tp_name) == "str_ascii_iterator");
}

bool is_iterator_adapter(PyObject* object) {
  const PyTypeObject* type = Py_TYPE(object);
  return type == &PyZip_Type || type == &PyEnum_Type || type == &PySeqIter_Type || type == &PyReversed_Type;
}

/// Calls `visit` for what an iterator adapter refers to, and for the items of a tuple of iterators among
/// that.
template <class Visit>
void visit_sources(PyObject* adapter, Visit visit) {
  const auto visit_referent = [](PyObject* referent, void* context) {
    Visit& callback = *static_cast<Visit*>(context);
    if (!PyTuple_CheckExact(referent)) {
      callback(referent);
    } else {
      for (PyObject* item : get_sequence_items(referent)) callback(item);
    }
    return 0;
  };
  Py_TYPE(adapter)->tp_traverse(adapter, visit_referent, &visit);
}

bool is_safe_source(PyObject* object, int depth) {
  constexpr int max_depth = 4;
  if (PyArray_CheckExact(object)) return is_plain_array(object) && !is_pending(object);
  if (is_builtin_container(object) || is_builtin_iterator(object) || is_plain_scalar(object)) return true;
  if (!is_iterator_adapter(object) || depth == max_depth) return false;
  bool is_safe = true;
  visit_sources(object, [&](PyObject* source) { is_safe = is_safe && is_safe_source(source, depth + 1); });
  return is_safe;
}

bool has_other_threads() {
  PyThreadState* first = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
  return first != PyThreadState_Get() || PyThreadState_Next(first) != nullptr;
}

/// Frees a thread's session when the thread ends, unless it ends within a call, without the GIL.
struct SessionDeleter {
  void operator()(Session* session) const {
    if (!session->settings.compiler.is_valid() && session->trace.is_empty()) delete session;
  }
};

}  // namespace

Session& get_session() {
  // Unlike its owner, the pointer needs no test for initialisation at each access.
  thread_local Session* session = nullptr;
  if (session == nullptr) [[unlikely]] {
    thread_local const std::unique_ptr<Session, SessionDeleter> owner(new Session);
    session = owner.get();
  }
  return *session;
}

bool is_safe_iterable(PyObject* object) { return is_safe_source(object, 0); }

bool is_plain(PyObject* object) {
  return has_only_accepted_arrays(object, [](PyObject*) { return true; });
}

void Session::prepare_read(PyObject* object) {
  if (!trace.is_empty() &&
      !has_only_accepted_arrays(object, [](PyObject* array) { return !is_pending(array); }))
    flush();
}

void Session::prepare_write(PyObject* object) {
  const auto is_unrelated = [&](PyObject* array) {
    return !is_pending(array) && !trace.may_overlap_inputs(array);
  };
  if (!trace.is_empty() && !has_only_accepted_arrays(object, is_unrelated)) flush();
  prepare_publication();
}

void Session::prepare_iteration(PyObject* object) {
  if (!trace.is_empty() && !is_safe_iterable(object)) flush();
}

void Session::prepare_publication() {
  if (trace.is_empty()) return;
  if (has_other_threads()) return flush();
  block_new_threads();
}

void Session::flush_to_completion() {
  try {
    flush();
  } catch (const std::exception&) {
    Trace remaining = std::exchange(trace, {});
    end_guard(trace);
    remaining.flush(settings);
    throw;
  }
}

Py_ssize_t estimate_length(PyObject* iterable) {
  if (Py_IS_TYPE(iterable, &PyZip_Type) || Py_IS_TYPE(iterable, &PyEnum_Type) ||
      Py_IS_TYPE(iterable, &PySeqIter_Type)) {
    Py_ssize_t length = -1;
    visit_sources(iterable, [&](PyObject* source) { length = std::max(length, estimate_length(source)); });
    return length;
  }
  if (!is_builtin_container(iterable) && !is_builtin_iterator(iterable) && !PyRange_Check(iterable) &&
      !PyArray_CheckExact(iterable) && !PyUnicode_CheckExact(iterable))
    return -1;
  const Py_ssize_t length = PyObject_LengthHint(iterable, -1);
  if (length < 0) PyErr_Clear();
  return length;
}

bool are_float_errors_trapped() {
  // NumPy replaces the value of this variable whenever the error state changes.
  static PyObject* variable = nullptr;
  static PyObject* known_state = nullptr;
  static bool is_trapped = false;
  if (variable == nullptr) variable = get_tracing_attribute("ERROR_STATE").release().ptr();
  PyObject* value = nullptr;
  if (PyContextVar_Get(variable, Py_None, &value) < 0) nb::raise_python_error();
  nb::object state = nb::steal(value);
  if (state.ptr() == known_state) return is_trapped;
  const bool result = nb::cast<bool>(get_tracing_attribute("are_float_errors_trapped")());
  is_trapped = result;
  Py_XSETREF(known_state, state.release().ptr());
  return result;
}

bool is_temporary(PyObject* object, Py_ssize_t known_count) {
  if (Py_REFCNT(object) != known_count + 1) return false;
#if PY_VERSION_HEX >= 0x030E0000
  // The frame's stack may have borrowed a variable's reference. The API tells only for a count of 1.
  Py_SET_REFCNT(object, 1);
  const bool is_owned_by_stack = PyUnstable_Object_IsUniqueReferencedTemporary(object) != 0;
  Py_SET_REFCNT(object, known_count + 1);
  return is_owned_by_stack;
#else
  return true;
#endif
}

}  // namespace fw::python
