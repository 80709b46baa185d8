#include "rewrites/graph/passes.hpp"

#include <gmock/gmock.h>

#include <string>

#include "tests/graph/expect_rewrites.hpp"

namespace fw::rewrites {
namespace {

TEST(Simplify, FoldsConstantsExceptMathAndFailingOperations) {
  EXPECT_REWRITES(simplify, R"(
      %x = input {index=0 strides=[4]} : f32[8]
      %two = constant 2 : f32
      %four = add %two, %two : f32
      %y = div %x, %four : f32[8]
      yield %y)",
                  R"(
      %x = input {index=0 strides=[4]} : f32[8]
      %quarter = constant 0.25 : f32
      %y = mul %x, %quarter : f32[8]
      yield %y)");
  EXPECT_UNCHANGED(simplify, R"(
      %one = constant 1 : f32
      %e = exp %one : f32
      %big = constant 300 : i64
      %byte = narrow %big : u8
      yield %e, %byte)");
}

TEST(Simplify, KeepsTheShapeOfAResult) {
  EXPECT_REWRITES(simplify, R"(
      %x = input {index=0 strides=[4]} : i32[8]
      %y = sub %x, %x : i32[8]
      yield %y)",
                  R"(
      %zero = constant 0 : i32
      %y = copy %zero : i32[8]
      yield %y)");
}

TEST(Simplify, KeepsAnOperandThatCanFail) {
  EXPECT_UNCHANGED(simplify, R"(
      %x = input {index=0 strides=[8]} : i64[8]
      %gathered = gather %x, %x : i64[8]
      %negated = neg %gathered : i64[8]
      %zero = constant 0 : i64
      %y = mul %negated, %zero : i64[8]
      yield %y)");
}

TEST(Simplify, ConvertsIfWithEmptyBranchesToWhere) {
  const std::string inputs = R"(
      %c = input {index=0 strides=[1]} : bool[8]
      %a = input {index=1 strides=[8]} : i64[8]
      %b = input {index=2 strides=[]} : i64)";
  EXPECT_REWRITES(simplify, inputs + R"(
      %y = if %c {rare=0} : i64[8] () { yield %a } () { yield %b }
      yield %y)",
                  inputs + R"(
      %y = where %c, %a, %b : i64[8]
      yield %y)");
  EXPECT_UNCHANGED(simplify, inputs + R"(
      %y = if %c {rare=0} : i64[8] () {
        %gathered = gather %a, %a : i64[8]
        yield %gathered
      } () { yield %b }
      yield %y)");
}

TEST(Simplify, SingleElementSumStillDropsSignOfZero) {
  EXPECT_REWRITES(simplify, R"(
      %x = input {index=0 strides=[4,4]} : f32[8,1]
      %sum = reduce_sum %x {axes=[1] order=0} : f32[8,1]
      %maximum = reduce_max %x {axes=[1] order=0} : f32[8,1]
      yield %sum, %maximum)",
                  R"(
      %x = input {index=0 strides=[4,4]} : f32[8,1]
      %zero = constant 0 : f32
      %sum = add %x, %zero : f32[8,1]
      yield %sum, %x)");
}

TEST(SplitRegions, CreatesOneLoopPerShape) {
  const std::string inputs = R"(
      %row = input {index=0 strides=[4]} : f32[3]
      %other = input {index=1 strides=[4]} : f32[5]
      %condition = input {index=2 strides=[]} : bool)";
  EXPECT_REWRITES(split_regions, inputs + R"(
      %a, %b, %c = while %condition, %row, %other, %condition {max_trip_count=0 limit=9} : f32[3], f32[5], bool (%r: f32[3], %o: f32[5], %g: bool) {
        %r2 = mul %r, %r : f32[3]
        %o2 = add %o, %o : f32[5]
        %g2 = not %g : bool
        yield %g, %r2, %o2, %g2
      }
      yield %a, %b)",
                  inputs + R"(
      %a, %c = while %condition, %row, %condition {max_trip_count=0 limit=9} : f32[3], bool (%r: f32[3], %g: bool) {
        %r2 = mul %r, %r : f32[3]
        %g2 = not %g : bool
        yield %g, %r2, %g2
      }
      %b, %d = while %condition, %other, %condition {max_trip_count=0 limit=9} : f32[5], bool (%o: f32[5], %h: bool) {
        %o2 = add %o, %o : f32[5]
        %h2 = not %h : bool
        yield %h, %o2, %h2
      }
      yield %a, %b)");
}

TEST(PushViews, MovesASliceToTheInputs) {
  const std::string inputs = R"(
      %x = input {index=0 strides=[32,4]} : f32[4,8]
      %w = input {index=1 strides=[4]} : f32[8])";
  EXPECT_REWRITES(push_views, inputs + R"(
      %y = mul %x, %w : f32[4,8]
      %column = view %y {start=[0,5] step=[1,0] axis=[0,-1]} : f32[4]
      yield %column)",
                  inputs + R"(
      %xs = view %x {start=[0,5] step=[1,0] axis=[0,-1]} : f32[4]
      %ws = view %w {start=[5] step=[0] axis=[-1]} : f32[1]
      %y = mul %xs, %ws : f32[4]
      yield %y)");
}

TEST(PushViews, SinksReshapeOfReductionBelowItsUsers) {
  const std::string sum = R"(
      %x = input {index=0 strides=[32,4]} : f32[4,8]
      %sum = reduce_sum %x {axes=[1] order=0} : f32[4,1])";
  EXPECT_REWRITES(push_views, sum + R"(
      %flat = view %sum {start=[0,0] step=[1,0] axis=[0,-1]} : f32[4]
      %root = sqrt %flat : f32[4]
      yield %root)",
                  sum + R"(
      %root = sqrt %sum : f32[4,1]
      %flat = view %root {start=[0,0] step=[1,0] axis=[0,-1]} : f32[4]
      yield %flat)");
}

TEST(PushViews, NeitherDuplicatesOperationsNorSkipsElementsThatCanFail) {
  EXPECT_UNCHANGED(push_views, R"(
      %x = input {index=0 strides=[4]} : f32[8]
      %y = exp %x : f32[8]
      %left = view %y {start=[0] step=[1] axis=[0]} : f32[7]
      %right = view %y {start=[1] step=[1] axis=[0]} : f32[7]
      %slope = sub %right, %left : f32[7]
      yield %slope)");
  EXPECT_UNCHANGED(push_views, R"(
      %x = input {index=0 strides=[8]} : i64[8]
      %y = gather %x, %x : i64[8]
      %tail = view %y {start=[1] step=[1] axis=[0]} : i64[7]
      yield %tail)");
}

TEST(UnrollReductions, SumsSlicesStartingFromPositiveZero) {
  const std::string pairs = R"(
      %a = input {index=0 strides=[8,8,4]} : f32[5,1,2]
      %b = input {index=1 strides=[8,4]} : f32[5,2]
      %d = sub %a, %b : f32[5,5,2])";
  const std::string sum = pairs + "\n%sum = reduce_sum %d {axes=[2] order=0} : f32[5,5,1]\n";
  const std::string min_reduction =
      "\n%minimum = reduce_min %sum {axes=[1] order=0} : f32[5,1,1]\nyield %minimum";
  EXPECT_REWRITES(unroll_reductions, sum + min_reduction, pairs + R"(
      %zero = constant 0 : f32
      %first = view %d {start=[0,0,0] step=[1,1,0] axis=[0,1,-1]} : f32[5,5,1]
      %part = add %zero, %first : f32[5,5,1]
      %second = view %d {start=[0,0,1] step=[1,1,0] axis=[0,1,-1]} : f32[5,5,1]
      %sum = add %part, %second : f32[5,5,1])" + min_reduction);
  EXPECT_UNCHANGED(unroll_reductions, sum + "yield %sum");
}

TEST(Fuse, MergesProducersAndSiblings) {
  EXPECT_REWRITES(fuse, R"(
      %x = input {index=0 strides=[4]} : f32[100000]
      %a = exp %x : f32[100000]
      %b = sin %a : f32[100000]
      %c = neg %x : f32[100000]
      %total = reduce_sum %c {axes=[0] order=0} : f32[1]
      yield %b, %total)",
                  R"(
      %x = input {index=0 strides=[4]} : f32[100000]
      %0, %1 = fused {domain=[100000] reduced=[1]} : f32[100000], f32[1] () {
        %a = exp %x : f32[100000]
        %b = sin %a : f32[100000]
        %c = neg %x : f32[100000]
        %total = reduce_sum %c {axes=[0] order=0} : f32[1]
        yield %b, %total
      }
      yield %0, %1)");
}

TEST(Fuse, KeepsGroupsConvexAcrossValuesThatRegionsCapture) {
  const std::string inputs = R"(
      %x = input {index=0 strides=[4]} : f32[100000]
      %c = input {index=1 strides=[1]} : bool[100000])";
  const std::string fused = inputs + R"(
      %0, %1 = fused {domain=[100000] reduced=[1]} : f32[100000], f32[1] () {
        %e = exp %x : f32[100000]
        %maximum = reduce_max %e {axes=[0] order=0} : f32[1]
        yield %e, %maximum
      }
      %2 = fused {domain=[100000] reduced=[0]} : f32[100000] () {
        %y = if %c {rare=0} : f32[100000] () { yield %0 } () { yield %1 }
        yield %y
      }
      yield %2)";
  std::vector<Remark> remarks;
  EXPECT_REWRITES(fuse, inputs + R"(
      %e = exp %x : f32[100000]
      %maximum = reduce_max %e {axes=[0] order=0} : f32[1]
      %y = if %c {rare=0} : f32[100000] () { yield %e } () { yield %maximum }
      yield %y)",
                  fused, {.remarks = &remarks});
  EXPECT_REWRITES(fuse, fused, fused, {.remarks = &remarks});
  EXPECT_THAT(
      remarks,
      testing::ElementsAre(
          testing::Field(
              &Remark::text,
              "fusion stops at the result of 'exp': its user also needs a kernel that must run in between"),
          testing::Field(
              &Remark::text,
              "fusion stops at the max: its reduction must finish before the elements can use it")));
}

TEST(Isolate, GivesEachOperationAGroupWithItsOwnIndex) {
  EXPECT_REWRITES(isolate, R"(
      %i = index {offset=0 strides=[1]} : i64[8]
      %a = neg %i : i64[8]
      %b = mul %a, %i : i64[8]
      yield %b)",
                  R"(
      %0 = fused {domain=[8] reduced=[0]} : i64[8] () {
        %i = index {offset=0 strides=[1]} : i64[8]
        %a = neg %i : i64[8]
        yield %a
      }
      %1 = fused {domain=[8] reduced=[0]} : i64[8] () {
        %j = index {offset=0 strides=[1]} : i64[8]
        %b = mul %0, %j : i64[8]
        yield %b
      }
      yield %1)");
}

int recompute_and_drop_dead_outputs(ir::Function& function, const Context& context) {
  const int rewrite_count = recompute(function, context);
  if (rewrite_count > 0) drop_dead_outputs(function, context);
  return rewrite_count;
}

/// `t / max(t)`, where `t` is `operation` of the input.
std::string make_normalization_ir(const std::string& operation) {
  return R"(
      %x = input {index=0 strides=[4]} : f32[100000]
      %t, %maximum = fused {domain=[100000] reduced=[1]} : f32[100000], f32[1] () {
        %a = )" +
         operation + R"( %x : f32[100000]
        %m = reduce_max %a {axes=[0] order=0} : f32[1]
        yield %a, %m
      }
      %y = fused {domain=[100000] reduced=[0]} : f32[100000] () {
        %q = div %t, %maximum : f32[100000]
        yield %q
      }
      yield %y)";
}

TEST(Recompute, RecomputesCheapValuesAndStoresExpensiveValues) {
  EXPECT_REWRITES(recompute_and_drop_dead_outputs, make_normalization_ir("neg"), R"(
      %x = input {index=0 strides=[4]} : f32[100000]
      %maximum = fused {domain=[100000] reduced=[1]} : f32[1] () {
        %a = neg %x : f32[100000]
        %m = reduce_max %a {axes=[0] order=0} : f32[1]
        yield %m
      }
      %y = fused {domain=[100000] reduced=[0]} : f32[100000] () {
        %t = neg %x : f32[100000]
        %q = div %t, %maximum : f32[100000]
        yield %q
      }
      yield %y)");
  EXPECT_UNCHANGED(recompute, make_normalization_ir("gammaln"));
}

/// Runs `recompute` on a group whose loop carries two expensive values. A later group reads `consumed_value`
/// once, and the first group itself reduces `reduced_value`.
int count_recomputations(const std::string& consumed_value, const std::string& reduced_value,
                         int trip_count = 2) {
  ir::Function function = parse_and_verify(
      R"(
      %x = input {index=0 strides=[4]} : f32[100000]
      %condition = input {index=1 strides=[]} : bool
      %t, %maximum = fused {domain=[100000] reduced=[1]} : f32[100000], f32[1] () {
        %cheap, %expensive, %forwarded = while %condition, %x, %x, %x {max_trip_count=)" +
      std::to_string(trip_count) +
      R"( limit=1000} : f32[100000], f32[100000], f32[100000] (%a: f32[100000], %b: f32[100000], %c: f32[100000]) {
          %a2 = neg %a : f32[100000]
          %b2 = gammaln %b : f32[100000]
          yield %condition, %a2, %b2, %b
        }
        %m = reduce_max )" +
      reduced_value + R"( {axes=[0] order=0} : f32[1]
        yield )" +
      consumed_value + R"(, %m
      }
      %y = fused {domain=[100000] reduced=[0]} : f32[100000] () {
        %q = div %t, %maximum : f32[100000]
        yield %q
      }
      yield %y)");
  const int rewrite_count = recompute(function, {});
  ir::verify(function, "recompute");
  return rewrite_count;
}

TEST(Recompute, YieldToUnusedResultIsNotAnExternalUse) {
  // `%b` is also yielded to `%forwarded`, which counts as a use only if `%forwarded` is read.
  EXPECT_EQ(count_recomputations("%expensive", "%x"), 1);
  EXPECT_EQ(count_recomputations("%expensive", "%cheap"), 1);
  EXPECT_EQ(count_recomputations("%expensive", "%forwarded"), 0);
}

TEST(Recompute, YieldWithinSliceIsNotAnExternalUse) {
  EXPECT_EQ(count_recomputations("%forwarded", "%cheap"), 1);
  EXPECT_EQ(count_recomputations("%forwarded", "%expensive"), 0);
}

TEST(Recompute, AccountsForTripCount) {
  EXPECT_EQ(count_recomputations("%cheap", "%cheap", 1), 1);
  EXPECT_EQ(count_recomputations("%cheap", "%cheap", 100), 0);
}

/// One group yields `%a`, `%b` and `%c`, and a second runs `operations`. The first must become
/// `expected_group`.
void expect_remaining_group(const std::string& operations, const std::string& expected_group) {
  const std::string input = "%x = input {index=0 strides=[4]} : f32[8]\n";
  const std::string consumer =
      "\n%z = fused {domain=[8] reduced=[0]} : f32[8] () {" + operations + "\nyield %y }\nyield %z";
  EXPECT_REWRITES(drop_dead_outputs, input + R"(
      %a, %b, %c = fused {domain=[8] reduced=[0]} : f32[8], f32[8], f32[8] () {
        %0 = exp %x : f32[8]
        %1 = sin %x : f32[8]
        %2 = cos %x : f32[8]
        yield %0, %1, %2
      })" + consumer,
                  input + expected_group + consumer);
}

TEST(DeadOutputs, CountsOutputsNotUses) {
  expect_remaining_group(R"(
      %p = neg %b : f32[8]
      %q = add %p, %b : f32[8]
      %y = mul %q, %b : f32[8])",
                         R"(
      %b = fused {domain=[8] reduced=[0]} : f32[8] () {
        %1 = sin %x : f32[8]
        yield %1
      })");
}

TEST(DeadOutputs, RenumbersTwoResultsWithTwoUsesEach) {
  expect_remaining_group(R"(
      %p = add %b, %c : f32[8]
      %q = sub %b, %c : f32[8]
      %y = mul %p, %q : f32[8])",
                         R"(
      %b, %c = fused {domain=[8] reduced=[0]} : f32[8], f32[8] () {
        %1 = sin %x : f32[8]
        %2 = cos %x : f32[8]
        yield %1, %2
      })");
}

TEST(DeadOutputs, DropsDeadLoopCarriedValueAndItsInput) {
  EXPECT_REWRITES(drop_dead_outputs, R"(
      %unneeded = input {index=0 strides=[4]} : f32[8]
      %x = input {index=1 strides=[4]} : f32[8]
      %condition = input {index=2 strides=[1]} : bool[8]
      %0, %1, %2 = while %condition, %unneeded, %x, %x {max_trip_count=0 limit=9} : f32[8], f32[8], f32[8] (%a: f32[8], %b: f32[8], %c: f32[8]) {
        %a2 = add %a, %b : f32[8]
        %more = lt %c, %x : bool[8]
        yield %more, %a2, %c, %b
      }
      yield %1)",
                  R"(
      %x = input {index=1 strides=[4]} : f32[8]
      %condition = input {index=2 strides=[1]} : bool[8]
      %1, %2 = while %condition, %x, %x {max_trip_count=0 limit=9} : f32[8], f32[8] (%b: f32[8], %c: f32[8]) {
        %more = lt %c, %x : bool[8]
        yield %more, %c, %b
      }
      yield %1)");
}

TEST(DeadOutputs, DroppingReductionClearsReducedAxes) {
  EXPECT_REWRITES(drop_dead_outputs, R"(
      %x = input {index=0 strides=[4]} : f32[8]
      %0, %1 = fused {domain=[8] reduced=[1]} : f32[1], f32[8] () {
        %y = neg %x : f32[8]
        %sum = reduce_sum %y {axes=[0] order=0} : f32[1]
        yield %sum, %y
      }
      yield %1)",
                  R"(
      %x = input {index=0 strides=[4]} : f32[8]
      %1 = fused {domain=[8] reduced=[0]} : f32[8] () {
        %y = neg %x : f32[8]
        yield %y
      }
      yield %1)");
}

TEST(SelectToMinmax, RewritesInPlaceKernel) {
  const auto make_in_place_kernel = [](const std::string& operations) {
    return R"(
      %x = input {index=0 strides=[4]} : f32[8]
      %zero = constant 0 : f32
      nest {extents=[8] reduced=[0] unrolled=[0] tile=[8] band=0 block_axis=0 block_length=0 sequential=0} () {
        %v = load %x {offset=0 strides=[4]} : f32[8]
        )" +
           operations + R"(
        store %x, %y {offset=0 strides=[4]}
        yield
      }
      yield %x)";
  };
  EXPECT_REWRITES(select_to_minmax,
                  make_in_place_kernel("%c = lt %zero, %v : bool[8]\n%y = where %c, %v, %zero : f32[8]"),
                  make_in_place_kernel("%y = fmax %v, %zero : f32[8]"));
}

}  // namespace
}  // namespace fw::rewrites
