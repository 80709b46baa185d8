#include <random>
#include <set>

#include "abi/overlap.hpp"
#include "explain/explain.hpp"
#include "ir/text.hpp"
#include "jit/jit.hpp"
#include "tests/runtime/support.hpp"

namespace fw {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Kind = Error::Kind;

TEST(Call, AcceptsArraysAndWeakScalars) {
  const std::vector<float> x{-2, 1, 3};
  const std::vector<float> w{1, 2, 3};
  const Array y = compile("y = x * w + b\nreturn where(y > 0, y, 0)")(x, w, 0.5).front();
  EXPECT_THAT(to_vector<float>(y), ElementsAre(0, 2.5, 9.5));
  EXPECT_THAT([&] { (void)y.values<double>(); }, throws_error(Kind::type, "holds float32, not float64"));
}

TEST(Call, RejectsInvalidArguments) {
  const Kernel kernel = compile("a + b");
  std::vector<double> three(3);
  const std::vector<double> four(4);
  EXPECT_THAT([&] { kernel(three); }, throws_error(Kind::type, "'b' is missing"));
  EXPECT_THAT([&] { kernel(three, 1, 2); }, throws_error(Kind::type, "3 arguments"));
  EXPECT_THAT([&] { kernel(three, four); }, throws_error(Kind::value, "(3,)"));
  EXPECT_THAT([&] { kernel.run({four, 1}, {four}); }, throws_error(Kind::value, "output 0 is read-only"));
  EXPECT_THAT([&] { kernel.run({three, 1}, {three, three}); }, throws_error(Kind::value, "2 outputs"));
  EXPECT_THAT([&] { kernel(View(three.data(), {-1}), 1); }, throws_error(Kind::value, "negative extent"));
  EXPECT_THAT([&] { kernel(View(static_cast<double*>(nullptr), {2}), 1); },
              throws_error(Kind::value, "'a' has no memory"));
  const std::array<Argument, 2> arguments{three, 1};
  EXPECT_THAT([&] { (void)kernel.bind(arguments).result(1); }, throws_error(Kind::index, "no result 1"));
  EXPECT_THAT([] { compile("x", {.disable = {"lower"}}); },
              throws_error(Kind::value, "not an optional pass"));
}

TEST(Call, CachedPlanIsRevalidatedWhenArgumentsChange) {
  const Kernel kernel = compile("x + 1");
  std::vector<double> memory = make_sequence<double>(8);
  const auto make_view = [&](int first, std::int64_t count = 3) {
    return View(memory.data() + first, {count});
  };
  const auto run_with_warm_cache = [&](const View& x, const View& out) {
    kernel.run({make_view(0)}, {make_view(4)});
    std::iota(memory.begin(), memory.end(), 0);
    kernel.run({x}, {out});
    return memory;
  };
  EXPECT_THAT(run_with_warm_cache(make_view(4), make_view(0)), ElementsAre(5, 6, 7, 3, 4, 5, 6, 7));
  EXPECT_THAT(run_with_warm_cache(make_view(0, 2), make_view(4, 2)), ElementsAre(0, 1, 2, 3, 1, 2, 6, 7));
  EXPECT_THAT(run_with_warm_cache({memory.data(), DType::float64, {3}, {0}}, make_view(4)),
              ElementsAre(0, 1, 2, 3, 1, 1, 1, 7));
  EXPECT_THAT([&] { run_with_warm_cache(make_view(0), View(std::as_const(memory).data() + 4, {3})); },
              throws_error(Kind::value, "read-only"));
  EXPECT_THAT([&] { run_with_warm_cache(View(static_cast<double*>(nullptr), {3}), make_view(4)); },
              throws_error(Kind::value, "no memory"));

  // The same layouts, first disjoint and then overlapping, spanning more than one vector.
  memory = make_sequence<double>(1000);
  kernel.run({make_view(0, 400)}, {make_view(500, 400)});
  kernel.run({make_view(0, 400)}, {make_view(2, 400)});
  EXPECT_EQ(std::vector(memory.begin() + 2, memory.begin() + 402), make_sequence<double>(400, 1));
}

TEST(Call, FailedAllocationThrowsMemoryError) {
  const double one = 1;
  const View huge(&one, DType::float64, {std::int64_t{1} << 50}, {0});
  EXPECT_THAT([&] { compile("x + 1")(huge); }, throws_error(Kind::memory, "cannot allocate"));
}

TEST(Call, ResultsFollowMemoryOrderOfInputs) {
  const std::vector<std::int32_t> data = make_sequence<std::int32_t>(6);
  const Array result = compile("x * 2")(View(data.data(), DType::int32, {2, 3}, {4, 8})).front();
  EXPECT_EQ(result.strides, (Dims{4, 8}));
  EXPECT_THAT(to_vector<std::int32_t>(result), ElementsAre(0, 2, 4, 6, 8, 10));
}

TEST(Call, SwapsBytesOfInputsAndOutputs) {
  std::vector<std::uint32_t> data{0x01000000, 0x000000ff};
  View swapped(data);
  swapped.swapped = true;
  EXPECT_THAT(to_vector<std::uint32_t>(compile("x + 1")(swapped).front()), ElementsAre(2, 0xff000001));
  compile("x + 1").run({swapped}, {swapped});
  EXPECT_THAT(data, ElementsAre(0x02000000, 0x010000ff));
}

TEST(Call, SelectKeepsOnlyRequiredInputs) {
  const Kernel kernel = compile("return a + 1, b * 2, a - c").select(2, 0);
  EXPECT_THAT(kernel.input_names(), ElementsAre("a", "c"));
  const std::vector<Array> results = kernel(10, 3);
  EXPECT_THAT(to_vector<std::int64_t>(results[0]), ElementsAre(7));
  EXPECT_THAT(to_vector<std::int64_t>(results[1]), ElementsAre(11));
  EXPECT_THAT([&] { (void)kernel.select(2); }, throws_error(Kind::index, "no result 2"));
}

TEST(Outputs, InPlaceNeedsNoTemporary) {
  std::vector<double> x = make_sequence<double>(100'000);
  std::vector<double> y(x.size(), -1);
  const Kernel swap = compile("return y + 0.5, x * 2");
  EXPECT_EQ(swap.explain({y, x}, {x, y}).temporary_bytes(), 0);
  swap.run({y, x}, {x, y});
  EXPECT_EQ(x.back(), -0.5);
  EXPECT_EQ(y.back(), 199'998);
}

TEST(Outputs, PartialOverlapReadsInputsBeforeWriting) {
  std::vector<double> x = make_sequence<double>(100'000);
  compile("x[:-1] * 2").run({x}, {std::span(x).subspan(1)});
  for (std::size_t index = 1; index < x.size(); ++index)
    ASSERT_EQ(x[index], 2.0 * static_cast<double>(index - 1));
}

TEST(Outputs, OneValueMayOverwriteTwoInputsReadInReverse) {
  std::vector<int> a = make_sequence<int>(1000);
  std::vector<int> b = make_sequence<int>(1000);
  compile("v = a[::-1] + 2 * b[::-1]\nreturn v, v").run({a, b}, {a, b});
  for (int index = 0; index < 1000; ++index) {
    ASSERT_EQ(a[index], 3 * (999 - index));
    ASSERT_EQ(b[index], 3 * (999 - index));
  }
}

TEST(Outputs, MayInterleaveButNotOverlap) {
  std::vector<float> pairs(8);
  const auto get_column = [&](int index) { return View(pairs.data() + index, DType::float32, {4}, {8}); };
  const Kernel kernel = compile("return x, -x");
  const std::vector<float> x{1, 2, 3, 4};
  kernel.run({x}, {get_column(0), get_column(1)});
  EXPECT_THAT(pairs, ElementsAre(1, -1, 2, -2, 3, -3, 4, -4));
  EXPECT_THAT([&] { kernel.run({x}, {get_column(0), get_column(0)}); },
              throws_error(Kind::value, "outputs 0 and 1 overlap"));
  EXPECT_THAT([&] { kernel.run({x}, {get_column(0), View(pairs.data() + 1, DType::float32, {4}, {0})}); },
              throws_error(Kind::value, "of output 1 overlap"));
}

TEST(Outputs, FailedCallLeavesInputsUnmodified) {
  const std::vector<std::int64_t> table{5, 6, 7};
  std::vector<std::int64_t> index(100'000, 1);
  index.back() = 3;
  const std::vector<std::int64_t> before = index;
  EXPECT_THAT([&] { compile("table[index]").run({table, index}, {index}); },
              throws_error(Kind::index, "index 3 is out of bounds for axis 0 with size 3"));
  EXPECT_EQ(index, before);
}

TEST(Outputs, NonTemporalStoresAreCorrectAtEveryAlignment) {
  const std::vector<float> x = make_sequence<float>(5'000'003);
  std::vector<float> memory(x.size() + 8);
  const Kernel kernel = compile("x * 2");
  for (const int offset : {0, 1, 5}) {
    const std::span<float> output = std::span(memory).subspan(offset, x.size());
    ASSERT_THAT(kernel.explain({x}, {output}).text(), HasSubstr("non-temporal stores"));
    std::ranges::fill(memory, -1);
    kernel.run({x}, {output});
    EXPECT_TRUE(std::ranges::equal(output, x, {}, {}, [](float value) { return value * 2; }));
    EXPECT_EQ(std::ranges::count(memory, -1), 8);
  }
}

TEST(Outputs, NonTemporalStoresHandleBlockNarrowerThanVector) {
  // The last tile of each row has 3 columns. Its inactive lanes skip the gather.
  constexpr std::int64_t row_count = 4600;
  constexpr std::int64_t column_count = 2051;
  const std::vector<int> index(row_count * column_count, 1);
  const std::vector<double> a(row_count * column_count, 1);
  const std::vector<double> table = make_sequence<double>(150, 5);
  const std::vector<Argument> arguments{
      table, View(index.data(), DType::int32, {row_count, column_count}, {4, 4 * row_count}),
      View(a.data(), {row_count, column_count})};
  const Array first(DType::float64, {row_count, column_count});
  const Array second(DType::float64, {row_count, column_count}, {8, 8 * row_count});
  for (const CpuLevel level : {CpuLevel::host, CpuLevel::avx2}) {
    const Kernel kernel = compile("return table[index] + a, table[index] - a", {.cpu = level});
    const std::vector<View> outputs{first, second};
    ASSERT_THAT(kernel.explain(arguments, outputs).text(), HasSubstr("non-temporal stores"));
    kernel.run(arguments, outputs);
    EXPECT_EQ(std::ranges::count(first.values<double>(), 7), row_count * column_count);
    EXPECT_EQ(std::ranges::count(second.values<double>(), 5), row_count * column_count);
  }
}

TEST(Donation, ResultReusesDonatedInputOnlyIfSafe) {
  std::vector<double> x = make_sequence<double>(1000);
  EXPECT_NE(compile("x[::-1] + 1")(Argument::donate(x)).front().data, x.data());
  EXPECT_NE(compile("a + b")(Argument::donate(x), x).front().data, x.data());
  EXPECT_NE(compile("x + 1")(x).front().data, x.data());
  EXPECT_EQ(compile("x + 1")(Argument::donate(x)).front().data, x.data());
  EXPECT_EQ(x, make_sequence<double>(1000, 1));
}

TEST(Temporaries, PeakCountsOnlySimultaneouslyLiveBuffers) {
  const std::vector<double> x(1000, 1);
  const Kernel chain = compile("sqrt(abs(-(x * 3 + 1) / 7) + 2)", {.fuse = false});
  EXPECT_EQ(chain.explain({x}).temporary_bytes(),
            0);  // each step overwrites the previous one, in the result's buffer
  Options separate = chain.options();
  separate.disable = {"in_place"};
  EXPECT_EQ(compile(chain.source(), separate).explain({x}).temporary_bytes(), 2 * 8000);
}

TEST(Overlap, MatchesBruteForceByteEnumeration) {
  std::mt19937 random(5);
  const auto draw_between = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  const auto generate_view = [&] {
    return View(static_cast<void*>(nullptr), all_dtypes[draw_between(1, 4)],
                {draw_between(1, 4), draw_between(1, 4)}, {draw_between(-40, 40), draw_between(-40, 40)});
  };
  const auto list_byte_offsets = [](const View& array, std::int64_t start) {
    std::set<std::int64_t> offsets;
    for (std::int64_t index = 0; index < array.size() * size_of(array.dtype); ++index) {
      const std::int64_t element = index / size_of(array.dtype);
      offsets.insert(start + element / array.shape[1] * array.strides[0] +
                     element % array.shape[1] * array.strides[1] + index % size_of(array.dtype));
    }
    return offsets;
  };
  for (int iteration = 0; iteration < 3000; ++iteration) {
    const View a = generate_view();
    const View b = generate_view();
    const int distance = draw_between(-60, 60);
    const std::set<std::int64_t> offsets_of_a = list_byte_offsets(a, 0);
    const bool expected_overlap = std::ranges::any_of(
        list_byte_offsets(b, distance), [&](std::int64_t byte) { return offsets_of_a.contains(byte); });
    ASSERT_EQ(abi::share_memory(a, b, distance), expected_overlap) << iteration;
    ASSERT_EQ(abi::overlaps_itself(a), std::ssize(offsets_of_a) < a.size() * size_of(a.dtype)) << iteration;
  }
}

TEST(Explain, ShowsEveryLevel) {
  const std::vector<float> x(1 << 20, 1);
  const Report report = compile("t = x + 1\nreturn t / max(t)").explain({x});
  EXPECT_LT(report.temporary_bytes(), 4096);
  EXPECT_GT(get_rewrite_count(report, "recompute"), 0);
  EXPECT_THAT(report.text(), testing::AllOf(HasSubstr("kernel 0: loops 1048576 (reduced"),
                                            HasSubstr("reads  4194 kB: x"), HasSubstr("line 2")));
  EXPECT_THAT(report.ir("frontend"), HasSubstr("reduce_max"));
  EXPECT_EQ(ir::print(ir::parse(report.ir())), report.ir());
  EXPECT_THAT(report.llvm(), HasSubstr("fdiv <"));
  EXPECT_THAT(report.assembly(), HasSubstr("vdivps"));
  EXPECT_THAT(report.dot(), HasSubstr("subgraph cluster1"));
  EXPECT_THAT([&] { (void)report.ir("nothing"); }, throws_error(Kind::value, "there is no pass 'nothing'"));
}

TEST(Explain, InputNamesAreEscapedInGraphvizOutput) {
  const Kernel kernel = compile({input("a\"]; evil [\\N&lt;") + 1});
  const std::vector<float> x(3);
  EXPECT_THAT(kernel.explain({x}).dot(), HasSubstr(R"(label="a\"]; evil [\\N&amp;lt;\n)"));
}

// Independent of the host, so that AVX-512 code is at least generated on every machine.
TEST(CpuLevels, Avx512CodeUsesZmmRegistersAndMasks) {
  const std::vector<float> x(100);
  const std::vector<std::uint8_t> n(100);
  const Kernel kernel = compile("return where(x > 1, exp(x), cbrt(x)), n // 7, int64(x), float16(x), sum(x)");
  const std::vector<Argument> arguments{x, n};
  const auto formula = std::make_shared<driver::Formula>(frontend::parse(kernel.source()), Options{},
                                                         std::vector<std::size_t>{});
  std::string assembly;
  const auto plan = driver::make_plan(formula, arguments, {});
  for (const driver::StepSource& source : plan->step_sources) {
    ir::Function loops = source.kernel->get_function();
    rewrites::lower_to_vectors(loops, {.target = target::avx512}, {.verify = true}, false);
    assembly += jit::print_assembly(loops, target::avx512);
  }
  EXPECT_THAT(assembly, testing::AllOf(HasSubstr("zmm"), HasSubstr("{k1}")));
  EXPECT_THAT(compile(kernel.source(), {.cpu = CpuLevel::avx2}).explain(arguments).assembly(),
              testing::Not(HasSubstr("zmm")));
}

// Disabled by default because it needs 5 GB. Run it with --gtest_also_run_disabled_tests.
TEST(Large, DISABLED_MoreThanTwoToThe31Elements) {
  constexpr std::int64_t count = (std::int64_t{1} << 31) + 1001;
  const Array x(DType::uint8, {count});
  std::ranges::fill(x.values<std::uint8_t>(), 1);
  x.values<std::uint8_t>()[count - 2] = 9;
  const std::vector<Array> results = compile("return x[::-1] + 1, sum(x), argmax(x), x[argmax(x)]")(x);
  EXPECT_EQ(std::ranges::count(results[0].values<std::uint8_t>(), 2), count - 1);
  EXPECT_EQ(results[0].values<std::uint8_t>()[1], 10);
  EXPECT_EQ(results[1].values<std::uint64_t>()[0], count + 8);
  EXPECT_EQ(results[2].values<std::int64_t>()[0], count - 2);
  EXPECT_EQ(results[3].values<std::uint8_t>()[0], 9);
}

}  // namespace
}  // namespace fw
