#include "fusewise/expr.hpp"

#include <unordered_map>
#include <utility>

#include "frontend/builtin_names.hpp"
#include "frontend/parser.hpp"

namespace fw::frontend {

/// A node of the tree, with its operands.
struct Expression {
  Node::Kind kind = Node::Kind::constant;
  std::vector<Expr> operands;
  std::string name;                   ///< Of an input, a function or an operator, or the text of a string.
  std::vector<std::string> keywords;  ///< Of a call's last operands.
  Value constant;
  Expression* next_to_free = nullptr;

  /// Destroying an operand in its user's destructor would recurse along a chain. So a node that is released
  /// during another's destruction is added to a list, which the outermost call drains.
  static void destroy_iteratively(Expression* expression) {
    thread_local Expression* free_list = nullptr;
    thread_local bool is_freeing = false;
    expression->next_to_free = std::exchange(free_list, expression);
    if (std::exchange(is_freeing, true)) return;
    while (free_list != nullptr) delete std::exchange(free_list, free_list->next_to_free);
    is_freeing = false;
  }

  static Expr make_expr(Expression expression) {
    return Expr({new Expression(std::move(expression)), destroy_iteratively});
  }
  static Expr make_constant(const Value& constant) { return make_expr({.constant = constant}); }
};

namespace {

/// The tree owns the text.
Value make_string_value(std::string_view text) {
  const std::optional<DType> dtype = find_dtype_by_string(text);
  return dtype ? Value::from_kind(Value::Kind::dtype, *dtype) : Value::from_kind(Value::Kind::string);
}

/// Writes the expression DAG in post-order. Each expression is written once and stored in a temporary for
/// later uses.
class ExpressionWriter {
 public:
  explicit ExpressionWriter(Tree& tree) : tree_(tree), writer_(tree) {}

  void write_formula(const Expression& results) {
    for (traversal_stack_.emplace_back(&results, 0); !traversal_stack_.empty();) {
      auto& [expression, next_operand] = traversal_stack_.back();
      if (next_operand == expression->operands.size()) {
        write_expression(*expression);
        traversal_stack_.pop_back();
      } else {
        visit_operand(expression->operands[next_operand++].expression());
      }
    }
    writer_.add_node(Node::Kind::return_, ir::no_source_offset);
    const Index body = writer_.finish_block(0);
    tree_.scopes[outermost_scope].body = body;
  }

 private:
  void visit_operand(const Expression& operand) {
    if (const auto entry = temporaries_.find(&operand); entry != temporaries_.end()) {
      writer_.add_node(Node::Kind::load_temporary, ir::no_source_offset, entry->second);
    } else {
      traversal_stack_.emplace_back(&operand, 0);
    }
  }

  std::string_view store_string(const std::string& text) { return tree_.owned_strings.emplace_back(text); }

  void write_expression(const Expression& expression) {
    switch (expression.kind) {
      case Node::Kind::constant: {
        Value constant = expression.constant;
        if (!expression.name.empty()) constant.text = store_string(expression.name);
        return writer_.add_constant(constant, ir::no_source_offset);
      }
      case Node::Kind::load:
        writer_.add_node(Node::Kind::load, ir::no_source_offset,
                         writer_.find_or_add_variable(store_string(expression.name), ir::no_source_offset));
        break;
      case Node::Kind::operator_:
        writer_.add_operator(find_operator(expression), ir::no_source_offset);
        break;
      case Node::Kind::call: write_call(expression); break;
      default: writer_.add_node(expression.kind, ir::no_source_offset, expression.operands.size());
    }
    const Index variable = writer_.add_temporary();
    writer_.add_node(Node::Kind::store_temporary, ir::no_source_offset, variable);
    temporaries_.emplace(&expression, variable);
  }

  [[nodiscard]] Operator find_operator(const Expression& expression) const {
    const std::size_t count = expression.operands.size();
    const auto op = count == 1 ? find_unary_operator(expression.name) : find_binary_operator(expression.name);
    if (op && (count == 1 || count == 2)) return *op;
    throw_error_at(tree_, ir::no_source_offset, Error::Kind::syntax,
                   {"`", expression.name, "` is not an operator with this number of operands"});
  }

  void write_call(const Expression& expression) {
    Call call{store_string(expression.name), Prefix::numpy};
    call.arguments.resize(expression.operands.size() - expression.keywords.size());
    for (const std::string& keyword : expression.keywords) call.arguments.push_back({store_string(keyword)});
    writer_.add_call(std::move(call), ir::no_source_offset);
  }

  Tree& tree_;
  TreeWriter writer_;
  std::vector<std::pair<const Expression*, std::size_t>> traversal_stack_;  // with the next operand of each
  std::unordered_map<const Expression*, Index> temporaries_;
};

}  // namespace

std::shared_ptr<const Tree> build_tree_from_expressions(const std::vector<Expr>& results) {
  auto tree = std::make_shared<Tree>();
  tree->has_pure_updates = true;
  ExpressionWriter(*tree).write_formula({Node::Kind::tuple, results});
  analyze_tree(*tree);
  return tree;
}

}  // namespace fw::frontend

namespace fw {

using frontend::Expression;
using frontend::Node;
using frontend::Value;

Expr::Expr(DType dtype) : Expr(Expression::make_constant(Value::from_kind(Value::Kind::dtype, dtype))) {}

Expr::Expr(std::nullopt_t /*none*/) : Expr(Expression::make_constant(Value::from_kind(Value::Kind::none))) {}

Expr::Expr(const char* text)
    : Expr(Expression::make_expr({.name = text, .constant = frontend::make_string_value(text)})) {}

Expr Expr::literal(bool number) { return Expression::make_constant(Value::from_bool(number)); }

Expr Expr::literal(std::int64_t number) { return Expression::make_constant(Value::from_integer(number)); }

Expr Expr::literal(std::uint64_t number) { return Expression::make_constant(Value::from_integer(number)); }

Expr Expr::literal(double number) { return Expression::make_constant(Value::from_real(number)); }

Expr Expr::literal(double real, double imag) { return call("complex", {real, imag}); }

Expr Expr::operator[](const Expr& key) const {
  return Expression::make_expr({Node::Kind::subscript, {*this, key}});
}

Expr Expr::subscript(std::vector<Expr> keys) const { return (*this)[tuple(std::move(keys))]; }

Expr input(std::string_view name) { return Expression::make_expr({Node::Kind::load, {}, std::string(name)}); }

Expr call(std::string_view function, std::vector<Expr> arguments,
          const std::vector<std::pair<std::string_view, Expr>>& keywords) {
  Expression expression{Node::Kind::call, std::move(arguments), std::string(function)};
  for (const auto& [keyword, value] : keywords) {
    expression.keywords.emplace_back(keyword);
    expression.operands.push_back(value);
  }
  return Expression::make_expr(std::move(expression));
}

Expr assign(const Expr& array, const Expr& key, const Expr& value) {
  return Expression::make_expr({Node::Kind::store_subscript, {value, array, key}});
}

Expr tuple(std::vector<Expr> items) { return Expression::make_expr({Node::Kind::tuple, std::move(items)}); }

Expr slice(const Expr& start, const Expr& stop, const Expr& step) {
  return Expression::make_expr({Node::Kind::slice, {start, stop, step}});
}

Expr ellipsis() { return Expression::make_constant(Value::from_kind(Value::Kind::ellipsis)); }

Expr detail::operate(std::string_view symbol, std::vector<Expr> operands) {
  return Expression::make_expr({Node::Kind::operator_, std::move(operands), std::string(symbol)});
}

}  // namespace fw
