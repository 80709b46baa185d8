// Guards an expensive operation that only one arm of a `where` uses, so that it is skipped for a vector in
// which no lane selects that arm.
//
//   %e = exp %x                    %e = if %c { yield (exp %x) } { yield 0.0 }
//   %y = where %c, %e, %x    =>    %y = where %c, %e, %x
#include <optional>
#include <ranges>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "ir/analysis.hpp"
#include "ir/rewriter.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/loops/passes.hpp"

namespace fw::rewrites {
namespace {

using namespace ir;

/// A value is used only where `condition` equals `required_value`, or everywhere if there is no condition.
struct Guard {
  ValueId condition = no_value;
  bool required_value = true;

  friend bool operator==(const Guard&, const Guard&) = default;
};

class GuardAnalysis {
 public:
  explicit GuardAnalysis(const Function& function)
      : function_(function), value_guards_(function.values.size()) {
    visit_region(body_region);
  }

  [[nodiscard]] const std::unordered_map<const Op*, Guard>& get_guarded_ops() const { return guarded_ops_; }

 private:
  void record_use(ValueId value, const Guard& guard) {
    std::optional<Guard>& known = value_guards_[to_index(value)];
    known = known.value_or(guard) == guard ? guard : Guard{};
  }

  void visit_region(RegionId region) {
    for (const ValueId value : function_[region].yields) record_use(value, {});
    for (const OpId id : std::views::reverse(function_[region].ops)) {
      const Op& op = function_[id];
      for (const RegionId inner : op.regions) visit_region(inner);
      const bool is_pure = is_elementwise(op.code) && !has_flag(op.code, flag::can_fail);
      const Guard guard = is_pure ? value_guards_[to_index(op.result())].value_or(Guard{}) : Guard{};
      if (guard.condition != no_value && is_profitable(op, guard.condition)) guarded_ops_[&op] = guard;
      for (std::size_t k = 0; k < op.operands.size(); ++k) {
        const bool is_arm = op.code == Opcode::where && k > 0;
        // A guard is valid within one iteration of a loop, so it does not propagate to values outside the
        // region.
        const bool is_local = function_[op.operands[k]].region == region;
        record_use(op.operands[k], !is_local ? Guard{} : is_arm ? Guard{op.operands[0], k == 1} : guard);
      }
    }
  }

  [[nodiscard]] bool is_profitable(const Op& op, ValueId condition) const {
    const Shape& shape = function_.shape(condition);
    return broadcasts_to(shape, function_.shape(op.result())) &&
           get_op_info(op.code).cost >= (shape.empty() ? CostModel::min_uniformly_skipped_instructions
                                                       : CostModel::min_skipped_instructions) &&
           is_float(function_.dtype(op.result()));
  }

  const Function& function_;
  std::vector<std::optional<Guard>> value_guards_;
  std::unordered_map<const Op*, Guard> guarded_ops_;
};

class GuardInserter : public Rewriter {
 public:
  GuardInserter(const Function& function, const GuardAnalysis& guards)
      : Rewriter(function, Hoisting::off), guards_(guards) {}

 private:
  void rewrite(const Op& op) override {
    if (!emitted_.insert(&op).second) return;
    const auto found = guards_.get_guarded_ops().find(&op);
    constexpr int max_recursion_depth = 32;
    if (found == guards_.get_guarded_ops().end() || depth_ == max_recursion_depth) {
      clone(op);
      return;
    }
    emit_condition_early(found->second.condition);
    builder().inherit_origin(op);
    ValueId condition = get_mapped(found->second.condition);
    if (!found->second.required_value) condition = builder().apply(Opcode::bit_not, {condition});
    builder().open({}, Hoisting::off);
    clone(op);
    const RegionId then_region = builder().close({get_mapped(op.result())});
    builder().open({}, Hoisting::off);
    const RegionId else_region = builder().close({builder().integer(old().dtype(op.result()), 0)});
    map(op.results, builder().if_(condition, then_region, else_region));
  }

  /// Emits `condition` and its dependencies now, before the operation that it guards.
  void emit_condition_early(ValueId condition) {
    std::set<OpId> missing;
    for (Values pending{condition}; !pending.empty();) {
      const ValueId value = pending.back();
      pending.pop_back();
      if (get_mapped(value) != no_value || !missing.insert(old()[value].op).second) continue;
      for (const ValueId used : find_free_values(old(), *old().get_producer(value))) pending.push_back(used);
    }
    ++depth_;
    for (const OpId id : missing) rewrite(old()[id]);
    --depth_;
  }

  const GuardAnalysis& guards_;
  std::unordered_set<const Op*> emitted_;
  int depth_ = 0;
};

}  // namespace

int skip_arms(Function& function, const Context& /*context*/) {
  const GuardAnalysis guards(function);
  const auto rewrite_count = static_cast<int>(guards.get_guarded_ops().size());
  if (rewrite_count > 0) function = GuardInserter(function, guards).run();
  return rewrite_count;
}

}  // namespace fw::rewrites
