#include "tests/math/oracle/screen.hpp"

#include <algorithm>
#include <bit>
#include <format>
#include <numeric>

namespace fw::oracle {
namespace {

constexpr std::uint32_t block_length = 4096;
constexpr std::size_t max_confirmed_block_count = 32;

// Most floats are tiny or huge, where most functions round to a constant or to their argument. If the float64
// function does so at both ends of such a block, and every float32 result agrees, the block is exact.
constexpr std::string_view exact_block_formula = R"(
def to_bits(x):
    return where(isnan(x), 0x7fc00000, x.view(np.uint32))

def is_exact(starts, ends, offsets):
    first, last = starts[:, None].view(np.float32), ends[:, None].view(np.float32)
    first_bits, last_bits = to_bits(float32({0}(float64(first)))), to_bits(float32({0}(float64(last))))
    is_identity = (first_bits == to_bits(first)) & (last_bits == to_bits(last))
    is_extreme = (abs(last) < 2.0**-10) | ~(abs(first) < 2.0**24)
    x = minimum(starts[:, None] + offsets, ends[:, None]).view(np.float32)
    difference = (to_bits({0}(x)) ^ where(is_identity, to_bits(x), first_bits)).max(axis=1, keepdims=True)
    return is_extreme & (is_identity | (first_bits == last_bits)) & (difference == 0)
)";

// It follows `compute_ulp_error`. `ulp_count` is the reciprocal of a float32 ULP at `scale`.
constexpr std::string_view block_error_formula = R"(
def measure_error(starts, ends, offsets, min_scales):
    x = minimum(starts[:, None] + offsets, ends[:, None]).view(np.float32)
    actual, expected = float64({0}(x)), {0}(float64(x))
    scale = minimum(maximum(abs(expected), maximum(min_scales[:, None], 2.0**-126)), 2.0**127)
    ulp_count = (((2046 + 23) << 52) - (scale.view(np.uint64) & (2047 << 52))).view(np.float64)
    error = abs(clip(actual, -2.0**128, 2.0**128) - clip(expected, -2.0**128, 2.0**128)) * ulp_count
    has_wrong_sign = (expected == 0) & (signbit(actual) != signbit(expected))
    error = where(isnan(error) | has_wrong_sign, np.inf, error)
    return where(isnan(actual) & isnan(expected), 0.0, error).max(axis=1)
)";

/// The first and the last bit pattern of each block, and the offsets of a block's elements from its first.
struct Blocks {
  std::vector<std::uint32_t> starts;
  std::vector<std::uint32_t> ends;
  std::vector<std::uint32_t> offsets;
};

Blocks split_into_blocks(const MagnitudeRange& magnitudes) {
  const std::uint32_t block_span = block_length * magnitudes.stride;
  Blocks blocks;
  for (std::uint32_t start = magnitudes.first; start <= magnitudes.last; start += block_span) {
    const std::uint32_t end = std::min(start + block_span - magnitudes.stride, magnitudes.last);
    for (const std::uint32_t sign : {0U, 1U << 31}) {
      blocks.starts.push_back(start | sign);
      blocks.ends.push_back(end | sign);
    }
  }
  for (std::uint32_t offset = 0; offset < block_span; offset += magnitudes.stride)
    blocks.offsets.push_back(offset);
  return blocks;
}

Blocks remove_exact_blocks(const MathFunctionSpec& spec, const Blocks& blocks) {
  const Array result =
      compile(std::format(exact_block_formula, spec.name))(blocks.starts, blocks.ends, blocks.offsets)
          .front();
  Blocks remaining{.offsets = blocks.offsets};
  for (std::size_t block = 0; const bool is_exact : result.values<bool>()) {
    if (!is_exact) {
      remaining.starts.push_back(blocks.starts[block]);
      remaining.ends.push_back(blocks.ends[block]);
    }
    ++block;
  }
  return remaining;
}

/// Returns the maximum error of each block. An error scale is taken at whichever end of the block it is
/// smaller.
Array measure_block_errors(const MathFunctionSpec& spec, const Blocks& blocks) {
  const auto get_scale = [&](std::uint32_t bits) {
    return spec.min_error_scale != nullptr ? spec.min_error_scale(std::bit_cast<float>(bits), 0) : 0;
  };
  std::vector<double> min_scales(blocks.starts.size());
  std::ranges::transform(
      blocks.starts, blocks.ends, min_scales.begin(),
      [&](std::uint32_t start, std::uint32_t end) { return std::min(get_scale(start), get_scale(end)); });
  const Kernel kernel = compile(std::format(block_error_formula, spec.name));
  return kernel(blocks.starts, blocks.ends, blocks.offsets, min_scales).front();
}

}  // namespace

ScreenResult screen_float32(const MathFunctionSpec& spec, const MagnitudeRange& magnitudes) {
  const Blocks blocks = remove_exact_blocks(spec, split_into_blocks(magnitudes));
  if (blocks.starts.empty()) return {};
  const Array result = measure_block_errors(spec, blocks);
  const std::span<const double> errors = result.values<double>();

  std::vector<std::size_t> order(errors.size());
  std::iota(order.begin(), order.end(), 0);
  const auto worst_blocks = std::span(order).first(std::min(max_confirmed_block_count, order.size()));
  std::ranges::partial_sort(order, order.begin() + std::ssize(worst_blocks), std::greater(),
                            [&](std::size_t block) { return errors[block]; });
  ScreenResult screen{errors[order.front()]};
  const Kernel kernel = compile(spec.get_formula());
  for (const std::size_t block : worst_blocks) {
    if (errors[block] < screen.confirmed.ulp + 1e-6) break;
    Points<float> points{{}, std::vector<float>(block_length)};
    for (const std::uint32_t offset : blocks.offsets)
      points.x.push_back(std::bit_cast<float>(std::min(blocks.starts[block] + offset, blocks.ends[block])));
    screen.confirmed =
        find_max_error(spec, points, run_kernel(kernel, points), ReferenceMode::filtered, screen.confirmed);
  }
  return screen;
}

}  // namespace fw::oracle
