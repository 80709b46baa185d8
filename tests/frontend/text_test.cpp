#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "frontend/functions.hpp"
#include "tests/frontend/build_graph.hpp"

namespace fw::frontend {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Kind = Error::Kind;

TEST(Text, EquivalentSourcesProduceSameGraph) {
  const std::string expected = print_ir("y = x * 1000\nreturn sum(y + 0.5, axis=0)");
  for (const char* source : {
           "\xEF\xBB\xBFy = x * 1000\r\nreturn sum(y + 0.5, axis=0)\r\n",
           "y = x * 1000\rsum(y + 0.5, 0)",
           "\n    y = x * 1_000  # scale\n\n    np.sum(y + .5, axis=-1)\n    ",
           "y: np.ndarray = x * 0x3E8; return (y + 5e-1).sum(0);",
           "y = x \\\n  * 0o1750\nreturn numpy.sum(\n  a=y + 1 / 2,  # half\n  keepdims=False,\n)",
           "def f(x: 'array') -> float:\n\t'''Doc (.\n'''\n\treturn sum(x * 10**3 + 0.5)",
           "def g(v, k=1000, *, c=0.5):\n  return v * k, c\ndef f(x):\n  (y, c) = g(x)\n  return sum(y + c)",
           "K = 1000\ndef f(x):\n  def g(): return x * K\n  return sum(g() + 0.5)",
           "import numpy as xp\nfrom numpy import sum as total\nθ = λ = x * 1000\ntotal(xp.add(θ, 0.5))",
           "if x.ndim == 1 and x.dtype == np.float32: y = x * 1000\nelse: y = x[0, 0]\nsum(y + 0.5)",
       }) {
    EXPECT_EQ(print_ir(source), expected) << source;
  }
}

TEST(Text, OperatorPrecedenceMatchesPython) {
  for (const auto& [source, parenthesized] : std::initializer_list<std::pair<const char*, const char*>>{
           {"-x ** -y ** z", "-(x ** (-(y ** z)))"},
           {"x - y - z / x / y", "(x - y) - ((z / x) / y)"},
           {"i | u ^ i & u << i + u * ~i", "i | (u ^ (i & (u << (i + (u * (~i))))))"},
           {"x ** -y * z", "(x ** (-y)) * z"},
           {"not x < y or b and not b", "(not (x < y)) or (b and (not b))"},
           {"x < y + 1 <= z", "(x < y + 1) and (y + 1 <= z)"},
       }) {
    EXPECT_EQ(print_ir(source), print_ir(parenthesized)) << source;
  }
}

TEST(Text, FreeVariablesAreInputsInOrderOfAppearance) {
  const auto parse_input_names = [](const char* source) { return get_input_names(*parse(source)); };
  EXPECT_THAT(parse_input_names("a if c else b"), ElementsAre("a", "c", "b"));
  EXPECT_THAT(parse_input_names("x = y + x\nreturn x"), ElementsAre("x", "y"));
  EXPECT_THAT(parse_input_names("sum(sum) * e * pi * np.pi"), ElementsAre("sum", "e", "pi"));
  EXPECT_THAT(parse_input_names("x.astype(float32) + float64"), ElementsAre("x", "float64"));
  EXPECT_THAT(parse_input_names("if c: y = 1\nreturn y"), ElementsAre("c", "y"));
  EXPECT_THAT(parse_input_names("if c: y = 1\nelif d: return 0\nelse: y = 2\nreturn y"),
              ElementsAre("c", "d"));
  EXPECT_THAT(parse_input_names("for k in range(3): y = x\nreturn y"), ElementsAre("x"));
  EXPECT_THAT(parse_input_names("def unused(): return q\ndef g(v): return v * k\nreturn g(x)"),
              ElementsAre("k", "x"));
  EXPECT_THAT(parse_input_names("def f(z, unused, a=1): return a + z + g"),
              ElementsAre("z", "unused", "a", "g"));
}

TEST(Text, UpdatedInputsAreThoseThatAStoreMayReach) {
  const auto parse_updated_inputs = [](const char* source) { return get_updated_inputs(*parse(source)); };
  EXPECT_THAT(parse_updated_inputs("y = a * 2\ny[0] = b\ny += a\nreturn y"), ElementsAre());
  EXPECT_THAT(parse_updated_inputs("y = a.copy()\nk = b.shape[0]\nk += 1\ny[k] = 0\nreturn y"),
              ElementsAre());
  EXPECT_THAT(parse_updated_inputs("v = a.reshape(b).T\nv[0] = c\nreturn 0"), ElementsAre(0));
  EXPECT_THAT(parse_updated_inputs("np.add(a, b, out=c)\nnp.copyto(b, a)\nreturn 0"), ElementsAre(1, 2));
  EXPECT_THAT(parse_updated_inputs("a[b[0]][1] = c\nreturn 0"), ElementsAre(0));
  EXPECT_THAT(parse_updated_inputs("(a if b else c).fill(0)\nreturn 0"), ElementsAre(0, 2));
  EXPECT_THAT(parse_updated_inputs("y = -a\nfor k in range(b):\n  y += 1\n  y = c\nreturn y"),
              ElementsAre(2));
}

struct ErrorCase {
  const char* source;
  Kind kind;
  int line;
  int column;
  const char* fragment;
};

TEST(Text, ErrorsReportLocationAndSuggestion) {
  for (const ErrorCase& error_case : std::initializer_list<ErrorCase>{
           {"", Kind::syntax, 1, 1, "no result"},
           {"y = x + 1", Kind::syntax, 1, 10, "`return`"},
           {"x +", Kind::syntax, 1, 4, "expected a value"},
           {"(x + 1", Kind::syntax, 1, 1, "never closed"},
           {"(x + 1]", Kind::syntax, 1, 7, "expected `)`"},
           {"y = 1\r\nθ + x − y", Kind::syntax, 2, 7, "ASCII operators"},
           {"x + \xFF", Kind::syntax, 1, 5, "UTF-8"},
           {"2x", Kind::syntax, 1, 1, "not a number"},
           {"1__0", Kind::syntax, 1, 1, "not a number"},
           {"017", Kind::syntax, 1, 1, "not a number"},
           {"x * 0x2j", Kind::syntax, 1, 5, "not a number"},
           {"x && y", Kind::syntax, 1, 3, "`and`"},
           {"(x)(y)", Kind::syntax, 1, 4, "`*`"},
           {"f = lambda v: v\nf(x)", Kind::syntax, 1, 5, "`def`"},
           {"[v for v in x]", Kind::syntax, 1, 4, "comprehensions"},
           {"import os\nx", Kind::syntax, 1, 8, "only numpy"},
           {"x + 1\nx + 2", Kind::syntax, 1, 1, "not used"},
           {"y = x * 2\ny.T = 1\ny", Kind::syntax, 2, 1, "a name or a subscript"},
           {"y = x * 2\ny + 1 += 1\ny", Kind::syntax, 2, 1, "a name or a subscript"},
           {"if b:\n\ty = 1\n        z = 2\nx", Kind::syntax, 3, 9, "tabs"},
           {"if b:\ny = 1", Kind::syntax, 2, 1, "indented block"},
           {"break", Kind::syntax, 1, 1, "outside any loop"},
           {"for v in x: pass\nx", Kind::syntax, 1, 10, "range("},
           {"foo(x)", Kind::syntax, 1, 1, "unknown function `foo`"},
           {"x.sum", Kind::syntax, 1, 3, "x.sum()"},
           {"math.maximum(x, y)", Kind::syntax, 1, 1, "np.maximum("},
           {"max(x, 0)", Kind::syntax, 1, 1, "maximum(a, b)"},
           {"min(x, y)", Kind::syntax, 1, 1, "axis="},
           {"sin(x, y, z)", Kind::syntax, 1, 11, "too many"},
           {"hypot(x)", Kind::syntax, 1, 1, "needs the argument `x2`"},
           {"exp(x, out=1)", Kind::type, 1, 1, "only an array"},
           {"sum(x, 0, axis=0)", Kind::syntax, 1, 11, "twice"},
           {"def f(v): return g(v)\ndef g(v): return f(v)\nf(x)", Kind::syntax, 2, 18, "recursion"},
           {"def f(x):\n  if x > 0: return x", Kind::syntax, 1, 5, "last `return`"},
           {"def f(x):\n  if x > 0: y = 1\n  return y", Kind::syntax, 3, 10, "may have no value"},
           {"while x > 0: y = x\nreturn y", Kind::syntax, 2, 8, "may have no value"},
           {"if b: return x, y\nreturn x, y, z", Kind::type, 2, 1, "same number"},
           {"y = i + 1\ny += d\ny", Kind::type, 2, 3, "dtype"},
           {"y = x + 1\ny += m\ny", Kind::value, 2, 3, "shape"},
           {"if x > 0:\n  y = x * 2\n  x = sum(y)\nx", Kind::syntax, 3, 7, "cannot be reduced"},
           {"for k in range(i): x = x[::-1]\nx", Kind::syntax, 1, 25, "sliced"},
           {"while any(x > 1): x = x / 2\nx", Kind::syntax, 1, 7, "any(x > 0)"},
           {"while x > 0: pass\nx", Kind::value, 1, 1, "never terminate"},
           {"x + m.T", Kind::value, 1, 3, "(8,) and (8, 3)"},
           {"u + 300", Kind::overflow, 1, 3, "300 is out of bounds for uint8"},
           {"x > 0 & y", Kind::type, 1, 7, "parentheses"},
           {"x + 1 / 0", Kind::zero_division, 1, 7, "zero"},
           {"x[8]", Kind::index, 1, 2, "index 8 is out of bounds for axis 0 with size 8"},
           {"sum(m, axis=2)", Kind::axis, 1, 1, "axis 2 is out of bounds"},
           {"max(empty, axis=0)", Kind::value, 1, 1, "empty"},
       }) {
    const std::optional<Error> error = capture_error(error_case.source);
    EXPECT_TRUE(error) << error_case.source;
    if (!error) continue;
    EXPECT_EQ(std::tuple(error->kind(), error->line(), error->column()),
              std::tuple(error_case.kind, error_case.line, error_case.column))
        << error->what();
    EXPECT_THAT(error->what(), HasSubstr(error_case.fragment));
  }
}

TEST(Text, CaretMarksErrorColumnAndLongLinesAreTruncated) {
  EXPECT_THAT(capture_error("y = 1\nθ\t+ $")->what(), testing::EndsWith("\n    θ + $\n        ^"));
  const std::string spaces(500, ' ');
  EXPECT_THAT(capture_error("x" + spaces + "$" + spaces)->what(),
              testing::EndsWith("\n    ..." + spaces.substr(0, 60) + "$" + spaces.substr(0, 59) + "...\n" +
                                spaces.substr(0, 67) + "^"));
}

/// Formats the names of `function` for its row in the documentation table.
std::string format_names(const Function& function) {
  const auto has_trait = [&](unsigned trait) { return (function.traits & trait) != 0; };
  const std::string_view prefix = has_trait(trait::numpy | trait::builtin) ? ""
                                  : has_trait(trait::math)                 ? "math."
                                  : has_trait(trait::special)              ? "special."
                                                                           : ".";
  std::string text;
  for (const std::string_view name : get_function_names(function)) {
    text.append(text.empty() ? "`" : ", `").append(prefix).append(name).append("`");
  }
  return text;
}

std::string format_table_row(const Function& function) {
  const bool is_numpy = (function.traits & trait::numpy) != 0;
  std::string forms;
  for (const auto& [trait, form] : {std::pair{trait::method, "method"},
                                    {trait::attribute, "attribute"},
                                    {trait::math, "`math.`"},
                                    {trait::special, "`special.`"}}) {
    if (is_numpy && (function.traits & trait) != 0) forms.append(forms.empty() ? "" : ", ").append(form);
  }
  std::string summary;
  for (const char character : function.summary) summary.append(character == '|' ? "\\" : "") += character;
  std::string_view parameters = function.parameters;
  const bool casts = (function.traits & trait::casts) != 0;
  if (casts) parameters = parameters.substr(0, parameters.find(", *"));
  return "| " + format_names(function) + " | `" + std::string(parameters) + (casts ? "` † | " : "` | ") +
         forms + " | " + summary + " |\n";
}

TEST(Functions, DocumentationMatchesFunctionTable) {
  std::string tables;
  for (const Section& section : get_function_table()) {
    tables.append("\n## ")
        .append(section.title)
        .append("\n\n| name | parameters | also as | meaning |\n|---|---|---|---|\n");
    for (const Function& function : section.functions) tables += format_table_row(function);
  }
  std::stringstream page;
  page << std::ifstream(FUSEWISE_FUNCTIONS_PAGE).rdbuf();
  const std::string expected = page.str().substr(0, page.str().find("\n## ")) + tables;
  if (std::getenv("FUSEWISE_UPDATE_DOCS") != nullptr) std::ofstream(FUSEWISE_FUNCTIONS_PAGE) << expected;
  EXPECT_EQ(page.str(), expected) << "run this test with FUSEWISE_UPDATE_DOCS=1 to rewrite the page";
}

}  // namespace
}  // namespace fw::frontend
