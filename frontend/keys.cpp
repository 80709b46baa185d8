#include "frontend/keys.hpp"

#include <algorithm>

#include "frontend/affine_shapes.hpp"
#include "frontend/arrays.hpp"

namespace fw::frontend {
namespace {

/// A list of indices is an array, where a tuple has an item for each axis.
std::span<const Value> get_key_items(const Value& key) {
  return key.is_list ? std::span(&key, 1) : get_items(key);
}

bool is_index_item(const Value& item) {
  return !item.is(Value::Kind::none) && !item.is(Value::Kind::slice) && !item.is(Value::Kind::ellipsis);
}

/// Converts an index to a number, an array or a masked integer array.
Value convert_index_item(Emitter& emitter, const Value& item) {
  if (item.is(Value::Kind::tuple) && item.items.empty())
    return emitter.broadcast(emitter.constant(DType::int64, 0), {0}).to_value();
  const bool is_convertible = item.is(Value::Kind::tuple) || item.is(Value::Kind::sequence) ||
                              (is_masked(item) && item.dtype == DType::boolean);
  const Value index = is_convertible ? to_numeric(emitter, item) : item;
  if ((!index.is_numeric() && !is_masked(index)) || is_float(index.dtype)) {
    emitter.throw_error(
        Error::Kind::index,
        {"a subscript is an integer, a slice, `None`, `...` or an array of integers or bools, not ",
         describe_value(index), "; cast it with `astype(np.int64)`"});
  }
  return index;
}

/// Translates the items of a key, from the first axis to the last.
class KeyResolver {
 public:
  KeyResolver(Emitter& emitter, const ir::Shape& shape, bool pins_indices)
      : emitter_(emitter), source_shape_(shape), pins_indices_(pins_indices) {}

  ResolvedKey resolve_items(std::vector<Value> items) {
    for (Value& item : items) {
      if (is_index_item(item)) item = convert_index_item(emitter_, item);
    }
    // Beside another varying index, a constant turns a gather along two axes into one along a single axis.
    pins_indices_ = pins_indices_ || std::ranges::count_if(items, [&](const Value& item) {
                                       return is_index_item(item) && !emitter_.get_constant_number(item);
                                     }) > 1;
    const std::size_t ellipsis_axis_count = count_unindexed_axes(items);
    for (std::size_t position = 0; position < items.size(); ++position) {
      const Value& item = items[position];
      if (item.is(Value::Kind::ellipsis)) {
        for (std::size_t count = 0; count < ellipsis_axis_count; ++count) add_whole_axis();
      } else if (item.is(Value::Kind::none)) {
        add_axis(1);
      } else if (item.is(Value::Kind::slice)) {
        add_sliced_axis(resolve_slice(emitter_, item, get_next_extent()));
      } else {
        // NumPy puts the axes of the index arrays at the position of the indices if those are adjacent, and
        // otherwise first.
        if (position == 0 || !is_index_item(items[position - 1]))
          key_.leading_rank = std::exchange(has_index_, true) ? 0 : key_.view.shape.size();
        item.dtype == DType::boolean ? add_mask(item) : add_index(item);
      }
    }
    while (key_.view.axis.size() < source_shape_.size()) add_whole_axis();
    group_indexed_axes();
    key_.mask = find_mask();
    return std::move(key_);
  }

 private:
  [[nodiscard]] std::size_t count_unindexed_axes(std::span<const Value> items) const {
    if (std::ranges::count(items, Value::Kind::ellipsis, &Value::kind) > 1)
      emitter_.throw_error(Error::Kind::index, {"a subscript has at most one `...`"});
    std::size_t indexed_axis_count = std::ranges::count(items, Value::Kind::slice, &Value::kind);
    for (const Value& item : items) {
      if (is_index_item(item))
        indexed_axis_count += item.dtype == DType::boolean ? emitter_.get_rank(item) : 1;
    }
    if (indexed_axis_count > source_shape_.size()) {
      emitter_.throw_error(Error::Kind::index,
                           {"too many indices: the array has ", to_string(source_shape_.size()),
                            " axes, but ", to_string(indexed_axis_count), " are indexed"});
    }
    return source_shape_.size() - indexed_axis_count;
  }

  [[nodiscard]] std::int64_t get_next_axis() const { return std::ssize(key_.view.axis); }
  [[nodiscard]] std::int64_t get_next_extent() const { return source_shape_[get_next_axis()]; }

  void add_axis(std::int64_t extent) {
    require_rank(emitter_, key_.view.shape.size() + 1);
    key_.view.shape.push_back(extent);
  }

  void map_source_axis(std::int64_t start, std::int64_t step, std::int64_t axis) {
    key_.view.start.push_back(start);
    key_.view.step.push_back(step);
    key_.view.axis.push_back(axis);
  }

  void add_sliced_axis(const SliceRange& range) {
    map_source_axis(range.start, range.step, std::ssize(key_.view.shape));
    add_axis(range.count);
  }

  void add_whole_axis() { add_sliced_axis({0, 1, get_next_extent()}); }

  /// Records `index` for the axis of the view that is added next.
  void record_index(const Value& index) {
    indexed_view_axes_.push_back(std::ssize(key_.view.shape));
    key_.source_axes.push_back(get_next_axis());
    key_.indices.push_back(index);
  }

  void add_index(const Value& item) {
    const std::optional<Number> constant =
        pins_indices_ ? emitter_.get_scalar_recorder().pin_value(item) : emitter_.get_constant_number(item);
    // An out-of-bounds constant is an error only for the elements that reach this subscript.
    const std::int64_t extent = get_next_extent();
    const bool is_out_of_bounds = constant && (constant->integer < -extent || constant->integer >= extent);
    if (constant && !(is_out_of_bounds && emitter_.may_be_unreached())) {
      map_source_axis(normalize_index(emitter_, item, extent, "axis " + to_string(get_next_axis())), 0, -1);
    } else {
      record_index(item);
      add_whole_axis();
    }
  }

  /// A 0-d mask indexes a new axis of extent 1.
  void add_mask(const Value& item) {
    const ir::Shape shape = emitter_.get_shape(item);
    if (shape.empty()) {
      record_index(emit_nonzero_indices(emitter_, emitter_.broadcast(emitter_.to_term(item), {1})).front());
      return add_axis(1);
    }
    const std::vector<Value> indices = emit_nonzero_indices(emitter_, emitter_.to_term(item));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != get_next_extent() && shape[axis] != 0) {
        emitter_.throw_error(Error::Kind::index,
                             {"a mask does not match the indexed array along axis ",
                              to_string(get_next_axis()), ": the array's size is ",
                              to_string(get_next_extent()), ", and the mask's is ", to_string(shape[axis])});
      }
      record_index(indices[axis]);
      add_whole_axis();
    }
  }

  /// Permutes the view's axes so that the indexed ones follow the leading ones.
  void group_indexed_axes() {
    ir::ViewMap& view = key_.view;
    Dims order;
    for (std::int64_t axis = 0; axis < std::ssize(view.shape); ++axis) {
      if (!std::ranges::contains(indexed_view_axes_, axis)) order.push_back(axis);
    }
    order = replace_axes(order, key_.leading_rank, 0, indexed_view_axes_);
    const ir::Shape shape = view.shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) view.shape[axis] = shape[order[axis]];
    for (std::int64_t& axis : view.axis) {
      if (axis >= 0) axis = std::ranges::find(order, axis) - order.begin();
    }
  }

  /// Returns the mask of which the indices are the `nonzero`, if it has the shape of the indexed axes.
  std::optional<Mask> find_mask() {
    if (key_.indices.empty() || !is_masked(key_.indices.front())) return std::nullopt;
    const Term mask{&emitter_, key_.indices.front().mask};
    const auto indexed_extents = std::span(key_.view.shape).subspan(key_.leading_rank, key_.indices.size());
    const auto is_same_index = [](const Value& a, const Value& b) {
      return is_masked(a) && a.id == b.id && get_mask(a) == get_mask(b);
    };
    if (!std::ranges::equal(emitter_.get_builder().shape(mask.id), indexed_extents) ||
        !std::ranges::equal(key_.indices, emit_nonzero_indices(emitter_, mask), is_same_index))
      return std::nullopt;
    if (key_.get_trailing_rank() > 0) emitter_.require_unpredicated(mask.to_value());
    return Mask{mask.id, key_.get_trailing_rank()};
  }

  Emitter& emitter_;
  ir::Shape source_shape_;
  bool pins_indices_;
  bool has_index_ = false;
  Dims indexed_view_axes_;
  ResolvedKey key_;
};

bool is_whole_slice(const Value& item) {
  return item.is(Value::Kind::slice) && std::ranges::none_of(item.items, &Value::is_given);
}

}  // namespace

SliceRange resolve_slice(Emitter& emitter, const Value& slice, std::int64_t extent) {
  const Value& given_step = slice.items[2];
  const std::int64_t step =
      given_step.is_given() ? require_constant_integer(emitter, given_step, "a slice's step") : 1;
  if (step == 0) emitter.throw_error(Error::Kind::value, {"a slice's step cannot be zero"});
  const std::int64_t low = step < 0 ? -1 : 0;
  const std::int64_t high = extent + low;
  const auto resolve_bound = [&](const Value& value, std::int64_t default_value) {
    if (!value.is_given()) return default_value;
    const std::int64_t position = require_constant_integer(emitter, value, "a slice's bound");
    PositionTrace::record_position({extent, position});
    return std::clamp(position < 0 ? position + extent : position, low, high);
  };
  const std::int64_t start = resolve_bound(slice.items[0], step < 0 ? high : low);
  const std::int64_t stop = resolve_bound(slice.items[1], step < 0 ? low : high);
  const std::int64_t distance = step < 0 ? start - stop : stop - start;
  if (distance <= 0) return {};
  PositionTrace::record_position({distance, 0, step});
  return {start, step, (distance - 1) / std::abs(step) + 1};
}

std::int64_t normalize_index(Emitter& emitter, const Value& index, std::int64_t extent,
                             std::string_view container) {
  const std::int64_t position = require_constant_integer(emitter, index, "an index");
  PositionTrace::record_position({extent, position});
  if (position < -extent || position >= extent) {
    emitter.throw_error(Error::Kind::index, {"index ", to_string(position), " is out of bounds for ",
                                             container, " with size ", to_string(extent)});
  }
  return position < 0 ? position + extent : position;
}

ResolvedKey resolve_key(Emitter& emitter, const ir::Shape& shape, const Value& key, bool pins_indices) {
  const std::span<const Value> items = get_key_items(key);
  return KeyResolver(emitter, shape, pins_indices).resolve_items({items.begin(), items.end()});
}

void check_labelled_key(const Emitter& emitter, const Value& base, const ResolvedKey& key) {
  const auto is_array = [&](const Value& index) { return is_masked(index) || emitter.get_rank(index) > 0; };
  if (base.labels == nullptr || std::ranges::count_if(key.indices, is_array) < 2) return;
  emitter.throw_error(
      Error::Kind::unsupported,
      {"xarray applies several index arrays to their axes separately, and takes only 1-D masks; for "
       "NumPy's indexing, write `np.asarray(x)`"});
}

IndexArrays broadcast_indices(Emitter& emitter, const ResolvedKey& key) {
  std::vector<Value> indices = key.indices;
  IndexArrays arrays;
  arrays.mask = align_masked_operands(emitter, indices);
  if (arrays.mask) arrays.mask->trailing_rank += key.get_trailing_rank();
  for (const Value& index : indices) {
    const ir::Shape shape = emitter.get_shape(index);
    const std::optional<ir::Shape> common_shape = ir::broadcast(arrays.shape, shape);
    if (!common_shape) {
      emitter.throw_error(Error::Kind::index, {"index arrays of shapes ", ir::to_string(arrays.shape),
                                               " and ", ir::to_string(shape), " do not broadcast together"});
    }
    arrays.shape = *common_shape;
    require_rank(emitter, key.leading_rank + shape.size() + key.get_trailing_rank());
    const Term term = emitter.convert_value(index, DType::int64);
    arrays.terms.push_back(
        shape.empty() ? term : emitter.reshape(term, append_unit_axes(shape, key.get_trailing_rank())));
  }
  return arrays;
}

Term emit_index_offset(Emitter& emitter, const ResolvedKey& key, const IndexArrays& indices,
                       std::span<const std::int64_t> strides) {
  const MaskScope scope(emitter, indices.mask);
  std::optional<Term> offset;
  for (std::size_t position = 0; position < indices.terms.size(); ++position) {
    Term term = emitter.wrap_index(indices.terms[position], key.view.shape[key.leading_rank + position],
                                   key.source_axes[position]);
    if (strides[position] != 1) term = term * emitter.runtime_constant(strides[position]);
    offset = offset ? *offset + term : term;
  }
  return offset ? *offset : emitter.constant(DType::int64, 0);
}

Term emit_axis_gather(Emitter& emitter, Term table, std::size_t axis, Term index) {
  const ir::Shape shape = emitter.get_builder().shape(table.id);
  const std::size_t index_rank = emitter.get_builder().shape(index.id).size();
  const std::size_t trailing_rank = shape.size() - axis - 1;
  // The IR gathers along a table's first axis, and broadcasts its other axes with the index.
  const std::size_t padding_rank = axis == 0 || index_rank == 0 ? 0 : index_rank - trailing_rank;
  require_rank(emitter, shape.size() + padding_rank);
  ir::ViewMap map = ir::ViewMap::identity(shape);
  map.shape = Dims::filled(shape.size() + padding_rank, 1);
  for (std::size_t source_axis = 0; source_axis < shape.size(); ++source_axis) {
    const std::size_t view_axis = source_axis == axis  ? 0
                                  : source_axis < axis ? source_axis + 1
                                                       : source_axis + padding_rank;
    map.shape[view_axis] = shape[source_axis];
    map.axis[source_axis] = static_cast<std::int64_t>(view_axis);
    map.step[source_axis] = 1;
  }
  return emitter.emit_guarded(ir::Opcode::gather, {emitter.view(table, map).id, index.id}, table.get_dtype());
}

std::optional<FullValueKey> translate_masked_key(Emitter& emitter, const Value& masked, const Value& key) {
  const std::span<const Value> given_items = get_key_items(key);
  std::vector<Value> items(given_items.begin(), given_items.end());
  const std::size_t compacted_axis = get_leading_rank(emitter, masked);
  const std::size_t rank = compacted_axis + 1 + masked.trailing_rank;
  const auto is_nested_mask = [&](const Value& item) {
    return is_masked(item) && item.dtype == DType::boolean && item.mask == masked.mask &&
           get_leading_rank(emitter, item) == 0;
  };
  const auto count_axes = [&](const Value& item) -> std::size_t {
    if (is_nested_mask(item)) return 1 + item.trailing_rank;
    return item.is(Value::Kind::none) || item.is(Value::Kind::ellipsis) ? 0 : 1;
  };
  std::size_t indexed_axis_count = 0;
  for (const Value& item : items) {
    const bool is_scalar_index = item.is_numeric() && is_integer(item.dtype) && emitter.get_rank(item) == 0;
    if (is_index_item(item) && !is_scalar_index && !is_nested_mask(item)) return std::nullopt;
    indexed_axis_count += count_axes(item);
  }
  const auto ellipsis_count = std::ranges::count(items, Value::Kind::ellipsis, &Value::kind);
  const auto nested_mask_count = std::ranges::count_if(items, is_nested_mask);
  // An ellipsis separates indices even if it stands for no axis, which its expansion would not do.
  if (indexed_axis_count > rank || ellipsis_count > 1 || nested_mask_count > 1 ||
      (nested_mask_count == 1 && ellipsis_count == 1 && indexed_axis_count == rank))
    return std::nullopt;
  const Value none = Value::from_kind(Value::Kind::none);
  const Value whole_slice = emitter.pack_items({none, none, none}, Value::Kind::slice);
  auto item = std::ranges::find(items, Value::Kind::ellipsis, &Value::kind);
  items.insert(item == items.end() ? item : items.erase(item), rank - indexed_axis_count, whole_slice);

  std::size_t axis = 0;
  for (item = items.begin(); axis + count_axes(*item) <= compacted_axis; ++item) axis += count_axes(*item);
  if (axis == compacted_axis && is_nested_mask(*item)) {
    *item = (Term{&emitter, item->id} & emit_aligned_mask(emitter, get_mask(*item))).to_value();
    return FullValueKey{emitter.pack_items(std::move(items)), std::nullopt};
  }
  if (nested_mask_count > 0 || !is_whole_slice(*item)) return std::nullopt;
  const Mask mask{masked.mask,
                  static_cast<std::size_t>(std::count_if(
                      item + 1, items.end(), [](const Value& later) { return !is_index_item(later); }))};
  items.insert(item, emitter.get_builder().shape(masked.mask).size() - 1, whole_slice);
  return FullValueKey{emitter.pack_items(std::move(items)), mask};
}

}  // namespace fw::frontend
