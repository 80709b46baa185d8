#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace fw::interpreter {

/// Elements that are `stride` bytes apart.
struct StridedLanes {
  std::byte* data = nullptr;
  std::int64_t stride = 0;
};

/// Copies `count` elements of `element_bytes`. If `mask` is not null, it skips the lanes whose byte is 0.
void copy_lanes(StridedLanes destination, StridedLanes source, std::int64_t element_bytes, std::int64_t count,
                const std::byte* mask = nullptr);

/// The previous contents of overwritten memory.
class UndoLog {
 public:
  /// Saves `count` elements, before they are overwritten.
  void record(StridedLanes lanes, std::int64_t element_bytes, std::int64_t count);
  /// Restores all recorded memory to its oldest contents. The records remain.
  void roll_back();
  /// The current contents of the recorded memory, in the order of the records.
  [[nodiscard]] std::vector<std::byte> read_current_bytes() const;

 private:
  struct Record {
    StridedLanes lanes;
    std::int64_t element_bytes;
    std::int64_t count;
    std::size_t offset;  // into `saved_bytes_`
  };

  std::vector<Record> records_;
  std::vector<std::byte> saved_bytes_;
};

}  // namespace fw::interpreter
