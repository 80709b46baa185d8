#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/builder.hpp"
#include "rewrites/pass.hpp"

namespace fw::rewrites {

/// The storage of an array. If `buffer` is a constant, every element has that value and none is in memory.
struct Location {
  ir::ValueId buffer = ir::no_value;
  ir::Access access;

  [[nodiscard]] Location apply_view(const ir::ViewMap& view) const {
    return {buffer, access.apply_view(view)};
  }
};

/// Where each array of a function at the fused level is stored, and when the updates are applied.
struct StoragePlan {
  struct Copy {
    ir::Type type;
    Location from;
    Location to;
    std::uint32_t piece = 0;
  };

  /// What happens at one operation of the body.
  struct Step {
    std::vector<Copy> copies;  ///< Before the operation.
    /// The updates that its nest applies: those whose operands a group computes, or else an update itself.
    std::vector<const ir::Op*> updates;
  };

  std::unordered_map<ir::ValueId, Location> locations;
  /// The results of groups that only the updates of their own nest use.
  std::unordered_set<ir::ValueId> unstored_values;
  std::vector<Step> steps;  ///< One for each operation of the body, and one for the copies after them.
  ir::Values outputs;       ///< The buffer of each result.
};

/// Declares the buffers in `builder`. A deferred result is stored in a temporary, and copied to its output
/// after all other nests.
StoragePlan plan_storage(const ir::Function& graph, const Context& context, const std::vector<bool>& deferred,
                         ir::Builder& builder);

/// The strides with which an array is read over a domain of `rank` axes that it broadcasts to.
Dims get_broadcast_strides(std::span<const std::int64_t> shape, const Dims& strides, std::size_t rank);

/// The operands of an `insert`, a `scatter` or a `compact` that it reads element by element. The first has
/// the shape of its loop.
inline std::span<const ir::ValueId> get_streamed_operands(const ir::Op& update) {
  return update.code == ir::Opcode::compact ? std::span(update.operands).first(2)
                                            : std::span(update.operands).subspan(1);
}

}  // namespace fw::rewrites
