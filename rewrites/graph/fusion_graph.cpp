#include "rewrites/graph/fusion_graph.hpp"

#include <algorithm>
#include <utility>

#include "ir/analysis.hpp"
#include "rewrites/cost_model.hpp"
#include "rewrites/graph/backward_slice.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

/// For each value, whether it is returned, viewed, the table of a gather, or an operand of an update.
std::vector<bool> find_materialized_values(const Function& function) {
  std::vector<bool> needed(function.values.size());
  for (const ValueId value : function.body().yields) needed[to_index(value)] = true;
  function.walk(body_region, [&](OpId id) {
    const Op& op = function[id];
    if (op.code == Opcode::view || op.code == Opcode::gather) needed[to_index(op.operands[0])] = true;
    for (const ValueId operand : op.operands)
      needed[to_index(operand)] = needed[to_index(operand)] || is_update(op.code);
  });
  return needed;
}

}  // namespace

bool IterationSpace::is_reduced_shape(const Shape& value) const {
  return !reduced.empty() && get_broadcast_axes(value, shape) == reduced &&
         count_elements_along(value, reduced) == 1;
}

FusionGraph::FusionGraph(const Function& function)
    : function_(function), value_nodes_(function.values.size(), no_node), orders_(function) {
  const std::vector<bool> in_memory = find_materialized_values(function);
  nodes_.reserve(function.body().ops.size());
  for (const OpId id : function.body().ops) {
    const Op& op = function[id];
    if (op.code == Opcode::view && !function.constant_bits(op.operands[0])) {
      value_nodes_[to_index(op.result())] = find_node(op.operands[0]);
    } else if (get_op_info(op.code).kind != OpKind::source ||
               (is_generated(op.code) && in_memory[to_index(op.result())])) {
      add_node(id);
    }
  }
  for (const NodeId id : get_roots()) nodes_[id].is_returned = true;
}

std::vector<NodeId> FusionGraph::get_roots() const {
  std::vector<NodeId> ids;
  for (const ValueId value : function_.body().yields) {
    if (find_node(value) != no_node) ids.push_back(find_node(value));
  }
  return ids;
}

void FusionGraph::add_node(OpId id) {
  const Op& op = function_[id];
  for (const ValueId result : op.results) value_nodes_[to_index(result)] = size();
  FusionNode& node = nodes_.emplace_back();
  node.op = id;
  node.space = get_iteration_space(op);
  add_input_edges(size() - 1);
  if (node.space.has_reduction) {
    ++node.reduction_depth;
    node.fuses_rows = can_fuse_rows(node.space);
  } else if (node.reduction_depth > 0 && !is_update(op.code) &&
             CodeSize::measure_with_regions(function_, op).may_be_epilogue()) {
    inherit_iteration_space(node);
  }
}

IterationSpace FusionGraph::get_iteration_space(const Op& op) const {
  if (op.code != Opcode::fused && !is_reduction(op.code)) {
    const ValueId layout_value = find_largest_result(function_, op);
    return {.shape = function_.shape(layout_value), .layout_value = layout_value};
  }
  const Domain domain = Domain::of(function_, op);
  const ValueId layout_value = op.code == Opcode::fused ? find_layout_value(function_, op) : op.operands[0];
  return {domain.shape, domain.reduces() || CodeSize::measure_with_regions(function_, op).has_reduction,
          to_axis_set(domain.reduced), layout_value, SumOrder::of(function_, op)};
}

void FusionGraph::add_input_edges(NodeId id) {
  FusionNode& node = nodes_[id];
  for_each_capture(function_, function_[node.op], [&](ValueId value, bool is_table) {
    const NodeId producer = find_node(value);
    const bool is_stored = producer != no_node || function_.get_producer(value, Opcode::index) == nullptr;
    if (const ValueId source = get_view_source(function_, value);
        is_stored && function_.shape(source).product() > 1) {
      node.arrays.push_back(source);
      if (is_column_view(function_, value)) node.arrays.push_back(value);
    }
    if (producer == no_node) return;
    const bool is_view = function_[value].op != nodes_[producer].op;
    const bool involves_update =
        is_update(function_[node.op].code) || is_update(function_[nodes_[producer].op].code);
    const FusionEdge::Kind kind = involves_update ? FusionEdge::Kind::update
                                  : is_table      ? FusionEdge::Kind::table
                                  : is_view       ? FusionEdge::Kind::view
                                                  : FusionEdge::Kind::direct;
    node.inputs.push_back({producer, id, value, kind});
    nodes_[producer].uses.push_back(node.inputs.back());
    node.depth = std::max(node.depth, nodes_[producer].depth + 1);
    node.reduction_depth = std::max(node.reduction_depth, nodes_[producer].reduction_depth);
  });
  std::ranges::sort(node.arrays);
  node.arrays.erase(std::ranges::unique(node.arrays).begin(), node.arrays.end());
}

/// A node can share a kernel only with the last of the reductions whose results it uses.
void FusionGraph::inherit_iteration_space(FusionNode& node) const {
  const FusionNode* last = nullptr;
  for (const FusionEdge& edge : node.inputs) {
    const FusionNode& producer = nodes_[edge.producer];
    if (edge.kind == FusionEdge::Kind::direct && is_reduced(edge) &&
        producer.space.is_reduced_shape(node.space.shape) &&
        (last == nullptr || producer.reduction_depth >= last->reduction_depth)) {
      last = &producer;
    }
  }
  if (last == nullptr) return;
  const std::size_t rank = node.space.shape.size();
  node.space = last->space;
  node.space.shape = pad_shape(node.space.shape, rank);
  node.is_epilogue = true;
  node.fuses_rows = last->fuses_rows;
}

bool FusionGraph::is_reduced(const FusionEdge& edge) const {
  const IterationSpace& space = nodes_[edge.producer].space;
  return !space.reduced.empty() && !have_same_extents(function_.shape(edge.value), space.shape);
}

bool FusionGraph::may_fuse(const FusionEdge& edge) const {
  return edge.kind == FusionEdge::Kind::direct &&
         (!is_reduced(edge) || nodes_[edge.consumer].is_epilogue || nodes_[edge.producer].fuses_rows);
}

bool FusionGraph::have_same_loop_order(const IterationSpace& a, const IterationSpace& b) {
  return orders_.get_axes_innermost_first(a.layout_value) == orders_.get_axes_innermost_first(b.layout_value);
}

bool FusionGraph::can_fuse_rows(const IterationSpace& space) {
  const std::int64_t row_length = count_elements_along(space.shape, space.reduced);
  const std::int64_t row_count =
      count_elements_along(space.shape, AxisSet::make_prefix(space.shape.size()) - space.reduced);
  if (row_length <= CostModel::fusion_max_unrolled_extent) return true;
  if (space.shape.product() > CostModel::max_small_domain_elements &&
      (row_count < CostModel::min_fused_row_count || row_length > CostModel::max_fused_row_elements))
    return false;
  if (row_count == 1) return true;
  const Dims order = orders_.get_axes_innermost_first(space.layout_value);
  AxisSet innermost;
  for (std::size_t k = 0; k < order.size() && std::cmp_less(k, space.reduced.size()); ++k) {
    innermost.insert(order[k]);
  }
  return innermost == space.reduced;
}

}  // namespace fw::rewrites
