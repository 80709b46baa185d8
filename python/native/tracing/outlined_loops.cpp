// Decides whether a loop that `fusewise._outlining` has made a function runs as that function's translation.

#include <algorithm>

#include "python/native/tracing/hooks.hpp"
#include "python/native/tracing/signatures.hpp"

namespace fw::python {
namespace {

constexpr Py_ssize_t min_outlined_iterations = 12;
/// The times in Python from which a loop repays the call of its kernel, and also a new plan.
constexpr double min_outlined_nanoseconds = 20e3;
constexpr double min_replanned_nanoseconds = 1.5e6;
/// An inner loop needs a plan for each value of the outer index, and the plan cache must hold those of a
/// call.
constexpr std::size_t max_outlined_plans = 640;

bool is_worth_planning(TraceSettings& settings, std::uint64_t plan_key, double nanoseconds) {
  if (nanoseconds >= min_replanned_nanoseconds || settings.loop_plans.contains(plan_key)) return true;
  return settings.loop_plans.size() < max_outlined_plans && settings.loop_plans.insert(plan_key).second;
}

nb::object get_named_attribute(PyObject* owner, PyObject* name) {
  return steal_or_throw(PyObject_GetAttr(owner, name));
}

/// Takes the `OutlinedLoop`, the range, the nanoseconds of an iteration in Python, and a tuple of the
/// variables that the loop reads. Returns those that it assigns, or `None` if it has not run.
nb::object run_outlined_loop(Session& session, Objects arguments) {
  static PyObject* kernels_name = PyUnicode_InternFromString("kernels");
  static PyObject* namespace_name = PyUnicode_InternFromString("namespace");
  PyObject* loop = arguments[0];
  PyObject* steps = arguments[1];
  if (!PyRange_Check(steps) || !PyTuple_CheckExact(arguments[3]) || !session.settings.compiler.is_valid())
    return nb::none();
  const Py_ssize_t iteration_count = estimate_length(steps);
  const double nanoseconds = static_cast<double>(iteration_count) * PyLong_AsDouble(arguments[2]);
  const Objects variables = get_sequence_items(arguments[3]);
  // A short loop fuses with pending operations by unrolling.
  if (iteration_count < min_outlined_iterations || nanoseconds < min_outlined_nanoseconds ||
      (iteration_count <= max_unrolled_iterations && std::ranges::any_of(variables, is_pending)))
    return nb::none();
  const nb::object key = nb::int_(hash_types(to_word(session.settings.compiler.ptr()), variables));
  if (PyDict_GetItem(get_named_attribute(loop, kernels_name).ptr(), key.ptr()) == Py_None ||
      get_named_attribute(loop, namespace_name).ptr() != PyEval_GetGlobals())
    return nb::none();
  if (are_float_errors_trapped()) {
    ++session.trapped_operation_count;
    return nb::none();
  }

  const nb::handle range(steps);
  const nb::object values =
      nb::make_tuple(range.attr("start"), range.attr("stop"), range.attr("step")) + nb::handle(arguments[3]);
  if (!is_worth_planning(session.settings, hash_extents(to_word(loop), get_sequence_items(values.ptr())),
                         nanoseconds))
    return nb::none();
  session.flush();
  const nb::object observer = session.settings.observer.is_valid() ? session.settings.observer : nb::none();
  nb::object results = nb::handle(loop).attr("run")(key, values, session.settings.compiler, observer);
  if (!results.is_none()) session.mark_activity();
  return results;
}

/// Returns an attribute if reading it runs no Python code, and otherwise `None`, which no kernel accepts.
nb::object peek_attribute(Session& session, Objects arguments) {
  if (!has_harmless_attribute(session, arguments[0], arguments[1])) return nb::none();
  return nb::getattr(arguments[0], arguments[1], nb::none());
}

}  // namespace

void bind_outlining_hooks(nb::module_& hooks) {
  add_hook<run_outlined_loop, 4>(hooks, "run_outlined_loop");
  add_hook<peek_attribute, 2>(hooks, "peek_attribute");
}

}  // namespace fw::python
