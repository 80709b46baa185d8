#include "ir/repeats.hpp"

#include <algorithm>
#include <ranges>

#include "ir/analysis.hpp"
#include "ir/rewriter.hpp"

namespace fw::ir {
namespace {

/// A result of a `repeat` and the corresponding argument of its region are live together.
std::vector<bool> find_live_repeat_values(const Function& function) {
  std::vector<bool> is_live(function.values.size());
  Values pending = function.body().yields;
  while (!pending.empty()) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (is_live[to_index(id)]) continue;
    is_live[to_index(id)] = true;
    const Value& value = function[id];
    const bool is_argument = value.op == no_op;
    const Op& op = function[is_argument ? function[value.region].owner : value.op];
    if (op.code != Opcode::repeat) {
      pending.append_range(op.operands);
      for (const RegionId region : op.regions) pending.append_range(function[region].yields);
    } else if (!is_argument || value.index > 0) {
      const std::size_t index = value.index - (is_argument ? 1 : 0);
      pending.insert(pending.end(),
                     {op.operands[index], op.results[index], function[op.regions[0]].yields[index]});
    }
  }
  return is_live;
}

double count_unrolled_operations(const Function& function, RegionId region) {
  double count = 0;
  for (const OpId id : function[region].ops) {
    const Op& op = function[id];
    const double factor = op.code == Opcode::repeat ? static_cast<double>(get_repeat_count(op)) : 1;
    count += factor;
    for (const RegionId inner : op.regions) count += factor * count_unrolled_operations(function, inner);
  }
  return count;
}

/// Whether the index of `gather` is the iteration index of its `repeat` plus a constant, and always in range.
bool gathers_at_valid_counter(const Function& function, const Op& gather) {
  const Region& body = function[gather.parent];
  const Op* sum = function.get_producer(gather.operands[1], Opcode::add);
  const Op* start =
      sum != nullptr ? function.get_producer(sum->operands[1], Opcode::runtime_constant) : nullptr;
  if ((start != nullptr ? sum->operands[0] : gather.operands[1]) != body.arguments[0]) return false;
  const auto first = static_cast<std::int64_t>(start != nullptr ? get_constant_bits(*start) : 0);
  return first >= 0 &&
         get_repeat_count(function[body.owner]) <= function.shape(gather.operands[0])[0] - first;
}

class RepeatUnroller : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Op& op) override {
    if (op.code != Opcode::repeat) return clone(op);
    Values values = get_mapped(op.operands);
    for (std::int64_t iteration = 0; iteration < get_repeat_count(op); ++iteration) {
      values.insert(values.begin(), builder().integer(DType::int64, iteration));
      map(old()[op.regions[0]].arguments, values);
      values = inline_region(op.regions[0]);
    }
    map(op.results, values);
  }
};

}  // namespace

bool has_repeat(const Function& function, RegionId region) {
  return std::ranges::any_of(function[region].ops,
                             [&](OpId id) { return function[id].code == Opcode::repeat; });
}

bool can_fail_in_some_iteration(const Function& function, const Op& op) {
  if (op.code != Opcode::repeat) return can_fail(function, op);
  return std::ranges::any_of(function[op.regions[0]].ops, [&](OpId id) {
    const Op& inner = function[id];
    return inner.code == Opcode::gather ? !gathers_at_valid_counter(function, inner)
                                        : can_fail_in_some_iteration(function, inner);
  });
}

void remove_dead_carried_values(Function& function) {
  const std::vector<bool> is_live = find_live_repeat_values(function);
  function.walk(body_region, [&](OpId id) {
    Op& op = function[id];
    if (op.code != Opcode::repeat) return;
    Region& body = function[op.regions[0]];
    std::uint32_t live_count = 0;
    for (std::size_t index = 0; index < op.results.size(); ++index) {
      if (!is_live[to_index(op.results[index])]) continue;
      op.operands[live_count] = op.operands[index];
      body.yields[live_count] = body.yields[index];
      function.values[to_index(op.results[live_count] = op.results[index])].index = live_count;
      ++live_count;
      function.values[to_index(body.arguments[live_count] = body.arguments[index + 1])].index = live_count;
    }
    for (Values* values : {&op.operands, &op.results, &body.yields}) values->resize(live_count);
    body.arguments.resize(live_count + 1);
  });
  remove_dead_code(function);
}

std::optional<Function> unroll_repeats(const Function& function, std::int64_t max_operation_count) {
  if (count_unrolled_operations(function, body_region) > static_cast<double>(max_operation_count))
    return std::nullopt;
  Function unrolled = RepeatUnroller(function).run();
  remove_dead_code(unrolled);
  return unrolled;
}

}  // namespace fw::ir
