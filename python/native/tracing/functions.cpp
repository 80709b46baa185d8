// Calls Python functions from instrumented code.

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "python/native/tracing/calls.hpp"

namespace fw::python {
namespace {

constexpr std::size_t max_cached_codes = 4096;
constexpr std::size_t max_idle_functions = 128;
/// After this many calls in which nothing was deferred, callees without array arguments run as they are.
constexpr int max_idle_calls = 16;
/// The same for callees with an argument that may hold arrays, such as `self`.
constexpr int max_idle_method_calls = 256;

/// The hooks in one call that defers nothing cost about as much as fusion gains on this many elements.
constexpr npy_intp elements_per_wasted_call = 4096;
constexpr int min_wasted_call_budget = 4;

struct CodeInfo {
  nb::object original;  ///< Retains the key.
  /// A code object, or a string that says why there is none. It is null until it is needed.
  nb::object instrumented;
  bool is_numpy_function = false;
  nb::object function_copy{};
  std::optional<bool> has_arithmetic = std::nullopt;
};

CodeInfo& find_code_info(PyObject* function) {
  static auto& codes = *new std::unordered_map<PyObject*, CodeInfo>;
  // A call looks its function up several times in a row.
  static CodeInfo* recent = nullptr;
  PyObject* code = PyFunction_GET_CODE(function);
  if (recent != nullptr && recent->original.ptr() == code) return *recent;
  if (const auto found = codes.find(code); found != codes.end()) return *(recent = &found->second);
  CodeInfo info{
      nb::borrow(code), {}, nb::cast<bool>(get_tracing_attribute("is_numpy_function")(nb::handle(function)))};
  recent = nullptr;
  if (codes.size() >= max_cached_codes) std::exchange(codes, {}).clear();
  return codes.try_emplace(info.original.ptr(), info).first->second;
}

nb::object find_instrumented_code(PyObject* function) {
  if (nb::object code = find_code_info(function).instrumented; code.is_valid()) return code;
  const nb::object code = get_tracing_attribute("instrument_function")(nb::handle(function));
  return find_code_info(function).instrumented = code;
}

bool has_arithmetic(PyObject* function) {
  if (const std::optional<bool> known = find_code_info(function).has_arithmetic) return *known;
  const bool result =
      nb::cast<bool>(get_tracing_attribute("has_arithmetic")(nb::handle(PyFunction_GET_CODE(function))));
  return find_code_info(function).has_arithmetic.emplace(result);
}

nb::object copy_function(PyObject* function, PyObject* code) {
  const auto* original = reinterpret_cast<PyFunctionObject*>(function);
  nb::object result =
      steal_or_throw(PyFunction_NewWithQualName(code, original->func_globals, original->func_qualname));
  auto* copy = reinterpret_cast<PyFunctionObject*>(result.ptr());
  Py_XSETREF(copy->func_defaults, Py_XNewRef(original->func_defaults));
  Py_XSETREF(copy->func_kwdefaults, Py_XNewRef(original->func_kwdefaults));
  Py_XSETREF(copy->func_closure, Py_XNewRef(original->func_closure));
  Py_XSETREF(copy->func_builtins, Py_XNewRef(original->func_builtins));
  return result;
}

/// The copy of a nested function is made for each call, so that it keeps no closure or default alive.
nb::object find_function_copy(PyObject* function, PyObject* code) {
  const auto* original = reinterpret_cast<PyFunctionObject*>(function);
  if ((reinterpret_cast<PyCodeObject*>(original->func_code)->co_flags & CO_NESTED) != 0)
    return copy_function(function, code);
  if (nb::object cached = find_code_info(function).function_copy; cached.is_valid()) {
    const auto* copy = reinterpret_cast<PyFunctionObject*>(cached.ptr());
    if (copy->func_globals == original->func_globals && copy->func_defaults == original->func_defaults &&
        copy->func_kwdefaults == original->func_kwdefaults && copy->func_closure == original->func_closure)
      return cached;
  }
  nb::object copy = copy_function(function, code);
  // Releasing the previous copy may run a finaliser, which may evict the entry.
  const nb::object previous = std::exchange(find_code_info(function).function_copy, copy);
  return copy;
}

nb::object call_instrumented_code(Session& session, PyObject* function, PyObject* code,
                                  CallArguments arguments) {
  const nb::object copy = find_function_copy(function, code);
  const HookScope scope(session, false);
  return call_object(copy.ptr(), arguments);
}

bool has_array_to_defer(Session& session, Objects values) {
  return std::ranges::any_of(values, [&](PyObject* value) {
    if (!PyArray_CheckExact(value)) return false;
    session.note_array_size(count_elements(get_shape(value)));
    return count_elements(get_shape(value)) >= session.settings.min_flat_size;
  });
}

/// Hooks double the time of Python code, such as validation, that has no array operation. The record of such
/// functions lasts for one call of a `jit` function, so that no call depends on an earlier one.
bool is_worth_instrumenting(Session& session, PyObject* function, std::uint64_t key, Objects values) {
  const bool has_array = key % 2 != 0;
  const bool has_thresholds = session.settings.min_flat_size > 1;
  const npy_intp repaid_call_count = session.max_array_size / elements_per_wasted_call;
  const bool is_over_budget = has_thresholds && session.max_array_size > 0 &&
                              session.wasted_call_count > min_wasted_call_budget + repaid_call_count;
  if (!session.trace.is_empty()) {
    // The bound also limits how long the guard postpones signals.
    const npy_intp max_call_count =
        is_over_budget ? std::min<npy_intp>(repaid_call_count, max_idle_method_calls) : max_idle_method_calls;
    if (++session.idle_call_count <= max_call_count ||
        (is_over_budget && has_array && has_arithmetic(function)))
      return true;
    session.flush();
  }
  if (has_thresholds && std::ranges::count(session.settings.idle_functions, key) > (has_array ? 1 : 0))
    return false;
  if (is_over_budget) return has_array && has_arithmetic(function);
  if (has_array) return true;
  if (session.idle_call_count >=
      (std::ranges::all_of(values, is_plain) ? max_idle_calls : max_idle_method_calls))
    return false;
  ++session.idle_call_count;
  return true;
}

/// Python refuses a branch on an array with a ValueError. A callee in the language then runs for each
/// element.
nb::object recover_callee(Session& session, PyObject* function, CallArguments arguments) {
  const nb::object exception = fetch_exception();
  session.flush();
  nb::object result = get_tracing_attribute("run_per_element")(
      session.settings.compiler,
      session.settings.observer.is_valid() ? session.settings.observer : nb::none(), nb::handle(function),
      exception, *to_args_and_kwargs(arguments));
  if (result.ptr() != Py_NotImplemented) {
    session.mark_activity();
    return result;
  }
  restore_exception(exception);
  return {};
}

}  // namespace

nb::object fetch_exception() {
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback != nullptr) PyException_SetTraceback(value, traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return nb::steal(value);
}

void restore_exception(const nb::object& exception) {
  PyErr_Restore(Py_NewRef(Py_TYPE(exception.ptr())), Py_NewRef(exception.ptr()),
                PyException_GetTraceback(exception.ptr()));
}

bool is_numpy_function(PyObject* function) { return find_code_info(function).is_numpy_function; }

nb::object call_python_function(Session& session, PyObject* function, CallArguments arguments,
                                bool is_entry) {
  const std::uint64_t key =
      to_word(PyFunction_GET_CODE(function)) | (has_array_to_defer(session, arguments.values) ? 1 : 0);
  const std::uint64_t activity_count = session.activity_count;
  nb::object result;
  if (!is_entry && !is_worth_instrumenting(session, function, key, arguments.values)) {
    result = run_eagerly(session, function, arguments, "it had no operation to defer");
  } else if (const nb::object code = find_instrumented_code(function); PyCode_Check(code.ptr())) {
    result = call_instrumented_code(session, function, code.ptr(), arguments);
    if (session.activity_count == activity_count && key % 2 != 0) ++session.wasted_call_count;
    // A closure may be a decorator, whose code serves many functions.
    std::vector<std::uint64_t>& idle_functions = session.settings.idle_functions;
    if (session.activity_count == activity_count && PyFunction_GET_CLOSURE(function) == nullptr &&
        idle_functions.size() < max_idle_functions)
      idle_functions.push_back(key);
  } else {
    session.flush();
    result = run_eagerly(session, function, arguments, PyUnicode_AsUTF8(code.ptr()));
  }
  if (result.is_valid() || is_entry || PyErr_ExceptionMatches(PyExc_ValueError) == 0 ||
      !session.settings.compiler.is_valid())
    return result;
  return recover_callee(session, function, arguments);
}

}  // namespace fw::python
