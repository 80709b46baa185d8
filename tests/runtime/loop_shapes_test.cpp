#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "tests/runtime/support.hpp"

// Tests loop shapes that have specialised code paths, which generated graphs rarely cover.
namespace fw {
namespace {

using Kind = Error::Kind;
constexpr std::array cpu_levels{CpuLevel::host, CpuLevel::avx2};

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

template <class T>
std::vector<T> list_edge_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{0,  Limits::denorm_min(), Limits::max(), Limits::infinity(), Limits::quiet_NaN(), 3,
                        255};
  for (int exponent = Limits::min_exponent - 8; exponent < Limits::max_exponent;
       exponent += Limits::max_exponent / 32) {
    const T power = std::ldexp(T{1}, exponent);
    values.insert(values.end(), {power, std::nextafter(power, T{0}), power * static_cast<T>(1.37)});
  }
  for (std::size_t index = values.size(); index-- > 0;) values.push_back(-values[index]);
  return values;
}

/// Checks that the quotient of every numerator by every divisor is bit-identical to `/`.
template <class Numerator, class T>
void expect_exact_quotients(const char* formula, const std::vector<Numerator>& x, const std::vector<T>& y) {
  for (const CpuLevel level : cpu_levels) {
    const Kernel kernel = compile(formula, {.cpu = level});
    ASSERT_EQ(get_rewrite_count(kernel.explain({x, y}), "invert_divisors"), 1) << formula;
    const std::vector<T> actual = to_vector<T>(kernel(x, y).front());
    for (std::size_t index = 0; index < actual.size(); ++index) {
      const T expected = static_cast<T>(x[index % x.size()]) / y[index / x.size()];
      if (std::isnan(expected) && std::isnan(actual[index])) continue;
      ASSERT_EQ(std::bit_cast<BitsOf<T>>(actual[index]), std::bit_cast<BitsOf<T>>(expected))
          << std::hexfloat << +x[index % x.size()] << " / " << y[index / x.size()];
    }
  }
}

TEST(InvertDivisors, IsBitExactAtLimitsOfFloatRange) {
  expect_exact_quotients("x / y[:, None]", list_edge_values<double>(), list_edge_values<double>());
  // The second result makes the divider the bottleneck, which one float32 division does not.
  expect_exact_quotients("return x / y[:, None], y[:, None] / x / x", list_edge_values<float>(),
                         list_edge_values<float>());
  std::vector<std::int64_t> integers = make_sequence<std::int64_t>(200, -100);
  integers.insert(integers.end(), {INT64_MIN, INT64_MAX, (1 << 24) - 1});
  expect_exact_quotients("return float32(x) / y[:, None], y[:, None] / float32(x)", integers,
                         list_edge_values<float>());
  expect_exact_quotients("x / y[:, None]", integers, list_edge_values<double>());
}

TEST(InvertDivisors, RoundsQuotientsThatAreAlmostTies) {
  // For an odd y, a midpoint m with m * y = x * 2^54 + 1 or - 1 is as near to x / y as any can be.
  std::mt19937_64 random(1);  // NOLINT(*-random-generator-seed, cert-*)
  std::vector<double> x;
  std::vector<double> y;
  while (x.size() < 400) {
    const std::uint64_t divisor = random() >> 11 | std::uint64_t{1} << 52 | 1;
    std::uint64_t inverse = divisor;
    for (int step = 0; step < 5; ++step) inverse *= 2 - divisor * inverse;
    const std::uint64_t midpoint = (x.size() % 2 == 0 ? inverse : -inverse) % (std::uint64_t{1} << 54);
    if (midpoint >> 53 == 0) continue;
    x.push_back(static_cast<double>(
        static_cast<std::uint64_t>((static_cast<__uint128_t>(midpoint) * divisor + 1) >> 54)));
    y.push_back(static_cast<double>(divisor));
  }
  expect_exact_quotients("x / y[:, None]", x, y);
}

template <class T>
void expect_min_max_match_reference() {
  std::vector<T> values = list_edge_values<T>();
  for (const BitsOf<T> last_nan : {~BitsOf<T>{0}, ~BitsOf<T>{0} >> 1})
    values.push_back(std::bit_cast<T>(last_nan));
  for (const T infinity : {std::numeric_limits<T>::infinity(), -std::numeric_limits<T>::infinity()})
    values.push_back(std::bit_cast<T>(std::bit_cast<BitsOf<T>>(infinity) + 1));
  // Each row holds one pair of `values`.
  constexpr std::int64_t column_count = 19;
  std::vector<T> x;
  for (const T fill_value : values) {
    for (const T outlier : values) {
      x.insert(x.end(), column_count, fill_value);
      x[x.size() - 1 - x.size() / column_count % column_count] = outlier;
    }
  }
  const View matrix(x.data(), {std::ssize(x) / column_count, column_count});
  for (const CpuLevel level : cpu_levels) {
    const Kernel kernel = compile(
        "return max(x, axis=1), min(x, axis=1), max(abs(x), axis=1), min(abs(x), axis=1)", {.cpu = level});
    if (sizeof(T) == 4) {
      EXPECT_EQ(get_rewrite_count(kernel.explain({matrix}), "rank_floats"), 4);
    }
    const std::vector<Array> actual = kernel(matrix);
    const std::vector<Array> expected = kernel.reference({matrix});
    const auto are_identical = [](T a, T b) {
      return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
    };
    for (std::size_t index = 0; index < actual.size(); ++index)
      EXPECT_TRUE(std::ranges::equal(actual[index].values<T>(), expected[index].values<T>(), are_identical))
          << index;
  }
}

TEST(RankFloats, PreservesNansZerosAndInfinities) {
  expect_min_max_match_reference<float>();
  expect_min_max_match_reference<double>();
}

TEST(RowPhases, EachRowGetsItsOwnResults) {
  // Three loop phases, with an expensive value saved in scratch memory between two of them. All sums are
  // exact.
  const char* formula =
      "e = floor(sqrt(max(x, axis=-1, keepdims=True) - x))\n"
      "s = sum(e, axis=-1, keepdims=True)\n"
      "return e - s, s + argmin(e, axis=-1, keepdims=True)";
  for (const CpuLevel level : cpu_levels) {
    const Kernel kernel = compile(formula, {.cpu = level});
    for (const std::int64_t row_count : {2, 3, 5, 70}) {
      for (const std::int64_t column_count : {9, 13, 31, 32, 63, 100, 1024, 1025}) {
        const Array x(DType::float64, {row_count, column_count});
        for (std::int64_t index = 0; double& value : x.values<double>()) {
          ++index;
          const std::int64_t row = index / column_count;
          value = static_cast<double>(index * index % 1009 * (1 + row));
        }
        const std::vector<Array> actual = kernel(x);
        const std::vector<Array> expected = kernel.reference({x});
        for (const int index : {0, 1})
          EXPECT_EQ(to_vector<double>(actual[index]), to_vector<double>(expected[index]))
              << row_count << " x " << column_count;
      }
    }
  }
}

TEST(NonTemporalStores, AreDisabledForShortRowsThatShareCacheLines) {
  const float one = 1;
  const auto uses_nontemporal_stores = [&](std::int64_t column_count) {
    const View x(&one, DType::float32, {1 << 22, 1}, {4, 4});
    return compile("x * w")
        .explain({x, make_sequence<float>(column_count)})
        .text()
        .contains("non-temporal stores");
  };
  EXPECT_FALSE(uses_nontemporal_stores(140));
  EXPECT_TRUE(uses_nontemporal_stores(144));
  EXPECT_TRUE(uses_nontemporal_stores(1001));
}

TEST(ResultAllocation, AvoidsPageOffsetsJustAfterInputs) {
  const Kernel kernel = compile("a + b");
  const Array memory(DType::float64, {30'000});
  const auto to_address = [](const void* data) { return reinterpret_cast<std::uintptr_t>(data); };
  for (std::size_t start = 0; start < 512; start += 7) {
    const auto a = memory.values<double>().subspan(start, 20'000);
    const auto b = memory.values<double>().subspan(3 * start, 20'000);
    std::ranges::fill(memory.values<double>(), 1);
    const Array result = kernel(a, b).front();
    EXPECT_EQ(std::ranges::count(result.values<double>(), 2), 20'000);
    EXPECT_EQ(to_address(result.data) % 64, 0);
    for (const double* data : {a.data(), b.data()})
      EXPECT_THAT((to_address(result.data) - to_address(data)) % 4096, testing::AnyOf(0, testing::Gt(700)));
  }
}

TEST(NonTemporalStores, AreDisabledForRowByRowColumnReductions) {
  constexpr std::int64_t row_count = 40'003;
  constexpr std::int64_t column_count = 101;
  const std::vector<std::int64_t> x = make_sequence<std::int64_t>(row_count * column_count);
  for (const CpuLevel level : cpu_levels) {
    const Kernel kernel = compile("return sum(x, axis=0), argmin(x % 40_003, axis=0)", {.cpu = level});
    const View table(x.data(), {row_count, column_count});
    EXPECT_THAT(kernel.explain({table}).text(), testing::Not(testing::HasSubstr("non-temporal stores")));
    const std::vector<Array> results = kernel(table);
    for (std::int64_t column = 0; column < column_count; ++column) {
      EXPECT_EQ(results[0].values<std::int64_t>()[column],
                row_count * column + column_count * row_count * (row_count - 1) / 2);
      EXPECT_EQ((results[1].values<std::int64_t>()[column] * column_count + column) % row_count, 0);
    }
  }
}

TEST(TinyAxes, AreFullyUnrolledOnlyIfAccessCountIsSmall) {
  const auto count_unrolled_axes = [](const char* formula, const View& a) {
    const std::string text = compile(formula).explain({a, a}).text();
    int count = 0;
    for (std::size_t offset = 0; (offset = text.find("unrolled", offset + 1)) != std::string::npos;) ++count;
    return count;
  };
  EXPECT_EQ(
      count_unrolled_axes("sum(a[:, :, :, None] * b[:, None], axis=2)", Array(DType::float32, {500, 4, 4})),
      3);
  EXPECT_EQ(count_unrolled_axes("a[:, 1:, 1:, 1:] + b[:, 1:, 1:, 1:]", Array(DType::uint8, {500, 5, 5, 5})),
            2);
}

TEST(Gather, ChecksNarrowUnsignedIndices) {
  const std::vector<std::uint8_t> index = make_sequence<std::uint8_t>(256);
  for (const CpuLevel level : cpu_levels) {
    const Kernel kernel = compile("table[index]", {.cpu = level});
    for (const std::size_t length : {256, 257, 700})
      EXPECT_EQ(to_vector<float>(kernel(make_sequence<float>(length), index).front()),
                make_sequence<float>(256));
    EXPECT_THAT([&] { kernel(make_sequence<float>(255), index); }, throws_error(Kind::index, "255"));
    EXPECT_THAT([&] { kernel(make_sequence<float>(0), index); }, throws_error(Kind::index, "0"));
  }
}

TEST(Gather, ReadsWholeRowsOfATable) {
  const std::vector<float> table = make_sequence<float>(400);
  const std::vector<int> index{3, -1, 0, 1, 1, 2, -4, 0, 3};
  for (const CpuLevel level : cpu_levels) {
    const Kernel kernel = compile("table[index] * 2", {.cpu = level});
    for (const View& matrix :
         {View(table.data(), {4, 100}), View(table.data(), DType::float32, {4, 100}, {4, 16})}) {
      EXPECT_EQ(to_vector<float>(
                    compile("a - b")(kernel(matrix, index).front(), kernel.reference({matrix, index}).front())
                        .front()),
                std::vector<float>(900));
      EXPECT_THAT([&] { kernel(matrix, make_sequence<int>(9)); }, throws_error(Kind::index, "4"));
    }
  }
}

TEST(Integers, WideQuotientsAreExactAroundFloat64PrecisionLimit) {
  std::vector<std::uint64_t> n;
  std::vector<std::uint64_t> d;
  for (const int bits : {31, 51, 52, 53, 54, 63}) {
    const std::uint64_t power = std::uint64_t{1} << bits;
    for (const std::uint64_t divisor :
         {std::uint64_t{1}, std::uint64_t{3}, std::uint64_t{67'108'865}, power - 1, power + 1, UINT64_MAX}) {
      for (const std::uint64_t numerator :
           {power - 1, power, power + 1, power / divisor * divisor - 1, power / divisor * divisor}) {
        n.push_back(numerator);
        d.push_back(divisor);
      }
    }
  }
  for (const CpuLevel level : cpu_levels) {
    const std::vector actual = to_vector<std::uint64_t>(compile("n // d", {.cpu = level})(n, d).front());
    for (std::size_t index = 0; index < n.size(); ++index)
      EXPECT_EQ(actual[index], n[index] / d[index]) << n[index] << " // " << d[index];
  }
}

TEST(Floats, ZeroFoldedByLlvmDividedByFalseIsNan) {
  const std::array<bool, 2> flags{true, false};
  for (const CpuLevel level : cpu_levels) {
    EXPECT_THAT(to_vector<double>(compile("(int8(x) // 64) / x", {.cpu = level})(flags).front()),
                testing::ElementsAre(0, testing::IsNan()));
  }
}

TEST(While, InnerLoopMayStartFromRangeCheckedScalar) {
  const Kernel kernel =
      compile("a = k\nif x > 1:\n  while a < 9:\n    a = uint8(a) + 4\nreturn a", {.verify = true});
  EXPECT_THAT(to_vector<std::uint8_t>(kernel(2, std::vector{0, 5}).front()), testing::ElementsAre(2, 10));
}

}  // namespace
}  // namespace fw
