// Computes all iterations of a loop over an index at once. The body is traced with a symbolic counter, and
// with a placeholder for each array and variable that an earlier iteration may have changed:
//
//   for i in range(1, n):                    t = scan(y[0], previous -> a * previous + x[1:])
//       y[i] = a * y[i - 1] + x[i]           y = insert(y, t, [1:])
#include <algorithm>
#include <memory>
#include <ranges>

#include "frontend/abstract_interpreter.hpp"
#include "frontend/affine_keys.hpp"
#include "frontend/stored_array.hpp"

namespace fw::frontend {

/// A variable or an array that the traced iteration may change.
struct TracedValue {
  Value initial;
  Value placeholder;
  Value next;
};

namespace {

/// A scan stores every iteration, so it may be only twice as large as the loop's arrays, or of this size.
constexpr std::int64_t min_scan_size_limit = 1 << 16;
/// So few iterations fuse into one loop nest if they are unrolled.
constexpr std::int64_t max_trip_count_without_scan = 4;

/// Replaces the placeholders of one trace, and computes the values after the loop.
class TraceVectorizer {
 public:
  TraceVectorizer(Emitter& emitter, ir::ValueId counter, std::int64_t max_scan_size)
      : emitter_(emitter), counter_(counter), vectorizer_(emitter.get_builder(), counter, max_scan_size) {}

  /// With `is_needed`, `emit_result` may be called for the value.
  void add_value(const TracedValue& value, bool is_needed) {
    const ir::ValueId placeholder = value.placeholder.id;
    if (placeholder != ir::no_value) values_.emplace(placeholder, value);
    if (!is_needed || !value.next.is(Value::Kind::array) || value.next.id == placeholder) return;
    std::optional<StoredArray> array;
    if (placeholder != ir::no_value && value.initial.is(Value::Kind::array))
      array = StoredArray::match_stores(emitter_.get_builder(), counter_, value.initial.id, placeholder,
                                        value.next.id);
    if (!array) return roots_.push_back(value.next.id);
    for (const AffineStore& store : array->get_stores()) {
      roots_.push_back(store.value);
      has_moving_store_ = has_moving_store_ || store.access.depends_on(counter_);
    }
    arrays_.emplace(placeholder, *std::move(array));
  }

  void vectorize_values(std::int64_t trip_count) {
    vectorizer_.vectorize_values(roots_, [this](ir::ValueId id) { return resolve_value(id); });
    const bool iterates_over_elements = has_moving_store_ || vectorizer_.has_moving_load();
    if (vectorizer_.has_scan() && (!iterates_over_elements || trip_count <= max_trip_count_without_scan))
      throw VectorizationFailure();
  }

  Value emit_result(const TracedValue& value) {
    Value result = value.next;
    if (!result.is(Value::Kind::array)) return result;
    if (result.id == value.placeholder.id) return value.initial;
    const auto array = arrays_.find(value.placeholder.id);
    result.id = array != arrays_.end() ? array->second.emit_result(vectorizer_)
                                       : vectorizer_.get_last_iteration(result.id);
    return result;
  }

  [[nodiscard]] bool is_carried(const TracedValue& value) const {
    return std::ranges::contains(carried_, value.placeholder.id);
  }

 private:
  ir::ValueId resolve_load(ir::ValueId id) {
    const std::optional<AffineLoad> load = match_load_chain(emitter_.get_builder().function(), id);
    if (!load) return ir::no_value;
    for (StoredArray& array : arrays_ | std::views::values) {
      if (const ir::ValueId value = array.resolve_load(*load, vectorizer_); value != ir::no_value)
        return value;
    }
    return ir::no_value;
  }

  ir::ValueId resolve_value(ir::ValueId id) {
    if (const ir::ValueId loaded = resolve_load(id); loaded != ir::no_value) return loaded;
    const auto found = values_.find(id);
    if (found == values_.end()) return ir::no_value;
    if (arrays_.contains(id)) throw VectorizationFailure();
    const auto& [initial, placeholder, next] = found->second;
    carried_.push_back(id);
    // What depends on an unknown value is never a result.
    if (next.id == id || !next.is_known()) return emitter_.to_term(initial).id;
    if (!next.is_numeric() || next.dtype != initial.dtype || next.weak != initial.weak ||
        emitter_.get_shape(next) != emitter_.get_shape(initial)) {
      throw PeelRequest{counter_, 1, 0};
    }
    return vectorizer_.add_carried(emitter_.to_term(initial).id, emitter_.to_term(next).id);
  }

  Emitter& emitter_;
  ir::ValueId counter_;
  IterationVectorizer vectorizer_;
  std::map<ir::ValueId, TracedValue> values_;  // this and `arrays_` by placeholder
  std::map<ir::ValueId, StoredArray> arrays_;
  ir::Values roots_;
  ir::Values carried_;
  bool has_moving_store_ = false;
};

}  // namespace

struct AbstractInterpreter::TraceState {
  Index node = 0;
  LoopCounter range;
  ir::ValueId counter = ir::no_value;
  std::span<const Index> variable_indices;
  std::vector<TracedValue> variables;
  ControlFlowState control_flow;
  Checkpoint checkpoint;
  bool has_later_iterations = false;  ///< Of this loop or an enclosing one, which may read any variable.
};

AbstractInterpreter::TraceOutcome AbstractInterpreter::vectorize_iterations(Index id,
                                                                            const LoopCounter& range,
                                                                            bool has_later_iterations) {
  const Index body = tree_.loops[tree_.nodes[id].index].body;
  const auto state = std::make_unique<TraceState>(id, range, emit_counter(emitter_.get_builder(), range),
                                                  tree_.blocks[body].assigned);
  state->has_later_iterations = has_later_iterations || unrolling_depth_ > 1;
  state->checkpoint = save_checkpoint();
  TraceOutcome outcome;
  try {
    begin_trace(*state);
    run_block(body);
    end_trace(*state);
    return {.is_complete = true};
  } catch (const PeelRequest& request) {
    if (request.counter != state->counter) throw;
    outcome = {.first_peel_count = request.first_count, .last_peel_count = request.last_count};
  } catch (const VectorizationFailure&) {
    outcome = {};
  } catch (const Error& error) {
    outcome = recover_from_trace_error(error);
  }
  restore_checkpoint(state->checkpoint);
  outcome.may_succeed = outcome.may_succeed || outcome.first_peel_count + outcome.last_peel_count > 0;
  return outcome;
}

AbstractInterpreter::TraceOutcome AbstractInterpreter::recover_from_trace_error(const Error& error) {
  // Unrolling reports the error again, unless a symbolic value caused it.
  if (error.kind() == Error::Kind::limit || error.kind() == Error::Kind::internal) throw;
  return {.may_succeed = outermost_loop_ && unrolled_loops_.insert(*outermost_loop_).second};
}

void AbstractInterpreter::open_trace(AliasAnalysis::TraceKind kind) {
  aliases_.begin_trace(kind);
  emitter_.get_prober().is_enabled = false;
  carried_types_.clear();
  divergent_loops_.clear();
}

void AbstractInterpreter::begin_trace(TraceState& state) {
  const Block& body = tree_.blocks[tree_.loops[tree_.nodes[state.node].index].body];
  for (const Index variable : state.variable_indices)
    state.variables.push_back({read_value(variables_[variable])});
  open_trace(AliasAnalysis::TraceKind::index_loop);
  for (const auto& [variable, traced] : std::views::zip(state.variable_indices, state.variables)) {
    const Value& initial = traced.initial;
    // `+=` alone leaves a variable bound to its array.
    const bool is_same_array = initial.storage != Storage::unshared && !initial.weak &&
                               !std::ranges::contains(body.rebound, variable);
    if (is_same_array || !initial.is_known()) continue;
    if (initial.is_numeric()) {
      traced.placeholder = emitter_
                               .make_array_value(emit_placeholder(
                                   emitter_.get_builder(), {initial.dtype, emitter_.get_shape(initial)}))
                               .as_weak(initial.weak)
                               .with_labels(initial.labels);
      traced.placeholder.is_ndarray = initial.is_ndarray;
      traced.placeholder.is_predicated = initial.is_predicated;
      ensure_storage(traced.placeholder);
    }
    assign_variable(variable, traced.placeholder);
  }
  state.control_flow = {.carried_variables = state.variable_indices};
  control_flow_ = &state.control_flow;
  const Integer last = state.range.start + Integer{state.range.step} * (state.range.trip_count - 1);
  emitter_.set_range(state.counter, Interval{last, last}.unite({state.range.start, state.range.start}));
  stack_.push_back(emitter_.make_array_value(state.counter).as_weak());
}

void AbstractInterpreter::end_trace(TraceState& state) {
  emitter_.begin_operation(tree_.nodes[state.node].source_offset);
  if (!control_flow_->is_unreachable) record_exit(Node::Kind::continue_, {});
  const std::vector<Exit>& exits = state.control_flow.exits;
  if (std::ranges::any_of(exits, [](const Exit& exit) { return exit.kind != Node::Kind::continue_; }))
    throw VectorizationFailure();
  emitter_.guard = state.checkpoint.guard;
  for (std::size_t index = 0; index < state.variables.size(); ++index)
    state.variables[index].next = read_value(merge_exits(exits, index));
  std::vector<TracedValue> arrays;
  std::int64_t max_scan_size = min_scan_size_limit;
  for (const AliasAnalysis::TracedArray& array : aliases_.get_traced_arrays()) {
    arrays.push_back({array.original, array.placeholder, read_value(array.placeholder)});
    max_scan_size =
        std::max(max_scan_size, 2 * std::min(emitter_.get_shape(array.original).product(), INT64_MAX / 2));
  }
  const auto is_written = [](const TracedValue& array) { return array.next.id != array.placeholder.id; };
  const auto overlaps_written_array = [&](const Value& value, const TracedValue* own) {
    return std::ranges::any_of(arrays, [&](const TracedValue& array) {
      return &array != own && is_written(array) && aliases_.may_share_memory(value, array.initial);
    });
  };

  TraceVectorizer vectorizer(emitter_, state.counter, max_scan_size);
  for (const TracedValue& array : arrays) {
    if (array.initial.is(Value::Kind::masked) || overlaps_written_array(array.initial, &array))
      throw VectorizationFailure();
    vectorizer.add_value(array, true);
  }
  const auto is_live = [&](std::size_t index) {
    const TracedValue& variable = state.variables[index];
    const bool is_same_array = variable.next.storage != Storage::unshared &&
                               variable.next.storage == variable.initial.storage &&
                               variable.placeholder.is(Value::Kind::unbound);
    return !is_same_array &&
           (state.has_later_iterations || is_read_after(state.variable_indices[index], state.node));
  };
  for (std::size_t index = 0; index < state.variables.size(); ++index) {
    const TracedValue& variable = state.variables[index];
    const bool is_representable = variable.next.is_numeric() || variable.next.is(Value::Kind::unknown);
    if (aliases_.may_be_written(variable.placeholder) ||
        (!is_representable && is_read_after(state.variable_indices[index], state.node)))
      throw VectorizationFailure();
    vectorizer.add_value(variable, is_live(index));
  }
  vectorizer.vectorize_values(state.range.trip_count);

  // A carried view would see the stores of the next iteration.
  std::vector<Value> sources;
  for (const TracedValue& variable : state.variables) {
    if (vectorizer.is_carried(variable) &&
        (overlaps_written_array(variable.initial, nullptr) || overlaps_written_array(variable.next, nullptr)))
      throw VectorizationFailure();
    if (vectorizer.is_carried(variable)) sources.insert(sources.end(), {variable.initial, variable.next});
  }
  for (TracedValue& array : arrays) array.next = is_written(array) ? vectorizer.emit_result(array) : Value();
  emitter_.begin_operation(tree_.nodes[state.node].source_offset);
  restore_checkpoint(state.checkpoint);
  for (const TracedValue& array : arrays) {
    if (!array.next.is(Value::Kind::unbound))
      aliases_.store_contents(array.initial, array.next, Value::from_bool(true));
  }
  for (std::size_t index = 0; index < state.variables.size(); ++index) {
    const TracedValue& variable = state.variables[index];
    if (!is_live(index)) continue;
    Value result = Value::from_kind(variable.next.is(Value::Kind::unbound) ? Value::Kind::unbound
                                                                           : Value::Kind::mismatch);
    if (variable.next.is(Value::Kind::array) && variable.next.id == state.counter) {
      result =
          Value::from_integer(state.range.start + Integer{state.range.step} * (state.range.trip_count - 1));
    } else if (variable.next.is_numeric() || variable.next.is(Value::Kind::unknown)) {
      // Only a value that an earlier iteration left can be one of the `sources`.
      const bool may_be_carried = std::ranges::any_of(state.variables, [&](const TracedValue& other) {
        return aliases_.may_share_memory(variable.next, other.placeholder);
      });
      std::vector<Value> aliases = may_be_carried ? sources : std::vector<Value>();
      aliases.insert(aliases.end(), {variable.next, may_be_carried ? variable.initial : Value()});
      result = aliases_.add_possible_alias(vectorizer.emit_result(variable), aliases);
    }
    assign_variable(state.variable_indices[index], result);
  }
}

}  // namespace fw::frontend
