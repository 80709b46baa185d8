#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "frontend/lexer.hpp"
#include "frontend/tree_writer.hpp"

namespace fw::frontend {

/// Parses `tree.source` by recursive descent. The recursion depth grows only with brackets and indented
/// blocks.
class Parser {
 public:
  explicit Parser(Tree& tree);
  void parse_module();

 private:
  /// An operator whose right operand has not been parsed yet.
  struct PendingOperator {
    Operator op;
    int precedence;
    ir::SourceOffset source_offset;
    bool is_matrix_product = false;  ///< `@` has the precedence of `*`, and calls `matmul`.
  };

  // Tokens and statements, in parse_statements.cpp.
  [[nodiscard]] const Token& peek_token(std::size_t lookahead = 0) const;
  const Token& consume_token();
  bool accept_token(std::string_view text);
  bool accept_token(Token::Kind kind);
  void expect_token(std::string_view text);
  const Token& expect_name();
  [[noreturn]] void throw_syntax_error(const Token& token, Message message) const;
  [[noreturn]] void throw_unexpected_token(Message expected) const;
  void enter_nested();
  void leave_nested() { --depth_; }

  void parse_statement();
  void parse_simple_statement();
  void parse_jump_statement(Node::Kind kind);
  void parse_expression_statement();
  /// Returns the last node of the target that begins at `first`, which must be a subscript.
  Node& require_subscript_target(const Token& first);
  void parse_assignment();
  void parse_augmented_assignment();
  ir::SourceOffset parse_augmented_operand();
  void parse_targets(bool is_list = false);
  void parse_target();
  void parse_import_statement();
  std::string parse_dotted_name();
  void parse_suite();
  void parse_if_statement();
  void parse_while_statement();
  void parse_for_statement();
  void parse_range_arguments();
  void parse_loop_body(const Token& keyword, Index condition, std::size_t block_start);
  void parse_function_definition();
  void parse_parameters();
  void skip_annotation();
  [[nodiscard]] std::size_t find_in_statement(std::string_view symbol) const;

  // Expressions, in parse_expressions.cpp.
  [[nodiscard]] bool is_at_expression() const;
  void parse_expression_list();
  void parse_expression();
  void parse_conditional(std::size_t block_start);
  void parse_disjunction();
  void parse_conjunction();
  void parse_inversion();
  void parse_comparison();
  void parse_identity_test();
  [[noreturn]] void reject_bitwise_chain(ir::SourceOffset start,
                                         std::span<const Token* const> operators) const;
  const Token* parse_arithmetic();
  void reduce_operators(std::size_t stack_base, int precedence);
  void parse_primary();
  void parse_atom();
  void parse_literal();
  void parse_bracketed(std::string_view closing_bracket);
  void parse_name();
  Call parse_library_member(const Token& first);
  void parse_library_constant(const Token& first, const Call& member);
  void parse_member();
  void parse_arguments(Call& call);
  void parse_subscript();
  void parse_subscript_item();
  void add_none_constant() {
    writer_.add_constant(Value::from_kind(Value::Kind::none), peek_token().source_offset);
  }

  Tree& tree_;
  TreeWriter writer_;
  std::vector<Token> tokens_;
  std::size_t position_ = 0;
  int depth_ = 0;
  bool in_loop_ = false;
  std::vector<PendingOperator> operators_;
  /// Maps each imported name to the full path of its module or module member.
  std::unordered_map<std::string_view, std::string> imports_;
};

/// Returns the binary operator whose symbol is `symbol`.
std::optional<Operator> find_binary_operator(std::string_view symbol);
std::optional<Operator> find_unary_operator(std::string_view symbol);
/// Returns the prefix for the module at `path`, if the function table has functions of that module.
std::optional<Prefix> find_module_prefix(std::string_view path);
/// Whether `path` names such a module or its parent package.
bool is_module(std::string_view path);

}  // namespace fw::frontend
