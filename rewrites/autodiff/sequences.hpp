#pragma once

#include "ir/builder.hpp"

// Views and indices along one axis.
namespace fw::rewrites::autodiff {

/// The view of `count` indices along `axis`, from `start`.
inline ir::ViewMap make_slice(const ir::Shape& shape, std::int64_t axis, std::int64_t start,
                              std::int64_t count, std::int64_t step = 1) {
  ir::ViewMap map = ir::ViewMap::identity(shape);
  map.shape[axis] = count;
  map.start[axis] = start;
  map.step[axis] = step;
  map.axis[axis] = axis;
  return map.canonicalize();
}

inline ir::ViewMap make_flip(const ir::Shape& shape, std::int64_t axis) {
  return make_slice(shape, axis, shape[axis] - 1, shape[axis], -1);
}

/// Returns `first` at index 0 along `axis`, and elsewhere the previous element of `value`. Both broadcast to
/// `shape`.
inline ir::ValueId shift_along(ir::Builder& builder, ir::ValueId value, ir::ValueId first,
                               const ir::Shape& shape, std::int64_t axis) {
  const std::int64_t count = shape[axis] - 1;
  if (count == 0) return builder.broadcast_to(first, shape);
  return builder.insert(first, shape,
                        builder.view(builder.broadcast_to(value, shape), make_slice(shape, axis, 0, count)),
                        make_slice(shape, axis, 1, count));
}

/// An int64 that depends on a shape. It is a frame parameter, so that a new size needs no new kernel.
inline ir::ValueId build_runtime_integer(ir::Builder& builder, std::int64_t value) {
  return builder.emit(ir::Opcode::runtime_constant, {}, {DType::int64}, {value});
}

/// Returns the position of each element in C order.
inline ir::ValueId build_linear_index(ir::Builder& builder, const ir::Shape& shape) {
  return builder.index(shape, {0, c_strides(shape, DType::uint8)});
}

}  // namespace fw::rewrites::autodiff
