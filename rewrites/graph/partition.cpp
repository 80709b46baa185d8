#include "rewrites/graph/partition.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <numeric>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "rewrites/cost_model.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

/// Visiting the deepest operand first keeps few values live and puts short chains next to their users, so
/// that a group that reaches its size limit is split where few values are live.
std::vector<NodeId> sort_depth_first(const FusionGraph& graph) {
  std::vector<NodeId> producers;
  return list_post_order(graph.size(), graph.get_roots(), [&](NodeId id) -> const std::vector<NodeId>& {
    producers.clear();
    for (const FusionEdge& edge : graph[id].inputs) producers.push_back(edge.producer);
    std::ranges::sort(producers, {},
                      [&](NodeId producer) { return std::pair(-graph[producer].depth, producer); });
    return producers;
  });
}

bool contains_control_flow(const Function& function, const Op& op) {
  if (op.code != Opcode::fused) return !op.regions.empty();
  return std::ranges::any_of(function[op.regions[0]].ops,
                             [&](OpId id) { return !function[id].regions.empty(); });
}

}  // namespace

FusionPartition::FusionPartition(FusionGraph& graph)
    : graph_(graph), order_(sort_depth_first(graph)), parents_(graph.size()) {
  std::iota(parents_.begin(), parents_.end(), NodeId{0});
  groups_.reserve(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Op& op = graph.get_function()[graph[id].op];
    const double stores = static_cast<double>(op.results.size()) *
                          (graph[id].is_returned ? 1 : CostModel::temporary_array_weight);
    groups_.push_back({graph[id].space, CodeSize::measure_with_regions(graph.get_function(), op),
                       std::move(graph[id].arrays), stores});
    groups_.back().loads = count_weighted_loads(groups_.back().arrays);
  }
}

NodeId FusionPartition::find_group(NodeId node) {
  while (parents_[node] != node) node = parents_[node] = parents_[parents_[node]];
  return node;
}

int FusionPartition::merge_groups() {
  for (const NodeId id : std::views::reverse(order_)) assign_group(id);
  if (std::cmp_less(merge_count_ + 1, order_.size())) merge_adjacent_groups();
  return merge_count_;
}

/// Schedules a node as late as possible: in the group of its earliest consumers, or else one level above
/// them.
void FusionPartition::assign_group(NodeId id) {
  const FusionNode& node = graph_[id];
  int& level = groups_[id].level;
  for (const FusionEdge& edge : node.uses) {
    level = std::max(level, groups_[find_group(edge.consumer)].level + (graph_.may_fuse(edge) ? 0 : 1));
  }
  NodeId earliest = no_node;
  for (const FusionEdge& edge : node.uses) {
    const NodeId group = find_group(edge.consumer);
    if (groups_[group].level != level || group == earliest) continue;
    if (earliest == no_node) {
      earliest = group;
      continue;
    }
    // A common scalar operand does not justify merging two loops over arrays.
    const bool is_worth_merging = node.space.shape.product() > 1 || groups_[group].space.shape.product() <= 1;
    if (!is_worth_merging || !try_merge(earliest, group)) {
      ++level;
      return;
    }
    earliest = find_group(earliest);
  }
  if (earliest != no_node && !try_join_group(id, earliest)) ++level;
}

/// Whether a node that is smaller than the group's domain would still be computed only once per element.
bool FusionPartition::can_absorb(const Group& group, const FusionNode& node) const {
  const Shape& shape = node.space.shape;
  if (node.space.has_reduction || group.space.shape.product() == 0 ||
      !CodeSize::measure_with_regions(graph_.get_function(), graph_.get_function()[node.op])
           .scan_axes.empty())
    return false;
  if (get_broadcast_axes(shape, group.space.shape).is_subset_of(group.size.stacked_axes)) return true;
  return shape.product() == 1 &&
         !contains_control_flow(graph_.get_function(), graph_.get_function()[node.op]);
}

bool FusionPartition::try_join_group(NodeId id, NodeId group) {
  FusionNode& node = graph_[id];
  Group& node_group = groups_[id];
  const Group& destination_group = groups_[group];
  const auto is_inside = [&](const FusionEdge& edge) { return find_group(edge.consumer) == group; };
  const auto is_external_or_epilogue = [&](const FusionEdge& edge) {
    return !is_inside(edge) || graph_[edge.consumer].is_epilogue;
  };
  const bool escapes = node.is_returned || !std::ranges::all_of(node.uses, is_inside);

  const bool is_compatible = node.space.is_compatible_with(destination_group.space);
  const bool is_epilogue = !is_compatible && !node.space.has_reduction && node_group.size.may_be_epilogue() &&
                           destination_group.space.is_reduced_shape(node.space.shape) &&
                           std::ranges::all_of(node.uses, is_external_or_epilogue);
  const bool is_absorbed = !is_compatible && !is_epilogue && !escapes && can_absorb(destination_group, node);
  if (!is_compatible && !is_epilogue && !is_absorbed) return false;

  const CodeSize size = node_group.size;
  const double stores = node_group.stores;
  if (is_absorbed)
    node_group.size.invariant_instructions += std::exchange(node_group.size.unrolled_instructions, 0);
  if (!escapes && !size.has_reduction) node_group.stores = 0;  // an accumulator counts as an array
  if (!fits_one_kernel(group, id,
                       node.depth < CostModel::short_chain_depth ? CostModel::short_chain_limit_factor : 1)) {
    node_group.size = size;
    node_group.stores = stores;
    return false;
  }
  if (!is_compatible) node_group.space = destination_group.space;
  if (is_epilogue) {
    node.space = destination_group.space;
    node.is_epilogue = true;
  }
  merge_into(group, id);
  return true;
}

double FusionPartition::count_weighted_loads(const Values& arrays) const {
  const auto inputs =
      std::ranges::count(arrays, no_node, [&](ValueId array) { return graph_.find_node(array); });
  return static_cast<double>(inputs) +
         CostModel::temporary_array_weight * static_cast<double>(std::ssize(arrays) - inputs);
}

Values FusionPartition::list_merged_arrays(NodeId a, NodeId b) {
  Values combined;
  combined.reserve(groups_[a].arrays.size() + groups_[b].arrays.size());
  std::ranges::set_union(groups_[a].arrays, groups_[b].arrays, std::back_inserter(combined));
  std::erase_if(combined, [&](ValueId array) {
    const NodeId source_node = graph_.find_node(array);
    const NodeId group = source_node == no_node ? no_node : find_group(source_node);
    return group == a || group == b;
  });
  return combined;
}

bool FusionPartition::fits_one_kernel(NodeId a, NodeId b, double limit_factor) {
  const Group& first = groups_[a];
  const Group& second = groups_[b];
  if (!first.size.fits_size_limit(second.size, first.space.shape, limit_factor)) return false;
  // An epilogue has the loops of its reduction even in a group without it, and a scan cannot run in those.
  const bool has_scan = !first.size.scan_axes.empty() || !second.size.scan_axes.empty();
  if (has_scan && (first.space.has_reduction || second.space.has_reduction)) return false;
  const double limit = std::max({limit_factor * CostModel::max_kernel_arrays, first.stores + first.loads,
                                 second.stores + second.loads});
  const double stores = first.stores + second.stores;
  return stores + first.loads + second.loads <= limit ||
         stores + count_weighted_loads(list_merged_arrays(a, b)) <= limit;
}

/// `a` represents the merged group.
void FusionPartition::merge_into(NodeId a, NodeId b) {
  Group& destination_group = groups_[a];
  destination_group.arrays = list_merged_arrays(a, b);
  destination_group.loads = count_weighted_loads(destination_group.arrays);
  const Group source_group = std::move(groups_[b]);
  parents_[b] = a;
  ++merge_count_;
  const std::size_t rank = std::max(destination_group.space.shape.size(), source_group.space.shape.size());
  if (source_group.space.has_reduction && !destination_group.space.sum_order.is_fixed())
    destination_group.space = source_group.space;
  destination_group.space.shape = pad_shape(destination_group.space.shape, rank);
  destination_group.size += source_group.size;
  destination_group.stores += source_group.stores;
  destination_group.level = std::max(destination_group.level, source_group.level);
  destination_group.inputs.insert(destination_group.inputs.end(), source_group.inputs.begin(),
                                  source_group.inputs.end());
  std::erase_if(destination_group.inputs,
                [&](const FusionEdge& edge) { return find_group(edge.producer) == a; });
}

/// Raises every transitive producer of `lower`, except `upper`, above the level of `upper`. Returns false and
/// changes nothing if a path connects the two through a third group, or if the search reaches its limit.
bool FusionPartition::raise_producer_levels(NodeId lower, NodeId upper) {
  std::vector<std::pair<NodeId, int>> old_levels{{lower, groups_[lower].level}};
  groups_[lower].level = groups_[upper].level;
  std::size_t remaining_steps = groups_[lower].inputs.size() + CostModel::max_cycle_search_edges;
  for (std::size_t next = 0; next < old_levels.size(); ++next) {
    const NodeId group = old_levels[next].first;
    for (const FusionEdge& edge : groups_[group].inputs) {
      const NodeId producer = find_group(edge.producer);
      if (remaining_steps-- == 0 || (producer == upper && (group != lower || !graph_.may_fuse(edge)))) {
        for (const auto& [raised, level] : std::views::reverse(old_levels)) groups_[raised].level = level;
        return false;
      }
      if (producer != upper && groups_[producer].level <= groups_[group].level) {
        old_levels.emplace_back(producer, std::exchange(groups_[producer].level, groups_[group].level + 1));
      }
    }
  }
  return true;
}

bool FusionPartition::try_merge(NodeId a, NodeId b) {
  if (a == b || !groups_[a].space.is_compatible_with(groups_[b].space) || !fits_one_kernel(a, b))
    return false;
  if (groups_[a].level < groups_[b].level) std::swap(a, b);
  if (groups_[a].level != groups_[b].level && !raise_producer_levels(b, a)) return false;
  merge_into(a, b);
  return true;
}

/// Merges each group with its producers, then with groups that read the same arrays, then with any compatible
/// group. Siblings with different layouts stay separate, unless a launch costs more than a strided loop.
void FusionPartition::merge_adjacent_groups() {
  std::vector<NodeId> roots;
  for (const NodeId id : order_) {
    const NodeId group = find_group(id);
    if (group == id) roots.push_back(id);
    std::ranges::copy_if(graph_[id].inputs, std::back_inserter(groups_[group].inputs),
                         [&](const FusionEdge& edge) { return find_group(edge.producer) != group; });
  }
  std::ranges::sort(roots, {}, [&](NodeId group) { return std::pair(-groups_[group].level, group); });

  const auto merge_with_sibling = [&](NodeId id, std::vector<NodeId>& earlier) {
    for (const NodeId other : std::views::reverse(earlier)) {
      const IterationSpace& space = groups_[find_group(id)].space;
      const IterationSpace& other_space = groups_[find_group(other)].space;
      if (find_group(other) == find_group(id)) return;
      // Separate pieces of a split loop share machine code, which one kernel for both would duplicate.
      if (!space.is_compatible_with(other_space) || get_op(id).piece != get_op(other).piece) continue;
      const bool is_profitable = space.shape.product() <= CostModel::max_small_domain_elements ||
                                 graph_.have_same_loop_order(space, other_space);
      if (is_profitable && try_merge(find_group(other), find_group(id))) return;
    }
    if (earlier.size() == CostModel::max_sibling_candidates) earlier.erase(earlier.begin());
    earlier.push_back(id);
  };
  std::unordered_map<ValueId, std::vector<NodeId>> readers;
  std::unordered_map<std::int64_t, std::vector<NodeId>> by_size;
  for (const NodeId id : roots) {
    if (is_update(get_op(id).code)) continue;
    const Values arrays = groups_[find_group(id)].arrays;
    const std::vector<FusionEdge> inputs = groups_[find_group(id)].inputs;
    for (const FusionEdge& edge : inputs) {
      if (graph_.may_fuse(edge)) try_merge(find_group(edge.producer), find_group(id));
    }
    for (const ValueId array : arrays) merge_with_sibling(id, readers[array]);
    merge_with_sibling(id, by_size[groups_[find_group(id)].space.shape.product()]);
  }
}

/// A program reads an array before it updates it, so in this order most updates can be in place.
std::vector<std::vector<NodeId>> FusionPartition::sort_in_program_order(
    std::vector<std::vector<NodeId>> members) {
  std::vector<int> pending_input_counts(graph_.size());
  for (const NodeId id : order_) {
    for (const FusionEdge& edge : graph_[id].inputs)
      pending_input_counts[find_group(id)] += find_group(edge.producer) != find_group(id) ? 1 : 0;
  }
  std::map<NodeId, NodeId> ready_groups;  // by their last node
  const auto enqueue_if_ready = [&](NodeId group) {
    if (pending_input_counts[group] == 0) ready_groups[std::ranges::max(members[group])] = group;
  };
  for (const NodeId id : order_) {
    if (find_group(id) == id) enqueue_if_ready(id);
  }
  std::vector<std::vector<NodeId>> groups;
  while (!ready_groups.empty()) {
    const NodeId group = ready_groups.extract(ready_groups.begin()).mapped();
    for (const NodeId id : groups.emplace_back(std::move(members[group]))) {
      for (const FusionEdge& edge : graph_[id].uses) {
        const NodeId consumer = find_group(edge.consumer);
        if (consumer == group) continue;
        --pending_input_counts[consumer];
        enqueue_if_ready(consumer);
      }
    }
  }
  return groups;
}

std::vector<std::vector<NodeId>> FusionPartition::schedule_groups() {
  std::vector<std::vector<NodeId>> members(graph_.size());
  for (const NodeId id : order_) members[find_group(id)].push_back(id);
  std::vector<NodeId> roots = graph_.get_roots();
  for (NodeId& root : roots) root = find_group(root);

  if (std::ranges::any_of(order_, [&](NodeId id) { return is_update(get_op(id).code); }))
    return sort_in_program_order(std::move(members));

  // Depth first, so that temporaries have short live ranges.
  std::vector<NodeId> producers;
  const auto list_producers = [&](NodeId group) -> const std::vector<NodeId>& {
    producers.clear();
    for (const NodeId id : members[group]) {
      for (const FusionEdge& edge : graph_[id].inputs) producers.push_back(find_group(edge.producer));
    }
    return producers;
  };
  std::vector<std::vector<NodeId>> groups;
  for (const NodeId group : list_post_order(graph_.size(), roots, list_producers)) {
    groups.push_back(std::move(members[group]));
  }
  return groups;
}

}  // namespace fw::rewrites
