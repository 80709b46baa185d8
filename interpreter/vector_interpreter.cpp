// The control flow of the vector level. It follows `ir/vector.hpp`, as `jit/translate.cpp` does.
#include "interpreter/vector_interpreter.hpp"

#include <algorithm>
#include <vector>

#include "ir/accessors.hpp"
#include "ir/evaluate.hpp"

namespace fw::interpreter {

std::int64_t VectorInterpreter::run_block(std::int64_t* frame, std::span<const std::byte> scratch) {
  if (has_bailed_out_) return status_;
  frame_ = frame;
  scratch_ = scratch;
  status_ = 0;
  run_region(ir::body_region, {});
  return status_;
}

void VectorInterpreter::bail_out() {
  has_bailed_out_ = true;
  status_ = abi::stop_status;
}

bool VectorInterpreter::restrict_lanes(ActiveLanes active, const Register& condition, bool value,
                                       std::int64_t lane_count, Mask& mask) {
  const auto [data, stride] = condition.get_lanes();
  const auto inversion = static_cast<std::byte>(!value);
  std::byte any_lane{};
  for (std::int64_t lane = 0; lane < lane_count; ++lane) {
    mask[lane] = (data[lane * stride] ^ inversion) & static_cast<std::byte>(active.contains(lane));
    any_lane |= mask[lane];
  }
  return any_lane != std::byte{0};
}

void VectorInterpreter::run_region(ir::RegionId region, ActiveLanes active) {
  const std::span<const Instruction> instructions = program_.get_instructions(region);
  instruction_budget_ -= std::ssize(instructions) + 1;
  if (instruction_budget_ < 0) return bail_out();
  for (const auto& [loop, operands, result, count, op] : instructions) {
    if (loop != nullptr) {
      loop(operands[0], operands[1], operands[2], result, count);
      continue;
    }
    switch (op->code) {
      case ir::Opcode::loop: run_loop(*op, active); break;
      case ir::Opcode::if_: run_if(*op, active); break;
      case ir::Opcode::while_: run_while(*op, active); break;
      case ir::Opcode::fail_if: run_fail_if(*op, active); break;
      case ir::Opcode::read: run_read(*op, active); break;
      case ir::Opcode::write: run_write(*op, active); break;
      default: run_lane_operation(*op, active);
    }
    if (status_ != 0) return;
  }
}

void VectorInterpreter::assign_values(std::span<const ir::ValueId> destinations,
                                      std::span<const ir::ValueId> sources, const std::byte* mask) const {
  for (std::size_t k = 0; k < destinations.size(); ++k)
    program_[destinations[k]].assign(program_[sources[k]].get_lanes(), mask);
}

// The carried values pass through the results, because a yield may be another of the arguments.
void VectorInterpreter::run_loop(const ir::Op& op, ActiveLanes active) {
  const ir::Region& region = function_[op.regions[0]];
  const std::int64_t end = program_[op.operands[1]].get_int64();
  const std::int64_t step = get_loop_step(op);
  Mask mask;
  if (is_masked_loop(op)) active.in_bounds_count = std::min(end, step);
  assign_values(op.results, std::span(op.operands).subspan(2));
  for (std::int64_t counter = program_[op.operands[0]].get_int64(); counter < end && status_ == 0;
       counter += step) {
    std::int64_t first = counter;
    if (is_masked_loop(op)) {
      first = std::min(counter, end - active.in_bounds_count);
      for (std::int64_t lane = 0; lane < step; ++lane)
        mask[lane] = static_cast<std::byte>(lane >= counter - first && lane < active.in_bounds_count);
      active.mask = mask.data();
    }
    program_[region.arguments[0]].fill(first);
    assign_values(std::span(region.arguments).subspan(1), op.results);
    run_region(op.regions[0], active);
    assign_values(op.results, region.yields);
  }
}

void VectorInterpreter::run_if(const ir::Op& op, ActiveLanes active) {
  const Register& condition = program_[op.operands[0]];
  if (condition.lane_count == 0) {
    const ir::RegionId region = op.regions[condition.get_bits() != 0 ? 0 : 1];
    run_region(region, active);
    return assign_values(op.results, function_[region].yields);
  }
  Mask mask;
  for (const bool is_then_arm : {false, true}) {
    const ir::RegionId region = op.regions[is_then_arm ? 0 : 1];
    const bool has_lanes = restrict_lanes(active, condition, is_then_arm, condition.lane_count, mask);
    if (!has_lanes && (is_then_arm || !function_[region].ops.empty())) continue;
    run_region(region, {mask.data(), active.in_bounds_count});
    if (status_ != 0) return;
    assign_values(op.results, function_[region].yields, is_then_arm ? condition.data : nullptr);
  }
}

// The results hold the values of each lane. A scalar argument is uniform across the lanes that are still
// active.
void VectorInterpreter::run_while(const ir::Op& op, ActiveLanes active) {
  const ir::Region& region = function_[op.regions[0]];
  const std::int64_t lane_count =
      std::max(program_[op.operands[0]].lane_count, program_[region.yields[0]].lane_count);
  Mask mask;
  std::vector<std::uint64_t> scalars(op.results.size());
  // A condition and the values, as both the operands and the yields list them.
  const ir::Values* next = &op.operands;
  for (const std::byte* updated_lanes = nullptr; status_ == 0; next = &region.yields) {
    const std::span values = std::span(*next).subspan(1);
    assign_values(op.results, values, updated_lanes);
    const Register& condition = program_[next->front()];
    if (lane_count == 0 ? condition.get_bits() == 0
                        : !restrict_lanes(active, condition, true, lane_count, mask))
      return;
    if (lane_count != 0) updated_lanes = active.mask = mask.data();
    for (std::size_t k = 0; k < values.size(); ++k) scalars[k] = program_[values[k]].get_bits();
    for (std::size_t k = 0; k < values.size(); ++k) {
      const Register& argument = program_[region.arguments[k]];
      if (argument.lane_count == 0) {
        argument.fill(scalars[k]);
      } else {
        argument.assign(program_[op.results[k]].get_lanes());
      }
    }
    run_region(op.regions[0], active);
  }
}

void VectorInterpreter::run_fail_if(const ir::Op& op, ActiveLanes active) {
  const Register& condition = program_[op.operands[0]];
  const Register& value = program_[op.operands[1]];
  const std::int64_t lane_count = std::max(condition.lane_count, value.lane_count);
  Mask mask;
  std::int64_t lane = 0;
  if (lane_count == 0) {
    if (condition.get_bits() == 0) return;
  } else {
    if (!restrict_lanes(active, condition, true, lane_count, mask)) return;
    while (mask[lane] == std::byte{0}) ++lane;
  }
  frame_[ir::slot::error_value] = static_cast<std::int64_t>(*ir::evaluate(
      ir::Opcode::cast, function_.dtype(op.operands[1]), DType::int64, std::array{value.get_bits(lane)}));
  status_ = get_error_site(op);
}

}  // namespace fw::interpreter
