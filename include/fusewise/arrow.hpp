#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "fusewise/arrow_abi.h"
#include "fusewise/kernel.hpp"

/// Formulas on Arrow columns, which may have nulls.
namespace fw::arrow {

/// A contiguous part of a column, in Arrow's layout.
struct Chunk {
  const void* values = nullptr;            ///< A bitmap if the dtype is bool, and int32 for datetime64[D].
  const std::uint8_t* validity = nullptr;  ///< A bitmap with 0 at each null. May be null if there is none.
  std::int64_t offset = 0;                 ///< Of the first element, in both buffers.
  std::int64_t length = 0;
  std::shared_ptr<const void>
      owner;  ///< Keeps the buffers alive. If it is set, a result may share `validity`.
};

struct Column {
  DType dtype = DType::float64;
  std::vector<Chunk> chunks;

  [[nodiscard]] std::int64_t get_length() const {
    std::int64_t length = 0;
    for (const Chunk& chunk : chunks) length += chunk.length;
    return length;
  }
};

/// Takes ownership of `array`, and marks it as released, unless it throws. No element is copied.
FUSEWISE_API Column import_column(const ArrowSchema& schema, ArrowArray& array);
/// Reads `stream` to its end. The caller releases it. No element is copied.
FUSEWISE_API Column import_column(ArrowArrayStream& stream);
/// Exports a column of one chunk. The consumer releases `schema` and `array`, which share the buffers.
FUSEWISE_API void export_column(const Column& column, ArrowSchema& schema, ArrowArray& array);

using Operand = std::variant<Argument, Column>;

/// A result with one axis is a column of one chunk if Arrow has its dtype. A null scalar is `std::monostate`.
using Result = std::variant<std::monostate, Array, Column>;

FUSEWISE_API std::vector<Result> call(const Kernel& kernel, std::span<const Operand> operands,
                                      Cancel cancel = {});
/// Explains the kernel that `call` runs on the first chunks.
FUSEWISE_API Report explain(const Kernel& kernel, std::span<const Operand> operands);

}  // namespace fw::arrow
