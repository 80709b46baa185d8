#include "fusewise/arrow.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <vector>

#include "fusewise/arrow.h"
#include "fusewise/nullable.hpp"

namespace {

using testing::ElementsAre;

constexpr std::array<std::int32_t, 6> column_values{9, 1, 2, 3, 4, 5};
constexpr std::uint8_t column_validity = 0b111'011;

/// The column 1, null, 3, 4, 5.
fw::arrow::Column make_sliced_column() {
  return {fw::DType::int32, {{column_values.data(), &column_validity, 1, 5}}};
}

TEST(Arrow, ChunkedColumnPropagatesNulls) {
  const fw::arrow::Column chunked{
      fw::DType::int32,
      {{column_values.data(), nullptr, 0, 3}, {column_values.data(), &column_validity, 2, 2}}};
  const std::array<fw::arrow::Operand, 3> operands{make_sliced_column(), chunked, fw::Argument(10)};
  const std::vector<fw::arrow::Result> results = fw::arrow::call(fw::compile("x + y * k"), operands);
  const fw::arrow::Chunk& chunk = std::get<fw::arrow::Column>(results.front()).chunks.front();
  EXPECT_EQ(*chunk.validity & 0b11111, 0b10101);
  const auto* values = static_cast<const std::int32_t*>(chunk.values);
  EXPECT_THAT((std::array{values[0], values[2], values[4]}), ElementsAre(91, 23, 35));
}

TEST(Arrow, ImportOwnsTheArrayUntilTheColumnIsDestroyed) {
  fw::arrow::Column source = make_sliced_column();
  const auto owner = std::make_shared<int>();
  source.chunks.front().owner = owner;
  ArrowSchema schema{};
  ArrowArray array{};
  fw::arrow::export_column(source, schema, array);
  source = {};
  fw::arrow::Column imported = fw::arrow::import_column(schema, array);
  EXPECT_EQ(array.release, nullptr);
  EXPECT_EQ(imported.chunks.front().values, column_values.data());
  EXPECT_EQ(owner.use_count(), 2);
  EXPECT_THROW(fw::arrow::import_column(schema, array), fw::Error);
  imported = {};
  EXPECT_EQ(owner.use_count(), 1);
}

TEST(Arrow, CInterfaceReturnsAScalarAsOneRow) {
  ArrowSchema schema{};
  ArrowArray array{};
  fw::arrow::export_column(make_sliced_column(), schema, array);
  fw_kernel* kernel = nullptr;
  ASSERT_EQ(fw_compile("sum(x * k), max(x[1:2])", nullptr, &kernel), FW_OK);
  const std::array<fw_arrow_argument, 2> arguments{
      {{.schema = &schema, .array = &array}, {.other = fw_integer(2)}}};
  std::array<ArrowSchema, 2> schemas{};
  std::array<ArrowArray, 2> results{};
  ASSERT_EQ(fw_call_arrow(kernel, arguments.data(), 2, schemas.data(), results.data(), 2, nullptr), FW_OK)
      << fw_error_message();
  EXPECT_STREQ(schemas[0].format, "l");
  EXPECT_EQ(*static_cast<const std::int64_t*>(results[0].buffers[1]), 26);
  EXPECT_EQ(results[1].null_count, 1);
  for (ArrowArray* released : {&results[0], &results[1], &array}) released->release(released);
  fw_kernel_free(kernel);
}

TEST(NullMasks, ReferenceSkipsNulls) {
  const std::vector<double> values{1, 100, 3};
  const std::array mask{false, true, false};
  const fw::Kernel kernel = fw::with_null_masks(fw::compile("x - mean(x)"), std::array{0UZ});
  for (const std::vector<fw::Array>& results : {kernel(values, mask), kernel.reference({values, mask})}) {
    EXPECT_THAT(results[0].values<double>(), ElementsAre(-1, testing::_, 1));
    EXPECT_THAT(results[1].values<bool>(), ElementsAre(false, true, false));
  }
}

TEST(Chrono, TimePointsAndDurationsKeepTheirUnits) {
  using namespace std::chrono;
  const std::vector dates{sys_days(2024y / February / 28)};
  const fw::Kernel kernel = fw::compile("t + d");
  const sys_time<hours> expected = sys_days(2024y / March / 1) + 1h;
  EXPECT_EQ(kernel(dates, 49h).front().values<sys_time<hours>>().front(), expected);
  EXPECT_EQ(kernel.reference({dates, 49h}).front().values<sys_time<hours>>().front(), expected);
}

}  // namespace
