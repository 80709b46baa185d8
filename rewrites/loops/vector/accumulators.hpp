#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "rewrites/loops/vector/body.hpp"

namespace fw::rewrites {

/// One unrolled instance of a reduction.
struct Accumulator {
  const ir::Op* reduction;
  UnrollIndex instance;
  /// See `Schedule::find_ascending_index`. If not null, the accumulated index is an offset until the block
  /// ends.
  const ir::Op* ascending_index;
  bool is_mask_count;  ///< See `Schedule::is_mask_count`.

  [[nodiscard]] bool has_fixed_order() const {
    return get_reduction_order(*reduction) != ir::ReductionOrder::any;
  }
};

/// Emits the operations on the accumulators of the current loop phase.
class Accumulators {
 public:
  /// The values of each accumulator.
  using State = std::vector<Terms>;

  /// The position of a block's result on the stack of partial results.
  struct StackLevels {
    Term size;    ///< The number of results on the stack, which is also its first free level.
    Term target;  ///< The result is merged with those at this level and above, and replaces them.
  };

  Accumulators(const ir::Function& kernel, const Schedule& schedule, LoopBodyEmitter& body,
               VectorEmitter& emitter)
      : kernel_(kernel), schedule_(schedule), body_(body), emitter_(emitter) {}

  void begin_phase(const LoopPhase& phase);
  [[nodiscard]] const std::vector<Accumulator>& list_accumulators() const { return accumulators_; }

  /// The state that consists of `function(accumulator, its values in each of states...)` for each
  /// accumulator.
  template <class Function, class... States>
  State transform_states(Function function, const States&... states) const {
    State result;
    for (std::size_t index = 0; index < accumulators_.size(); ++index)
      result.push_back(function(accumulators_[index], states[index]...));
    return result;
  }
  /// A loop that carries a state.
  State emit_loop(const LoopRange& range, const State& initial,
                  const std::function<State(Term, const State&)>& emit_body);

  Terms make_identity(const Accumulator& accumulator, std::int64_t lane_count);
  State make_identity(std::int64_t lane_count);
  [[nodiscard]] State merge_states(const State& earlier, const State& later) const;
  /// Accumulates the terms that the loop body has computed, in reduction order.
  State add_terms(const State& state);
  /// Maps the results of the reductions to `state` in the loop body.
  void bind_results(const State& state);
  /// The results of the reductions, each with its unrolled instance.
  [[nodiscard]] std::vector<std::pair<ir::ValueId, UnrollIndex>> list_results() const;

  /// Blocks are merged pairwise on a stack. The last block is merged with the entire stack, which leaves the
  /// result at level 0.
  void push_partial(const State& block, const StackLevels& levels, Term column);
  /// Reads values of the same types as those of `prototype`.
  State read_partial(Term level, Term column, const State& prototype);
  void write_partial(Term level, Term column, const State& state);
  /// The size of one lane at one level of the stack: the maximum over the phases so far.
  [[nodiscard]] std::int64_t get_max_partial_bytes() const { return max_partial_bytes_; }

 private:
  Terms emit_partial_addresses(Term level, Term column, const State& prototype);

  const ir::Function& kernel_;
  const Schedule& schedule_;
  LoopBodyEmitter& body_;
  VectorEmitter& emitter_;
  std::vector<Accumulator> accumulators_;
  std::int64_t max_partial_bytes_ = 0;
};

}  // namespace fw::rewrites
