#include "interpreter/lanes.hpp"

#include <cstring>
#include <ranges>

namespace fw::interpreter {
namespace {

template <std::size_t element_bytes>
void copy_each_lane(StridedLanes destination, StridedLanes source, std::int64_t count,
                    const std::byte* mask) {
  for (std::int64_t lane = 0; lane < count; ++lane) {
    if (mask == nullptr || mask[lane] != std::byte{0})
      std::memmove(destination.data + lane * destination.stride, source.data + lane * source.stride,
                   element_bytes);
  }
}

}  // namespace

void copy_lanes(StridedLanes destination, StridedLanes source, std::int64_t element_bytes, std::int64_t count,
                const std::byte* mask) {
  if (mask == nullptr && destination.stride == element_bytes && source.stride == element_bytes) {
    std::memmove(destination.data, source.data, count * element_bytes);
    return;
  }
  switch (element_bytes) {
    case 1: return copy_each_lane<1>(destination, source, count, mask);
    case 2: return copy_each_lane<2>(destination, source, count, mask);
    case 4: return copy_each_lane<4>(destination, source, count, mask);
    default: return copy_each_lane<8>(destination, source, count, mask);
  }
}

void UndoLog::record(StridedLanes lanes, std::int64_t element_bytes, std::int64_t count) {
  const std::size_t offset = saved_bytes_.size();
  saved_bytes_.resize(offset + count * element_bytes);
  copy_lanes({saved_bytes_.data() + offset, element_bytes}, lanes, element_bytes, count);
  records_.push_back({lanes, element_bytes, count, offset});
}

void UndoLog::roll_back() {
  for (const auto& [lanes, element_bytes, count, offset] : std::views::reverse(records_))
    copy_lanes(lanes, {saved_bytes_.data() + offset, element_bytes}, element_bytes, count);
}

std::vector<std::byte> UndoLog::read_current_bytes() const {
  std::vector<std::byte> bytes(saved_bytes_.size());
  for (const auto& [lanes, element_bytes, count, offset] : records_)
    copy_lanes({bytes.data() + offset, element_bytes}, lanes, element_bytes, count);
  return bytes;
}

}  // namespace fw::interpreter
