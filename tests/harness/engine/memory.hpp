#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fusewise/array.hpp"

namespace fw::harness {

/// Elements in C order, each as its bit pattern in native byte order, zero-extended.
using Elements = std::vector<std::uint64_t>;

Elements read_elements(const View& array);
void write_elements(const View& array, const Elements& elements);
Array make_dense_copy(const View& view);
std::uint64_t convert_element(std::uint64_t element, DType from, DType to);
double to_double(std::uint64_t element, DType dtype);
std::string to_string(std::uint64_t element, DType dtype);

/// How to lay out an array of any shape. The default is dense and C-ordered.
struct Layout {
  enum class Order : std::uint8_t { c, fortran, last_outermost };

  Order order = Order::c;
  /// Slice steps, last axis first. A step of 0 repeats an element.
  std::array<std::int64_t, 3> steps{1, 1, 1};
  std::int64_t row_gap = 0;       ///< In elements.
  std::int64_t element_gap = 0;   ///< In bytes, as in an array of records.
  std::int64_t misalignment = 0;  ///< In bytes.
  bool swapped = false;
  bool ends_at_guard_page = true;  ///< Otherwise it starts at one.

  [[nodiscard]] Dims compute_strides(const Dims& shape, DType dtype) const;

  friend bool operator==(const Layout&, const Layout&) = default;
};

/// An array between two inaccessible guard pages, since sanitizers do not instrument generated code.
class GuardedArray {
 public:
  /// The mapping also has space for the array shifted by `shift` bytes.
  GuardedArray(DType dtype, const Dims& shape, const Layout& layout, std::int64_t shift = 0);

  [[nodiscard]] const View& get_view() const { return view_; }

  /// Saves every byte between the guard pages.
  void save() { saved_.assign(bytes_.begin(), bytes_.end()); }
  /// Restores the saved bytes of `region`, if it is inside this mapping.
  void restore(const View& region);
  /// Restores all saved bytes. Returns the offset of the first modified byte from the array's first element.
  std::optional<std::int64_t> restore_all();

 private:
  std::shared_ptr<void> mapping_;
  std::span<std::byte> bytes_;
  std::vector<std::byte> saved_;
  View view_;
};

}  // namespace fw::harness
