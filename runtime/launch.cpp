#include "runtime/launch.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <optional>
#include <thread>
#include <utility>

#include "abi/alignment.hpp"
#include "abi/cancellation.hpp"
#include "platform/x86/barriers.hpp"
#include "platform/x86/float_mode.hpp"
#include "runtime/parallel_for.hpp"
#include "runtime/pool.hpp"
#include "runtime/scratch.hpp"
#include "runtime/search.hpp"
#include "runtime/staging.hpp"
#include "runtime/task_partition.hpp"
#include "runtime/time_tiles.hpp"

namespace fw::runtime {
namespace {

using namespace abi;

/// The ratio of a call's element count to the extent that a flat step was planned for; 1 for other steps.
double get_scale(const Step& step, std::int64_t element_count) {
  return element_count != 0 && step.nest.extents[0] == flat_extent
             ? static_cast<double>(element_count) * (1.0 / flat_extent)
             : 1;
}

bool is_partitioned(const Step& step, double scale) {
  return step.is_tiled || step.cycles * scale >= abi::LaunchCosts::min_parallel_cycles;
}

/// One call of a plan.
class Launch {
 public:
  Launch(const Plan& plan, const Invocation& invocation)
      : plan_(plan), call_(invocation), cancel_(invocation.cancel), temporaries_(plan.temporaries.size()) {}

  std::expected<void, Failure> run() {
    if (!plan_.loops.empty()) [[unlikely]]
      return run_with_loops();
    for (const Step& step : plan_.steps) {
      if (!run_step_once(step)) return get_failure();
    }
    return {};
  }

 private:
  /// Runs a step outside every loop. Like the next functions, it returns false after a failure.
  bool run_step_once(const Step& step) {
    for (const std::uint32_t index : step.first_uses) reserve_temporary(index);
    if (step.overwrites_input && !committed_) commit(step);
    if (!run_checked_step(step)) return false;
    release_temporaries(step);
    return true;
  }

  bool run_checked_step(const Step& step) {
    current_step_ = &step;
    run_step(step);
    return status_.load(std::memory_order_relaxed) == 0;
  }

  void release_temporaries(const Step& step) {
    for (const std::uint32_t index : step.last_uses) temporaries_[index].reset();
    if (!committed_) heap_scratch_.release_memory();
  }

  [[nodiscard]] std::unexpected<Failure> get_failure() const {
    return std::unexpected(Failure{get_step_index(*current_step_), status_, error_value_});
  }

  [[gnu::noinline]] std::expected<void, Failure> run_with_loops() {
    iterations_.resize(plan_.loops.size());
    if (!run_steps(0, plan_.steps.size(), 0)) return get_failure();
    return {};
  }

  /// Runs the steps from `index` to `end`, and the loops among them, none of which precedes `loop_index`.
  /// That is 0 only outside every loop.
  [[gnu::noinline]] bool run_steps(std::size_t index, std::size_t end, std::uint32_t loop_index) {
    const bool is_outermost = loop_index == 0;
    while (index < end) {
      while (loop_index < plan_.loops.size() &&
             (plan_.loops[loop_index].first_step < index || plan_.loops[loop_index].end_step == index))
        ++loop_index;
      if (loop_index < plan_.loops.size() && plan_.loops[loop_index].first_step == index) {
        if (!(is_outermost ? run_outermost_loop(loop_index) : run_loop(loop_index))) return false;
        index = plan_.loops[loop_index].end_step;
      } else if (const Step& step = plan_.steps[index++];
                 !(is_outermost ? run_step_once(step) : run_checked_step(step))) {
        return false;
      }
    }
    return true;
  }

  [[nodiscard]] std::span<const Step> get_steps(const TimeLoop& loop) const {
    return std::span(plan_.steps).subspan(loop.first_step, loop.end_step - loop.first_step);
  }

  bool run_outermost_loop(std::uint32_t loop_index) {
    const std::span<const Step> steps = get_steps(plan_.loops[loop_index]);
    for (const Step& step : steps) {
      for (const std::uint32_t index : step.first_uses) reserve_temporary(index);
      static_cast<void>(get_code(step, should_stream(step, 1)));
    }
    if (!committed_ && std::ranges::any_of(steps, &Step::overwrites_input)) commit(steps.back());
    if (!run_loop(loop_index)) return false;
    for (const Step& step : steps) release_temporaries(step);
    return true;
  }

  [[gnu::noinline]] bool run_loop(std::uint32_t loop_index) {
    constexpr std::int64_t iterations_per_poll = 16;
    const TimeLoop& loop = plan_.loops[loop_index];
    if (!loop.axes.empty()) return run_tiled_loop(loop_index);
    current_step_ = &plan_.steps[loop.first_step];
    for (std::int64_t& iteration = iterations_[loop_index] = 0; iteration < loop.trip_count; ++iteration) {
      if ((iteration % iterations_per_poll == 0 && should_stop()) ||
          !run_steps(loop.first_step, loop.end_step, loop_index + 1))
        return false;
    }
    return true;
  }

  bool run_tiled_loop(std::uint32_t loop_index) {
    std::vector<const KernelCode*> kernels;
    for (const Step& step : get_steps(plan_.loops[loop_index])) kernels.push_back(&get_code(step, false));
    const auto get_address_in_iteration = [&](Buffer buffer, std::int64_t iteration) {
      iterations_[loop_index] = iteration;
      return get_address(buffer);
    };
    const auto outcome = run_time_tiles(
        plan_, loop_index,
        {get_address_in_iteration, [&] { return should_stop(); }, kernels, get_call_thread_limit()});
    if (outcome) return true;
    current_step_ = &plan_.steps[outcome.error().step_index];
    status_ = outcome.error().status;
    error_value_ = outcome.error().value;
    return false;
  }

  [[nodiscard]] std::size_t get_step_index(const Step& step) const { return &step - plan_.steps.data(); }

  [[nodiscard]] const KernelCode& get_code(const Step& step, bool streaming) const {
    const KernelCode* code = step.kernel->find_code(streaming);
    return code != nullptr ? *code : load_code(step, streaming);
  }

  // All code is loaded before the first store to an input, so loading can be cancelled even after `commit`.
  [[nodiscard, gnu::noinline]] const KernelCode& load_code(const Step& step, bool streaming) const {
    return run_cancellable({call_.cancel.requested, call_.cancel.context}, [&]() -> const KernelCode& {
      return plan_.load_kernel(plan_, get_step_index(step), streaming);
    });
  }

  /// Returns whether the plan's interpreter has run `step`.
  [[gnu::noinline]] bool try_interpret(const Step& step, double scale) {
    if (plan_.interpret_step == nullptr) return false;
    const StepRunner run_serially = [&](const KernelCode& code) {
      status_ = 0;
      const std::optional<ThreadLimit> call_limit = std::exchange(thread_limit_, ThreadLimit{});
      run_code(step, code, scale, false);
      thread_limit_ = call_limit;
      return status_ != stop_status;
    };
    const bool has_run = run_cancellable({call_.cancel.requested, call_.cancel.context}, [&] {
      return plan_.interpret_step(plan_, get_step_index(step), scale, run_serially);
    });
    if (!has_run) status_ = 0;
    return has_run;
  }

  /// `first` overwrites an input, so the call must not fail after it starts. This compiles the later
  /// steps and allocates their temporaries and scratch memory. `first` does both for itself before its first
  /// store.
  [[gnu::noinline]] void commit(const Step& first) {
    for (const Step& step : std::span(&first, plan_.steps.data() + plan_.steps.size()).subspan(1)) {
      for (const std::uint32_t index : step.first_uses) reserve_temporary(index);
      const double scale = get_scale(step, call_.element_count);
      const KernelCode& code = get_code(step, should_stream(step, scale));
      if (is_partitioned(step, scale)) {
        reserve_scratch(step, code, partition_nest(step, resize_nest(step, scale), scale));
      } else {
        heap_scratch_.reserve_bytes(ThreadContext::get_scratch_bytes(step, code, step.nest.extents), 1);
      }
    }
    cancel_ = {};
    committed_ = true;
  }

  [[gnu::noinline]] void reserve_temporary(std::uint32_t index) {
    if (temporaries_[index]) return;
    const auto [bytes, element_bytes, offset] = plan_.temporaries[index];
    temporaries_[index] = allocate(
        call_.element_count != 0 && element_bytes != 0 ? call_.element_count * element_bytes : bytes);
  }

  [[nodiscard]] std::int64_t get_address(Buffer buffer) const {
    switch (buffer.kind) {
      case Buffer::Kind::input:
        return reinterpret_cast<std::int64_t>(buffer.index < call_.arguments.size()
                                                  ? call_.arguments[buffer.index].data()
                                                  : &call_.scalars[buffer.index - call_.arguments.size()]);
      case Buffer::Kind::result: return reinterpret_cast<std::int64_t>(call_.results[buffer.index]);
      case Buffer::Kind::temporary:
        return reinterpret_cast<std::int64_t>(temporaries_[buffer.index].get()) +
               plan_.temporaries[buffer.index].offset;
      case Buffer::Kind::rotating: return get_rotating_address(plan_.rotating_buffers[buffer.index]);
      case Buffer::Kind::iteration: return reinterpret_cast<std::int64_t>(&iterations_[buffer.index]);
      default: return 0;
    }
  }

  [[nodiscard, gnu::noinline]] std::int64_t get_rotating_address(const RotatingBuffer& buffer) const {
    const auto iteration = static_cast<std::size_t>(iterations_[buffer.loop]);
    return get_address(iteration < buffer.prologue.size() ? buffer.prologue[iteration]
                                                          : buffer.cycle[iteration % buffer.cycle.size()]);
  }

  [[nodiscard]] bool should_stream(const Step& step, double scale) const {
    const auto is_misaligned = [&](const BufferBinding& binding) {
      return binding.is_store && get_address(binding.buffer) % cache_line_bytes != 0;
    };
    return uses_streaming_variant(step, scale) &&
           !(step.streaming_requires_alignment && std::ranges::any_of(step.bindings, is_misaligned));
  }

  void run_step(const Step& step) {
    const double scale = get_scale(step, call_.element_count);
    const bool streaming = should_stream(step, scale);
    const KernelCode* code = step.kernel->find_code(streaming);
    if (code == nullptr) [[unlikely]] {
      if (!streaming && try_interpret(step, scale)) return;
      code = &load_code(step, streaming);
    }
    run_code(step, *code, scale, streaming);
  }

  void run_code(const Step& step, const KernelCode& code, double scale, bool streaming) {
    if (!is_partitioned(step, scale)) {
      ThreadContext context(*this, step, code, step.nest.extents, 0);
      context.run_whole(scale != 1 ? call_.element_count : step.nest.extents[0]);
    } else {
      run_in_blocks(step, code, scale, streaming);
    }
  }

  /// Read once per call, so that a step has the partition that `commit` reserved scratch memory for.
  ThreadLimit get_call_thread_limit() {
    if (!thread_limit_) thread_limit_ = get_thread_limit();
    return *thread_limit_;
  }

  /// The nest of `step`, with this call's element count if the plan is flat.
  [[nodiscard]] abi::Nest resize_nest(const Step& step, double scale) const {
    abi::Nest nest = step.nest;
    if (scale != 1) nest.extents[0] = nest.tile[0] = call_.element_count;
    return nest;
  }

  TaskPartition partition_nest(const Step& step, const abi::Nest& nest, double scale) {
    return {nest, step.cycles * scale, step.has_data_dependent_cost, get_call_thread_limit().thread_count};
  }

  void reserve_scratch(const Step& step, const KernelCode& code, const TaskPartition& partition) {
    heap_scratch_.reserve_bytes(
        ThreadContext::get_scratch_bytes(step, code, partition.block_shape),
        std::min<std::int64_t>(partition.task_count, get_call_thread_limit().thread_count));
  }

  [[gnu::noinline]] void run_in_blocks(const Step& step, const KernelCode& code, double scale,
                                       bool streaming) {
    const abi::Nest nest = resize_nest(step, scale);
    const TaskPartition partition = partition_nest(step, nest, scale);
    reserve_scratch(step, code, partition);
    if (code.metadata.is_search && partition.block_count > 1) return run_search(step, code, partition);
    const auto run_task = [&](std::int64_t task_index, std::int64_t thread_index) {
      if (should_stop()) return;
      ThreadContext context(*this, step, code, partition.block_shape, thread_index);
      const std::int64_t end_index = partition.get_first_block(task_index + 1);
      for (std::int64_t index = partition.get_first_block(task_index); index < end_index; ++index)
        context.run_block(nest, partition, index);
      if (streaming) platform::fence_nontemporal_stores();
    };
    parallel_for(partition.task_count, get_call_thread_limit(), std::ref(run_task), [&] { should_stop(); });
  }

  /// Each store of `step` writes one dense array of partial results, with an element for each tile.
  [[gnu::noinline]] void run_search(const Step& step, const KernelCode& code,
                                    const TaskPartition& partition) {
    const auto search_tile = [&](std::int64_t tile_index, std::int64_t thread_index) {
      if (should_stop()) return true;
      ThreadContext context(*this, step, code, partition.block_shape, thread_index);
      context.run_block(step.nest, partition, tile_index);
      return context.is_search_decided();
    };
    const std::int64_t last_index = search_tiles(partition, step.cycles, get_call_thread_limit(),
                                                 std::ref(search_tile), [&] { should_stop(); });
    std::size_t tiled_axis = step.nest.rank() - 1;
    while (partition.block_counts[tiled_axis] == 1) --tiled_axis;
    for (const BufferBinding& binding : step.bindings) {
      if (!binding.is_store) continue;
      const std::int64_t* access = &step.frame[binding.slot];
      repeat_element(reinterpret_cast<char*>(get_address(binding.buffer) + access[0]), access[1 + tiled_axis],
                     last_index, partition.block_count);
    }
  }

  void set_status(std::int64_t status, std::int64_t error_value) {
    std::int64_t expected_status = 0;
    if (status_.compare_exchange_strong(expected_status, status)) error_value_ = error_value;
  }

  bool should_stop() {
    if (cancel_.requested != nullptr && std::this_thread::get_id() == caller_ && status_ == 0 &&
        cancel_.requested(cancel_.context)) {
      set_status(abi::stop_status, 0);
    }
    return status_.load(std::memory_order_relaxed) != 0;
  }

  static std::int64_t poll_cancellation(std::int64_t* frame) {
    frame[slot::poll_countdown] = poll_interval;
    return reinterpret_cast<Launch*>(frame[slot::poll_context])->should_stop() ? abi::stop_status : 0;
  }

  /// One thread's frame and scratch memory for a step.
  class ThreadContext {
   public:
    // NOLINTNEXTLINE(*-member-init): `stack_scratch_` is written before it is read
    ThreadContext(Launch& launch, const Step& step, const KernelCode& code, const Dims& block_shape,
                  std::int64_t thread_index)
        : launch_(launch),
          step_(step),
          entry_(code.entry),
          lanes_(code.metadata.lanes),
          layout_(step, code.metadata, block_shape),
          scratch_(layout_.bytes <= max_stack_scratch_bytes
                       ? stack_scratch_.data()
                       : launch.heap_scratch_.get_thread_memory(layout_.bytes, thread_index)) {
      std::memcpy(get_frame(), step.frame.data(), step.frame.size() * sizeof(std::int64_t));
      get_frame()[slot::poll_countdown] = poll_interval;
      get_frame()[slot::poll_function] = reinterpret_cast<std::int64_t>(&poll_cancellation);
      get_frame()[slot::poll_context] = reinterpret_cast<std::int64_t>(&launch);
      get_frame()[slot::partials] = get_scratch_address(layout_.partials);
      get_frame()[slot::partials_pitch] = layout_.partials_pitch;
      get_frame()[slot::saved_values] = get_scratch_address(layout_.saved);
      get_frame()[slot::saved_pitch] = layout_.saved_pitch;
      get_frame()[slot::pipeline_pitch] = layout_.pipeline_pitch;
    }

    static std::int64_t get_scratch_bytes(const Step& step, const KernelCode& code, const Dims& block_shape) {
      return ScratchLayout(step, code.metadata, block_shape).bytes;
    }

    void run_whole(std::int64_t first_extent) {
      get_frame()[slot::extents] = first_extent;
      if (step_.staging_copies.empty()) {
        for (const BufferBinding& binding : step_.bindings)
          get_frame()[binding.slot] += launch_.get_address(binding.buffer);
      } else {
        set_block_pointers(Dims::filled(step_.nest.rank(), 0));
      }
      call_kernel();
    }

    void run_block(const abi::Nest& nest, const TaskPartition& partition, std::int64_t index) {
      Dims origin = partition.block_shape;
      for (std::size_t axis = nest.rank(); axis-- > 0; index /= partition.block_counts[axis]) {
        origin[axis] *= index % partition.block_counts[axis];
        get_frame()[slot::extents + axis] =
            std::min(partition.block_shape[axis], nest.extents[axis] - origin[axis]);
      }
      set_block_pointers(origin);
      call_kernel();
    }

    [[nodiscard]] bool is_search_decided() const { return scratch_[layout_.partials] != 0; }

   private:
    std::int64_t* get_frame() { return reinterpret_cast<std::int64_t*>(scratch_); }
    std::int64_t get_scratch_address(std::int64_t offset) {
      return reinterpret_cast<std::int64_t>(scratch_ + offset);
    }

    /// Sets the address of each access to that of the block at `origin`.
    void set_block_pointers(const Dims& origin) {
      const abi::Nest& nest = step_.nest;
      for (const StagingCopy& copy : step_.staging_copies) run_staging_copy(copy, origin);
      for (const BufferBinding& binding : step_.bindings) {
        const std::int64_t* access = &step_.frame[binding.slot];
        if (binding.buffer.kind == Buffer::Kind::staged) {
          const StagingCopy& copy = step_.staging_copies[binding.buffer.index];
          const std::int64_t phase = copy.period == 0 ? 0 : origin[nest.get_vector_axis()] % copy.period;
          get_frame()[binding.slot] =
              get_scratch_address(layout_.staged + copy.scratch_offset + phase * copy.element_bytes);
          continue;
        }
        auto block_address = static_cast<std::uint64_t>(launch_.get_address(binding.buffer)) + access[0];
        for (std::size_t axis = 0; axis < nest.rank(); ++axis) {
          const bool by_tile = binding.is_partial && (nest.reduced[axis] != 0 || nest.is_sequential(axis));
          block_address +=
              static_cast<std::uint64_t>(by_tile ? origin[axis] / nest.tile[axis] : origin[axis]) *
              access[1 + axis];
        }
        get_frame()[binding.slot] = static_cast<std::int64_t>(block_address);
      }
    }

    void run_staging_copy(const StagingCopy& copy, const Dims& origin) {
      const std::size_t vector_axis = step_.nest.get_vector_axis();
      const Dims& strides = copy.source_strides;
      std::int64_t source = launch_.get_address(copy.source) + copy.source_offset;
      Tile tile{.element_bytes = copy.element_bytes,
                .columns = get_frame()[slot::extents + vector_axis],
                .column_step = strides[vector_axis]};
      for (std::size_t axis = 0; axis <= vector_axis && copy.period == 0; ++axis) {
        source += origin[axis] * strides[axis];
        if (axis == vector_axis || strides[axis] == 0 || step_.nest.tile[axis] == 1) continue;
        tile.rows = get_frame()[slot::extents + axis];
        tile.row_step = strides[axis];
      }
      tile.data = reinterpret_cast<const char*>(source);  // NOLINT(performance-no-int-to-ptr)
      char* destination = scratch_ + layout_.staged + copy.scratch_offset;
      if (copy.period == 0) {
        copy_tile(tile, destination, copy.row_bytes);
      } else {
        tile.columns = copy.period;
        repeat_row(tile, destination, 2 * copy.period + lanes_);
      }
    }

    void call_kernel() {
      if (const std::int64_t status = entry_(get_frame()); status != 0)
        launch_.set_status(status, get_frame()[slot::error_value]);
    }

    Launch& launch_;
    const Step& step_;
    abi::EntryPoint entry_;
    std::int64_t lanes_;
    ScratchLayout layout_;
    alignas(64) std::array<char, max_stack_scratch_bytes> stack_scratch_;
    char* scratch_;
  };

  const Plan& plan_;
  const Invocation& call_;
  Cancel cancel_;
  bool committed_ = false;
  std::thread::id caller_ = cancel_.requested != nullptr ? std::this_thread::get_id() : std::thread::id();
  std::vector<std::shared_ptr<void>> temporaries_;
  std::vector<std::int64_t> iterations_;  // of each loop
  const Step* current_step_ = nullptr;
  HeapScratch heap_scratch_;
  std::optional<ThreadLimit> thread_limit_;
  std::atomic<std::int64_t> status_{0};
  std::int64_t error_value_ = 0;
};

}  // namespace

bool uses_streaming_variant(const Step& step, double scale) {
  return (step.bytes_read + step.bytes_written) * scale > step.streaming_threshold_bytes;
}

bool is_compiled_and_short(const Plan& plan, std::int64_t element_count) {
  if (!plan.loops.empty()) return false;
  double cycles = 0;
  for (const Step& step : plan.steps) {
    if (step.has_data_dependent_cost || step.kernel->find_code(false) == nullptr) return false;
    cycles += step.cycles * get_scale(step, element_count);
  }
  return cycles < abi::LaunchCosts::min_parallel_cycles;
}

[[gnu::flatten]] std::expected<void, Failure> launch(const Plan& plan, const Invocation& invocation) {
  const platform::DefaultFloatMode mode;
  return Launch(plan, invocation).run();
}

}  // namespace fw::runtime
