#include "fusewise/derivatives.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace fw {
namespace {

std::vector<double> read_doubles(const Array& array) {
  const auto* data = static_cast<const double*>(array.data);
  return {data, data + array.size()};
}

TEST(Derivatives, GradientMatchesReferenceAndExactValues) {
  const std::vector<double> x{1, -2, 3};
  const Kernel kernel = value_and_grad(compile("def f(a, x): return (a * x * x[::-1]).sum()"), {0, 1});
  for (const std::vector<Array>& results : {kernel(2.0, x), kernel.reference({2.0, x})}) {
    EXPECT_THAT(read_doubles(results[0]), testing::ElementsAre(20));
    EXPECT_THAT(read_doubles(results[1]), testing::ElementsAre(10));
    EXPECT_THAT(read_doubles(results[2]), testing::ElementsAre(12, -8, 4));
  }
}

TEST(Derivatives, SeedsFollowThePrimalInputs) {
  const std::vector<double> x{1, 2};
  const std::vector<double> seed{10, 100};
  const Kernel squares = compile("cumsum(x * x)");
  EXPECT_THAT(jvp(squares).input_names(), testing::ElementsAre("x", "x_tangent"));
  EXPECT_THAT(read_doubles(jvp(squares)(x, seed)[1]), testing::ElementsAre(20, 420));
  EXPECT_THAT(read_doubles(vjp(squares).select(1)(x, seed)[0]), testing::ElementsAre(220, 400));
}

TEST(Derivatives, ComposeAndRejectInvalidInputs) {
  const Kernel cube = compile("x ** 3");
  EXPECT_THAT(read_doubles(grad(grad(cube))(2.0)[0]), testing::ElementsAre(12));
  EXPECT_THROW(grad(cube, {1}), Error);
  EXPECT_THROW(grad(cube, {0, 0}), Error);
  EXPECT_THROW(grad(cube)(2), Error);
}

}  // namespace
}  // namespace fw
