#include "fusewise/array.hpp"

#include <format>
#include <string>

#include "runtime/pool.hpp"

namespace fw {

Array::Array(DType dtype, const Dims& shape, const Dims& strides)
    : View(static_cast<void*>(nullptr), dtype, shape, strides) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] >= 0) continue;
    throw Error(Error::Kind::value,
                std::format("the shape has a negative extent, {}, along axis {}", shape[axis], axis));
  }
  owner_ = runtime::allocate(Dims{size(), size_of(dtype)}.product());
  data = owner_.get();
}

void Array::require_dtype(DType expected) const {
  if (dtype != expected) {
    throw Error(Error::Kind::type,
                "the array holds " + std::string(name_of(dtype)) + ", not " + std::string(name_of(expected)));
  }
}

}  // namespace fw
