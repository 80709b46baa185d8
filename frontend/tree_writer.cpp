#include "frontend/tree_writer.hpp"

#include <algorithm>

#include "frontend/abstract_interpreter.hpp"
#include "frontend/resolver.hpp"

namespace fw::frontend {

TreeWriter::TreeWriter(Tree& tree) : tree_(tree) {
  open_scope("", tree.source.empty() ? ir::no_source_offset : 0);
}

Index TreeWriter::add_node(Node::Kind kind, ir::SourceOffset source_offset, std::size_t index) {
  tree_.nodes.push_back({kind, static_cast<Index>(index), source_offset});
  pending_.push_back(get_last_node());
  return get_last_node();
}

void TreeWriter::add_constant(const Value& value, ir::SourceOffset source_offset) {
  add_node(Node::Kind::constant, source_offset, tree_.constants.size());
  tree_.constants.push_back(value);
}

void TreeWriter::add_call(Call call, ir::SourceOffset source_offset) {
  add_node(Node::Kind::call, source_offset, tree_.calls.size());
  tree_.calls.push_back(std::move(call));
}

Index TreeWriter::finish_block(std::size_t block_start) {
  tree_.blocks.push_back(
      {.nodes = {pending_.begin() + static_cast<std::ptrdiff_t>(block_start), pending_.end()}});
  pending_.resize(block_start);
  return static_cast<Index>(tree_.blocks.size() - 1);
}

Index TreeWriter::find_or_add_variable(std::string_view name, ir::SourceOffset source_offset) {
  const auto [entry, added] = names_[scope_].try_emplace(name, static_cast<Index>(tree_.variables.size()));
  if (added) tree_.variables.push_back({name, scope_, source_offset});
  // An assignment is written after its value.
  ir::SourceOffset& first = tree_.variables[entry->second].source_offset;
  first = std::min(first, source_offset);
  return entry->second;
}

Index TreeWriter::add_temporary() {
  tree_.variables.push_back({.scope = scope_});
  return static_cast<Index>(tree_.variables.size() - 1);
}

void TreeWriter::open_scope(std::string_view name, ir::SourceOffset source_offset) {
  tree_.scopes.push_back({name, source_offset, scope_});
  names_.emplace_back();
  scope_ = static_cast<Index>(tree_.scopes.size() - 1);
}

void analyze_tree(Tree& tree) {
  resolve_names(tree);
  analyze_dependencies(tree);
}

}  // namespace fw::frontend
