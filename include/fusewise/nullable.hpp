#pragma once

#include <cstddef>
#include <span>

#include "fusewise/labels.hpp"

namespace fw {

/// A kernel for columns whose nulls are given as *null masks*: bool arrays that are true at each null.
///
/// It takes the inputs of `kernel`, and then a null mask for each of `nullable_inputs`, which must not be
/// empty. It returns the results of `kernel`, which are arbitrary at a null, and then a null mask for each of
/// them, which broadcasts to it.
FUSEWISE_API Kernel with_null_masks(const Kernel& kernel, std::span<const std::size_t> nullable_inputs,
                                    NullMaskRole role = NullMaskRole::mask);

}  // namespace fw
