#pragma once

#include <span>

#include "fusewise/arrow.hpp"

namespace fw::capi {

/// Returns a column that does not own `array`.
arrow::Column borrow_column(const ArrowSchema& schema, const ArrowArray& array);

/// `schemas` and `arrays` are released on entry, and if it throws.
void export_results(std::span<const arrow::Result> results, std::span<ArrowSchema> schemas,
                    std::span<ArrowArray> arrays);

}  // namespace fw::capi
