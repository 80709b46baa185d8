#include <gmock/gmock.h>

#include <chrono>
#include <complex>
#include <mdspan>
#include <span>
#include <stdfloat>
#include <vector>

#include "fusewise/fusewise.hpp"

namespace {

using testing::ElementsAre;

/// The number of ways in which an array of `T` can be bound or read.
template <class T>
constexpr int binding_count =
    int{std::is_constructible_v<fw::View, std::vector<T>&>} +
    int{std::is_constructible_v<fw::Argument, std::span<const T>>} +
    int{std::is_constructible_v<fw::View, T*, fw::Dims>} +
    int{std::is_constructible_v<fw::View, std::mdspan<T, std::dextents<int, 2>>>} +
    int{requires(fw::Array array) { array.values<T>(); }} + int{requires { fw::dtype_of<T>(); }};

static_assert(binding_count<_Float16> == 6 && binding_count<double> == 6 && binding_count<std::uint8_t> == 6);
static_assert(binding_count<long double> == 0 && binding_count<__float128> == 0);
static_assert(binding_count<__int128> == 0 && binding_count<unsigned __int128> == 0);
static_assert(binding_count<std::complex<long double>> == 0 && binding_count<std::byte> == 0);
static_assert(binding_count<__bf16> == 6 && binding_count<std::complex<float>> == 6);
static_assert(fw::dtype_of<const std::complex<double>>() == fw::DType::complex128);
static_assert(fw::dtype_of<std::chrono::milliseconds>() == fw::DType::timedelta64_ms);
static_assert(fw::dtype_of<std::chrono::sys_days>() == fw::DType::datetime64_D);
static_assert(binding_count<std::chrono::steady_clock::time_point> == 0 &&
              binding_count<std::chrono::months> == 0);
static_assert(binding_count<std::chrono::duration<double>> == 0);

template <class T>
void expect_binds_as(fw::DType expected) {
  std::vector<T> values{T(1.5), T(-2), T(8)};
  const fw::Kernel kernel = fw::compile("x * k");
  const fw::Array result = kernel(values, T(0.5)).front();
  EXPECT_EQ(result.dtype, expected);
  kernel.run({fw::View(result.values<const T>().data(), {3}), 4}, {values});
  EXPECT_THAT(std::vector<double>(values.begin(), values.end()), ElementsAre(3, -4, 16));
}

TEST(ElementTypes, Float16BindsAsFloat16) { expect_binds_as<_Float16>(fw::DType::float16); }

TEST(ElementTypes, Float16LiteralKeepsItsFraction) {
  const std::vector<double> values{3};
  const fw::Kernel kernel = fw::compile({fw::input("x") * static_cast<_Float16>(0.5)});
  EXPECT_THAT(kernel(values).front().values<double>(), ElementsAre(1.5));
}

#ifdef __STDCPP_BFLOAT16_T__  // Clang has none of these types
static_assert(binding_count<std::bfloat16_t> == 6 && binding_count<std::float128_t> == 0);

TEST(ElementTypes, FixedWidthFloatsBindAsTheirDtypes) {
  expect_binds_as<std::float16_t>(fw::DType::float16);
  expect_binds_as<std::bfloat16_t>(fw::DType::bfloat16);
  expect_binds_as<std::float32_t>(fw::DType::float32);
  expect_binds_as<std::float64_t>(fw::DType::float64);
}

TEST(ElementTypes, Bfloat16ScalarIsWeaklyTyped) {
  const std::vector<float> values{3};
  const fw::Kernel kernel = fw::compile({fw::input("x") * fw::input("k") + 0.25BF16});
  EXPECT_THAT(kernel(values, 0.5BF16).front().values<float>(), ElementsAre(1.75));
}
#endif

}  // namespace
