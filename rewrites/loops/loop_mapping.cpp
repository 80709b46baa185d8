// Chooses the loops of a group for `lower`: their order, and which are merged, unrolled and tiled.
#include "rewrites/loops/loop_mapping.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <ranges>

#include "ir/sum_blocks.hpp"
#include "rewrites/cost_model.hpp"

namespace fw::rewrites {
namespace {

/// Positive if most accessed bytes have a longer stride along `a` than along `b`, and 0 if the order is
/// irrelevant.
double compute_order_score(std::span<const AccessPattern> access_patterns, std::int64_t a, std::int64_t b) {
  double order_score = 0;
  for (const AccessPattern& pattern : access_patterns) {
    const std::int64_t outer = std::abs(pattern.strides[a]);
    const std::int64_t inner = std::abs(pattern.strides[b]);
    if (outer != 0 && inner != 0 && outer != inner)
      order_score += outer > inner ? pattern.weight : -pattern.weight;
  }
  return order_score;
}

/// The axes whose extent is not 1, outermost first.
Dims sort_axes_by_stride(const GroupSummary& summary) {
  Dims order;
  for (std::int64_t axis = 0; axis < std::ssize(summary.domain.shape); ++axis) {
    if (summary.domain.shape[axis] == 1) continue;
    std::size_t position = order.size();
    for (std::size_t k = summary.ordered_tile_extent ? 0 : order.size(); k-- > 0;) {
      const double order_score = compute_order_score(summary.access_patterns, axis, order[k]);
      if (order_score < 0) break;
      if (order_score > 0) position = k;
    }
    order.push_back(axis);
    std::rotate(order.begin() + position, order.end() - 1, order.end());
  }
  return order;
}

}  // namespace

/// One loop for each axis, in memory order, but with a sum's axes in the order of its terms.
std::vector<LoopMapping::Loop> LoopMapping::list_loops(const GroupSummary& summary) {
  const ir::SumOrder& sum = summary.sum_order;
  const auto get_domain_axis = [&](std::int64_t from_end) {
    return from_end + std::ssize(summary.domain.shape);
  };
  // A stack unrolls its axis, and only a fully unrolled sum can keep the order of its terms with any loop
  // order.
  const bool unrolls_sum = std::ranges::any_of(
      sum.axes, [&](std::int64_t axis) { return summary.stacked_flags[get_domain_axis(axis)] != 0; });
  std::vector<Loop> loops;
  const std::int64_t* next_sum_axis = sum.axes.begin();
  for (std::int64_t axis : sort_axes_by_stride(summary)) {
    const bool is_reduced = summary.domain.reduced[axis] != 0;
    if (is_reduced && sum.is_fixed()) axis = get_domain_axis(*next_sum_axis++);
    loops.push_back({summary.domain.shape[axis], axis, is_reduced,
                     summary.stacked_flags[axis] != 0 || (is_reduced && unrolls_sum)});
    loops.back().is_scanned = axis == summary.scan_axis;
  }
  if (!sum.is_fixed()) return loops;

  Dims extents;
  for (const std::int64_t axis : sum.axes) extents.push_back(summary.domain.shape[get_domain_axis(axis)]);
  const ir::SumBlocks blocks = ir::choose_sum_blocks(sum.order, extents);
  for (std::size_t index = 0; Loop& loop : loops | std::views::filter(&Loop::reduced)) {
    loop.is_in_block = index > blocks.axis;
    if (index++ == blocks.axis) loop.block_length = blocks.length;
  }
  return loops;
}

std::vector<LoopMapping::Loop> LoopMapping::merge_contiguous_loops(const GroupSummary& summary,
                                                                   const std::vector<Loop>& unmerged) {
  std::vector<Loop> loops;
  for (const Loop& loop : unmerged) {
    const std::int64_t axis = loop.inner_axis;
    const bool keeps_order = !loop.reduced || !summary.sum_order.is_fixed() || loop.is_in_block;
    const auto is_contiguous = [&](const AccessPattern& pattern) {
      return static_cast<std::uint64_t>(pattern.strides[loops.back().inner_axis]) ==
             static_cast<std::uint64_t>(pattern.strides[axis]) * loop.extent;
    };
    if (keeps_order && !loops.empty() && loops.back().reduced == loop.reduced && !loops.back().unrolled &&
        !loop.unrolled && !loops.back().is_scanned && !loop.is_scanned &&
        std::ranges::all_of(summary.access_patterns, is_contiguous)) {
      std::ranges::replace(nest_axes_, loops.back().inner_axis, axis);
      loops.back().extent *= loop.extent;
      loops.back().block_length *= loop.extent;
      loops.back().inner_axis = axis;
    } else {
      loops.push_back(loop);
    }
    nest_axes_[axis] = axis;
  }
  return loops;
}

/// Moves the unrolled loops to the end, and returns the number of the others.
std::size_t LoopMapping::unroll_short_loops(const GroupSummary& summary, std::vector<Loop>& loops) {
  auto looped = std::ranges::stable_partition(loops, [](const Loop& loop) { return !loop.unrolled; }).begin();

  // A short inner axis is unrolled, so that the next outer axis is vectorised. The limits bound compile time.
  std::int64_t instance_count = 1;
  for (const Loop& loop : std::ranges::subrange(looped, loops.end())) instance_count *= loop.extent;
  // Vectorising a very short axis would leave lanes inactive. A product of small matrices has many instances,
  // but few distinct accesses.
  const auto is_small_product = [&](const Loop& next) {
    std::int64_t access_count = 0;
    for (const AccessPattern& pattern : summary.access_patterns) {
      std::int64_t pattern_accesses = 1;
      for (const Loop& loop : loops)
        pattern_accesses *=
            (loop.unrolled || &loop == &next) && pattern.strides[loop.inner_axis] != 0 ? loop.extent : 1;
      access_count += pattern_accesses;
    }
    return next.extent <= CostModel::max_small_matrix_extent &&
           instance_count <= CostModel::max_unrolled_instances &&
           access_count <= CostModel::max_small_matrix_accesses;
  };
  const auto should_unroll = [&](const Loop& loop) {
    const std::int64_t new_instance_count = instance_count * loop.extent;
    if (!summary.allows_unrolling || (loop.reduced && !loop.is_in_block && !summary.sum_order.is_short()))
      return false;
    if (&loop != loops.data() && (&loop)[-1].is_scanned && loop.extent >= CostModel::min_scan_row_elements)
      return false;
    return loop.extent <= (loop.reduced ? ir::max_short_sum_length : CostModel::max_short_extent) &&
           (new_instance_count <= CostModel::max_unrolled_instances || is_small_product(loop)) &&
           (new_instance_count <= CostModel::max_unconditional_instances ||
            static_cast<double>(new_instance_count) * summary.cycles <= CostModel::max_unrolled_cycles);
  };
  const auto has_long_axis = [&](auto end) {
    return std::any_of(loops.begin(), end,
                       [](const Loop& loop) { return loop.extent > CostModel::max_short_extent; });
  };
  while (looped != loops.begin() && should_unroll(looped[-1]) && has_long_axis(looped - 1)) {
    (--looped)->unrolled = true;
    instance_count *= looped->extent;
  }
  // To read a row again, its loops must be innermost. A short reduced axis that is outer in memory is
  // unrolled instead.
  if (summary.rereads_reduced_row) {
    for (Loop& loop : std::ranges::subrange(loops.begin(), looped) | std::views::reverse |
                          std::views::filter(&Loop::reduced)) {
      if (!should_unroll(loop) || !has_long_axis(looped)) break;
      loop.unrolled = true;
      instance_count *= loop.extent;
    }
    looped = std::ranges::stable_partition(loops, [](const Loop& loop) { return !loop.unrolled; }).begin();
  }
  return looped - loops.begin();
}

/// Puts the reduced loops innermost, except for the vectorised axis of a column reduction.
void LoopMapping::order_loops(const GroupSummary& summary, std::span<Loop> loops) {
  const ir::SumOrder& sum = summary.sum_order;
  const bool prefers_columns =
      sum.is_short() ? !loops.back().reduced : sum.order == ir::ReductionOrder::sequential;
  const auto reduced =
      std::ranges::stable_partition(loops, [](const Loop& loop) { return !loop.reduced; }).begin();
  if (prefers_columns && !summary.rereads_reduced_row && reduced != loops.begin())
    std::rotate(reduced - 1, reduced, loops.end());
  // A scan then carries one row.
  if (const auto scanned = std::ranges::find_if(loops, &Loop::is_scanned); loops.end() - scanned > 1)
    std::rotate(scanned, scanned + 1, loops.end() - 1);
}

LoopMapping::LoopMapping(const GroupSummary& summary)
    : nest_axes_(Dims::filled(summary.domain.shape.size(), -1)) {
  std::vector<Loop> loops = merge_contiguous_loops(summary, list_loops(summary));
  const std::size_t looped_count = unroll_short_loops(summary, loops);
  if (looped_count == 0) loops.insert(loops.begin(), {1, -1, false, false});
  order_loops(summary, std::span(loops).first(std::max<std::size_t>(looped_count, 1)));

  for (const Loop& loop : loops) {
    nest_.extents.push_back(loop.extent);
    nest_.reduced.push_back(loop.reduced ? 1 : 0);
    nest_.unrolled.push_back(loop.unrolled ? 1 : 0);
    domain_axes_.push_back(loop.inner_axis);
  }
  for (std::int64_t& axis : nest_axes_) {
    if (axis >= 0) axis = std::ranges::find(domain_axes_, axis) - domain_axes_.begin();
  }
  nest_.tile = nest_.extents;
  choose_blocks(summary, loops);
  mark_sequential_axes(summary);
  if (nest_.has_looped_reduction() && !summary.rereads_reduced_row) split_reduction(summary);
}

void LoopMapping::mark_sequential_axes(const GroupSummary& summary) {
  const std::size_t vector_axis = nest_.get_vector_axis();
  if (summary.scan_axis) {
    const std::int64_t axis = map_axis(*summary.scan_axis);
    nest_.sequential_axes = std::int64_t{1} << axis;
    if (std::cmp_greater_equal(axis, vector_axis)) return;
    const std::int64_t extent = nest_.extents[vector_axis];
    nest_.tile[vector_axis] =
        std::min(extent, round_up(divide_up(extent, divide_up(extent, CostModel::max_scan_row_elements)),
                                  CostModel::tile_alignment_elements));
  } else if (summary.ordered_tile_extent) {
    nest_.sequential_axes = (std::int64_t{1} << nest_.rank()) - 1;
    const ir::Shape& shape = summary.domain.shape;
    const std::int64_t* extent = std::ranges::find_if(shape, [](std::int64_t other) { return other != 1; });
    if (*summary.ordered_tile_extent != 0 && extent != shape.end())
      nest_.tile[0] = nest_.extents[0] / *extent * std::min(*summary.ordered_tile_extent, *extent);
  }
}

void LoopMapping::choose_blocks(const GroupSummary& summary, std::span<const Loop> loops) {
  for (const std::int64_t axis : summary.sum_order.axes) {
    const std::int64_t nest_axis = nest_axes_[axis + nest_axes_.size()];
    if (!std::ranges::contains(reduced_axes_, nest_axis)) reduced_axes_.push_back(nest_axis);
  }
  constexpr std::int64_t unordered_row_block_length = 4096;  // `argmax` holds offsets into a block in 16 bits
  const std::int64_t unordered_length =
      nest_.reduced[nest_.get_vector_axis()] != 0 ? unordered_row_block_length : ir::sequential_block_length;
  for (const auto& [axis, loop] : std::views::enumerate(loops)) {
    if (loop.reduced && !summary.sum_order.is_fixed()) reduced_axes_.push_back(axis);
    if (!loop.reduced || loop.unrolled || loop.is_in_block) continue;
    nest_.block_axis = axis;
    nest_.block_length = summary.sum_order.is_fixed() ? loop.block_length : unordered_length;
  }
}

// The non-reduced axes are distributed across threads. If they have too few rows, the reduced axes are tiled
// as well. A tile is a power of two of blocks, so tiling does not change a sum's bits.
void LoopMapping::split_reduction(const GroupSummary& summary) {
  const std::size_t vector_axis = nest_.get_vector_axis();
  const bool is_column_reduction = nest_.reduced[vector_axis] == 0;
  if (is_column_reduction)
    nest_.tile[vector_axis] =
        round_up(divide_up(nest_.extents[vector_axis],
                           divide_up(nest_.extents[vector_axis], CostModel::max_column_tile_elements)),
                 CostModel::tile_alignment_elements);
  nest_.tile[vector_axis] = std::min(nest_.tile[vector_axis], nest_.extents[vector_axis]);
  std::int64_t row_count = 1;
  std::int64_t term_count = 1;
  for (std::size_t axis = 0; axis <= vector_axis; ++axis) {
    if (nest_.reduced[axis] != 0) {
      term_count *= nest_.extents[axis];
    } else {
      row_count *=
          axis == vector_axis ? divide_up(nest_.extents[axis], nest_.tile[axis]) : nest_.extents[axis];
    }
  }
  const double cycles =
      summary.cycles * static_cast<double>(nest_.extents.product()) / static_cast<double>(row_count);
  // The runtime can also divide the columns of a tile among threads.
  const std::int64_t strips_per_row =
      is_column_reduction ? divide_up(nest_.tile[vector_axis], CostModel::tile_alignment_elements) : 1;
  const double parallel_tile_count =
      static_cast<double>(row_count * strips_per_row) >= CostModel::max_parallel_tile_count
          ? 1
          : std::min(cycles / CostModel::min_tile_cycles,
                     CostModel::max_parallel_tile_count / static_cast<double>(row_count));
  const double cancellation_tile_count =
      std::min(cycles / CostModel::max_tile_cycles, CostModel::max_cancellation_tile_count);
  auto tile_count = static_cast<std::int64_t>(std::max(parallel_tile_count, cancellation_tile_count));
  if (tile_count < 2) return;
  tile_count =
      std::min(std::max(tile_count, CostModel::min_tile_count), term_count / CostModel::min_terms_per_tile);
  for (std::int64_t axis = 0; axis <= nest_.block_axis && tile_count > 1; ++axis) {
    if (nest_.reduced[axis] == 0) continue;
    const bool has_blocks = axis == nest_.block_axis && summary.sum_order.is_fixed();
    const std::int64_t unit = has_blocks                          ? nest_.block_length
                              : std::cmp_equal(axis, vector_axis) ? CostModel::tile_alignment_elements
                                                                  : 1;
    const std::int64_t unit_count = divide_up(nest_.extents[axis], unit);
    const auto units_per_tile =
        static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(divide_up(unit_count, tile_count)));
    nest_.tile[axis] = std::min(nest_.extents[axis], unit * units_per_tile);
    tile_count = divide_up(tile_count, unit_count);
  }
}

ir::Shape LoopMapping::map_shape(const ir::Shape& in_domain) const {
  ir::Shape result = ir::Shape::filled(in_domain.empty() ? 0 : nest_.rank(), 1);
  for (std::size_t from_end = 1; from_end <= in_domain.size(); ++from_end) {
    if (in_domain[in_domain.size() - from_end] == 1) continue;
    const std::int64_t axis = nest_axes_[nest_axes_.size() - from_end];
    result[axis] = nest_.extents[axis];
  }
  return result;
}

Dims LoopMapping::map_strides(const Dims& in_domain) const {
  Dims result;
  for (const std::int64_t axis : domain_axes_) result.push_back(axis < 0 ? 0 : in_domain[axis]);
  return result;
}

std::int64_t LoopMapping::count_partial_results() const {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < nest_.rank(); ++axis) {
    if (nest_.reduced[axis] != 0) count *= divide_up(nest_.extents[axis], nest_.tile[axis]);
  }
  return count;
}

}  // namespace fw::rewrites
