// The adjoint of a view, in the form that fuses best: an inverse view, a `stack`, an `insert`, or else a
// `scatter`.
#include "rewrites/autodiff/view_adjoints.hpp"

#include <algorithm>
#include <map>

#include "rewrites/autodiff/sequences.hpp"
#include "rewrites/graph/slice_cloner.hpp"

namespace fw::rewrites::autodiff {

using namespace ir;

namespace {

/// A longer axis takes a chain of inserts.
constexpr std::int64_t max_stacked_extent = 32;
/// A longer window takes a scatter.
constexpr std::int64_t max_unrolled_window = 16;

Access get_element_offsets(const ViewMap& map, const Shape& source) {
  return Access{0, c_strides(source, DType::uint8)}.apply_view(map);
}

/// Returns the shortest axis of the view that may revisit elements, as that of a window does.
std::optional<std::int64_t> find_overlapping_axis(const ViewMap& map, const Shape& source) {
  const Dims strides = get_element_offsets(map, source).strides;
  std::multimap<std::int64_t, std::int64_t> axes_by_stride;
  for (std::int64_t axis = 0; axis < std::ssize(map.shape); ++axis) {
    if (map.shape[axis] > 1) axes_by_stride.emplace(std::abs(strides[axis]), axis);
  }
  std::int64_t span = 0;
  std::int64_t previous_axis = axes_by_stride.empty() ? 0 : axes_by_stride.begin()->second;
  for (const auto& [stride, axis] : axes_by_stride) {
    if (stride <= span) return map.shape[axis] < map.shape[previous_axis] ? axis : previous_axis;
    span += stride * (map.shape[axis] - 1);
    previous_axis = axis;
  }
  return std::nullopt;
}

/// `map` permutes and flips the axes of `source`.
ViewMap invert_permutation(const ViewMap& map, const Shape& source) {
  const std::size_t rank = map.shape.size();
  ViewMap inverse{source, Dims::filled(rank, 0), Dims::filled(rank, 0), Dims::filled(rank, -1)};
  map.for_each_term([&](const ViewMap::Term& term) {
    inverse.start[term.view_axis] = map.start[term.source_axis];
    inverse.step[term.view_axis] = term.step;
    inverse.axis[term.view_axis] = term.source_axis;
  });
  return inverse;
}

OptionalDifferential transpose_view(DifferentialBuilder& differentials, const Shape& shape,
                                    const ViewAdjoint& view) {
  Builder& builder = differentials.get_builder();
  const ViewMap& map = view.map;
  if (map.is_axis_aligned() && map.is_bijective(shape))
    return differentials.view(view.adjoint, invert_permutation(map, shape));
  const auto reshape = [&](const Shape& from) {
    return [&](ValueId array) { return builder.reshape(builder.broadcast_to(array, from), shape); };
  };
  if (is_c_order_reshape(map, shape)) return differentials.rearrange(view.adjoint, reshape(map.shape));

  const std::optional<std::int64_t> axis = find_overlapping_axis(map, shape);
  if (!axis) {
    return differentials.map_linearly(view.adjoint, [&](ValueId array) {
      return builder.insert(builder.constant_bits(builder.dtype(array), 0), shape, array, map);
    });
  }
  if (map.shape[*axis] > max_unrolled_window) {
    const Shape flat_shape{shape.product()};
    return differentials.rearrange(
        differentials.scatter(std::nullopt, flat_shape[0],
                              builder.index(map.shape, get_element_offsets(map, shape)), view.adjoint),
        reshape(flat_shape));
  }
  OptionalDifferential total;
  for (std::int64_t index = 0; index < map.shape[*axis]; ++index) {
    const ViewMap slice = make_slice(map.shape, *axis, index, 1);
    const ViewAdjoint part{map.compose(slice).canonicalize(), differentials.view(view.adjoint, slice)};
    differentials.accumulate(total, transpose_view(differentials, shape, part));
  }
  return total;
}

bool has_constant_index(const ViewMap& map, std::int64_t axis) {
  bool is_constant = true;
  map.for_each_term(
      [&](const ViewMap::Term& term) { is_constant = is_constant && term.source_axis != axis; });
  return is_constant;
}

/// Joins the adjoints of views such as `p[0]` and `p[1]`, each of which has a constant index along `axis`.
OptionalDifferential join_slices(DifferentialBuilder& differentials, const Shape& shape, std::int64_t axis,
                                 std::span<ViewAdjoint> views) {
  Builder& builder = differentials.get_builder();
  const DType dtype = builder.dtype(views.front().adjoint.value);
  std::map<std::int64_t, std::vector<ViewAdjoint>> views_by_index;
  for (ViewAdjoint& view : views) {
    const std::int64_t index = std::exchange(view.map.start[axis], 0);
    views_by_index[index].push_back(std::move(view));
  }
  const Shape slice_shape = reduce_shape(shape, {&axis, 1});
  std::map<std::int64_t, Differential> slices;
  for (auto& [index, slice_views] : views_by_index) {
    slices[index] =
        differentials.materialize(transpose_views(differentials, slice_shape, std::move(slice_views)), dtype);
  }
  const Differential zero = differentials.materialize(std::nullopt, dtype);
  const auto join = [&](ValueId Differential::* part) {
    if (shape[axis] <= max_stacked_extent) {
      Values operands(shape[axis], zero.*part);
      for (const auto& [index, slice] : slices) operands[index] = slice.*part;
      if (std::ranges::count(operands, operands[0]) == shape[axis]) return operands[0];
      return builder.emit(Opcode::stack, operands, {builder.dtype(zero.*part), shape}, {axis});
    }
    ValueId joined = zero.*part;
    for (const auto& [index, slice] : slices)
      joined = builder.insert(joined, shape, slice.*part, make_slice(shape, axis, index, 1));
    return joined;
  };
  return DifferentialBuilder::make_masked(join(&Differential::value), join(&Differential::mask));
}

}  // namespace

OptionalDifferential transpose_views(DifferentialBuilder& differentials, const Shape& shape,
                                     std::vector<ViewAdjoint> views) {
  OptionalDifferential total;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 1) continue;
    const auto slices = std::ranges::stable_partition(
        views, [&](const ViewAdjoint& view) { return !has_constant_index(view.map, axis); });
    if (slices.size() < 2) continue;
    differentials.accumulate(total, join_slices(differentials, shape, axis, slices));
    views.erase(slices.begin(), slices.end());
  }
  for (const ViewAdjoint& view : views)
    differentials.accumulate(total, transpose_view(differentials, shape, view));
  return total;
}

}  // namespace fw::rewrites::autodiff
