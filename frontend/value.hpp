#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "frontend/number.hpp"
#include "fusewise/labels.hpp"
#include "ir/function.hpp"

namespace fw::frontend {

/// A node of a `DependencyGraph`.
enum class Dependency : std::uint32_t { none };

/// An array of `AliasAnalysis`.
enum class Storage : std::uint32_t { unshared };

/// The abstract value of an expression during type inference.
struct Value {
  enum class Kind : std::uint8_t {
    unbound,   ///< A variable that some element has not assigned.
    mismatch,  ///< A variable that is a number for some elements and, say, a tuple for others.
    unknown,   ///< Computed from an input that has no type.
    none,      ///< `None`, or an omitted argument.
    ellipsis,
    dtype,
    limits,  ///< The result of `finfo` or `iinfo`.
    literal,
    array,  ///< A value of the IR, of any rank.
    string,
    masked,  ///< NumPy's `id[mask]`, which is not compacted yet.
    tuple,
    slice,
    sequence,  ///< A list whose items are the rows of an array of the IR, from `tolist`.
    nullable,  ///< A column with nulls, whose items are its values and its null mask. See nullable.hpp.
  };

  Number number;                 ///< Of a literal.
  std::span<const Value> items;  ///< Of a tuple, a slice or a nullable value.
  std::string_view text;         ///< Of a string.
  ir::ValueId id = ir::no_value;
  ir::ValueId mask = ir::no_value;  ///< Of a masked value.
  /// Set for an unknown value, and for a tuple that holds one.
  Dependency dependency = Dependency::none;
  /// The array that the value is in NumPy, if the formula has updates.
  Storage storage = Storage::unshared;
  /// Set for a value that is a Series or a DataArray in Python.
  const Labels* labels = nullptr;
  /// The number of items in a tuple, including those of nested tuples.
  std::uint16_t nested_item_count = 0;
  std::uint8_t depth = 0;          ///< The nesting depth of a tuple.
  std::uint8_t trailing_rank = 0;  ///< Of a masked value: the number of axes after those of its mask.
  Kind kind = Kind::unbound;
  DType dtype = DType::boolean;
  bool weak = false;
  /// The value is defined only for the elements that execute some branch arm or loop.
  bool is_predicated = false;
  /// NumPy represents the value as an ndarray even at rank 0, so `+=` updates it in place.
  bool is_ndarray = false;
  bool is_list = false;  ///< The tuple was written with square brackets.

  static Value from_kind(Kind kind, DType dtype = DType::boolean) { return {.kind = kind, .dtype = dtype}; }
  static Value from_number(const Number& number) {
    return {.number = number, .kind = Kind::literal, .dtype = number.get_dtype(), .weak = true};
  }
  static Value from_bool(bool value) { return from_number(Number::from_bool(value)); }
  static Value from_integer(Integer value) { return from_number(Number::from_integer(value)); }
  static Value from_real(double value) { return from_number(Number::from_real(value)); }
  static Value make_unknown(Dependency dependency) {
    return {.dependency = dependency, .kind = Kind::unknown};
  }

  [[nodiscard]] bool is(Kind expected_kind) const { return kind == expected_kind; }
  [[nodiscard]] bool is_given() const { return kind != Kind::none; }
  [[nodiscard]] bool is_literal() const { return kind == Kind::literal; }
  [[nodiscard]] bool is_numeric() const { return kind == Kind::literal || kind == Kind::array; }
  [[nodiscard]] bool is_known() const { return dependency == Dependency::none; }
  [[nodiscard]] bool is_weak_integer() const { return weak && is_integer(dtype); }
  [[nodiscard]] bool is_true() const { return is_literal() && number.is_nonzero(); }
  [[nodiscard]] bool is_false() const { return is_literal() && !number.is_nonzero(); }

  [[nodiscard]] Value with_labels(const Labels* new_labels) const {
    Value value = *this;
    value.labels = new_labels;
    return value;
  }

  [[nodiscard]] Value as_list(bool makes_list) const {
    Value value = *this;
    value.is_list = makes_list;
    return value;
  }

  [[nodiscard]] Value as_weak(bool is_weak = true) const {
    Value value = *this;
    value.weak = is_weak || is_literal();
    return value;
  }
};

/// Describes `value` for an error message, such as "a tuple of 2" or "a value of type float32".
std::string describe_value(const Value& value);

}  // namespace fw::frontend
