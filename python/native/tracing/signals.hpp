#pragma once

// Postpones the signals that have a handler in Python. Only the main thread runs such handlers, so on any
// other thread these functions do nothing. They need the GIL.
namespace fw::python {

void initialize_signal_deferral();

/// Records those signals in place of handling them. The default handler of SIGINT only raises an exception,
/// and stays installed.
void defer_signals();

/// Restores the handlers, and raises each signal that was recorded.
void deliver_signals();

/// Restores the handlers in a child process, whose main thread is the calling one.
void reset_signal_deferral();

}  // namespace fw::python
