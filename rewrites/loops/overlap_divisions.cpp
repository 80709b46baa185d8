// List scheduling around divisions and square roots. Moves independent operations into their latency, since
// the CPU's out-of-order window is too small to reach those operations.
//
//   %q = div %a, %b            %q = div %a, %b
//   %r = add %q, %c     =>     %s = mul %d, %e
//   %s = mul %d, %e            %r = add %q, %c
#include <algorithm>
#include <list>
#include <vector>

#include "ir/analysis.hpp"
#include "ir/nest.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/loops/generalize.hpp"
#include "rewrites/loops/passes.hpp"

namespace fw::rewrites {
namespace {

using namespace ir;

/// Schedules a region on a model of a core in which only the divider causes stalls.
class ListScheduler {
 public:
  ListScheduler(const Function& function, std::size_t vector_axis)
      : function_(function), vector_axis_(vector_axis), ready_cycles_(function.values.size()) {}

  /// Keeps the order of `ops`, except that later operations move up to fill each stall.
  std::vector<OpId> schedule_ops(const std::vector<OpId>& ops) {
    std::list<PendingOp> pending;
    for (const OpId id : ops) {
      pending.push_back({id, find_free_values(function_, function_[id])});
      for (const ValueId result : function_[id].results) ready_cycles_[to_index(result)] = unscheduled_cycle;
    }
    std::vector<OpId> scheduled;
    while (!pending.empty()) {
      auto best = pending.begin();
      auto other = best;
      for (int distance = 0; get_start_cycle(*best) > current_cycle_ && ++other != pending.end() &&
                             distance < CostModel::max_lookahead_operations;
           ++distance) {
        if (get_start_cycle(*other) < get_start_cycle(*best) && may_move_up(function_[other->id]))
          best = other;
      }
      move_count_ += best != pending.begin() ? 1 : 0;
      issue_op(*best);
      scheduled.push_back(best->id);
      pending.erase(best);
    }
    return scheduled;
  }

  [[nodiscard]] int get_move_count() const { return move_count_; }

 private:
  struct PendingOp {
    OpId id;
    Values inputs;
  };
  static constexpr double unscheduled_cycle = 1e300;

  [[nodiscard]] double get_start_cycle(const PendingOp& op) const {
    double start = current_cycle_;
    for (const ValueId value : op.inputs) start = std::max(start, ready_cycles_[to_index(value)]);
    return start;
  }

  [[nodiscard]] bool may_move_up(const Op& op) const {
    if (is_rare(op)) return true;  // a part of a math function
    return (is_elementwise(op.code) || op.code == Opcode::load) && !has_flag(op.code, flag::can_fail);
  }

  void issue_op(const PendingOp& next) {
    const Op& op = function_[next.id];
    current_cycle_ = get_start_cycle(next);
    double end_cycle = current_cycle_;
    if (!op.results.empty() && varies_along(function_.shape(op.result()), vector_axis_)) {
      if (op.code == Opcode::div || op.code == Opcode::sqrt) {
        end_cycle = divider_free_cycle_ = std::max(current_cycle_, divider_free_cycle_) +
                                          estimate_cycles(function_, op) * CostModel::division_latency_factor;
      } else {
        end_cycle = current_cycle_ += estimate_cycles(function_, op);
      }
    }
    for (const ValueId result : op.results) ready_cycles_[to_index(result)] = end_cycle;
  }

  const Function& function_;
  std::size_t vector_axis_;
  std::vector<double> ready_cycles_;
  double current_cycle_ = 0;
  double divider_free_cycle_ = 0;
  int move_count_ = 0;
};

}  // namespace

int overlap_divisions(Function& function, const Context& /*context*/) {
  const Op& nest = get_nest_op(function);
  std::vector<RegionId> regions{nest.regions[0]};
  function.walk(nest.regions[0], [&](OpId id) {
    if (function[id].code == Opcode::while_) regions.push_back(function[id].regions[0]);
  });
  ListScheduler scheduler(function, Nest::decode(nest.attributes).get_vector_axis());
  for (const RegionId region : regions) function[region].ops = scheduler.schedule_ops(function[region].ops);
  return scheduler.get_move_count();
}

}  // namespace fw::rewrites
