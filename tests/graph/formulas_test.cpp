// Tests the whole graph pipeline on typical formulas.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <format>
#include <numeric>
#include <sstream>
#include <string>

#include "frontend/frontend.hpp"
#include "ir/text.hpp"
#include "rewrites/graph/groups.hpp"
#include "rewrites/pipeline.hpp"

namespace fw::rewrites {
namespace {

using namespace ir;

/// `types` is like "x=f32[8,3] w=f32". A type after ":F=" is in Fortran order. An input that is not listed
/// has the last type.
frontend::InputType parse_input_type(const std::string& name, const std::string& types) {
  std::istringstream tokens(types);
  std::string token;
  while (tokens >> token && !token.starts_with(name + "=") && !token.starts_with(name + ":F=")) {
  }
  const Type type = parse("%0 = copy : " + token.substr(token.find('=') + 1) + "\nyield").values.front().type;
  if (!token.contains(":F=")) return {type, c_strides(type.shape, type.dtype)};
  Shape reversed = type.shape;
  std::ranges::reverse(reversed);
  Dims strides = c_strides(reversed, type.dtype);
  std::ranges::reverse(strides);
  return {type, strides};
}

/// Returns the graph that is the input of the `lower` pass.
Function build_fused_graph(const std::string& source, const std::string& types) {
  const auto tree = frontend::parse(source);
  std::vector<frontend::InputType> input_types;
  for (const std::string& name : frontend::get_input_names(*tree))
    input_types.push_back(parse_input_type(name, types));
  std::vector<std::size_t> indices(std::max(input_types.size(), frontend::get_result_count(*tree)));
  std::iota(indices.begin(), indices.end(), 0);
  const std::span all_indices(indices);
  Function function = frontend::type_formula(*tree, {all_indices.first(input_types.size()),
                                                     input_types,
                                                     all_indices.first(frontend::get_result_count(*tree)),
                                                     {},
                                                     1000})
                          .graph;
  Function graph;
  bool is_lowered = false;
  const Observer observe = [&](std::string_view pass, int /*rewrite_count*/, const Function& current) {
    is_lowered = is_lowered || pass == "lower";
    if (!is_lowered) graph = current;
  };
  lower_to_nests(function, {}, {.verify = true, .observe = observe});
  return graph;
}

int count_kernels(const Function& graph) {
  return static_cast<int>(
      std::ranges::count(graph.body().ops, Opcode::fused, [&](OpId id) { return graph[id].code; }));
}

/// Counts the elements that fused groups store and the function does not return.
std::int64_t count_stored_elements(const Function& graph) {
  std::int64_t element_count = 0;
  for (const OpId id : graph.body().ops) {
    if (graph[id].code != Opcode::fused) continue;
    for (const ValueId result : graph[id].results) {
      const auto is_view_of_result = [&](ValueId value) { return get_view_source(graph, value) == result; };
      if (std::ranges::none_of(graph.body().yields, is_view_of_result))
        element_count += graph.shape(result).product();
    }
  }
  return element_count;
}

struct Case {
  std::string source;
  std::string types;
  int kernel_count = 1;
  std::int64_t stored_element_count = 0;
};

void expect_plans(std::initializer_list<Case> cases) {
  for (const auto& [source, types, kernel_count, stored_element_count] : cases) {
    const Function graph = build_fused_graph(source, types);
    EXPECT_EQ(std::pair(count_kernels(graph), count_stored_elements(graph)),
              std::pair(kernel_count, stored_element_count))
        << source << "\n"
        << types << "\n"
        << print(graph);
  }
}

const std::string vector = "x=f32[100000]";
const std::string matrix = "x=f32[1000,256]";
const std::string softmax =
    "e = exp(x - max(x, axis=-1, keepdims=True))\nreturn e / sum(e, axis=-1, keepdims=True)";

TEST(Formulas, FuseInValidOrderForEveryResultOrder) {
  std::string order = "ABC";
  do {
    const Function graph = build_fused_graph(
        std::format("a = exp(k)\nA = sin(a)\nb = exp(r)\nB = b * a\nC = tanh(M + b)\nreturn {}, {}, {}",
                    order[0], order[1], order[2]),
        "k=f64[1,1] r=f64[1,300] M=f64[200,300]");
    EXPECT_EQ(count_kernels(graph), 3) << print(graph);
  } while (std::ranges::next_permutation(order).found);
}

TEST(Formulas, RowReductionsFuseWithTheirConsumers) {
  expect_plans({
      {softmax, matrix},
      {softmax, "x=f32[1000]"},
      {softmax, "x:F=f32[100000,4]"},
      {"d = x - x.mean(-1, keepdims=True)\nreturn d / sqrt((d * d).mean(-1, keepdims=True) + 1e-5) * g + b",
       matrix + " g=f32[256]"},
      {"m = x.mean(1)\nreturn x - m[:, None], m", matrix},
      {"return (x - x.mean(0)) / x.std(0)", "x:F=f32[256,1000]"},
      {"return x / sqrt(sum(x * x, axis=1))[:, None]", "x=f32[100000,3]"},
      {"m = x.max(1)\nreturn m + log(sum(exp(x - m[:, None]), axis=1))", matrix},
      {"return x / x.sum()", "x=f32[30,30]"},
      {"return (x - x.max(1, keepdims=True))[:, None]", matrix},
  });
}

TEST(Formulas, OtherReductionsEndTheirKernel) {
  expect_plans({
      {softmax, vector, 3, 100002},
      {softmax, "x=f32[2,1000000]", 3, 2000004},
      {"return x - x.mean(0)", matrix, 2, 256},
      {"return x - x.mean(1, keepdims=True)", "x:F=f32[1000,256]", 2, 1000},
      {"return (x - x.min()) / (x.max() - x.min())", vector, 2, 2},
      {"return x.sum(0), x.sum(1)", matrix, 2},
  });
}

TEST(Formulas, OperationsOnReductionResultFuseAsEpilogue) {
  expect_plans({
      {"return sqrt(sum(x * x, axis=1))", matrix},
      {"return x.mean(axis=0)", matrix},
      {"return sum(x * w, axis=0) / sum(w, axis=0) + exp(b)", "b=f32[256] " + matrix},
      {"return sum(x * y) / sqrt(sum(x * x) * sum(y * y))", vector},
      {"return names[argmax(x, axis=1)]", "names=i32[256] " + matrix},
      {"return x.min(), x.max(), x + 1", vector},
  });
}

TEST(Formulas, ViewsAndStacksDoNotBlockFusion) {
  expect_plans({
      {"return exp(x + y).T * z", "z=f32[256,1000] " + matrix},
      {"return (x * y)[::2] + 1", vector},
      {"t = exp(x)\nreturn t[None, :] + t", vector},
      {"g = exp(x)\nreturn stack([g, g * y, 1 - g], axis=-1) * 255", vector},
      {"return stack([x + 1, x * y])[1]", vector},
      {"return table[i][:, 0] + 1", "table=f32[16,3] i=i64[100000]"},
      {"return arange(100000) * x + arange(100000).sum()", vector, 2, 1},
  });
}

TEST(Formulas, CheapValuesAreRecomputedAndExpensiveValuesStored) {
  expect_plans({
      {"t = x + 1\nreturn t / max(t)", vector, 2, 1},
      {"t = x + 1\nreturn t / max(t)", "x=f32[10000000]", 2, 1},
      {"t = tanh(exp(sin(x)))\nreturn t / max(t)", vector, 2, 100001},
      {"t = a + b + c + d + x\nreturn t / max(t)", vector, 2, 100001},
      {"return x * exp(a + 1)", "a=f32 " + vector},
      {"s = exp(a)\nreturn x * s, y * s", "a=f32 y=f32[7] " + vector, 2},
      {"return x * (w + 1)", "w=f32[256] " + matrix},
      {"return x * exp(w)", "w=f32[256] " + matrix, 2, 256},
      {"return x * exp(w)", "w=f32[10] x=f32[4,10]"},
      {"return x * exp(w)", "w=f32[100000,1] x=f32[100000,3]"},
      {"return x * exp(w)", "w=f32[8,1] x=f32[8,100000]"},
      {"return x * exp(w)", "w=f32[8,1] x:F=f32[8,100000]", 2, 8},
      {"d = x[1:] - x[:-1]\nreturn d[1:] - d[:-1]", vector},
      {"d = tanh(exp(x))\nreturn d[2:] + d[1:-1] + d[:-2]", vector, 2, 100000},
  });
}

TEST(Formulas, ShortPairwiseReductionFusesIntoNextReduction) {
  expect_plans({
      {"return argmin(sum((p[:, None] - c)**2, axis=-1), axis=1)", "p=f32[1000,3] c=f32[16,3]"},
      {"d = p[:, None] - p\nreturn sum(d / sum(d * d, axis=-1, keepdims=True), axis=1)", "p=f32[300,3]"},
      {"return sum((p[:, None] - c)**2, axis=-1).min(1)", "p=f32[1000,16] c=f32[32,16]", 2, 32000},
  });
}

TEST(Formulas, EmptyConsumerDoesNotSuppressError) {
  expect_plans({{"return table[i] + x", "table=f32[4] i=i64[1] x=f32[0]", 2, 1}});
}

TEST(Formulas, SiblingsShareAKernelUnlessTheirLayoutsDiffer) {
  expect_plans({
      {"return x + 1, x * y", vector},
      {"return x.sum(), y.sum()", vector},
      {"return x + 1, x.T * 2", "x=f32[1000,1000]", 2},
      {"a = sum(x)\nreturn a * y, sum(x * x)", "y=f32[7] " + vector, 2, 1},
  });
}

TEST(Formulas, LongFormulasSplitIntoFewKernelsWithFewTemporaries) {
  std::string chain = "y = x\n";
  for (int index = 0; index < 300; ++index) chain += "y = sin(y) + x\n";
  std::string products = "y = x\n";
  for (int index = 0; index < 100; ++index) products += std::format("y = a{0} * b{0} + y\n", index);
  expect_plans({{chain + "return y", vector, 6, 500000}, {products + "return y", vector, 5, 400000}});
}

}  // namespace
}  // namespace fw::rewrites
