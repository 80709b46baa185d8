// Lowers the kernel level to the vector level. The nest becomes explicit loops, with each operation hoisted
// to the outermost loop that it depends on. The vectorised axis gets a main loop and a masked tail loop,
// unrolled axes become unrolled instances, and reductions become loop-carried accumulators.
//
//   nest {extents [n]} {         =>    %m = and(%n, -32)
//     %x = load(%input)                loop %i = 0, %m {step 32} {
//     store(%output, neg(%x))            %x = read(%input + 4 * %i, 4)
//   }                                    write(%output + 4 * %i, 4, neg(%x))
//                                      }
//                                      loop %i = %m, %n {step 8, masked} { the same body }
#include "rewrites/loops/vector/vectorize.hpp"

#include "ir/rewriter.hpp"
#include "rewrites/loops/vector/register_width.hpp"
#include "rewrites/loops/vector/vectorizer.hpp"

namespace fw::rewrites {

using namespace ir;

std::pair<Function, abi::KernelMetadata> Vectorizer::build_function() {
  emitter_.emit_register_width(schedule_.target.vector_bytes);
  body_.load_register_tables();
  std::vector<const LoopPhase*> phases{&schedule_.elementwise_phase, &schedule_.reduced_result_phase};
  for (const LoopPhase& phase : schedule_.reduction_phases) phases.push_back(&phase);
  const std::vector<OpId> ops = collect_ops(phases);
  const AxisSet outer_axes = AxisSet::make_prefix(vector_axis_) - schedule_.reduced_axes;
  if (schedule_.is_sequential) {
    emit_sequential_nest(ops);
  } else if (!schedule_.has_looped_reduction()) {
    emit_outer_loops(outer_axes, ops, [&] { emit_elementwise_loops(schedule_.elementwise_phase); });
  } else if (!schedule_.reduced_axes.contains(vector_axis_)) {
    emit_outer_loops(outer_axes, ops, [&] { emit_column_reduction(); });
  } else if (!outer_axes.empty() && count_row_phases() > 1 && count_row_phases() <= abi::max_pipelined_rows) {
    std::size_t row_axis = vector_axis_ - 1;
    while (!outer_axes.contains(row_axis)) --row_axis;
    emit_outer_loops(outer_axes - AxisSet::make_single(row_axis), ops,
                     [&] { emit_pipelined_row_phases(row_axis); });
  } else {
    emit_outer_loops(outer_axes, ops, [&] { emit_row_phases(); });
  }
  metadata_.partial_bytes = accumulators_.get_max_partial_bytes() + body_.get_carried_row_bytes();
  Function function = emitter_.finish_function();
  remove_dead_code(function);
  return {std::move(function), metadata_};
}

std::vector<OpId> Vectorizer::collect_ops(const std::vector<const LoopPhase*>& phases) const {
  std::vector<bool> is_required(kernel_.ops.size());
  for (const LoopPhase* phase : phases) {
    for (const OpId id : phase->ops) is_required[to_index(id)] = true;
  }
  std::vector<OpId> ops = kernel_[schedule_.region].ops;
  std::erase_if(ops, [&](OpId id) { return !is_required[to_index(id)]; });
  return ops;
}

void Vectorizer::emit_outer_loops(AxisSet axes, const std::vector<OpId>& ops,
                                  const std::function<void()>& emit_body) {
  body_.emit_ready_ops(ops);
  std::size_t axis = 0;
  while (axis < vector_axis_ && !axes.contains(axis)) ++axis;
  if (axis == vector_axis_) {
    emit_body();
    return;
  }
  emit_overlapping_loop(axis, schedule_.band_axes.contains(axis) ? band_rows : 1, [&](Term counter) {
    const LoopScope scope(body_, axis, counter);
    emit_outer_loops(axes - AxisSet::make_single(axis), ops, emit_body);
  });
}

void Vectorizer::emit_overlapping_loop(std::size_t axis, std::int64_t step,
                                       const std::function<void(Term)>& emit_body) {
  emit_loop_with_carries({0, emit_extent(axis), step}, [&](Term counter) {
    emit_body(step == 1 ? counter : min(counter, emit_extent(axis) - step));
  });
}

Term Vectorizer::emit_linear_index(AxisSet axes) {
  Term index = zero_;
  for (std::size_t axis = 0; axis <= vector_axis_; ++axis) {
    if (axes.contains(axis)) index = index * emit_extent(axis) + body_.get_counter(axis);
  }
  return index;
}

Term Vectorizer::emit_main_loop_end(Term begin, Term end) const {
  return begin + ((end - begin) & -schedule_.main_loop_lane_count);
}

Accumulators::State Vectorizer::emit_vector_loop(Term begin, Term end, VectorLoop loop, const State& initial,
                                                 const std::function<State(const State&)>& emit_body) {
  const bool is_masked = loop == VectorLoop::tail;
  const std::int64_t lane_count = is_masked ? schedule_.native_lane_count : schedule_.main_loop_lane_count;
  const auto emit_iteration = [&](Term counter, const State& state) {
    const LoopScope scope(body_, vector_axis_, counter, lane_count, is_masked);
    return emit_body(state);
  };
  return accumulators_.emit_loop({begin, end, lane_count, is_masked}, initial, emit_iteration);
}

void Vectorizer::emit_vector_loop(Term begin, Term end, VectorLoop loop, const IterationEmitter& emit_body) {
  emit_vector_loop(begin, end, loop, {}, [&](const State&) {
    emit_body(loop);
    return State{};
  });
}

void Vectorizer::emit_main_and_tail_loops(Term begin, Term main_end, Term end,
                                          const IterationEmitter& emit_body) {
  emit_vector_loop(begin, main_end, VectorLoop::main, emit_body);
  emit_vector_loop(main_end, end, VectorLoop::tail, emit_body);
}

void Vectorizer::emit_main_and_tail_loops(const IterationEmitter& emit_body) {
  const Term extent = emit_extent(vector_axis_);
  emit_main_and_tail_loops(zero_, emit_main_loop_end(zero_, extent), extent, emit_body);
}

void Vectorizer::emit_block_loops(const LoopPhase& phase,
                                  const std::function<void(const Block&)>& reduce_block) {
  const auto block_axis = static_cast<std::size_t>(schedule_.nest.block_axis);
  const AxisSet outer_axes = schedule_.reduced_axes & AxisSet::make_prefix(block_axis);
  // Each axis has one partial result on the stack for each set bit of its counter. Its last iteration merges
  // all of them, and that result counts as one iteration of the enclosing axis.
  const auto add_axis = [](const Accumulators::StackLevels& levels, Term counter, Term trip_count) {
    const Term next = counter + 1;
    const Term own_level = levels.size + (popcount(next) - 1);
    return Accumulators::StackLevels{levels.size + popcount(counter),
                                     where(equal(next, trip_count), levels.target, own_level)};
  };
  emit_outer_loops(outer_axes, phase.ops, [&] {
    Accumulators::StackLevels levels{zero_, zero_};
    for (std::size_t axis = 0; axis < block_axis; ++axis) {
      if (outer_axes.contains(axis)) levels = add_axis(levels, body_.get_counter(axis), emit_extent(axis));
    }
    const Term block_length = emitter_.emit_parameter(slot::block_length);
    const Term block_count = quotient(emit_extent(block_axis) + (block_length - 1), block_length);
    emitter_.emit_loop({0, block_count}, [&](Term counter) {
      const Term begin = counter * block_length;
      reduce_block({begin, min(begin + block_length, emit_extent(block_axis)),
                    add_axis(levels, counter, block_count)});
    });
  });
}

abi::KernelMetadata vectorize(Function& function, const TargetFeatures& target, bool streaming) {
  TargetFeatures kernel_target = target;
  kernel_target.vector_bytes = choose_register_bytes(function, target);
  auto [loops, metadata] = Vectorizer(function, kernel_target, streaming).build_function();
  function = std::move(loops);
  return metadata;
}

}  // namespace fw::rewrites
