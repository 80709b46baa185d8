#pragma once

namespace fw::runtime {

/// The threads that a parallel loop may use, and the oneTBB arena that provides them.
struct ThreadLimit {
  int thread_count = 1;  ///< Including the calling thread.
  /// The caller's arena has more than `thread_count` slots, and oneTBB would start a worker for each.
  bool needs_private_arena = false;
};

/// `fw::get_threads()`, lowered to what the caller's arena and `tbb::global_control` allow. The CPU count and
/// quota are cached, so nearly every call is free of system calls.
ThreadLimit get_thread_limit();

}  // namespace fw::runtime
