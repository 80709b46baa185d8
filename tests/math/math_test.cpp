#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "fusewise/fusewise.hpp"
#include "tests/math/oracle/accuracy.hpp"
#include "tests/math/oracle/screen.hpp"

namespace fw::oracle {
namespace {

template <class T>
bool are_identical(T a, T b) {
  return (std::isnan(a) && std::isnan(b)) || (a == b && std::signbit(a) == std::signbit(b));
}

template <class T>
void expect_accurate(const MathFunctionSpec& spec, const Kernel& kernel, const Points<T>& points,
                     ReferenceMode reference_mode = ReferenceMode::mpfr) {
  const MaxError max_error = find_max_error(spec, points, run_kernel(kernel, points), reference_mode);
  EXPECT_LE(max_error.ulp, spec.max_ulp_error) << spec.name << ": " << max_error.to_string();
}

template <class T>
void expect_identical(const std::vector<T>& actual, const std::vector<T>& expected, const Points<T>& points) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t index = 0; index < actual.size(); ++index) {
    ASSERT_PRED2(are_identical<T>, actual[index], expected[index])
        << "at " << points.x[index] << ", " << points.y[index];
  }
}

template <class T>
class Math : public testing::Test {};
using FloatTypes = testing::Types<float, double>;
TYPED_TEST_SUITE(Math, FloatTypes);

TYPED_TEST(Math, IsWithinErrorBoundOfMpfr) {
  for (const MathFunctionSpec& spec : get_function_specs()) {
    const Kernel kernel = compile(spec.get_formula());
    expect_accurate(spec, kernel, make_special_points<TypeParam>(spec.arity),
                    spec.name == "betaln" ? ReferenceMode::filtered : ReferenceMode::mpfr);
    expect_accurate(spec, kernel, sample_points<TypeParam>(spec, spec.mpfr_point_count, 1));
    expect_accurate(spec, kernel, sample_points<TypeParam>(spec, 3000, 8), ReferenceMode::filtered);
  }
}

TEST(Math, ReferenceOfSpecialFunctionsIsWithinOneUlpOfMpfr) {
  for (const MathFunctionSpec& spec : make_special_function_specs()) {
    const auto points = sample_points<double>(spec, spec.mpfr_point_count, 9);
    const std::vector<Argument> arguments{points.x, points.y};
    const Array result =
        compile(spec.get_formula()).reference(std::span(arguments).first(spec.arity)).front();
    const std::vector<double> values(result.values<double>().begin(), result.values<double>().end());
    const MaxError max_error = find_max_error(spec, points, values, ReferenceMode::mpfr);
    EXPECT_LE(max_error.ulp, 1) << spec.name << ": " << max_error.to_string();
  }
}

TYPED_TEST(Math, PowerIsAccurateWithAScalarExponent) {
  const MathFunctionSpec& power = get_function_spec("pow");
  const Kernel kernel = compile("x ** y");
  auto points = sample_points<TypeParam>(power, 500, 10);
  const auto special = make_special_points<TypeParam>(1).x;
  points.x.insert(points.x.end(), special.begin(), special.end());
  for (const double exponent :
       {0.0, 1.0, 2.0, 3.0, 4.0, 6.0, 9.0, 15.0, 16.0, -1.0, -2.0, -7.0, -15.0, 1.5, -0.5}) {
    // The last bases give results near the thresholds of underflow and overflow.
    using Limits = std::numeric_limits<TypeParam>;
    for (const double result : {double{Limits::denorm_min()}, double{Limits::min()}, double{Limits::max()}}) {
      for (const double factor : {0.4, 0.9, 1.1, 5.0})
        points.x.push_back(
            static_cast<TypeParam>(std::pow(result, 1 / exponent) * std::pow(factor, 1 / exponent)));
    }
    points.y.assign(points.x.size(), static_cast<TypeParam>(exponent));
    const Array result = kernel(points.x, exponent).front();
    const std::vector<TypeParam> values(result.values<TypeParam>().begin(), result.values<TypeParam>().end());
    const MaxError max_error = find_max_error(power, points, values, ReferenceMode::filtered);
    EXPECT_LE(max_error.ulp, power.max_ulp_error) << max_error.to_string();
  }
}

TYPED_TEST(Math, ResultIsIndependentOfOtherLanes) {
  for (const MathFunctionSpec& spec : get_function_specs()) {
    SCOPED_TRACE(spec.name);
    const Kernel kernel = compile(spec.get_formula());
    const auto points = sample_points<TypeParam>(spec, 200, 2);
    std::vector<TypeParam> isolated_results;
    for (std::size_t index = 0; index < points.x.size(); ++index) {
      const Points<TypeParam> repeated{std::vector(200, points.x[index]), std::vector(200, points.y[index])};
      isolated_results.push_back(run_kernel(kernel, repeated).front());
    }
    expect_identical(run_kernel(kernel, points), isolated_results, points);
  }
}

TYPED_TEST(Math, ScalarAndArrayResultsAreIdentical) {
  for (const MathFunctionSpec& spec : get_function_specs()) {
    SCOPED_TRACE(spec.name);
    const Kernel kernel = compile(spec.get_formula());
    const auto points = sample_points<TypeParam>(spec, 100, 7);
    std::vector<TypeParam> isolated_results;
    for (std::size_t index = 0; index < points.x.size(); ++index) {
      std::vector<Argument> arguments{Argument::scalar(dtype_of<TypeParam>(), &points.x[index])};
      // A scalar exponent selects NumPy's special cases, so `y` stays an array.
      if (spec.arity == 2) arguments.emplace_back(std::span(points.y).subspan(index, 1));
      isolated_results.push_back(kernel.call(arguments).front().template values<TypeParam>()[0]);
    }
    expect_identical(run_kernel(kernel, points), isolated_results, points);
  }
}

TYPED_TEST(Math, PowerIsAccurateWithAConstantOperand) {
  const MathFunctionSpec& power = get_function_spec("pow");
  auto bases = sample_points<TypeParam>(power, 1000, 3);
  const auto special = make_special_points<TypeParam>().x;
  bases.x.insert(bases.x.end(), special.begin(), special.end());
  for (const std::string text : {"0.41666666", "-0.9", "2.4", "-11.0", "15.9", "100.0"}) {
    bases.y.assign(bases.x.size(), static_cast<TypeParam>(std::stod(text)));
    expect_accurate(power, compile("x ** " + text), bases);
  }
  Points<TypeParam> exponents{{}, sample_points<TypeParam>(get_function_spec("exp2"), 1000, 4).x};
  exponents.y.insert(exponents.y.end(), special.begin(), special.end());
  for (const std::string text : {"2.0", "10.0", "0.7", "1.0", "0.0", "-3.0"}) {
    exponents.x.assign(exponents.y.size(), static_cast<TypeParam>(std::stod(text)));
    expect_accurate(power, compile("(" + text + ") ** y"), exponents);
  }
}

TYPED_TEST(Math, SineAndCosineAreIdenticalWhenFused) {
  const auto points = sample_points<TypeParam>(get_function_spec("sin"), 1000, 5);
  auto separate_results = run_kernel(compile("sin(x)"), points);
  const auto cosines = run_kernel(compile("cos(x)"), points);
  for (std::size_t index = 0; index < separate_results.size(); ++index)
    separate_results[index] -= cosines[index];
  expect_identical(run_kernel(compile("sin(x) - cos(x)"), points), separate_results, points);
}

// The error bound alone would allow these results to be inexact, but formulas rely on them.
TYPED_TEST(Math, IsExactAtWellKnownPoints) {
  const auto evaluate_at = [](const char* formula, double x, double y = 0) {
    return run_kernel(compile(formula),
                      Points<TypeParam>{{static_cast<TypeParam>(x)}, {static_cast<TypeParam>(y)}})[0];
  };
  constexpr double pi = std::numbers::pi;
  constexpr double infinity = std::numeric_limits<double>::infinity();
  struct Case {
    const char* formula;
    double expected;
    double x;
    double y = 0;
  };
  for (const auto& [formula, expected, x, y] : std::initializer_list<Case>{{"exp(x)", 1, 0},
                                                                           {"exp2(x)", 1024, 10},
                                                                           {"cos(x)", 1, 1e-9},
                                                                           {"cos(x)", -1, pi},
                                                                           {"sin(x)", 1, pi / 2},
                                                                           {"cosh(x)", 1, 0},
                                                                           {"tanh(x)", 1, 25},
                                                                           {"tanh(x)", -1, -infinity},
                                                                           {"erf(x)", 1, 7},
                                                                           {"erfc(x)", 1, 0},
                                                                           {"erfc(x)", 2, -7},
                                                                           {"erfcx(x)", 1, 0},
                                                                           {"ndtr(x)", 0.5, 0},
                                                                           {"gamma(x)", 3628800, 11},
                                                                           {"i0(x)", 1, 0},
                                                                           {"j0(x)", 1, 0},
                                                                           {"expit(x)", 0.5, 0},
                                                                           {"expit(x)", 1, 50},
                                                                           {"expm1(x)", -1, -50},
                                                                           {"log2(x)", -20, 0x1p-20},
                                                                           {"arcsin(x)", pi / 2, 1},
                                                                           {"arccos(x)", pi, -1},
                                                                           {"arccos(x)", pi / 2, 0},
                                                                           {"arctan(x)", pi / 4, 1},
                                                                           {"arctan(x)", pi / 2, infinity},
                                                                           {"arctan2(x, y)", pi, 0, -1},
                                                                           {"cbrt(x)", -3, -27},
                                                                           {"hypot(x, y)", 5, 3, 4},
                                                                           {"x ** y", 1024, 2, 10},
                                                                           {"x ** y", -8, -2, 3},
                                                                           {"logaddexp2(x, y)", 4, 3, 3}}) {
    EXPECT_EQ(evaluate_at(formula, x, y), static_cast<TypeParam>(expected)) << formula << " at " << x;
  }
  Points<TypeParam> cubes;
  std::vector<TypeParam> roots;
  for (int root = 1; root < 256; ++root) {
    roots.push_back(static_cast<TypeParam>(root));
    cubes.x.push_back(static_cast<TypeParam>(root * root * root));
  }
  EXPECT_EQ(run_kernel(compile("cbrt(x)"), cubes), roots);
  for (int digits = 0; digits <= (sizeof(TypeParam) == 4 ? 10 : 22); ++digits) {
    EXPECT_EQ(evaluate_at("log10(x)", std::pow(10.0, digits)), digits);
  }
}

TYPED_TEST(Math, RemaindersMatchReference) {
  auto points = make_special_points<TypeParam>();
  std::mt19937_64 random(6);
  std::uniform_real_distribution<TypeParam> unit(-1, 1);
  for (int count = 0; count < 20000; ++count) {
    // Quotients of every magnitude, many of them within one rounding error of an integer.
    const TypeParam y = std::ldexp(unit(random), static_cast<int>(random() % 300) - 200);
    const TypeParam quotient =
        std::ldexp(unit(random), static_cast<int>(random() % (count % 3 == 0 ? 200 : 64)) - 4);
    points.x.push_back(y * (count % 2 == 0 ? quotient : std::round(quotient)));
    points.y.push_back(y);
  }
  for (const char* formula : {"fmod(x, y)", "x % y", "x // y"}) {
    SCOPED_TRACE(formula);
    const Kernel kernel = compile(formula);
    const Array expected = kernel.reference({points.x, points.y}).front();
    expect_identical(run_kernel(kernel, points),
                     {expected.values<TypeParam>().begin(), expected.values<TypeParam>().end()}, points);
  }
}

TEST(Oracle, ScreenAgreesWithMpfr) {
  for (const char* name : {"exp", "log", "gammaln"}) {
    const ScreenResult screen = screen_float32(get_function_spec(name), {.stride = 20'011});
    EXPECT_GT(screen.confirmed.ulp, 1) << name;
    EXPECT_NEAR(screen.screened_ulp, screen.confirmed.ulp, 1e-3) << name;
  }
}

TEST(Oracle, DetectsWrongResults) {
  const auto measure_error = [](const char* name, float x, float result) {
    return find_max_error<float>(get_function_spec(name), {{x}, {0}}, {result}, ReferenceMode::filtered).ulp;
  };
  EXPECT_EQ(measure_error("exp2", 3, 8 + 0x3p-20F), 3);
  EXPECT_EQ(measure_error("exp2", -140, 0), 512);
  EXPECT_GT(measure_error("exp2", 127, INFINITY), 1e6);
  EXPECT_EQ(measure_error("exp2", 128, INFINITY), 0);
  EXPECT_EQ(measure_error("sin", -0.0F, 0), INFINITY);
  EXPECT_EQ(measure_error("log", -1, 0), INFINITY);
  EXPECT_EQ(measure_error("log", 2, NAN), INFINITY);
}

}  // namespace
}  // namespace fw::oracle
