// The operations of the vector level that access memory or move values between lanes.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "interpreter/vector_interpreter.hpp"
#include "ir/accessors.hpp"
#include "ir/evaluate.hpp"

namespace fw::interpreter {
namespace {

std::byte* convert_to_pointer(std::uint64_t address) { return reinterpret_cast<std::byte*>(address); }

bool is_within(const std::byte* address, std::span<const std::byte> memory) {
  return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(memory.data()) <
         memory.size();
}

/// Sets each lane of `result` to the low bits of `compute_bits(lane)`.
template <class ComputeBits>
void generate_lanes(const Register& result, ComputeBits compute_bits) {
  if (result.lane_count == 0) return result.fill(compute_bits(0));
  std::array<std::uint64_t, ir::max_lane_count> lanes;  // NOLINT(*-member-init)
  for (std::int64_t lane = 0; lane < result.lane_count; ++lane) lanes[lane] = compute_bits(lane);
  result.assign({reinterpret_cast<std::byte*>(lanes.data()), sizeof(std::uint64_t)});
}

std::uint64_t load_element_bits(std::uint64_t address, DType dtype) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, convert_to_pointer(address), size_of(dtype));
  return dtype == DType::boolean ? std::min<std::uint64_t>(bits, 1) : bits;
}

}  // namespace

void VectorInterpreter::run_read(const ir::Op& op, ActiveLanes active) const {
  StridedLanes source{convert_to_pointer(program_[op.operands[0]].get_bits()),
                      program_[op.operands[1]].get_int64()};
  for (const ir::ValueId value : op.results) {
    const Register& result = program_[value];
    if (result.lane_count == 0) source.stride = 0;
    const std::int64_t count = result.lane_count == 0
                                   ? result.capacity
                                   : std::min<std::int64_t>(result.lane_count, active.in_bounds_count);
    if (count < result.lane_count) result.fill(0);
    copy_lanes({result.data, result.element_bytes}, source, result.element_bytes, count);
    if (function_.dtype(value) == DType::boolean) {
      for (std::byte& element : std::span(result.data, count)) element = std::min(element, std::byte{1});
    }
    source.data += result.element_bytes;
  }
}

bool VectorInterpreter::contains_nan(ir::ValueId value, ActiveLanes active) const {
  if (!is_float(function_.dtype(value))) return false;
  const std::int64_t count = std::max(program_[value].lane_count, 1);
  std::array<double, ir::max_lane_count> lanes;  // NOLINT(*-member-init)
  get_cast_loop(function_.dtype(value), DType::float64)(program_[value].data, nullptr, nullptr,
                                                        reinterpret_cast<std::byte*>(lanes.data()), count);
  for (std::int64_t lane = 0; lane < count; ++lane) {
    if (std::isnan(lanes[lane]) && active.contains(lane)) return true;
  }
  return false;
}

void VectorInterpreter::run_write(const ir::Op& op, ActiveLanes active) {
  StridedLanes destination{convert_to_pointer(program_[op.operands[0]].get_bits()),
                           program_[op.operands[1]].get_int64()};
  const bool is_private =
      is_within(destination.data, scratch_) || is_within(destination.data, program_.get_memory());
  if (writes_all_lanes(op) || program_[op.operands[2]].lane_count == 0) active = {};
  for (const ir::ValueId value : std::span(op.operands).subspan(2)) {
    const Register& source = program_[value];
    const std::int64_t count = std::clamp<std::int64_t>(source.lane_count, 1, active.in_bounds_count);
    if (!is_private) {
      if (contains_nan(value, active)) return bail_out();
      undo_log_.record(destination, source.element_bytes, count);
    }
    copy_lanes(destination, source.get_lanes(), source.element_bytes, count, active.mask);
    destination.data += source.element_bytes;
  }
}

void VectorInterpreter::run_lane_operation(const ir::Op& op, ActiveLanes active) {
  using ir::Opcode;
  if (op.results.size() != 1) return bail_out();
  const Register& result = program_[op.result()];
  const Register& first = op.operands.empty() ? result : program_[op.operands.front()];
  const Register& last = op.operands.empty() ? result : program_[op.operands.back()];
  switch (op.code) {
    case Opcode::parameter: return result.fill(frame_[get_frame_slot(op)]);
    case Opcode::lane: return generate_lanes(result, [](std::int64_t lane) { return lane; });
    case Opcode::active:
      return generate_lanes(result, [&](std::int64_t lane) { return active.contains(lane); });
    case Opcode::lookup:
      return generate_lanes(result, [&](std::int64_t lane) {
        return op.attributes[first.get_bits(lane) & (op.attributes.size() - 1)];
      });
    case Opcode::shuffle:
      return generate_lanes(result, [&](std::int64_t lane) {
        const std::int64_t index = op.attributes[lane];
        return index < first.lane_count ? first.get_bits(index) : last.get_bits(index - first.lane_count);
      });
    case Opcode::permute:
      return generate_lanes(
          result, [&](std::int64_t lane) { return first.get_bits(last.get_bits(lane) % first.lane_count); });
    case Opcode::rotate:
      return generate_lanes(result, [&](std::int64_t lane) {
        return first.get_bits((lane + last.get_bits()) % first.lane_count);
      });
    case Opcode::read_at:
      return generate_lanes(result, [&](std::int64_t lane) {
        const std::uint64_t index = last.lane_count == 0 || active.contains(lane) ? last.get_bits(lane) : 0;
        return load_element_bits(first.get_bits() + index * get_index_scale(op),
                                 function_.dtype(op.result()));
      });
    case Opcode::compress: {
      std::int64_t next = 0;
      return generate_lanes(result, [&](std::int64_t /*lane*/) {
        while (next < first.lane_count && first.get_bits(next) == 0) ++next;
        return next < first.lane_count ? last.get_bits(next++) : 0;
      });
    }
    case Opcode::mask_bits: {
      std::uint64_t bits = 0;
      for (std::int64_t lane = 0; lane < first.lane_count; ++lane) bits |= first.get_bits(lane) << lane;
      return result.fill(bits);
    }
    case Opcode::wide_quotient:
      return result.fill(static_cast<std::uint64_t>((static_cast<__uint128_t>(first.get_bits()) << 64) /
                                                    std::max<std::uint64_t>(last.get_bits(), 1)));
    case Opcode::scalar_call:
      return generate_lanes(result, [&](std::int64_t lane) {
        const DType dtype = function_.dtype(op.result());
        if (result.lane_count != 0 && !active.contains(lane)) return first.get_bits(lane);
        return *ir::evaluate(op.code, dtype, dtype, std::array{first.get_bits(lane), last.get_bits(lane)},
                             op.attributes);
      });
    default: bail_out();
  }
}

}  // namespace fw::interpreter
