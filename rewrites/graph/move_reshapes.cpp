// A `reshape` merges axes, so its operand must be in memory. This pass moves it to where that costs nothing:
// to contiguous inputs, or else past its elementwise users, toward a result.
//
//   %r = reshape (exp %x) : f32[60]                  =>    %r = exp (reshape %x)
//   %y = add (reshape (copy %a : f32[20,3])), %b     =>    %y = reshape (add (copy %a), (view %b :
//   f32[20,3]))
#include <algorithm>
#include <map>
#include <ranges>

#include "ir/analysis.hpp"
#include "ir/nest.hpp"
#include "rewrites/graph/groups.hpp"
#include "rewrites/graph/passes.hpp"
#include "rewrites/graph/slice_cloner.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

/// The access to an input, to an `index`, or to a view of one.
std::optional<Access> find_source_access(const Function& function, ValueId value) {
  const Op& op = *function.get_producer(value);
  if (op.code == Opcode::input || op.code == Opcode::index) return Access::decode(op.attributes);
  const std::optional<Access> source =
      op.code == Opcode::view ? find_source_access(function, op.operands[0]) : std::nullopt;
  return source.transform(
      [&](const Access& access) { return access.apply_view(get_view_map(function, op)); });
}

bool has_free_reshape(const Function& function, ValueId value, const Shape& shape) {
  const std::optional<Access> access = find_source_access(function, value);
  return access && access->reshape(function.shape(value), shape);
}

bool needs_storage(const Function& function, const Op& op) {
  return op.code == Opcode::reshape &&
         !has_free_reshape(function, op.operands[0], function.shape(op.result())) &&
         !is_update(function.get_producer(get_view_source(function, op.operands[0]))->code);
}

/// Whether `to` only splits axes of `from`, which has as many elements.
bool is_split_of(const Shape& from, const Shape& to) {
  return std::cmp_equal(find_common_merged_shape(from, to).size() + std::ranges::count(from, 1), from.size());
}

class ReshapeMover : public Rewriter {
 public:
  explicit ReshapeMover(const Function& function)
      : Rewriter(function), uses_(count_uses(function)), unmerged_(function.values.size(), no_value) {}

  [[nodiscard]] int get_rewrite_count() const { return rewrite_count_; }

 private:
  /// Computes the operand of `reshape` from reshaped inputs, or returns `no_value`.
  ValueId try_hoisting(const Op& reshape) {
    const ValueId root = reshape.operands[0];
    const Shape& shape = old().shape(reshape.result());
    if (uses_[to_index(root)] != 1) return no_value;
    std::map<ValueId, ValueId> clones;  // in topological order
    for (Values worklist{root}; !worklist.empty();) {
      const ValueId value = worklist.back();
      worklist.pop_back();
      if (!clones.emplace(value, no_value).second || old().shape(value).empty() ||
          (old().shape(value) == old().shape(root) && has_free_reshape(old(), value, shape)))
        continue;
      const Op& op = *old().get_producer(value);
      if (!is_elementwise(op.code) || old().shape(value) != old().shape(root) ||
          clones.size() > CostModel::max_kernel_instructions)
        return no_value;
      worklist.append_range(op.operands);
    }
    for (auto& [value, clone] : clones) {
      const Op& op = *old().get_producer(value);
      builder().inherit_origin(op);
      if (old().shape(value).empty()) {
        clone = get_mapped(value);
      } else if (!is_elementwise(op.code)) {
        clone = builder().reshape(get_mapped(value), shape);
      } else {
        Values operands;
        for (const ValueId operand : op.operands) operands.push_back(clones.at(operand));
        clone = builder().emit(op.code, operands, {old().dtype(value), shape}, op.attributes);
      }
    }
    return clones.at(root);
  }

  /// Computes `op` in the shape that one of its operands had before its reshape.
  bool try_sinking(const Op& op) {
    const Type& type = old().type(op.result());
    const auto reshaped = std::ranges::find_if(op.operands, [&](ValueId operand) {
      return unmerged_[to_index(operand)] != no_value && old().shape(operand) == type.shape;
    });
    if (reshaped == op.operands.end()) return false;
    const Shape& shape = builder().shape(unmerged_[to_index(*reshaped)]);
    Values operands;
    for (const ValueId operand : op.operands) {
      const ValueId unmerged = unmerged_[to_index(operand)];
      if (old().shape(operand).empty()) {
        operands.push_back(get_mapped(operand));
      } else if (unmerged != no_value && old().shape(operand) == type.shape &&
                 builder().shape(unmerged) == shape) {
        operands.push_back(unmerged);
      } else if (is_split_of(type.shape, shape)) {
        const ViewMap view = get_operand_view(ViewMap::split(type.shape, shape), old().shape(operand));
        operands.push_back(builder().view(get_mapped(operand), view));
      } else {
        return false;
      }
    }
    const ValueId result = builder().emit(op.code, operands, {type.dtype, shape}, op.attributes);
    unmerged_[to_index(op.result())] = result;
    map(op.result(), builder().reshape(result, type.shape));
    ++rewrite_count_;
    return true;
  }

  void rewrite(const Op& op) override {
    if (op.parent != body_region) return clone(op);
    if (needs_storage(old(), op)) {
      if (const ValueId hoisted = try_hoisting(op); hoisted != no_value) {
        ++rewrite_count_;
        return map(op.result(), hoisted);
      }
      unmerged_[to_index(op.result())] = get_mapped(op.operands[0]);
    } else if (op.code == Opcode::view) {
      const ViewMap view = get_view_map(old(), op);
      if (is_c_order_reshape(view, old().shape(op.operands[0])))
        unmerged_[to_index(op.result())] = unmerged_[to_index(op.operands[0])];
      return map(op.result(), builder().view(get_mapped(op.operands[0]), view));
    } else if (is_elementwise(op.code) && try_sinking(op)) {
      return;
    }
    clone(op);
  }

  std::vector<int> uses_;
  Values
      unmerged_;  // for each old value, a new one with the same elements in C order that needs no `reshape`
  int rewrite_count_ = 0;
};

}  // namespace

int move_reshapes(Function& function, const Context& /*context*/) {
  if (std::ranges::none_of(function.body().ops,
                           [&](OpId id) { return needs_storage(function, function[id]); }))
    return 0;
  ReshapeMover mover(function);
  function = mover.run();
  remove_dead_code(function);
  return mover.get_rewrite_count();
}

}  // namespace fw::rewrites
