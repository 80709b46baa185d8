#include "tests/harness/engine/data.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace fw::harness {
namespace {

/// Any length up to two iterations of the widest float loop, or a length near a multiple of the vector step
/// for bytes.
std::int64_t generate_length(Random& random) {
  const std::int64_t kind = random.draw_below(100);
  if (kind < 2) return 0;
  if (kind < 20) return random.draw_between(2, 5);
  if (kind < 70) return random.draw_between(1, 130);
  const std::int64_t step = random.choose({8, 16, 32, 64, 128, 256, 512, 1024});
  return step + random.draw_between(-1, 1);
}

/// Large enough for multithreading, split reductions and operand packing.
Dims generate_large_domain(Random& random) {
  const std::int64_t side = random.draw_between(320, 400);
  const std::int64_t small_extent = random.draw_between(2, 9);
  const std::int64_t size = random.draw_between(100'000, 140'000);
  return random.choose({Dims{size}, Dims{side, side}, Dims{side, side}, Dims{size / side, side},
                        Dims{256, 512}, Dims{size / small_extent, small_extent},
                        Dims{small_extent, size / small_extent}, Dims{size / 64, 64},
                        Dims{small_extent, size / side / small_extent, side},
                        Dims{size / side / small_extent, side, small_extent}});
}

std::uint64_t convert_from_double(double value, DType dtype) {
  return convert_element(std::bit_cast<std::uint64_t>(value), DType::float64, dtype);
}

Elements list_special_values(DType dtype) {
  const std::uint64_t sign = std::uint64_t{1} << (8 * size_of(dtype) - 1);
  const std::uint64_t all_ones = sign | (sign - 1);
  if (!is_float(dtype)) return {0, 1, all_ones, all_ones - 1, sign, sign - 1, sign + 1, 7, 8, 31, 32, 63, 64};
  const std::uint64_t infinity = convert_from_double(INFINITY, dtype);
  const std::uint64_t min_normal = infinity & -infinity;
  Elements values{0, 1, min_normal - 1, min_normal, infinity - 1, infinity, convert_from_double(NAN, dtype)};
  for (const double value : {0.5, 1.0, 1.5, 2.5, 128.0, 65520.0, 0x1p31, 0x1p32, 0x1p63, 0x1p64}) {
    values.push_back(convert_from_double(value, dtype));
  }
  for (const std::uint64_t positive : Elements(values)) values.push_back(positive | sign);
  return values;
}

/// NaNs are quiet, since libraries differ on signalling NaNs.
std::uint64_t generate_bit_pattern(Random& random, DType dtype) {
  const std::uint64_t bits = random.draw_bits() >> (64 - 8 * size_of(dtype));
  return is_float(dtype) && std::isnan(to_double(bits, dtype)) ? convert_from_double(NAN, dtype) : bits;
}

Array generate_values(Random& random, DType dtype, const Dims& shape) {
  const Elements specials = list_special_values(dtype);
  const int special_percent = random.choose({0, 0, 3, 30});
  const std::int64_t distribution = random.draw_below(8);
  const auto draw_element = [&]() -> std::uint64_t {
    if (dtype == DType::boolean)
      return distribution == 0 ? random.choose({0, 0, 1, 2, 128, 255}) : random.draw_below(2);
    if (random.draw_chance(special_percent)) return random.choose(specials);
    if (distribution < 2) return generate_bit_pattern(random, dtype);
    if (distribution < 4)
      return convert_element(random.draw_between(is_unsigned(dtype) ? 0 : -4, 4), DType::int64, dtype);
    const double max_magnitude = is_float(dtype) && distribution < 7 ? 4 : 120;
    return convert_from_double(
        random.draw_uniform(distribution == 4 || is_unsigned(dtype) ? 0 : -max_magnitude, max_magnitude),
        dtype);
  };
  Elements elements(shape.product());
  std::ranges::generate(elements, draw_element);
  const Array values(dtype, shape);
  write_elements(values, elements);
  return values;
}

Dims generate_operand_shape(Random& random, const Dims& domain) {
  const std::int64_t kind = random.draw_below(100);
  if (kind < 55) return domain;
  if (kind < 70) return Dims(std::span(domain).subspan(random.draw_below(domain.size() + 1)));
  if (kind < 75) return {random.draw_between(1, 40)};
  Dims shape = domain;
  if (kind < 80) {
    std::ranges::reverse(shape);
  } else {
    for (std::int64_t& extent : shape) extent = random.draw_chance(50) ? 1 : extent;
  }
  return shape;
}

Input generate_weak_scalar(Random& random, std::string name) {
  const DType dtype = random.choose({DType::int64, DType::float64});
  const double value = is_float(dtype) ? random.choose({0.5, -0.0, 0.1, -2.5, 1e30, 3.0})
                                       : random.choose({0, 1, 2, 3, 7, 10, 100, -1, -3});
  const Array values(dtype, {});
  write_elements(values, {convert_from_double(value, dtype)});
  return {.name = std::move(name), .values = values, .weak = true};
}

}  // namespace

Dims generate_domain(Random& random) {
  // Larger than the last-level cache, so that stores are non-temporal.
  if (random.draw_below(500) == 0) return {random.draw_between(2'200'000, 2'300'000)};
  if (random.draw_chance(6)) return generate_large_domain(random);
  const std::int64_t length = generate_length(random);
  const std::int64_t kind = random.draw_below(100);
  if (kind < 2) return {};
  if (kind < 30) return {length};
  if (kind < 40) return Dims::filled(2, length % 70);
  Dims domain{length};
  for (int remaining_axes = kind < 80 ? 1 : random.choose({2, 2, 2, 3}); remaining_axes > 0;
       --remaining_axes) {
    domain.push_back(random.draw_between(1, domain.product() < 100 ? 20 : 5));
  }
  if (random.draw_chance(65)) std::ranges::reverse(domain);
  return domain;
}

Layout generate_layout(Random& random, bool for_output) {
  Layout layout{.ends_at_guard_page = random.draw_chance(70)};
  if (random.draw_chance(50)) return layout;
  layout.order = random.choose({Layout::Order::c, Layout::Order::c, Layout::Order::fortran,
                                Layout::Order::fortran, Layout::Order::last_outermost});
  for (std::int64_t& step : layout.steps) {
    if (random.draw_chance(25)) step = random.choose({-1, -1, 2, 2, 3, -2, for_output ? 4 : 0});
  }
  if (random.draw_chance(20)) layout.row_gap = random.draw_between(1, 3);
  if (random.draw_chance(6)) layout.element_gap = random.choose({1, 3, 8, 64});
  if (random.draw_chance(15)) layout.misalignment = random.draw_between(1, 9);
  layout.swapped = random.draw_chance(8);
  return layout;
}

std::vector<Input> generate_inputs(Random& random, const Dims& domain) {
  const DType float_dtype = random.choose({DType::float32, DType::float64});
  const DType first = random.choose(all_dtypes);
  const DType second = random.choose(all_dtypes);
  const std::array candidate_dtypes = random.choose(
      {std::array{float_dtype, float_dtype}, {float_dtype, first}, {first, first}, {first, second}});
  constexpr std::int64_t strided_size_limit = 1'000'000;

  std::vector<Input> inputs(random.draw_between(1, 5));
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const std::string name = "x" + std::to_string(index);
    if (index > 0 && random.draw_chance(15)) {
      inputs[index] = generate_weak_scalar(random, name);
      continue;
    }
    const Dims shape = index == 0 ? domain : generate_operand_shape(random, domain);
    const DType dtype = random.choose(candidate_dtypes);
    inputs[index] = {.name = name, .values = generate_values(random, dtype, shape)};
    if (shape.product() < strided_size_limit) inputs[index].layout = generate_layout(random, false);
  }
  return inputs;
}

}  // namespace fw::harness
