#include "interpreter/updates.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "interpreter/complex.hpp"
#include "ir/accessors.hpp"
#include "ir/analysis.hpp"
#include "ir/evaluate.hpp"

namespace fw::interpreter {
namespace {

/// A C-ordered copy of an array, whose elements are accessed as the bits of constants.
class DenseCopy {
 public:
  DenseCopy(const Tensor& source, const ir::Shape& shape)
      : array_(apply(ir::Opcode::copy, {broadcast_to(source, shape)})),
        element_bytes_(size_of(source->dtype)) {}

  [[nodiscard]] const Tensor& get_array() const { return array_; }

  [[nodiscard]] std::uint64_t load_bits(std::int64_t index) const {
    std::uint64_t bits = 0;
    std::memcpy(&bits, get_address(index), element_bytes_);
    return bits;
  }
  [[nodiscard]] std::int64_t load_index(std::int64_t index) const {
    return static_cast<std::int64_t>(load_bits(index));
  }
  void store_bits(std::int64_t index, std::uint64_t bits) {
    std::memcpy(get_address(index), &bits, element_bytes_);
  }

 private:
  [[nodiscard]] std::byte* get_address(std::int64_t index) const {
    return static_cast<std::byte*>(array_->data) + index * element_bytes_;
  }

  Tensor array_;
  std::int64_t element_bytes_;
};

/// Combines each of `values` into the element of `result` at the same element of `positions`, within the row
/// of `length` elements that belongs to its tile.
void scatter_elements(DenseCopy& result, const Tensor& positions, const Tensor& values, ir::Opcode combine,
                      std::int64_t length, std::int64_t tile_elements) {
  const DenseCopy indices(positions, positions->shape);
  const DenseCopy terms(values, positions->shape);
  for (std::int64_t element = 0, count = positions->size(); element < count; ++element) {
    std::int64_t target = indices.load_index(element);
    if (target < 0 || target >= length) continue;
    target += tile_elements == 0 ? 0 : element / tile_elements * length;
    const std::array bits{result.load_bits(target), terms.load_bits(element)};
    result.store_bits(target, combine == ir::Opcode::copy
                                  ? bits[1]
                                  : ir::evaluate(combine, values->dtype, values->dtype, bits).value_or(0));
  }
}

}  // namespace

Tensor run_update(const ir::Function& graph, const ir::Op& op, const Tensors& operands) {
  const ir::Shape& shape = graph.shape(op.result());
  const DType dtype = operands[op.code == ir::Opcode::compact ? 1 : 0]->dtype;
  if (op.code == ir::Opcode::insert && is_complex(dtype)) {
    const auto insert_component = [&](std::int64_t index) {
      return run_update(graph, op, {view_component(operands[0], index), view_component(operands[1], index)});
    };
    return interleave_components(insert_component(0), insert_component(1));
  }
  if (op.code == ir::Opcode::reshape) {
    const Tensor dense = apply(ir::Opcode::copy, operands);
    return std::make_shared<Array>(View(dense->data, dtype, shape, c_strides(shape, dtype)), dense->owner());
  }
  const ir::Shape& domain = operands[1]->shape;
  DenseCopy result(op.code == ir::Opcode::compact ? constant(dtype, 0) : operands[0], shape);
  if (op.code == ir::Opcode::insert) {
    const ir::Access dense{0, c_strides(shape, DType::uint8)};
    scatter_elements(result, index(domain, dense.apply_view(ir::ViewMap::decode(op.attributes, domain))),
                     operands[1], ir::Opcode::copy, shape.product(), 0);
  } else if (op.code == ir::Opcode::scatter) {
    const std::int64_t* tiled_extent =
        std::ranges::find_if(domain, [](std::int64_t extent) { return extent > 1; });
    const std::int64_t row_elements = tiled_extent == domain.end() ? 1 : domain.product() / *tiled_extent;
    scatter_elements(result, operands[1], operands[2], ir::get_combining_opcode(op), shape.back(),
                     ir::get_tile_extent(op) * row_elements);
  } else {
    const DenseCopy mask(operands[0], domain);
    const DenseCopy values(operands[1], domain);
    for (std::int64_t element = 0, count = domain.product(), next = 0; element < count && next < shape[0];
         ++element) {
      if (mask.load_bits(element) != 0) result.store_bits(next++, values.load_bits(element));
    }
  }
  return result.get_array();
}

Tensors run_scan(const ir::Function& graph, const ir::Op& scan,
                 const std::function<Tensor(ir::ValueId)>& get_value) {
  const ir::Region& body = graph[scan.regions[0]];
  const ir::Shape& shape = graph.shape(scan.result());
  std::vector<std::pair<ir::ValueId, DenseCopy>> captures;
  for (const ir::ValueId value : ir::find_free_values(graph, scan))
    captures.emplace_back(value, DenseCopy(get_value(value), shape));
  std::vector<DenseCopy> results;
  for (const ir::ValueId result : scan.results) results.emplace_back(constant(graph.dtype(result), 0), shape);

  const std::int64_t extent = shape[ir::get_scan_axis(scan)];
  const std::int64_t stride = c_strides(shape, DType::uint8)[ir::get_scan_axis(scan)];
  std::vector<std::uint64_t> bits(graph.values.size());
  std::vector<std::uint64_t> operands;
  for (std::int64_t element = 0, count = shape.product(); element < count; ++element) {
    for (const auto& [value, array] : captures) bits[ir::to_index(value)] = array.load_bits(element);
    const bool is_first = element / stride % extent == 0;
    for (std::size_t k = 0; k < results.size(); ++k)
      bits[ir::to_index(body.arguments[k])] =
          is_first ? bits[ir::to_index(scan.operands[k])] : results[k].load_bits(element - stride);
    for (const ir::OpId id : body.ops) {
      const ir::Op& op = graph[id];
      operands.clear();
      for (const ir::ValueId operand : op.operands) operands.push_back(bits[ir::to_index(operand)]);
      bits[ir::to_index(op.result())] = ir::evaluate(op.code, graph.dtype(op.operands.back()),
                                                     graph.dtype(op.result()), operands, op.attributes)
                                            .value_or(0);
    }
    for (std::size_t k = 0; k < results.size(); ++k)
      results[k].store_bits(element, bits[ir::to_index(body.yields[k])]);
  }
  Tensors arrays;
  for (const DenseCopy& result : results) arrays.push_back(result.get_array());
  return arrays;
}

}  // namespace fw::interpreter
