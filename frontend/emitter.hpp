#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <unordered_map>
#include <vector>

#include "frontend/prober.hpp"
#include "frontend/scalar_recorder.hpp"
#include "frontend/term.hpp"
#include "frontend/tree.hpp"
#include "ir/builder.hpp"

namespace fw::frontend {

/// An inclusive range of integers.
struct Interval {
  Integer low = 0;
  Integer high = 0;

  [[nodiscard]] bool contains(const Interval& other) const { return low <= other.low && other.high <= high; }
  [[nodiscard]] bool fits(DType dtype) const {
    return low >= get_min_value(dtype) && high <= get_max_value(dtype);
  }
  [[nodiscard]] Interval unite(const Interval& other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
};

/// Wraps `ir::Builder` with what type inference needs: errors at the current source location, conversions of
/// weak numbers, and predication of operations that can fail.
class Emitter {
 public:
  Emitter(const Tree& tree, DependencyGraph& dependencies) : tree_(tree), dependencies_(dependencies) {}

  ir::Builder& get_builder() { return builder_; }
  Prober& get_prober() { return prober_; }
  /// Returns the value of the 0-d `term` in this call as a host value. See `Prober`.
  Value probe_value(Term term) { return prober_.probe_values({term.id}).front(); }
  ScalarRecorder& get_scalar_recorder() { return scalars_; }
  DependencyGraph& get_dependencies() { return dependencies_; }

  /// Sets the source location of the operations that follow, and the `is_predicated` flag of their results.
  void begin_operation(ir::SourceOffset source_offset, bool is_predicated = false);
  [[noreturn]] void throw_error(Error::Kind kind, Message message) const;

  Value make_array_value(ir::ValueId id);
  Value pack_items(std::vector<Value> items, Value::Kind kind = Value::Kind::tuple);
  /// Returns an unknown value that depends on `a` and `b`, at least one of which is unknown.
  Value merge_unknown(const Value& a, const Value& b);

  [[nodiscard]] const ir::Shape& get_shape(const Value& value) const;
  [[nodiscard]] std::size_t get_rank(const Value& value) const { return get_shape(value).size(); }
  /// Whether the values have the same dtype, weakness, shape and labels. Tuples compare by length only.
  [[nodiscard]] bool have_same_type(const Value& a, const Value& b) const;
  [[nodiscard]] ir::Shape broadcast_shapes(const ir::Shape& a, const ir::Shape& b) const;
  /// Returns the number of a literal or of an IR constant.
  [[nodiscard]] std::optional<Number> get_constant_number(const Value& value) const;

  /// Casts `value` to `dtype`. A weak integer that is out of range for `dtype` is an error.
  Term convert_value(const Value& value, DType dtype);
  Term to_term(const Value& value) { return convert_value(value, value.dtype); }
  /// Calls `convert_value`, and widens a float16 result to float32.
  Term convert_operand(const Value& value, DType dtype) {
    return convert_value(value, dtype).widen_float16();
  }
  Term constant(DType dtype, Integer value);
  /// A constant that is a frame parameter, for a value that depends on a shape or on a pinned argument.
  Term runtime_constant(DType dtype, const Number& number);
  Term runtime_constant(std::int64_t value) {
    return runtime_constant(DType::int64, Number::from_integer(value));
  }
  Term cast(ir::ValueId id, DType dtype);
  /// Declares that an integer is within `range`, so that it needs no checks for overflow or narrowing.
  void set_range(ir::ValueId id, const Interval& range) { ranges_[id] = range; }
  /// Returns the range of an integer or bool `value`.
  [[nodiscard]] Interval get_range(const Value& value) const;
  [[nodiscard]] bool is_provably_in_range(const Value& weak_integer, DType dtype) const {
    return get_range(weak_integer).fits(dtype);
  }
  /// Whether `convert_value` may emit a range check, predicated on `guard`.
  [[nodiscard]] bool needs_range_check(const Value& value, DType dtype) const;

  /// Emits an elementwise operation. Throws a user error if `operands` do not broadcast.
  Term apply(ir::Opcode code, ir::Values operands);
  Term broadcast(Term term, const ir::Shape& shape);
  Term view(Term term, const ir::ViewMap& map);
  /// Adds or removes axes of extent 1.
  Term reshape(Term term, const ir::Shape& shape);
  /// Throws if `value` is defined only for some elements. Reductions, views and stacks need all of them.
  void require_unpredicated(const Value& value) const;

  /// Emits an operation that can fail at run time. It runs only for the elements for which `guard` is true.
  Term emit_guarded(ir::Opcode code, const ir::Values& operands, DType result,
                    const ir::Attributes& attributes = {});
  /// Returns the int64 `index` in [0, `length`), or 0 where `guard` is false. It fails as a subscript of
  /// `axis`.
  Term wrap_index(Term index, std::int64_t length, std::int64_t axis) {
    return emit_guarded(ir::Opcode::wrap_index, {index.id}, DType::int64, {length, axis});
  }
  /// Returns `value`, and fails at run time for the elements for which `guard` and `has_failed` are true.
  Term check(Term value, Term has_failed, ir::CheckReason reason);
  /// Whether the operations emitted now run for only some of the elements.
  [[nodiscard]] bool is_predicated() const { return loop_depth > 0 || get_rank(guard) > 0; }

  /// Whether the operations emitted now may run for no element.
  [[nodiscard]] bool may_be_unreached() const { return loop_depth > 0 || !guard.is_true(); }

  /// The mask of the elements that reach this point, relative to the start of the innermost loop's iteration.
  Value guard = Value::from_bool(true);
  int loop_depth = 0;
  /// Within a `MaskScope`, a further guard for the operations on arrays.
  ir::ValueId element_mask = ir::no_value;

 private:
  /// Returns the elements for which an operation on `operands` may fail, or `nullopt` for all.
  std::optional<Term> emit_guard_condition(const ir::Values& operands);
  Term convert_literal(const Number& number, DType dtype);
  /// Whether `id` is a tree of `where` operations whose leaves are constants in range for `dtype`.
  [[nodiscard]] bool is_selection_of_constants(ir::ValueId id, DType dtype, int& remaining_nodes) const;
  Term convert_selection(ir::ValueId id, DType dtype);
  [[noreturn]] void reject_predicated_value() const;

  const Tree& tree_;
  DependencyGraph& dependencies_;
  ir::Builder builder_;
  ScalarRecorder scalars_{*this};
  Prober prober_{*this};
  ir::SourceOffset source_offset_ = ir::no_source_offset;
  bool results_are_predicated_ = false;  // of the values that the current operation makes
  const ir::Shape scalar_shape_{};
  std::deque<std::vector<Value>> tuples_;
  std::unordered_map<ir::ValueId, Interval> ranges_;
};

}  // namespace fw::frontend
