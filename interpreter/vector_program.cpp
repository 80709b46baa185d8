#include "interpreter/vector_program.hpp"

#include <algorithm>

#include "abi/alignment.hpp"
#include "ir/accessors.hpp"
#include "ir/scalar.hpp"

namespace fw::interpreter {
namespace {

/// Repeats the first element of `out`.
template <std::size_t element_bytes>
void splat_first_lane(const std::byte* /*unused*/, const std::byte* /*unused*/, const std::byte* /*unused*/,
                      std::byte* out, std::int64_t count) {
  std::array<std::byte, element_bytes> element{};
  std::memcpy(element.data(), out, element_bytes);
  for (std::int64_t lane = 0; lane < count; ++lane)
    std::memcpy(out + lane * element_bytes, element.data(), element_bytes);
}

Loop* get_splat_loop(std::int64_t element_bytes) {
  switch (element_bytes) {
    case 1: return splat_first_lane<1>;
    case 2: return splat_first_lane<2>;
    case 4: return splat_first_lane<4>;
    default: return splat_first_lane<8>;
  }
}

std::int64_t get_register_bytes(const Register& value) {
  return abi::round_up(std::int64_t{value.capacity} * value.element_bytes, 32);
}

std::int64_t get_stack_buffer_bytes(const ir::Op& op) {
  return abi::round_up(get_attribute(op, {ir::Opcode::stack_buffer, "bytes"}), 32);
}

}  // namespace

VectorProgram::VectorProgram(const ir::Function& function)
    : function_(function), instructions_(function.regions.size()) {
  allocate_registers();
  function.walk(ir::body_region, [&](ir::OpId id) { decode_op(function[id]); });
}

void VectorProgram::allocate_registers() {
  registers_.reserve(function_.values.size());
  for (const ir::Value& value : function_.values) {
    const auto lane_count = static_cast<std::int32_t>(value.type.shape.empty() ? 0 : value.type.shape[0]);
    registers_.push_back({.element_bytes = static_cast<std::int32_t>(size_of(value.type.dtype)),
                          .lane_count = lane_count,
                          .capacity = std::max(lane_count, 1)});
  }
  std::int64_t byte_count = abi::cache_line_bytes + sizeof(std::uint64_t);  // alignment and padding
  function_.walk(ir::body_region, [&](ir::OpId id) {
    const ir::Op& op = function_[id];
    if (op.code == ir::Opcode::stack_buffer) byte_count += get_stack_buffer_bytes(op);
    if (!ir::is_elementwise(op.code)) return;
    for (const ir::ValueId operand : op.operands) {
      std::int32_t& capacity = registers_[to_index(operand)].capacity;
      capacity = std::max(capacity, (*this)[op.result()].lane_count);
    }
  });
  for (const Register& value : registers_) byte_count += get_register_bytes(value);
  memory_.resize(byte_count);
  std::byte* next =
      memory_.data() + (-reinterpret_cast<std::uintptr_t>(memory_.data()) % abi::cache_line_bytes);
  for (Register& value : registers_) {
    value.data = next;
    next += get_register_bytes(value);
  }
  next_stack_buffer_ = next;
}

Loop* VectorProgram::find_loop(const ir::Op& op) const {
  using enum ir::Opcode;
  if (!ir::is_elementwise(op.code)) return nullptr;
  const DType dtype = function_.dtype(op.operands.back());
  switch (op.code) {
    case cast:
    case cast_in_range: return get_cast_loop(dtype, function_.dtype(op.result()));
    case bitcast:
    case copy: return get_operation_loop(copy, dtype);
    case where: return get_operation_loop(where, dtype);
    default: return ir::scalar::is_applicable(op.code) ? get_operation_loop(op.code, dtype) : nullptr;
  }
}

void VectorProgram::decode_op(const ir::Op& op) {
  using enum ir::Opcode;
  switch (op.code) {
    case register_width:
    case prefetch:
    case poll: return;
    case constant: return (*this)[op.result()].fill(get_constant_bits(op));
    case stack_buffer:
      (*this)[op.result()].fill(reinterpret_cast<std::uintptr_t>(next_stack_buffer_));
      next_stack_buffer_ += get_stack_buffer_bytes(op);
      return;
    default: break;
  }
  std::vector<Instruction>& instructions = instructions_[to_index(op.parent)];
  Instruction instruction{.loop = find_loop(op), .op = &op};
  if (instruction.loop == nullptr) {
    instructions.push_back(instruction);
    return;
  }
  const Register& result = (*this)[op.result()];
  for (std::size_t k = 0; k < op.operands.size(); ++k)
    instruction.operands.at(k) = (*this)[op.operands[k]].data;
  instruction.result = result.data;
  instruction.count = std::max(result.lane_count, 1);
  instructions.push_back(instruction);
  if (result.capacity > instruction.count)
    instructions.push_back(
        {.loop = get_splat_loop(result.element_bytes), .result = result.data, .count = result.capacity});
}

}  // namespace fw::interpreter
