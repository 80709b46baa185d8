#pragma once

#include <bit>
#include <cstdint>
#include <memory>

#include "abi/alignment.hpp"
#include "abi/plan.hpp"
#include "runtime/pool.hpp"

// The memory that a thread needs while it runs a kernel.
namespace fw::runtime {

/// Iterations of inner loops between two cancellation polls.
inline constexpr std::int64_t poll_interval = 1 << 14;

/// A thread's scratch memory is on its stack up to this size, and above it in `HeapScratch`.
inline constexpr std::int64_t max_stack_scratch_bytes = 24 << 10;

/// Scratch memory for all threads of a step, in one allocation.
class HeapScratch {
 public:
  /// Changes nothing if the capacity is already sufficient.
  [[gnu::noinline]] void reserve_bytes(std::int64_t bytes_per_thread, std::int64_t thread_count) {
    const std::int64_t required_bytes = get_offset(bytes_per_thread, thread_count);
    if (bytes_per_thread <= max_stack_scratch_bytes || required_bytes <= capacity_) return;
    release_memory();
    memory_ = allocate(required_bytes);
    capacity_ = required_bytes;
  }

  /// Allocates unless `reserve_bytes` has covered this thread, which it must before threads run concurrently.
  char* get_thread_memory(std::int64_t bytes_per_thread, std::int64_t thread_index) {
    reserve_bytes(bytes_per_thread, thread_index + 1);
    return static_cast<char*>(memory_.get()) + get_offset(bytes_per_thread, thread_index);
  }

  void release_memory() {
    memory_.reset();
    capacity_ = 0;
  }

 private:
  /// A multiple of the page size, so that one core's prefetcher does not load another's cache lines.
  static std::int64_t get_offset(std::int64_t bytes_per_thread, std::int64_t thread_index) {
    return abi::round_up(bytes_per_thread, page_bytes) * thread_index;
  }

  std::shared_ptr<void> memory_;
  std::int64_t capacity_ = 0;
};

/// The frame comes first, then the staged copies, and then what `KernelMetadata` requires.
struct ScratchLayout {
  ScratchLayout(const abi::Step& step, const abi::KernelMetadata& metadata, const Dims& block_shape)
      : staged(abi::round_up(std::ssize(step.frame) * 8, 64)),
        partials(staged + step.staged_bytes + metadata.block_buffer_bytes),
        saved(partials),
        bytes(partials) {
    if (metadata.partial_bytes + metadata.saved_bytes + metadata.forwarded_bytes == 0) return;
    const std::size_t vector_axis = step.nest.get_vector_axis();
    std::int64_t reduced_length = 1;
    for (std::size_t axis = 0; axis <= vector_axis; ++axis)
      reduced_length *= step.nest.reduced[axis] != 0 ? block_shape[axis] : 1;
    partials_pitch =
        abi::round_up(step.nest.reduced[vector_axis] != 0 ? metadata.lanes : block_shape[vector_axis], 64);
    saved_pitch = abi::round_up(reduced_length, 64);
    if (reduced_length <= metadata.max_pipelined_row_length) {
      pipeline_pitch = saved_pitch;
      saved_pitch *= abi::max_pipelined_rows;
    }
    saved = partials + metadata.forwarded_bytes +
            metadata.partial_bytes * partials_pitch *
                static_cast<std::int64_t>(std::bit_width<std::uint64_t>(reduced_length));
    bytes = saved + metadata.saved_bytes * saved_pitch;
  }

  std::int64_t staged;
  std::int64_t partials;
  std::int64_t saved;
  std::int64_t bytes;
  std::int64_t partials_pitch = 0;
  std::int64_t saved_pitch = 0;
  std::int64_t pipeline_pitch = 0;
};

}  // namespace fw::runtime
