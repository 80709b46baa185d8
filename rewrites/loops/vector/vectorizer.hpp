#pragma once

#include <functional>
#include <map>

#include "ir/vector.hpp"
#include "rewrites/loops/vector/accumulators.hpp"
#include "rewrites/loops/vector/body.hpp"
#include "rewrites/loops/vector/vectorize.hpp"

namespace fw::rewrites {

/// Emits the loops of one kernel-level nest.
class Vectorizer {
 public:
  Vectorizer(const ir::Function& kernel, const TargetFeatures& target, bool streaming)
      : kernel_(kernel),
        schedule_(kernel, target),
        body_(kernel, schedule_, emitter_),
        vector_axis_(schedule_.nest.get_vector_axis()),
        streaming_(streaming),
        metadata_{.lanes = schedule_.main_loop_lane_count} {}

  std::pair<ir::Function, abi::KernelMetadata> build_function();

 private:
  using State = Accumulators::State;
  using LoopScope = LoopBodyEmitter::LoopScope;

  /// The loops over the vectorised axis.
  enum class VectorLoop : std::uint8_t {
    main,  ///< Full iterations of `Schedule::main_loop_lane_count` lanes.
    tail,  ///< Iterations of `Schedule::native_lane_count` lanes, of which the last is masked.
  };
  using IterationEmitter = std::function<void(VectorLoop)>;

  struct PendingWrite {
    Term address;
    Term stride;
    Terms values;
  };

  /// A range of the block axis that gives one partial result; see `ir/reduction.hpp`.
  struct Block {
    Term begin;
    Term end;
    Accumulators::StackLevels levels;
  };

  // Loops, in vectorize.cpp.

  Term emit_extent(std::size_t axis) {
    return emitter_.emit_parameter(ir::slot::extents + static_cast<std::int64_t>(axis));
  }
  /// The union of the operations of `phases`, in the nest's order.
  [[nodiscard]] std::vector<ir::OpId> collect_ops(const std::vector<const LoopPhase*>& phases) const;
  /// Emits the loops over those of `axes` that are outside the vectorised axis. Each of `ops` is emitted in
  /// the outermost loop in which its operands are available.
  void emit_outer_loops(AxisSet axes, const std::vector<ir::OpId>& ops,
                        const std::function<void()>& emit_body);
  /// A loop whose last iteration overlaps the previous one, so that it ends at the extent of `axis`.
  void emit_overlapping_loop(std::size_t axis, std::int64_t step, const std::function<void(Term)>& emit_body);
  /// The linear index, in C order, of the current iteration of the open loops over `axes`.
  Term emit_linear_index(AxisSet axes);
  /// The end of the last full iteration of the main loop in the range from `begin` to `end`.
  [[nodiscard]] Term emit_main_loop_end(Term begin, Term end) const;
  State emit_vector_loop(Term begin, Term end, VectorLoop loop, const State& initial,
                         const std::function<State(const State&)>& emit_body);
  void emit_vector_loop(Term begin, Term end, VectorLoop loop, const IterationEmitter& emit_body);
  void emit_main_and_tail_loops(Term begin, Term main_end, Term end, const IterationEmitter& emit_body);
  /// Covers the entire vectorised axis.
  void emit_main_and_tail_loops(const IterationEmitter& emit_body);
  /// Emits the reduced loops outside the block axis, and within them the loop over the blocks of that axis.
  void emit_block_loops(const LoopPhase& phase, const std::function<void(const Block&)>& reduce_block);

  // Computing and storing elements, in elements.cpp.

  /// A value that a later phase restores has one row of scratch memory for each instance.
  Term emit_saved_value_address(ir::ValueId value, UnrollIndex instance);
  void emit_phase_ops(const LoopPhase& phase);
  /// Groups the instances of `store` by write. One write serves all of them if together they are contiguous.
  [[nodiscard]] std::vector<std::vector<UnrollIndex>> group_store_instances(const ir::Op& store) const;
  std::vector<PendingWrite> prepare_writes(const LoopPhase& phase);
  /// If `streaming_alignment` is not 0, the contiguous writes are non-temporal when all their addresses are
  /// multiples of it.
  void emit_stores(const LoopPhase& phase, std::int64_t streaming_alignment = 0);
  /// The prefetch distance in rows, selected at run time by the row length.
  Term select_prefetch_distance(std::int64_t short_row_distance, std::int64_t long_row_distance);
  /// Prefetches for the dense loads among `ops`: `row_distance` rows ahead, or within the row if that is
  /// long.
  void prefetch_loads(const std::vector<ir::OpId>& ops, Term row_distance);
  void emit_elementwise_iteration(const LoopPhase& phase, VectorLoop loop, std::int64_t streaming_alignment);
  void emit_elementwise_loops(const LoopPhase& phase);

  // Nests with sequential axes, in sequential.cpp.

  void emit_sequential_nest(const std::vector<ir::OpId>& ops);
  /// A loop that carries the current `LoopBodyEmitter::Carries`.
  void emit_loop_with_carries(const LoopRange& range, const std::function<void(Term)>& emit_body);
  void emit_store_at(const ir::Op& store);
  /// The address of the element `index` of the buffer of `append`.
  Term emit_append_address(const ir::Op& append, ir::ValueId index);
  /// Skips an iteration whose mask is all false, so that a sparse mask does not read the values.
  void emit_if_any_appended(const ir::Op& append, const std::function<void()>& emit_iteration);
  void emit_append(const ir::Op& append);

  // Reductions along the vectorised axis, in rows.cpp.

  [[nodiscard]] std::int64_t count_row_phases() const;
  /// Whether the main loop would have no iterations.
  [[nodiscard]] bool has_short_rows() const;
  State reduce_row(const LoopPhase& phase);
  /// The vectorised axis is reduced, so accumulators stay in registers, and the row is in cache for later
  /// phases.
  void emit_row_phase(std::int64_t phase_index);
  void emit_row_phases();
  /// Software pipelining across the rows along `axis`. A phase depends on the horizontal reduction of the
  /// previous phase, whose latency is as long as a short row, so it runs one row behind that phase.
  void emit_pipelined_row_phases(std::size_t axis);

  // Such a reduction as a search, in searches.cpp. The accumulators are those of `phase`.

  [[nodiscard]] bool is_search(const LoopPhase& phase) const;
  State emit_search(const LoopPhase& phase);
  /// `emit_body(counter, carried)` returns whether to exit, and the next carried values.
  Terms emit_breaking_loop(const LoopRange& range, const Terms& initial,
                           const std::function<std::pair<Term, Terms>(Term, const Terms&)>& emit_body);
  /// The first index of the vectorised axis from `begin` at which the mask is true, or else `end`. Without
  /// `needs_index`, `begin` replaces that index.
  Term find_first_true(Term begin, Term end, bool needs_index, const std::function<Term()>& emit_mask);
  /// The extremum of the terms from `begin` to `end`, or a NaN if there is one.
  Term find_extremum(const LoopPhase& phase, Term begin, Term end);
  Terms search_row(const LoopPhase& phase);
  /// Searches the reduced axes from `axis` on.
  Terms search_rows(const LoopPhase& phase, std::size_t axis);
  /// Whether no row after the one that gave `state` can change the result.
  Term emit_is_decided(const Terms& state);
  /// Whether the loops visit the indices of an `argmin` or `argmax` in ascending order.
  Term emit_indices_ascend();

  // One block of such a reduction, in row_blocks.cpp. Sums with a fixed order give scalars.

  State make_loop_identity(std::int64_t lane_count);
  State reduce_in_main_loop(Term begin, Term end, const std::function<State()>& emit_terms);
  State reduce_in_tail_loop(Term begin, Term end, const State& initial,
                            const std::function<State()>& emit_terms);
  State reduce_range(Term begin, Term end, const std::function<State()>& emit_terms);
  void compute_terms(const LoopPhase& phase);
  /// The true terms in the active lanes, for an accumulator whose `is_mask_count` holds.
  Term count_true_terms(const Accumulator& accumulator);
  State reduce_block_directly(const LoopPhase& phase, Term begin, Term end);
  /// Writes the block's terms to scratch memory in reduction order, and then reduces that buffer.
  State reduce_block_through_buffer(const LoopPhase& phase, Term begin, Term end);

  // Reductions along outer axes, with one column in each lane, in columns.cpp.

  State accumulate_row(const LoopPhase& phase, const State& state);
  /// Emits the loop over `range` along `axis`, and those over the reduced axes inside it.
  State emit_row_loops(std::size_t axis, const LoopRange& range, const State& initial,
                       const std::function<State(const State&)>& emit_row);
  /// Reduces one vector of columns over all rows of `block`, with the accumulators in registers.
  void reduce_column_major(const LoopPhase& phase, const Block& block);
  /// Gives the same results for the columns before `end`, but reads memory sequentially, with the
  /// accumulators in scratch memory.
  void reduce_row_major(const LoopPhase& phase, const Block& block, Term end);
  /// The cycles per element of the vector operations of `phase` that do not depend on `axis`.
  [[nodiscard]] double estimate_row_invariant_cycles(const LoopPhase& phase, std::size_t axis) const;
  /// The vectorised axis is not reduced, so there is one phase, with a row of partial results in scratch
  /// memory.
  void emit_column_reduction();

  const ir::Function& kernel_;
  Schedule schedule_;
  VectorEmitter emitter_;
  LoopBodyEmitter body_;
  std::size_t vector_axis_;
  bool streaming_;
  abi::KernelMetadata metadata_;
  Accumulators accumulators_{kernel_, schedule_, body_, emitter_};
  Term zero_ = emitter_.emit_int64(0);
  Term pipeline_index_ = zero_;  // the current row modulo `abi::max_pipelined_rows`
  std::map<std::pair<ir::ValueId, UnrollIndex>, std::int64_t> saved_value_offsets_;
};

}  // namespace fw::rewrites
