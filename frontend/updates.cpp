// The statements and calls that update an array in place, and those that create a view of one.
#include <algorithm>
#include <array>

#include "frontend/abstract_interpreter.hpp"
#include "frontend/affine_keys.hpp"
#include "frontend/arrays.hpp"
#include "frontend/builtin_names.hpp"
#include "frontend/functions.hpp"
#include "frontend/operators.hpp"
#include "frontend/promotion.hpp"

namespace fw::frontend {
namespace {

bool is_named(const Call& call, std::initializer_list<std::string_view> names) {
  return std::ranges::contains(names, call.name);
}

/// Whether NumPy's result is a view of an argument only for some arguments. The function then gives the
/// result, or each such item of it, the storage of that argument.
bool may_return_view(const Call& call) {
  if (call.name == "einsum") return call.arguments.size() == 2;
  if (is_named(call, {"conj", "conjugate"})) return call.prefix == Prefix::method;
  if (is_named(call, {"astype", "diff", "meshgrid"}))
    return call.arguments.size() > (call.name == "astype" ? 2 : 1);
  return find_dtype_by_name(call.name).has_value() ||
         is_named(call, {"asarray", "asanyarray", "split", "array_split", "hsplit", "vsplit", "dsplit",
                         "unstack", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays", "diag"});
}

AliasAnalysis::ViewKind get_view_kind(const Call& call) {
  if (is_named(call, {"ravel", "ascontiguousarray"})) return AliasAnalysis::ViewKind::contiguous;
  const bool is_read_only =
      is_named(call, {"broadcast_to", "diag", "diagonal"}) || call.name.ends_with("sliding_window_view");
  return is_read_only ? AliasAnalysis::ViewKind::read_only : AliasAnalysis::ViewKind::writable;
}

/// Whether an argument such as `order="F"` may select the layout.
bool has_string_argument(std::span<const Value> arguments) {
  return std::ranges::contains(arguments, Value::Kind::string, &Value::kind);
}

bool returns_c_contiguous(const Call& call) {
  return is_named(call, {"zeros", "ones", "empty", "full", "eye", "identity"}) ||
         (call.name == "copy" && call.prefix == Prefix::method);
}

/// Whether the axes of the result are in C order in NumPy's memory if those of all arrays so far are.
bool keeps_axis_order(const Call& call) {
  return (call.function->traits & trait::shape_dependent) == 0 ||
         (call.function->traits & trait::reduction) != 0 || returns_c_contiguous(call) ||
         is_named(call, {"reshape", "expand_dims", "squeeze", "flip", "shape"});
}

void require_update_target(const Emitter& emitter, const Value& target) {
  if (target.is(Value::Kind::unknown) || is_mutable_array(emitter, target)) return;
  if (target.is_list) {
    emitter.throw_error(Error::Kind::unsupported,
                        {"a list cannot be updated; convert it with `np.array`, or build a new list"});
  }
  emitter.throw_error(Error::Kind::type, {"only an array can be updated, not ",
                                          target.is_numeric() ? "a scalar" : describe_value(target)});
}

/// Converts the result of a ufunc to the type of its output `target`.
Value convert_to_target(Emitter& emitter, const Value& result, const Value& target, bool is_unsafe = false) {
  if (!is_unsafe && !can_cast_same_kind(result.as_weak(false), target.dtype)) {
    emitter.throw_error(Error::Kind::type, {"an update in place keeps the dtype ", name_of(target.dtype),
                                            ", to which the result of type ", name_of(result.dtype),
                                            " cannot be cast by the rule \"same_kind\""});
  }
  if (target.is(Value::Kind::masked) && result.is(Value::Kind::masked) && result.mask == target.mask &&
      emitter.get_builder().shape(result.id) == emitter.get_builder().shape(target.id)) {
    Value converted = result;
    converted.id = emitter.cast(result.id, target.dtype).id;
    converted.dtype = target.dtype;
    return converted;
  }
  const Value array = to_numeric(emitter, result);
  const ir::Shape shape = emitter.get_shape(to_numeric(emitter, target));
  if (!ir::broadcasts_to(emitter.get_shape(array), shape)) {
    emitter.throw_error(Error::Kind::value, {"an update in place keeps the shape ", ir::to_string(shape),
                                             ", to which the result of shape ",
                                             ir::to_string(emitter.get_shape(array)), " does not broadcast"});
  }
  Value converted = emitter.broadcast(emitter.to_term(array).cast_to(target.dtype), shape).to_value();
  converted.is_predicated = result.is_predicated;
  return converted;
}

}  // namespace

void AbstractInterpreter::ensure_storage(Value& value) {
  if (tree_.has_updates) aliases_.ensure_storage(value);
}

Value AbstractInterpreter::read_value(const Value& value) {
  return tree_.has_updates ? aliases_.read(value) : value;
}

std::optional<AffineAccess> AbstractInterpreter::find_moving_view(const Value& base, const Value& key) {
  if (aliases_.get_trace_count() == 0 || !base.is(Value::Kind::array) || !key.is_known()) return std::nullopt;
  std::optional<AffineAccess> access = resolve_affine_key(emitter_, emitter_.get_shape(base), key);
  if (access) emitter_.require_unpredicated(base);
  return access;
}

Value AbstractInterpreter::read_subscript(Value base, const Value& key) {
  ensure_storage(base);
  const std::optional<AffineAccess> access = find_moving_view(base, key);
  const auto derive = [&](const Value& source) {
    return access ? emitter_.make_array_value(emit_load(emitter_.get_builder(), source.id, *access))
                  : apply_subscript(emitter_, source, key);
  };
  Value result = labels_.label_subscript(base, key, derive(base));
  if (!tree_.has_updates) return result;
  if (base.is(Value::Kind::tuple)) {
    // An index that is not a compile-time constant may select any item.
    if (result.is(Value::Kind::tuple) || (result.storage != Storage::unshared) || emitter_.get_rank(key) > 0)
      return result;
    const std::optional<Number> index = pins_aliases_ ? specialize_value(key) : std::nullopt;
    return index ? apply_subscript(emitter_, base, Value::from_number(*index))
                 : aliases_.add_possible_alias(result, base.items);
  }
  result.storage = Storage::unshared;
  const std::span<const Value> items = get_items(key);
  const auto is_index_array = [](const Value& item) { return item.is_known() && item.is_ndarray; };
  if ((key.is_known() && !is_basic_key(emitter_, key)) || std::ranges::any_of(items, is_index_array)) {
    if (emitter_.get_rank(result) > 1) aliases_.allow_permuted_layouts();
    return result;
  }
  const bool is_scalar = result.is_numeric() && emitter_.get_rank(result) == 0 &&
                         !std::ranges::contains(items, Value::Kind::ellipsis, &Value::kind);
  if (is_scalar) return result;
  return aliases_.add_view(base, result, derive, AliasAnalysis::ViewKind::writable, &key);
}

Value AbstractInterpreter::alias_call_result(const Call& call, std::span<const Value> arguments,
                                             const Value& result) {
  const bool is_view = (call.function->traits & trait::aliases_argument) != 0;
  const bool may_be_view = is_view || may_return_view(call);
  if ((has_string_argument(arguments) || !keeps_axis_order(call)) &&
      (emitter_.get_rank(result) > 1 || result.is(Value::Kind::tuple)))
    aliases_.allow_permuted_layouts();
  if (call.name.starts_with("histogram") && result.is(Value::Kind::tuple)) {
    // The edges are the argument `bins` itself if that is an array.
    std::vector<Value> items(std::from_range, result.items);
    const Value& bins = arguments[call.name == "histogram2d" ? 2 : 1];
    for (Value& item : items)
      item = aliases_.add_possible_alias(item, std::span(&bins, &item == items.data() ? 0 : 1));
    return emitter_.pack_items(std::move(items));
  }
  if (!result.is_known()) {
    const bool has_many_sources =
        call.name.starts_with("atleast_") || is_named(call, {"broadcast_arrays", "meshgrid", "einsum"});
    return may_be_view
               ? aliases_.add_possible_alias(result, has_many_sources ? arguments : arguments.first(1))
               : result;
  }

  const auto alias_item = [&](Value item, std::size_t index) {
    const Storage storage = is_view && !result.is(Value::Kind::tuple) ? arguments[0].storage : item.storage;
    item.storage = Storage::unshared;
    if (!may_be_view || storage == Storage::unshared) {
      if (returns_c_contiguous(call) && !has_string_argument(arguments)) aliases_.ensure_storage(item, true);
      return item;
    }
    const auto source = std::ranges::find(arguments, storage, &Value::storage);
    if (source == arguments.end()) return aliases_.add_possible_alias(item, arguments);
    const auto derive = [&](const Value& opaque_source) {
      std::vector<Value> replaced(arguments.begin(), arguments.end());
      std::ranges::replace(replaced, storage, opaque_source, &Value::storage);
      const Value derived = emit_call(emitter_, call, std::move(replaced));
      count_steps(derived.nested_item_count);
      return get_items(derived)[index];
    };
    return aliases_.add_view(*source, item, derive, get_view_kind(call));
  };
  if (!result.is(Value::Kind::tuple)) return alias_item(result, 0);
  std::vector<Value> items;
  for (const Value& item : result.items) ensure_storage(items.emplace_back(alias_item(item, items.size())));
  return emitter_.pack_items(std::move(items)).as_list(result.is_list);
}

bool AbstractInterpreter::is_per_element() const {
  return divergent_loop_count_ > 0 || emitter_.get_rank(emitter_.guard) > 0;
}

Value AbstractInterpreter::update_variable(const Value& target, const Value& result) {
  if (target.is_list) require_update_target(emitter_, target);
  if (target.storage == Storage::unshared || target.weak || is_per_element()) return result;
  if (!target.is_known() || !result.is_known()) return aliases_.write_augmented(target, result);
  // pandas assigns the result with its own dtype.
  if (target.dtype != result.dtype) labels_.record_update(target);
  if (target.labels == nullptr) labels_.record_update(aliases_.get_base_contents(target));
  const Value updated = aliases_.write_augmented(target, convert_to_target(emitter_, result, target));
  return labels_.copy_metadata(target.labels, updated.with_labels(result.labels));
}

Value AbstractInterpreter::store_array(const Value& target, Value contents) {
  labels_.record_update(target);
  contents.storage = Storage::unshared;
  contents.labels = contents.is_known() ? target.labels : nullptr;
  if (target.storage == Storage::unshared) return contents;
  labels_.record_update(aliases_.get_base_contents(target));
  aliases_.write(target, contents);
  return aliases_.read(target);
}

void AbstractInterpreter::run_subscript_store(const Node& node) {
  count_operation();
  is_shape_dependent_ = true;
  const bool is_augmented = node.kind == Node::Kind::update_subscript;
  // The stack holds `value, base, key`, or `base, key, base[key], value` if `is_augmented`.
  const std::vector<Value> operands = pop_values(is_augmented ? 4 : 3);
  const Value& base = operands[is_augmented ? 0 : 1];
  const Value& key = operands[is_augmented ? 1 : 2];
  Value value = operands[is_augmented ? 3 : 0];
  emitter_.begin_operation(node.source_offset,
                           base.is_predicated || key.is_predicated || value.is_predicated);
  require_update_target(emitter_, base);
  Value contents = emitter_.merge_unknown(base, emitter_.merge_unknown(key, value));
  if (contents.is_known()) {
    labels_.check_subscript_store(base, key, value);
    if (is_augmented && is_mutable_array(emitter_, operands[2]))
      value = convert_to_target(emitter_, value, operands[2]);
    if (const std::optional<AffineAccess> access = find_moving_view(base, key)) {
      // The elements of one iteration are converted and broadcast like a whole array.
      ir::Builder& builder = emitter_.get_builder();
      const Value elements = emitter_.make_array_value(emit_load(builder, base.id, *access));
      const Value whole_key =
          access->shape.empty() && !std::ranges::contains(get_items(key), Value::Kind::ellipsis, &Value::kind)
              ? emitter_.pack_items({})
              : Value::from_kind(Value::Kind::ellipsis);
      const ir::ValueId assigned = assign_subscript(emitter_, elements, whole_key, value).id;
      contents = emitter_.make_array_value(
          emit_store(builder, emitter_.get_shape(base), {base.id, assigned, *access}));
    } else {
      contents = assign_subscript(emitter_, base.as_weak(false), key, value);
    }
  }
  contents = store_array(base, contents);
  if (tree_.has_pure_updates) stack_.push_back(contents);
}

Value AbstractInterpreter::call_update_function(const Call& call, std::vector<Value> arguments,
                                                Dependency dependency) {
  is_shape_dependent_ = true;
  const Value target = arguments[0];
  require_update_target(emitter_, target);
  Value contents = Value::make_unknown(dependency);
  if (dependency == Dependency::none) {
    arguments[0] = to_numeric(emitter_, target).as_weak(false);
    contents = labels_.invoke_function(call, std::move(arguments));
  }
  contents = store_array(target, contents);
  return tree_.has_pure_updates ? contents : Value::from_kind(Value::Kind::none);
}

Value AbstractInterpreter::store_outputs(const Call& call, std::span<const Value> written_arguments,
                                         const Value& result) {
  const auto get_argument = [&](Index index) {
    return index == no_index ? Value::from_kind(Value::Kind::none) : written_arguments[index];
  };
  const Value outputs = get_argument(call.output);
  const Value mask = get_argument(call.mask);
  const Value casting = get_argument(call.casting);
  const bool is_unsafe = casting.is(Value::Kind::string) && casting.text == "unsafe";
  if (casting.is_given() && !is_unsafe && !(casting.is(Value::Kind::string) && casting.text == "same_kind"))
    emitter_.throw_error(Error::Kind::unsupported, {"`casting` must be \"same_kind\" or \"unsafe\""});
  const std::span<const Value> results = get_items(result);
  if (outputs.is_given() && get_items(outputs).size() != results.size()) {
    emitter_.throw_error(Error::Kind::value, {"`out` needs one array for each of the ",
                                              to_string(results.size()), " results of `", call.name, "`"});
  }
  labels_.record_update(mask);
  std::vector<Value> items;
  for (Value item : results) {
    labels_.record_update(item);
    const Value target = outputs.is_given() ? read_value(get_items(outputs)[items.size()]) : outputs;
    if (target.is_given()) require_update_target(emitter_, target);
    if (const Value unknown = emitter_.merge_unknown(emitter_.merge_unknown(item, mask), target);
        !unknown.is_known()) {
      item = unknown;
    } else if (!call.is_ufunc && target.is_given()) {
      item = to_numeric(emitter_, item);
      if (emitter_.get_shape(item) != emitter_.get_shape(to_numeric(emitter_, target)))
        emitter_.throw_error(Error::Kind::value,
                             {"`out` must have the shape ", ir::to_string(emitter_.get_shape(item))});
      // NumPy's reductions would accumulate in the dtype of `out`.
      if (item.dtype != target.dtype)
        emitter_.throw_error(Error::Kind::unsupported,
                             {"`out` of `", call.name, "` must have the dtype ", name_of(item.dtype)});
    } else {
      if (mask.is_given()) {
        // Without `out`, NumPy leaves the other elements uninitialized.
        const Term others =
            emitter_.convert_value(target.is_given() ? to_numeric(emitter_, target) : Value::from_bool(false),
                                   target.is_given() ? target.dtype : item.dtype);
        const Term selected = emitter_.to_term(
            target.is_given() ? convert_to_target(emitter_, to_numeric(emitter_, item), target, is_unsafe)
                              : to_numeric(emitter_, item));
        item = where(emitter_.to_term(to_numeric(emitter_, mask)), selected, others)
                   .to_value()
                   .with_labels(item.labels);
      }
      if (target.is_given()) item = convert_to_target(emitter_, item, target, is_unsafe);
    }
    ensure_storage(items.emplace_back(target.is_given() ? store_array(target, item) : item));
  }
  return result.is(Value::Kind::tuple) ? emitter_.pack_items(std::move(items)) : items[0];
}

}  // namespace fw::frontend
