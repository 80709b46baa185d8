#include "rewrites/box.hpp"

#include <algorithm>
#include <numeric>

#include "ir/hash.hpp"

namespace fw::rewrites {

Box Box::enclose_view(const ir::ViewMap& view) {
  Box box{view.start, ir::Shape::filled(view.start.size(), 1)};
  view.for_each_term([&](const ir::ViewMap::Term& term) {
    const std::int64_t distance = term.step * (view.shape[term.view_axis] - 1);
    box.start[term.source_axis] += std::min<std::int64_t>(distance, 0);
    box.shape[term.source_axis] += std::abs(distance);
  });
  return box;
}

ir::ViewMap Box::to_view() const {
  ir::ViewMap view = ir::ViewMap::identity(shape);
  view.start = start;
  return view;
}

std::optional<Box> Box::intersect(const Box& other) const {
  Box common = *this;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    common.start[axis] = std::max(start[axis], other.start[axis]);
    common.shape[axis] =
        std::min(start[axis] + shape[axis], other.start[axis] + other.shape[axis]) - common.start[axis];
    if (common.shape[axis] <= 0) return std::nullopt;
  }
  return common;
}

std::vector<Box> Box::subtract(const Box& other) const {
  const std::optional<Box> common = intersect(other);
  if (!common) return {*this};
  std::vector<Box> parts;
  Box remaining = *this;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto add_part = [&](std::int64_t begin, std::int64_t end) {
      remaining.start[axis] = begin;
      remaining.shape[axis] = end - begin;
      if (begin < end) parts.push_back(remaining);
    };
    add_part(start[axis], common->start[axis]);
    add_part(common->start[axis] + common->shape[axis], start[axis] + shape[axis]);
    remaining.start[axis] = common->start[axis];
    remaining.shape[axis] = common->shape[axis];
  }
  return parts;
}

std::uint32_t Box::compute_piece_id() const {
  return static_cast<std::uint32_t>(
             std::accumulate(start.begin(), start.end(), std::size_t{1}, ir::combine_hash)) |
         1U;
}

}  // namespace fw::rewrites
