#pragma once

#include <vector>

#include "rewrites/graph/fusion_graph.hpp"

namespace fw::rewrites {

/// Partitions a `FusionGraph` into convex groups: no path leaves a group and re-enters it.
///
/// Every group has a level, and an edge between two groups always leads from a higher level to a lower one.
/// No path connects groups of the same level, so merging them preserves convexity without a search.
class FusionPartition {
 public:
  struct Group {
    IterationSpace space;
    CodeSize size;
    ir::Values arrays;  ///< Read from memory, in ascending order.
    double stores = 0;  ///< `stores + loads` counts toward `CostModel::max_kernel_arrays`.
    double loads = 0;
    int level = 0;
    std::vector<FusionEdge> inputs;  ///< From other groups.
  };

  /// Each node starts in a separate group.
  explicit FusionPartition(FusionGraph& graph);

  /// Merges groups greedily, and returns the number of merges.
  int merge_groups();

  /// The representative node of the group that contains `node`.
  NodeId find_group(NodeId node);
  const Group& operator[](NodeId group) const { return groups_[group]; }
  /// Whether one kernel can contain the code and the arrays of both groups, with its limits multiplied by
  /// `limit_factor`.
  bool fits_one_kernel(NodeId a, NodeId b, double limit_factor = 1);

  /// The nodes of each group. Both the groups and their nodes are in topological order.
  std::vector<std::vector<NodeId>> schedule_groups();

 private:
  [[nodiscard]] const ir::Op& get_op(NodeId id) const { return graph_.get_function()[graph_[id].op]; }
  std::vector<std::vector<NodeId>> sort_in_program_order(std::vector<std::vector<NodeId>> members);
  void assign_group(NodeId id);
  bool try_join_group(NodeId id, NodeId group);
  [[nodiscard]] bool can_absorb(const Group& group, const FusionNode& node) const;
  [[nodiscard]] double count_weighted_loads(const ir::Values& arrays) const;
  ir::Values list_merged_arrays(NodeId a, NodeId b);
  void merge_adjacent_groups();
  bool try_merge(NodeId a, NodeId b);
  bool raise_producer_levels(NodeId lower, NodeId upper);
  void merge_into(NodeId a, NodeId b);

  FusionGraph& graph_;
  std::vector<NodeId> order_;
  std::vector<NodeId> parents_;
  std::vector<Group> groups_;
  int merge_count_ = 0;
};

}  // namespace fw::rewrites
