#include <algorithm>

#include "frontend/arrays.hpp"
#include "frontend/keys.hpp"
#include "frontend/weak_arithmetic.hpp"

namespace fw::frontend {
namespace {

/// Several indices become one, along the merged indexed axes of `table`.
Value gather_by_indices(Emitter& emitter, Term table, const ResolvedKey& key) {
  const IndexArrays indices = broadcast_indices(emitter, key);
  const Dims extents(std::span(key.view.shape).subspan(key.leading_rank, key.indices.size()));
  // A gather checks its index itself, but its error message names axis 0.
  const bool is_first_axis = key.source_axes == Dims{0};
  const Term index = is_first_axis ? indices.terms.front()
                                   : emit_index_offset(emitter, key, indices, get_element_strides(extents));
  if (extents.size() > 1) {
    table.id = emitter.get_builder().reshape(
        table.id, replace_axes(key.view.shape, key.leading_rank, extents.size(), {extents.product()}));
  }
  const MaskScope scope(emitter, indices.mask);
  const Value result = emit_axis_gather(emitter, table, key.leading_rank, index).to_value();
  return indices.mask ? make_masked(emitter, result, *indices.mask) : result;
}

Value subscript_array(Emitter& emitter, const Value& array, const Value& key) {
  const ir::Shape shape = emitter.get_shape(array);
  const ResolvedKey resolved = resolve_key(emitter, shape, key, /*pins_indices=*/false);
  check_labelled_key(emitter, array, resolved);
  const bool is_gather = !resolved.indices.empty() && !resolved.mask;
  if (is_gather || !resolved.view.is_identity(shape)) emitter.require_unpredicated(array);
  const Term view = emitter.view(emitter.to_term(array), resolved.view);
  if (is_gather) return gather_by_indices(emitter, view, resolved);
  return resolved.mask ? make_masked(emitter, view.to_value(), *resolved.mask) : view.to_value();
}

Value subscript_masked(Emitter& emitter, const Value& masked, const Value& key) {
  const std::optional<FullValueKey> translated = translate_masked_key(emitter, masked, key);
  if (!translated) return subscript_array(emitter, compact_masked(emitter, masked), key);
  const Value result = subscript_array(emitter, get_full_value(masked), translated->key);
  return translated->mask ? make_masked(emitter, result, *translated->mask) : result;
}

bool has_only_weak_numbers(const Value& value) {
  return value.is(Value::Kind::tuple) ? std::ranges::all_of(value.items, has_only_weak_numbers) : value.weak;
}

/// Whether stacking the items changes none of them.
bool has_uniform_items(const Emitter& emitter, const Value& tuple) {
  return std::ranges::all_of(tuple.items, [&](const Value& item) {
    return item.is_numeric() && item.labels == nullptr && emitter.have_same_type(item, tuple.items.front());
  });
}

Value subscript_tuple(Emitter& emitter, const Value& tuple, const Value& key) {
  const auto size = static_cast<std::int64_t>(tuple.items.size());
  if (key.is(Value::Kind::slice)) {
    const SliceRange range = resolve_slice(emitter, key, size);
    std::vector<Value> items(range.count);
    for (std::int64_t index = 0; index < range.count; ++index)
      items[index] = tuple.items[range.start + index * range.step];
    return emitter.pack_items(std::move(items)).as_list(tuple.is_list);
  }
  if (!key.is(Value::Kind::array) || emitter.get_constant_number(key)) {
    return tuple.items[normalize_index(emitter, key, size, "a tuple")];
  }
  if (!tuple.is_known()) return Value::make_unknown(tuple.dependency);
  if (!has_uniform_items(emitter, tuple) && !is_float(key.dtype)) {
    const std::optional<Number> index = emitter.get_scalar_recorder().pin_value(key);
    if (index && index->integer >= -size && index->integer < size)
      return tuple.items[normalize_index(emitter, key, size, "a tuple")];
  }
  Value stacked = to_numeric(emitter, tuple);
  if (tuple.depth > 1 && has_only_weak_numbers(tuple)) stacked.kind = Value::Kind::sequence;
  const Value item = apply_subscript(emitter, stacked, key);
  return std::ranges::all_of(tuple.items, &Value::weak) ? item.as_weak() : item;
}

}  // namespace

bool is_basic_key(const Emitter& emitter, const Value& key) {
  return !key.is_list && std::ranges::none_of(get_items(key), [&](const Value& item) {
    return item.is(Value::Kind::tuple) || item.is_list || is_masked(item) || emitter.get_rank(item) > 0 ||
           (item.is_numeric() && item.dtype == DType::boolean);
  });
}

Value apply_subscript(Emitter& emitter, const Value& base, const Value& key) {
  if (base.is(Value::Kind::tuple) && key.is_known()) return subscript_tuple(emitter, base, key);
  if (!base.is_known() || !key.is_known()) return emitter.merge_unknown(base, key);
  Value result = is_masked(base) ? subscript_masked(emitter, base, key)
                                 : subscript_array(emitter, to_numeric(emitter, base), key);
  // A masked value has no labels, and the reductions of a DataArray need them to skip NaN.
  if (base.labels != nullptr && is_masked(result)) {
    emitter.throw_error(
        Error::Kind::unsupported,
        {"a mask as the subscript of a DataArray selects its coordinates too; for NumPy's indexing, "
         "write `np.asarray(x)[mask]`"});
  }
  if (base.is(Value::Kind::sequence)) {
    if (is_masked(result))
      emitter.throw_error(Error::Kind::type,
                          {"a list cannot be indexed by a mask; convert it with `np.array`"});
    if (emitter.get_rank(result) == 0 || emitter.get_rank(key) > 0) return to_python_number(emitter, result);
    return {.id = result.id, .kind = Value::Kind::sequence, .dtype = result.dtype, .is_list = true};
  }
  if (is_basic_key(emitter, key) && (is_masked(result) || emitter.get_rank(result) > 0))
    result.storage = base.storage;
  return result;
}

}  // namespace fw::frontend
