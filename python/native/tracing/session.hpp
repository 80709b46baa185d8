#pragma once

#include "python/native/tracing/trace.hpp"

namespace fw::python {

/// A thread's deferred execution. The invariant is that `trace` is empty whenever code runs that is not
/// instrumented, unless that code is known to touch neither a pending array nor an input of the trace.
struct Session {
  Trace trace;
  TraceSettings settings;
  /// Counts the operations that were deferred, so that a loop can tell whether it has any.
  std::uint64_t activity_count = 0;
  /// The calls of Python functions since an operation was deferred.
  int idle_call_count = 0;
  /// The instrumented calls on arrays that have returned without deferring anything, in this call.
  int wasted_call_count = 0;
  /// The element count of the largest array that a hook has met in this call.
  npy_intp max_array_size = 0;
  /// Counts the operations that `np.errstate` has kept in NumPy.
  std::uint64_t trapped_operation_count = 0;
  /// The iterations that all loops have begun.
  std::uint64_t iteration_count = 0;
  /// Whether a Python frame that starts now was called by a hook. The guard flushes before any other.
  bool is_in_hook = false;

  void flush() {
    if (!trace.is_empty()) trace.flush(settings);
  }
  /// Leaves the trace empty even if it throws: an interrupted flush is repeated first.
  void flush_to_completion();
  void note_array_size(npy_intp size) { max_array_size = std::max(max_array_size, size); }
  void mark_activity() {
    ++activity_count;
    idle_call_count = 0;
  }

  /// Flushes unless `object` is inert: reading it and its items runs no Python code and needs no pending
  /// array.
  void prepare_read(PyObject* object);
  /// Flushes unless code that may write to the arrays in `object` cannot affect the trace.
  void prepare_write(PyObject* object);
  /// Flushes unless testing `object` for truth, or iterating over it, is safe. Its items may be pending.
  void prepare_iteration(PyObject* object);
  /// Flushes before a store that another thread could see. It may give that thread a pending array, or tell
  /// it that an input is no longer needed.
  void prepare_publication();
};

/// Sets `Session::is_in_hook` for its lifetime.
class HookScope {
 public:
  HookScope(Session& session, bool is_in_hook)
      : session_(session), was_in_hook_(std::exchange(session.is_in_hook, is_in_hook)) {}
  HookScope(const HookScope&) = delete;
  HookScope& operator=(const HookScope&) = delete;
  ~HookScope() { session_.is_in_hook = was_in_hook_; }

 private:
  Session& session_;
  bool was_in_hook_;
};

Session& get_session();

/// Returns the result of `body(session)` with the C API's convention.
template <class Body>
PyObject* run_as_hook(Body body) {
  return run_as_c_api([&] {
    Session& session = get_session();
    const HookScope scope(session, true);
    return body(session);
  });
}

/// Whether `object` consists of numbers, strings, dtypes and plain arrays, which may be pending.
bool is_plain(PyObject* object);

/// Whether iterating over `object` runs no Python code and reads no pending element.
bool is_safe_iterable(PyObject* object);

/// Returns the number of items of a safe `iterable`, or -1 if that is not known.
Py_ssize_t estimate_length(PyObject* iterable);

/// Whether `np.errstate` asks for more than a warning, which only NumPy's own loops can deliver.
bool are_float_errors_trapped();

/// Whether the only reference to `object`, apart from `known_count` others, is a temporary of the calling
/// frame.
bool is_temporary(PyObject* object, Py_ssize_t known_count);

}  // namespace fw::python
