// Runs the kernels of a time loop on the tiles of runtime/split_tiling.hpp. A tile is small, so all that does
// not depend on it is computed beforehand.
#include "runtime/time_tiles.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <vector>

#include "abi/alignment.hpp"
#include "runtime/parallel_for.hpp"
#include "runtime/scratch.hpp"
#include "runtime/split_tiling.hpp"

namespace fw::runtime {
namespace {

template <class T>
using PerTiledAxis = std::array<T, 2>;

class TimeTileRunner {
 public:
  TimeTileRunner(const abi::Plan& plan, std::uint32_t loop_index, const TimeTileEnvironment& environment)
      : loop_(plan.loops[loop_index]),
        loop_index_(loop_index),
        steps_(std::span(plan.steps).subspan(loop_.first_step, loop_.end_step - loop_.first_step)),
        environment_(environment),
        tiling_(plan, loop_, environment.thread_limit.thread_count) {
    std::vector<std::int64_t> frames;
    for (std::size_t index = 0; index < steps_.size(); ++index) prepare_step(index, frames);
    // Threads share no cache line, nor the adjacent one that is prefetched with it.
    frames.resize(frames.size() + 4 * abi::cache_line_bytes / sizeof(std::int64_t));
    thread_frames_.assign(
        std::min<std::int64_t>(tiling_.count_tasks(), environment.thread_limit.thread_count), frames);
    iterations_.resize(tiling_.block_length);
    addresses_.resize(tiling_.block_length * buffers_.size());
  }

  std::expected<void, abi::Failure> run() {
    for (std::int64_t first = 0; first < loop_.trip_count && !should_stop(); first += iteration_count_) {
      begin_time_block(first);
      for (std::int64_t outer = 0; outer < tiling_.splits[0].count_phases(); ++outer) {
        for (std::int64_t inner = 0; inner < tiling_.splits[1].count_phases(); ++inner)
          run_phase({outer, inner});
      }
    }
    if (has_failed_) return std::unexpected(failure_);
    return {};
  }

 private:
  struct Pointer {
    std::int64_t slot = 0;
    std::size_t buffer = 0;  // in `buffers_`
    std::int64_t offset = 0;
    PerTiledAxis<std::int64_t> strides{};
  };

  struct StepAxis {
    IndexRange range;
    std::int64_t skew = 0;
    std::int64_t extent_slot = abi::slot::error_value;  // which no kernel reads
  };

  struct PreparedStep {
    abi::EntryPoint entry = nullptr;
    std::size_t frame_offset = 0;
    PerTiledAxis<StepAxis> axes;
    std::vector<Pointer> pointers;
  };

  /// A range of positions is two ranges of indices if it wraps around.
  struct ClippedRanges {
    std::array<IndexRange, 2> ranges;
    std::size_t count = 0;
  };

  void prepare_step(std::size_t index, std::vector<std::int64_t>& frames) {
    const abi::Step& step = steps_[index];
    PreparedStep& prepared = prepared_steps_.emplace_back(environment_.kernels[index]->entry, frames.size());
    frames.append_range(step.frame);
    std::int64_t* frame = &frames[prepared.frame_offset];
    frame[abi::slot::poll_countdown] = poll_interval;
    frame[abi::slot::poll_function] = reinterpret_cast<std::int64_t>(&poll_cancellation);
    frame[abi::slot::poll_context] = reinterpret_cast<std::int64_t>(this);
    std::ranges::copy(step.nest.extents, frame + abi::slot::extents);
    for (const abi::BufferBinding& binding : step.bindings) {
      const std::size_t buffer = std::ranges::find(buffers_, binding.buffer) - buffers_.begin();
      if (buffer == buffers_.size()) buffers_.push_back(binding.buffer);
      prepared.pointers.push_back({binding.slot, buffer, frame[binding.slot]});
    }
    for (std::size_t axis = 0; axis < prepared.axes.size(); ++axis) {
      const auto [nest_axis, origin, skew] = loop_.axes[axis].placements[index];
      prepared.axes[axis] = {{origin, origin + (nest_axis < 0 ? 1 : step.nest.extents[nest_axis])}, skew};
      if (nest_axis < 0) continue;
      prepared.axes[axis].extent_slot = abi::slot::extents + nest_axis;
      for (Pointer& pointer : prepared.pointers) pointer.strides[axis] = frame[pointer.slot + 1 + nest_axis];
    }
  }

  void begin_time_block(std::int64_t first_iteration) {
    iteration_count_ = std::min(tiling_.block_length, loop_.trip_count - first_iteration);
    auto address = addresses_.begin();
    for (std::int64_t index = 0; index < iteration_count_; ++index) {
      iterations_[index] = first_iteration + index;
      for (const abi::Buffer buffer : buffers_) {
        *address++ = buffer == abi::Buffer{abi::Buffer::Kind::iteration, loop_index_}
                         ? reinterpret_cast<std::int64_t>(&iterations_[index])
                         : environment_.get_address(buffer, iterations_[index]);
      }
    }
  }

  void run_phase(PerTiledAxis<std::int64_t> phases) {
    const auto& [outer, inner] = tiling_.splits;
    const auto run_task = [&](std::int64_t task_index, std::int64_t thread_index) {
      const PerTiledAxis<Trapezoid> trapezoids{
          outer.get_trapezoid(phases[0], task_index / inner.segment_count),
          inner.get_trapezoid(phases[1], task_index % inner.segment_count)};
      const std::int64_t outer_count = trapezoids[0].count_tiles(outer.get_max_skew(iteration_count_));
      const std::int64_t inner_count = trapezoids[1].count_tiles(inner.get_max_skew(iteration_count_));
      for (std::int64_t index = 0; index < outer_count * inner_count && !should_stop(); ++index)
        run_tile(trapezoids, {index / inner_count, index % inner_count}, thread_frames_[thread_index].data());
    };
    parallel_for(tiling_.count_tasks(), environment_.thread_limit, std::ref(run_task),
                 [&] { should_stop(); });
  }

  /// Returns the indices of a step that are at the positions `tile` of an axis of `extent`.
  static ClippedRanges clip_range(IndexRange tile, IndexRange step, std::int64_t extent) {
    ClippedRanges clipped;
    const auto add_range = [&](std::int64_t shift) {
      const IndexRange range{std::max(tile.begin + shift, step.begin) - step.begin,
                             std::min(tile.end + shift, step.end) - step.begin};
      if (range.begin < range.end) clipped.ranges[clipped.count++] = range;
    };
    if (tile.begin < 0) add_range(extent);
    add_range(0);
    return clipped;
  }

  void run_tile(const PerTiledAxis<Trapezoid>& trapezoids, PerTiledAxis<std::int64_t> tile_indices,
                std::int64_t* frames) {
    const PerTiledAxis<bool> is_whole{tiling_.splits[0].is_whole(), tiling_.splits[1].is_whole()};
    for (std::int64_t iteration = 0; iteration < iteration_count_; ++iteration) {
      const std::int64_t* addresses = &addresses_[iteration * buffers_.size()];
      for (const PreparedStep& step : prepared_steps_) {
        const auto find_indices = [&](std::size_t index) {
          const abi::SkewedAxis& axis = loop_.axes[index];
          const std::int64_t skew =
              is_whole[index] ? 0 : iteration * axis.skew_per_iteration + step.axes[index].skew;
          return clip_range(trapezoids[index].get_tile_range(tile_indices[index], skew),
                            step.axes[index].range, axis.extent);
        };
        const ClippedRanges outer = find_indices(0);
        if (outer.count == 0) continue;
        const ClippedRanges inner = find_indices(1);
        for (const IndexRange rows : std::span(outer.ranges).first(outer.count)) {
          for (const IndexRange columns : std::span(inner.ranges).first(inner.count)) {
            if (!run_block(step, rows, columns, addresses, frames + step.frame_offset)) return;
          }
        }
      }
    }
  }

  /// Returns whether the kernel succeeded.
  bool run_block(const PreparedStep& step, IndexRange rows, IndexRange columns, const std::int64_t* addresses,
                 std::int64_t* frame) {
    frame[step.axes[0].extent_slot] = rows.end - rows.begin;
    frame[step.axes[1].extent_slot] = columns.end - columns.begin;
    for (const Pointer& pointer : step.pointers) {
      // The value of an `index` may wrap.
      frame[pointer.slot] =
          static_cast<std::int64_t>(static_cast<std::uint64_t>(addresses[pointer.buffer]) + pointer.offset +
                                    static_cast<std::uint64_t>(rows.begin) * pointer.strides[0] +
                                    static_cast<std::uint64_t>(columns.begin) * pointer.strides[1]);
    }
    const std::int64_t status = step.entry(frame);
    if (status != 0)
      record_failure(
          {loop_.first_step + (&step - prepared_steps_.data()), status, frame[abi::slot::error_value]});
    return status == 0;
  }

  void record_failure(const abi::Failure& failure) {
    if (!has_failed_.exchange(true)) failure_ = failure;
  }

  bool should_stop() {
    if (environment_.should_stop()) record_failure({loop_.first_step, abi::stop_status});
    return has_failed_.load(std::memory_order_relaxed);
  }

  static std::int64_t poll_cancellation(std::int64_t* frame) {
    frame[abi::slot::poll_countdown] = poll_interval;
    return reinterpret_cast<TimeTileRunner*>(frame[abi::slot::poll_context])->should_stop() ? abi::stop_status
                                                                                            : 0;
  }

  const abi::TimeLoop& loop_;
  std::uint32_t loop_index_;
  std::span<const abi::Step> steps_;
  const TimeTileEnvironment& environment_;
  SplitTiling tiling_;
  std::vector<abi::Buffer> buffers_;
  std::vector<PreparedStep> prepared_steps_;
  std::vector<std::vector<std::int64_t>> thread_frames_;  // the frames of all steps, for each thread
  std::atomic<bool> has_failed_{false};
  abi::Failure failure_;

  // Of the current time block:
  std::int64_t iteration_count_ = 0;
  std::vector<std::int64_t> iterations_;
  std::vector<std::int64_t> addresses_;  // by iteration, and then by buffer
};

}  // namespace

std::expected<void, abi::Failure> run_time_tiles(const abi::Plan& plan, std::uint32_t loop_index,
                                                 const TimeTileEnvironment& environment) {
  return TimeTileRunner(plan, loop_index, environment).run();
}

}  // namespace fw::runtime
