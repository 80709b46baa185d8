#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "fusewise/array.hpp"
#include "ir/function.hpp"

// Operations on whole arrays, each on its own. None fails on its data: see `find_first_outside`.
namespace fw::interpreter {

/// An array with any strides, whose elements never change. One that is not a view is C-ordered.
using Tensor = std::shared_ptr<const Array>;
using Tensors = std::vector<Tensor>;

Tensor constant(DType dtype, std::uint64_t bits);
Tensor index(const ir::Shape& shape, const ir::Access& access);

/// An elementwise operation, comparison or math function.
Tensor apply(ir::Opcode code, const Tensors& operands);
Tensor cast(const Tensor& source, DType dtype);
/// `table` holds a constant's bits for each of a power of two of entries.
Tensor lookup(const Tensor& position, std::span<const std::int64_t> table, DType dtype);

// These three share their source's memory.
Tensor bitcast(const Tensor& source, DType dtype);
Tensor broadcast_to(const Tensor& source, const ir::Shape& shape);
Tensor view(const Tensor& source, const ir::ViewMap& map);

Tensor stack(const Tensors& parts, std::int64_t axis, const ir::Shape& shape);
/// An index out of range gives 0.
Tensor gather(const Tensor& table, const Tensor& position);

/// Folds with an associative and commutative operation, pairwise, which keeps a float sum accurate.
Tensor reduce(ir::Opcode combine, Tensor source, std::span<const std::int64_t> axes);
/// The extreme value and its index, where `extremum_code` is `min` or `max`.
Tensors find_extremum(ir::Opcode extremum_code, const Tensor& values, const Tensor& positions,
                      std::span<const std::int64_t> axes);

bool has_true_element(const Tensor& flags);

struct Range {
  std::int64_t min = 0;
  std::int64_t max = 0;
};

/// The first of these integers, as an int64, that is not in `range` where `mask` is true.
std::optional<std::int64_t> find_first_outside(const Tensor& integers, Range range, const Tensor& mask);

}  // namespace fw::interpreter
