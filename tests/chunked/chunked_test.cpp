#include "fusewise/chunked.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fusewise/axes.hpp"

// tests/dask checks the results of the stages. These tests cover the API that a C++ scheduler uses.
namespace fw::chunked {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

const std::vector<double> values{3, 9, 1, 4, 9, 2};

Program split_matrix(const char* formula, const Dims& chunked) {
  const std::vector<Argument> arguments{View(values.data(), {2, 3})};
  return split(compile(formula), arguments, {&chunked, 1});
}

TEST(Chunked, ReductionEndsStageOnlyIfItCrossesChunks) {
  const char* softmax =
      "e = exp(x - max(x, axis=1, keepdims=True))\nreturn e / sum(e, axis=1, keepdims=True)";
  const auto count_partials = [&](const Dims& chunked) {
    std::vector<std::size_t> counts;
    for (const Stage& stage : split_matrix(softmax, chunked).stages) counts.push_back(stage.partials);
    return counts;
  };
  EXPECT_THAT(count_partials({1, 0}), ElementsAre(0));
  EXPECT_THAT(count_partials({0, 1}), ElementsAre(1, 1, 0));
}

TEST(Chunked, PartialArgmaxIndicesAreGlobalAndCombineInAnyOrder) {
  const Stage stage = split_matrix("argmax(x)", {1, 0}).stages.at(0);
  const auto run_on_row = [&](int origin) {
    const View chunk(&values[3 * origin], {1, 3});
    return stage.kernel(chunk, origin, 0, chunk);
  };
  const std::vector<Array> first = run_on_row(0);
  const std::vector<Array> second = run_on_row(1);
  EXPECT_THAT(second[1].values<std::int64_t>(), ElementsAre(4));
  EXPECT_THAT(stage.combine.value()(second[0], second[1], first[0], first[1])[1].values<std::int64_t>(),
              ElementsAre(1));
}

TEST(Chunked, RejectsArgumentsThatDoNotMatchStage) {
  const Kernel kernel = split_matrix("x + 1", {1, 0}).stages.at(0).kernel;
  const View row(values.data(), {1, 3});
  const View short_row(values.data(), {1, 2});
  std::vector<float> output(3);
  const auto throws_message = [](const char* fragment) { return ThrowsMessage<Error>(HasSubstr(fragment)); };
  EXPECT_THAT([&] { return kernel(short_row, 0, 0, short_row); }, throws_message("no chunk of shape (1, 2)"));
  EXPECT_THAT([&] { return kernel(row, 0, 0, short_row); },
              throws_message("declares float64 of shape (1, 3)"));
  EXPECT_THAT([&] { kernel.run({row, 0, 0, row}, {output}); },
              throws_message("dtypes and shapes of its results"));
  EXPECT_THAT([&] { return kernel.select(0); }, throws_message("cannot be selected"));
  EXPECT_THAT([] { return split_matrix("x + 1", {1}); }, throws_message("one flag for each axis"));
}

TEST(Chunked, ConcatenationIsOneInsertStageWithoutKernel) {
  const Stage stage = split_matrix("concatenate([x, x])", {1, 0}).stages.back();
  EXPECT_EQ(stage.kind, StageKind::insert);
  EXPECT_THAT(stage.cut, ElementsAre(1, 0));
  ASSERT_EQ(stage.destinations.size(), 2);
  EXPECT_THAT(stage.destinations[1].start, ElementsAre(2, 0));
  const View chunk(values.data(), {2, 3});
  EXPECT_THAT([&] { return stage.kernel(chunk, 0, 0, chunk, chunk, chunk); },
              ThrowsMessage<Error>(HasSubstr("`kind`")));
}

TEST(TraceAxes, TracksAxisNamesThroughViewsAndReductions) {
  const std::vector<Argument> arguments{View(values.data(), {2, 3})};
  const std::vector<std::vector<std::string>> names{{"row", "column"}};
  const Kernel kernel = compile("return exp(x).T[::-2], (x[:, 1:] - x[:, :-1]).sum(axis=0), arange(3)");
  EXPECT_THAT(trace_axes(kernel, arguments, names),
              ElementsAre(ElementsAre(AxisOrigin{"column", 2, -2}, AxisOrigin{"row", 0, 1}),
                          ElementsAre(AxisOrigin{"column", 0, 0}), ElementsAre(AxisOrigin{})));
}

}  // namespace
}  // namespace fw::chunked
