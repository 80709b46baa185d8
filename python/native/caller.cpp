#include "python/native/caller.hpp"

#include <structmember.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <string>

#include "python/native/arrays.hpp"
#include "python/native/errors.hpp"

namespace fw::python {
namespace {

struct Caller {
  PyObject head;
  vectorcallfunc vectorcall;
  const Kernel* kernel;  ///< Owned by `compiled`.
  PyObject* compiled;
  PyObject* names;  ///< A tuple, interned so that keywords match by address.
};

Caller& as_caller(PyObject* object) { return *reinterpret_cast<Caller*>(object); }

/// Calls `body` with the C API's convention: returns a new reference, or null with an error set. There is no
/// `catch (...)`, because Python ends a daemon thread by unwinding it.
template <class Body>
PyObject* translate_exceptions(Body body) {
  try {
    return body().release().ptr();
  } catch (const std::exception&) {
    set_python_error(std::current_exception());
    return nullptr;
  }
}

/// A call's inputs in the kernel's order, whether they were passed by position or by keyword.
class BoundArguments {
 public:
  BoundArguments(const Caller& caller, PyObject* const* arguments, std::size_t positional_count,
                 PyObject* keywords)
      : caller_(caller),
        input_count_(PyTuple_GET_SIZE(caller.names)),
        inputs_(arguments, positional_count),
        slots_(input_count_) {
    if (keywords != nullptr || positional_count != input_count_) bind_inputs(keywords);
  }

  [[nodiscard]] Objects inputs() const { return inputs_; }
  /// Null if none was given.
  [[nodiscard]] PyObject* out() const { return out_; }

  /// Returns the Python tuple `(inputs, out)`.
  [[nodiscard]] nb::tuple to_tuple() const {
    nb::list inputs;
    for (PyObject* input : inputs_) inputs.append(nb::handle(input));
    return nb::make_tuple(inputs, nb::handle(out_ != nullptr ? out_ : Py_None));
  }

 private:
  void bind_inputs(PyObject* keywords) {
    const std::size_t positional_count = inputs_.size();
    if (positional_count > input_count_)
      throw_signature_error(std::to_string(positional_count) + " arguments are too many");
    for (std::size_t slot = 0; slot < input_count_; ++slot)
      slots_.emplace_back(slot < positional_count ? inputs_[slot] : nullptr);
    for (Py_ssize_t index = 0; keywords != nullptr && index < PyTuple_GET_SIZE(keywords); ++index) {
      bind_keyword(PyTuple_GET_ITEM(keywords, index), inputs_.data()[positional_count + index]);
    }
    for (std::size_t slot = 0; slot < input_count_; ++slot) {
      if (slots_[slot] == nullptr)
        throw_signature_error("the input '" + caller_.kernel->input_names()[slot] + "' is missing");
    }
    inputs_ = slots_.span();
  }

  /// An input may itself be called `out`; the keyword then means that input, unless it was passed by
  /// position.
  void bind_keyword(PyObject* keyword, PyObject* value) {
    const std::size_t slot = find_slot(keyword);
    if (slot < input_count_ && slots_[slot] == nullptr) {
      slots_[slot] = value;
    } else if (PyUnicode_CompareWithASCIIString(keyword, "out") == 0) {
      out_ = value != Py_None ? value : nullptr;
    } else {
      throw_signature_error(nb::repr(keyword).c_str() +
                            std::string(slot < input_count_ ? " is given twice" : " is not an input"));
    }
  }

  std::size_t find_slot(PyObject* keyword) const {
    for (std::size_t slot = 0; slot < input_count_; ++slot) {
      if (PyTuple_GET_ITEM(caller_.names, slot) == keyword) return slot;
    }
    // A keyword from `**mapping` need not be interned.
    for (std::size_t slot = 0; slot < input_count_; ++slot) {
      if (PyUnicode_Compare(PyTuple_GET_ITEM(caller_.names, slot), keyword) == 0) return slot;
    }
    if (PyUnicode_IS_ASCII(keyword)) return input_count_;
    const nb::object text = nb::handle(keyword).attr("encode")("utf-8", "replace");
    return caller_.kernel->find_input(nb::borrow<nb::bytes>(text).c_str()).value_or(input_count_);
  }

  [[noreturn]] void throw_signature_error(const std::string& cause) const {
    std::string names;
    for (const std::string& name : caller_.kernel->input_names()) names += (names.empty() ? "" : ", ") + name;
    throw Error(Error::Kind::type, cause + ": the formula takes (" + names + ")");
  }

  const Caller& caller_;
  std::size_t input_count_;
  Objects inputs_;
  PyObject* out_ = nullptr;
  SmallVector<PyObject*> slots_;
};

/// At exit, Python ends a daemon thread that requests the GIL by unwinding it, which would release objects
/// without the GIL. Such a thread waits here for the end of the process instead.
void acquire_gil(PyThreadState* thread) {
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    while (true) pause();
  }
}

/// Runs Python's signal handlers during a long call, so that Ctrl-C stops it. The first poll releases the
/// GIL.
class SignalPoller {
 public:
  void release_gil() {
    if (thread_ == nullptr) thread_ = PyEval_SaveThread();
  }

  /// Returns `action(cancel)`. Unless that throws, `finish_polling` must follow.
  template <class Action>
  auto run_action(Action action) {
    try {
      return action(
          Cancel{[](void* context) { return static_cast<SignalPoller*>(context)->poll_signals(); }, this});
    } catch (const std::exception&) {
      finish_polling();
      throw;
    }
  }

  /// Acquires the GIL, and raises the exception of a signal handler.
  void finish_polling() {
    if (thread_ == nullptr) return;
    acquire_gil(thread_);
    if (has_raised_) nb::raise_python_error();
  }

 private:
  using Clock = std::chrono::steady_clock;
  /// Acquiring the GIL can block on another thread, so it is done at most once in this interval.
  static constexpr std::chrono::milliseconds poll_interval{50};

  bool poll_signals() {
    release_gil();
    const Clock::time_point now = Clock::now();
    if (has_raised_ || now < next_poll_time_) return has_raised_;
    const bool is_first_poll = next_poll_time_ == Clock::time_point();
    next_poll_time_ = now + poll_interval;
    // Only the main thread handles signals.
    if (is_first_poll || gettid() != getpid()) return false;
    acquire_gil(thread_);
    has_raised_ = PyErr_CheckSignals() < 0;
    PyEval_SaveThread();
    return has_raised_;
  }

  PyThreadState* thread_ = nullptr;
  Clock::time_point next_poll_time_;
  bool has_raised_ = false;
};

inline Call bind_interruptibly(const Kernel& kernel, const Operands& operands) {
  SignalPoller poller;
  Call call = poller.run_action(
      [&](Cancel cancel) { return kernel.bind(operands.arguments(), operands.outputs(), cancel); });
  poller.finish_polling();
  return call;
}

inline void run_call(const Call& call, std::span<void* const> addresses) {
  if (call.brief()) {
    call.run(addresses);
  } else {
    run_interruptibly([&](Cancel cancel) { call.run(addresses, cancel); });
  }
}

nb::object run_with_outputs(const Call& call, std::span<const View> outputs, PyObject* out) {
  SmallVector<void*> addresses(outputs.size());
  for (const View& output : outputs) addresses.emplace_back(output.data);
  run_call(call, addresses.span());
  return nb::borrow(PyTuple_Check(out) && outputs.size() == 1 ? PyTuple_GET_ITEM(out, 0) : out);
}

nb::object run_single_result(const Call& call, Objects inputs) {
  void* address = nullptr;
  nb::object array = make_result(call, 0, inputs, address);
  run_call(call, {&address, 1});
  return convert_0d_to_scalar(std::move(array));
}

nb::object run_multiple_results(const Call& call, std::size_t count, Objects inputs, Objects outputs = {}) {
  const auto is_given = [&](std::size_t index) { return !outputs.empty() && outputs[index] != Py_None; };
  nb::object results = nb::steal(PyTuple_New(static_cast<Py_ssize_t>(count)));
  if (!results.is_valid()) nb::raise_python_error();
  const std::span<PyObject*> items(PySequence_Fast_ITEMS(results.ptr()), count);
  SmallVector<void*> addresses(count);
  for (std::size_t index = 0; index < count; ++index) {
    void* address = is_given(index) ? call.result(index).data : nullptr;
    items[index] = is_given(index) ? Py_NewRef(outputs[index])
                                   : make_result(call, index, inputs, address).release().ptr();
    addresses.emplace_back(address);
  }
  run_call(call, addresses.span());
  for (std::size_t index = 0; index < count; ++index) {
    if (!is_given(index))
      items[index] = convert_0d_to_scalar(nb::steal(std::exchange(items[index], nullptr))).release().ptr();
  }
  return results;
}

PyObject* vectorcall(PyObject* self, PyObject* const* arguments, std::size_t flags, PyObject* keywords) {
  return translate_exceptions([&]() -> nb::object {
    const Caller& caller = as_caller(self);
    const BoundArguments bound(caller, arguments, PyVectorcall_NARGS(flags), keywords);
    const Operands operands(*caller.kernel, bound.inputs(), bound.out());
    if (!operands.is_supported()) return nb::handle(self).attr("_call_foreign")(*bound.to_tuple());
    const Call call = bind_interruptibly(*caller.kernel, operands);
    if (bound.out() != nullptr && std::ranges::none_of(operands.outputs(), &View::is_omitted))
      return run_with_outputs(call, operands.outputs(), bound.out());
    const std::size_t count = call.result_count();
    if (bound.out() != nullptr && count > 1)
      return run_multiple_results(call, count, bound.inputs(), {PySequence_Fast_ITEMS(bound.out()), count});
    return count == 1 ? run_single_result(call, bound.inputs())
                      : run_multiple_results(call, count, bound.inputs());
  });
}

PyObject* bind_arguments(PyObject* self, PyObject* const* arguments, Py_ssize_t positional_count,
                         PyObject* keywords) {
  return translate_exceptions(
      [&] { return BoundArguments(as_caller(self), arguments, positional_count, keywords).to_tuple(); });
}

nb::tuple intern_input_names(const Kernel& kernel) {
  nb::list names;
  for (const std::string& name : kernel.input_names()) {
    names.append(nb::module_::import_("sys").attr("intern")(name.c_str()));
  }
  return nb::tuple(names);
}

PyObject* create_caller(PyTypeObject* type, PyObject* arguments, PyObject* /*keywords*/) {
  return translate_exceptions([&] {
    PyObject* compiled = PyTuple_GET_SIZE(arguments) == 1 ? PyTuple_GET_ITEM(arguments, 0) : Py_None;
    if (!nb::isinstance<Kernel>(compiled))
      throw Error(Error::Kind::type, "a kernel is made by fusewise.compile");
    const Kernel* kernel = nb::inst_ptr<Kernel>(compiled);
    nb::tuple names = intern_input_names(*kernel);
    nb::object self = nb::steal(type->tp_alloc(type, 0));
    if (!self.is_valid()) nb::raise_python_error();
    Caller& caller = as_caller(self.ptr());
    caller.vectorcall = vectorcall;
    caller.kernel = kernel;
    caller.compiled = Py_NewRef(compiled);
    caller.names = names.release().ptr();
    return self;
  });
}

void destroy_caller(PyObject* self) {
  Py_DECREF(as_caller(self).compiled);
  Py_DECREF(as_caller(self).names);
  PyTypeObject* type = Py_TYPE(self);
  type->tp_free(self);
  Py_DECREF(type);
}

}  // namespace

PyObject* inherit_vectorcall(PyObject* subclass, PyObject* /*unused*/) {
  auto* type = reinterpret_cast<PyTypeObject*>(subclass);
  if (type->tp_call == PyVectorcall_Call) type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
  Py_RETURN_NONE;
}

void run_interruptibly(const std::function<void(Cancel)>& action) {
  SignalPoller poller;
  poller.release_gil();
  poller.run_action(std::cref(action));
  poller.finish_polling();
}

void run_uncancelled(const Call& call, std::span<void* const> addresses) {
  if (call.brief()) return call.run(addresses);
  PyThreadState* thread = PyEval_SaveThread();
  try {
    call.run(addresses);
  } catch (const std::exception&) {
    acquire_gil(thread);
    throw;
  }
  acquire_gil(thread);
}

nb::object make_caller_type() {
  // The type keeps pointers to these arrays.
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Caller, vectorcall), READONLY},
      {"_compiled", T_OBJECT_EX, offsetof(Caller, compiled), READONLY},
      {"input_names", T_OBJECT_EX, offsetof(Caller, names), READONLY,
       "The inputs, in the order of the arguments."},
      {}};
  static PyMethodDef methods[] = {{"_bind_arguments", _PyCFunction_CAST(bind_arguments),
                                   METH_FASTCALL | METH_KEYWORDS},  // NOLINT(bugprone-casting-through-void)
                                  {"__init_subclass__", inherit_vectorcall, METH_NOARGS | METH_CLASS},
                                  {}};
  PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(create_caller)},
                         {Py_tp_dealloc, reinterpret_cast<void*>(destroy_caller)},
                         {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                         {Py_tp_members, members},
                         {Py_tp_methods, methods},
                         {}};
  PyType_Spec spec{
      "fusewise._native.Caller", sizeof(Caller), 0,
      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_HAVE_VECTORCALL,
      slots};
  nb::object type = nb::steal(PyType_FromSpec(&spec));
  if (!type.is_valid()) nb::raise_python_error();
  return type;
}

}  // namespace fw::python
