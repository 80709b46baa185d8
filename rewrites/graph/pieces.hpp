// An array as disjoint boxes that cover it, each with its own value.
#pragma once

#include <optional>
#include <vector>

#include "ir/builder.hpp"
#include "rewrites/box.hpp"

namespace fw::rewrites {

struct Piece {
  Box box;
  ir::ValueId value = ir::no_value;  ///< Broadcasts to the box.
};

using Pieces = std::vector<Piece>;

/// The pieces of an axis-aligned `view` of the array.
Pieces view_pieces(ir::Builder& builder, const Pieces& pieces, const ir::ViewMap& view);

/// Whether `view` selects a whole box, in ascending order along each axis.
bool is_box_view(const ir::ViewMap& view);

/// Moves the pieces of a value to their positions in the array into which the box `view` inserts it.
Pieces translate_pieces(ir::Builder& builder, const Pieces& pieces, const ir::ViewMap& view);

/// The parts of `pieces` outside `box`.
Pieces subtract_box(ir::Builder& builder, const Pieces& pieces, const Box& box);

/// Splits `boxes`, which cover `shape`, at the boundaries of the `pieces` of an operand that broadcasts to
/// it.
std::vector<Box> refine_boxes(const std::vector<Box>& boxes, const ir::Shape& shape, const Pieces& pieces,
                              const ir::Shape& operand);

/// The axes along which some piece does not have the extent of `shape`.
Dims list_split_axes(const Pieces& pieces, const ir::Shape& shape);

}  // namespace fw::rewrites
