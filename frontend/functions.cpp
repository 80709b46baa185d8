#include "frontend/functions.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "frontend/arrays.hpp"
#include "frontend/functions/complex.hpp"
#include "frontend/masked.hpp"
#include "frontend/operators.hpp"
#include "frontend/promotion.hpp"
#include "frontend/temporal/temporal.hpp"
#include "frontend/weak_arithmetic.hpp"

namespace fw::frontend {
namespace {

std::vector<std::string_view> split_string(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; end != std::string_view::npos;) {
    end = text.find(separator);
    parts.push_back(text.substr(0, end));
    text.remove_prefix(std::min(text.size(), parts.back().size() + separator.size()));
  }
  return parts;
}

const Function* find_with_trait(std::string_view name, unsigned trait_mask) {
  static const auto by_name = [] {
    std::unordered_multimap<std::string_view, const Function*> table;
    for (const Section& section : get_function_table()) {
      for (const Function& function : section.functions) {
        for (const std::string_view alias : get_function_names(function)) table.emplace(alias, &function);
      }
    }
    return table;
  }();
  for (auto [entry, end] = by_name.equal_range(name); entry != end; ++entry) {
    if ((entry->second->traits & trait_mask) != 0) return entry->second;
  }
  return nullptr;
}

std::string_view get_function_suggestion(std::string_view name) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 5> suggestions{{
      {"sort argsort lexsort partition argpartition unique median nanmedian percentile nanpercentile "
       "quantile "
       "nanquantile",
       "sorts are not compiled; call NumPy's function before or after the formula"},
      {"fft.fft fft.ifft fft.rfft fft.irfft fft.fft2 fft.ifft2 fft.rfft2 fft.irfft2 fft.fftn fft.ifftn "
       "fft.rfftn fft.irfftn fft",
       "FFTs are not compiled; call NumPy's function before or after the formula"},
      {"linalg.solve linalg.inv linalg.pinv linalg.lstsq linalg.det linalg.slogdet linalg.cholesky linalg.qr "
       "linalg.svd linalg.eig linalg.eigh linalg.eigvals linalg.eigvalsh",
       "linear solvers and factorisations are not compiled; call NumPy's function before or after the "
       "formula"},
      {"piecewise", "write `select([conditions], [choices])`"},
      {"range", "it is only for `for i in range(...)`; an array is `arange(...)`"},
  }};
  for (const auto& [names, text] : suggestions) {
    if (is_name_in(name, names)) return text;
  }
  return "docs/functions.md lists the supported functions, and `def` declares a helper";
}

/// The `math` module computes in float64, and returns Python numbers.
Value to_python_result(Emitter& emitter, const Value& result) {
  if (!result.is(Value::Kind::tuple)) return to_python_number(emitter, result);
  return emitter.pack_items(
      {to_python_result(emitter, result.items[0]), to_python_result(emitter, result.items[1])});
}

/// Whether `call` is a Python built-in that shares a table row with NumPy's function, and returns a Python
/// number.
bool gives_python_number(const Emitter& emitter, const Call& call, const Value& operand,
                         const Value& result) {
  if (call.prefix != Prefix::none || !result.is_numeric() || emitter.get_rank(result) > 0) return false;
  const bool is_list_of_numbers =
      operand.is(Value::Kind::sequence) ||
      (operand.is(Value::Kind::tuple) && std::ranges::all_of(operand.items, &Value::weak));
  return is_list_of_numbers && (call.name == "sum" || call.name == "max" || call.name == "min");
}

/// Python's `max` or `min` of host numbers of different types, whose result has the type of the selected
/// item.
std::optional<Value> select_list_item(Emitter& emitter, const Call& call, const Value& list) {
  if (call.prefix != Prefix::none || (call.name != "max" && call.name != "min") ||
      !list.is(Value::Kind::tuple))
    return std::nullopt;
  const auto is_host_number = [&](const Value& item) {
    return item.weak && emitter.get_scalar_recorder().is_host_value(item);
  };
  const auto has_first_dtype = [&](const Value& item) { return item.dtype == list.items.front().dtype; };
  if (!std::ranges::all_of(list.items, is_host_number) || std::ranges::all_of(list.items, has_first_dtype))
    return std::nullopt;
  const Operator comparison = call.name == "max" ? Operator::greater : Operator::less;
  Value selected = list.items.front();
  for (const Value& item : list.items.subspan(1)) {
    if (emitter.get_scalar_recorder()
            .pin_value(emitter.get_scalar_recorder().apply_operation(comparison, item, selected))
            ->is_nonzero())
      selected = item;
  }
  return selected;
}

void cast_operands(const Invocation& call, std::vector<Value>& operands, DType dtype,
                   bool requires_same_kind) {
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const Value operand = call.get_numeric(index);
    if (requires_same_kind && !can_cast_same_kind(operand, dtype)) {
      call.emitter.throw_error(Error::Kind::type, {"`", call.name, "` cannot cast ", name_of(operand.dtype),
                                                   " to ", name_of(dtype), "; use `astype` first"});
    }
    operands[index] = call.emitter.convert_value(operand, dtype).to_value();
  }
}

/// Evaluates `len`, `size`, `shape` and `ndim` without compaction. Returns `nullopt` for other functions.
std::optional<Value> query_masked_shape(Emitter& emitter, std::string_view name, const Value& masked) {
  if (name != "len" && name != "size" && name != "shape" && name != "ndim") return std::nullopt;
  const std::size_t axis = get_leading_rank(emitter, masked);
  const ir::Builder& builder = emitter.get_builder();
  const ir::Shape shape =
      replace_axes(builder.shape(masked.id), axis, builder.shape(masked.mask).size(), {1});
  if (name == "ndim") return Value::from_integer(shape.size());
  if (name == "len" && axis > 0) return Value::from_integer(shape[0]);
  Term count = emit_mask_count(emitter, get_mask(masked));
  if (name == "size" && shape.size() > 1) count = count * emitter.runtime_constant(shape.product());
  if (name != "shape") return count.to_value().as_weak();
  std::vector<Value> extents;
  for (const std::int64_t extent : shape) extents.push_back(Value::from_integer(extent));
  extents[axis] = count.to_value().as_weak();
  return emitter.pack_items(std::move(extents));
}

/// Calls a function that does not accept masked arguments.
Value emit_masked_call(Emitter& emitter, const Call& call, std::vector<Value> arguments) {
  if ((call.function->traits & (trait::shape_dependent | trait::updates_argument)) == 0) {
    return apply_under_mask(emitter, std::move(arguments), [&](std::span<const Value> operands) {
      return emit_call(emitter, call, {operands.begin(), operands.end()});
    });
  }
  if (is_masked(arguments[0]) && std::ranges::count_if(arguments, &Value::is_given) == 1) {
    if (const std::optional<Value> result = query_masked_shape(emitter, call.name, arguments[0]))
      return *result;
  }
  for (Value& argument : arguments) argument = compact_masked_items(emitter, argument);
  return emit_call(emitter, call, std::move(arguments));
}

std::size_t find_parameter_index(const Function& function, std::string_view name) {
  const std::vector<Parameter> parameters = parse_parameter_list(function);
  return std::ranges::find(parameters, name, &Parameter::name) - parameters.begin();
}

}  // namespace

std::vector<Section> get_function_table() {
  return {get_arithmetic_section(), get_logic_section(),        get_math_section(),
          get_statistics_section(), get_float_section(),        get_selection_section(),
          get_reduction_section(),  get_shape_section(),        get_joining_section(),
          get_padding_section(),    get_grid_section(),         get_window_section(),
          get_difference_section(), get_vector_section(),       get_gather_section(),
          get_scan_section(),       get_scatter_section(),      get_contraction_section(),
          get_mask_section(),       get_ufunc_method_section(), get_update_section(),
          get_creation_section(),   get_complex_section(),      get_python_section(),
          get_date_section(),       get_null_section()};
}

std::vector<std::string_view> get_function_names(const Function& function) {
  return split_string(function.names, " ");
}

bool is_name_in(std::string_view name, std::string_view names) {
  return std::ranges::contains(split_string(names, " "), name);
}

std::vector<Parameter> parse_parameter_list(const Function& function) {
  std::vector<Parameter> parameters;
  bool keyword_only = false;
  for (const std::string_view text : split_string(function.parameters, ", ")) {
    if (text == "*") {
      keyword_only = true;
    } else {
      const std::size_t equals = text.find('=');
      parameters.push_back({text.substr(0, equals), equals != std::string_view::npos, keyword_only});
    }
  }
  return parameters;
}

const Function* find_function(Prefix prefix, std::string_view name) {
  switch (prefix) {
    case Prefix::none:
      if (const Function* function = find_with_trait(name, trait::builtin | trait::special)) return function;
      [[fallthrough]];
    case Prefix::numpy: return find_with_trait(name, trait::numpy);
    case Prefix::math: return find_with_trait(name, trait::math);
    case Prefix::special: return find_with_trait(name, trait::special);
    case Prefix::method: return find_with_trait(name, trait::method);
    case Prefix::attribute: return find_with_trait(name, trait::attribute);
  }
  return nullptr;
}

std::string describe_unknown_function(Prefix prefix, std::string_view name) {
  const std::string truncated_name(name.substr(0, 60));
  if (prefix == Prefix::attribute && find_function(Prefix::method, name) != nullptr) {
    return "`" + truncated_name + "` is a method; write `x." + truncated_name + "()`";
  }
  if (prefix != Prefix::method && find_function(Prefix::method, name) != nullptr &&
      find_function(Prefix::none, name) == nullptr) {
    return "`" + truncated_name + "` is a method; write `x." + truncated_name + "(...)`";
  }
  const std::string_view kind = prefix == Prefix::attribute ? "attribute"
                                : prefix == Prefix::method  ? "method"
                                                            : "function";
  const std::string unknown = std::string("unknown ").append(kind) + " `" + truncated_name + "`; ";
  if (find_function(Prefix::numpy, name) != nullptr)
    return unknown + "write `np." + truncated_name + "(...)`";
  return unknown + std::string(get_function_suggestion(name));
}

Value emit_call(Emitter& emitter, const Call& call, std::vector<Value> arguments) {
  if ((call.function->traits & trait::accepts_masked) == 0 && std::ranges::any_of(arguments, contains_masked))
    return emit_masked_call(emitter, call, std::move(arguments));
  if (std::ranges::any_of(arguments, contains_temporal)) {
    if (const std::optional<Value> result = emit_temporal_call(emitter, call, arguments)) return *result;
  }
  // Of an array, Python's `bool` is the elementwise cast.
  if (call.prefix == Prefix::none && call.name == "bool" && emitter.get_rank(arguments[0]) == 0)
    return emit_truth_test(emitter, arguments[0]).as_weak();
  const Function& function = *call.function;
  const FunctionBuilder build = select_complex_overload(emitter, call, arguments);
  Invocation invocation{emitter, call.name, function.variant.value, arguments, call.prefix, &call};
  std::optional<DType> dtype;
  if ((function.traits & trait::casts) != 0) {
    dtype = invocation.get_dtype_argument(arguments.size() - 1);
    arguments.pop_back();
    invocation.arguments = arguments;
  }
  const bool is_numpy_function_in_math = call.prefix == Prefix::math && (function.traits & trait::numpy) != 0;
  ScalarRecorder& scalars = emitter.get_scalar_recorder();
  if (is_numpy_function_in_math && (function.traits & trait::primitive) != 0 &&
      scalars.is_host_value(arguments.front()) && scalars.is_host_value(arguments.back())) {
    return scalars.apply_operation(invocation.get_variant<ir::Opcode>(), arguments.front(), arguments.back());
  }
  if (is_numpy_function_in_math) dtype = DType::float64;
  if (dtype) cast_operands(invocation, arguments, *dtype, !is_numpy_function_in_math);
  const Value result = build(invocation);
  if (is_numpy_function_in_math)
    return to_python_result(emitter, check_math_result(emitter, result, arguments));
  if (dtype && result.dtype != *dtype) invocation.reject_dtype(*dtype);
  if (!gives_python_number(emitter, call, arguments[0], result)) return result;
  const std::optional<Value> item = select_list_item(emitter, call, arguments[0]);
  return item ? *item : to_python_number(emitter, result);
}

Value emit_named_call(Emitter& emitter, std::string_view name, std::vector<Value> arguments,
                      std::span<const KeywordArgument> keywords) {
  const Call call{.name = name, .prefix = Prefix::numpy, .function = find_function(Prefix::numpy, name)};
  arguments.resize(parse_parameter_list(*call.function).size(), Value::from_kind(Value::Kind::none));
  for (const auto& [keyword, value] : keywords)
    arguments.at(find_parameter_index(*call.function, keyword)) = value;
  return emit_call(emitter, call, std::move(arguments));
}

Value Invocation::find_argument(std::string_view parameter_name) const {
  const std::size_t index =
      call == nullptr ? arguments.size() : find_parameter_index(*call->function, parameter_name);
  return index < arguments.size() ? arguments[index] : Value::from_kind(Value::Kind::none);
}

bool Invocation::is_omitted(std::size_t index) const {
  return call != nullptr && index < call->binding.size() ? call->binding[index] == no_index
                                                         : !arguments[index].is_given();
}

Value Invocation::get_numeric(std::size_t index) const { return to_numeric(emitter, arguments[index]); }

Value Invocation::get_unpredicated(std::size_t index) const {
  const Value value = get_numeric(index);
  emitter.require_unpredicated(value);
  return value;
}

std::optional<DType> Invocation::get_dtype_argument(std::size_t index) const {
  const Value& value = arguments[index];
  if (!value.is_given()) return std::nullopt;
  if (value.is(Value::Kind::dtype)) return value.dtype;
  emitter.throw_error(Error::Kind::type,
                      {"`", name, "` needs a dtype such as `np.float32`, not ", describe_value(value)});
}

std::string_view Invocation::get_string(std::size_t index, std::string_view default_value) const {
  const Value& value = arguments[index];
  if (!value.is_given()) return default_value;
  if (value.is(Value::Kind::string) || !value.text.empty()) return value.text;
  emitter.throw_error(Error::Kind::type, {"`", name, "` needs a string, not ", describe_value(value)});
}

bool Invocation::get_flag(std::size_t index) const { return get_integer(index, 0) != 0; }

std::int64_t Invocation::get_integer(std::size_t index, std::int64_t default_value) const {
  return arguments[index].is_given() ? require_constant_integer(emitter, arguments[index], "this option")
                                     : default_value;
}

void Invocation::reject_dtype(DType dtype) const {
  emitter.throw_error(Error::Kind::type,
                      {"`", name, "` is not defined for ", name_of(dtype), "; cast its operands"});
}

}  // namespace fw::frontend
