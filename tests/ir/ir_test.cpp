#include <gmock/gmock.h>

#include "ir/analysis.hpp"
#include "ir/rewriter.hpp"
#include "ir/text.hpp"
#include "ir/verifier.hpp"

namespace fw::ir {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::string_view all_syntax_forms = R"(%0 = input {index=0 strides=[32,4]} : f32[3,8]
%1 = constant 0.1 : f32
%2 = constant -128 : i8
%3 = constant 18446744073709551615 : u64
%4 = constant -0 : f64
%5 = constant nan : f16
%6 = constant 0xffc00001 : f32
%7 = constant 1e-45 : f32
%8 = constant true : bool
%9 = view %0 {start=[2,7] step=[-1,-2] axis=[1,0]} : f32[4,3]
%10 = fused {domain=[4,3] reduced=[0,1]} : f32[4,1] () {
  %11 = lt %9, %1 : bool[4,3]
  %12 = while %11, %9 {max_trip_count=0 limit=100} : f32[4,3] (%13: f32[4,3]) {
    %14 = if %8 {rare=0} : f32[4,3] () {
      %15 = mul %13, %1 : f32[4,3]
      yield %15
    } () {
      yield %13
    }
    %16 = lt %14, %1 : bool[4,3]
    yield %16, %14
  }
  %17 = reduce_sum %12 {axes=[1] order=0} : f32[4,1]
  yield %17
}
yield %10, %2
)";

TEST(Text, RoundTripsThroughParserAndPrinter) {
  const Function function = parse(all_syntax_forms);
  verify(function, "parse");
  EXPECT_EQ(print(function), all_syntax_forms);
}

TEST(Text, ParseErrorsReportLineAndCause) {
  const auto expect_parse_error = [](std::string_view text, const char* message) {
    EXPECT_THAT([&] { parse(text); }, ThrowsMessage<Error>(HasSubstr(message))) << text;
  };
  expect_parse_error("\n%0 = frobnicate : f32", "line 2, at 'frobnicate': expected an operation");
  expect_parse_error("%0 = neg %x : f32", "%x is not defined");
  expect_parse_error("%0 = constant 1 : f32\n%0 = constant 2 : f32", "%0 is defined twice");
  expect_parse_error("%0 = constant 1.5 : i32", "expected a number");
  expect_parse_error("%0 = view {start=[0] step=[] axis=[0]} : f32", "the lists differ in length");
  std::string nested;
  for (int depth = 0; depth < 100'000; ++depth) nested += "fused {domain=[] reduced=[]} () {\n";
  expect_parse_error(nested, "nest too deeply");
}

TEST(Verifier, ErrorsReportCauseAndPass) {
  const std::string inputs =
      "%a = input {index=0 strides=[4]} : f32[8]\n%n = input {index=1 strides=[4]} : i32[8]\n"
      "%short = input {index=2 strides=[4]} : f32[3]\n%c = constant true : bool\n";
  const std::vector<std::pair<std::string, const char*>> cases{
      {"%r = add %a, %n : f32[8]", "an operand has the wrong dtype"},
      {"%r = add %a, %short : f32[8]", "the shapes do not broadcast"},
      {"%r = neg %a : f32[1,8]", "the result has the wrong shape"},
      {"%r = lt %a, %a : f32[8]", "the result has the wrong dtype"},
      {"%r = sqrt %n : i32[8]", "does not accept this dtype"},
      {"%r = neg %a, %a : f32[8]", "the number of operands is wrong"},
      {"%r = bitcast %a : f64[8]", "the result has the wrong dtype"},
      {"%r = view %a {start=[1] step=[1] axis=[0]} : f32[8]", "out of the bounds of its source"},
      {"%r = reduce_sum %a {axes=[1] order=0} : f32[1]", "a reduced axis is out of range"},
      {"%r = fused {domain=[8] reduced=[0]} : f32[8] () {\n%in = neg %a : f32[8]\nyield %in\n}\nyield %in",
       "does not dominate its use"},
      {"%r = if %c {rare=0} : f32[8] () {\n%in = neg %a : f32[8]\nyield %in\n} () {\nyield %in\n}",
       "does not dominate its use"},
      {"%r = while %c, %a {max_trip_count=0 limit=9} : f32[8] (%x: f32) {\nyield %c, %x\n}",
       "does not match the type of its argument"},
      {"%r = load %a {offset=0 strides=[4]} : f32[8]", "outside a nest"},
  };
  for (const auto& [text, message] : cases) {
    const Function function = parse(inputs + text);
    EXPECT_THAT([&] { verify(function, "some_pass"); },
                ThrowsMessage<Error>(testing::AllOf(HasSubstr("after pass 'some_pass'"), HasSubstr(message))))
        << text;
  }
}

TEST(Builder, DeduplicatesEqualOperationsWithinScope) {
  Builder builder;
  const ValueId x = builder.input(0, {DType::float32, {8}}, {4});
  const ValueId outer = builder.apply(Opcode::neg, {x});
  builder.open({}, Hoisting::off);
  EXPECT_EQ(builder.apply(Opcode::neg, {x}), outer);
  const ValueId inner = builder.apply(Opcode::abs, {x});
  builder.close({inner});
  EXPECT_NE(builder.apply(Opcode::abs, {x}), inner);
}

TEST(Builder, HoistsOnlyOperationsThatCannotFail) {
  Builder builder;
  const ValueId n = builder.input(0, {DType::int64, {8}}, {8});
  builder.open();
  EXPECT_EQ(builder.function()[builder.apply(Opcode::mul, {n, n})].region, body_region);
  EXPECT_EQ(builder.function()[builder.apply(Opcode::int_pow, {n, n})].region, builder.get_current_region());
}

TEST(Builder, ComposesNestedViews) {
  Builder builder;
  const ValueId x = builder.input(0, {DType::int8, {10, 6}}, {6, 1});
  const ViewMap transpose{{6, 10}, {0, 0}, {1, 1}, {1, 0}};
  const ViewMap inverse_transpose{{10, 6}, {0, 0}, {1, 1}, {1, 0}};
  EXPECT_EQ(builder.view(builder.view(x, transpose), inverse_transpose), x);
  const ValueId slice =
      builder.view(builder.view(x, transpose), {{3}, {4, 9}, {0, -2}, {-1, 0}});  // x.T[4, 9:4:-2]
  EXPECT_EQ(builder.function().get_producer(slice)->operands[0], x);
  const Access access =
      Access{0, {6, 1}}.apply_view(ViewMap::decode(builder.function().get_producer(slice)->attributes, {3}));
  EXPECT_EQ(access, (Access{58, {-12}}));
}

TEST(DeadCode, RemovesOnlyUnusedOperations) {
  Function function = parse(all_syntax_forms);
  EXPECT_EQ(remove_dead_code(function), 5);
  verify(function, "remove_dead_code");
}

TEST(MemoryOrder, FollowsInputsAndDefaultsToCOrderOnConflict) {
  const Function function = parse(R"(
    %f = input {index=0 strides=[8,32]} : f64[4,5]
    %c = input {index=1 strides=[40,8]} : f64[4,5]
    %row = input {index=2 strides=[8]} : f64[5]
    %agree = add %f, %row : f64[4,5]
    %disagree = add %f, %c : f64[4,5]
    yield %agree, %disagree)");
  const std::vector<Dims> orders = infer_memory_orders(function);
  EXPECT_EQ(orders[to_index(function.body().yields[0])], (Dims{1, 0}));
  EXPECT_EQ(orders[to_index(function.body().yields[1])], (Dims{0, 1}));
}

}  // namespace
}  // namespace fw::ir
