#include "frontend/tree.hpp"

#include <utility>

namespace fw::frontend {

const std::string& get_source(const Tree& tree) { return tree.source; }

const std::vector<std::string>& get_input_names(const Tree& tree) { return tree.input_names; }

const std::vector<std::size_t>& get_updated_inputs(const Tree& tree) { return tree.updated_inputs; }
std::size_t get_result_count(const Tree& tree) { return tree.results.size(); }

ResultContainer get_result_container(const Tree& tree) { return tree.result_container; }

bool is_shape_independent(const Tree& tree) { return tree.is_shape_independent; }

std::vector<std::size_t> find_required_inputs(const Tree& tree, std::span<const std::size_t> results) {
  std::vector<Dependency> roots;
  for (const std::size_t result : results) roots.push_back(tree.results[result]);
  return tree.dependencies.find_inputs(std::move(roots));
}

}  // namespace fw::frontend
