#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ir/builder.hpp"

// While the body of a loop is traced for all iterations at once, the graph holds three *symbolic* operations:
// placeholders, among them the loop's counter, and loads and stores whose indices depend on counters. They
// borrow opcodes of lower levels, and `IterationVectorizer` leaves none of them live.
namespace fw::frontend {

/// The counter of a traced loop, which is `start + step * iteration`.
struct LoopCounter {
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int64_t trip_count = 0;
};

/// Emits a value that differs from all others.
ir::ValueId emit_placeholder(ir::Builder& builder, const ir::Type& type);
ir::ValueId emit_counter(ir::Builder& builder, const LoopCounter& counter);
std::optional<LoopCounter> match_counter(const ir::Function& function, ir::ValueId id);

/// An index along one axis of an array.
struct AffineIndex {
  std::int64_t start = 0;
  std::vector<std::int64_t> steps;                    ///< For each axis of the view; 0 where its extent is 1.
  std::map<ir::ValueId, std::int64_t> counter_steps;  ///< For each iteration, by counter. None is 0.

  [[nodiscard]] std::int64_t get_counter_step(ir::ValueId counter) const;

  friend bool operator==(const AffineIndex&, const AffineIndex&) = default;
};

/// A view whose position may depend on the iterations of traced loops.
struct AffineAccess {
  ir::Shape shape;
  std::vector<AffineIndex> indices;

  static AffineAccess from_view_map(const ir::ViewMap& map);
  /// Returns the view in the first iteration.
  [[nodiscard]] ir::ViewMap to_view_map() const;
  /// `outer` is a view of this view, and the result is a view of this view's source.
  [[nodiscard]] AffineAccess compose(const AffineAccess& outer) const;
  [[nodiscard]] bool depends_on(ir::ValueId counter) const;
  /// Returns the access in one iteration of a loop, which may be negative.
  [[nodiscard]] AffineAccess fix_iteration(ir::ValueId counter, std::int64_t iteration) const;
  /// Returns the access with a last axis of `extent` for the iterations of a loop.
  [[nodiscard]] AffineAccess append_iteration_axis(ir::ValueId counter, std::int64_t extent) const;

  friend bool operator==(const AffineAccess&, const AffineAccess&) = default;
};

struct AffineLoad {
  ir::ValueId source = ir::no_value;
  AffineAccess access;

  friend bool operator==(const AffineLoad&, const AffineLoad&) = default;
};

struct AffineStore {
  ir::ValueId base = ir::no_value;  ///< Broadcasts to the result.
  ir::ValueId value = ir::no_value;
  AffineAccess access;
};

/// Emits a `view`, or a symbolic load if `access` depends on a counter.
ir::ValueId emit_load(ir::Builder& builder, ir::ValueId source, const AffineAccess& access);
/// Emits an `insert` into an array of `shape`, or a symbolic store if the access depends on a counter.
ir::ValueId emit_store(ir::Builder& builder, const ir::Shape& shape, const AffineStore& store);
/// Matches one view or symbolic load.
std::optional<AffineLoad> match_load(const ir::Function& function, ir::ValueId id);
/// Matches a chain of views and symbolic loads as one.
std::optional<AffineLoad> match_load_chain(const ir::Function& function, ir::ValueId id);
std::optional<AffineStore> match_store(const ir::Function& function, ir::ValueId id);

}  // namespace fw::frontend
