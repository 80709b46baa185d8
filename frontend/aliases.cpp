#include "frontend/aliases.hpp"

#include <algorithm>
#include <iterator>
#include <ranges>

#include "frontend/arrays.hpp"

namespace fw::frontend {
namespace {

/// Whether NumPy gives C order to a result that is computed from an array with these strides.
bool has_descending_strides(const ir::Shape& shape, const Dims& strides) {
  std::int64_t previous = INT64_MAX;
  for (const auto [extent, stride] : std::views::zip(shape, strides)) {
    if (extent == 1 || stride == 0) continue;
    if (std::abs(stride) > std::exchange(previous, std::abs(stride))) return false;
  }
  return true;
}

bool has_same_contents(const Value& a, const Value& b) {
  return a.kind == b.kind && a.id == b.id && a.dependency == b.dependency && a.items.data() == b.items.data();
}

}  // namespace

bool is_mutable_array(const Emitter& emitter, const Value& value) {
  return value.is(Value::Kind::masked) ||
         (value.is(Value::Kind::array) && (emitter.get_rank(value) > 0 || (value.is_ndarray && !value.weak)));
}

void AliasAnalysis::clear() {
  arrays_.clear();
  steps_.clear();
  has_permuted_layouts_ = false;
}

Value AliasAnalysis::add_base(Value value, Buffers buffers) {
  value.storage = static_cast<Storage>(arrays_.size() + 1);
  buffers.push_back(value.storage);
  ++clock_;
  step_count_ += 2;
  arrays_.push_back({.base = value.storage,
                     .created_at = clock_,
                     .contents = value,
                     .buffers = std::move(buffers),
                     .modified_at = clock_,
                     .guard = emitter_.guard.id});
  return value;
}

void AliasAnalysis::ensure_storage(Value& value, bool is_c_contiguous) {
  if (value.storage != Storage::unshared) return;
  if (!value.is(Value::Kind::unknown) && !is_mutable_array(emitter_, value)) return;
  value = add_base(value, {});
  if (!value.is(Value::Kind::array)) return;
  const ir::Shape& shape = emitter_.get_shape(value);
  if (is_c_contiguous || !has_permuted_layouts_ || std::ranges::contains(shape, shape.product()))
    arrays_.back().strides = c_strides(shape, value.dtype);
}

void AliasAnalysis::add_input(Value& input) {
  ensure_storage(input);
  if (input.storage == Storage::unshared || !input.is_known()) return;
  const Dims strides =
      ir::Access::decode(emitter_.get_builder().function().get_producer(input.id)->attributes).strides;
  arrays_.back().strides = strides;
  if (!has_descending_strides(emitter_.get_shape(input), strides)) has_permuted_layouts_ = true;
}

Value AliasAnalysis::add_view(const Value& source, Value view,
                              const std::function<Value(const Value&)>& derive, ViewKind kind,
                              const Value* key) {
  view.storage = Storage::unshared;
  if (source.storage == Storage::unshared) return view;
  view.is_ndarray = true;
  if (!view.is(Value::Kind::array)) return add_possible_alias(view, {&source, 1});
  const Value opaque_source = make_opaque_copy(emitter_, to_numeric(emitter_, source));
  std::optional<std::vector<ViewStep>> steps =
      trace_view_steps(emitter_, opaque_source, derive(opaque_source));
  if (!steps && key != nullptr)
    steps = {{.kind = ViewStep::Kind::subscript, .key = *key, .guard = emitter_.guard}};
  if (!steps) return add_possible_alias(view, {&source, 1});
  if (steps->empty()) steps->push_back({ViewStep::Kind::bitcast, emitter_.get_builder().type(view.id)});

  Storage storage = source.storage;
  ir::Shape shape = emitter_.get_shape(opaque_source);
  for (const ViewStep& step : *steps) {
    const Array& parent = get_array(storage);
    std::optional<Dims> strides;
    if (step.kind == ViewStep::Kind::reshape) {
      if (!parent.strides) return add_possible_alias(view, {&source, 1});
      const std::optional<ir::Access> access = ir::Access{0, *parent.strides}.reshape(shape, step.type.shape);
      if (!access) return view;
      strides = access->strides;
    } else if (step.kind == ViewStep::Kind::map && parent.strides) {
      strides = ir::Access{0, *parent.strides}.apply_view(step.access.to_view_map()).strides;
    } else if (step.kind == ViewStep::Kind::bitcast || step.kind == ViewStep::Kind::real_part ||
               step.kind == ViewStep::Kind::imaginary_part) {
      strides = parent.strides;
    }
    if (step.kind == ViewStep::Kind::broadcast && step.type.shape.product() != shape.product())
      kind = ViewKind::read_only;
    shape = step.type.shape;
    step_count_ += 10;
    arrays_.push_back({.base = parent.base,
                       .source = storage,
                       .step = &steps_.emplace_back(step),
                       .strides = strides,
                       .is_read_only = parent.is_read_only || kind == ViewKind::read_only,
                       .created_at = ++clock_});
    storage = static_cast<Storage>(arrays_.size());
  }
  if (kind == ViewKind::contiguous && shape.product() > 1) {
    const std::optional<Dims>& strides = get_array(storage).strides;
    if (!strides) return add_possible_alias(view, {&source, 1});
    const std::optional<ir::Access> access = ir::Access{0, *strides}.reshape(shape, {shape.product()});
    if (!access || access->strides[0] != size_of(view.dtype)) return view;
  }
  view.storage = storage;
  return view;
}

void AliasAnalysis::unite_buffers(Buffers& buffers, const Buffers& others) {
  Buffers united;
  std::ranges::set_union(buffers, others, std::back_inserter(united));
  step_count_ += united.size() / 8;
  buffers = std::move(united);
}

void AliasAnalysis::collect_buffers(const Value& value, Buffers& buffers) {
  if (value.storage != Storage::unshared) unite_buffers(buffers, get_base(value.storage).buffers);
  for (const Value& item : value.items) collect_buffers(item, buffers);
}

Value AliasAnalysis::add_possible_alias(Value value, std::span<const Value> sources) {
  value.storage = Storage::unshared;
  if (!value.is(Value::Kind::unknown) && !is_mutable_array(emitter_, value)) return value;
  Buffers buffers;
  for (const Value& source : sources) collect_buffers(source, buffers);
  return buffers.empty() ? value : add_base(value, std::move(buffers));
}

void AliasAnalysis::throw_conflict() {
  has_conflict_ = true;
  emitter_.throw_error(
      Error::Kind::unsupported,
      {"this array may share memory with another that is updated in place, and whether it does depends on a "
       "branch, a loop or the layout before a `reshape`; update a `.copy()`, or the original array"});
}

Value AliasAnalysis::read_base(Array& base) {
  Value contents = base.contents;
  step_count_ += base.buffers.size() / 8;
  for (const Storage storage : base.buffers) {
    Array& buffer = get_array(storage);
    buffer.read_at = clock_;
    if (!prepare_loop_node(buffer) && buffer.written_at <= base.modified_at) continue;
    contents = emitter_.merge_unknown(contents, Value::make_unknown(buffer.written));
    if (!contents.is_known()) continue;
    if (!analyzes_dependencies_) throw_conflict();
    contents.dependency = DependencyGraph::no_inputs;
  }
  for (Trace& trace : traces_) {
    if (base.created_at > trace.start || !contents.is_known() || !trace.bases.insert(base.base).second)
      continue;
    contents.storage = base.base;
    TracedArray& array = trace.arrays.emplace_back(contents, contents);
    if (contents.is(Value::Kind::array))
      array.placeholder.id =
          emit_placeholder(emitter_.get_builder(), emitter_.get_builder().type(contents.id));
    base.contents = contents = array.placeholder;
    base.modified_at = ++clock_;
  }
  return contents;
}

void AliasAnalysis::close_traces(std::size_t remaining_count) {
  for (; traces_.size() > remaining_count; traces_.pop_back()) {
    for (const TracedArray& array : traces_.back().arrays) {
      Array& base = get_array(array.original.storage);
      base.contents = array.original;
      base.modified_at = ++clock_;
    }
  }
  loops_.clear();
  has_conflict_ = false;
}

bool AliasAnalysis::may_share_memory(const Value& a, const Value& b) {
  if (a.storage == Storage::unshared || b.storage == Storage::unshared) return false;
  const Buffers& buffers = get_base(a.storage).buffers;
  step_count_ += buffers.size() / 8;
  return std::ranges::any_of(buffers, [&](Storage buffer) {
    return std::ranges::binary_search(get_base(b.storage).buffers, buffer);
  });
}

Value AliasAnalysis::derive_array(const Array& array, const Value& base_contents) {
  if (!base_contents.is_known()) return base_contents;
  std::vector<const ViewStep*> steps;
  for (const Array* view = &array; view->step != nullptr; view = &get_array(view->source))
    steps.push_back(view->step);
  step_count_ += steps.size();
  Value contents = base_contents;
  for (const ViewStep* step : steps | std::views::reverse)
    contents = apply_view_step(emitter_, *step, to_numeric(emitter_, contents));
  return contents;
}

Value AliasAnalysis::read(const Value& value) {
  if (!value.items.empty()) {
    step_count_ += value.items.size();
    std::vector<Value> items;
    for (const Value& item : value.items) items.push_back(read(item));
    if (std::ranges::equal(items, value.items, has_same_contents)) return value;
    return emitter_.pack_items(std::move(items), value.kind).as_list(value.is_list);
  }
  if (value.storage == Storage::unshared) return value;
  const Array& array = get_array(value.storage);
  Array& base = get_array(array.base);
  const Value contents = read_base(base);
  if (contents.is_known() && base.modified_at <= array.created_at) return value;
  Value current = derive_array(array, contents);
  current.storage = value.storage;
  current.labels = value.labels;
  current.is_ndarray = value.is_ndarray;
  current.is_predicated = value.is_predicated || contents.is_predicated;
  return current;
}

void AliasAnalysis::record_write(const Buffers& buffers, Dependency dependency) {
  DependencyGraph& graph = emitter_.get_dependencies();
  ++clock_;
  step_count_ += buffers.size() / 8;
  for (const Storage storage : buffers) {
    Array& buffer = get_array(storage);
    buffer.written_at = clock_;
    if (prepare_loop_node(buffer)) {
      graph.add_back_edge(buffer.written, dependency);
    } else {
      buffer.written = graph.join(buffer.written, dependency);
    }
  }
}

Value AliasAnalysis::store_through_views(const Array& target, const Value& original, Value contents,
                                         const Value& guard) {
  const auto get_elements = [&](const Array& array) {
    return to_numeric(emitter_, derive_array(array, original));
  };
  // The guard selects as few elements as it can, but an index that is known only at run time may be invalid
  // where the guard is false.
  const Array* selected = &target;
  for (const Array* view = &target; view->step != nullptr; view = &get_array(view->source)) {
    if (view->step->kind == ViewStep::Kind::subscript) selected = &get_array(view->source);
  }
  for (const Array* array = &target;; array = &get_array(array->source)) {
    if (array == selected && !guard.is_true())
      contents = select_update(emitter_, guard, to_numeric(emitter_, contents), get_elements(*array));
    if (array->step == nullptr) return contents;
    contents = store_through_view_step(emitter_, *array->step, get_elements(get_array(array->source)),
                                       to_numeric(emitter_, contents));
  }
}

void AliasAnalysis::store_contents(const Value& target, const Value& contents, const Value& guard) {
  Array& base = get_base(target.storage);
  const Value original = read_base(base);
  const bool is_outside_loop = !loops_.empty() && base.created_at < loops_.back().start;
  Value updated = emitter_.merge_unknown(emitter_.merge_unknown(original, contents), guard);
  if (!loops_.empty() && (is_outside_loop || !updated.is_known()))
    updated = emitter_.merge_unknown(updated, Value::make_unknown(loops_.back().control));
  if (updated.is_known()) {
    if (get_array(target.storage).is_read_only)
      emitter_.throw_error(Error::Kind::value, {"this view is read-only; update a `.copy()` of it"});
    const bool needs_guard = !guard.is_true() && guard.id != base.guard;
    if (is_outside_loop || (needs_guard && emitter_.get_rank(guard) > 0)) {
      emitter_.throw_error(
          Error::Kind::unsupported,
          {"an array cannot be updated under a condition on an array, or in a loop whose trip count is not a "
           "constant; write `y[mask] = value`, or assign `where(mask, value, y)` to a name"});
    }
    updated = store_through_views(get_array(target.storage), original, contents,
                                  needs_guard ? guard : Value::from_bool(true));
    updated.is_predicated = original.is_predicated || contents.is_predicated;
  }
  record_write(base.buffers, updated.dependency);
  base.contents = updated;
  base.modified_at = clock_;
}

void AliasAnalysis::write(const Value& target, const Value& contents) {
  if (target.storage != Storage::unshared) store_contents(target, contents, emitter_.guard);
}

Value AliasAnalysis::write_augmented(const Value& target, const Value& contents) {
  Value updated = target;
  // The other variables that hold `target` change only if it is an array, so they become invalid.
  if (get_array(target.storage).may_be_scalar) {
    updated = add_possible_alias(target, {&target, 1});
    arrays_.back().may_be_scalar = true;
    arrays_.back().guard = get_array(target.storage).guard;
  }
  write(updated, contents);
  return read(updated);
}

bool AliasAnalysis::may_be_written(const Value& value) const {
  return value.storage != Storage::unshared && arrays_[ir::to_index(value.storage) - 1].written_at > 0;
}

}  // namespace fw::frontend
