#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace fw::rewrites {

/// A set of axis numbers below 64. The graph and fused levels number axes from the last, so that padding a
/// shape with leading axes changes no set. The later levels, whose ranks are fixed, number them from the
/// first.
class AxisSet {
 public:
  constexpr AxisSet() = default;

  /// The set {axis}.
  [[nodiscard]] static constexpr AxisSet make_single(std::size_t axis) {
    return AxisSet(std::uint64_t{1} << axis);
  }
  /// The set {0, ..., end - 1}.
  [[nodiscard]] static constexpr AxisSet make_prefix(std::size_t end) {
    return AxisSet((std::uint64_t{1} << end) - 1);
  }

  [[nodiscard]] constexpr bool empty() const { return bits_ == 0; }
  [[nodiscard]] constexpr int size() const { return std::popcount(bits_); }
  [[nodiscard]] constexpr bool contains(std::size_t axis) const { return intersects(make_single(axis)); }
  [[nodiscard]] constexpr bool intersects(AxisSet other) const { return (bits_ & other.bits_) != 0; }
  [[nodiscard]] constexpr bool is_subset_of(AxisSet other) const { return (*this - other).empty(); }

  constexpr void insert(std::size_t axis) { *this |= make_single(axis); }
  constexpr void erase(std::size_t axis) { *this -= make_single(axis); }

  friend constexpr AxisSet operator|(AxisSet a, AxisSet b) { return AxisSet(a.bits_ | b.bits_); }
  friend constexpr AxisSet operator&(AxisSet a, AxisSet b) { return AxisSet(a.bits_ & b.bits_); }
  friend constexpr AxisSet operator-(AxisSet a, AxisSet b) { return AxisSet(a.bits_ & ~b.bits_); }
  constexpr AxisSet& operator|=(AxisSet other) { return *this = *this | other; }
  constexpr AxisSet& operator&=(AxisSet other) { return *this = *this & other; }
  constexpr AxisSet& operator-=(AxisSet other) { return *this = *this - other; }
  friend constexpr bool operator==(AxisSet, AxisSet) = default;

 private:
  explicit constexpr AxisSet(std::uint64_t bits) : bits_(bits) {}

  std::uint64_t bits_ = 0;
};

}  // namespace fw::rewrites
