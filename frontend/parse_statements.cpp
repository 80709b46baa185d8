#include <algorithm>
#include <utility>

#include "frontend/parser.hpp"

namespace fw::frontend {
namespace {

/// Returns the suggested replacement for an unsupported Python or C token, or an empty string.
std::string_view get_token_suggestion(const Token& token) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 21> suggestions{{
      {"&&", "write `and`, or `&`"},
      {"||", "write `or`, or `|`"},
      {"!", "write `not`, or `~`"},
      {"?", "write `a if condition else b`"},
      {"@", "there are no decorators"},
      {":=", "assign in a separate statement"},
      {"{", "there are no dictionaries or sets"},
      {"*", "write out each item"},
      {"**", "write out each item"},
      {"=", "to compare, write `==`"},
      {"lambda", "declare a helper with `def`"},
      {"for", "there are no comprehensions; use an array expression or a `for` statement"},
      {"in", "write `(x == a) | (x == b)`"},
      {"assert", "check the arguments before the call"},
      {"raise", "return `np.nan` or a flag"},
      {"try", "arithmetic raises nothing, so remove it"},
      {"with", "no floating-point warning is raised, so remove it"},
      {"global", "pass the value in and return it"},
      {"nonlocal", "pass the value in and return it"},
      {"del", "a value is freed after its last use, so remove it"},
      {"class", "declare helpers with `def`"},
  }};
  for (const auto& [text, suggestion] : suggestions) {
    if (token.is(text)) return suggestion;
  }
  return "";
}

std::string describe_token(const Token& token) {
  switch (token.kind) {
    case Token::Kind::newline: return "the end of the line";
    case Token::Kind::indent: return "an indented line";
    case Token::Kind::dedent: return "the end of the block";
    case Token::Kind::end: return "the end of the text";
    case Token::Kind::string: return "a string";
    default: return std::string("`").append(token.text).append("`");
  }
}

bool ends_statement(const Token& token) { return token.kind == Token::Kind::newline || token.is(";"); }

int get_bracket_depth_change(const Token& token) {
  return static_cast<int>(token.is("(") || token.is("[") || token.is("{")) -
         static_cast<int>(token.is(")") || token.is("]") || token.is("}"));
}

/// Returns the operator of an augmented assignment such as `+=`, other than `@=`.
std::optional<Operator> match_augmented_operator(const Token& token) {
  if (token.kind != Token::Kind::symbol || !token.text.ends_with('=')) return std::nullopt;
  const auto op = find_binary_operator(token.text.substr(0, token.text.size() - 1));
  return op && !is_comparison(*op) ? op : std::nullopt;
}

bool is_augmented_assignment(const Token& token) { return token.is("@=") || match_augmented_operator(token); }

constexpr std::string_view invalid_target_message = "only a name or a subscript can be assigned";

}  // namespace

Parser::Parser(Tree& tree)
    : tree_(tree),
      writer_(tree),
      tokens_(tokenize(tree)),
      imports_{{"np", "numpy"},
               {"numpy", "numpy"},
               {"math", "math"},
               {"scipy", "scipy"},
               {"special", "scipy.special"}} {}

const Token& Parser::peek_token(std::size_t lookahead) const {
  return tokens_[std::min(position_ + lookahead, tokens_.size() - 1)];
}

const Token& Parser::consume_token() {
  const Token& token = peek_token();
  ++position_;
  return token;
}

bool Parser::accept_token(std::string_view text) {
  if (!peek_token().is(text)) return false;
  ++position_;
  return true;
}

bool Parser::accept_token(Token::Kind kind) {
  if (peek_token().kind != kind) return false;
  ++position_;
  return true;
}

void Parser::expect_token(std::string_view text) {
  if (!accept_token(text)) throw_unexpected_token({"`", text, "`"});
}

const Token& Parser::expect_name() {
  if (peek_token().kind != Token::Kind::name) throw_unexpected_token({"a name"});
  return consume_token();
}

void Parser::throw_syntax_error(const Token& token, Message message) const {
  throw_error_at(tree_, token.source_offset, Error::Kind::syntax, message);
}

void Parser::throw_unexpected_token(Message expected) const {
  std::string text;
  for (const std::string_view part : expected) text += part;
  const std::string_view suggestion = get_token_suggestion(peek_token());
  throw_syntax_error(peek_token(), {"expected ", text, ", but found ", describe_token(peek_token()),
                                    suggestion.empty() ? "" : "; ", suggestion});
}

void Parser::enter_nested() {
  if (++depth_ > max_nesting_depth) throw_nesting_error(tree_, peek_token().source_offset);
}

void Parser::parse_module() {
  bool ends_with_definition = false;
  Index last_definition = outermost_scope;
  while (peek_token().kind != Token::Kind::end) {
    ends_with_definition = peek_token().is("def");
    if (ends_with_definition) last_definition = static_cast<Index>(tree_.scopes.size());
    parse_statement();
  }
  const Index body = writer_.finish_block(0);
  tree_.scopes[outermost_scope].body = body;
  const bool has_return = std::ranges::any_of(
      tree_.blocks[body].nodes, [&](Index node) { return tree_.nodes[node].kind == Node::Kind::return_; });
  if (ends_with_definition && !has_return) tree_.formula = last_definition;
  tree_.scopes[outermost_scope].source_offset = peek_token().source_offset;
}

void Parser::parse_statement() {
  if (peek_token().is("if")) return parse_if_statement();
  if (peek_token().is("while")) return parse_while_statement();
  if (peek_token().is("for")) return parse_for_statement();
  if (peek_token().is("def")) return parse_function_definition();
  do {
    parse_simple_statement();
  } while (accept_token(";") && peek_token().kind != Token::Kind::newline);
  if (!accept_token(Token::Kind::newline)) throw_unexpected_token({"an operator or the end of the line"});
}

void Parser::parse_simple_statement() {
  if (accept_token("pass")) return;
  if (peek_token().is("break")) return parse_jump_statement(Node::Kind::break_);
  if (peek_token().is("continue")) return parse_jump_statement(Node::Kind::continue_);
  if (peek_token().is("return")) return parse_jump_statement(Node::Kind::return_);
  if (peek_token().is("import") || peek_token().is("from")) return parse_import_statement();
  if (peek_token().kind == Token::Kind::string && ends_statement(peek_token(1))) {
    consume_token();
    return;
  }
  if (!is_at_expression()) throw_unexpected_token({"a statement"});
  if (is_augmented_assignment(peek_token(1))) return parse_augmented_assignment();
  if (peek_token(1).is(":") || find_in_statement("=") != 0) return parse_assignment();
  parse_expression_statement();
}

void Parser::parse_jump_statement(Node::Kind kind) {
  const Token& keyword = consume_token();
  if (kind == Node::Kind::return_) {
    if (ends_statement(peek_token())) {
      add_none_constant();
    } else {
      parse_expression_list();
    }
  } else if (!in_loop_) {
    throw_syntax_error(keyword, {"`", keyword.text, "` is outside any loop"});
  }
  writer_.add_node(kind, keyword.source_offset);
}

void Parser::parse_expression_statement() {
  const Token& first = peek_token();
  parse_expression_list();
  if (is_augmented_assignment(peek_token())) {
    const ir::SourceOffset subscript_offset = require_subscript_target(first).source_offset;
    tree_.nodes.back() = {Node::Kind::duplicate, 2, subscript_offset};
    writer_.add_node(Node::Kind::subscript, subscript_offset);
    writer_.add_node(Node::Kind::duplicate, subscript_offset, 1);
    writer_.add_node(Node::Kind::update_subscript, parse_augmented_operand());
    return;
  }
  if (!ends_statement(peek_token())) return;
  std::size_t lookahead = 0;
  while (ends_statement(peek_token(lookahead))) ++lookahead;
  const Node last = tree_.nodes.back();
  if (depth_ == 0 && peek_token(lookahead).kind == Token::Kind::end) {
    writer_.add_node(Node::Kind::return_, first.source_offset);
  } else if (last.kind == Node::Kind::call) {
    writer_.add_node(Node::Kind::discard, first.source_offset, last.index);
  } else {
    throw_syntax_error(first, {unused_value_message});
  }
}

Node& Parser::require_subscript_target(const Token& first) {
  if (tree_.nodes.back().kind != Node::Kind::subscript) throw_syntax_error(first, {invalid_target_message});
  return tree_.nodes.back();
}

/// Returns the token index of the next `symbol` outside brackets in this statement, or 0.
std::size_t Parser::find_in_statement(std::string_view symbol) const {
  int bracket_depth = 0;
  for (std::size_t index = position_; !ends_statement(tokens_[index]) && !tokens_[index].is("lambda");
       ++index) {
    if (bracket_depth == 0 && tokens_[index].is(symbol)) return index;
    bracket_depth += get_bracket_depth_change(tokens_[index]);
  }
  return 0;
}

/// The value precedes its targets in the tree, so the parser skips the targets and then backtracks to them.
void Parser::parse_assignment() {
  std::vector<std::size_t> starts{position_};
  const bool is_annotated = peek_token(1).is(":");
  if (is_annotated) {
    expect_name();
    expect_token(":");
    skip_annotation();
    if (!accept_token("=")) return;
  } else {
    for (std::size_t equals = find_in_statement("="); equals != 0; equals = find_in_statement("=")) {
      position_ = equals + 1;
      starts.push_back(position_);
    }
    starts.pop_back();
  }
  parse_expression_list();
  const std::size_t end = position_;
  for (const std::size_t start : starts) {
    position_ = start;
    if (start != starts.back()) writer_.add_node(Node::Kind::duplicate, peek_token().source_offset, 1);
    parse_targets();
    if (!is_annotated && !peek_token().is("=")) throw_syntax_error(tokens_[start], {invalid_target_message});
  }
  position_ = end;
}

void Parser::parse_augmented_assignment() {
  const Token& name = expect_name();
  const Index variable = writer_.find_or_add_variable(name.text, name.source_offset);
  writer_.add_node(Node::Kind::load, name.source_offset, variable);
  writer_.add_node(Node::Kind::update, parse_augmented_operand(), variable);
}

/// Parses the symbol and the right operand, applies the operator, and returns its location.
ir::SourceOffset Parser::parse_augmented_operand() {
  const Token& symbol = consume_token();
  parse_expression_list();
  if (const auto op = match_augmented_operator(symbol)) {
    writer_.add_operator(*op, symbol.source_offset);
  } else {
    writer_.add_call({"matmul", Prefix::numpy, {{}, {}}}, symbol.source_offset);
  }
  return symbol.source_offset;
}

void Parser::parse_targets(bool is_list) {
  int bracket_depth = 0;
  for (std::size_t index = position_; !is_list && (bracket_depth > 0 || !tokens_[index].is(",")); ++index) {
    const Token& token = tokens_[index];
    const bool ends_target = bracket_depth == 0 && (token.is("=") || token.is(":"));
    bracket_depth += get_bracket_depth_change(token);
    if (ends_target || bracket_depth < 0 || ends_statement(token)) return parse_target();
  }

  const Index unpack = writer_.add_node(Node::Kind::unpack, peek_token().source_offset);
  do {
    parse_target();
    ++tree_.nodes[unpack].index;
  } while (accept_token(",") && is_at_expression());
}

void Parser::parse_target() {
  const Token& first = peek_token();
  std::size_t length = 0;
  int bracket_depth = 0;
  do {
    bracket_depth += get_bracket_depth_change(peek_token(length++));
  } while (bracket_depth > 0);
  if (const Token& next = peek_token(length); next.is("[") || next.is(".") || next.is("(")) {
    parse_primary();
    require_subscript_target(first).kind = Node::Kind::store_subscript;
    return;
  }
  if (first.is("(") || first.is("[")) {
    const std::string_view closing_bracket = consume_token().is("(") ? ")" : "]";
    enter_nested();
    parse_targets(closing_bracket == "]");
    expect_token(closing_bracket);
    return leave_nested();
  }
  const Token& name = expect_name();
  writer_.add_node(Node::Kind::store, name.source_offset,
                   writer_.find_or_add_variable(name.text, name.source_offset));
}

std::string Parser::parse_dotted_name() {
  std::string path(expect_name().text);
  while (accept_token(".")) path.append(".").append(expect_name().text);
  return path;
}

void Parser::parse_import_statement() {
  const auto parse_module_path = [this] {
    const Token& first = peek_token();
    std::string path = parse_dotted_name();
    if (!is_module(path)) throw_syntax_error(first, {"only numpy, math and scipy.special can be imported"});
    return path;
  };
  if (consume_token().is("import")) {
    do {
      std::string path = parse_module_path();
      if (accept_token("as")) imports_[expect_name().text] = std::move(path);
    } while (accept_token(","));
    return;
  }
  // Annotations are skipped, and every other feature of `__future__` is Python 3's default.
  if (peek_token().text == "__future__") {
    while (!ends_statement(peek_token())) consume_token();
    return;
  }
  const std::string path = parse_module_path();
  expect_token("import");
  if (accept_token("*")) return;
  const bool is_parenthesized = accept_token("(");
  do {
    const std::string_view name = expect_name().text;
    imports_[accept_token("as") ? expect_name().text : name] = std::string(path).append(".").append(name);
  } while (accept_token(",") && !peek_token().is(")"));
  if (is_parenthesized) expect_token(")");
}

void Parser::parse_suite() {
  expect_token(":");
  enter_nested();
  if (accept_token(Token::Kind::newline)) {
    if (!accept_token(Token::Kind::indent)) throw_unexpected_token({"an indented block"});
    while (!accept_token(Token::Kind::dedent)) parse_statement();
  } else {
    parse_statement();
  }
  leave_nested();
}

void Parser::parse_if_statement() {
  const ir::SourceOffset source_offset = consume_token().source_offset;
  const std::size_t block_start = writer_.get_block_start();
  Branch branch;
  do {
    parse_expression();
    const Index condition = writer_.finish_block(block_start);
    parse_suite();
    branch.arms.push_back({condition, writer_.finish_block(block_start)});
  } while (accept_token("elif"));
  if (accept_token("else")) parse_suite();
  branch.arms.push_back({no_index, writer_.finish_block(block_start)});
  writer_.add_node(Node::Kind::branch, source_offset, tree_.branches.size());
  tree_.branches.push_back(std::move(branch));
}

void Parser::parse_while_statement() {
  const Token& keyword = consume_token();
  const std::size_t block_start = writer_.get_block_start();
  parse_expression();
  parse_loop_body(keyword, writer_.finish_block(block_start), block_start);
}

void Parser::parse_for_statement() {
  const Token& keyword = consume_token();
  const Token& counter = expect_name();
  if (!accept_token("in") || peek_token().text != "range" || !peek_token(1).is("(")) {
    throw_syntax_error(peek_token(), {"a `for` loop has the form `for i in range(...)`"});
  }
  position_ += 2;
  parse_range_arguments();
  const std::size_t block_start = writer_.get_block_start();
  writer_.add_node(Node::Kind::store, counter.source_offset,
                   writer_.find_or_add_variable(counter.text, counter.source_offset));
  parse_loop_body(keyword, no_index, block_start);
}

/// Always pushes three values, with `None` for omitted arguments.
void Parser::parse_range_arguments() {
  int count = 0;
  do {
    parse_expression();
    ++count;
  } while (accept_token(",") && count < 3 && is_at_expression());
  for (; count < 3; ++count) add_none_constant();
  expect_token(")");
}

void Parser::parse_loop_body(const Token& keyword, Index condition, std::size_t block_start) {
  const bool was_in_loop = std::exchange(in_loop_, true);
  parse_suite();
  in_loop_ = was_in_loop;
  if (peek_token().is("else"))
    throw_syntax_error(peek_token(), {"a loop takes no `else`; set a flag before `break`, and test it"});
  tree_.loops.push_back({condition, writer_.finish_block(block_start)});
  writer_.add_node(Node::Kind::loop, keyword.source_offset, tree_.loops.size() - 1);
}

void Parser::parse_function_definition() {
  consume_token();
  const Token& name = expect_name();
  writer_.open_scope(name.text, name.source_offset);
  expect_token("(");
  parse_parameters();
  expect_token(")");
  if (accept_token("->")) skip_annotation();
  const std::size_t block_start = writer_.get_block_start();
  const bool was_in_loop = std::exchange(in_loop_, false);
  parse_suite();
  in_loop_ = was_in_loop;
  const Index body = writer_.finish_block(block_start);
  tree_.scopes[writer_.get_current_scope()].body = body;
  writer_.close_scope();
}

void Parser::parse_parameters() {
  const Index scope = writer_.get_current_scope();
  bool keyword_only = false;
  while (!peek_token().is(")")) {
    if (peek_token().is("*") && peek_token(1).is(",")) {
      keyword_only = accept_token("*");
    } else if (!accept_token("/")) {
      const Token& name = expect_name();
      const std::size_t previous_variable_count = tree_.variables.size();
      const Index variable = writer_.find_or_add_variable(name.text, name.source_offset);
      if (variable < previous_variable_count)
        throw_syntax_error(name, {"`", name.text, "` is already a parameter"});
      if (accept_token(":")) skip_annotation();
      Index default_block = no_index;
      if (accept_token("=")) {
        const std::size_t block_start = writer_.get_block_start();
        writer_.close_scope();
        parse_expression();
        writer_.reopen_scope(scope);
        default_block = writer_.finish_block(block_start);
      }
      tree_.scopes[scope].parameters.push_back({name.text, default_block != no_index, keyword_only});
      tree_.scopes[scope].defaults.push_back(default_block);
      tree_.scopes[scope].variables.push_back(variable);
    }
    if (!accept_token(",")) break;
  }
}

void Parser::skip_annotation() {
  const auto is_at_end = [this] {
    return peek_token().is(",") || peek_token().is(")") || peek_token().is("=") || peek_token().is(":");
  };
  if (!is_at_expression()) throw_unexpected_token({"an annotation"});
  for (int bracket_depth = 0; !ends_statement(peek_token()) && (bracket_depth > 0 || !is_at_end());) {
    bracket_depth += get_bracket_depth_change(consume_token());
  }
}

std::shared_ptr<const Tree> parse(std::string_view source) {
  if (source.size() > max_source_bytes) throw Error(Error::Kind::limit, "a formula has at most 1 MB of text");
  auto tree = std::make_shared<Tree>();
  tree->source = source;
  Parser(*tree).parse_module();
  analyze_tree(*tree);
  return tree;
}

}  // namespace fw::frontend
