#include "interpreter/reference.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <numeric>

#include "ir/text.hpp"
#include "ir/verifier.hpp"
#include "runtime/pool.hpp"

namespace fw::runtime {
namespace {

using testing::ElementsAre;
using testing::IsNan;

std::vector<Array> run_ir(const std::string& text, const std::vector<const void*>& inputs) {
  const ir::Function graph = ir::parse(text);
  ir::verify(graph, "the test");
  return interpreter::run_reference(graph, inputs);
}

template <class T>
std::vector<T> to_vector(const Array& array) {
  return {array.values<T>().begin(), array.values<T>().end()};
}

ir::Failure capture_failure(const std::string& text, const std::vector<const void*>& inputs) {
  try {
    run_ir(text, inputs);
  } catch (const ir::Failure& failure) {
    return failure;
  }
  ADD_FAILURE() << "expected an ir::Failure, but none was thrown";
  return {};
}

TEST(Reference, ReadsAnyStridesAndAlignment) {
  const std::array<double, 6> numbers{1, 2, 3, 4, 5, 6};
  std::array<char, 1 + sizeof numbers> unaligned{};
  std::memcpy(&unaligned[1], numbers.data(), sizeof numbers);
  const auto results = run_ir(R"(
      %transposed = input {index=0 strides=[8, 24]} : f64[3, 2]
      %reversed = input {index=1 strides=[0, -8]} : f64[3, 2]
      %sum = add %transposed, %reversed : f64[3, 2]
      yield %sum, %transposed, %sum)",
                              {&unaligned[1], &numbers[5]});
  EXPECT_THAT(to_vector<double>(results[0]), ElementsAre(7, 9, 8, 10, 9, 11));
  EXPECT_THAT(to_vector<double>(results[1]), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_NE(results[0].data, results[2].data);
}

TEST(Reference, TreatsAnyNonzeroByteAsTrue) {
  const std::array<std::uint8_t, 3> bytes{2, 0, 255};
  const auto results = run_ir(R"(
      %flags = input {index=0 strides=[1]} : bool[3]
      %true = constant true : bool
      %same = eq %flags, %true : bool[3]
      %count = cast %flags : u8[3]
      %indices = index {offset=2 strides=[-1]} : i64[3]
      %gathered = gather %flags, %indices : bool[3]
      yield %flags, %same, %count, %gathered)",
                              {bytes.data()});
  for (const Array& result : results) EXPECT_EQ(std::memcmp(result.data, "\1\0\1", 3), 0);
}

TEST(Reference, HandlesBlockAndChunkBoundariesWithinRows) {
  const auto results = run_ir(R"(
      %indices = index {offset=0 strides=[1, 301]} : i64[301, 211]
      %transposed = view %indices {start=[0, 0] step=[1, 1] axis=[1, 0]} : i64[211, 301]
      yield %transposed)",
                              {});
  std::vector<std::int64_t> expected(301 * 211);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(to_vector<std::int64_t>(results[0]), expected);
}

TEST(Reference, EvaluatesViewStackAndLookup) {
  const std::array<std::int16_t, 5> x{1, 2, 3, 4, 5};
  const auto results = run_ir(R"(
      %x = input {index=0 strides=[2]} : i16[5]
      %square = mul %x, %x : i16[5]
      %odd = view %square {start=[4] step=[-2] axis=[0]} : i16[3, 1]
      %seven = constant 7 : i16
      %pairs = stack %odd, %seven {axis=1} : i16[3, 2]
      %entries = lookup %x {table=[10, 11, 12, 13]} : u8[5]
      yield %pairs, %entries)",
                              {x.data()});
  EXPECT_THAT(to_vector<std::int16_t>(results[0]), ElementsAre(25, 7, 9, 7, 1, 7));
  EXPECT_THAT(to_vector<std::uint8_t>(results[1]), ElementsAre(11, 12, 13, 10, 11));
}

TEST(Reference, GathersRowsAndReportsOutOfBoundsIndex) {
  const std::string text = R"(
      %table = input {index=0 strides=[8, 4]} : i32[3, 2]
      %rows = input {index=1 strides=[8, 8]} : i64[2, 1]
      %gathered = gather %table, %rows : i32[2, 2]
      yield %gathered)";
  const std::array table{1, 2, 3, 4, 5, 6};
  const std::array<std::int64_t, 3> rows{2, -3, 3};
  EXPECT_THAT(to_vector<int>(run_ir(text, {table.data(), rows.data()})[0]), ElementsAre(5, 6, 1, 2));
  const ir::Failure failure = capture_failure(text, {table.data(), &rows[1]});
  EXPECT_EQ(failure.code, ir::Opcode::gather);
  EXPECT_EQ(failure.value, 3);
  EXPECT_EQ(failure.bound, 3);
}

TEST(Reference, ReducesOverAnyAxes) {
  const auto results = run_ir(R"(
      %x = index {offset=1 strides=[6, 3, 1]} : i64[3, 2, 3]
      %outer = reduce_sum %x {axes=[0, 2] order=0} : i64[1, 2, 1]
      %middle = reduce_prod %x {axes=[1] order=0} : i64[3, 1, 3]
      %all = reduce_max %x {axes=[0, 1, 2] order=0} : i64[1, 1, 1]
      yield %outer, %middle, %all)",
                              {});
  EXPECT_THAT(to_vector<std::int64_t>(results[0]), ElementsAre(72, 99));
  EXPECT_THAT(to_vector<std::int64_t>(results[1]), ElementsAre(4, 10, 18, 70, 88, 108, 208, 238, 270));
  EXPECT_THAT(to_vector<std::int64_t>(results[2]), ElementsAre(18));
}

TEST(Reference, SumIsAccurateAndNeverNegativeZero) {
  const std::string text = R"(
      %x = input {index=0 strides=[0]} : f32[1000001]
      %sum = reduce_sum %x {axes=[0] order=0} : f32[1]
      yield %sum)";
  const std::array terms{0.1F, -0.0F};
  EXPECT_FLOAT_EQ(to_vector<float>(run_ir(text, {terms.data()})[0])[0], 100000.1F);
  EXPECT_FALSE(std::signbit(to_vector<float>(run_ir(text, {&terms[1]})[0])[0]));
}

TEST(Reference, ArgminReturnsFirstIndexOnTies) {
  const std::array<float, 9> x{3, 1, 1, 0.0F, -0.0F, 5, -9, NAN, NAN};
  const auto results = run_ir(R"(
      %x = input {index=0 strides=[12, 4]} : f32[3, 3]
      %indices = index {offset=0 strides=[1]} : i64[3]
      %minimum, %argmin = reduce_argmin %x, %indices {axes=[1] order=0} : f32[3, 1], i64[3, 1]
      %known = reduce_fmax %x {axes=[1] order=0} : f32[3, 1]
      yield %minimum, %argmin, %known)",
                              {x.data()});
  EXPECT_THAT(to_vector<float>(results[0]), ElementsAre(1, 0, IsNan()));
  EXPECT_FALSE(std::signbit(to_vector<float>(results[0])[1]));
  EXPECT_THAT(to_vector<std::int64_t>(results[1]), ElementsAre(1, 0, 1));
  EXPECT_THAT(to_vector<float>(results[2]), ElementsAre(3, 5, -9));
}

TEST(Reference, FailsOnlyForElementsThatTakeTheBranch) {
  const std::string text = R"(
      %x = input {index=0 strides=[4]} : i32[3]
      %floor = input {index=1 strides=[]} : i32
      %taken = le %floor, %x : bool[3]
      %y = if %taken {rare=0} : i32[3] () {
        %power = int_pow %x, %x : i32[3]
        yield %power
      } () {
        yield %floor
      }
      yield %y)";
  const std::array x{3, -2, 0};
  EXPECT_THAT(to_vector<int>(run_ir(text, {x.data(), &x[2]})[0]), ElementsAre(27, 0, 1));
  EXPECT_EQ(capture_failure(text, {x.data(), &x[1]}).value, -2);
}

TEST(Reference, EachElementHasItsOwnTripCount) {
  const std::string text = R"(
      %x = input {index=0 strides=[4]} : i32[3]
      %zero = constant 0 : i32
      %one = constant 1 : i32
      %first = ne %x, %zero : bool[3]
      %final, %iterations = while %first, %x, %zero {max_trip_count=0 limit=3} : i32[3], i32[3] (%rest: i32[3], %count: i32) {
        %half = shr %rest, %one : i32[3]
        %next = add %count, %one : i32
        %again = ne %half, %zero : bool[3]
        yield %again, %half, %next
      }
      yield %iterations)";
  const std::array x{7, 0, 1, 8};
  EXPECT_THAT(to_vector<int>(run_ir(text, {x.data()})[0]), ElementsAre(3, 0, 1));
  EXPECT_EQ(capture_failure(text, {&x[1]}).code, ir::Opcode::while_);
}

TEST(Reference, RunsFusedGroupsAndEmptyArrays) {
  const auto results = run_ir(R"(
      %none = input {index=0 strides=[8, 4]} : f32[0, 2]
      %y = fused {domain=[0, 2] reduced=[0, 0]} : f32[0, 2] () {
        %root = sqrt %none : f32[0, 2]
        yield %root
      }
      yield %y)",
                              {nullptr});
  EXPECT_EQ(results[0].shape, (Dims{0, 2}));
}

TEST(Reference, ReusesTheMemoryOfDeadValues) {
  constexpr std::int64_t bytes = 8 << 20;
  std::string text = "%0 = index {offset=0 strides=[1]} : i64[1048576]\n";
  for (int index = 1; index <= 12; ++index) {
    text += "%" + std::to_string(index) + " = neg %" + std::to_string(index - 1) + " : i64[1048576]\n";
  }
  release_pool();
  EXPECT_EQ(run_ir(text + "yield %12", {})[0].values<std::int64_t>().back(), 1048575);
  EXPECT_EQ(get_pooled_bytes() / bytes, 2);
}

}  // namespace
}  // namespace fw::runtime
