// The entry of a `jit` function. It has no Python frame, so tracebacks and `warnings.warn` see the caller.

#include "python/native/tracing/dispatcher.hpp"

#include <structmember.h>

#include "fusewise/typing.hpp"
#include "python/native/caller.hpp"
#include "python/native/tracing/hooks.hpp"
#include "python/native/tracing/signatures.hpp"

namespace fw::python {
namespace {

constexpr Py_ssize_t max_cached_routes = 1024;
constexpr Py_ssize_t max_call_keys = 4096;

/// How calls with one signature run.
enum class Route : std::uint8_t {
  kernel,       ///< By the function's translation, which may decline.
  first_trace,  ///< Traced, and the outcome chooses one of the next two.
  traced,
  keyed,  ///< As `Dispatcher::idle_calls` says, since the first call deferred nothing.
};

struct Dispatcher {
  PyObject head;
  vectorcallfunc vectorcall;
  PyObject* routes;    ///< A dictionary from the hash of a signature to the value of a `Route`.
  PyObject* function;  ///< Null if there is only a kernel.
  PyObject* compiler;
  PyObject* observer;
  Py_ssize_t min_flat_size;
  Py_ssize_t min_shaped_size;
  /// A dictionary from `hash_size_sources` to whether the first such call deferred nothing, so that the
  /// others need no hooks. An entry never changes, so equal calls give equal bits.
  PyObject* idle_calls;
  PyObject* size_variables;  ///< The variables for `hash_size_sources`. Null until they are needed.
};

PyTypeObject* dispatcher_type = nullptr;

Dispatcher& as_dispatcher(PyObject* object) { return *reinterpret_cast<Dispatcher*>(object); }

void set_route(const Dispatcher& dispatcher, nb::handle signature, Route route) {
  if (PyDict_GET_SIZE(dispatcher.routes) >= max_cached_routes) PyDict_Clear(dispatcher.routes);
  nb::handle(dispatcher.routes)[signature] = static_cast<int>(route);
}

/// Installs the settings of a call, and restores those of an enclosing call.
class SettingsScope {
 public:
  SettingsScope(Session& session, TraceSettings settings)
      : session_(session), outer_settings_(std::move(settings)) {
    session.flush();
    std::swap(session.settings, outer_settings_);
    session.idle_call_count = session.wasted_call_count = 0;
    session.trace.is_loop_iteration = false;
  }
  SettingsScope(const SettingsScope&) = delete;
  SettingsScope& operator=(const SettingsScope&) = delete;
  ~SettingsScope() { std::swap(session_.settings, outer_settings_); }

 private:
  Session& session_;
  TraceSettings outer_settings_;
};

nb::object run_traced(PyObject* function, TraceSettings settings, CallArguments arguments) {
  Session& session = get_session();
  const SettingsScope scope(session, std::move(settings));
  const nb::object retained = nb::borrow(function);
  nb::object result = nb::steal(run_as_hook([&](Session& /*session*/) {
    return PyFunction_Check(function) && !is_numpy_function(function)
               ? call_python_function(session, function, arguments, true)
               : dispatch_call(session, function, arguments);
  }));
  const nb::object exception = result.is_valid() ? nb::object() : fetch_exception();
  session.flush_to_completion();
  if (exception.is_valid()) restore_exception(exception);
  return result;
}

TraceSettings get_settings(const Dispatcher& dispatcher) {
  const bool has_observer = dispatcher.observer != nullptr && dispatcher.observer != Py_None;
  return {nb::borrow(dispatcher.compiler), nb::borrow(has_observer ? dispatcher.observer : nullptr),
          dispatcher.min_flat_size, dispatcher.min_shaped_size};
}

nb::object call_kernel(PyObject* self, CallArguments arguments) {
  static PyObject* name = PyUnicode_InternFromString("_call_kernel");
  return call_object(steal_or_throw(PyObject_GetAttr(self, name)).ptr(), arguments);
}

/// Handles the current exception, if it is Python's refusal of what the language does for each element.
nb::object recover_call(PyObject* self, nb::handle signature, CallArguments arguments) {
  if (PyErr_ExceptionMatches(PyExc_ValueError) == 0 && PyErr_ExceptionMatches(PyExc_TypeError) == 0)
    return {};
  const nb::object exception = fetch_exception();
  nb::object result = nb::handle(self).attr("_recover_call")(exception, *to_args_and_kwargs(arguments));
  if (result.ptr() != Py_NotImplemented) {
    set_route(as_dispatcher(self), signature, Route::kernel);
    return result;
  }
  restore_exception(exception);
  return {};
}

/// Returns the key of `Dispatcher::idle_calls`.
nb::object compute_call_key(Dispatcher& dispatcher, std::uint64_t signature, CallArguments arguments) {
  if (dispatcher.size_variables == nullptr) {
    nb::object variables = get_tracing_attribute("list_data_variables")(nb::handle(dispatcher.function));
    if (dispatcher.size_variables == nullptr) dispatcher.size_variables = variables.release().ptr();
  }
  return nb::int_(hash_size_sources(signature, arguments, dispatcher.size_variables));
}

/// Runs the function itself, with hooks unless an earlier call with the same key deferred nothing.
nb::object run_function(Dispatcher& dispatcher, Route route, nb::handle signature, CallArguments arguments) {
  // The key cannot cover the arrays within other objects, and an observer must see every call.
  const bool has_key = (route == Route::first_trace || route == Route::keyed) &&
                       dispatcher.min_flat_size > 1 && std::ranges::all_of(arguments.values, is_plain);
  const nb::object key =
      has_key ? compute_call_key(dispatcher, nb::cast<std::uint64_t>(signature), arguments) : nb::object();
  if (has_key && PyDict_GetItem(dispatcher.idle_calls, key.ptr()) == Py_True)
    return call_object(dispatcher.function, arguments);

  Session& session = get_session();
  const npy_intp outer_max_size = std::exchange(session.max_array_size, 0);
  const std::uint64_t activity_count = session.activity_count;
  const std::uint64_t trapped_count = session.trapped_operation_count;
  nb::object result = run_traced(dispatcher.function, get_settings(dispatcher), arguments);
  session.note_array_size(outer_max_size);
  if (!result.is_valid() || !has_key || session.trapped_operation_count != trapped_count) return result;
  const bool is_idle = session.activity_count == activity_count;
  if (route == Route::first_trace) set_route(dispatcher, signature, is_idle ? Route::keyed : Route::traced);
  if (PyDict_GET_SIZE(dispatcher.idle_calls) < max_call_keys &&
      PyDict_SetDefault(dispatcher.idle_calls, key.ptr(), is_idle ? Py_True : Py_False) == nullptr)
    nb::raise_python_error();
  return result;
}

nb::object dispatch(PyObject* self, CallArguments arguments) {
  Dispatcher& dispatcher = as_dispatcher(self);
  if (dispatcher.function == nullptr) return call_kernel(self, arguments);

  const nb::object signature = nb::int_(hash_signature(arguments));
  PyObject* cached_route = PyDict_GetItemWithError(dispatcher.routes, signature.ptr());
  Route route = Route::first_trace;
  if (cached_route != nullptr) {
    route = static_cast<Route>(PyLong_AsLong(cached_route));
  } else {
    if (nb::cast<bool>(nb::handle(self).attr("_prefers_kernel")(*to_args_and_kwargs(arguments))))
      route = Route::kernel;
    set_route(dispatcher, signature, route);
  }
  if (route == Route::kernel && !are_float_errors_trapped()) {
    nb::object result = call_kernel(self, arguments);
    if (result.ptr() != Py_NotImplemented) return result;
    // A new translation empties the routes.
    if (PyDict_Contains(dispatcher.routes, signature.ptr()) == 0) return dispatch(self, arguments);
    // A refusal may depend on elements or on labels, which are not in the signature.
    if (std::ranges::all_of(arguments.values, is_plain) &&
        nb::cast<bool>(nb::handle(self).attr("_has_type_refusal")(*to_args_and_kwargs(arguments))))
      set_route(dispatcher, signature, Route::traced);
  }
  nb::object result = run_function(dispatcher, route, signature, arguments);
  return result.is_valid() ? result : recover_call(self, signature, arguments);
}

PyObject* call_dispatcher(PyObject* self, PyObject* const* arguments, std::size_t flags, PyObject* keywords) {
  if (keywords != nullptr && PyTuple_GET_SIZE(keywords) == 0) keywords = nullptr;
  const Py_ssize_t count = PyVectorcall_NARGS(flags) + (keywords != nullptr ? PyTuple_GET_SIZE(keywords) : 0);
  return run_as_c_api(
      [&] { return dispatch(self, {{arguments, static_cast<std::size_t>(count)}, keywords}); });
}

PyObject* create_dispatcher(PyTypeObject* type, PyObject* /*arguments*/, PyObject* /*keywords*/) {
  return run_as_c_api([&] {
    nb::object self = steal_or_throw(type->tp_alloc(type, 0));
    as_dispatcher(self.ptr()).vectorcall = call_dispatcher;
    as_dispatcher(self.ptr()).routes = nb::dict().release().ptr();
    as_dispatcher(self.ptr()).idle_calls = nb::dict().release().ptr();
    return self;
  });
}

int traverse_dispatcher(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(as_dispatcher(self).function);
  Py_VISIT(as_dispatcher(self).size_variables);
  return 0;
}

int clear_dispatcher(PyObject* self) {
  Py_CLEAR(as_dispatcher(self).function);
  Py_CLEAR(as_dispatcher(self).size_variables);
  return 0;
}

void destroy_dispatcher(PyObject* self) {
  PyObject_GC_UnTrack(self);
  clear_dispatcher(self);
  Py_XDECREF(as_dispatcher(self).routes);
  Py_XDECREF(as_dispatcher(self).idle_calls);
  Py_XDECREF(as_dispatcher(self).compiler);
  Py_XDECREF(as_dispatcher(self).observer);
  PyTypeObject* type = Py_TYPE(self);
  type->tp_free(self);
  Py_DECREF(type);
}

nb::object make_dispatcher_type() {
  // The type keeps pointers to these arrays.
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Dispatcher, vectorcall), READONLY},
      {"_routes", T_OBJECT_EX, offsetof(Dispatcher, routes), READONLY},
      {"_function", T_OBJECT, offsetof(Dispatcher, function), 0},
      {"_compiler", T_OBJECT, offsetof(Dispatcher, compiler), 0},
      {"_observer", T_OBJECT, offsetof(Dispatcher, observer), 0},
      {"_min_flat_size", T_PYSSIZET, offsetof(Dispatcher, min_flat_size), 0},
      {"_min_shaped_size", T_PYSSIZET, offsetof(Dispatcher, min_shaped_size), 0},
      {}};
  static PyMethodDef methods[] = {{"__init_subclass__", inherit_vectorcall, METH_NOARGS | METH_CLASS}, {}};
  PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(create_dispatcher)},
                         {Py_tp_dealloc, reinterpret_cast<void*>(destroy_dispatcher)},
                         {Py_tp_traverse, reinterpret_cast<void*>(traverse_dispatcher)},
                         {Py_tp_clear, reinterpret_cast<void*>(clear_dispatcher)},
                         {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                         {Py_tp_members, members},
                         {Py_tp_methods, methods},
                         {}};
  PyType_Spec spec{"fusewise._native.Dispatcher", sizeof(Dispatcher), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE |
                       Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_HAVE_GC,
                   slots};
  nb::object type = steal_or_throw(PyType_FromSpec(&spec));
  dispatcher_type = reinterpret_cast<PyTypeObject*>(type.inc_ref().ptr());
  return type;
}

/// Returns the name and the shape of each result's type, and whether the call can fail.
nb::tuple infer_call_types(const Kernel& kernel, const nb::list& inputs) {
  const CallTypes types = infer_types(kernel, Operands(kernel, get_items(inputs), nullptr).arguments());
  nb::list results;
  for (const ArrayType& type : types.results) {
    nb::list shape;
    for (const std::int64_t extent : type.shape) shape.append(extent);
    const std::string_view name = name_of(type.dtype);
    results.append(nb::make_tuple(nb::str(name.data(), name.size()), nb::tuple(shape)));
  }
  return nb::make_tuple(results, types.can_fail);
}

void bind_enums(nb::module_& module) {
  nb::enum_<Form>(module, "Form")
      .value("none", Form::none)
      .value("elementwise", Form::elementwise)
      .value("shaped", Form::shaped)
      .value("view", Form::view)
      .value("creation", Form::creation)
      .value("in_place", Form::in_place)
      .value("get_item", Form::get_item)
      .value("set_item", Form::set_item)
      .value("get_attribute", Form::get_attribute)
      .value("has_attribute", Form::has_attribute)
      .value("substitute", Form::substitute)
      .value("contraction", Form::contraction)
      .value("outer_product", Form::outer_product)
      .value("instance_test", Form::instance_test)
      .value("sum", Form::sum);
  nb::enum_<Effect>(module, "Effect")
      .value("unknown", Effect::unknown)
      .value("writes_arguments", Effect::writes_arguments)
      .value("reads_arguments", Effect::reads_arguments)
      .value("reads_layout", Effect::reads_layout)
      .value("iterates", Effect::iterates)
      .value("mutates_container", Effect::mutates_container)
      .value("stores", Effect::stores)
      .value("none", Effect::none);
  nb::enum_<ResultKind>(module, "ResultKind")
      .value("refused", ResultKind::refused)
      .value("array", ResultKind::array)
      .value("scalar", ResultKind::scalar)
      .value("view", ResultKind::view)
      .value("operand", ResultKind::operand)
      .value("none", ResultKind::none);
}

}  // namespace

PyObject* find_inlined_function(PyObject* callable, CallArguments arguments) {
  if (!PyObject_TypeCheck(callable, dispatcher_type)) return nullptr;
  // `out=` may be the keyword of `jit`, and other options or `strict` apply to the callee alone.
  const Dispatcher& dispatcher = as_dispatcher(callable);
  const bool has_output =
      arguments.keywords != nullptr && PySequence_Contains(arguments.keywords, nb::str("out").ptr()) != 0;
  const TraceSettings settings = get_settings(dispatcher);
  const bool has_same_options =
      settings.compiler.is(get_session().settings.compiler) && !settings.observer.is_valid();
  return has_same_options && !has_output ? dispatcher.function : nullptr;
}

void bind_tracing(nb::module_& module) {
  bind_enums(module);
  module.attr("Dispatcher") = make_dispatcher_type();
  module.def("infer_types", infer_call_types);
  nb::module_ hooks = module.def_submodule("hooks");
  bind_hooks(hooks);
}

}  // namespace fw::python
