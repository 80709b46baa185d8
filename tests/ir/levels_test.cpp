#include "ir/levels.hpp"

#include <gmock/gmock.h>

#include "ir/text.hpp"

namespace fw::ir {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::string_view graph_text = R"(
  %x = input {index=0 strides=[4]} : f32[8]
  %y = exp %x : f32[8]
  yield %y)";

constexpr std::string_view fused_text = R"(
  %x = input {index=0 strides=[4]} : f32[8]
  %y = fused {domain=[8] reduced=[0]} : f32[8] () {
    %z = exp %x : f32[8]
    yield %z
  }
  yield %y)";

constexpr std::string_view nest_text = R"(
  %x = input {index=0 strides=[4]} : f32[8]
  %y = output {index=0 strides=[4]} : f32[8]
  nest {extents=[8] reduced=[0] unrolled=[0] tile=[8] band=0 block_axis=0 block_length=0 sequential=0} () {
    %z = load %x {offset=0 strides=[4]} : f32[8]
    store %y, %z {offset=0 strides=[4]}
    yield
  }
  yield %y)";

constexpr std::string_view kernel_text = R"(
  %memory = input {index=0 strides=[]} : u8
  nest {extents=[2] reduced=[0] unrolled=[0] tile=[2] band=0 block_axis=0 block_length=0 sequential=0} () {
    %z = load %memory {offset=11 strides=[4]} : f32[2]
    %w = cast_in_range %z : i32[2]
    store %memory, %w {offset=13 strides=[4]}
    yield
  }
  yield)";

constexpr std::string_view vector_text = R"(
  %address = parameter {slot=11} : i64
  prefetch %address {level=2}
  yield)";

TEST(Levels, EachVerifierAcceptsOnlyItsOwnLevel) {
  const std::array texts{graph_text, fused_text, nest_text, kernel_text, vector_text};
  for (std::size_t text_index = 0; text_index < texts.size(); ++text_index) {
    const Function function = parse(texts[text_index]);
    for (std::size_t level_index = 0; level_index < texts.size(); ++level_index) {
      const auto level = static_cast<Level>(level_index);
      const auto check_level = [&] { verify_level(function, level, "some_pass"); };
      if (text_index == level_index) {
        EXPECT_NO_THROW(check_level()) << text_index;
      } else {
        const std::string expected = "'some_pass' is not at the " + std::string(get_level_name(level));
        EXPECT_THAT(check_level, ThrowsMessage<Error>(HasSubstr(expected))) << text_index;
      }
    }
  }
}

TEST(Levels, VectorLevelRejectsUnexpandedMath) {
  const Function function = parse("%x = constant 1 : f32\n%y = exp %x : f32\nyield %y");
  EXPECT_THAT([&] { verify_level(function, Level::vector, "some_pass"); },
              ThrowsMessage<Error>(HasSubstr("in 'exp', math functions must be expanded")));
}

}  // namespace
}  // namespace fw::ir
