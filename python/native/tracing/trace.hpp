#pragma once

#include <unordered_set>
#include <vector>

#include "python/native/tracing/placeholders.hpp"

namespace fw::python {

/// What a call of a `jit` function has chosen.
struct TraceSettings {
  nb::object compiler;  ///< A `ProgramCompiler`. If it is null, nothing is recorded.
  nb::object observer;  ///< An `Observer`, or null.
  /// The minimum element count of a deferred elementwise operation on contiguous arrays of one shape.
  npy_intp min_flat_size = 0;
  /// The same for other operations, which need a plan for each shape.
  npy_intp min_shaped_size = 0;
  /// The distinct element counts of those operations so far.
  std::vector<npy_intp> shaped_sizes{};
  /// An entry for each run of a callee that deferred nothing: its code's address, plus 1 if it had a large
  /// array.
  std::vector<std::uint64_t> idle_functions{};
  /// A hash for each plan that an outlined loop has needed.
  std::unordered_set<std::uint64_t> loop_plans{};
};

/// The array operations that have been deferred. Each is a line of a formula, and its values are slots.
class Trace {
 public:
  static constexpr int no_slot = -1;

  struct Slot {
    /// An input, or a placeholder. It is null once an update has moved the placeholder to a later slot.
    nb::object object;
    /// The text of the statement that defines it, with `{0}`, `{1}` for operands. Null for an input.
    nb::object text;
    std::size_t first_operand = 0;  ///< An index into `operands_`.
    std::size_t operand_count = 0;
    int root = no_slot;  ///< For a view, the slot that owns the memory.
    /// If set, the slot is computed for all elements, and the program holds `selection`, which is the
    /// placeholder of `object[mask]`. The length of that placeholder is unknown.
    int mask = no_slot;
    nb::object selection;
    int cost = 0;
    bool is_zero = false;  ///< It is the result of `zeros` or `empty`, or of their `_like` forms.
    bool is_store = false;
    bool has_views = false;
    bool has_reshaped_views = false;
    bool is_consumed = false;  ///< Its only reference is an operand of the operation that flushes.
  };

  [[nodiscard]] bool is_empty() const { return slots_.empty(); }
  [[nodiscard]] std::size_t get_step_count() const { return step_count_; }
  [[nodiscard]] std::size_t get_array_input_count() const { return array_input_count_; }
  Slot& operator[](int slot) { return slots_[static_cast<std::size_t>(slot)]; }

  /// Returns the slot of an array, or `no_slot`.
  [[nodiscard]] int find_slot(PyObject* array) const;
  /// Returns the slot of an array or a number, and makes it an input if it has none.
  int find_or_add_slot(PyObject* operand);
  /// Appends a statement. `result` is null for a store.
  int append_step(nb::handle text, Objects operands, nb::object result);
  /// Drops the statement of a slot whose placeholder has been given its elements.
  void convert_to_input(int slot);
  /// Whether `array` is the `selection` of some slot.
  [[nodiscard]] bool is_selection(PyObject* array) const;
  /// Whether two slots surely hold the same elements.
  [[nodiscard]] bool are_equivalent(int first, int second) const;
  /// Whether a write to `array`, which is not pending, could change an input.
  [[nodiscard]] bool may_overlap_inputs(PyObject* array) const;

  /// Computes the placeholders that are still referenced, and empties the trace.
  void flush(const TraceSettings& settings);
  /// Flushes with a last step that has an effect or can fail, and writes it to `destination` if that is not
  /// null. On failure, it flushes only the earlier steps and returns false, so that NumPy can raise the
  /// error.
  bool try_flush_last_step(const TraceSettings& settings, PyObject* destination);

  /// Whether computing the last step alone, and its operands again later, beats storing all live values now.
  [[nodiscard]] bool should_stay_pending() const;
  /// Computes only the last step, and removes it. Returns false if that fails.
  bool try_evaluate_last_step(const TraceSettings& settings);

  bool is_loop_iteration = false;  ///< The trace will be flushed at the end of an iteration anyway.
  bool has_selections = false;
  bool has_stores = false;
  std::size_t shaped_step_count = 0;  ///< The steps that are not elementwise.

 private:
  friend class TraceExecution;

  std::vector<Slot> slots_;
  std::vector<int> operands_;
  std::size_t step_count_ = 0;
  std::size_t array_input_count_ = 0;
};

}  // namespace fw::python
