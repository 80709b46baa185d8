#include "frontend/dependency_graph.hpp"

#include <utility>

namespace fw::frontend {

Dependency DependencyGraph::join(Dependency a, Dependency b) {
  if (a > b) std::swap(a, b);
  if (a <= no_inputs || a == b) return b;
  joins_.push_back({a, b});
  return static_cast<Dependency>(get_first_join_index() + joins_.size() - 1);
}

Dependency DependencyGraph::add_loop_node(Dependency initial) {
  joins_.push_back({initial, Dependency::none});
  return static_cast<Dependency>(get_first_join_index() + joins_.size() - 1);
}

void DependencyGraph::add_back_edge(Dependency loop_node, Dependency next) {
  const std::size_t index = ir::to_index(loop_node) - get_first_join_index();
  const Dependency sources = join(joins_[index][1], next);
  joins_[index][1] = sources;
}

std::vector<std::size_t> DependencyGraph::find_inputs(std::vector<Dependency> worklist) const {
  std::vector<bool> is_visited(get_first_join_index() + joins_.size());
  while (!worklist.empty()) {
    const std::size_t node = ir::to_index(worklist.back());
    worklist.pop_back();
    if (is_visited[node]) continue;
    is_visited[node] = true;
    if (node < get_first_join_index()) continue;
    for (const Dependency source : joins_[node - get_first_join_index()]) worklist.push_back(source);
  }
  std::vector<std::size_t> inputs;
  for (std::size_t input = 0; input < input_count_; ++input) {
    if (is_visited[first_input_index + input]) inputs.push_back(input);
  }
  return inputs;
}

}  // namespace fw::frontend
