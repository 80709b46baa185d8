#include <gmock/gmock.h>

#include <random>

#include "tests/harness/engine/check.hpp"

// Tests loops that process several rows per iteration, which generated graphs rarely cover. The arrays are
// adjacent to guard pages.
namespace fw::harness {
namespace {

/// The elements are small integers, so that all sums are exact.
Input make_input(const std::string& name, DType dtype, const Dims& shape, const Layout& layout) {
  std::mt19937_64 random(name[0]);
  const Array values(dtype, shape);
  Elements elements(values.size());
  for (std::uint64_t& element : elements) element = convert_element(random() % 16, DType::uint64, dtype);
  write_elements(values, elements);
  return {name, values, layout};
}

/// Checks every variant of `r = expression`, and returns the passes that changed the IR.
Names check_formula(const std::string& expression, std::vector<Input> inputs,
                    std::vector<Output> outputs = {}) {
  const Case test_case{.inputs = std::move(inputs),
                       .statements = {{.names = {"r"}, .text = "r = " + expression + "\n"}},
                       .results = {"r"},
                       .outputs = std::move(outputs)};
  const CheckResult check_result = check_case(test_case, {});
  EXPECT_EQ(check_result.outcome, CheckResult::Outcome::values) << test_case.describe();
  if (check_result.failure)
    ADD_FAILURE() << check_result.failure->variant.name << ": " << check_result.failure->message << "\n"
                  << test_case.describe();
  return check_result.applied_passes;
}

constexpr const char* stencil =
    "u[:-2, 1:-1] - 2 * u[1:-1, :-2] + 3 * u[1:-1, 1:-1] + u[1:-1, 2:] * u[2:, 2:]";

TEST(UnrollAndJam, HandlesStencilOfAnySize) {
  for (const DType dtype : {DType::uint8, DType::int16, DType::float32, DType::float64}) {
    for (const Dims& shape : {Dims{18, 66}, Dims{19, 67}, Dims{21, 601}, Dims{331, 197}}) {
      for (const Layout& layout :
           {Layout{}, Layout{.steps = {1, -1, 1}, .row_gap = 3, .ends_at_guard_page = false}}) {
        EXPECT_THAT(check_formula(stencil, {make_input("u", dtype, shape, layout)}),
                    testing::Contains("band"));
      }
    }
  }
}

TEST(UnrollAndJam, UsesPerRowScalarsAndIndices) {
  EXPECT_THAT(
      check_formula(
          "(u[:, 1:, 1:] - u[:, :-1, 1:]) * w[:, None] + arange(22)[:, None] * arange(69) + t[u[:, 1:, :-1]]",
          {make_input("u", DType::int32, {3, 23, 70}, {}), make_input("w", DType::float64, {22}, {}),
           make_input("t", DType::float32, {16}, {})}),
      testing::Contains("band"));
}

TEST(UnrollAndJam, TransposesInRegisters) {
  for (const DType dtype : {DType::int32, DType::float64}) {
    for (const auto& [rows, columns] : {std::pair{17, 16}, {31, 31}, {18, 515}, {333, 345}}) {
      for (const bool ends_at_guard_page : {false, true}) {
        EXPECT_THAT(
            check_formula(
                "a - 2 * b.T",
                {make_input("a", dtype, {rows, columns}, {.ends_at_guard_page = ends_at_guard_page}),
                 make_input("b", dtype, {columns, rows}, {.ends_at_guard_page = ends_at_guard_page})}),
            testing::Contains("band"));
      }
    }
  }
}

TEST(UnrollAndJam, SkipsLoopWhoseOutputAliasesInput) {
  std::vector inputs{make_input("u", DType::float64, {21, 69}, {}),
                     make_input("v", DType::float64, {19, 67}, {})};
  const std::string step = std::string("v + ") + stencil;
  EXPECT_THAT(check_formula(step, inputs, {{.aliased_input = "v"}}), testing::Not(testing::Contains("band")));
  inputs[1].donated = true;
  EXPECT_THAT(check_formula(step, inputs), testing::Not(testing::Contains("band")));
}

TEST(StencilLoads, AreShuffledForAnyRowLength) {
  for (const DType dtype : {DType::float32, DType::int64}) {
    for (const std::int64_t length : {9, 10, 23, 72, 73, 211}) {
      for (const bool ends_at_guard_page : {false, true})
        check_formula("x[3:-5] - x[8:] + x[:-8] * x[1:-7]",
                      {make_input("x", dtype, {length}, {.ends_at_guard_page = ends_at_guard_page})});
    }
  }
}

TEST(ShortRows, AreTransposedInSquareTiles) {
  for (const DType dtype : {DType::float32, DType::int64}) {
    for (const std::int64_t columns : {5, 6, 7, 11}) {
      for (const Layout& layout : {Layout{}, Layout{.steps = {1, -2, 1}, .ends_at_guard_page = false}})
        check_formula("sum(x * w, axis=1)", {make_input("x", dtype, {128, columns}, layout),
                                             make_input("w", dtype, {columns}, {})});
    }
    check_formula("sum(a[:, :, :, None] * b[:, None], axis=2)",
                  {make_input("a", dtype, {35, 3, 4}, {}), make_input("b", dtype, {35, 4, 3}, {})});
  }
}

TEST(Reductions, PackTransposedOperand) {
  for (const char* formula : {"sum(a * b.T)", "sum(a * b.T, axis=0)", "sum(a * b.T, axis=1)",
                              "argmax(a - b.T, axis=1)", "a - max(a + b.T, axis=1, keepdims=True)"}) {
    for (const auto& [rows, columns] : {std::pair{17, 35}, {333, 345}}) {
      EXPECT_THAT(check_formula(formula, {make_input("a", DType::float64, {rows, columns}, {}),
                                          make_input("b", DType::int16, {columns, rows}, {})}),
                  testing::Contains("stage"))
          << formula;
    }
  }
}

}  // namespace
}  // namespace fw::harness
