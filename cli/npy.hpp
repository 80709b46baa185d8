#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "fusewise/array.hpp"

/// NumPy's .npy format, versions 1 to 3, as pure functions on bytes.
namespace fw::cli {

struct NpyHeader {
  DType dtype = DType::float64;
  bool swapped = false;
  bool fortran_order = false;
  Dims shape;

  /// The total size of the elements. Throws if that does not fit 63 bits.
  [[nodiscard]] std::size_t get_data_bytes() const;
  /// A read-only view of the elements at `data`.
  [[nodiscard]] View make_view(const void* data) const;
};

/// The array in a whole file, as a view of those bytes. Throws `Error` for a file that is malformed or
/// truncated.
View parse_npy(std::string_view file);

/// The header under which `np.save` would store an array of this dtype and layout.
NpyHeader make_npy_header(const View& array);

/// The bytes before the elements, the same as `np.save` writes. Their number is a multiple of 64.
std::string format_npy_header(const NpyHeader& header);

}  // namespace fw::cli
