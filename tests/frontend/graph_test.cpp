#include <gmock/gmock.h>
#include <pthread.h>

#include <cstring>
#include <functional>

#include "fusewise/expr.hpp"
#include "tests/frontend/build_graph.hpp"

namespace fw::frontend {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Cases = std::initializer_list<std::pair<std::string, std::string>>;

/// The operations other than inputs and constants, in order, with each region in braces.
std::string format_outline(const ir::Function& graph, ir::RegionId region = ir::body_region) {
  std::string text;
  for (const ir::OpId id : graph[region].ops) {
    const ir::Op& op = graph[id];
    if (op.code == ir::Opcode::input || op.code == ir::Opcode::constant) continue;
    text.append(text.empty() ? "" : " ").append(ir::get_op_info(op.code).name);
    for (const ir::RegionId inner : op.regions) text += "{" + format_outline(graph, inner) + "}";
  }
  return text;
}

TEST(Graph, ContainsOnlyRequiredOperations) {
  for (const auto& [source, expected] : Cases{
           {"x * (2 ** 0.5 + 7 // -2)", "mul"},
           {"t = exp(x)\nsin(x) + sin(x)", "sin add"},
           {"h * h + h", "cast mul cast cast add cast"},
           {"x ** 2", "mul"},
           {"x ** 8", "mul mul mul"},
           {"x ** -2", "div mul"},
           {"i ** 5", "mul mul mul"},
           {"x ** 0.3", "pow"},
           {"u < 300", "copy"},
           {"u + n", "narrow add"},
           {"u * (1 if b else 2)", "where mul"},
           {"b and x > 0 or not b", "lt and not or"},
           {"if x > 0: return 1.5\nif x < 0: return x\nreturn y", "lt lt where where"},
           {"if x > 0: z = x\nelif x < 0: z = y\nelse: z = 0\nz", "lt lt where where"},
           {"x[i] if b else 0", "cast if{gather}{} where"},
           {"x / sum(x) if b else 0", "reduce_sum view div where"},
           {"for k in range(9): u = u + k\nu", "while{cast add add lt}"},
           {"while x > 0: x = x - exp(y)\nx", "lt exp while{sub lt}"},
           {"sum(empty, axis=0)", "copy view"},
           {"m[1:][:, None].T[2]", "view"},
       }) {
    EXPECT_EQ(format_outline(build_graph(source)), expected) << source;
  }
}

TEST(Graph, LoopArgumentsHaveTheSmallestTypes) {
  EXPECT_THAT(print_ir("s = 0\nk = 0\nwhile s < x:\n  s = s + y\n  k = k + 1\nreturn s, k"),
              testing::ContainsRegex(R"(: f32\[8\], i64\[8\] \(%[0-9]+: f32\[8\], %[0-9]+: i64\))"));
  EXPECT_THAT(print_ir("for k in range(2, 11, 4): x = x * x\nx"), HasSubstr("max_trip_count=3 limit=100"));
}

TEST(Graph, LoopInHelperIsTypedPerCall) {
  const ir::Function graph = build_graph("def f(v):\n  for k in range(2): v = v * v\n  return v\nf(d), f(x)");
  EXPECT_EQ(graph.dtype(graph.body().yields[0]), DType::float64);
  EXPECT_EQ(graph.dtype(graph.body().yields[1]), DType::float32);
}

TEST(Graph, ResultRequiresOnlyInputsThatItDependsOn) {
  const auto tree = parse(
      "def f(p, q): return p + 1, q + 1\n"
      "r, s = f(x, y)\n"
      "t = 0\n"
      "for k in range(n):\n"
      "  t = t + r\n"
      "  r = z\n"
      "  if b: s = s * 2\n"
      "return t, s, f(y, d)[1], 5");
  ASSERT_THAT(get_input_names(*tree), ElementsAre("x", "y", "n", "z", "b", "d"));
  const std::vector<std::vector<std::size_t>> required_inputs{{0, 2, 3}, {1, 2, 4}, {5}, {}};
  for (std::size_t result = 0; result < required_inputs.size(); ++result) {
    EXPECT_EQ(find_required_inputs(*tree, {&result, 1}), required_inputs[result]);
    EXPECT_EQ(build_graph(*tree, {result}).body().yields.size(), 1);
  }
}

TEST(Graph, OnlyElementwiseFormulasAreShapeIndependent) {
  for (const char* source : {"where(b, x, 0)", "p, q = modf(x)\np + q", "select([b], [x])", "(x, y)[0]",
                             "while x > 0: x = x - 1\nx.astype(y.dtype)"}) {
    EXPECT_TRUE(is_shape_independent(*parse(source))) << source;
  }
  for (const char* source : {"x[0]", "x.T", "sum(x)", "x * len(x)", "x * [1, 2]", "p, q = x\np",
                             "x + ones(8)", "exp([x, y])", "(1, 2)[i]", "x + arange(8)"}) {
    EXPECT_FALSE(is_shape_independent(*parse(source))) << source;
  }
}

TEST(Expr, BuildsSameGraphAsSourceText) {
  const Expr x = input("x");
  const Expr m = input("m");
  const Expr shifted = exp(m - max(m, {.axis = -1, .keepdims = true}));
  for (const auto& [results, source] : std::initializer_list<std::pair<std::vector<Expr>, const char*>>{
           {{log1p(exp(x))}, "log1p(exp(x))"},
           {{where(x > 0, -x, 2.5F) * input("x"), pow(x, 2U)}, "where(x > 0, -x, 2.5) * x, x ** 2"},
           {{shifted / sum(shifted, {1, true})},
            "e = exp(m - max(m, axis=-1, keepdims=True))\ne / sum(e, axis=1, keepdims=True)"},
           {{m(slice(1), newaxis, ellipsis()), x[astype(x, DType::int32)]}, "m[1:, None, ...], x[int32(x)]"},
           {{call("var", {m}, {{"ddof", 1}, {"axis", tuple({0, 1})}})}, "var(m, ddof=1)"},
       }) {
    EXPECT_EQ(ir::print(build_graph(*build_tree_from_expressions(results))), print_ir(source));
  }
}

TEST(Expr, UpdatesReturnNewArrays) {
  const Expr x = input("x");
  for (const auto& [results, source] : std::initializer_list<std::pair<std::vector<Expr>, const char*>>{
           {{assign(x, slice(1), 0.5), x}, "y = x.copy()\ny[1:] = 0.5\nreturn y, x"},
           {{call("putmask", {x, x > 0, 1}), x}, "y = x.copy()\nputmask(y, x > 0, 1)\nreturn y, x"},
           {{call("exp", {x}, {{"out", x}, {"where", x > 0}}), x}, "exp(x, out=x.copy(), where=x > 0), x"},
           {{pad(x, 1, "edge"), astype(x, "int8")}, "pad(x, 1, 'edge'), astype(x, 'int8')"},
       }) {
    EXPECT_EQ(ir::print(build_graph(*build_tree_from_expressions(results))), print_ir(source)) << source;
  }
}

TEST(Expr, InvalidExpressionsThrow) {
  EXPECT_THAT([] { build_tree_from_expressions({call("foo", {1})}); },
              testing::ThrowsMessage<Error>(HasSubstr("`foo`")));
  EXPECT_THAT([] { build_tree_from_expressions({}); },
              testing::ThrowsMessage<Error>(HasSubstr("at least one result")));
}

void run_on_small_stack(std::function<void()> body) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{512} << 10);
  const auto start = [](void* function) -> void* {
    EXPECT_NO_THROW((*static_cast<std::function<void()>*>(function))());
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &body), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

/// Repeats `pattern` `count` times, replacing `#` with the iteration index, `$` with the index plus 1, and
/// `_` with as many spaces as the index.
std::string repeat_pattern(std::string_view pattern, int count) {
  std::string text;
  for (int iteration = 0; iteration < count; ++iteration) {
    for (const char character : pattern) {
      if (character == '#' || character == '$') {
        text += std::to_string(character == '#' ? iteration : iteration + 1);
      } else {
        text.append(character == '_' ? iteration : 1, character == '_' ? ' ' : character);
      }
    }
  }
  return text;
}

std::string make_nested_expression(std::string_view open, std::string_view close, int depth) {
  return repeat_pattern(open, depth) + "x" + repeat_pattern(close, depth);
}

std::string make_nested_blocks(std::string_view header, int depth) {
  return repeat_pattern(header, depth) + std::string(depth, ' ') + "x = x + d\nreturn x";
}

std::string make_helper_chain(std::string_view first, std::string_view helper_pattern, int count) {
  return std::string(first) + repeat_pattern(helper_pattern, count) + "f" + std::to_string(count) + "(x)";
}

TEST(Limits, FormulasWithinLimitsCompileOnSmallStack) {
  run_on_small_stack([] {
    for (const std::string& source : {
             "x" + repeat_pattern(" + x", 20'000),
             "if x < 0: y = 0\n" + repeat_pattern("elif x < #: y = x[i]\n", 3'000) + "else: y = 1\ny",
             repeat_pattern("# if x < # else ", 3'000) + "0",
             "b" + repeat_pattern(" and x > #", 3'000),
             "x" + repeat_pattern(".T", 5'000),
             repeat_pattern("x# + ", 1'023) + "x",
             make_nested_expression("(", ")", 200),
             make_nested_expression("sin(", ")", 200),
             make_nested_expression("-(1 + 2 * ", ")", 200),
             make_nested_expression("(y if b else ", ")", 200),
             make_nested_expression("(b or ", ")", 200),
             make_nested_expression("-", "", 200),
             make_nested_blocks("_if x > #:\n", 200),
             make_nested_blocks("_for k in range(2):\n", 200),
             make_nested_blocks("_while x > #:\n", 100),
             make_helper_chain("def f0(v): return v + 1\n", "def f$(v): return f#(v)\n", 199),
             make_helper_chain("def f0(v): return v + 1\n", "def f$(v): return f#(f#(v))\n", 14),
         }) {
      const std::optional<Error> error = capture_error(source);
      EXPECT_FALSE(error) << source.substr(0, 50) << ": " << error->what();
    }
  });
}

TEST(Limits, FormulasBeyondLimitsAreRejected) {
  run_on_small_stack([] {
    for (const auto& [source, fragment] : Cases{
             {"x" + std::string(1 << 20, ' '), "1 MB"},
             {"x" + repeat_pattern(" + x", 20'001), "20,000"},
             {make_helper_chain("def f0(v): return v + 1\n", "def f$(v): return f#(f#(v))\n", 60), "20,000"},
             {make_helper_chain("def f0(v): return v\n", "def f$(v): return f#(f#(v))\n", 60), "20,000"},
             {make_helper_chain("def f0(v): return v\n", "def f$(v): return f#(v)\n", 5'000), "200"},
             {"t = x, x\n" + repeat_pattern("t = t, t\n", 60) + "x", "20,000"},
             {"y = arange(10**7)\n" + repeat_pattern("y = diff(y, 200)\n", 1'000) + "y", "20,000"},
             {make_nested_expression("(", ")", 201), "200"},
             {make_nested_expression("x[", "]", 50'000), "200"},
             {make_nested_expression("-", "", 100'000), "200"},
             {make_nested_expression("not ", "", 50'000), "200"},
             {make_nested_expression("x ** ", "", 50'000), "200"},
             {make_nested_expression("(", ")", 50'000) + " = 1", "200"},
             {make_nested_blocks("_if b:\n", 201), "200"},
             {repeat_pattern("if b: ", 50'000) + "x", "200"},
             {repeat_pattern("x# + ", 1'024) + "x", "1,024"},
             {"x[" + repeat_pattern("None, ", 32) + "]", "32 axes"},
             {"x * 9 ** 9 ** 9", "127 bits"},
             {"x * (1 << 10 ** 30)", "127 bits"},
             {repeat_pattern("9", 100'000), "127 bits"},
         }) {
      const std::optional<Error> error = capture_error(source);
      ASSERT_TRUE(error) << source.substr(0, 50);
      EXPECT_THAT(error->what(),
                  testing::AllOf(HasSubstr(fragment), testing::ResultOf(std::strlen, testing::Lt(400))));
    }
  });
}

TEST(Limits, SharedSubexpressionChainCompilesOnSmallStack) {
  run_on_small_stack([] {
    Expr chain = input("x");
    for (int step = 0; step < 20'000; ++step) chain = chain + chain;
    EXPECT_EQ(build_graph(*build_tree_from_expressions({chain})).body().ops.size(), 20'001);
    EXPECT_THROW(build_tree_from_expressions({-chain}), Error);
  });
}

}  // namespace
}  // namespace fw::frontend
