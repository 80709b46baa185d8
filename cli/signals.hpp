#pragma once

#include <functional>
#include <string>

namespace fw::cli {

/// Makes a terminating signal remove the temporary files before it ends the process, wherever the other
/// threads are blocked. The signals are blocked in all threads and handled by a watcher thread, so the guard
/// must be constructed before any other thread starts, and only once.
class SignalGuard {
 public:
  SignalGuard();
  SignalGuard(const SignalGuard&) = delete;
  SignalGuard& operator=(const SignalGuard&) = delete;
  /// Unblocks the signals, unless `begin_commit` has returned.
  ~SignalGuard();

  /// Calls `create_file` and registers the path that it returns for removal, atomically with respect to the
  /// signals.
  void register_temporary_file(const std::function<std::string()>& create_file);

  /// Ends the process if a signal is pending. Otherwise the signals are ignored until the process exits.
  void begin_commit();

 private:
  struct State;
  State& state_;  ///< Never destroyed, as the watcher thread runs until the process exits.
};

}  // namespace fw::cli
