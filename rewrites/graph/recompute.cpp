// Rematerialisation. Clones the operations that compute a temporary into the groups that read it, where that
// is cheaper than a store and a load. `recompute_plan.cpp` selects the temporaries.
//
//   %t = fused { yield (mul %x, %x) }        %a = view %x[1:]
//   %a = view %t[1:]                    =>   %b = view %x[:-1]
//   %b = view %t[:-1]                        %y = fused { yield (sub (mul %a, %a), (mul %b, %b)) }
//   %y = fused { yield (sub %a, %b) }
#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "rewrites/graph/groups.hpp"
#include "rewrites/graph/passes.hpp"
#include "rewrites/graph/recompute_plan.hpp"
#include "rewrites/graph/slice_cloner.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

/// Applies a plan. Each clone is inserted just before its first use, to keep its live range short.
class Recomputer : public SliceCloner {
 public:
  Recomputer(const Function& function, const std::vector<Recomputation>& plan) : SliceCloner(function) {
    for (const Recomputation& step : plan) steps_[step.reader].push_back(&step);
  }

 private:
  struct Clone {
    const Recomputation* step;
    ValueId value = no_value;
  };

  /// The clone in the current group that replaces `view` of `value`, or null.
  Clone* find_clone(ValueId value, const ViewMap& view) {
    const auto entries = clones_.find(get_view_source(old(), value));
    if (entries == clones_.end()) return nullptr;
    const ViewedArray viewed = ViewedArray::resolve(old(), value, view);
    const auto entry =
        std::ranges::find_if(entries->second, [&](const Clone& c) { return c.step->view == viewed.view; });
    return entry == entries->second.end() ? nullptr : &*entry;
  }

  ValueId get_leaf(ValueId value, const ViewMap& view) override {
    const ValueId outer = get_group_result(old(), value);
    const Clone* entry = find_clone(outer, view);
    return entry != nullptr ? entry->value : SliceCloner::get_leaf(outer, view);
  }

  void build_step(const Recomputation& step) {
    const Values values = clone_through_view(get_yields(old(), step.results), step.view, [&](ValueId value) {
      return std::ranges::find(step.leaves, value) != step.leaves.end();
    });
    for (std::size_t k = 0; k < values.size(); ++k) find_clone(step.results[k], step.view)->value = values[k];
  }

  void build_with_leaves(const Recomputation* first) {
    std::vector<const Recomputation*> steps{first};
    for (std::size_t next = 0; next < steps.size(); ++next) {
      for (const ValueId leaf : steps[next]->leaves) {
        const ValueId value = get_group_result(old(), leaf);
        if (!clones_.contains(get_view_source(old(), value))) continue;
        const Clone* entry = find_clone(value, get_operand_view(steps[next]->view, old().shape(value)));
        if (entry->value == no_value && std::ranges::find(steps, entry->step) == steps.end())
          steps.push_back(entry->step);
      }
    }
    std::ranges::sort(steps, std::greater());  // the plan lists users before their leaves
    for (const Recomputation* step : steps) build_step(*step);
  }

  void rewrite_reader(const Op& group, const std::vector<const Recomputation*>& steps) {
    for (const Recomputation* step : steps) {
      for (const ValueId result : step->results) clones_[result].push_back({step});
    }
    std::unordered_map<ValueId, ValueId> in_memory;
    builder().open({}, Hoisting::off);
    for (const OpId id : old()[group.regions[0]].ops) {
      for_each_capture(old(), old()[id], [&](ValueId value, bool /*is_table*/) {
        const Clone* entry = find_clone(value, ViewMap::identity(old().shape(value)));
        if (entry == nullptr || !in_memory.try_emplace(value, get_mapped(value)).second) return;
        if (entry->value == no_value) build_with_leaves(entry->step);
        map(value, entry->value);
      });
      clone(old()[id]);
    }
    const RegionId region = builder().close(get_mapped(old()[group.regions[0]].yields));
    for (const auto& [value, original] : in_memory) map(value, original);
    clones_.clear();

    std::vector<Type> types;
    for (const ValueId result : group.results) types.push_back(old().type(result));
    builder().inherit_origin(group);
    const OpId id = builder().create(Opcode::fused, {}, types, group.attributes, {region});
    map(group.results, builder().function()[id].results);
  }

  void rewrite_outermost(const Op& op) override {
    const auto steps = op.code == Opcode::fused ? steps_.find(old()[op.regions[0]].owner) : steps_.end();
    if (steps == steps_.end()) {
      clone(op);
    } else {
      rewrite_reader(op, steps->second);
    }
  }

  std::unordered_map<OpId, std::vector<const Recomputation*>> steps_;
  std::unordered_map<ValueId, std::vector<Clone>> clones_;
};

bool has_temporary(const Function& function) {
  bool found = false;
  for (const OpId id : function.body().ops) {
    if (function[id].code != Opcode::fused) continue;
    for_each_capture(function, function[id], [&](ValueId value, bool is_table) {
      found = found || (!is_table &&
                        function.get_producer(get_view_source(function, value), Opcode::fused) != nullptr);
    });
  }
  return found;
}

}  // namespace

int recompute(Function& function, const Context& context) {
  if (!has_temporary(function)) return 0;
  const std::vector<Recomputation> plan = plan_recomputation(function, context.get_cost_model());
  if (plan.empty()) return 0;

  std::unordered_set<ValueId> recomputed;
  for (const Recomputation& step : std::views::reverse(plan)) {
    for (const ValueId value : get_yields(function, step.results)) {
      if (!recomputed.insert(value).second || context.remarks == nullptr) continue;
      const Op& op = *function.get_producer(value);
      context.remarks->push_back(
          {op.source_offset,
           describe_result(op) + " is computed where it is used, which costs less than storing it"});
    }
  }
  function = Recomputer(function, plan).run();
  remove_dead_code(function);
  return static_cast<int>(recomputed.size());
}

}  // namespace fw::rewrites
