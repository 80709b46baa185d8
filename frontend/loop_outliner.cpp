#include "frontend/loop_outliner.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "ir/analysis.hpp"

namespace fw::frontend {
namespace {

/// A loop that uses its iteration index is unrolled up to this trip count.
constexpr std::int64_t max_unrolled_counter_trip_count = 8;
/// Unrolling turns a gather or a scatter at the iteration index into a view, up to this many operations.
constexpr std::int64_t max_unrolled_indexing_operation_count = 4000;

/// The table of an induction variable has an element for each iteration.
constexpr std::int64_t max_induction_table_length = 1 << 22;

}  // namespace

std::size_t LoopOutliner::add_carried(ir::ValueId initial, ir::ValueId placeholder, ir::ValueId next) {
  if (placeholder == ir::no_value) {
    const auto found = std::ranges::find(carried_, next, &Carried::next);
    if (found != carried_.end()) return found - carried_.begin();
    initial = builder_.broadcast_to(builder_.constant_bits(builder_.dtype(next), 0), builder_.shape(next));
  }
  carried_.push_back({initial, placeholder, next});
  return carried_.size() - 1;
}

std::vector<ir::OpId> LoopOutliner::list_live_operations() const {
  const ir::Function& graph = builder_.function();
  std::unordered_set<ir::ValueId> live_values;
  for (const Carried& carried : carried_) live_values.insert(carried.next);
  std::vector<ir::OpId> ops;
  for (const ir::OpId id : graph.body().ops | std::views::reverse) {
    if (id == graph[iteration_].op) break;
    const auto is_live = [&](ir::ValueId value) { return live_values.contains(value); };
    if (std::ranges::none_of(graph[id].results, is_live)) continue;
    live_values.insert_range(ir::find_free_values(graph, graph[id]));
    ops.push_back(id);
  }
  std::ranges::reverse(ops);
  return ops;
}

void LoopOutliner::classify_variant_operation(const ir::Op& op, bool uses_iteration) {
  const bool is_gather = op.code == ir::Opcode::gather;
  is_elementwise_ = is_elementwise_ && (ir::is_elementwise(op.code) || op.code == ir::Opcode::if_ ||
                                        op.code == ir::Opcode::while_ ||
                                        (is_gather && !variant_values_.contains(op.operands[0])));
  if (uses_iteration &&
      (op.code == ir::Opcode::scatter || (is_gather && !builder_.shape(op.result()).empty())))
    indexes_arrays_by_iteration_ = true;
  for (const ir::RegionId region : op.regions) {
    for (const ir::OpId inner : builder_.function()[region].ops)
      classify_variant_operation(builder_.function()[inner], uses_iteration);
  }
}

void LoopOutliner::analyze_operations() {
  const ir::Function& graph = builder_.function();
  std::unordered_set<ir::ValueId> iteration_values{iteration_};
  std::unordered_set<ir::ValueId> replaced_values;
  replaced_values.insert_range(mapped_ | std::views::keys);
  variant_values_ = iteration_values;
  for (const Carried& carried : carried_) variant_values_.insert(carried.placeholder);
  for (const ir::OpId id : list_live_operations()) {
    const ir::Op& op = graph[id];
    const ir::Values free_values = ir::find_free_values(graph, op);
    const auto uses_any = [&](const std::unordered_set<ir::ValueId>& values) {
      return std::ranges::any_of(free_values, [&](ir::ValueId value) { return values.contains(value); });
    };
    if (uses_any(variant_values_)) {
      const bool uses_iteration = uses_any(iteration_values);
      if (uses_iteration) iteration_values.insert_range(op.results);
      classify_variant_operation(op, uses_iteration);
      variant_values_.insert_range(op.results);
      variant_ops_.push_back(id);
    } else if (uses_any(replaced_values)) {
      replaced_values.insert_range(op.results);
      invariant_ops_.push_back(id);
    }
  }
  uses_iteration_ = iteration_values.size() > 1;
}

bool LoopOutliner::prefers_unrolling(std::int64_t trip_count) const {
  return (uses_iteration_ && trip_count <= max_unrolled_counter_trip_count) ||
         (indexes_arrays_by_iteration_ &&
          trip_count <= max_unrolled_indexing_operation_count / std::ssize(variant_ops_));
}

ir::Values LoopOutliner::get_mapped(ir::Values values) const {
  for (ir::ValueId& value : values) {
    if (const auto found = mapped_.find(value); found != mapped_.end()) value = found->second;
  }
  return values;
}

void LoopOutliner::clone_operation(ir::OpId id) {
  const ir::Function& graph = builder_.function();
  const auto list_types = [&](const ir::Values& values) {
    return values | std::views::transform([&](ir::ValueId value) { return graph.type(value); }) |
           std::ranges::to<std::vector>();
  };
  const auto map_values = [&](const ir::Values& from, const ir::Values& to) {
    for (const auto [key, value] : std::views::zip(from, to)) mapped_[key] = value;
  };
  const ir::Op& op = graph[id];
  std::vector<ir::RegionId> regions;
  for (const ir::RegionId region : op.regions) {
    const ir::Values& arguments = graph[region].arguments;
    map_values(arguments,
               builder_.open(list_types(arguments),
                             op.code == ir::Opcode::repeat ? ir::Hoisting::off : ir::Hoisting::on));
    for (const ir::OpId inner : graph[region].ops) clone_operation(inner);
    regions.push_back(builder_.close(get_mapped(graph[region].yields)));
  }
  builder_.inherit_origin(op);
  const ir::OpId clone = builder_.create(op.code, get_mapped(op.operands), list_types(op.results),
                                         op.attributes, std::move(regions));
  map_values(op.results, graph[clone].results);
}

/// A carried scalar such as `time += dt` would order all tiles of an iteration before those of the next.
void LoopOutliner::precompute_induction_variable(Carried& carried, std::int64_t trip_count) {
  const ir::Op* update = builder_.function().get_producer(carried.next);
  const auto is_update = [&](ir::Opcode code) { return update->code == code; };
  if (!builder_.shape(carried.next).empty() || trip_count > max_induction_table_length ||
      std::ranges::none_of(std::array{ir::Opcode::add, ir::Opcode::sub, ir::Opcode::mul}, is_update) ||
      update->operands[0] != carried.placeholder || variant_values_.contains(update->operands[1]))
    return;
  const ir::Type type{builder_.dtype(carried.next), {trip_count}};
  const ir::ValueId previous = builder_.open({&type, 1}).front();
  const ir::RegionId body =
      builder_.close({builder_.apply(update->code, {previous, get_mapped(update->operands)[1]})});
  carried.table =
      builder_.insert(carried.initial, {trip_count + 1}, builder_.scan({carried.initial}, body, 0).front(),
                      {.shape = type.shape, .start = {1}, .step = {1}, .axis = {0}});
}

ir::Values LoopOutliner::emit_loop(std::int64_t trip_count) {
  for (const ir::OpId id : invariant_ops_) clone_operation(id);
  for (Carried& carried : carried_) {
    if (!is_elementwise_) precompute_induction_variable(carried, trip_count);
  }
  const ir::Values loop_results = emit_carrying_loop(trip_count);
  auto loop_result = loop_results.begin();
  ir::Values results;
  for (const Carried& carried : carried_) {
    results.push_back(carried.table == ir::no_value
                          ? *loop_result++
                          : builder_.view(carried.table, {.start = {trip_count}, .step = {0}, .axis = {-1}}));
  }
  return results;
}

/// Returns the results of the values that are not precomputed.
ir::Values LoopOutliner::emit_carrying_loop(std::int64_t trip_count) {
  std::vector<ir::Type> types{{DType::int64}};
  ir::Values initial;
  ir::Values yields;
  for (const Carried& carried : carried_) {
    if (carried.table != ir::no_value) continue;
    types.push_back(builder_.type(carried.next));
    initial.push_back(carried.initial);
    yields.push_back(carried.next);
  }
  if (yields.empty()) return {};
  const ir::ValueId end = builder_.emit(ir::Opcode::runtime_constant, {}, {DType::int64}, {trip_count});
  const ir::Values arguments = builder_.open(types, is_elementwise_ ? ir::Hoisting::on : ir::Hoisting::off);
  mapped_[iteration_] = arguments[0];
  auto argument = arguments.begin();
  for (const Carried& carried : carried_) {
    mapped_[carried.placeholder] =
        carried.table == ir::no_value ? *++argument : builder_.gather(carried.table, arguments[0]);
  }
  for (const ir::OpId id : variant_ops_) clone_operation(id);
  yields = get_mapped(std::move(yields));
  builder_.inherit_origin(*builder_.function().get_producer(iteration_));
  if (!is_elementwise_) {
    const ir::OpId loop = builder_.create(ir::Opcode::repeat, std::move(initial), std::span(types).subspan(1),
                                          {trip_count}, {builder_.close(std::move(yields))});
    return builder_.function()[loop].results;
  }

  const ir::ValueId next_iteration =
      builder_.apply(ir::Opcode::add, {arguments[0], builder_.integer(DType::int64, 1)});
  yields.insert(yields.begin(), {builder_.apply(ir::Opcode::lt, {next_iteration, end}), next_iteration});
  const ir::RegionId body = builder_.close(std::move(yields));
  initial.insert(initial.begin(), builder_.integer(DType::int64, 0));
  ir::Values results = builder_.while_(builder_.boolean(true), initial, body, trip_count, trip_count);
  results.erase(results.begin());
  return results;
}

}  // namespace fw::frontend
