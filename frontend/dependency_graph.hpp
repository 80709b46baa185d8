#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "frontend/value.hpp"

namespace fw::frontend {

/// A data-dependence graph that records which inputs each value is computed from. Each interior node joins
/// two other nodes.
class DependencyGraph {
 public:
  /// The node of an unknown value that depends on no input.
  static constexpr Dependency no_inputs{1};

  explicit DependencyGraph(std::size_t input_count = 0) : input_count_(input_count) {}

  static Dependency get_input_node(std::size_t input) {
    return static_cast<Dependency>(first_input_index + input);
  }
  Dependency join(Dependency a, Dependency b);
  /// Adds the node of a loop-carried value. `add_back_edge` supplies further sources later.
  Dependency add_loop_node(Dependency initial);
  void add_back_edge(Dependency loop_node, Dependency next);
  [[nodiscard]] std::vector<std::size_t> find_inputs(std::vector<Dependency> worklist) const;

 private:
  static constexpr std::size_t first_input_index = 2;
  [[nodiscard]] std::size_t get_first_join_index() const { return first_input_index + input_count_; }

  std::size_t input_count_;
  std::vector<std::array<Dependency, 2>> joins_;
};

}  // namespace fw::frontend
