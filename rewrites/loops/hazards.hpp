#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "fusewise/array.hpp"
#include "rewrites/loops/storage.hpp"

namespace fw::rewrites {

/// Some elements of a buffer.
struct Footprint {
  ir::Type type;
  ir::Access access;

  /// Whether they have a byte in common, if the buffer of `other` starts `distance` bytes after this one's.
  [[nodiscard]] bool overlaps(const Footprint& other, std::int64_t distance = 0) const;
  /// Whether both have the same address at each index of a loop to which they broadcast.
  [[nodiscard]] bool has_same_elements(const Footprint& other, std::int64_t distance = 0) const;
  [[nodiscard]] View to_view() const {
    return {static_cast<void*>(nullptr), type.dtype, type.shape, access.strides};
  }
};

/// The planned reads and writes of each buffer, from which it follows when an update may write.
class HazardTracker {
 public:
  struct Use {
    enum class Kind : std::uint8_t {
      elementwise_read,
      read,
      base_read,  ///< It does not happen if the update is in place.
      write,
    };

    std::size_t time = 0;
    Kind kind = Kind::read;
    const ir::Op* user = nullptr;
  };

  /// Declares that `buffer` starts `distance` bytes after `input`.
  void add_alias(ir::ValueId buffer, ir::ValueId input, std::int64_t distance) {
    aliases_[buffer].emplace_back(input, distance);
  }
  [[nodiscard]] bool aliases_input(ir::ValueId buffer) const { return aliases_.contains(buffer); }
  /// Whether arrays of `type` at `output` and at `input` are the same memory.
  [[nodiscard]] bool is_same_memory(const ir::Type& type, const Location& output,
                                    const Location& input) const;

  void add_use(const ir::Type& type, const Location& location, const Use& use);
  void remove_base_read(ir::ValueId buffer, const ir::Op& update);

  /// Whether `update` may write an array of `type` at `target` at `time`. No use from then on may overlap it,
  /// except for a simultaneous read of the same elements by an `insert`.
  [[nodiscard]] bool may_write(const ir::Op& update, const ir::Type& type, const Location& target,
                               std::size_t time) const;

 private:
  std::unordered_map<ir::ValueId, std::multimap<std::size_t, std::pair<Use, Footprint>>> uses_;  // by time
  std::unordered_map<ir::ValueId, std::vector<std::pair<ir::ValueId, std::int64_t>>> aliases_;
};

}  // namespace fw::rewrites
