#include "cli/signals.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace fw::cli {
namespace {

/// The asynchronous signals that would end the process now. That excludes any that the parent process has
/// ignored, as nohup does, or blocked.
sigset_t find_terminating_signals() {
  std::vector numbers{SIGHUP,  SIGINT,  SIGQUIT,   SIGPIPE, SIGALRM, SIGTERM, SIGUSR1,
                      SIGUSR2, SIGXCPU, SIGVTALRM, SIGPROF, SIGIO,   SIGPWR,  SIGSTKFLT};
  for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) numbers.push_back(number);
  sigset_t blocked{};
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  sigset_t signals{};
  sigemptyset(&signals);
  for (const int number : numbers) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_DFL &&
        sigismember(&blocked, number) == 0) {
      sigaddset(&signals, number);
    }
  }
  return signals;
}

}  // namespace

struct SignalGuard::State {
  /// Requires `mutex`.
  void terminate_if_signal_is_pending() const {
    sigset_t pending{};
    sigpending(&pending);
    for (int number = 1; number <= SIGRTMAX; ++number) {
      if (sigismember(&pending, number) != 1 || sigismember(&signals, number) != 1) continue;
      for (const std::string& path : temporary_paths) unlink(path.c_str());
      pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
      // Reached only in the first process of a PID namespace, which default signal actions do not end.
      _exit(128 + number);
    }
  }

  /// Polls `descriptor` and never reads it, so a signal stays pending for `begin_commit` to see.
  void watch_signals(int descriptor) {
    for (pollfd request{descriptor, POLLIN, 0};;) {
      poll(&request, 1, -1);
      const std::lock_guard lock(mutex);
      if (is_committing) return;
      terminate_if_signal_is_pending();
    }
  }

  const sigset_t signals = find_terminating_signals();
  std::mutex mutex;
  std::vector<std::string> temporary_paths;
  bool is_committing = false;
};

SignalGuard::SignalGuard() : state_(*new State) {
  const int descriptor = signalfd(-1, &state_.signals, SFD_CLOEXEC);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), "cannot watch for signals");
  pthread_sigmask(SIG_BLOCK, &state_.signals, nullptr);
  std::thread(&State::watch_signals, &state_, descriptor).detach();
}

SignalGuard::~SignalGuard() {
  // This delivers a SIGPIPE, which is pending for the writing thread only and so not seen by the watcher.
  if (!state_.is_committing) pthread_sigmask(SIG_UNBLOCK, &state_.signals, nullptr);
}

void SignalGuard::register_temporary_file(const std::function<std::string()>& create_file) {
  const std::lock_guard lock(state_.mutex);
  state_.temporary_paths.push_back(create_file());
}

void SignalGuard::begin_commit() {
  const std::lock_guard lock(state_.mutex);
  state_.terminate_if_signal_is_pending();
  state_.is_committing = true;
}

}  // namespace fw::cli
