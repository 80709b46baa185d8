// Loop fusion. `fuse` partitions the operations into groups, each of which becomes one loop nest, so that
// intermediate values stay in registers. `isolate` puts each operation in a separate group.
//
//   %a = mul %x, %x                 %s = fused {domain=[100] reduced=[1]} {
//   %s = reduce_sum %a       =>       %a = mul %x, %x
//                                     yield (reduce_sum %a)
//                                   }
#include <algorithm>
#include <format>
#include <string_view>

#include "ir/analysis.hpp"
#include "ir/rewriter.hpp"
#include "rewrites/graph/backward_slice.hpp"
#include "rewrites/graph/partition.hpp"
#include "rewrites/graph/passes.hpp"

namespace fw::rewrites {

using namespace ir;

namespace {

/// Rebuilds the function with one `fused` operation per group of the partition.
class GroupBuilder : public Rewriter {
 public:
  GroupBuilder(const FusionGraph& graph, FusionPartition& partition)
      : Rewriter(graph.get_function()),
        graph_(graph),
        partition_(partition),
        escapes_(old().values.size()),
        views_(graph.size()) {}

  Function build() {
    find_escaping_values();
    for (const OpId id : old().body().ops) {
      const Op& op = old()[id];
      const NodeId source_node = graph_.find_node(op.result());
      if (source_node == no_node && !is_generated(op.code)) clone(op);
      if (source_node != no_node && graph_[source_node].op != id) views_[source_node].push_back(id);
    }
    for (const std::vector<NodeId>& members : partition_.schedule_groups()) {
      if (const Op& first = old()[graph_[members.front()].op]; is_update(first.code)) {
        clone(first);
      } else {
        build_group(members);
      }
      for (const NodeId id : members) {
        for (const OpId view : views_[id]) clone(old()[view]);
      }
    }
    Function function = builder().finish(get_mapped(old().body().yields));
    for (const OpId id : function.body().ops) {
      if (function[id].code == Opcode::fused) shrink_domain(function, id);
    }
    return function;
  }

 private:
  void find_escaping_values() {
    for (const ValueId value : old().body().yields) escapes_[to_index(value)] = true;
    for (const OpId id : old().body().ops) {
      if (old()[id].code == Opcode::view) escapes_[to_index(old()[id].operands[0])] = true;
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      for (const FusionEdge& edge : graph_[id].uses) {
        if (partition_.find_group(edge.consumer) != partition_.find_group(id))
          escapes_[to_index(edge.value)] = true;
      }
    }
  }

  void build_node(const Op& op) {
    for_each_capture(old(), op, [&](ValueId value, bool /*is_table*/) {
      const Op& producer = *old().get_producer(value);
      if (is_generated(producer.code) && graph_.find_node(value) == no_node) clone(producer);
    });
    if (op.code == Opcode::fused) {
      map(op.results, inline_region(op.regions[0]));
    } else if (op.code == Opcode::view) {  // of a constant, which has no buffer
      builder().inherit_origin(op);
      map(op.result(), builder().emit(Opcode::copy, get_mapped(op.operands), old().type(op.result())));
    } else {
      clone(op);
    }
  }

  void build_group(const std::vector<NodeId>& members) {
    builder().open({}, Hoisting::off);
    Values outputs;
    for (const NodeId id : members) {
      const Op& op = old()[graph_[id].op];
      build_node(op);
      std::ranges::copy_if(op.results, std::back_inserter(outputs),
                           [&](ValueId value) { return escapes_[to_index(value)]; });
    }
    // Merged groups may have computed the same value, which the builder has deduplicated.
    Values yields;
    std::vector<Type> types;
    for (const ValueId value : outputs) {
      if (std::ranges::find(yields, get_mapped(value)) != yields.end()) continue;
      yields.push_back(get_mapped(value));
      types.push_back(old().type(value));
    }
    const RegionId region = builder().close(yields);
    builder().inherit_origin(old()[graph_[members.back()].op]);
    const OpId group =
        builder().create(Opcode::fused, {}, types, get_domain(members.front()).encode(), {region});
    for (const ValueId value : outputs) {
      map(value,
          builder().function()[group].results[std::ranges::find(yields, get_mapped(value)) - yields.begin()]);
    }
  }

  Domain get_domain(NodeId member) {
    const IterationSpace& space = partition_[partition_.find_group(member)].space;
    return {space.shape, to_axis_flags(space.reduced, space.shape.size())};
  }

  const FusionGraph& graph_;
  FusionPartition& partition_;
  std::vector<bool> escapes_;
  std::vector<std::vector<OpId>> views_;  // of each node's results
};

std::string describe_fusion_barrier(const FusionGraph& graph, FusionPartition& partition,
                                    const FusionEdge& edge) {
  if (edge.kind == FusionEdge::Kind::table)
    return "it is a table that is indexed, so all of it must be in memory";
  if (edge.kind == FusionEdge::Kind::update)
    return "its elements are stored at other indices than those at which they are computed";
  if (edge.kind == FusionEdge::Kind::view)
    return "it is read through a slice, a transpose or a change of axes";
  const NodeId producer = partition.find_group(edge.producer);
  const NodeId consumer = partition.find_group(edge.consumer);
  const IterationSpace& from = partition[producer].space;
  const IterationSpace& to = partition[consumer].space;
  if (!have_same_extents(from.shape, to.shape)) {
    return std::format("it is computed in a loop over {} and used in one over {}", to_string(from.shape),
                       to_string(to.shape));
  }
  if (!graph.may_fuse(edge)) return "its reduction must finish before the elements can use it";
  if (!from.is_compatible_with(to))
    return "its kernel and the next reduce different axes, or in different orders";
  if (!(partition[producer].size.scan_axes | partition[consumer].size.scan_axes).empty() &&
      (from.has_reduction || to.has_reduction))
    return "a scan and a reduction do not share a kernel";
  if (!partition.fits_one_kernel(producer, consumer)) return "one kernel for both sides would be too large";
  return "its user also needs a kernel that must run in between";
}

/// Adds a remark for each materialised value, and removes those of an earlier run.
void add_fusion_remarks(const FusionGraph& graph, FusionPartition& partition, std::vector<Remark>& remarks) {
  constexpr std::string_view prefix = "fusion stops at ";
  std::erase_if(remarks, [&](const Remark& remark) { return remark.text.starts_with(prefix); });
  const Function& function = graph.get_function();
  std::vector<bool> explained(function.values.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const FusionEdge& edge : graph[id].uses) {
      // Usually `lower` applies an update in the kernel that computes its operands.
      if (is_update(function[graph[edge.consumer].op].code)) continue;
      ValueId value = get_view_source(function, edge.value);
      if (partition.find_group(edge.consumer) == partition.find_group(id) || explained[to_index(value)])
        continue;
      explained[to_index(value)] = true;
      if (const Op* group = function.get_producer(value, Opcode::fused)) {
        value = function[group->regions[0]].yields[function[value].index];
      }
      const Op& op = *function.get_producer(value);
      remarks.push_back({op.source_offset, std::format("{}{}: {}", prefix, describe_result(op),
                                                       describe_fusion_barrier(graph, partition, edge))});
    }
  }
}

int count_ungrouped_nodes(const FusionGraph& graph) {
  int count = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Opcode code = graph.get_function()[graph[id].op].code;
    count += code != Opcode::fused && !is_update(code) ? 1 : 0;
  }
  return count;
}

}  // namespace

int fuse(Function& function, const Context& context) {
  remove_dead_code(function);
  FusionGraph graph(function);
  FusionPartition partition(graph);
  const int merge_count = partition.merge_groups();
  if (context.remarks != nullptr) add_fusion_remarks(graph, partition, *context.remarks);
  if (merge_count > 0 || count_ungrouped_nodes(graph) > 0) function = GroupBuilder(graph, partition).build();
  return merge_count;
}

int isolate(Function& function, const Context& /*context*/) {
  remove_dead_code(function);
  FusionGraph graph(function);
  FusionPartition partition(graph);
  const int count = count_ungrouped_nodes(graph);
  if (count > 0) function = GroupBuilder(graph, partition).build();
  return count;
}

}  // namespace fw::rewrites
