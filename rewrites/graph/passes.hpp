#pragma once

#include "rewrites/pass.hpp"

// Passes on the graph and fused levels. Each source file has an example. No pass leaves dead operations, but
// unused results of groups and regions are left to `drop_dead_outputs`.
namespace fw::rewrites {

/// Gives each tile of a large `scatter` its own bins, so that threads can share it.
int privatize_scatters(ir::Function& function, const Context& context);

/// Moves a `reshape` that would need a copy to the inputs, or toward the results.
int move_reshapes(ir::Function& function, const Context& context);

/// Splits the loops that read an array of several pieces at their boundaries, so that it is never stored.
int split_pieces(ir::Function& function, const Context& context);

/// Converts a reduction over sliding windows to a stencil, or to a column reduction.
int slide_windows(ir::Function& function, const Context& context);

/// Fixes the order in which each float sum and product combines its terms.
int order_sums(ir::Function& function, const Context& context);

/// Applies exact algebraic rules, folds constants, and converts an `if` with empty arms to `where`.
int simplify(ir::Function& function, const Context& context);

/// Clones each `if` and `while` once per shape of its results.
int split_regions(ir::Function& function, const Context& context);

/// Expands short reductions into elementwise operations. It is the first step of `push_views`.
int unroll_reductions(ir::Function& function, const Context& context);

/// Moves views toward the inputs, and reshapes of reductions toward the results, so that neither prevents
/// fusion.
int push_views(ir::Function& function, const Context& context);

/// Splits a long `stack` into parts, each of which is a kernel of bounded size.
int split_stacks(ir::Function& function, const Context& context);

/// Partitions the operations into `fused` groups, leaving only inputs, constants, views and updates outside.
/// Existing groups may merge, but are never split.
int fuse(ir::Function& function, const Context& context);
/// Like `fuse`, but with a separate group for each operation.
int isolate(ir::Function& function, const Context& context);

/// Rematerialises a temporary in the groups that read it, where that is cheaper than a store and a load.
int recompute(ir::Function& function, const Context& context);

/// Removes the unused results of groups and regions, and the operations that only they need.
int drop_dead_outputs(ir::Function& function, const Context& context);

/// Converts compare-and-select to a minimum or a maximum. It accepts graphs and loop nests.
int select_to_minmax(ir::Function& function, const Context& context);

}  // namespace fw::rewrites
