#include <format>
#include <utility>

#include "frontend/builtin_names.hpp"
#include "frontend/parser.hpp"

namespace fw::frontend {
namespace {

constexpr int unary_precedence = 7;

int get_precedence(Operator op) {
  switch (op) {
    case Operator::bitwise_or: return 1;
    case Operator::bitwise_xor: return 2;
    case Operator::bitwise_and: return 3;
    case Operator::left_shift:
    case Operator::right_shift: return 4;
    case Operator::add:
    case Operator::subtract: return 5;
    case Operator::power: return unary_precedence + 1;
    default: return 6;
  }
}

std::optional<Operator> find_operator_in_range(std::string_view symbol, Operator first, Operator last) {
  for (std::size_t op = ir::to_index(first); op <= ir::to_index(last); ++op) {
    if (get_operator_symbol(static_cast<Operator>(op)) == symbol) return static_cast<Operator>(op);
  }
  return std::nullopt;
}

std::optional<Operator> match_operator(const Token& token, Operator first, Operator last) {
  return token.kind == Token::Kind::symbol ? find_operator_in_range(token.text, first, last) : std::nullopt;
}

std::optional<Operator> match_unary_operator(const Token& token) {
  return match_operator(token, Operator::negative, Operator::invert);
}

std::optional<Operator> match_comparison(const Token& token) {
  return match_operator(token, Operator::equal, Operator::greater_equal);
}

}  // namespace

std::optional<Operator> find_binary_operator(std::string_view symbol) {
  return find_operator_in_range(symbol, Operator::add, Operator::greater_equal);
}

std::optional<Operator> find_unary_operator(std::string_view symbol) {
  return find_operator_in_range(symbol, Operator::negative, Operator::invert);
}

std::optional<Prefix> find_module_prefix(std::string_view path) {
  if (path == "numpy") return Prefix::numpy;
  if (path == "math") return Prefix::math;
  if (path == "scipy.special") return Prefix::special;
  return std::nullopt;
}

bool is_module(std::string_view path) { return path == "scipy" || find_module_prefix(path).has_value(); }

bool Parser::is_at_expression() const {
  const Token& token = peek_token();
  return token.kind == Token::Kind::name || token.kind == Token::Kind::number ||
         token.kind == Token::Kind::string || token.is("(") || token.is("[") || token.is("...") ||
         token.is("not") || token.is("True") || token.is("False") || token.is("None") ||
         match_unary_operator(token);
}

void Parser::parse_expression_list() {
  const ir::SourceOffset source_offset = peek_token().source_offset;
  parse_expression();
  if (!peek_token().is(",")) return;
  std::size_t count = 1;
  for (; accept_token(",") && is_at_expression(); ++count) parse_expression();
  writer_.add_node(Node::Kind::tuple, source_offset, count);
}

void Parser::parse_expression() {
  const std::size_t block_start = writer_.get_block_start();
  parse_disjunction();
  if (peek_token().is("if")) parse_conditional(block_start);
}

/// Parses a chain of conditional expressions as one branch with many arms. The first arm's value is already
/// parsed.
void Parser::parse_conditional(std::size_t block_start) {
  const ir::SourceOffset source_offset = peek_token().source_offset;
  Branch branch{.is_expression = true};
  while (accept_token("if")) {
    const Index body = writer_.finish_block(block_start);
    parse_disjunction();
    branch.arms.push_back({writer_.finish_block(block_start), body});
    expect_token("else");
    parse_disjunction();
  }
  branch.arms.push_back({no_index, writer_.finish_block(block_start)});
  writer_.add_node(Node::Kind::branch, source_offset, tree_.branches.size());
  tree_.branches.push_back(std::move(branch));
}

void Parser::parse_disjunction() {
  parse_conjunction();
  while (peek_token().is("or")) {
    const ir::SourceOffset source_offset = consume_token().source_offset;
    const std::size_t block_start = writer_.get_block_start();
    parse_conjunction();
    writer_.add_node(Node::Kind::or_, source_offset, writer_.finish_block(block_start));
  }
}

void Parser::parse_conjunction() {
  parse_inversion();
  while (peek_token().is("and")) {
    const ir::SourceOffset source_offset = consume_token().source_offset;
    const std::size_t block_start = writer_.get_block_start();
    parse_inversion();
    writer_.add_node(Node::Kind::and_, source_offset, writer_.finish_block(block_start));
  }
}

void Parser::parse_inversion() {
  const std::size_t first = position_;
  while (accept_token("not")) {
    if (position_ - first > max_nesting_depth) throw_nesting_error(tree_, peek_token().source_offset);
  }
  const std::size_t end = position_;
  parse_comparison();
  for (std::size_t index = end; index > first; --index)
    writer_.add_operator(Operator::logical_not, tokens_[index - 1].source_offset);
}

/// `a < b < c` is `a < b and b < c`, with `b` evaluated once.
void Parser::parse_comparison() {
  const ir::SourceOffset start = peek_token().source_offset;
  std::vector<const Token*> ambiguous_operators;
  parse_arithmetic();
  if (peek_token().is("is")) return parse_identity_test();
  Index middle = no_index;
  while (const auto op = match_comparison(peek_token())) {
    const ir::SourceOffset source_offset = consume_token().source_offset;
    const std::size_t block_start = writer_.get_block_start();
    const bool is_chained = middle != no_index;
    if (is_chained) writer_.add_node(Node::Kind::load_temporary, source_offset, middle);
    const Token* bitwise_operator = parse_arithmetic();
    if (match_comparison(peek_token())) {
      if (bitwise_operator != nullptr) ambiguous_operators.push_back(bitwise_operator);
      middle = writer_.add_temporary();
      writer_.add_node(Node::Kind::store_temporary, source_offset, middle);
    }
    writer_.add_operator(*op, source_offset);
    if (is_chained) writer_.add_node(Node::Kind::and_, source_offset, writer_.finish_block(block_start));
  }
  if (!ambiguous_operators.empty()) reject_bitwise_chain(start, ambiguous_operators);
}

/// `p > 3 & q < 5` is `p > (3 & q) < 5` to Python. NumPy raises an error, since that tests an array's truth.
void Parser::reject_bitwise_chain(ir::SourceOffset start, std::span<const Token* const> operators) const {
  std::string suggestion;
  const auto append_operand = [&](ir::SourceOffset end) {
    const std::string_view text = std::string_view(tree_.source).substr(start, end - start);
    suggestion += std::format("({})", text.substr(0, text.find_last_not_of(" \t\r\n") + 1));
  };
  for (const Token* token : operators) {
    append_operand(token->source_offset);
    suggestion += std::format(" {} ", token->text);
    start = token[1].source_offset;
  }
  append_operand(peek_token().source_offset);
  const std::string_view symbol = operators.front()->text;
  throw_syntax_error(*operators.front(),
                     {"`", symbol, "` binds more tightly than a comparison; write `", suggestion,
                      "`, or put the `", symbol, "` in parentheses if a chained comparison is meant"});
}

void Parser::parse_identity_test() {
  const Token& keyword = consume_token();
  const bool is_negated = accept_token("not");
  if (!accept_token("None"))
    throw_syntax_error(keyword, {"`is` compares only with `None`; for numbers, write `==`"});
  writer_.add_node(Node::Kind::is_none, keyword.source_offset);
  if (is_negated) writer_.add_operator(Operator::logical_not, keyword.source_offset);
}

/// Parses unary and binary operators by precedence, with an operator stack instead of recursion. Returns the
/// `&`, `|` or `^` outside brackets that has the lowest precedence, or null.
const Token* Parser::parse_arithmetic() {
  const Token* bitwise_operator = nullptr;
  int lowest_precedence = unary_precedence;
  const std::size_t stack_base = operators_.size();
  while (true) {
    while (const auto unary_operator = match_unary_operator(peek_token()))
      operators_.push_back({*unary_operator, unary_precedence, consume_token().source_offset});
    if (operators_.size() - stack_base > max_nesting_depth)
      throw_nesting_error(tree_, operators_[stack_base + max_nesting_depth].source_offset);
    parse_primary();
    const bool is_matrix_product = peek_token().is("@");
    const auto op = is_matrix_product ? Operator::multiply
                                      : match_operator(peek_token(), Operator::add, Operator::bitwise_xor);
    if (!op) break;
    if (is_bitwise(*op) && get_precedence(*op) < lowest_precedence) {
      lowest_precedence = get_precedence(*op);
      bitwise_operator = &peek_token();
    }
    if (*op != Operator::power) reduce_operators(stack_base, get_precedence(*op));
    operators_.push_back({*op, get_precedence(*op), consume_token().source_offset, is_matrix_product});
  }
  reduce_operators(stack_base, 0);
  return bitwise_operator;
}

void Parser::reduce_operators(std::size_t stack_base, int precedence) {
  for (; operators_.size() > stack_base && operators_.back().precedence >= precedence;
       operators_.pop_back()) {
    const PendingOperator& pending = operators_.back();
    if (pending.is_matrix_product) {
      writer_.add_call({"matmul", Prefix::numpy, {{}, {}}}, pending.source_offset);
    } else {
      writer_.add_operator(pending.op, pending.source_offset);
    }
  }
}

void Parser::parse_primary() {
  parse_atom();
  while (peek_token().is(".") || peek_token().is("[")) {
    if (peek_token().is(".")) {
      parse_member();
    } else {
      parse_subscript();
    }
  }
  if (peek_token().is("("))
    throw_syntax_error(peek_token(), {"only a function can be called; to multiply, write `*`"});
}

void Parser::parse_atom() {
  if (peek_token().is("(")) return parse_bracketed(")");
  if (peek_token().is("[")) return parse_bracketed("]");
  if (peek_token().kind == Token::Kind::name) return parse_name();
  parse_literal();
}

void Parser::parse_literal() {
  const Token& token = peek_token();
  if (token.kind == Token::Kind::number && (token.text.ends_with('j') || token.text.ends_with('J'))) {
    writer_.add_constant(Value::from_real(0), token.source_offset);
    writer_.add_constant(Value::from_number(parse_imaginary_literal(tree_, token)), token.source_offset);
    return writer_.add_call({"complex", Prefix::numpy, {{}, {}}}, consume_token().source_offset);
  }
  Value value;
  if (token.kind == Token::Kind::number) {
    value = Value::from_number(parse_number_literal(tree_, token));
  } else if (token.kind == Token::Kind::string) {
    const auto dtype = find_dtype_by_string(token.text);
    value = dtype ? Value::from_kind(Value::Kind::dtype, *dtype) : Value::from_kind(Value::Kind::string);
    value.text = token.text;  // which may name a dtype by coincidence, as "i" does for `einsum`
  } else if (token.is("True") || token.is("False")) {
    value = Value::from_bool(token.is("True"));
  } else if (token.is("None") || token.is("...")) {
    value = Value::from_kind(token.is("None") ? Value::Kind::none : Value::Kind::ellipsis);
  } else {
    throw_unexpected_token({"a value"});
  }
  writer_.add_constant(value, consume_token().source_offset);
}

/// Parses a parenthesised expression, a tuple or a list.
void Parser::parse_bracketed(std::string_view closing_bracket) {
  enter_nested();
  const ir::SourceOffset source_offset = consume_token().source_offset;
  bool is_tuple = closing_bracket == "]" || peek_token().is(closing_bracket);
  std::size_t count = 0;
  while (!peek_token().is(closing_bracket)) {
    parse_expression();
    ++count;
    if (!accept_token(",")) break;
    is_tuple = true;
  }
  expect_token(closing_bracket);
  if (is_tuple)
    writer_.add_node(closing_bracket == "]" ? Node::Kind::list : Node::Kind::tuple, source_offset, count);
  leave_nested();
}

void Parser::parse_name() {
  const Token& token = consume_token();
  const auto import = imports_.find(token.text);
  const bool is_imported = import != imports_.end() && (peek_token().is(".") || !is_module(import->second));
  if (!is_imported && !peek_token().is("(")) {
    writer_.add_node(Node::Kind::load, token.source_offset,
                     writer_.find_or_add_variable(token.text, token.source_offset));
    return;
  }
  Call call = is_imported ? parse_library_member(token) : Call{token.text};
  if (!peek_token().is("(")) return parse_library_constant(token, call);
  parse_arguments(call);
  writer_.add_call(std::move(call), token.source_offset);
}

/// Parses the remainder of a dotted name whose `first` component is an imported name.
Call Parser::parse_library_member(const Token& first) {
  std::string path = imports_[first.text];
  // A submodule or a ufunc is part of the name of a function that is called, as in `np.add.at(`.
  const auto continues_function_name = [&] {
    std::size_t lookahead = 0;
    while (peek_token(lookahead).is(".")) lookahead += 2;
    const std::string_view name = std::string_view(path).substr(path.find('.') + 1);
    return lookahead > 0 && peek_token(lookahead).is("(") && path.starts_with("numpy.") &&
           !find_named_constant(Prefix::numpy, name);
  };
  while (is_module(path) || continues_function_name()) {
    expect_token(".");
    path.append(".").append(expect_name().text);
  }
  const std::string_view full_path = tree_.owned_strings.emplace_back(std::move(path));
  for (std::size_t dot = full_path.find('.'); dot != std::string_view::npos;
       dot = full_path.find('.', dot + 1)) {
    if (const auto prefix = find_module_prefix(full_path.substr(0, dot)))
      return {full_path.substr(dot + 1), *prefix};
  }
  throw_syntax_error(first, {"of SciPy, the language has only functions of `scipy.special`"});
}

void Parser::parse_library_constant(const Token& first, const Call& member) {
  const auto value = find_named_constant(member.prefix, member.name);
  if (!value) {
    throw_syntax_error(first, {"`", member.name,
                               "` is not a constant or a dtype of the language; a function must be called"});
  }
  writer_.add_constant(*value, first.source_offset);
}

void Parser::parse_member() {
  const ir::SourceOffset dot = consume_token().source_offset;
  const Token& name = expect_name();
  Call call{name.text,
            peek_token().is("(") ? Prefix::method : Prefix::attribute,
            {{"", dot, writer_.get_last_node()}}};
  if (call.prefix == Prefix::method) parse_arguments(call);
  writer_.add_call(std::move(call), name.source_offset);
}

void Parser::parse_arguments(Call& call) {
  enter_nested();
  const ir::SourceOffset source_offset = consume_token().source_offset;
  // Several positional arguments of these methods are one tuple.
  const auto pack_axes = [&] {
    const bool takes_axes =
        call.prefix == Prefix::method && (call.name == "transpose" || call.name == "reshape");
    if (!takes_axes || call.arguments.size() <= 2 || !call.arguments.back().keyword.empty()) return;
    call.arguments[1].root = writer_.add_node(Node::Kind::tuple, source_offset, call.arguments.size() - 1);
    call.arguments.resize(2);
  };
  while (!peek_token().is(")")) {
    Call::Argument argument{.source_offset = peek_token().source_offset};
    if (peek_token(1).is("=")) {
      pack_axes();
      argument.keyword = expect_name().text;
      consume_token();
    } else if (!call.arguments.empty() && !call.arguments.back().keyword.empty()) {
      throw_syntax_error(peek_token(), {"an argument without a keyword must come before those with one"});
    }
    parse_expression();
    argument.root = writer_.get_last_node();
    call.arguments.push_back(argument);
    if (!accept_token(",")) break;
  }
  pack_axes();
  expect_token(")");
  leave_nested();
}

void Parser::parse_subscript() {
  enter_nested();
  const ir::SourceOffset source_offset = consume_token().source_offset;
  parse_subscript_item();
  std::size_t count = 1;
  const bool is_tuple = peek_token().is(",");
  for (; accept_token(",") && !peek_token().is("]"); ++count) parse_subscript_item();
  expect_token("]");
  if (is_tuple) writer_.add_node(Node::Kind::tuple, source_offset, count);
  writer_.add_node(Node::Kind::subscript, source_offset);
  leave_nested();
}

void Parser::parse_subscript_item() {
  const ir::SourceOffset source_offset = peek_token().source_offset;
  if (peek_token().is(":")) {
    add_none_constant();
  } else {
    parse_expression();
  }
  if (!peek_token().is(":")) return;
  for (int part = 0; part < 2; ++part) {
    if (accept_token(":") && is_at_expression()) {
      parse_expression();
    } else {
      add_none_constant();
    }
  }
  writer_.add_node(Node::Kind::slice, source_offset);
}

}  // namespace fw::frontend
