#include "interpreter/complex.hpp"

#include <array>
#include <cstring>

#include "interpreter/blocks.hpp"
#include "ir/accessors.hpp"
#include "ir/complex_math.hpp"

namespace fw::interpreter {
namespace {

Tensor make_dense_copy(const Tensor& source, const ir::Shape& shape) {
  return apply(ir::Opcode::copy, {broadcast_to(source, shape)});
}

}  // namespace

Tensor view_component(const Tensor& source, std::int64_t index) {
  const DType dtype = get_component_dtype(source->dtype);
  void* data = static_cast<std::byte*>(source->data) + (source->size() == 0 ? 0 : index * size_of(dtype));
  return std::make_shared<Array>(View(data, dtype, source->shape, source->strides), source->owner());
}

Tensor interleave_components(const Tensor& real, const Tensor& imag) {
  const ir::Shape shape = ir::broadcast(real->shape, imag->shape).value();
  const Tensor result = std::make_shared<Array>(get_complex_dtype(real->dtype), shape);
  const std::int64_t size = size_of(real->dtype);
  for (std::int64_t index = 0; index < 2 && result->size() > 0; ++index) {
    const Tensor component = make_dense_copy(index == 0 ? real : imag, shape);
    copy_elements(static_cast<const std::byte*>(component->data), size,
                  static_cast<std::byte*>(result->data) + index * size, 2 * size, size, result->size());
  }
  return result;
}

Tensor apply_complex_math(const ir::Op& op, const Tensors& operands, const ir::Shape& shape) {
  Tensors dense_operands;
  for (const Tensor& operand : operands) dense_operands.push_back(make_dense_copy(operand, shape));
  const Tensor result = std::make_shared<Array>(operands.front()->dtype, shape);
  const std::int64_t size = size_of(result->dtype);
  for_each_chunk(result->size(), [&](std::int64_t begin, std::int64_t end) {
    std::array<std::uint64_t, 4> bits{};
    for (std::int64_t offset = begin * size; offset < end * size; offset += size) {
      for (std::size_t k = 0; k < operands.size(); ++k)
        std::memcpy(&bits.at(k), static_cast<const std::byte*>(dense_operands[k]->data) + offset, size);
      const std::uint64_t element =
          ir::evaluate_complex_math(ir::get_called_function(op), ir::get_component_index(op), result->dtype,
                                    std::span(bits).first(operands.size()));
      std::memcpy(static_cast<std::byte*>(result->data) + offset, &element, size);
    }
  });
  return result;
}

}  // namespace fw::interpreter
