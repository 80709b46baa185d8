#include "platform/fork.hpp"

#include <pthread.h>

#include <vector>

#include "platform/lifetime.hpp"

namespace fw::platform {
namespace {

struct Registry {
  Registry() {
    pthread_atfork([] { get_leaked_singleton<Registry>().lock(); },
                   [] { get_leaked_singleton<Registry>().unlock(); },
                   [] {
                     ++get_leaked_singleton<Registry>().generation;
                     get_leaked_singleton<Registry>().unlock();
                   });
  }

  void lock() {
    mutex.lock();
    for (std::mutex* member : members) member->lock();
  }

  void unlock() {
    for (std::mutex* member : members) member->unlock();
    mutex.unlock();
  }

  std::mutex mutex;
  std::vector<std::mutex*> members;
  int generation = 0;
};

// Constructed at load time, so that no fork precedes or interrupts the registration of the handlers.
[[maybe_unused]] const Registry& registry = get_leaked_singleton<Registry>();

}  // namespace

ForkSafeMutex::ForkSafeMutex() {
  const std::lock_guard lock(get_leaked_singleton<Registry>().mutex);
  get_leaked_singleton<Registry>().members.push_back(this);
}

int get_fork_generation() { return get_leaked_singleton<Registry>().generation; }

}  // namespace fw::platform
