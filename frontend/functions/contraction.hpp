#pragma once

#include <optional>
#include <vector>

#include "frontend/functions.hpp"

namespace fw::frontend {

/// A sum of products in Einstein's notation. Each axis has an integer label. Axes with one label are iterated
/// together, and broadcast. The labels that the result lacks are summed.
struct Contraction {
  struct Factor {
    Term values;
    Dims labels;
  };

  std::vector<Factor> factors;
  Dims result_labels;
};

/// Returns argument `index` as the values of a factor. A Python number is not weak here.
Term get_factor_argument(const Invocation& call, std::size_t index);
/// Returns the view of `factor` that has one axis for each of `labels`, which include its own.
Term align_factor(const Contraction::Factor& factor, const Dims& labels);
/// Emits `contraction` in `dtype`, which defaults to the factors' promoted dtype. Refuses a large matrix
/// product.
Term emit_contraction(const Invocation& call, const Contraction& contraction,
                      std::optional<DType> dtype = std::nullopt);

/// Defined in einsum.cpp.
Value build_einsum(const Invocation& call);

}  // namespace fw::frontend
