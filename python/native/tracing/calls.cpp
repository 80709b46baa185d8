// Routes the calls and operators of instrumented code.

#include "python/native/tracing/calls.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "python/native/tracing/dispatcher.hpp"

namespace fw::python {
namespace {

constexpr const char* not_compiled = "it is not a function that is compiled";

void prepare_effect(Session& session, Effect effect, Objects values) {
  if (effect == Effect::unknown) session.flush();
  for (PyObject* value : values) {
    if (session.trace.is_empty()) return;
    switch (effect) {
      case Effect::writes_arguments: session.prepare_write(value); break;
      case Effect::reads_arguments: session.prepare_read(value); break;
      case Effect::reads_layout:
        if (PyArray_CheckExact(value) ? session.trace.is_selection(value)
                                      : !is_plain(value) || session.trace.has_selections) {
          session.prepare_read(value);
        }
        break;
      case Effect::iterates: session.prepare_iteration(value); break;
      case Effect::mutates_container: session.prepare_iteration(value); [[fallthrough]];
      case Effect::stores: session.prepare_publication(); break;
      case Effect::unknown:
      case Effect::none: break;
    }
  }
}

/// Defers an elementwise call that has an output, by position or as `out`, and perhaps `where`.
std::optional<Recording> record_with_output(Session& session, const Callee& callee, CallArguments arguments) {
  std::size_t count = arguments.get_positional_count();
  const bool has_positional_output = count == callee.ufunc_input_count + 1;
  if (callee.ufunc_input_count == 0 || (!has_positional_output && arguments.keywords == nullptr))
    return std::nullopt;
  const Objects keyword_values = arguments.values.subspan(count);
  PyObject* target = has_positional_output ? arguments.values[--count] : nullptr;
  PyObject* mask = nullptr;
  for (std::size_t index = 0; index < keyword_values.size(); ++index) {
    PyObject* name = PyTuple_GET_ITEM(arguments.keywords, index);
    if (target == nullptr && PyUnicode_CompareWithASCIIString(name, "out") == 0) {
      target = keyword_values[index];
    } else if (PyUnicode_CompareWithASCIIString(name, "where") == 0) {
      mask = keyword_values[index];
    } else {
      return std::nullopt;
    }
  }
  if (count != callee.ufunc_input_count || target == nullptr || !PyArray_CheckExact(target))
    return std::nullopt;
  return record_update(session, callee, {arguments.values.first(count)}, target, mask);
}

/// A list, a tuple or a dictionary does not inspect the items that a subscript selects.
bool is_container_access(Session& session, PyObject* container, PyObject* key) {
  const bool is_container = is_exact_sequence(container) || PyDict_CheckExact(container);
  if (is_container) session.prepare_read(key);
  return is_container;
}

bool has_type_name(PyObject* object, std::string_view name) { return Py_TYPE(object)->tp_name == name; }

/// Any other metaclass may have an `__instancecheck__` that reads the instance.
bool has_standard_instance_test(PyObject* classes) {
  if (PyTuple_CheckExact(classes))
    return std::ranges::all_of(get_sequence_items(classes), has_standard_instance_test);
  if (has_type_name(classes, "types.UnionType") || has_type_name(classes, "typing.Union"))
    return has_standard_instance_test(nb::object(nb::handle(classes).attr("__args__")).ptr());
  return PyType_CheckExact(classes) || has_type_name(classes, "ABCMeta");
}

bool is_labelled(PyObject* object) {
  return PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_HEAPTYPE) &&
         (has_type_name(object, "Series") || has_type_name(object, "DataArray"));
}

/// Defers an operation on the arrays within Series or DataArrays, if their library would do no more than
/// that.
Recording record_labelled(Session& session, const Callee& callee, CallArguments arguments) {
  static PyObject* unwrap = get_tracing_attribute("unwrap_labelled").release().ptr();
  if (arguments.keywords != nullptr) return {};
  // A selection has no length to compare yet.
  if (session.trace.has_selections) session.flush();
  const nb::object unwrapped =
      nb::handle(unwrap)(callee.function, to_tuple(arguments.values), session.settings.min_flat_size);
  if (unwrapped.is_none()) return {};
  const Objects parts = get_sequence_items(unwrapped.ptr());
  Recording recording = record_operation(session, callee, {get_sequence_items(parts[0])});
  if (recording.result.is_valid() && parts[1] != Py_None)
    recording.result = nb::handle(parts[1])(recording.result);
  return recording;
}

/// A DataFrame holds nothing pending, since storing to it flushes, and taking a column writes nothing.
bool is_column_access(PyObject* frame, PyObject* key) {
  if (!PyUnicode_CheckExact(key) || !has_type_name(frame, "DataFrame")) return false;
  const nb::object pandas = nb::steal(PyImport_GetModule(nb::str("pandas").ptr()));
  return pandas.is_valid() && nb::getattr(pandas, "DataFrame", nb::none()).is(nb::handle(frame).type());
}

/// Whether `array` is a large temporary that can hold the result of arithmetic with `other`.
bool can_hold_result(PyObject* array, PyObject* other) {
  constexpr npy_intp min_reused_bytes = 256 << 10;
  if (!PyArray_CheckExact(array) || Py_REFCNT(array) != 1) return false;
  PyArrayObject* target = as_ndarray(array);
  const int type = PyArray_TYPE(target);
  if (!PyTypeNum_ISFLOAT(type) && !PyTypeNum_ISCOMPLEX(type)) return false;
  const bool is_weak = is_python_number(other) || (PyComplex_CheckExact(other) && PyTypeNum_ISCOMPLEX(type));
  const bool is_alike = PyArray_CheckExact(other) && std::ranges::equal(get_shape(array), get_shape(other)) &&
                        PyArray_IS_C_CONTIGUOUS(as_ndarray(other)) &&
                        (PyArray_TYPE(as_ndarray(other)) == type ||
                         (type == NPY_CDOUBLE && PyArray_TYPE(as_ndarray(other)) == NPY_DOUBLE));
  return (is_weak || is_alike) && PyArray_CHKFLAGS(target, NPY_ARRAY_OWNDATA | NPY_ARRAY_CARRAY) &&
         PyArray_ISNOTSWAPPED(target) && PyArray_NBYTES(target) >= min_reused_bytes && is_temporary(array, 0);
}

/// NumPy reuses the memory of a temporary only if the interpreter calls it directly, so the hook does the
/// same.
nb::object run_arithmetic(const Callee& callee, Objects operands) {
  for (std::size_t index = 0; index < 2; ++index) {
    const std::array values{operands[0], operands[1], operands[index]};
    if (can_hold_result(operands[index], operands[1 - index]))
      return call_object(callee.related.ptr(), {values});
  }
  return call_object(callee.function.ptr(), {operands});
}

nb::object fold_sum(Session& session, CallArguments arguments) {
  static const Callee& add = find_named_callee("add");
  const nb::object items = to_tuple(get_sequence_items(arguments.values[0]));
  nb::object total = arguments.values.size() == 2 ? nb::borrow(arguments.values[1]) : nb::int_(0);
  for (PyObject* item : get_sequence_items(items.ptr())) {
    // The extra reference keeps `total` from being taken for a temporary of the frame.
    const nb::object previous = total;
    const std::array values{previous.ptr(), item};
    total = dispatch_callee(session, add, {values});
    if (!total.is_valid()) break;
  }
  return total;
}

/// Python sums floats with compensation, and rejects strings, so only a sum of arrays is a plain fold.
bool is_sum_of_arrays(CallArguments arguments) {
  const Objects values = arguments.values;
  if (arguments.keywords != nullptr || values.empty() || values.size() > 2 || !is_exact_sequence(values[0]))
    return false;
  const Objects items = get_sequence_items(values[0]);
  return !items.empty() && PyArray_CheckExact(items.front()) && is_plain(values.back());
}

bool has_large_array(const Session& session, Objects values) {
  return std::ranges::any_of(values, [&](PyObject* value) {
    if (is_exact_sequence(value) && !get_sequence_items(value).empty())
      value = get_sequence_items(value).front();
    return PyArray_CheckExact(value) &&
           (is_pending(value) || count_elements(get_shape(value)) >= session.settings.min_shaped_size);
  });
}

bool is_numpy_dispatcher(PyObject* callable) {
  static PyObject* type = get_tracing_attribute("NumpyDispatcher").release().ptr();
  return reinterpret_cast<PyObject*>(Py_TYPE(callable)) == type;
}

nb::object call_library_function(Session& session, PyObject* function, CallArguments arguments) {
  if (const Callee& callee = find_callee(function); callee.function.is_valid())
    return dispatch_callee(session, callee, arguments);
  session.flush();
  return run_eagerly(session, function, arguments, not_compiled);
}

nb::object call_builtin(Session& session, PyObject* callable, CallArguments arguments) {
  PyObject* receiver = PyCFunction_GET_SELF(callable);
  if (receiver == nullptr || PyModule_Check(receiver))
    return call_library_function(session, callable, arguments);
  if (PyArray_CheckExact(receiver) || is_exact_sequence(receiver) || PyDict_CheckExact(receiver) ||
      PyUnicode_CheckExact(receiver)) {
    PyMethodDef* definition = reinterpret_cast<PyCFunctionObject*>(callable)->m_ml;
    if (PyObject* descriptor = find_method_descriptor(Py_TYPE(receiver), definition)) {
      const BoundReceiverScope scope(receiver, is_pending(receiver) && is_temporary(callable, 0));
      return call_with_first(receiver, arguments, [&](CallArguments all) {
        return call_library_function(session, descriptor, all);
      });
    }
  }
  if (Py_IS_TYPE(receiver, get_ufunc_type()) && find_callee(receiver).effect != Effect::unknown) {
    // Bound methods are created at each access, so the cache has a stable one.
    static PyObject* get_method = get_tracing_attribute("get_ufunc_method").release().ptr();
    return call_library_function(session, nb::handle(get_method)(nb::handle(callable)).ptr(), arguments);
  }
  // A method of a NumPy scalar or of a dtype reaches only its arguments.
  const bool is_numpy_method = !PyArray_Check(receiver) && !is_exact_sequence(receiver) && is_plain(receiver);
  prepare_effect(session, is_numpy_method ? Effect::writes_arguments : Effect::unknown, arguments.values);
  return run_eagerly(session, callable, arguments, not_compiled);
}

nb::object call_partial(Session& session, PyObject* partial, CallArguments arguments) {
  const nb::object merged =
      get_tracing_attribute("merge_partial")(nb::handle(partial), *to_args_and_kwargs(arguments));
  const Objects parts = get_sequence_items(merged.ptr());
  // The copy keeps the values from being taken for temporaries of the frame.
  const nb::object values = to_tuple(get_sequence_items(parts[1]));
  return dispatch_call(session, parts[0],
                       {get_sequence_items(values.ptr()), parts[2] != Py_None ? parts[2] : nullptr});
}

/// Returns the Python function that is the attribute `name` of `type`, or null.
PyObject* find_python_method(PyTypeObject* type, PyObject* name) {
  PyObject* method = _PyType_Lookup(type, name);
  return method != nullptr && PyFunction_Check(method) ? method : nullptr;
}

nb::object call_method(Session& session, PyObject* function, PyObject* receiver, CallArguments arguments) {
  const nb::object retained = nb::borrow(function);
  return call_with_first(receiver, arguments,
                         [&](CallArguments all) { return dispatch_call(session, function, all); });
}

nb::object call_class(Session& session, PyTypeObject* type, CallArguments arguments) {
  static PyObject* init_name = PyUnicode_InternFromString("__init__");
  static PyObject* numpy_classes = get_tracing_attribute("NUMPY_CLASSES").release().ptr();
  auto* callable = reinterpret_cast<PyObject*>(type);
  if (!PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) ||
      std::ranges::contains(get_sequence_items(numpy_classes), callable))
    return call_library_function(session, callable, arguments);
  PyObject* initializer = find_python_method(type, init_name);
  if (initializer == nullptr || Py_TYPE(callable)->tp_call != PyType_Type.tp_call ||
      type->tp_new != PyBaseObject_Type.tp_new || type->tp_finalize != nullptr) {
    session.flush();
    return run_eagerly(session, callable, arguments, nullptr);
  }
  nb::object instance = nb::steal(type->tp_new(type, nb::tuple().ptr(), nullptr));
  if (!instance.is_valid()) return {};
  const nb::object result = call_method(session, initializer, instance.ptr(), arguments);
  if (!result.is_valid()) return {};
  if (result.is_none()) return instance;
  return nb::steal(PyErr_Format(PyExc_TypeError, "__init__() should return None, not '%s'",
                                Py_TYPE(result.ptr())->tp_name));
}

}  // namespace

nb::object run_eagerly(Session& session, PyObject* callable, CallArguments arguments, const char* reason) {
  if (reason == nullptr || !session.settings.observer.is_valid()) return call_object(callable, arguments);
  const nb::object observer = session.settings.observer;
  const nb::object part =
      observer.attr("begin_fallback")(nb::handle(callable), to_tuple(arguments.values), reason);
  nb::object result = call_object(callable, arguments);
  if (result.is_valid()) observer.attr("end_fallback")(part, result);
  return result;
}

nb::object dispatch_callee(Session& session, const Callee& callee, CallArguments arguments) {
  const Objects values = arguments.values;
  const bool is_on_array = !values.empty() && PyArray_CheckExact(values[0]);
  const std::size_t operand_count = arguments.keywords == nullptr ? values.size() : 0;
  Effect effect = callee.effect;
  bool can_enter = callee.form != Form::in_place;
  Recording recording;
  switch (callee.form) {
    case Form::none:
      if (effect == Effect::unknown || effect == Effect::writes_arguments ||
          effect == Effect::reads_arguments)
        recording.reason = not_compiled;
      // A container's length and `list.append` are the usual cases, and `len` of a placeholder is known.
      if (effect == Effect::reads_layout && values.size() == 1 &&
          (is_exact_sequence(values[0]) || PyDict_CheckExact(values[0])) &&
          PyCFunction_Check(callee.function.ptr()))
        effect = Effect::none;
      break;
    case Form::in_place:
      if (is_on_array && operand_count == 2)
        recording = record_update(session, find_callee(callee.related.ptr()), arguments, values[0]);
      if (operand_count == 2 && !recording.result.is_valid()) {
        session.prepare_write(values[0]);
        effect = Effect::reads_arguments;
      }
      break;
    case Form::get_item:
      if (operand_count != 2) break;
      if (is_on_array) recording = record_subscript(session, callee, values[0], values[1]);
      if (is_container_access(session, values[0], values[1]) || is_column_access(values[0], values[1]))
        effect = Effect::none;
      break;
    case Form::set_item:
      if (operand_count != 3) break;
      if (is_container_access(session, values[0], values[1]) && !PySlice_Check(values[1])) {
        session.prepare_publication();
        // The previous item may have a finaliser.
        const HookScope scope(session, false);
        return call_object(callee.function.ptr(), arguments);
      }
      if (is_on_array) {
        recording = record_store(session, callee, values[0], values[1], values[2]);
        if (recording.result.is_valid()) return nb::none();
        session.prepare_write(values[0]);
        effect = Effect::reads_arguments;
      }
      break;
    case Form::get_attribute:
      if (operand_count == 2 && PyUnicode_CheckExact(values[1]))
        return load_attribute(session, values[0], values[1]);
      [[fallthrough]];
    case Form::has_attribute:
      if (values.size() >= 2 && has_harmless_attribute(session, values[0], values[1])) effect = Effect::none;
      break;
    case Form::substitute:
      recording.reason = not_compiled;
      // The error for a read-only target must be that of NumPy's own function.
      can_enter = is_on_array && PyArray_ISWRITEABLE(as_ndarray(values[0]));
      break;
    case Form::instance_test:
      if (session.trace.is_empty() || (operand_count == 2 && has_standard_instance_test(values[1])))
        effect = Effect::none;
      break;
    case Form::sum:
      if (is_sum_of_arrays(arguments)) return fold_sum(session, arguments);
      recording.reason = not_compiled;
      break;
    default:
      if (callee.ufunc_input_count != 0 && values.size() > callee.ufunc_input_count)
        effect = Effect::writes_arguments;
      if (auto update = callee.form == Form::elementwise ? record_with_output(session, callee, arguments)
                                                         : std::nullopt) {
        recording = std::move(*update);
      } else if (callee.form == Form::elementwise && std::ranges::any_of(values, is_labelled)) {
        recording = record_labelled(session, callee, arguments);
      } else {
        recording = record_operation(session, callee, arguments);
      }
  }
  if (recording.result.is_valid()) return std::move(recording.result);
  if (can_enter && PyFunction_Check(callee.related.ptr()) && has_large_array(session, values) &&
      std::ranges::all_of(values, is_plain))
    return call_python_function(session, callee.related.ptr(), arguments, false);
  prepare_effect(session, effect, values);
  if (Py_IS_TYPE(callee.related.ptr(), get_ufunc_type()) && operand_count == 2 &&
      !session.settings.observer.is_valid())
    return run_arithmetic(callee, values);
  if (recording.reason == nullptr && session.settings.observer.is_valid() && effect != Effect::none &&
      callee.form != Form::none && !std::ranges::all_of(values, is_plain))
    recording.reason = "an operand is not a NumPy array or a number";
  return run_eagerly(session, callee.function.ptr(), arguments, recording.reason);
}

nb::object dispatch_call(Session& session, PyObject* callable, CallArguments arguments) {
  static PyObject* call_name = PyUnicode_InternFromString("__call__");
  static PyObject* partial_type = get_tracing_attribute("partial").release().ptr();
  PyTypeObject* type = Py_TYPE(callable);
  if (PyFunction_Check(callable) && !is_numpy_function(callable))
    return call_python_function(session, callable, arguments, false);
  if (PyCFunction_Check(callable)) return call_builtin(session, callable, arguments);
  if (type == get_ufunc_type() || type == &PyMethodDescr_Type || PyFunction_Check(callable) ||
      is_numpy_dispatcher(callable))
    return call_library_function(session, callable, arguments);
  if (PyMethod_Check(callable))
    return call_method(session, PyMethod_GET_FUNCTION(callable), PyMethod_GET_SELF(callable), arguments);
  if (PyType_Check(callable))
    return call_class(session, reinterpret_cast<PyTypeObject*>(callable), arguments);
  if (reinterpret_cast<PyObject*>(type) == partial_type) return call_partial(session, callable, arguments);
  if (PyObject* function = find_inlined_function(callable, arguments))
    return dispatch_call(session, function, arguments);
  if (PyObject* method = find_python_method(type, call_name))
    return call_method(session, method, callable, arguments);
  session.flush();
  return run_eagerly(session, callable, arguments, not_compiled);
}

}  // namespace fw::python
