#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fusewise/arrow.hpp"
#include "fusewise/labels.hpp"

namespace fw::arrow {

/// One call on columns.
///
/// An elementwise formula runs once for each *segment*: a range of rows that is within one chunk of every
/// column. Where its result is null wherever an input is, the kernel ignores that input's nulls, and the
/// bitmaps are intersected afterwards. Any other formula needs each column as one array.
class ColumnCall {
 public:
  /// `operands` must outlive it.
  ColumnCall(const Kernel& kernel, std::span<const Operand> operands);

  std::vector<Result> run(Cancel cancel);
  [[nodiscard]] Report explain() const { return kernel_.explain(slice_arguments(0)); }

 private:
  void add_null_masks();
  void find_segments();
  [[nodiscard]] std::vector<Argument> slice_arguments(std::size_t segment) const;
  [[nodiscard]] std::vector<Array> run_segments(Cancel cancel) const;
  /// Returns the bitmaps whose intersection is the validity of result `index`.
  [[nodiscard]] std::vector<Array> list_validities(std::span<const Array> results, std::size_t index) const;

  /// A column's values, or an array operand, or a null mask.
  struct Input {
    std::vector<Array> parts;          ///< Empty for a number.
    std::vector<std::int64_t> starts;  ///< The first row of each part.
  };

  std::span<const Operand> operands_;
  Kernel kernel_;  // takes null masks if `validities_` is not empty
  bool is_elementwise_;
  std::vector<Input> inputs_;
  std::vector<Array> validities_;     // for each null mask
  std::vector<std::int64_t> bounds_;  // of the segments
  LabelTrace trace_;
};

}  // namespace fw::arrow
