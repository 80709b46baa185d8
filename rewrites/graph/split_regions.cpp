// Clones each `if` and `while` once per shape of its used results, so that each clone has one iteration
// space.
//
//   %a, %b = if %c {...} {...} : f32[8], f32[4,8]    =>    %a = if %c {...} {...} : f32[8]
//                                                          %b = if %c {...} {...} : f32[4,8]
#include <algorithm>

#include "ir/analysis.hpp"
#include "rewrites/graph/groups.hpp"
#include "rewrites/graph/passes.hpp"
#include "rewrites/graph/slice_cloner.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

bool is_control_flow(const Op& op) { return get_op_info(op.code).kind == OpKind::control; }

class RegionSplitter : public SliceCloner {
 public:
  explicit RegionSplitter(const Function& function) : SliceCloner(function), uses_(count_uses(function)) {}

  [[nodiscard]] bool needs_split(const Op& op) const {
    return is_control_flow(op) && has_mixed_shapes(old(), get_used_results(op, uses_));
  }

 private:
  void rewrite_outermost(const Op& op) override {
    if (!needs_split(op)) {
      clone(op);
      return;
    }
    for (Values remaining = get_used_results(op, uses_); !remaining.empty();) {
      const Shape& shape = old().shape(remaining.front());
      Values same_shape_results;
      std::erase_if(remaining, [&](ValueId value) {
        if (old().shape(value) == shape) same_shape_results.push_back(value);
        return old().shape(value) == shape;
      });
      map(same_shape_results, clone_results(same_shape_results, ViewMap::identity(shape)));
    }
  }

  std::vector<int> uses_;
};

}  // namespace

int split_regions(Function& function, const Context& context) {
  const auto is_mixed = [&](const Op& op) {
    return is_control_flow(op) && has_mixed_shapes(function, op.results);
  };
  if (std::ranges::none_of(function.ops, is_mixed)) return 0;
  // An unused result may be larger than the used ones, so this cannot be left to an optional pass.
  drop_dead_outputs(function, context);

  RegionSplitter splitter(function);
  const auto count =
      std::ranges::count_if(function.body().ops, [&](OpId id) { return splitter.needs_split(function[id]); });
  if (count > 0) function = splitter.run();
  return static_cast<int>(count);
}

}  // namespace fw::rewrites
