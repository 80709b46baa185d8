#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "frontend/tree.hpp"

namespace fw::frontend {

/// Appends to a tree, for the parser and for `Expr`. Each scope gets a separate variable for each name that
/// it references; `resolve_names` later binds those that belong to an enclosing scope.
class TreeWriter {
 public:
  explicit TreeWriter(Tree& tree);

  /// Appends a node to the open block.
  Index add_node(Node::Kind kind, ir::SourceOffset source_offset, std::size_t index = 0);
  void add_constant(const Value& value, ir::SourceOffset source_offset);
  void add_operator(Operator op, ir::SourceOffset source_offset) {
    add_node(Node::Kind::operator_, source_offset, ir::to_index(op));
  }
  void add_call(Call call, ir::SourceOffset source_offset);
  /// Returns the most recently added node.
  [[nodiscard]] Index get_last_node() const { return static_cast<Index>(tree_.nodes.size() - 1); }

  /// Open blocks share one stack of nodes: `finish_block` moves the nodes added since `get_block_start` into
  /// a new block.
  [[nodiscard]] std::size_t get_block_start() const { return pending_.size(); }
  Index finish_block(std::size_t block_start);

  Index find_or_add_variable(std::string_view name, ir::SourceOffset source_offset);
  Index add_temporary();

  [[nodiscard]] Index get_current_scope() const { return scope_; }
  void open_scope(std::string_view name, ir::SourceOffset source_offset);
  void close_scope() { scope_ = tree_.scopes[scope_].parent; }
  void reopen_scope(Index scope) { scope_ = scope; }

 private:
  Tree& tree_;
  std::vector<Index> pending_;
  Index scope_ = no_index;
  std::vector<std::unordered_map<std::string_view, Index>> names_;  // for each scope
};

/// Binds names and calls, finds the inputs and the results, and enforces the limits.
void analyze_tree(Tree& tree);

}  // namespace fw::frontend
