// The hooks of loops. They end the trace between iterations, so that a long loop compiles its body once. They
// also suspend a loop that defers nothing, and the instrumented code then continues in a plain copy of it.

#include <vector>

#include "python/native/tracing/hooks.hpp"

namespace fw::python {
namespace {

constexpr std::size_t max_unrolled_steps = 200;
constexpr std::size_t max_unrolled_shaped_steps = 16;
constexpr int max_idle_iterations = 16;
/// The same with the iterations of inner loops, once the loop itself has completed one.
constexpr std::uint64_t max_nested_idle_iterations = 32;

struct Loop {
  PyObject head;
  PyObject* iterator;  ///< Null for a `while` loop.
  long target_depth;
  std::uint64_t activity_count;
  std::uint64_t first_idle_iteration;  ///< A value of `Session::iteration_count`.
  int idle_iteration_count;
  bool is_unrolled;  ///< It implies that advancing the iterator runs no Python code.
  bool can_suspend;
  bool is_suspended;
};

PyTypeObject* loop_type = nullptr;

Loop& as_loop(PyObject* object) { return *reinterpret_cast<Loop*>(object); }

void destroy_loop(PyObject* self) {
  Py_XDECREF(as_loop(self).iterator);
  loop_type->tp_free(self);
  Py_DECREF(loop_type);
}

/// Returns false if the loop is suspended.
bool begin_iteration(Session& session, Loop& loop) {
  const bool was_idle = std::exchange(loop.activity_count, session.activity_count) == session.activity_count;
  loop.idle_iteration_count = was_idle ? loop.idle_iteration_count + 1 : 0;
  ++session.iteration_count;
  if (!was_idle) loop.first_idle_iteration = session.iteration_count;
  const bool is_idle = loop.idle_iteration_count > max_idle_iterations ||
                       session.iteration_count - loop.first_idle_iteration > max_nested_idle_iterations;
  // An observer must see every operation that runs in NumPy.
  loop.is_suspended = loop.can_suspend && is_idle &&
                      !(session.settings.observer.is_valid() && session.settings.min_flat_size <= 1);
  if (loop.is_suspended || !loop.is_unrolled || session.trace.get_step_count() >= max_unrolled_steps ||
      session.trace.shaped_step_count >= max_unrolled_shaped_steps)
    session.flush();
  session.trace.is_loop_iteration = session.trace.is_loop_iteration || !loop.is_unrolled;
  return !loop.is_suspended;
}

PyObject* get_next_item(PyObject* self) {
  return run_as_c_api([&]() -> nb::object {
    Session& session = get_session();
    Loop& loop = as_loop(self);
    if (!begin_iteration(session, loop)) return {};
    nb::object item = nb::steal(Py_TYPE(loop.iterator)->tp_iternext(loop.iterator));
    if (item.is_valid()) prepare_unpacking(session, item.ptr(), loop.target_depth);
    return item;
  });
}

nb::object create_loop(const Session& session, bool can_suspend) {
  nb::object result = steal_or_throw(loop_type->tp_alloc(loop_type, 0));
  as_loop(result.ptr()).activity_count = session.activity_count;
  as_loop(result.ptr()).first_idle_iteration = session.iteration_count;
  as_loop(result.ptr()).can_suspend = can_suspend;
  return result;
}

/// Takes the iterable, the nesting depth of the target, and whether the loop has a plain copy.
nb::object begin_for(Session& session, Objects arguments) {
  session.prepare_iteration(arguments[0]);
  const Py_ssize_t length = is_safe_iterable(arguments[0]) ? estimate_length(arguments[0]) : -1;
  nb::object result = create_loop(session, arguments[2] == Py_True);
  Loop& loop = as_loop(result.ptr());
  loop.iterator = PyObject_GetIter(arguments[0]);
  loop.target_depth = PyLong_AsLong(arguments[1]);
  loop.is_unrolled = length >= 0 && length <= max_unrolled_iterations;
  return loop.iterator != nullptr ? result : nb::object();
}

/// Returns the remaining items, for the plain copy.
nb::object resume_for(Session& /*session*/, Objects arguments) {
  const Loop& loop = as_loop(arguments[0]);
  return loop.is_suspended ? nb::borrow(loop.iterator) : nb::tuple();
}

nb::object begin_while(Session& session, Objects /*arguments*/) { return create_loop(session, true); }

nb::object continue_while(Session& session, Objects arguments) {
  return nb::bool_(begin_iteration(session, as_loop(arguments[0])));
}

nb::object is_suspended(Session& /*session*/, Objects arguments) {
  return nb::bool_(as_loop(arguments[0]).is_suspended);
}

/// A comprehension chooses its version by its first iterable, and has no variable to hold that meanwhile.
thread_local std::vector<PyObject*> saved_iterables;

/// Returns whether to run the instrumented version.
nb::object save_iterable(Session& session, Objects arguments) {
  session.prepare_iteration(arguments[0]);
  const bool is_short =
      is_safe_iterable(arguments[0]) && estimate_length(arguments[0]) <= max_unrolled_iterations;
  if (!is_short) session.flush();
  saved_iterables.push_back(Py_NewRef(arguments[0]));
  return nb::bool_(is_short);
}

nb::object take_iterable(Session& /*session*/, Objects /*arguments*/) {
  nb::object iterable = nb::steal(saved_iterables.back());
  saved_iterables.pop_back();
  return iterable;
}

}  // namespace

void bind_loop_hooks(nb::module_& hooks) {
  PyType_Slot slots[] = {{Py_tp_dealloc, reinterpret_cast<void*>(destroy_loop)},
                         {Py_tp_iter, reinterpret_cast<void*>(PyObject_SelfIter)},
                         {Py_tp_iternext, reinterpret_cast<void*>(get_next_item)},
                         {}};
  loop_type = create_hidden_type("fusewise._native.Loop", sizeof(Loop), slots);
  add_hook<begin_for, 3>(hooks, "begin_for");
  add_hook<resume_for, 1>(hooks, "resume_for");
  add_hook<begin_while, 0>(hooks, "begin_while");
  add_hook<continue_while, 1>(hooks, "continue_while");
  add_hook<is_suspended, 1>(hooks, "is_suspended");
  add_hook<save_iterable, 1>(hooks, "save_iterable");
  add_hook<take_iterable, 0>(hooks, "take_iterable");
}

}  // namespace fw::python
