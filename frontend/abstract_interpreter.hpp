#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "frontend/aliases.hpp"
#include "frontend/emitter.hpp"
#include "frontend/labels.hpp"

namespace fw::frontend {

/// Interprets `tree` with every input unknown, to find its results and the inputs that each depends on, and
/// to enforce the size limits.
void analyze_dependencies(Tree& tree);

/// Evaluates a tree on types instead of data, and emits its graph IR.
///
/// Branches are if-converted: every arm is evaluated in order, and `where` merges the variables that they
/// assign. Only an operation that can fail gets a region, predicated on the mask of the elements that reach
/// it. So an `elif` chain produces flat IR, and only loops nest.
class AbstractInterpreter {
 public:
  /// Without `iteration_limit`, it only analyses dependencies.
  AbstractInterpreter(const Tree& tree, DependencyGraph& dependencies,
                      std::optional<std::int64_t> iteration_limit);

  Emitter& get_emitter() { return emitter_; }
  LabelPropagator& get_label_propagator() { return labels_; }
  /// Returns the formula's result, and leaves the emitter at the source location of its `return`.
  Value run_formula(std::span<const Value> inputs);
  /// Returns the indices of the inputs that `run_formula` may have updated.
  [[nodiscard]] std::vector<std::size_t> find_updated_inputs() const;
  /// Whether `run_formula` evaluated an operation that is not elementwise.
  [[nodiscard]] bool is_shape_dependent() const { return is_shape_dependent_; }

 private:
  /// One operand of a merge. It applies to the elements that satisfy `condition` and no earlier choice's
  /// condition. The last choice is the default.
  struct Choice {
    Value condition;
    Value value;
  };

  /// A `break`, `continue` or `return`. An earlier exit has priority over a later one.
  struct Exit {
    Node::Kind kind;
    Value condition;
    Value result;
    std::vector<Value> variables;  ///< The values of the loop-carried variables.
  };

  /// The control-flow state of one helper call or one loop iteration.
  struct ControlFlowState {
    Value path_condition = Value::from_bool(true);  ///< The conjunction of the enclosing arms' conditions.
    Value exited_mask = Value::from_bool(false);    ///< The elements that have taken an exit.
    bool is_unreachable = false;                    ///< No element reaches this point.
    bool is_divergent = false;                      ///< In an arm or a loop with a per-element condition.
    std::span<const Index> carried_variables;
    std::vector<Exit> exits;
  };

  /// The type of a loop-carried value, which is the same in every iteration.
  struct CarriedType {
    Value::Kind kind = Value::Kind::unbound;  ///< Or `array`, `unknown` or `mismatch`.
    bool weak = false;
    ir::Type type;
    /// A weak integer is assumed to be a counter, whose range follows from the trip count, until
    /// `verify_counters` disproves it.
    bool is_counter = true;
  };

  struct ConstantRange {
    Integer start = 0;
    Integer step = 1;
    Integer trip_count = 0;
  };

  /// The state to return to if an attempt to type a formula or a loop fails. No per-element loop is open in
  /// it.
  struct Checkpoint {
    std::vector<Value> variables;
    std::vector<bool> is_scope_active;
    std::size_t stack_size = 0;
    std::size_t trace_count = 0;
    Value guard;
    ControlFlowState* control_flow = nullptr;
    Index context = 0;
    int depth = 0;
    int unrolling_depth = 0;
  };

  struct TraceOutcome {
    bool is_complete = false;  ///< The graph computes all the iterations.
    bool may_succeed = false;  ///< In another attempt, without the iterations that are peeled.
    std::int64_t first_peel_count = 0;
    std::int64_t last_peel_count = 0;
  };

  /// A loop node in one call context.
  using LoopKey = std::pair<Index, Index>;

  struct Activation;
  struct BranchState;
  struct LoopState;
  struct UnrollingState;
  struct TraceState;
  struct TimeLoopState;

  // abstract_interpreter.cpp. The recursive functions delegate to `noinline` ones, to keep their stack frames
  // small.
  Value run_once(std::span<const Value> inputs);
  bool prepare_retry(const Checkpoint& start);
  void restore_start(const Checkpoint& start);
  Checkpoint save_checkpoint();
  void restore_checkpoint(const Checkpoint& checkpoint);
  void run_block(Index block);
  [[gnu::noinline]] void check_loop_operations(std::size_t first_operation);
  [[gnu::noinline]] void run_node(const Node& node);
  Value pop_value();
  std::vector<Value> pop_values(std::size_t count);
  void count_steps(std::size_t step_count);
  void count_operation();
  Value load_variable(Index variable) const;
  void assign_variable(Index variable, Value value);
  void run_store(const Node& node);
  void run_pack(const Node& node);
  void run_unpack(std::size_t count);
  void run_operator(const Node& node);
  void call_function(const Node& node);
  Value invoke_function(const Call& call, std::vector<Value> arguments, const Value& mask);
  void call_helper(const Node& node);
  [[gnu::noinline]] void enter_helper(Activation& activation);
  [[gnu::noinline]] void leave_helper(Activation& activation);
  Value merge_return_values(const ControlFlowState& control_flow, const Scope& scope);

  // updates.cpp
  void ensure_storage(Value& value);
  Value read_value(const Value& value);
  /// Returns the view that `key` selects, if it moves with the counter of a traced loop.
  std::optional<AffineAccess> find_moving_view(const Value& base, const Value& key);
  Value read_subscript(Value base, const Value& key);
  /// Relates `result` to the arguments of which it is a view in NumPy.
  Value alias_call_result(const Call& call, std::span<const Value> arguments, const Value& result);
  /// Whether the code runs as if on each element's scalars, which `+=` does not modify.
  [[nodiscard]] bool is_per_element() const;
  /// Returns the value of a variable after `target += ...`, whose operator gave `result`.
  Value update_variable(const Value& target, const Value& result);
  /// Replaces the elements of `target`, and returns its new value.
  Value store_array(const Value& target, Value contents);
  void run_subscript_store(const Node& node);
  Value call_update_function(const Call& call, std::vector<Value> arguments, Dependency dependency);
  /// Applies `out`, `where` and `casting`. `written_arguments` are in the order of the text.
  Value store_outputs(const Call& call, std::span<const Value> written_arguments, const Value& result);

  // branches.cpp
  /// Returns the number that a scalar has in this call, if a probe or the host can compute it.
  std::optional<Number> specialize_value(const Value& value);
  Value merge_choices(std::vector<Choice> choices);
  Value merge_storage(const Value& merged, std::span<const Choice> choices);
  Value merge_tuples(const std::vector<Choice>& choices, std::size_t size);
  Value merge_numbers(const std::vector<Choice>& choices);
  void record_exit(Node::Kind kind, const Value& result);
  void run_short_circuit(const Node& node);
  [[gnu::noinline]] bool enter_right_operand(const Node& node);
  [[gnu::noinline]] void leave_right_operand(const Node& node);
  void run_branch(Index id);
  [[gnu::noinline]] bool enter_arm(BranchState& state, const Branch::Arm& arm);
  [[gnu::noinline]] bool leave_arm(BranchState& state, const Branch::Arm& arm);
  [[gnu::noinline]] void merge_arms(BranchState& state);
  [[nodiscard]] bool is_read_after(Index variable, Index node) const;

  // loops.cpp
  void run_loop(Index id);
  void pop_range(LoopState& state);
  Value emit_range_condition(const LoopState& state, const Value& counter);
  [[gnu::noinline]] bool enter_loop(LoopState& state);
  bool widen_carried_type(CarriedType& carried, const Value& value);
  [[gnu::noinline]] void begin_iteration(LoopState& state);
  [[gnu::noinline]] bool end_body(LoopState& state);
  Value merge_iteration_values(const LoopState& state, std::size_t variable);
  void carry_return_value(LoopState& state);
  [[gnu::noinline]] bool end_iteration(LoopState& state);
  [[nodiscard]] std::optional<Interval> get_counter_range(const LoopState& state, std::size_t entry) const;
  bool verify_counters(LoopState& state);
  void annotate_results(LoopState& state, const Value& condition);
  std::vector<Value> build_loop(LoopState& state, const Value& condition);
  std::vector<Value> make_unknown_results(LoopState& state, const Value& condition);
  void alias_results(LoopState& state);
  [[gnu::noinline]] void leave_loop(LoopState& state);

  // unrolling.cpp
  [[nodiscard]] bool must_unroll(Index id) const;
  [[gnu::noinline]] std::optional<ConstantRange> pop_constant_range();
  void unroll_loop(Index id);
  void run_constant_range(UnrollingState& state, const ConstantRange& range);
  void run_constant_condition(UnrollingState& state);
  [[gnu::noinline]] void begin_unrolled_iteration(UnrollingState& state);
  Value merge_exits(std::span<const Exit> exits, std::size_t variable);
  [[gnu::noinline]] void end_unrolled_iteration(UnrollingState& state);
  [[gnu::noinline]] void leave_unrolled_loop(UnrollingState& state);

  // recurrences.cpp
  /// Runs all iterations of `range` at once, or changes nothing.
  TraceOutcome vectorize_iterations(Index id, const LoopCounter& range, bool has_later_iterations);
  [[gnu::noinline]] void begin_trace(TraceState& state);
  [[gnu::noinline]] void end_trace(TraceState& state);
  void open_trace(AliasAnalysis::TraceKind kind);
  /// Handles the current exception, which is `error`.
  TraceOutcome recover_from_trace_error(const Error& error);

  // time_loops.cpp
  /// Emits all iterations of `range` as one loop, or changes nothing. The arrays from `first_loop_storage` on
  /// were created by earlier iterations.
  TraceOutcome emit_time_loop(Index id, const LoopCounter& range, bool has_later_iterations,
                              Storage first_loop_storage);
  [[gnu::noinline]] void begin_time_step(TimeLoopState& state);
  [[gnu::noinline]] TraceOutcome end_time_step(TimeLoopState& state);

  const Tree& tree_;
  Emitter emitter_;
  std::optional<std::int64_t> iteration_limit_;
  std::vector<Value> stack_;
  std::vector<Value> variables_;
  AliasAnalysis aliases_{emitter_, !iteration_limit_};
  std::vector<Value> inputs_;
  LabelPropagator labels_{emitter_};
  std::vector<bool> is_scope_active_;
  ControlFlowState* control_flow_ = nullptr;
  ir::SourceOffset return_offset_ = ir::no_source_offset;
  bool is_shape_dependent_ = false;
  bool evaluates_calls_ = true;  // otherwise each function gives an unknown value
  int depth_ = 0;
  int operation_count_ = 0;
  std::size_t step_count_ = 0;

  // A loop body is re-emitted until its carried types reach a fixed point. The types are cached for each call
  // context; otherwise every attempt at an outer loop would restart the inner ones, in time exponential in
  // the nesting depth.
  Index context_ = 0;
  std::map<std::pair<Index, Index>, Index> contexts_;
  std::map<LoopKey, std::vector<CarriedType>> carried_types_;
  std::set<LoopKey> divergent_loops_;  // whose trip count differs between elements
  int divergent_loop_count_ = 0;       // of the open loops
  int unrolling_depth_ = 0;

  // A loop is first typed for each element, and branches are merged. After an error, `prepare_retry` selects
  // the whole-array meaning for the loop or the branches that may have caused it.
  std::optional<LoopKey> outermost_loop_;
  std::vector<LoopKey> aliasing_loops_;  // after which it is uncertain which arrays share memory
  std::set<LoopKey> unrolled_loops_;
  bool pins_aliases_ = false;  // a scalar that selects among arrays specialises the graph
};

/// The cost of emitting one operation, in interpreter steps. Moving a value costs one step.
inline constexpr std::size_t steps_per_operation = 10;

}  // namespace fw::frontend
