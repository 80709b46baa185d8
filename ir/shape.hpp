#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fusewise/types.hpp"

namespace fw::ir {

using Shape = Dims;

/// Returns the NumPy broadcast of `a` and `b`, or nullopt if they are incompatible.
std::optional<Shape> broadcast(const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& from, const Shape& to);
/// Prepends axes of extent 1 to `shape` until it has `rank` axes.
Shape pad_shape(const Shape& shape, std::size_t rank);
/// Returns `shape` with an extent of 1 along each of `axes`.
Shape reduce_shape(const Shape& shape, std::span<const std::int64_t> axes);
/// Formats `shape` as a Python tuple: "(3,)".
std::string to_string(const Shape& shape);

/// Maps the indices of a view to those of its source, affinely. Along source axis `s`, the index is
/// `start[s] + step[s] * (the view's index along axis[s])`, plus its `extra_terms`. A source axis with a
/// constant index has an `axis` of -1 and a `step` of 0. A view axis to which no term maps has extent 1.
struct ViewMap {
  struct Term {
    std::int64_t source_axis = 0;
    std::int64_t view_axis = 0;
    std::int64_t step = 0;

    friend auto operator<=>(const Term&, const Term&) = default;
  };

  Shape shape;
  Dims start;
  Dims step;
  Dims axis;
  /// For a source axis that follows several view axes, as in a window or a split axis. In attributes they
  /// follow the source axes, with `-1 - source_axis` in place of a start.
  std::vector<Term> extra_terms;

  static ViewMap identity(const Shape& source);
  /// Returns the view of `source` with `shape`, which differs only in axes of extent 1.
  static ViewMap reshape(const Shape& source, const Shape& shape);
  /// Returns the view of `source` with `shape`, which splits its axes in C order, and may add or remove unit
  /// axes.
  static ViewMap split(const Shape& source, const Shape& shape);
  static ViewMap decode(std::span<const std::int64_t> attributes, const Shape& shape);
  [[nodiscard]] std::vector<std::int64_t> encode() const;

  /// Calls `visit(Term)` for each term, those of `step` and `axis` first.
  template <class Visit>
  void for_each_term(Visit visit) const {
    for (std::int64_t source_axis = 0; source_axis < std::ssize(axis); ++source_axis) {
      if (axis[source_axis] >= 0) visit(Term{source_axis, axis[source_axis], step[source_axis]});
    }
    for (const Term& term : extra_terms) visit(term);
  }
  void add_term(const Term& term);

  /// Returns the canonical form, in which no source axis maps to a view axis of extent 1.
  [[nodiscard]] ViewMap canonicalize() const;
  /// Composes the maps: `outer` is a view of this view, and the result is a view of this view's source.
  [[nodiscard]] ViewMap compose(const ViewMap& outer) const;
  /// `operand` broadcasts to this view's source. Returns the view of it that broadcasts to this view's shape.
  [[nodiscard]] ViewMap project_to_operand(const Shape& operand) const;
  [[nodiscard]] bool is_identity(const Shape& source) const;
  /// Whether it only adds or removes axes of extent 1.
  [[nodiscard]] bool is_reshape(const Shape& source) const;

  /// Whether each source axis follows at most one view axis, and no two follow the same one.
  [[nodiscard]] bool is_axis_aligned() const;
  /// Whether it selects each element of `source` exactly once.
  [[nodiscard]] bool is_bijective(const Shape& source) const;

  friend bool operator==(const ViewMap&, const ViewMap&) = default;
};

/// Returns the finest shape without unit axes whose axes split into those of `a`, and into those of `b`. Both
/// have the same number of elements, which is not 0.
Shape find_common_merged_shape(const Shape& a, const Shape& b);

/// An affine function of the indices: a byte offset into a buffer, or the value of an `index`.
struct Access {
  std::int64_t offset = 0;
  Dims strides;

  static Access decode(std::span<const std::int64_t> attributes);
  [[nodiscard]] std::vector<std::int64_t> encode() const;
  /// Returns the access to `view` of the array that this access addresses.
  [[nodiscard]] Access apply_view(const ViewMap& view) const;

  /// Returns the access to the same elements in C order with `shape`, if strides can express it.
  [[nodiscard]] std::optional<Access> reshape(const Shape& source, const Shape& shape) const;

  friend bool operator==(const Access&, const Access&) = default;
};

}  // namespace fw::ir
