#pragma once

#include <optional>

#include "ir/rewriter.hpp"
#include "rewrites/graph/backward_slice.hpp"

namespace fw::rewrites {

/// Whether `view` only prepends axes of extent 1, as broadcasting does.
bool is_padding_only(const ir::ViewMap& view, const ir::Shape& source);

/// Whether `view` has all elements of `source`, in the same C order.
bool is_c_order_reshape(const ir::ViewMap& view, const ir::Shape& source);

/// The part of `view` that applies to an operand that broadcasts to its source. Leading unit axes are left to
/// broadcasting.
ir::ViewMap get_operand_view(const ir::ViewMap& view, const ir::Shape& operand);

/// The same for a gather's table, whose first axis is not sliced.
ir::ViewMap get_table_view(const ir::ViewMap& view, const ir::Shape& table);

/// Whether `view` selects every element of an operand that broadcasts to its source.
bool selects_all_elements(const ir::ViewMap& view, const ir::Shape& operand);

/// Whether operations can be cloned through `view`. An empty view selects no elements, and a table needs one
/// more axis than the view.
bool can_clone_through(const ir::ViewMap& view);

ir::ViewMap get_view_map(const ir::Function& function, const ir::Op& view);

/// A rewriter that can clone elementwise operations for only the elements that a view selects.
class SliceCloner : public ir::Rewriter {
 public:
  using Rewriter::Rewriter;

 protected:
  /// Builds the replacement of an operation of the body. Nested operations are cloned with their region.
  virtual void rewrite_outermost(const ir::Op& op) = 0;

  /// Clones the slice of `roots` at the insertion point, and returns `view` of each root. The roots must be
  /// in one region and have the shape of the view's source. Their slice must contain no reduction and no
  /// view.
  ir::Values clone_through_view(const ir::Values& roots, const ir::ViewMap& view,
                                const SliceBoundary& is_boundary);
  /// The same for some results of one operation, without its producers. A `piece` other than 0 replaces its
  /// own.
  ir::Values clone_results(const ir::Values& results, const ir::ViewMap& view, std::uint32_t piece = 0);

  /// Returns `view` of a leaf of the slice.
  virtual ir::ValueId get_leaf(ir::ValueId value, const ir::ViewMap& view) {
    return builder().view(get_mapped(value), view);
  }

 private:
  void rewrite(const ir::Op& op) final;
  // A `ViewMap` is large, and must stay out of the stack frames that recur for each nested region.
  [[gnu::noinline]] ir::ValueId get_clone(ir::ValueId value);
  [[gnu::noinline]] void add_type(std::vector<ir::Type>& types, ir::ValueId value) const;
  void inherit_origin(const ir::Op& op);
  void clone_op(ir::OpId id);
  [[gnu::noinline]] ir::ValueId clone_simple_op(const ir::Op& op);
  ir::ValueId clone_stack(const ir::Op& op);
  ir::RegionId finish_region(ir::RegionId region, const std::vector<std::size_t>& yields);
  void clone_if(const ir::Op& op);
  void clone_while(const ir::Op& op);

  std::optional<BackwardSlice> slice_;
  ir::Values clones_;
  const ir::ViewMap* view_ = nullptr;
  std::uint32_t piece_ = 0;
};

}  // namespace fw::rewrites
