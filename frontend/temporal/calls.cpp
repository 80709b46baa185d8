// The functions of the table on datetime64 and timedelta64.
#include <algorithm>
#include <array>
#include <limits>

#include "frontend/arrays.hpp"
#include "frontend/masked.hpp"
#include "frontend/operators.hpp"
#include "frontend/temporal/temporal.hpp"
#include "frontend/temporal/units.hpp"

namespace fw::frontend {
namespace {

/// The functions that only move or select elements, or that consist of operators and extrema.
constexpr std::string_view temporal_general_functions =
    "add subtract multiply divide floor_divide remainder divmod negative positive equal not_equal less "
    "less_equal greater greater_equal maximum minimum fmax fmin clip where select diff "
    "asarray asanyarray array copy ascontiguousarray view dtype zeros ones full zeros_like ones_like "
    "full_like "
    "broadcast_to broadcast_arrays meshgrid atleast_1d atleast_2d atleast_3d stack concatenate append hstack "
    "vstack dstack column_stack split array_split hsplit vsplit dsplit unstack tile repeat roll take "
    "take_along_axis compress extract diagonal T transpose mT matrix_transpose swapaxes moveaxis expand_dims "
    "squeeze reshape ravel flatten flip flipud fliplr rot90 sliding_window_view shape ndim size len copyto "
    "fill isnat datetime64 timedelta64 is_null fill_null";

/// Reinterprets an array or a masked value.
Value reinterpret_elements(Emitter& emitter, const Value& value, DType dtype) {
  return apply_under_mask(emitter, {value}, [&](std::span<const Value> operands) {
    return emitter.to_term(operands[0]).bitcast_to(dtype).to_value();
  });
}

/// A reduction or a cumulative sum of the first argument of a call.
class TemporalReduction {
 public:
  explicit TemporalReduction(const Invocation& call)
      : call_(call),
        emitter_(call.emitter),
        // pandas and xarray skip NaT.
        skips_nat_(call.name.starts_with("nan") || call[0].labels != nullptr) {
    const bool has_scalar_result = !call[1].is_given() && call.name != "cumsum";
    const Value operand = is_masked(call[0]) && has_scalar_result ? call[0] : call.get_numeric(0);
    dtype_ = operand.dtype;
    counts_ = reinterpret_elements(emitter_, operand, DType::int64);
  }

  /// `name` is `max`, `min`, `argmax` or `argmin`.
  [[nodiscard]] Value emit_extremum(std::string_view name) const {
    // NaT is the least count, and a subtraction of 1 wraps it to the greatest.
    const int offset = name.ends_with("max") != skips_nat_ ? 1 : 0;
    const Term result = reduce(name, apply_to_counts(counts_, Operator::subtract, offset));
    return (name.starts_with("arg") ? result : (result + offset).bitcast_to(dtype_)).to_value();
  }

  /// `name` is `sum` or `cumsum`. The halves of the counts are added separately, which detects an overflow.
  [[nodiscard]] Value emit_sum(std::string_view name) const {
    const Value is_nat = apply_to_counts(counts_, Operator::equal, nat_count);
    const Value terms = emit_named_call(emitter_, "where", {is_nat, Value::from_integer(0), counts_});
    const Term low = reduce(name, apply_to_counts(terms, Operator::bitwise_and, 0xffff'ffff));
    const Term high = reduce(name, apply_to_counts(terms, Operator::right_shift, 32)) + (low >> 32);
    const Term has_nat = skips_nat_ ? emitter_.to_term(Value::from_bool(false)) : reduce(name, is_nat) > 0;
    const Term has_overflowed = (high < -0x1p31) | (high >= 0x1p31);
    return emit_checked_count((high << 32) | (low & 0xffff'ffff), has_overflowed, has_nat)
        .bitcast_to(dtype_)
        .to_value();
  }

  [[nodiscard]] Value emit_mean() const {
    const Value ones = apply_to_counts(counts_, Operator::greater_equal, nat_count);
    return apply_temporal_ufunc(emitter_, Operator::divide, emit_sum("sum"), reduce("sum", ones).to_value());
  }

 private:
  [[nodiscard]] Value apply_to_counts(const Value& counts, Operator op, std::int64_t number) const {
    return apply_operator(emitter_, op, counts, Value::from_integer(number));
  }

  [[nodiscard]] Term reduce(std::string_view name, const Value& values) const {
    const std::array keywords{KeywordArgument{"keepdims", call_.find_argument("keepdims")}};
    return emitter_.to_term(emit_named_call(emitter_, name, {values, call_[1]},
                                            std::span(keywords).first(name == "cumsum" ? 0 : 1)));
  }

  const Invocation& call_;
  Emitter& emitter_;
  bool skips_nat_;
  DType dtype_ = DType::timedelta64;
  Value counts_;
};

std::optional<Value> emit_temporal_reduction(const Invocation& call) {
  const std::string_view name = call.name.substr(call.name.starts_with("nan") ? 3 : 0);
  const bool is_labelled = call[0].labels != nullptr;
  const bool is_sum = is_timedelta(call[0].dtype) && (call.name == "sum" || call.name == "nansum");
  // On these, pandas and xarray have rules of their own.
  const bool is_unlabelled_function =
      !is_labelled && (is_name_in(call.name, "argmax argmin ptp") ||
                       (is_timedelta(call[0].dtype) && is_name_in(call.name, "cumsum mean")));
  if (!is_sum && !is_unlabelled_function && !is_name_in(name, "max min")) return std::nullopt;
  for (const std::string_view parameter : {"dtype", "initial", "where"}) {
    if (call.find_argument(parameter).is_given())
      call.emitter.throw_error(Error::Kind::unsupported, {"`", call.name, "` of ", name_of(call[0].dtype),
                                                          " does not take `", parameter, "`"});
  }
  const TemporalReduction reduction(call);
  if (name == "mean") return reduction.emit_mean();
  if (name.ends_with("sum")) return reduction.emit_sum(name);
  if (name != "ptp") return reduction.emit_extremum(name);
  const Value maximum = reduction.emit_extremum("max");
  return apply_temporal_ufunc(call.emitter, Operator::subtract, maximum, reduction.emit_extremum("min"));
}

std::optional<Value> emit_temporal_conversion(const Invocation& call) {
  const std::optional<DType> dtype = call.name == "astype" ? call.get_dtype_argument(1) : std::nullopt;
  if (!dtype) return std::nullopt;
  const Term value = call.emitter.to_term(call.get_numeric(0));
  return (is_temporal(*dtype) ? value : emit_count(value)).to_value(*dtype);
}

std::optional<Value> emit_temporal_unary(const Invocation& call) {
  const bool is_test = is_name_in(call.name, "isnan isfinite isinf");
  if (!is_test && !(is_timedelta(call[0].dtype) && is_name_in(call.name, "abs absolute sign")))
    return std::nullopt;
  if (std::ranges::count_if(call.arguments, &Value::is_given) > 1) return std::nullopt;
  const Term count = emit_count(call.emitter.to_term(call.get_numeric(0)));
  const Term is_nat = emit_is_nat(count);
  if (is_test)
    return (call.name == "isnan"      ? is_nat
            : call.name == "isfinite" ? ~is_nat
                                      : equal(count & 0, 1))
        .to_value();
  if (call.name != "sign") return magnitude(count).bitcast_to(call[0].dtype).to_value();
  return where(is_nat, std::numeric_limits<double>::quiet_NaN(), clamp(count, -1, 1).cast_to(DType::float64))
      .to_value();
}

}  // namespace

std::optional<Value> emit_temporal_call(Emitter& emitter, const Call& call,
                                        std::span<const Value> arguments) {
  const Invocation invocation{emitter, get_function_names(*call.function).front(), 0, arguments, call.prefix,
                              &call};
  if (call.prefix != Prefix::math) {
    const auto is_general = [](std::string_view name) {
      return is_name_in(name, temporal_general_functions);
    };
    if (std::ranges::any_of(get_function_names(*call.function), is_general)) return std::nullopt;
    if (const std::optional<Value> result = emit_temporal_conversion(invocation)) return result;
    const Value& first = arguments[0];
    if (is_temporal(first.dtype) && (first.is_numeric() || is_masked(first))) {
      if (const std::optional<Value> result = emit_temporal_unary(invocation)) return result;
      if (const std::optional<Value> result = emit_temporal_reduction(invocation)) return result;
    }
  }
  const Value* operand = &*std::ranges::find_if(arguments, contains_temporal);
  while (!is_temporal(operand->dtype)) operand = &*std::ranges::find_if(operand->items, contains_temporal);
  emitter.throw_error(Error::Kind::type, {"`", call.name, "` is not supported for ", name_of(operand->dtype),
                                          "; write `x.astype(np.int64)` for the count of units"});
}

}  // namespace fw::frontend
