#pragma once

#include <cstdint>

namespace fw {

/// While it exists, `operator new` on any thread succeeds `success_count` times and then always fails. Every
/// allocation from fusewise's pool includes such a call.
class FailingAllocator {
 public:
  explicit FailingAllocator(std::int64_t success_count);
  FailingAllocator(const FailingAllocator&) = delete;
  FailingAllocator& operator=(const FailingAllocator&) = delete;
  ~FailingAllocator();

  [[nodiscard]] static bool has_failed();
};

}  // namespace fw
