#pragma once

#include "frontend/emitter.hpp"

namespace fw::frontend {

/// The bins of a histogram along one axis, and the bin of each element of a sample.
struct Binning {
  Term edges;
  std::int64_t count = 0;
  Term index;  ///< int64. Arbitrary where `is_in_range` is false.
  Term is_in_range;
};

/// NumPy's two implementations differ in the dtype of equal bins' edges, and in how they find a bin.
enum class BinningRule : std::uint8_t { histogram, histogramdd };

/// Bins `sample` by NumPy's arguments `bins`, which is a count or the edges, and `range`.
Binning emit_binning(Term sample, const Value& bins, const Value& range, BinningRule rule);

}  // namespace fw::frontend
