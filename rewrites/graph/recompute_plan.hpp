#pragma once

#include <vector>

#include "ir/function.hpp"
#include "rewrites/cost_model.hpp"

namespace fw::rewrites {

/// An array in memory, and the view through which it is read.
struct ViewedArray {
  ir::ValueId array = ir::no_value;  ///< Never a view.
  ir::ViewMap view;

  /// Composes `view` with the chain of views that defines `value`, a value of the body.
  static ViewedArray resolve(const ir::Function& function, ir::ValueId value, const ir::ViewMap& view);

  friend bool operator==(const ViewedArray&, const ViewedArray&) = default;
};

/// Operations of a producer group that the later group `reader` recomputes.
struct Recomputation {
  ir::OpId reader = ir::no_op;
  ir::Values results;  ///< Of the producer group. They have the same shape.
  ir::ViewMap view;    ///< The view through which `reader` uses them.
  ir::Values leaves;   ///< The inputs: values of the body, and yields that the producer group stores.
};

/// The values that a group yields for these results.
ir::Values get_yields(const ir::Function& function, const ir::Values& results);
/// The group's result that corresponds to a yielded value. A value of the body maps to itself.
ir::ValueId get_group_result(const ir::Function& function, ir::ValueId value);

/// Selects the temporaries that are cheaper to recompute in every reader than to store. Later entries may
/// recompute the leaves of earlier ones.
std::vector<Recomputation> plan_recomputation(const ir::Function& function, const CostModel& cost_model);

}  // namespace fw::rewrites
