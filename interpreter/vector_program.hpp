#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

#include "interpreter/kernels.hpp"
#include "interpreter/lanes.hpp"
#include "ir/function.hpp"

namespace fw::interpreter {

/// The memory of one value of the vector level. A bool is a byte that is 0 or 1.
struct Register {
  std::byte* data = nullptr;
  std::int32_t element_bytes = 0;
  std::int32_t lane_count = 0;  ///< 0 for a scalar.
  /// The elements at `data`. A scalar is repeated for its widest elementwise user.
  std::int32_t capacity = 1;

  /// A scalar has the stride 0, so it broadcasts to any number of lanes.
  [[nodiscard]] StridedLanes get_lanes() const { return {data, lane_count == 0 ? 0 : element_bytes}; }

  /// The bits of a lane, zero-extended.
  [[nodiscard]] std::uint64_t get_bits(std::int64_t lane = 0) const {
    // The padding after the last register keeps this load in bounds.
    std::uint64_t bits = 0;
    std::memcpy(&bits, data + lane * get_lanes().stride, sizeof bits);
    return bits & ~std::uint64_t{0} >> (64 - 8 * element_bytes);
  }
  [[nodiscard]] std::int64_t get_int64() const { return static_cast<std::int64_t>(get_bits()); }

  /// Copies `source` to the lanes of `mask`, or to all if it is null.
  void assign(StridedLanes source, const std::byte* mask = nullptr) const {
    copy_lanes({data, element_bytes}, source, element_bytes, capacity, mask);
  }
  void fill(std::uint64_t bits) const { assign({reinterpret_cast<std::byte*>(&bits), 0}); }
};

/// A call of `loop`, or an `op` that the interpreter implements itself if `loop` is null.
struct Instruction {
  Loop* loop = nullptr;
  std::array<const std::byte*, 3> operands{};
  std::byte* result = nullptr;
  std::int64_t count = 0;
  const ir::Op* op = nullptr;
};

/// A function at the vector level, decoded to instructions on registers. Constants are already in theirs.
class VectorProgram {
 public:
  /// `function` must outlive the program.
  explicit VectorProgram(const ir::Function& function);

  [[nodiscard]] const Register& operator[](ir::ValueId value) const { return registers_[to_index(value)]; }
  [[nodiscard]] std::span<const Instruction> get_instructions(ir::RegionId region) const {
    return instructions_[to_index(region)];
  }
  /// The registers and the stack buffers.
  [[nodiscard]] std::span<const std::byte> get_memory() const { return memory_; }

 private:
  void allocate_registers();
  void decode_op(const ir::Op& op);
  [[nodiscard]] Loop* find_loop(const ir::Op& op) const;

  const ir::Function& function_;
  std::vector<Register> registers_;
  std::vector<std::vector<Instruction>> instructions_;  // for each region
  std::vector<std::byte> memory_;
  std::byte* next_stack_buffer_ = nullptr;
};

}  // namespace fw::interpreter
