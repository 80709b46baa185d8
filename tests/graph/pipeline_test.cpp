#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <random>

#include "interpreter/reference.hpp"
#include "ir/analysis.hpp"
#include "ir/text.hpp"
#include "ir/verifier.hpp"
#include "rewrites/graph/backward_slice.hpp"
#include "rewrites/graph/groups.hpp"
#include "rewrites/graph/passes.hpp"
#include "tests/graph/random_graph.hpp"

namespace fw::rewrites {
namespace {

using namespace ir;

/// The shape and then the elements of each result, or nullopt if the graph fails.
using Outcome = std::optional<std::vector<std::vector<std::int64_t>>>;

Outcome run_graph(const Function& graph) {
  static const std::vector<std::int64_t> data = [] {
    std::vector<std::int64_t> numbers(2000);
    std::ranges::generate(numbers, [random = std::mt19937()]() mutable { return random() % 41 - 20; });
    return numbers;
  }();
  try {
    Outcome outcome{std::in_place};
    const std::array<const void*, 4> inputs{&data[0], &data[7], &data[50], &data[200]};
    for (const Array& result : interpreter::run_reference(graph, inputs)) {
      outcome->emplace_back(result.shape.begin(), result.shape.end());
      outcome->emplace_back(result.values<std::int64_t>().begin(), result.values<std::int64_t>().end());
    }
    return outcome;
  } catch (const Failure&) {
    return std::nullopt;
  }
}

/// Checks the invariants that lowering relies on and the verifier does not check.
void expect_lowerable(const Function& graph, const Op& group) {
  const Domain domain = Domain::of(graph, group);
  const Region& region = graph[group.regions[0]];
  for (const ValueId value : region.yields) EXPECT_EQ(graph[value].region, group.regions[0]);
  for_each_capture(graph, group, [&](ValueId value, bool is_table) {
    EXPECT_EQ(graph.get_producer(value, Opcode::index), nullptr);
    EXPECT_TRUE(is_table ||
                broadcasts_to(graph.shape(value), pad_shape(domain.shape, graph.shape(value).size())));
  });
  for (const OpId id : region.ops) {
    const Op& op = graph[id];
    if (!is_reduction(op.code)) continue;
    EXPECT_TRUE(have_same_extents(graph.shape(op.operands[0]), domain.shape));
    EXPECT_EQ(to_axis_set(Domain::of(graph, op).reduced), to_axis_set(domain.reduced));
  }
}

void expect_lowerable(const Function& graph) {
  for (const OpId id : graph.body().ops) {
    const Op& op = graph[id];
    if (op.code == Opcode::fused) {
      expect_lowerable(graph, op);
    } else if (op.code == Opcode::view) {
      EXPECT_TRUE(graph.get_producer(op.operands[0], Opcode::input) ||
                  graph.get_producer(op.operands[0], Opcode::fused));
    } else {
      EXPECT_TRUE(op.code == Opcode::input || op.code == Opcode::constant);
    }
  }
}

struct Step {
  const char* name;
  Pass pass;
  bool is_optional = true;
};

TEST(RandomGraphs, EveryPassPreservesResultsAndErrors) {
  constexpr std::uint32_t graph_count = 1500;
  std::map<std::string, int> rewrite_counts;
  int failing_graph_count = 0;
  for (std::uint32_t seed = 0; seed < graph_count; ++seed) {
    Function graph = generate_random_graph(seed + graph_count * GTEST_FLAG_GET(random_seed));
    verify(graph, "the generator");
    const Outcome expected = run_graph(graph);
    if (!expected) {
      // An error counts only if a result depends on the operation that raises it.
      drop_dead_outputs(graph, {});
      if (run_graph(graph)) continue;
      ++failing_graph_count;
    }
    const Step group = seed % 8 == 0 ? Step{"isolate", isolate, false} : Step{"fuse", fuse, false};
    const std::array<Step, 8> steps{{{"simplify", simplify},
                                     {"drop_dead_outputs", drop_dead_outputs},
                                     {"split_regions", split_regions, false},
                                     {"push_views", push_views},
                                     group,
                                     {"recompute", recompute},
                                     {"drop_dead_outputs", drop_dead_outputs},
                                     {"fuse", fuse}}};
    std::mt19937 random(seed);
    for (const Step& step : steps) {
      if (step.is_optional && random() % 8 == 0) continue;
      const Function before = graph;
      std::vector<Remark> remarks;
      const int count = step.pass(graph, {.remarks = &remarks});
      rewrite_counts[step.name] += count;
      verify(graph, step.name);
      if (count == 0 && step.is_optional) continue;
      ASSERT_TRUE(run_graph(graph) == expected) << step.name << ", seed " << seed << "\n"
                                                << print(before) << print(graph);
    }
    expect_lowerable(graph);
    ASSERT_FALSE(HasFailure()) << "seed " << seed << "\n" << print(graph);
  }
  EXPECT_GT(failing_graph_count, 20);
  for (const auto& [name, count] : rewrite_counts) EXPECT_GT(count, 50) << name;
}

}  // namespace
}  // namespace fw::rewrites
