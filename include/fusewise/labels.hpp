#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "fusewise/kernel.hpp"

// Formulas on the arrays of pandas and xarray, whose reductions skip NaN and number axes in their own order.
namespace fw {

enum class ArrayLibrary : std::uint8_t { numpy, pandas, xarray };

/// The role of an input that `with_null_masks` adds to a kernel. See <fusewise/nullable.hpp>.
enum class NullMaskRole : std::uint8_t {
  none,
  /// A bool array that is true where the input of the same name is null.
  mask,
  /// The same, but the caller applies it to each result that is null wherever this input is.
  deferred_mask,
};

/// The library that a value comes from, and its dimensions in that library.
struct Labels {
  ArrayLibrary library = ArrayLibrary::numpy;
  /// For each of its own dimensions, the axis that holds it, counted from the end: -1 is the last.
  std::vector<std::int64_t> axes;

  // `with_labels` ignores the remaining members.
  /// The labelled inputs that it is computed from, ascending.
  std::vector<std::size_t> inputs;
  /// The subset of `inputs` that determines its name and attributes.
  std::vector<std::size_t> metadata_inputs;
  /// For each of `axes`, the axis that holds that dimension in the inputs; 0 if that is not known.
  std::vector<std::int64_t> dimensions;
  NullMaskRole null_mask_role = NullMaskRole::none;

  friend bool operator==(const Labels&, const Labels&) = default;
};

struct LabelTrace {
  std::vector<Labels> results;
  /// False if the formula combines or selects elements by position where the library could align by label.
  bool matches_library = true;
  /// Whether the formula slices or reverses some array, so that an unlabelled result need not be in its
  /// inputs' order.
  bool reorders_elements = false;
  /// For each result that is a null mask, the `deferred_mask` inputs that it omits.
  std::vector<std::vector<std::size_t>> deferred_null_masks;
  /// The null mask inputs whose elements the kernel reads.
  std::vector<std::size_t> read_null_masks;
};

/// A kernel that takes each input as an array of the given library.
FUSEWISE_API Kernel with_labels(const Kernel& kernel, std::vector<Labels> inputs);

/// Propagates the labels through the formula. The elements of `arguments` are not read.
FUSEWISE_API LabelTrace trace_labels(const Kernel& kernel, std::span<const Argument> arguments);

}  // namespace fw
