#pragma once

#include <mutex>

namespace fw::platform {

/// A mutex that `fork` locks first, so that in the child it is unlocked and its data is consistent. It is
/// never destroyed, and its holder locks no other.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex();
};

/// The number of forks between the process that loaded fusewise and this one.
int get_fork_generation();

}  // namespace fw::platform
