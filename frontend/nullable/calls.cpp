// The functions of the table on nullable values.
#include <algorithm>
#include <array>
#include <limits>
#include <vector>

#include "frontend/arrays.hpp"
#include "frontend/labels.hpp"
#include "frontend/masked.hpp"
#include "frontend/nullable/nullable.hpp"
#include "frontend/operators.hpp"

namespace fw::frontend {
namespace {

std::vector<Value> list_plain_arguments(const Invocation& call) {
  std::vector<Value> arguments;
  for (const Value& argument : call.arguments) arguments.push_back(get_nullable_values(argument));
  return arguments;
}

/// The result is null where the condition is, or where the selected operand is.
Value emit_nullable_where(const Invocation& call, const PlainOperation& operation) {
  Emitter& emitter = call.emitter;
  Value null_mask = get_null_mask(call[0]);
  if (is_nullable(call[1]) || is_nullable(call[2])) {
    const Value selected = emit_named_call(
        emitter, "where", {get_nullable_values(call[0]), get_null_mask(call[1]), get_null_mask(call[2])});
    null_mask = emit_or(emitter, null_mask, selected);
  }
  return make_nullable(emitter, operation(list_plain_arguments(call)), null_mask);
}

/// A call whose first argument is nullable, and whose nulls are skipped.
class NullSkippingCall {
 public:
  NullSkippingCall(const Invocation& call, const PlainOperation& operation)
      : call_(call),
        emitter_(call.emitter),
        operation_(operation),
        arguments_(list_plain_arguments(call)),
        values_(arguments_[0]),
        is_valid_(emit_named_call(emitter_, "logical_not", {get_null_mask(call[0])})) {
    // The mask is a scalar where a reduction that may be null broadcasts with a column without nulls.
    if (emitter_.get_shape(is_valid_) != emitter_.get_shape(values_) ||
        is_masked(is_valid_) != is_masked(values_))
      is_valid_ = emit_named_call(emitter_, "where", {emit_self_comparison(), is_valid_, is_valid_});
  }

  /// Calls the function with `replacement` in place of each null.
  Value emit_with_replacement(const Value& replacement) {
    const Value dtype = Value::from_kind(Value::Kind::dtype, values_.dtype);
    const Value typed_replacement = emit_named_call(emitter_, "asarray", {replacement, dtype});
    arguments_[0] = emit_named_call(emitter_, "where", {is_valid_, values_, typed_replacement})
                        .with_labels(values_.labels);
    return operation_(arguments_);
  }

  /// Calls the function on the valid elements. The result is null unless there are more than `min_count`.
  Value emit_on_valid(const Value& min_count) {
    const Value selected = is_masked(values_) ? get_full_value(values_) : values_;
    Term is_included = emitter_.to_term(is_masked(is_valid_) ? get_full_value(is_valid_) : is_valid_);
    if (is_masked(values_)) is_included = is_included & emit_aligned_mask(emitter_, get_mask(values_));
    arguments_[0] = selected;
    set_argument("where", is_included.to_value());
    const Value count = reduce("sum", is_valid_);
    return make_nullable(emitter_, operation_(arguments_),
                         apply_operator(emitter_, Operator::less_equal, count, min_count));
  }

  Value emit_variance() {
    const Value ddof = call_.find_argument("ddof");
    const bool is_sample_variance = is_series(values_) && call_.prefix == Prefix::method;
    return emit_on_valid(ddof.is_given() ? ddof : Value::from_integer(is_sample_variance ? 1 : 0));
  }

  Value emit_extremum(bool is_maximum) {
    const Value result = emit_with_replacement(get_extremum_identity(is_maximum));
    return make_nullable(emitter_, result, emit_not(emitter_, reduce("any", is_valid_)));
  }

  /// The index counts the nulls too. A null ties only with a valid element that equals the identity.
  Value emit_extremum_index(bool is_maximum) {
    const Value index = emit_with_replacement(get_extremum_identity(is_maximum));
    const Value is_identity =
        apply_operator(emitter_, Operator::equal, reduce(is_maximum ? "max" : "min", arguments_[0]),
                       get_extremum_identity(is_maximum));
    const Value result =
        emit_named_call(emitter_, "where", {is_identity, reduce("argmax", is_valid_), index});
    return make_nullable(emitter_, result, emit_not(emitter_, reduce("any", is_valid_)));
  }

 private:
  [[nodiscard]] Value emit_self_comparison() const {
    return apply_operator(emitter_, Operator::equal, values_, values_);
  }

  [[nodiscard]] Value get_extremum_identity(bool is_maximum) const {
    const DType dtype = values_.dtype;
    if (dtype == DType::boolean) return Value::from_bool(!is_maximum);
    const bool skips_nan = call_.name.starts_with("nan");
    if (is_float(dtype)) {
      constexpr double infinity = std::numeric_limits<double>::infinity();
      return Value::from_real(skips_nan    ? std::numeric_limits<double>::quiet_NaN()
                              : is_maximum ? -infinity
                                           : infinity);
    }
    if (!is_temporal(dtype))
      return Value::from_integer(is_maximum ? get_min_value(dtype) : get_max_value(dtype));
    const Integer max_count = get_max_value(DType::int64);
    return emitter_.convert_value(Value::from_integer(is_maximum ? -max_count : max_count), dtype).to_value();
  }

  [[nodiscard]] Value reduce(std::string_view name, const Value& operand) const {
    return emit_named_call(emitter_, name, {operand.with_labels(nullptr)});
  }

  void set_argument(std::string_view name, const Value& value) {
    const std::vector<Parameter> parameters = parse_parameter_list(*call_.call->function);
    arguments_.at(std::ranges::find(parameters, name, &Parameter::name) - parameters.begin()) = value;
  }

  const Invocation& call_;
  Emitter& emitter_;
  const PlainOperation& operation_;
  std::vector<Value> arguments_;
  Value values_;
  Value is_valid_;
};

std::optional<Value> emit_null_skipping_call(const Invocation& call, const PlainOperation& operation) {
  const std::string_view name = call.name.substr(call.name.starts_with("nan") ? 3 : 0);
  const bool has_unsupported_argument =
      call.find_argument("where").is_given() || call.find_argument("initial").is_given();
  if (has_unsupported_argument || std::ranges::any_of(call.arguments.subspan(1), contains_nullable) ||
      !is_name_in(name, "sum prod any all count_nonzero cumsum cumprod mean var std max min argmax argmin"))
    return std::nullopt;
  NullSkippingCall skipping(call, operation);
  if (name == "mean") return skipping.emit_on_valid(Value::from_integer(0));
  if (name == "var" || name == "std") return skipping.emit_variance();
  if (name == "max" || name == "min") return skipping.emit_extremum(name == "max");
  if (name.starts_with("arg")) return skipping.emit_extremum_index(name == "argmax");
  const Value result =
      skipping.emit_with_replacement(Value::from_integer(name.ends_with("prod") || name == "all" ? 1 : 0));
  if (!name.starts_with("cum")) return result;
  return make_nullable(call.emitter, result, to_numeric(call.emitter, get_null_mask(call[0])));
}

std::optional<Operator> find_kleene_operator(std::string_view name) {
  if (is_name_in(name, "bitwise_and logical_and")) return Operator::bitwise_and;
  if (is_name_in(name, "bitwise_or logical_or")) return Operator::bitwise_or;
  return std::nullopt;
}

}  // namespace

Value emit_nullable_call(Emitter& emitter, const Call& call, std::span<const Value> arguments,
                         const PlainOperation& operation) {
  const Invocation invocation{emitter, get_function_names(*call.function).front(), 0, arguments, call.prefix,
                              &call};
  const std::string_view name = invocation.name;
  const auto has_nullable_item = [](const Value& argument) {
    return !is_nullable(argument) && contains_nullable(argument);
  };
  if (std::ranges::none_of(arguments, has_nullable_item)) {
    if (is_name_in(name, "is_null fill_null")) return call.function->build(invocation);
    if (is_name_in(name, "dtype shape ndim size len finfo"))
      return operation(list_plain_arguments(invocation));
    if (name == "where" && arguments[1].is_given() && arguments[2].is_given())
      return emit_nullable_where(invocation, operation);
    if (const std::optional<Operator> op = find_kleene_operator(name))
      return apply_nullable_operator(emitter, *op, arguments, operation);
    if (name == "power" || name == "pow")
      return apply_nullable_operator(emitter, Operator::power, arguments, operation);
    const bool is_elementwise =
        (call.function->traits & trait::shape_dependent) == 0 && name != "where" && !name.ends_with("_like");
    if (is_elementwise) return propagate_nulls(emitter, arguments, operation);
    if (const std::optional<Value> result = emit_null_skipping_call(invocation, operation)) return *result;
  }
  emitter.throw_error(Error::Kind::unsupported,
                      {"`", call.name, "` is not supported for a column with nulls; use `fill_null` first"});
}

}  // namespace fw::frontend
