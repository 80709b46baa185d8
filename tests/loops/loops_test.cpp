#include <gmock/gmock.h>

#include "rewrites/graph/passes.hpp"
#include "rewrites/loops/generalize.hpp"
#include "rewrites/loops/passes.hpp"
#include "tests/graph/expect_rewrites.hpp"

namespace fw::rewrites {
namespace {

TEST(Lower, MergesContiguousAxes) {
  EXPECT_REWRITES(lower, R"(
    %x = input {index=0 strides=[4,400,4000]} : f32[100,10,20]
    %b = input {index=1 strides=[4]} : f32[20]
    %y = fused {domain=[100,10,20] reduced=[0,0,0]} : f32[100,10,20] () {
      %sum = add %x, %b : f32[100,10,20]
      yield %sum
    }
    yield %y)",
                  R"(
    %y = output {index=0 strides=[4,400,4000]} : f32[100,10,20]
    %x = input {index=0 strides=[4,400,4000]} : f32[100,10,20]
    %b = input {index=1 strides=[4]} : f32[20]
    nest {extents=[20,1000] reduced=[0,0] unrolled=[0,0] tile=[20,1000] band=0 block_axis=0 block_length=0 sequential=0} () {
      %0 = load %x {offset=0 strides=[4000,4]} : f32[20,1000]
      %1 = load %b {offset=0 strides=[4,0]} : f32[20,1]
      %sum = add %0, %1 : f32[20,1000]
      store %y, %sum {offset=0 strides=[4000,4]}
    }
    yield %y)");
}

TEST(Lower, UnrollsAShortInnerAxis) {
  EXPECT_REWRITES(lower, R"(
    %p = input {index=0 strides=[24,8]} : f64[100,3]
    %y = fused {domain=[100,3] reduced=[0,1]} : f64[100,1] () {
      %sum = reduce_sum %p {axes=[1] order=0} : f64[100,1]
      yield %sum
    }
    %flat = view %y {start=[0,0] step=[1,0] axis=[0,-1]} : f64[100]
    yield %flat)",
                  R"(
    %y = output {index=0 strides=[8]} : f64[100]
    %p = input {index=0 strides=[24,8]} : f64[100,3]
    nest {extents=[100,3] reduced=[0,1] unrolled=[0,1] tile=[100,3] band=0 block_axis=0 block_length=0 sequential=0} () {
      %0 = load %p {offset=0 strides=[24,8]} : f64[100,3]
      %sum = reduce_sum %0 {axes=[1] order=0} : f64[100,1]
      store %y, %sum {offset=0 strides=[8,0]}
    }
    yield %y)");
}

TEST(Lower, SplitsALongReductionIntoTiles) {
  EXPECT_REWRITES(lower, R"(
    %x = input {index=0 strides=[4]} : f32[16777216]
    %y = fused {domain=[16777216] reduced=[1]} : f32[1] () {
      %sum = reduce_sum %x {axes=[0] order=2} : f32[1]
      %root = sqrt %sum : f32[1]
      yield %root
    }
    yield %y)",
                  R"(
    %y = output {index=0 strides=[4]} : f32[1]
    %x = input {index=0 strides=[4]} : f32[16777216]
    %partials = temporary : f32[1024]
    nest {extents=[16777216] reduced=[1] unrolled=[0] tile=[16384] band=0 block_axis=0 block_length=1024 sequential=0} () {
      %0 = load %x {offset=0 strides=[4]} : f32[16777216]
      %1 = reduce_sum %0 {axes=[0] order=2} : f32[1]
      store %partials, %1 {offset=0 strides=[4]}
    }
    nest {extents=[1024] reduced=[1] unrolled=[0] tile=[1024] band=0 block_axis=0 block_length=1 sequential=0} () {
      %2 = load %partials {offset=0 strides=[4]} : f32[1024]
      %sum = reduce_sum %2 {axes=[0] order=3} : f32[1]
      %root = sqrt %sum : f32[1]
      store %y, %root {offset=0 strides=[0]}
    }
    yield %y)");
}

TEST(Stage, RedirectsTransposedLoadAndKeepsEarlierLoad) {
  EXPECT_REWRITES(stage, R"(
    %b = input {index=0 strides=[4096,4]} : f32[1024,1024]
    %y = output {index=0 strides=[4096,4]} : f32[1024,1024]
    nest {extents=[1024,1024] reduced=[0,0] unrolled=[0,0] tile=[1024,1024] band=0 block_axis=0 block_length=0 sequential=0} () {
      %plain = load %b {offset=0 strides=[4096,4]} : f32[1024,1024]
      %transposed = load %b {offset=0 strides=[4,4096]} : f32[1024,1024]
      %sum = add %plain, %transposed : f32[1024,1024]
      store %y, %sum {offset=0 strides=[4096,4]}
    }
    yield %y)",
                  R"(
    %b = input {index=0 strides=[4096,4]} : f32[1024,1024]
    %y = output {index=0 strides=[4096,4]} : f32[1024,1024]
    nest {extents=[1024,1024] reduced=[0,0] unrolled=[0,0] tile=[128,512] band=0 block_axis=0 block_length=0 sequential=0} () {
      %plain = load %b {offset=0 strides=[4096,4]} : f32[1024,1024]
      %copy = stage %b {period=0 offset=0 strides=[4,4096]} : f32[128,528]
      %transposed = load %copy {offset=0 strides=[2112,4]} : f32[1024,1024]
      %sum = add %plain, %transposed : f32[1024,1024]
      store %y, %sum {offset=0 strides=[4096,4]}
    }
    yield %y)");
}

TEST(Stage, MergesEqualCopiesOnlyIfOneDominates) {
  EXPECT_REWRITES(stage, R"(
    %w = input {index=0 strides=[40]} : f32[48]
    %y = output {index=0 strides=[192,4]} : f32[9,48]
    %z = output {index=1 strides=[192,4]} : f32[9,48]
    nest {extents=[9,48] reduced=[0,0] unrolled=[0,0] tile=[9,48] band=0 block_axis=0 block_length=0 sequential=0} () {
      %0 = load %w {offset=0 strides=[0,40]} : f32[1,48]
      %1 = load %w {offset=0 strides=[0,40]} : f32[9,48]
      %2 = add %0, %1 : f32[9,48]
      store %y, %2 {offset=0 strides=[192,4]}
    }
    nest {extents=[9,48] reduced=[0,0] unrolled=[0,0] tile=[9,48] band=0 block_axis=0 block_length=0 sequential=0} () {
      %3 = load %w {offset=0 strides=[0,40]} : f32[9,48]
      store %z, %3 {offset=0 strides=[192,4]}
    }
    yield %y, %z)",
                  R"(
    %w = input {index=0 strides=[40]} : f32[48]
    %y = output {index=0 strides=[192,4]} : f32[9,48]
    %z = output {index=1 strides=[192,4]} : f32[9,48]
    nest {extents=[9,48] reduced=[0,0] unrolled=[0,0] tile=[9,48] band=0 block_axis=0 block_length=0 sequential=0} () {
      %first = stage %w {period=0 offset=0 strides=[0,40]} : f32[1,48]
      %0 = load %first {offset=0 strides=[0,4]} : f32[1,48]
      %1 = load %first {offset=0 strides=[0,4]} : f32[9,48]
      %2 = add %0, %1 : f32[9,48]
      store %y, %2 {offset=0 strides=[192,4]}
    }
    nest {extents=[9,48] reduced=[0,0] unrolled=[0,0] tile=[9,48] band=0 block_axis=0 block_length=0 sequential=0} () {
      %second = stage %w {period=0 offset=0 strides=[0,40]} : f32[1,48]
      %3 = load %second {offset=0 strides=[0,4]} : f32[9,48]
      store %z, %3 {offset=0 strides=[192,4]}
    }
    yield %y, %z)");
}

TEST(Stage, RepeatsAShortBroadcastOperand) {
  EXPECT_REWRITES(stage, R"(
    %rgb = input {index=0 strides=[12,4]} : f32[1000,3]
    %gain = input {index=1 strides=[4]} : f32[3]
    %y = output {index=0 strides=[12,4]} : f32[1000,3]
    nest {extents=[1000,3] reduced=[0,0] unrolled=[0,1] tile=[1000,3] band=0 block_axis=0 block_length=0 sequential=0} () {
      %0 = load %rgb {offset=0 strides=[12,4]} : f32[1000,3]
      %1 = load %gain {offset=0 strides=[0,4]} : f32[1,3]
      %2 = mul %0, %1 : f32[1000,3]
      store %y, %2 {offset=0 strides=[12,4]}
    }
    yield %y)",
                  R"(
    %rgb = input {index=0 strides=[12,4]} : f32[1000,3]
    %gain = input {index=1 strides=[4]} : f32[3]
    %y = output {index=0 strides=[12,4]} : f32[1000,3]
    nest {extents=[3000] reduced=[0] unrolled=[0] tile=[3000] band=0 block_axis=0 block_length=0 sequential=0} () {
      %0 = load %rgb {offset=0 strides=[4]} : f32[3000]
      %pattern = stage %gain {period=3 offset=0 strides=[4]} : f32[3]
      %1 = load %pattern {offset=0 strides=[4]} : f32[3000]
      %2 = mul %0, %1 : f32[3000]
      store %y, %2 {offset=0 strides=[4]}
    }
    yield %y)");
}

TEST(Stage, SkipsStridedOperandThatIsReadOnce) {
  EXPECT_UNCHANGED(stage, R"(
    %x = input {index=0 strides=[400]} : f32[1000]
    %y = output {index=0 strides=[4]} : f32[1000]
    nest {extents=[1000] reduced=[0] unrolled=[0] tile=[1000] band=0 block_axis=0 block_length=0 sequential=0} () {
      %0 = load %x {offset=0 strides=[400]} : f32[1000]
      store %y, %0 {offset=0 strides=[4]}
    }
    yield %y)");
}

/// Two nests: one stores -x to `first`, and the other loads `first` with `access` and stores it to `second`.
std::string make_two_nest_program(const std::string& buffers, const std::string& first,
                                  const std::string& access, const std::string& second) {
  const std::string nest =
      "nest {extents=[100] reduced=[0] unrolled=[0] tile=[100] band=0 block_axis=0 block_length=0 "
      "sequential=0} () {\n";
  const std::string forward = " {offset=0 strides=[4]}";
  return "%x = input {index=0 strides=[4]} : f32[100]\n" + buffers + nest + "%0 = load %x" + forward +
         " : f32[100]\n%1 = neg %0 : f32[100]\nstore " + first + ", %1" + forward + "\n}\n" + nest +
         "%2 = load " + first + " " + access + " : f32[100]\nstore " + second + ", %2" + forward +
         "\n}\nyield " + second;
}

const std::string output = "%y = output {index=0 strides=[4]} : f32[100]\n";
const std::string temporary = "%t = temporary : f32[100]\n";
const std::string in_order = "{offset=0 strides=[4]}";
const std::string reversed = "{offset=396 strides=[-4]}";

TEST(InPlace, ResultReusesBufferOfDeadTemporary) {
  EXPECT_REWRITES(in_place, make_two_nest_program(output + temporary, "%t", in_order, "%y"),
                  make_two_nest_program(output, "%y", in_order, "%y"));
}

TEST(InPlace, DoesNotReuseBufferIfAccessPatternsDiffer) {
  EXPECT_UNCHANGED(in_place, make_two_nest_program(output + temporary, "%t", reversed, "%y"));
}

TEST(InPlace, CallerProvidedOutputIsNotReusedForTemporary) {
  const std::string program = make_two_nest_program(output + temporary, "%t", in_order, "%y");
  EXPECT_REWRITES(in_place, program, program, {.output_strides = {Dims{4}}});
}

TEST(InPlace, DonatedInputIsReusedForSuccessiveArrays) {
  EXPECT_REWRITES(in_place, make_two_nest_program(output + temporary, "%t", in_order, "%y"),
                  make_two_nest_program("", "%x", in_order, "%x"), {.donated = {0}});
}

TEST(SelectToMinmax, RewritesInPlaceKernel) {
  const auto make_program = [](const std::string& body) {
    return "%x = input {index=0 strides=[4]} : i32[100]\n%zero = constant 0 : i32\n"
           "nest {extents=[100] reduced=[0] unrolled=[0] tile=[100] band=0 block_axis=0 block_length=0 "
           "sequential=0} () "
           "{\n%0 = load %x {offset=0 "
           "strides=[4]} : i32[100]\n" +
           body + "\nstore %x, %r {offset=0 strides=[4]}\n}\nyield %x";
  };
  EXPECT_REWRITES(select_to_minmax,
                  make_program("%c = lt %0, %zero : bool[100]\n%r = where %c, %zero, %0 : i32[100]"),
                  make_program("%r = max %zero, %0 : i32[100]"));
}

TEST(SkipArms, GuardsExpensiveOperationsUsedByOneArm) {
  EXPECT_REWRITES(skip_arms, R"(
    %c = input {index=0 strides=[1]} : bool[8]
    %x = input {index=1 strides=[4]} : f32[8]
    %shared = sin %x : f32[8]
    %guarded = exp %shared : f32[8]
    %y = where %c, %guarded, %shared : f32[8]
    yield %y)",
                  R"(
    %c = input {index=0 strides=[1]} : bool[8]
    %x = input {index=1 strides=[4]} : f32[8]
    %shared = sin %x : f32[8]
    %zero = constant 0 : f32
    %guarded = if %c {rare=0} : f32[8] () {
      %0 = exp %shared : f32[8]
      yield %0
    } () {
      yield %zero
    }
    %y = where %c, %guarded, %shared : f32[8]
    yield %y)");
}

TEST(SkipArms, HoistsConditionAboveGuardedOperations) {
  EXPECT_REWRITES(skip_arms, R"(
    %x = input {index=0 strides=[4]} : f32[8]
    %zero = constant 0 : f32
    %guarded = log %x : f32[8]
    %c = lt %zero, %x : bool[8]
    %y = where %c, %guarded, %x : f32[8]
    yield %y)",
                  R"(
    %x = input {index=0 strides=[4]} : f32[8]
    %zero = constant 0 : f32
    %c = lt %zero, %x : bool[8]
    %guarded = if %c {rare=0} : f32[8] () {
      %0 = log %x : f32[8]
      yield %0
    } () {
      yield %zero
    }
    %y = where %c, %guarded, %x : f32[8]
    yield %y)");
}

TEST(OverlapDivisions, SchedulesIndependentOperationsDuringDivisionLatency) {
  const auto make_nest = [](const std::string& operations) {
    return R"(
      %m = input {index=0 strides=[4]} : f32[2]
      nest {extents=[2] reduced=[0] unrolled=[0] tile=[2] band=0 block_axis=0 block_length=0 sequential=0} () {
        %x = load %m {offset=0 strides=[4]} : f32[2]
        %root = sqrt %x : f32[2])" +
           operations + R"(
        %y = add %dependent, %independent : f32[2]
        store %m, %y {offset=0 strides=[4]}
      }
      yield %m)";
  };
  const std::string dependent = "\n%dependent = neg %root : f32[2]";
  const std::string independent = "\n%independent = mul %x, %x : f32[2]";
  EXPECT_REWRITES(overlap_divisions, make_nest(dependent + independent), make_nest(independent + dependent));
}

TEST(Generalize, FingerprintDependsOnShortStridesButNotExtents) {
  const auto get_fingerprint = [](const std::string& extent, const std::string& stride) {
    const ir::Function program = parse_and_verify(
        "%x = input {index=0 strides=[4]} : f32[9999]\n%y = output {index=0 strides=[4]} : f32[9999]\nnest "
        "{extents=[" +
        extent + "] reduced=[0] unrolled=[0] tile=[" + extent +
        "] band=0 block_axis=0 block_length=0 sequential=0} () {\n%0 = load %x {offset=0 strides=[" + stride +
        "]} : f32[" + extent + "]\nstore %y, %0 {offset=0 strides=[4]}\n}\nyield %y");
    return compute_fingerprint(generalize(program, program[program.body().ops.back()]).function);
  };
  EXPECT_EQ(get_fingerprint("10", "4"), get_fingerprint("777", "4"));
  EXPECT_EQ(get_fingerprint("10", "40"), get_fingerprint("10", "-52"));
  EXPECT_NE(get_fingerprint("10", "8"), get_fingerprint("10", "12"));
}

}  // namespace
}  // namespace fw::rewrites
