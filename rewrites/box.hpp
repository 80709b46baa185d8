#pragma once

#include <optional>
#include <vector>

#include "ir/shape.hpp"

namespace fw::rewrites {

/// A range of indices along each axis of an array.
struct Box {
  Dims start;
  ir::Shape shape;

  static Box cover_shape(const ir::Shape& shape) { return {Dims::filled(shape.size(), 0), shape}; }
  /// The smallest box of the source that contains the elements of `view`, which is not empty.
  static Box enclose_view(const ir::ViewMap& view);

  /// The view of an array of at least this size that selects this box.
  [[nodiscard]] ir::ViewMap to_view() const;
  [[nodiscard]] std::optional<Box> intersect(const Box& other) const;
  /// Disjoint boxes that cover the elements that are not in `other`.
  [[nodiscard]] std::vector<Box> subtract(const Box& other) const;
  /// A value for `Op::piece`, which is not 0.
  [[nodiscard]] std::uint32_t compute_piece_id() const;
};

}  // namespace fw::rewrites
