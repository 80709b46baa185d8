// A frame evaluation function (PEP 523) flushes the trace before any Python frame that the hooks did not
// start. A hook cannot flush at an arbitrary point, so the cyclic collector and signal handlers, which could
// interrupt one, wait for the end of the trace.

#include "python/native/tracing/guard.hpp"

#include <unistd.h>

#if PY_VERSION_HEX < 0x030C0000
#include <internal/pycore_frame.h>
#endif

#include "python/native/tracing/signals.hpp"

namespace fw::python {
namespace {

thread_local Session* guarded_session = nullptr;

/// The GIL protects these members.
struct ProcessGuardState {
  int guard_count = 0;
  int collector_pause_count = 0;
  bool was_collector_enabled = false;
  _PyFrameEvalFunction previous_evaluator = nullptr;
  /// It was installed during a guard, so it calls `evaluate_guarded_frame` itself.
  _PyFrameEvalFunction chained_evaluator = nullptr;
  const Session* blocking_session = nullptr;
  PyObject* instrumented_marker = nullptr;
} guard_state;

void pause_collector() {
  if (guard_state.collector_pause_count++ == 0) guard_state.was_collector_enabled = PyGC_Disable() != 0;
}

void resume_collector() {
  if (--guard_state.collector_pause_count == 0 && guard_state.was_collector_enabled) PyGC_Enable();
}

bool is_instrumented_frame(_PyInterpreterFrame* frame) {
#if PY_VERSION_HEX < 0x030C0000
  const nb::object code = nb::borrow(reinterpret_cast<PyObject*>(frame->f_code));
#else
  const nb::object code = nb::steal(PyUnstable_InterpreterFrame_GetCode(frame));
#endif
  const Objects constants = get_sequence_items(reinterpret_cast<PyCodeObject*>(code.ptr())->co_consts);
  return !constants.empty() && constants.back() == guard_state.instrumented_marker;
}

/// The frame may belong to a finaliser, so an error cannot propagate, and the current exception must be kept.
void flush_before_frame(Session& session) {
  const nb::error_scope current_exception;
  try {
    session.flush_to_completion();
  } catch (const std::exception&) {
    set_python_error(std::current_exception());
    PyErr_WriteUnraisable(nullptr);
  }
}

void wait_for_blocking_session() {
  constexpr useconds_t poll_microseconds = 100;
  while (guard_state.blocking_session != nullptr) {
    const nb::gil_scoped_release released;
    usleep(poll_microseconds);
  }
}

PyObject* evaluate_guarded_frame(PyThreadState* thread, _PyInterpreterFrame* frame, int is_throwing) {
  Session* session = guarded_session;
  if (session == nullptr) {
    wait_for_blocking_session();
  } else if (is_instrumented_frame(frame)) {
    // Its hooks protect the trace.
  } else if (session->is_in_hook || session->trace.is_empty()) {
    // A hook or a flush has called this frame, and a trace function must not interrupt either.
    PyThreadState_EnterTracing(thread);
    PyObject* result = guard_state.previous_evaluator(thread, frame, is_throwing);
    PyThreadState_LeaveTracing(thread);
    return result;
  } else {
    flush_before_frame(*session);
  }
  return guard_state.previous_evaluator(thread, frame, is_throwing);
}

void install_evaluator() {
  PyInterpreterState* interpreter = PyInterpreterState_Get();
  const _PyFrameEvalFunction current = _PyInterpreterState_GetEvalFrameFunc(interpreter);
  if (current == evaluate_guarded_frame || current == guard_state.chained_evaluator) return;
  guard_state.previous_evaluator = current;
  _PyInterpreterState_SetEvalFrameFunc(interpreter, evaluate_guarded_frame);
}

void remove_evaluator() {
  PyInterpreterState* interpreter = PyInterpreterState_Get();
  const _PyFrameEvalFunction current = _PyInterpreterState_GetEvalFrameFunc(interpreter);
  guard_state.chained_evaluator = current != evaluate_guarded_frame ? current : nullptr;
  if (current == evaluate_guarded_frame)
    _PyInterpreterState_SetEvalFrameFunc(interpreter, guard_state.previous_evaluator);
}

/// The threads that held guards do not exist in a child process.
void reset_guards_after_fork() {
  reset_signal_deferral();
  if (std::exchange(guard_state.guard_count, 0) > 0) remove_evaluator();
  if (std::exchange(guard_state.collector_pause_count, 0) > 0 && guard_state.was_collector_enabled)
    PyGC_Enable();
  guard_state.blocking_session = nullptr;
}

}  // namespace

void begin_guard(Session& session) {
  if (guarded_session != nullptr) return;
  guarded_session = &session;
  if (guard_state.guard_count++ == 0) install_evaluator();
  pause_collector();
  defer_signals();
}

void end_guard(const Trace& trace) {
  if (guarded_session == nullptr || &guarded_session->trace != &trace) return;
  if (guard_state.blocking_session == guarded_session) guard_state.blocking_session = nullptr;
  guarded_session = nullptr;
  if (--guard_state.guard_count == 0) remove_evaluator();
  resume_collector();
  deliver_signals();
}

void block_new_threads() { guard_state.blocking_session = guarded_session; }

CollectorResumeScope::CollectorResumeScope() {
  if (guarded_session != nullptr) resume_collector();
}

CollectorResumeScope::~CollectorResumeScope() {
  if (guarded_session != nullptr) pause_collector();
}

bool is_debugger_active() {
  if (PyThreadState_Get()->c_tracefunc != nullptr) return true;
#if PY_VERSION_HEX < 0x030C0000
  return false;
#else
  constexpr int debugger_id = 0;
  static PyObject* get_tool =
      nb::object(nb::module_::import_("sys").attr("monitoring").attr("get_tool")).release().ptr();
  return !nb::handle(get_tool)(debugger_id).is_none();
#endif
}

void bind_guard(nb::module_& hooks) {
  guard_state.instrumented_marker = hooks.inc_ref().ptr();
  initialize_signal_deferral();
  nb::module_::import_("os").attr("register_at_fork")(nb::arg("after_in_child") =
                                                          nb::cpp_function(reset_guards_after_fork));
}

}  // namespace fw::python
