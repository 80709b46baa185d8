// Moves views out from between operations that could fuse. A view moves toward the inputs:
//
//   %a = exp %x                        %v = view %x[::2]
//   %b = view %a[::2]           =>     %b = exp %v
//
// The reshape that drops a reduction's axes moves toward the results:
//
//   %s = reduce_sum %x : f32[8,1]      %s = reduce_sum %x : f32[8,1]
//   %v = view %s : f32[8]       =>     %r = sqrt %s : f32[8,1]
//   %y = sqrt %v : f32[8]              %y = view %r : f32[8]
#include <algorithm>
#include <deque>
#include <ranges>

#include "ir/analysis.hpp"
#include "rewrites/graph/groups.hpp"
#include "rewrites/graph/passes.hpp"
#include "rewrites/graph/slice_cloner.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

bool is_view_of_computed_value(const Function& function, const Op& op) {
  return op.code == Opcode::view &&
         get_op_info(function.get_producer(op.operands[0])->code).kind != OpKind::source;
}

/// The used results, or none if their shapes differ.
Values get_uniform_results(const Function& function, const Op& op, const std::vector<int>& uses) {
  const Values results = get_used_results(op, uses);
  return has_mixed_shapes(function, results) ? Values{} : results;
}

/// For each value that could be computed in the epilogue of a reduction, that reduction's result. The two
/// shapes differ only in axes of extent 1.
Values find_source_reductions(const Function& function, const std::vector<int>& uses) {
  Values reductions(function.values.size(), no_value);
  for (const OpId id : function.body().ops) {
    const Op& op = function[id];
    if (is_reduction(op.code)) {
      for (const ValueId result : op.results) reductions[to_index(result)] = result;
    } else if (op.code == Opcode::view && reductions[to_index(op.operands[0])] != no_value) {
      const bool is_reshape = get_view_map(function, op).is_reshape(function.shape(op.operands[0]));
      if (is_reshape) reductions[to_index(op.result())] = reductions[to_index(op.operands[0])];
    } else if (is_pointwise(op)) {
      for_each_capture(function, op, [&](ValueId value, bool is_table) {
        const ValueId reduction = reductions[to_index(value)];
        if (is_table || reduction == no_value) return;
        for (const ValueId result : op.results) {
          if (uses[to_index(result)] == 0 ||
              !have_same_extents(function.shape(value), function.shape(result)))
            continue;
          ValueId& latest = reductions[to_index(result)];
          latest = latest == no_value ? reduction : std::max(latest, reduction);
        }
      });
    }
  }
  return reductions;
}

/// Computes a reduction's epilogue with the reduced axes present (`keepdims`), and drops them afterwards.
class ReshapeSinker : public SliceCloner {
 public:
  explicit ReshapeSinker(const Function& function)
      : SliceCloner(function),
        uses_(count_uses(function)),
        source_reductions_(find_source_reductions(function, uses_)) {}

  [[nodiscard]] int get_rewrite_count() const {
    const auto is_rewritten = [&](OpId id) { return needs_reshape(old()[id]) || needs_padding(old()[id]); };
    return static_cast<int>(std::ranges::count_if(old().body().ops, is_rewritten));
  }

 private:
  [[nodiscard]] const Shape& get_keepdims_shape(ValueId value) const {
    return old().shape(source_reductions_[to_index(value)] == no_value ? value
                                                                       : source_reductions_[to_index(value)]);
  }

  /// Whether its operands must be reshaped for it to be computed in the `keepdims` shape.
  [[nodiscard]] bool needs_reshape(const Op& op) const {
    const auto is_reshaped = [&](ValueId value) {
      return !have_same_extents(get_keepdims_shape(value), old().shape(value));
    };
    if (!is_pointwise(op) || std::ranges::none_of(op.results, is_reshaped)) return false;
    const Values results = get_uniform_results(old(), op, uses_);
    return !results.empty() && can_clone_through(ViewMap::identity(get_keepdims_shape(results[0])));
  }

  /// Whether the leading axes that a reduction dropped can be restored on `operand`.
  [[nodiscard]] bool can_restore_axes(const Op& op, ValueId operand) const {
    const Shape& keepdims_shape = get_keepdims_shape(operand);
    const std::size_t rank =
        std::max(old().shape(op.result()).size(), get_keepdims_shape(op.result()).size());
    return keepdims_shape.size() > old().shape(operand).size() && keepdims_shape.size() <= rank &&
           have_same_extents(keepdims_shape, old().shape(operand));
  }

  [[nodiscard]] bool needs_padding(const Op& op) const {
    return is_elementwise(op.code) &&
           std::ranges::any_of(op.operands, [&](ValueId operand) { return can_restore_axes(op, operand); });
  }

  ValueId emit_reshape(ValueId value, const Shape& shape) {
    return builder().view(value, ViewMap::reshape(builder().shape(value), shape));
  }

  void rewrite_reshaped(const Op& op) {
    const Values results = get_uniform_results(old(), op, uses_);
    const Shape& shape = old().shape(results[0]);
    const Values clones = clone_results(results, ViewMap::reshape(shape, get_keepdims_shape(results[0])));
    for (std::size_t k = 0; k < results.size(); ++k) map(results[k], emit_reshape(clones[k], shape));
  }

  void rewrite_padded(const Op& op) {
    Type type = old().type(op.result());
    Values operands;
    for (const ValueId operand : op.operands) {
      operands.push_back(can_restore_axes(op, operand)
                             ? emit_reshape(get_mapped(operand), get_keepdims_shape(operand))
                             : get_mapped(operand));
      type.shape = pad_shape(type.shape, builder().shape(operands.back()).size());
    }
    const ValueId result = builder().emit(op.code, std::move(operands), type, op.attributes);
    map(op.result(), emit_reshape(result, old().shape(op.result())));
  }

  void rewrite_outermost(const Op& op) override {
    if (op.code == Opcode::view) {
      map(op.result(), builder().view(get_mapped(op.operands[0]), get_view_map(old(), op)));
    } else if (op.code == Opcode::insert) {
      const ViewMap view = ViewMap::decode(op.attributes, old().shape(op.operands[1]));
      map(op.result(), builder().insert(get_mapped(op.operands[0]), old().shape(op.result()),
                                        get_mapped(op.operands[1]), view));
    } else if (needs_reshape(op)) {
      rewrite_reshaped(op);
    } else if (needs_padding(op)) {
      rewrite_padded(op);
    } else {
      clone(op);
    }
  }

  std::vector<int> uses_;
  Values source_reductions_;
};

/// Computes an operation that is used through only one view for just the elements of that view, in their
/// order.
class ViewPropagator : public SliceCloner {
 public:
  explicit ViewPropagator(const Function& function)
      : SliceCloner(function),
        uses_(count_uses(function)),
        source_reductions_(find_source_reductions(function, uses_)),
        fallible_(find_fallible_values(function)),
        demands_(function.ops.size()) {
    for (const ValueId value : function.body().yields) {
      demand_all(value);
      // A kernel stores directly into a result that only adds or drops unit axes, so such a view is free.
      const Op* view = function.get_producer(value, Opcode::view);
      if (view != nullptr && uses_[to_index(value)] == 1 &&
          get_view_map(function, *view).is_reshape(function.shape(view->operands[0])))
        demand_all(view->operands[0]);
    }
    for (const OpId id : std::views::reverse(function.body().ops)) propagate_demand(id);
  }

  [[nodiscard]] int get_rewrite_count() const { return rewrite_count_; }

 private:
  struct Demand {
    const ViewMap* view = nullptr;  // the only view through which the results are used, or null
    bool needs_all_elements = false;
  };

  Demand& get_demand(ValueId value) { return demands_[to_index(old()[value].op)]; }
  void demand_all(ValueId value) { get_demand(value) = {nullptr, true}; }

  void demand_view(ValueId value, const ViewMap& view) {
    Demand& demand = get_demand(value);
    if (demand.needs_all_elements || is_padding_only(view, old().shape(value)) ||
        (demand.view != nullptr && *demand.view != view)) {
      demand_all(value);
    } else if (demand.view == nullptr) {
      demand.view = &views_.emplace_back(view);
    }
  }

  [[nodiscard]] bool may_push(const Op& op, const ViewMap& view) const {
    if (op.code == Opcode::view) return true;
    if (!(is_pointwise(op) || op.code == Opcode::stack) || !can_clone_through(view)) return false;
    const Values results = get_uniform_results(old(), op, uses_);
    if (results.empty() || source_reductions_[to_index(results[0])] != no_value) return false;
    // Overlapping windows would compute an element several times, which is for `recompute` to decide.
    if (view.shape.product() > old().shape(results[0]).product()) return false;
    // An element that is not computed raises no error, and a view of a stack may omit an entire operand.
    const bool may_lose_error =
        op.code == Opcode::stack ? fallible_[to_index(results[0])] : can_fail(old(), op);
    return !may_lose_error ||
           selects_all_elements(view, old().shape(op.code == Opcode::gather ? op.operands[1] : results[0]));
  }

  /// The part of the source of `view` that is used.
  ViewMap get_source_view(const Op& view) {
    const ViewMap* outer = get_demand(view.result()).view;
    return outer == nullptr ? get_view_map(old(), view) : get_view_map(old(), view).compose(*outer);
  }

  /// Such a view is equivalent to broadcasting, which does not prevent fusion.
  bool becomes_copy(const Op& view) {
    return is_view_of_computed_value(old(), view) &&
           is_padding_only(get_source_view(view), old().shape(view.operands[0]));
  }

  void propagate_demand(OpId id) {
    const Op& op = old()[id];
    Demand& demand = demands_[to_index(id)];
    if (demand.view != nullptr && !may_push(op, *demand.view)) demand = {nullptr, true};
    if (op.code == Opcode::view) {
      demand_view(op.operands[0], get_source_view(op));
      rewrite_count_ += becomes_copy(op) ? 1 : 0;
      return;
    }
    rewrite_count_ += demand.view != nullptr ? 1 : 0;
    for_each_capture(old(), op, [&](ValueId value, bool is_table) {
      if (is_table || demand.view == nullptr) {
        demand_all(value);
      } else {
        demand_view(value, get_operand_view(*demand.view, old().shape(value)));
      }
    });
  }

  ValueId get_leaf(ValueId value, const ViewMap& view) override {
    return get_demand(value).view != nullptr ? get_mapped(value) : SliceCloner::get_leaf(value, view);
  }

  void rewrite_outermost(const Op& op) override {
    if (op.code == Opcode::view) {
      const ViewMap view = get_source_view(op);
      map(op.result(), becomes_copy(op) ? builder().broadcast_to(get_mapped(op.operands[0]), view.shape)
                                        : get_leaf(op.operands[0], view));
    } else if (const ViewMap* view = get_demand(op.result()).view) {
      const Values results = get_uniform_results(old(), op, uses_);
      map(results, clone_results(results, *view));
    } else {
      clone(op);
    }
  }

  std::vector<int> uses_;
  Values source_reductions_;
  std::vector<bool> fallible_;
  std::vector<Demand> demands_;
  std::deque<ViewMap> views_;
  int rewrite_count_ = 0;
};

template <class Step>
int move_views(Function& function) {
  const auto blocks_fusion = [&](OpId id) { return is_view_of_computed_value(function, function[id]); };
  if (std::ranges::none_of(function.body().ops, blocks_fusion)) return 0;
  Step step(function);
  const int count = step.get_rewrite_count();
  if (count > 0) {
    function = step.run();
    remove_dead_code(function);
  }
  return count;
}

}  // namespace

int push_views(Function& function, const Context& context) {
  const int unrolled_count = unroll_reductions(function, context);
  const int sunk_count = move_views<ReshapeSinker>(function);
  return unrolled_count + sunk_count + move_views<ViewPropagator>(function);
}

}  // namespace fw::rewrites
