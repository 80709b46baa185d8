#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "abi/kernel.hpp"
#include "abi/nest.hpp"
#include "abi/time_loop.hpp"

// What the runtime executes. A plan is plain data: it refers to no IR, formula or compiler.
namespace fw::abi {

struct Buffer {
  enum class Kind : std::uint8_t {
    none,  ///< For an `index` operation, whose base is 0.
    input,
    result,
    temporary,
    staged,
    rotating,   ///< One of `Plan::rotating_buffers`.
    iteration,  ///< The int64 iteration index of one of `Plan::loops`.
  };
  Kind kind = Kind::none;
  std::uint32_t index = 0;

  friend bool operator==(const Buffer&, const Buffer&) = default;
};

/// The first frame slot of an access, and the buffer that its offset is relative to.
struct BufferBinding {
  std::int64_t slot = 0;
  Buffer buffer;
  bool is_store = false;
  bool is_partial = false;  ///< Along reduced and sequential axes, its strides count tiles.
};

/// A copy of an operand's current tile into scratch memory (operand packing).
struct StagingCopy {
  Buffer source;
  std::int64_t source_offset = 0;
  Dims source_strides;
  std::int64_t element_bytes = 0;
  std::int64_t period = 0;  ///< If not 0, the source is this many elements, which the copy repeats.
  std::int64_t row_bytes = 0;
  std::int64_t scratch_offset = 0;
};

/// One kernel launch.
struct Step {
  Nest nest;
  const KernelVariants* kernel = nullptr;
  std::vector<std::int64_t> frame;  ///< With offsets in place of addresses.
  std::vector<BufferBinding> bindings;
  std::vector<StagingCopy> staging_copies;
  std::int64_t staged_bytes = 0;
  std::vector<std::uint32_t> first_uses;  ///< The temporaries to allocate before the step.
  std::vector<std::uint32_t> last_uses;   ///< The temporaries to free after it.

  double cycles = 0;  ///< An estimate, for one core.
  double bytes_read = 0;
  double bytes_written = 0;
  /// The streaming variant runs if the step reads and writes more bytes than this.
  double streaming_threshold_bytes = 0;
  bool streaming_requires_alignment = false;  ///< Each stored buffer must start a cache line.
  bool streaming_only_prefetches = false;     ///< The streaming variant has no non-temporal stores.
  bool is_tiled = false;
  bool has_data_dependent_cost = false;
  bool overwrites_input = false;
  bool is_peeled = false;  ///< A piece of a split loop, other than the largest.
};

struct Temporary {
  std::int64_t bytes = 0;
  /// In a flat plan, the temporary has this many bytes for each element of the call. 0 for a scalar.
  std::int64_t element_bytes = 0;
  std::int64_t offset = 0;  ///< Of its first element, within `bytes`.
};

/// A loop-carried array. In iteration `i` of `Plan::loops[loop]` it is `prologue[i]`, and after those
/// `cycle[i % cycle.size()]`.
struct RotatingBuffer {
  std::uint32_t loop = 0;
  std::vector<Buffer> prologue;
  std::vector<Buffer> cycle;
};

/// Runs all blocks of a step with `code`, on the calling thread. Returns false if the call was cancelled.
using StepRunner = std::function<bool(const KernelCode& code)>;

struct Plan {
  /// Publishes the variant in `steps[step_index].kernel`, or throws. The runtime calls it for each missing
  /// variant, and before it overwrites any input.
  using KernelLoader = const KernelCode& (*)(const Plan& plan, std::size_t step_index, bool streaming);
  /// May run a step that has no machine code yet, through `run_step`. If it returns false or throws, the
  /// step's buffers are unchanged. `scale` is the ratio of the call's element count to the planned one.
  using StepInterpreter = bool (*)(const Plan& plan, std::size_t step_index, double scale,
                                   const StepRunner& run_step);

  std::vector<Step> steps;
  std::vector<Temporary> temporaries;
  std::vector<TimeLoop> loops;  ///< By their first step. A loop precedes those that it contains.
  std::vector<RotatingBuffer> rotating_buffers;
  KernelLoader load_kernel = nullptr;
  StepInterpreter interpret_step = nullptr;  ///< Optional.
};

/// A shape-independent formula on contiguous arrays of one shape has a *flat* plan, for one axis of this
/// extent. Each call substitutes its own element count.
inline constexpr std::int64_t flat_extent = 1 << 17;

/// Why a launch ended early.
struct Failure {
  std::size_t step_index = 0;
  std::int64_t status = 0;  ///< The result of the `EntryPoint`.
  std::int64_t value = 0;   ///< From `slot::error_value`.
};

}  // namespace fw::abi
