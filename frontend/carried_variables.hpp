#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "frontend/aliases.hpp"
#include "frontend/loop_outliner.hpp"

namespace fw::frontend {

/// The variables that the body of a time loop assigns, and the arrays that it updates.
///
/// The loop carries values, whereas a Python variable holds a reference. The two agree if no array that the
/// loop updates is reachable in two ways at the start of an iteration. Which array each variable holds after
/// the loop follows from the trip count, also if the variables exchange their arrays.
class CarriedVariables {
 public:
  enum class Verdict : std::uint8_t { accept, peel_iteration, reject };

  /// Arrays from `first_loop_storage` on were created by earlier, peeled iterations of the loop.
  CarriedVariables(Emitter& emitter, AliasAnalysis& aliases, bool has_updates, Storage first_loop_storage)
      : emitter_(emitter),
        aliases_(aliases),
        has_updates_(has_updates),
        first_loop_storage_(first_loop_storage),
        first_traced_storage_(aliases.get_next_storage()) {}

  /// Returns the value that a variable has at the start of any iteration. `initial` is that of the first.
  Value make_placeholder(const Value& initial);
  /// `next` is the value at the end of an iteration. `is_live` tells whether it may be read after the loop.
  void add_variable(const Value& initial, const Value& placeholder, const Value& next, bool is_live);
  /// Checks the variables, and the arrays that the trace has read, which must still be open.
  Verdict check_iteration(ir::ValueId iteration);
  void declare_values(LoopOutliner& outliner);
  /// Applies the loop's updates, after the trace is closed. `results` are those of the `LoopOutliner`.
  void apply_results(const ir::Values& results, std::int64_t trip_count);
  /// Returns the value of each variable after the loop, in the order of `add_variable`.
  Value take_result(const Value& next);

 private:
  /// A variable or an array, or one item of a variable that is a tuple.
  struct Entry {
    Value initial;
    Value placeholder;
    Value next;
    bool is_live = true;
    bool is_used = false;     ///< An iteration may read the value that the previous one has left.
    bool is_mutable = false;  ///< This iteration or a later one updates the array of the placeholder.
    std::optional<std::size_t> result_index;
    Value result;

    [[nodiscard]] bool is_written() const { return next.id != placeholder.id; }
  };

  /// The array that `entry` has `age` iterations before the last, or before the loop if there is no `age`.
  struct Origin {
    const Entry* entry = nullptr;
    std::optional<std::int64_t> age;
  };

  void mark_used_entries(ir::ValueId iteration);
  void mark_mutable_entries();
  [[nodiscard]] bool overlaps_written_array(const Value& value, const Entry* own = nullptr) const;
  Verdict check_aliases(const Entry& entry);
  /// The entry whose array `entry` receives in each iteration, if any.
  [[nodiscard]] const Entry* find_source(const Entry& entry) const;
  [[nodiscard]] Origin find_origin(const Entry& entry, std::int64_t trip_count) const;
  /// Gives the result of `entry` its storage, unless it is uncertain which arrays it shares memory with.
  bool resolve_storage(Entry& entry, const Origin& origin);
  [[nodiscard]] std::vector<Value> list_possible_aliases(const Value& next) const;

  Emitter& emitter_;
  AliasAnalysis& aliases_;
  bool has_updates_;
  Storage first_loop_storage_;
  Storage first_traced_storage_;
  Verdict verdict_ = Verdict::accept;
  std::vector<Entry> entries_;
  std::vector<Entry> arrays_;
  std::map<std::pair<Storage, std::int64_t>, Value> new_arrays_;  // by their storage in the trace, and age
  std::size_t taken_count_ = 0;
};

}  // namespace fw::frontend
