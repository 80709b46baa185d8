#pragma once

#include "python/native/tracing/session.hpp"
#include "python/native/tracing/typing.hpp"

namespace fw::python {

/// The outcome of an attempt to defer an operation.
struct Recording {
  nb::object result;  ///< Null if NumPy must run the operation.
  /// Why NumPy must run it. It is null if that costs no more than a view does.
  const char* reason = nullptr;
  std::shared_ptr<const OperationType> refused_type = nullptr;  ///< Owns `reason`, if that is not a literal.
};

/// Defers a call. A scalar result, or an operation that can fail, is computed at once.
Recording record_operation(Session& session, const Callee& callee, CallArguments arguments);

/// Defers `array[index]`, for an `array` of exact type.
Recording record_subscript(Session& session, const Callee& callee, PyObject* array, PyObject* index);

/// Defers a call of an elementwise `callee` whose result is written to `target`, under the rule "same_kind".
/// `mask` is the argument `where`, or null.
Recording record_update(Session& session, const Callee& callee, CallArguments arguments, PyObject* target,
                        PyObject* mask = nullptr);

/// Defers `array[index] = value`, for an `array` of exact type.
Recording record_store(Session& session, const Callee& callee, PyObject* array, PyObject* index,
                       PyObject* value);

// The remaining functions are shared by recording.cpp and updates.cpp.

/// Appends an elementwise operation that cannot fail, and never flushes afterwards.
Recording record_elementwise(Session& session, const Callee& callee, CallArguments arguments);

/// Returns the mask of the selection `array`, or `Trace::no_slot` if it is any other object.
int find_mask_slot(Trace& trace, PyObject* array);

/// Whether `index` is a boolean array with the shape of `array`.
bool is_full_mask(Trace& trace, PyObject* array, PyObject* index);

/// Returns the view `array[..., k]` if `index` is `(mask, k)` and `mask` covers the other axes, or else null.
nb::object take_masked_column(Session& session, PyObject* array, PyObject* index);

/// Marks the pending arrays among `objects` that die with the current operation, so that they are not stored.
void mark_consumed(Trace& trace, Objects objects);

/// Tells `mark_consumed` that `array` is held by a bound method, and whether that method is a temporary.
class BoundReceiverScope {
 public:
  BoundReceiverScope(PyObject* array, bool is_method_temporary);
  BoundReceiverScope(const BoundReceiverScope&) = delete;
  BoundReceiverScope& operator=(const BoundReceiverScope&) = delete;
  ~BoundReceiverScope();
};

/// Appends a statement, and tells the session and its observer.
int append_step(Session& session, Trace& trace, nb::handle text, Objects operands, nb::object result);

}  // namespace fw::python
