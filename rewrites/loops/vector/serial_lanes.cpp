#include "rewrites/loops/vector/serial_lanes.hpp"

namespace fw::rewrites {

LaneBuffer::LaneBuffer(VectorEmitter& emitter, const ir::Type& type)
    : emitter_(&emitter),
      type_(type),
      address_(emitter.emit_stack_buffer(type.shape.product() * size_of(type.dtype))) {}

LaneBuffer::LaneBuffer(VectorEmitter& emitter, Term value)
    : emitter_(&emitter), type_(value.get_type()), address_(value) {
  if (type_.shape.empty()) return;
  *this = LaneBuffer(emitter, type_);
  emitter.emit_write(address_, emitter.emit_int64(size_of(type_.dtype)), {value}, 0, true);
}

Term LaneBuffer::read_lane(Term lane) const {
  return type_.shape.empty()
             ? address_
             : emitter_->emit_contiguous_read(address_ + lane * size_of(type_.dtype), {type_.dtype});
}

void LaneBuffer::write_lane(Term lane, Term value) const {
  emitter_->emit_contiguous_write(address_ + lane * size_of(type_.dtype), value);
}

Terms emit_lane_loop(VectorEmitter& emitter, const LaneRange& range, std::int64_t group_size,
                     const Terms& initial,
                     const std::function<Terms(const Terms&, const Terms&)>& emit_group) {
  const auto emit_iteration = [&](Term first_lane, const Terms& carried) {
    Terms lanes;
    for (std::int64_t offset = 0; offset < group_size; ++offset) lanes.push_back(first_lane + offset);
    return emit_group(lanes, carried);
  };
  const bool is_one_group = range.begin.get_constant_bits() == 0U &&
                            range.end.get_constant_bits() == static_cast<std::uint64_t>(group_size);
  return is_one_group ? emit_iteration(range.begin, initial)
                      : emitter.emit_loop({range.begin, range.end, group_size}, initial, emit_iteration);
}

}  // namespace fw::rewrites
