#pragma once

#include <vector>

#include "ir/nest.hpp"

namespace fw::rewrites {

/// One operation's use of a buffer.
struct BufferUse {
  std::size_t nest = 0;  ///< Its index among the nests of the program.
  ir::OpId op = ir::no_op;
};

/// Which nests read and write each buffer of a program.
class BufferUseAnalysis {
 public:
  explicit BufferUseAnalysis(const ir::Function& program);

  /// In execution order.
  [[nodiscard]] const std::vector<BufferUse>& get_uses(ir::ValueId buffer) const {
    return uses_[to_index(buffer)];
  }

  /// Whether `store` may reuse the memory of `buffer`:
  /// no later nest uses it, and the store's own nest reads only the element that it then overwrites.
  [[nodiscard]] bool may_overwrite(const BufferUse& store, ir::ValueId buffer) const;
  /// Whether `use` writes, `distance` bytes past the start of `buffer`, an element of it that is still to be
  /// read.
  [[nodiscard]] bool clobbers_read(const BufferUse& use, ir::ValueId buffer, std::int64_t distance) const;

  /// Whether the call can fail, or must remain cancellable, after the first store of `nest`.
  [[nodiscard]] bool may_fail_after(std::size_t nest) const;

 private:
  const ir::Function& program_;
  std::vector<ir::OpId> nests_;
  std::vector<std::vector<BufferUse>> uses_;
};

/// The size of a buffer of `type`.
inline std::int64_t get_byte_count(const ir::Type& type) {
  return Dims{type.shape.product(), size_of(type.dtype)}.product();
}

}  // namespace fw::rewrites
