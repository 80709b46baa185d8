#pragma once

#include "python/native/tracing/session.hpp"

// Python runs some code without a call that a hook could see: finalisers, weak reference callbacks, signal
// handlers, trace functions, and the callbacks of threads that a C library starts. While a session's trace is
// not empty, its guard keeps all such code from seeing a pending array or changing an input.
namespace fw::python {

/// Starts the guard of this thread, unless it is active.
void begin_guard(Session& session);

/// Ends the guard of this thread, if it protects `trace`.
void end_guard(const Trace& trace);

/// Makes a thread that enters Python for the first time wait for the end of this thread's guard.
void block_new_threads();

/// Lets other threads collect garbage while a kernel runs.
class CollectorResumeScope {
 public:
  CollectorResumeScope();
  CollectorResumeScope(const CollectorResumeScope&) = delete;
  CollectorResumeScope& operator=(const CollectorResumeScope&) = delete;
  ~CollectorResumeScope();
};

/// Whether a debugger can show the variables of a frame.
bool is_debugger_active();

/// `hooks` is the last constant of every instrumented code object.
void bind_guard(nb::module_& hooks);

}  // namespace fw::python
