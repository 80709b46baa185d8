#include "frontend/labels.hpp"

#include <algorithm>
#include <iterator>
#include <ranges>

#include "frontend/arrays.hpp"
#include "frontend/functions.hpp"

namespace fw::frontend {
namespace {

std::vector<std::int64_t> list_axes(std::size_t rank) {
  return std::views::iota(-static_cast<std::int64_t>(rank), std::int64_t{0}) | std::ranges::to<std::vector>();
}

std::vector<std::size_t> unite_sorted(std::span<const std::size_t> a, std::span<const std::size_t> b) {
  std::vector<std::size_t> united;
  std::ranges::set_union(a, b, std::back_inserter(united));
  return united;
}

/// Whether broadcasting by position and by dimension name give the same result for `value`.
bool is_in_layout_order(const Value& value) {
  return value.labels == nullptr || value.labels->axes == list_axes(value.labels->axes.size());
}

/// Whether pandas and xarray return a labelled array from this elementwise function, as they do from every
/// ufunc.
bool keeps_labels(const Call& call, const Value& operand) {
  if (call.name == "real" || call.name == "imag") return !is_series(operand);
  if (call.prefix == Prefix::math) return true;  // applied per element; Python rejects an array
  return (call.function->traits & trait::drops_labels) == 0 || call.prefix == Prefix::method;
}

}  // namespace

Value LabelPropagator::label_input(const Value& value, const Labels& labels, std::size_t input) {
  if (labels.library == ArrayLibrary::numpy) return value;
  return value.with_labels(&labels_.emplace_back(labels.library, labels.axes, std::vector{input},
                                                 std::vector{input}, labels.axes));
}

const Labels* LabelPropagator::merge_labels(std::span<const Value> operands) {
  const auto first =
      std::ranges::find_if(operands, [](const Value& value) { return value.labels != nullptr; });
  if (first == operands.end()) return nullptr;
  Labels merged = *first->labels;
  std::size_t unlabelled_rank = 0;
  for (const Value& operand : operands) {
    if (operand.labels == nullptr) {
      unlabelled_rank = std::max(unlabelled_rank,
                                 operand.is(Value::Kind::tuple) ? operand.depth : emitter_.get_rank(operand));
      continue;
    }
    if (operand.labels->library != merged.library) trace_.matches_library = false;
    merged.library = std::max(merged.library, operand.labels->library);
    // xarray orders a result's dimensions by their first appearance.
    for (const auto [axis, dimension] : std::views::zip(operand.labels->axes, operand.labels->dimensions)) {
      check_alignment(merged, axis, dimension);
      if (std::ranges::contains(merged.axes, axis)) continue;
      merged.axes.push_back(axis);
      merged.dimensions.push_back(dimension);
    }
    merged.inputs = unite_sorted(merged.inputs, operand.labels->inputs);
    merged.metadata_inputs = unite_sorted(merged.metadata_inputs, operand.labels->metadata_inputs);
  }
  // An unlabelled array broadcasts against the labelled array's dimension order, and cannot add dimensions.
  if (unlabelled_rank > 0 && merged.axes != list_axes(merged.axes.size())) trace_.matches_library = false;
  if (unlabelled_rank > merged.axes.size()) {
    trace_.matches_library = false;
    if (merged.library == ArrayLibrary::pandas) return nullptr;
    merged.axes = list_axes(unlabelled_rank);
    merged.dimensions.assign(unlabelled_rank, 0);
  }
  return merged == *first->labels ? first->labels : &labels_.emplace_back(std::move(merged));
}

void LabelPropagator::check_alignment(const Labels& labels, std::int64_t axis, std::int64_t dimension) const {
  for (const auto [known_axis, known_dimension] : std::views::zip(labels.axes, labels.dimensions)) {
    if (dimension == 0 || known_dimension == 0 || (known_axis == axis) == (known_dimension == dimension))
      continue;
    emitter_.throw_error(
        Error::Kind::value,
        {"a reduction has moved a dimension of one operand to another axis, so that broadcasting by "
         "position and by name differ; pass `keepdims=True` to the reduction"});
  }
}

Value LabelPropagator::copy_metadata(const Labels* source, const Value& value) {
  if (source == nullptr || value.labels == nullptr ||
      value.labels->metadata_inputs == source->metadata_inputs)
    return value;
  Labels& labels = labels_.emplace_back(*value.labels);
  labels.metadata_inputs = source->metadata_inputs;
  return value.with_labels(&labels);
}

Value LabelPropagator::label_elementwise(std::span<const Value> operands, const Value& result) {
  const Labels* labels = merge_labels(operands);
  if (!result.is(Value::Kind::tuple))
    return result.with_labels(result.is(Value::Kind::array) ? labels : nullptr);
  if (labels == nullptr) return result;
  const auto add_labels = [&](const Value& item) { return item.with_labels(labels); };
  return emitter_.pack_items(result.items | std::views::transform(add_labels) |
                             std::ranges::to<std::vector>());
}

void LabelPropagator::check_subscript(const Value& base) const {
  if (!is_series(base)) return;
  emitter_.throw_error(Error::Kind::unsupported,
                       {"pandas selects and aligns the elements of a Series by label; to index by position, "
                        "pass its `.to_numpy()` or write `np.asarray(x)`"});
}

void LabelPropagator::check_subscript_store(const Value& base, const Value& key, const Value& value) {
  if (!key.is(Value::Kind::array) || key.dtype != DType::boolean) check_subscript(base);
  if (!is_in_layout_order(value) || !std::ranges::all_of(get_items(key), is_in_layout_order))
    trace_.matches_library = false;
}

void LabelPropagator::record_update(const Value& target) {
  if (target.labels != nullptr) trace_.matches_library = false;
}

Value LabelPropagator::label_by_position(const Labels& source, const Value& result) {
  trace_.matches_library = false;
  if (source.library == ArrayLibrary::pandas || !result.is(Value::Kind::array)) return result;
  const std::size_t rank = emitter_.get_rank(result);
  return result.with_labels(&labels_.emplace_back(source.library, list_axes(rank), source.inputs,
                                                  source.metadata_inputs, std::vector<std::int64_t>(rank)));
}

Value LabelPropagator::label_subscript(const Value& base, const Value& key, const Value& result) {
  const std::span<const Value> items = get_items(key);
  const bool is_item = base.is(Value::Kind::tuple) && !key.is(Value::Kind::array);
  if (is_item || !result.is_known()) return result;
  if (std::ranges::contains(items, Value::Kind::slice, &Value::kind)) trace_.reorders_elements = true;
  if (!std::ranges::all_of(items, is_in_layout_order) || merge_labels(base.items) != nullptr)
    trace_.matches_library = false;
  return base.labels == nullptr ? result : label_by_position(*base.labels, result);
}

Value LabelPropagator::invoke_reduction(const Call& call, std::vector<Value> arguments) {
  const Labels source = *arguments[0].labels;
  const auto rank = static_cast<std::int64_t>(emitter_.get_rank(arguments[0]));
  std::vector<std::int64_t> reduced_axes = list_axes(rank);
  if (Value& axis = arguments[1]; axis.is_given() && !source.axes.empty()) {
    reduced_axes.clear();
    for (const std::int64_t own_axis : normalize_axes(emitter_, axis, source.axes.size()))
      reduced_axes.push_back(source.axes[own_axis]);
    const auto to_values = std::views::transform(Value::from_integer) | std::ranges::to<std::vector>();
    axis = axis.is(Value::Kind::tuple) ? emitter_.pack_items(reduced_axes | to_values)
                                       : Value::from_integer(reduced_axes[0]);
  }
  const Value result = emit_call(emitter_, call, std::move(arguments));
  // The built-in `sum` and `max` iterate, and so do not skip NaN.
  const bool keeps_axes = std::cmp_equal(emitter_.get_rank(result), rank);
  if (call.prefix == Prefix::none || keeps_axes) trace_.matches_library = false;
  if (source.library == ArrayLibrary::pandas) return result;
  Labels& labels = labels_.emplace_back(source.library, std::vector<std::int64_t>(), source.inputs,
                                        source.metadata_inputs);
  for (const auto [axis, dimension] : std::views::zip(source.axes, source.dimensions)) {
    if (!keeps_axes && std::ranges::contains(reduced_axes, axis)) continue;
    const auto later_count =
        std::ranges::count_if(reduced_axes, [&](std::int64_t other) { return other > axis; });
    labels.axes.push_back(keeps_axes ? axis : axis + later_count);
    labels.dimensions.push_back(dimension);
  }
  return result.with_labels(&labels);
}

Value LabelPropagator::invoke_function(const Call& call, std::vector<Value> arguments) {
  const unsigned traits = call.function->traits;
  const bool is_view = (traits & trait::shape_dependent) != 0 && (traits & trait::aliases_argument) != 0;
  if (is_view) trace_.reorders_elements = true;
  std::vector<Value> operands;
  for (const Value& argument : arguments) operands.append_range(get_items(argument));
  if (std::ranges::none_of(operands, &Value::labels)) return emit_call(emitter_, call, std::move(arguments));

  const Labels* source = arguments[0].labels;
  if (source != nullptr && (traits & trait::reduction) != 0)
    return invoke_reduction(call, std::move(arguments));
  if (is_view && call.name == "flip") check_subscript(arguments[0]);
  const Value result = emit_call(emitter_, call, arguments);
  // `s.T` and `squeeze(s)` are the Series itself.
  if (is_view && is_series(arguments[0]) && result.id == arguments[0].id &&
      (call.name == "T" || call.name == "transpose" || call.name == "squeeze")) {
    return result.with_labels(source);
  }
  if (is_view && source != nullptr) return label_by_position(*source, result);
  if ((traits & trait::shape_dependent) == 0 && keeps_labels(call, arguments[0])) {
    // pandas ignores a NaN bound, swaps reversed bounds, and raises an error for an integer cast of NaN.
    const bool has_ordered_bounds = arguments.size() > 2 && arguments[1].is_literal() &&
                                    arguments[2].is_literal() &&
                                    arguments[1].number.real <= arguments[2].number.real;
    if ((call.name == "clip" && !(has_ordered_bounds && result.dtype == arguments[0].dtype)) ||
        call.name == "view" || (call.name == "round" && arguments[0].dtype == DType::boolean) ||
        (call.name == "astype" && is_float(arguments[0].dtype) && is_integer(result.dtype))) {
      trace_.matches_library = false;
    }
    // Unlike its operators, xarray's functions take the name and the attributes of their first operand.
    const Labels* first = std::ranges::find_if(operands, &Value::labels)->labels;
    return copy_metadata(first->library == ArrayLibrary::xarray ? first : nullptr,
                         label_elementwise(arguments, result));
  }
  // NumPy converts each operand to an unlabelled array in that operand's dimension order.
  const auto is_array = [](const Value& item) {
    return item.is(Value::Kind::array) || item.is(Value::Kind::masked);
  };
  const bool is_elementwise =
      (traits & trait::shape_dependent) == 0 && !(call.name == "where" && call.arguments.size() == 1);
  const bool is_unlabelled = is_elementwise || std::ranges::none_of(get_items(result), is_array) ||
                             (source != nullptr && source->library == ArrayLibrary::pandas &&
                              result.is(Value::Kind::array) && emitter_.get_rank(result) == 0);
  if (!is_unlabelled || !std::ranges::all_of(operands, is_in_layout_order)) trace_.matches_library = false;
  return result.with_labels(nullptr);
}

LabelTrace LabelPropagator::get_trace(std::span<const Value> results) const {
  LabelTrace trace = trace_;
  for (const Value& result : results)
    trace.results.push_back(result.labels != nullptr ? *result.labels : Labels());
  return trace;
}

}  // namespace fw::frontend
