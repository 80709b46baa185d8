#pragma once

#include <cstdint>
#include <vector>

// What the driver needs in order to prove that type inference takes one path for a range of extents.
namespace fw::frontend {

struct Tree;

/// Whether the formula uses extents only to compute shapes, positions and element counts, which are sums and
/// products of them except where a `PositionTrace` records otherwise.
bool has_affine_shapes(const Tree& tree);

/// While it exists, this records each constant position that its thread clamps or wraps to an axis.
class PositionTrace {
 public:
  struct Entry {
    std::int64_t extent = 0;
    std::int64_t position = 0;  ///< As in the formula: a bound of a slice, an index or a shift.
    std::int64_t step = 1;      ///< Of the slice.
  };

  PositionTrace();
  PositionTrace(const PositionTrace&) = delete;
  PositionTrace& operator=(const PositionTrace&) = delete;
  ~PositionTrace();

  /// Does nothing unless this thread has a trace.
  static void record_position(const Entry& entry);

  [[nodiscard]] const std::vector<Entry>& get_entries() const { return entries_; }

 private:
  PositionTrace* outer_;
  std::vector<Entry> entries_;
};

}  // namespace fw::frontend
