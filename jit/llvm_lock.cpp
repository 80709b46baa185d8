#include "jit/llvm_lock.hpp"

#include <pthread.h>

#include <atomic>
#include <cstdlib>

#include "fusewise/error.hpp"

namespace fw::jit {
namespace {

// The lock prefers writers, so that continuous compilation cannot starve `fork`.
pthread_rwlock_t llvm_rwlock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
std::atomic<bool> is_exiting{false};

void lock_exclusively() { pthread_rwlock_wrlock(&llvm_rwlock); }
void release_lock() { pthread_rwlock_unlock(&llvm_rwlock); }

// The child reinitialises the lock: its thread id differs from the owner's, so it may not unlock it.
[[maybe_unused]] const int atfork_status = pthread_atfork(
    lock_exclusively, release_lock, [] { llvm_rwlock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP; });

}  // namespace

LlvmSharedLock::LlvmSharedLock() {
  pthread_rwlock_rdlock(&llvm_rwlock);
  if (is_exiting) {
    release_lock();
    throw Error(Error::Kind::cancelled, "nothing can be compiled while the process exits");
  }
}

LlvmSharedLock::~LlvmSharedLock() { release_lock(); }

void wait_for_llvm_at_exit() {
  [[maybe_unused]] const int atexit_status = std::atexit([] {
    lock_exclusively();
    is_exiting = true;
    release_lock();
  });
}

}  // namespace fw::jit
