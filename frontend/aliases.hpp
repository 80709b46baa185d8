#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "frontend/view_steps.hpp"

namespace fw::frontend {

/// Bounds the interpreter's steps that emit no operation: helpers that only call helpers, and merges of
/// variables in deeply nested branches.
inline constexpr std::size_t max_step_count = 3'000'000;

/// Whether NumPy represents `value` as an ndarray, which an update modifies.
bool is_mutable_array(const Emitter& emitter, const Value& value);

/// Models NumPy's memory, so that an update through one alias is seen through all the others.
///
/// A `Storage` identifies an array: a base, which has contents, or a view of another array. An update
/// replaces the contents of the base, and `read` derives a view again from them.
///
/// Where it depends on the data which array a value is, as after a branch, the value gets a new base that
/// lists the buffers that it may occupy. An update of one base invalidates the others that share a buffer
/// with it, and reading an invalid base is an alias conflict. An unknown value is never invalid: it gains the
/// dependencies of the update.
class AliasAnalysis {
 public:
  enum class ViewKind : std::uint8_t {
    writable,
    read_only,
    contiguous,  ///< NumPy copies unless the result is C-contiguous.
  };

  enum class TraceKind : std::uint8_t { index_loop, time_loop };

  /// A variable that a loop assigns, or a value that it returns.
  struct CarriedValue {
    Value initial;
    Value current;  ///< From `add_placeholder`, or without storage if the loop cannot read the value.
    Value next;
    Value result;
  };

  /// A base that existed before a traced loop, and that the loop reads.
  struct TracedArray {
    Value original;
    Value placeholder;
  };

  /// With `analyzes_dependencies`, all inputs are unknown.
  AliasAnalysis(Emitter& emitter, bool analyzes_dependencies)
      : emitter_(emitter), analyzes_dependencies_(analyzes_dependencies) {}

  /// Forgets all arrays.
  void clear();

  /// Gives an array without storage a new base. `is_c_contiguous` declares its layout in NumPy.
  void ensure_storage(Value& value, bool is_c_contiguous = false);
  /// Like `ensure_storage`, for an array whose strides in NumPy are not known.
  Value add_array_of_unknown_layout(const Value& value) {
    return is_mutable_array(emitter_, value) ? add_base(value, {}) : value;
  }
  /// Every array that is created from now on has this storage or a greater one.
  [[nodiscard]] Storage get_next_storage() const { return static_cast<Storage>(arrays_.size() + 1); }
  /// Whether `value` is a base that shares its memory only with its own views.
  bool owns_memory(const Value& value) {
    return value.storage != Storage::unshared && get_array(value.storage).buffers.size() == 1;
  }
  /// Like `ensure_storage`, for an input of the formula.
  void add_input(Value& input);
  /// Declares that the arrays computed from now on may have any order of axes in NumPy's memory.
  void allow_permuted_layouts() { has_permuted_layouts_ = true; }
  /// Returns `view` as a view of `source`. `derive` computes it from any array of the type of `source`. `key`
  /// is the subscript that does so, if any.
  Value add_view(const Value& source, Value view, const std::function<Value(const Value&)>& derive,
                 ViewKind kind, const Value* key = nullptr);
  /// Returns `value` with a new base that may share memory with any array in `sources`.
  Value add_possible_alias(Value value, std::span<const Value> sources);

  /// Returns `value`, or a tuple's items, with the effect of all updates so far.
  Value read(const Value& value);
  /// Replaces the elements of `target` by `contents`, which has its type, where the emitter's guard holds.
  void write(const Value& target, const Value& contents);
  /// Like `write`, where `guard` holds.
  void store_contents(const Value& target, const Value& contents, const Value& guard);
  /// Like `write`, for `+=`. Returns the new value of the variable.
  Value write_augmented(const Value& target, const Value& contents);
  [[nodiscard]] bool may_be_written(const Value& value) const;
  /// `value` has storage.
  const Value& get_base_contents(const Value& value) { return get_base(value.storage).contents; }
  bool may_share_memory(const Value& a, const Value& b);
  /// Whether an error was thrown because it is not known which arrays share memory.
  [[nodiscard]] bool has_conflict() const { return has_conflict_; }
  /// Returns the cost of the calls since the last time, in interpreter steps.
  std::size_t take_step_count() { return std::exchange(step_count_, 0); }

  /// From now on, the first read of an existing base replaces its contents by a placeholder.
  void begin_trace(TraceKind kind) { traces_.push_back({++clock_, kind}); }
  [[nodiscard]] bool is_in_index_trace() const {
    return std::ranges::contains(traces_, TraceKind::index_loop, &Trace::kind);
  }
  [[nodiscard]] std::size_t get_trace_count() const { return traces_.size(); }
  [[nodiscard]] std::vector<TracedArray> get_traced_arrays() const { return traces_.back().arrays; }
  /// Restores the contents that the innermost traces replaced, and abandons any open loop.
  void close_traces(std::size_t remaining_count);

  // Loops that are not unrolled, in loop_aliases.cpp.
  void enter_loop(bool is_untyped);
  /// Gives `current`, the value of a variable at the start of an iteration, a base of its own.
  Value add_placeholder(Value current, const Value& initial);
  /// Sets the storage of each result, and applies the loop's updates to the arrays outside it. `control` is
  /// the dependency of the trip count. Returns whether it is uncertain which arrays now share memory.
  bool leave_loop(std::span<CarriedValue> carried, bool runs_at_least_once, Dependency control);

 private:
  using Time = std::uint32_t;
  using Buffers = std::vector<Storage>;  // sorted; a buffer is named by the base that allocated it

  struct Array {
    Storage base = Storage::unshared;
    Storage source = Storage::unshared;  ///< With `step`, for a view.
    const ViewStep* step = nullptr;
    std::optional<Dims> strides;  ///< In NumPy, if they are known.
    bool is_read_only = false;
    Time created_at = 0;

    // Of a base.
    Value contents;
    Buffers buffers;
    Time modified_at = 0;
    ir::ValueId guard = ir::no_value;  ///< The array exists only where this holds.
    bool may_be_scalar = false;        ///< It is an array in some iterations of a loop, but not in all.

    // Of the buffer that a base allocated.
    Time read_at = 0;
    Time written_at = 0;
    Dependency written = Dependency::none;  ///< Of all the values that were written.
    Time loop_start = 0;                    ///< Identifies the loop for which `written` is a loop node.
  };

  struct OpenLoop {
    Time start = 0;
    Dependency control = Dependency::none;
  };

  struct Trace {
    Time start = 0;
    TraceKind kind = TraceKind::index_loop;
    std::set<Storage> bases;
    std::vector<TracedArray> arrays;
  };

  Array& get_array(Storage storage) { return arrays_[ir::to_index(storage) - 1]; }
  Array& get_base(Storage storage) { return get_array(get_array(storage).base); }
  Value add_base(Value value, Buffers buffers);
  /// Adds the buffers of `value`, or of a tuple's items, to `buffers`.
  void collect_buffers(const Value& value, Buffers& buffers);
  void unite_buffers(Buffers& buffers, const Buffers& others);
  Value read_base(Array& base);
  Value derive_array(const Array& array, const Value& base_contents);
  /// Returns the contents of the base of `target`, which are `original`, after a store to `target`.
  Value store_through_views(const Array& target, const Value& original, Value contents, const Value& guard);
  /// Returns whether `buffer` was allocated before an open loop. Its `written` then includes later writes in
  /// that loop, which the next iteration reads.
  bool prepare_loop_node(Array& buffer);
  void record_write(const Buffers& buffers, Dependency dependency);
  [[noreturn]] void throw_conflict();
  std::vector<Buffers> find_later_buffers(std::span<const CarriedValue> carried);
  bool is_shared_in_loop(std::span<const CarriedValue> carried, std::size_t index, const Buffers& buffers,
                         Time loop_start);

  Emitter& emitter_;
  bool analyzes_dependencies_;
  std::deque<Array> arrays_;
  std::deque<ViewStep> steps_;
  std::vector<OpenLoop> loops_;
  std::vector<Trace> traces_;
  Time clock_ = 0;
  bool has_permuted_layouts_ = false;
  bool has_conflict_ = false;
  std::size_t step_count_ = 0;
};

}  // namespace fw::frontend
