#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "interpreter/lanes.hpp"
#include "interpreter/vector_program.hpp"
#include "ir/vector.hpp"

namespace fw::interpreter {

/// Runs a function at the vector level, which is the input of code generation, and so computes the bits of
/// its machine code. It logs its stores, so that it can bail out at any point and leave the work to that
/// code.
class VectorInterpreter {
 public:
  /// `function` must outlive the interpreter. `instruction_budget` is for all blocks together.
  VectorInterpreter(const ir::Function& function, std::int64_t instruction_budget)
      : function_(function), program_(function), instruction_budget_(instruction_budget) {}

  /// Acts as an `abi::EntryPoint`, but does not poll. Stores to `scratch` are not logged.
  std::int64_t run_block(std::int64_t* frame, std::span<const std::byte> scratch);

  /// Whether `run_block` has returned `abi::stop_status` without computing its block. It does so
  /// - when the budget is exhausted;
  /// - at an operation that it does not implement;
  /// - before it stores a NaN, whose sign and payload depend on LLVM's instruction selection.
  [[nodiscard]] bool has_bailed_out() const { return has_bailed_out_; }
  [[nodiscard]] UndoLog& get_undo_log() { return undo_log_; }

 private:
  using Mask = std::array<std::byte, ir::max_lane_count>;

  struct ActiveLanes {
    const std::byte* mask = nullptr;                    ///< Null if all are active.
    std::int64_t in_bounds_count = ir::max_lane_count;  ///< Later lanes must not access memory.

    [[nodiscard]] bool contains(std::int64_t lane) const {
      return mask == nullptr || mask[lane] != std::byte{0};
    }
  };

  /// Sets `mask` to the lanes of `active` in which `condition` equals `value`. Returns whether there are any.
  static bool restrict_lanes(ActiveLanes active, const Register& condition, bool value,
                             std::int64_t lane_count, Mask& mask);

  // Control flow, in vector_interpreter.cpp. These set `status_` to end the block.

  void bail_out();
  void run_region(ir::RegionId region, ActiveLanes active);
  void assign_values(std::span<const ir::ValueId> destinations, std::span<const ir::ValueId> sources,
                     const std::byte* mask = nullptr) const;
  void run_loop(const ir::Op& op, ActiveLanes active);
  void run_if(const ir::Op& op, ActiveLanes active);
  void run_while(const ir::Op& op, ActiveLanes active);
  void run_fail_if(const ir::Op& op, ActiveLanes active);

  // Memory accesses and operations across lanes, in vector_operations.cpp.

  void run_read(const ir::Op& op, ActiveLanes active) const;
  void run_write(const ir::Op& op, ActiveLanes active);
  [[nodiscard]] bool contains_nan(ir::ValueId value, ActiveLanes active) const;
  void run_lane_operation(const ir::Op& op, ActiveLanes active);

  const ir::Function& function_;
  VectorProgram program_;
  UndoLog undo_log_;
  std::int64_t instruction_budget_;
  bool has_bailed_out_ = false;
  std::int64_t status_ = 0;
  std::int64_t* frame_ = nullptr;
  std::span<const std::byte> scratch_;
};

}  // namespace fw::interpreter
