#include "rewrites/graph/pieces.hpp"

#include <algorithm>

#include "ir/scalar.hpp"
#include "rewrites/graph/slice_cloner.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

/// `view` is a view of the whole array that lies within `piece`.
ValueId view_piece_value(Builder& builder, const Piece& piece, ViewMap view) {
  for (std::size_t axis = 0; axis < view.start.size(); ++axis) view.start[axis] -= piece.box.start[axis];
  return builder.view(piece.value, get_operand_view(view, builder.shape(piece.value)));
}

/// The indices of the axis-aligned `view` that select elements of `box`.
std::optional<Box> find_preimage(const ViewMap& view, const Box& box) {
  Box preimage = Box::cover_shape(view.shape);
  for (std::size_t source_axis = 0; source_axis < box.shape.size(); ++source_axis) {
    std::int64_t low = box.start[source_axis] - view.start[source_axis];
    std::int64_t high = low + box.shape[source_axis] - 1;
    const std::int64_t axis = view.axis[source_axis];
    if (axis < 0 || view.step[source_axis] == 0) {
      if (low > 0 || high < 0) return std::nullopt;
      continue;
    }
    if (view.step[source_axis] < 0) low = -std::exchange(high, -low);
    const std::int64_t step = std::abs(view.step[source_axis]);
    const std::int64_t first = std::max<std::int64_t>(-scalar::divide_flooring(-low, step).quotient, 0);
    const std::int64_t last = std::min(scalar::divide_flooring(high, step).quotient, view.shape[axis] - 1);
    if (first > last) return std::nullopt;
    preimage.start[axis] = first;
    preimage.shape[axis] = last - first + 1;
  }
  return preimage;
}

}  // namespace

Pieces view_pieces(Builder& builder, const Pieces& pieces, const ViewMap& view) {
  Pieces viewed;
  for (const Piece& piece : pieces) {
    if (const std::optional<Box> box = find_preimage(view, piece.box))
      viewed.push_back({*box, view_piece_value(builder, piece, view.compose(box->to_view()))});
  }
  return viewed;
}

bool is_box_view(const ViewMap& view) {
  return view.is_axis_aligned() &&
         std::ranges::all_of(view.step, [](std::int64_t step) { return step == 0 || step == 1; });
}

Pieces translate_pieces(Builder& builder, const Pieces& pieces, const ViewMap& view) {
  Pieces translated;
  for (const Piece& piece : pieces) {
    const ViewMap target = view.compose(piece.box.to_view());
    const Box box = Box::enclose_view(target);
    const Dims zeros = Dims::filled(target.shape.size(), 0);
    ViewMap inverse{box.shape, zeros, zeros, Dims::filled(zeros.size(), -1)};
    target.for_each_term(
        [&](const ViewMap::Term& term) { inverse.add_term({term.view_axis, term.source_axis, 1}); });
    translated.push_back(
        {box, builder.view(piece.value, get_operand_view(inverse, builder.shape(piece.value)))});
  }
  return translated;
}

Pieces subtract_box(Builder& builder, const Pieces& pieces, const Box& box) {
  Pieces remaining;
  for (const Piece& piece : pieces) {
    for (const Box& part : piece.box.subtract(box))
      remaining.push_back({part, view_piece_value(builder, piece, part.to_view())});
  }
  return remaining;
}

std::vector<Box> refine_boxes(const std::vector<Box>& boxes, const Shape& shape, const Pieces& pieces,
                              const Shape& operand) {
  std::vector<Box> refined;
  for (const Piece& piece : pieces) {
    Box broadcast_box = Box::cover_shape(shape);
    for (std::size_t axis = 0; axis < operand.size(); ++axis) {
      if (operand[axis] == 1) continue;
      broadcast_box.start[axis + shape.size() - operand.size()] = piece.box.start[axis];
      broadcast_box.shape[axis + shape.size() - operand.size()] = piece.box.shape[axis];
    }
    for (const Box& box : boxes) {
      if (const std::optional<Box> common = box.intersect(broadcast_box)) refined.push_back(*common);
    }
  }
  return refined;
}

Dims list_split_axes(const Pieces& pieces, const Shape& shape) {
  Dims axes;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::any_of(pieces, [&](const Piece& piece) { return piece.box.shape[axis] != shape[axis]; }))
      axes.push_back(axis);
  }
  return axes;
}

}  // namespace fw::rewrites
