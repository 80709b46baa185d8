#pragma once

#include <cstdint>
#include <ranges>
#include <vector>

#include "ir/reduction.hpp"
#include "rewrites/graph/groups.hpp"

namespace fw::rewrites {

using NodeId = std::uint32_t;
inline constexpr NodeId no_node = UINT32_MAX;

/// The loops that an operation or a group requires.
struct IterationSpace {
  ir::Shape shape;
  bool has_reduction = false;  ///< Also true for a reduction over no axis.
  AxisSet reduced;
  ir::ValueId layout_value = ir::no_value;  ///< Has this shape; its layout gives the loop order.
  ir::SumOrder sum_order;

  /// Whether one loop nest can implement both.
  [[nodiscard]] bool is_compatible_with(const IterationSpace& other) const {
    return have_same_extents(shape, other.shape) &&
           (!has_reduction || !other.has_reduction || reduced == other.reduced) &&
           sum_order.is_compatible_with(other.sum_order);
  }
  /// Whether `value` is the shape of a reduction's result.
  [[nodiscard]] bool is_reduced_shape(const ir::Shape& value) const;
};

/// One use of a node's result by another node.
struct FusionEdge {
  enum class Kind : std::uint8_t { direct, view, table, update };

  NodeId producer = no_node;
  NodeId consumer = no_node;
  ir::ValueId value = ir::no_value;
  Kind kind = Kind::direct;
};

/// An operation of the body that must be put in a group, an existing group, or an update, which stays alone.
struct FusionNode {
  ir::OpId op = ir::no_op;
  IterationSpace space;
  /// It uses the results of a reduction, and has that reduction's iteration space.
  bool is_epilogue = false;
  /// Operations on the full domain may use its reduced results in the same kernel, row by row.
  bool fuses_rows = false;
  /// The function returns one of its results, or a view of one.
  bool is_returned = false;
  int depth = 0;            ///< The length of the longest path that ends here.
  int reduction_depth = 0;  ///< The maximum number of reductions on a path that ends here.
  std::vector<FusionEdge> inputs;
  std::vector<FusionEdge> uses;
  ir::Values arrays;  ///< The arrays of more than one element that it reads, directly or through a view.
};

/// The dataflow graph of a function's body. Inputs, constants and views are not nodes, and neither is an
/// `index` unless it must be materialised.
class FusionGraph {
 public:
  explicit FusionGraph(const ir::Function& function);

  [[nodiscard]] const ir::Function& get_function() const { return function_; }
  [[nodiscard]] NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  const FusionNode& operator[](NodeId id) const { return nodes_[id]; }
  FusionNode& operator[](NodeId id) { return nodes_[id]; }

  /// The node that computes a value of the body, or the source of that view; `no_node` if there is none.
  [[nodiscard]] NodeId find_node(ir::ValueId value) const { return value_nodes_[ir::to_index(value)]; }
  /// The nodes whose results the function returns, in order.
  [[nodiscard]] std::vector<NodeId> get_roots() const;

  /// Whether the value is smaller than the iteration space of its producer.
  [[nodiscard]] bool is_reduced(const FusionEdge& edge) const;
  /// Whether the value can be passed in registers, provided that the iteration spaces are compatible.
  [[nodiscard]] bool may_fuse(const FusionEdge& edge) const;
  bool have_same_loop_order(const IterationSpace& a, const IterationSpace& b);

 private:
  void add_node(ir::OpId id);
  void add_input_edges(NodeId id);
  void inherit_iteration_space(FusionNode& node) const;
  [[nodiscard]] IterationSpace get_iteration_space(const ir::Op& op) const;
  bool can_fuse_rows(const IterationSpace& space);

  const ir::Function& function_;
  std::vector<FusionNode> nodes_;
  std::vector<NodeId> value_nodes_;
  MemoryOrders orders_;
};

/// The vertices reachable from `roots`, each after those that `children(vertex)` lists.
template <class Children>
std::vector<NodeId> list_post_order(NodeId count, const std::vector<NodeId>& roots, Children&& children) {
  struct Visit {
    NodeId vertex;
    bool is_leaving;
  };
  std::vector<NodeId> order;
  std::vector<bool> entered(count);
  std::vector<Visit> pending;
  const auto push_unvisited = [&](const std::vector<NodeId>& vertices) {
    for (const NodeId vertex : std::views::reverse(vertices)) {
      if (!entered[vertex]) pending.push_back({vertex, false});
    }
  };
  for (push_unvisited(roots); !pending.empty();) {
    const Visit visit = pending.back();
    pending.pop_back();
    if (visit.is_leaving) {
      order.push_back(visit.vertex);
    } else if (!entered[visit.vertex]) {
      entered[visit.vertex] = true;
      pending.push_back({visit.vertex, true});
      push_unvisited(children(visit.vertex));
    }
  }
  return order;
}

}  // namespace fw::rewrites
