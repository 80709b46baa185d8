#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>

namespace fw::harness {

/// SplitMix64. Unlike the standard distributions, it generates the same case from a seed on every platform.
/// For the same reason, no expression draws twice where the order of evaluation is unspecified.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) { state_ = draw_bits(); }

  std::uint64_t draw_bits() {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31U);
  }

  std::int64_t draw_below(std::uint64_t count) { return static_cast<std::int64_t>(draw_bits() % count); }
  std::int64_t draw_between(std::int64_t low, std::int64_t high) { return low + draw_below(high - low + 1); }
  bool draw_chance(int percentage) { return draw_below(100) < percentage; }
  double draw_uniform(double low, double high) {
    return low + (high - low) * 0x1p-53 * static_cast<double>(draw_bits() >> 11U);
  }

  template <class Range>
  auto choose(const Range& choices) {
    return *std::next(std::begin(choices), draw_below(std::size(choices)));
  }
  template <class T>
  T choose(std::initializer_list<T> choices) {
    return choose<std::initializer_list<T>>(choices);
  }

 private:
  std::uint64_t state_;
};

}  // namespace fw::harness
