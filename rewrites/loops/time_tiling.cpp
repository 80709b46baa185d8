// Dependence analysis for tiling a time loop. Each iteration of each nest gets a position in a common grid,
// and each nest a skew that covers the distances to the accesses that it depends on. Any positions give a
// correct schedule; those of the stored elements give short distances.
//
//   nest { store %b[1:-1], f(%a[:-2], %a[2:]) }          origin 1, skew 0
//   nest { store %a[1:-1], f(%b[:-2], %b[2:]) }    =>    origin 1, skew 1; 2 more in each iteration
#include "rewrites/loops/time_tiling.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <ranges>

#include "abi/alignment.hpp"
#include "ir/nest.hpp"
#include "rewrites/loops/buffer_uses.hpp"

namespace fw::rewrites {
namespace {

using namespace ir;

/// The analysis is quadratic in the number of accesses.
constexpr std::size_t max_analyzed_access_count = 2000;
/// An axis must hold the skew of this many iterations, twice.
constexpr std::int64_t min_skewed_iteration_count = 2;
/// A shorter row would spend its time in the remainder loop.
constexpr std::int64_t min_tile_row_bytes = 2048;
/// The share of a cache that the arrays of a tile occupy.
constexpr double time_tile_l1_fraction = 0.75;
constexpr double time_tile_l2_fraction = 0.5;
/// The rows of a tile in two dimensions. Its skew adds rows from outside the cache, which must be few of
/// them.
constexpr double time_tile_row_count = 32;

/// The elements of a buffer, taken in C order, that a load or a store accesses.
struct BoxAccess {
  std::size_t nest = 0;
  bool is_store = false;
  RingPosition position;
  Shape buffer_shape;
  Dims start;
  Dims extents;
  Dims nest_axes;  // for each axis of the buffer, or -1
};

class SkewAnalysis {
 public:
  SkewAnalysis(const Function& program, const RingAssignment& rings) : program_(program), rings_(rings) {}

  /// Returns whether every nest may be split freely, and accesses only boxes of the buffers that change.
  bool collect_accesses() {
    bool is_regular = true;
    for (const OpId id : program_.body().ops) {
      if (program_[id].code != Opcode::nest) continue;
      const Nest& nest = nests_.emplace_back(Nest::decode(program_[id].attributes));
      if (nest.has_looped_reduction() || nest.sequential_axes != 0 || nest.band != 0 ||
          nest.tile != nest.extents)
        return false;
      program_.walk(program_[id].regions[0],
                    [&](OpId inner) { is_regular = is_regular && add_access(program_[inner]); });
    }
    if (!is_regular || accesses_.empty() || accesses_.size() > max_analyzed_access_count) return false;
    const auto get_size = [](const BoxAccess& access) { return access.buffer_shape.product(); };
    grid_ = std::ranges::max(accesses_, {}, get_size).buffer_shape;
    for (const BoxAccess& access : accesses_) {
      for (std::size_t axis = 0; axis < grid_.size() && access.buffer_shape.size() == grid_.size(); ++axis)
        grid_[axis] = std::max(grid_[axis], access.buffer_shape[axis]);
    }
    return true;
  }

  [[nodiscard]] const Shape& get_grid() const { return grid_; }
  [[nodiscard]] std::size_t get_nest_count() const { return nests_.size(); }
  [[nodiscard]] std::int64_t get_min_element_bytes() const { return min_element_bytes_; }

  /// The bytes of all arrays that the loop accesses, for each position of the grid.
  [[nodiscard]] double get_bytes_per_position() const {
    return std::ranges::fold_left(bytes_by_ring_ | std::views::values, 0.0, std::plus()) /
           static_cast<double>(grid_.product());
  }

  /// Every skew is a multiple of `alignment`.
  [[nodiscard]] abi::SkewedAxis compute_skews(std::size_t grid_axis, std::int64_t alignment) const {
    abi::SkewedAxis axis{.extent = grid_[grid_axis], .tile_extent = grid_[grid_axis], .alignment = alignment};
    for (std::size_t nest = 0; nest < nests_.size(); ++nest)
      axis.placements.push_back(place_nest(nest, grid_axis));
    // Accesses are in the order of their nests, so the skew of `source` is final in the first pass.
    for (const bool is_loop_carried : {false, true}) {
      for (const BoxAccess& sink : accesses_) {
        for (const BoxAccess& source : accesses_) {
          if (source.position.ring != sink.position.ring || (!source.is_store && !sink.is_store)) continue;
          const std::int64_t delay = count_iterations_between(source, sink);
          if ((delay > 0) != is_loop_carried) continue;
          const std::optional<std::int64_t> distance = find_distance(source, sink, axis);
          if (!distance) continue;
          const std::int64_t required =
              axis.placements[source.nest].skew + abi::round_up(*distance, alignment);
          std::int64_t& skew = axis.placements[sink.nest].skew;
          if (required <= skew) continue;
          if (is_loop_carried) {
            axis.skew_per_iteration = std::max(
                axis.skew_per_iteration, abi::round_up(abi::divide_up(required - skew, delay), alignment));
          } else {
            skew = required;
          }
        }
      }
    }
    return axis;
  }

 private:
  /// A temporary, or an input that is constant, is a ring of its own.
  [[nodiscard]] std::pair<RingPosition, bool> find_ring(ValueId buffer) const {
    const Op& op = *program_.get_producer(buffer);
    const RingPosition own{.ring = -1 - static_cast<std::int64_t>(to_index(buffer))};
    if (op.code == Opcode::temporary) return {own, true};
    const auto& positions = op.code == Opcode::input ? rings_.inputs : rings_.outputs;
    const auto found = positions.find(get_buffer_index(op));
    return found == positions.end() ? std::pair(own, false) : std::pair(found->second, true);
  }

  bool add_access(const Op& op) {
    if (op.code == Opcode::index || !find_access_index(op.code)) return true;
    if (op.code == Opcode::stage) return false;
    const Type& buffer = program_.type(op.operands[0]);
    const auto [position, is_changed] = find_ring(op.operands[0]);
    if (op.code != Opcode::fetch)
      bytes_by_ring_[position.ring] = static_cast<double>(get_byte_count(buffer) * position.length);
    if (!is_changed) return op.code == Opcode::load || op.code == Opcode::fetch;
    const Type& value = program_.type(get_accessed_value(op));
    if ((op.code != Opcode::load && op.code != Opcode::store) ||
        size_of(value.dtype) != size_of(buffer.dtype))
      return false;
    min_element_bytes_ = std::min<std::int64_t>(min_element_bytes_, size_of(value.dtype));

    const Nest& nest = nests_.back();
    const std::size_t rank = buffer.shape.size();
    const Dims buffer_strides = c_strides(buffer.shape, buffer.dtype);
    const auto [offset, strides] = get_access(op);
    BoxAccess access{nests_.size() - 1,     op.code == Opcode::store, position,
                     buffer.shape,          Dims::filled(rank, 0),    Dims::filled(rank, 1),
                     Dims::filled(rank, -1)};
    for (std::size_t axis = 0; axis < rank; ++axis)
      access.start[axis] = offset / buffer_strides[axis] % buffer.shape[axis];
    for (std::size_t nest_axis = 0; nest_axis < nest.rank(); ++nest_axis) {
      if (!varies_along(value.shape, nest_axis)) {
        // Each tile would repeat such a store.
        if (access.is_store && nest.extents[nest_axis] > 1 && nest.unrolled[nest_axis] == 0) return false;
        continue;
      }
      std::size_t axis = 0;
      while (axis < rank && (buffer_strides[axis] != strides[nest_axis] || buffer.shape[axis] == 1)) ++axis;
      if (axis == rank || access.nest_axes[axis] >= 0 ||
          access.start[axis] + nest.extents[nest_axis] > buffer.shape[axis])
        return false;
      access.nest_axes[axis] = static_cast<std::int64_t>(nest_axis);
      access.extents[axis] = nest.extents[nest_axis];
    }
    accesses_.push_back(access);
    return true;
  }

  /// A smaller buffer is taken to be in the centre of the grid.
  [[nodiscard]] abi::StepPlacement place_nest(std::size_t nest, std::size_t grid_axis) const {
    const auto get_priority = [&](const BoxAccess& access) {
      return std::pair(access.nest == nest && access.buffer_shape.size() == grid_.size(),
                       access.is_store ? access.extents.product() : 0);
    };
    const BoxAccess& anchor = *std::ranges::max_element(accesses_, {}, get_priority);
    if (!get_priority(anchor).first) return {};
    const std::int64_t nest_axis = anchor.nest_axes[grid_axis];
    return {nest_axis >= 0 && nests_[nest].unrolled[nest_axis] == 0 ? nest_axis : -1,
            anchor.start[grid_axis] + (grid_[grid_axis] - anchor.buffer_shape[grid_axis]) / 2};
  }

  /// The fewest iterations after `source` at which `sink` accesses the same array of their ring.
  static std::int64_t count_iterations_between(const BoxAccess& source, const BoxAccess& sink) {
    const std::int64_t length = source.position.length;
    const std::int64_t delay = ((source.position.shift - sink.position.shift) % length + length) % length;
    return delay == 0 && sink.nest <= source.nest ? length : delay;
  }

  /// The largest distance between the positions at which `a` and `b` access one element, if they do. Sets
  /// `axis.is_periodic` if it is shorter around the ends of the axis.
  [[nodiscard]] std::optional<std::int64_t> find_distance(const BoxAccess& a, const BoxAccess& b,
                                                          abi::SkewedAxis& axis) const {
    Dims first = a.start;
    Dims last = a.start;
    for (std::size_t index = 0; index < first.size(); ++index) {
      first[index] = std::max(a.start[index], b.start[index]);
      last[index] = std::min(a.start[index] + a.extents[index], b.start[index] + b.extents[index]) - 1;
      if (first[index] > last[index]) return std::nullopt;
    }
    struct Positions {
      std::int64_t low;
      std::int64_t high;
      std::optional<std::size_t> buffer_axis;  // along which they advance
    };
    const auto find_positions = [&](const BoxAccess& access) -> Positions {
      const auto [nest_axis, origin, skew] = axis.placements[access.nest];
      if (nest_axis < 0) return {origin, origin, {}};
      const std::size_t index = std::ranges::find(access.nest_axes, nest_axis) - access.nest_axes.begin();
      if (index == first.size()) return {origin, origin + nests_[access.nest].extents[nest_axis] - 1, {}};
      return {origin + first[index] - access.start[index], origin + last[index] - access.start[index], index};
    };
    const Positions from = find_positions(a);
    const Positions to = find_positions(b);
    const bool is_uniform = from.buffer_axis && from.buffer_axis == to.buffer_axis;
    const std::int64_t low = to.low - (is_uniform ? from.low : from.high);
    const std::int64_t high = to.high - (is_uniform ? from.high : from.low);
    const auto measure_distance = [&](std::int64_t shift) {
      return std::max(std::abs(low + shift), std::abs(high + shift));
    };
    const std::int64_t wrapped_distance =
        std::min(measure_distance(axis.extent), measure_distance(-axis.extent));
    axis.is_periodic = axis.is_periodic || wrapped_distance < measure_distance(0);
    return std::min(wrapped_distance, measure_distance(0));
  }

  const Function& program_;
  const RingAssignment& rings_;
  std::vector<Nest> nests_;
  std::vector<BoxAccess> accesses_;
  std::map<std::int64_t, double> bytes_by_ring_;
  std::int64_t min_element_bytes_ = abi::cache_line_bytes;
  Shape grid_;
};

bool has_short_distances(const abi::SkewedAxis& axis) {
  const std::int64_t max_step_skew = std::ranges::max(axis.placements, {}, &abi::StepPlacement::skew).skew;
  return 2 * (min_skewed_iteration_count * axis.skew_per_iteration + max_step_skew) + axis.alignment <=
         axis.extent;
}

}  // namespace

std::vector<abi::SkewedAxis> choose_skewed_axes(const Function& program, const RingAssignment& rings,
                                                const target::TargetFeatures& target) {
  SkewAnalysis analysis(program, rings);
  if (!analysis.collect_accesses()) return {};
  const Shape& grid = analysis.get_grid();
  const std::int64_t min_row_extent = min_tile_row_bytes / analysis.get_min_element_bytes();
  // The bytes at one position of the tiled axes.
  double bytes = analysis.get_bytes_per_position() * static_cast<double>(grid.product());
  std::vector<abi::SkewedAxis> axes;
  for (std::size_t index = 0; index < grid.size() && axes.size() < 2; ++index) {
    const bool is_innermost = index + 1 == grid.size();
    // So short an axis, such as that of a few fields, gives neither tiles nor segments.
    if (grid[index] < (is_innermost ? 2 * min_row_extent : 8) && !(is_innermost && axes.empty())) continue;
    abi::SkewedAxis axis = analysis.compute_skews(
        index, is_innermost ? abi::cache_line_bytes / analysis.get_min_element_bytes() : 1);
    if (!has_short_distances(axis)) continue;
    axis.min_segment_extent = is_innermost ? min_row_extent : 1;
    bytes /= static_cast<double>(axis.extent);
    axes.push_back(std::move(axis));
  }
  if (axes.empty()) return {};

  const auto set_tile_extent = [](abi::SkewedAxis& axis, double extent) {
    const std::int64_t tile_extent = std::max(static_cast<std::int64_t>(extent), axis.min_segment_extent);
    axis.tile_extent =
        abi::round_up(abi::divide_up(axis.extent, abi::divide_up(axis.extent, tile_extent)), axis.alignment);
    return static_cast<double>(axis.tile_extent);
  };
  // Only a tile of one row is small enough for L1, and yet has long rows.
  const bool is_one_row = axes[0].alignment > 1;
  double position_count = (is_one_row ? time_tile_l1_fraction * static_cast<double>(target.l1_bytes)
                                      : time_tile_l2_fraction * static_cast<double>(target.l2_bytes)) /
                          bytes;
  if (axes.size() == 1) {
    axes.push_back({.extent = 1,
                    .tile_extent = 1,
                    .placements = std::vector<abi::StepPlacement>(analysis.get_nest_count())});
  } else {
    const double outer_extent = axes[1].alignment > 1 ? time_tile_row_count : std::sqrt(position_count);
    position_count /= set_tile_extent(axes[1], position_count / outer_extent);
  }
  set_tile_extent(axes[0], position_count);
  return axes;
}

}  // namespace fw::rewrites
