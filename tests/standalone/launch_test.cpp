// Runs plans with handwritten kernels, in a program that links the runtime without the compiler.
#include "runtime/launch.hpp"

#include <gmock/gmock.h>

#include <numeric>

namespace fw {
namespace {

namespace slot = abi::slot;

// A kernel of rank 1 has one extent, and an address and a stride for each access.
constexpr std::int64_t load_slot = slot::extents + 1;
constexpr std::int64_t store_slot = load_slot + 2;
constexpr std::int64_t negative_value_site = 1;

std::int64_t double_elements(std::int64_t* frame) {
  const auto* source = reinterpret_cast<const std::int64_t*>(frame[load_slot]);
  auto* destination = reinterpret_cast<std::int64_t*>(frame[store_slot]);
  for (std::int64_t index = 0; index < frame[slot::extents]; ++index) {
    if (source[index] < 0) {
      frame[slot::error_value] = source[index];
      return negative_value_site;
    }
    destination[index] = 2 * source[index];
  }
  return 0;
}

constexpr abi::KernelCode doubling_code{.entry = double_elements, .metadata = {.lanes = 1}};

/// Multiplies by 4 in two steps, through a temporary.
class Standalone : public testing::Test {
 protected:
  static constexpr std::int64_t element_count = 100'003;

  Standalone() {
    using enum abi::Buffer::Kind;
    std::ranges::iota(input_, 0);
    plan_.temporaries = {{.bytes = element_count * 8}};
    plan_.steps = {make_step({input}, {temporary}), make_step({temporary}, {result})};
    plan_.steps[0].first_uses = plan_.steps[1].last_uses = {0};
  }

  abi::Step make_step(abi::Buffer source, abi::Buffer destination) {
    abi::Step step{
        .nest = {.extents = {element_count}, .reduced = {0}, .unrolled = {0}, .tile = {element_count}},
        .kernel = &variants_,
        .frame = std::vector<std::int64_t>(slot::extents),
        .bindings = {{load_slot, source}, {store_slot, destination, true}},
        .cycles = 10 * element_count};
    step.frame.append_range(std::array<std::int64_t, 5>{element_count, 0, 8, 0, 8});
    return step;
  }

  std::expected<void, abi::Failure> launch_plan() {
    const std::array<Argument, 1> arguments{input_};
    const std::array<void*, 1> results{output_.data()};
    return runtime::launch(plan_, {.arguments = arguments, .results = results});
  }

  std::vector<std::int64_t> input_ = std::vector<std::int64_t>(element_count);
  std::vector<std::int64_t> output_ = std::vector<std::int64_t>(element_count, -1);
  abi::KernelVariants variants_;
  abi::Plan plan_;
};

TEST_F(Standalone, RunsEachStepOverAllElements) {
  variants_.publish_code(false, doubling_code);
  ASSERT_TRUE(launch_plan().has_value());
  for (std::int64_t& value : input_) value *= 4;
  EXPECT_EQ(output_, input_);
}

TEST_F(Standalone, ReportsTheStepTheSiteAndTheValueOfAFailure) {
  variants_.publish_code(false, doubling_code);
  input_[77'777] = -5;
  EXPECT_THAT(launch_plan().error(), testing::FieldsAre(0, negative_value_site, -5));
  EXPECT_EQ(output_[0], -1);
}

TEST_F(Standalone, LoadsAMissingKernelThroughTheCallback) {
  plan_.load_kernel = [](const abi::Plan& /*plan*/, std::size_t /*step_index*/,
                         bool /*streaming*/) -> const abi::KernelCode& { return doubling_code; };
  ASSERT_TRUE(launch_plan().has_value());
  EXPECT_EQ(output_.back(), 4 * (element_count - 1));
}

}  // namespace
}  // namespace fw
