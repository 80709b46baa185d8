#pragma once

#include <utility>

#include "fusewise/error.hpp"

// Cancellation of planning and compilation. The callback is thread-local, so that no pass takes a parameter.
namespace fw::abi {

struct CancellationCallback {
  bool (*is_requested)(void* context) = nullptr;
  void* context = nullptr;
};

/// It is not an `Error`, because the front end answers some of those by trying another method.
struct CancellationRequest {};

/// Makes `callback` that of this thread until the end of the scope.
class CancellationScope {
 public:
  explicit CancellationScope(CancellationCallback callback) : outer_(std::exchange(current, callback)) {}
  CancellationScope(const CancellationScope&) = delete;
  CancellationScope& operator=(const CancellationScope&) = delete;
  ~CancellationScope() { current = outer_; }

  static bool is_active() { return current.is_requested != nullptr; }

  /// Throws `CancellationRequest` if the callback returns true. The callback may call fusewise.
  static void poll() {
    if (!is_active()) return;
    const CancellationScope suspended({});
    if (suspended.outer_.is_requested(suspended.outer_.context)) throw CancellationRequest{};
  }

 private:
  static inline thread_local CancellationCallback current;

  CancellationCallback outer_;
};

[[noreturn]] inline void throw_cancelled() { throw Error(Error::Kind::cancelled, "the call was cancelled"); }

/// Returns `action()`, or throws `Error::Kind::cancelled` if `callback` returns true when `action` polls.
template <class Action>
decltype(auto) run_cancellable(CancellationCallback callback, Action action) {
  const CancellationScope scope(callback);
  try {
    return action();
  } catch (const CancellationRequest&) {
    throw_cancelled();
  }
}

}  // namespace fw::abi
