#pragma once

#include <optional>
#include <span>

#include "ir/analysis.hpp"
#include "ir/nest.hpp"
#include "rewrites/pass.hpp"

namespace fw::rewrites {

/// The strides with which one array is accessed over a group's domain.
struct AccessPattern {
  Dims strides;
  double weight = 0;  ///< In the choice of loop order: the bytes accessed.
};

/// The properties of a group that determine its loops.
struct GroupSummary {
  ir::Domain domain;
  Dims stacked_flags;  ///< 1 for each axis that a `stack` creates.
  ir::SumOrder sum_order;
  std::vector<AccessPattern> access_patterns;
  double cycles = 0;                 ///< Per element.
  bool rereads_reduced_row = false;  ///< A row is read again after it has been reduced.
  std::optional<std::int64_t> scan_axis;
  /// Set if the elements must be visited in C order, within tiles of this extent along the first axis whose
  /// extent is not 1. 0 means a single tile.
  std::optional<std::int64_t> ordered_tile_extent;
  bool allows_unrolling = true;
};

/// The loop nest for a group, and the mapping from the domain's axes to the nest's.
class LoopMapping {
 public:
  explicit LoopMapping(const GroupSummary& summary);

  [[nodiscard]] const ir::Nest& get_nest() const { return nest_; }
  /// The nest's axis for a domain axis whose extent is not 1.
  [[nodiscard]] std::int64_t map_axis(std::size_t domain_axis) const { return nest_axes_[domain_axis]; }
  /// Converts a shape that broadcasts to the domain, or strides over the domain, to the nest's axes.
  [[nodiscard]] ir::Shape map_shape(const ir::Shape& in_domain) const;
  [[nodiscard]] Dims map_strides(const Dims& in_domain) const;
  /// The nest's reduced axes, in the order of a sum's terms.
  [[nodiscard]] const ir::Attributes& get_reduced_axes() const { return reduced_axes_; }
  /// The number of partial results for each element of a reduction.
  [[nodiscard]] std::int64_t count_partial_results() const;

 private:
  struct Loop {
    std::int64_t extent;
    std::int64_t inner_axis;  // the innermost of the domain's axes that it covers
    bool reduced;
    bool unrolled;
    std::int64_t block_length = 0;  // for the block axis of a sum with a fixed order
    bool is_in_block = false;       // for the reduced axes inside the block axis
    bool is_scanned = false;
  };

  static std::vector<Loop> list_loops(const GroupSummary& summary);
  std::vector<Loop> merge_contiguous_loops(const GroupSummary& summary, const std::vector<Loop>& unmerged);
  static std::size_t unroll_short_loops(const GroupSummary& summary, std::vector<Loop>& loops);
  static void order_loops(const GroupSummary& summary, std::span<Loop> loops);
  void choose_blocks(const GroupSummary& summary, std::span<const Loop> loops);
  void mark_sequential_axes(const GroupSummary& summary);
  void split_reduction(const GroupSummary& summary);

  ir::Nest nest_;
  ir::Attributes reduced_axes_;
  Dims nest_axes_;    // the nest's axis for each axis of the domain
  Dims domain_axes_;  // `Loop::inner_axis` for each axis of the nest
};

}  // namespace fw::rewrites
