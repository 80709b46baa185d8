#pragma once

#include <array>
#include <atomic>
#include <cstdint>

// The calling convention of generated code. Its only argument is a frame: an array of 64-bit slots.
namespace fw::abi {

/// Returns 0, `stop_status`, or the number of the error site that failed, counted from 1.
using EntryPoint = std::int64_t (*)(std::int64_t* frame);
inline constexpr std::int64_t stop_status = -1;

/// The first slots of a frame. The extents of the block to compute follow, and then each access.
namespace slot {
inline constexpr std::int64_t error_value = 0;  ///< Written on failure: the offending value.
inline constexpr std::int64_t poll_countdown = 1;
/// An `EntryPoint` that resets the countdown and returns 0 to continue, and a slot for its own use.
inline constexpr std::int64_t poll_function = 2;
inline constexpr std::int64_t poll_context = 3;
/// Scratch memory for the partial results of reductions, and the lane count of each of its rows. The buffers
/// for the terms of one block precede it.
inline constexpr std::int64_t partials = 4;
inline constexpr std::int64_t partials_pitch = 5;
/// Scratch memory for values that are saved between the phases of a row, and the element count for each
/// value. The results that one pipelined phase forwards to the next precede it.
inline constexpr std::int64_t saved_values = 6;
inline constexpr std::int64_t saved_pitch = 7;
/// If not 0, the phases are software-pipelined: each runs one row behind its predecessor, and the saved
/// values of consecutive rows are this many elements apart.
inline constexpr std::int64_t pipeline_pitch = 8;
inline constexpr std::int64_t block_length = 9;
inline constexpr std::int64_t extents = 10;
}  // namespace slot

/// The maximum number of rows whose phases are pipelined at once.
inline constexpr std::int64_t max_pipelined_rows = 4;

/// What the runtime needs in order to size a kernel's scratch memory.
struct KernelMetadata {
  std::int64_t lanes = 0;
  std::int64_t partial_bytes = 0;       ///< Per lane and level of `slot::partials`.
  std::int64_t saved_bytes = 0;         ///< Per element of `slot::saved_values`.
  std::int64_t block_buffer_bytes = 0;  ///< Just before `slot::partials`.
  std::int64_t forwarded_bytes = 0;     ///< Just before `slot::saved_values`.
  /// Longer rows do not use `slot::pipeline_pitch`.
  std::int64_t max_pipelined_row_length = 0;
  /// The kernel reduces all axes, and can exit early. After a call, the first byte of `slot::partials` is not
  /// 0 if no later tile can change the result.
  bool is_search = false;
};

struct KernelCode {
  EntryPoint entry = nullptr;
  KernelMetadata metadata;
};

/// A kernel's ordinary code and its streaming variant, which prefetches and uses non-temporal stores. Each is
/// null until it is loaded, and constant afterwards.
class KernelVariants {
 public:
  [[nodiscard]] const KernelCode* find_code(bool streaming) const {
    return variants_[streaming ? 1 : 0].load(std::memory_order_acquire);
  }
  void publish_code(bool streaming, const KernelCode& code) {
    variants_[streaming ? 1 : 0].store(&code, std::memory_order_release);
  }

 private:
  std::array<std::atomic<const KernelCode*>, 2> variants_{};
};

}  // namespace fw::abi
