#include "python/native/tracing/signals.hpp"

#include <pthread.h>

#include <array>
#include <atomic>
#include <csignal>

#include "python/native/tracing/objects.hpp"

namespace fw::python {
namespace {

struct ReplacedHandler {
  int signal_number;
  struct sigaction action;
};

struct SignalDeferral {
  pthread_t main_thread{};
  PyObject* signal_module = nullptr;
  PyCFunction get_handler =
      nullptr;  ///< `_signal.getsignal`, which is called directly since each trace needs it.
  PyObject* default_interrupt_handler = nullptr;
  std::array<PyObject*, NSIG> signal_numbers{};
  std::array<ReplacedHandler, NSIG> replaced_handlers{};
  std::size_t replaced_count = 0;
  std::atomic<bool> is_active = false;
  std::array<std::atomic<bool>, NSIG> is_recorded{};
} signal_deferral;

void raise_if_recorded(int signal_number) {
  if (signal_deferral.is_recorded[static_cast<std::size_t>(signal_number)].exchange(false))
    raise(signal_number);
}

/// It may run on another thread while the main thread restores the handlers.
void record_signal(int signal_number) {
  signal_deferral.is_recorded[static_cast<std::size_t>(signal_number)] = true;
  if (!signal_deferral.is_active) raise_if_recorded(signal_number);
}

bool is_main_thread() { return pthread_equal(pthread_self(), signal_deferral.main_thread) != 0; }

bool has_python_handler(PyObject* signal_number) {
  const nb::object handler =
      steal_or_throw(signal_deferral.get_handler(signal_deferral.signal_module, signal_number));
  return Py_TYPE(handler.ptr())->tp_call != nullptr &&
         handler.ptr() != signal_deferral.default_interrupt_handler;
}

}  // namespace

void initialize_signal_deferral() {
  nb::module_ module = nb::module_::import_("_signal");
  const nb::object get_handler = module.attr("getsignal");
  if (PyCFunction_GetFlags(get_handler.ptr()) != METH_O)
    throw Error(Error::Kind::internal, "_signal.getsignal does not have the calling convention METH_O");
  signal_deferral.get_handler = PyCFunction_GetFunction(get_handler.ptr());
  signal_deferral.default_interrupt_handler = nb::object(module.attr("default_int_handler")).release().ptr();
  signal_deferral.signal_module = module.release().ptr();
  for (std::size_t number = 1; number < NSIG; ++number)
    signal_deferral.signal_numbers[number] = nb::int_(number).release().ptr();
  signal_deferral.main_thread =
      nb::cast<pthread_t>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
}

void defer_signals() {
  if (!is_main_thread()) return;
  for (int number = 1; number < NSIG; ++number) {
    if (!has_python_handler(signal_deferral.signal_numbers[static_cast<std::size_t>(number)])) continue;
    struct sigaction action{};
    action.sa_handler = record_signal;
    action.sa_flags = SA_ONSTACK;
    signal_deferral.is_active = true;
    ReplacedHandler& replaced = signal_deferral.replaced_handlers[signal_deferral.replaced_count];
    replaced.signal_number = number;
    if (sigaction(number, &action, &replaced.action) == 0) ++signal_deferral.replaced_count;
  }
}

void deliver_signals() {
  if (signal_deferral.replaced_count == 0 || !is_main_thread()) return;
  const auto handlers =
      std::span(signal_deferral.replaced_handlers).first(std::exchange(signal_deferral.replaced_count, 0));
  for (const ReplacedHandler& handler : handlers) sigaction(handler.signal_number, &handler.action, nullptr);
  signal_deferral.is_active = false;
  for (const ReplacedHandler& handler : handlers) raise_if_recorded(handler.signal_number);
}

void reset_signal_deferral() {
  signal_deferral.main_thread = pthread_self();
  for (std::atomic<bool>& is_recorded : signal_deferral.is_recorded) is_recorded = false;
  deliver_signals();
}

}  // namespace fw::python
