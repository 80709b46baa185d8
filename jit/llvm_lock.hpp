#pragma once

namespace fw::jit {

/// A shared lock that is held while LLVM runs. LLVM has its own locks and static objects, so `fork` and
/// `exit` wait until every holder releases it. Holders do not block each other.
class LlvmSharedLock {
 public:
  LlvmSharedLock();
  LlvmSharedLock(const LlvmSharedLock&) = delete;
  LlvmSharedLock& operator=(const LlvmSharedLock&) = delete;
  ~LlvmSharedLock();
};

/// Makes `exit` wait for the lock. Call it after LLVM has constructed its static objects, so that the wait
/// precedes their destruction. Each call registers a handler.
void wait_for_llvm_at_exit();

}  // namespace fw::jit
