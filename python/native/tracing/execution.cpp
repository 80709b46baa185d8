// Runs a trace: finds its live values, finds or compiles its program, and gives the placeholders their
// memory.

#include <chrono>
#include <memory>
#include <unordered_map>

#include "python/native/caller.hpp"
#include "python/native/tracing/guard.hpp"
#include "python/native/tracing/trace.hpp"

namespace fw::python {
namespace {

constexpr std::size_t max_cached_programs = 1024;

struct CachedProgram {
  nb::object program;              ///< A `Program`. It retains the objects whose addresses are in the key.
  const Kernel* kernel = nullptr;  ///< Owned by `program`. Null if NumPy is to run the statements.
};

auto& get_program_cache() {
  // It is never destroyed, since it would outlive the interpreter.
  static auto& cache = *new std::unordered_map<CacheKey, CachedProgram, CacheKeyHash>;
  return cache;
}

}  // namespace

class TraceExecution {
 public:
  /// Takes the steps out of `trace`, since releasing them can run a finaliser that records others.
  /// With `has_extra_step`, the last step belongs to an operation that has not returned yet.
  TraceExecution(Trace& trace, const TraceSettings& settings, bool has_extra_step)
      : origin_(trace), settings_(settings), has_extra_step_(has_extra_step) {
    std::swap(trace_, trace);
  }
  TraceExecution(const TraceExecution&) = delete;
  TraceExecution& operator=(const TraceExecution&) = delete;

  /// Returns the steps to the trace if they have not run, as after a `KeyboardInterrupt` during compilation,
  /// and otherwise returns the emptied buffers.
  ~TraceExecution() {
    if (!has_finished_ && origin_.is_empty()) {
      if (has_extra_step_) remove_last_step();
      std::swap(trace_, origin_);
      return;
    }
    if (origin_.is_empty()) end_guard(origin_);
    trace_.slots_.clear();
    trace_.operands_.clear();
    if (!origin_.is_empty()) return;
    origin_.slots_.swap(trace_.slots_);
    origin_.operands_.swap(trace_.operands_);
  }

  /// Returns false if the kernel fails and `may_replay` is false. Nothing has changed in that case.
  bool run(PyObject* destination, bool may_replay) {
    find_outputs(destination);
    if (outputs_.empty()) return has_finished_ = true;
    const auto start_time = settings_.observer.is_valid() ? Clock::now() : Clock::time_point();
    const CachedProgram cached = find_program();
    nb::object failure = nb::none();
    if (cached.kernel == nullptr || !try_run_kernel(*cached.kernel, failure)) {
      if (!may_replay) return false;
      arrays_ = cached.program.attr("replay")(to_tuple(inputs_), arrays_);
    }
    for (std::size_t index = 0; index < outputs_.size(); ++index) {
      if (PyObject* placeholder = outputs_[index].placeholder)
        move_data(PyTuple_GET_ITEM(arrays_.ptr(), index), placeholder);
    }
    for (const Trace::Slot& slot : trace_.slots_) {
      if (slot.root != Trace::no_slot && !is_pending(trace_[slot.root].object.ptr()))
        relocate_view(slot.object, trace_[slot.root].object);
    }
    has_finished_ = !keeps_pending_;
    if (settings_.observer.is_valid()) notify_observer(cached.program, failure, start_time);
    return true;
  }

  bool run_last_step() {
    keeps_pending_ = true;
    return run(nullptr, false);
  }

  /// Keeps every value that the last step reads, and drops that step.
  void remove_last_step() {
    trace_.operands_.resize(trace_.slots_.back().first_operand);
    trace_.slots_.pop_back();
    --trace_.step_count_;
    has_extra_step_ = false;
    for (Trace::Slot& slot : trace_.slots_) slot.is_consumed = false;
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Output {
    int slot;
    PyObject* placeholder;  ///< Null for the destination.
  };

  void find_outputs(PyObject* destination) {
    outputs_.clear();
    inputs_.clear();
    const int count = static_cast<int>(trace_.slots_.size());
    SmallVector<Py_ssize_t> dead_view_counts(trace_.slots_.size());
    for (int index = 0; index < count; ++index) dead_view_counts.emplace_back(0);
    // A view comes after its root, and holds a reference to it.
    for (int index = count; index-- > (keeps_pending_ ? count - 1 : 0);) {
      const Trace::Slot& slot = trace_[index];
      PyObject* held = slot.mask != Trace::no_slot ? slot.selection.ptr() : slot.object.ptr();
      if (destination != nullptr && index == count - 1) {
        outputs_.push_back({index, nullptr});
      } else if (slot.text.is_valid() && held != nullptr) {
        const bool is_live =
            !slot.is_consumed && Py_REFCNT(held) > 1 + dead_view_counts[static_cast<std::size_t>(index)];
        if (slot.root == Trace::no_slot && is_live) outputs_.push_back({index, held});
        if (slot.root != Trace::no_slot && !is_live &&
            PyArray_BASE(as_ndarray(held)) == trace_[slot.root].object.ptr())
          ++dead_view_counts[static_cast<std::size_t>(slot.root)];
      }
    }
    if (outputs_.empty()) return;
    inputs_.reserve(trace_.slots_.size());
    for (const Trace::Slot& slot : trace_.slots_) {
      if (!slot.text.is_valid()) inputs_.push_back(slot.object.ptr());
    }
    allocate_outputs(destination);
  }

  /// The length of a selection is known only once the call is bound, so its array is `None` until then.
  void allocate_outputs(PyObject* destination) {
    arrays_ = steal_or_throw(PyTuple_New(static_cast<Py_ssize_t>(outputs_.size())));
    for (std::size_t index = 0; index < outputs_.size(); ++index) {
      const auto [slot, placeholder] = outputs_[index];
      nb::object array = placeholder == nullptr                ? nb::borrow(destination)
                         : trace_[slot].mask != Trace::no_slot ? nb::none()
                                                               : allocate_like(placeholder);
      PyTuple_SET_ITEM(arrays_.ptr(), index, array.release().ptr());
    }
  }

  /// Whether the trace is bound by memory, and is not one of many kernels in a loop.
  [[nodiscard]] bool is_light() const {
    constexpr int max_light_cost = 6;
    int cost = 0;
    for (const Trace::Slot& slot : trace_.slots_) cost += slot.cost;
    return cost <= max_light_cost && !trace_.is_loop_iteration;
  }

  CachedProgram find_program() {
    CacheKey key;
    key.reserve(2 + trace_.slots_.size() + trace_.operands_.size() + outputs_.size());
    key.push_back(to_word(settings_.compiler.ptr()));
    key.push_back(trace_.slots_.size() << 1 | (is_light() ? 1 : 0));
    for (const Trace::Slot& slot : trace_.slots_) {
      key.push_back(to_word(slot.text.ptr()));
      for (const int operand : get_operands(slot)) key.push_back(static_cast<std::uint64_t>(operand));
    }
    for (const Output& output : outputs_)
      key.push_back(static_cast<std::uint64_t>(trace_[output.slot].mask) << 32 |
                    static_cast<std::uint64_t>(output.slot));
    auto& cache = get_program_cache();
    if (const auto found = cache.find(key); found != cache.end()) return found->second;
    CachedProgram cached = compile_program();
    if (cache.size() >= max_cached_programs) std::exchange(cache, {}).clear();
    cache.emplace(std::move(key), cached);
    return cached;
  }

  [[nodiscard]] std::span<const int> get_operands(const Trace::Slot& slot) const {
    return std::span(trace_.operands_).subspan(slot.first_operand, slot.operand_count);
  }

  CachedProgram compile_program() {
    nb::list steps;
    for (const Trace::Slot& slot : trace_.slots_) {
      nb::list operands;
      for (const int operand : get_operands(slot)) operands.append(operand);
      steps.append(nb::make_tuple(slot.text.is_valid() ? slot.text : nb::none(), operands));
    }
    nb::list results;
    for (const Output& output : outputs_)
      results.append(nb::make_tuple(output.slot, trace_[output.slot].mask));
    nb::object program = settings_.compiler(steps, results, is_light());
    const nb::object compiled = program.attr("compiled");
    return {std::move(program), compiled.is_none() ? nullptr : nb::inst_ptr<Kernel>(compiled)};
  }

  /// A trace has no loops, so it runs to its end, and Python handles signals afterwards.
  bool try_run_kernel(const Kernel& kernel, nb::object& failure) {
    try {
      const Operands operands(kernel, inputs_, arrays_.ptr());
      const Call call = kernel.bind(operands.arguments(), operands.outputs());
      SmallVector<void*> addresses(outputs_.size());
      std::vector<std::pair<std::size_t, nb::object>> selections;
      for (std::size_t index = 0; index < outputs_.size(); ++index) {
        void* address = operands.outputs()[index].data;
        if (operands.outputs()[index].is_omitted())
          selections.emplace_back(index, make_result(call, index, inputs_, address));
        addresses.emplace_back(address);
      }
      const CollectorResumeScope collector;
      run_uncancelled(call, addresses.span());
      for (auto& [index, array] : selections)
        Py_SETREF(PySequence_Fast_ITEMS(arrays_.ptr())[index], array.release().ptr());
      return true;
    } catch (const Error& error) {
      failure = nb::bytes(error.what());
      return false;
    }
  }

  void notify_observer(const nb::object& program, const nb::object& failure, Clock::time_point start_time) {
    const double seconds = std::chrono::duration<double>(Clock::now() - start_time).count();
    nb::list outputs;
    for (std::size_t index = 0; index < outputs_.size(); ++index) {
      const auto [slot, placeholder] = outputs_[index];
      outputs.append(
          trace_[slot].mask != Trace::no_slot
              ? nb::none()
              : nb::borrow(placeholder != nullptr ? placeholder : PyTuple_GET_ITEM(arrays_.ptr(), index)));
    }
    settings_.observer.attr("add_program")(program, to_tuple(inputs_), outputs, failure, seconds,
                                           keeps_pending_);
  }

  Trace& origin_;
  const TraceSettings& settings_;
  bool has_extra_step_;
  bool has_finished_ = false;
  Trace trace_;
  bool keeps_pending_ = false;
  std::vector<PyObject*> inputs_;
  std::vector<Output> outputs_;
  nb::object arrays_;  ///< A tuple with the memory of each output.
};

void Trace::flush(const TraceSettings& settings) {
  if (!is_empty()) TraceExecution(*this, settings, false).run(nullptr, true);
}

bool Trace::try_evaluate_last_step(const TraceSettings& settings) {
  return TraceExecution(*this, settings, true).run_last_step();
}

bool Trace::try_flush_last_step(const TraceSettings& settings, PyObject* destination) {
  TraceExecution execution(*this, settings, true);
  if (execution.run(destination, false)) return true;
  execution.remove_last_step();
  execution.run(nullptr, true);
  return false;
}

}  // namespace fw::python
